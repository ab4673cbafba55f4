/* Moves between registers, and addresses from one space to another. */
#include "cpu/exec/form.h"

/* With a list on either side, the value is cut into equal parts, the lowest first. */
static void run_move(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	unsigned source_bits = rk_bits_of(op) / op->source_count;
	unsigned result_bits = rk_bits_of(op) / op->result_count;

	FOR_LANES(lane, mask) {
		uint64_t value = 0;

		for (unsigned i = 0; i < op->source_count; i++)
			value |= (rk_get(warp, op->sources[i], lane) & rk_low_bits(source_bits))
				 << i * source_bits;
		for (unsigned i = 0; i < op->result_count; i++)
			rk_set(warp, op->results[i], lane,
			       value >> i * result_bits & rk_low_bits(result_bits));
	}
}

static uint64_t to_generic(const struct rk_op *op, const uint64_t *in)
{
	return in[0] + rk_window(op->space);
}

static uint64_t from_generic(const struct rk_op *op, const uint64_t *in)
{
	return in[0] - rk_window(op->space);
}

static uint64_t is_in_space(const struct rk_op *op, const uint64_t *in)
{
	return rk_space_of(in[0]) == op->space;
}

const struct rk_form rk_move_forms[] = {
	{"mov", "", TYPE(PRED) | BITS | INTEGERS | FLOATS, "T=T", NULL, run_move},
	{"cvta.to", SPACES, UNSIGNED, "t=t", from_generic},
	{"cvta", SPACES, UNSIGNED, "t=t", to_generic},
	{"isspacep", SPACES, NO_TYPE, "p=w", is_in_space},
	{0},
};
