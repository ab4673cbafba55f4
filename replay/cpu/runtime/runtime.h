/*
 * The CPU device's libcudart: a thin layer on the driver API. It finds and uses the driver the way
 * NVIDIA's does, so that the recorder in between sees what it will see on a GPU.
 */
#ifndef RK_RUNTIME_RUNTIME_H
#define RK_RUNTIME_RUNTIME_H

#include "base/util.h"
#include "device/cuda.h"

#include <driver_types.h>
#include <vector_types.h>

/* X(name, the CUDA version to ask for, the export with that signature) */
/* clang-format off */
#define RK_RUNTIME_CALLS(X) \
	X(cuInit, 2000, cuInit) \
	X(cuDriverGetVersion, 2020, cuDriverGetVersion) \
	X(cuDeviceGetCount, 2000, cuDeviceGetCount) \
	X(cuDeviceGetName, 2000, cuDeviceGetName) \
	X(cuDeviceGetUuid, 11040, cuDeviceGetUuid) \
	X(cuDeviceGetAttribute, 2000, cuDeviceGetAttribute) \
	X(cuDeviceCanAccessPeer, 4000, cuDeviceCanAccessPeer) \
	X(cuDeviceTotalMem, 3020, cuDeviceTotalMem_v2) \
	X(cuDevicePrimaryCtxRetain, 7000, cuDevicePrimaryCtxRetain) \
	X(cuDevicePrimaryCtxReset, 11000, cuDevicePrimaryCtxReset_v2) \
	X(cuDevicePrimaryCtxSetFlags, 11000, cuDevicePrimaryCtxSetFlags_v2) \
	X(cuDevicePrimaryCtxGetState, 7000, cuDevicePrimaryCtxGetState) \
	X(cuCtxGetCurrent, 4000, cuCtxGetCurrent) \
	X(cuCtxGetDevice, 2000, cuCtxGetDevice) \
	X(cuCtxEnablePeerAccess, 4000, cuCtxEnablePeerAccess) \
	X(cuCtxSetCurrent, 4000, cuCtxSetCurrent) \
	X(cuCtxSynchronize, 2000, cuCtxSynchronize) \
	X(cuCtxGetLimit, 3010, cuCtxGetLimit) \
	X(cuCtxSetLimit, 3010, cuCtxSetLimit) \
	X(cuCtxGetStreamPriorityRange, 5050, cuCtxGetStreamPriorityRange) \
	X(cuLibraryLoadData, 12000, cuLibraryLoadData) \
	X(cuLibraryUnload, 12000, cuLibraryUnload) \
	X(cuLibraryGetModule, 12000, cuLibraryGetModule) \
	X(cuLibraryGetKernel, 12000, cuLibraryGetKernel) \
	X(cuLibraryGetGlobal, 12000, cuLibraryGetGlobal) \
	X(cuLibraryGetManaged, 12000, cuLibraryGetManaged) \
	X(cuKernelGetFunction, 12000, cuKernelGetFunction) \
	X(cuKernelSetAttribute, 12000, cuKernelSetAttribute) \
	X(cuModuleGetFunction, 2000, cuModuleGetFunction) \
	X(cuModuleGetGlobal, 3020, cuModuleGetGlobal_v2) \
	X(cuFuncGetAttribute, 2020, cuFuncGetAttribute) \
	X(cuFuncSetAttribute, 9000, cuFuncSetAttribute) \
	X(cuOccupancyMaxActiveBlocksPerMultiprocessor, 6050, \
	  cuOccupancyMaxActiveBlocksPerMultiprocessor) \
	X(cuLaunchKernel, 7000, cuLaunchKernel) \
	X(cuLaunchKernelEx, 11060, cuLaunchKernelEx) \
	X(cuLaunchCooperativeKernel, 9000, cuLaunchCooperativeKernel) \
	X(cuLaunchHostFunc, 10000, cuLaunchHostFunc) \
	X(cuMemAlloc, 3020, cuMemAlloc_v2) \
	X(cuMemAllocPitch, 3020, cuMemAllocPitch_v2) \
	X(cuMemAllocManaged, 6000, cuMemAllocManaged) \
	X(cuMemAllocAsync, 11020, cuMemAllocAsync) \
	X(cuMemFree, 3020, cuMemFree_v2) \
	X(cuMemFreeAsync, 11020, cuMemFreeAsync) \
	X(cuMemHostAlloc, 2020, cuMemHostAlloc) \
	X(cuMemFreeHost, 2000, cuMemFreeHost) \
	X(cuMemHostRegister, 6050, cuMemHostRegister_v2) \
	X(cuMemHostUnregister, 4000, cuMemHostUnregister) \
	X(cuMemHostGetDevicePointer, 3020, cuMemHostGetDevicePointer_v2) \
	X(cuMemGetInfo, 3020, cuMemGetInfo_v2) \
	X(cuPointerGetAttributes, 7000, cuPointerGetAttributes) \
	X(cuMemcpy, 7000, cuMemcpy) \
	X(cuMemcpyAsync, 7000, cuMemcpyAsync) \
	X(cuMemcpyHtoD, 7000, cuMemcpyHtoD_v2) \
	X(cuMemcpyHtoDAsync, 7000, cuMemcpyHtoDAsync_v2) \
	X(cuMemcpyDtoH, 7000, cuMemcpyDtoH_v2) \
	X(cuMemcpyDtoHAsync, 7000, cuMemcpyDtoHAsync_v2) \
	X(cuMemcpyDtoD, 7000, cuMemcpyDtoD_v2) \
	X(cuMemcpyDtoDAsync, 7000, cuMemcpyDtoDAsync_v2) \
	X(cuMemcpyPeer, 7000, cuMemcpyPeer) \
	X(cuMemcpyPeerAsync, 7000, cuMemcpyPeerAsync) \
	X(cuMemcpy2DUnaligned, 7000, cuMemcpy2DUnaligned_v2) \
	X(cuMemcpy2DAsync, 7000, cuMemcpy2DAsync_v2) \
	X(cuMemsetD8, 7000, cuMemsetD8_v2) \
	X(cuMemsetD8Async, 7000, cuMemsetD8Async) \
	X(cuMemsetD2D8, 7000, cuMemsetD2D8_v2) \
	X(cuMemsetD2D8Async, 7000, cuMemsetD2D8Async) \
	X(cuStreamCreateWithPriority, 5050, cuStreamCreateWithPriority) \
	X(cuStreamDestroy, 4000, cuStreamDestroy_v2) \
	X(cuStreamGetFlags, 7000, cuStreamGetFlags) \
	X(cuStreamGetPriority, 7000, cuStreamGetPriority) \
	X(cuStreamSynchronize, 7000, cuStreamSynchronize) \
	X(cuStreamQuery, 7000, cuStreamQuery) \
	X(cuStreamWaitEvent, 7000, cuStreamWaitEvent) \
	X(cuStreamBeginCapture, 10010, cuStreamBeginCapture_v2) \
	X(cuStreamEndCapture, 10000, cuStreamEndCapture) \
	X(cuStreamIsCapturing, 10000, cuStreamIsCapturing) \
	X(cuThreadExchangeStreamCaptureMode, 10010, cuThreadExchangeStreamCaptureMode) \
	X(cuEventCreate, 2000, cuEventCreate) \
	X(cuEventDestroy, 4000, cuEventDestroy_v2) \
	X(cuEventRecord, 7000, cuEventRecord) \
	X(cuEventQuery, 2000, cuEventQuery) \
	X(cuEventSynchronize, 2000, cuEventSynchronize) \
	X(cuEventElapsedTime, 2000, cuEventElapsedTime) \
	X(cuGraphInstantiateWithFlags, 11040, cuGraphInstantiateWithFlags) \
	X(cuGraphLaunch, 10000, cuGraphLaunch) \
	X(cuGraphDestroy, 10000, cuGraphDestroy) \
	X(cuGraphExecDestroy, 10000, cuGraphExecDestroy)
