/* Shows one step in full. */
#include "cli/show.h"

#include "compare/step.h"
#include "trace/summary.h"

#include <inttypes.h>
#include <math.h>

#define MAX_PARAM_BYTES_SHOWN 32

struct statistics {
	enum rk_dtype dtype;
	uint64_t hash;
	uint64_t finite;
	uint64_t not_finite;
	uint64_t lowest; /* bits */
	uint64_t highest;
};

static void gather(void *data, const uint8_t *bytes, size_t size)
{
	struct statistics *s = data;

	s->hash = rk_mix(s->hash, rk_hash_bytes(bytes, size).low);
	for (size_t at = 0; at < size; at += rk_dtype_size(s->dtype)) {
		uint64_t bits = rk_load(bytes + at, rk_dtype_size(s->dtype));
		uint64_t rank = rk_dtype_rank(s->dtype, bits);

		if (!isfinite(rk_dtype_value(s->dtype, bits))) {
			s->not_finite++;
			continue;
		}
		if (!s->finite || rank < rk_dtype_rank(s->dtype, s->lowest))
			s->lowest = bits;
		if (!s->finite || rank > rk_dtype_rank(s->dtype, s->highest))
			s->highest = bits;
		s->finite++;
	}
}

static json_t *region_json(const struct rk_region *region, bool changed, uint64_t not_finite)
{
	return json_pack("{so ss sI sb sI}", "buffer", rk_json_text(region->name), "dtype",
			 rk_dtype_name(region->dtype), "elements", (json_int_t)region->count,
			 "changed", changed, "not_finite", (json_int_t)not_finite);
}

static void print_name(const struct rk_region *region, bool changed)
{
	printf("  %-12s %s[%" PRIu64 "] (%s), %s", region->name, rk_dtype_name(region->dtype),
	       region->count, rk_typed_by_text(region->typed_by),
	       changed ? "changed" : "unchanged");
}

static void print_region(const struct rk_region *region, const struct statistics *s, bool changed)
{
	print_name(region, changed);
	if (s->finite)
		printf(", %s to %s", rk_dtype_label(s->dtype, s->lowest).text,
		       rk_dtype_label(s->dtype, s->highest).text);
	if (s->not_finite)
		printf(", %" PRIu64 " NaN or infinite", s->not_finite);
	putchar('\n');
}

static int show_region(json_t *list, const struct rk_open_step *step,
		       const struct rk_region *region, struct rk_error *err)
{
	struct statistics before = {region->dtype};
	struct statistics after = {region->dtype};
	int rc;

	if ((rc = rk_read_region(step->catalog.trace, &step->event, region, false, gather, &before,
				 err)) < 0 ||
	    (rc = rk_read_region(step->catalog.trace, &step->event, region,
				 step->event.ending.finished, gather, &after, err)) < 0)
		return rc;
	if (!list)
		print_region(region, &after, before.hash != after.hash);
	else
		json_array_append_new(
			list, region_json(region, before.hash != after.hash, after.not_finite));
	return 0;
}

static void show_sketch(json_t *list, const struct rk_sketch *sketch)
{
	const struct rk_region *region = &sketch->region;
	const struct rk_summary *s = &sketch->after;
	bool changed = sketch->before.print != s->print;
	json_t *json;

	if (list) {
		json = region_json(region, changed, s->nans + s->infinities);
		json_object_set_new(json, "lowest", json_real(rk_summary_lowest(s)));
		json_object_set_new(json, "highest", json_real(rk_summary_highest(s)));
		json_object_set_new(json, "norm", json_real(sqrt(s->squares)));
		json_array_append_new(list, json);
		return;
	}
	print_name(region, changed);
	if (s->nans + s->infinities < region->count)
		printf(", %g to %g, norm %g", rk_summary_lowest(s), rk_summary_highest(s),
		       sqrt(s->squares));
	if (s->nans || s->infinities)
		printf(", %llu NaN and %llu infinite", s->nans, s->infinities);
	putchar('\n');
}

static void print_param(size_t index, struct rk_bytes param)
{
	printf("  param%-7zu ", index);
	if (param.size == sizeof(uint32_t)) {
		printf("%s (as f32, %s)\n",
		       rk_dtype_label(RK_I32, rk_load(param.data, param.size)).text,
		       rk_dtype_label(RK_F32, rk_load(param.data, param.size)).text);
	} else if (param.size <= sizeof(uint64_t)) {
		printf("0x%" PRIx64 "\n", rk_load(param.data, param.size));
	} else {
		printf("%zu bytes: ", param.size);
		for (size_t i = 0; i < RK_MIN(param.size, MAX_PARAM_BYTES_SHOWN); i++)
			printf("%02x", param.data[i]);
		printf("%s\n", param.size > MAX_PARAM_BYTES_SHOWN ? "..." : "");
	}
}

static void print_head(const struct rk_open_step *step)
{
	const struct rk_event *event = &step->event;
	const struct rk_kernel *kernel = step->kernel->record;
	struct rk_line trouble = rk_trouble_in(event);
	struct rk_buf held = {0};

	rk_image_describe(&held, &step->kernel->code->image);
	printf("Step      %" PRIu64 ", in stream %u of thread %u\n", event->step, event->stream,
	       event->thread);
	printf("Kernel    %s\n", step->kernel->name);
	printf("Launch    %s\n", rk_launch_line(&event->launch).text);
	if (kernel->library[0])
		printf("From      %s\n", kernel->library);
	printf("Code      compute_%u for sm_%u, from an image with %s\n", kernel->ptx_arch,
	       kernel->binary_arch, rk_buf_text(&held));
	if (trouble.text[0])
		printf("Trouble   %s\n", trouble.text);
	printf("\nParameters:\n");
	for (size_t i = 0; i < event->launch.params.count; i++)
		print_param(i, event->launch.params.items[i]);
	printf("\nBuffers, %s the step:\n", event->ending.finished ? "after" : "before");
	rk_buf_free(&held);
}

int rk_show_step(json_t *json, struct rk_trace *trace, uint64_t number, struct rk_error *err)
{
	struct rk_open_step step;
	int rc = rk_step_open(&step, trace, number, err);

	if (rc == 0 && !step.kernel) {
		rc = rk_show_op(json, trace, &step.event, err);
		rk_step_close(&step);
		return rc;
	}
	if (rc == 0 && json)
		json_object_update_new(json,
				       json_pack("{sI so s[]}", "step", (json_int_t)number, "name",
						 rk_json_text(step.kernel->name), "buffers"));
	else if (rc == 0)
		print_head(&step);
	RK_EACH(sketch, &step.event.sketches)
		if (rc == 0)
			show_sketch(json_object_get(json, "buffers"), sketch);
	RK_EACH(region, &step.regions.list)
		if (rc == 0 && !step.event.is_summary)
			rc = show_region(json_object_get(json, "buffers"), &step, region, err);
	rk_step_close(&step);
	return rc;
}
