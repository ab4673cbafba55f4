/*
 * Loads, stores and atomic sums of a whole warp. Nearly always all lanes fall into one allocation,
 * and are checked together. Anything else, faults included, is left to the plain versions.
 */
#include "cpu/exec/vectors.h"

#define UNEVEN INT64_MIN

/* A lane's host memory is at origin + index[lane] * scale. Idle lanes repeat an active one. */
struct places {
	uintptr_t origin;
	const s32 *index;
	s64 scale;
	s64 stride; /* in bytes from each lane to the next, or UNEVEN */
	struct rk_region *region;
};

/* What a row of indexes spans. */
struct extent {
	s32 low;
	s32 high;
	s32 varying; /* all the bits in which two of them differ, or at least the lowest */
	s64 step;    /* from each lane to the next, or UNEVEN */
};

INLINE uint8_t *place_of(const struct places *p, unsigned lane)
{
	return (uint8_t *)(p->origin + p->index[lane] * p->scale);
}

/* Makes signed indexes of the lower halves, and returns the lanes whose upper half is `upper`. */
INLINE rk_mask narrow_down(s32 index[LANES], const u32 *halves, u32 upper)
{
	rk_mask alike = 0;

	FOR_VECTORS(first, LANES)
	{
		vector front = VECTOR_AT(halves + 2 * first);
		vector back = VECTOR_AT(halves + 2 * first + VECTOR_LANES);

		VECTOR_AT(index + first) = EVEN_WORDS(front, back) ^ INT32_MIN;
		alike |= bits_of(ODD_WORDS(front, back) == (s32)upper) << first;
	}
	return alike;
}

/* Sets the index and the origin, which is still a device address. */
INLINE bool find_index(struct places *p, s32 room[LANES], const struct rk_warp *warp,
		       const struct rk_op *op, rk_mask mask)
{
	unsigned active = __builtin_ctz(mask);
	const s32 *index = rk_row(warp, op->sources[0]);

	p->scale = op->scale;
	p->origin = rk_origin(warp, op);
	if (op->sources[0] & REF_WIDE) {
		u32 upper = index[2 * active + 1];

		if (mask & ~narrow_down(room, (const u32 *)index, upper))
			return false;
		p->origin += ((u64)upper << 32 | SIGN_32) * p->scale;
		index = room;
	}
	if (mask != ALL_LANES) {
		vector repeated = (vector){0} + index[active];

		FOR_VECTORS(first, LANES)
		VECTOR_AT(room + first) = blend(mask, first, 1, VECTOR_AT(index + first), repeated);
		index = room;
	}
	p->index = index;
	return true;
}

INLINE bool is_even(const s32 index[LANES], s64 step)
{
	unsigned_vector wanted = (unsigned_vector)counting() * (u32)step + index[0];
	vector off = {0};

	if ((s64)index[LANES - 1] - index[0] != (LANES - 1) * step)
		return false;
	FOR_VECTORS(first, LANES)
	{
		off |= VECTOR_AT(index + first) ^ (vector)wanted;
		wanted += (u32)step * VECTOR_LANES;
	}
	return is_zero(off);
}

INLINE struct extent extent_of(const s32 index[LANES])
{
	s32 first = index[0];
	s32 last = index[LANES - 1];
	s64 step = (s64)index[1] - first;
	struct extent extent = {INT32_MAX, INT32_MIN, 0, UNEVEN};

	if (is_even(index, step))
		return (struct extent){RK_MIN(first, last), RK_MAX(first, last), (s32)step, step};
	FOR_ALL_LANES(lane) {
		extent.low = RK_MIN(extent.low, index[lane]);
		extent.high = RK_MAX(extent.high, index[lane]);
		extent.varying |= index[lane] ^ first;
	}
	return extent;
}

INLINE struct rk_region *region_at(struct rk_warp *warp, const struct rk_op *op, u64 address)
{
	struct rk_region *likely =
		op->space == RK_PTX_SHARED ? &warp->block->shared : &warp->grid->regions[op->slot];

	return address - likely->span.start < likely->span.size ? likely
								: rk_find_region(warp, op, address);
}

