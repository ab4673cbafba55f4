/* Bytes in a trace's chunk store. */
#ifndef RK_TRACE_BLOB_H
#define RK_TRACE_BLOB_H

#include "base/hash.h"
#include "trace/limits.h"

#define RK_CHUNK_SIZE (64 * RK_KIB)

static inline uint64_t rk_chunk_count(uint64_t size)
{
	return rk_divide_up(size, RK_CHUNK_SIZE);
}

static inline size_t rk_chunk_size(uint64_t size, uint64_t index)
{
	return RK_MIN(size - index * RK_CHUNK_SIZE, RK_CHUNK_SIZE);
}

struct rk_blob {
	struct rk_hash root;
	uint64_t size;
};

#endif
