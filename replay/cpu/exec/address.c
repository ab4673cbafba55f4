/* Turns device addresses into host memory. Every access of a kernel is checked against these. */
#include "cpu/exec/logbook.h"
#include "cpu/inspect/hooks.h"

#include <inttypes.h>
#include <pthread.h>

/* How far before a bad address to look for the allocation that it overran. */
#define OVERRUN_REACH 256

/* The driver expects one caller at a time. */
static pthread_mutex_t finding = PTHREAD_MUTEX_INITIALIZER;

enum rk_ptx_space rk_space_of(uint64_t generic_address)
{
	switch (generic_address & -WINDOW_SIZE) {
	case SHARED_WINDOW:
		return RK_PTX_SHARED;
	case LOCAL_WINDOW:
		return RK_PTX_LOCAL;
	case PARAM_WINDOW:
		return RK_PTX_PARAM;
	default:
		return RK_PTX_GLOBAL;
	}
}

static struct rk_region region_for(const struct rk_grid *grid, struct rk_span span)
{
	bool is_observed = grid->launch.watcher.see || grid->logbook;

	return (struct rk_region){span, 0, {is_observed, is_observed}};
}

void rk_forget_regions(struct rk_grid *grid)
{
	memset(grid->regions, 0, sizeof grid->regions);
	memset(grid->recent, 0, sizeof grid->recent);
	memset(grid->textures, 0, sizeof grid->textures);
	grid->params = region_for(grid, (struct rk_span){PARAM_WINDOW, grid->launch.param_bytes,
							 grid->launch.params});
}

static bool holds(const struct rk_region *region, uint64_t address)
{
	return address - region->span.start < region->span.size;
}

static struct rk_region global_region(struct rk_grid *grid, uint64_t address)
{
	struct rk_span span;

	for (unsigned i = 0; i < RECENT_REGIONS; i++)
		if (holds(&grid->recent[i], address))
			return grid->recent[i];
	pthread_mutex_lock(&finding);
	span = grid->launch.find_memory(address);
	pthread_mutex_unlock(&finding);
	return grid->recent[grid->next_recent++ % RECENT_REGIONS] = region_for(grid, span);
}

struct rk_region *rk_find_region(struct rk_warp *warp, const struct rk_op *op, uint64_t address)
{
	struct rk_region *remembered = &warp->grid->regions[op->slot];

	switch (rk_space_of(address)) {
	case RK_PTX_SHARED:
		return &warp->block->shared;
	case RK_PTX_LOCAL:
		return &warp->local;
	case RK_PTX_PARAM:
		return &warp->grid->params;
	default:
		if (!holds(remembered, address))
			*remembered = global_region(warp->grid, address);
		return remembered;
	}
}

const struct rk_texture *rk_find_texture(struct rk_warp *warp, uint64_t handle)
{
	struct rk_grid *grid = warp->grid;
	struct rk_texture found = {0};
	struct rk_bound_texture *bound;

	for (bound = grid->textures; bound < grid->textures + RECENT_TEXTURES; bound++)
		if (bound->handle == handle)
			return &bound->texture;
	pthread_mutex_lock(&finding);
	if (grid->launch.find_texture)
		found = grid->launch.find_texture(handle);
	pthread_mutex_unlock(&finding);
	/* Texels are read with no note, which will do while the kernel does not write them. */
	if (grid->logbook &&
	    rk_logbook_wants_reads(grid->logbook, (struct rk_span){0, found.bytes, found.texels}) &&
	    !rk_claim_order(warp))
		found.texels = NULL;
	bound = &grid->textures[grid->next_texture++ % RECENT_TEXTURES];
	*bound = (struct rk_bound_texture){handle, found};
	return &bound->texture;
}

static enum rk_action action_of(const char *verb)
{
	if (rk_streq(verb, "reads"))
		return RK_READS;
	return rk_streq(verb, "writes") ? RK_WRITES : RK_UPDATES;
}

