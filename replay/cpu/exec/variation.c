#include "cpu/exec/variation.h"

#include "cpu/exec/rounding.h"

#include <math.h>
#include <stdio.h>

#define MARK ".varied"

static double input(const struct rk_op *op, const uint64_t *in, unsigned i)
{
	return rk_float_in(op, op->type, in[i]);
}

static uint64_t multiply_then_add(const struct rk_op *op, const uint64_t *in)
{
	struct rk_op multiplication = *op;
	uint64_t product;

	multiplication.modifiers &= ~(MOD_SAT | MOD_RELU);
	product = rk_fused(&multiplication, input(op, in, 0), input(op, in, 1), -0.0);
	return rk_fused(op, input(op, &product, 0), 1, input(op, in, 2));
}

static uint64_t exact_sine(const struct rk_op *op, const uint64_t *in)
{
	return rk_float_out(op, sin(input(op, in, 0)), RK_ROUND_NEAREST);
}

static uint64_t exact_cosine(const struct rk_op *op, const uint64_t *in)
{
	return rk_float_out(op, cos(input(op, in, 0)), RK_ROUND_NEAREST);
}

static uint64_t exact_quotient(const struct rk_op *op, const uint64_t *in)
{
	return rk_float_out(op, input(op, in, 0) / input(op, in, 1), RK_ROUND_NEAREST);
}

static uint64_t unrounded(const struct rk_op *op, const uint64_t *in)
{
	return in[0];
}

/* With seed 0, all other approximations round correctly already. NULL when it stays as it is. */
static rk_scalar_fn *replacement_for(const struct rk_op *op, const struct rk_switches *switches)
{
	if (switches->splits_fma && rk_ptx_type_is_float(op->type) && rk_op_has(op, "fma mad"))
		return multiply_then_add;
	if (switches->is_exact && rk_op_has(op, "sin cos"))
		return rk_op_has(op, "sin") ? exact_sine : exact_cosine;
	if (switches->is_exact && rk_starts_with(op->opcode, "div.approx"))
		return exact_quotient;
	if (switches->widens_tf32 && op->type == RK_PTX_TF32 && rk_op_has(op, "cvt"))
		return unrounded;
	return NULL;
}

/* Fast versions are found by their opcodes, so none is found for this one. */
static void mark(struct rk_op *op, struct rk_arena *arena)
{
	size_t size = strlen(op->opcode) + sizeof MARK;
	char *text = rk_arena_alloc(arena, size, 1);

	if (!text)
		return;
	snprintf(text, size, "%s" MARK, op->opcode);
	op->opcode = text;
}

void rk_vary(struct rk_opcode *opcode, const struct rk_switches *switches, struct rk_arena *arena)
{
	struct rk_op *op = &opcode->op;
	rk_scalar_fn *replacement = opcode->form ? replacement_for(op, switches) : NULL;
	bool stops_flushing = switches->keeps_subnormals && op->modifiers & MOD_FTZ;

	op->seed = switches->is_exact && rk_op_has(op, "approx full") ? 0 : switches->seed;
	if (switches->random_rounding && rk_ptx_type_is_float(op->type))
		op->modifiers |= MOD_RANDOM_ROUNDING;
	if (stops_flushing)
		op->modifiers &= ~MOD_FTZ;
	if (replacement)
		op->scalar = replacement;
	if (replacement || stops_flushing)
		mark(op, arena);
}
