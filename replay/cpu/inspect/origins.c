/* Tags through registers: which op makes a value that is not finite, and which passes it on. */
#include "cpu/inspect/origins.h"

#include <math.h>

/* One lane's sources, from before the op ran. */
struct sources {
	uint64_t bits[MAX_SOURCES];
	rk_tag tags[MAX_SOURCES];
};

/* What the operands of one result held. */
struct blame {
	enum rk_float_class worst;
	rk_tag tag; /* of one that is as bad as that */
};

static void consider(struct blame *blame, enum rk_float_class class, rk_tag tag)
{
	if (class > blame->worst || (class && class == blame->worst && !blame->tag))
		*blame = (struct blame){class, tag};
}

/* A NaN that comes of an infinity is the fault of whatever made that. */
static bool is_made_here(struct blame blame, enum rk_float_class result)
{
	return !blame.tag && result > blame.worst;
}

static bool is_negated(const struct rk_op *op, unsigned source)
{
	return source != 1 && op->modifiers & (source ? MOD_NEGATE_ADDEND : MOD_NEGATE_PRODUCT);
}

/* Of one half of a pair, or of a lone result, which is half 0. */
static rk_tag tag_of_result(struct rk_warp *warp, const struct rk_op *op, unsigned lane,
			    const struct sources *in, unsigned half)
{
	enum rk_ptx_type type = rk_element_type(op->result_type);
	uint64_t bits = rk_get(warp, op->results[0], lane) >> 16 * half;
	enum rk_float_class result = rk_class_of(type, bits, rk_ptx_type_bits(type) / 8);
	struct rk_origin origin = {{op}, .result = rk_value_of(type, bits)};
	struct blame blame = {0};

	for (unsigned i = 0; result && i < RK_MIN(op->source_count, RK_COUNT(origin.operands));
	     i++) {
		enum rk_ptx_type from = rk_element_type(op->source_types[i]);
		bool is_pair = from != op->source_types[i];
		uint64_t operand = is_pair ? in->bits[i] >> 16 * half : in->bits[i];
		double value = rk_value_of(from, operand);

		/* A conversion to a pair puts its first source into the upper half. */
		if (!is_pair && type != op->result_type && i == half)
			continue;
		origin.operands[origin.operand_count++] = is_negated(op, i) ? -value : value;
		if (!(op->nan_literals >> i & 1))
			consider(&blame, rk_class_of(from, operand, rk_ptx_type_bits(from) / 8),
				 in->tags[i]);
	}
	if (is_made_here(blame, result) && !rk_op_has(op, "e4m3x2 e5m2x2"))
		return rk_new_tag(warp, lane, origin, type);
	return result ? rk_retyped(blame.tag, type) : 0;
}

static void follow_arithmetic(struct rk_warp *warp, const struct rk_op *op, unsigned lane,
			      const struct sources *in)
{
	rk_tag tag = tag_of_result(warp, op, lane, in, 0);

	if (!tag && rk_element_type(op->result_type) != op->result_type)
		tag = tag_of_result(warp, op, lane, in, 1);
	rk_set_tag(warp, op->results[0], lane, tag);
}

/* Moves, choices and work on bits. */
static void follow_bits(struct rk_warp *warp, const struct rk_op *op, unsigned lane,
			struct sources *in)
{
	bool chooses = rk_starts_with(op->opcode, "selp");
	unsigned first = chooses && !in->bits[2];
	unsigned end = chooses ? first + 1 : op->source_count;

	if (op->nan_literals >> first & 1)
		in->tags[first] = rk_new_tag(warp, lane, (struct rk_origin){{op}, .result = NAN},
					     op->source_types[first]);
	for (unsigned r = 0; r < op->result_count; r++) {
		rk_set_tag(warp, op->results[r], lane, 0);
		for (unsigned i = first; i < end && !rk_get_tag(warp, op->results[r], lane); i++)
			rk_set_tag(warp, op->results[r], lane, in->tags[i]);
	}
}

static bool only_moves(const struct rk_op *op)
{
	return rk_starts_with(op->opcode, "mov") || rk_starts_with(op->opcode, "selp") ||
	       rk_starts_with(op->opcode, "slct");
}

static void follow_lanes(struct rk_warp *warp, const struct rk_op *op, rk_mask mask, rk_run_fn *run)
{
	bool moves = only_moves(op);
	bool computes = !moves && rk_ptx_type_is_float(op->result_type);
	/* An integer that is made from a float keeps none of its bits. */
	bool keeps_tags = moves || computes || !rk_ptx_type_is_float(op->source_types[0]);
	struct sources in[LANES];

	if (!computes && !op->nan_literals && !warp->block->inspected->tags->has_any) {
		run(warp, op, mask);
		return;
	}
	FOR_LANES(lane, mask) {
		in[lane] = (struct sources){0};
		for (unsigned i = 0; i < op->source_count; i++) {
			in[lane].bits[i] = rk_get(warp, op->sources[i], lane);
			in[lane].tags[i] = keeps_tags ? rk_get_tag(warp, op->sources[i], lane) : 0;
		}
	}
	run(warp, op, mask);
	FOR_LANES(lane, mask) {
		if (computes)
			follow_arithmetic(warp, op, lane, &in[lane]);
		else
			follow_bits(warp, op, lane, &in[lane]);
	}
}

/* Shuffles */

static void deliver(struct rk_warp *warp, const struct rk_op *op, unsigned lane)
{
	const struct rk_warp_tags *tags = &warp->block->inspected->tags->warps[warp->index];

	rk_hand_tag(warp, op->results[0], lane, tags->offered[tags->reads_from[lane]]);
}

