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
	uint32_t bag; /* 0 when both have the same values in some order */
	bool is_estimate;
};

/* How far apart two values are. Infinite when either is not finite, unless they are alike. */
static inline double rk_gap_between(double a, double b)
{
	if (a == b || (isnan(a) && isnan(b)))
		return 0;
	return isfinite(a) && isfinite(b) ? fabs(a - b) : INFINITY;
}

#define RK_BAG_FACTOR 0x2c1b3c6d

/* What an element adds to a bag. The second product keeps sums of different values apart. */
static inline uint32_t rk_bag_mark(uint64_t bits)
{
	uint32_t spread = (uint32_t)(bits >> 32 ? rk_mix(0, bits) : bits) * RK_BAG_FACTOR;

	spread ^= spread >> 15;
	return spread * (spread ^ RK_BAG_FACTOR);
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
