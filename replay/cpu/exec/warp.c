/*
 * Runs a warp. Each lane has its own program counter, and the lanes with the lowest one run first.
 * Since layout.c puts every join after the paths that lead to it, lanes meet again at the first
 * instruction that they have in common.
 */
#include "cpu/exec/machine.h"
#include "cpu/inspect/hooks.h"

#include <stdarg.h>
#include <stdio.h>

#define FUEL 4096
/* A loop that sees the same values this often is waiting for another thread. */
#define SPIN_POLLS 2
/* After so many turns in one loop, the warp's other lanes run too, in case it waits for them. */
#define PATIENT_TURNS 256

static void park(struct rk_warp *warp, rk_mask lanes, uint32_t pc)
{
	struct rk_group *groups = warp->parked;
	unsigned at = warp->parked_count;

	while (at && groups[at - 1].pc < pc)
		at--;
	if (at && groups[at - 1].pc == pc) {
		groups[at - 1].lanes |= lanes;
		return;
	}
	for (struct rk_group moved = {pc, lanes}; at <= warp->parked_count; at++) {
		struct rk_group next = groups[at];

		groups[at] = moved;
		moved = next;
	}
	warp->parked_count++;
}

/* The last of the first `count` groups that has one of these lanes, or -1. */
static int lowest_with(const struct rk_warp *warp, rk_mask lanes, int count)
{
	while (count-- > 0 && !(warp->parked[count].lanes & lanes))
		continue;
	return count;
}

static inline void activate(struct rk_warp *warp, int group, rk_mask lanes)
{
	struct rk_group *groups = warp->parked;

	warp->pc = groups[group].pc;
	warp->active = groups[group].lanes & lanes;
	groups[group].lanes &= ~lanes;
	if (!groups[group].lanes && --warp->parked_count > (unsigned)group)
		memmove(&groups[group], &groups[group + 1],
			(warp->parked_count - group) * sizeof *groups);
}

/* The decoder puts a barrier with the same line before an instruction that needs all its lanes. */
static bool needs_company(const struct rk_warp *warp, uint32_t pc)
{
	const struct rk_op *op = &warp->grid->program->ops.items[pc];

	return pc && !op->straight && op[-1].gather && op[-1].line == op->line;
}

/* With lanes=apart, the first lane that can runs alone until it has to wait. */
static void choose_one_lane(struct rk_warp *warp, rk_mask ready)
{
	bool descends = warp->grid->switches->order == RK_ORDER_DESCENDING;
	rk_mask lane = 1U << (descends ? LANES - 1 - __builtin_clz(ready) : __builtin_ctz(ready));
	int group = lowest_with(warp, lane, (int)warp->parked_count);
	bool is_alone = !needs_company(warp, warp->parked[group].pc);

	warp->rejoin = is_alone ? UINT32_MAX : 0;
	activate(warp, group, is_alone ? lane : ready);
}

/* Chooses the active lanes. False when none can run. */
static bool schedule(struct rk_warp *warp)
{
	rk_mask ready = warp->live & ~(warp->at_barrier | warp->gathering | warp->yielded);
	int lowest;
	int next;

	if (!ready)
		return false;
	if (warp->grid->lanes_apart) {
		choose_one_lane(warp, ready);
		return true;
	}
	lowest = lowest_with(warp, ready, (int)warp->parked_count);
	next = lowest_with(warp, ready, lowest);
	warp->rejoin = next < 0 ? UINT32_MAX : warp->parked[next].pc;
	activate(warp, lowest, ready);
	return true;
}

const struct rk_op *rk_warp_last_op(const struct rk_warp *warp, unsigned lane)
{
	int group = lowest_with(warp, 1U << lane, (int)warp->parked_count);

	return &warp->grid->program->ops.items[warp->parked[group].pc - 1];
}

INLINE void run_ops(struct rk_warp *warp, const struct rk_op *op, const struct rk_op *last)
{
	for (; op <= last; op++) {
		rk_mask mask = warp->active;

		if (op->guard)
			mask &= rk_pred(warp, op->guard);
		if (mask)
			op->run(warp, op, mask);
	}
}

/* Lanes can only join or leave at the end of a straight run of ops, so only there do we look. */
static void run_active(struct rk_warp *warp)
{
	const struct rk_op *ops = warp->grid->program->ops.items;
	struct rk_grid *grid = warp->grid;

	do {
		const struct rk_op *op = &ops[warp->pc];
		const struct rk_op *last = op + op->straight;

		warp->pc += op->straight + 1;
		grid->clock += op->straight + 1;
		if (__builtin_expect(grid->inspector != NULL, false))
			rk_inspect_ops(warp, op, last);
		else
			run_ops(warp, op, last);
	} while (warp->pc < warp->rejoin);
	if (warp->active)
		park(warp, warp->active, warp->pc);
}

void rk_warp_run(struct rk_warp *warp)
{
	if (warp->atomic_granted) {
		warp->pause = PAUSE_NONE;
		schedule(warp);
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
	warp->block->saw_news |= !warp->same_polls;
	warp->last_polled = warp->polled;
	warp->polled = 0;
	return warp->same_polls >= SPIN_POLLS;
}

static void yield(struct rk_warp *warp, rk_mask lanes)
{
	warp->yielded |= warp->grid->lockstep ? warp->live : lanes;
	warp->fuel = FUEL;
	rk_warp_interrupt(warp);
}

static void end_turn(struct rk_warp *warp, rk_mask lanes)
{
	if (++warp->long_turns % PATIENT_TURNS == 0) {
		yield(warp, lanes);
	} else {
		warp->pause = PAUSE_TIME_UP;
		rk_warp_interrupt(warp);
	}
}

void rk_warp_use_fuel(struct rk_warp *warp, rk_mask lanes)
{
	if (--warp->fuel == 0)
		end_turn(warp, lanes);
}

/* A loop is where one thread can keep the others from running. */
static void go_round(struct rk_warp *warp, rk_mask lanes)
{
	if (is_spinning(warp))
		yield(warp, lanes);
	else
		rk_warp_use_fuel(warp, lanes);
}

void rk_warp_send(struct rk_warp *warp, rk_mask lanes, uint32_t target)
{
	if (lanes == warp->active) {
		warp->pc = target;
		return;
	}
	park(warp, lanes, target);
	warp->active &= ~lanes;
	warp->rejoin = RK_MIN(warp->rejoin, target);
}

void rk_warp_jump(struct rk_warp *warp, rk_mask lanes, uint32_t target)
{
	if (target < warp->pc)
		go_round(warp, lanes);
	rk_warp_send(warp, lanes, target);
}

static void halt(struct rk_warp *warp, enum rk_grid_state state)
{
	rk_warp_interrupt(warp);
	warp->active = 0;
	if (warp->grid->state == RK_GRID_RUNNING)
		warp->grid->state = state;
}

bool rk_claim_order(struct rk_warp *warp)
{
	warp->grid->needs_order = true;
	if (warp->grid->logbook)
		halt(warp, RK_GRID_UNSUPPORTED);
	return !warp->grid->logbook;
}

void rk_fault(struct rk_warp *warp, const struct rk_op *op, unsigned lane, enum rk_grid_state state,
	      const char *format, ...)
{
	struct rk_grid *grid = warp->grid;
	const uint32_t *block = warp->block->id;
	char what[RK_MESSAGE_SIZE];
	uint32_t thread[3];
	bool is_first = grid->state == RK_GRID_RUNNING;
	va_list args;

	halt(warp, state);
	if (!is_first)
		return;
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
