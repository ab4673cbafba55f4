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

/* What an experiment did to the results of another. Empty when it did nothing, or did not run. */
static int find_effect(struct rk_line *effect, const struct rk_exhibit *s,
		       const struct rk_result *usual, const struct rk_result *varied,
		       const struct rk_spans *ignored)
{
	struct rk_change change;
	int rc;

	effect->text[0] = '\0';
	if (usual->run.state != RK_RAN || varied->run.state == RK_RUN_IMPOSSIBLE)
		return 0;
	if (varied->run.state != RK_RAN) {
		snprintf(effect->text, sizeof effect->text, "the kernel %s",
			 varied->run.state == RK_RUN_HUNG ? "does not end" : "faults");
		return 0;
	}
	rc = rk_largest_change(&change, s, usual, varied, RK_IN_ANY_BITS, ignored);
	if (rc == 0 && change.tally.count)
		*effect = rk_change_line(&change);
	return rc;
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
	rk_blame(s, "divergent-barrier", waiting->line, "%s waits at a barrier (%s), while %s",
		 rk_thread_line(s, waiting).text, rk_code_line(s, waiting).text, other.message);
}

/* Races */

static bool is_peek(const struct rk_actor *a, const struct rk_actor *b)
{
	return a->action == RK_READS && b->action == RK_UPDATES;
}

/*
 * No order that the emulator has can show these: it runs a warp's lanes in step, and does not part
 * a load from the store that follows. A peek at an atomic, and volatile flags, may be meant.
 */
static bool is_sure(const struct rk_hazard *race)
{
	const struct rk_actor *a = &race->actors[0];
	const struct rk_actor *b = &race->actors[1];

	if (is_peek(a, b) || is_peek(b, a))
		return false;
	return race->kind == RK_HAZARD_WARP_RACE ||
	       (race->has_two_writers && !a->is_volatile && !b->is_volatile);
}

static const struct rk_hazard *worst_race(const struct rk_result *checked, enum rk_hazard_kind kind)
{
	RK_EACH(hazard, &checked->probe.inspection.hazards)
		if (hazard->kind == kind && is_sure(hazard))
			return hazard;
	return first_of(checked, kind);
}

/* The atomics keep their order, so that only a race can make a difference. */
static int reverse_schedule(struct rk_line *effect, const struct rk_exhibit *s)
{
	struct rk_device_spec device = rk_calm_device(s);
	struct rk_result forward = {0};
	struct rk_result backward = {0};
	int rc;

	device.switches.atomics_in_rounds = true;
	rc = rk_rerun(&forward, s, device);
	device.switches.order = RK_ORDER_DESCENDING;
	if (rc == 0 && (rc = rk_rerun(&backward, s, device)) == 0)
		rc = find_effect(effect, s, &forward, &backward, NULL);
	rk_result_free(&forward);
	rk_result_free(&backward);
	return rc;
}

static int judge_race(bool *found, const struct rk_exhibit *s, const struct rk_hazard *race)
{
	uint32_t line = race->actors[1].line;
	struct rk_error text = rk_access_text(s, race);
	struct rk_line effect = {""};
	bool is_tried = !(s->kernel->traits & RK_USES_CLOCK) && rk_may_try(s, "race", line);
	int rc = is_tried ? reverse_schedule(&effect, s) : 0;

	*found = effect.text[0] || is_sure(race);
	if (effect.text[0])
		rk_blame(s, "race", line,
			 "%s, with nothing to order them. With warps and blocks in reverse order, "
			 "%s",
			 text.message, effect.text);
	else if (is_sure(race))
		rk_blame(
			s, "race", line,
			"%s, with nothing to order them. Several threads write other values there, "
			"so some are lost",
			text.message);
	else if (is_tried)
		rk_remark(
			s->q->verdict, RK_REMARK_NOTE, s->event->step, s->kernel->name,
			"%s, with nothing to order them. The reverse order gives the same results",
			text.message);
	return rc;
}

static void blame_lanes(const struct rk_exhibit *s, const struct rk_hazard *race)
{
	rk_blame(s, "warp-sync", race->actors[1].line,
		 "%s. They are lanes of one warp, with no __syncwarp() between the two",
		 rk_access_text(s, race).message);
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
		rc = find_effect(&effect, s, &results[0], &results[i], unwritten);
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
	const struct rk_hazard *barrier = first_of(checked, RK_HAZARD_BARRIER);
	const struct rk_hazard *race = worst_race(checked, RK_HAZARD_RACE);
	const struct rk_hazard *lanes = worst_race(checked, RK_HAZARD_WARP_RACE);
	const struct rk_hazard *read = first_of(checked, RK_HAZARD_UNWRITTEN);
	bool overruns = bounds && blame_bounds(s, bounds);
	bool found = false;
	int rc = 0;

	if (barrier) {
		blame_barrier(s, barrier);
		return 0;
	}
	if (!overruns)
		explain_failure(gap, s, &checked->run);
	if (race)
		rc = judge_race(&found, s, race);
	if (lanes && is_sure(lanes) && !found) {
		blame_lanes(s, lanes);
		found = true;
	}
	if (rc < 0 || found || !read || s->kernel->traits & RK_USES_CLOCK ||
	    !rk_may_try(s, "fill", unwritten_lines(checked)))
		return rc;
	return judge_unwritten(s, checked, read);
}
