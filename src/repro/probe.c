/*
 * Finds by trial which chunks a step needs, where the CPU device cannot say. It zeroes ever smaller
 * runs of them, and leaves a run zero if the focus still comes out as it did.
 */
#include "repro/cut.h"

#include "engine/hearing.h"
#include "engine/origin.h"

#define MAX_TRIALS 200
#define TRIAL_SECONDS 60
/* A kept chunk stands before and after the step, on two sides. */
#define COPIES 4

struct probe {
	struct rk_specimen *specimen;
	struct rk_worker workers[RK_SIDES];
	bool can_run[RK_SIDES];
	RK_VEC(struct rk_view) runs; /* that have yet to be tried, the longest first */
	RK_VEC(struct rk_view) zeroed;
	uint64_t kept; /* bytes */
};

static struct rk_hash draft_zeros(struct rk_trace *trace, size_t size)
{
	static const uint8_t zeros[RK_CHUNK_SIZE];

	return rk_draft_chunk(trace, zeros, size);
}

static bool is_zeroed(const struct probe *p, uint32_t buffer, uint64_t chunk)
{
	struct rk_view part = {buffer, chunk * RK_CHUNK_SIZE, 1};

	RK_EACH(run, &p->zeroed)
		if (run->buffer == buffer && part.offset - run->offset < run->length)
			return !rk_mask_touches(&p->specimen->mask, part);
	return false;
}

static int zero_buffer(struct rk_buffer *buffer, const struct probe *p, struct rk_trace *trace,
		       uint32_t index)
{
	uint64_t count = rk_chunk_count(buffer->size);
	struct rk_hash whole = draft_zeros(trace, RK_CHUNK_SIZE);
	struct rk_hash last = draft_zeros(trace, rk_chunk_size(buffer->size, count - 1));
	struct rk_error *err = p->specimen->err;
	struct rk_hash *names = NULL;
	int rc = rk_trace_chunk_names(&names, trace, (struct rk_blob){buffer->before, buffer->size},
				      err);

	for (uint64_t chunk = 0; rc == 0 && chunk < count; chunk++)
		if (is_zeroed(p, index, chunk))
			names[chunk] = chunk + 1 < count ? whole : last;
	if (rc == 0)
		rc = rk_draft_tree(&buffer->before, trace, names, count, err);
	free(names);
	return rc;
}

/* By the quick rule alone, which lets atomics come in another order. */
static int is_as_recorded(bool *same, struct rk_open_step *step, const struct rk_outputs *outputs,
			  struct rk_error *err)
{
	struct rk_allowance *allowances = calloc(step->regions.list.count + 1, sizeof *allowances);
	struct rk_compared_step compared = {step->catalog.trace, &step->event, &step->regions,
					    allowances};
	struct rk_comparison comparison = {0};
	int rc = allowances ? rk_compare(&comparison, &compared, outputs, err) : rk_no_memory(err);

	*same = !rk_first_mismatch(&comparison);
	rk_comparison_free(&comparison);
	free(allowances);
	return rc;
}

/* A worker knows only the drafts that there were when it started, so each trial has a new one. */
static int try_side(bool *same, struct probe *p, enum rk_side_name side)
{
	struct rk_open_step *step = &p->specimen->steps[side];
	const struct rk_ending *ending = &step->event.ending;
	double timeout = p->specimen->subject->options.timeout;
	struct rk_error *err = p->specimen->err;
	struct rk_event event = step->event;
	struct rk_outputs outputs = {0};
	struct rk_run run = {RK_RUN_IMPOSSIBLE};
	int rc = 0;

	memset(&event.buffers, 0, sizeof event.buffers);
	RK_EACH(buffer, &step->event.buffers)
		if (!rk_vec_push(&event.buffers, *buffer))
			rc = rk_no_memory(err);
	for (uint32_t i = 0; rc == 0 && i < event.buffers.count; i++)
		rc = zero_buffer(&event.buffers.items[i], p, step->catalog.trace, i);
	if (rc == 0)
		rc = rk_worker_run(&run, &outputs, &p->workers[side], &event,
				   rk_is_vendor_code(step->kernel) ? RK_CODE_MACHINE
								   : RK_CODE_FOR_DEVICE,
				   timeout > 0 ? timeout : TRIAL_SECONDS, err);
	*same = run.state == rk_recorded_state(ending);
	if (rc == 0 && *same && run.state == RK_RAN)
		rc = is_as_recorded(same, step, &outputs, err);
	rk_worker_stop(&p->workers[side]);
	rk_trace_drop_drafts(step->catalog.trace);
	rk_outputs_free(&outputs);
	rk_vec_free(&event.buffers);
	return rc;
}

