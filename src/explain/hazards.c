/*
 * Turns what the CPU device has seen into findings. Healthy code also reads what it will not use,
 * so most hazards count only once an experiment shows that the results depend on them.
 */
#include "explain/findings.h"

#include <inttypes.h>

static const struct rk_hazard *first_of(const struct rk_result *checked, enum rk_hazard_kind kind)
{
	RK_EACH(hazard, &checked->probe.inspection.hazards)
		if (hazard->kind == kind)
			return hazard;
	return NULL;
}

/* What ran in the recording and is far from every buffer has a pointer that was not captured. */
static bool blame_bounds(const struct rk_exhibit *s, const struct rk_hazard *hazard)
{
	bool has_faulted = s->event->ending.run_error;
	const struct rk_buffer *buffer = NULL;
	struct rk_error where = {"That is in no allocation, as after a free"};
	uint64_t distance;

	if (hazard->space != RK_GLOBAL_MEMORY)
		rk_error_set(&where, "That has %" PRIu64 " bytes", hazard->limit);
	else if ((buffer = rk_nearest_buffer(&distance, s, hazard->address)))
		rk_error_set(&where, "That is %s an allocation of %" PRIu64 " bytes",
			     hazard->address < buffer->address ? "before the start of"
							       : "past the end of",
			     buffer->size);
	if (!has_faulted && hazard->space == RK_GLOBAL_MEMORY && (!buffer || s->card->emulated))
		return false;
	rk_blame(s, "out-of-bounds", hazard->actors[0].line, "%s. %s%s",
		 rk_access_text(s, hazard).message, where.message,
		 has_faulted ? "" : ". The recorded card let it pass");
	return true;
}

/*
 * nvcc can turn a store before an early return into the code of a skipped barrier. Such a return
 * is for the threads beyond the data, which mostly start within a warp, or in a later block.
 */
static bool looks_like_return(const struct rk_exhibit *s, const struct rk_hazard *hazard)
{
	const struct rk_actor *absent = &hazard->actors[1];
	const uint32_t *shape = s->event->launch.block;
	uint32_t thread =
		absent->thread[0] + shape[0] * (absent->thread[1] + shape[1] * absent->thread[2]);

	return hazard->may_be_return &&
	       (thread % RK_WARP_SIZE || absent->block[0] || absent->block[1] || absent->block[2]);
}

static struct rk_error barrier_text(const struct rk_exhibit *s, const struct rk_hazard *hazard)
{
	const struct rk_actor *waiting = &hazard->actors[0];
	const struct rk_actor *absent = &hazard->actors[1];
	struct rk_error text = {"other threads of its block never come to it"};

	if (absent->line)
		rk_error_set(&text, "%s %s (%s)", rk_thread_line(s, absent).text,
			     absent->action ? "goes around it, and carries on"
					    : "waits at another one",
			     rk_code_line(s, absent).text);
	rk_error_set(&text, "%s waits at a barrier (%s), while %s%s",
		     rk_thread_line(s, waiting).text, rk_code_line(s, waiting).text, text.message,
		     hazard->may_be_return
			     ? ". If that is a store before an early return, it does no harm"
			     : "");
	return text;
}

static bool blame_barriers(const struct rk_exhibit *s, const struct rk_result *checked)
{
	const struct rk_hazard *doubtful = first_of(checked, RK_HAZARD_BARRIER);

	RK_EACH(hazard, &checked->probe.inspection.hazards) {
		if (hazard->kind == RK_HAZARD_BARRIER && !looks_like_return(s, hazard)) {
			rk_blame(s, "divergent-barrier", hazard->actors[0].line, "%s",
				 barrier_text(s, hazard).message);
			return true;
		}
	}
	if (doubtful && rk_is_first_time(s, "note of a barrier"))
		rk_remark(s->q->verdict, RK_REMARK_NOTE, s->event->step, s->kernel->name, "%s",
			  barrier_text(s, doubtful).message);
	return false;
}

static void explain_failure(struct rk_error *gap, const struct rk_exhibit *s,
			    const struct rk_run *run)
{
	if (s->event->ending.run_error)
		rk_error_set(gap, "it failed in the recording, and no check says why: %s",
			     s->event->ending.note);
	else if (run->state == RK_RUN_IMPOSSIBLE)
		*gap = run->text;
	else if (run->state != RK_RAN)
		rk_error_set(gap, "it does not run by itself on the CPU device: %s",
			     run->text.message);
}

/* Races follow from a divergent barrier, and reads of unwritten memory from a race. */
int rk_judge_hazards(struct rk_error *gap, struct rk_leaks *leaks, const struct rk_exhibit *s,
		     const struct rk_result *checked)
{
	const struct rk_hazard *bounds = first_of(checked, RK_HAZARD_BOUNDS);
	const struct rk_hazard *read = first_of(checked, RK_HAZARD_UNWRITTEN);
	bool overruns = bounds && blame_bounds(s, bounds);
	bool found;
	int rc;

	if (blame_barriers(s, checked))
		return 0;
	if (!overruns)
		explain_failure(gap, s, &checked->run);
	rc = rk_judge_races(&found, s, checked);
	return rc < 0 || found || !read ? rc : rk_judge_unwritten(leaks, s, checked, read);
}
