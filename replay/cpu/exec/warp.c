/*
 * Runs a warp. Each lane has its own program counter, and the lanes with the lowest one run first.
 * Since layout.c puts every join after the paths that lead to it, lanes meet again at the first
 * instruction that they have in common.
 */
#include "cpu/exec/machine.h"

#include <stdarg.h>
#include <stdio.h>

#define FUEL 4096
/* A loop that sees the same values this often is waiting for another thread. */
#define SPIN_POLLS 2
/* After so many turns in one loop, the warp's other lanes run too, in case it waits for them. */
#define PATIENT_TURNS 256

static void park(struct rk_warp *warp, rk_mask lanes, uint32_t pc)
{
	FOR_ALL_LANES(lane)
		warp->lane_pcs[lane] = lanes >> lane & 1 ? pc : warp->lane_pcs[lane];
}

/* Chooses the active lanes. False when none can run. */
VECTORIZED static bool schedule(struct rk_warp *warp)
{
	rk_mask ready = warp->live & ~(warp->at_barrier | warp->gathering | warp->yielded);
	uint32_t pcs[LANES];
	uint32_t lowest = UINT32_MAX;
	uint32_t next = UINT32_MAX;
	rk_mask active = 0;

	if (!ready)
		return false;
	FOR_ALL_LANES(lane) {
		pcs[lane] = warp->lane_pcs[lane] | ((ready >> lane & 1) - 1);
		lowest = RK_MIN(lowest, pcs[lane]);
	}
	FOR_ALL_LANES(lane) {
		uint32_t is_lowest = pcs[lane] == lowest;

		active |= is_lowest << lane;
		next = RK_MIN(next, pcs[lane] | -is_lowest);
	}
	warp->pc = lowest;
	warp->active = active;
	warp->rejoin = next;
	return true;
}

static void run_active(struct rk_warp *warp)
{
	const struct rk_op *ops = warp->grid->program->ops.items;
	struct rk_grid *grid = warp->grid;

	do {
		const struct rk_op *op = &ops[warp->pc++];
		rk_mask mask = op->guard ? warp->active & rk_pred(warp, op->guard) : warp->active;

		grid->clock++;
		if (mask)
			op->run(warp, op, mask);
	} while (warp->pc < warp->rejoin);
	park(warp, warp->active, warp->pc);
}

void rk_warp_run(struct rk_warp *warp)
{
	if (warp->atomic_granted) {
		warp->pause = PAUSE_NONE;
		rk_warp_interrupt(warp);
		run_active(warp);
		warp->atomic_granted = false;
		return;
	}
	warp->pause = PAUSE_NONE;
	warp->yielded = 0;
	warp->fuel = FUEL;
	while (!warp->pause && warp->grid->state == RK_GRID_RUNNING && schedule(warp))
		run_active(warp);
	if (warp->yielded && !warp->pause)
		warp->pause = PAUSE_SPINNING;
}

static bool is_spinning(struct rk_warp *warp)
{
	if (!warp->polled)
		return false;
	warp->same_polls = warp->polled == warp->last_polled ? warp->same_polls + 1 : 0;
	warp->last_polled = warp->polled;
	warp->polled = 0;
	return warp->same_polls >= SPIN_POLLS;
}

/* A loop is where one thread can keep the others from running. */
static void go_round(struct rk_warp *warp, rk_mask lanes)
{
	bool time_up = --warp->fuel == 0;

	if (is_spinning(warp) || (time_up && ++warp->long_turns % PATIENT_TURNS == 0)) {
		warp->yielded |= warp->grid->lockstep ? warp->live : lanes;
		warp->fuel = FUEL;
		rk_warp_interrupt(warp);
	} else if (time_up) {
		warp->pause = PAUSE_TIME_UP;
		rk_warp_interrupt(warp);
	}
}

void rk_warp_jump(struct rk_warp *warp, rk_mask lanes, uint32_t target)
{
	if (target < warp->pc)
		go_round(warp, lanes);
	if (lanes == warp->active) {
		warp->pc = target;
		return;
	}
	park(warp, lanes, target);
	warp->active &= ~lanes;
	warp->rejoin = RK_MIN(warp->rejoin, target);
}

void rk_fault(struct rk_warp *warp, const struct rk_op *op, unsigned lane, enum rk_grid_state state,
	      const char *format, ...)
{
	struct rk_grid *grid = warp->grid;
	const uint32_t *block = warp->block->id;
	char what[RK_MESSAGE_SIZE];
	uint32_t thread[3];
	va_list args;

	rk_warp_interrupt(warp);
	if (grid->state != RK_GRID_RUNNING)
		return;
	grid->state = state;
	va_start(args, format);
	vsnprintf(what, sizeof what, format, args);
	va_end(args);
	rk_thread_id(warp, lane, thread);
	if (state == RK_GRID_UNSUPPORTED)
		rk_error_set(&grid->fault, "the CPU device lacks %s (PTX line %u)", what, op->line);
	else
		rk_error_set(&grid->fault,
			     "thread (%u,%u,%u) of block (%u,%u,%u) %s (%s, PTX line %u)",
			     thread[0], thread[1], thread[2], block[0], block[1], block[2], what,
			     op->opcode, op->line);
}
