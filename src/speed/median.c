#include "speed/median.h"

#include "base/util.h"
#include "speed/series.h"

#include <math.h>

/*
 * A bound on the chance that a true median has only `few` of `count` values on a given side of it.
 * It grows with `few`.
 */
typedef double chance_fn(size_t few, size_t count);

static double chance_at_fixed_count(size_t few, size_t count)
{
	double n = (double)count;
	double sum = 0;

	for (size_t i = 0; i <= few; i++)
		sum += exp(lgamma(n + 1) - lgamma((double)i + 1) - lgamma(n - (double)i + 1) -
			   n * M_LN2);
	return sum;
}

/*
 * Gamblers bet that each value falls on the other side, each with a fixed share of all they have.
 * At a true median the game is fair, so by Ville's inequality the chance that their wealth ever
 * grows w times is at most 1/w. A bold one wins quickly on a clear difference, and a careful one
 * in the end on a slight one.
 */
static double chance_at_any_count(size_t few, size_t count)
{
	static const double stakes[] = {0.2, 0.4, 0.6, 0.8, 1};
	size_t gamblers = RK_COUNT(stakes);
	double wealth = 0;

	for (size_t i = 0; i < gamblers; i++) {
		double won = (double)(count - few) * log(1 + stakes[i]);
		double lost = few ? (double)few * log(1 - stakes[i]) : 0;

		wealth += exp(won + lost);
	}
	return (double)gamblers / wealth;
}

static struct rk_median median_with(chance_fn *chance, double *values, size_t count,
				    double confidence)
{
	double middle = rk_series_median((struct rk_series){values, count}, values);
	struct rk_median median = {middle, -INFINITY, INFINITY};

	for (size_t few = 0; few < count / 2 && chance(few, count) <= (1 - confidence) / 2; few++) {
		median.low = values[few];
		median.high = values[count - 1 - few];
	}
	return median;
}

struct rk_median rk_fixed_median(double *values, size_t count, double confidence)
{
	return median_with(chance_at_fixed_count, values, count, confidence);
}

struct rk_median rk_sequential_median(double *values, size_t count, double confidence)
{
	return median_with(chance_at_any_count, values, count, confidence);
}

size_t rk_sequential_minimum(double confidence)
{
	size_t count = 2;

	while (chance_at_any_count(0, count) > (1 - confidence) / 2)
		count++;
	return count;
}
