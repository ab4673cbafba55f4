/* Branches, calls and the end of a thread. */
#include "cpu/exec/form.h"
#include "cpu/inspect/hooks.h"

#include <inttypes.h>

void rk_run_branch(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	rk_warp_jump(warp, mask, op->target);
}

size_t rk_target_count(const struct rk_op *op)
{
	return op->run == rk_run_branch_table ? op->target : op->run == rk_run_branch;
}

uint32_t *rk_targets_of(struct rk_op *op)
{
	return op->run == rk_run_branch_table ? op->targets : &op->target;
}

void rk_run_branch_table(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	FOR_LANES(lane, mask) {
		uint32_t index = rk_get(warp, op->sources[0], lane);

		if (index >= op->target) {
			rk_fault(warp, op, lane, RK_GRID_BAD_CALL, "takes branch %u of %u", index,
				 op->target);
			return;
		}
		rk_warp_jump(warp, 1U << lane, op->targets[index]);
	}
}

static const struct rk_routine *routine_at(const struct rk_program *program, uint64_t address)
{
	for (size_t i = 1; i < program->routine_count; i++)
		if (program->routines[i].address == address && program->routines[i].frame_bytes)
			return &program->routines[i];
	return NULL;
}

/* Copies a routine's registers to or from its frame, if it may already be running. */
static void exchange_registers(struct rk_warp *warp, unsigned lane,
			       const struct rk_routine *routine, bool save)
{
	uint8_t *saved = rk_frame(warp, lane, routine->saved_offset);

	if (!warp->grid->program->reentrant)
		return;
	RK_EACH(row, &routine->rows) {
		uint64_t value = rk_get(warp, *row, lane);

		if (save)
			memcpy(saved, &value, sizeof value);
		else
			rk_set(warp, *row, lane, rk_load(saved, sizeof value));
		saved += sizeof value;
	}
}

static void copy_slot(struct rk_warp *warp, uint8_t *to_frame, struct rk_slot to,
		      const uint8_t *from_frame, struct rk_slot from)
{
	size_t size = RK_MIN(to.size, from.size);

	memcpy(to_frame + to.offset, from_frame + from.offset, size);
	if (warp->grid->inspector)
		rk_inspect_frame_copy(warp, to_frame + to.offset, from_frame + from.offset, size);
}

static bool enter(struct rk_warp *warp, const struct rk_op *op, unsigned lane,
		  const struct rk_routine *callee)
{
	const struct rk_program *program = warp->grid->program;
	const struct rk_call_site *site = op->call;
	uint64_t base = rk_get(warp, program->frame, lane) + site->caller->frame_bytes;
	const uint8_t *old_frame = rk_frame(warp, lane, 0);
	uint32_t header[] = {op - program->ops.items, callee - program->routines};
	uint8_t *frame;

	if (base + callee->frame_bytes > program->local_bytes) {
		rk_fault(warp, op, lane, RK_GRID_BAD_ADDRESS, "overflows its stack of %u bytes",
			 program->local_bytes);
		return false;
	}
	rk_extend_stack(warp, base + callee->frame_bytes);
	rk_set(warp, program->frame, lane, base);
	frame = rk_frame(warp, lane, 0);
	memcpy(frame, header, sizeof header);
	for (size_t i = 0; i < RK_MIN(site->arg_count, callee->params.count); i++)
		copy_slot(warp, frame, callee->params.items[i], old_frame, site->args[i]);
	exchange_registers(warp, lane, callee, true);
	rk_warp_send(warp, 1U << lane, callee->entry);
	return true;
}

void rk_run_call(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	FOR_LANES(lane, mask) {
		const struct rk_routine *callee = op->call->callee;
		uint64_t address = callee ? 0 : rk_get(warp, op->sources[0], lane);

		if (!callee && !(callee = routine_at(warp->grid->program, address))) {
			rk_fault(warp, op, lane, RK_GRID_BAD_CALL,
				 "calls 0x%" PRIx64 ", which is no function of this module",
				 address);
			return;
		}
		if (!enter(warp, op, lane, callee))
			return;
	}
}

/*
 * The frame's header lies in memory that the kernel can overwrite, so it is checked. It must
 * not name the kernel, whose frame has no room for saved registers.
 */
static bool leave(struct rk_warp *warp, unsigned lane)
{
	const struct rk_program *program = warp->grid->program;
	uint64_t base = rk_get(warp, program->frame, lane);
	const uint8_t *frame = rk_frame(warp, lane, 0);
	uint32_t call = rk_load(frame, 4);
	uint32_t routine = rk_load(frame + 4, 4);
	const struct rk_call_site *site;

	if (call >= program->ops.count || program->ops.items[call].run != rk_run_call ||
	    routine == 0 || routine >= program->routine_count ||
	    base + program->routines[routine].frame_bytes > warp->local.span.size)
		return false;
	site = program->ops.items[call].call;
	if (base < site->caller->frame_bytes)
		return false;
	exchange_registers(warp, lane, &program->routines[routine], false);
	rk_set(warp, program->frame, lane, base - site->caller->frame_bytes);
	copy_slot(warp, rk_frame(warp, lane, 0), site->result, frame,
		  program->routines[routine].result);
	rk_warp_send(warp, 1U << lane, call + 1);
	return true;
}

static void run_return(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	rk_warp_use_fuel(warp, mask);
	FOR_LANES(lane, mask) {
		if (!leave(warp, lane)) {
			rk_fault(warp, op, lane, RK_GRID_BAD_CALL, "has overwritten its stack");
			return;
		}
	}
}

void rk_run_exit(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	warp->live &= ~mask;
	warp->active &= ~mask;
	if (warp->gathering)
		rk_release_gathered(warp, false);
	rk_warp_interrupt(warp);
}

static void run_trap(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	rk_fault(warp, op, __builtin_ctz(mask), RK_GRID_TRAP, "traps");
}

static void run_sleep(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	warp->grid->clock += rk_get(warp, op->sources[0], __builtin_ctz(mask)) / LANES;
}

void rk_run_unsupported(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	rk_fault(warp, op, __builtin_ctz(mask), RK_GRID_UNSUPPORTED, "%s", op->lacking);
}

const struct rk_form rk_control_forms[] = {
	{"bra", "uni", NO_TYPE, "=l", NULL, rk_run_branch},
	{"brx.idx", "uni", NO_TYPE, "=uL", NULL, rk_run_branch_table},
	{"ret", "uni", NO_TYPE, "=", NULL, run_return},
	{"exit", "", NO_TYPE, "=", NULL, rk_run_exit},
	{"trap", "", NO_TYPE, "=", NULL, run_trap},
	{"brkpt", "", NO_TYPE, "=", NULL, run_trap},
	{"nanosleep", "", TYPE(U32), "=t", NULL, run_sleep, .min_arch = 70},
	{0},
};
