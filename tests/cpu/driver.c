/* The CPU driver's strictness. The expected codes are those that cuda.h documents. */
#include "tests/support/cpu.h"

#include <dlfcn.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/mman.h>

static struct rk_driver driver;

#define CALL(name) ((__typeof__(name) *)dlsym(driver.library, #name))
#define EXPECT(code, call) ck_assert_int_eq(call, CUDA_ERROR_##code)
#define OK(call) ck_assert_int_eq(call, CUDA_SUCCESS)
/* Neither the host nor the driver puts anything here by itself. */
#define UNUSED_ADDRESS ((CUdeviceptr)0x6e5b << 32)

static const char store_ptx[] = ".version 7.0\n.target sm_60\n"
				".entry store(.param .u64 to) .maxntid 64 {"
				".reg .b64 A; ld.param.u64 A, [to]; st.global.u32 [A], 7; }";

static CUfunction load_store(void)
{
	CUfunction function;
	CUmodule module;

	OK(driver.cuModuleLoadData(&module, store_ptx));
	OK(driver.cuModuleGetFunction(&function, module, "store"));
	return function;
}

static CUresult launch(CUfunction function, unsigned threads, unsigned shared, CUdeviceptr to)
{
	return driver.cuLaunchKernel(function, 1, 1, 1, threads, 1, 1, shared, NULL,
				     (void *[]){&to}, NULL);
}

START_TEST(calls_need_init_and_a_context)
{
	CUdeviceptr address;

	ck_assert_int_eq(rk_driver_open(&driver, BUILD_FOLDER "/lib/rekern/cpu/libcuda.so.1", NULL),
			 0);
	EXPECT(NOT_INITIALIZED, driver.cuMemAlloc_v2(&address, 4));
	EXPECT(INVALID_VALUE, driver.cuInit(1));
	OK(driver.cuInit(0));
	EXPECT(INVALID_CONTEXT, driver.cuMemAlloc_v2(&address, 4));
	EXPECT(INVALID_DEVICE, driver.cuDeviceGet(&(CUdevice){0}, 1));
}
END_TEST

START_TEST(memory_is_checked_and_not_the_hosts)
{
	uint64_t host[2] = {0};
	CUdeviceptr address;

	driver = start_driver("cpu:t4");
	EXPECT(INVALID_VALUE, driver.cuMemAlloc_v2(&address, 0));
	EXPECT(OUT_OF_MEMORY, driver.cuMemAlloc_v2(&address, 17 * RK_GIB));
	OK(driver.cuMemAlloc_v2(&address, sizeof host));
	ck_assert_int_lt(msync((void *)address, 1, MS_ASYNC), 0);
	OK(rk_download(&driver, host, address, sizeof host));
	ck_assert(host[0] && host[1] && host[0] != host[1]);
	EXPECT(INVALID_VALUE, driver.cuMemcpyHtoD_v2(address + 1, host, sizeof host));
	EXPECT(INVALID_VALUE, CALL(cuMemsetD32_v2)(address + 2, 0, 1));
	EXPECT(INVALID_VALUE, driver.cuMemFree_v2(address + 8));
	OK(driver.cuMemFree_v2(address));
	EXPECT(INVALID_VALUE, driver.cuMemFree_v2(address));
	EXPECT(INVALID_VALUE, driver.cuMemcpyHtoD_v2(address, host, 1));
}
END_TEST

START_TEST(stale_handles_are_refused)
{
	CUfunction function;
	CUstream stream;
	CUmodule module;

	driver = start_driver("cpu");
	OK(driver.cuModuleLoadData(&module, store_ptx));
	EXPECT(NOT_FOUND, driver.cuModuleGetFunction(&function, module, "load"));
	OK(driver.cuModuleGetFunction(&function, module, "store"));
	OK(driver.cuModuleUnload(module));
	load_store();
	EXPECT(INVALID_HANDLE, launch(function, 1, 0, 0));
	OK(CALL(cuStreamCreate)(&stream, 0));
	OK(CALL(cuDevicePrimaryCtxReset_v2)(0));
	EXPECT(CONTEXT_IS_DESTROYED, CALL(cuStreamSynchronize)(stream));
	OK(driver.cuDevicePrimaryCtxRetain(&(CUcontext){0}, 0));
	EXPECT(INVALID_HANDLE, CALL(cuStreamSynchronize)(stream));
}
END_TEST

