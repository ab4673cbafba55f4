/* Tags through loads, stores, atomics and transfers. */
#include "cpu/inspect/origins.h"

#include <math.h>

/* What one lane found before an access ran. */
struct before {
	struct rk_piece piece; /* of one element */
	uint64_t held;
	rk_tag held_tag;
	uint64_t term; /* the last source of an atomic */
	rk_tag term_tag;
};

static struct rk_piece element_of(struct rk_piece first, size_t i)
{
	first.address += i * first.size;
	first.host += i * first.size;
	return first;
}

/* False where the op will fault. */
static bool look(struct before *b, struct rk_warp *warp, const struct rk_op *op, unsigned lane)
{
	bool is_atomic = op->effect == EFFECT_ATOMIC;
	uint64_t address = rk_generic(op->space, rk_address(warp, op, lane));
	unsigned size = is_atomic ? rk_access_bytes(op) : rk_bits_of(op) / 8;
	rk_ref term = op->sources[op->source_count - 1];

	b->piece = (struct rk_piece){
		op,	 lane, rk_action_of(op),
		address, size, rk_peek(warp, op, lane, address, rk_access_bytes(op))};
	if (b->piece.host && is_atomic)
		*b = (struct before){b->piece, rk_load(b->piece.host, size),
				     rk_load_tag(warp, b->piece), rk_get(warp, term, lane),
				     rk_get_tag(warp, term, lane)};
	return b->piece.host;
}

/* The worst that memory held, or that any lane added to it. A term with a tag takes all blame. */
static enum rk_float_class worst_input(const struct before all[LANES], rk_mask mask, unsigned lane)
{
	const struct rk_piece *piece = &all[lane].piece;
	enum rk_float_class worst = rk_class_of(piece->op->type, all[lane].held, piece->size);

	FOR_LANES(other, mask) {
		enum rk_float_class class =
			rk_class_of(piece->op->type, all[other].term, piece->size);

		if (all[other].piece.host == piece->host && all[other].term_tag)
			return IS_NAN;
		if (all[other].piece.host == piece->host)
			worst = RK_MAX(worst, class);
	}
	return worst;
}

/* Several lanes may have added to the sum, and the origin has the term of only one. */
static rk_tag tag_of_sum(struct rk_warp *warp, const struct before all[LANES], rk_mask mask,
			 unsigned lane)
{
	const struct before *b = &all[lane];
	const struct rk_op *op = b->piece.op;
	uint64_t sum = rk_load(b->piece.host, b->piece.size);
	enum rk_float_class class = rk_class_of(op->type, sum, b->piece.size);
	unsigned shift = rk_class_of(op->type, sum, rk_bits_of(op) / 8) == class ? 0 : 16;
	struct rk_origin origin = {{op, .action = RK_UPDATES}, .operand_count = 2};

	if (!class || class <= worst_input(all, mask, lane))
		return 0;
	origin.operands[0] = rk_value_of(op->type, b->held >> shift);
	origin.operands[1] = rk_value_of(op->type, b->term >> shift);
	origin.result = rk_value_of(op->type, sum >> shift);
	return rk_new_tag(warp, lane, origin, op->type);
}

static void follow_atomic(struct rk_warp *warp, const struct before all[LANES], rk_mask mask,
			  unsigned lane)
{
	const struct before *b = &all[lane];
	rk_tag tag = b->held_tag ? 0 : b->term_tag;

	if (!tag && !b->held_tag)
		tag = tag_of_sum(warp, all, mask, lane);
	if (tag)
		rk_store_tag(warp, b->piece, tag);
	rk_set_tag(warp, b->piece.op->results[0], lane, b->held_tag);
}

static void follow_lane(struct rk_warp *warp, const struct rk_op *op, struct rk_piece first)
{
	for (unsigned i = 0; op->effect == EFFECT_LOAD && i < op->result_count; i++)
		rk_set_tag(warp, op->results[i], first.lane,
			   rk_load_tag(warp, element_of(first, i)));
	for (unsigned i = 1; op->effect == EFFECT_STORE && i < op->source_count; i++) {
		struct rk_piece piece = element_of(first, i - 1);
		rk_tag tag = rk_get_tag(warp, op->sources[i], first.lane);

		if (op->nan_literals >> i & 1)
			tag = rk_new_tag(warp, first.lane, (struct rk_origin){{op}, .result = NAN},
					 op->type);
		rk_store_tag(warp, piece, tag);
	}
}

void rk_follow_access(struct rk_warp *warp, const struct rk_op *op, rk_mask mask, rk_run_fn *run)
{
	bool follows = !rk_is_put_off(warp, op) &&
		       (warp->block->inspected->tags->has_any || op->nan_literals ||
			(op->effect == EFFECT_ATOMIC && rk_ptx_type_is_float(op->type)));
	struct before all[LANES];

	FOR_LANES(lane, follows ? mask : 0)
		follows &= look(&all[lane], warp, op, lane);
	run(warp, op, mask);
	FOR_LANES(lane, follows ? mask : 0) {
		if (op->effect == EFFECT_ATOMIC)
			follow_atomic(warp, all, mask, lane);
		else
			follow_lane(warp, op, all[lane].piece);
	}
}

/* All that a transfer moves is taken to have one origin. */
void rk_follow_transfer(struct rk_warp *warp, const struct rk_op *op, rk_mask mask, rk_run_fn *run)
{
	rk_tag tag = rk_pooled_tag(warp, op);

	run(warp, op, mask);
	RK_EACH(held, &warp->grid->inspector->pieces) {
		struct rk_piece first = held->piece;

		first.size = RK_MIN(first.size, op->type == RK_PTX_F64 ? 8 : 4);
		for (size_t i = 0; !held->is_promise && i < held->piece.size / first.size; i++) {
			if (first.action != RK_READS)
				rk_store_tag(warp, element_of(first, i), tag);
			else if (!tag)
				tag = rk_load_tag(warp, element_of(first, i));
		}
	}
	rk_spread_tag(warp, op, mask, tag);
}
