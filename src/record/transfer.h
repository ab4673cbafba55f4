/* Copies and memsets are events, not steps. An upload keeps the host's bytes. */
#ifndef RK_RECORD_TRANSFER_H
#define RK_RECORD_TRANSFER_H

#include "record/recorder.h"

/* One side of a transfer. Its address is 0 when that is unknown. */
struct rk_side {
	uint64_t address;
	uint64_t row_pitch;
	uint64_t layer_pitch;
};

struct rk_side rk_side_at(uint64_t base, struct rk_extent start, uint64_t pitch, uint64_t height);
/* textures.c: a place in the memory that stands for the array. */
struct rk_side rk_array_side(CUarray array, struct rk_extent start);
bool rk_is_on_host(struct rk_side side);

/* `end` is src or dst. The structs for copies differ only in members that we do not read. */
#define RK_SIDE_IN(c, end, z, height)                                                       \
	rk_side_of((c)->end##MemoryType, (c)->end##Host, (c)->end##Device, (c)->end##Array, \
		   (struct rk_extent){(c)->end##XInBytes, (c)->end##Y, z}, (c)->end##Pitch, \
		   height)
struct rk_side rk_side_of(CUmemorytype type, const void *host, CUdeviceptr device, CUarray array,
			  struct rk_extent start, uint64_t pitch, uint64_t height);

#define RK_WRITE_COPY_3D(name, stream, c)                                          \
	rk_write_copy(name, stream, RK_SIDE_IN(c, dst, (c)->dstZ, (c)->dstHeight), \
		      RK_SIDE_IN(c, src, (c)->srcZ, (c)->srcHeight),               \
		      (struct rk_extent){(c)->WidthInBytes, (c)->Height, (c)->Depth})
void rk_write_copy(const char *name, CUstream stream, struct rk_side to, struct rk_side from,
		   struct rk_extent extent);
void rk_write_fill(const char *name, CUstream stream, struct rk_side to, uint64_t value,
		   struct rk_extent extent);

#endif
