/*
 * A CUDA driver, opened at run time: NVIDIA's or the CPU device's. Calls go by the oldest exported
 * name that has the signature we need, so that old drivers work too.
 */
#ifndef RK_DEVICE_DRIVER_H
#define RK_DEVICE_DRIVER_H

#include "base/error.h"
#include "device/cuda.h"
#include "device/info.h"
#include "device/inspection.h"

/* clang-format off */
#define RK_REQUIRED_CALLS(X) \
	X(cuInit) X(cuDriverGetVersion) X(cuGetErrorName) X(cuGetErrorString) \
	X(cuDeviceGet) X(cuDeviceGetCount) X(cuDeviceGetName) X(cuDeviceGetAttribute) \
	X(cuDeviceTotalMem_v2) X(cuDevicePrimaryCtxRetain) \
	X(cuCtxGetCurrent) X(cuCtxSetCurrent) X(cuCtxGetDevice) X(cuCtxSynchronize) \
	X(cuModuleLoadData) X(cuModuleLoadDataEx) X(cuModuleUnload) X(cuModuleGetFunction) \
	X(cuModuleGetGlobal_v2) X(cuFuncGetAttribute) X(cuFuncSetAttribute) \
	X(cuLaunchKernel) X(cuLaunchCooperativeKernel) X(cuStreamIsCapturing) \
	X(cuMemAlloc_v2) X(cuMemFree_v2) X(cuMemGetAddressRange_v2) X(cuPointerGetAttribute) \
	X(cuMemcpy) X(cuMemcpyHtoD_v2) X(cuDevicePrimaryCtxGetState) \
	X(cuEventCreate) X(cuEventRecord) X(cuEventQuery) X(cuStreamGetCtx) \
	X(cuCtxGetLimit) X(cuCtxSetLimit) \
	X(cuCtxPushCurrent_v2) X(cuCtxPopCurrent_v2) X(cuEventElapsedTime) \
	X(cuMemHostAlloc) X(cuMemsetD8Async) X(cuMemcpyDtoHAsync_v2)

/* These are NULL where the driver lacks them: X(name, the CUDA version that brought it). */
#define RK_OPTIONAL_CALLS(X) \
	X(cuMemGetAllocationGranularity, 10020) X(cuMemAddressReserve, 10020) \
	X(cuMemAddressFree, 10020) X(cuMemCreate, 10020) X(cuMemRelease, 10020) \
	X(cuMemMap, 10020) X(cuMemUnmap, 10020) X(cuMemSetAccess, 10020) \
	X(cuFuncGetModule, 11000) X(cuLaunchKernelEx, 11060) \
	X(cuLibraryGetModule, 12000) \
	X(cuFuncGetName, 12030) X(cuKernelGetName, 12030) X(cuLibraryGetKernelCount, 12040) \
	X(rekernCpuFinding, 0) X(rekernCpuProgress, 0) X(rekernCpuWatch, 0) \
	X(rekernCpuInspect, 0)
/* clang-format on */

#define RK_AS_POINTER(name, ...) __typeof__(name) *name; /* NOLINT: a declaration */

struct rk_driver {
	void *library;
	int version; /* 12040 for CUDA 12.4 */
	RK_REQUIRED_CALLS(RK_AS_POINTER)
	RK_OPTIONAL_CALLS(RK_AS_POINTER)
};

/* It does not call cuInit. A driver is never closed. */
int rk_driver_open(struct rk_driver *driver, const char *path, struct rk_error *err);
/*
 * The two halves of that. The first makes no call at all; the second goes by the driver's version.
 */
int rk_driver_load(struct rk_driver *driver, const char *path, struct rk_error *err);
void rk_driver_drop_newer(struct rk_driver *driver);

/* Leaves `info->name` as "cuda:N". */
CUresult rk_driver_describe(struct rk_device_info *info, const struct rk_driver *driver,
			    CUdevice device);

/* 80 for sm_80. */
unsigned rk_driver_arch(const struct rk_driver *driver, CUdevice device);

/* 0 when the driver does not say. */
uint32_t rk_function_attribute(const struct rk_driver *driver, CUfunction function,
			       CUfunction_attribute which);

/* "CUDA_ERROR_INVALID_VALUE (invalid argument)" */
struct rk_error rk_driver_error(const struct rk_driver *driver, CUresult code);
/* What the CPU device adds about its last error. With a GPU the text is empty. */
struct rk_cpu_finding rk_driver_finding(const struct rk_driver *driver);

/* Works for device, managed and pinned memory alike. */
static inline CUresult rk_download(const struct rk_driver *driver, void *to, uint64_t from,
				   size_t size)
{
	return driver->cuMemcpy((uintptr_t)to, from, size);
}

#endif
