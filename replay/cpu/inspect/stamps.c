/*
 * Takes an access through shadow memory. Nearly all stamps that it meets are plainly ordered before
 * it, and are passed with a few comparisons; races.c judges the rest. Lanes go as one row where
 * they can, else in runs, else one by one. All three leave the same stamps.
 */
#include "cpu/exec/fast_pattern.h"
#include "cpu/inspect/inspector.h"

/* With more, single lanes are faster. */
#define MAX_RUNS 4

/* What one warp's access needs to know, within one page. */
struct view {
	const struct rk_access *access;
	struct rk_shadow *shadow;
	struct rk_page *page;
	uint32_t offset;    /* of the access's start within the page; it may wrap */
	rk_stamp own;	    /* of lane 0 */
	rk_stamp turn;	    /* older stamps may be of other blocks */
	rk_stamp block_met; /* older stamps of this block are settled */
	rk_stamp warp_met;  /* and those of this warp */
	rk_stamp written;   /* an older write stands for bytes that may hold nothing */
};

/* Whether a stamp is none, or plainly ordered before `own`. It has no branch, for vectors' sake. */
INLINE bool is_settled(const struct view *v, rk_stamp stamp, rk_stamp own)
{
	bool by_warp = (((stamp ^ own) & STAMP_WARP) == 0) & (stamp < v->warp_met);
	bool by_thread = ((stamp ^ own) & STAMP_THREAD) == 0;

	return (stamp == 0) | ((stamp >= v->turn) & ((stamp < v->block_met) | by_warp | by_thread));
}

/* The same, for one stamp at a time. */
INLINE bool is_one_settled(const struct view *v, rk_stamp stamp, rk_stamp own)
{
	if (stamp < v->turn)
		return stamp == 0;
	return stamp < v->block_met || !((stamp ^ own) & STAMP_THREAD) ||
	       (!((stamp ^ own) & STAMP_WARP) && stamp < v->warp_met);
}

/* `action` is a constant in all callers, here and below. */
INLINE bool is_harmless(const struct view *v, enum rk_action action, size_t cell, rk_stamp own)
{
	rk_stamp *const *planes = v->page->planes;
	rk_stamp write = planes[PLANE_WRITE][cell];

	if (!is_one_settled(v, write, own) || (action != RK_WRITES && write < v->written))
		return false;
	if (action != RK_UPDATES && !is_one_settled(v, planes[PLANE_UPDATE][cell], own))
		return false;
	return action == RK_READS || (is_one_settled(v, planes[PLANE_FIRST_READ][cell], own) &&
				      is_one_settled(v, planes[PLANE_LAST_READ][cell], own));
}

INLINE bool own_plane(const struct view *v, enum rk_plane plane)
{
	return rk_page_own(v->shadow, v->page, plane) ||
	       rk_succeeds(v->access->warp->grid->inspector, false);
}

INLINE enum rk_plane plane_for(enum rk_action action)
{
	if (action == RK_READS)
		return PLANE_FIRST_READ;
	return action == RK_WRITES ? PLANE_WRITE : PLANE_UPDATE;
}

INLINE void leave_stamp(const struct view *v, enum rk_action action, size_t cell, rk_stamp own)
{
	rk_stamp *stamp = &v->page->planes[plane_for(action)][cell];

	if (action != RK_READS || is_one_settled(v, *stamp, own))
		*stamp = own;
	else if (own_plane(v, PLANE_LAST_READ))
		v->page->planes[PLANE_LAST_READ][cell] = own;
}

/* Whether the write leaves bytes as they were, and those may have held nothing. */
INLINE bool is_doubtful(const struct view *v, size_t cell, bool changes)
{
	return !changes && v->page->planes[PLANE_WRITE][cell] < v->written;
}

INLINE void visit_cell(const struct view *v, enum rk_action action, size_t cell, unsigned lane)
{
	bool changes = action != RK_WRITES || v->access->changes >> lane & 1;
	rk_stamp own = v->own + lane;

	if (!is_harmless(v, action, cell, own) || is_doubtful(v, cell, changes))
		own |= rk_examine(v->access, lane, v->page, cell);
	else if (!changes)
		own |= STAMP_SILENT;
	if (action != RK_WRITES || !v->access->is_promise)
		leave_stamp(v, action, cell, own);
}

INLINE size_t cell_of(const struct view *v, unsigned lane)
{
	return (v->offset + v->access->bytes[lane]) >> v->page->shift;
}

