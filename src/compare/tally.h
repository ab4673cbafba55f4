/* Adds up how two arrays differ. A zeroed tally has seen nothing. */
#ifndef RK_COMPARE_TALLY_H
#define RK_COMPARE_TALLY_H

#include "compare/compare.h"

#include <math.h>

struct rk_tally {
	uint64_t count; /* of the elements that differ */
	struct rk_element first;
	struct rk_element worst;
	double furthest;
	double errors; /* squared, like the next two */
	double expected;
	double actual;
	double products;
	uint64_t bag; /* 0 when both have the same values in some order */
	bool is_estimate;
};

/* How far apart two values are. Infinite when either is not finite, unless they are alike. */
static inline double rk_gap_between(double a, double b)
{
	if (a == b || (isnan(a) && isnan(b)))
		return 0;
	return isfinite(a) && isfinite(b) ? fabs(a - b) : INFINITY;
}

/* rk_tally_add, for a caller that has the element's values at hand. */
static inline void rk_tally_values(struct rk_tally *tally, struct rk_element element,
				   double expected, double actual)
{
	double distance;

	if (isfinite(expected) && isfinite(actual)) {
		tally->expected += expected * expected;
		tally->actual += actual * actual;
		tally->products += expected * actual;
	}
	if (element.expected == element.actual)
		return;
	distance = rk_gap_between(expected, actual);
	if (tally->count++ == 0)
		tally->first = tally->worst = element;
	if (distance > tally->furthest) {
		tally->worst = element;
		tally->furthest = distance;
	}
	tally->errors += distance * distance;
	tally->bag += rk_mix(0, element.expected) - rk_mix(0, element.actual);
}

/* Equal elements add to the norms alone. */
void rk_tally_add(struct rk_tally *tally, enum rk_dtype dtype, struct rk_element element);
struct rk_tally rk_tally_of_summaries(const struct rk_summary *expected,
				      const struct rk_summary *actual);
/* Makes the expected values the actual ones. */
void rk_tally_swap(struct rk_tally *tally);
/* With every element that differs as a mismatch. */
struct rk_difference rk_tally_difference(const struct rk_tally *tally,
					 const struct rk_region *region);
/* The distance between the two, as a share of the larger norm. At most 2. */
double rk_tally_share(const struct rk_tally *tally);
/* "100 times larger", "the same values in another order" and the like. */
struct rk_label rk_tally_manner(const struct rk_tally *tally);

#endif
