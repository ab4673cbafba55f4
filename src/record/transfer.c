#include "record/transfer.h"

#include "record/order.h"
#include "record/timing.h"

/* A larger upload is taken to be data. */
#define MAX_POINTER_TABLE RK_MIB
/* Beyond so many in one allocation, those that lead nowhere are dropped. */
#define MANY_POINTERS 1024

static bool is_wanted(CUstream stream, struct rk_extent extent)
{
	rk_fence_if_entangled(stream);
	return extent.width && extent.height && extent.depth && rk_wants_event(stream);
}

struct rk_side rk_side_at(uint64_t base, struct rk_extent start, uint64_t pitch, uint64_t height)
{
	return (struct rk_side){base + (start.depth * height + start.height) * pitch + start.width,
				pitch, pitch * height};
}

struct rk_side rk_side_of(CUmemorytype type, const void *host, CUdeviceptr device, CUarray array,
			  struct rk_extent start, uint64_t pitch, uint64_t height)
{
	if (type == CU_MEMORYTYPE_ARRAY)
		return rk_array_side(array, start);
	return rk_side_at(type == CU_MEMORYTYPE_HOST ? (uintptr_t)host : device, start, pitch,
			  height);
}

bool rk_is_on_host(struct rk_side side)
{
	unsigned type = 0;
	CUresult result;

	if (!side.address)
		return false;
	result = rk_recorder.driver.cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
							  side.address);
	return result == CUDA_ERROR_INVALID_VALUE || type == CU_MEMORYTYPE_HOST;
}

/* From the first byte to the last. */
static uint64_t reach_of(struct rk_side side, struct rk_extent extent)
{
	return side.layer_pitch * (extent.depth - 1) + side.row_pitch * (extent.height - 1) +
	       extent.width;
}

static void add_view(struct rk_event *event, enum rk_view_role role, struct rk_side side,
		     struct rk_extent extent)
{
	const struct rk_allocation *a = rk_discover_allocation(side.address);
	struct rk_view view = {event->buffers.count, .length = reach_of(side, extent),
			       .role = role};

	if (view.length != rk_extent_size(extent))
		view.rows = (struct rk_rows){extent.width, side.row_pitch, extent.height,
					     side.layer_pitch};
	if (!a || !rk_fits(view.offset = side.address - a->address, view.length, a->size))
		return;
	if (!rk_vec_push(&event->buffers, (struct rk_buffer){a->id, a->kind, a->address, a->size,
							     rk_arena_copy(&event->arena, a->symbol,
									   strlen(a->symbol))}) ||
	    !rk_vec_push(&event->views, view))
		rk_give_up("out of memory");
}

/* Pinned memory may have been named by an address that only the device can use. */
static const uint8_t *host_address_of(struct rk_side side)
{
	void *host = (void *)(uintptr_t)side.address;

	rk_recorder.driver.cuPointerGetAttribute((void *)&host, CU_POINTER_ATTRIBUTE_HOST_POINTER,
						 side.address);
	return host;
}

/* One pointer for each target is enough, however many uploads a long run makes. */
static bool add_pointer(struct rk_allocation *table, uint64_t pointer)
{
	const struct rk_allocation *target = rk_allocation_at(pointer);

	RK_EACH(known, &table->uploaded_pointers)
		if (*known == pointer ||
		    (target && rk_fits(*known - target->address, 1, target->size)))
			return true;
	return rk_vec_push(&table->uploaded_pointers, pointer);
}

static void drop_stale_pointers(struct rk_allocation *table)
{
	size_t kept = 0;

	RK_EACH(known, &table->uploaded_pointers)
		if (rk_allocation_at(*known))
			table->uploaded_pointers.items[kept++] = *known;
	table->uploaded_pointers.count = kept;
}

static void note_pointers(const struct rk_event *event, const uint8_t *data, size_t size)
{
	struct rk_allocation *table = rk_allocation_at(event->buffers.items[0].address);
	struct rk_pointers found = {0};
	bool ok = rk_find_pointers(&found, data, size);

	if (size == table->size)
		table->uploaded_pointers.count = 0;
	else if (found.list.count && table->uploaded_pointers.count > MANY_POINTERS)
		drop_stale_pointers(table);
	RK_EACH(pointer, &found.list)
		ok = ok && add_pointer(table, *pointer);
	if (!ok)
		rk_give_up("out of memory");
	rk_vec_free(&found.list);
}

static void store(struct rk_event *event, const uint8_t *data, size_t size)
{
	if (!event->is_summary) {
		event->data = rk_write_blob(rk_recorder.writer, data, size);
		return;
	}
	event->data_hash = rk_hash_bytes(data, size);
	if (event->buffers.count && size <= MAX_POINTER_TABLE)
		note_pointers(event, data, size);
}

static void store_rows(struct rk_event *event, struct rk_side from, struct rk_extent extent)
{
	const uint8_t *host = host_address_of(from);
	uint64_t size = rk_extent_size(extent);
	struct rk_buf packed = {0};

	if (reach_of(from, extent) == size) {
		store(event, host, size);
		return;
	}
	for (uint64_t layer = 0; layer < extent.depth; layer++)
		for (uint64_t row = 0; row < extent.height; row++)
			rk_buf_add(&packed, host + layer * from.layer_pitch + row * from.row_pitch,
				   extent.width);
	if (packed.failed)
		rk_give_up("out of memory");
	else
		store(event, packed.data, packed.size);
	rk_buf_free(&packed);
}

