/* Where tags are kept: beside registers, shared memory and local memory. */
#include "cpu/inspect/origins.h"

#include <math.h>

#define TYPE_BITS 5
#define TYPE_MASK ((1U << TYPE_BITS) - 1)
/* Beyond this, an op's first origin stands for its later ones. */
#define MAX_ORIGINS (1 << 18)

_Static_assert(RK_PTX_TYPE_COUNT <= 1 << TYPE_BITS, "a tag holds any type");

static rk_tag *new_tags(struct rk_block_tags *tags, size_t count)
{
	return rk_arena_alloc(&tags->arena, count + 1, sizeof(rk_tag));
}

struct rk_block_tags *rk_block_tags_new(const struct rk_block *block)
{
	const struct rk_program *program = block->grid->program;
	struct rk_block_tags *tags =
		calloc(1, sizeof *tags + block->warp_count * sizeof tags->warps[0]);

	if (!tags)
		return NULL;
	tags->constants = new_tags(tags, program->constants.size / sizeof(uint32_t));
	tags->shared = new_tags(tags, block->grid->shared_bytes / TAG_BYTES);
	for (unsigned i = 0; i < block->warp_count; i++) {
		tags->warps[i].registers =
			new_tags(tags, program->register_bytes / sizeof(uint32_t));
		tags->warps[i].local =
			new_tags(tags, (size_t)LANES * program->local_bytes / TAG_BYTES);
	}
	if (!tags->arena.failed)
		return tags;
	rk_block_tags_free(tags);
	return NULL;
}

void rk_block_tags_free(struct rk_block_tags *tags)
{
	if (tags)
		rk_arena_free(&tags->arena);
	free(tags);
}

/* Values */

enum rk_ptx_type rk_element_type(enum rk_ptx_type type)
{
	if (type == RK_PTX_F16X2)
		return RK_PTX_F16;
	return type == RK_PTX_BF16X2 ? RK_PTX_BF16 : type;
}

double rk_value_of(enum rk_ptx_type element, uint64_t bits)
{
	switch (element) {
	case RK_PTX_F16:
		return rk_float_decode(RK_HALF, (uint16_t)bits);
	case RK_PTX_BF16:
		return rk_float_decode(RK_BFLOAT, (uint16_t)bits);
	case RK_PTX_TF32:
	case RK_PTX_F32:
		return rk_f32_value(bits);
	case RK_PTX_F64:
		return rk_f64_value(bits);
	default:
		bits = rk_extend(bits, element);
		return rk_ptx_type_is_signed(element) ? (double)(int64_t)bits : (double)bits;
	}
}

static enum rk_float_class class_of_value(double value)
{
	if (isnan(value))
		return IS_NAN;
	return isinf(value) ? IS_INFINITE : IS_FINITE;
}

enum rk_float_class rk_class_of(enum rk_ptx_type type, uint64_t bits, unsigned size)
{
	enum rk_ptx_type element = rk_element_type(type);
	unsigned width = rk_ptx_type_bits(element);
	enum rk_float_class worst = IS_FINITE;

	/* A predicate has no whole byte. */
	if (!rk_ptx_type_is_float(element) || !size)
		return IS_FINITE;
	if (size * 8 < width)
		return class_of_value(rk_value_of(element, bits << (width - size * 8)));
	for (unsigned at = 0; at < size * 8; at += width) {
		enum rk_float_class class = class_of_value(rk_value_of(element, bits >> at));

		worst = RK_MAX(worst, class);
	}
	return worst;
}

rk_tag rk_fitting(rk_tag tag, uint64_t bits, unsigned size)
{
	return tag && rk_class_of(tag & TYPE_MASK, bits, size) ? tag : 0;
}

rk_tag rk_retyped(rk_tag tag, enum rk_ptx_type type)
{
	return tag ? (tag & ~TYPE_MASK) | type : 0;
}

rk_tag rk_new_tag(struct rk_warp *warp, unsigned lane, struct rk_origin origin,
		  enum rk_ptx_type type)
{
	struct rk_inspector *inspector = warp->grid->inspector;
	struct rk_hash key = rk_key(0, (uintptr_t)origin.maker.op);
	uint64_t number = rk_map_get(&inspector->first_origins, key);

	origin.maker = rk_party_of(warp, origin.maker.op, lane, origin.maker.action);
	if (!number || inspector->origins.count < MAX_ORIGINS) {
		if (!rk_succeeds(inspector, rk_vec_push(&inspector->origins, origin)))
			return 0;
		if (!number)
			rk_succeeds(inspector, rk_map_put(&inspector->first_origins, key,
							  inspector->origins.count));
		number = inspector->origins.count;
	}
	warp->block->inspected->tags->has_any = true;
	return number << TYPE_BITS | type;
}

