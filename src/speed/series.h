/* Robust statistics of a series of logarithms of times. */
#ifndef RK_SPEED_SERIES_H
#define RK_SPEED_SERIES_H

#include "speed/drift.h"

/* A part of one. It is never empty. */
struct rk_series {
	const double *values;
	size_t count;
};

static inline struct rk_series rk_series_part(struct rk_series all, size_t first, size_t end)
{
	return (struct rk_series){all.values + first, end - first};
}

/* `scratch` has room for the longest series that is given, and may be the series itself. */

/* It leaves the values in `scratch`, sorted. */
double rk_series_median(struct rk_series series, double *scratch);
/* The mean of all but the highest and the lowest fifth. Unlike a median, it sees through ties. */
double rk_series_level(struct rk_series series, double *scratch);
/* The standard deviation of one value, judged by neighbours, so that no drift counts. */
double rk_series_noise(struct rk_series series, double *scratch);

/* Here it must be apart from both. */
struct rk_estimate rk_series_loss(struct rk_series usual, struct rk_series other, double *scratch);

#endif
