/* Special registers. */
#include "cpu/exec/machine.h"

static uint32_t thread_id(const struct rk_warp *warp, unsigned lane, unsigned axis)
{
	const uint32_t *shape = warp->grid->launch.block;
	uint32_t id[3];

	if (shape[0] == warp->grid->block_threads)
		return axis == 0 ? warp->index * LANES + lane : 0;
	rk_thread_id(warp, lane, id);
	return id[axis];
}

static uint32_t block_shape(const struct rk_warp *warp, unsigned lane, unsigned axis)
{
	return warp->grid->launch.block[axis];
}

static uint32_t block_id(const struct rk_warp *warp, unsigned lane, unsigned axis)
{
	return warp->block->id[axis];
}

static uint32_t grid_shape(const struct rk_warp *warp, unsigned lane, unsigned axis)
{
	return warp->grid->launch.grid[axis];
}

static uint32_t lane_id(const struct rk_warp *warp, unsigned lane, unsigned unused)
{
	return lane;
}

static uint32_t lane_mask(const struct rk_warp *warp, unsigned lane, unsigned outcomes)
{
	rk_mask own = 1U << lane;

	return (outcomes & IS_LESS ? own - 1 : 0) | (outcomes & IS_EQUAL ? own : 0) |
	       (outcomes & IS_GREATER ? ~(own | (own - 1)) : 0);
}

static uint32_t warp_id(const struct rk_warp *warp, unsigned lane, unsigned unused)
{
	return warp->index;
}

static uint32_t warps_per_sm(const struct rk_warp *warp, unsigned lane, unsigned unused)
{
	return warp->grid->launch.device->profile->threads_per_sm / LANES;
}

static uint32_t sm_id(const struct rk_warp *warp, unsigned lane, unsigned unused)
{
	const struct rk_switches *switches = warp->grid->switches;

	return (warp->block->number + switches->seed) % switches->sms;
}

static uint32_t sm_count(const struct rk_warp *warp, unsigned lane, unsigned unused)
{
	return warp->grid->switches->sms;
}

static uint32_t dynamic_shared(const struct rk_warp *warp, unsigned lane, unsigned unused)
{
	return warp->grid->launch.dynamic_shared;
}

static uint32_t total_shared(const struct rk_warp *warp, unsigned lane, unsigned unused)
{
	return warp->grid->shared_bytes;
}

/* Cooperative groups find the memory for a grid-wide barrier here. */
static uint32_t workspace(const struct rk_warp *warp, unsigned lane, unsigned shift)
{
	return warp->grid->launch.sync_workspace >> shift;
}

static const struct rk_special specials[] = {
	{"%tid.x", thread_id, 0, ON_THREAD},
	{"%tid.y", thread_id, 1, ON_THREAD},
	{"%tid.z", thread_id, 2, ON_THREAD},
	{"%ntid.x", block_shape, 0},
	{"%ntid.y", block_shape, 1},
	{"%ntid.z", block_shape, 2},
	{"%ctaid.x", block_id, 0, ON_BLOCK},
	{"%ctaid.y", block_id, 1, ON_BLOCK},
	{"%ctaid.z", block_id, 2, ON_BLOCK},
	{"%nctaid.x", grid_shape, 0},
	{"%nctaid.y", grid_shape, 1},
	{"%nctaid.z", grid_shape, 2},
	{"%laneid", lane_id, 0, ON_THREAD},
	{"%lanemask_eq", lane_mask, IS_EQUAL, ON_THREAD},
	{"%lanemask_lt", lane_mask, IS_LESS, ON_THREAD},
	{"%lanemask_le", lane_mask, IS_LESS | IS_EQUAL, ON_THREAD},
	{"%lanemask_gt", lane_mask, IS_GREATER, ON_THREAD},
	{"%lanemask_ge", lane_mask, IS_GREATER | IS_EQUAL, ON_THREAD},
	{"%warpid", warp_id, 0, ON_THREAD},
	{"%nwarpid", warps_per_sm},
	{"%smid", sm_id, 0, ON_BLOCK},
	{"%nsmid", sm_count},
	{"%dynamic_smem_size", dynamic_shared},
	{"%total_smem_size", total_shared},
	{"%envreg1", workspace, 32},
	{"%envreg2", workspace, 0},
};

const struct rk_special *rk_special_named(const char *name)
{
	for (size_t i = 0; i < RK_COUNT(specials); i++)
		if (rk_streq(specials[i].name, name))
			return &specials[i];
	return NULL;
}

/* An instruction takes as many ticks as it has lanes, give or take a few under a seed. */
static void read_clock(struct rk_warp *warp, const struct rk_op *op, rk_mask mask, unsigned shift)
{
	uint64_t seed = warp->grid->switches->seed;
	uint64_t ticks;

	if (!rk_claim_order(warp))
		return;
	if (seed)
		warp->grid->clock += rk_mix(seed, warp->grid->clock) % 8;
	ticks = warp->grid->clock * LANES;
	FOR_LANES(lane, mask)
		rk_set(warp, op->results[0], lane, ticks >> shift);
}

static void run_clock(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	read_clock(warp, op, mask, 0);
}

static void run_clock_high(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	read_clock(warp, op, mask, 32);
}

rk_run_fn *rk_clock_named(const char *name)
{
	if (!rk_starts_with(name, "%clock") && !rk_starts_with(name, "%globaltimer"))
		return NULL;
	return rk_ends_with(name, "_hi") ? run_clock_high : run_clock;
}
