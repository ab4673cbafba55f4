#include "cpu/exec/fast_pattern.h"

/* This leaves room in 32 bits for the local memory of all lanes. */
#define MAX_DISTANCE ((u64)1 << 30)

/* The lower words of the indexes, ordered as unsigned numbers. Idle lanes repeat an active one. */
INLINE void lower_words(u32 lower[LANES], const struct rk_warp *warp, const struct rk_op *op,
			rk_mask mask)
{
	const u32 *words = rk_row(warp, op->sources[0]);
	bool is_wide = op->sources[0] & REF_WIDE;
	vector repeated = (vector){0} + (s32)words[__builtin_ctz(mask) << is_wide];

	FOR_VECTORS(first, LANES) {
		vector own = is_wide ? EVEN_WORDS(VECTOR_AT(words + 2 * first),
						  VECTOR_AT(words + 2 * first + VECTOR_LANES))
				     : VECTOR_AT(words + first);

		VECTOR_AT(lower + first) = blend(mask, first, 1, own, repeated) ^ (s32)op->sign;
	}
}

/* What lane 0 is compared with does not count. */
INLINE void find_neighbours(struct rk_pattern *pattern, unsigned size)
{
	rk_mask follows = 0;
	rk_mask repeats = 0;

	FOR_VECTORS(first, LANES) {
		const u32 *bytes =
			(u32 *)((char *)pattern + offsetof(struct rk_pattern, bytes)) + first;
		vector gap = VECTOR_AT(bytes) - VECTOR_AT(bytes - 1);

		follows |= bits_of(gap == (s32)size) << first;
		repeats |= bits_of(gap == 0) << first;
	}
	pattern->follows = follows & ALL_BUT_FIRST;
	pattern->repeats = repeats & ALL_BUT_FIRST;
}

/* Studies the op's addresses. False when they are misaligned, or too far apart. */
static bool learn(struct rk_pattern *pattern, const struct rk_warp *warp, const struct rk_op *op,
		  rk_mask mask, unsigned size)
{
	u32 scale = op->scale;
	u32 lower[LANES];
	u32 low = UINT32_MAX;
	u32 high = 0;
	vector misaligned = {0};

	lower_words(lower, warp, op, mask);
	FOR_ALL_LANES(lane) {
		low = RK_MIN(low, lower[lane]);
		high = RK_MAX(high, lower[lane]);
	}
	if ((u64)(high - low) * scale >= MAX_DISTANCE)
		return false;
	if (op->sources[0] & REF_WIDE)
		FOR_ALL_LANES(lane)
			((u64 *)pattern->steps)[lane] = lower[lane] - low;
	else
		FOR_ALL_LANES(lane)
			pattern->steps[lane] = lower[lane] - low;
	FOR_ALL_LANES(lane)
		pattern->bytes[lane] = (lower[lane] - low) * scale;
	FOR_VECTORS(first, LANES)
		misaligned |= VECTOR_AT(pattern->bytes + first) & (s32)(size - 1);
	find_neighbours(pattern, size);
	pattern->length = (high - low) * scale + size;
	pattern->lane_stride = 0;
	pattern->lowest = (u64)low - op->sign;
	pattern->matched_at = 0;
	pattern->limit = is_zero(misaligned) ? ((u64)1 << 32) - (high - low) : 0;
	return pattern->limit;
}

/* Gives each lane its own part of local memory, or with a stride of 0 takes that back. */
static void spread(struct rk_pattern *pattern, u32 lane_stride, unsigned size)
{
	u32 change = lane_stride - pattern->lane_stride;

	FOR_ALL_LANES(lane)
		pattern->bytes[lane] += lane * change;
	pattern->lane_stride = lane_stride;
	find_neighbours(pattern, size);
}

static struct places place(struct rk_pattern *pattern, struct rk_warp *warp, const struct rk_op *op,
			   unsigned size)
{
	u64 start = rk_generic(op->space, start_of(pattern, warp, op));
	struct rk_region *region = rk_find_region(warp, op, start);

	if (pattern->lane_stride != region->lane_stride)
		spread(pattern, region->lane_stride, size);
	return within(region, pattern, start, size);
}

/* A pattern that holds may still be too wide for its region, for lanes that are idle now. */
struct places IN_THIS_BUILD(rk_locate)(struct rk_warp *warp, const struct rk_op *op, rk_mask mask,
				       unsigned size)
{
	struct rk_pattern *pattern = pattern_of(warp, op);
	struct places p = {0};

	if (recognize(pattern, warp, op, mask))
		p = place(pattern, warp, op, size);
	if (p.host || !learn(pattern, warp, op, mask, size))
		return p;
	/* Learning looks at the lower words alone. */
	if (op->sources[0] & REF_WIDE && !recognize(pattern, warp, op, mask))
		return p;
	if (!op->guard)
		pattern->matched_at = warp->grid->clock;
	return place(pattern, warp, op, size);
}