/* Local memory has the same addresses in every lane. */
INLINE void spread_over_lanes(struct places *p, s32 room[LANES], s32 low)
{
	FOR_ALL_LANES(lane)
		room[lane] = (s32)(((s64)p->index[lane] - low) * p->scale) +
			     (s32)(lane * p->region->lane_stride);
	p->origin += low * p->scale;
	p->index = room;
	p->scale = 1;
	p->stride = UNEVEN;
}

/* False unless `size` bytes for each lane are aligned and in one region. `room` may hold the index.
 */
INLINE bool locate(struct places *p, s32 room[LANES], struct rk_warp *warp, const struct rk_op *op,
		   rk_mask mask, unsigned size)
{
	struct extent extent;
	u64 start;
	u64 offset;

	if (!find_index(p, room, warp, op, mask))
		return false;
	extent = extent_of(p->index);
	if (extent.low < 0 && !op->extends_sign && !(op->sources[0] & REF_WIDE) &&
	    !rk_window(op->space))
		return false;
	start = rk_generic(op->space, p->origin + extent.low * p->scale);
	p->region = region_at(warp, op, start);
	offset = start - p->region->span.start;
	if (!rk_fits(offset, ((s64)extent.high - extent.low) * p->scale + size,
		     p->region->span.size) ||
	    (start | extent.varying * p->scale) & (size - 1))
		return false;
	p->origin = (uintptr_t)p->region->span.host + offset - extent.low * p->scale;
	p->stride = extent.step == UNEVEN ? UNEVEN : extent.step * p->scale;
	if (p->region->lane_stride)
		spread_over_lanes(p, room, extent.low);
	return true;
}

/* Lanes whose bytes follow each other are shown together. */
static bool observe_runs(struct rk_warp *warp, const struct rk_op *op, rk_mask mask,
			 struct places places, unsigned size, bool writes)
{
	const struct places *p = &places;
	s32 step = size % (u32)p->scale ? 0 : (s32)(size / (u32)p->scale);
	s32 flags[LANES] = {0};
	rk_mask follows;

	for (unsigned lane = 1; lane < LANES; lane++)
		flags[lane] = -((u32)p->index[lane] - p->index[lane - 1] == (u32)step);
	follows = true_lanes(flags) & mask & mask << 1;
	FOR_LANES(lane, mask & ~follows) {
		unsigned more = step ? __builtin_ctzll(~((u64)follows >> (lane + 1))) : 0;

		if (!rk_observe(warp, op, p->region, place_of(p, lane), size * (more + 1), writes))
			return false;
	}
	return true;
}

INLINE bool observe(struct rk_warp *warp, const struct rk_op *op, rk_mask mask,
		    const struct places *p, unsigned size, bool writes)
{
	if (!p->region->observes[writes])
		return true;
	if (p->stride == 0)
		return rk_observe(warp, op, p->region, place_of(p, 0), size, writes);
	if (p->stride == size && mask == ALL_LANES)
		return rk_observe(warp, op, p->region, place_of(p, 0), size * LANES, writes);
	return observe_runs(warp, op, mask, *p, size, writes);
}

/* Whether the words of a vector's lanes follow each other. */
INLINE bool is_run(const struct places *p, unsigned first)
{
	unsigned_vector steps = (unsigned_vector)counting() * (p->scale == 1 ? 4 : 1);

	return (p->scale == 1 || p->scale == sizeof(u32)) &&
	       is_zero(VECTOR_AT(p->index + first) ^ (vector)(steps + p->index[first]));
}

INLINE bool are_runs(const struct places *p)
{
	bool all = true;

	FOR_VECTORS(first, LANES)
	all &= is_run(p, first);
	return all;
}

/* In a block that is narrower than a warp, parts of a warp still read a run, or one word. */
INLINE vector load_vector(const struct places *p, unsigned first)
{
	if (is_run(p, first))
		return VECTOR_AT(place_of(p, first));
	if (is_zero(VECTOR_AT(p->index + first) ^ p->index[first]))
		return (vector){0} + (s32)rk_load(place_of(p, first), sizeof(s32));
	return gather(p->origin, p->index + first, p->scale);
}

static void note_polls(struct rk_warp *warp, rk_mask mask, const struct places *p)
{
	FOR_LANES(lane, mask)
		rk_warp_polled(warp, (uintptr_t)place_of(p, lane), *place_of(p, lane));
}

