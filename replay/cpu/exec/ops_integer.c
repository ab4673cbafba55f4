/* Integer arithmetic. It is done on 64 bits, and the result is cut to its type afterwards. */
#include "cpu/exec/form.h"

static uint64_t saturated(const struct rk_op *op, uint64_t sum)
{
	if (!(op->modifiers & MOD_SAT))
		return sum;
	return RK_MIN(RK_MAX((int64_t)sum, INT32_MIN), INT32_MAX);
}

uint64_t rk_add(const struct rk_op *op, const uint64_t *in)
{
	return saturated(op, in[0] + in[1]);
}

static uint64_t subtract(const struct rk_op *op, const uint64_t *in)
{
	return saturated(op, in[0] - in[1]);
}

/* Serves .lo, .hi and .wide, which differs from .lo only in the type of its result. */
static uint64_t multiply(const struct rk_op *op, const uint64_t *in)
{
	if (!(op->modifiers & MOD_HIGH))
		return in[0] * in[1];
	if (rk_is_signed(op))
		return (__int128)(int64_t)in[0] * (int64_t)in[1] >> rk_bits_of(op);
	return (unsigned __int128)in[0] * in[1] >> rk_bits_of(op);
}

static uint64_t multiply_add(const struct rk_op *op, const uint64_t *in)
{
	return saturated(op, multiply(op, in) + in[2]);
}

static uint64_t low_24(const struct rk_op *op, uint64_t value)
{
	return rk_is_signed(op) ? (uint64_t)rk_sign_extend(value, 24) : value & rk_low_bits(24);
}

static uint64_t multiply_24(const struct rk_op *op, const uint64_t *in)
{
	int64_t product = (int64_t)(low_24(op, in[0]) * low_24(op, in[1]));

	return op->modifiers & MOD_HIGH ? product >> 16 : product;
}

static uint64_t multiply_add_24(const struct rk_op *op, const uint64_t *in)
{
	return saturated(op, multiply_24(op, in) + in[2]);
}

/* The manual leaves division by zero open. GPUs are reported to give all ones. */
static uint64_t divide(const struct rk_op *op, const uint64_t *in)
{
	if (in[1] == 0)
		return UINT64_MAX;
	if (!rk_is_signed(op))
		return in[0] / in[1];
	return (int64_t)in[1] == -1 ? -in[0] : (uint64_t)((int64_t)in[0] / (int64_t)in[1]);
}

static uint64_t remainder_of(const struct rk_op *op, const uint64_t *in)
{
	return in[1] == 0 ? UINT64_MAX : in[0] - divide(op, in) * in[1];
}

static uint64_t negate(const struct rk_op *op, const uint64_t *in)
{
	return -in[0];
}

static uint64_t absolute(const struct rk_op *op, const uint64_t *in)
{
	return (int64_t)in[0] < 0 ? -in[0] : in[0];
}

static bool is_less(const struct rk_op *op, uint64_t a, uint64_t b)
{
	return rk_is_signed(op) ? (int64_t)a < (int64_t)b : a < b;
}

static uint64_t rectified(const struct rk_op *op, uint64_t value)
{
	return op->modifiers & MOD_RELU && (int64_t)value < 0 ? 0 : value;
}

uint64_t rk_minimum(const struct rk_op *op, const uint64_t *in)
{
	return rectified(op, is_less(op, in[0], in[1]) ? in[0] : in[1]);
}

uint64_t rk_maximum(const struct rk_op *op, const uint64_t *in)
{
	return rectified(op, is_less(op, in[0], in[1]) ? in[1] : in[0]);
}

static uint64_t add_distance(const struct rk_op *op, const uint64_t *in)
{
	return in[2] + (is_less(op, in[0], in[1]) ? in[1] - in[0] : in[0] - in[1]);
}

static uint64_t field(uint64_t word, unsigned index, unsigned bits, enum rk_ptx_type type)
{
	word >>= index * bits;
	return rk_ptx_type_is_signed(type) ? (uint64_t)rk_sign_extend(word, bits)
					   : word & rk_low_bits(bits);
}

