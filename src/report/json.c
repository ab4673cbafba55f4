/* The verdict as JSON. Its names are a contract: add to them, and rename nothing. */
#include "report/report.h"

#include "report/times.h"
#include "trace/tensor.h"

#include <math.h>

json_t *rk_json_text(const char *text)
{
	json_t *json = json_string(text);
	char *copy = json ? NULL : strdup(text);

	if (copy) {
		rk_make_utf8(copy);
		json = json_string(copy);
	}
	free(copy);
	return json;
}

json_t *rk_json_finite(double value)
{
	return isfinite(value) ? json_real(value) : json_null();
}

void rk_json_print_part(FILE *out, json_t *json, size_t flags)
{
	json_dumpf(json, out, flags | JSON_ENSURE_ASCII);
	json_decref(json);
}

int rk_json_print(FILE *out, json_t *json, struct rk_error *err)
{
	int rc = json ? rk_hidden_failure(err) : rk_no_memory(err);

	if (rc < 0) {
		json_decref(json);
		return rc;
	}
	rk_json_print_part(out, json, JSON_INDENT(2));
	fputc('\n', out);
	return rk_hidden_failure(err);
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

json_t *rk_json_rank(struct rk_role role)
{
	return role.rank == RK_NO_RANK ? json_null() : json_integer(role.rank);
}

static json_t *text_or_null(const char *text)
{
	return text && text[0] ? rk_json_text(text) : json_null();
}

void rk_json_add_place(json_t *json, const struct rk_place *place)
{
	static const char *const phases[] = {"forward", "backward", "optimizer"};

	json_object_update_new(
		json,
		json_pack("{so so sI ss}", "module", text_or_null(place->module), "source",
			  text_or_null(place->source), "iteration", (json_int_t)place->iteration,
			  "phase", phases[place->phase < RK_COUNT(phases) ? place->phase : 0]));
}

json_t *rk_json_shape(const struct rk_shape *shape)
{
	json_t *list = json_array();

	for (uint32_t d = 0; d < shape->rank; d++)
		json_array_append_new(list, json_integer((json_int_t)shape->sizes[d]));
	return list;
}

/* Only ops, and the steps within them, have one. */
static json_t *with_site(json_t *json, const struct rk_site *site)
{
	if (site->is_op || site->within)
		rk_json_add_place(json, &site->place);
	if (site->within)
		json_object_set_new(json, "within", rk_json_text(site->within));
	return json;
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
	struct rk_shape position = rk_coordinates(&region->shape, difference->first.index);

	json_object_update_new(json, element_of(region->dtype, difference->first));
	if (region->is_tensor)
		json_object_update_new(json,
				       json_pack("{so so}", "shape", rk_json_shape(&region->shape),
						 "position", rk_json_shape(&position)));
	return json;
}

static json_t *opinion_of(struct rk_opinion opinion)
{
	static const char *const sides[] = {NULL, "expected", "actual", "both"};

	return json_pack("{ss so}", "wrong", sides[opinion.side], "value",
			 value_of(RK_F64, rk_load(&opinion.value, sizeof opinion.value)));
}

static json_t *launch_of(const struct rk_launch *l)
{
	return json_pack("{s[III] s[III] sI}", "grid", (json_int_t)l->grid[0],
			 (json_int_t)l->grid[1], (json_int_t)l->grid[2], "block",
			 (json_int_t)l->block[0], (json_int_t)l->block[1], (json_int_t)l->block[2],
			 "shared", (json_int_t)l->shared);
}

static json_t *divergence_of(const struct rk_verdict *verdict)
{
	const struct rk_divergence *d = &verdict->first;
	const struct rk_region *region = &d->difference.region;
	json_t *json =
		json_pack("{sI so ss so so sn sn sn si so sI so so}", "step", (json_int_t)d->step,
			  "name", rk_json_text(d->name), "kind", rk_divergence_kind_name(d->kind),
			  "buffer", text_or_null(region->name), "dtype",
			  text_or_null(region->name[0] ? rk_dtype_name(region->dtype) : NULL),
			  "index", "expected", "actual", "mismatches", 0, "rank",
			  rk_json_rank(d->role), "process", (json_int_t)d->role.process,
			  "after_output", text_or_null(d->output), "launch", launch_of(&d->launch));

	if (d->has_elements)
		json_object_update_new(json, values_of(&d->difference));
	if (d->kind != RK_DIVERGENCE_VALUES)
		json_object_set_new(json, "error", rk_json_text(d->error.message));
	if (verdict->run_path)
		json_object_update_new(
			json, json_pack("{sI so so so sb}", "run_step", (json_int_t)d->run_step,
					"expected_launch", launch_of(&d->expected_launch), "file",
					text_or_null(d->file), "manner",
					text_or_null(d->manner.text), "rerun", d->was_rerun));
	if (!d->cause && d->evidence.message[0])
		json_object_set_new(json, "caution", rk_json_text(d->evidence.message));
	if (d->opinion.side)
		json_object_set_new(json, "referee", opinion_of(d->opinion));
	if (d->site.is_op)
		json_object_update_new(
			json, verdict->run_path ? json_pack("{sn sn}", "launch", "expected_launch")
						: json_pack("{sn}", "launch"));
	return with_site(json, &d->site);
}

static json_t *cause_of(const struct rk_cause *c)
{
	return with_site(json_pack("{ss sI so so ss sI so sI so so}", "cause", c->cause, "step",
				   (json_int_t)c->step, "name", rk_json_text(c->name), "evidence",
				   rk_json_text(c->evidence), "fix", rk_usual_fix(c->cause),
				   "count", (json_int_t)c->count, "rank", rk_json_rank(c->role),
				   "process", (json_int_t)c->role.process, "kernel_source",
				   text_or_null(c->source), "ptx_line",
				   c->ptx_line ? json_integer(c->ptx_line) : json_null()),
			 &c->site);
}

static json_t *causes_of(const struct rk_verdict *verdict)
{
	const struct rk_divergence *d = &verdict->first;
	json_t *list = json_array();

	RK_EACH(cause, &verdict->causes)
		json_array_append_new(list, cause_of(cause));
	if (!verdict->has_causes && verdict->diverged && d->cause)
		json_array_append_new(list, cause_of(&(struct rk_cause){d->cause, d->step, d->name,
									d->evidence.message, 1,
									d->role, d->site}));
	return list;
}

static json_t *attempts_of(const struct rk_verdict *verdict)
{
	json_t *list = json_array();

	RK_EACH(attempt, &verdict->attempts)
		if (verdict->is_unexplained)
			json_array_append_new(list, rk_json_text(*attempt));
	return list;
}

static json_t *unstable_of(const struct rk_verdict *verdict)
{
	json_t *list = json_array();

	RK_EACH(unstable, &verdict->unstable)
		json_array_append_new(
			list, with_site(json_pack("{sI so}", "step", (json_int_t)unstable->step,
						  "name", rk_json_text(unstable->name)),
					&unstable->site));
	return list;
}

static json_t *remarks_of(const struct rk_verdict *verdict, enum rk_remark_kind kind)
{
	json_t *list = json_array();

	RK_EACH(remark, &verdict->remarks)
		if (remark->kind == kind)
			json_array_append_new(
				list, with_site(json_pack("{so sI sI sI so so}", "rank",
							  rk_json_rank(remark->role), "process",
							  (json_int_t)remark->role.process, "step",
							  (json_int_t)remark->step, "count",
							  (json_int_t)remark->count, "name",
							  rk_json_text(remark->name), "text",
							  rk_json_text(remark->text)),
						&remark->site));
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

static json_t *hash_of(struct rk_hash hash)
{
	return text_or_null(rk_hash_label(hash).text);
}

static json_t *files_of(const struct rk_verdict *verdict)
{
	json_t *list = json_array();

	RK_EACH(file, &verdict->changed_inputs)
		json_array_append_new(
			list, json_pack("{so so so so so so}", "path", rk_json_text(file->path),
					"hash", hash_of(file->actual_hash), "expected_hash",
					hash_of(file->expected_hash), "expected_path",
					text_or_null(file->expected_path), "size",
					file->was_read ? json_integer((json_int_t)file->actual_size)
						       : json_null(),
					"expected_size",
					file->expected_path
						? json_integer((json_int_t)file->expected_size)
						: json_null()));
	return list;
}

static json_t *environment_of(const struct rk_verdict *verdict)
{
	json_t *list = json_array();

	RK_EACH(change, &verdict->environment)
		json_array_append_new(list,
				      json_pack("{so so so}", "name", rk_json_text(change->name),
						"expected", text_or_null(change->expected),
						"actual", text_or_null(change->actual)));
	return list;
}

static json_t *landmark_of(const struct rk_landmark *landmark)
{
	json_t *json;

	if (!landmark->name)
		return json_null();
	json = json_pack("{sI so so so}", "step", (json_int_t)landmark->step, "name",
			 rk_json_text(landmark->name), "rank", rk_json_rank(landmark->role),
			 "buffer", rk_json_text(landmark->region.name));
	if (landmark->gain > 0)
		json_object_set_new(json, "gain", json_real(landmark->gain));
	else if (landmark->element.expected != landmark->element.actual)
		json_object_update_new(json, element_of(landmark->region.dtype, landmark->element));
	return with_site(json, &landmark->site);
}

static json_t *run_of(const struct rk_verdict *v)
{
	if (!v->run_path)
		return json_null();
	return json_pack(
		"{so ss sI sI sI sI sI sI sI sI sf so so so so}", "trace",
		rk_json_text(v->run_path), "level", v->is_summary ? "summary" : "full",
		"same_seeds", (json_int_t)v->seeds, "other_seeds", (json_int_t)v->other_seeds,
		"inserted", (json_int_t)v->inserted, "removed", (json_int_t)v->removed, "renamed",
		(json_int_t)v->renamed, "reshaped", (json_int_t)v->reshaped, "following",
		(json_int_t)v->following, "reruns", (json_int_t)v->reruns, "drift", v->drift,
		"first_bit", landmark_of(&v->first_bit), "amplifier", landmark_of(&v->amplifier),
		"environment", environment_of(v), "next_command", text_or_null(v->next_command));
}

static json_t *reproduction_of(const struct rk_verdict *v)
{
	if (!v->reproduction)
		return json_null();
	return json_pack("{sb so so}", "reproduced", v->reproduction == RK_REPRODUCED, "reporter",
			 rk_json_device(&v->reporter), "text", rk_json_text(v->reproduction_text));
}

json_t *rk_report_json(const struct rk_verdict *verdict)
{
	const char *ran = verdict->run_path ? "own" : "recorded";
	const struct {
		const char *name;
		json_t *value;
	} members[] = {
		{"schema", json_integer(RK_JSON_SCHEMA)},
		{"verdict", json_string(rk_conclusion_name(rk_conclude(verdict)))},
		{"reference", rk_json_device(&verdict->reference)},
		{"device", rk_json_device(&verdict->device)},
		{"pytorch", text_or_null(verdict->interpreter)},
		{"code", json_string(verdict->code_path ? "build" : ran)},
		{"inputs", json_string(ran)},
		{"run", run_of(verdict)},
		{"steps", steps_of(verdict)},
		{"first_divergence", verdict->diverged ? divergence_of(verdict) : json_null()},
		{"changed_inputs", files_of(verdict)},
		{"unstable", unstable_of(verdict)},
		{"causes", causes_of(verdict)},
		{"tried", attempts_of(verdict)},
		{"divergences", remarks_of(verdict, RK_REMARK_DIVERGED)},
		{"gaps", remarks_of(verdict, RK_REMARK_GAP)},
		{"allowed_gaps", remarks_of(verdict, RK_REMARK_ACCEPTED_GAP)},
		{"notes", remarks_of(verdict, RK_REMARK_NOTE)},
		{"times", rk_json_times(verdict)},
		{"reproduction", reproduction_of(verdict)},
		{"explain_command", text_or_null(verdict->explain_command)},
		{"report_command", text_or_null(verdict->report_command)},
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
