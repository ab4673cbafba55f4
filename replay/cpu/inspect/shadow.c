#include "cpu/inspect/shadow.h"

#include <sys/mman.h>

#define FIRST_CHUNK (32 * RK_KIB)
#define HUGE_PAGE (2 * RK_MIB)
#define LARGEST_CHUNK (32 * RK_MIB)
#define CACHE_LINE 64

rk_stamp rk_no_stamps[SHADOW_PAGE];

/* Chunks grow, so that a small launch pays little, and a large one takes few page faults. */
static bool add_chunk(struct rk_shadow *shadow)
{
	size_t size = RK_MIN(RK_MAX(4 * shadow->chunk_size, FIRST_CHUNK), LARGEST_CHUNK);
	size_t alignment = size >= HUGE_PAGE ? HUGE_PAGE : CACHE_LINE;
	uint8_t *chunk = aligned_alloc(alignment, size);

	if (!chunk || !rk_vec_push(&shadow->chunks, chunk)) {
		free(chunk);
		return false;
	}
	if (size >= HUGE_PAGE)
		madvise(chunk, size, MADV_HUGEPAGE);
	shadow->room = chunk;
	shadow->room_left = shadow->chunk_size = size;
	return true;
}

/* Zeroed. No plane is larger than the first chunk. */
static void *take(struct rk_shadow *shadow, size_t size)
{
	size = rk_round_up(size, CACHE_LINE);
	if (size > shadow->room_left && !add_chunk(shadow))
		return NULL;
	shadow->room += size;
	shadow->room_left -= size;
	return memset(shadow->room - size, 0, size);
}

struct rk_page *rk_shadow_page(struct rk_shadow *shadow, uint64_t address)
{
	struct rk_page *page = rk_map_get_pointer(&shadow->by_address, rk_key(0, address));

	if (!page) {
		if (!(page = take(shadow, sizeof *page)) || !rk_vec_push(&shadow->pages, page))
			return NULL;
		page->address = address;
		if (!rk_map_put_pointer(&shadow->by_address, rk_key(0, address), page)) {
			shadow->pages.count--;
			return NULL;
		}
	}
	return *rk_recent_page(shadow, address) = page;
}

void rk_page_open(struct rk_page *page, unsigned shift, bool by_rows)
{
	for (unsigned plane = 0; plane < PLANES; plane++)
		page->planes[plane] = rk_no_stamps;
	page->shift = shift;
	page->by_rows = by_rows;
}

bool rk_page_add_plane(struct rk_shadow *shadow, struct rk_page *page, enum rk_plane plane)
{
	rk_stamp *stamps = take(shadow, SHADOW_PAGE / rk_stamp_bytes(page) * sizeof *stamps);

	if (stamps)
		page->planes[plane] = stamps;
	return stamps;
}

static void spread(rk_stamp *stamps, unsigned shift, const struct rk_page *old, enum rk_plane plane)
{
	for (size_t i = 0; i < (size_t)SHADOW_PAGE >> shift; i++) {
		size_t cell = i >> (old->shift - shift);
		rk_stamp stamp = old->planes[plane][old->by_rows ? cell / LANES : cell];

		stamps[i] = stamp && old->by_rows ? stamp + (rk_stamp)(cell % LANES) : stamp;
	}
}

bool rk_page_refine(struct rk_shadow *shadow, struct rk_page *page, unsigned shift)
{
	struct rk_page fine = *page;

	rk_page_open(&fine, RK_MIN(shift, page->shift), false);
	for (enum rk_plane plane = 0; plane < PLANES; plane++) {
		if (page->planes[plane] == rk_no_stamps)
			continue;
		if (!rk_page_add_plane(shadow, &fine, plane))
			return false;
		spread(fine.planes[plane], fine.shift, page, plane);
	}
	*page = fine;
	return true;
}

void rk_shadow_free(struct rk_shadow *shadow)
{
	RK_EACH(chunk, &shadow->chunks)
		free(*chunk);
	rk_vec_free(&shadow->chunks);
	rk_vec_free(&shadow->pages);
	rk_map_free(&shadow->by_address);
}