START_TEST(bad_code_is_refused)
{
	CUfunction function;
	CUmodule module;

	driver = start_driver("cpu:titan-x");
	EXPECT(INVALID_IMAGE, driver.cuModuleLoadData(&module, "hello"));
	EXPECT(INVALID_PTX, driver.cuModuleLoadData(&module, ".version 7.0\n.target sm_70\n"));
	EXPECT(NO_BINARY_FOR_GPU, CALL(cuModuleLoad)(&module, fixture("module.cubin")));
	EXPECT(INVALID_PTX,
	       driver.cuModuleLoadData(&module, ".version 7.0\n.target sm_60\n.entry ("));
	OK(driver.cuModuleLoadData(&module,
				   ".version 7.0\n.target sm_60\n.entry k {nanosleep.u32 1;}"));
	EXPECT(INVALID_PTX, driver.cuModuleGetFunction(&function, module, "k"));
}
END_TEST

/* From the table of compute capabilities in the CUDA programming guide. */
static const struct {
	const char *device;
	int kib;
} shared_limits[] = {
	{"cpu:titan-x", 48}, {"cpu:v100", 96},	  {"cpu:t4", 64},    {"cpu:a100", 163},
	{"cpu:rtx3080", 99}, {"cpu:rtx4090", 99}, {"cpu:h100", 227},
};

START_TEST(launches_keep_to_the_limits)
{
	CUfunction_attribute opt_in = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
	int most = shared_limits[_i].kib * 1024;
	CUfunction function;
	CUdeviceptr to;

	driver = start_driver(shared_limits[_i].device);
	function = load_store();
	OK(driver.cuMemAlloc_v2(&to, 4));
	EXPECT(INVALID_VALUE, launch(function, 0, 0, to));
	EXPECT(INVALID_VALUE, launch(function, 65, 0, to));
	EXPECT(INVALID_VALUE, launch(function, 64, 48 * 1024 + 1, to));
	EXPECT(INVALID_VALUE, driver.cuFuncSetAttribute(function, opt_in, most + 1));
	OK(driver.cuFuncSetAttribute(function, opt_in, most));
	OK(launch(function, 64, most, to));
	EXPECT(COOPERATIVE_LAUNCH_TOO_LARGE,
	       driver.cuLaunchCooperativeKernel(function, 5000, 1, 1, 1, 1, 1, 0, NULL,
						(void *[]){&to}));
	OK(driver.cuCtxSynchronize());
}
END_TEST

