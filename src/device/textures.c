#include "device/textures.h"

#include <dlfcn.h>

bool rk_load_texture_calls(struct rk_texture_calls *calls, const struct rk_driver *driver)
{
	bool has_all = true;

#define LOOK_UP(name) has_all &= (calls->name = dlsym(driver->library, #name)) != NULL;
	RK_TEXTURE_CALLS(LOOK_UP)
	return has_all;
}

static void take_shape(struct rk_texture_record *record, CUDA_ARRAY3D_DESCRIPTOR shape)
{
	record->size[0] = shape.Width;
	record->size[1] = shape.Height;
	record->size[2] = shape.Depth;
	record->format = shape.Format;
	record->channels = shape.NumChannels;
	record->array_flags = shape.Flags;
}

CUDA_ARRAY3D_DESCRIPTOR rk_array_shape(const struct rk_texture_record *record)
{
	return (CUDA_ARRAY3D_DESCRIPTOR){record->size[0], record->size[1],  record->size[2],
					 record->format,  record->channels, record->array_flags};
}

static CUresult take_resource(struct rk_texture_record *record,
			      const struct rk_texture_calls *calls,
			      const CUDA_RESOURCE_DESC *resource)
{
	const __typeof__(resource->res.linear) *linear = &resource->res.linear;
	const __typeof__(resource->res.pitch2D) *rows = &resource->res.pitch2D;
	CUDA_ARRAY3D_DESCRIPTOR shape = {0};
	CUresult result = CUDA_SUCCESS;

	if (resource->resType == CU_RESOURCE_TYPE_ARRAY) {
		result = calls->cuArray3DGetDescriptor_v2(&shape, resource->res.array.hArray);
	} else if (resource->resType == CU_RESOURCE_TYPE_LINEAR) {
		unsigned texel = rk_texel_size(linear->format, linear->numChannels);

		shape = (CUDA_ARRAY3D_DESCRIPTOR){texel ? linear->sizeInBytes / texel : 0, 0, 0,
						  linear->format, linear->numChannels};
		record->texels = linear->devPtr;
	} else if (resource->resType == CU_RESOURCE_TYPE_PITCH2D) {
		shape = (CUDA_ARRAY3D_DESCRIPTOR){rows->width, rows->height, 0, rows->format,
						  rows->numChannels};
		record->texels = rows->devPtr;
		record->pitch = rows->pitchInBytes;
	}
	record->resource_type = resource->resType;
	take_shape(record, shape);
	return result || rk_texel_size(shape.Format, shape.NumChannels) ? result
									: CUDA_ERROR_NOT_SUPPORTED;
}

static void take_sampling(struct rk_texture_record *record, const CUDA_TEXTURE_DESC *sampling)
{
	for (size_t i = 0; i < RK_COUNT(record->address_modes); i++)
		record->address_modes[i] = sampling->addressMode[i];
	for (size_t i = 0; i < RK_COUNT(record->border_bits); i++)
		record->border_bits[i] = rk_load(&sampling->borderColor[i], sizeof(float));
	record->filter_mode = sampling->filterMode;
	record->flags = sampling->flags;
	record->max_anisotropy = sampling->maxAnisotropy;
}

CUresult rk_describe_texture(struct rk_texture_record *record, CUarray *array,
			     const struct rk_texture_calls *calls, uint64_t handle, bool is_surface)
{
	CUDA_RESOURCE_DESC resource = {0};
	CUDA_TEXTURE_DESC sampling = {0};
	CUresult result;

	if (is_surface)
		result = calls->cuSurfObjectGetResourceDesc(&resource, handle);
	else if (!(result = calls->cuTexObjectGetResourceDesc(&resource, handle)))
		result = calls->cuTexObjectGetTextureDesc(&sampling, handle);
	*record = (struct rk_texture_record){.is_surface = is_surface};
	*array = resource.resType == CU_RESOURCE_TYPE_ARRAY ? resource.res.array.hArray : NULL;
	take_sampling(record, &sampling);
	return result ? result : take_resource(record, calls, &resource);
}

static CUDA_RESOURCE_DESC resource_of(const struct rk_texture_record *r, CUarray array)
{
	CUDA_RESOURCE_DESC resource;

	memset(&resource, 0, sizeof resource);
	resource.resType = r->resource_type;
	if (r->resource_type == CU_RESOURCE_TYPE_LINEAR)
		resource.res.linear = (__typeof__(resource.res.linear)){
			r->texels, r->format, r->channels,
			r->size[0] * rk_texel_size(r->format, r->channels)};
	else if (r->resource_type == CU_RESOURCE_TYPE_PITCH2D)
		resource.res.pitch2D = (__typeof__(resource.res.pitch2D)){
			r->texels, r->format, r->channels, r->size[0], r->size[1], r->pitch};
	else
		resource.res.array.hArray = array;
	return resource;
}

static CUDA_TEXTURE_DESC sampling_of(const struct rk_texture_record *record)
{
	CUDA_TEXTURE_DESC sampling = {.filterMode = record->filter_mode,
				      .flags = record->flags,
				      .maxAnisotropy = record->max_anisotropy};

	for (size_t i = 0; i < RK_COUNT(record->address_modes); i++)
		sampling.addressMode[i] = record->address_modes[i];
	for (size_t i = 0; i < RK_COUNT(record->border_bits); i++)
		memcpy(&sampling.borderColor[i], &record->border_bits[i], sizeof(float));
	return sampling;
}

CUresult rk_create_texture(uint64_t *handle, const struct rk_texture_calls *calls,
			   const struct rk_texture_record *record, CUarray array)
{
	CUDA_RESOURCE_DESC resource = resource_of(record, array);
	CUDA_TEXTURE_DESC sampling = sampling_of(record);
	unsigned long long made = 0;
	CUresult result = record->is_surface
				  ? calls->cuSurfObjectCreate(&made, &resource)
				  : calls->cuTexObjectCreate(&made, &resource, &sampling, NULL);

	*handle = made;
	return result;
}

static CUresult copy_whole(const struct rk_texture_calls *calls, CUDA_MEMCPY3D copy,
			   struct rk_extent extent, CUstream stream)
{
	copy.WidthInBytes = copy.srcPitch = copy.dstPitch = extent.width;
	copy.Height = copy.srcHeight = copy.dstHeight = extent.height;
	copy.Depth = extent.depth;
	return calls->cuMemcpy3DAsync_v2(&copy, stream);
}

CUresult rk_read_array(const struct rk_texture_calls *calls, uint64_t to, CUarray from,
		       struct rk_extent extent, CUstream stream)
{
	CUDA_MEMCPY3D copy = {.srcMemoryType = CU_MEMORYTYPE_ARRAY,
			      .srcArray = from,
			      .dstMemoryType = CU_MEMORYTYPE_DEVICE,
			      .dstDevice = to};

	return copy_whole(calls, copy, extent, stream);
}

CUresult rk_write_array(const struct rk_texture_calls *calls, CUarray to, uint64_t from,
			struct rk_extent extent, CUstream stream)
{
	CUDA_MEMCPY3D copy = {.srcMemoryType = CU_MEMORYTYPE_DEVICE,
			      .srcDevice = from,
			      .dstMemoryType = CU_MEMORYTYPE_ARRAY,
			      .dstArray = to};

	return copy_whole(calls, copy, extent, stream);
}
