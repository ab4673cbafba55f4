/*
 * An address is mostly a pointer plus an index times a size. When the ops that compute it come
 * just before, the access takes the index itself: 32-bit lanes are half the work, and those ops are
 * often left with no other use.
 */
#include "cpu/exec/decode.h"

/* With this, 32 bits of an index give a distance that cannot overflow. */
#define MAX_SCALE (1 << 20)
#define SIGN_BIT (1U << 31)

struct folder {
	struct rk_decoder *d;
	struct rk_op *ops;    /* of the routine */
	uint32_t *written_at; /* for each register, the latest op that set it, plus one */
	uint32_t top;	      /* the latest op that a branch can reach */
};

/* The op that made the value, if it is sure to have run and its sources still hold. */
static const struct rk_op *maker_of(const struct folder *f, rk_ref ref)
{
	uint32_t after = ref & REF_VIRTUAL ? f->written_at[ref & REF_OFFSET] : 0;
	const struct rk_op *op;

	if (after <= f->top)
		return NULL;
	op = &f->ops[after - 1];
	if (op->guard || op->run || op->result_count != 1)
		return NULL;
	for (unsigned i = 0; i < op->source_count; i++) {
		rk_ref source = op->sources[i];

		if (source & REF_PRED ||
		    (source & REF_VIRTUAL ? f->written_at[source & REF_OFFSET] >= after
					  : rk_dependence_of(f->d, source) == ON_ANYTHING))
			return NULL;
	}
	return op;
}

static bool is_one_of(const struct rk_op *op, const char *opcodes)
{
	return rk_word_in(opcodes, ' ', op->opcode, strlen(op->opcode));
}

static uint64_t scaled_sum(const struct rk_op *op, const uint64_t *in)
{
	return in[0] * in[1] + in[2];
}

static void add_to_base(struct rk_decoder *d, struct rk_op *access, rk_ref term)
{
	struct rk_op sum = {
		.opcode = "mad.lo.u64",
		.scalar = scaled_sum,
		.results = {REF_WIDE},
		.result_type = RK_PTX_U64,
		.result_count = 1,
		.source_types = {RK_PTX_U64, RK_PTX_U64, RK_PTX_U64},
		.source_count = 3,
	};
	uint64_t literal;

	if (rk_is_literal(d, term, &literal)) {
		access->offset = (int64_t)(access->offset + literal * access->scale);
	} else if (!access->base && access->scale == 1 && term & REF_WIDE) {
		access->base = term;
	} else {
		sum.sources[0] = term;
		sum.sources[1] = rk_constant(d, access->scale, RK_PTX_U64);
		sum.sources[2] = access->base ? access->base : rk_constant(d, 0, RK_PTX_U64);
		rk_compute_ahead(d, &sum);
		access->base = sum.results[0];
	}
}

static bool take_sum(struct rk_decoder *d, struct rk_op *access, const struct rk_op *sum)
{
	unsigned uniform = sum->sources[0] & REF_CONST ? 0 : 1;

	if (!(sum->sources[uniform] & REF_CONST))
		return false;
	add_to_base(d, access, sum->sources[uniform]);
	access->sources[0] = sum->sources[!uniform];
	return true;
}

static bool take_product(const struct rk_decoder *d, struct rk_op *access, const struct rk_op *op)
{
	uint64_t factor;

	if (!rk_is_literal(d, op->sources[1], &factor))
		return false;
	if (is_one_of(op, "shl.b32 shl.b64"))
		factor = factor < 32 ? (uint64_t)1 << factor : 0;
	if (factor == 0 || factor > (uint64_t)(MAX_SCALE / access->scale))
		return false;
	access->scale *= (int32_t)factor;
	access->sources[0] = op->sources[0];
	return true;
}

static bool take_narrow(const struct rk_decoder *d, struct rk_op *access, const struct rk_op *op)
{
	if (op->sources[0] & REF_WIDE)
		return false;
	if (op->source_count == 1)
		access->sources[0] = op->sources[0];
	else if (!take_product(d, access, op))
		return false;
	access->sign = rk_is_signed(op) ? SIGN_BIT : 0;
	return true;
}

/* Takes one more op into the address. 32-bit sums wrap, which only the small spaces do too. */
static bool take(const struct folder *f, struct rk_op *access)
{
	const struct rk_op *op = maker_of(f, access->sources[0]);
	bool is_wide = access->sources[0] & REF_WIDE;

	if (!op || (!is_wide && !rk_window(access->space)))
		return false;
	if (is_wide && is_one_of(op, "mul.wide.s32 mul.wide.u32 cvt.s64.s32 cvt.u64.u32"))
		return take_narrow(f->d, access, op);
	if ((op->sources[0] & REF_KIND) != (op->results[0] & REF_KIND))
		return false;
	if (is_one_of(op, is_wide ? "add.s64 add.u64" : "add.s32 add.u32"))
		return (op->sources[1] & REF_KIND) == (op->results[0] & REF_KIND) &&
		       take_sum(f->d, access, op);
	if (is_one_of(op, is_wide ? "shl.b64 mul.lo.s64" : "shl.b32 mul.lo.s32"))
		return take_product(f->d, access, op);
	return false;
}

static void fold(const struct folder *f, struct rk_op *access)
{
	while (take(f, access))
		continue;
	/* Where addresses wrap, either reading will do, and this one keeps -1 next to 0. */
	if (rk_window(access->space) && !(access->sources[0] & REF_WIDE))
		access->sign = SIGN_BIT;
}

static void fold_all(struct folder *f, size_t count, const bool *is_target)
{
	for (uint32_t at = 0; at < count; at++) {
		struct rk_op *op = &f->ops[at];

		if (is_target[at] || op->run == rk_run_call)
			f->top = at;
		if (!op->opcode)
			continue;
		if (rk_is_access(op))
			fold(f, op);
		for (unsigned i = 0; i < op->result_count; i++)
			if (rk_results_of(op)[i] & REF_VIRTUAL)
				f->written_at[rk_results_of(op)[i] & REF_OFFSET] = at + 1;
	}
}

void rk_fold_addresses(struct rk_decoder *d)
{
	uint32_t entry = d->routine->entry;
	size_t count = d->program->ops.count - entry;
	bool *is_target = rk_arena_alloc(&d->scratch, count, sizeof *is_target);
	struct folder f = {d, d->program->ops.items + entry};

	f.written_at =
		rk_arena_alloc(&d->scratch, d->body->registers.count + 1, sizeof *f.written_at);
	if (!is_target || !f.written_at) {
		rk_decoder_no_memory(d);
		return;
	}
	for (struct rk_op *op = f.ops; op < f.ops + count; op++)
		for (size_t i = 0; i < rk_target_count(op); i++)
			is_target[rk_targets_of(op)[i] - entry] = true;
	fold_all(&f, count, is_target);
}
