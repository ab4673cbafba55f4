#include "trace/summary.h"

#include "base/minifloat.h"

#include <math.h>

enum rk_dtype rk_summary_dtype(const struct rk_region *region)
{
	return region->typed_by == RK_TYPED_BY_NOTHING && region->dtype == RK_U32 ? RK_F32
										  : region->dtype;
}

void rk_summary_extend(struct rk_summary *summary, enum rk_dtype dtype, uint64_t index,
		       const uint8_t *bytes, size_t size)
{
	for (size_t at = 0; at < size; at += rk_dtype_size(dtype)) {
		uint64_t bits = rk_load(bytes + at, rk_dtype_size(dtype));

		rk_summary_add(summary, index++, bits, rk_dtype_value(dtype, bits));
	}
}

static double value_of_rank(uint64_t rank)
{
	return rk_f64_value(rank >> 63 ? rank & INT64_MAX : ~rank);
}

double rk_summary_lowest(const struct rk_summary *summary)
{
	return value_of_rank(~summary->lowest);
}

double rk_summary_highest(const struct rk_summary *summary)
{
	return value_of_rank(summary->highest);
}

/* The differences of the norms and of the extremes are lower bounds. */
double rk_summary_distance(const struct rk_summary *a, const struct rk_summary *b)
{
	double squares = 0;
	double distance;

	if (a->print == b->print)
		return 0;
	for (int i = 0; i < RK_PROJECTIONS; i++)
		squares += pow(a->projections[i] - b->projections[i], 2);
	if (a->odd_places != b->odd_places || !isfinite(squares))
		return INFINITY;
	distance = fmax(sqrt(squares / RK_PROJECTIONS), fabs(sqrt(a->squares) - sqrt(b->squares)));
	distance = fmax(distance, fabs(rk_summary_lowest(a) - rk_summary_lowest(b)));
	return fmax(distance, fabs(rk_summary_highest(a) - rk_summary_highest(b)));
}
