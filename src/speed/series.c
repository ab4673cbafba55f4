#include "speed/series.h"

#include "base/util.h"

#include <math.h>

/* Of the distance between two normal values, in their standard deviations. */
#define MEDIAN_DISTANCE 0.954
#define MOST_CORRELATION 0.95

static int by_value(const void *a, const void *b)
{
	return RK_ORDER(*(const double *)a, *(const double *)b);
}

static void sort_into(double *sorted, struct rk_series series)
{
	memmove(sorted, series.values, series.count * sizeof *sorted);
	qsort(sorted, series.count, sizeof *sorted, by_value);
}

double rk_series_median(struct rk_series series, double *scratch)
{
	sort_into(scratch, series);
	return (scratch[(series.count - 1) / 2] + scratch[series.count / 2]) / 2;
}

static size_t trimmed_count(struct rk_series series)
{
	return series.count / 5;
}

double rk_series_level(struct rk_series series, double *scratch)
{
	size_t cut = trimmed_count(series);
	double sum = 0;

	sort_into(scratch, series);
	for (size_t i = cut; i < series.count - cut; i++)
		sum += scratch[i];
	return sum / (double)(series.count - 2 * cut);
}

double rk_series_noise(struct rk_series series, double *scratch)
{
	size_t count = series.count - 1;
	size_t ties = 0;
	double median;

	if (count == 0)
		return 0;
	for (size_t i = 0; i < count; i++) {
		scratch[i] = fabs(series.values[i + 1] - series.values[i]);
		ties += scratch[i] == 0;
	}
	median = rk_series_median((struct rk_series){scratch, count}, scratch);
	if (median > 0 || ties == count)
		return median / MEDIAN_DISTANCE;
	/* The values are rounded, and the least distance is one unit of their last digit. */
	return scratch[ties] * sqrt((double)(count - ties) / (double)count / 2);
}

struct summary {
	double level;
	double freedom;
	double variance; /* of one value */
	double weight;	 /* turns that into the variance of the level */
};

/* Yuen's, from the values with their extremes pulled in, and widened for correlated neighbours. */
static struct summary summarize(struct rk_series series, double *scratch)
{
	size_t cut = trimmed_count(series);
	double kept = (double)(series.count - 2 * cut);
	struct summary summary = {.level = rk_series_level(series, scratch), .freedom = kept - 1};
	double lowest = scratch[cut], highest = scratch[series.count - 1 - cut];
	double squares = 0, products = 0, previous = 0, correlation = 0;

	for (size_t i = 0; i < series.count; i++) {
		double distance = fmin(fmax(series.values[i], lowest), highest) - summary.level;

		squares += distance * distance;
		products += distance * previous;
		previous = distance;
	}
	if (squares > 0)
		correlation = fmin(fmax(products / squares, 0), MOST_CORRELATION);
	summary.variance = squares / fmax(summary.freedom, 1);
	summary.weight = (1 + correlation) / (1 - correlation) / kept;
	return summary;
}

/* The 97.5% point of Student's t, by its expansion in the degrees of freedom. */
static double t_quantile(double freedom)
{
	double inverse = 1 / fmax(freedom, 1);

	return 1.96 + inverse * (2.372 + inverse * (2.823 + inverse * 3.5));
}

static double loss_of(double log_ratio)
{
	return -expm1(-log_ratio);
}

struct rk_estimate rk_series_loss(struct rk_series usual, struct rk_series other, double *scratch)
{
	struct summary a = summarize(usual, scratch);
	struct summary b = summarize(other, scratch);
	double change = b.level - a.level;
	double margin;

	/* A few values say little about their own spread. */
	if (other.count < 3)
		b.variance = fmax(a.variance, b.variance);
	margin = t_quantile(a.freedom + b.freedom) *
		 sqrt(a.variance * a.weight + b.variance * b.weight);
	return (struct rk_estimate){loss_of(change), loss_of(change - margin),
				    loss_of(change + margin)};
}
