/*
 * --level summary. Our kernel runs in the step's own stream, before and after it, and the results
 * are copied behind it. Nothing waits: a step's ending is written when a later hook finds it done.
 */
#include "record/recorder.h"

#include "trace/region.h"
#include "trace/summary.h"

#include <unistd.h>

#define NAP_MICROSECONDS 100
/* Multiples of the patience, for one step. */
#define WAIT_AT_END 10

/* A step whose summaries are on their way. Its slots hold those before it, then those after. */
struct pending {
	struct rk_event event;
	struct rk_context *context;
	CUevent done;
	unsigned first_slot;
	struct pending *next;
};

static struct pending *oldest;
static struct pending *newest;

static void end_oldest(CUresult result, const char *gap)
{
	struct pending *step = oldest;
	struct rk_event *event = &step->event;
	size_t count = result || gap ? 0 : event->sketches.count;
	const struct rk_summary *results = step->context->summarizer.results;

	for (size_t i = 0; i < count; i++) {
		event->sketches.items[i].before = results[step->first_slot + i];
		event->sketches.items[i].after = results[step->first_slot + count + i];
	}
	step->context->busy_slots -= 2 * event->sketches.count;
	event->sketches.count = count;
	if (result && step->context->failed)
		gap = "the device had already failed";
	event->ending = (struct rk_ending){.run_error = gap ? 0 : result, .gap = gap};
	step->context->failed |= result != CUDA_SUCCESS;
	rk_write_step_ending(event);
	rk_watch_for_nan(event, &(struct rk_regions){0});
	if (!rk_vec_push(&step->context->spare_events, step->done))
		rk_give_up("out of memory");
	oldest = step->next;
	rk_event_free(event);
	free(step);
}

/* A capture forbids queries. */
static bool collect_oldest(void)
{
	CUresult result;

	if (!oldest || rk_recorder.captures.count || !rk_claim_trace() ||
	    (result = rk_recorder.driver.cuEventQuery(oldest->done)) == CUDA_ERROR_NOT_READY)
		return false;
	end_oldest(result, NULL);
	return true;
}

void rk_collect_sketches(void)
{
	while (collect_oldest())
		continue;
}

static bool await_oldest(double patience)
{
	struct rk_stopwatch watch = {0};

	while (!collect_oldest()) {
		if (!oldest || !rk_claim_trace() || rk_read_stopwatch(&watch) > patience)
			return false;
		usleep(NAP_MICROSECONDS);
	}
	return true;
}

void rk_await_sketches(void)
{
	while (oldest && await_oldest(WAIT_AT_END * rk_recorder.session->patience))
		continue;
	while (oldest && rk_claim_trace())
		end_oldest(CUDA_SUCCESS, "it was still running when the recording ended");
}

/* It is registered after the runtime's own handlers, and so runs while the context still stands. */
static void await_at_exit(void)
{
	if (!rk_hook_begin())
		return;
	rk_await_sketches();
	rk_hook_end();
}

/* The slots are a ring, which starts again only when it is empty. */
static int take_slots(struct rk_step *step, size_t count, struct rk_error *err)
{
	struct rk_context *context = step->context;

	while (context->busy_slots && context->next_slot + count > RK_SUMMARY_SLOTS)
		if (!await_oldest(rk_recorder.session->patience))
			return rk_fail(err, RK_ETIMEOUT,
				       "thousands of earlier steps were still waiting. If they are "
				       "only slow, raise --patience");
	if (count > RK_SUMMARY_SLOTS)
		return rk_fail(err, RK_EUNSUPPORTED, "it has too many buffers for --level summary");
	step->first_slot = context->busy_slots ? context->next_slot : 0;
	context->next_slot = step->first_slot + count;
	return 0;
}

static CUresult summarize(const struct rk_step *step, bool after)
{
	const struct rk_event *event = &step->event;
	struct rk_summary_job *jobs = calloc(event->sketches.count + 1, sizeof *jobs);
	unsigned first = step->first_slot + (after ? event->sketches.count : 0);
	CUresult result;

	if (!jobs)
		return CUDA_ERROR_OUT_OF_MEMORY;
	for (size_t i = 0; i < event->sketches.count; i++) {
		const struct rk_region *region = &event->sketches.items[i].region;
		uint64_t address = event->buffers.items[region->buffer].address + region->offset;

		jobs[i] = rk_summary_job_for(address, region->count, rk_summary_dtype(region),
					     first + i);
	}
	result = rk_summarize(&step->context->summarizer, &rk_recorder.driver, jobs,
			      event->sketches.count, rk_plain_stream(step->stream));
	free(jobs);
	return result;
}

/* Pinned memory that a program has registered may start anywhere. */
static int find_sketches(struct rk_step *step, const struct rk_function *function,
			 struct rk_error *err)
{
	struct rk_event *event = &step->event;
	struct rk_regions regions;
	int rc;

	RK_EACH(buffer, &event->buffers)
		if (!rk_is_within_reach(step->context, buffer))
			return rk_fail(err, RK_EUNSUPPORTED,
				       "one of its buffers is on another GPU; use --level full");
	rc = rk_find_regions(&regions, event, function->signature, &function->usage, err);
	RK_EACH(region, &regions.list) {
		if (event->buffers.items[region->buffer].address % rk_dtype_size(region->dtype))
			rk_retype(region, RK_U8);
		if (!rk_vec_push(&event->sketches, (struct rk_sketch){*region}))
			rc = rk_no_memory(err);
	}
	rk_vec_free(&regions.list);
	return rc;
}

int rk_sketch_inputs(struct rk_step *step, const struct rk_function *function, struct rk_error *err)
{
	static bool is_registered;
	CUresult result;
	int rc;

	if (!is_registered)
		is_registered = atexit(await_at_exit) == 0;
	if ((rc = find_sketches(step, function, err)) < 0 ||
	    (rc = take_slots(step, 2 * step->event.sketches.count, err)) < 0)
		return rc;
	if ((result = rk_clear_slots(&step->context->summarizer, &rk_recorder.driver,
				     step->first_slot, 2 * step->event.sketches.count,
				     rk_plain_stream(step->stream))) ||
	    (result = summarize(step, false)))
		return rk_fail(err, RK_EDEVICE, "its inputs could not be summarized: %s",
			       rk_driver_error(&rk_recorder.driver, result).message);
	return 0;
}

static CUresult send_for_outputs(struct pending *pending, const struct rk_step *step)
{
	CUstream stream = rk_plain_stream(step->stream);
	CUresult result;

	if ((result = summarize(step, true)) ||
	    (result = rk_fetch_slots(&step->context->summarizer, &rk_recorder.driver,
				     step->first_slot, 2 * step->event.sketches.count, stream)))
		return result;
	return rk_record_event(&pending->done, step->context, stream);
}

CUresult rk_sketch_outputs(struct rk_step *step)
{
	struct pending *pending = calloc(1, sizeof *pending);
	const char *name =
		rk_arena_copy(&step->event.arena, step->event.name, strlen(step->event.name));
	CUresult result =
		pending && name ? send_for_outputs(pending, step) : CUDA_ERROR_OUT_OF_MEMORY;

	if (result) {
		free(pending);
		return result;
	}
	pending->event = step->event;
	pending->event.name = name;
	pending->context = step->context;
	pending->first_slot = step->first_slot;
	step->context->busy_slots += 2 * step->event.sketches.count;
	step->event = (struct rk_event){0};
	*(oldest ? &newest->next : &oldest) = pending;
	newest = pending;
	return CUDA_SUCCESS;
}
