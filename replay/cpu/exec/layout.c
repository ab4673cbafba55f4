/*
 * Orders basic blocks for the scheduler in warp.c. nvcc often puts a rare path after the join that
 * it leads to. We use a weak topological order (Bourdoncle, 1993), in which only loops go back.
 */
#include "cpu/exec/decode.h"

#define PLACED UINT32_MAX

struct walk {
	const struct rk_ptx_body *body;
	uint32_t *ends;	   /* for the first instruction of each block, its end; else 0 */
	uint32_t *numbers; /* in the order of the visits; 0 before, and PLACED after */
	uint32_t visits;
	RK_VEC(uint32_t) stack;
	struct rk_block_order *order; /* filled from last to first */
	bool failed;
};

static bool is_branch(const struct rk_ptx_insn *insn)
{
	return insn->operand_count && (rk_ptx_insn_is(insn, "bra") || rk_ptx_insn_is(insn, "brx"));
}

static bool ends_block(const struct rk_ptx_insn *insn)
{
	return is_branch(insn) || rk_ptx_insn_is(insn, "ret") || rk_ptx_insn_is(insn, "exit");
}

bool rk_falls_through(const struct rk_ptx_insn *insn)
{
	return insn->guard.kind != RK_OPERAND_NONE || !ends_block(insn);
}

static struct rk_ptx_parts labels_of(const struct rk_ptx_insn *insn)
{
	if (!is_branch(insn))
		return (struct rk_ptx_parts){0};
	return rk_ptx_parts_of(&insn->operands[insn->operand_count - 1]);
}

static void find_blocks(struct walk *w)
{
	uint32_t end = w->body->insns.count;

	w->ends[0] = 1;
	for (uint32_t i = 0; i < end; i++) {
		struct rk_ptx_parts labels = labels_of(&w->body->insns.items[i]);

		w->ends[i + 1] |= ends_block(&w->body->insns.items[i]);
		RK_EACH(label, &labels)
			if (label->kind == RK_OPERAND_LABEL)
				w->ends[label->target] = 1;
	}
	for (uint32_t i = end; i-- > 0;) {
		if (w->ends[i]) {
			w->ends[i] = end;
			end = i;
		}
	}
}

static uint32_t visit(struct walk *w, uint32_t block);

/* The lowest number among the blocks on the stack that can be reached from here. */
static uint32_t visit_successors(struct walk *w, uint32_t block)
{
	const struct rk_ptx_insn *last = &w->body->insns.items[w->ends[block] - 1];
	struct rk_ptx_parts labels = labels_of(last);
	uint32_t lowest = PLACED;
	uint32_t found;

	RK_EACH(label, &labels) {
		found = label->kind == RK_OPERAND_LABEL ? visit(w, label->target) : PLACED;
		lowest = RK_MIN(lowest, found);
	}
	found = rk_falls_through(last) ? visit(w, w->ends[block]) : PLACED;
	return RK_MIN(lowest, found);
}

static uint32_t visit(struct walk *w, uint32_t block)
{
	size_t depth = w->stack.count;
	uint32_t number;
	uint32_t lowest;

	if (w->numbers[block])
		return w->numbers[block];
	number = w->numbers[block] = ++w->visits;
	w->failed |= !rk_vec_push(&w->stack, block);
	lowest = visit_successors(w, block);
	if (lowest < number)
		return lowest;

	/* This block heads a loop, or stands alone. The loop's other blocks are ordered anew. */
	while (w->stack.count > depth)
		w->numbers[w->stack.items[--w->stack.count]] = 0;
	w->numbers[block] = PLACED;
	if (lowest == number)
		visit_successors(w, block);
	w->failed |=
		!rk_vec_push(&w->order->blocks, (struct rk_basic_block){block, w->ends[block]});
	return PLACED;
}

bool rk_order_blocks(struct rk_block_order *order, const struct rk_ptx_body *body)
{
	struct walk w = {.body = body, .order = order};

	*order = (struct rk_block_order){0};
	w.ends = calloc(body->insns.count + 1, sizeof *w.ends);
	w.numbers = calloc(body->insns.count + 1, sizeof *w.numbers);
	w.failed = !w.ends || !w.numbers;
	if (!w.failed) {
		find_blocks(&w);
		visit(&w, 0);
	}
	for (size_t i = 0; i < order->blocks.count / 2; i++) {
		struct rk_basic_block *mirror = &order->blocks.items[order->blocks.count - 1 - i];
		struct rk_basic_block block = *mirror;

		*mirror = order->blocks.items[i];
		order->blocks.items[i] = block;
	}
	free(w.ends);
	free(w.numbers);
	rk_vec_free(&w.stack);
	return !w.failed;
}
