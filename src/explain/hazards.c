/*
 * Turns what the CPU device has seen into findings. Healthy code also reads what it will not use,
 * so most hazards count only once an experiment shows that the results depend on them.
 */
#include "explain/findings.h"

#include <inttypes.h>
#include <stdio.h>

static const struct rk_hazard *first_of(const struct rk_result *checked, enum rk_hazard_kind kind)
{
	RK_EACH(hazard, &checked->probe.inspection.hazards)
		if (hazard->kind == kind)
			return hazard;
	return NULL;
}

/* Bounds and barriers */

/* What ran in the recording and is far from every buffer has a pointer that was not captured. */
static bool blame_bounds(const struct rk_exhibit *s, const struct rk_hazard *hazard)
{
	bool has_faulted = s->event->ending.run_error;
	const struct rk_buffer *buffer = NULL;
	struct rk_error where = {"That is in no allocation"};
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

static const struct rk_hazard *divergent_barrier(const struct rk_exhibit *s,
						 const struct rk_result *checked)
{
	RK_EACH(hazard, &checked->probe.inspection.hazards)
		if (hazard->kind == RK_HAZARD_BARRIER && !looks_like_return(s, hazard))
			return hazard;
	return NULL;
}

static void blame_barrier(const struct rk_exhibit *s, const struct rk_hazard *hazard)
{
	const struct rk_actor *waiting = &hazard->actors[0];
	const struct rk_actor *absent = &hazard->actors[1];
	struct rk_error other = {"other threads of its block never come to it"};

	if (absent->line)
		rk_error_set(&other, "%s %s (%s)", rk_thread_line(s, absent).text,
			     absent->action ? "goes around it, and carries on"
					    : "waits at another one",
			     rk_code_line(s, absent).text);
	rk_blame(s, "divergent-barrier", waiting->line, "%s waits at a barrier (%s), while %s%s",
		 rk_thread_line(s, waiting).text, rk_code_line(s, waiting).text, other.message,
		 hazard->may_be_return
			 ? ". If that is a store before an early return, it does no harm"
			 : "");
}

/* Unwritten memory */

/* Zero, a large number, and NaN or -1. Each hides in other code. */
static const uint8_t fills[] = {0x00, 0x7b, 0xff};

static int run_filled(struct rk_result *result, const struct rk_exhibit *s,
		      const struct rk_spans *unwritten, uint8_t fill)
{
	struct rk_device_spec device = rk_calm_device(s);
	int rc = rk_add_probe(result, s, RK_CHECK_HAZARDS, unwritten);

	result->probe.fills = true;
	device.switches.fill = fill;
	return rc < 0 ? rc : rk_rerun(result, s, device);
}

/* What no run has written still holds the fill, and is no result. */
static bool drop_written(struct rk_spans *unwritten, const struct rk_result *result)
{
	bool ok = true;

	RK_EACH(area, &result->probe.inspection.areas) {
		ok = ok && rk_spans_remove(unwritten, &area->touch.writes) &&
		     rk_spans_remove(unwritten, &area->touch.updates);
		unwritten++;
	}
	return ok;
}

static int try_fills(const struct rk_exhibit *s, const struct rk_hazard *read,
		     struct rk_spans *unwritten)
{
	struct rk_result results[RK_COUNT(fills)] = {0};
	struct rk_line effect = {""};
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < RK_COUNT(fills); i++)
		rc = run_filled(&results[i], s, unwritten, fills[i]);
	if (rc == 0 && !drop_written(unwritten, &results[0]))
		rc = rk_no_memory(s->q->err);
	for (size_t i = 1; rc == 0 && !effect.text[0] && i < RK_COUNT(fills); i++) {
		rc = rk_find_effect(&effect, s, &results[0], &results[i], unwritten);
		if (effect.text[0])
			rk_blame(
				s, "uninitialized", read->actors[0].line,
				"%s, which nothing has written. When unwritten memory holds 0x%02x "
				"in place of 0, %s",
				rk_access_text(s, read).message, fills[i], effect.text);
	}
	for (size_t i = 0; i < RK_COUNT(fills); i++)
		rk_result_free(&results[i]);
	return rc;
}

static int judge_unwritten(const struct rk_exhibit *s, const struct rk_result *checked,
			   const struct rk_hazard *read)
{
	size_t count = s->event->buffers.count;
	struct rk_spans *unwritten = calloc(count + 1, sizeof *unwritten);
	bool ok = unwritten;
	int rc;

	for (size_t i = 0; ok && i < count; i++)
		ok = rk_spans_add(&unwritten[i],
				  &checked->probe.inspection.areas.items[i].unwritten);
	rc = ok ? try_fills(s, read, unwritten) : rk_no_memory(s->q->err);
	for (size_t i = 0; unwritten && i < count; i++)
		rk_spans_free(&unwritten[i]);
	free(unwritten);
	return rc;
}

/* A launch that reads unwritten memory at other lines than those before is tried anew. */
static uint64_t unwritten_lines(const struct rk_result *checked)
{
	uint64_t lines = 0;

	RK_EACH(hazard, &checked->probe.inspection.hazards)
		lines +=
			hazard->kind == RK_HAZARD_UNWRITTEN ? rk_mix(0, hazard->actors[0].line) : 0;
	return lines;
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
int rk_judge_hazards(struct rk_error *gap, const struct rk_exhibit *s,
		     const struct rk_result *checked)
{
	const struct rk_hazard *bounds = first_of(checked, RK_HAZARD_BOUNDS);
	const struct rk_hazard *barrier = divergent_barrier(s, checked);
	const struct rk_hazard *read = first_of(checked, RK_HAZARD_UNWRITTEN);
	bool overruns = bounds && blame_bounds(s, bounds);
	bool found;
	int rc;

	if (barrier) {
		blame_barrier(s, barrier);
		return 0;
	}
	if (!overruns)
		explain_failure(gap, s, &checked->run);
	rc = rk_judge_races(&found, s, checked);
	if (rc < 0 || found || !read || s->kernel->traits & RK_USES_CLOCK ||
	    !rk_may_try(s, "fill", unwritten_lines(checked)))
		return rc;
	return judge_unwritten(s, checked, read);
}
