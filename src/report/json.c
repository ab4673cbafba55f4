/* The verdict as JSON. Its names are a contract: add to them, and rename nothing. */
#include "report/report.h"

#include <math.h>

json_t *rk_json_text(const char *text)
{
	json_t *json = json_string(text);
	char *copy = json ? NULL : strdup(text);

	for (char *at = copy; at && *at; at++)
		if (*at & 0x80)
			*at = '?';
	if (copy)
		json = json_string(copy);
	free(copy);
	return json;
}

int rk_json_print(FILE *out, json_t *json, struct rk_error *err)
{
	if (!json)
		return rk_no_memory(err);
	json_dumpf(json, out, JSON_INDENT(2));
	fputc('\n', out);
	json_decref(json);
	return 0;
}

json_t *rk_json_device(const struct rk_device_info *device)
{
	if (!device->name[0])
		return json_null();
	return json_pack("{so so sb sI sI sI}", "name", rk_json_text(device->name), "card",
			 rk_json_text(device->card), "emulated", device->emulated, "arch",
			 (json_int_t)device->arch, "sms", (json_int_t)device->sms, "driver_version",
			 (json_int_t)device->driver_version);
}

/* JSON has no NaN or infinity, and jansson no integer above 2^63. Those become strings. */
static json_t *value_of(enum rk_dtype dtype, uint64_t bits)
{
	double value = rk_dtype_value(dtype, bits);

	if (!isfinite(value) || (dtype == RK_U64 && bits > INT64_MAX))
		return json_string(rk_dtype_label(dtype, bits).text);
	if (rk_dtype_is_float(dtype))
		return json_real(value);
	return json_integer(rk_dtype_size(dtype) == sizeof bits ? (json_int_t)bits
								: (json_int_t)value);
}

static json_t *element_of(enum rk_dtype dtype, struct rk_element element)
{
	return json_pack("{sI so so}", "index", (json_int_t)element.index, "expected",
			 value_of(dtype, element.expected), "actual",
			 value_of(dtype, element.actual));
}

static json_t *values_of(const struct rk_difference *difference)
{
	const struct rk_region *region = &difference->region;
	json_t *json =
		json_pack("{so ss sI sI so}", "buffer", rk_json_text(region->name), "dtype",
			  rk_dtype_name(region->dtype), "mismatches",
			  (json_int_t)difference->mismatches, "elements", (json_int_t)region->count,
			  "worst", element_of(region->dtype, difference->worst));

	json_object_update_new(json, element_of(region->dtype, difference->first));
	return json;
}

static json_t *divergence_of(const struct rk_divergence *d)
{
	json_t *json =
		json_pack("{sI so ss sn sn sn sn sn si}", "step", (json_int_t)d->step, "name",
			  rk_json_text(d->name), "kind", rk_divergence_kind_name(d->kind), "buffer",
			  "dtype", "index", "expected", "actual", "mismatches", 0);

	if (d->kind == RK_DIVERGENCE_VALUES)
		json_object_update_new(json, values_of(&d->difference));
	else
		json_object_set_new(json, "error", rk_json_text(d->error.message));
	if (!d->cause && d->evidence.message[0])
		json_object_set_new(json, "caution", rk_json_text(d->evidence.message));
	return json;
}

static json_t *causes_of(const struct rk_verdict *verdict)
{
	const struct rk_divergence *d = &verdict->first;

	if (!verdict->diverged || !d->cause)
		return json_array();
	return json_pack("[{ss sI so so}]", "cause", d->cause, "step", (json_int_t)d->step, "name",
			 rk_json_text(d->name), "evidence", rk_json_text(d->evidence.message));
}

static json_t *unstable_of(const struct rk_verdict *verdict)
{
	json_t *list = json_array();

	RK_EACH(unstable, &verdict->unstable)
		json_array_append_new(list, json_pack("{sI so}", "step", (json_int_t)unstable->step,
						      "name", rk_json_text(unstable->name)));
	return list;
}

static json_t *remarks_of(const struct rk_verdict *verdict, enum rk_remark_kind kind)
{
	json_t *list = json_array();

	RK_EACH(remark, &verdict->remarks)
		if (remark->kind == kind)
			json_array_append_new(list, json_pack("{sI sI so so}", "step",
							      (json_int_t)remark->step, "count",
							      (json_int_t)remark->count, "name",
							      rk_json_text(remark->name), "text",
							      rk_json_text(remark->text)));
	return list;
}

static json_t *steps_of(const struct rk_verdict *verdict)
{
	return json_pack("{sI sI sI sI sI sI}", "total", (json_int_t)verdict->total, "compared",
			 (json_int_t)verdict->compared, "skipped",
			 (json_int_t)(verdict->total - verdict->compared), "diverged",
			 (json_int_t)verdict->diverged, "inexact", (json_int_t)verdict->inexact,
			 "relocated", (json_int_t)verdict->relocated);
}

json_t *rk_report_json(const struct rk_verdict *verdict)
{
	const struct {
		const char *name;
		json_t *value;
	} members[] = {
		{"schema", json_integer(RK_JSON_SCHEMA)},
		{"verdict", json_string(rk_conclusion_name(rk_conclude(verdict)))},
		{"reference", rk_json_device(&verdict->reference)},
		{"device", rk_json_device(&verdict->device)},
		{"code", json_string("recorded")},
		{"inputs", json_string("recorded")},
		{"steps", steps_of(verdict)},
		{"first_divergence",
		 verdict->diverged ? divergence_of(&verdict->first) : json_null()},
		{"changed_inputs", json_array()},
		{"unstable", unstable_of(verdict)},
		{"causes", causes_of(verdict)},
		{"divergences", remarks_of(verdict, RK_REMARK_DIVERGED)},
		{"gaps", remarks_of(verdict, RK_REMARK_GAP)},
		{"allowed_gaps", remarks_of(verdict, RK_REMARK_ACCEPTED_GAP)},
		{"notes", remarks_of(verdict, RK_REMARK_NOTE)},
	};
	json_t *json = json_object();
	bool failed = false;

	for (size_t i = 0; i < RK_COUNT(members); i++)
		failed |= json_object_set_new(json, members[i].name, members[i].value) < 0;
	if (!failed)
		return json;
	json_decref(json);
	return NULL;
}