/* clang-format on */

#define AS_MEMBER(name, version, export) __typeof__(export) *name; /* NOLINT: a declaration */

struct rk_calls {
	RK_RUNTIME_CALLS(AS_MEMBER)
};

/* 11, 12 or 13. It is all that differs between the libraries. */
extern const int rk_runtime_major;

/* Set during a _ptsz or _ptds call. */
extern _Thread_local bool rk_per_thread_stream;

/* The driver's functions for this kind of call. Valid once rk_start has succeeded. */
const struct rk_calls *rk_calls(void);
/* Opens and initializes the driver. */
cudaError_t rk_start(void);
/* The same, and makes the primary context current if none is. */
cudaError_t rk_bind_context(void);
/* That of the current context; else 0. */
int rk_current_device(void);
/* Loads code as a CUDA 11 runtime does, by a way that a forwarding driver does not see. */
CUresult rk_load_unseen(CUmodule *module, const void *image);
/* Keeps an error for cudaGetLastError, and returns it. Takes the driver's codes too. */
cudaError_t rk_result(int code);
/* For the generated stand-ins of all the calls that we lack. */
cudaError_t rk_lacking_call(const char *name);

/* The whole of a runtime call that is one driver call. */
#define WITH(start, call)                                             \
	({                                                            \
		int started = (start);                                \
		rk_result(started ? started : (int)rk_calls()->call); \
	})
#define IN_CONTEXT(call) WITH(rk_bind_context(), call)

/* registry.c */

/* A CUfunction up to CUDA 12, and a CUkernel in 13. */
cudaError_t rk_find_kernel(CUfunction *handle, const void *stub);
cudaError_t rk_find_symbol(CUdeviceptr *address, size_t *size, const void *symbol);
/* Before the current device is reset. */
void rk_unload_code(void);

static inline CUdeviceptr rk_address(const void *pointer)
{
	return (uintptr_t)pointer;
}

#endif
