/* A block's barriers. They count whole warps, and a thread that has exited counts as arrived. */
#include "cpu/exec/form.h"
#include "cpu/inspect/hooks.h"

/* The sources are the barrier's number, then perhaps a thread count, then perhaps a vote. */
static struct rk_barrier *arrive(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	unsigned first = __builtin_ctz(mask);
	unsigned number = rk_get(warp, op->sources[0], first) % BARRIERS;
	struct rk_barrier *barrier = &warp->block->barriers[number];
	bool has_count = op->source_count - op->result_count > 1;

	warp->block->barriers_in_use |= 1U << number;
	barrier->arrived[warp->index] |= mask;
	barrier->wanted_threads = has_count ? rk_get(warp, op->sources[1], first) : 0;
	return barrier;
}

static void run_arrive(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	arrive(warp, op, mask);
}

static void run_wait(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	struct rk_barrier *barrier = arrive(warp, op, mask);

	if (op->result_count) {
		barrier->voters += __builtin_popcount(mask);
		barrier->ayes +=
			__builtin_popcount(mask & rk_pred(warp, op->sources[op->source_count - 1]));
	}
	barrier->waiting[warp->index] |= mask;
	warp->at_barrier |= mask;
	rk_warp_interrupt(warp);
}

static bool is_complete(const struct rk_block *block, const struct rk_barrier *barrier)
{
	unsigned threads = 0;
	bool all = true;

	for (unsigned i = 0; i < block->warp_count; i++) {
		bool whole = !(block->warps[i].live & ~barrier->arrived[i]);

		all &= whole;
		threads += whole && barrier->arrived[i] ? LANES : 0;
	}
	return all || (barrier->wanted_threads && threads >= barrier->wanted_threads);
}

static void release(struct rk_block *block, struct rk_barrier *barrier)
{
	uint64_t tally[] = {barrier->ayes, barrier->voters};

	if (block->grid->inspector)
		rk_inspect_release(block, barrier);
	for (unsigned i = 0; i < block->warp_count; i++) {
		struct rk_warp *warp = &block->warps[i];
		rk_mask waiting = barrier->waiting[i];

		FOR_LANES(lane, barrier->voters ? waiting : 0) {
			const struct rk_op *op = rk_warp_last_op(warp, lane);

			if (op->result_count)
				rk_set(warp, op->results[0], lane, op->scalar(op, tally));
		}
		warp->at_barrier &= ~waiting;
		barrier->arrived[i] = barrier->waiting[i] = 0;
	}
	barrier->voters = barrier->ayes = 0;
}

bool rk_release_barriers(struct rk_block *block)
{
	uint32_t before = block->barriers_in_use;

	for (unsigned number = 0; before >> number; number++) {
		if (before >> number & 1 && is_complete(block, &block->barriers[number])) {
			release(block, &block->barriers[number]);
			block->barriers_in_use &= ~(1U << number);
		}
	}
	return block->barriers_in_use != before;
}

static uint64_t ayes(const struct rk_op *op, const uint64_t *tally)
{
	return tally[0];
}

static uint64_t verdict(const struct rk_op *op, const uint64_t *tally)
{
	return op->modifiers & MOD_AND ? tally[0] == tally[1] : tally[0] != 0;
}

const struct rk_form rk_barrier_forms[] = {
	{"bar.sync", "cta", NO_TYPE, "=u?u", NULL, run_wait},
	{"bar.arrive", "cta", NO_TYPE, "=uu", NULL, run_arrive},
	{"bar.red.popc", "cta", TYPE(U32), "t=uu?p", ayes, run_wait},
	{"bar.red", "cta and or", TYPE(PRED), "t=uu?p", verdict, run_wait},
	{"barrier.sync", "cta aligned", NO_TYPE, "=u?u", NULL, run_wait},
	{"barrier.arrive", "cta aligned", NO_TYPE, "=uu", NULL, run_arrive},
	{"barrier.red.popc", "cta aligned", TYPE(U32), "t=uu?p", ayes, run_wait},
	{"barrier.red", "cta aligned and or", TYPE(PRED), "t=uu?p", verdict, run_wait},
	{0},
};
