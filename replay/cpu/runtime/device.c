/* The device as a whole. */
#include "cpu/runtime/runtime.h"

#include <cuda_runtime_api.h>

static cudaError_t check_device(int device)
{
	cudaError_t error = rk_start();

	return error || device == 0 ? error : cudaErrorInvalidDevice;
}

cudaError_t cudaGetDeviceCount(int *count)
{
	return WITH(rk_start(), cuDeviceGetCount(count));
}

cudaError_t cudaGetDevice(int *device)
{
	if (!device)
		return rk_result(cudaErrorInvalidValue);
	*device = 0;
	return rk_result(rk_start());
}

cudaError_t cudaSetDevice(int device)
{
	return rk_result(device == 0 ? rk_bind_context() : cudaErrorInvalidDevice);
}

cudaError_t cudaSetDeviceFlags(unsigned flags)
{
	return WITH(rk_start(), cuDevicePrimaryCtxSetFlags(0, flags));
}

cudaError_t cudaGetDeviceFlags(unsigned *flags)
{
	return WITH(rk_start(), cuDevicePrimaryCtxGetState(0, flags, &(int){0}));
}

cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attribute, int device)
{
	return WITH(rk_start(), cuDeviceGetAttribute(value, (CUdevice_attribute)attribute, device));
}

cudaError_t cudaDeviceCanAccessPeer(int *can, int device, int peer)
{
	if (!can)
		return rk_result(cudaErrorInvalidValue);
	*can = 0;
	return rk_result(check_device(device | peer));
}

cudaError_t cudaDeviceSynchronize(void)
{
	return IN_CONTEXT(cuCtxSynchronize());
}

cudaError_t cudaDeviceReset(void)
{
	if (rk_start() == cudaSuccess)
		rk_unload_libraries();
	return WITH(rk_start(), cuDevicePrimaryCtxReset(0));
}

cudaError_t cudaDeviceSetLimit(enum cudaLimit limit, size_t value)
{
	return IN_CONTEXT(cuCtxSetLimit((CUlimit)limit, value));
}

cudaError_t cudaDeviceGetLimit(size_t *value, enum cudaLimit limit)
{
	return IN_CONTEXT(cuCtxGetLimit(value, (CUlimit)limit));
}

cudaError_t cudaDeviceGetStreamPriorityRange(int *least, int *greatest)
{
	return IN_CONTEXT(cuCtxGetStreamPriorityRange(least, greatest));
}

/* These tune or observe hardware that the CPU device does not have. */

cudaError_t cudaDeviceSetCacheConfig(enum cudaFuncCache config)
{
	return rk_result(rk_bind_context());
}

cudaError_t cudaProfilerStart(void)
{
	return rk_result(rk_bind_context());
}

cudaError_t cudaProfilerStop(void)
{
	return rk_result(rk_bind_context());
}
