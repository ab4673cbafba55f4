/*
 * Float arithmetic. Types narrower than f64 are computed in double, where a product is exact and a
 * quotient or a root is close enough to round correctly. f64 uses the host's rounding modes.
 */
#include "cpu/exec/form.h"
#include "cpu/exec/rounding.h"

#include <fenv.h>
#include <float.h>
#include <math.h>

typedef double operation(double a, double b, double c);

static double input(const struct rk_op *op, const uint64_t *in, unsigned i)
{
	return rk_float_in(op, op->type, in[i]);
}

static uint64_t in_host_mode(const struct rk_op *op, enum rk_rounding rounding, operation *compute,
			     double a, double b, double c)
{
	static const int modes[] = {
		[RK_ROUND_ZERO] = FE_TOWARDZERO,
		[RK_ROUND_DOWN] = FE_DOWNWARD,
		[RK_ROUND_UP] = FE_UPWARD,
	};
	/* Volatile keeps the compiler from moving the operation out from between the switches. */
	volatile double operands[] = {a, b, c};
	volatile double result;

	fesetround(modes[rounding]);
	result = compute(operands[0], operands[1], operands[2]);
	fesetround(FE_TONEAREST);
	return rk_float_out(op, result, rounding);
}

static uint64_t rounded(const struct rk_op *op, operation *compute, double a, double b)
{
	double result = compute(a, b, 0);
	enum rk_rounding rounding = rk_rounding_for(op, result);

	if (op->type == RK_PTX_F64 && rounding != RK_ROUND_NEAREST)
		return in_host_mode(op, rounding, compute, a, b, 0);
	return rk_float_out(op, result, rounding);
}

/* Libraries add such a constant to round to a whole number, and rely on getting the nearest. */
static bool is_rounding_trick(const struct rk_op *op, double addend)
{
	double unit = op->type == RK_PTX_F64 ? 0x1p52 : 0x1p23;
	double size = fabs(addend);

	return size == unit || (size >= 1.5 * unit && size <= 1.5 * unit + 256);
}

uint64_t rk_fused(const struct rk_op *op, double a, double b, double c)
{
	double result = op->type == RK_PTX_F64 ? fma(a, b, c) : rk_sticky_sum(a * b, c);
	enum rk_rounding rounding =
		is_rounding_trick(op, c) ? op->rounding : rk_rounding_for(op, result);

	/* The host's mode also settles the sign of an exact zero. */
	if (rounding != RK_ROUND_NEAREST && (op->type == RK_PTX_F64 || result == 0))
		return in_host_mode(op, rounding, fma, a, b, c);
	return rk_float_out(op, result, rounding);
}

static uint64_t add(const struct rk_op *op, const uint64_t *in)
{
	return rk_fused(op, input(op, in, 0), 1, input(op, in, 1));
}

static uint64_t subtract(const struct rk_op *op, const uint64_t *in)
{
	return rk_fused(op, input(op, in, 0), 1, -input(op, in, 1));
}

static uint64_t multiply_add(const struct rk_op *op, const uint64_t *in)
{
	double a = input(op, in, 0);
	double c = input(op, in, 2);

	return rk_fused(op, op->modifiers & MOD_NEGATE_PRODUCT ? -a : a, input(op, in, 1),
			op->modifiers & MOD_NEGATE_ADDEND ? -c : c);
}

static double product(double a, double b, double unused)
{
	return a * b;
}

static double quotient(double a, double b, double unused)
{
	return a / b;
}

static double root(double a, double unused_b, double unused_c)
{
	return sqrt(a);
}

static uint64_t multiply(const struct rk_op *op, const uint64_t *in)
{
	return rounded(op, product, input(op, in, 0), input(op, in, 1));
}

static uint64_t divide(const struct rk_op *op, const uint64_t *in)
{
	return rounded(op, quotient, input(op, in, 0), input(op, in, 1));
}

static uint64_t reciprocal(const struct rk_op *op, const uint64_t *in)
{
	return rounded(op, quotient, 1, input(op, in, 0));
}

static uint64_t square_root(const struct rk_op *op, const uint64_t *in)
{
	return rounded(op, root, input(op, in, 0), 0);
}

/* Signs and order */

static uint64_t negate(const struct rk_op *op, const uint64_t *in)
{
	return rk_float_out(op, -input(op, in, 0), RK_ROUND_NEAREST);
}

static uint64_t absolute(const struct rk_op *op, const uint64_t *in)
{
	return rk_float_out(op, fabs(input(op, in, 0)), RK_ROUND_NEAREST);
}

static uint64_t copy_sign(const struct rk_op *op, const uint64_t *in)
{
	uint64_t magnitude = rk_low_bits(rk_bits_of(op) - 1);

	return (in[0] & ~magnitude) | (in[1] & magnitude);
}

