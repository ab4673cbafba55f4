/*
 * Texture and surface objects. Their handles mean nothing in another process, and arrays have no
 * address. So each gets device memory of ours to stand for it: an array a copy of its texels, and
 * an object a record that points to those. A step's parameter then points to the record, and all
 * three are stored, summarized and compared like any other buffer.
 */
#include "record/transfer.h"

#include <inttypes.h>
#include <stdio.h>

struct object {
	bool has_view;
	CUarray array;
	uint64_t array_life; /* since a later array may get the same handle */
};

/* An array that ends with its mipmapped array. */
struct level {
	CUmipmappedArray whole;
	CUarray array;
};

/* Memory of ours. It is gone, with its context, once another allocation is found at its address. */
struct stand_in {
	uint64_t address;
	uint64_t allocation;
	CUdevice device;
};

static struct rk_map objects;
static struct rk_map array_lives; /* a number for each live array that has had an object */
static RK_VEC(struct level) levels;
static struct rk_map stand_ins; /* by an array's handle, or by the hash of a record */

/* Each context counts its own, and surfaces apart from textures. */
static struct rk_hash object_key(uint64_t handle, bool is_surface)
{
	return rk_key((uintptr_t)rk_current_context() + is_surface, handle);
}

static uint64_t life_of(CUarray array)
{
	return rk_map_get(&array_lives, rk_key(0, (uintptr_t)array));
}

void rk_note_texture(uint64_t handle, bool is_surface, const CUDA_RESOURCE_DESC *resource,
		     bool has_view)
{
	static uint64_t lives;
	CUarray array =
		resource->resType == CU_RESOURCE_TYPE_ARRAY ? resource->res.array.hArray : NULL;
	struct object *object = malloc(sizeof *object);

	rk_forget_texture(handle, is_surface);
	if (object &&
	    (life_of(array) || rk_map_put(&array_lives, rk_key(0, (uintptr_t)array), ++lives)) &&
	    rk_map_put_pointer(&objects, object_key(handle, is_surface), object)) {
		*object = (struct object){has_view, array, life_of(array)};
		return;
	}
	free(object);
	rk_give_up("out of memory");
}

void rk_forget_texture(uint64_t handle, bool is_surface)
{
	struct rk_hash key = object_key(handle, is_surface);

	free(rk_map_get_pointer(&objects, key));
	rk_map_remove(&objects, key);
}

bool rk_may_be_texture(uint64_t word)
{
	return objects.count && (rk_map_get(&objects, object_key(word, false)) ||
				 rk_map_get(&objects, object_key(word, true)));
}

static struct rk_allocation *allocation_of(const struct stand_in *stand_in)
{
	struct rk_allocation *allocation = stand_in ? rk_allocation_at(stand_in->address) : NULL;

	return allocation && allocation->id == stand_in->allocation ? allocation : NULL;
}

/* NULL when there is no room, or a capture forbids allocating. */
static struct rk_allocation *stand_in_for(struct rk_hash key, enum rk_buffer_kind kind,
					  uint64_t size)
{
	struct stand_in *stand_in = rk_map_get_pointer(&stand_ins, key);
	struct rk_allocation *allocation = allocation_of(stand_in);
	CUdeviceptr address;

	if (allocation && allocation->size == size)
		return allocation;
	if (!stand_in && (!(stand_in = calloc(1, sizeof *stand_in)) ||
			  !rk_map_put_pointer(&stand_ins, key, stand_in))) {
		free(stand_in);
		return NULL;
	}
	if (rk_recorder.captures.count || rk_recorder.driver.cuMemAlloc_v2(&address, size) ||
	    !(allocation = rk_add_allocation(kind, address, size, NULL, "")))
		return NULL;
	*stand_in = (struct stand_in){address, allocation->id};
	rk_recorder.driver.cuCtxGetDevice(&stand_in->device);
	return allocation;
}

static struct rk_allocation *copy_of(CUarray array, struct rk_extent extent)
{
	return stand_in_for(rk_key(0, (uintptr_t)array), RK_BUFFER_DEVICE, rk_extent_size(extent));
}

void rk_forget_array(CUarray array)
{
	struct stand_in *stand_in = rk_map_get_pointer(&stand_ins, rk_key(0, (uintptr_t)array));
	uint64_t address = allocation_of(stand_in) ? stand_in->address : 0;

	rk_map_remove(&stand_ins, rk_key(0, (uintptr_t)array));
	rk_map_remove(&array_lives, rk_key(0, (uintptr_t)array));
	free(stand_in);
	if (address) {
		rk_remove_allocation(address);
		RK_OUTSIDE(rk_recorder.driver.cuMemFree_v2(address));
	}
}

