/*
 * Loads, stores and atomic sums of a whole warp, whose lanes all fall into one allocation. Anything
 * else, faults included, is left to the plain versions.
 */
#include "cpu/exec/fast_pattern.h"
#include "cpu/exec/logbook.h"

/* Whether all lanes are among these, but for the first of each vector. */
INLINE bool fill_all_vectors(rk_mask lanes)
{
	return (lanes | ALL_LANES / rk_low_bits(VECTOR_LANES)) == ALL_LANES;
}

INLINE vector broadcast(const uint8_t *word)
{
	return (vector){0} + (s32)rk_load(word, sizeof(s32));
}

/* A period of 8 is that of the warps of a usual block, so tiles show a steady trend too. */
#define TREND_PERIOD 8
#define PERIODS_AHEAD 4

/* The host's own prefetcher stops at each page, and loses track of the rows of a tile. */
INLINE void fetch_ahead(struct rk_warp *warp, const struct rk_op *op, struct places p)
{
	struct rk_trend *trend = &warp->grid->trends[op->slot];
	uintptr_t host = (uintptr_t)p.host;

	if (++trend->count % TREND_PERIOD == 0) {
		trend->ahead = (s32)((host - trend->sampled) * PERIODS_AHEAD);
		trend->sampled = host;
	}
	__builtin_prefetch((void *)(host + trend->ahead));
	__builtin_prefetch((void *)(host + trend->ahead + p.pattern->bytes[LANES / 2]));
}

INLINE bool observe_run(struct rk_warp *warp, const struct rk_op *op, struct places p,
			unsigned lane, unsigned size, bool writes)
{
	struct rk_logbook *logbook = warp->grid->logbook;

	if (logbook && !(op->modifiers & MOD_POLLS) &&
	    rk_logbook_note_again(logbook, place_of(p, lane), size, writes))
		return true;
	return rk_observe(warp, op, p.region, place_of(p, lane), size, writes);
}

/* Lanes whose bytes follow each other or repeat are shown together. */
static bool observe_runs(struct rk_warp *warp, const struct rk_op *op, rk_mask mask,
			 struct places p, unsigned size, bool writes)
{
	rk_mask paired = mask & mask << 1;
	u64 follows = p.pattern->follows & paired;
	u64 repeats = p.pattern->repeats & paired;

	FOR_LANES(lane, mask & ~(follows | repeats)) {
		u64 run = rk_low_bits(__builtin_ctzll(~((follows | repeats) >> (lane + 1))));
		unsigned count = 1 + __builtin_popcountll(follows >> (lane + 1) & run);

		if (!observe_run(warp, op, p, lane, size * count, writes))
			return false;
	}
	return true;
}

INLINE bool observe(struct rk_warp *warp, const struct rk_op *op, rk_mask mask, struct places p,
		    unsigned size, bool writes)
{
	if (!p.region->observes[writes])
		return true;
	if (mask == ALL_LANES && p.pattern->follows == ALL_BUT_FIRST)
		return observe_run(warp, op, p, 0, size * LANES, writes);
	if (mask == ALL_LANES && p.pattern->follows == (ALL_BUT_FIRST & ~(1U << LANES / 2)))
		return observe_run(warp, op, p, 0, size * LANES / 2, writes) &&
		       observe_run(warp, op, p, LANES / 2, size * LANES / 2, writes);
	return observe_runs(warp, op, mask, p, size, writes);
}

/* In a block that is narrower than a warp, each part of the warp still reads a run, or one word. */
INLINE void load_words(struct rk_warp *warp, const struct rk_op *op, rk_mask mask, struct places p)
{
	u32 *row = rk_row(warp, op->results[0]);
	rk_mask follows = p.pattern->follows;
	rk_mask repeats = p.pattern->repeats;
	u32 values[LANES];

	if (follows == ALL_BUT_FIRST)
		copy_words(values, p.host, LANES);
	else if (repeats == ALL_BUT_FIRST)
		FOR_VECTORS(first, LANES)
			VECTOR_AT(values + first) = broadcast(p.host);
	else if (fill_all_vectors(follows))
		FOR_VECTORS(first, LANES)
			VECTOR_AT(values + first) = VECTOR_AT(place_of(p, first));
	else if (fill_all_vectors(repeats))
		FOR_VECTORS(first, LANES)
			VECTOR_AT(values + first) = broadcast(place_of(p, first));
	else
		FOR_VECTORS(first, LANES)
			VECTOR_AT(values + first) = gather(p.host, p.pattern->bytes + first, 1);
	keep(row, mask, values, sizeof(u32));
}

