#include "speed/timeline.h"

#include "base/text.h"
#include "compare/context.h"
#include "image/signature.h"

#include <inttypes.h>
#include <stdio.h>

#define SECONDS(nanos) ((double)(nanos)*1e-9)

/* The families of keys in `names`, whose other keys are the hashes of texts. */
enum {
	PLAIN_IDS,
	SYMBOL_IDS,
	GRAPH_IDS, /* plus the number of kernels */
};

static const char *shared_text(struct rk_timeline *timeline, const char *text)
{
	struct rk_hash key = rk_hash_text(text);
	const char *kept = rk_map_get_pointer(&timeline->names, key);

	if (kept)
		return kept;
	kept = rk_arena_copy(&timeline->arena, text, strlen(text));
	return kept && rk_map_put_pointer(&timeline->names, key, kept) ? kept : NULL;
}

/* A graph has the symbol of its first kernel, if it has any. */
static char *graph_name(const char *symbol, uint64_t kernels)
{
	char *kernel = kernels ? rk_stable_name(symbol) : NULL;
	char *name = NULL;

	if (!kernels)
		return strdup("graph");
	if (kernel && asprintf(&name, "graph of %" PRIu64 " from %s", kernels,
			       rk_short_name(kernel).text) < 0)
		name = NULL;
	free(kernel);
	return name;
}

static char *readable_name(const char *text, const struct rk_span *span)
{
	if (span->kind == RK_SPAN_GRAPH)
		return graph_name(text, span->work);
	return span->kind == RK_SPAN_KERNEL ? rk_stable_name(text) : strdup(text);
}

static int read_name(const char **name, struct rk_timeline *timeline, struct rk_trace *trace,
		     const struct rk_span *span, struct rk_error *err)
{
	uint64_t family = span->kind == RK_SPAN_KERNEL ? SYMBOL_IDS : PLAIN_IDS;
	struct rk_hash key =
		rk_key(span->kind == RK_SPAN_GRAPH ? GRAPH_IDS + span->work : family, span->name);
	const char *text;
	char *readable;
	int rc;

	if ((*name = rk_map_get_pointer(&timeline->names, key)))
		return 0;
	if ((rc = rk_trace_name(&text, trace, span->name, err)) < 0)
		return rc;
	readable = readable_name(text, span);
	*name = readable ? shared_text(timeline, readable) : NULL;
	free(readable);
	return *name && rk_map_put_pointer(&timeline->names, key, *name) ? 0 : rk_no_memory(err);
}

static struct rk_activity activity_of(const struct rk_span *span, uint64_t origin)
{
	bool is_timed = span->traits & RK_SPAN_TIMED;
	double called = SECONDS((int64_t)(span->called - origin));

	return (struct rk_activity){
		.kind = span->kind - RK_SPAN_KERNEL + RK_ACTIVITY_KERNEL,
		.step = span->step,
		.thread = span->thread,
		.stream = span->stream,
		.device = span->device,
		.is_nested = span->traits & RK_SPAN_NESTED,
		.is_debug_build = span->traits & RK_SPAN_DEBUG_BUILD,
		.was_compiled = span->traits & RK_SPAN_COMPILED,
		.iteration = span->iteration,
		.called = called,
		.host_seconds = span->kind >= RK_SPAN_OP ? SECONDS(span->host_time) : 0,
		.call_seconds = span->kind < RK_SPAN_OP ? SECONDS(span->host_time) : 0,
		.start = called + (is_timed ? SECONDS(span->delay) : 0),
		.seconds = is_timed ? SECONDS(span->device_time) : 0,
		.work = span->work,
		.shape = span->shape,
	};
}

/* A newer rekern may write other kinds. */
static int add_span(struct rk_timeline *timeline, struct rk_trace *trace,
		    const struct rk_span *span, struct rk_error *err)
{
	struct rk_activity activity;
	int rc;

	if (span->kind < RK_SPAN_KERNEL || span->kind > RK_SPAN_LOAD)
		return 0;
	if (!timeline->activities.count)
		timeline->origin = span->called;
	activity = activity_of(span, timeline->origin);
	if ((rc = read_name(&activity.name, timeline, trace, span, err)) < 0)
		return rc;
	timeline->untimed += span->kind < RK_SPAN_OP && !(span->traits & RK_SPAN_TIMED);
	return rk_vec_push(&timeline->activities, activity) ? 0 : rk_no_memory(err);
}

static int read_pages(struct rk_timeline *timeline, struct rk_trace *trace, struct rk_error *err)
{
	int rc = 0;

	for (uint64_t number = 0; rc == 0; number++) {
		struct rk_span_page page;

		if ((rc = rk_trace_spans(&page, trace, number, err)) == RK_ENOTFOUND)
			return 0;
		RK_EACH(span, &page.list)
			if (rc == 0)
				rc = add_span(timeline, trace, span, err);
		rk_vec_free(&page.list);
	}
	return rc;
}

/* A blocking copy comes before its wait. */
static int call_order(const void *first, const void *second)
{
	const struct rk_activity *a = first;
	const struct rk_activity *b = second;

	if (a->called != b->called)
		return RK_ORDER(a->called, b->called);
	return a->step != b->step ? RK_ORDER(a->step, b->step) : RK_ORDER(a->kind, b->kind);
}

static void start_at_first_call(struct rk_timeline *timeline)
{
	double first = timeline->activities.count ? timeline->activities.items[0].called : 0;

	timeline->origin -= (uint64_t)(0.5 - first * 1e9);
	RK_EACH(activity, &timeline->activities) {
		activity->called -= first;
		activity->start -= first;
	}
}

/* Work that still ran at the exit leaves no span, but the record of its device. */
static struct rk_device_info first_device(const struct rk_timeline *timeline,
					  struct rk_trace *trace)
{
	const struct rk_device_info *device;

	RK_EACH(activity, &timeline->activities)
		if (rk_is_device_work(activity) &&
		    rk_trace_device(&device, trace, activity->device, NULL) == 0)
			return *device;
	return rk_first_device(trace);
}

int rk_read_timeline(struct rk_timeline *timeline, struct rk_trace *trace, struct rk_error *err)
{
	const char *unfinished = rk_trace_fact(trace, "unfinished");
	uint64_t lost = 0;
	int rc;

	*timeline = (struct rk_timeline){0};
	if (!rk_trace_is_timing(trace))
		return rk_fail(err, RK_EUNSUPPORTED,
			       "%s has no times of the program's own, since recording data slows "
			       "it down. Record with --level timing",
			       rk_trace_summary(trace)->path);
	if ((rc = read_pages(timeline, trace, err)) < 0)
		return rc;
	rk_vec_sort(&timeline->activities, call_order);
	start_at_first_call(timeline);
	timeline->device = first_device(timeline, trace);
	if (unfinished && rk_parse_u64(unfinished, &lost))
		timeline->untimed += RK_MIN(lost, UINT32_MAX);
	return 0;
}

void rk_timeline_free(struct rk_timeline *timeline)
{
	rk_vec_free(&timeline->activities);
	rk_map_free(&timeline->names);
	rk_arena_free(&timeline->arena);
	*timeline = (struct rk_timeline){0};
}
