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

/* Pairs of 8-bit floats. The op's only type is that of the other side. */

#define FP8_PAIRS "e4m3x2 e5m2x2"

static uint64_t to_fp8(const struct rk_op *op, uint64_t bits)
{
	double value = rk_float_in(op, op->type, bits);

	return rk_fp8_encode(*(const enum rk_fp8 *)op->details,
			     op->modifiers & MOD_RELU && value <= 0 ? 0 : value);
}

static uint64_t from_fp8(const struct rk_op *op, uint8_t bits)
{
	return rk_float_out(op, rk_fp8_decode(*(const enum rk_fp8 *)op->details, bits),
			    RK_ROUND_NEAREST);
}

static void run_to_fp8(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	bool is_packed = op->source_count == 1;

	FOR_LANES(lane, mask) {
		uint64_t first = rk_source(warp, op, 0, lane);
		uint64_t high = is_packed ? first >> 16 : first;
		uint64_t low = is_packed ? first & UINT16_MAX : rk_source(warp, op, 1, lane);

		rk_set(warp, op->results[0], lane, to_fp8(op, high) << 8 | to_fp8(op, low));
	}
}

static void run_from_fp8(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	FOR_LANES(lane, mask) {
		uint64_t pair = rk_source(warp, op, 0, lane);

		rk_set(warp, op->results[0], lane,
		       from_fp8(op, pair >> 8) << 16 | from_fp8(op, pair));
	}
}

static bool refine_fp8(struct rk_opcode *opcode, struct rk_arena *arena)
{
	static const enum rk_fp8 kinds[] = {FP8_E4M3, FP8_E5M2};
	int kind = rk_op_choice(&opcode->op, FP8_PAIRS);

	return kind >= 0 && (opcode->op.details = &kinds[kind]);
}

/* cvt.pack saturates two s32, and shifts them into the third source from the right. */

#define PACKED_TYPES "u2 s2 u4 s4 u8 s8 u16 s16"

struct packed_type {
	unsigned bits;
	int32_t lowest;
	int32_t highest;
};

static uint64_t pack(const struct rk_op *op, const uint64_t *in)
{
	const struct packed_type *type = op->details;
	uint64_t word = op->source_count > 2 ? in[2] : 0;

	for (unsigned i = 0; i < 2; i++) {
		int32_t value = RK_MIN(RK_MAX((int32_t)in[i], type->lowest), type->highest);

		word = word << type->bits | (value & rk_low_bits(type->bits));
	}
	return word;
}

static bool refine_pack(struct rk_opcode *opcode, struct rk_arena *arena)
{
	static const struct packed_type types[] = {
		{2, 0, 3},   {2, -2, 1},     {4, 0, 15},     {4, -8, 7},
		{8, 0, 255}, {8, -128, 127}, {16, 0, 65535}, {16, -32768, 32767},
	};
	int type = rk_op_choice(&opcode->op, PACKED_TYPES);

	return type >= 0 && (opcode->op.details = &types[type]);
}

#define CONVERSION ROUNDINGS "rna rni rzi rmi rpi ftz sat relu satfinite"
#define PAIRS (TYPE(F16X2) | TYPE(BF16X2))

const struct rk_form rk_convert_forms[] = {
	{"cvt", CONVERSION, INTEGERS | TYPE(U8) | TYPE(S8), "t=s", to_integer},
	{"cvt", CONVERSION, (ALL_FLOATS | TYPE(TF32)) & ~PAIRS, "t=s", to_float},
	{"cvt", CONVERSION, PAIRS, "t=ss", NULL, run_to_pair, .min_arch = 80},
	{"cvt.rn.satfinite", "relu " FP8_PAIRS, TYPE(F32), "u=tt", NULL, run_to_fp8, .min_arch = 89,
	 .refine = refine_fp8},
	{"cvt.rn.satfinite", "relu " FP8_PAIRS, PAIRS, "u=t", NULL, run_to_fp8, .min_arch = 89,
	 .refine = refine_fp8},
	{"cvt.rn", "relu " FP8_PAIRS, TYPE(F16X2), "t=u", NULL, run_from_fp8, .min_arch = 89,
	 .refine = refine_fp8},
	{"cvt.pack.sat", PACKED_TYPES, BYTES | INTEGERS, "u=uu?u", pack, .min_arch = 72,
	 .refine = refine_pack},
	{0},
};