INLINE void store_words(struct rk_warp *warp, const struct rk_op *op, rk_mask mask, struct places p)
{
	const u32 *values = rk_row(warp, op->sources[1]);

	if (mask != ALL_LANES)
		FOR_LANES(lane, mask)
			memcpy(place_of(p, lane), &values[lane], sizeof(u32));
	else if (fill_all_vectors(p.pattern->follows))
		FOR_VECTORS(first, LANES)
			VECTOR_AT(place_of(p, first)) = VECTOR_AT(values + first);
	else
		FOR_ALL_LANES(lane)
			memcpy(place_of(p, lane), &values[lane], sizeof(u32));
}

/*
 * Defines NAME_anywhere, and two versions that first try the short way: NAME_shared, and
 * NAME_global. `move` does the work, and `plain` is the last resort.
 */
#define WORD_ACCESS(name, move, plain, writes)                                                \
	__attribute__((noinline)) static void name##_anywhere(                                \
		struct rk_warp *warp, const struct rk_op *op, rk_mask mask)                   \
	{                                                                                     \
		struct places p = IN_THIS_BUILD(rk_locate)(warp, op, mask, sizeof(u32));      \
                                                                                              \
		if (!p.host)                                                                  \
			plain(warp, op, mask);                                                \
		else if (observe(warp, op, mask, p, sizeof(u32), writes))                     \
			move(warp, op, mask, p);                                              \
	}                                                                                     \
                                                                                              \
	static void name##_shared(struct rk_warp *warp, const struct rk_op *op, rk_mask mask) \
	{                                                                                     \
		struct places p = locate_again(warp, op, mask, sizeof(u32), true);            \
                                                                                              \
		if (p.host)                                                                   \
			move(warp, op, mask, p);                                              \
		else                                                                          \
			name##_anywhere(warp, op, mask);                                      \
	}                                                                                     \
                                                                                              \
	static void name##_global(struct rk_warp *warp, const struct rk_op *op, rk_mask mask) \
	{                                                                                     \
		struct places p = locate_again(warp, op, mask, sizeof(u32), false);           \
                                                                                              \
		if (!p.host) {                                                                \
			name##_anywhere(warp, op, mask);                                      \
			return;                                                               \
		}                                                                             \
		fetch_ahead(warp, op, p);                                                     \
		if (observe(warp, op, mask, p, sizeof(u32), writes))                          \
			move(warp, op, mask, p);                                              \
	}

/* clang-format off */
WORD_ACCESS(load, load_words, rk_run_load, false)
WORD_ACCESS(store, store_words, rk_run_store, true)
/* clang-format on */

INLINE void fill_row(void *row, rk_mask mask, u64 value, bool is_wide)
{
	vector repeated = is_wide ? (vector)((wide_vector){0} + value) : (vector){0} + (s32)value;
	u32 words[2 * LANES];

	FOR_VECTORS(first, 2 * LANES)
		VECTOR_AT(words + first) = repeated;
	if (is_wide)
		keep(row, mask, words, sizeof(u64));
	else
		keep(row, mask, words, sizeof(u32));
}

/* The short way where it leads anywhere, and else the long one. */
INLINE struct places locate(struct rk_warp *warp, const struct rk_op *op, rk_mask mask,
			    unsigned size)
{
	struct places p = {0};

	if (op->space == RK_PTX_SHARED)
		p = locate_again(warp, op, mask, size, true);
	else if (!rk_window(op->space))
		p = locate_again(warp, op, mask, size, false);
	return p.host ? p : IN_THIS_BUILD(rk_locate)(warp, op, mask, size);
}

/* Loads one element of a vector, or a lone one. `size` is a constant in every caller. */
INLINE void load_element(void *row, rk_mask mask, struct places p, unsigned size, bool is_signed,
			 bool is_wide, bool is_run)
{
	u64 sign = is_signed ? (u64)1 << (8 * size - 1) : 0;
	u64 wide[LANES];
	u32 narrow[LANES];

	if (p.pattern->repeats == ALL_BUT_FIRST) {
		fill_row(row, mask, (rk_load(p.host, size) ^ sign) - sign, is_wide);
	} else if (is_wide) {
		FOR_ALL_LANES(lane)
			wide[lane] = (rk_load(place_of(p, lane), size) ^ sign) - sign;
		keep(row, mask, wide, sizeof(u64));
	} else if (is_run) {
		FOR_ALL_LANES(lane)
			narrow[lane] = (rk_load(p.host + lane * size, size) ^ sign) - sign;
		keep(row, mask, narrow, sizeof(u32));
	} else if (size == sizeof(u32)) {
		bool are_few = fill_all_vectors(p.pattern->repeats);

		FOR_VECTORS(first, LANES)
			VECTOR_AT(narrow + first) =
				are_few ? broadcast(place_of(p, first))
					: gather(p.host, p.pattern->bytes + first, 1);
		keep(row, mask, narrow, sizeof(u32));
	} else {
		FOR_ALL_LANES(lane)
			narrow[lane] = (rk_load(place_of(p, lane), size) ^ sign) - sign;
		keep(row, mask, narrow, sizeof(u32));
	}
}