static void load_words(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	struct places p;
	s32 room[LANES];
	s32 values[LANES];

	if (!locate(&p, room, warp, op, mask, sizeof(u32))) {
		rk_run_load(warp, op, mask);
		return;
	}
	if (!observe(warp, op, mask, &p, sizeof(u32), false))
		return;
	if (p.stride == sizeof(u32))
		copy_words(values, place_of(&p, 0), LANES);
	else if (p.stride == 0)
		FOR_ALL_LANES(lane)
			values[lane] = (s32)rk_load(place_of(&p, 0), sizeof(u32));
	else
		FOR_VECTORS(first, LANES)
	VECTOR_AT(values + first) = load_vector(&p, first);
	keep(rk_row(warp, op->results[0]), mask, values, sizeof(u32));
}

static void store_words(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	const u32 *values = rk_row(warp, op->sources[1]);
	struct places p;
	s32 room[LANES];

	if (!locate(&p, room, warp, op, mask, sizeof(u32))) {
		rk_run_store(warp, op, mask);
		return;
	}
	if (!observe(warp, op, mask, &p, sizeof(u32), true))
		return;
	if (mask == ALL_LANES && p.stride == sizeof(u32)) {
		copy_words(place_of(&p, 0), values, LANES);
		return;
	}
	if (mask == ALL_LANES && are_runs(&p))
		FOR_VECTORS(first, LANES)
	VECTOR_AT(place_of(&p, first)) = VECTOR_AT(values + first);
	else FOR_LANES(lane, mask) memcpy(place_of(&p, lane), &values[lane], sizeof(u32));
}

/* For the rarer accesses, which need not each have a copy of it. The index is always in `room`. */
static bool locate_any(struct places *p, s32 room[LANES], struct rk_warp *warp,
		       const struct rk_op *op, rk_mask mask, unsigned size)
{
	if (!locate(p, room, warp, op, mask, size))
		return false;
	copy_words(room, p->index, LANES);
	p->index = room;
	return true;
}

/* Loads one element of a vector. `size` is a constant in every caller. */
INLINE void load_element(void *row, rk_mask mask, const struct places *p, unsigned size,
			 bool is_signed, bool is_wide)
{
	u64 sign = is_signed ? (u64)1 << (8 * size - 1) : 0;
	u64 wide[LANES];
	u32 narrow[LANES];

	if (is_wide) {
		FOR_ALL_LANES(lane)
			wide[lane] = (rk_load(place_of(p, lane), size) ^ sign) - sign;
		keep(row, mask, wide, sizeof(u64));
		return;
	}
	if (size == sizeof(u32))
		FOR_VECTORS(first, LANES)
	VECTOR_AT(narrow + first) = load_vector(p, first);
	else if (p->stride == size) FOR_ALL_LANES(lane) narrow[lane] =
		(rk_load(place_of(p, 0) + lane * size, size) ^ sign) - sign;
	else FOR_ALL_LANES(lane) narrow[lane] = (rk_load(place_of(p, lane), size) ^ sign) - sign;
	keep(row, mask, narrow, sizeof(u32));
}

static void load_any(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	unsigned size = rk_bits_of(op) / 8;
	struct places p;
	s32 room[LANES];

	if (!locate_any(&p, room, warp, op, mask, size * op->result_count)) {
		rk_run_load(warp, op, mask);
		return;
	}
	if (!observe(warp, op, mask, &p, size * op->result_count, false))
		return;
	if (op->modifiers & MOD_POLLS)
		note_polls(warp, mask, &p);
	for (unsigned i = 0; i < op->result_count; i++, p.origin += size) {
		void *row = rk_row(warp, op->results[i]);
		bool is_wide = op->results[i] & REF_WIDE;

		if (size == 8 && p.stride == 8)
			keep(row, mask, place_of(&p, 0), sizeof(u64));
		else if (size == 8)
			load_element(row, mask, &p, 8, false, true);
		else if (size == 4)
			load_element(row, mask, &p, 4, rk_is_signed(op), is_wide);
		else if (size == 2)
			load_element(row, mask, &p, 2, rk_is_signed(op), is_wide);
		else
			load_element(row, mask, &p, 1, rk_is_signed(op), is_wide);
	}
}