START_TEST(no_kernel_allows_more_threads_than_the_card)
{
	CUfunction function;
	CUmodule module;

	driver = start_driver("cpu");
	OK(driver.cuModuleLoadData(
		&module, ".version 7.0\n.target sm_60\n.entry k .reqntid 65536, 32768 {ret;}"));
	OK(driver.cuModuleGetFunction(&function, module, "k"));
	ck_assert_uint_eq(
		rk_function_attribute(&driver, function, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
		1024);
}
END_TEST

START_TEST(a_fault_comes_late_and_stays)
{
	CUdeviceptr address;

	driver = start_driver("cpu");
	OK(launch(load_store(), 1, 0, 64));
	EXPECT(ILLEGAL_ADDRESS, driver.cuCtxSynchronize());
	EXPECT(ILLEGAL_ADDRESS, driver.cuMemAlloc_v2(&address, 4));
	assert_has(rk_driver_finding(&driver).text, "in store, thread (0,0,0)");
}
END_TEST

static atomic_bool gate_open;
static atomic_bool gate_reached;

static void wait_at_gate(void *unused)
{
	gate_reached = true;
	while (!gate_open)
		sched_yield();
}

/* One stream is held up. What waits for it stays undone, and what need not wait gets done. */
START_TEST(streams_wait_only_where_they_must)
{
	CUstream held;
	CUstream apart;
	CUstream tied;
	CUevent event;
	uint8_t *bytes;

	driver = start_driver("cpu:fill=zero");
	OK(CALL(cuMemHostAlloc)((void **)&bytes, 3, 0));
	OK(CALL(cuStreamCreate)(&held, 0));
	OK(CALL(cuStreamCreate)(&apart, CU_STREAM_NON_BLOCKING));
	OK(CALL(cuStreamCreate)(&tied, CU_STREAM_NON_BLOCKING));
	OK(CALL(cuEventCreate)(&event, 0));
	OK(CALL(cuLaunchHostFunc)(held, wait_at_gate, NULL));
	while (!gate_reached)
		sched_yield();
	OK(CALL(cuEventRecord)(event, held));
	OK(CALL(cuStreamWaitEvent)(tied, event, 0));
	OK(CALL(cuMemsetD8Async)((uintptr_t)&bytes[0], 1, 1, NULL));
	OK(CALL(cuMemsetD8Async)((uintptr_t)&bytes[1], 1, 1, tied));
	OK(CALL(cuMemsetD8Async)((uintptr_t)&bytes[2], 1, 1, apart));
	OK(CALL(cuStreamSynchronize)(apart));
	EXPECT(NOT_READY, CALL(cuEventQuery)(event));
	ck_assert_mem_eq(bytes, "\0\0\1", 3);
	gate_open = true;
	OK(driver.cuCtxSynchronize());
	ck_assert_mem_eq(bytes, "\1\1\1", 3);
}
END_TEST

START_TEST(virtual_memory_keeps_to_its_rules)
{
	CUmemAllocationProp prop = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
				    .location.type = CU_MEM_LOCATION_TYPE_DEVICE};
	CUmemAccessDesc access = {prop.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
	CUmemGenericAllocationHandle memory;
	CUdeviceptr hint = UNUSED_ADDRESS;
	CUdeviceptr first;
	CUdeviceptr second;
	size_t page = 2 * RK_MIB;

	driver = start_driver("cpu");
	EXPECT(INVALID_VALUE, driver.cuMemAddressReserve(&first, page + 1, 0, 0, 0));
	OK(driver.cuMemAddressReserve(&first, page, 0, hint, 0));
	OK(driver.cuMemAddressReserve(&second, 16 * page, 0, hint, 0));
	ck_assert(first != hint && second == hint);
	OK(driver.cuMemAddressReserve(&second, 16 * page, 0, hint, 0));
	ck_assert(second != hint);
	OK(driver.cuMemAddressReserve(&second, 4096, 0, 0, 0));
	OK(driver.cuMemCreate(&memory, page, &prop, 0));
	EXPECT(INVALID_VALUE, driver.cuMemMap(first + page, page, 0, memory, 0));
	OK(driver.cuMemMap(first, page, 0, memory, 0));
	OK(driver.cuMemRelease(memory));
	EXPECT(INVALID_VALUE, driver.cuMemcpyHtoD_v2(first, "x", 1));
	OK(driver.cuMemSetAccess(first, page, &access, 1));
	OK(driver.cuMemcpyHtoD_v2(first, "x", 1));
	EXPECT(INVALID_VALUE, driver.cuMemAddressFree(first, page));
	OK(driver.cuMemUnmap(first, page));
	OK(driver.cuMemAddressFree(first, page));
}
END_TEST

START_TEST(a_reservation_that_does_not_fit_spoils_no_other)
{
	CUdeviceptr address;

	driver = start_driver("cpu");
	EXPECT(OUT_OF_MEMORY, driver.cuMemAddressReserve(&address, (size_t)3 << 45, 0, 0, 0));
	OK(driver.cuMemAddressReserve(&address, 2 * RK_MIB, 0, 0, 0));
}
END_TEST

static bool host_takes_page(CUdeviceptr address)
{
	return mmap((void *)address, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) ==
	       (void *)address;
}

static bool is_granted(CUdeviceptr hint, size_t size)
{
	CUdeviceptr address;

	OK(driver.cuMemAddressReserve(&address, size, 0, hint, 0));
	return address == hint;
}

START_TEST(the_host_and_the_device_share_no_address)
{
	driver = start_driver("cpu:page=1");
	ck_assert(is_granted(UNUSED_ADDRESS, 8) && is_granted(UNUSED_ADDRESS + 8, 8));
	OK(driver.cuMemAddressFree(UNUSED_ADDRESS, 8));
	ck_assert(!host_takes_page(UNUSED_ADDRESS));
	OK(driver.cuMemAddressFree(UNUSED_ADDRESS + 8, 8));
	ck_assert(host_takes_page(UNUSED_ADDRESS));
	ck_assert(!is_granted(UNUSED_ADDRESS, 8));
}
END_TEST

START_TEST(contexts_keep_their_own_settings)
{
	CUcontext first;
	CUcontext second;
	CUfunction function;
	CUdeviceptr pooled;
	CUstream stream;
	size_t limit;
	int priority;

	driver = start_driver("cpu");
	function = load_store();
	OK(driver.cuCtxGetCurrent(&first));
	EXPECT(INVALID_CONTEXT, CALL(cuCtxEnablePeerAccess)(first, 0));
	OK(driver.cuCtxSetLimit(CU_LIMIT_STACK_SIZE, 4096));
	EXPECT(INVALID_VALUE,
	       CALL(cuCtxCreate_v2)(&second, CU_CTX_SCHED_SPIN | CU_CTX_SCHED_YIELD, 0));
	OK(CALL(cuCtxCreate_v2)(&second, 0, 0));
	OK(driver.cuCtxGetLimit(&limit, CU_LIMIT_STACK_SIZE));
	ck_assert_uint_eq(limit, 1024);
	EXPECT(INVALID_HANDLE, launch(function, 1, 0, 0));
	OK(CALL(cuStreamCreateWithPriority)(&stream, 0, -99));
	OK(CALL(cuStreamGetPriority)(stream, &priority));
	ck_assert_int_eq(priority, -5);
	OK(CALL(cuMemAllocAsync)(&pooled, 4, stream));
	OK(CALL(cuCtxDestroy_v2)(second));
	OK(driver.cuMemFree_v2(pooled));
}
END_TEST

START_TEST(a_library_keeps_to_its_rules)
{
	CUfunction_attribute opt_in = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
	CUfunction function;
	CUlibrary library;
	CUmodule module;
	CUkernel kernel;

	driver = start_driver("cpu");
	OK(CALL(cuLibraryLoadFromFile)(&library, fixture("module.ptx"), NULL, NULL, 0, NULL, NULL,
				       0));
	OK(driver.cuLibraryGetModule(&module, library));
	EXPECT(NOT_PERMITTED, driver.cuModuleUnload(module));
	EXPECT(NOT_FOUND, CALL(cuLibraryGetManaged)(&(CUdeviceptr){0}, NULL, library, "launches"));
	OK(CALL(cuLibraryGetKernel)(&kernel, library, "scale"));
	OK(CALL(cuKernelGetFunction)(&function, kernel));
	OK(driver.cuFuncSetAttribute(function, opt_in, 60000));
	OK(CALL(cuKernelSetAttribute)(opt_in, 50000, kernel, 0));
	ck_assert_uint_eq(rk_function_attribute(&driver, function, opt_in), 60000);
}
END_TEST

static void note_status(CUstream stream, CUresult status, void *data)
{
	CUresult *seen = data;

	seen[0] = status;
	seen[1] = driver.cuCtxSynchronize();
}

static const struct {
	const char *library;
	const char *call;
} callback_adders[] = {
	{BUILD_FOLDER "/lib/rekern/cpu/libcuda.so.1", "cuStreamAddCallback"},
	{BUILD_FOLDER "/lib/rekern/cpu/libcudart.so.13", "cudaStreamAddCallback"},
};

START_TEST(a_callback_is_told_of_a_fault_and_may_make_no_call)
{
	__typeof__(cuStreamAddCallback) *add_callback =
		dlsym(dlopen(callback_adders[_i].library, RTLD_NOW), callback_adders[_i].call);
	CUresult seen[2] = {0};

	driver = start_driver("cpu");
	OK(CALL(cuLaunchHostFunc)(NULL, wait_at_gate, NULL));
	OK(launch(load_store(), 1, 0, 64));
	OK(add_callback(NULL, note_status, seen, 0));
	gate_open = true;
	EXPECT(ILLEGAL_ADDRESS, driver.cuCtxSynchronize());
	EXPECT(ILLEGAL_ADDRESS, seen[0]);
	EXPECT(NOT_PERMITTED, seen[1]);
}
END_TEST

START_TEST(a_kernel_reaches_another_card_only_as_a_peer)
{
	CUcontext first;
	CUcontext second;
	CUdeviceptr foreign;

	driver = start_driver("cpu:gpus=2");
	OK(driver.cuMemAlloc_v2(&foreign, 4));
	OK(driver.cuCtxGetCurrent(&first));
	OK(driver.cuDevicePrimaryCtxRetain(&second, 1));
	OK(driver.cuCtxSetCurrent(second));
	if (_i)
		OK(CALL(cuCtxEnablePeerAccess)(first, 0));
	OK(launch(load_store(), 1, 0, foreign));
	ck_assert_int_eq(driver.cuCtxSynchronize(), _i ? CUDA_SUCCESS : CUDA_ERROR_ILLEGAL_ADDRESS);
}
END_TEST

/* As NVIDIA's drivers answer. */
static const struct {
	const char *name;
	int version;
	int flags;
	const char *export;
} lookups[] = {
	{"cuMemAlloc", 3020, 0, "cuMemAlloc_v2"},
	{"cuMemAlloc", 3020, 2, "cuMemAlloc_v2"},
	{"cuMemcpyHtoD", 7000, 2, "cuMemcpyHtoD_v2_ptds"},
	{"cuLaunchKernel", 4000, 0, "cuLaunchKernel"},
	{"cuLaunchKernel", 7000, 2, "cuLaunchKernel_ptsz"},
	{"cuGetProcAddress", 11030, 0, "cuGetProcAddress"},
	{"cuGetProcAddress", 12000, 0, "cuGetProcAddress_v2"},
	{"cuStreamGetCtx", 9020, 0, "cuStreamGetCtx"},
	{"cuStreamGetCtx", 12050, 0, "cuStreamGetCtx_v2"},
	{"cuCtxSynchronize", 13000, 0, "cuCtxSynchronize_v2"},
	{"cuLibraryLoadData", 11000, 0, "nothing"},
	{"cuNoSuchCall", 12000, 0, "cuNoSuchCall"},
};

START_TEST(lookups_give_the_exports)
{
	void *address = &driver;

	driver = start_driver("cpu");
	OK(CALL(cuGetProcAddress_v2)(lookups[_i].name, &address, lookups[_i].version,
				     lookups[_i].flags, NULL));
	ck_assert_ptr_eq(address, dlsym(driver.library, lookups[_i].export));
}
END_TEST

void add_driver(SRunner *runner)
{
	TCase *tests = new_suite(runner, "driver");

	tcase_add_test(tests, calls_need_init_and_a_context);
	tcase_add_test(tests, memory_is_checked_and_not_the_hosts);
	tcase_add_test(tests, stale_handles_are_refused);
	tcase_add_test(tests, bad_code_is_refused);
	ADD_ROWS(tests, launches_keep_to_the_limits, shared_limits);
	tcase_add_test(tests, no_kernel_allows_more_threads_than_the_card);
	tcase_add_test(tests, a_fault_comes_late_and_stays);
	tcase_add_test(tests, streams_wait_only_where_they_must);
	tcase_add_test(tests, virtual_memory_keeps_to_its_rules);
	tcase_add_test(tests, a_reservation_that_does_not_fit_spoils_no_other);
	tcase_add_test(tests, the_host_and_the_device_share_no_address);
	tcase_add_test(tests, contexts_keep_their_own_settings);
	tcase_add_test(tests, a_library_keeps_to_its_rules);
	ADD_ROWS(tests, a_callback_is_told_of_a_fault_and_may_make_no_call, callback_adders);
	tcase_add_loop_test(tests, a_kernel_reaches_another_card_only_as_a_peer, 0, 2);
	ADD_ROWS(tests, lookups_give_the_exports, lookups);
}