/* One that lacks a side or its data would pass for another transfer. */
static void finish(struct rk_event *event, CUstream stream)
{
	if (!rk_has_given_up() && !event->arena.failed)
		rk_write_ordered(event, rk_plain_stream(stream));
	else
		rk_give_up("out of memory");
	rk_event_free(event);
}

static void write_copy(const char *name, CUstream stream, struct rk_side to, struct rk_side from,
		       struct rk_extent extent)
{
	struct rk_event event = rk_new_event(RK_EVENT_COPY, name, stream);
	bool goes_to_host = rk_is_on_host(to);

	if (!goes_to_host)
		add_view(&event, RK_VIEW_DESTINATION, to, extent);
	if (!rk_is_on_host(from))
		add_view(&event, RK_VIEW_SOURCE, from, extent);
	else if (to.address && !goes_to_host)
		store_rows(&event, from, extent);
	finish(&event, stream);
}

static void write_fill(const char *name, CUstream stream, struct rk_side to, uint64_t value,
		       struct rk_extent extent)
{
	struct rk_event event = rk_new_event(RK_EVENT_MEMSET, name, stream);

	event.fill = value;
	add_view(&event, RK_VIEW_DESTINATION, to, extent);
	finish(&event, stream);
}

/* As opposed to a graph's node, or a value that a stream writes. */
static bool is_memory_call(const char *name)
{
	return rk_starts_with(name, "cuMem");
}

static bool is_blocking(const char *name)
{
	return is_memory_call(name) && !strstr(name, "Async");
}

static bool host_can_reach(struct rk_side side)
{
	const struct rk_allocation *allocation = rk_allocation_at(side.address);

	return rk_is_on_host(side) || (allocation && allocation->kind == RK_BUFFER_MANAGED);
}

static bool is_pageable(struct rk_side side)
{
	return side.address && rk_recorder.driver.cuPointerGetAttribute(
				       &(unsigned){0}, CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
				       side.address) == CUDA_ERROR_INVALID_VALUE;
}

static bool is_on_other_device(struct rk_side side)
{
	const struct rk_driver *driver = &rk_recorder.driver;
	CUdevice current;
	int holder;

	return !driver->cuCtxGetDevice(&current) &&
	       !driver->cuPointerGetAttribute(&holder, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
					      side.address) &&
	       holder != current && !rk_is_on_host(side);
}

static bool is_between_devices(const char *name, struct rk_side to, struct rk_side from)
{
	return strstr(name, "Peer") || is_on_other_device(to) || is_on_other_device(from);
}

/* Such a copy comes after all earlier work of the devices, and before all their later work. */
static bool joins_devices(const char *name, struct rk_side to, struct rk_side from)
{
	return is_blocking(name) && is_between_devices(name, to, from);
}

/* An upload from pageable memory may return a moment before it ends, but counts all the same. */
static bool host_awaits_copy(const char *name, struct rk_side to, struct rk_side from)
{
	if (is_blocking(name))
		return host_can_reach(to) || host_can_reach(from);
	return is_memory_call(name) &&
	       (is_pageable(to) || (rk_is_on_host(to) && rk_is_on_host(from)));
}

static void note_wait(CUstream stream)
{
	rk_order_waited(rk_past_of_stream(rk_plain_stream(stream)), true);
}

static const char *direction_of(const char *name, struct rk_side to, struct rk_side from)
{
	bool is_upload = rk_is_on_host(from);

	if (rk_is_on_host(to))
		return is_upload ? "copy within the host" : "copy to the host";
	if (is_upload)
		return "copy to the device";
	if (is_between_devices(name, to, from))
		return "copy between devices";
	return "copy within the device";
}

void rk_write_copy(const char *name, CUstream stream, struct rk_side to, struct rk_side from,
		   struct rk_extent extent)
{
	bool is_barrier;

	if (rk_is_timing()) {
		rk_describe_transfer(direction_of(name, to, from), rk_extent_size(extent),
				     host_awaits_copy(name, to, from));
		return;
	}
	if ((is_barrier = joins_devices(name, to, from)))
		rk_order_barrier();
	if (is_wanted(stream, extent))
		write_copy(name, stream, to, from, extent);
	else
		rk_order_work(rk_plain_stream(stream));
	if (is_barrier)
		rk_order_barrier();
	if (host_awaits_copy(name, to, from))
		note_wait(stream);
}

void rk_write_fill(const char *name, CUstream stream, struct rk_side to, uint64_t value,
		   struct rk_extent extent)
{
	if (rk_is_timing()) {
		rk_describe_transfer("memset", rk_extent_size(extent),
				     is_blocking(name) && host_can_reach(to));
		return;
	}
	if (is_wanted(stream, extent))
		write_fill(name, stream, to, value, extent);
	else
		rk_order_work(rk_plain_stream(stream));
	if (is_blocking(name) && host_can_reach(to))
		note_wait(stream);
}