INLINE void store_element(const struct places *p, rk_mask mask, const uint8_t *row,
			  unsigned lane_bytes, unsigned size)
{
	FOR_LANES(lane, mask)
		memcpy(place_of(p, lane), row + lane * lane_bytes, size);
}

static void store_any(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	unsigned size = rk_bits_of(op) / 8;
	unsigned count = op->source_count - 1;
	struct places p;
	s32 room[LANES];

	if (!locate_any(&p, room, warp, op, mask, size * count)) {
		rk_run_store(warp, op, mask);
		return;
	}
	if (!observe(warp, op, mask, &p, size * count, true))
		return;
	for (unsigned i = 1; i <= count; i++, p.origin += size) {
		const uint8_t *row = rk_row(warp, op->sources[i]);
		unsigned lane_bytes = rk_row_bytes(op->sources[i]) / LANES;

		if (size == 8 && p.stride == 8 && mask == ALL_LANES)
			copy_words(place_of(&p, 0), row, 2 * LANES);
		else if (size == 8)
			store_element(&p, mask, row, lane_bytes, 8);
		else if (size == 4)
			store_element(&p, mask, row, lane_bytes, 4);
		else if (size == 2)
			store_element(&p, mask, row, lane_bytes, 2);
		else
			store_element(&p, mask, row, lane_bytes, 1);
	}
}

INLINE u32 float_sum(u32 a, u32 b, bool flushes)
{
	float sum = flushes ? flushed(flushed(rk_f32_value(a)) + flushed(rk_f32_value(b)))
			    : rk_f32_value(a) + rk_f32_value(b);

	return canonical(sum);
}

/* An atomic sum whose result is not used, in memory that the host cannot see. */
static void accumulate(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	const u32 *terms = rk_row(warp, op->sources[1]);
	struct places p;
	s32 room[LANES];
	bool is_shared;

	if (!locate(&p, room, warp, op, mask, sizeof(u32)) || rk_is_host_memory(p.region->span)) {
		rk_run_atomic(warp, op, mask);
		return;
	}
	is_shared = p.region == &warp->block->shared;
	if (!observe(warp, op, mask, &p, sizeof(u32), true))
		return;
	if (op->type != RK_PTX_F32)
		FOR_LANES(lane, mask)
			*(u32 *)place_of(&p, lane) += terms[lane];
	else
		FOR_LANES(lane, mask)
			*(u32 *)place_of(&p, lane) =
				float_sum(*(u32 *)place_of(&p, lane), terms[lane], !is_shared);
}

static bool can_accumulate(const struct rk_op *op, const struct rk_switches *switches)
{
	bool is_in_order = switches->order == RK_ORDER_ASCENDING && !switches->atomics_in_rounds;

	if (!rk_op_has(op, "add") || !is_in_order || op->modifiers & MOD_RANDOM_ROUNDING)
		return false;
	return (op->type == RK_PTX_U32 || op->type == RK_PTX_S32 || op->type == RK_PTX_F32) &&
	       (rk_has_rows(op, "=nn") || rk_has_rows(op, "=wn"));
}

/* Whether these rows can each hold an element, and `count` of those make a power of two. */
static bool hold_elements(const struct rk_op *op, const rk_ref *refs, unsigned count)
{
	for (unsigned i = 0; i < count; i++)
		if (rk_row_bytes(refs[i]) * 8 < LANES * rk_bits_of(op))
			return false;
	return rk_bits_of(op) <= 64 && (count == 1 || count == 2 || count == 4);
}

rk_run_fn *IN_THIS_BUILD(rk_fast_memory)(const struct rk_op *op, const struct rk_switches *switches)
{
	bool moves_words = rk_bits_of(op) == 32;

	if (op->run == rk_run_load && hold_elements(op, op->results, op->result_count)) {
		moves_words &= op->result_count == 1 && !(op->results[0] & REF_WIDE);
		return moves_words && !(op->modifiers & MOD_POLLS) ? load_words : load_any;
	}
	if (op->run == rk_run_store && hold_elements(op, op->sources + 1, op->source_count - 1)) {
		moves_words &= op->source_count == 2 && !(op->sources[1] & REF_WIDE);
		return moves_words ? store_words : store_any;
	}
	return op->run == rk_run_atomic && can_accumulate(op, switches) ? accumulate : NULL;
}
