/*
 * ptxas fuses a mul into the adds and subs that use it, when it has no other use and none of them
 * names a rounding. Of two products, it fuses the first. This imitates that, within a basic block.
 */
#include "cpu/exec/decode.h"

static const struct {
	const char *suffix;
	const char *fused;
} kinds[] = {
	{".f32", "fma.rn.f32"}, {".ftz.f32", "fma.rn.ftz.f32"}, {".f64", "fma.rn.f64"},
	{".f16", "fma.rn.f16"}, {".f16x2", "fma.rn.f16x2"},
};

/* The fused opcode for a plain three-operand instruction of this name, or NULL. */
static const char *fused_opcode(const struct rk_ptx_insn *insn, const char *name)
{
	if (insn->operand_count != 3 || !rk_ptx_insn_is(insn, name) ||
	    insn->operands[0].kind != RK_OPERAND_REGISTER)
		return NULL;
	for (size_t i = 0; i < RK_COUNT(kinds); i++)
		if (rk_streq(insn->opcode + strlen(name), kinds[i].suffix))
			return kinds[i].fused;
	return NULL;
}

static const char *fused_sum(const struct rk_ptx_insn *insn)
{
	const char *opcode = fused_opcode(insn, "add");

	return opcode ? opcode : fused_opcode(insn, "sub");
}

/* What is known of one register. Times count the instructions that have been looked at. */
struct value {
	uint32_t mentions; /* less the mul that sets it, and the sums so far that could take it */
	uint32_t written_at;
	const struct rk_ptx_insn *mul;
	uint32_t mul_at;
};

static void count_mentions(struct value *values, const struct rk_ptx_body *body)
{
	RK_EACH(insn, &body->insns) {
		for (size_t i = 0; i < insn->operand_count; i++) {
			struct rk_ptx_parts parts = rk_ptx_parts_of(&insn->operands[i]);

			RK_EACH(part, &parts)
				if (part->kind == RK_OPERAND_REGISTER)
					values[part->reg].mentions++;
		}
	}
}

static bool keeps_factors(const struct value *values, const struct value *product)
{
	for (size_t i = 1; i < 3; i++) {
		const struct rk_ptx_operand *factor = &product->mul->operands[i];

		if (factor->kind == RK_OPERAND_REGISTER &&
		    values[factor->reg].written_at >= product->mul_at)
			return false;
	}
	return true;
}

static void note_sum(struct value *values, const struct rk_ptx_insn *sum, uint32_t block_start)
{
	for (size_t i = 1; i < 3; i++) {
		struct value *term;

		if (sum->operands[i].kind != RK_OPERAND_REGISTER)
			continue;
		term = &values[sum->operands[i].reg];
		if (term->mul_at > block_start &&
		    fused_opcode(term->mul, "mul") == fused_sum(sum) && keeps_factors(values, term))
			term->mentions--;
	}
}

static void note_results(struct value *values, const struct rk_ptx_insn *insn, uint32_t now)
{
	struct rk_ptx_parts results = rk_ptx_parts_of(&insn->operands[0]);

	RK_EACH(result, &results)
		if (result->kind == RK_OPERAND_REGISTER)
			values[result->reg].written_at = now;
	if (fused_opcode(insn, "mul") && insn->guard.kind == RK_OPERAND_NONE) {
		struct value *product = &values[insn->operands[0].reg];

		product->mentions -= !product->mul;
		product->mul = insn;
		product->mul_at = now;
	}
}

/* A product has no mentions left when each use is a sum of its type, later in the block. */
static void find_products(struct value *values, const struct rk_ptx_body *body,
			  const struct rk_block_order *order)
{
	uint32_t now = 0;

	RK_EACH(block, &order->blocks) {
		uint32_t block_start = now;

		for (uint32_t i = block->first; i < block->end; i++) {
			const struct rk_ptx_insn *insn = &body->insns.items[i];

			if (fused_sum(insn))
				note_sum(values, insn, block_start);
			if (rk_ptx_insn_has_result(insn))
				note_results(values, insn, ++now);
		}
	}
}

static const struct rk_ptx_insn *product_in(const struct rk_ptx_operand *operand,
					    const struct value *values)
{
	if (operand->kind != RK_OPERAND_REGISTER || values[operand->reg].mentions)
		return NULL;
	return values[operand->reg].mul;
}

static bool fuse_sum(struct rk_ptx_body *body, struct rk_ptx_insn *sum, const struct value *values)
{
	size_t side = product_in(&sum->operands[1], values) ? 1 : 2;
	const struct rk_ptx_insn *mul = product_in(&sum->operands[side], values);
	struct rk_ptx_operand *operands;

	if (!mul)
		return true;
	if (!(operands = rk_arena_alloc(&body->arena, 4, sizeof *operands)))
		return false;
	operands[0] = sum->operands[0];
	operands[1] = mul->operands[1];
	operands[2] = mul->operands[2];
	operands[3] = sum->operands[3 - side];
	operands[side == 1 ? 3 : 1].negated = rk_ptx_insn_is(sum, "sub");
	sum->opcode = fused_sum(sum);
	sum->operands = operands;
	sum->operand_count = 4;
	return true;
}

bool rk_fuse(struct rk_ptx_body *body, const struct rk_block_order *order)
{
	struct value *values = calloc(body->registers.count + 1, sizeof *values);
	bool ok = true;

	if (!values)
		return false;
	count_mentions(values, body);
	find_products(values, body, order);
	RK_EACH(insn, &body->insns)
		if (ok && fused_sum(insn))
			ok = fuse_sum(body, insn, values);
	free(values);
	return ok;
}
