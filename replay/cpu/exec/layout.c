/*
 * Orders basic blocks for the scheduler in warp.c. nvcc often puts a rare path after the join that
 * it leads to. We use a weak topological order (Bourdoncle, 1993), in which only loops go back.
 */
#include "cpu/exec/decode.h"

#define PLACED UINT32_MAX
/* Each loop around a block costs another visit. */
#define MAX_LOOP_DEPTH 256

/* A block whose successors are being visited. A path may be too long for the host's stack. */
struct visit {
	uint32_t block;
	uint32_t number;
	uint32_t lowest; /* among the blocks on the stack that can be reached from here */
	size_t next;	 /* of its successors */
	size_t depth;	 /* of the stack before it */
	bool heads_loop; /* whose other blocks are now ordered anew */
};

struct walk {
	const struct rk_ptx_body *body;
	uint32_t *ends;	   /* for the first instruction of each block, its end; else 0 */
	uint32_t *numbers; /* in the order of the visits; 0 before, and PLACED after */
	uint32_t visits;
	RK_VEC(uint32_t) stack;
	RK_VEC(struct visit) path;
	unsigned loop_depth;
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

/* The targets of its branch, and then the block that follows. False after the last. */
static bool next_successor(const struct walk *w, struct visit *v, uint32_t *successor)
{
	const struct rk_ptx_insn *last = &w->body->insns.items[w->ends[v->block] - 1];
	struct rk_ptx_parts labels = labels_of(last);

	while (v->next < labels.count) {
		const struct rk_ptx_operand *label = &labels.items[v->next++];

		if (label->kind == RK_OPERAND_LABEL) {
			*successor = label->target;
			return true;
		}
	}
	*successor = w->ends[v->block];
	return v->next++ == labels.count && rk_falls_through(last);
}

static void begin_visit(struct walk *w, uint32_t block)
{
	struct visit visit = {block, ++w->visits, PLACED, .depth = w->stack.count};

	w->numbers[block] = visit.number;
	w->failed |= !rk_vec_push(&w->stack, block) || !rk_vec_push(&w->path, visit);
}

static void end_visit(struct walk *w, struct visit *v)
{
	if (!v->heads_loop && v->lowest < v->number) {
		v[-1].lowest = RK_MIN(v[-1].lowest, v->lowest);
		w->path.count--;
		return;
	}
	/* This block heads a loop, or stands alone. */
	while (w->stack.count > v->depth)
		w->numbers[w->stack.items[--w->stack.count]] = 0;
	w->numbers[v->block] = PLACED;
	if (!v->heads_loop && v->lowest == v->number) {
		v->heads_loop = true;
		v->next = 0;
		w->loop_depth++;
		return;
	}
	w->loop_depth -= v->heads_loop;
	w->failed |= !rk_vec_push(&w->order->blocks,
				  (struct rk_basic_block){v->block, w->ends[v->block]});
	w->path.count--;
}

static void visit_all(struct walk *w)
{
	begin_visit(w, 0);
	while (w->path.count && !w->failed && w->loop_depth <= MAX_LOOP_DEPTH) {
		struct visit *v = &w->path.items[w->path.count - 1];
		uint32_t successor;

		if (!next_successor(w, v, &successor))
			end_visit(w, v);
		else if (w->numbers[successor])
			v->lowest = RK_MIN(v->lowest, w->numbers[successor]);
		else
			begin_visit(w, successor);
	}
}

static void reverse(struct rk_block_order *order)
{
	for (size_t i = 0; i < order->blocks.count / 2; i++) {
		struct rk_basic_block *mirror = &order->blocks.items[order->blocks.count - 1 - i];
		struct rk_basic_block block = *mirror;

		*mirror = order->blocks.items[i];
		order->blocks.items[i] = block;
	}
}

bool rk_order_blocks(struct rk_decoder *d, struct rk_block_order *order)
{
	struct walk w = {.body = d->body, .order = order};

	*order = (struct rk_block_order){0};
	w.ends = calloc(d->body->insns.count + 1, sizeof *w.ends);
	w.numbers = calloc(d->body->insns.count + 1, sizeof *w.numbers);
	w.failed = !w.ends || !w.numbers;
	if (!w.failed) {
		find_blocks(&w);
		visit_all(&w);
	}
	reverse(order);
	if (w.failed)
		rk_decoder_no_memory(d);
	if (w.loop_depth > MAX_LOOP_DEPTH)
		rk_decoder_over_limit(d, MAX_LOOP_DEPTH, "nested loops");
	free(w.ends);
	free(w.numbers);
	rk_vec_free(&w.stack);
	rk_vec_free(&w.path);
	return d->rc == 0;
}
