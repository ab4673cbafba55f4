/* CUDA arrays, and copies in three dimensions. */
#include "cpu/runtime/runtime.h"

#include "device/texels.h"

#include <cuda_runtime_api.h>

static const struct {
	CUarray_format format;
	enum cudaChannelFormatKind kind;
	int bits;
} formats[] = {
	{CU_AD_FORMAT_UNSIGNED_INT8, cudaChannelFormatKindUnsigned, 8},
	{CU_AD_FORMAT_UNSIGNED_INT16, cudaChannelFormatKindUnsigned, 16},
	{CU_AD_FORMAT_UNSIGNED_INT32, cudaChannelFormatKindUnsigned, 32},
	{CU_AD_FORMAT_SIGNED_INT8, cudaChannelFormatKindSigned, 8},
	{CU_AD_FORMAT_SIGNED_INT16, cudaChannelFormatKindSigned, 16},
	{CU_AD_FORMAT_SIGNED_INT32, cudaChannelFormatKindSigned, 32},
	{CU_AD_FORMAT_HALF, cudaChannelFormatKindFloat, 16},
	{CU_AD_FORMAT_FLOAT, cudaChannelFormatKindFloat, 32},
};

struct cudaChannelFormatDesc cudaCreateChannelDesc(int x, int y, int z, int w,
						   enum cudaChannelFormatKind kind)
{
	return (struct cudaChannelFormatDesc){x, y, z, w, kind};
}

struct cudaChannelFormatDesc rk_convert_format_back(CUarray_format format, unsigned channels)
{
	for (size_t i = 0; i < RK_COUNT(formats); i++) {
		int bits = formats[i].bits;

		if (formats[i].format == format)
			return cudaCreateChannelDesc(bits, channels > 1 ? bits : 0,
						     channels > 2 ? bits : 0,
						     channels > 2 ? bits : 0, formats[i].kind);
	}
	return cudaCreateChannelDesc(0, 0, 0, 0, cudaChannelFormatKindNone);
}

cudaError_t rk_convert_format(CUarray_format *format, unsigned *channels,
			      const struct cudaChannelFormatDesc *desc)
{
	if (!desc)
		return cudaErrorInvalidValue;
	if (desc->f > cudaChannelFormatKindNone)
		return rk_lacking_call("packed, planar and compressed texels");
	*channels = desc->z ? 4 : 1 + !!desc->y;
	for (size_t i = 0; i < RK_COUNT(formats); i++) {
		struct cudaChannelFormatDesc known =
			rk_convert_format_back(*format = formats[i].format, *channels);

		if (memcmp(&known, desc, sizeof known) == 0)
			return rk_bind_context();
	}
	return cudaErrorInvalidChannelDescriptor;
}

/* The flags have the same values in both APIs. */
cudaError_t cudaMalloc3DArray(cudaArray_t *array, const struct cudaChannelFormatDesc *desc,
			      struct cudaExtent extent, unsigned flags)
{
	CUDA_ARRAY3D_DESCRIPTOR shape = {extent.width, extent.height, extent.depth, .Flags = flags};

	return WITH(rk_convert_format(&shape.Format, &shape.NumChannels, desc),
		    cuArray3DCreate((CUarray *)array, &shape));
}

cudaError_t cudaMallocArray(cudaArray_t *array, const struct cudaChannelFormatDesc *desc,
			    size_t width, size_t height, unsigned flags)
{
	return cudaMalloc3DArray(array, desc, (struct cudaExtent){width, height, 0}, flags);
}

cudaError_t cudaFreeArray(cudaArray_t array)
{
	return array ? IN_CONTEXT(cuArrayDestroy((CUarray)array)) : cudaSuccess;
}

cudaError_t cudaArrayGetInfo(struct cudaChannelFormatDesc *desc, struct cudaExtent *extent,
			     unsigned *flags, cudaArray_t array)
{
	CUDA_ARRAY3D_DESCRIPTOR shape = {0};
	cudaError_t error = IN_CONTEXT(cuArray3DGetDescriptor(&shape, (CUarray)array));

	if (!error && desc)
		*desc = rk_convert_format_back(shape.Format, shape.NumChannels);
	if (!error && extent)
		*extent = (struct cudaExtent){shape.Width, shape.Height, shape.Depth};
	if (!error && flags)
		*flags = shape.Flags;
	return error;
}

cudaError_t cudaGetChannelDesc(struct cudaChannelFormatDesc *desc, cudaArray_const_t array)
{
	return desc ? cudaArrayGetInfo(desc, NULL, NULL, (cudaArray_t)array)
		    : rk_result(cudaErrorInvalidValue);
}

/* What the runtime counts in along x: an array's texels, and else bytes. */
struct units {
	size_t from;
	size_t to;
	size_t extent;
};

static cudaError_t find_unit(size_t *unit, const void *array)
{
	CUDA_ARRAY3D_DESCRIPTOR shape = {0};
	cudaError_t error = rk_bind_context();

	if (!error && array)
		error = (cudaError_t)rk_calls()->cuArray3DGetDescriptor(&shape, (CUarray)array);
	if (!(*unit = rk_texel_size(shape.Format, shape.NumChannels)))
		*unit = 1;
	return error;
}

