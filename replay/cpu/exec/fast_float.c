/* Float arithmetic and conversions on whole rows. */
#include "cpu/exec/vectors.h"

#include <math.h>

#define NAN_16 0x7fffU
#define INFINITY_16 0x7c00U
#define SIGN_16 0x8000U
#define NEGATIONS (MOD_NEGATE_PRODUCT | MOD_NEGATE_ADDEND)

INLINE double signed_64(const struct rk_op *op, enum rk_modifier negation, double value)
{
	return rk_f64_value(rk_f64_bits(value) ^ (op->modifiers & negation ? (u64)1 << 63 : 0));
}

INLINE float fused_32(const struct rk_op *op, float a, float b, float c)
{
	return fmaf(signed_32(op, MOD_NEGATE_PRODUCT, a), b, signed_32(op, MOD_NEGATE_ADDEND, c));
}

/* A NaN loses to a number. Of two zeros, the negative one is the less. */
INLINE float extreme(float a, float b, bool least)
{
	u32 a_bits = rk_f32_bits(a);
	u32 b_bits = rk_f32_bits(b);
	u32 of_equals = least ? a_bits | b_bits : a_bits & b_bits;
	bool a_wins = (least ? a < b : a > b) | (b != b);

	return rk_f32_value(pick(a == b, of_equals, pick(a_wins, a_bits, b_bits)));
}

INLINE float saturated(float a)
{
	float positive = a > 0 ? a : 0;

	return positive < 1 ? positive : 1;
}

/* It multiplies by the reciprocal, which is zero for a divisor above 2^126. */
INLINE float rough_quotient(float a, float b)
{
	return a /
	       rk_f32_value(pick(fabsf(b) > 0x1p126F, rk_f32_bits(b * INFINITY), rk_f32_bits(b)));
}

INLINE u32 to_s32(float whole)
{
	float fitting = fabsf(whole) < 0x1p31F ? whole : 0;

	return pick(whole >= 0x1p31F, INT32_MAX, pick(whole <= -0x1p31F, SIGN_32, (s32)fitting));
}

INLINE u32 to_u32(float value)
{
	float positive = value > 0 ? value : 0;
	float fitting = positive < 0x1p32F ? positive : 0;

	return pick(value >= 0x1p32F, UINT32_MAX, (u32)fitting);
}

/* Halves */

INLINE float from_half(u32 bits)
{
	u32 size = bits & NAN_16;
	u32 normal = (size << 13) + ((127 - 15) << 23);
	u32 finite = pick(size < 0x400, rk_f32_bits((float)(s32)size * 0x1p-24F), normal);

	return rk_f32_value(pick(size >= INFINITY_16, size << 13 | INFINITY_32, finite) |
			    (bits & SIGN_16) << 16);
}

/* Drops the low bits, and rounds to even. */
INLINE u32 shortened(u32 bits, unsigned count)
{
	return (bits + (1U << (count - 1)) - 1 + (bits >> count & 1)) >> count;
}

/* The floats from 0.5 to 1 are as far apart as subnormal halves, so a sum rounds to one of those.
 */
INLINE u32 to_half(float value)
{
	float size = fabsf(value);
	u32 normal = shortened(rk_f32_bits(size) - ((127 - 15) << 23), 13);
	u32 subnormal = rk_f32_bits(size + 0.5F) - rk_f32_bits(0.5F);
	u32 bits = pick(size < 0x1p-14F, subnormal, RK_MIN(normal, INFINITY_16));

	return pick(isnan(value), NAN_16, bits | (rk_f32_bits(value) >> 16 & SIGN_16));
}

INLINE u32 to_bfloat(float value)
{
	return pick(isnan(value), NAN_16, shortened(rk_f32_bits(value), 16));
}

/* As rk_sticky_sum, in floats. */
INLINE float sticky_sum(float a, float b)
{
	float sum = a + b;
	float b_part = sum - a;
	float error = (a - (sum - b_part)) + (b - b_part);
	u32 bits = rk_f32_bits(sum);
	u32 toward_zero = bits - ((rk_f32_bits(error) ^ bits) >> 31);

	return rk_f32_value(pick(fabsf(error) > 0, toward_zero | 1, bits));
}