static uint64_t dot_bytes(const struct rk_op *op, const uint64_t *in)
{
	uint64_t sum = in[2];

	for (unsigned i = 0; i < 4; i++)
		sum += field(in[0], i, 8, op->type) * field(in[1], i, 8, op->second);
	return sum;
}

static uint64_t dot_halves(const struct rk_op *op, const uint64_t *in)
{
	unsigned first = op->modifiers & MOD_HIGH ? 2 : 0;
	uint64_t sum = in[2];

	for (unsigned i = 0; i < 2; i++)
		sum += field(in[0], i, 16, op->type) * field(in[1], first + i, 8, op->second);
	return sum;
}

/* Extended precision. The scalar function gives the first term; the last source is the second. */

static uint64_t first_source(const struct rk_op *op, const uint64_t *in)
{
	return in[0];
}

static void run_chain(struct rk_warp *warp, const struct rk_op *op, rk_mask mask, bool carry_in,
		      bool subtracts)
{
	rk_ref carry = warp->grid->program->carry;
	uint64_t width = rk_low_bits(rk_bits_of(op));

	FOR_LANES(lane, mask) {
		uint64_t in[] = {rk_source(warp, op, 0, lane), rk_source(warp, op, 1, lane)};
		unsigned __int128 total = op->scalar(op, in) & width;
		unsigned __int128 term = rk_source(warp, op, op->source_count - 1, lane) & width;

		term += carry_in && rk_get(warp, carry, lane);
		total = subtracts ? total - term : total + term;
		rk_set(warp, op->results[0], lane, (uint64_t)total & width);
		if (op->modifiers & MOD_CARRY_OUT)
			rk_set(warp, carry, lane, total > width);
	}
}

static void start_sum(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	run_chain(warp, op, mask, false, false);
}

static void continue_sum(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	run_chain(warp, op, mask, true, false);
}

static void start_difference(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	run_chain(warp, op, mask, false, true);
}

static void continue_difference(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	run_chain(warp, op, mask, true, true);
}

#define NARROW (INTEGERS & ~INTEGERS_64)

const struct rk_form rk_integer_forms[] = {
	{"add", "sat", INTEGERS, "t=tt", rk_add},
	{"sub", "sat", INTEGERS, "t=tt", subtract},
	{"mul.wide", "", NARROW, "w=tt", multiply},
	{"mul", "lo hi", INTEGERS, "t=tt", multiply},
	{"mad.wide", "", NARROW, "w=ttw", multiply_add},
	{"mad", "lo hi sat", INTEGERS, "t=ttt", multiply_add},
	{"mul24", "lo hi", INTEGERS_32, "t=tt", multiply_24},
	{"mad24", "lo hi sat", INTEGERS_32, "t=ttt", multiply_add_24},
	{"div", "", INTEGERS, "t=tt", divide},
	{"rem", "", INTEGERS, "t=tt", remainder_of},
	{"neg", "", SIGNED, "t=t", negate},
	{"abs", "", SIGNED, "t=t", absolute},
	{"min", "relu", INTEGERS, "t=tt", rk_minimum},
	{"max", "relu", INTEGERS, "t=tt", rk_maximum},
	{"sad", "", INTEGERS, "t=ttt", add_distance},
	{"dp4a", "", INTEGERS_32, "t=tst", dot_bytes, .min_arch = 61},
	{"dp2a", "lo hi", INTEGERS_32, "t=tst", dot_halves, .min_arch = 61},
	{"add.cc", "", INTEGERS, "t=tt", first_source, start_sum},
	{"addc", "cc", INTEGERS, "t=tt", first_source, continue_sum},
	{"sub.cc", "", INTEGERS, "t=tt", first_source, start_difference},
	{"subc", "cc", INTEGERS, "t=tt", first_source, continue_difference},
	{"mad.cc", "lo hi", INTEGERS, "t=ttt", multiply, start_sum},
	{"madc", "lo hi cc", INTEGERS, "t=ttt", multiply, continue_sum},
	{0},
};
