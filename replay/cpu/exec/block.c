/* Runs the warps of one block, each until it has to wait. */
#include "cpu/exec/machine.h"
#include "cpu/inspect/hooks.h"

#define ROW_ALIGNMENT 64
/* Barriers that a block may pass before other work gets a turn. */
#define PASSES_PER_TURN 1024
/* A block that is busy for so many turns may be waiting in a way that we do not recognize. */
#define PATIENT_TURNS 256

void *rk_new_rows(size_t size)
{
	size_t padded = rk_round_up(size + 1, ROW_ALIGNMENT);
	void *memory = aligned_alloc(ROW_ALIGNMENT, padded);

	return memory ? memset(memory, 0, padded) : NULL;
}

static void set_special(struct rk_warp *warp, const struct rk_special_row *row)
{
	const struct rk_special *special = row->special;
	uint32_t *values = rk_row(warp, row->ref);
	uint32_t first = special->value(warp, 0, special->which);

	if (special->dependence == ON_THREAD)
		FOR_ALL_LANES(lane)
			values[lane] = special->value(warp, lane, special->which);
	else
		FOR_ALL_LANES(lane)
			values[lane] = first;
}

/* Computes all that has just this dependence. Unless it is on the thread, one warp does for all. */
static void set_up(struct rk_warp *warp, enum rk_dependence dependence)
{
	const struct rk_program *program = warp->grid->program;

	RK_EACH(row, &program->specials)
		if (row->special->dependence == dependence)
			set_special(warp, row);
	RK_EACH(op, &program->setups[dependence])
		(warp->grid->inspector ? rk_inspect_setup : op->run)(warp, op, ALL_LANES);
}

static bool equip_warp(struct rk_block *block, unsigned index)
{
	const struct rk_program *program = block->grid->program;
	struct rk_warp *warp = &block->warps[index];

	warp->registers = rk_new_rows(program->register_bytes);
	warp->constants = block->constants;
	warp->grid = block->grid;
	warp->block = block;
	warp->index = index;
	warp->local = (struct rk_region){{LOCAL_WINDOW, 0, calloc(LANES, program->local_bytes)},
					 program->local_bytes};
	warp->held_copies = program->holds_copies ? rk_held_copies_new() : NULL;
	if (!warp->registers || !warp->local.span.host ||
	    (program->holds_copies && !warp->held_copies))
		return false;
	if (index == 0)
		set_up(warp, ON_LAUNCH);
	set_up(warp, ON_THREAD);
	return true;
}

static bool equip(struct rk_block *block)
{
	const struct rk_buf *constants = &block->grid->program->constants;
	uint32_t shared_bytes = block->grid->shared_bytes;

	block->shared.span =
		(struct rk_span){SHARED_WINDOW, shared_bytes, rk_new_rows(shared_bytes)};
	block->constants = rk_new_rows(constants->size);
	if (!block->shared.span.host || !block->constants)
		return false;
	if (constants->size)
		memcpy(block->constants, constants->data, constants->size);
	for (unsigned i = 0; i < block->warp_count; i++)
		if (!equip_warp(block, i))
			return false;
	return true;
}

struct rk_block *rk_block_new(struct rk_grid *grid)
{
	unsigned count = rk_divide_up(grid->block_threads, LANES);
	struct rk_block *block = calloc(1, sizeof *block + count * sizeof block->warps[0]);

	if (!block)
		return NULL;
	block->grid = grid;
	block->warp_count = count;
	if ((!grid->inspector || rk_inspect_new_block(block)) && equip(block))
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
		free(block->warps[i].local.span.host);
		free(block->warps[i].held_copies);
	}
	free(block->shared.span.host);
	free(block->constants);
	rk_inspected_block_free(block->inspected);
	free(block);
}

void rk_split_number(uint64_t number, const uint32_t shape[3], uint32_t id[3])
{
	id[0] = number % shape[0];
	id[1] = number / shape[0] % shape[1];
	id[2] = number / shape[0] / shape[1];
}

void rk_thread_id(const struct rk_warp *warp, unsigned lane, uint32_t id[3])
{
	rk_split_number(warp->index * LANES + lane, warp->grid->launch.block, id);
}

