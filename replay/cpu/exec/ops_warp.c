/*
 * Instructions in which the lanes of a warp meet. From Volta on, lanes wait for all that their
 * member mask names, and those may arrive at another instruction. So a lane first offers its
 * value, and gets its result when the group is whole.
 */
#include "cpu/exec/form.h"
#include "cpu/inspect/hooks.h"

static void release(struct rk_warp *warp, rk_mask group)
{
	if (warp->grid->inspector)
		rk_inspect_meeting(warp, group);
	warp->gathering &= ~group;
	for (rk_mask rest = group; rest;) {
		const struct rk_op *op = warp->waits_at[__builtin_ctz(rest)];
		rk_mask here = 0;

		FOR_LANES(lane, rest)
			here |= (rk_mask)(warp->waits_at[lane] == op) << lane;
		op->gather(warp, op, here, group);
		rest &= ~here;
	}
}

bool rk_release_gathered(struct rk_warp *warp, bool force)
{
	rk_mask before = warp->gathering;

	for (rk_mask rest = before; rest;) {
		rk_mask members = warp->members[__builtin_ctz(rest)];
		rk_mask group = 0;

		FOR_LANES(lane, rest)
			group |= (rk_mask)(warp->members[lane] == members) << lane;
		if (force || !(members & warp->live & ~group))
			release(warp, group);
		rest &= ~group;
	}
	return warp->gathering != before;
}

/* The first source is the lane's value, and the last its member mask. */
void rk_run_gather(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	bool others_waited = warp->gathering;

	FOR_LANES(lane, mask) {
		warp->offered[lane] = rk_source(warp, op, 0, lane);
		warp->members[lane] = rk_get(warp, op->sources[op->source_count - 1], lane);
		warp->waits_at[lane] = op;
	}
	warp->gathering |= mask;
	rk_release_gathered(warp, warp->grid->lockstep);
	if (others_waited || warp->gathering)
		rk_warp_interrupt(warp);
}

/* The forms from before Volta have no member mask, and take the lanes that are there. */
static void run_unsynced(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	FOR_LANES(lane, mask)
		warp->offered[lane] = rk_source(warp, op, 0, lane);
	op->gather(warp, op, mask, mask);
}

static void synchronize(struct rk_warp *warp, const struct rk_op *op, rk_mask mask, rk_mask group)
{
}

/* Shuffles */

enum direction {
	UP,
	DOWN,
	BUTTERFLY,
	INDEX
};

/* The lane to read from; -1 when that is outside the segment. */
static int shuffle_source(enum direction direction, int lane, int amount, uint32_t control)
{
	int segment = (int)(control >> 8 & 31);
	int base = lane & segment;
	int bound = base | ((int)(control & 31) & ~segment);
	int from[] = {
		[UP] = lane - amount,
		[DOWN] = lane + amount,
		[BUTTERFLY] = lane ^ amount,
		[INDEX] = base | (amount & ~segment),
	};
	bool inside = direction == UP ? from[UP] >= bound : from[direction] <= bound;

	return inside ? from[direction] : -1;
}

static int source_of(const struct rk_warp *warp, const struct rk_op *op, unsigned lane,
		     enum direction direction)
{
	return shuffle_source(direction, (int)lane, (int)(rk_get(warp, op->sources[1], lane) & 31),
			      rk_get(warp, op->sources[2], lane));
}

unsigned rk_shuffle_source(const struct rk_warp *warp, const struct rk_op *op, unsigned lane)
{
	int from = source_of(warp, op, lane, rk_op_choice(op, "up down bfly idx"));

	return from < 0 ? lane : (unsigned)from;
}

static void shuffle(struct rk_warp *warp, const struct rk_op *op, rk_mask mask, rk_mask group,
		    enum direction direction)
{
	FOR_LANES(lane, mask) {
		int from = source_of(warp, op, lane, direction);
		unsigned read = from < 0 ? lane : (unsigned)from;

		/* What an absent lane gives is undefined; here it is its register as it stands. */
		rk_set(warp, op->results[0], lane,
		       group >> read & 1 ? warp->offered[read]
					 : rk_get(warp, op->sources[0], read));
		rk_set(warp, op->results[1], lane, from >= 0);
	}
}

static void shuffle_up(struct rk_warp *warp, const struct rk_op *op, rk_mask mask, rk_mask group)
{
	shuffle(warp, op, mask, group, UP);
}

static void shuffle_down(struct rk_warp *warp, const struct rk_op *op, rk_mask mask, rk_mask group)
{
	shuffle(warp, op, mask, group, DOWN);
}

static void shuffle_xor(struct rk_warp *warp, const struct rk_op *op, rk_mask mask, rk_mask group)
{
	shuffle(warp, op, mask, group, BUTTERFLY);
}

static void shuffle_index(struct rk_warp *warp, const struct rk_op *op, rk_mask mask, rk_mask group)
{
	shuffle(warp, op, mask, group, INDEX);
}

/* Votes and matches */

static rk_mask lanes_offering(const struct rk_warp *warp, rk_mask group, uint64_t value)
{
	rk_mask found = 0;

	FOR_LANES(lane, group)
		found |= (rk_mask)(warp->offered[lane] == value) << lane;
	return found;
}

