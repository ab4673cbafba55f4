/* Barriers that not all threads of a block come to. */
#include "cpu/inspect/inspector.h"

static const struct rk_site nowhere;

static bool has_count(const struct rk_op *op)
{
	return op->source_count - op->result_count > 1;
}

static bool is_aligned(const struct rk_op *op)
{
	return rk_starts_with(op->opcode, "bar.") || rk_op_has(op, "aligned");
}

void rk_check_arrival(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	unsigned lane = __builtin_ctz(mask);
	unsigned number = rk_get(warp, op->sources[0], lane) % BARRIERS;
	struct rk_inspected_barrier *barrier = &warp->block->inspected->barriers[number];
	struct rk_party party = rk_party_of(warp, op, lane, RK_NO_ACCESS);

	if (has_count(op))
		rk_order_arrive(warp, &barrier->carried);
	else if (barrier->first.op == op || !is_aligned(op))
		return;
	else if (barrier->first.op)
		rk_report(warp->grid->inspector, RK_HAZARD_BARRIER, barrier->first, party, nowhere);
	else
		barrier->first = party;
}

/* What the branches do from a barrier on. */
struct reach {
	size_t loop_end; /* the last op that branches back to it or before it, or 0 */
	bool follows[];	 /* by op: whether forward edges lead there */
};

static bool falls_through(const struct rk_op *op)
{
	return op->guard || !(rk_target_count(op) || op->run == rk_run_exit ||
			      rk_starts_with(op->opcode, "ret"));
}

static void explore(struct reach *reach, const struct rk_program *program, size_t barrier)
{
	reach->follows[barrier] = true;
	for (size_t at = barrier; at < program->ops.count; at++) {
		struct rk_op *op = &program->ops.items[at];

		if (!reach->follows[at])
			continue;
		reach->follows[at + 1] |= falls_through(op);
		for (size_t i = 0; i < rk_target_count(op); i++) {
			size_t target = rk_targets_of(op)[i];

			if (target > at)
				reach->follows[target] = true;
			else if (target <= barrier)
				reach->loop_end = at;
		}
	}
}

static const struct reach *reach_of(struct rk_inspector *inspector, const struct rk_op *barrier)
{
	const struct rk_program *program = inspector->grid->program;
	struct rk_hash key = rk_key(0, barrier - inspector->ops);
	struct reach *reach = rk_map_get_pointer(&inspector->reaches, key);

	if (reach)
		return reach;
	reach = rk_arena_alloc(&inspector->arena, 1, sizeof *reach + program->ops.count + 1);
	if (!rk_succeeds(inspector, reach && rk_map_put_pointer(&inspector->reaches, key, reach)))
		return NULL;
	explore(reach, program, barrier - inspector->ops);
	return reach;
}

/* A thread that returns from within a loop did pass that round's barrier. */
static bool went_around(const struct rk_block *block, const struct rk_op *barrier,
			const struct rk_op *access)
{
	struct rk_inspector *inspector = block->grid->inspector;
	const struct rk_op *passed = block->inspected->last_barrier;
	const struct reach *reach = access > barrier ? reach_of(inspector, barrier) : NULL;
	size_t at = access - inspector->ops;

	if (!reach || !reach->follows[at])
		return false;
	return !passed || passed < barrier || passed > access || at > reach->loop_end;
}

/* Returns those of the lanes that went around. */
static rk_mask check_trail(struct rk_warp *warp, struct rk_party waiter,
			   const struct rk_trail *trail, rk_mask lanes)
{
	rk_mask found = 0;

	FOR_LANES(lane, (trail->latest_lanes | trail->earlier_lanes) & lanes) {
		const struct rk_op *op =
			trail->latest_lanes >> lane & 1 ? trail->latest : trail->earlier[lane];
		struct rk_hazard *hazard;

		if (!went_around(warp->block, waiter.op, op))
			continue;
		found |= 1U << lane;
		hazard = rk_report(warp->grid->inspector, RK_HAZARD_BARRIER, waiter,
				   rk_party_of(warp, op, lane, rk_action_of(op)), nowhere);
		if (hazard)
			hazard->may_be_return = trail == &rk_inspected(warp)->global_stores;
	}
	return found;
}

static void forget_trails(struct rk_inspected_warp *own)
{
	own->global_stores.latest_lanes = own->global_stores.earlier_lanes = 0;
	own->other_accesses.latest_lanes = own->other_accesses.earlier_lanes = 0;
}

/* nvcc merges the store before an early return with the kernel's last, so those count least. */
static void check_leavers(struct rk_warp *warp, struct rk_party waiter)
{
	struct rk_inspected_warp *own = rk_inspected(warp);
	rk_mask found = check_trail(warp, waiter, &own->other_accesses, ~warp->live);

	check_trail(warp, waiter, &own->global_stores, ~warp->live & ~found);
	forget_trails(own);
}

void rk_forget_barriers(struct rk_block *block)
{
	block->inspected->last_barrier = NULL;
	for (unsigned i = 0; i < BARRIERS; i++)
		block->inspected->barriers[i].first.op = NULL;
	for (unsigned i = 0; i < block->warp_count; i++)
		forget_trails(&block->inspected->warps[i]);
}

static struct rk_party standing(const struct rk_warp *warp, rk_mask lanes)
{
	unsigned lane = __builtin_ctz(lanes);

	return rk_party_of(warp, rk_warp_last_op(warp, lane), lane, RK_NO_ACCESS);
}

/* It has no op when none waits. */
static struct rk_party first_waiter(const struct rk_block *block, const struct rk_barrier *barrier)
{
	for (unsigned i = 0; i < block->warp_count; i++)
		if (barrier->waiting[i])
			return standing(&block->warps[i], barrier->waiting[i]);
	return (struct rk_party){0};
}

void rk_inspect_release(struct rk_block *block, const struct rk_barrier *barrier)
{
	struct rk_inspected_barrier *own = &block->inspected->barriers[barrier - block->barriers];
	struct rk_party waiter;

	if (!block->grid->inspector->checks_hazards)
		return;
	rk_order_release(block, barrier, &own->carried);
	own->first.op = NULL;
	waiter = first_waiter(block, barrier);
	if (barrier->wanted_threads || !waiter.op)
		return;
	for (unsigned i = 0; i < block->warp_count; i++)
		check_leavers(&block->warps[i], waiter);
	block->inspected->last_barrier = waiter.op;
}

void rk_inspect_deadlock(struct rk_block *block)
{
	struct rk_party parties[2] = {0};
	unsigned count = 0;

	for (unsigned i = 0; i < BARRIERS && count < RK_COUNT(parties); i++) {
		parties[count] = first_waiter(block, &block->barriers[i]);
		count += parties[count].op != NULL;
	}
	if (count && block->grid->inspector->checks_hazards)
		rk_report(block->grid->inspector, RK_HAZARD_BARRIER, parties[0], parties[1],
			  nowhere);
}
