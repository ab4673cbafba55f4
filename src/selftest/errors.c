/* Answers that the recorder and replayer rely on. Where cuda.h is silent, they are an H200's. */
#include "selftest/selftest.h"

#include "base/util.h"

#include <dlfcn.h>
#include <pthread.h>

#define HEADER ".version 6.3\n.target sm_60\n.address_size 64\n"

#define CALL(name) ((__typeof__(name) *)dlsym(probe->driver.library, #name))
#define EXPECT(code, name, ...) \
	expect_code(probe, CUDA_ERROR_##code, CALL(name)(__VA_ARGS__), #name "(" #__VA_ARGS__ ")")
#define OK(name, ...) \
	expect_code(probe, CUDA_SUCCESS, CALL(name)(__VA_ARGS__), #name "(" #__VA_ARGS__ ")")
#define STORE(code, threads, shared, to)                                    \
	expect_code(probe, code, launch(probe, store, threads, shared, to), \
		    "a launch with " #threads " threads and " #shared " bytes")

static const char store_ptx[] = HEADER ".visible .entry store(.param .u64 to) .maxntid 64 {"
				       ".reg .b64 A; ld.param.u64 A, [to]; st.global.u32 [A], 7; }";

static bool expect_code(struct rk_probe *probe, CUresult expected, CUresult got, const char *call)
{
	return rk_expect(probe, got == expected, "%s returns %d, and should return %d", call, got,
			 expected);
}

/* NULL when that fails. */
static CUfunction load_store(struct rk_probe *probe)
{
	CUfunction function = NULL;
	CUmodule module;

	if (OK(cuModuleLoadData, &module, store_ptx)) {
		EXPECT(NOT_FOUND, cuModuleGetFunction, &function, module, "absent");
		EXPECT(NOT_FOUND, cuModuleGetGlobal_v2, &(CUdeviceptr){0}, NULL, module, "absent");
		OK(cuModuleGetFunction, &function, module, "store");
	}
	return function;
}

static CUresult launch(struct rk_probe *probe, CUfunction function, unsigned threads,
		       unsigned shared, CUdeviceptr to)
{
	return probe->driver.cuLaunchKernel(function, 1, 1, 1, threads, 1, 1, shared, NULL,
					    (void *[]){&to}, NULL);
}

static void contexts(struct rk_probe *probe)
{
	CUdeviceptr address;
	CUcontext context;

	EXPECT(INVALID_DEVICE, cuDeviceGet, &(CUdevice){0}, RK_MAX_GPUS);
	OK(cuCtxGetCurrent, &context);
	OK(cuCtxSetCurrent, NULL);
	EXPECT(INVALID_CONTEXT, cuMemAlloc_v2, &address, 4);
	EXPECT(INVALID_CONTEXT, cuCtxGetDevice, &(CUdevice){0});
	EXPECT(INVALID_CONTEXT, cuCtxSynchronize, );
	OK(cuCtxSetCurrent, context);
}

static void memory(struct rk_probe *probe)
{
	uint8_t host[16] = {0};
	CUdeviceptr address = 0;
	CUdeviceptr base = 0;
	size_t size = 0;

	EXPECT(INVALID_VALUE, cuMemAlloc_v2, &address, 0);
	EXPECT(OUT_OF_MEMORY, cuMemAlloc_v2, &address, 2 * probe->device.memory);
	OK(cuMemAlloc_v2, &address, sizeof host);
	OK(cuMemGetAddressRange_v2, &base, &size, address + 5);
	rk_expect(probe, base == address && size == sizeof host, "an allocation's range is exact");
	EXPECT(NOT_FOUND, cuMemGetAddressRange_v2, &base, &size, (uintptr_t)host);
	EXPECT(INVALID_VALUE, cuPointerGetAttribute, &(unsigned){0},
	       CU_POINTER_ATTRIBUTE_MEMORY_TYPE, (uintptr_t)host);
	EXPECT(INVALID_VALUE, cuMemcpyHtoD_v2, address + 1, host, sizeof host);
	EXPECT(INVALID_VALUE, cuMemsetD32_v2, address + 2, 0, 1);
	EXPECT(INVALID_VALUE, cuMemFree_v2, address + 8);
	OK(cuMemFree_v2, address);
	EXPECT(INVALID_VALUE, cuMemFree_v2, address);
}

static void code(struct rk_probe *probe)
{
	CUmodule module;

	EXPECT(INVALID_IMAGE, cuModuleLoadData, &module, "hello");
	EXPECT(INVALID_PTX, cuModuleLoadData, &module, HEADER ".entry (");
	EXPECT(FILE_NOT_FOUND, cuModuleLoad, &module, "/no/such/file");
}

static void launches(struct rk_probe *probe)
{
	CUfunction_attribute opt_in = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
	int most = (int)probe->device.shared_per_block;
	CUfunction store = load_store(probe);
	CUdeviceptr to;

	if (!store || !OK(cuMemAlloc_v2, &to, 4))
		return;
	STORE(CUDA_ERROR_INVALID_VALUE, 0, 0, to);
	STORE(CUDA_ERROR_INVALID_VALUE, 65, 0, to);
	STORE(CUDA_ERROR_INVALID_VALUE, 64, 48 * 1024 + 1, to);
	EXPECT(INVALID_VALUE, cuFuncSetAttribute, store, opt_in, most + 1);
	OK(cuFuncSetAttribute, store, opt_in, most);
	STORE(CUDA_SUCCESS, 64, most, to);
	EXPECT(COOPERATIVE_LAUNCH_TOO_LARGE, cuLaunchCooperativeKernel, store, 50000, 1, 1, 1, 1, 1,
	       0, NULL, (void *[]){&to});
	OK(cuCtxSynchronize, );
}

/* Without this a replay still works, but has to relocate. */
static void hints(struct rk_probe *probe)
{
	CUdeviceptr wanted = (CUdeviceptr)0x6e5b << 32;
	CUdeviceptr range = 0;

	OK(cuMemAddressReserve, &range, RK_ADDRESS_BLOCK, 0, wanted, 0);
	rk_expect(probe, range == wanted, "a free block of addresses is granted when asked for");
	OK(cuMemAddressFree, range, RK_ADDRESS_BLOCK);
}

static void virtual_memory(struct rk_probe *probe)
{
	CUmemAllocationProp prop = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
				    .location.type = CU_MEM_LOCATION_TYPE_DEVICE};
	CUmemGenericAllocationHandle handle = 0;
	CUdeviceptr range = 0;
	int supported = 0;
	size_t page = 0;

	OK(cuCtxGetDevice, &prop.location.id);
	probe->driver.cuDeviceGetAttribute(&supported,
					   CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED,
					   prop.location.id);
	if (!supported) {
		probe->skipped++;
		return;
	}
	OK(cuMemGetAllocationGranularity, &page, &prop, CU_MEM_ALLOC_GRANULARITY_MINIMUM);
	EXPECT(INVALID_VALUE, cuMemAddressReserve, &range, page + 1, 0, 0, 0);
	EXPECT(INVALID_VALUE, cuMemCreate, &handle, page + 1, &prop, 0);
	OK(cuMemAddressReserve, &range, page, 0, 0, 0);
	OK(cuMemCreate, &handle, page, &prop, 0);
	OK(cuMemMap, range, page, 0, handle, 0);
	OK(cuMemRelease, handle);
	OK(cuMemSetAccess, range, page,
	   &(CUmemAccessDesc){prop.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE}, 1);
	OK(cuMemcpyHtoD_v2, range, "x", 1);
	OK(cuCtxSynchronize, );
	OK(cuMemUnmap, range, page);
	OK(cuMemAddressFree, range, page);
	hints(probe);
}

struct scene {
	struct rk_probe *probe;
	CUcontext context;
	CUstream capturing;
	CUstream other;
	CUevent event;
};

/* The recorder does the first two during a capture, and must not do the third. */
static void *disturb_capture(void *data)
{
	struct scene *scene = data;
	struct rk_probe *probe = scene->probe;
	CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;

	OK(cuCtxSetCurrent, scene->context);
	OK(cuEventCreate, &scene->event, CU_EVENT_DISABLE_TIMING);
	OK(cuEventRecord, scene->event, scene->other);
	OK(cuStreamIsCapturing, scene->capturing, &status);
	rk_expect(probe, status == CU_STREAM_CAPTURE_STATUS_ACTIVE,
		  "another stream's event leaves a capture alone");
	EXPECT(STREAM_CAPTURE_UNSUPPORTED, cuEventQuery, scene->event);
	return NULL;
}

static void capture(struct rk_probe *probe)
{
	struct scene scene = {probe};
	pthread_t thread;
	CUgraph graph;

	OK(cuCtxGetCurrent, &scene.context);
	OK(cuStreamCreate, &scene.capturing, CU_STREAM_DEFAULT);
	OK(cuStreamCreate, &scene.other, CU_STREAM_NON_BLOCKING);
	EXPECT(STREAM_CAPTURE_UNSUPPORTED, cuStreamBeginCapture_v2, CU_STREAM_LEGACY,
	       CU_STREAM_CAPTURE_MODE_GLOBAL);
	EXPECT(ILLEGAL_STATE, cuStreamEndCapture, scene.capturing, &graph);

	OK(cuStreamBeginCapture_v2, scene.capturing, CU_STREAM_CAPTURE_MODE_GLOBAL);
	if (pthread_create(&thread, NULL, disturb_capture, &scene) == 0)
		pthread_join(thread, NULL);
	EXPECT(STREAM_CAPTURE_INVALIDATED, cuStreamEndCapture, scene.capturing, &graph);

	OK(cuStreamBeginCapture_v2, scene.capturing, CU_STREAM_CAPTURE_MODE_RELAXED);
	EXPECT(STREAM_CAPTURE_IMPLICIT, cuStreamIsCapturing, CU_STREAM_LEGACY,
	       &(CUstreamCaptureStatus){0});
	EXPECT(STREAM_CAPTURE_UNSUPPORTED, cuCtxSynchronize, );
	EXPECT(STREAM_CAPTURE_INVALIDATED, cuStreamEndCapture, scene.capturing, &graph);
}

/*
 * The kernel writes to an address that is in no allocation. That ends only this process's context.
 */
static void fault(struct rk_probe *probe)
{
	CUfunction store = load_store(probe);
	CUevent event;

	if (!store || !OK(cuEventCreate, &event, 0))
		return;
	STORE(CUDA_SUCCESS, 1, 0, 64);
	EXPECT(ILLEGAL_ADDRESS, cuCtxSynchronize, );
	EXPECT(ILLEGAL_ADDRESS, cuEventQuery, event);
	EXPECT(ILLEGAL_ADDRESS, cuMemAlloc_v2, &(CUdeviceptr){0}, 4);
	OK(cuCtxGetDevice, &(CUdevice){0});
}

static void calls_that_spoil_nothing(struct rk_probe *probe)
{
	contexts(probe);
	memory(probe);
	code(probe);
	launches(probe);
	virtual_memory(probe);
	capture(probe);
}

rk_probe_fn *const rk_error_probes[] = {calls_that_spoil_nothing, fault, NULL};