void rk_note_level(CUmipmappedArray whole, CUarray array)
{
	RK_EACH(level, &levels)
		if (level->whole == whole && level->array == array)
			return;
	if (!rk_vec_push(&levels, (struct level){whole, array}))
		rk_give_up("out of memory");
}

/* Other hooks may run while one is forgotten, so the search starts anew. */
void rk_forget_levels(CUmipmappedArray whole)
{
	for (size_t i = 0; i < levels.count;) {
		struct level level = levels.items[i++];

		if (level.whole == whole) {
			rk_vec_remove(&levels, i - 1);
			rk_forget_array(level.array);
			i = 0;
		}
	}
}

static const struct stand_in *stand_in_at(size_t slot)
{
	return (const struct stand_in *)(uintptr_t)stand_ins.slots[slot].value;
}

uint64_t rk_stand_in_bytes(void)
{
	const struct rk_context *context = stand_ins.count ? rk_current_context() : NULL;
	uint64_t bytes = 0;

	for (size_t i = 0; context && i < stand_ins.capacity; i++)
		if (allocation_of(stand_in_at(i)) && stand_in_at(i)->device == context->device)
			bytes += allocation_of(stand_in_at(i))->size;
	return bytes;
}

/* Freeing waits for the device, so it must be quiet. A step makes anew whatever it needs. */
bool rk_free_stand_ins(void)
{
	bool has_freed = false;

	for (size_t i = 0; i < stand_ins.capacity && !rk_recorder.captures.count; i++) {
		const struct stand_in *stand_in = stand_in_at(i);

		if (!allocation_of(stand_in) || !rk_await_step(stand_in->device))
			continue;
		rk_remove_allocation(stand_in->address);
		has_freed |= !rk_recorder.driver.cuMemFree_v2(stand_in->address);
	}
	return has_freed;
}

struct rk_side rk_array_side(CUarray array, struct rk_extent start)
{
	CUDA_ARRAY3D_DESCRIPTOR shape;
	const struct rk_allocation *copy;
	struct rk_extent extent;

	if (!array || rk_is_timing() || !rk_step_is_wanted() || !rk_recorder.has_texture_calls ||
	    rk_recorder.texture_calls.cuArray3DGetDescriptor_v2(&shape, array))
		return (struct rk_side){0};
	extent = rk_array_extent(&shape);
	if (!extent.width || !(copy = copy_of(array, extent)))
		return (struct rk_side){0};
	return rk_side_at(copy->address, start, extent.width, extent.height);
}

static int failed(CUresult result, struct rk_error *err)
{
	if (result == CUDA_ERROR_NOT_SUPPORTED)
		return rk_fail(err, RK_EUNSUPPORTED,
			       "it uses a texture with mipmaps, a view, or packed or compressed "
			       "texels, and those are not captured; --ignore it in the replay");
	if (result == CUDA_ERROR_OUT_OF_MEMORY)
		return rk_fail(
			err, RK_EUNSUPPORTED,
			"the device has no room for a copy of its CUDA array; record a smaller "
			"problem, or --ignore it in the replay");
	return rk_fail(err, RK_EDEVICE, "one of its textures could not be read: %s",
		       rk_driver_error(&rk_recorder.driver, result).message);
}

static CUresult read_array(const struct rk_step *step, const struct rk_array_copy *copy)
{
	return rk_read_array(&rk_recorder.texture_calls, copy->address, copy->array, copy->extent,
			     rk_plain_stream(step->stream));
}

static CUresult capture_array(struct rk_step *step, struct rk_texture_record *record, CUarray array)
{
	CUDA_ARRAY3D_DESCRIPTOR shape = rk_array_shape(record);
	struct rk_array_copy copy = {array, rk_array_extent(&shape)};
	const struct rk_allocation *allocation = copy_of(array, copy.extent);

	if (!allocation)
		return CUDA_ERROR_OUT_OF_MEMORY;
	record->texels = copy.address = allocation->address;
	if (record->is_surface && !rk_vec_push(&step->surfaces, copy))
		return CUDA_ERROR_OUT_OF_MEMORY;
	return read_array(step, &copy);
}

/* It is written for each step, since an earlier write may be waiting in another stream. */
static CUresult write_record(uint64_t *address, const struct rk_step *step,
			     const struct rk_texture_record *record)
{
	struct rk_hash key = rk_hash_bytes(record, sizeof *record);
	struct rk_allocation *allocation;

	key.high = rk_mix(key.high, (uintptr_t)step->context);
	if (!(allocation = stand_in_for(key, RK_BUFFER_TEXTURE, sizeof *record)) ||
	    (!allocation->uploaded_pointers.count &&
	     !rk_vec_push(&allocation->uploaded_pointers, record->texels)))
		return CUDA_ERROR_OUT_OF_MEMORY;
	*address = allocation->address;
	return rk_recorder.texture_calls.cuMemcpyHtoDAsync_v2(*address, record, sizeof *record,
							      rk_plain_stream(step->stream));
}

