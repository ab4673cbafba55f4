/* Shows one step in full. */
#include "cli/show.h"

#include "compare/batch.h"
#include "compare/step.h"
#include "trace/summary.h"
#include "trace/window.h"

#include <inttypes.h>
#include <math.h>

#define MAX_PARAM_BYTES_SHOWN 32
/* Reading more would make the user wait. */
#define MOST_ELEMENTS_READ (4 * RK_MIB)

struct statistics {
	enum rk_dtype dtype;
	bool changed;
	uint64_t finite;
	uint64_t not_finite;
	uint64_t lowest; /* bits */
	uint64_t highest;
	uint64_t lowest_rank;
	uint64_t highest_rank;
};

void rk_choose_stride(struct rk_showing *showing, uint64_t elements)
{
	showing->stride =
		showing->reads_all || !elements ? 1 : rk_divide_up(elements, MOST_ELEMENTS_READ);
}

const char *rk_sample_words(const struct rk_showing *showing, uint64_t size)
{
	return showing->stride > 1 && size > RK_CHUNK_SIZE ? " in a sample" : "";
}

static void gather(struct statistics *s, const uint8_t *bytes, size_t size)
{
	unsigned width = rk_dtype_size(s->dtype);

	for (size_t i = 0; i < size / width; i++) {
		uint64_t bits = rk_load_element(bytes, i, width);
		uint64_t rank = rk_dtype_rank(s->dtype, bits);

		if (!isfinite(rk_dtype_value(s->dtype, bits))) {
			s->not_finite++;
			continue;
		}
		if (!s->finite || rank < s->lowest_rank) {
			s->lowest = bits;
			s->lowest_rank = rank;
		}
		if (!s->finite++ || rank > s->highest_rank) {
			s->highest = bits;
			s->highest_rank = rank;
		}
	}
}

/* The first chunk that has changed is always read. */
static int read_statistics(struct statistics *s, const struct rk_showing *showing,
			   struct rk_window *before, struct rk_window *after, uint64_t length)
{
	uint64_t stride = length > RK_CHUNK_SIZE ? showing->stride : 1;
	int rc = 0;

	for (uint64_t at = 0, chunk = 0, size; at < length; at += size, chunk++) {
		bool may_differ = !s->changed && !rk_windows_agree(before, after, at);
		const uint8_t *old = NULL;
		const uint8_t *new;

		size = RK_MIN(rk_window_run(after, at), length - at);
		if (chunk % stride && !may_differ)
			continue;
		if ((rc = rk_window_read(&new, after, at, showing->err)) < 0 ||
		    (may_differ && (rc = rk_window_read(&old, before, at, showing->err)) < 0))
			break;
		s->changed |= may_differ && memcmp(old, new, size) != 0;
		gather(s, new, size);
	}
	return rc;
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

static void print_region(const struct rk_region *region, const struct statistics *s,
			 const char *sample)
{
	print_name(region, s->changed);
	if (s->finite)
		printf(", %s to %s", rk_dtype_label(s->dtype, s->lowest).text,
		       rk_dtype_label(s->dtype, s->highest).text);
	if (s->not_finite)
		printf(", %" PRIu64 " NaN or infinite", s->not_finite);
	puts(sample);
}

static int show_region(const struct rk_showing *showing, const struct rk_event *event,
		       const struct rk_region *region)
{
	uint64_t size = rk_region_size(region);
	struct statistics s = {region->dtype};
	struct rk_window before = {0};
	struct rk_window after = {0};
	int rc;

	if ((rc = rk_window_on(&before, showing->trace, event, region, false, showing->err)) == 0 &&
	    (rc = rk_window_on(&after, showing->trace, event, region, event->ending.finished,
			       showing->err)) == 0)
		rc = read_statistics(&s, showing, &before, &after, size);
	rk_window_close(&before);
	rk_window_close(&after);
	if (rc == 0 && showing->json)
		json_array_append_new(json_object_get(showing->json, "buffers"),
				      region_json(region, s.changed, s.not_finite));
	else if (rc == 0)
		print_region(region, &s, rk_sample_words(showing, size));
	return rc;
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

static int show_kernel(struct rk_showing *showing, uint64_t number)
{
	json_t *json = showing->json;
	struct rk_open_step step;
	uint64_t elements = 0;
	int rc = rk_step_open(&step, showing->trace, number, showing->err);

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
		elements += region->count;
	rk_choose_stride(showing, elements);
	RK_EACH(region, &step.regions.list)
		if (rc == 0)
			rc = show_region(showing, &step.event, region);
	rk_step_close(&step);
	return rc;
}

int rk_show_step(struct rk_showing *showing, uint64_t number)
{
	struct rk_event event;
	int rc = rk_trace_step(&event, showing->trace, number, showing->err);

	if (rc < 0)
		return rc;
	rc = event.kind == RK_EVENT_OP && !rk_has_text(event.gap) ? rk_show_op(showing, &event)
								  : show_kernel(showing, number);
	rk_event_free(&event);
	if (rc == 0 && showing->stride > 1)
		printf("\nThe sample is one part in %" PRIu64
		       " of the data. --all reads all of it\n",
		       showing->stride);
	return rc;
}
