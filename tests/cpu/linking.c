/* The CPU driver's linker, and the queries that clients make about code. */
#include "tests/support/cpu.h"

#include "image/image.h"

#include <dlfcn.h>

static struct rk_driver driver;

#define CALL(name) ((__typeof__(name) *)dlsym(driver.library, #name))
#define EXPECT(code, call) ck_assert_int_eq(call, CUDA_ERROR_##code)
#define OK(call) ck_assert_int_eq(call, CUDA_SUCCESS)

#define HEADER ".version 7.0\n.target sm_75\n.address_size 64\n"
#define RETURNS(linkage, name, code) \
	linkage " .func (.param .b32 r) " name " { .reg .b32 a; " code " st.param.b32 [r], a; }\n"
#define STORE_RESULT(name, at)                                        \
	"{ .param .b32 r; call (r), " name "; ld.param.b32 v, [r]; }" \
	"st.global.b32 [to+" #at "], v;\n"

/*
 * Both modules have a private `own` and `read`, and a `choice`, which is weak in the first. The
 * first has a pointer to a variable of the second.
 */
/* clang-format off */
static const char first_module[] =
	HEADER
	".file 1 \"first.cu\"\n"
	".extern .func (.param .b32 r) other;\n"
	".extern .global .b32 far;\n"
	".visible .global .u64 pointer = far;\n"
	".global .b32 own = 1;\n"
	RETURNS("", "read", "ld.global.b32 a, [own];")
	RETURNS(".weak", "choice", "mov.b32 a, 30;")
	".visible .entry all(.param .u64 p) { .reg .b64 to, q; .reg .b32 v;\n"
	".loc 1 2 3\n"
	"ld.param.u64 to, [p];\n"
	STORE_RESULT("read", 0) STORE_RESULT("other", 4) STORE_RESULT("choice", 8)
	"ld.global.u64 q, [pointer]; ld.global.b32 v, [q]; st.global.b32 [to+12], v; }\n";
static const char second_module[] =
	HEADER
	".global .b32 spare, own = 2;\n"
	".visible .global .b32 far = 4;\n"
	RETURNS("", "read", "ld.global.b32 a, [own];")
	RETURNS(".visible", "choice", "mov.b32 a, 3;")
	RETURNS(".visible", "other", "{ .param .b32 s; call (s), read; ld.param.b32 a, [s]; }");
/* clang-format on */

static CUresult add_ptx(CUlinkState link, const char *text)
{
	return CALL(cuLinkAddData_v2)(link, CU_JIT_INPUT_PTX, (void *)text, strlen(text) + 1,
				      "text", 0, NULL, NULL);
}

START_TEST(each_name_leads_to_the_definition_that_counts)
{
	const char *modules[] = {first_module, second_module};
	int values[4] = {0};
	CUfunction function;
	CUlinkState link;
	CUmodule module;
	CUdeviceptr to;
	void *image;
	size_t size;

	driver = start_driver("cpu");
	write_whole("input.ptx", modules[!_i], strlen(modules[!_i]));
	OK(CALL(cuLinkCreate_v2)(0, NULL, NULL, &link));
	OK(add_ptx(link, modules[_i]));
	OK(CALL(cuLinkAddFile_v2)(link, CU_JIT_INPUT_PTX, "input.ptx", 0, NULL, NULL));
	OK(CALL(cuLinkComplete)(link, &image, &size));
	write_whole("linked.ptx", image, size - 1);
	sh(0, "$NVCC -arch=sm_75 -cubin linked.ptx");

	OK(driver.cuModuleLoadData(&module, image));
	OK(CALL(cuLinkDestroy)(link));
	OK(driver.cuModuleGetFunction(&function, module, "all"));
	OK(driver.cuMemAlloc_v2(&to, sizeof values));
	OK(driver.cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&to}, NULL));
	OK(rk_download(&driver, values, to, sizeof values));
	for (int i = 0; i < 4; i++)
		ck_assert_int_eq(values[i], i + 1);
}
END_TEST