/* Registers */

static rk_tag *tag_at(const struct rk_warp *warp, rk_ref ref, unsigned lane)
{
	const struct rk_block_tags *tags = warp->block->inspected->tags;
	rk_tag *all = ref & REF_CONST ? tags->constants : tags->warps[warp->index].registers;

	return &all[(ref & REF_OFFSET) / sizeof(uint32_t) + lane];
}

rk_tag rk_get_tag(const struct rk_warp *warp, rk_ref ref, unsigned lane)
{
	return !ref || ref & REF_PRED ? 0 : *tag_at(warp, ref, lane);
}

void rk_hand_tag(struct rk_warp *warp, rk_ref ref, unsigned lane, rk_tag tag)
{
	if (ref && !(ref & REF_PRED))
		*tag_at(warp, ref, lane) = tag;
}

void rk_set_tag(struct rk_warp *warp, rk_ref ref, unsigned lane, rk_tag tag)
{
	rk_hand_tag(warp, ref, lane,
		    rk_fitting(tag, rk_get(warp, ref, lane), rk_row_bytes(ref) / LANES));
}

/* Memory */

/* NULL in the spaces that have none. */
static rk_tag *tags_of(const struct rk_warp *warp, struct rk_piece piece)
{
	const struct rk_block_tags *tags = warp->block->inspected->tags;

	switch (rk_space_of(piece.address)) {
	case RK_PTX_SHARED:
		return tags->shared + (piece.host - warp->block->shared.span.host) / TAG_BYTES;
	case RK_PTX_LOCAL:
		return tags->warps[warp->index].local +
		       (piece.host - warp->local.span.host) / TAG_BYTES;
	default:
		return NULL;
	}
}

rk_tag rk_load_tag(struct rk_warp *warp, struct rk_piece piece)
{
	const rk_tag *tags = tags_of(warp, piece);
	rk_tag tag = 0;

	for (unsigned i = 0; tags && !tag && i < piece.size / TAG_BYTES; i++)
		tag = rk_fitting(tags[i], rk_load(piece.host, piece.size), piece.size);
	return tag;
}

/* What was computed ahead belongs to no one thread, so the one that stores it stands in. */
static void report(struct rk_warp *warp, struct rk_piece piece, rk_tag tag)
{
	struct rk_inspector *inspector = warp->grid->inspector;
	struct rk_origin origin = inspector->origins.items[(tag >> TYPE_BITS) - 1];
	size_t offset = (uintptr_t)origin.maker.op - (uintptr_t)inspector->ops;
	struct rk_hazard *hazard;

	if (offset / sizeof(struct rk_op) >= warp->grid->program->ops.count)
		origin.maker = rk_party_of(warp, origin.maker.op, piece.lane, RK_NO_ACCESS);
	hazard = rk_report(inspector, RK_HAZARD_NOT_FINITE, origin.maker,
			   rk_party_of(warp, piece.op, piece.lane, piece.action),
			   (struct rk_site){piece.address, piece.size});
	if (!hazard)
		return;
	memcpy(hazard->operands, origin.operands, sizeof hazard->operands);
	hazard->operand_count = origin.operand_count;
	hazard->result = isnan(origin.result) ? NAN : origin.result; /* with no sign */
}

void rk_store_tag(struct rk_warp *warp, struct rk_piece piece, rk_tag tag)
{
	rk_tag *tags = tags_of(warp, piece);

	tag = rk_fitting(tag, rk_load(piece.host, piece.size), piece.size);
	for (unsigned i = 0; tags && i < rk_divide_up(piece.size, TAG_BYTES); i++)
		tags[i] = tag;
	if (tag && rk_space_of(piece.address) == RK_PTX_GLOBAL)
		report(warp, piece, tag);
}

void rk_inspect_frame_copy(struct rk_warp *warp, const uint8_t *to, const uint8_t *from,
			   size_t size)
{
	const struct rk_block_tags *tags = warp->block->inspected->tags;
	const uint8_t *start = warp->local.span.host;
	rk_tag *local = tags ? tags->warps[warp->index].local : NULL;

	if (local)
		memmove(local + (to - start) / TAG_BYTES, local + (from - start) / TAG_BYTES,
			size / TAG_BYTES * sizeof *local);
}