INLINE void visit_lanes(const struct view *v, enum rk_action action, rk_mask lanes)
{
	size_t cells = v->access->size >> v->page->shift;

	FOR_LANES(lane, lanes)
		for (size_t i = 0; i < cells; i++)
			visit_cell(v, action, cell_of(v, lane) + i, lane);
}

/* False when the page must have a stamp for each cell first. */
INLINE bool visit_row(const struct view *v, enum rk_action action, rk_mask lanes)
{
	const struct rk_access *a = v->access;
	bool changes = action != RK_WRITES || a->changes;
	size_t row = cell_of(v, 0) / LANES;

	if (lanes != ALL_LANES || a->follows != ALL_BUT_FIRST || a->size != 1U << v->page->shift ||
	    cell_of(v, 0) % LANES || (a->changes && a->changes != ALL_LANES) ||
	    !is_harmless(v, action, row, v->own) || is_doubtful(v, row, changes))
		return false;
	leave_stamp(v, action, row, changes ? v->own : v->own | STAMP_SILENT);
	return true;
}

INLINE bool all_are_settled(const struct view *v, enum rk_plane plane, size_t cell, rk_stamp own,
			    size_t count)
{
	const rk_stamp *stamps = v->page->planes[plane];
	int64_t unsettled = 0;

	if (stamps == rk_no_stamps)
		return true;
	for (size_t i = 0; i < count; i++)
		unsettled |= !is_settled(v, stamps[cell + i], own + (rk_stamp)i);
	return !unsettled;
}

INLINE bool all_are_written(const struct view *v, size_t cell, size_t count)
{
	const rk_stamp *writes = v->page->planes[PLANE_WRITE] + cell;
	int64_t missing = 0;

	for (size_t i = 0; v->written && i < count; i++)
		missing |= writes[i] - v->written;
	return missing >= 0;
}

INLINE bool is_harmless_run(const struct view *v, enum rk_action action, size_t cell, rk_stamp own,
			    size_t count)
{
	if (!all_are_settled(v, PLANE_WRITE, cell, own, count) ||
	    (action != RK_UPDATES && !all_are_settled(v, PLANE_UPDATE, cell, own, count)))
		return false;
	return action == RK_READS || (all_are_settled(v, PLANE_FIRST_READ, cell, own, count) &&
				      all_are_settled(v, PLANE_LAST_READ, cell, own, count));
}

INLINE void stamp_reads(const struct view *view, size_t cell, rk_stamp own, size_t count)
{
	const struct view v = *view;
	rk_stamp *restrict first = v.page->planes[PLANE_FIRST_READ] + cell;
	rk_stamp *restrict last = v.page->planes[PLANE_LAST_READ] + cell;

	for (size_t i = 0; i < count; i++, own++) {
		rk_stamp takes_first = -(rk_stamp)is_settled(&v, first[i], own);

		first[i] = (own & takes_first) | (first[i] & ~takes_first);
		last[i] = (last[i] & takes_first) | (own & ~takes_first);
	}
}

/* The lanes' cells follow each other. False, with nothing done, unless all is plain. */
INLINE bool visit_run(const struct view *v, enum rk_action action, unsigned lane, size_t count)
{
	rk_stamp *stamps = v->page->planes[plane_for(action)];
	uint64_t silent =
		action == RK_WRITES ? ~v->access->changes >> lane & rk_low_bits(count) : 0;
	size_t cell = cell_of(v, lane);
	rk_stamp own = v->own + lane;

	if (!is_harmless_run(v, action, cell, own, count) ||
	    ((action != RK_WRITES || silent) && !all_are_written(v, cell, count)))
		return false;
	if (action == RK_READS && (v->page->planes[PLANE_LAST_READ] != rk_no_stamps ||
				   !all_are_settled(v, PLANE_FIRST_READ, cell, own, count))) {
		if (own_plane(v, PLANE_LAST_READ))
			stamp_reads(v, cell, own, count);
		return true;
	}
	for (size_t i = 0; i < count; i++)
		stamps[cell + i] = own + (rk_stamp)i;
	FOR_LANES(i, silent)
		stamps[cell + i] |= STAMP_SILENT;
	return true;
}

/* The lanes read one cell. Only the first and the last leave a stamp that stays. */
INLINE bool visit_broadcast(const struct view *v, unsigned lane, size_t count)
{
	size_t cell = cell_of(v, lane);
	rk_stamp first = v->own + lane;
	rk_stamp last = first + (rk_stamp)count - 1;
	rk_stamp held = v->page->planes[PLANE_FIRST_READ][cell];

	/* What is settled for two threads is so for their warp. */
	if (!is_harmless(v, RK_READS, cell, first) || !is_harmless(v, RK_READS, cell, last))
		return false;
	if (is_one_settled(v, held, first))
		v->page->planes[PLANE_FIRST_READ][cell] = first;
	if (own_plane(v, PLANE_LAST_READ))
		v->page->planes[PLANE_LAST_READ][cell] = last;
	return true;
}