START_TEST(a_bad_link_is_refused_and_the_log_says_why)
{
	char log[200];
	CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
	void *values[] = {log, (void *)sizeof log};
	CUlinkState link;
	void *image;

	setenv(RK_CPU_QUIET_VARIABLE, "1", true);
	driver = start_driver("cpu:t4");
	OK(CALL(cuLinkCreate_v2)(2, options, values, &link));
	EXPECT(INVALID_PTX, add_ptx(link, HEADER "nonsense"));
	assert_has(log, "text: PTX line 4");
	ck_assert_uint_eq((uintptr_t)values[1], strlen(log));
	EXPECT(INVALID_PTX, add_ptx(link, ".version 7.0\n.target sm_80\n"));
	EXPECT(NO_BINARY_FOR_GPU, CALL(cuLinkAddFile_v2)(link, CU_JIT_INPUT_CUBIN,
							 fixture("module.cubin"), 0, NULL, NULL));
	EXPECT(FILE_NOT_FOUND,
	       CALL(cuLinkAddFile_v2)(link, CU_JIT_INPUT_PTX, "none", 0, NULL, NULL));
	EXPECT(INVALID_VALUE, CALL(cuLinkAddData_v2)(link, CU_JIT_INPUT_PTX, HEADER, sizeof HEADER,
						     NULL, 2, options, values));

	OK(add_ptx(link, first_module));
	ck_assert_str_eq(log, "");
	EXPECT(UNKNOWN, CALL(cuLinkComplete)(link, &image, NULL));
	assert_has(log, "far is used, and no input defines it");
	OK(add_ptx(link, second_module));
	OK(add_ptx(link, second_module));
	EXPECT(UNKNOWN, CALL(cuLinkComplete)(link, &image, NULL));
	assert_has(log, "choice is defined twice");

	OK(CALL(cuLinkDestroy)(link));
	EXPECT(INVALID_HANDLE, add_ptx(link, second_module));
	EXPECT(INVALID_HANDLE, CALL(cuLinkComplete)(link, &image, NULL));
	EXPECT(INVALID_HANDLE, CALL(cuLinkDestroy)(link));
}
END_TEST

START_TEST(a_failed_load_fills_no_more_of_the_log_than_it_may)
{
	char log[] = "............";
	CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, CU_JIT_ERROR_LOG_BUFFER};
	void *values[] = {(void *)9, log};
	CUmodule module;

	setenv(RK_CPU_QUIET_VARIABLE, "1", true);
	driver = start_driver("cpu");
	EXPECT(INVALID_PTX,
	       driver.cuModuleLoadDataEx(&module, HEADER "nonsense", 2, options, values));
	ck_assert_mem_eq(log, "PTX line\0...", sizeof log);
}
END_TEST

static const char two_kernels[] =
	HEADER ".entry a(.param .u8 x, .param .align 8 .b8 y[24]) {ret;}\n"
	       ".func f {ret;}\n.entry b() {ret;}\n";

START_TEST(a_library_lists_its_kernels_and_their_parameters)
{
	CUkernel kernels[3] = {0};
	CUlibrary library;
	CUlibrary owner;
	CUmodule module;
	const char *name;
	unsigned count;
	size_t offset;
	size_t size;

	driver = start_driver("cpu");
	OK(CALL(cuLibraryLoadData)(&library, two_kernels, NULL, NULL, 0, NULL, NULL, 0));
	OK(driver.cuLibraryGetKernelCount(&count, library));
	ck_assert_uint_eq(count, 2);
	OK(driver.cuLibraryGetModule(&module, library));
	OK(CALL(cuModuleGetFunctionCount)(&count, module));
	ck_assert_uint_eq(count, 2);
	OK(CALL(cuLibraryEnumerateKernels)(kernels, 3, library));
	OK(driver.cuKernelGetName(&name, kernels[1]));
	ck_assert(rk_streq(name, "b") && !kernels[2]);
	OK(CALL(cuKernelGetLibrary)(&owner, kernels[0]));
	ck_assert_ptr_eq(owner, library);
	OK(CALL(cuKernelGetParamInfo)(kernels[0], 1, &offset, &size));
	ck_assert(offset == 8 && size == 24);
	EXPECT(INVALID_VALUE, CALL(cuKernelGetParamInfo)(kernels[0], 2, &offset, &size));
	OK(CALL(cuLibraryUnload)(library));
	EXPECT(INVALID_HANDLE, CALL(cuKernelGetLibrary)(&owner, kernels[0]));
}
END_TEST

static size_t shared_for(int threads)
{
	return 64 * (size_t)threads;
}

/* An SM of the RTX 3080 holds 1536 threads, 16 blocks and 100 KiB, of which each block takes 1 KiB.
 */
