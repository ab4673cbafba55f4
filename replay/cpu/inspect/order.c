/*
 * Which accesses must come before which. Barriers and meetings of lanes are followed exactly, with
 * vector clocks. Release and acquire are not matched by address: any acquire gets all that has
 * been released, which errs towards silence.
 */
#include "cpu/inspect/inspector.h"

#define LAST_TIME INT32_MAX

/* A time after all accesses so far, and before all to come. */
static uint32_t tick(struct rk_inspector *inspector)
{
	if (inspector->has_stamped && rk_succeeds(inspector, inspector->now < LAST_TIME))
		inspector->now++;
	else if (inspector->has_stamped)
		inspector->checks_hazards = false;
	inspector->has_stamped = false;
	return inspector->now;
}

static void move_up(uint32_t *time, uint32_t other)
{
	*time = RK_MAX(*time, other);
}

void rk_order_start_turn(struct rk_inspector *inspector, const struct rk_inspected_block *block)
{
	struct rk_turn turn = {tick(inspector), block->history};

	if (inspector->turns.count && turn.start == inspector->turn_start)
		inspector->turns.count--;
	inspector->checks_hazards &= rk_succeeds(inspector, rk_vec_push(&inspector->turns, turn));
	inspector->running = block;
	inspector->turn_start = turn.start;
}

void rk_order_start_block(struct rk_inspector *inspector, struct rk_block *block)
{
	struct rk_inspected_block *own = block->inspected;
	struct rk_history history = {block->number};

	own->history = inspector->histories.count;
	own->started = own->all_met = tick(inspector);
	for (unsigned i = 0; i < block->warp_count; i++)
		own->warps[i].knows.acquired = 0;
	for (unsigned i = 0; i < BARRIERS; i++)
		own->barriers[i].carried.acquired = 0;
	inspector->checks_hazards &=
		rk_succeeds(inspector, rk_vec_push(&inspector->histories, history));
	inspector->running = NULL;
}

const struct rk_history *rk_history_at(const struct rk_inspector *inspector, uint32_t time)
{
	const struct rk_turn *turns = inspector->turns.items;
	size_t high = inspector->turns.count;
	size_t low = time >= inspector->turn_start ? high - 1 : 0;

	while (high - low > 1) {
		size_t middle = low + (high - low) / 2;

		if (turns[middle].start <= time)
			low = middle;
		else
			high = middle;
	}
	return &inspector->histories.items[turns[low].history];
}

void rk_order_meet(struct rk_warp *warp, rk_mask group)
{
	struct rk_inspected_warp *own = rk_inspected(warp);
	uint32_t now = tick(warp->grid->inspector);
	uint32_t pooled[LANES] = {0};

	if (!(warp->live & ~group)) {
		own->all_met = now;
		return;
	}
	FOR_LANES(member, group)
		FOR_ALL_LANES(lane)
			move_up(&pooled[lane], own->met[member][lane]);
	FOR_LANES(member, group)
		pooled[member] = now;
	FOR_LANES(member, group)
		memcpy(own->met[member], pooled, sizeof pooled);
}

/* A warp also releases what it knows of the others in its block. */
static void release(struct rk_warp *warp, uint32_t now, bool includes_writes)
{
	struct rk_inspector *inspector = warp->grid->inspector;
	const struct rk_inspected_block *block = warp->block->inspected;
	struct rk_history *history = &inspector->histories.items[block->history];
	unsigned count = warp->block->warp_count;

	if (!history->released)
		history->released =
			rk_arena_alloc(&inspector->arena, count, sizeof *history->released);
	if (!rk_succeeds(inspector, history->released)) {
		inspector->checks_hazards = false;
		return;
	}
	for (unsigned i = 0; i < count; i++) {
		uint32_t known = RK_MAX(block->all_met, rk_inspected(warp)->knows.warps[i]);
		uint32_t time = i == warp->index ? now : known;

		move_up(&history->released[i].reads, time);
		if (includes_writes)
			move_up(&history->released[i].writes, time);
	}
}

void rk_order_signal(struct rk_warp *warp, unsigned ordering)
{
	if (ordering & (ORDER_RELEASES | ORDER_SIGNALS))
		release(warp, tick(warp->grid->inspector), ordering & ORDER_RELEASES);
	if (ordering & ORDER_ACQUIRES)
		rk_inspected(warp)->knows.acquired = tick(warp->grid->inspector);
}

static void learn(struct rk_knowledge *knowledge, const struct rk_knowledge *other)
{
	for (unsigned i = 0; i < MAX_WARPS; i++)
		move_up(&knowledge->warps[i], other->warps[i]);
	move_up(&knowledge->acquired, other->acquired);
}

void rk_order_arrive(struct rk_warp *warp, struct rk_knowledge *carried)
{
	learn(carried, &rk_inspected(warp)->knows);
	carried->warps[warp->index] = tick(warp->grid->inspector);
}

static void meet_as_block(struct rk_block *block)
{
	struct rk_inspected_block *own = block->inspected;
	uint32_t acquired = 0;

	own->all_met = tick(block->grid->inspector);
	for (unsigned i = 0; i < block->warp_count; i++)
		move_up(&acquired, own->warps[i].knows.acquired);
	for (unsigned i = 0; i < block->warp_count; i++)
		own->warps[i].knows.acquired = acquired;
}

static bool has_whole_block(const struct rk_block *block, const struct rk_barrier *barrier)
{
	for (unsigned i = 0; barrier->wanted_threads && i < block->warp_count; i++)
		if (!barrier->waiting[i])
			return false;
	return true;
}

void rk_order_release(struct rk_block *block, const struct rk_barrier *barrier,
		      struct rk_knowledge *carried)
{
	if (has_whole_block(block, barrier)) {
		meet_as_block(block);
		return;
	}
	for (unsigned i = 0; i < block->warp_count; i++)
		if (barrier->waiting[i])
			learn(&block->inspected->warps[i].knows, carried);
	*carried = (struct rk_knowledge){0};
}

static bool is_ordered_in_block(const struct rk_warp *warp, unsigned lane, rk_stamp earlier)
{
	const struct rk_inspected_warp *own = rk_inspected(warp);
	unsigned other_lane = earlier & STAMP_LANE;
	uint32_t time = rk_time_of(earlier);

	if (time < warp->block->inspected->all_met || time < own->knows.warps[rk_warp_of(earlier)])
		return true;
	return rk_warp_of(earlier) == warp->index &&
	       (other_lane == lane || time < own->all_met || time < own->met[lane][other_lane]);
}

bool rk_is_ordered(const struct rk_warp *warp, unsigned lane, rk_stamp earlier,
		   const struct rk_history *block, bool is_read)
{
	uint32_t time = rk_time_of(earlier);
	struct rk_released released;

	if (block->number == warp->block->number && is_ordered_in_block(warp, lane, earlier))
		return true;
	if (!block->released || time >= rk_inspected(warp)->knows.acquired)
		return false;
	released = block->released[rk_warp_of(earlier)];
	return time < (is_read ? released.reads : released.writes);
}
