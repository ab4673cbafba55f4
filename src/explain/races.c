/* Tries other schedules on a kernel whose threads race. Some races are meant, and do no harm. */
#include "explain/findings.h"

#define BLOCKS_TO_PART 16

/* No order of warps parts a load from the store that follows it, so none shows a lost update. */
static bool loses_updates(const struct rk_hazard *race)
{
	const struct rk_actor *a = &race->actors[0];
	const struct rk_actor *b = &race->actors[1];
	bool has_read = a->action == RK_READS || b->action == RK_READS;
	bool has_write = a->action == RK_WRITES || b->action == RK_WRITES;

	return race->kind == RK_HAZARD_RACE && race->has_two_writers && has_read && has_write &&
	       !a->is_volatile && !b->is_volatile;
}

/* Where that changes nothing, it is a spare slot for the threads that have nothing to write. */
static bool is_between_writes(const struct rk_hazard *race)
{
	return race->actors[0].action == RK_WRITES && race->actors[1].action == RK_WRITES;
}

static bool has_action(const struct rk_hazard *race, enum rk_action action)
{
	return race->actors[0].action == action || race->actors[1].action == action;
}

/* A look at what atomics update is mostly meant, and so are volatile flags. */
static int gravity_of(const struct rk_hazard *race)
{
	if (loses_updates(race))
		return 3;
	if (!has_action(race, RK_WRITES))
		return 0;
	return race->actors[0].is_volatile && race->actors[1].is_volatile ? 1 : 2;
}

static const struct rk_hazard *worst_race(const struct rk_result *checked, enum rk_hazard_kind kind)
{
	const struct rk_hazard *worst = NULL;

	RK_EACH(hazard, &checked->probe.inspection.hazards)
		if (hazard->kind == kind && (!worst || gravity_of(hazard) > gravity_of(worst)))
			worst = hazard;
	return worst;
}

static int compare_schedules(struct rk_line *effect, const struct rk_exhibit *s,
			     struct rk_device_spec usual, struct rk_device_spec varied)
{
	struct rk_result results[2] = {0};
	int rc;

	if ((rc = rk_rerun(&results[0], s, usual)) == 0 &&
	    (rc = rk_rerun(&results[1], s, varied)) == 0)
		rc = rk_find_effect(effect, s, &results[0], &results[1], NULL);
	rk_result_free(&results[0]);
	rk_result_free(&results[1]);
	return rc;
}

/* Then the atomics move too, and their rounding and the slots that they hand out are no effect. */
static int reverse_with_atomics(struct rk_line *effect, const struct rk_exhibit *s)
{
	struct rk_device_spec device = rk_calm_device(s);
	struct rk_result results[2] = {0};
	struct rk_change change = {0};
	int rc = rk_rerun(&results[0], s, device);

	device.switches.order = RK_ORDER_DESCENDING;
	if (rc == 0 && (rc = rk_rerun(&results[1], s, device)) == 0 &&
	    results[0].run.state == RK_RAN && results[1].run.state == RK_RAN)
		rc = rk_largest_change(&change, s, &results[0], &results[1], RK_IN_ANY_BITS, NULL);
	if (rk_is_more_than_rounding(&change))
		*effect = rk_change_line(&change);
	rk_result_free(&results[0]);
	rk_result_free(&results[1]);
	return rc;
}

/*
 * The atomics keep their order, so that only a race can make a difference. But they then also come
 * after a store that races with them.
 */
static int reverse_warps(struct rk_line *effect, const struct rk_exhibit *s,
			 const struct rk_hazard *race)
{
	struct rk_device_spec forward = rk_calm_device(s);
	struct rk_device_spec backward;
	int rc;

	forward.switches.atomics_in_rounds = true;
	backward = forward;
	backward.switches.order = RK_ORDER_DESCENDING;
	rc = compare_schedules(effect, s, forward, backward);
	if (rc < 0 || effect->text[0] || !has_action(race, RK_WRITES) ||
	    !has_action(race, RK_UPDATES))
		return rc;
	return reverse_with_atomics(effect, s);
}

/* It is slow, so only a few blocks from the race's on run, unless they may wait for others. */
static int part_lanes(struct rk_line *effect, const struct rk_exhibit *s,
		      const struct rk_hazard *race)
{
	const uint32_t *id = race->actors[0].block;
	const uint32_t *grid = s->event->launch.grid;
	struct rk_range block = {id[0] + grid[0] * (id[1] + (uint64_t)grid[1] * id[2]),
				 BLOCKS_TO_PART};
	struct rk_device_spec together = rk_calm_device(s);
	struct rk_device_spec apart = together;
	struct rk_event event = *s->event;
	struct rk_exhibit part = *s;
	int rc;

	if (!(s->kernel->traits & RK_MAY_POLL)) {
		event.excerpt.blocks.items = &block;
		event.excerpt.blocks.count = 1;
		part.event = &event;
	}
	apart.switches.lanes_apart = true;
	if ((rc = compare_schedules(effect, &part, together, apart)) < 0 || effect->text[0])
		return rc;
	together.switches.order = apart.switches.order = RK_ORDER_DESCENDING;
	return compare_schedules(effect, &part, together, apart);
}

static const struct kind {
	enum rk_hazard_kind hazard;
	const char *cause;
	const char *lack;
	const char *experiment;
	int (*try)(struct rk_line *effect, const struct rk_exhibit *s,
		   const struct rk_hazard *race);
} kinds[] = {
	{RK_HAZARD_RACE, "race", "with nothing to order them",
	 "With warps and blocks in reverse order", reverse_warps},
	{RK_HAZARD_WARP_RACE, "warp-sync", "in one warp with no __syncwarp() between them",
	 "When each lane runs ahead alone", part_lanes},
};

static int judge(bool *found, const struct rk_exhibit *s, const struct kind *kind,
		 const struct rk_result *checked, const struct rk_hazard *race)
{
	uint32_t line = race->actors[1].line;
	struct rk_error text = rk_access_text(s, race);
	bool reads_clock = s->kernel->traits & RK_USES_CLOCK;
	bool is_known = rk_has_cause(s->q, kind->cause, s->kernel->name);
	struct rk_line effect = {""};
	int rc = 0;

	if (!is_known && !reads_clock && rk_may_try(s, kind->cause, line))
		rc = kind->try(&effect, s, race);
	*found = is_known || effect.text[0] || loses_updates(race);
	if (effect.text[0])
		rk_blame(s, kind->cause, line, "%s, %s. %s, %s%s", text.message, kind->lack,
			 kind->experiment, effect.text, rk_others_text(s, checked, race).message);
	else if (*found)
		rk_blame(s, kind->cause, line,
			 "%s, %s. Several threads read it and write other values, so updates are "
			 "lost",
			 text.message, kind->lack);
	else if ((reads_clock || !is_between_writes(race)) && rk_is_first_time(s, "note of a race"))
		rk_remark(s->q->verdict, RK_REMARK_NOTE, s->event->step, s->kernel->name,
			  "%s, %s. %s", text.message, kind->lack,
			  reads_clock ? "It reads a clock, so no other schedule was tried"
				      : "The schedules that were tried give the same results, "
					"though a card has others");
	return rc;
}

int rk_judge_races(bool *found, const struct rk_exhibit *s, const struct rk_result *checked)
{
	int rc = 0;

	*found = false;
	for (size_t i = 0; rc == 0 && !*found && i < RK_COUNT(kinds); i++) {
		const struct rk_hazard *race = worst_race(checked, kinds[i].hazard);

		if (race)
			rc = judge(found, s, &kinds[i], checked, race);
	}
	return rc;
}
