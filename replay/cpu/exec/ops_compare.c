/* Comparisons and selection. */
#include "cpu/exec/form.h"
#include "cpu/exec/rounding.h"

#include <float.h>
#include <math.h>

static enum rk_outcome outcome(const struct rk_op *op, enum rk_ptx_type type, const uint64_t *in)
{
	if (rk_ptx_type_is_float(type)) {
		double a = rk_float_in(op, type, in[0]);
		double b = rk_float_in(op, type, in[1]);

		if (isunordered(a, b))
			return IS_UNORDERED;
		return 1 << (1 + RK_ORDER(a, b));
	}
	if (rk_ptx_type_is_signed(type))
		return 1 << (1 + RK_ORDER((int64_t)in[0], (int64_t)in[1]));
	return 1 << (1 + RK_ORDER(in[0], in[1]));
}

static bool combined(const struct rk_op *op, bool holds, bool other)
{
	if (op->modifiers & MOD_AND)
		return holds && other;
	if (op->modifiers & MOD_OR)
		return holds || other;
	return op->modifiers & MOD_XOR ? holds != other : holds;
}

static uint64_t holds(const struct rk_op *op, const uint64_t *in)
{
	return (outcome(op, op->type, in) & op->outcomes) != 0;
}

/* The second result is the opposite of the first or, for a packed type, that of the upper half. */
static void run_set_predicate(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	FOR_LANES(lane, mask) {
		uint64_t in[] = {rk_source(warp, op, 0, lane), rk_source(warp, op, 1, lane), 0};
		bool other = op->source_count > 2 && rk_get(warp, op->sources[2], lane);
		uint64_t result = rk_compute(op, in);
		bool second = op->modifiers & MOD_PACKED ? result >> 16 : !result;

		rk_set(warp, op->results[0], lane, combined(op, result & 1, other));
		rk_set(warp, op->results[1], lane, combined(op, second, other));
	}
}

static uint64_t set(const struct rk_op *op, const uint64_t *in)
{
	bool other = op->source_count > 2 && in[2];

	if (!combined(op, outcome(op, op->second, in) & op->outcomes, other))
		return 0;
	return rk_ptx_type_is_float(op->type) ? rk_float_out(op, 1, RK_ROUND_NEAREST) : UINT64_MAX;
}

static uint64_t select_by_predicate(const struct rk_op *op, const uint64_t *in)
{
	return in[2] ? in[0] : in[1];
}

static uint64_t select_by_sign(const struct rk_op *op, const uint64_t *in)
{
	return outcome(op, op->second, (uint64_t[]){in[2], 0}) & (IS_GREATER | IS_EQUAL) ? in[0]
											 : in[1];
}

/* The lowest of the members that are there is the leader. */
static void run_elect(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	FOR_LANES(lane, mask) {
		unsigned leader =
			__builtin_ctz((rk_get(warp, op->sources[0], lane) & mask) | 1U << lane);

		rk_set(warp, op->results[0], lane, leader);
		rk_set(warp, op->results[1], lane, lane == leader);
	}
}

static int class_of(const struct rk_op *op, uint64_t bits)
{
	return op->type == RK_PTX_F32 ? fpclassify(rk_f32_value(bits))
				      : fpclassify(rk_f64_value(bits));
}

static uint64_t is_nan(const struct rk_op *op, const uint64_t *in)
{
	return class_of(op, in[0]) == FP_NAN;
}

static uint64_t is_number(const struct rk_op *op, const uint64_t *in)
{
	return !is_nan(op, in);
}

static uint64_t is_infinite(const struct rk_op *op, const uint64_t *in)
{
	return class_of(op, in[0]) == FP_INFINITE;
}

static uint64_t is_finite(const struct rk_op *op, const uint64_t *in)
{
	return !is_nan(op, in) && !is_infinite(op, in);
}

static uint64_t is_subnormal(const struct rk_op *op, const uint64_t *in)
{
	return class_of(op, in[0]) == FP_SUBNORMAL;
}

/* To PTX, zero is a normal number. */
static uint64_t is_normal(const struct rk_op *op, const uint64_t *in)
{
	return is_finite(op, in) && !is_subnormal(op, in);
}

#define COMPARISONS "eq ne lt le gt ge lo ls hi hs equ neu ltu leu gtu geu num nan and or xor ftz"
#define VALUES (BITS | INTEGERS | ALL_FLOATS)

const struct rk_form rk_compare_forms[] = {
	{"setp", COMPARISONS, VALUES, "P=tt?p", holds, run_set_predicate},
	{"set", COMPARISONS, VALUES, "t=ss?p", set},
	{"selp", "", VALUES, "t=ttp", select_by_predicate},
	{"slct", "ftz", VALUES, "t=tts", select_by_sign},
	{"elect.sync", "", NO_TYPE, "U=u", NULL, run_elect, .min_arch = 90, FORM_MEMBERS},
	{"testp.notanumber", "", FLOATS, "p=t", is_nan},
	{"testp.number", "", FLOATS, "p=t", is_number},
	{"testp.infinite", "", FLOATS, "p=t", is_infinite},
	{"testp.finite", "", FLOATS, "p=t", is_finite},
	{"testp.subnormal", "", FLOATS, "p=t", is_subnormal},
	{"testp.normal", "", FLOATS, "p=t", is_normal},
	{0},
};
