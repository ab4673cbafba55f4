/* CUDA arrays. Their rows lie packed in device memory whose address the program never learns. */
#include "cpu/driver/driver.h"

#define KNOWN_FLAGS (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_SURFACE_LDST | CUDA_ARRAY3D_TEXTURE_GATHER)

static bool is_possible(const CUDA_ARRAY3D_DESCRIPTOR *shape)
{
	bool is_2d = shape->Height && !shape->Depth;

	if (!shape->Width || (shape->Flags & CUDA_ARRAY3D_TEXTURE_GATHER && !is_2d))
		return false;
	if (shape->Flags & CUDA_ARRAY3D_LAYERED)
		return shape->Depth && shape->Depth <= MAX_TEXTURE_LAYERS &&
		       RK_MAX(shape->Width, shape->Height) <= MAX_LAYER_SIDE;
	if (shape->Depth)
		return shape->Height &&
		       RK_MAX(RK_MAX(shape->Width, shape->Height), shape->Depth) <= MAX_VOLUME_SIDE;
	return shape->Width <= MAX_TEXTURE_WIDTH && shape->Height <= MAX_TEXTURE_HEIGHT;
}

CUresult rk_check_format(CUarray_format format, unsigned channels)
{
	if (format > CU_AD_FORMAT_FLOAT)
		return rk_explain(CUDA_ERROR_NOT_SUPPORTED,
				  "the CPU device lacks packed, planar and compressed texels");
	return rk_texel_size(format, channels) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuArray3DCreate_v2(CUarray *handle, const CUDA_ARRAY3D_DESCRIPTOR *shape)
{
	const struct rk_memory *memory;
	struct rk_array *array;
	CUresult result;

	ENTER(NEED_CONTEXT);
	if (!handle || !shape || !is_possible(shape))
		return CUDA_ERROR_INVALID_VALUE;
	if (shape->Flags & ~KNOWN_FLAGS)
		return rk_explain(CUDA_ERROR_NOT_SUPPORTED,
				  "the CPU device lacks cube maps and sparse arrays");
	if ((result = rk_check_format(shape->Format, shape->NumChannels)) ||
	    (result = rk_check_unsafe_call()))
		return result;
	if (!(array = rk_object_new(sizeof *array, KIND_ARRAY, rk_current_owner(), NULL)) ||
	    !(memory = rk_memory_new(MEMORY_DEVICE, rk_extent_size(rk_array_extent(shape)),
				     &array->object, rk_current_context()->device))) {
		rk_object_destroy((struct rk_object *)array);
		return CUDA_ERROR_OUT_OF_MEMORY;
	}
	array->shape = *shape;
	array->address = memory->span.start;
	*handle = array->object.handle;
	return CUDA_SUCCESS;
}

CUresult cuArrayCreate_v2(CUarray *handle, const CUDA_ARRAY_DESCRIPTOR *flat)
{
	if (!flat)
		return CUDA_ERROR_INVALID_VALUE;
	return cuArray3DCreate_v2(handle,
				  &(CUDA_ARRAY3D_DESCRIPTOR){flat->Width, flat->Height, 0,
							     flat->Format, flat->NumChannels});
}

CUresult cuArray3DGetDescriptor_v2(CUDA_ARRAY3D_DESCRIPTOR *shape, CUarray handle)
{
	const struct rk_array *array;

	ENTER(NEED_CONTEXT);
	if (!shape || !(array = rk_object_find(handle, KIND_ARRAY)))
		return shape ? CUDA_ERROR_INVALID_HANDLE : CUDA_ERROR_INVALID_VALUE;
	*shape = array->shape;
	return CUDA_SUCCESS;
}

CUresult cuArrayGetDescriptor_v2(CUDA_ARRAY_DESCRIPTOR *flat, CUarray handle)
{
	CUDA_ARRAY3D_DESCRIPTOR shape = {0};
	CUresult result = cuArray3DGetDescriptor_v2(&shape, handle);

	if (result || !flat || shape.Depth)
		return result ? result : CUDA_ERROR_INVALID_VALUE;
	*flat = (CUDA_ARRAY_DESCRIPTOR){shape.Width, shape.Height, shape.Format, shape.NumChannels};
	return CUDA_SUCCESS;
}

CUresult cuArrayDestroy(CUarray handle)
{
	const struct rk_array *array;
	CUresult result;

	ENTER(NEED_CONTEXT);
	if (!(array = rk_object_find(handle, KIND_ARRAY)))
		return CUDA_ERROR_INVALID_HANDLE;
	if ((result = rk_check_unsafe_call()) ||
	    (result = rk_wait_context(array->object.owner->handle)))
		return result;
	return rk_object_destroy_handle(handle, KIND_ARRAY);
}