/* A NaN loses to a number, unless .NaN is given. -0 is less than +0. */
static uint64_t extreme(const struct rk_op *op, const uint64_t *in, bool least)
{
	double a = input(op, in, 0);
	double b = input(op, in, 1);
	bool a_is_less = a < b || (a == b && signbit(a));
	double result = a_is_less == least ? a : b;

	if (isnan(a) || isnan(b))
		result = isnan(a) == !(op->modifiers & MOD_NAN) ? b : a;
	return rk_float_out(op, result, RK_ROUND_NEAREST);
}

static uint64_t minimum(const struct rk_op *op, const uint64_t *in)
{
	return extreme(op, in, true);
}

static uint64_t maximum(const struct rk_op *op, const uint64_t *in)
{
	return extreme(op, in, false);
}

/* .xorsign.abs compares the sizes. A result that is a number gets the sign of the product. */
static uint64_t extreme_size(const struct rk_op *op, const uint64_t *in, bool least)
{
	uint64_t sign = (uint64_t)1 << (rk_bits_of(op) - 1);
	uint64_t size = extreme(op, (uint64_t[]){in[0] & ~sign, in[1] & ~sign}, least);

	return isnan(rk_float_in(op, op->type, size)) ? size : size | ((in[0] ^ in[1]) & sign);
}

static uint64_t minimum_size(const struct rk_op *op, const uint64_t *in)
{
	return extreme_size(op, in, true);
}

static uint64_t maximum_size(const struct rk_op *op, const uint64_t *in)
{
	return extreme_size(op, in, false);
}

/*
 * Approximations. With seed 0 they round correctly. Other seeds move them by up to `max_error`,
 * which is half of the manual's bound and leaves room for the rounding. Random rounding is for
 * measuring noise, so it always moves them, by the whole bound.
 */
static uint64_t scattered(const struct rk_op *op, double exact, double max_error, double largest)
{
	double share = (double)(int64_t)rk_mix(op->seed, rk_f64_bits(fabs(exact))) * 0x1p-63;
	enum rk_rounding rounding = RK_ROUND_NEAREST;
	double value;

	/* Hardware gets ex2(0), rcp(2) and their like right, and programs rely on that. */
	if (op->seed == 0 || !isfinite(exact) || fabs(exact) > FLT_MAX || (float)exact == exact)
		return rk_float_out(op, exact, rounding);
	if (op->modifiers & MOD_RANDOM_ROUNDING) {
		share = copysign(2, share);
		rounding = share * exact < 0 ? RK_ROUND_DOWN : RK_ROUND_UP;
	}
	value = exact + share * copysign(max_error, exact);
	return rk_float_out(op, fmin(fmax(value, -largest), largest), rounding);
}

static uint64_t approximate(const struct rk_op *op, double exact, double relative_error)
{
	return scattered(op, exact, exact * relative_error, INFINITY);
}

static uint64_t full_divide(const struct rk_op *op, const uint64_t *in)
{
	return approximate(op, input(op, in, 0) / input(op, in, 1), 0x1p-24);
}

/* It multiplies by the reciprocal, which is zero for a divisor above 2^126. */
static uint64_t fast_divide(const struct rk_op *op, const uint64_t *in)
{
	double divisor = input(op, in, 1);

	if (fabs(divisor) > 0x1p126)
		divisor *= INFINITY;
	return approximate(op, input(op, in, 0) / divisor, 0x1p-24);
}

static uint64_t fast_reciprocal(const struct rk_op *op, const uint64_t *in)
{
	return approximate(op, 1 / input(op, in, 0), 0x1p-25);
}

static uint64_t fast_root(const struct rk_op *op, const uint64_t *in)
{
	return approximate(op, sqrt(input(op, in, 0)), 0x1p-24);
}

static uint64_t fast_inverse_root(const struct rk_op *op, const uint64_t *in)
{
	double exact = 1 / sqrt(input(op, in, 0));

	return approximate(op, exact, op->type == RK_PTX_F64 ? 0x1p-53 : 0x1p-24);
}

static uint64_t fast_power(const struct rk_op *op, const uint64_t *in)
{
	return approximate(op, exp2(input(op, in, 0)), 0x1p-24);
}

static uint64_t fast_logarithm(const struct rk_op *op, const uint64_t *in)
{
	double exact = log2(input(op, in, 0));

	return scattered(op, exact, fmax(fabs(exact), 1) * 0x1p-23, INFINITY);
}

static double wave_error(double angle)
{
	return fmax(fabs(angle) / 4, 1) * 0x1p-22;
}

/*
 * ptxas turns an angle into revolutions with one float product, rounded toward zero, and so loses
 * a large one. That is imitated where the manual's bounds end.
 */