static const struct {
	CUoccupancyB2DSize shared_for;
	int limit;
	int threads;
	int blocks_per_sm;
} best_launches[] = {
	{NULL, 0, 768, 2},	 {NULL, 500, 384, 4},	     {NULL, 40, 40, 16},
	{shared_for, 0, 768, 2}, {shared_for, 128, 128, 11},
};

START_TEST(the_suggested_block_fills_an_sm_best)
{
	CUfunction function;
	CUmodule module;
	size_t shared;
	int threads;
	int grid;

	driver = start_driver("cpu:rtx3080");
	OK(driver.cuModuleLoadData(&module, two_kernels));
	OK(driver.cuModuleGetFunction(&function, module, "b"));
	OK(CALL(cuOccupancyMaxPotentialBlockSize)(&grid, &threads, function,
						  best_launches[_i].shared_for, 0,
						  best_launches[_i].limit));
	ck_assert_int_eq(threads, best_launches[_i].threads);
	ck_assert_int_eq(grid, 68 * best_launches[_i].blocks_per_sm);
	OK(CALL(cuOccupancyAvailableDynamicSMemPerBlock)(&shared, function, 4, 128));
	ck_assert_uint_eq(shared, 24 * RK_KIB);
}
END_TEST

START_TEST(a_call_that_the_device_lacks_is_found_and_names_itself)
{
	__typeof__(cuIpcCloseMemHandle) *call;

	setenv(RK_CPU_QUIET_VARIABLE, "1", true);
	driver = start_driver("cpu");
	OK(CALL(cuGetProcAddress_v2)("cuIpcCloseMemHandle", (void **)&call, 12000, 0, NULL));
	EXPECT(NOT_SUPPORTED, call(0));
	ck_assert_str_eq(rk_driver_finding(&driver).text,
			 "the CPU device lacks cuIpcCloseMemHandle");
}
END_TEST

static const char *const architectures[] = {"80", "90a"};

/* So a driver that takes NVIDIA's fatbins has no reason to refuse ours. */
START_TEST(a_cubin_with_its_ptx_is_the_fatbin_that_nvidias_tool_writes)
{
	const char *arch = architectures[_i];
	struct rk_buf ptx = {0};
	struct rk_buf ours = {0};
	struct rk_buf theirs;
	struct rk_buf cubin;
	struct rk_image image;
	struct rk_error err;

	/* The tool empties the first line, which it takes for a comment. */
	rk_buf_printf(&ptx, "\n.version 8.0\n.target sm_%s\n.address_size 64\n.entry a() {ret;}\n",
		      arch);
	write_whole("a.ptx", ptx.data, ptx.size);
	sh(0,
	   "PATH=%s; ptxas -arch=sm_%s a.ptx -o a.cubin && fatbinary --create=a.fatbin -64 "
	   "--compress=false --image3=kind=elf,sm=%s,file=a.cubin "
	   "--image3=kind=ptx,sm=%s,file=a.ptx",
	   optional_tool("cuda-12/bin").text, arch, arch, arch);
	cubin = read_whole("a.cubin");
	theirs = read_whole("a.fatbin");
	assert_ok(rk_image_parse(&image, cubin.data, cubin.size, &err), err);
	assert_ok(rk_image_with_ptx(&ours, &image, &ptx, &err), err);
	ck_assert_uint_eq(ours.size, theirs.size);
	ck_assert_mem_eq(ours.data, theirs.data, ours.size);
	rk_image_free(&image);
	rk_buf_free(&ptx);
	rk_buf_free(&ours);
	rk_buf_free(&theirs);
	rk_buf_free(&cubin);
}
END_TEST

void add_linking(SRunner *runner)
{
	TCase *tests = new_suite(runner, "linking");

	tcase_add_loop_test(tests, each_name_leads_to_the_definition_that_counts, 0, 2);
	tcase_add_test(tests, a_bad_link_is_refused_and_the_log_says_why);
	tcase_add_test(tests, a_failed_load_fills_no_more_of_the_log_than_it_may);
	tcase_add_test(tests, a_library_lists_its_kernels_and_their_parameters);
	ADD_ROWS(tests, the_suggested_block_fills_an_sm_best, best_launches);
	tcase_add_test(tests, a_call_that_the_device_lacks_is_found_and_names_itself);
	ADD_ROWS(tests, a_cubin_with_its_ptx_is_the_fatbin_that_nvidias_tool_writes, architectures);
}