/* Their name pairs them in two runs, whatever their addresses. */
static bool add_texels(struct rk_event *event, const struct rk_texture_record *record,
		       struct rk_handle_use use)
{
	const struct rk_allocation *allocation = rk_discover_allocation(record->texels);
	struct rk_buffer *buffer = allocation ? rk_add_buffer(event, allocation) : NULL;
	char name[sizeof "param4294967295+4294967295.texels"];

	if (!buffer)
		return !allocation;
	if (rk_has_text(buffer->symbol))
		return true;
	if (use.offset)
		snprintf(name, sizeof name, "param%u+%u.texels", use.param, use.offset);
	else
		snprintf(name, sizeof name, "param%u.texels", use.param);
	buffer->dtype = rk_channel_dtype(record->format);
	return (buffer->symbol = rk_arena_copy(&event->arena, name, strlen(name)));
}

/* The program's own bytes stay as they are. */
static bool replace_handle(struct rk_event *event, struct rk_handle_use use, uint64_t address)
{
	struct rk_bytes *param = &event->launch.params.items[use.param];
	uint8_t *copy = rk_arena_copy(&event->arena, param->data, param->size);

	if (copy) {
		memcpy(copy + use.offset, &address, sizeof address);
		param->data = copy;
	}
	return copy;
}

static int capture_object(struct rk_step *step, struct rk_handle_use use, uint64_t handle,
			  struct rk_error *err)
{
	const struct object *object =
		rk_map_get_pointer(&objects, object_key(handle, use.is_surface));
	struct rk_texture_record record;
	uint64_t address;
	CUresult result;
	CUarray array;

	if (!object || !rk_recorder.has_texture_calls)
		return rk_fail(err, RK_EUNSUPPORTED,
			       "it uses a texture or surface object, %" PRIu64
			       ", that was destroyed or that rekern did not see created; if it "
			       "does not read that one, pass 0 for it",
			       handle);
	if (object->array_life != life_of(object->array))
		return rk_fail(err, RK_EUNSUPPORTED,
			       "it takes a texture or surface object whose array was destroyed; "
			       "if it does not read that one, pass 0 for it");
	if (object->has_view)
		return failed(CUDA_ERROR_NOT_SUPPORTED, err);
	if ((result = rk_describe_texture(&record, &array, &rk_recorder.texture_calls, handle,
					  use.is_surface)) ||
	    (array && (result = capture_array(step, &record, array))) ||
	    (result = write_record(&address, step, &record)))
		return failed(result, err);
	if (!add_texels(&step->event, &record, use) || !replace_handle(&step->event, use, address))
		return rk_no_memory(err);
	return 0;
}

/* 0 for none, and for a place that the parameters do not have. */
static uint64_t handle_at(const struct rk_launch *launch, struct rk_handle_use use)
{
	const struct rk_bytes *param = &launch->params.items[use.param];

	if (use.param >= launch->params.count ||
	    !rk_fits(use.offset, sizeof(uint64_t), param->size))
		return 0;
	return rk_load(param->data + use.offset, sizeof(uint64_t));
}

int rk_capture_textures(struct rk_step *step, const struct rk_ptx_flow *flow, struct rk_error *err)
{
	CUresult result;
	int rc = 0;

	if (flow->uses_tensor_maps)
		return rk_fail(err, RK_EUNSUPPORTED,
			       "it uses a tensor map, and those are not captured; --ignore it in "
			       "the replay");
	if (flow->has_loose_handles)
		return rk_fail(
			err, RK_EUNSUPPORTED,
			"it has a texture or surface whose handle it loads from device memory, "
			"computes or stores; pass the handle as a parameter, or --ignore it in "
			"the replay");
	for (unsigned i = 0; rc == 0 && i < flow->handle_count; i++) {
		uint64_t handle = handle_at(&step->event.launch, flow->handles[i]);

		if (handle)
			rc = capture_object(step, flow->handles[i], handle, err);
	}
	if (rc == 0 && !step->event.is_summary && (result = rk_recorder.driver.cuCtxSynchronize()))
		return failed(result, err);
	return rc;
}

CUresult rk_copy_surfaces(const struct rk_step *step)
{
	CUresult result = CUDA_SUCCESS;

	RK_EACH(surface, &step->surfaces)
		result = result ? result : read_array(step, surface);
	return result;
}