static double angle_of(const struct rk_op *op, const uint64_t *in)
{
	double angle = input(op, in, 0);
	double turns = angle * (float)(0.5 * M_1_PI);

	if (fabs(angle) <= 100 * M_PI)
		return angle;
	turns = rk_f32_value(rk_float_encode(RK_SINGLE, turns, RK_ROUND_ZERO));
	return 2 * M_PI * (turns - trunc(turns));
}

static uint64_t fast_sine(const struct rk_op *op, const uint64_t *in)
{
	return scattered(op, sin(angle_of(op, in)), wave_error(input(op, in, 0)), 1);
}

static uint64_t fast_cosine(const struct rk_op *op, const uint64_t *in)
{
	return scattered(op, cos(angle_of(op, in)), wave_error(input(op, in, 0)), 1);
}

static uint64_t fast_tanh(const struct rk_op *op, const uint64_t *in)
{
	double exact = tanh(input(op, in, 0));

	return scattered(op, exact, exact * 0x1p-12, 1);
}

/* The first guesses for f64 read and write the upper 32 bits only, and flush subnormals. */
static uint64_t upper_word(uint64_t bits)
{
	double value = rk_f64_value(bits & ~rk_low_bits(32));

	return rk_f64_bits(fabs(value) < DBL_MIN ? copysign(0, value) : value);
}

static uint64_t guess_reciprocal(const struct rk_op *op, const uint64_t *in)
{
	return upper_word(rk_f64_bits(1 / rk_f64_value(upper_word(in[0]))));
}

static uint64_t guess_inverse_root(const struct rk_op *op, const uint64_t *in)
{
	return upper_word(rk_f64_bits(1 / sqrt(rk_f64_value(upper_word(in[0])))));
}

#define ARITHMETIC ROUNDINGS "ftz sat"

const struct rk_form rk_float_forms[] = {
	{"add", ARITHMETIC, FLOATS | HALVES, "t=tt", add},
	{"add", "rn", BFLOATS, "t=tt", add, .min_arch = 90},
	{"sub", ARITHMETIC, FLOATS | HALVES, "t=tt", subtract},
	{"sub", "rn", BFLOATS, "t=tt", subtract, .min_arch = 90},
	{"mul", ARITHMETIC, FLOATS | HALVES, "t=tt", multiply},
	{"mul", "rn", BFLOATS, "t=tt", multiply, .min_arch = 90},
	{"fma", ARITHMETIC " relu", ALL_FLOATS, "t=ttt", multiply_add},
	{"mad", ARITHMETIC, FLOATS, "t=ttt", multiply_add},
	{"div.approx", "ftz", TYPE(F32), "t=tt", fast_divide},
	{"div.full", "ftz", TYPE(F32), "t=tt", full_divide},
	{"div", ROUNDINGS "ftz", FLOATS, "t=tt", divide},
	{"rcp.approx.ftz", "", TYPE(F64), "t=t", guess_reciprocal},
	{"rcp.approx", "ftz", TYPE(F32), "t=t", fast_reciprocal},
	{"rcp", ROUNDINGS "ftz", FLOATS, "t=t", reciprocal},
	{"sqrt.approx", "ftz", TYPE(F32), "t=t", fast_root},
	{"sqrt", ROUNDINGS "ftz", FLOATS, "t=t", square_root},
	{"rsqrt.approx.ftz", "", TYPE(F64), "t=t", guess_inverse_root},
	{"rsqrt.approx", "ftz", FLOATS, "t=t", fast_inverse_root},
	{"ex2.approx", "ftz", TYPE(F32), "t=t", fast_power},
	{"ex2.approx", "ftz", HALVES | BFLOATS, "t=t", fast_power, .min_arch = 75},
	{"lg2.approx", "ftz", TYPE(F32), "t=t", fast_logarithm},
	{"sin.approx", "ftz", TYPE(F32), "t=t", fast_sine},
	{"cos.approx", "ftz", TYPE(F32), "t=t", fast_cosine},
	{"tanh.approx", "", ALL_FLOATS & ~TYPE(F64), "t=t", fast_tanh, .min_arch = 75},
	{"neg", "ftz", ALL_FLOATS, "t=t", negate},
	{"abs", "ftz", ALL_FLOATS, "t=t", absolute},
	{"copysign", "", FLOATS, "t=tt", copy_sign},
	{"min", "ftz NaN", FLOATS, "t=tt", minimum},
	{"min", "ftz NaN", HALVES | BFLOATS, "t=tt", minimum, .min_arch = 80},
	{"max", "ftz NaN", FLOATS, "t=tt", maximum},
	{"max", "ftz NaN", HALVES | BFLOATS, "t=tt", maximum, .min_arch = 80},
	{"min.xorsign.abs", "ftz NaN", ALL_FLOATS & ~TYPE(F64), "t=tt", minimum_size,
	 .min_arch = 86},
	{"max.xorsign.abs", "ftz NaN", ALL_FLOATS & ~TYPE(F64), "t=tt", maximum_size,
	 .min_arch = 86},
	{0},
};