void rk_follow_meeting(struct rk_warp *warp, rk_mask group)
{
	FOR_LANES(lane, group)
		deliver(warp, warp->waits_at[lane], lane);
}

static void follow_meeting(struct rk_warp *warp, const struct rk_op *op, rk_mask mask,
			   rk_run_fn *run)
{
	struct rk_warp_tags *tags = &warp->block->inspected->tags->warps[warp->index];
	bool shuffles = rk_starts_with(op->opcode, "shfl");

	FOR_LANES(lane, mask) {
		tags->offered[lane] = shuffles ? rk_get_tag(warp, op->sources[0], lane) : 0;
		tags->reads_from[lane] = shuffles ? rk_shuffle_source(warp, op, lane) : lane;
	}
	run(warp, op, mask);
	FOR_LANES(lane, mask & ~warp->gathering)
		deliver(warp, op, lane);
}

/* Matrices. Their elements are not followed one by one. */

static const rk_ref *sources_of(const struct rk_op *op)
{
	return op->listed ? op->listed->sources : op->sources;
}

rk_tag rk_pooled_tag(const struct rk_warp *warp, const struct rk_op *op)
{
	for (unsigned i = 0; i < op->source_count; i++)
		FOR_ALL_LANES(lane)
			if (rk_get_tag(warp, sources_of(op)[i], lane))
				return rk_get_tag(warp, sources_of(op)[i], lane);
	return 0;
}

void rk_spread_tag(struct rk_warp *warp, const struct rk_op *op, rk_mask mask, rk_tag tag)
{
	for (unsigned i = 0; i < op->result_count; i++)
		FOR_LANES(lane, mask)
			rk_set_tag(warp, op->listed ? op->listed->results[i] : op->results[i], lane,
				   tag);
}

static enum rk_ptx_type factor_type(const struct rk_op *op)
{
	static const enum rk_ptx_type types[] = {RK_PTX_BF16, RK_PTX_TF32, RK_PTX_F64, RK_PTX_B8,
						 RK_PTX_B8};
	int choice = rk_op_choice(op, "bf16 tf32 f64 e4m3 e5m2");

	return choice < 0 ? RK_PTX_F16 : types[choice];
}

static enum rk_float_class class_in_row(const struct rk_warp *warp, enum rk_ptx_type type,
					rk_ref ref, unsigned lane)
{
	return rk_class_of(type, rk_get(warp, ref, lane), rk_row_bytes(ref) / LANES);
}

/* The sums come last, and are of the opcode's last type. */
static struct blame blame_factors_and_sums(const struct rk_warp *warp, const struct rk_op *op)
{
	unsigned sums = op->result_count * rk_ptx_type_bits(op->second) / rk_bits_of(op);
	enum rk_ptx_type factors = factor_type(op);
	struct blame blame = {0};

	for (unsigned i = 0; i < op->source_count; i++) {
		enum rk_ptx_type type = i + sums < op->source_count ? factors : op->second;
		rk_ref ref = op->listed->sources[i];

		FOR_ALL_LANES(lane)
			consider(&blame, class_in_row(warp, type, ref, lane),
				 rk_get_tag(warp, ref, lane));
	}
	return blame;
}

static rk_tag tag_of_sum(struct rk_warp *warp, const struct rk_op *op, rk_ref ref, unsigned lane,
			 struct blame blame)
{
	enum rk_float_class class = class_in_row(warp, op->type, ref, lane);
	uint64_t bits = rk_get(warp, ref, lane);
	struct rk_origin origin = {{op}, .result = rk_value_of(op->type, bits)};

	if (!is_made_here(blame, class))
		return rk_retyped(blame.tag, op->type);
	if (isfinite(origin.result))
		origin.result = rk_value_of(op->type, bits >> 16);
	return rk_new_tag(warp, lane, origin, op->type);
}

static void follow_product(struct rk_warp *warp, const struct rk_op *op, rk_mask mask,
			   rk_run_fn *run)
{
	struct blame blame = blame_factors_and_sums(warp, op);

	run(warp, op, mask);
	for (unsigned i = 0; i < op->result_count; i++) {
		rk_ref ref = op->listed->results[i];

		FOR_LANES(lane, ref ? mask : 0)
			rk_set_tag(warp, ref, lane, tag_of_sum(warp, op, ref, lane, blame));
	}
}

/* What textures give is input. */
static void follow_whole(struct rk_warp *warp, const struct rk_op *op, rk_mask mask, rk_run_fn *run)
{
	rk_tag tag = op->listed ? 0 : rk_pooled_tag(warp, op);

	run(warp, op, mask);
	rk_spread_tag(warp, op, mask, tag);
}

void rk_follow_op(struct rk_warp *warp, const struct rk_op *op, rk_mask mask, rk_run_fn *run)
{
	if (op->effect == EFFECT_LOAD || op->effect == EFFECT_STORE || op->effect == EFFECT_ATOMIC)
		rk_follow_access(warp, op, mask, run);
	else if (op->effect == EFFECT_TRANSFER)
		rk_follow_transfer(warp, op, mask, run);
	else if (op->effect == EFFECT_MEETING)
		follow_meeting(warp, op, mask, run);
	else if (!op->result_count)
		run(warp, op, mask);
	else if (op->listed && rk_op_has(op, "mma"))
		follow_product(warp, op, mask, run);
	else if (op->listed || rk_starts_with(op->opcode, "movmatrix"))
		follow_whole(warp, op, mask, run);
	else
		follow_lanes(warp, op, mask, run);
}
