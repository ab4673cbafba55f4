/* How clients find the driver's functions. */
#include "cpu/driver/driver.h"

#include <dlfcn.h>
#include <stdio.h>

#define MAX_NAME 128

/* Calls whose "_v2" came later than CUDA 3.2, which brought that of all the others. */
static const struct {
	const char *name;
	int version;
} second_versions[] = {
	{"cuCtxDestroy", 4000},
	{"cuCtxPopCurrent", 4000},
	{"cuCtxPushCurrent", 4000},
	{"cuEventDestroy", 4000},
	{"cuStreamDestroy", 4000},
	{"cuMemHostRegister", 6050},
	{"cuLinkAddData", 6050},
	{"cuLinkAddFile", 6050},
	{"cuLinkCreate", 6050},
	{"cuStreamBeginCapture", 10010},
	{"cuDevicePrimaryCtxRelease", 11000},
	{"cuDevicePrimaryCtxReset", 11000},
	{"cuDevicePrimaryCtxSetFlags", 11000},
	{"cuDeviceGetUuid", 11040},
	{"cuStreamWaitValue32", 11070},
	{"cuStreamWriteValue32", 11070},
	{"cuGetProcAddress", 12000},
	{"cuStreamGetCtx", 12050},
	{"cuEventElapsedTime", 12080},
	{"cuCtxGetDevice", 13000},
	{"cuCtxSynchronize", 13000},
	{"cuGraphInstantiate", 11000},
	{"cuStreamGetCaptureInfo", 11030},
	{"cuGraphAddKernelNode", 12000},
	{"cuGraphKernelNodeGetParams", 12000},
	{"cuGraphKernelNodeSetParams", 12000},
	{"cuGraphExecKernelNodeSetParams", 12000},
	{"cuGraphExecUpdate", 12000},
	{"cuGraphAddNode", 12030},
	{"cuGraphGetEdges", 12030},
	{"cuGraphAddDependencies", 12030},
	{"cuGraphRemoveDependencies", 12030},
	{"cuGraphNodeGetDependencies", 12030},
	{"cuGraphNodeGetDependentNodes", 12030},
	{"cuStreamUpdateCaptureDependencies", 12030},
};

/* The exports that CUDA 10.1 lacked, by the start of their names. */
static const struct {
	const char *prefix;
	int version;
} newcomers[] = {
	{"cuMemAddress", 10020},
	{"cuOccupancyAvailableDynamicSMemPerBlock", 10020},
	{"cuMemCreate", 10020},
	{"cuMemGetAllocationGranularity", 10020},
	{"cuMemMap", 10020},
	{"cuMemRelease", 10020},
	{"cuMemSetAccess", 10020},
	{"cuMemUnmap", 10020},
	{"cuFuncGetModule", 11000},
	{"cuMemAllocAsync", 11020},
	{"cuMemFreeAsync", 11020},
	{"cuGetProcAddress", 11030},
	{"cuGraphInstantiateWithFlags", 11040},
	{"cuLaunchKernelEx", 11060},
	{"cuGetProcAddress_v2", 12000},
	{"cuKernel", 12000},
	{"cuLibrary", 12000},
	{"cuFuncGetName", 12030},
	{"cuKernelGetName", 12030},
	{"cuModuleEnumerateFunctions", 12040},
	{"cuModuleGetFunctionCount", 12040},
	{"cuLibraryEnumerateKernels", 12040},
	{"cuLibraryGetKernelCount", 12040},
	{"cuFuncGetParamInfo", 12040},
	{"cuKernelGetParamInfo", 12040},
	{"cuKernelGetLibrary", 12050},
	{"cuCtxCreate_v4", 12050},
	{"cuEventElapsedTime_v2", 12080},
	{"cuCtxResetPersistingL2Cache", 11000},
	{"cuStreamGetAttribute", 11000},
	{"cuStreamSetAttribute", 11000},
	{"cuGraphKernelNodeGetAttribute", 11000},
	{"cuGraphKernelNodeSetAttribute", 11000},
	{"cuEventRecordWithFlags", 11010},
	{"cuGraphAddEvent", 11010},
	{"cuGraphEvent", 11010},
	{"cuGraphExecEvent", 11010},
	{"cuGraphExecChild", 11010},
	{"cuGraphUpload", 11010},
	{"cuDeviceGetDefaultMemPool", 11020},
	{"cuDeviceGetMemPool", 11020},
	{"cuDeviceSetMemPool", 11020},
	{"cuMemAllocFromPoolAsync", 11020},
	{"cuMemPool", 11020},
	{"cuDeviceGetGraphMem", 11040},
	{"cuDeviceSetGraphMem", 11040},
	{"cuDeviceGraphMem", 11040},
	{"cuGraphAddMemAlloc", 11040},
	{"cuGraphAddMemFree", 11040},
	{"cuGraphMemAlloc", 11040},
	{"cuGraphMemFree", 11040},
	{"cuGraphNodeGetEnabled", 11060},
	{"cuGraphNodeSetEnabled", 11060},
	{"cuGraphExecGetFlags", 12000},
	{"cuGraphInstantiateWithParams", 12000},
	{"cuGraphAddNode", 12020},
	{"cuGraphNodeSetParams", 12020},
	{"cuGraphExecNodeSetParams", 12020},
	{"cuStreamBeginCaptureToGraph", 12030},
};

