/* Allocations, copies and memsets. */
#include "cpu/runtime/runtime.h"

#include <cuda_runtime_api.h>

/* The runtime allows what the driver does not: an allocation of no bytes. */
static bool is_empty(void **pointer, size_t size)
{
	if (pointer && !size)
		*pointer = NULL;
	return pointer && !size;
}

cudaError_t cudaMalloc(void **pointer, size_t size)
{
	return is_empty(pointer, size) ? cudaSuccess
				       : IN_CONTEXT(cuMemAlloc((CUdeviceptr *)pointer, size));
}

cudaError_t cudaMallocPitch(void **pointer, size_t *pitch, size_t width, size_t height)
{
	return IN_CONTEXT(cuMemAllocPitch((CUdeviceptr *)pointer, pitch, width, height, 4));
}

cudaError_t cudaMallocManaged(void **pointer, size_t size, unsigned flags)
{
	if (is_empty(pointer, size))
		return cudaSuccess;
	return IN_CONTEXT(cuMemAllocManaged((CUdeviceptr *)pointer, size, flags));
}

cudaError_t cudaMallocAsync(void **pointer, size_t size, cudaStream_t stream)
{
	if (is_empty(pointer, size))
		return cudaSuccess;
	return IN_CONTEXT(cuMemAllocAsync((CUdeviceptr *)pointer, size, stream));
}

cudaError_t cudaHostAlloc(void **pointer, size_t size, unsigned flags)
{
	return is_empty(pointer, size) ? cudaSuccess
				       : IN_CONTEXT(cuMemHostAlloc(pointer, size, flags));
}

cudaError_t cudaMallocHost(void **pointer, size_t size)
{
	return cudaHostAlloc(pointer, size, 0);
}

cudaError_t cudaFree(void *pointer)
{
	return IN_CONTEXT(cuMemFree(rk_address(pointer)));
}

cudaError_t cudaFreeAsync(void *pointer, cudaStream_t stream)
{
	return pointer ? IN_CONTEXT(cuMemFreeAsync(rk_address(pointer), stream)) : cudaSuccess;
}

cudaError_t cudaFreeHost(void *pointer)
{
	return IN_CONTEXT(cuMemFreeHost(pointer));
}

cudaError_t cudaHostRegister(void *pointer, size_t size, unsigned flags)
{
	return IN_CONTEXT(cuMemHostRegister(pointer, size, flags));
}

cudaError_t cudaHostUnregister(void *pointer)
{
	return IN_CONTEXT(cuMemHostUnregister(pointer));
}

cudaError_t cudaHostGetDevicePointer(void **pointer, void *host, unsigned flags)
{
	return IN_CONTEXT(cuMemHostGetDevicePointer((CUdeviceptr *)pointer, host, flags));
}

cudaError_t cudaMemGetInfo(size_t *free_bytes, size_t *total)
{
	return IN_CONTEXT(cuMemGetInfo(free_bytes, total));
}

