#include "cli/step.h"

#include <inttypes.h>

int rk_step_open(struct rk_open_step *step, struct rk_trace *trace, uint64_t number,
		 struct rk_error *err)
{
	struct rk_event event;
	int rc;

	*step = (struct rk_open_step){{trace}};
	if ((rc = rk_trace_step(&event, trace, number, err)) < 0)
		return rc;
	step->event = event;
	if (rk_has_text(event.gap))
		return rk_fail(err, RK_EUNSUPPORTED,
			       "step %" PRIu64 " is a gap, and has no data: %s", number, event.gap);
	if ((rc = rk_catalog_kernel(&step->kernel, &step->catalog, event.launch.kernel, err)) < 0)
		return rc;
	return rk_find_regions(&step->regions, &step->event, step->kernel, err);
}

void rk_step_close(struct rk_open_step *step)
{
	rk_vec_free(&step->regions.list);
	rk_event_free(&step->event);
	rk_catalog_free(&step->catalog);
}

int rk_read_region(const struct rk_open_step *step, const struct rk_region *region, bool after,
		   rk_piece_fn *take, void *data, struct rk_error *err)
{
	const struct rk_buffer *buffer = &step->event.buffers.items[region->buffer];
	struct rk_blob blob = {after ? buffer->after : buffer->before, buffer->size};
	uint64_t end = region->offset + region->count * rk_dtype_size(region->dtype);
	struct rk_hash *names;
	int rc = rk_trace_chunk_names(&names, step->catalog.trace, blob, err);

	for (uint64_t at = region->offset, size; rc == 0 && at < end; at += size) {
		uint64_t chunk = at / RK_CHUNK_SIZE;
		const uint8_t *bytes;

		size = RK_MIN(end, (chunk + 1) * RK_CHUNK_SIZE) - at;
		rc = rk_trace_chunk(&bytes, step->catalog.trace, names[chunk],
				    rk_chunk_size(blob.size, chunk), err);
		if (rc == 0)
			take(data, bytes + at % RK_CHUNK_SIZE, size);
	}
	free(names);
	return rc;
}
