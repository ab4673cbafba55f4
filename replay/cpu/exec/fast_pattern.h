/*
 * Finds the host memory of a whole warp's access. The distances between the lanes' addresses are
 * nearly always what they were the last time that the op ran. So they are studied once, and from
 * then on only compared.
 */
#ifndef RK_EXEC_FAST_PATTERN_H
#define RK_EXEC_FAST_PATTERN_H

#include "cpu/exec/vectors.h"

#define ALL_BUT_FIRST (ALL_LANES << 1)

/* A lane's bytes are at host + pattern->bytes[lane]. Those of idle lanes may be read too. */
struct places {
	uint8_t *host;
	const struct rk_pattern *pattern;
	struct rk_region *region;
};

INLINE uint8_t *place_of(struct places p, unsigned lane)
{
	return p.host + p.pattern->bytes[lane];
}

/* Whether each lane in `mask` has the index `lowest` plus its step. */
INLINE bool matches(const struct rk_pattern *pattern, const u32 *index, rk_mask mask,
		    unsigned words_per_lane, vector lowest)
{
	vector off = {0};

#define OFF(first)                                                        \
	((vector)((unsigned_vector)VECTOR_AT(index + (first)) -           \
		  (unsigned_vector)VECTOR_AT(pattern->steps + (first))) ^ \
	 lowest)
	if (mask == ALL_LANES)
		FOR_VECTORS(first, LANES * words_per_lane)
			off |= OFF(first);
	else
		FOR_VECTORS(first, LANES * words_per_lane)
			off |= blend(mask, first, words_per_lane, OFF(first), (vector){0});
#undef OFF
	return is_zero(off);
}

/* Sets the lowest index, if the pattern holds and the lower words do not wrap on the way up. */
INLINE bool compare(u64 *lowest, const struct rk_pattern *pattern, const struct rk_warp *warp,
		    const struct rk_op *op, rk_mask mask)
{
	const u32 *index = rk_row(warp, op->sources[0]);
	unsigned lane = __builtin_ctz(mask);
	u64 low;

	if (op->sources[0] & REF_WIDE) {
		low = (u64)index[2 * lane] - pattern->steps[2 * lane];
		*lowest = (u64)index[2 * lane + 1] << 32 | low;
		return low < pattern->limit &&
		       matches(pattern, index, mask, 2, (vector)((wide_vector){0} + *lowest));
	}
	low = (u64)(index[lane] ^ op->sign) - pattern->steps[lane];
	*lowest = low - op->sign;
	return low < pattern->limit && matches(pattern, index, mask, 1, (vector){0} + (s32)*lowest);
}

/* The clock stands still during a straight run of ops, and those that share a pattern share the
 * index. */
INLINE bool recognize(struct rk_pattern *pattern, const struct rk_warp *warp,
		      const struct rk_op *op, rk_mask mask)
{
	if (pattern->matched_at == warp->grid->clock)
		return true;
	if (!compare(&pattern->lowest, pattern, warp, op, mask))
		return false;
	pattern->matched_at = op->guard ? 0 : warp->grid->clock;
	return true;
}

INLINE struct rk_pattern *pattern_of(const struct rk_warp *warp, const struct rk_op *op)
{
	return &warp->grid->patterns[op->pattern];
}

/* The lowest address of a pattern that was recognized, within the op's space. */
INLINE u64 start_of(const struct rk_pattern *pattern, const struct rk_warp *warp,
		    const struct rk_op *op)
{
	return pattern->lowest * op->scale + rk_origin(warp, op);
}

INLINE struct places within(struct rk_region *region, const struct rk_pattern *pattern, u64 start,
			    unsigned size)
{
	u64 offset = start - region->span.start;

	if (!rk_fits(offset, pattern->length, region->span.size) || start & (size - 1))
		return (struct places){0};
	return (struct places){region->span.host + offset, pattern, region};
}

/*
 * Gives no host memory unless all is as it was the last time: the pattern, and in global memory
 * the region. It calls nothing. `is_shared` is a constant in every caller.
 */
INLINE struct places locate_again(struct rk_warp *warp, const struct rk_op *op, rk_mask mask,
				  unsigned size, bool is_shared)
{
	struct rk_pattern *pattern = pattern_of(warp, op);
	u64 start;

	if (!recognize(pattern, warp, op, mask) || pattern->lane_stride)
		return (struct places){0};
	start = start_of(pattern, warp, op);
	if (is_shared)
		return within(&warp->block->shared, pattern, SHARED_WINDOW + (u32)start, size);
	return within(&warp->grid->regions[op->slot], pattern, start, size);
}

/* Gives no host memory unless `size` bytes for each lane are aligned, and in one region. */
struct places IN_THIS_BUILD(rk_locate)(struct rk_warp *warp, const struct rk_op *op, rk_mask mask,
				       unsigned size);

#endif