static bool existed_in(int version, const char *name)
{
	for (size_t i = 0; i < RK_COUNT(newcomers); i++)
		if (newcomers[i].version > version && rk_starts_with(name, newcomers[i].prefix))
			return false;
	return true;
}

bool rk_has_call(const char *name)
{
	return existed_in(rk_driver_version(), name);
}

static void *any_export(const char *name, const char *version, const char *twin)
{
	char full[MAX_NAME];
	void *address = NULL;
	Dl_info self;
	void *library;

	if (snprintf(full, sizeof full, "%s%s%s", name, version, twin) >= (int)sizeof full ||
	    !rk_has_call(full) || !dladdr((void *)any_export, &self) ||
	    !(library = dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD)))
		return NULL;
	address = dlsym(library, full);
	dlclose(library);
	return address;
}

static void *exported(const char *name, const char *version, const char *twin)
{
	void *address = any_export(name, version, twin);

	return rk_is_stand_in(address) ? NULL : address;
}

static const char *version_suffix(const char *name, int version)
{
	if (rk_streq(name, "cuCtxCreate") && version >= 11040)
		return version >= 12050 ? "_v4" : "_v3";
	if (rk_streq(name, "cuStreamGetCaptureInfo") && version >= 12030)
		return "_v3";
	for (size_t i = 0; i < RK_COUNT(second_versions); i++)
		if (rk_streq(second_versions[i].name, name))
			return version >= second_versions[i].version ? "_v2" : "";
	return version >= 3020 && exported(name, "_v2", "") ? "_v2" : "";
}

static void *find(const char *name, int version, bool per_thread)
{
	const char *suffix = version_suffix(name, RK_MIN(version, rk_driver_version()));
	void *address = per_thread ? exported(name, suffix, "_ptsz") : NULL;

	if (per_thread && !address)
		address = exported(name, suffix, "_ptds");
	if (!address)
		address = exported(name, suffix, "");
	/* Which of the calls that we lack an older driver had is not known. */
	if (!address && rk_driver_version() >= RK_NEWEST_DRIVER)
		address = any_export(name, suffix, "");
	return address;
}

CUresult cuGetProcAddress_v2(const char *name, void **address, int version, cuuint64_t flags,
			     CUdriverProcAddressQueryResult *status)
{
	bool per_thread = flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
	void *found;

	if (!name || !address || flags > CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM)
		return CUDA_ERROR_INVALID_VALUE;
	/* Older drivers take any version. */
	if (version > rk_driver_version() && rk_driver_version() >= 13000)
		return CUDA_ERROR_INVALID_VALUE;
	found = rk_starts_with(name, "cu") ? find(name, version, per_thread) : NULL;
	*address = existed_in(version, name) ? found : NULL;
	if (status && !found)
		*status = CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
	else if (status)
		*status = *address ? CU_GET_PROC_ADDRESS_SUCCESS
				   : CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT;
	return CUDA_SUCCESS;
}

CUresult cuGetProcAddress(const char *name, void **address, int version, cuuint64_t flags)
{
	CUresult result = cuGetProcAddress_v2(name, address, version, flags, NULL);

	return result || *address ? result : CUDA_ERROR_NOT_FOUND;
}

/* Only NVIDIA's own runtime and libraries ask for these private tables. */
CUresult cuGetExportTable(const void **table, const CUuuid *id)
{
	Dl_info caller = {0};

	ENTER(NEED_NOTHING);
	dladdr(__builtin_return_address(0), &caller);
	/* NVRTC and nvJitLink ask too, and hold no runtime. */
	if (caller.dli_fname &&
	    (strstr(caller.dli_fname, "libnvrtc") || strstr(caller.dli_fname, "libnvJitLink")))
		return CUDA_ERROR_NOT_SUPPORTED;
	return rk_explain(CUDA_ERROR_NOT_SUPPORTED,
			  "%s holds NVIDIA's CUDA runtime, which cannot run on the CPU device. "
			  "Rebuild it with 'nvcc -cudart shared', or in CMake with "
			  "-DCMAKE_CUDA_RUNTIME_LIBRARY=Shared",
			  caller.dli_fname ? caller.dli_fname : "the program");
}
