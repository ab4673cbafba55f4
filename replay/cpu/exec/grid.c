/*
 * Runs a grid's blocks, one at a time where that is enough. When a block waits for another, the
 * lowest one that has not started joins it, as it would on a GPU. team.c gives the same results
 * on several cores, where it can.
 *
 * With atomics=rounds, blocks start in batches. All warps of a batch run up to their next atomic,
 * and then the atomics run in ascending order. So `order` moves everything but the atomics.
 */
#include "cpu/exec/team.h"
#include "cpu/inspect/hooks.h"

#define MAX_BLOCKS UINT32_MAX
#define INSTRUCTIONS_PER_RUN 100000
#define WARPS_PER_BATCH 4096
/* Of the registers and stacks of the blocks that run side by side. */
#define MAX_RESIDENT_BYTES (8 * RK_GIB)

static uint64_t common_divisor(uint64_t a, uint64_t b)
{
	while (b) {
		uint64_t rest = a % b;

		a = b;
		b = rest;
	}
	return a;
}

struct rk_permutation rk_permutation(const struct rk_switches *switches, uint64_t count,
				     uint64_t salt)
{
	struct rk_permutation order = {count, 0, 1};
	uint64_t random;

	if (switches->order == RK_ORDER_DESCENDING)
		return (struct rk_permutation){count, count - 1, count - 1};
	if (switches->order == RK_ORDER_ASCENDING || count < 2)
		return order;
	random = rk_mix(switches->seed, salt);
	order.first = (random >> 32) % count;
	order.stride = (uint32_t)random % count;
	while (common_divisor(order.stride, count) != 1)
		order.stride++;
	return order;
}

void rk_fill_fresh(uint8_t *bytes, size_t size, uint64_t address,
		   const struct rk_switches *switches)
{
	uint64_t word = 0;
	size_t at = 0;

	if (switches->fill != RK_FILL_GARBAGE) {
		memset(bytes, switches->fill, size);
		return;
	}
	for (; at + sizeof word <= size; at += sizeof word) {
		word = rk_mix(switches->seed, address + at);
		memcpy(bytes + at, &word, sizeof word);
	}
	word = rk_mix(switches->seed, address + at);
	memcpy(bytes + at, &word, size - at);
}

struct rk_grid *rk_grid_new(const struct rk_exec_launch *launch)
{
	const struct rk_program *program = launch->program;
	uint64_t blocks = (uint64_t)launch->grid[0] * launch->grid[1] * launch->grid[2];
	struct rk_grid *grid = calloc(1, sizeof *grid);

	if (!grid)
		return NULL;
	grid->launch = *launch;
	grid->program = program;
	grid->switches = &launch->device->switches;
	grid->lanes_apart = grid->switches->lanes_apart;
	grid->lockstep = launch->device->profile->arch < 70 && !grid->lanes_apart;
	grid->block_threads = launch->block[0] * launch->block[1] * launch->block[2];
	grid->shared_bytes = launch->dynamic_shared
				     ? program->dynamic_shared_offset + launch->dynamic_shared
				     : program->shared_bytes;
	grid->clock = launch->first_clock;
	grid->order = rk_permutation(grid->switches, RK_MIN(blocks, MAX_BLOCKS), blocks);
	grid->started = calloc(grid->order.count / 8 + 1, 1);
	grid->fresh_shared = malloc(grid->shared_bytes + 1);
	grid->patterns = rk_new_rows(program->pattern_count * sizeof *grid->patterns);
	grid->inspector = launch->inspection ? rk_inspector_new(grid, launch->inspection) : NULL;
	grid->needs_order = launch->inspection;
	if (!grid->started || !grid->fresh_shared || !grid->patterns ||
	    (launch->inspection && !grid->inspector)) {
		rk_grid_free(grid);
		return NULL;
	}
	rk_fill_fresh(grid->fresh_shared, grid->shared_bytes, SHARED_WINDOW, grid->switches);
	if (blocks > MAX_BLOCKS) {
		grid->state = RK_GRID_UNSUPPORTED;
		rk_error_set(&grid->fault, "the CPU device cannot run a grid of so many blocks");
	}
	return grid;
}

static bool has_started(const struct rk_grid *grid, uint64_t number)
{
	return grid->started[number / 8] >> number % 8 & 1;
}

static void mark_started(struct rk_grid *grid, uint64_t number)
{
	grid->started[number / 8] |= 1 << number % 8;
}

static bool admit(struct rk_grid *grid, uint64_t number)
{
	struct rk_block *block = grid->spare ? grid->spare : rk_block_new(grid);

	grid->spare = NULL;
	if (!block || !rk_vec_push(&grid->resident, block)) {
		rk_block_free(block);
		grid->state = RK_GRID_UNSUPPORTED;
		rk_error_set(&grid->fault, "the CPU device has run out of host memory");
		return false;
	}
	mark_started(grid, number);
	rk_block_start(block, number);
	return true;
}

