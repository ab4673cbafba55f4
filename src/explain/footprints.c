#include "explain/footprints.h"

#define MAX_BYTES (64 * RK_MIB)

struct footprint {
	size_t count;
	struct rk_touch touches[];
};

static struct rk_hash with_bytes(struct rk_hash hash, const void *data, size_t size)
{
	struct rk_hash both[] = {hash, rk_hash_bytes(data, size)};

	return rk_hash_bytes(both, sizeof both);
}

static struct rk_hash key_of(const struct rk_event *kernel)
{
	const struct rk_launch *l = &kernel->launch;
	struct rk_hash key = rk_key(l->kernel, (uint64_t)kernel->device << 32 | l->shared);

	key = with_bytes(with_bytes(key, l->grid, sizeof l->grid), l->block, sizeof l->block);
	RK_EACH(param, &l->params)
		key = with_bytes(key, param->data, param->size);
	RK_EACH(buffer, &kernel->buffers) {
		key = with_bytes(key, &buffer->allocation, sizeof buffer->allocation);
		key = with_bytes(key, &buffer->before, sizeof buffer->before);
	}
	return key;
}

const struct rk_touch *rk_known_touches(const struct rk_footprints *f,
					const struct rk_event *kernel)
{
	const struct footprint *known = rk_map_get_pointer(&f->by_launch, key_of(kernel));

	return known ? known->touches : NULL;
}

const struct rk_touch *rk_keep_touches(struct rk_footprints *f, const struct rk_event *kernel,
				       struct rk_inspection *inspection)
{
	size_t size = sizeof(struct footprint) + inspection->areas.count * sizeof(struct rk_touch);
	struct footprint *kept = calloc(1, size);

	if (f->bytes > MAX_BYTES)
		rk_footprints_free(f);
	if (!kept || !rk_map_put_pointer(&f->by_launch, key_of(kernel), kept)) {
		free(kept);
		return NULL;
	}
	f->bytes += size;
	RK_EACH(area, &inspection->areas) {
		struct rk_touch *touch = &area->touch;

		f->bytes += (touch->reads.list.capacity + touch->writes.list.capacity +
			     touch->updates.list.capacity) *
			    sizeof(struct rk_interval);
		kept->touches[kept->count++] = *touch;
		*touch = (struct rk_touch){0};
	}
	return kept->touches;
}

void rk_footprints_free(struct rk_footprints *f)
{
	for (size_t i = 0; i < f->by_launch.capacity; i++) {
		struct footprint *kept = (struct footprint *)(uintptr_t)f->by_launch.slots[i].value;

		for (size_t k = 0; kept && k < kept->count; k++)
			rk_touch_free(&kept->touches[k]);
		free(kept);
	}
	rk_map_free(&f->by_launch);
	f->bytes = 0;
}