static void give(struct rk_warp *warp, rk_ref result, rk_mask mask, uint64_t value)
{
	FOR_LANES(lane, mask)
		rk_set(warp, result, lane, value);
}

static bool all_agree(const struct rk_warp *warp, rk_mask group)
{
	return lanes_offering(warp, group, warp->offered[__builtin_ctz(group)]) == group;
}

static void vote_ballot(struct rk_warp *warp, const struct rk_op *op, rk_mask mask, rk_mask group)
{
	give(warp, op->results[0], mask, lanes_offering(warp, group, 1));
}

static void vote_all(struct rk_warp *warp, const struct rk_op *op, rk_mask mask, rk_mask group)
{
	give(warp, op->results[0], mask, lanes_offering(warp, group, 1) == group);
}

static void vote_any(struct rk_warp *warp, const struct rk_op *op, rk_mask mask, rk_mask group)
{
	give(warp, op->results[0], mask, lanes_offering(warp, group, 1) != 0);
}

static void vote_same(struct rk_warp *warp, const struct rk_op *op, rk_mask mask, rk_mask group)
{
	give(warp, op->results[0], mask, all_agree(warp, group));
}

static void match_any(struct rk_warp *warp, const struct rk_op *op, rk_mask mask, rk_mask group)
{
	FOR_LANES(lane, mask)
		rk_set(warp, op->results[0], lane,
		       lanes_offering(warp, group, warp->offered[lane]));
}

static void match_all(struct rk_warp *warp, const struct rk_op *op, rk_mask mask, rk_mask group)
{
	bool agree = all_agree(warp, group);

	give(warp, op->results[0], mask, agree ? group : 0);
	give(warp, op->results[1], mask, agree);
}

static void run_active_mask(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	give(warp, op->results[0], mask, mask);
}

/* Reductions */

static void reduce(struct rk_warp *warp, const struct rk_op *op, rk_mask mask, rk_mask group)
{
	uint64_t total = warp->offered[__builtin_ctz(group)];

	FOR_LANES(lane, group & (group - 1))
		total = op->scalar(op, (uint64_t[]){total, warp->offered[lane]});
	give(warp, op->results[0], mask, total);
}

const struct rk_form rk_warp_forms[] = {
	{"bar.warp.sync", "", NO_TYPE, "=u", NULL, rk_run_gather, synchronize},
	{"shfl.sync.up", "", TYPE(B32), "T=tuuu", NULL, rk_run_gather, shuffle_up},
	{"shfl.sync.down", "", TYPE(B32), "T=tuuu", NULL, rk_run_gather, shuffle_down},
	{"shfl.sync.bfly", "", TYPE(B32), "T=tuuu", NULL, rk_run_gather, shuffle_xor},
	{"shfl.sync.idx", "", TYPE(B32), "T=tuuu", NULL, rk_run_gather, shuffle_index},
	{"shfl.up", "", TYPE(B32), "T=tuu", NULL, run_unsynced, shuffle_up},
	{"shfl.down", "", TYPE(B32), "T=tuu", NULL, run_unsynced, shuffle_down},
	{"shfl.bfly", "", TYPE(B32), "T=tuu", NULL, run_unsynced, shuffle_xor},
	{"shfl.idx", "", TYPE(B32), "T=tuu", NULL, run_unsynced, shuffle_index},
	{"vote.sync.ballot", "", TYPE(B32), "t=pu", NULL, rk_run_gather, vote_ballot},
	{"vote.sync.all", "", TYPE(PRED), "t=pu", NULL, rk_run_gather, vote_all},
	{"vote.sync.any", "", TYPE(PRED), "t=pu", NULL, rk_run_gather, vote_any},
	{"vote.sync.uni", "", TYPE(PRED), "t=pu", NULL, rk_run_gather, vote_same},
	{"vote.ballot", "", TYPE(B32), "t=p", NULL, run_unsynced, vote_ballot},
	{"vote.all", "", TYPE(PRED), "t=p", NULL, run_unsynced, vote_all},
	{"vote.any", "", TYPE(PRED), "t=p", NULL, run_unsynced, vote_any},
	{"vote.uni", "", TYPE(PRED), "t=p", NULL, run_unsynced, vote_same},
	{"match.any.sync", "", WORDS, "u=tu", NULL, rk_run_gather, match_any, 70},
	{"match.all.sync", "", WORDS, "U=tu", NULL, rk_run_gather, match_all, 70},
	{"redux.sync.add", "", INTEGERS_32, "t=tu", rk_add, rk_run_gather, reduce, 80},
	{"redux.sync.min", "", INTEGERS_32, "t=tu", rk_minimum, rk_run_gather, reduce, 80},
	{"redux.sync.max", "", INTEGERS_32, "t=tu", rk_maximum, rk_run_gather, reduce, 80},
	{"redux.sync.and", "", TYPE(B32), "t=tu", rk_and, rk_run_gather, reduce, 80},
	{"redux.sync.or", "", TYPE(B32), "t=tu", rk_or, rk_run_gather, reduce, 80},
	{"redux.sync.xor", "", TYPE(B32), "t=tu", rk_xor, rk_run_gather, reduce, 80},
	{"activemask", "", TYPE(B32), "t=", NULL, run_active_mask},
	{0},
};
