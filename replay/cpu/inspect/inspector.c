/* Starts and ends an inspection, and takes each op to the checks that it concerns. */
#include "cpu/inspect/origins.h"

struct rk_inspector *rk_inspector_new(struct rk_grid *grid, struct rk_inspection *inspection)
{
	struct rk_inspector *inspector = calloc(1, sizeof *inspector);
	bool has_avx2 = grid->program->tuning.code == RK_CODE_AVX2;

	if (!inspector)
		return NULL;
	inspector->results = inspection;
	inspector->grid = grid;
	inspector->ops = grid->program->ops.items;
	inspector->check_access = has_avx2 ? rk_check_access_avx2 : rk_check_access_portable;
	inspector->check_pieces = has_avx2 ? rk_check_pieces_avx2 : rk_check_pieces_portable;
	inspector->checks_floats = inspection->checks & RK_CHECK_FLOATS;
	inspector->now = 1;
	inspector->checks_hazards = inspection->checks & RK_CHECK_HAZARDS &&
				    rk_succeeds(inspector, grid->program->ops.count <= STAMP_OPS &&
								   rk_collect_unwritten(inspector));
	return inspector;
}

void rk_inspector_finish(struct rk_inspector *inspector)
{
	if (!inspector)
		return;
	rk_complete_findings(inspector);
	rk_succeeds(inspector, rk_collect_touch(inspector));
	rk_vec_free(&inspector->turns);
	rk_vec_free(&inspector->histories);
	rk_shadow_free(&inspector->global);
	rk_spans_free(&inspector->unwritten);
	rk_vec_free(&inspector->pieces);
	rk_map_free(&inspector->textures);
	rk_vec_free(&inspector->origins);
	rk_map_free(&inspector->first_origins);
	rk_map_free(&inspector->places);
	rk_map_free(&inspector->clashing_lines);
	rk_map_free(&inspector->reaches);
	rk_arena_free(&inspector->arena);
	free(inspector);
}

bool rk_inspect_new_block(struct rk_block *block)
{
	block->inspected = calloc(1, sizeof *block->inspected +
					     block->warp_count * sizeof block->inspected->warps[0]);
	if (!block->inspected || !block->grid->inspector->checks_floats)
		return block->inspected;
	block->inspected->tags = rk_block_tags_new(block);
	return block->inspected->tags;
}

/* What an earlier block left here is older than this one, and so needs no clearing. */
void rk_inspect_block_start(struct rk_block *block)
{
	struct rk_inspector *inspector = block->grid->inspector;

	if (!inspector->checks_hazards)
		return;
	rk_order_start_block(inspector, block);
	rk_forget_barriers(block);
}

void rk_inspected_block_free(struct rk_inspected_block *block)
{
	if (!block)
		return;
	rk_shadow_free(&block->shared);
	rk_block_tags_free(block->tags);
	free(block);
}

void rk_inspect_piece(struct rk_warp *warp, struct rk_piece piece)
{
	struct rk_inspector *inspector = warp->grid->inspector;
	struct rk_held_piece held = {piece};

	if (rk_is_private(piece.address))
		return;
	memcpy(held.before, piece.host, RK_MIN(piece.size, sizeof held.before));
	rk_succeeds(inspector, rk_vec_push(&inspector->pieces, held));
}

void rk_inspect_promise(struct rk_warp *warp)
{
	struct rk_inspector *inspector = warp->grid->inspector;

	if (inspector->pieces.count)
		inspector->pieces.items[inspector->pieces.count - 1].is_promise = true;
}

void rk_inspect_meeting(struct rk_warp *warp, rk_mask group)
{
	struct rk_inspector *inspector = warp->grid->inspector;

	inspector->meetings++;
	if (inspector->checks_hazards)
		rk_order_meet(warp, group);
	if (inspector->checks_floats)
		rk_follow_meeting(warp, group);
}

/* The versions for lanes that are all there already tell of no meeting. */
static void run_meeting(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	struct rk_inspector *inspector = warp->grid->inspector;
	uint64_t meetings = inspector->meetings;

	op->run(warp, op, mask);
	if (inspector->meetings == meetings && !(warp->gathering & mask))
		rk_order_meet(warp, mask);
}

static void run_transfer(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	op->run(warp, op, mask);
	warp->grid->inspector->check_pieces(warp);
	if (op->ordering & ORDER_WHOLE_WARP)
		rk_order_meet(warp, mask);
	/* A test of an mbarrier acquires only when it succeeds. */
	if (!(op->ordering & ORDER_ACQUIRES) || rk_pred(warp, op->results[0]) & mask)
		rk_order_signal(warp, op->ordering);
}

INLINE void run_access(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	bool is_put_off = rk_is_put_off(warp, op);

	if (!is_put_off)
		warp->grid->inspector->check_access(warp, op, mask);
	op->run(warp, op, mask);
	if (op->ordering && !is_put_off)
		rk_order_signal(warp, op->ordering);
}

INLINE void run_checked(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	if (op->effect == EFFECT_NONE) {
		op->run(warp, op, mask);
	} else if (op->effect <= EFFECT_ATOMIC) {
		run_access(warp, op, mask);
	} else if (op->effect == EFFECT_MEETING) {
		run_meeting(warp, op, mask);
	} else if (op->effect == EFFECT_BARRIER) {
		op->run(warp, op, mask);
		rk_check_arrival(warp, op, mask);
	} else {
		run_transfer(warp, op, mask);
	}
}

static void run_and_check(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	run_checked(warp, op, mask);
}

void rk_inspect_setup(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	if (warp->grid->inspector->checks_floats)
		rk_follow_op(warp, op, mask, op->run);
	else
		op->run(warp, op, mask);
}

void rk_inspect_ops(struct rk_warp *warp, const struct rk_op *op, const struct rk_op *last)
{
	struct rk_inspector *inspector = warp->grid->inspector;

	if (inspector->checks_hazards && inspector->running != warp->block->inspected)
		rk_order_start_turn(inspector, warp->block->inspected);
	for (; op <= last; op++) {
		rk_mask mask = op->guard ? warp->active & rk_pred(warp, op->guard) : warp->active;

		if (!mask)
			continue;
		inspector->pieces.count = 0;
		if (inspector->checks_floats)
			rk_follow_op(warp, op, mask,
				     inspector->checks_hazards ? run_and_check : op->run);
		else if (inspector->checks_hazards)
			run_checked(warp, op, mask);
		else
			op->run(warp, op, mask);
	}
}