/* Nothing that a block sees may depend on which blocks ran before it on the same core. */
static void clear_registers(struct rk_warp *warp)
{
	const struct rk_program *program = warp->grid->program;

	for (size_t i = 0; i < program->routine_count; i++) {
		const struct rk_routine *routine = &program->routines[i];

		memset(warp->registers + routine->first_row, 0,
		       routine->end_of_rows - routine->first_row);
	}
	if (program->routine_count > 1)
		memset(rk_row(warp, program->frame), 0, rk_row_bytes(program->frame));
	if (warp->held_copies)
		rk_held_copies_clear(warp->held_copies);
	*(rk_mask *)rk_row(warp, program->carry) = 0;
}

void rk_extend_stack(struct rk_warp *warp, uint64_t size)
{
	struct rk_span *stack = &warp->local.span;
	uint8_t *fresh = stack->host + stack->size;

	if (size <= stack->size)
		return;
	rk_fill_fresh(fresh, size - stack->size, LOCAL_WINDOW + stack->size, warp->grid->switches);
	for (size_t lane = 1; lane < LANES; lane++)
		memcpy(fresh + lane * warp->local.lane_stride, fresh, size - stack->size);
	stack->size = size;
}

/* A warp that has ended waits for nothing, so most of its state is as it should be. */
static void start_warp(struct rk_warp *warp)
{
	const struct rk_grid *grid = warp->grid;
	const struct rk_routine *kernel = &grid->program->routines[0];

	clear_registers(warp);
	warp->live = rk_low_bits(RK_MIN(grid->block_threads - warp->index * LANES, LANES));
	warp->pause = PAUSE_NONE;
	warp->polled = warp->last_polled = 0;
	warp->long_turns = 0;
	warp->parked[0] = (struct rk_group){kernel->entry, warp->live};
	warp->parked_count = 1;
	warp->local.span.size = 0;
	if (kernel->saved_offset > FRAME_HEADER)
		rk_extend_stack(warp, kernel->frame_bytes);
}

void rk_block_start(struct rk_block *block, uint64_t number)
{
	struct rk_grid *grid = block->grid;

	block->number = number;
	block->turns = block->passes = block->atomics = 0;
	rk_split_number(number, grid->launch.grid, block->id);
	if (block->barriers_in_use)
		memset(block->barriers, 0, sizeof block->barriers);
	block->barriers_in_use = 0;
	memcpy(block->shared.span.host, grid->fresh_shared, grid->shared_bytes);
	if (grid->inspector)
		rk_inspect_block_start(block);
	set_up(&block->warps[0], ON_BLOCK);
	for (unsigned i = 0; i < block->warp_count; i++)
		start_warp(&block->warps[i]);
}

/* Gives each warp a turn. Returns a bit for each enum rk_pause of a warp that is still alive. */
static unsigned run_warps(struct rk_block *block)
{
	struct rk_permutation order = rk_permutation(block->grid->switches, block->warp_count,
						     rk_mix(block->number, block->passes++));
	uint64_t at = order.first;
	unsigned pauses = 0;

	block->polled_outside = block->saw_news = false;
	for (unsigned i = 0; i < block->warp_count; i++, at = rk_next_permuted(order, at)) {
		struct rk_warp *warp = &block->warps[at];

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
	if (block->grid->inspector)
		rk_inspect_deadlock(block);
	for (unsigned i = 0; i < block->warp_count; i++) {
		struct rk_warp *warp = &block->warps[i];

		FOR_LANES(lane, warp->at_barrier)
			rk_fault(warp, rk_warp_last_op(warp, lane), lane, RK_GRID_DEADLOCK,
				 "waits at a barrier that the other threads never reach");
	}
}

enum rk_block_state rk_block_run(struct rk_block *block)
{
	block->turns++;
	for (unsigned pass = 0; pass < PASSES_PER_TURN; pass++) {
		unsigned pauses = run_warps(block);

		if (!pauses || block->grid->state != RK_GRID_RUNNING)
			return BLOCK_DONE;
		if (rk_release_barriers(block))
			continue;
		if (pauses & 1U << PAUSE_TIME_UP)
			return BLOCK_BUSY;
		if (pauses == 1U << PAUSE_NONE) {
			if (!force_gathered(block))
				report_deadlock(block);
		} else if (pauses & 1U << PAUSE_AT_ATOMIC || block->polled_outside) {
			return BLOCK_WAITING;
		} else if (!block->saw_news) {
			return BLOCK_STALLED;
		}
	}
	return BLOCK_BUSY;
}

bool rk_block_gets_on(const struct rk_block *block, enum rk_block_state state)
{
	return (state == BLOCK_BUSY || state == BLOCK_STALLED) && block->turns % PATIENT_TURNS != 0;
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
