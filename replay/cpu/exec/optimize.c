/* Makes a routine shorter, without changing what it computes. */
#include "cpu/exec/decode.h"

static void count_uses(uint32_t *uses, struct rk_op *op, int change)
{
	if (op->guard & REF_VIRTUAL)
		uses[op->guard & REF_OFFSET] += change;
	for (unsigned i = 0; i < op->source_count; i++)
		if (rk_sources_of(op)[i] & REF_VIRTUAL)
			uses[rk_sources_of(op)[i] & REF_OFFSET] += change;
}

/* How many results there are, up to the last that anything reads. */
static unsigned used_results(const uint32_t *uses, struct rk_op *op)
{
	unsigned count = op->result_count;

	for (; count; count--) {
		rk_ref ref = rk_results_of(op)[count - 1];

		if (ref & REF_VIRTUAL && uses[ref & REF_OFFSET])
			break;
	}
	return count;
}

/* nvcc names the results of atomics and shuffles even where it has no use for them. */
static void drop_unused_results(const uint32_t *uses, struct rk_op *op)
{
	unsigned used = used_results(uses, op);

	if (op->run != rk_run_atomic && !rk_starts_with(op->opcode, "shfl."))
		return;
	while (op->result_count > used)
		op->results[--op->result_count] = 0;
}

/* An op that is to go loses its opcode. */
static void mark_dead(struct rk_op *ops, size_t count, uint32_t *uses)
{
	for (size_t at = 0; at < count; at++)
		if (ops[at].opcode)
			count_uses(uses, &ops[at], 1);
	for (size_t at = count; at-- > 0;) {
		struct rk_op *op = &ops[at];

		if (!op->opcode)
			continue;
		drop_unused_results(uses, op);
		if (rk_is_pure(op) && !used_results(uses, op)) {
			count_uses(uses, op, -1);
			op->opcode = NULL;
		}
	}
}

/* A routine ends with a branch or a return, so every target still has an op after it. */
static void close_up(struct rk_decoder *d, uint32_t *places)
{
	struct rk_op *ops = d->program->ops.items;
	uint32_t entry = d->routine->entry;
	uint32_t kept = entry;

	for (size_t at = entry; at < d->program->ops.count; at++) {
		places[at - entry] = kept;
		if (ops[at].opcode)
			ops[kept++] = ops[at];
	}
	d->program->ops.count = kept;
	for (struct rk_op *op = ops + entry; op < ops + kept; op++)
		for (size_t i = 0; i < rk_target_count(op); i++)
			rk_targets_of(op)[i] = places[rk_targets_of(op)[i] - entry];
}

void rk_optimize(struct rk_decoder *d)
{
	size_t count = d->program->ops.count - d->routine->entry;
	uint32_t *uses = rk_arena_alloc(&d->scratch, d->body->registers.count + 1, sizeof *uses);
	uint32_t *places = rk_arena_alloc(&d->scratch, count, sizeof *places);

	if (!uses || !places) {
		rk_decoder_no_memory(d);
		return;
	}
	rk_hoist(d);
	rk_fold_addresses(d);
	mark_dead(d->program->ops.items + d->routine->entry, count, uses);
	close_up(d, places);
}
