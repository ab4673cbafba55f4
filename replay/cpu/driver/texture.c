/* Texture and surface objects. Like NVIDIA's, their handles are small numbers. */
#include "cpu/driver/driver.h"

struct texture {
	struct rk_object object;
	uint64_t number;
	CUDA_RESOURCE_DESC resource;
	struct rk_texture layout; /* without its texels, which may be freed before it is */
	uint64_t address;
	uint64_t bytes;
};

static struct rk_map textures; /* by number */

static struct texture *find(uint64_t number)
{
	return rk_map_get_pointer(&textures, rk_key(0, number));
}

struct rk_texture rk_texture_find(const struct rk_context *context, uint64_t handle)
{
	const struct texture *texture = find(handle);
	struct rk_texture found;
	struct rk_span span;

	if (!texture || texture->object.owner != &context->object)
		return (struct rk_texture){0};
	span = rk_memory_span(texture->address);
	if (!rk_fits(texture->address - span.start, texture->bytes, span.size) ||
	    (texture->resource.resType == CU_RESOURCE_TYPE_ARRAY &&
	     !rk_object_find(texture->resource.res.array.hArray, KIND_ARRAY)))
		return (struct rk_texture){0};
	found = texture->layout;
	found.texels = span.host + (texture->address - span.start);
	return found;
}

static CUresult lay_out_array(struct texture *texture)
{
	const struct rk_array *array =
		rk_object_find(texture->resource.res.array.hArray, KIND_ARRAY);
	struct rk_texture *layout = &texture->layout;
	bool is_layered;

	if (!array)
		return CUDA_ERROR_INVALID_HANDLE;
	if (layout->is_surface && !(array->shape.Flags & CUDA_ARRAY3D_SURFACE_LDST))
		return CUDA_ERROR_INVALID_VALUE;
	is_layered = array->shape.Flags & CUDA_ARRAY3D_LAYERED;
	layout->size[0] = array->shape.Width;
	layout->size[1] = array->shape.Height;
	layout->size[2] = is_layered ? 0 : array->shape.Depth;
	layout->layers = is_layered ? array->shape.Depth : 0;
	layout->row_pitch = rk_array_extent(&array->shape).width;
	layout->format = array->shape.Format;
	layout->channels = array->shape.NumChannels;
	texture->address = array->address;
	texture->bytes = rk_extent_size(rk_array_extent(&array->shape));
	return CUDA_SUCCESS;
}

static CUresult lay_out_linear(struct texture *texture)
{
	const __typeof__(texture->resource.res.linear) *linear = &texture->resource.res.linear;
	unsigned texel = rk_texel_size(linear->format, linear->numChannels);

	if (!texel)
		return rk_check_format(linear->format, linear->numChannels);
	if (linear->sizeInBytes / texel > MAX_LINEAR_TEXELS)
		return CUDA_ERROR_INVALID_VALUE;
	texture->layout.size[0] = linear->sizeInBytes / texel;
	texture->layout.row_pitch = linear->sizeInBytes;
	texture->layout.format = linear->format;
	texture->layout.channels = linear->numChannels;
	texture->layout.is_linear = true;
	texture->address = linear->devPtr;
	texture->bytes = linear->sizeInBytes;
	return CUDA_SUCCESS;
}

static CUresult lay_out_rows(struct texture *texture)
{
	const __typeof__(texture->resource.res.pitch2D) *rows = &texture->resource.res.pitch2D;
	unsigned texel = rk_texel_size(rows->format, rows->numChannels);

	if (!texel)
		return rk_check_format(rows->format, rows->numChannels);
	if (!rows->width || rows->width > MAX_TEXTURE_WIDTH || !rows->height ||
	    rows->height > MAX_PITCHED_ROWS || rows->pitchInBytes < rows->width * texel ||
	    rows->pitchInBytes > MAX_TEXTURE_PITCH || rows->pitchInBytes % TEXTURE_PITCH_STEP)
		return CUDA_ERROR_INVALID_VALUE;
	texture->layout.size[0] = rows->width;
	texture->layout.size[1] = rows->height;
	texture->layout.row_pitch = rows->pitchInBytes;
	texture->layout.format = rows->format;
	texture->layout.channels = rows->numChannels;
	texture->address = rows->devPtr;
	texture->bytes = rows->pitchInBytes * (rows->height - 1) + rows->width * texel;
	return CUDA_SUCCESS;
}

static CUresult lay_out(struct texture *texture)
{
	CUresourcetype type = texture->resource.resType;

	if (type == CU_RESOURCE_TYPE_ARRAY)
		return lay_out_array(texture);
	if (type == CU_RESOURCE_TYPE_LINEAR && !texture->layout.is_surface)
		return lay_out_linear(texture);
	if (type == CU_RESOURCE_TYPE_PITCH2D && !texture->layout.is_surface)
		return lay_out_rows(texture);
	return CUDA_ERROR_INVALID_VALUE;
}

