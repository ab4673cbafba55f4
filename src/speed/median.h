/*
 * Medians with confidence intervals. Both kinds come from the sign test, so they hold for noise of
 * any shape, provided that the values are independent.
 */
#ifndef RK_SPEED_MEDIAN_H
#define RK_SPEED_MEDIAN_H

#include <stddef.h>

/* With too few values for an interval, its ends are infinite. */
struct rk_median {
	double value;
	double low;
	double high;
};

/* For a count that was fixed beforehand, and is not 0. It sorts the values. */
struct rk_median rk_fixed_median(double *values, size_t count, double confidence);
/*
 * The same for a series that grows. With that confidence, all of its intervals hold the true
 * median. So one may look after each value, and stop at the first interval that settles a question.
 */
struct rk_median rk_sequential_median(double *values, size_t count, double confidence);
/* The fewest values that give such an interval. */
size_t rk_sequential_minimum(double confidence);

#endif
