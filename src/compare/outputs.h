/* What a run of a step left in its buffers, as the chunks that differ from the recording. */
#ifndef RK_COMPARE_OUTPUTS_H
#define RK_COMPARE_OUTPUTS_H

#include "base/map.h"
#include "base/store.h"
#include "trace/event.h"

struct rk_patch {
	uint32_t buffer;
	uint64_t chunk;
};

/* A zeroed one equals the recording. */
struct rk_outputs {
	RK_VEC(struct rk_patch) patches; /* in ascending order */
	struct rk_map by_place;
	struct rk_store bytes;
};

/* Room for the chunk's bytes, or NULL. Chunks are added in ascending order. */
uint8_t *rk_outputs_add(struct rk_outputs *outputs, uint32_t buffer, uint64_t chunk, size_t size);
/* NULL when the chunk is as recorded. */
const uint8_t *rk_outputs_chunk(const struct rk_outputs *outputs, uint32_t buffer, uint64_t chunk);
void rk_outputs_free(struct rk_outputs *outputs);

#endif
