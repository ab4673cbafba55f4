/* Reruns a step with one of the things changed that cards and compilers do in their own ways. */
#include "explain/findings.h"

/* A variation accounts for a difference that is up to so many times its own. */
#define SPREAD_MARGIN 4
/* Narrow types may be off by so many units in their last place, whatever the variation. */
#define HARMLESS_ULPS 8
/* A sum that cancels is all rounding, which does no harm while it is this small. */
#define HARMLESS_SUM 1e-3

struct variation {
	const char *cause;
	enum rk_feature needs;
	double harmless; /* the share of a region's norm that is still rounding */
	const char *words;
	void (*apply)(struct rk_switches *switches);
	unsigned seeds; /* to try it with, from 1 on; 0 for none */
};

static void widen_tf32(struct rk_switches *switches)
{
	switches->widens_tf32 = true;
}

static void reverse(struct rk_switches *switches)
{
	switches->order = RK_ORDER_DESCENDING;
}

static void shuffle(struct rk_switches *switches)
{
	switches->order = RK_ORDER_SHUFFLED;
}

static void interleave(struct rk_switches *switches)
{
	switches->atomics_in_rounds = true;
}

static void stop_fusing(struct rk_switches *switches)
{
	switches->fmad = false;
}

/* The seed does it. */
static void scatter(struct rk_switches *switches)
{
}

static const struct variation variations[] = {
	{"tf32", RK_HAS_TF32, 3e-5, "with all the bits of a float in place of TF32", widen_tf32},
	{"atomic-order", RK_HAS_FLOAT_ATOMICS, 1e-2, "with its atomics in reverse order", reverse},
	{"atomic-order", RK_HAS_FLOAT_ATOMICS, 1e-2, "with its atomics shuffled", shuffle, 8},
	{"atomic-order", RK_HAS_FLOAT_ATOMICS, 1e-2, "with its warps taking turns at each atomic",
	 interleave},
	{"fma", RK_HAS_LOOSE_PRODUCTS, 1e-2, "with fusion off, which is the compiler's choice",
	 stop_fusing},
	{"fast-math", RK_HAS_APPROXIMATIONS, 1e-4,
	 "with its approximate instructions as far off as a card's may be", scatter, 1},
};

struct series {
	const struct rk_exhibit *exhibit;
	const struct rk_change *seen; /* NULL in an audit */
	size_t region;
	const struct rk_result *checked; /* in an audit */
	struct rk_result usual;		 /* with exact approximations, which no seed moves */
};

static int measure(struct rk_change *change, const struct series *series,
		   const struct rk_result *varied)
{
	const struct rk_exhibit *s = series->exhibit;

	if (!series->seen)
		return rk_largest_change(change, s, &series->usual, varied, RK_IN_FLOATS, NULL);
	return rk_measure_change(change, (struct rk_aftermath){s, series->region, &series->usual},
				 (struct rk_aftermath){s, series->region, varied}, NULL);
}

/* Far apart, but of one norm, as when the same sums are in other slots of a table. */
static bool have_only_moved(const struct rk_change *change)
{
	const struct rk_tally *tally = &change->tally;

	return tally->count > 1 && fabs(tally->expected - tally->actual) <= 1e-5 * tally->expected;
}

/*
 * Atomics may also hand out the slots of a table, and then the values in those only move. A
 * residual changes with fusion here and there, and a compensated product throughout.
 */
static bool is_harmful(const struct series *series, const struct variation *v,
		       const struct rk_change *change)
{
	const struct rk_area *areas = series->checked->probe.inspection.areas.items;

	if (change->share <=
	    fmax(v->harmless, HARMLESS_ULPS * rk_dtype_epsilon(change->region.dtype)))
		return false;
	if (v->needs == RK_HAS_FLOAT_ATOMICS)
		return change->tally.furthest > HARMLESS_SUM && !have_only_moved(change) &&
		       (series->exhibit->features & RK_HAS_FLOAT_SUMS ||
			areas[change->region.buffer].touch.updates.list.count);
	return v->needs != RK_HAS_LOOSE_PRODUCTS || change->tally.count > change->elements * 3 / 4;
}

static void judge(const struct series *series, const struct variation *v,
		  const struct rk_change *change)
{
	const struct rk_exhibit *s = series->exhibit;

	if (!series->seen && is_harmful(series, v, change))
		rk_blame(s, v->cause, 0, "%s, %s", v->words, rk_change_line(change).text);
	else if (series->seen && change->share * SPREAD_MARGIN >= series->seen->share)
		rk_blame(s, v->cause, 0, "%s, %s. That is as much as the two runs differ", v->words,
			 rk_change_line(change).text);
	else if (series->seen)
		rk_note_attempt(s->q, "%s, the values %s", v->words,
				change->tally.count ? "change too little" : "stay the same");
}

static int try_one(struct series *series, const struct variation *v, unsigned seed)
{
	const struct rk_exhibit *s = series->exhibit;
	struct rk_device_spec device = rk_calm_device(s);
	struct rk_result varied = {0};
	struct rk_change change;
	int rc;

	device.switches.seed = seed;
	device.switches.is_exact = v->needs != RK_HAS_APPROXIMATIONS;
	v->apply(&device.switches);
	if ((rc = rk_rerun(&varied, s, device)) == 0 && varied.run.state == RK_RAN &&
	    (rc = measure(&change, series, &varied)) == 0)
		judge(series, v, &change);
	rk_result_free(&varied);
	return rc;
}

/* Results that are sensitive to one thing are so to others, and the first finding is enough. */
static int try_each(struct series *series)
{
	const struct rk_exhibit *s = series->exhibit;
	uint64_t before = s->q->findings;
	int rc = 0;

	for (const struct variation *v = variations; v < variations + RK_COUNT(variations); v++)
		for (unsigned seed = v->seeds > 0; seed <= v->seeds; seed++)
			if (rc == 0 && s->features & v->needs && s->q->findings == before)
				rc = try_one(series, v, seed);
	return rc;
}

static bool can_vary(const struct rk_exhibit *s)
{
	unsigned needed = 0;

	for (size_t i = 0; i < RK_COUNT(variations); i++)
		needed |= variations[i].needs;
	/* Each variation moves the clock too. */
	return s->features & needed && s->kernel->traits & RK_USES_FLOATS &&
	       !(s->kernel->traits & RK_USES_CLOCK);
}

static int try_all(struct series *series)
{
	struct rk_device_spec device = rk_calm_device(series->exhibit);
	int rc;

	if (!can_vary(series->exhibit))
		return 0;
	device.switches.is_exact = true;
	rc = rk_rerun(&series->usual, series->exhibit, device);
	if (rc == 0 && series->usual.run.state == RK_RAN)
		rc = try_each(series);
	rk_result_free(&series->usual);
	return rc;
}

int rk_try_variations(const struct rk_exhibit *s, const struct rk_result *checked)
{
	return try_all(&(struct series){s, .checked = checked});
}

int rk_match_spread(const struct rk_exhibit *s, size_t region, const struct rk_change *seen)
{
	return try_all(&(struct series){s, seen, region});
}
