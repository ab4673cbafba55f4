/* Shuffles and votes, when all the lanes that they name are there already. */
#include "cpu/exec/vectors.h"

static bool all_are_here(const struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	const u32 *members = rk_row(warp, op->sources[op->source_count - 1]);
	u32 first = members[__builtin_ctz(mask)];
	s32 differs[LANES];

	FOR_ALL_LANES(lane)
		differs[lane] = -(members[lane] != first);
	return !warp->gathering && !(first & warp->live & ~mask) && !(true_lanes(differs) & mask);
}

/* `from` is the lane to read, and `bound` the last one of the segment in that direction. */
#define SHUFFLE(name, source, is_inside)                                                 \
	static void name(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)     \
	{                                                                                \
		const s32 *amounts = rk_row(warp, op->sources[1]);                       \
		const s32 *controls = rk_row(warp, op->sources[2]);                      \
		s32 inside[LANES];                                                       \
		u32 read[LANES];                                                         \
                                                                                         \
		for (s32 lane = 0; lane < LANES; lane++) {                               \
			s32 amount = amounts[lane] & 31;                                 \
			s32 segment = controls[lane] >> 8 & 31;                          \
			s32 bound = (lane & segment) | (controls[lane] & 31 & ~segment); \
			s32 from = (source);                                             \
                                                                                         \
			inside[lane] = -(is_inside);                                     \
			read[lane] = pick(is_inside, from, lane);                        \
		}                                                                        \
		shuffle(warp, op, mask, read, true_lanes(inside));                       \
	}

INLINE void shuffle(struct rk_warp *warp, const struct rk_op *op, rk_mask mask,
		    const u32 read[LANES], rk_mask inside)
{
	const u32 *offered = rk_row(warp, op->sources[0]);
	u32 values[LANES];

	if (!all_are_here(warp, op, mask)) {
		rk_run_gather(warp, op, mask);
		return;
	}
	FOR_VECTORS(first, LANES)
		VECTOR_AT(values + first) = gather(offered, read + first, sizeof(u32));
	keep(rk_row(warp, op->results[0]), mask, values, sizeof(u32));
	if (op->results[1])
		rk_set_pred(warp, op->results[1], inside, mask);
}

/* clang-format off */
SHUFFLE(shuffle_up, lane - amount, from >= bound)
SHUFFLE(shuffle_down, lane + amount, from <= bound)
SHUFFLE(shuffle_xor, lane ^ amount, from <= bound)
SHUFFLE(shuffle_index, (lane & segment) | (amount & ~segment), from <= bound)
/* clang-format on */

static void synchronize(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	if (!all_are_here(warp, op, mask))
		rk_run_gather(warp, op, mask);
}

static void ballot(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	rk_mask ayes = rk_pred(warp, op->sources[0]) & mask;
	u32 values[LANES];

	FOR_ALL_LANES(lane)
		values[lane] = ayes;
	if (all_are_here(warp, op, mask))
		keep(rk_row(warp, op->results[0]), mask, values, sizeof(u32));
	else
		rk_run_gather(warp, op, mask);
}

INLINE void vote(struct rk_warp *warp, const struct rk_op *op, rk_mask mask, bool passes)
{
	if (all_are_here(warp, op, mask))
		rk_set_pred(warp, op->results[0], passes ? ALL_LANES : 0, mask);
	else
		rk_run_gather(warp, op, mask);
}

static void vote_any(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	vote(warp, op, mask, rk_pred(warp, op->sources[0]) & mask);
}

static void vote_all(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	vote(warp, op, mask, !(~rk_pred(warp, op->sources[0]) & mask));
}

const struct rk_version IN_THIS_BUILD(rk_fast_warp)[] = {
	{"shfl.sync.up.b32", "n=nnnn", shuffle_up},
	{"shfl.sync.up.b32", "np=nnnn", shuffle_up},
	{"shfl.sync.down.b32", "n=nnnn", shuffle_down},
	{"shfl.sync.down.b32", "np=nnnn", shuffle_down},
	{"shfl.sync.bfly.b32", "n=nnnn", shuffle_xor},
	{"shfl.sync.bfly.b32", "np=nnnn", shuffle_xor},
	{"shfl.sync.idx.b32", "n=nnnn", shuffle_index},
	{"shfl.sync.idx.b32", "np=nnnn", shuffle_index},
	{"vote.sync.ballot.b32 vote.ballot.sync.b32", "n=pn", ballot},
	{"vote.sync.any.pred", "p=pn", vote_any},
	{"vote.sync.all.pred", "p=pn", vote_all},
	{"bar.warp.sync", "=n", synchronize},
	{0},
};