static cudaError_t find_units(struct units *units, const void *to, const void *from)
{
	cudaError_t error = find_unit(&units->to, to);

	if (error || (error = find_unit(&units->from, from)))
		return error;
	units->extent = RK_MAX(units->to, units->from);
	return to && from && units->to != units->from ? cudaErrorInvalidValue : cudaSuccess;
}

/* The addresses tell host from device, so the direction is only checked for being one. */
cudaError_t rk_convert_copy(CUDA_MEMCPY3D *out, const struct cudaMemcpy3DParms *p)
{
	struct units units;
	cudaError_t error;

	if (!p || !p->srcArray == !p->srcPtr.ptr || !p->dstArray == !p->dstPtr.ptr)
		return cudaErrorInvalidValue;
	if (p->kind > cudaMemcpyDefault)
		return cudaErrorInvalidMemcpyDirection;
	if ((error = find_units(&units, p->dstArray, p->srcArray)))
		return error;
	*out = (CUDA_MEMCPY3D){
		.srcXInBytes = p->srcPos.x * units.from,
		.srcY = p->srcPos.y,
		.srcZ = p->srcPos.z,
		.srcMemoryType = p->srcArray ? CU_MEMORYTYPE_ARRAY : CU_MEMORYTYPE_UNIFIED,
		.srcDevice = rk_address(p->srcPtr.ptr),
		.srcArray = (CUarray)p->srcArray,
		.srcPitch = p->srcPtr.pitch,
		.srcHeight = p->srcPtr.ysize,
		.dstXInBytes = p->dstPos.x * units.to,
		.dstY = p->dstPos.y,
		.dstZ = p->dstPos.z,
		.dstMemoryType = p->dstArray ? CU_MEMORYTYPE_ARRAY : CU_MEMORYTYPE_UNIFIED,
		.dstDevice = rk_address(p->dstPtr.ptr),
		.dstArray = (CUarray)p->dstArray,
		.dstPitch = p->dstPtr.pitch,
		.dstHeight = p->dstPtr.ysize,
		.WidthInBytes = p->extent.width * units.extent,
		.Height = p->extent.height,
		.Depth = p->extent.depth,
	};
	return cudaSuccess;
}

static void *pointer_in(CUmemorytype type, const void *host, CUdeviceptr device)
{
	if (type == CU_MEMORYTYPE_ARRAY)
		return NULL;
	return type == CU_MEMORYTYPE_HOST ? (void *)host : (void *)(uintptr_t)device;
}

cudaError_t rk_convert_copy_back(struct cudaMemcpy3DParms *out, const CUDA_MEMCPY3D *c)
{
	CUarray from = c->srcMemoryType == CU_MEMORYTYPE_ARRAY ? c->srcArray : NULL;
	CUarray to = c->dstMemoryType == CU_MEMORYTYPE_ARRAY ? c->dstArray : NULL;
	struct units units;
	cudaError_t error = find_units(&units, to, from);

	if (error)
		return error;
	*out = (struct cudaMemcpy3DParms){
		.srcArray = (cudaArray_t)from,
		.srcPos = {c->srcXInBytes / units.from, c->srcY, c->srcZ},
		.srcPtr = {pointer_in(c->srcMemoryType, c->srcHost, c->srcDevice), c->srcPitch,
			   c->WidthInBytes, c->srcHeight},
		.dstArray = (cudaArray_t)to,
		.dstPos = {c->dstXInBytes / units.to, c->dstY, c->dstZ},
		.dstPtr = {pointer_in(c->dstMemoryType, c->dstHost, c->dstDevice), c->dstPitch,
			   c->WidthInBytes, c->dstHeight},
		.extent = {c->WidthInBytes / units.extent, c->Height, c->Depth},
		.kind = cudaMemcpyDefault,
	};
	return cudaSuccess;
}

cudaError_t cudaMemcpy3D(const struct cudaMemcpy3DParms *params)
{
	CUDA_MEMCPY3D copy;

	return WITH(rk_convert_copy(&copy, params), cuMemcpy3D(&copy));
}

cudaError_t cudaMemcpy3DAsync(const struct cudaMemcpy3DParms *params, cudaStream_t stream)
{
	CUDA_MEMCPY3D copy;

	return WITH(rk_convert_copy(&copy, params), cuMemcpy3DAsync(&copy, stream));
}

cudaError_t cudaMalloc3D(struct cudaPitchedPtr *out, struct cudaExtent extent)
{
	size_t rows;

	if (!out || __builtin_mul_overflow(extent.height, extent.depth, &rows))
		return rk_result(cudaErrorInvalidValue);
	*out = (struct cudaPitchedPtr){.xsize = extent.width, .ysize = extent.height};
	return cudaMallocPitch(&out->ptr, &out->pitch, extent.width, rows);
}

