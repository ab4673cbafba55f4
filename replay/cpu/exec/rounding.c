#include "cpu/exec/rounding.h"

#include <float.h>
#include <math.h>

#define TF32_UNUSED_BITS 13
#define FP8_SIGN 0x80
#define FP8_NAN 0x7f

static struct rk_float_format format_of(enum rk_ptx_type type)
{
	switch (type) {
	case RK_PTX_F16:
	case RK_PTX_F16X2:
		return RK_HALF;
	case RK_PTX_BF16:
	case RK_PTX_BF16X2:
		return RK_BFLOAT;
	case RK_PTX_TF32:
		return RK_TENSOR_FLOAT;
	default:
		return RK_SINGLE;
	}
}

/* In a conversion, .ftz applies to f32 alone. */
static uint64_t flushed(const struct rk_op *op, enum rk_ptx_type type, uint64_t bits)
{
	struct rk_float_format format;

	if (!(op->modifiers & MOD_FTZ) ||
	    (op->second && op->second != op->type && type != RK_PTX_F32))
		return bits;
	format = format_of(type);
	if (bits >> format.fraction_bits & rk_low_bits(format.exponent_bits))
		return bits;
	return bits & ~rk_low_bits(format.fraction_bits);
}

double rk_float_in(const struct rk_op *op, enum rk_ptx_type type, uint64_t bits)
{
	if (type == RK_PTX_F64)
		return rk_f64_value(bits);
	bits = flushed(op, type, bits);
	return type == RK_PTX_F32 ? rk_f32_value(bits) : rk_float_decode(format_of(type), bits);
}

static uint32_t encode(const struct rk_op *op, double value, enum rk_rounding rounding)
{
	struct rk_float_format format = format_of(op->type);
	uint32_t bits;

	if (op->type == RK_PTX_F32 && rounding == RK_ROUND_NEAREST && fabs(value) <= FLT_MAX)
		return rk_f32_bits((float)value);
	bits = rk_float_encode(format, value, rounding);
	if (op->modifiers & MOD_FINITE && isinf(rk_float_decode(format, bits)))
		bits--;
	return bits;
}

uint64_t rk_float_out(const struct rk_op *op, double value, enum rk_rounding rounding)
{
	uint64_t bits;

	if (op->modifiers & MOD_SAT)
		value = value > 0 ? fmin(value, 1) : 0;
	if (op->modifiers & MOD_RELU && value <= 0)
		value = 0;
	if (op->type == RK_PTX_F64)
		return rk_f64_bits(value);
	bits = flushed(op, op->type, encode(op, value, rounding));
	return op->type == RK_PTX_TF32 ? bits << TF32_UNUSED_BITS : bits;
}

/*
 * The coin depends on the result alone. Threads that compute the same value must agree on it, as
 * they do on any GPU, or a test such as "is this the maximum?" would fail for no reason.
 */
enum rk_rounding rk_rounding_for(const struct rk_op *op, double result)
{
	bool outward;

	if (!(op->modifiers & MOD_RANDOM_ROUNDING) || op->rounding != RK_ROUND_NEAREST)
		return op->rounding;
	outward = rk_mix(op->seed, rk_f64_bits(fabs(result))) & 1;
	if (!outward || result == 0)
		return RK_ROUND_ZERO;
	return result < 0 ? RK_ROUND_DOWN : RK_ROUND_UP;
}

double rk_sticky_sum(double a, double b)
{
	double sum = a + b;
	double b_part = sum - a;
	double error = (a - (sum - b_part)) + (b - b_part);
	uint64_t bits = rk_f64_bits(sum);

	if (error == 0 || !isfinite(sum) || bits & 1)
		return sum;
	return rk_f64_value((error < 0) == (sum < 0) ? bits + 1 : bits - 1);
}

/* With a fifth exponent bit and a scale, e4m3 fits the rules of the IEEE formats. */
static const struct {
	struct rk_float_format format;
	double scale;
	double largest;
} fp8_formats[] = {
	[FP8_E4M3] = {{5, 3}, 0x1p8, 448},
	[FP8_E5M2] = {{5, 2}, 1, 57344},
};

double rk_fp8_decode(enum rk_fp8 kind, uint8_t bits)
{
	double size = rk_float_decode(fp8_formats[kind].format, bits & ~FP8_SIGN);

	if ((bits & FP8_NAN) == FP8_NAN)
		return NAN;
	return (bits & FP8_SIGN ? -size : size) * fp8_formats[kind].scale;
}

uint8_t rk_fp8_encode(enum rk_fp8 kind, double value)
{
	double size = fmin(fabs(value), fp8_formats[kind].largest) / fp8_formats[kind].scale;

	if (isnan(value))
		return FP8_NAN;
	return rk_float_encode(fp8_formats[kind].format, size, RK_ROUND_NEAREST) |
	       (signbit(value) ? FP8_SIGN : 0);
}
