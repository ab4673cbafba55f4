/*
 * Much of a short kernel computes what is the same in every block, or in every thread of a block.
 * Such ops move to the program's setups, which run once for a launch, a block or a warp.
 */
#include "cpu/exec/decode.h"

/* A warp's rows should stay in the host's caches. */
#define MAX_REGISTER_BYTES (16 * RK_KIB)

struct value {
	uint32_t writers;
	rk_ref row; /* once it is computed ahead */
};

static enum rk_dependence dependence_of(const struct rk_decoder *d, const struct rk_op *op)
{
	enum rk_dependence dependence = ON_LAUNCH;

	for (unsigned i = 0; i < op->source_count; i++)
		dependence |= rk_dependence_of(d, op->sources[i]);
	return dependence;
}

void rk_compute_ahead(struct rk_decoder *d, struct rk_op *op)
{
	enum rk_dependence dependence = dependence_of(d, op);

	for (unsigned i = 0; i < op->result_count; i++)
		op->results[i] = rk_new_lasting_row(d, op->results[i] & REF_KIND, dependence);
	if (!rk_vec_push(&d->program->setups[dependence], *op))
		rk_decoder_no_memory(d);
}

/* A load that cannot fault, of what does not change. */
static bool reads_parameter(const struct rk_decoder *d, const struct rk_op *op)
{
	uint64_t size = (uint64_t)rk_bits_of(op) / 8 * op->result_count;
	uint64_t address;

	if (op->run != rk_run_load || op->space != RK_PTX_PARAM ||
	    !rk_is_literal(d, op->sources[0], &address))
		return false;
	address += op->offset;
	return size && rk_fits(address, size, d->program->param_bytes) && address % size == 0;
}

static bool can_move(const struct rk_decoder *d, const struct rk_op *op, const struct value *values)
{
	enum rk_dependence dependence;

	if (op->guard || !(rk_is_pure(op) || reads_parameter(d, op)))
		return false;
	for (unsigned i = 0; i < op->result_count; i++)
		if (!(op->results[i] & REF_VIRTUAL) ||
		    values[op->results[i] & REF_OFFSET].writers != 1)
			return false;
	dependence = dependence_of(d, op);
	if (dependence == ON_THREAD)
		return d->program->register_bytes < MAX_REGISTER_BYTES;
	return dependence != ON_ANYTHING;
}

/* One that brings in a NaN stays, since it may be asked where that came from. */
static bool only_copies(const struct rk_op *op)
{
	rk_ref kind = rk_bits_of(op) == 64 ? REF_WIDE : 0;

	if (op->result_count != 1 || op->source_count != 1 || rk_bits_of(op) < 32 ||
	    op->nan_literals || (op->results[0] & REF_KIND) != kind ||
	    (op->sources[0] & REF_KIND) != kind)
		return false;
	return rk_starts_with(op->opcode, "mov.") ||
	       (rk_starts_with(op->opcode, "cvta.") && !rk_window(op->space));
}

static void move(struct rk_decoder *d, struct rk_op *op, struct value *values)
{
	struct rk_op ahead = *op;

	if (only_copies(op))
		ahead.results[0] = op->sources[0];
	else
		rk_compute_ahead(d, &ahead);
	for (unsigned i = 0; i < op->result_count; i++)
		values[op->results[i] & REF_OFFSET].row = ahead.results[i];
	op->opcode = NULL;
}

static void use_row(rk_ref *ref, const struct value *values)
{
	if (*ref & REF_VIRTUAL && values[*ref & REF_OFFSET].row)
		*ref = values[*ref & REF_OFFSET].row | (*ref & REF_NEGATED);
}

void rk_hoist(struct rk_decoder *d)
{
	struct rk_op *first = d->program->ops.items + d->routine->entry;
	struct rk_op *end = d->program->ops.items + d->program->ops.count;
	struct value *values =
		rk_arena_alloc(&d->scratch, d->body->registers.count + 1, sizeof *values);

	if (!values) {
		rk_decoder_no_memory(d);
		return;
	}
	for (struct rk_op *op = first; op < end; op++)
		for (unsigned i = 0; i < op->result_count; i++)
			if (rk_results_of(op)[i] & REF_VIRTUAL)
				values[rk_results_of(op)[i] & REF_OFFSET].writers++;
	/* The second round reaches the uses at the top of a loop whose value is set further down.
	 */
	for (int round = 0; round < 2; round++) {
		for (struct rk_op *op = first; op < end; op++) {
			use_row(&op->guard, values);
			for (unsigned i = 0; i < op->source_count; i++)
				use_row(&rk_sources_of(op)[i], values);
			if (round == 0 && can_move(d, op, values))
				move(d, op, values);
		}
	}
}