static bool admit_next(struct rk_grid *grid)
{
	while (grid->next_in_order < grid->order.count) {
		uint64_t number = rk_permuted(grid->order, grid->next_in_order++);

		if (!has_started(grid, number))
			return admit(grid, number);
	}
	return false;
}

/* What one block takes of the host's memory, unless it recurses. */
static uint64_t block_bytes(const struct rk_grid *grid)
{
	const struct rk_program *program = grid->program;
	uint64_t stack = program->local_bytes - (program->reentrant ? RECURSION_BYTES : 0);

	return rk_divide_up(grid->block_threads, LANES) *
		       (program->register_bytes + LANES * stack) +
	       program->constants.size;
}

static bool admit_lowest(struct rk_grid *grid)
{
	const struct rk_profile *profile = grid->launch.device->profile;
	uint64_t room =
		(uint64_t)grid->switches->sms *
		RK_MIN(profile->blocks_per_sm, profile->threads_per_sm / grid->block_threads);

	grid->needs_order = true;
	if (grid->resident.count >= room ||
	    grid->resident.count * block_bytes(grid) > MAX_RESIDENT_BYTES)
		return false;
	/* A team does not mark the blocks that it runs. */
	for (; grid->marked < grid->next_in_order; grid->marked++)
		mark_started(grid, rk_permuted(grid->order, grid->marked));
	for (; grid->lowest_unstarted < grid->order.count; grid->lowest_unstarted++)
		if (!has_started(grid, grid->lowest_unstarted))
			return admit(grid, grid->lowest_unstarted);
	return false;
}

static void admit_batch(struct rk_grid *grid)
{
	uint64_t warps = rk_divide_up(grid->block_threads, LANES);

	while (grid->resident.count * warps < WARPS_PER_BATCH && admit_lowest(grid))
		continue;
}

static void retire(struct rk_grid *grid, struct rk_block **slot)
{
	rk_block_free(grid->spare);
	grid->spare = *slot;
	*slot = NULL;
}

/* Gives each resident block a turn. Returns whether any still gets on by itself. */
static bool run_resident(struct rk_grid *grid)
{
	struct rk_permutation order = rk_permutation(grid->switches, grid->resident.count, 0);
	size_t kept = 0;
	bool busy = false;

	for (size_t i = 0; i < order.count; i++) {
		struct rk_block **slot = &grid->resident.items[rk_permuted(order, i)];
		enum rk_block_state state = rk_block_run(*slot);

		grid->progress += state == BLOCK_DONE || state == BLOCK_BUSY;
		busy |= rk_block_gets_on(*slot, state);
		if (state == BLOCK_DONE)
			retire(grid, slot);
	}
	RK_EACH(block, &grid->resident)
		if (*block)
			grid->resident.items[kept++] = *block;
	grid->resident.count = kept;
	return busy;
}

static bool run_atomics(struct rk_grid *grid)
{
	bool ran = false;

	RK_EACH(block, &grid->resident)
		ran |= rk_block_run_atomics(*block);
	return ran;
}

static void take_turn(struct rk_grid *grid)
{
	if (!grid->resident.count && grid->switches->atomics_in_rounds)
		admit_batch(grid);
	if (!grid->resident.count && rk_run_as_team(grid))
		return;
	if (!grid->resident.count && !admit_next(grid)) {
		if (grid->state == RK_GRID_RUNNING)
			grid->state = RK_GRID_DONE;
		return;
	}
	if (run_resident(grid) || !grid->resident.count || run_atomics(grid))
		return;
	/* Doubling keeps a grid-wide barrier from costing a pass for every block. */
	for (size_t wanted = grid->resident.count; wanted && admit_lowest(grid); wanted--)
		continue;
}

enum rk_grid_state rk_grid_run(struct rk_grid *grid)
{
	uint64_t end = grid->clock + INSTRUCTIONS_PER_RUN;

	rk_forget_regions(grid);
	while (grid->state == RK_GRID_RUNNING && grid->clock < end)
		take_turn(grid);
	if (grid->state != RK_GRID_RUNNING)
		rk_grid_end_inspection(grid);
	return grid->state;
}

const char *rk_grid_fault(const struct rk_grid *grid)
{
	return grid->fault.message;
}

uint64_t rk_grid_clock(const struct rk_grid *grid)
{
	return grid->clock;
}

uint64_t rk_grid_progress(const struct rk_grid *grid)
{
	return grid->progress;
}

uint64_t rk_grid_blocks_shared(const struct rk_grid *grid)
{
	return grid->blocks_shared;
}

void rk_grid_end_inspection(struct rk_grid *grid)
{
	rk_inspector_finish(grid->inspector);
	grid->inspector = NULL;
}

void rk_grid_free(struct rk_grid *grid)
{
	if (!grid)
		return;
	rk_grid_end_inspection(grid);
	RK_EACH(block, &grid->resident)
		rk_block_free(*block);
	rk_block_free(grid->spare);
	rk_vec_free(&grid->resident);
	free(grid->started);
	free(grid->fresh_shared);
	free(grid->patterns);
	rk_team_free(grid->team);
	free(grid);
}
