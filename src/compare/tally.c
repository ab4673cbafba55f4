#include "compare/tally.h"

#include "trace/summary.h"

#include <math.h>
#include <stdio.h>

/* Two arrays are in proportion when the cosine of their angle is this near to 1. */
#define IN_PROPORTION 1e-6
#define CLEAR_RATIO 3
/* Sums that were taken in another order agree this well. */
#define SAME_SUM 1e-9

void rk_tally_add(struct rk_tally *tally, enum rk_dtype dtype, struct rk_element element)
{
	double expected = rk_dtype_value(dtype, element.expected);
	double actual = rk_dtype_value(dtype, element.actual);
	double distance = rk_gap_between(expected, actual);

	if (isfinite(expected) && isfinite(actual)) {
		tally->expected += expected * expected;
		tally->actual += actual * actual;
		tally->products += expected * actual;
	}
	if (element.expected == element.actual)
		return;
	if (tally->count++ == 0)
		tally->first = tally->worst = element;
	if (distance > tally->furthest) {
		tally->worst = element;
		tally->furthest = distance;
	}
	tally->errors += distance * distance;
	tally->bag += rk_bag_mark(element.expected) - rk_bag_mark(element.actual);
}

static double cosine_of_projections(const struct rk_summary *a, const struct rk_summary *b)
{
	double sums[3] = {0};

	for (int i = 0; i < RK_PROJECTIONS; i++) {
		sums[0] += a->projections[i] * a->projections[i];
		sums[1] += b->projections[i] * b->projections[i];
		sums[2] += a->projections[i] * b->projections[i];
	}
	return sums[2] / sqrt(sums[0]) / sqrt(sums[1]);
}

static bool is_same_sum(double a, double b)
{
	return fabs(a - b) <= SAME_SUM * fabs(a);
}

struct rk_tally rk_tally_of_summaries(const struct rk_summary *expected,
				      const struct rk_summary *actual)
{
	double distance = rk_summary_distance(expected, actual);

	return (struct rk_tally){
		.count = expected->print != actual->print,
		.furthest = distance,
		.errors = distance * distance,
		.expected = expected->squares,
		.actual = actual->squares,
		.products = cosine_of_projections(expected, actual) * sqrt(expected->squares) *
			    sqrt(actual->squares),
		.bag = !is_same_sum(expected->squares, actual->squares) ||
		       !is_same_sum(expected->magnitudes, actual->magnitudes) ||
		       expected->nans != actual->nans || expected->infinities != actual->infinities,
		.is_estimate = true,
	};
}

static struct rk_element swapped(struct rk_element element)
{
	return (struct rk_element){element.index, element.actual, element.expected};
}

void rk_tally_swap(struct rk_tally *tally)
{
	double expected = tally->expected;

	tally->expected = tally->actual;
	tally->actual = expected;
	tally->first = swapped(tally->first);
	tally->worst = swapped(tally->worst);
}

struct rk_difference rk_tally_difference(const struct rk_tally *tally,
					 const struct rk_region *region)
{
	return (struct rk_difference){*region, tally->count, .first = tally->first, tally->worst};
}

double rk_tally_share(const struct rk_tally *tally)
{
	return tally->errors == 0
		       ? 0
		       : fmin(sqrt(tally->errors / fmax(tally->expected, tally->actual)), 2);
}

struct rk_label rk_tally_manner(const struct rk_tally *tally)
{
	double ratio = sqrt(tally->actual / tally->expected);
	double cosine = tally->products / sqrt(tally->expected) / sqrt(tally->actual);
	double factor = fmax(ratio, 1 / ratio);
	bool is_scaled = cosine > 1 - IN_PROPORTION && factor > 1 + 100 * IN_PROPORTION;
	struct rk_label label;

	if (!isfinite(tally->furthest))
		return (struct rk_label){"NaN or infinite in other places"};
	if (tally->actual == 0 || tally->expected == 0)
		return tally->actual == 0 ? (struct rk_label){"zero where it was not"}
					  : (struct rk_label){"not zero where it was"};
	if (cosine < IN_PROPORTION - 1 && factor < 1 + IN_PROPORTION)
		return (struct rk_label){"of the opposite sign"};
	if (tally->bag == 0)
		return tally->is_estimate
			       ? (struct rk_label){"in another order, or with other signs"}
			       : (struct rk_label){"the same values in another order"};
	if (is_scaled || factor > CLEAR_RATIO)
		snprintf(label.text, sizeof label.text, "%s%.*g times %s",
			 is_scaled ? "" : "about ", is_scaled ? 5 : 3, factor,
			 ratio > 1 ? "larger" : "smaller");
	else
		snprintf(label.text, sizeof label.text, "off by %.3g%%",
			 100 * rk_tally_share(tally));
	return label;
}
