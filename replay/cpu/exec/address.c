/* Turns device addresses into host memory. Every access of a kernel is checked here. */
#include "cpu/exec/machine.h"

#include <inttypes.h>

/* How far before a bad address to look for the allocation that it overran. */
#define OVERRUN_REACH 256

uint64_t rk_window(enum rk_ptx_space space)
{
	switch (space) {
	case RK_PTX_SHARED:
		return SHARED_WINDOW;
	case RK_PTX_LOCAL:
		return LOCAL_WINDOW;
	case RK_PTX_PARAM:
		return PARAM_WINDOW;
	default:
		return 0;
	}
}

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

/* Addresses in the small spaces wrap at 32 bits. */
static uint64_t address_bits(enum rk_ptx_space space)
{
	return rk_window(space) ? UINT32_MAX : UINT64_MAX;
}

static struct rk_span global_span(struct rk_grid *grid, uint64_t address)
{
	for (unsigned i = 0; i < CACHED_SPANS; i++)
		if (address - grid->spans[i].start < grid->spans[i].size)
			return grid->spans[i];
	return grid->spans[grid->next_span++ % CACHED_SPANS] = grid->launch.find_memory(address);
}

static struct rk_span span_at(const struct rk_warp *warp, unsigned lane, uint64_t generic_address)
{
	struct rk_grid *grid = warp->grid;
	size_t local_bytes = grid->program->local_bytes;

	switch (rk_space_of(generic_address)) {
	case RK_PTX_SHARED:
		return (struct rk_span){SHARED_WINDOW, grid->shared_bytes, warp->block->shared};
	case RK_PTX_LOCAL:
		return (struct rk_span){LOCAL_WINDOW, local_bytes,
					warp->local + lane * local_bytes};
	case RK_PTX_PARAM:
		return (struct rk_span){PARAM_WINDOW, grid->launch.param_bytes,
					grid->launch.params};
	default:
		return global_span(grid, generic_address);
	}
}

static void out_of_bounds(struct rk_warp *warp, const struct rk_op *op, unsigned lane,
			  uint64_t address, unsigned size, const char *verb)
{
	struct rk_span span = span_at(warp, lane, address);
	enum rk_ptx_space space = rk_space_of(address);

	for (unsigned back = 1; !span.size && space == RK_PTX_GLOBAL && back <= OVERRUN_REACH;
	     back++)
		span = global_span(warp->grid, address - back);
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

static void show_watcher(const struct rk_warp *warp, uint64_t generic_address, unsigned size,
			 const char *verb)
{
	const struct rk_cpu_watcher *watcher = &warp->grid->launch.watcher;

	if (rk_space_of(generic_address) == RK_PTX_GLOBAL)
		watcher->see(watcher->data,
			     (struct rk_cpu_access){warp->block->number, generic_address, size,
						    !rk_streq(verb, "reads")});
}

uint8_t *rk_translate(struct rk_warp *warp, const struct rk_op *op, unsigned lane,
		      enum rk_ptx_space space, uint64_t address, unsigned size, const char *verb)
{
	uint64_t generic = (address & address_bits(space)) + rk_window(space);
	struct rk_span span = span_at(warp, lane, generic);

	if (warp->grid->launch.watcher.see)
		show_watcher(warp, generic, size, verb);
	if (!rk_fits(generic - span.start, size, span.size)) {
		out_of_bounds(warp, op, lane, generic, size, verb);
		return NULL;
	}
	if (generic % size) {
		rk_fault(warp, op, lane, RK_GRID_MISALIGNED,
			 "%s %u bytes at 0x%" PRIx64 ", which is not a multiple of %u", verb, size,
			 address, size);
		return NULL;
	}
	return span.host + (generic - span.start);
}

INLINE void generic_addresses(uint64_t *restrict out, const struct rk_warp *warp,
			      const struct rk_op *op)
{
	const uint64_t *wide = rk_row(warp, op->sources[0]);
	const uint32_t *narrow = rk_row(warp, op->sources[0]);
	uint64_t bits = address_bits(op->space);
	uint64_t window = rk_window(op->space);
	uint64_t offset = op->offset;

	if (op->sources[0] & REF_WIDE)
		FOR_ALL_LANES(lane)
			out[lane] = ((wide[lane] + offset) & bits) + window;
	else
		FOR_ALL_LANES(lane)
			out[lane] = ((narrow[lane] + offset) & bits) + window;
}

/* Nearly always all lanes fall into one allocation, and are checked together. */
VECTORIZED bool rk_translate_all(uint8_t *hosts[LANES], struct rk_warp *warp,
				 const struct rk_op *op, rk_mask mask, unsigned size,
				 const char *verb)
{
	uint64_t addresses[LANES];
	uint64_t first;
	uint64_t bad = 0;
	uint64_t stride;
	uintptr_t host;
	struct rk_span span;

	generic_addresses(addresses, warp, op);
	first = addresses[__builtin_ctz(mask)];
	FOR_LANES(lane, ~mask)
		addresses[lane] = first;
	span = span_at(warp, 0, first);
	stride = span.start == LOCAL_WINDOW ? span.size : 0;
	host = (uintptr_t)span.host - span.start;
	FOR_ALL_LANES(lane) {
		uint64_t offset = addresses[lane] - span.start;

		bad |= (offset | (span.size - size - offset)) >> 63 |
		       (addresses[lane] & (size - 1));
		hosts[lane] = (uint8_t *)(host + addresses[lane]);
		host += stride;
	}
	if (!bad && !warp->grid->launch.watcher.see)
		return true;
	FOR_LANES(lane, mask) {
		hosts[lane] =
			rk_translate(warp, op, lane, RK_PTX_GENERIC, addresses[lane], size, verb);
		if (!hosts[lane])
			return false;
	}
	return true;
}

INLINE bool has_stride(const void *row, bool is_wide, uint32_t stride)
{
	const uint64_t *wide = row;
	const uint32_t *narrow = row;
	uint64_t wide_off = 0;
	uint32_t narrow_off = 0;

	if (is_wide)
		FOR_ALL_LANES(lane)
			wide_off |= wide[lane] - wide[0] - lane * stride;
	else
		FOR_ALL_LANES(lane)
			narrow_off |= narrow[lane] - narrow[0] - lane * stride;
	return !wide_off && !narrow_off;
}

VECTORIZED uint8_t *rk_translate_run(unsigned *stride, struct rk_warp *warp, const struct rk_op *op,
				     unsigned size, const char *verb)
{
	rk_ref ref = op->sources[0];
	uint64_t first = rk_get(warp, ref, 0);
	uint64_t address = ((first + op->offset) & address_bits(op->space)) + rk_window(op->space);
	struct rk_span span;

	*stride = rk_get(warp, ref, 1) == first ? 0 : size;
	if (!(ref & REF_CONST) && !has_stride(rk_row(warp, ref), ref & REF_WIDE, *stride))
		return NULL;
	span = span_at(warp, 0, address);
	if (span.start == LOCAL_WINDOW || address & (size - 1) ||
	    !rk_fits(address - span.start, (LANES - 1) * *stride + size, span.size))
		return NULL;
	if (warp->grid->launch.watcher.see)
		show_watcher(warp, address, (LANES - 1) * *stride + size, verb);
	return span.host + (address - span.start);
}
