/* cvt. The op's first type is that of the result, and its second that of the source. */
#include "cpu/exec/form.h"
#include "cpu/exec/rounding.h"

#include <math.h>

static __int128 integer_source(const struct rk_op *op, uint64_t bits)
{
	return rk_ptx_type_is_signed(op->second) ? (__int128)(int64_t)bits : (__int128)bits;
}

static uint64_t clamped(const struct rk_op *op, __int128 value)
{
	__int128 highest = rk_low_bits(rk_bits_of(op) - rk_is_signed(op));
	__int128 lowest = rk_is_signed(op) ? -highest - 1 : 0;

	return RK_MIN(RK_MAX(value, lowest), highest);
}

static double whole(const struct rk_op *op, double value)
{
	switch (op->rounding) {
	case RK_ROUND_ZERO:
		return trunc(value);
	case RK_ROUND_DOWN:
		return floor(value);
	case RK_ROUND_UP:
		return ceil(value);
	default:
		return rint(value);
	}
}

static uint64_t float_to_integer(const struct rk_op *op, double value)
{
	bool is_wide = op->second == RK_PTX_F64 || rk_bits_of(op) == 64;

	if (isnan(value))
		return is_wide ? (uint64_t)1 << (rk_bits_of(op) - 1) : 0;
	value = whole(op, value);
	if (fabs(value) < 0x1p62)
		return clamped(op, (int64_t)value);
	return clamped(op, (__int128)fmin(fmax(value, -0x1p64), 0x1p64));
}

static uint64_t to_integer(const struct rk_op *op, const uint64_t *in)
{
	if (rk_ptx_type_is_float(op->second))
		return float_to_integer(op, rk_float_in(op, op->second, in[0]));
	return op->modifiers & MOD_SAT ? clamped(op, integer_source(op, in[0])) : in[0];
}

static double integer_to_double(__int128 value, enum rk_rounding rounding)
{
	double nearest = (double)value;

	if (rounding == RK_ROUND_ZERO)
		rounding = value < 0 ? RK_ROUND_UP : RK_ROUND_DOWN;
	if (rounding == RK_ROUND_DOWN && (__int128)nearest > value)
		return nextafter(nearest, -INFINITY);
	if (rounding == RK_ROUND_UP && (__int128)nearest < value)
		return nextafter(nearest, INFINITY);
	return nearest;
}

static uint64_t integer_to_float(const struct rk_op *op, __int128 value)
{
	double high = (double)(int64_t)(value >> 32) * 0x1p32;

	if (op->type == RK_PTX_F64)
		return rk_float_out(op, integer_to_double(value, op->rounding), op->rounding);
	return rk_float_out(op, rk_sticky_sum(high, (uint32_t)value), op->rounding);
}

static uint64_t to_float(const struct rk_op *op, const uint64_t *in)
{
	double value;

	if (!rk_ptx_type_is_float(op->second))
		return integer_to_float(op, integer_source(op, in[0]));
	value = rk_float_in(op, op->second, in[0]);
	if (op->modifiers & MOD_TO_INTEGER)
		value = whole(op, value);
	return rk_float_out(op, value, rk_rounding_for(op, value));
}

/* The first source goes to the upper half. */
static void run_to_pair(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	FOR_LANES(lane, mask) {
		uint64_t high = rk_source(warp, op, 0, lane);
		uint64_t low = rk_source(warp, op, 1, lane);

		rk_set(warp, op->results[0], lane, to_float(op, &high) << 16 | to_float(op, &low));
	}
}

#define CONVERSION ROUNDINGS "rna rni rzi rmi rpi ftz sat relu satfinite"
#define PAIRS (TYPE(F16X2) | TYPE(BF16X2))

const struct rk_form rk_convert_forms[] = {
	{"cvt", CONVERSION, INTEGERS | TYPE(U8) | TYPE(S8), "t=s", to_integer},
	{"cvt", CONVERSION, (ALL_FLOATS | TYPE(TF32)) & ~PAIRS, "t=s", to_float},
	{"cvt", CONVERSION, PAIRS, "t=ss", NULL, run_to_pair, .min_arch = 80},
	{0},
};