static void out_of_bounds(struct rk_warp *warp, const struct rk_op *op, unsigned lane,
			  uint64_t address, unsigned size, const char *verb)
{
	struct rk_span span = rk_find_region(warp, op, address)->span;
	enum rk_ptx_space space = rk_space_of(address);

	if (warp->grid->inspector)
		rk_inspect_out_of_bounds(
			warp, (struct rk_piece){op, lane, action_of(verb), address, size},
			span.size);
	for (unsigned back = 1; !span.size && space == RK_PTX_GLOBAL && back <= OVERRUN_REACH;
	     back++)
		span = global_region(warp->grid, address - back).span;
	if (span.size || space != RK_PTX_GLOBAL)
		rk_fault(warp, op, lane, RK_GRID_BAD_ADDRESS,
			 "%s %u byte%s at offset %" PRIu64 " of %" PRIu64 " bytes of %s memory",
			 verb, size, rk_plural(size), address - span.start, span.size,
			 rk_ptx_space_name(space));
	else
		rk_fault(warp, op, lane, RK_GRID_BAD_ADDRESS,
			 "%s %u byte%s at 0x%" PRIx64 ", which is in no allocation", verb, size,
			 rk_plural(size), address);
}

static void show_watcher(const struct rk_warp *warp, uint64_t address, unsigned size, bool writes)
{
	const struct rk_cpu_watcher *watcher = &warp->grid->launch.watcher;

	if (watcher->see && rk_space_of(address) == RK_PTX_GLOBAL)
		watcher->see(watcher->data,
			     (struct rk_cpu_access){warp->block->number, address, size, writes});
}

bool rk_observe(struct rk_warp *warp, const struct rk_op *op, struct rk_region *region,
		uint8_t *host, unsigned size, bool writes)
{
	struct rk_logbook *logbook = warp->grid->logbook;

	if (!logbook) {
		show_watcher(warp, region->span.start + (host - region->span.host), size, writes);
		return true;
	}
	/* The host may be waiting for such a write, and must not see one that is taken back. */
	if (writes && rk_is_host_memory(region->span) && op->modifiers & MOD_POLLS)
		return rk_claim_order(warp);
	if (!writes && !region->wants_reads) {
		region->wants_reads = rk_logbook_wants_reads(logbook, region->span);
		if (!(region->observes[false] = region->wants_reads))
			return true;
	}
	return rk_logbook_note(logbook, &region->span, host, size, writes) || rk_claim_order(warp);
}

static bool is_write(const char *verb)
{
	return !rk_streq(verb, "reads");
}

uint8_t *rk_translate(struct rk_warp *warp, const struct rk_op *op, unsigned lane,
		      enum rk_ptx_space space, uint64_t address, unsigned size, const char *verb)
{
	uint64_t generic = rk_generic(space, address);
	struct rk_region *region = rk_find_region(warp, op, generic);
	uint64_t offset = generic - region->span.start;
	uint8_t *host;

	if (!rk_fits(offset, size, region->span.size)) {
		show_watcher(warp, generic, size, is_write(verb));
		out_of_bounds(warp, op, lane, generic, size, verb);
		return NULL;
	}
	if (size & (size - 1) ? generic % size : generic & (size - 1)) {
		show_watcher(warp, generic, size, is_write(verb));
		rk_fault(warp, op, lane, RK_GRID_MISALIGNED,
			 "%s %u bytes at 0x%" PRIx64 ", which is not a multiple of %u", verb, size,
			 generic - rk_window(space), size);
		return NULL;
	}
	host = region->span.host + (size_t)lane * region->lane_stride + offset;
	if (op->effect == EFFECT_TRANSFER && warp->grid->inspector)
		rk_inspect_piece(warp,
				 (struct rk_piece){op, lane, action_of(verb), generic, size, host});
	if (!region->observes[true] || !region->observes[is_write(verb)])
		return host;
	return rk_observe(warp, op, region, host, size, is_write(verb)) ? host : NULL;
}

const uint8_t *rk_peek(struct rk_warp *warp, const struct rk_op *op, unsigned lane,
		       uint64_t address, unsigned size)
{
	const struct rk_region *region = rk_find_region(warp, op, address);
	uint64_t offset = address - region->span.start;

	if (!size || !rk_fits(offset, size, region->span.size) || address % size)
		return NULL;
	return region->span.host + (size_t)lane * region->lane_stride + offset;
}

bool rk_translate_all(uint8_t *hosts[LANES], struct rk_warp *warp, const struct rk_op *op,
		      rk_mask mask, unsigned size, const char *verb)
{
	FOR_LANES(lane, mask) {
		hosts[lane] = rk_translate(warp, op, lane, op->space, rk_address(warp, op, lane),
					   size, verb);
		if (!hosts[lane])
			return false;
	}
	return true;
}