static bool lies_in_memory(const struct texture *texture)
{
	const struct rk_memory *memory = rk_memory_at(texture->address);

	return memory && texture->address % TEXTURE_START_STEP == 0 &&
	       rk_fits(texture->address - memory->span.start, texture->bytes, memory->span.size);
}

static bool is_valid_sampling(const CUDA_TEXTURE_DESC *sampling)
{
	for (int axis = 0; axis < 3; axis++)
		if (sampling->addressMode[axis] > CU_TR_ADDRESS_MODE_BORDER)
			return false;
	return sampling->filterMode <= CU_TR_FILTER_MODE_LINEAR;
}

static void release(struct rk_object *object)
{
	rk_map_remove(&textures, rk_key(0, ((struct texture *)object)->number));
}

/* `sampling` is NULL for a surface. */
static CUresult create(unsigned long long *handle, const CUDA_RESOURCE_DESC *resource,
		       const CUDA_TEXTURE_DESC *sampling)
{
	static uint64_t last_number;
	struct texture *texture;
	CUresult result;

	if (!handle || !resource || resource->flags || (sampling && !is_valid_sampling(sampling)))
		return CUDA_ERROR_INVALID_VALUE;
	if (!(texture = rk_object_new(sizeof *texture, KIND_TEXTURE, rk_current_owner(), release)))
		return CUDA_ERROR_OUT_OF_MEMORY;
	texture->number = ++last_number;
	texture->resource = *resource;
	texture->layout.is_surface = !sampling;
	if (sampling)
		texture->layout.sampling = *sampling;
	if (!(result = lay_out(texture)) && !lies_in_memory(texture))
		result = CUDA_ERROR_INVALID_VALUE;
	if (!result && !rk_map_put_pointer(&textures, rk_key(0, texture->number), texture))
		result = CUDA_ERROR_OUT_OF_MEMORY;
	if (result)
		rk_object_destroy(&texture->object);
	else
		*handle = texture->number;
	return result;
}

CUresult cuTexObjectCreate(CUtexObject *handle, const CUDA_RESOURCE_DESC *resource,
			   const CUDA_TEXTURE_DESC *sampling, const CUDA_RESOURCE_VIEW_DESC *view)
{
	ENTER(NEED_CONTEXT);
	if (view)
		return rk_explain(CUDA_ERROR_NOT_SUPPORTED,
				  "the CPU device lacks resource views of textures");
	return sampling ? create(handle, resource, sampling) : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuSurfObjectCreate(CUsurfObject *handle, const CUDA_RESOURCE_DESC *resource)
{
	ENTER(NEED_CONTEXT);
	return create(handle, resource, NULL);
}

static struct texture *find_of_kind(uint64_t handle, bool is_surface)
{
	struct texture *texture = find(handle);

	return texture && texture->layout.is_surface == is_surface ? texture : NULL;
}

static CUresult destroy(uint64_t handle, bool is_surface)
{
	struct texture *texture;

	ENTER(NEED_CONTEXT);
	if (!(texture = find_of_kind(handle, is_surface)))
		return CUDA_ERROR_INVALID_VALUE;
	/* Programs count on a kernel that was launched with it keeping it, and work starts late. */
	rk_wait_context(texture->object.owner->handle);
	rk_object_destroy((struct rk_object *)find(handle));
	return CUDA_SUCCESS;
}

CUresult cuTexObjectDestroy(CUtexObject handle)
{
	return destroy(handle, false);
}

CUresult cuSurfObjectDestroy(CUsurfObject handle)
{
	return destroy(handle, true);
}

static CUresult get_resource(CUDA_RESOURCE_DESC *resource, uint64_t handle, bool is_surface)
{
	const struct texture *texture;

	ENTER(NEED_CONTEXT);
	if (!resource || !(texture = find_of_kind(handle, is_surface)))
		return CUDA_ERROR_INVALID_VALUE;
	*resource = texture->resource;
	return CUDA_SUCCESS;
}

CUresult cuTexObjectGetResourceDesc(CUDA_RESOURCE_DESC *resource, CUtexObject handle)
{
	return get_resource(resource, handle, false);
}

CUresult cuSurfObjectGetResourceDesc(CUDA_RESOURCE_DESC *resource, CUsurfObject handle)
{
	return get_resource(resource, handle, true);
}

CUresult cuTexObjectGetTextureDesc(CUDA_TEXTURE_DESC *sampling, CUtexObject handle)
{
	const struct texture *texture;

	ENTER(NEED_CONTEXT);
	if (!sampling || !(texture = find_of_kind(handle, false)))
		return CUDA_ERROR_INVALID_VALUE;
	*sampling = texture->layout.sampling;
	return CUDA_SUCCESS;
}
