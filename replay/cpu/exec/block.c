/* Runs the warps of one block, each until it has to wait. */
#include "cpu/exec/machine.h"

#define ROW_ALIGNMENT 64
/* Barriers that a block may pass before other work gets a turn. */
#define PASSES_PER_TURN 1024

static void *new_memory(size_t size)
{
	size_t padded = rk_round_up(size + 1, ROW_ALIGNMENT);
	void *memory = aligned_alloc(ROW_ALIGNMENT, padded);

	return memory ? memset(memory, 0, padded) : NULL;
}

static void set_specials(uint8_t *registers, const struct rk_warp *warp, bool per_block)
{
	RK_EACH(row, &warp->grid->program->specials) {
		const struct rk_special *special = row->special;
		uint32_t *values = (uint32_t *)(registers + (row->ref & REF_OFFSET));
		uint32_t first;

		if (special->per_block != per_block)
			continue;
		first = special->value(warp, 0, special->which);
		FOR_ALL_LANES(lane)
			values[lane] =
				per_block ? first : special->value(warp, lane, special->which);
	}
}

static bool equip_warp(struct rk_block *block, unsigned index)
{
	const struct rk_program *program = block->grid->program;
	struct rk_warp *warp = &block->warps[index];

	*warp = (struct rk_warp){
		.registers = new_memory(program->register_bytes),
		.fresh_registers = new_memory(program->register_bytes),
		.constants = program->constants.data,
		.local = calloc(LANES, program->local_bytes),
		.grid = block->grid,
		.block = block,
		.index = index,
	};
	if (!warp->registers || !warp->fresh_registers || !warp->local)
		return false;
	set_specials(warp->fresh_registers, warp, false);
	return true;
}

struct rk_block *rk_block_new(struct rk_grid *grid)
{
	unsigned count = rk_divide_up(grid->block_threads, LANES);
	struct rk_block *block = calloc(1, sizeof *block + count * sizeof block->warps[0]);
	bool complete;

	if (!block)
		return NULL;
	block->grid = grid;
	block->warp_count = count;
	complete = (block->shared = new_memory(grid->shared_bytes));
	for (unsigned i = 0; complete && i < count; i++)
		complete = equip_warp(block, i);
	if (complete)
		return block;
	rk_block_free(block);
	return NULL;
}

void rk_block_free(struct rk_block *block)
{
	if (!block)
		return;
	for (unsigned i = 0; i < block->warp_count; i++) {
		free(block->warps[i].registers);
		free(block->warps[i].fresh_registers);
		free(block->warps[i].local);
	}
	free(block->shared);
	free(block);
}

static void split(uint64_t number, const uint32_t shape[3], uint32_t id[3])
{
	id[0] = number % shape[0];
	id[1] = number / shape[0] % shape[1];
	id[2] = number / shape[0] / shape[1];
}

void rk_thread_id(const struct rk_warp *warp, unsigned lane, uint32_t id[3])
{
	split(warp->index * LANES + lane, warp->grid->launch.block, id);
}

/* A warp that has ended waits for nothing, so most of its state is as it should be. */
static void start_warp(struct rk_warp *warp)
{
	const struct rk_grid *grid = warp->grid;
	const struct rk_routine *kernel = &grid->program->routines[0];

	memcpy(warp->registers, warp->fresh_registers, grid->program->register_bytes);
	set_specials(warp->registers, warp, true);
	warp->live = rk_low_bits(RK_MIN(grid->block_threads - warp->index * LANES, LANES));
	warp->pause = PAUSE_NONE;
	warp->polled = warp->last_polled = 0;
	FOR_ALL_LANES(lane)
		warp->lane_pcs[lane] = kernel->entry;
	if (kernel->saved_offset > FRAME_HEADER)
		FOR_ALL_LANES(lane)
			rk_fill_fresh(rk_frame(warp, lane, 0), kernel->saved_offset, LOCAL_WINDOW,
				      grid->switches);
}

void rk_block_start(struct rk_block *block, uint64_t number)
{
	struct rk_grid *grid = block->grid;

	block->number = number;
	block->passes = 0;
	split(number, grid->launch.grid, block->id);
	if (block->barriers_in_use)
		memset(block->barriers, 0, sizeof block->barriers);
	block->barriers_in_use = 0;
	memcpy(block->shared, grid->fresh_shared, grid->shared_bytes);
	for (unsigned i = 0; i < block->warp_count; i++)
		start_warp(&block->warps[i]);
}

/* Gives each warp a turn. Returns a bit for each enum rk_pause of a warp that is still alive. */
static unsigned run_warps(struct rk_block *block)
{
	struct rk_permutation order = rk_permutation(block->grid->switches, block->warp_count,
						     rk_mix(block->number, block->passes++));
	unsigned pauses = 0;

	for (unsigned i = 0; i < block->warp_count; i++) {
		struct rk_warp *warp = &block->warps[rk_permuted(order, i)];

		if (warp->live && warp->pause != PAUSE_AT_ATOMIC)
			rk_warp_run(warp);
		if (warp->live)
			pauses |= 1U << warp->pause;
	}
	return pauses;
}

/* A member mask that names a lane which never comes is a bug, but GPUs mostly let it pass. */
static bool force_gathered(struct rk_block *block)
{
	bool released = false;

	for (unsigned i = 0; i < block->warp_count; i++)
		released |= rk_release_gathered(&block->warps[i], true);
	return released;
}

static void report_deadlock(struct rk_block *block)
{
	for (unsigned i = 0; i < block->warp_count; i++) {
		struct rk_warp *warp = &block->warps[i];

		FOR_LANES(lane, warp->at_barrier)
			rk_fault(warp, warp->waits_at[lane], lane, RK_GRID_DEADLOCK,
				 "waits at a barrier that the other threads never reach");
	}
}

enum rk_block_state rk_block_run(struct rk_block *block)
{
	for (unsigned pass = 0; pass < PASSES_PER_TURN; pass++) {
		unsigned pauses = run_warps(block);

		if (!pauses || block->grid->state != RK_GRID_RUNNING)
			return BLOCK_DONE;
		if (rk_release_barriers(block))
			continue;
		if (pauses & 1U << PAUSE_TIME_UP)
			return BLOCK_BUSY;
		if (pauses != 1U << PAUSE_NONE)
			return BLOCK_WAITING;
		if (!force_gathered(block))
			report_deadlock(block);
	}
	return BLOCK_BUSY;
}

bool rk_block_run_atomics(struct rk_block *block)
{
	bool ran = false;

	for (unsigned i = 0; i < block->warp_count; i++) {
		struct rk_warp *warp = &block->warps[i];

		if (warp->pause != PAUSE_AT_ATOMIC)
			continue;
		warp->atomic_granted = true;
		rk_warp_run(warp);
		ran = true;
	}
	return ran;
}
