/* Sorts ops by what the checks must do about them. */
#include "cpu/exec/decode.h"
#include "cpu/inspect/origins.h"

static const struct {
	const char *prefix;
	enum rk_effect effect;
	unsigned ordering;
} families[] = {
	{"bar.", EFFECT_BARRIER},
	{"barrier.", EFFECT_BARRIER},
	{"membar", EFFECT_FENCE, ORDER_RELEASES},
	{"fence", EFFECT_FENCE, ORDER_RELEASES},
	{"ldmatrix", EFFECT_TRANSFER, ORDER_WHOLE_WARP},
	{"stmatrix", EFFECT_TRANSFER, ORDER_WHOLE_WARP},
	{"wmma.load", EFFECT_TRANSFER, ORDER_WHOLE_WARP},
	{"wmma.store", EFFECT_TRANSFER, ORDER_WHOLE_WARP},
	{"cp.async.mbarrier", EFFECT_TRANSFER, ORDER_RELEASES},
	{"cp.async.bulk.shared", EFFECT_TRANSFER, ORDER_RELEASES},
	{"cp.async", EFFECT_TRANSFER},
	{"mbarrier.in", EFFECT_TRANSFER},
	{"mbarrier.t", EFFECT_TRANSFER, ORDER_ATOMIC | ORDER_ACQUIRES},
	{"mbarrier", EFFECT_TRANSFER, ORDER_ATOMIC | ORDER_RELEASES},
};

static unsigned ordering_of_access(const struct rk_op *op, bool has_result)
{
	bool is_atomic = op->run == rk_run_atomic;
	unsigned ordering;

	if (!(op->modifiers & MOD_POLLS))
		return 0;
	ordering = is_atomic || rk_op_has(op, "relaxed acquire release") ? ORDER_ATOMIC
									 : ORDER_VOLATILE;
	if (op->run != rk_run_load)
		ordering |= rk_op_has(op, "release acq_rel") ? ORDER_RELEASES : ORDER_SIGNALS;
	if (op->run == rk_run_load || (is_atomic && has_result))
		ordering |= ORDER_ACQUIRES;
	return ordering;
}

static void mark_access(struct rk_op *op, const bool *is_used)
{
	rk_ref result = op->results[0];

	if (op->run == rk_run_atomic)
		op->effect = EFFECT_ATOMIC;
	else
		op->effect = op->run == rk_run_load ? EFFECT_LOAD : EFFECT_STORE;
	op->ordering = ordering_of_access(op, result & REF_VIRTUAL && is_used[result & REF_OFFSET]);
}

static void mark_by_name(struct rk_op *op)
{
	for (size_t i = 0; i < RK_COUNT(families); i++) {
		if (rk_starts_with(op->opcode, families[i].prefix)) {
			op->effect = families[i].effect;
			op->ordering = families[i].ordering;
			return;
		}
	}
}

static void mark_nan_literals(const struct rk_decoder *d, struct rk_op *op)
{
	for (unsigned i = 0; !op->listed && i < op->source_count; i++) {
		enum rk_ptx_type type = op->source_types[i];
		uint64_t bits;

		if (rk_ptx_type_is_float(type) && rk_is_literal(d, op->sources[i], &bits) &&
		    rk_class_of(type, bits, rk_ptx_type_bits(type) / 8) == IS_NAN)
			op->nan_literals |= 1U << i;
	}
}

void rk_mark_effects(struct rk_decoder *d)
{
	struct rk_op *first = d->program->ops.items + d->routine->entry;
	struct rk_op *end = d->program->ops.items + d->program->ops.count;
	bool *is_used = rk_arena_alloc(&d->scratch, d->body->registers.count + 1, sizeof *is_used);

	if (!is_used) {
		rk_decoder_no_memory(d);
		return;
	}
	for (struct rk_op *op = first; op < end; op++)
		for (unsigned i = 0; i < op->source_count; i++)
			if (rk_sources_of(op)[i] & REF_VIRTUAL)
				is_used[rk_sources_of(op)[i] & REF_OFFSET] = true;
	for (struct rk_op *op = first; op < end; op++) {
		mark_nan_literals(d, op);
		if (rk_is_access(op))
			mark_access(op, is_used);
		else if (op->gather)
			op->effect = EFFECT_MEETING;
		else if (op->run && op->run != rk_run_unsupported)
			mark_by_name(op);
	}
}
