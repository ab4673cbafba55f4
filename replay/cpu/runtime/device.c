/* The device as a whole. */
#include "cpu/runtime/runtime.h"

#include <cuda_runtime_api.h>

cudaError_t cudaGetDeviceCount(int *count)
{
	return WITH(rk_start(), cuDeviceGetCount(count));
}

cudaError_t cudaGetDevice(int *device)
{
	if (!device)
		return rk_result(cudaErrorInvalidValue);
	*device = rk_current_device();
	return rk_result(rk_start());
}

cudaError_t cudaSetDevice(int device)
{
	CUcontext context = NULL;
	cudaError_t error = WITH(rk_start(), cuDevicePrimaryCtxRetain(&context, device));

	return error ? error : rk_result(rk_calls()->cuCtxSetCurrent(context));
}

cudaError_t cudaSetDeviceFlags(unsigned flags)
{
	return WITH(rk_start(), cuDevicePrimaryCtxSetFlags(rk_current_device(), flags));
}

cudaError_t cudaGetDeviceFlags(unsigned *flags)
{
	return WITH(rk_start(), cuDevicePrimaryCtxGetState(rk_current_device(), flags, &(int){0}));
}

cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attribute, int device)
{
	return WITH(rk_start(), cuDeviceGetAttribute(value, (CUdevice_attribute)attribute, device));
}

cudaError_t cudaDeviceCanAccessPeer(int *can, int device, int peer)
{
	return WITH(rk_start(), cuDeviceCanAccessPeer(can, device, peer));
}

cudaError_t cudaDeviceEnablePeerAccess(int peer, unsigned flags)
{
	CUcontext context = NULL;
	cudaError_t error = IN_CONTEXT(cuDevicePrimaryCtxRetain(&context, peer));

	return error ? error : rk_result(rk_calls()->cuCtxEnablePeerAccess(context, flags));
}

cudaError_t cudaDeviceSynchronize(void)
{
	return IN_CONTEXT(cuCtxSynchronize());
}

cudaError_t cudaDeviceReset(void)
{
	int device = rk_current_device();
	cudaError_t error = rk_result(rk_start());

	if (error)
		return error;
	rk_unload_code();
	error = rk_result(rk_calls()->cuDevicePrimaryCtxReset(device));
	return error ? error : cudaSetDevice(device);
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

cudaError_t cudaCtxResetPersistingL2Cache(void)
{
	return IN_CONTEXT(cuCtxResetPersistingL2Cache());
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
