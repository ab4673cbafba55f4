/* Texture and surface objects. */
#include "cpu/runtime/runtime.h"

#include "device/texels.h"

#include <cuda_runtime_api.h>

/* It also gives the format of the texels. */
static cudaError_t convert_resource(CUDA_RESOURCE_DESC *out, CUarray_format *format,
				    const struct cudaResourceDesc *in)
{
	CUDA_ARRAY3D_DESCRIPTOR shape = {0};
	cudaError_t error = in ? rk_bind_context() : cudaErrorInvalidValue;

	if (error)
		return error;
	*out = (CUDA_RESOURCE_DESC){(CUresourcetype)in->resType};
	if (in->resType == cudaResourceTypeArray) {
		out->res.array.hArray = (CUarray)in->res.array.array;
		error = (cudaError_t)rk_calls()->cuArray3DGetDescriptor(&shape,
									out->res.array.hArray);
	} else if (in->resType == cudaResourceTypeLinear) {
		error = rk_convert_format(&shape.Format, &shape.NumChannels, &in->res.linear.desc);
		out->res.linear = (__typeof__(out->res.linear)){rk_address(in->res.linear.devPtr),
								shape.Format, shape.NumChannels,
								in->res.linear.sizeInBytes};
	} else if (in->resType == cudaResourceTypePitch2D) {
		error = rk_convert_format(&shape.Format, &shape.NumChannels, &in->res.pitch2D.desc);
		out->res.pitch2D =
			(__typeof__(out->res.pitch2D)){rk_address(in->res.pitch2D.devPtr),
						       shape.Format,
						       shape.NumChannels,
						       in->res.pitch2D.width,
						       in->res.pitch2D.height,
						       in->res.pitch2D.pitchInBytes};
	} else {
		error = cudaErrorInvalidValue;
	}
	*format = shape.Format;
	return error;
}

/* It leaves the end of `out` alone, which older runtimes lack. */
static void convert_resource_back(struct cudaResourceDesc *out, const CUDA_RESOURCE_DESC *in)
{
	const __typeof__(in->res.linear) *linear = &in->res.linear;
	const __typeof__(in->res.pitch2D) *rows = &in->res.pitch2D;

	out->resType = (enum cudaResourceType)in->resType;
	if (in->resType == CU_RESOURCE_TYPE_LINEAR)
		out->res.linear = (__typeof__(out->res.linear)){
			(void *)(uintptr_t)linear->devPtr,
			rk_convert_format_back(linear->format, linear->numChannels),
			linear->sizeInBytes};
	else if (in->resType == CU_RESOURCE_TYPE_PITCH2D)
		out->res.pitch2D = (__typeof__(out->res.pitch2D)){
			(void *)(uintptr_t)rows->devPtr,
			rk_convert_format_back(rows->format, rows->numChannels), rows->width,
			rows->height, rows->pitchInBytes};
	else
		out->res.array.array = (cudaArray_t)in->res.array.hArray;
}

/* Only floats can be filtered, and only integers of 8 or 16 bits can be read as floats. */
static cudaError_t check_reading(const struct cudaTextureDesc *in, CUarray_format format)
{
	bool is_float = rk_dtype_is_float(rk_channel_dtype(format));
	bool normalizes = in->readMode == cudaReadModeNormalizedFloat;

	if (normalizes && !is_float && rk_texel_size(format, 1) > sizeof(uint16_t))
		return cudaErrorInvalidNormSetting;
	if (in->filterMode == cudaFilterModeLinear && !is_float && !normalizes)
		return cudaErrorInvalidFilterSetting;
	return cudaSuccess;
}

static CUDA_TEXTURE_DESC convert_sampling(const struct cudaTextureDesc *in)
{
	CUDA_TEXTURE_DESC out = {
		.filterMode = (CUfilter_mode)in->filterMode,
		.flags = (in->readMode == cudaReadModeElementType ? CU_TRSF_READ_AS_INTEGER : 0) |
			 (in->normalizedCoords ? CU_TRSF_NORMALIZED_COORDINATES : 0) |
			 (in->sRGB ? CU_TRSF_SRGB : 0),
		.maxAnisotropy = in->maxAnisotropy,
	};

	memcpy(out.addressMode, in->addressMode, sizeof out.addressMode);
	memcpy(out.borderColor, in->borderColor, sizeof out.borderColor);
	return out;
}

cudaError_t cudaCreateTextureObject(cudaTextureObject_t *texture,
				    const struct cudaResourceDesc *desc,
				    const struct cudaTextureDesc *how,
				    const struct cudaResourceViewDesc *view)
{
	CUDA_RESOURCE_DESC resource;
	CUDA_TEXTURE_DESC sampling;
	CUarray_format format;
	cudaError_t error =
		how ? convert_resource(&resource, &format, desc) : cudaErrorInvalidValue;

	if (error ||
	    (desc->resType != cudaResourceTypeLinear && (error = check_reading(how, format))))
		return rk_result(error);
	sampling = convert_sampling(how);
	return IN_CONTEXT(cuTexObjectCreate(texture, &resource, &sampling,
					    (const CUDA_RESOURCE_VIEW_DESC *)view));
}

cudaError_t cudaCreateSurfaceObject(cudaSurfaceObject_t *surface,
				    const struct cudaResourceDesc *desc)
{
	CUDA_RESOURCE_DESC resource;

	return WITH(convert_resource(&resource, &(CUarray_format){0}, desc),
		    cuSurfObjectCreate(surface, &resource));
}

cudaError_t cudaDestroyTextureObject(cudaTextureObject_t texture)
{
	return texture ? IN_CONTEXT(cuTexObjectDestroy(texture)) : cudaSuccess;
}

cudaError_t cudaDestroySurfaceObject(cudaSurfaceObject_t surface)
{
	return surface ? IN_CONTEXT(cuSurfObjectDestroy(surface)) : cudaSuccess;
}

cudaError_t cudaGetTextureObjectResourceDesc(struct cudaResourceDesc *desc,
					     cudaTextureObject_t texture)
{
	CUDA_RESOURCE_DESC resource = {0};
	cudaError_t error =
		IN_CONTEXT(cuTexObjectGetResourceDesc(desc ? &resource : NULL, texture));

	if (!error && desc)
		convert_resource_back(desc, &resource);
	return error;
}

cudaError_t cudaGetSurfaceObjectResourceDesc(struct cudaResourceDesc *desc,
					     cudaSurfaceObject_t surface)
{
	CUDA_RESOURCE_DESC resource = {0};
	cudaError_t error =
		IN_CONTEXT(cuSurfObjectGetResourceDesc(desc ? &resource : NULL, surface));

	if (!error && desc)
		convert_resource_back(desc, &resource);
	return error;
}
