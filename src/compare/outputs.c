#include "compare/outputs.h"

uint8_t *rk_outputs_add(struct rk_outputs *outputs, uint32_t buffer, uint64_t chunk, size_t size)
{
	uint8_t *data = rk_store_add(&outputs->bytes, size);

	if (!data || !rk_map_put_pointer(&outputs->by_place, rk_key(buffer, chunk), data))
		return NULL;
	return rk_vec_push(&outputs->patches, (struct rk_patch){buffer, chunk}) ? data : NULL;
}

const uint8_t *rk_outputs_chunk(const struct rk_outputs *outputs, uint32_t buffer, uint64_t chunk)
{
	return rk_store_use(&outputs->bytes,
			    rk_map_get_pointer(&outputs->by_place, rk_key(buffer, chunk)));
}

void rk_outputs_free(struct rk_outputs *outputs)
{
	rk_vec_free(&outputs->patches);
	rk_map_free(&outputs->by_place);
	rk_store_free(&outputs->bytes);
}