cudaError_t cudaPointerGetAttributes(struct cudaPointerAttributes *out, const void *pointer)
{
	CUpointer_attribute attributes[] = {
		CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
		CU_POINTER_ATTRIBUTE_DEVICE_POINTER, CU_POINTER_ATTRIBUTE_HOST_POINTER,
		CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
	unsigned type = 0;
	unsigned managed = 0;
	cudaError_t error;

	if (!out)
		return rk_result(cudaErrorInvalidValue);
	error = WITH(rk_start(),
		     cuPointerGetAttributes(RK_COUNT(attributes), attributes,
					    (void *[]){&type, &managed, &out->devicePointer,
						       &out->hostPointer, &out->device},
					    rk_address(pointer)));
	out->type = managed ? cudaMemoryTypeManaged : type;
	out->device = type ? out->device : cudaInvalidDeviceId;
	return error;
}

cudaError_t cudaMemcpy(void *to, const void *from, size_t size, enum cudaMemcpyKind kind)
{
	switch (kind) {
	case cudaMemcpyHostToDevice:
		return IN_CONTEXT(cuMemcpyHtoD(rk_address(to), from, size));
	case cudaMemcpyDeviceToHost:
		return IN_CONTEXT(cuMemcpyDtoH(to, rk_address(from), size));
	case cudaMemcpyDeviceToDevice:
		return IN_CONTEXT(cuMemcpyDtoD(rk_address(to), rk_address(from), size));
	case cudaMemcpyHostToHost:
	case cudaMemcpyDefault:
		return IN_CONTEXT(cuMemcpy(rk_address(to), rk_address(from), size));
	default:
		return rk_result(cudaErrorInvalidMemcpyDirection);
	}
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t size, enum cudaMemcpyKind kind,
			    cudaStream_t stream)
{
	switch (kind) {
	case cudaMemcpyHostToDevice:
		return IN_CONTEXT(cuMemcpyHtoDAsync(rk_address(to), from, size, stream));
	case cudaMemcpyDeviceToHost:
		return IN_CONTEXT(cuMemcpyDtoHAsync(to, rk_address(from), size, stream));
	case cudaMemcpyDeviceToDevice:
		return IN_CONTEXT(
			cuMemcpyDtoDAsync(rk_address(to), rk_address(from), size, stream));
	case cudaMemcpyHostToHost:
	case cudaMemcpyDefault:
		return IN_CONTEXT(cuMemcpyAsync(rk_address(to), rk_address(from), size, stream));
	default:
		return rk_result(cudaErrorInvalidMemcpyDirection);
	}
}

static CUDA_MEMCPY2D rows(void *to, size_t to_pitch, const void *from, size_t from_pitch,
			  size_t width, size_t height)
{
	return (CUDA_MEMCPY2D){
		.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
		.srcDevice = rk_address(from),
		.srcPitch = from_pitch,
		.dstMemoryType = CU_MEMORYTYPE_UNIFIED,
		.dstDevice = rk_address(to),
		.dstPitch = to_pitch,
		.WidthInBytes = width,
		.Height = height,
	};
}

static cudaError_t find_contexts(CUcontext contexts[2], int to, int from)
{
	cudaError_t error = IN_CONTEXT(cuDevicePrimaryCtxRetain(&contexts[0], to));

	return error ? error : IN_CONTEXT(cuDevicePrimaryCtxRetain(&contexts[1], from));
}

cudaError_t cudaMemcpyPeer(void *to, int to_device, const void *from, int from_device, size_t size)
{
	CUcontext contexts[2] = {0};

	return WITH(find_contexts(contexts, to_device, from_device),
		    cuMemcpyPeer(rk_address(to), contexts[0], rk_address(from), contexts[1], size));
}

cudaError_t cudaMemcpyPeerAsync(void *to, int to_device, const void *from, int from_device,
				size_t size, cudaStream_t stream)
{
	CUcontext contexts[2] = {0};

	return WITH(find_contexts(contexts, to_device, from_device),
		    cuMemcpyPeerAsync(rk_address(to), contexts[0], rk_address(from), contexts[1],
				      size, stream));
}

cudaError_t cudaMemcpy2D(void *to, size_t to_pitch, const void *from, size_t from_pitch,
			 size_t width, size_t height, enum cudaMemcpyKind kind)
{
	CUDA_MEMCPY2D copy = rows(to, to_pitch, from, from_pitch, width, height);

	return IN_CONTEXT(cuMemcpy2DUnaligned(&copy));
}

cudaError_t cudaMemcpy2DAsync(void *to, size_t to_pitch, const void *from, size_t from_pitch,
			      size_t width, size_t height, enum cudaMemcpyKind kind,
			      cudaStream_t stream)
{
	CUDA_MEMCPY2D copy = rows(to, to_pitch, from, from_pitch, width, height);

	return IN_CONTEXT(cuMemcpy2DAsync(&copy, stream));
}

cudaError_t cudaMemset(void *to, int value, size_t size)
{
	return IN_CONTEXT(cuMemsetD8(rk_address(to), value, size));
}

cudaError_t cudaMemsetAsync(void *to, int value, size_t size, cudaStream_t stream)
{
	return IN_CONTEXT(cuMemsetD8Async(rk_address(to), value, size, stream));
}

cudaError_t cudaMemset2D(void *to, size_t pitch, int value, size_t width, size_t height)
{
	return IN_CONTEXT(cuMemsetD2D8(rk_address(to), pitch, value, width, height));
}

cudaError_t cudaMemset2DAsync(void *to, size_t pitch, int value, size_t width, size_t height,
			      cudaStream_t stream)
{
	return IN_CONTEXT(cuMemsetD2D8Async(rk_address(to), pitch, value, width, height, stream));
}

cudaError_t rk_part_of_symbol(void **pointer, const void *symbol, size_t offset, size_t size)
{
	CUdeviceptr address = 0;
	size_t whole = 0;
	cudaError_t error = rk_find_symbol(&address, &whole, symbol);

	if (!error && (!pointer || !rk_fits(offset, size, whole)))
		error = cudaErrorInvalidValue;
	if (!error)
		*pointer = (void *)(uintptr_t)(address + offset);
	return rk_result(error);
}

cudaError_t cudaGetSymbolAddress(void **pointer, const void *symbol)
{
	return rk_part_of_symbol(pointer, symbol, 0, 0);
}

cudaError_t cudaGetSymbolSize(size_t *size, const void *symbol)
{
	return rk_result(rk_find_symbol(NULL, size, symbol));
}

cudaError_t cudaMemcpyToSymbol(const void *symbol, const void *from, size_t size, size_t offset,
			       enum cudaMemcpyKind kind)
{
	void *to = NULL;
	cudaError_t error = rk_part_of_symbol(&to, symbol, offset, size);

	return error ? error : cudaMemcpy(to, from, size, kind);
}

cudaError_t cudaMemcpyToSymbolAsync(const void *symbol, const void *from, size_t size,
				    size_t offset, enum cudaMemcpyKind kind, cudaStream_t stream)
{
	void *to = NULL;
	cudaError_t error = rk_part_of_symbol(&to, symbol, offset, size);

	return error ? error : cudaMemcpyAsync(to, from, size, kind, stream);
}

cudaError_t cudaMemcpyFromSymbol(void *to, const void *symbol, size_t size, size_t offset,
				 enum cudaMemcpyKind kind)
{
	void *from = NULL;
	cudaError_t error = rk_part_of_symbol(&from, symbol, offset, size);

	return error ? error : cudaMemcpy(to, from, size, kind);
}

cudaError_t cudaMemcpyFromSymbolAsync(void *to, const void *symbol, size_t size, size_t offset,
				      enum cudaMemcpyKind kind, cudaStream_t stream)
{
	void *from = NULL;
	cudaError_t error = rk_part_of_symbol(&from, symbol, offset, size);

	return error ? error : cudaMemcpyAsync(to, from, size, kind, stream);
}