INLINE void visit_runs(const struct view *v, enum rk_action action, rk_mask lanes)
{
	rk_mask paired = lanes & lanes << 1;
	uint64_t follows = v->access->follows & paired;
	uint64_t repeats = action == RK_READS ? v->access->repeats & paired : 0;
	uint64_t joined = follows | repeats;

	if (v->access->size != 1U << v->page->shift || !joined ||
	    __builtin_popcount(lanes & ~joined) > MAX_RUNS) {
		visit_lanes(v, action, lanes);
		return;
	}
	FOR_LANES(lane, lanes & ~joined) {
		size_t count = 1 + __builtin_ctzll(~(joined >> (lane + 1)));
		uint64_t run = rk_low_bits(count) << lane;
		bool is_done = !(repeats & run)
				       ? visit_run(v, action, lane, count)
				       : !(follows & run) && visit_broadcast(v, lane, count);

		if (!is_done)
			visit_lanes(v, action, run);
	}
}

static struct rk_page *open_page(const struct view *v, uint64_t address)
{
	const struct rk_access *a = v->access;
	struct rk_page *page = rk_shadow_page(v->shadow, address);
	bool is_global = rk_space_of(address) == RK_PTX_GLOBAL;

	if (page && !page->planes[0]) {
		rk_page_open(page, __builtin_ctz(a->size), is_global);
		page->has_unwritten = is_global && rk_has_unwritten(a->warp->grid->inspector,
								    address, SHADOW_PAGE);
	}
	return page;
}

/* False when out of memory. */
INLINE bool visit_page(struct view *v, enum rk_action action, uint64_t address, rk_mask lanes)
{
	unsigned shift = __builtin_ctz(v->access->size);
	struct rk_page *page = *rk_recent_page(v->shadow, address);

	if ((!page || page->address != address) && !(page = open_page(v, address)))
		return false;
	v->page = page;
	v->offset = v->access->start - address;
	if (v->turn)
		v->written = page->has_unwritten;
	if (!own_plane(v, plane_for(action)))
		return false;
	if (page->by_rows && visit_row(v, action, lanes))
		return true;
	if ((page->by_rows || shift < page->shift) && !rk_page_refine(v->shadow, page, shift))
		return false;
	visit_runs(v, action, lanes);
	return true;
}

INLINE rk_mask lanes_in_page(const struct rk_access *a, uint64_t address)
{
	uint32_t offset = a->start - address;
	rk_mask lanes = 0;

	if (rk_fits(a->start - address, a->length, SHADOW_PAGE))
		return ALL_LANES;
	FOR_ALL_LANES(lane)
		lanes |= (rk_mask)(offset + a->bytes[lane] < SHADOW_PAGE) << lane;
	return lanes;
}

INLINE void visit_pages(const struct rk_access *a, enum rk_action action)
{
	struct rk_inspector *inspector = a->warp->grid->inspector;
	struct rk_inspected_block *block = a->warp->block->inspected;
	bool is_shared = (a->start & -WINDOW_SIZE) == SHARED_WINDOW;
	struct view v = {
		.access = a,
		.shadow = is_shared ? &block->shared : &inspector->global,
		.own = rk_stamp_at(inspector->now) | (a->op - inspector->ops) << STAMP_OP_SHIFT |
		       (rk_stamp)a->warp->index * LANES,
		.turn = is_shared ? 0 : rk_stamp_at(inspector->turn_start),
		.block_met = rk_stamp_at(block->all_met),
		.warp_met = rk_stamp_at(rk_inspected(a->warp)->all_met),
		.written = rk_stamp_at(block->started),
	};

	inspector->has_stamped = true;
	for (rk_mask rest = a->lanes; rest;) {
		uint64_t address =
			(a->start + a->bytes[__builtin_ctz(rest)]) & -(uint64_t)SHADOW_PAGE;
		rk_mask lanes = rest & lanes_in_page(a, address);

		if (!visit_page(&v, action, address, lanes))
			inspector->results->failed = true;
		rest &= ~lanes;
	}
}

void IN_THIS_BUILD(rk_stamp_access)(const struct rk_access *access)
{
	if (access->action == RK_READS)
		visit_pages(access, RK_READS);
	else if (access->action == RK_WRITES)
		visit_pages(access, RK_WRITES);
	else
		visit_pages(access, RK_UPDATES);
}
