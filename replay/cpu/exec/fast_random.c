/* f32 arithmetic with random rounding, in which the referee spends its time. See rounding.c. */
#include "cpu/exec/vectors.h"

#include <math.h>

/* As rk_sticky_sum. */
INLINE double sticky_sum(double a, double b)
{
	double sum = a + b;
	double b_part = sum - a;
	double error = (a - (sum - b_part)) + (b - b_part);
	u64 bits = rk_f64_bits(sum);
	u64 toward_zero = bits - ((rk_f64_bits(error) ^ bits) >> 63);

	return fabs(error) > 0 ? rk_f64_value(toward_zero | 1) : sum;
}

/* The float next to `exact` on the side that its coin shows. */
INLINE float tossed(const struct rk_op *op, double exact)
{
	float nearest = (float)exact;
	u64 outward = rk_mix(op->seed, rk_f64_bits(fabs(exact))) & 1;
	double excess = fabs((double)nearest) - fabs(exact);
	s64 step = (excess < 0 ? (s64)outward : 0) - (excess > 0 ? (s64)(outward ^ 1) : 0);

	return rk_f32_value(rk_f32_bits(nearest) + (u32)step);
}

/* As is_rounding_trick. */
INLINE float sum_of(const struct rk_op *op, double product, float addend)
{
	double exact = sticky_sum(product, addend);
	float size = fabsf(addend);
	bool is_trick = (size == 0x1p23F) | ((size >= 0x1.8p23F) & (size <= 0x1.8p23F + 256));

	return rk_f32_value(
		pick(is_trick, rk_f32_bits((float)exact), rk_f32_bits(tossed(op, exact))));
}

/* clang-format off */
SINGLE(add, sum_of(op, a, b))
SINGLE(subtract, sum_of(op, a, -b))
SINGLE(fused, sum_of(op, (double)signed_32(op, MOD_NEGATE_PRODUCT, a) * b,
		     signed_32(op, MOD_NEGATE_ADDEND, c)))
SINGLE(multiply, tossed(op, (double)a * b))
SINGLE(divide, tossed(op, (double)a / b))

const struct rk_version IN_THIS_BUILD(rk_fast_random)[] = {
	F32("add", "n=nn", add, EXACT),
	F32("add.rn", "n=nn", add, EXACT),
	F32("sub", "n=nn", subtract, EXACT),
	F32("sub.rn", "n=nn", subtract, EXACT),
	F32("mul", "n=nn", multiply, EXACT),
	F32("mul.rn", "n=nn", multiply, EXACT),
	F32("fma.rn", "n=nnn", fused, EXACT),
	F32("div.rn", "n=nn", divide, EXACT),
	{0},
};
/* clang-format on */
