/* The memory that a copy or a memset reads or writes: how it is checked, and reached. */
#ifndef RK_CPU_DRIVER_SIDE_H
#define RK_CPU_DRIVER_SIDE_H

#include "cpu/driver/driver.h"

/* How fast transfers are under timer=instructions. */
#define BYTES_PER_NANOSECOND 128

/* One end of a transfer. */
struct rk_side {
	uint64_t address;
	uint64_t pitch;
	uint64_t layer_pitch;
	bool is_pageable; /* host memory that the driver does not know */
};

/* One end, as a CUDA_MEMCPY3D gives it. */
struct rk_place {
	CUmemorytype type;
	const void *host;
	CUdeviceptr device;
	CUarray array;
	struct rk_extent start;
	uint64_t pitch;
	uint64_t height;
};

static inline bool rk_extent_is_empty(struct rk_extent extent)
{
	return !extent.width || !extent.height || !extent.depth;
}

/* False when the place is invalid, or has no room for the extent. */
bool rk_side_resolve(struct rk_side *side, struct rk_place place, struct rk_extent extent);
/* The host memory at this point of a side, and how much of it is in one piece. */
struct rk_span rk_side_piece(const struct rk_side *side, uint64_t offset);
/* The error for a piece of no size. */
CUresult rk_side_vanished(void);
bool rk_host_can_see(struct rk_side side);

#endif
