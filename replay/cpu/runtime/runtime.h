/*
 * The CPU device's libcudart: a thin layer on the driver API. It finds and uses the driver the way
 * NVIDIA's does, so that the recorder in between sees what it will see on a GPU.
 */
#ifndef RK_RUNTIME_RUNTIME_H
#define RK_RUNTIME_RUNTIME_H

#include "base/util.h"
#include "device/graph_calls.h"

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
	X(cuStreamAddCallback, 7000, cuStreamAddCallback) \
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
	X(cuArray3DCreate, 3020, cuArray3DCreate_v2) \
	X(cuArray3DGetDescriptor, 3020, cuArray3DGetDescriptor_v2) \
	X(cuArrayDestroy, 2000, cuArrayDestroy) \
	X(cuCtxResetPersistingL2Cache, 11000, cuCtxResetPersistingL2Cache) \
	X(cuDeviceGetDefaultMemPool, 11020, cuDeviceGetDefaultMemPool) \
	X(cuDeviceGetGraphMemAttribute, 11040, cuDeviceGetGraphMemAttribute) \
	X(cuDeviceGetMemPool, 11020, cuDeviceGetMemPool) \
	X(cuDeviceGraphMemTrim, 11040, cuDeviceGraphMemTrim) \
	X(cuDeviceSetGraphMemAttribute, 11040, cuDeviceSetGraphMemAttribute) \
	X(cuDeviceSetMemPool, 11020, cuDeviceSetMemPool) \
	X(cuEventRecordWithFlags, 11010, cuEventRecordWithFlags) \
	X(cuGraphAddChildGraphNode, 10000, cuGraphAddChildGraphNode) \
	X(cuGraphAddDependencies, 10000, cuGraphAddDependencies) \
	X(cuGraphAddEmptyNode, 10000, cuGraphAddEmptyNode) \
	X(cuGraphAddEventRecordNode, 11010, cuGraphAddEventRecordNode) \
	X(cuGraphAddEventWaitNode, 11010, cuGraphAddEventWaitNode) \
	X(cuGraphAddHostNode, 10000, cuGraphAddHostNode) \
	X(cuGraphAddKernelNode, 12000, cuGraphAddKernelNode_v2) \
	X(cuGraphAddMemAllocNode, 11040, cuGraphAddMemAllocNode) \
	X(cuGraphAddMemFreeNode, 11040, cuGraphAddMemFreeNode) \
	X(cuGraphAddMemcpyNode, 10000, cuGraphAddMemcpyNode) \
	X(cuGraphAddMemsetNode, 10000, cuGraphAddMemsetNode) \
	X(cuGraphAddNode, 12020, cuGraphAddNode) \
	X(cuGraphChildGraphNodeGetGraph, 10000, cuGraphChildGraphNodeGetGraph) \
	X(cuGraphClone, 10000, cuGraphClone) \
	X(cuGraphCreate, 10000, cuGraphCreate) \
	X(cuGraphDestroyNode, 10000, cuGraphDestroyNode) \
	X(cuGraphEventRecordNodeGetEvent, 11010, cuGraphEventRecordNodeGetEvent) \
	X(cuGraphEventRecordNodeSetEvent, 11010, cuGraphEventRecordNodeSetEvent) \
	X(cuGraphEventWaitNodeGetEvent, 11010, cuGraphEventWaitNodeGetEvent) \
	X(cuGraphEventWaitNodeSetEvent, 11010, cuGraphEventWaitNodeSetEvent) \
	X(cuGraphExecChildGraphNodeSetParams, 11010, cuGraphExecChildGraphNodeSetParams) \
	X(cuGraphExecEventRecordNodeSetEvent, 11010, cuGraphExecEventRecordNodeSetEvent) \
	X(cuGraphExecEventWaitNodeSetEvent, 11010, cuGraphExecEventWaitNodeSetEvent) \
	X(cuGraphExecGetFlags, 12000, cuGraphExecGetFlags) \
	X(cuGraphExecHostNodeSetParams, 10020, cuGraphExecHostNodeSetParams) \
	X(cuGraphExecKernelNodeSetParams, 12000, cuGraphExecKernelNodeSetParams_v2) \
	X(cuGraphExecMemcpyNodeSetParams, 10020, cuGraphExecMemcpyNodeSetParams) \
	X(cuGraphExecMemsetNodeSetParams, 10020, cuGraphExecMemsetNodeSetParams) \
	X(cuGraphExecNodeSetParams, 12020, cuGraphExecNodeSetParams) \
	X(cuGraphExecUpdate, 10020, cuGraphExecUpdate) \
	X(cuGraphGetEdges, 10000, cuGraphGetEdges) \
	X(cuGraphGetNodes, 10000, cuGraphGetNodes) \
	X(cuGraphGetRootNodes, 10000, cuGraphGetRootNodes) \
	X(cuGraphHostNodeGetParams, 10000, cuGraphHostNodeGetParams) \
	X(cuGraphHostNodeSetParams, 10000, cuGraphHostNodeSetParams) \
	X(cuGraphInstantiateWithParams, 12000, cuGraphInstantiateWithParams) \
	X(cuGraphKernelNodeGetAttribute, 11000, cuGraphKernelNodeGetAttribute) \
	X(cuGraphKernelNodeGetParams, 12000, cuGraphKernelNodeGetParams_v2) \
	X(cuGraphKernelNodeSetAttribute, 11000, cuGraphKernelNodeSetAttribute) \
	X(cuGraphKernelNodeSetParams, 12000, cuGraphKernelNodeSetParams_v2) \
	X(cuGraphMemAllocNodeGetParams, 11040, cuGraphMemAllocNodeGetParams) \
	X(cuGraphMemFreeNodeGetParams, 11040, cuGraphMemFreeNodeGetParams) \
	X(cuGraphMemcpyNodeGetParams, 10000, cuGraphMemcpyNodeGetParams) \
	X(cuGraphMemcpyNodeSetParams, 10000, cuGraphMemcpyNodeSetParams) \
	X(cuGraphMemsetNodeGetParams, 10000, cuGraphMemsetNodeGetParams) \
	X(cuGraphMemsetNodeSetParams, 10000, cuGraphMemsetNodeSetParams) \
	X(cuGraphNodeFindInClone, 10000, cuGraphNodeFindInClone) \
	X(cuGraphNodeGetDependencies, 10000, cuGraphNodeGetDependencies) \
	X(cuGraphNodeGetDependentNodes, 10000, cuGraphNodeGetDependentNodes) \
	X(cuGraphNodeGetEnabled, 11060, cuGraphNodeGetEnabled) \
	X(cuGraphNodeGetType, 10000, cuGraphNodeGetType) \
	X(cuGraphNodeSetEnabled, 11060, cuGraphNodeSetEnabled) \
	X(cuGraphNodeSetParams, 12020, cuGraphNodeSetParams) \
	X(cuGraphRemoveDependencies, 10000, cuGraphRemoveDependencies) \
	X(cuGraphUpload, 11010, cuGraphUpload) \
	X(cuMemAllocFromPoolAsync, 11020, cuMemAllocFromPoolAsync) \
	X(cuMemPoolCreate, 11020, cuMemPoolCreate) \
	X(cuMemPoolDestroy, 11020, cuMemPoolDestroy) \
	X(cuMemPoolGetAccess, 11020, cuMemPoolGetAccess) \
	X(cuMemPoolGetAttribute, 11020, cuMemPoolGetAttribute) \
	X(cuMemPoolSetAccess, 11020, cuMemPoolSetAccess) \
	X(cuMemPoolSetAttribute, 11020, cuMemPoolSetAttribute) \
	X(cuMemPoolTrimTo, 11020, cuMemPoolTrimTo) \
	X(cuMemcpy3D, 7000, cuMemcpy3D_v2) \
	X(cuMemcpy3DAsync, 7000, cuMemcpy3DAsync_v2) \
	X(cuStreamBeginCaptureToGraph, 12030, cuStreamBeginCaptureToGraph) \
	X(cuStreamGetAttribute, 11000, cuStreamGetAttribute) \
	X(cuStreamGetCaptureInfo, 11030, cuStreamGetCaptureInfo_v2) \
	X(cuStreamSetAttribute, 11000, cuStreamSetAttribute) \
	X(cuStreamUpdateCaptureDependencies, 11030, cuStreamUpdateCaptureDependencies) \
	X(cuSurfObjectCreate, 5000, cuSurfObjectCreate) \
	X(cuSurfObjectDestroy, 5000, cuSurfObjectDestroy) \
	X(cuSurfObjectGetResourceDesc, 5000, cuSurfObjectGetResourceDesc) \
	X(cuTexObjectCreate, 5000, cuTexObjectCreate) \
	X(cuTexObjectDestroy, 5000, cuTexObjectDestroy) \
	X(cuTexObjectGetResourceDesc, 5000, cuTexObjectGetResourceDesc) \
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
/* The current one, or NULL. */
CUcontext rk_context(void);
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
/* The way back from a handle that rk_find_kernel gave; else NULL. */
const void *rk_find_stub(CUfunction handle);
/* Before the current device is reset. */
void rk_unload_code(void);

/* memory.c, array.c and nodes.c. The conversions also bind a context. */

cudaError_t rk_part_of_symbol(void **pointer, const void *symbol, size_t offset, size_t size);
cudaError_t rk_convert_format(CUarray_format *format, unsigned *channels,
			      const struct cudaChannelFormatDesc *desc);
struct cudaChannelFormatDesc rk_convert_format_back(CUarray_format format, unsigned channels);
cudaError_t rk_convert_copy(CUDA_MEMCPY3D *out, const struct cudaMemcpy3DParms *params);
cudaError_t rk_convert_copy_back(struct cudaMemcpy3DParms *out, const CUDA_MEMCPY3D *copy);
struct cudaGraphNodeParams;
cudaError_t rk_add_any_node(CUgraphNode *node, CUgraph graph, const CUgraphNode *needs,
			    size_t count, struct cudaGraphNodeParams *params);

static inline CUdeviceptr rk_address(const void *pointer)
{
	return (uintptr_t)pointer;
}

#endif
