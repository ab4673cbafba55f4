#include "base/minifloat.h"

#include "base/util.h"

#include <math.h>

#define DOUBLE_FRACTION_BITS 52
#define DOUBLE_BIAS 1023

static int bias_of(struct rk_float_format format)
{
	return (1 << (format.exponent_bits - 1)) - 1;
}

static double power_of_two(int exponent)
{
	return rk_f64_value((uint64_t)(exponent + DOUBLE_BIAS) << DOUBLE_FRACTION_BITS);
}

double rk_float_decode(struct rk_float_format format, uint32_t bits)
{
	uint32_t top_exponent = rk_low_bits(format.exponent_bits);
	uint32_t fraction = bits & rk_low_bits(format.fraction_bits);
	uint32_t exponent = (bits >> format.fraction_bits) & top_exponent;
	bool negative = (bits >> (format.exponent_bits + format.fraction_bits)) & 1;
	int scale = (int)RK_MAX(exponent, 1) - bias_of(format) - (int)format.fraction_bits;
	double magnitude;

	if (exponent == top_exponent)
		magnitude = fraction ? NAN : INFINITY;
	else if (exponent == 0)
		magnitude = fraction * power_of_two(scale);
	else
		magnitude = (fraction | 1U << format.fraction_bits) * power_of_two(scale);
	return negative ? -magnitude : magnitude;
}

/* Whether to add one to `kept`, given the dropped part `rest`, which is between 0 and 1. */
static bool rounds_outward(enum rk_rounding rounding, bool negative, uint32_t kept, double rest)
{
	switch (rounding) {
	case RK_ROUND_NEAREST:
		return rest > 0.5 || (rest == 0.5 && (kept & 1));
	case RK_ROUND_AWAY:
		return rest >= 0.5;
	case RK_ROUND_DOWN:
		return rest > 0 && negative;
	case RK_ROUND_UP:
		return rest > 0 && !negative;
	default:
		return false;
	}
}

uint32_t rk_float_encode(struct rk_float_format format, double value, enum rk_rounding rounding)
{
	unsigned width = format.exponent_bits + format.fraction_bits;
	uint32_t infinity = rk_low_bits(format.exponent_bits) << format.fraction_bits;
	uint32_t sign = signbit(value) ? 1U << width : 0;
	int bias = bias_of(format);
	double magnitude = fabs(value);
	int exponent = (int)(rk_f64_bits(magnitude) >> DOUBLE_FRACTION_BITS) - DOUBLE_BIAS;
	double scaled;
	uint32_t kept;

	if (isnan(value))
		return rk_low_bits(width);
	if (isinf(value))
		return sign | infinity;
	if (exponent > bias)
		return sign | (infinity - 1 + rounds_outward(rounding, sign, 1, 0.75));

	/* A carry out of the fraction runs into the exponent, which is what rounding up needs. */
	exponent = RK_MAX(exponent, 1 - bias);
	scaled = magnitude * power_of_two((int)format.fraction_bits - exponent);
	kept = (uint32_t)scaled;
	kept += rounds_outward(rounding, sign, kept, scaled - kept);
	return sign | (((uint32_t)(exponent + bias - 1) << format.fraction_bits) + kept);
}
