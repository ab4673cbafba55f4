#include "trace/region.h"

#include "image/signature.h"

#include <inttypes.h>
#include <stdio.h>

struct cutter {
	struct rk_regions *regions;
	const struct rk_event *event;
	const char *signature;
	const struct rk_ptx_usage *usage;
	bool failed;
};

const char *rk_typed_by_text(enum rk_typed_by typed_by)
{
	static const char *const texts[] = {
		[RK_TYPED_BY_NOTHING] = "type unknown, so plain bits",
		[RK_TYPED_BY_TRACE] = "as recorded",
		[RK_TYPED_BY_SIGNATURE] = "from the signature",
		[RK_TYPED_BY_CODE] = "from the code",
		[RK_TYPED_BY_RULE] = "from the rules",
	};

	return texts[typed_by];
}

bool rk_retype(struct rk_region *region, enum rk_dtype dtype)
{
	if (region->offset % rk_dtype_size(dtype))
		return false;
	region->count = rk_region_size(region) / rk_dtype_size(dtype);
	region->dtype = dtype;
	return true;
}

static void offer_type(struct rk_region *region, enum rk_dtype dtype, enum rk_typed_by typed_by)
{
	if (region->dtype || !dtype)
		return;
	region->dtype = dtype;
	region->typed_by = typed_by;
}

static struct rk_region region_of_view(const struct cutter *c, const struct rk_view *view)
{
	struct rk_pointer_origin origin = {RK_FROM_PARAM, view->param, view->param_offset};
	struct rk_region region = {.buffer = view->buffer, .offset = view->offset};

	if (view->param_offset)
		snprintf(region.name, sizeof region.name, "param%u+%u", view->param,
			 view->param_offset);
	else
		snprintf(region.name, sizeof region.name, "param%u", view->param);
	offer_type(&region, view->dtype, RK_TYPED_BY_TRACE);
	offer_type(&region, rk_signature_pointee(c->signature, view->param), RK_TYPED_BY_SIGNATURE);
	offer_type(&region, rk_ptx_usage_dtype(c->usage, origin), RK_TYPED_BY_CODE);
	return region;
}

/* The start of a buffer, where no parameter points. */
static struct rk_region region_of_buffer(const struct cutter *c, uint32_t index, bool has_views)
{
	const struct rk_buffer *buffer = &c->event->buffers.items[index];
	struct rk_pointer_origin origin = {RK_FROM_MEMORY};
	struct rk_region region = {.buffer = index};
	char *variable = rk_has_text(buffer->symbol) ? rk_demangle(buffer->symbol) : NULL;

	if (variable)
		snprintf(region.name, sizeof region.name, "%s", variable);
	else
		snprintf(region.name, sizeof region.name, "alloc%" PRIu64, buffer->allocation);
	free(variable);
	offer_type(&region, buffer->dtype, RK_TYPED_BY_TRACE);
	if (buffer->kind == RK_BUFFER_GLOBAL)
		origin = (struct rk_pointer_origin){RK_FROM_GLOBAL, .global = buffer->symbol};
	/*
	 * One guess covers all pointers that are loaded from memory, and a table of them is no
	 * float.
	 */
	if (buffer->kind == RK_BUFFER_GLOBAL || (!has_views && !buffer->holds_pointers))
		offer_type(&region, rk_ptx_usage_dtype(c->usage, origin), RK_TYPED_BY_CODE);
	return region;
}

/*
 * Of several views at one place, outputs usually come last. NULL when there is none from here on.
 */
static const struct rk_view *next_view(const struct cutter *c, uint32_t buffer, uint64_t from)
{
	const struct rk_view *best = NULL;

	RK_EACH(view, &c->event->views) {
		if (view->buffer != buffer || view->offset < from || !view->length)
			continue;
		if (!best || view->offset < best->offset ||
		    (view->offset == best->offset && region_of_view(c, view).dtype))
			best = view;
	}
	return best;
}

/*
 * Elements must be aligned, so that none lies across two chunks. Odd bytes at the end stand alone.
 */
static void add_region(struct cutter *c, struct rk_region region, uint64_t end)
{
	uint64_t length = end - region.offset;
	unsigned size = rk_dtype_size(region.dtype);

	if (!region.dtype || region.offset % size || length < size) {
		region.dtype = (region.offset | length) % sizeof(uint32_t) ? RK_U8 : RK_U32;
		region.typed_by = RK_TYPED_BY_NOTHING;
		size = rk_dtype_size(region.dtype);
	}
	region.count = length / size;
	c->failed |= !rk_vec_push(&c->regions->list, region);
	if (length % size) {
		struct rk_region rest = {"", region.buffer, end - length % size, length % size,
					 RK_U8};

		snprintf(rest.name, sizeof rest.name, "%.100s.rest", region.name);
		c->failed |= !rk_vec_push(&c->regions->list, rest);
	}
}

static void cut_buffer(struct cutter *c, uint32_t index)
{
	uint64_t size = c->event->buffers.items[index].size;
	const struct rk_view *view = next_view(c, index, 0);

	if (!view || view->offset > 0) {
		struct rk_region start = region_of_buffer(c, index, view);

		/* A kernel that is given the middle of an array may index backwards. */
		if (view)
			offer_type(&start, region_of_view(c, view).dtype,
				   region_of_view(c, view).typed_by);
		add_region(c, start, view ? view->offset : size);
	}
	while (view) {
		const struct rk_view *next = next_view(c, index, view->offset + 1);

		add_region(c, region_of_view(c, view), next ? next->offset : size);
		view = next;
	}
}

int rk_find_regions(struct rk_regions *regions, const struct rk_event *event, const char *signature,
		    const struct rk_ptx_usage *usage, struct rk_error *err)
{
	struct cutter c = {regions, event, signature, usage};

	*regions = (struct rk_regions){0};
	for (uint32_t i = 0; i < event->buffers.count; i++)
		cut_buffer(&c, i);
	if (!c.failed)
		return 0;
	rk_vec_free(&regions->list);
	return rk_no_memory(err);
}
