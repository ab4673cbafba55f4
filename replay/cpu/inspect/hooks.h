/*
 * What the executor tells the checks of doc/hazards.md. They only look on, and change nothing that
 * a kernel can see. Those that take a grid, a block or a warp need `grid->inspector`.
 */
#ifndef RK_INSPECT_HOOKS_H
#define RK_INSPECT_HOOKS_H

#include "cpu/exec/machine.h"

struct rk_decoder;

/* Sets `effect`, `ordering` and `nan_literals` in the current routine, before it is optimized. */
void rk_mark_effects(struct rk_decoder *d);

/* NULL when out of memory. */
struct rk_inspector *rk_inspector_new(struct rk_grid *grid, struct rk_inspection *inspection);
/* Completes the inspection's results, and frees the inspector. */
void rk_inspector_finish(struct rk_inspector *inspector);

/* Comes before any of the block's ops. False when out of memory. */
bool rk_inspect_new_block(struct rk_block *block);
void rk_inspect_block_start(struct rk_block *block);
void rk_inspected_block_free(struct rk_inspected_block *block);

/* Runs an op that is computed ahead. */
void rk_inspect_setup(struct rk_warp *warp, const struct rk_op *op, rk_mask mask);
/* Runs [op, last] for the active lanes. */
void rk_inspect_ops(struct rk_warp *warp, const struct rk_op *op, const struct rk_op *last);

/* Some bytes that one lane is about to reach. The address is generic. */
struct rk_piece {
	const struct rk_op *op;
	unsigned lane;
	enum rk_action action;
	uint64_t address;
	unsigned size;
	const uint8_t *host;
};

/* For an op with EFFECT_TRANSFER. */
void rk_inspect_piece(struct rk_warp *warp, struct rk_piece piece);
/* The last piece is not written yet, but may be at any moment from now on. */
void rk_inspect_promise(struct rk_warp *warp);
void rk_inspect_out_of_bounds(struct rk_warp *warp, struct rk_piece piece, uint64_t limit);
/* A call or a return has copied bytes within local memory. */
void rk_inspect_frame_copy(struct rk_warp *warp, const uint8_t *to, const uint8_t *from,
			   size_t size);
void rk_inspect_texture(struct rk_warp *warp, const struct rk_op *op,
			const struct rk_texture *texture);

/* These lanes have met. It comes before they get their results. */
void rk_inspect_meeting(struct rk_warp *warp, rk_mask group);
/* Comes while the barrier still says who waits. */
void rk_inspect_release(struct rk_block *block, const struct rk_barrier *barrier);
void rk_inspect_deadlock(struct rk_block *block);

#endif
