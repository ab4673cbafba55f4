/* Walks the elements in which a run differs from the recording. */
#include "compare/dispute.h"

#include <math.h>

static void visit_chunk(const struct rk_region *region, uint64_t chunk, const uint8_t *expected,
			const uint8_t *actual, rk_element_fn *visit, void *data)
{
	uint64_t size = rk_dtype_size(region->dtype);
	uint64_t base = chunk * RK_CHUNK_SIZE;
	uint64_t end = RK_MIN(region->offset + region->count * size, base + RK_CHUNK_SIZE);

	for (uint64_t at = RK_MAX(region->offset, base); at < end; at += size) {
		struct rk_element element = {0, rk_load(expected + (at - base), size),
					     rk_load(actual + (at - base), size)};

		if (element.expected == element.actual)
			continue;
		element.index = (at - region->offset) / size;
		visit(data, element);
	}
}

static bool touches(const struct rk_patch *patch, const struct rk_region *region)
{
	uint64_t start = patch->chunk * RK_CHUNK_SIZE;

	return patch->buffer == region->buffer && start + RK_CHUNK_SIZE > region->offset &&
	       start < region->offset + region->count * rk_dtype_size(region->dtype);
}

int rk_each_difference(const struct rk_compared_step *step, const struct rk_region *region,
		       const struct rk_outputs *outputs, rk_element_fn *visit, void *data,
		       struct rk_error *err)
{
	const struct rk_buffer *buffer = &step->event->buffers.items[region->buffer];
	struct rk_hash *names = NULL;
	const uint8_t *expected;
	int rc = 0;

	RK_EACH(patch, &outputs->patches) {
		if (!touches(patch, region))
			continue;
		if (!names)
			rc = rk_trace_chunk_names(&names, step->trace,
						  (struct rk_blob){buffer->after, buffer->size},
						  err);
		if (rc < 0 ||
		    (rc = rk_trace_chunk(&expected, step->trace, names[patch->chunk],
					 rk_chunk_size(buffer->size, patch->chunk), err)) < 0)
			break;
		visit_chunk(region, patch->chunk, expected, patch->data, visit, data);
	}
	free(names);
	return rc;
}

void rk_add_to_bag(void *bag, struct rk_element element)
{
	*(uint64_t *)bag += rk_mix(0, element.actual) - rk_mix(0, element.expected);
}

double rk_distance(enum rk_dtype dtype, uint64_t a, uint64_t b)
{
	double x = rk_dtype_value(dtype, a);
	double y = rk_dtype_value(dtype, b);

	if (x == y || (isnan(x) && isnan(y)))
		return 0;
	return isfinite(x) && isfinite(y) ? fabs(x - y) : INFINITY;
}
