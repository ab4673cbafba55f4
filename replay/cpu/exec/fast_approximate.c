/*
 * ex2 and lg2 with seed 0, which round correctly. A series gives each lane a double that is within
 * ERROR of the truth. Where that leaves the rounding open, the plain version decides.
 */
#include "cpu/exec/vectors.h"

#include <float.h>
#include <math.h>

#define ERROR 0x1p-41 /* relative */

INLINE double polynomial(const double *coefficients, size_t count, double x)
{
	double sum = coefficients[0];

#pragma GCC unroll 16
	for (size_t i = 1; i < count; i++)
		sum = MULTIPLY_ADD(sum, x, coefficients[i]);
	return sum;
}

/* The Taylor series of e^(fraction * ln 2). Beyond 200, a float is zero or infinite anyway. */
INLINE double power_of_two(float exponent)
{
	static const double series[] = {
		1.0 / 3628800, 1.0 / 362880, 1.0 / 40320, 1.0 / 5040, 1.0 / 720, 1.0 / 120,
		1.0 / 24,      1.0 / 6,	     1.0 / 2,	  1,	      1};
	float not_too_low = exponent > -200 ? exponent : -200;
	double x = not_too_low < 200 ? not_too_low : 200;
	double shifted = x + 0x1.8p52; /* its low bits are the nearest whole number */
	double rest = polynomial(series, RK_COUNT(series), (x - (shifted - 0x1.8p52)) * M_LN2);

	return rk_f64_value(rk_f64_bits(rest) + (rk_f64_bits(shifted) << 52));
}

/* ln m is 2 artanh((m - 1) / (m + 1)), whose series is short while m is within sqrt(2) of 1. */
INLINE double logarithm(float value)
{
	static const double series[] = {1.0 / 15, 1.0 / 13, 1.0 / 11, 1.0 / 9,
					1.0 / 7,  1.0 / 5,  1.0 / 3,  1};
	s32 exponent = (s32)(rk_f32_bits(value) - rk_f32_bits((float)M_SQRT1_2)) >> 23;
	double m = rk_f32_value(rk_f32_bits(value) - ((u32)exponent << 23));
	double ratio = (m - 1) / (m + 1);

	return exponent + 2 * M_LOG2E * ratio * polynomial(series, RK_COUNT(series), ratio * ratio);
}

#define BY_SERIES(name, series, is_in_reach)                                                       \
	static void name(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)               \
	{                                                                                          \
		const float *as = rk_row(warp, op->sources[0]);                                    \
		float least = op->modifiers & MOD_FTZ ? FLT_MIN : 0;                               \
		float values[LANES];                                                               \
		s32 is_sure[LANES];                                                                \
                                                                                                   \
		FOR_ALL_LANES(lane) {                                                              \
			float a = as[lane];                                                        \
			double near = series(a);                                                   \
			float value = (float)(near * (1 - ERROR));                                 \
                                                                                                   \
			is_sure[lane] = -((value == (float)(near * (1 + ERROR))) & (is_in_reach)); \
			values[lane] = fabsf(value) < least ? 0 : value;                           \
		}                                                                                  \
		finish(warp, op, mask, values, true_lanes(is_sure));                               \
	}

INLINE void finish(struct rk_warp *warp, const struct rk_op *op, rk_mask mask, const float *values,
		   rk_mask sure)
{
	keep(rk_row(warp, op->results[0]), mask & sure, values, sizeof(float));
	if (mask & ~sure)
		rk_run_each_lane(warp, op, mask & ~sure);
}

/* clang-format off */
BY_SERIES(run_power, power_of_two, !isnan(a))
BY_SERIES(run_logarithm, logarithm, (a >= FLT_MIN) & (a <= FLT_MAX))
/* clang-format on */

const struct rk_version IN_THIS_BUILD(rk_fast_series)[] = {
	{"ex2.approx.f32 ex2.approx.ftz.f32", "n=n", run_power, APPROXIMATE},
	{"lg2.approx.f32 lg2.approx.ftz.f32", "n=n", run_logarithm, APPROXIMATE},
	{0},
};
