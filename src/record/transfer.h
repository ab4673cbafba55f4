/* Copies and memsets are events, not steps. An upload keeps the host's bytes. */
#ifndef RK_RECORD_TRANSFER_H
#define RK_RECORD_TRANSFER_H

#include "record/recorder.h"

/* One side of a transfer. Its address is 0 for a CUDA array, which has none. */
struct rk_side {
	uint64_t address;
	uint64_t row_pitch;
	uint64_t layer_pitch;
};

struct rk_extent {
	uint64_t width; /* in bytes */
	uint64_t height;
	uint64_t depth;
};

void rk_write_copy(const char *name, CUstream stream, struct rk_side to, struct rk_side from,
		   struct rk_extent extent);
void rk_write_fill(const char *name, CUstream stream, struct rk_side to, uint64_t value,
		   struct rk_extent extent);

#endif
