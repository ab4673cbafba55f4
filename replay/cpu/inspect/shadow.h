/* Shadow memory: who last reached each part of shared and global memory, and when. */
#ifndef RK_INSPECT_SHADOW_H
#define RK_INSPECT_SHADOW_H

#include "cpu/exec/machine.h"

/*
 * One access of one thread. From the top it holds the time, the op's index, two flags, and the
 * thread within its block. The time tells which block that was. 0 is no access.
 */
typedef int64_t rk_stamp;

enum {
	STAMP_LANE = LANES - 1,
	STAMP_THREAD = RK_MAX_BLOCK_THREADS - 1,
	STAMP_WARP = STAMP_THREAD & ~STAMP_LANE,
	STAMP_SILENT = 1 << 10, /* a write that left the bytes as they were */
	STAMP_CHORUS = 1 << 11, /* one of several unordered writes of the same value */
	STAMP_OP_SHIFT = 12,
	STAMP_OPS = 1 << 20,
	STAMP_TIME_SHIFT = 32,
};

/* Stamps of this time and later ones are not below it. */
INLINE rk_stamp rk_stamp_at(uint32_t time)
{
	return (rk_stamp)time << STAMP_TIME_SHIFT;
}

INLINE uint32_t rk_time_of(rk_stamp stamp)
{
	return stamp >> STAMP_TIME_SHIFT;
}

INLINE unsigned rk_warp_of(rk_stamp stamp)
{
	return (stamp & STAMP_WARP) / LANES;
}

enum rk_plane {
	PLANE_WRITE,
	PLANE_UPDATE,
	PLANE_FIRST_READ, /* it stays until a read comes that is ordered after it */
	PLANE_LAST_READ,
	PLANES
};

#define SHADOW_PAGE 4096

/*
 * Each plane has a stamp for each cell. A cell is as wide as the narrowest access so far, so an
 * access always covers whole cells. While only whole warps have reached whole rows of 32 cells, in
 * the order of their lanes, a plane has only the stamp of each row's first cell.
 */
struct rk_page {
	rk_stamp *planes[PLANES]; /* rk_no_stamps until one is written */
	uint64_t address;
	uint8_t shift; /* the logarithm of a cell's bytes */
	bool by_rows;
	bool has_unwritten; /* bytes that held nothing when the kernel started */
};

/* Zeros, which must stay so. */
extern rk_stamp rk_no_stamps[SHADOW_PAGE];

#define RECENT_PAGES 256

/* A zeroed one is empty. */
struct rk_shadow {
	struct rk_map by_address;
	RK_VEC(struct rk_page *) pages;
	struct rk_page *recent[RECENT_PAGES];
	RK_VEC(void *) chunks;
	uint8_t *room;
	size_t room_left;
	size_t chunk_size;
};

/* These are NULL or false when out of memory. */

/* The page that starts at `address`. A new one has no planes, not even rk_no_stamps. */
struct rk_page *rk_shadow_page(struct rk_shadow *shadow, uint64_t address);
/* Makes a new page ready, for cells of `1 << shift` bytes. */
void rk_page_open(struct rk_page *page, unsigned shift, bool by_rows);
/* Gives each cell its own stamps, and makes cells no wider than `1 << shift` bytes. */
bool rk_page_refine(struct rk_shadow *shadow, struct rk_page *page, unsigned shift);
bool rk_page_add_plane(struct rk_shadow *shadow, struct rk_page *page, enum rk_plane plane);
void rk_shadow_free(struct rk_shadow *shadow);

/* The bytes that each stamp stands for. */
static inline size_t rk_stamp_bytes(const struct rk_page *page)
{
	return (size_t)(page->by_rows ? LANES : 1) << page->shift;
}

INLINE struct rk_page **rk_recent_page(struct rk_shadow *shadow, uint64_t address)
{
	uint64_t number = address / SHADOW_PAGE;

	return &shadow->recent[(number + number / RECENT_PAGES * 7) % RECENT_PAGES];
}

/* Makes the plane writable. */
INLINE bool rk_page_own(struct rk_shadow *shadow, struct rk_page *page, enum rk_plane plane)
{
	return page->planes[plane] != rk_no_stamps || rk_page_add_plane(shadow, page, plane);
}

#endif
