/* Loads, stores and copies. Memory is coherent at once, so fences and cache hints do nothing. */
#include "cpu/exec/form.h"

/* `size` is a constant in every caller, which turns each copy into one machine instruction. */
INLINE void load_rows(struct rk_warp *warp, const struct rk_op *op, rk_mask mask,
		      uint8_t *const *hosts, size_t size)
{
	for (size_t i = 0; i < op->result_count; i++) {
		rk_ref ref = op->results[i];
		uint8_t *row = rk_row(warp, ref);

		if (rk_row_bytes(ref) != size * LANES)
			FOR_LANES(lane, mask)
				rk_set(warp, ref, lane,
				       rk_extend(rk_load(hosts[lane] + i * size, size), op->type));
		else if (mask == ALL_LANES)
			FOR_ALL_LANES(lane)
				memcpy(row + lane * size, hosts[lane] + i * size, size);
		else
			FOR_LANES(lane, mask)
				memcpy(row + lane * size, hosts[lane] + i * size, size);
	}
}

INLINE void store_rows(struct rk_warp *warp, const struct rk_op *op, rk_mask mask,
		       uint8_t *const *hosts, size_t size)
{
	for (size_t i = 0; i + 1 < op->source_count; i++) {
		const uint8_t *row = rk_row(warp, op->sources[i + 1]);
		size_t stride = rk_row_bytes(op->sources[i + 1]) / LANES;

		FOR_LANES(lane, mask)
			memcpy(hosts[lane] + i * size, row + lane * stride, size);
	}
}

/* Most accesses move one whole row, from or to addresses that follow each other. */
INLINE bool load_run(struct rk_warp *warp, const struct rk_op *op, size_t size)
{
	uint8_t *row = rk_row(warp, op->results[0]);
	unsigned stride;
	const uint8_t *host = rk_translate_run(&stride, warp, op, size, "reads");
	uint64_t first;

	if (!host)
		return false;
	first = rk_load(host, size);
	if (stride)
		memcpy(row, host, size * LANES);
	else
		FOR_ALL_LANES(lane)
			memcpy(row + lane * size, &first, size);
	if (op->modifiers & MOD_POLLS)
		rk_warp_polled(warp, (uintptr_t)host, first);
	return true;
}

INLINE bool store_run(struct rk_warp *warp, const struct rk_op *op, size_t size)
{
	unsigned stride;
	uint8_t *host = rk_translate_run(&stride, warp, op, size, "writes");

	return host && stride && memcpy(host, rk_row(warp, op->sources[1]), size * LANES);
}

VECTORIZED static void run_load(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	unsigned size = rk_bits_of(op) / 8;
	uint8_t *hosts[LANES];

	if (mask == ALL_LANES && op->result_count == 1 &&
	    rk_row_bytes(op->results[0]) == size * LANES &&
	    (size == 4 ? load_run(warp, op, 4) : load_run(warp, op, 8)))
		return;
	if (!rk_translate_all(hosts, warp, op, mask, size * op->result_count, "reads"))
		return;
	if (op->modifiers & MOD_POLLS)
		FOR_LANES(lane, mask)
			rk_warp_polled(warp, (uintptr_t)hosts[lane], hosts[lane][0]);
	if (size == 4)
		load_rows(warp, op, mask, hosts, 4);
	else if (size == 8)
		load_rows(warp, op, mask, hosts, 8);
	else if (size == 2)
		load_rows(warp, op, mask, hosts, 2);
	else
		load_rows(warp, op, mask, hosts, 1);
}

VECTORIZED static void run_store(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	unsigned size = rk_bits_of(op) / 8;
	uint8_t *hosts[LANES];

	if (mask == ALL_LANES && op->source_count == 2 &&
	    rk_row_bytes(op->sources[1]) == size * LANES &&
	    (size == 4 ? store_run(warp, op, 4) : store_run(warp, op, 8)))
		return;
	if (!rk_translate_all(hosts, warp, op, mask, size * (op->source_count - 1), "writes"))
		return;
	if (size == 4)
		store_rows(warp, op, mask, hosts, 4);
	else if (size == 8)
		store_rows(warp, op, mask, hosts, 8);
	else if (size == 2)
		store_rows(warp, op, mask, hosts, 2);
	else
		store_rows(warp, op, mask, hosts, 1);
}

static void run_nothing(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
}

#define CACHE_HINTS                                                                       \
	"ca cg cs lu cv wb wt nc L1::evict_normal L1::evict_unchanged L1::evict_first "   \
	"L1::evict_last L1::no_allocate L2::evict_normal L2::evict_first L2::evict_last " \
	"L2::64B L2::128B L2::256B "
#define ACCESS SPACES SCOPES CACHE_HINTS "v2 v4 weak volatile relaxed acquire release mmio"
#define STORED (BYTES | BITS | INTEGERS | FLOATS)

const struct rk_form rk_memory_forms[] = {
	{"ld", ACCESS, STORED, "T=a", NULL, run_load},
	{"ldu", ACCESS, STORED, "T=a", NULL, run_load},
	{"st", ACCESS, STORED, "=aT", NULL, run_store},
	{"membar", "cta gl sys", NO_TYPE, "=", NULL, run_nothing},
	{"fence", SCOPES "sc acq_rel acquire release", NO_TYPE, "=", NULL, run_nothing,
	 .min_arch = 70},
	{"prefetch", SPACES CACHE_HINTS "L1 L2", NO_TYPE, "=a", NULL, run_nothing},
	{"prefetchu", "L1", NO_TYPE, "=a", NULL, run_nothing},
	{"griddepcontrol", "launch_dependents wait", NO_TYPE, "=", NULL, run_nothing,
	 .min_arch = 90},
	{0},
};