static int try_run(struct probe *p, struct rk_view run)
{
	uint64_t half = rk_chunk_count(run.length) / 2 * RK_CHUNK_SIZE;
	bool same = true;
	int rc = rk_vec_push(&p->zeroed, run) ? 0 : rk_no_memory(p->specimen->err);

	RK_EACH_SIDE(side)
		if (rc == 0 && same && p->can_run[side])
			rc = try_side(&same, p, side);
	if (rc < 0 || same) {
		p->kept -= run.length;
		return rc;
	}
	p->zeroed.count--;
	if (half && (!rk_vec_push(&p->runs, (struct rk_view){run.buffer, run.offset, half}) ||
		     !rk_vec_push(&p->runs, (struct rk_view){run.buffer, run.offset + half,
							     run.length - half})))
		return rk_no_memory(p->specimen->err);
	return 0;
}

static int longest_first(const void *a, const void *b)
{
	return RK_ORDER(((const struct rk_view *)b)->length, ((const struct rk_view *)a)->length);
}

/* The larger of the two sides' buffers in this place; 0 when neither has one. */
static uint64_t size_of(const struct probe *p, uint32_t buffer)
{
	uint64_t size = 0;

	RK_EACH_SIDE(side) {
		const struct rk_event *event = &p->specimen->steps[side].event;

		if (buffer < event->buffers.count)
			size = RK_MAX(size, event->buffers.items[buffer].size);
	}
	return size;
}

/* The reference may read other bytes, so it is tried too if an emulated card gives its results. */
static int prepare(struct probe *p)
{
	struct rk_specimen *s = p->specimen;
	struct rk_device_info card = rk_first_device(s->steps[RK_REF].catalog.trace);
	int rc = rk_target_like(&p->workers[RK_REF].target, &card, s->err);

	p->workers[RK_RUN].target = s->subject->options.target;
	RK_EACH_SIDE(side) {
		rk_vec_free(&s->steps[side].event.excerpt.blocks);
		p->workers[side].catalog = &s->steps[side].catalog;
		if (rc == 0)
			rc = try_side(&p->can_run[side], p, side);
	}
	if (rc == 0 && !p->can_run[RK_RUN])
		return rk_fail(s->err, RK_EUNSUPPORTED,
			       "no device here gives the failing side's results again");
	for (uint32_t i = 0; rc == 0 && size_of(p, i); i++) {
		p->kept += size_of(p, i);
		if (!rk_vec_push(&p->runs, (struct rk_view){i, 0, size_of(p, i)}))
			rc = rk_no_memory(s->err);
	}
	return rc;
}

static void keep_the_rest(struct probe *p)
{
	for (uint32_t i = 0; size_of(p, i); i++) {
		uint64_t size = size_of(p, i);

		for (uint64_t chunk = 0; chunk < rk_chunk_count(size); chunk++)
			if (!is_zeroed(p, i, chunk))
				rk_mask_keep(&p->specimen->mask,
					     (struct rk_view){i, chunk * RK_CHUNK_SIZE,
							      rk_chunk_size(size, chunk)});
	}
}

int rk_probe_chunks(struct rk_specimen *specimen, uint64_t room)
{
	struct probe p = {specimen};
	int rc = prepare(&p);

	for (unsigned trials = 0;
	     rc == 0 && trials < MAX_TRIALS && p.runs.count && p.kept > room / COPIES; trials++) {
		struct rk_view run;

		rk_vec_sort(&p.runs, longest_first);
		run = p.runs.items[0];
		rk_vec_remove(&p.runs, 0);
		rc = try_run(&p, run);
	}
	if (rc == 0)
		keep_the_rest(&p);
	rk_vec_free(&p.runs);
	rk_vec_free(&p.zeroed);
	return rc == 0 && specimen->mask.arena.failed ? rk_no_memory(specimen->err) : rc;
}