/* The lanes' vectors of words follow each other. `count` is a constant in every caller. */
INLINE void load_vectors(struct rk_warp *warp, const struct rk_op *op, rk_mask mask,
			 const u32 *words, unsigned count)
{
	u32 rows[4][LANES];

	FOR_ALL_LANES(lane)
#pragma GCC unroll 4
		for (unsigned i = 0; i < count; i++)
			rows[i][lane] = words[lane * count + i];
	for (unsigned i = 0; i < count; i++)
		keep(rk_row(warp, op->results[i]), mask, rows[i], sizeof(u32));
}

INLINE void store_vectors(struct rk_warp *warp, const struct rk_op *op, u32 *words, unsigned count)
{
	u32 rows[4][LANES];

	for (unsigned i = 0; i < count; i++)
		copy_words(rows[i], rk_row(warp, op->sources[i + 1]), LANES);
	FOR_ALL_LANES(lane)
#pragma GCC unroll 4
		for (unsigned i = 0; i < count; i++)
			words[lane * count + i] = rows[i][lane];
}

/* Whether the access is one run of bytes, made of whole narrow rows. */
INLINE bool is_run_of_words(const struct rk_op *op, struct places p, const rk_ref *rows,
			    unsigned count)
{
	rk_ref all = 0;

	for (unsigned i = 0; i < count; i++)
		all |= rows[i];
	return rk_bits_of(op) == 32 && !(all & REF_WIDE) && p.pattern->follows == ALL_BUT_FIRST;
}

INLINE void load_elements(struct rk_warp *warp, const struct rk_op *op, rk_mask mask,
			  struct places p)
{
	unsigned size = rk_bits_of(op) / 8;

	for (unsigned i = 0; i < op->result_count; i++, p.host += size) {
		void *row = rk_row(warp, op->results[i]);
		bool is_wide = op->results[i] & REF_WIDE;
		bool is_run = op->result_count == 1 && p.pattern->follows == ALL_BUT_FIRST;

		if (size == 8 && is_run)
			keep(row, mask, p.host, sizeof(u64));
		else if (size == 8)
			load_element(row, mask, p, 8, false, true, false);
		else if (size == 4)
			load_element(row, mask, p, 4, rk_is_signed(op), is_wide, is_run);
		else if (size == 2)
			load_element(row, mask, p, 2, rk_is_signed(op), is_wide, is_run);
		else
			load_element(row, mask, p, 1, rk_is_signed(op), is_wide, is_run);
	}
}

static void load_any(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	unsigned count = op->result_count;
	unsigned size = rk_bits_of(op) / 8 * count;
	struct places p = locate(warp, op, mask, size);

	if (!p.host) {
		rk_run_load(warp, op, mask);
		return;
	}
	if (!observe(warp, op, mask, p, size, false))
		return;
	if (op->modifiers & MOD_POLLS)
		FOR_LANES(lane, mask)
			rk_warp_polled(warp, place_of(p, lane), *place_of(p, lane));
	if (count == 1 || !is_run_of_words(op, p, op->results, count))
		load_elements(warp, op, mask, p);
	else if (count == 2)
		load_vectors(warp, op, mask, (const u32 *)p.host, 2);
	else
		load_vectors(warp, op, mask, (const u32 *)p.host, 4);
}

/* `size` is a constant in every caller. `is_run` means that all lanes write one run of bytes. */
INLINE void store_element(struct places p, rk_mask mask, const void *row, unsigned size,
			  bool is_wide, bool is_run)
{
	const u32 *restrict narrow = row;
	uint8_t *restrict run = p.host;

	if (is_run && size == sizeof(u64))
		copy_words(run, row, 2 * LANES);
	else if (is_run && !is_wide)
		FOR_ALL_LANES(lane)
			memcpy(run + lane * size, &(u32){narrow[lane]}, size);
	else
		FOR_LANES(lane, mask)
			memcpy(place_of(p, lane), narrow + (lane << is_wide), size);
}

static void store_elements(struct rk_warp *warp, const struct rk_op *op, rk_mask mask,
			   struct places p)
{
	unsigned size = rk_bits_of(op) / 8;
	bool is_run =
		op->source_count == 2 && mask == ALL_LANES && p.pattern->follows == ALL_BUT_FIRST;

