/* Instructions that only steer caches and ordering, or wait for what is done already. */
#include "cpu/exec/form.h"

static void run_nothing(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
}

/* The decoder drops a policy wherever it is used, so any value will do. */
static uint64_t no_policy(const struct rk_op *op, const uint64_t *in)
{
	return 0;
}

#define PRIORITIES "L2::evict_last L2::evict_normal L2::evict_first L2::evict_unchanged "

const struct rk_form rk_hint_forms[] = {
	{"createpolicy.fractional", PRIORITIES, TYPE(B64), "t=?f", no_policy, .min_arch = 80},
	{"createpolicy.range", PRIORITIES "global", TYPE(B64), "t=auu", no_policy, .min_arch = 80},
	{"createpolicy.cvt.L2", "", TYPE(B64), "t=t", no_policy, .min_arch = 80},
	{"applypriority.L2::evict_normal", "global", NO_TYPE, "=au", NULL, run_nothing,
	 .min_arch = 80},
	{"discard.L2", "global", NO_TYPE, "=au", NULL, run_nothing, .min_arch = 80},
	{"membar.proxy.alias", "", NO_TYPE, "=", NULL, run_nothing},
	{"fence.proxy.alias", "", NO_TYPE, "=", NULL, run_nothing, .min_arch = 70},
	{"fence.proxy.async", "global shared::cta shared::cluster", NO_TYPE, "=", NULL, run_nothing,
	 .min_arch = 90},
	{"fence.mbarrier_init.release.cluster", "", NO_TYPE, "=", NULL, run_nothing,
	 .min_arch = 90},
	{"cp.async.bulk.prefetch.L2.global", "", NO_TYPE, "=au", NULL, run_nothing, .min_arch = 90},
	{"cp.async.bulk.commit_group", "", NO_TYPE, "=", NULL, run_nothing, .min_arch = 90},
	{"cp.async.bulk.wait_group", "read", NO_TYPE, "=u", NULL, run_nothing, .min_arch = 90},
	{"setmaxnreg.sync.aligned", "inc dec", TYPE(U32), "=t", NULL, run_nothing, .min_arch = 90},
	{0},
};
