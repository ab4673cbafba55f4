/* Hooks for copies and memsets. They are events, not steps. An upload keeps the host's bytes. */
#include "record/recorder.h"

#include "device/stream_calls.h"

struct rows {
	uint64_t address;
	uint64_t pitch;
};

static bool is_wanted(uint64_t size)
{
	return size && !rk_recorder.captures && rk_step_is_wanted(rk_recorder.session->next_step) &&
	       rk_claim_trace();
}

static bool is_on_host(uint64_t address)
{
	unsigned type = 0;

	return rk_recorder.driver.cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
							address) == CUDA_ERROR_INVALID_VALUE ||
	       type == CU_MEMORYTYPE_HOST;
}

static void add_view(struct rk_event *event, enum rk_view_role role, struct rows rows,
		     uint64_t width, uint64_t height)
{
	const struct rk_allocation *a = rk_discover_allocation(rows.address);
	struct rk_view view = {event->buffers.count, .length = rows.pitch * (height - 1) + width,
			       .role = role};

	if (!a || !rk_fits(view.offset = rows.address - a->address, view.length, a->size))
		return;
	if (!rk_vec_push(&event->buffers, (struct rk_buffer){a->id, a->kind, a->address, a->size,
							     rk_arena_copy(&event->arena, a->symbol,
									   strlen(a->symbol))}) ||
	    !rk_vec_push(&event->views, view))
		rk_give_up("out of memory");
}

static struct rk_blob store_rows(struct rows from, uint64_t width, uint64_t height)
{
	const uint8_t *host = (const uint8_t *)(uintptr_t)from.address;
	struct rk_buf packed = {0};
	struct rk_blob blob;

	if (height == 1 || from.pitch == width)
		return rk_write_blob(rk_recorder.writer, host, width * height);
	for (uint64_t row = 0; row < height; row++)
		rk_buf_add(&packed, host + row * from.pitch, width);
	if (packed.failed)
		rk_give_up("out of memory");
	blob = rk_write_blob(rk_recorder.writer, packed.data, packed.size);
	rk_buf_free(&packed);
	return blob;
}

static void copy_rows(const char *name, CUstream stream, struct rows to, struct rows from,
		      uint64_t width, uint64_t height)
{
	struct rk_event event;

	if (!is_wanted(width * height))
		return;
	event = rk_new_event(RK_EVENT_COPY, name, stream);
	if (!is_on_host(to.address))
		add_view(&event, RK_VIEW_DESTINATION, to, width, height);
	if (!is_on_host(from.address))
		add_view(&event, RK_VIEW_SOURCE, from, width, height);
	else if (!is_on_host(to.address))
		event.data = store_rows(from, width, height);
	rk_write_event(rk_recorder.writer, &event);
	rk_event_free(&event);
}

static struct rows side(CUmemorytype type, const void *host, CUdeviceptr device, size_t x, size_t y,
			size_t pitch)
{
	return (struct rows){
		(type == CU_MEMORYTYPE_HOST ? (uintptr_t)host : device) + y * pitch + x, pitch};
}

static void copy_2d(const char *name, CUstream stream, const CUDA_MEMCPY2D *c)
{
	if (c->dstMemoryType == CU_MEMORYTYPE_ARRAY || c->srcMemoryType == CU_MEMORYTYPE_ARRAY)
		return;
	copy_rows(name, stream,
		  side(c->dstMemoryType, c->dstHost, c->dstDevice, c->dstXInBytes, c->dstY,
		       c->dstPitch),
		  side(c->srcMemoryType, c->srcHost, c->srcDevice, c->srcXInBytes, c->srcY,
		       c->srcPitch),
		  c->WidthInBytes, c->Height);
}

static void fill_rows(const char *name, CUstream stream, struct rows to, uint32_t value,
		      uint64_t width, uint64_t height)
{
	struct rk_event event;

	if (!is_wanted(width * height))
		return;
	event = rk_new_event(RK_EVENT_MEMSET, name, stream);
	event.fill = value;
	add_view(&event, RK_VIEW_DESTINATION, to, width, height);
	rk_write_event(rk_recorder.writer, &event);
	rk_event_free(&event);
}

/* A blocking call has no stream among its parameters. */
#define STREAM_ptds NULL
#define STREAM_ptsz stream

#define COPY(name, suffix, params, args)                                              \
	RK_AFTER_BOTH(name, suffix, params, args,                                     \
		      copy_rows(#name, STREAM_##suffix, (struct rows){(uintptr_t)to}, \
				(struct rows){(uintptr_t)from}, size, 1))
#define COPY_2D(name, suffix, params, args) \
	RK_AFTER_BOTH(name, suffix, params, args, copy_2d(#name, STREAM_##suffix, copy))
#define MEMSET(name, suffix, params, args)                                        \
	RK_AFTER_BOTH(name, suffix, params, args,                                 \
		      fill_rows(#name, STREAM_##suffix, (struct rows){to}, value, \
				sizeof value *count, 1))
#define MEMSET_2D(name, suffix, params, args)                                              \
	RK_AFTER_BOTH(name, suffix, params, args,                                          \
		      fill_rows(#name, STREAM_##suffix, ((struct rows){to, pitch}), value, \
				sizeof value *count, height))

RK_COPY_CALLS(COPY)
RK_COPY_2D_CALLS(COPY_2D)
RK_MEMSET_CALLS(MEMSET)
RK_MEMSET_2D_CALLS(MEMSET_2D)