/* Copies in two dimensions, which count in bytes. */

static CUDA_MEMCPY2D into_array(cudaArray_t to, size_t x, size_t y, const void *from, size_t pitch,
				size_t width, size_t height)
{
	return (CUDA_MEMCPY2D){
		.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
		.srcDevice = rk_address(from),
		.srcPitch = pitch,
		.dstXInBytes = x,
		.dstY = y,
		.dstMemoryType = CU_MEMORYTYPE_ARRAY,
		.dstArray = (CUarray)to,
		.WidthInBytes = width,
		.Height = height,
	};
}

static CUDA_MEMCPY2D out_of_array(void *to, size_t pitch, cudaArray_const_t from, size_t x,
				  size_t y, size_t width, size_t height)
{
	return (CUDA_MEMCPY2D){
		.srcXInBytes = x,
		.srcY = y,
		.srcMemoryType = CU_MEMORYTYPE_ARRAY,
		.srcArray = (CUarray)from,
		.dstMemoryType = CU_MEMORYTYPE_UNIFIED,
		.dstDevice = rk_address(to),
		.dstPitch = pitch,
		.WidthInBytes = width,
		.Height = height,
	};
}

cudaError_t cudaMemcpy2DToArray(cudaArray_t to, size_t x, size_t y, const void *from, size_t pitch,
				size_t width, size_t height, enum cudaMemcpyKind kind)
{
	CUDA_MEMCPY2D copy = into_array(to, x, y, from, pitch, width, height);

	return IN_CONTEXT(cuMemcpy2DUnaligned(&copy));
}

cudaError_t cudaMemcpy2DToArrayAsync(cudaArray_t to, size_t x, size_t y, const void *from,
				     size_t pitch, size_t width, size_t height,
				     enum cudaMemcpyKind kind, cudaStream_t stream)
{
	CUDA_MEMCPY2D copy = into_array(to, x, y, from, pitch, width, height);

	return IN_CONTEXT(cuMemcpy2DAsync(&copy, stream));
}

cudaError_t cudaMemcpy2DFromArray(void *to, size_t pitch, cudaArray_const_t from, size_t x,
				  size_t y, size_t width, size_t height, enum cudaMemcpyKind kind)
{
	CUDA_MEMCPY2D copy = out_of_array(to, pitch, from, x, y, width, height);

	return IN_CONTEXT(cuMemcpy2DUnaligned(&copy));
}

cudaError_t cudaMemcpy2DFromArrayAsync(void *to, size_t pitch, cudaArray_const_t from, size_t x,
				       size_t y, size_t width, size_t height,
				       enum cudaMemcpyKind kind, cudaStream_t stream)
{
	CUDA_MEMCPY2D copy = out_of_array(to, pitch, from, x, y, width, height);

	return IN_CONTEXT(cuMemcpy2DAsync(&copy, stream));
}

cudaError_t cudaMemcpy2DArrayToArray(cudaArray_t to, size_t to_x, size_t to_y,
				     cudaArray_const_t from, size_t from_x, size_t from_y,
				     size_t width, size_t height, enum cudaMemcpyKind kind)
{
	CUDA_MEMCPY2D copy = into_array(to, to_x, to_y, NULL, 0, width, height);

	copy.srcMemoryType = CU_MEMORYTYPE_ARRAY;
	copy.srcArray = (CUarray)from;
	copy.srcXInBytes = from_x;
	copy.srcY = from_y;
	return IN_CONTEXT(cuMemcpy2DUnaligned(&copy));
}

/* The older calls take an array for one run of bytes: a part of a row, whole rows, and the rest. */
static cudaError_t copy_run(cudaArray_t array, size_t x, size_t y, char *memory, size_t size,
			    bool into)
{
	CUDA_ARRAY3D_DESCRIPTOR shape = {0};
	cudaError_t error = IN_CONTEXT(cuArray3DGetDescriptor(&shape, (CUarray)array));
	size_t row = rk_array_extent(&shape).width;

	if (error || !row || x >= row)
		return error ? error : rk_result(cudaErrorInvalidValue);
	while (!error && size) {
		size_t width = RK_MIN(size, row - x);
		size_t height = width == row ? size / row : 1;
		CUDA_MEMCPY2D copy = into ? into_array(array, x, y, memory, row, width, height)
					  : out_of_array(memory, row, array, x, y, width, height);

		error = IN_CONTEXT(cuMemcpy2DUnaligned(&copy));
		memory += width * height;
		size -= width * height;
		y += height;
		x = 0;
	}
	return error;
}

cudaError_t cudaMemcpyToArray(cudaArray_t to, size_t x, size_t y, const void *from, size_t size,
			      enum cudaMemcpyKind kind)
{
	return copy_run(to, x, y, (char *)from, size, true);
}

cudaError_t cudaMemcpyFromArray(void *to, cudaArray_const_t from, size_t x, size_t y, size_t size,
				enum cudaMemcpyKind kind)
{
	return copy_run((cudaArray_t)from, x, y, to, size, false);
}
