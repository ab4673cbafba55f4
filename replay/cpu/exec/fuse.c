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

static bool is_register(const struct rk_ptx_operand *operand, uint32_t reg)
{
	return operand->kind == RK_OPERAND_REGISTER && operand->reg == reg;
}

static void count_mentions(uint32_t *mentions, const struct rk_ptx_body *body)
{
	RK_EACH(insn, &body->insns) {
		for (size_t i = 0; i < insn->operand_count; i++) {
			struct rk_ptx_parts parts = rk_ptx_parts_of(&insn->operands[i]);

			RK_EACH(part, &parts)
				if (part->kind == RK_OPERAND_REGISTER)
					mentions[part->reg]++;
		}
	}
}

static bool overwrites_factor(const struct rk_ptx_insn *insn, const struct rk_ptx_insn *mul)
{
	struct rk_ptx_parts results;

	if (!rk_ptx_insn_has_result(insn))
		return false;
	results = rk_ptx_parts_of(&insn->operands[0]);
	RK_EACH(result, &results)
		if (result->kind == RK_OPERAND_REGISTER &&
		    (is_register(&mul->operands[1], result->reg) ||
		     is_register(&mul->operands[2], result->reg)))
			return true;
	return false;
}

/* Whether every use of the product is a sum of its type, later in the block. */
static bool only_feeds_sums(const struct rk_ptx_insn *mul, const struct rk_ptx_insn *end,
			    const uint32_t *mentions)
{
	const char *opcode = fused_opcode(mul, "mul");
	uint32_t reg;
	uint32_t uses;

	if (!opcode || mul->guard.kind != RK_OPERAND_NONE)
		return false;
	reg = mul->operands[0].reg;
	uses = mentions[reg] - 1;
	for (const struct rk_ptx_insn *insn = mul + 1; uses && insn < end; insn++) {
		if (overwrites_factor(insn - 1, mul))
			return false;
		if (fused_sum(insn) == opcode)
			uses -= is_register(&insn->operands[1], reg) +
				is_register(&insn->operands[2], reg);
	}
	return uses == 0;
}

static const struct rk_ptx_insn *product_in(const struct rk_ptx_operand *operand,
					    const struct rk_ptx_insn *const *products)
{
	return operand->kind == RK_OPERAND_REGISTER ? products[operand->reg] : NULL;
}

static bool fuse_sum(struct rk_ptx_body *body, struct rk_ptx_insn *sum,
		     const struct rk_ptx_insn *const *products)
{
	size_t side = product_in(&sum->operands[1], products) ? 1 : 2;
	const struct rk_ptx_insn *mul = product_in(&sum->operands[side], products);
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
	size_t count = body->registers.count + 1;
	const struct rk_ptx_insn **products = calloc(count, sizeof(void *));
	uint32_t *mentions = calloc(count, sizeof *mentions);
	struct rk_ptx_insn *insns = body->insns.items;
	bool ok = products && mentions;

	if (ok)
		count_mentions(mentions, body);
	RK_EACH(block, &order->blocks)
		for (uint32_t i = block->first; ok && i < block->end; i++)
			if (only_feeds_sums(&insns[i], &insns[block->end], mentions))
				products[insns[i].operands[0].reg] = &insns[i];
	RK_EACH(insn, &body->insns)
		if (ok && fused_sum(insn))
			ok = fuse_sum(body, insn, products);
	free((void *)products);
	free(mentions);
	return ok;
}
