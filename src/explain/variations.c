/* Reruns a step with one of the things changed that cards and compilers do in their own ways. */
#include "explain/findings.h"

/* A variation accounts for a difference that is up to so many times its own. */
#define SPREAD_MARGIN 4
/* Narrow types may be off by so many units in their last place, whatever the variation. */
#define HARMLESS_ULPS 8

struct variation {
	const char *cause;
	enum rk_feature needs;
	double harmless; /* the share of a region's norm that is still rounding */
	const char *words;
	void (*apply)(struct rk_switches *switches);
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

static void stop_fusing(struct rk_switches *switches)
{
	switches->fmad = false;
}

static void scatter(struct rk_switches *switches)
{
	switches->seed = 1;
}

static const struct variation variations[] = {
	{"tf32", RK_HAS_TF32, 3e-5, "with all the bits of a float in place of TF32", widen_tf32},
	{"atomic-order", RK_HAS_FLOAT_ATOMICS, 1e-2, "with its atomics in reverse order", reverse},
	{"atomic-order", RK_HAS_FLOAT_ATOMICS, 1e-2, "with its atomics shuffled", shuffle},
	{"fma", RK_HAS_LOOSE_PRODUCTS, 1e-2, "with fusion off, which is the compiler's choice",
	 stop_fusing},
	{"fast-math", RK_HAS_APPROXIMATIONS, 1e-4,
	 "with its approximate instructions moved within their bounds", scatter},
};

struct series {
	const struct rk_exhibit *exhibit;
	const struct rk_change *seen; /* NULL in an audit */
	size_t region;
	struct rk_result usual;
	bool has_usual;
};

static int measure(struct rk_change *change, const struct series *series,
		   const struct rk_result *varied)
{
	const struct rk_exhibit *s = series->exhibit;

	if (!series->seen)
		return rk_largest_change(change, s, &series->usual, varied, RK_IN_FLOATS, NULL);
	return rk_measure_change(change, (struct rk_sample){s, series->region, &series->usual},
				 (struct rk_sample){s, series->region, varied}, NULL);
}

static void judge(const struct series *series, const struct variation *v,
		  const struct rk_change *change)
{
	const struct rk_exhibit *s = series->exhibit;
	double harmless = fmax(v->harmless, HARMLESS_ULPS * rk_dtype_epsilon(change->region.dtype));

	if (!series->seen && change->share > harmless)
		rk_blame(s, v->cause, 0, "%s, %s", v->words, rk_change_line(change).text);
	else if (series->seen && change->share * SPREAD_MARGIN >= series->seen->share)
		rk_blame(s, v->cause, 0, "%s, %s. That is as much as the two runs differ", v->words,
			 rk_change_line(change).text);
	else if (series->seen)
		rk_note_attempt(s->q, "%s, the values %s", v->words,
				change->tally.count ? "change too little" : "stay the same");
}

static int try_one(struct series *series, const struct variation *v)
{
	const struct rk_exhibit *s = series->exhibit;
	struct rk_device_spec device = rk_calm_device(s);
	struct rk_result varied = {0};
	struct rk_change change;
	int rc = series->has_usual ? 0 : rk_rerun(&series->usual, s, device);

	series->has_usual = true;
	if (rc < 0 || series->usual.run.state != RK_RAN)
		return rc;
	v->apply(&device.switches);
	if ((rc = rk_rerun(&varied, s, device)) == 0 && varied.run.state == RK_RAN &&
	    (rc = measure(&change, series, &varied)) == 0)
		judge(series, v, &change);
	rk_result_free(&varied);
	return rc;
}

/* Results that are sensitive to one thing are so to others, and the first finding is enough. */
static int try_all(struct series *series)
{
	const struct rk_exhibit *s = series->exhibit;
	uint64_t before = s->q->findings;
	int rc = 0;

	/* Each variation moves the clock too. */
	if (s->kernel->traits & RK_USES_CLOCK || !(s->kernel->traits & RK_USES_FLOATS))
		return 0;
	for (size_t i = 0; rc == 0 && s->q->findings == before && i < RK_COUNT(variations); i++)
		if (s->features & variations[i].needs)
			rc = try_one(series, &variations[i]);
	rk_result_free(&series->usual);
	return rc;
}

int rk_try_variations(const struct rk_exhibit *s)
{
	return try_all(&(struct series){s});
}

int rk_match_spread(const struct rk_exhibit *s, size_t region, const struct rk_change *seen)
{
	return try_all(&(struct series){s, seen, region});
}
