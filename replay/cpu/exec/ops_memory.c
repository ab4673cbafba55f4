/* Loads, stores and copies. Memory is coherent at once, so fences and cache hints do nothing. */
#include "cpu/exec/form.h"

void rk_run_load(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	size_t size = rk_bits_of(op) / 8;
	uint8_t *hosts[LANES];

	if (!rk_translate_all(hosts, warp, op, mask, size * op->result_count, "reads"))
		return;
	FOR_LANES(lane, mask) {
		if (op->modifiers & MOD_POLLS)
			rk_warp_polled(warp, hosts[lane], hosts[lane][0]);
		for (size_t i = 0; i < op->result_count; i++)
			rk_set(warp, op->results[i], lane,
			       rk_extend(rk_load(hosts[lane] + i * size, size), op->type));
	}
}

void rk_run_store(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	size_t size = rk_bits_of(op) / 8;
	uint8_t *hosts[LANES];

	if (!rk_translate_all(hosts, warp, op, mask, size * (op->source_count - 1), "writes"))
		return;
	FOR_LANES(lane, mask) {
		for (size_t i = 0; i + 1 < op->source_count; i++) {
			uint64_t value = rk_get(warp, op->sources[i + 1], lane);

			memcpy(hosts[lane] + i * size, &value, size);
		}
	}
}

static void run_nothing(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
}

/* What follows may tell the host something, which could not be taken back. */
static void run_system_fence(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	rk_claim_order(warp);
}

#define CACHE_HINTS                                                                       \
	"ca cg cs lu cv wb wt nc L1::evict_normal L1::evict_unchanged L1::evict_first "   \
	"L1::evict_last L1::no_allocate L2::evict_normal L2::evict_first L2::evict_last " \
	"L2::64B L2::128B L2::256B "
#define ACCESS SPACES SCOPES CACHE_HINTS "v2 v4 weak volatile relaxed acquire release mmio"
#define STORED (BYTES | BITS | INTEGERS | FLOATS)

const struct rk_form rk_memory_forms[] = {
	{"ld", ACCESS, STORED, "T=a", NULL, rk_run_load},
	{"ldu", ACCESS, STORED, "T=a", NULL, rk_run_load},
	{"st", ACCESS, STORED, "=aT", NULL, rk_run_store},
	{"membar.sys", "", NO_TYPE, "=", NULL, run_system_fence},
	{"fence.sys", "sc acq_rel acquire release", NO_TYPE, "=", NULL, run_system_fence,
	 .min_arch = 70},
	{"membar", "cta gl", NO_TYPE, "=", NULL, run_nothing},
	{"fence", SCOPES "sc acq_rel acquire release", NO_TYPE, "=", NULL, run_nothing,
	 .min_arch = 70},
	{"prefetch", SPACES CACHE_HINTS "L1 L2", NO_TYPE, "=a", NULL, run_nothing},
	{"prefetchu", "L1", NO_TYPE, "=a", NULL, run_nothing},
	{"griddepcontrol", "launch_dependents wait", NO_TYPE, "=", NULL, run_nothing,
	 .min_arch = 90},
	{0},
};
