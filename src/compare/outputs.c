#include "compare/outputs.h"

uint8_t *rk_outputs_add(struct rk_outputs *outputs, uint32_t buffer, uint64_t chunk, size_t size)
{
	uint8_t *data = malloc(size);

	if (!data || !rk_vec_push(&outputs->patches, (struct rk_patch){buffer, chunk, data})) {
		free(data);
		return NULL;
	}
	return rk_map_put_pointer(&outputs->by_place, rk_key(buffer, chunk), data) ? data : NULL;
}

const uint8_t *rk_outputs_chunk(const struct rk_outputs *outputs, uint32_t buffer, uint64_t chunk)
{
	return rk_map_get_pointer(&outputs->by_place, rk_key(buffer, chunk));
}

void rk_outputs_free(struct rk_outputs *outputs)
{
	RK_EACH(patch, &outputs->patches)
		free(patch->data);
	rk_vec_free(&outputs->patches);
	rk_map_free(&outputs->by_place);
}