	for (unsigned i = 1; i < op->source_count; i++, p.host += size) {
		const void *row = rk_row(warp, op->sources[i]);
		bool is_wide = op->sources[i] & REF_WIDE;

		if (size == 8)
			store_element(p, mask, row, 8, true, is_run);
		else if (size == 4)
			store_element(p, mask, row, 4, is_wide, is_run);
		else if (size == 2)
			store_element(p, mask, row, 2, is_wide, is_run);
		else
			store_element(p, mask, row, 1, is_wide, is_run);
	}
}

static void store_any(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	unsigned count = op->source_count - 1;
	unsigned size = rk_bits_of(op) / 8 * count;
	struct places p = locate(warp, op, mask, size);

	if (!p.host) {
		rk_run_store(warp, op, mask);
		return;
	}
	if (!observe(warp, op, mask, p, size, true))
		return;
	if (count == 1 || mask != ALL_LANES || !is_run_of_words(op, p, op->sources + 1, count))
		store_elements(warp, op, mask, p);
	else if (count == 2)
		store_vectors(warp, op, (u32 *)p.host, 2);
	else
		store_vectors(warp, op, (u32 *)p.host, 4);
}

INLINE u32 float_sum(u32 a, u32 b, bool flushes)
{
	float sum = flushes ? flushed(flushed(rk_f32_value(a)) + flushed(rk_f32_value(b)))
			    : rk_f32_value(a) + rk_f32_value(b);

	return canonical(sum);
}

INLINE void add_terms(const struct rk_warp *warp, const struct rk_op *op, rk_mask mask,
		      uint8_t *host, const u32 bytes[LANES], bool is_global)
{
	const u32 *terms = rk_row(warp, op->sources[1]);

	if (op->type == RK_PTX_F32)
		FOR_LANES(lane, mask) {
			u32 *sum = (u32 *)(host + bytes[lane]);

			*sum = float_sum(*sum, terms[lane], is_global);
		}
	else if (mask == ALL_LANES)
#pragma GCC unroll 32
		FOR_ALL_LANES(lane)
			*(u32 *)(host + bytes[lane]) += terms[lane];
	else
		FOR_LANES(lane, mask)
			*(u32 *)(host + bytes[lane]) += terms[lane];
}

/* An atomic sum whose result is not used, in memory that the host cannot see. */
static void accumulate(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	struct places p = IN_THIS_BUILD(rk_locate)(warp, op, mask, sizeof(u32));

	if (!p.host || rk_is_host_memory(p.region->span))
		rk_run_atomic(warp, op, mask);
	else if (observe(warp, op, mask, p, sizeof(u32), true))
		add_terms(warp, op, mask, p.host, p.pattern->bytes,
			  rk_space_of(p.region->span.start) == RK_PTX_GLOBAL);
}

/* The bins of a histogram follow no pattern, and shared memory is small enough to need none. */
static void accumulate_shared(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	const struct rk_span *shared = &warp->block->shared.span;
	const u32 *index = rk_row(warp, op->sources[0]);
	u32 origin = rk_origin(warp, op);
	u32 words = shared->size / sizeof(u32);
	u32 bytes[LANES];
	s32 is_bad[LANES];

	FOR_ALL_LANES(lane) {
		bytes[lane] = index[lane] * op->scale + origin;
		is_bad[lane] = -((bytes[lane] / 4 >= words) | (bytes[lane] % 4 != 0));
	}
	if (true_lanes(is_bad) & mask)
		rk_run_atomic(warp, op, mask);
	else
		add_terms(warp, op, mask, shared->host, bytes, false);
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

static rk_run_fn *by_space(const struct rk_op *op, rk_run_fn *shared, rk_run_fn *global,
			   rk_run_fn *anywhere)
{
	if (op->space == RK_PTX_SHARED)
		return shared;
	return rk_window(op->space) ? anywhere : global;
}

rk_run_fn *IN_THIS_BUILD(rk_fast_memory)(const struct rk_op *op, const struct rk_switches *switches)
{
	bool moves_words = rk_bits_of(op) == 32;

	if (op->run == rk_run_load && hold_elements(op, op->results, op->result_count)) {
		moves_words &= op->result_count == 1 && !(op->results[0] & REF_WIDE);
		return moves_words && !(op->modifiers & MOD_POLLS)
			       ? by_space(op, load_shared, load_global, load_anywhere)
			       : load_any;
	}
	if (op->run == rk_run_store && hold_elements(op, op->sources + 1, op->source_count - 1)) {
		moves_words &= op->source_count == 2 && !(op->sources[1] & REF_WIDE);
		return moves_words ? by_space(op, store_shared, store_global, store_anywhere)
				   : store_any;
	}
	if (op->run != rk_run_atomic || !can_accumulate(op, switches))
		return NULL;
	return op->space == RK_PTX_SHARED && rk_has_rows(op, "=nn") ? accumulate_shared
								    : accumulate;
}