/* A product of halves is exact in a float. */
INLINE u32 fused_16(const struct rk_op *op, u32 a, u32 b, u32 c)
{
	return to_half(sticky_sum(signed_32(op, MOD_NEGATE_PRODUCT, from_half(a)) * from_half(b),
				  signed_32(op, MOD_NEGATE_ADDEND, from_half(c))));
}

/* A float has bits enough that rounding it again gives the nearest half. */
#define HALF_OF(a, operator, b) to_half(from_half(a) operator from_half(b))
#define HALF(name, operator)                           \
	SAME(name##_f16, u32, HALF_OF(a, operator, b)) \
	SAME(name##_f16x2, u32, HALF_OF(a, operator, b) | HALF_OF(a >> 16, operator, b>> 16) << 16)

/* clang-format off */
SINGLE(add, a + b)
SINGLE(subtract, a - b)
SINGLE(multiply, a * b)
SINGLE(fused_as_is, fmaf(a, b, c))
SINGLE(fused_signed, fused_32(op, a, b, c))
SINGLE(divide, a / b)
SINGLE(divide_roughly, rough_quotient(a, b))
SINGLE(reciprocal, 1 / a)
SINGLE(root, sqrtf(a))
SINGLE(inverse_root, (float)(1 / sqrt((double)a)))
SINGLE(negate, -a)
SINGLE(absolute, fabsf(a))
SINGLE(minimum, extreme(a, b, true))
SINGLE(maximum, extreme(a, b, false))
SINGLE(saturate, saturated(a))
SINGLE(nearest, rintf(a))
SINGLE(cut, truncf(a))
SINGLE(floor, floorf(a))
SAME(copy_sign_f32, u32, (a & SIGN_32) | (b & ~SIGN_32))

SAME(add_f64, double, a + b)
SAME(subtract_f64, double, a - b)
SAME(multiply_f64, double, a * b)
SAME(fused_f64, double,
     fma(signed_64(op, MOD_NEGATE_PRODUCT, a), b, signed_64(op, MOD_NEGATE_ADDEND, c)))
SAME(divide_f64, double, a / b)
SAME(reciprocal_f64, double, 1 / a)
SAME(root_f64, double, sqrt(a))
SAME(negate_f64, double, -a)
SAME(absolute_f64, double, fabs(a))

HALF(add, +)
HALF(subtract, -)
HALF(multiply, *)
SAME(fused_f16, u32, fused_16(op, a, b, c))
SAME(fused_f16x2, u32, fused_16(op, a, b, c) | fused_16(op, a >> 16, b >> 16, c >> 16) << 16)

UNARY(s32_to_f32, float, s32, (float)a)
UNARY(u32_to_f32, float, u32, (float)a)
UNARY(s32_to_f64, double, s32, a)
UNARY(u32_to_f64, double, u32, a)
UNARY(f32_to_f64, double, float, a)
UNARY(f64_to_f32, u32, double, canonical((float)a))
UNARY(cut_to_s32, u32, float, to_s32(a))
UNARY(cut_to_u32, u32, float, to_u32(a))
UNARY(nearest_s32, u32, float, to_s32(rintf(a)))
UNARY(f16_to_f32, u32, u32, canonical(from_half(a)))
UNARY(f32_to_f16, u32, float, to_half(a))
UNARY(f32_to_bf16, u32, float, to_bfloat(a))
ROWS(pair_to_f16x2, u32, float, float, u32, to_half(a) << 16 | to_half(b))
ROWS(pair_to_bf16x2, u32, float, float, u32, to_bfloat(a) << 16 | to_bfloat(b))
/* clang-format on */

static void fused_f32(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	(op->modifiers & NEGATIONS ? fused_signed_f32 : fused_as_is_f32)(warp, op, mask);
}

static void fused_ftz(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	(op->modifiers & NEGATIONS ? fused_signed_ftz : fused_as_is_ftz)(warp, op, mask);
}

/* clang-format off */
const struct rk_version IN_THIS_BUILD(rk_fast_floats)[] = {
	F32("add", "n=nn", add, ROUNDED),
	F32("add.rn", "n=nn", add, ROUNDED),
	F32("sub", "n=nn", subtract, ROUNDED),
	F32("sub.rn", "n=nn", subtract, ROUNDED),
	F32("mul", "n=nn", multiply, ROUNDED),
	F32("mul.rn", "n=nn", multiply, ROUNDED),
	F32("fma.rn", "n=nnn", fused, ROUNDED),
	F32("div.rn", "n=nn", divide, ROUNDED),
	F32("rcp.rn", "n=n", reciprocal, ROUNDED),
	F32("sqrt.rn", "n=n", root, ROUNDED),
	F32("div.full", "n=nn", divide, APPROXIMATE),
	F32("div.approx", "n=nn", divide_roughly, APPROXIMATE),
	F32("rcp.approx", "n=n", reciprocal, APPROXIMATE),
	F32("sqrt.approx", "n=n", root, APPROXIMATE),
	F32("rsqrt.approx", "n=n", inverse_root, APPROXIMATE),
	F32("neg", "n=n", negate, EXACT),
	F32("abs", "n=n", absolute, EXACT),
	F32("min", "n=nn", minimum, EXACT),
	F32("max", "n=nn", maximum, EXACT),
	{"copysign.f32", "n=nn", copy_sign_f32},
	{"cvt.sat.f32.f32", "n=n", saturate_f32},
	{"cvt.ftz.sat.f32.f32", "n=n", saturate_ftz},
	{"cvt.rni.f32.f32", "n=n", nearest_f32},
	{"cvt.rni.ftz.f32.f32", "n=n", nearest_ftz},
	{"cvt.rzi.f32.f32", "n=n", cut_f32},
	{"cvt.rzi.ftz.f32.f32", "n=n", cut_ftz},
	{"cvt.rmi.f32.f32", "n=n", floor_f32},
	{"cvt.rmi.ftz.f32.f32", "n=n", floor_ftz},

	{"add.f64 add.rn.f64", "w=ww", add_f64, ROUNDED},
	{"sub.f64 sub.rn.f64", "w=ww", subtract_f64, ROUNDED},
	{"mul.f64 mul.rn.f64", "w=ww", multiply_f64, ROUNDED},
	{"fma.rn.f64", "w=www", fused_f64, ROUNDED},
	{"div.rn.f64", "w=ww", divide_f64, ROUNDED},
	{"rcp.rn.f64", "w=w", reciprocal_f64, ROUNDED},
	{"sqrt.rn.f64", "w=w", root_f64, ROUNDED},
	{"neg.f64", "w=w", negate_f64},
	{"abs.f64", "w=w", absolute_f64},

	{"add.f16 add.rn.f16", "n=nn", add_f16, ROUNDED},
	{"add.f16x2 add.rn.f16x2", "n=nn", add_f16x2, ROUNDED},
	{"sub.f16 sub.rn.f16", "n=nn", subtract_f16, ROUNDED},
	{"sub.f16x2 sub.rn.f16x2", "n=nn", subtract_f16x2, ROUNDED},
	{"mul.f16 mul.rn.f16", "n=nn", multiply_f16, ROUNDED},
	{"mul.f16x2 mul.rn.f16x2", "n=nn", multiply_f16x2, ROUNDED},
	{"fma.rn.f16", "n=nnn", fused_f16, ROUNDED},
	{"fma.rn.f16x2", "n=nnn", fused_f16x2, ROUNDED},

	{"cvt.rn.f32.s32", "n=n", s32_to_f32},
	{"cvt.rn.f32.u32", "n=n", u32_to_f32},
	{"cvt.rn.f64.s32", "w=n", s32_to_f64},
	{"cvt.rn.f64.u32", "w=n", u32_to_f64},
	{"cvt.f64.f32", "w=n", f32_to_f64},
	{"cvt.rn.f32.f64", "n=w", f64_to_f32, ROUNDED},
	{"cvt.rzi.s32.f32 cvt.rzi.ftz.s32.f32", "n=n", cut_to_s32},
	{"cvt.rzi.u32.f32 cvt.rzi.ftz.u32.f32", "n=n", cut_to_u32},
	{"cvt.rni.s32.f32 cvt.rni.ftz.s32.f32", "n=n", nearest_s32},
	{"cvt.f32.f16", "n=n", f16_to_f32},
	{"cvt.rn.f16.f32", "n=n", f32_to_f16, ROUNDED},
	{"cvt.rn.bf16.f32", "n=n", f32_to_bf16, ROUNDED},
	{"cvt.rn.f16x2.f32", "n=nn", pair_to_f16x2, ROUNDED},
	{"cvt.rn.bf16x2.f32", "n=nn", pair_to_bf16x2, ROUNDED},
	{0},
};
/* clang-format on */
