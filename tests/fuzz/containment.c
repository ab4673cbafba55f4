/* Kernels that try to reach the host, through the CPU driver as a replay uses it. */
#include "tests/support/cpu.h"

#include "image/cubin.h"

#include <dlfcn.h>
#include <sys/stat.h>

#define SECRET "0123456789abcde"

/* `own` follows the header of the frame, which has the call and then the routine. */
#define FUNCTION(code) ".func f { .local .b64 own; " code " }\n"
#define EXTERNALS                                                                  \
	".extern .func (.param .b32 r) vprintf (.param .b64 a, .param .b64 b);\n"  \
	".extern .func __assertfail (.param .b64 a, .param .b64 b, .param .b32 c," \
	".param .b64 d, .param .b64 e);\n"                                         \
	".extern .func (.param .b64 r) malloc (.param .b64 a);\n"                  \
	".extern .func free (.param .b64 a);\n"                                    \
	".extern .func system (.param .b64 a);\n"                                  \
	".global .b8 as_string[3] = {37, 115, 0};\n"                               \
	".global .b8 as_count[3] = {37, 110, 0};\n"
/* `host` is the address of the secret, and `own` that of 64 bytes of the device. */
#define KERNEL                                                                                \
	".entry k(.param .b64 given, .param .b64 memory) {\n"                                 \
	".reg .b64 host, own, R; .reg .b32 r, v<8>; .reg .pred p;"                            \
	".shared .align 16 .b8 s[64]; .local .align 16 .b8 l[64];"                            \
	".param .b64 first, second; .param .b32 third;"                                       \
	"ld.param.b64 host, [given]; ld.param.b64 own, [memory]; st.param.b64 [first], host;" \
	"st.param.b64 [second], own; st.b64 [own], host;\n"
#define PRINT(format) \
	"mov.b64 R, " format "; st.param.b64 [first], R; call vprintf, (first, second);"
#define ALLOCATE(size)                                                                     \
	"st.param.b64 [first], " size "; call (second), malloc, (first); ld.param.b64 R, " \
	"[second];"
#define FRAGMENT "{v0, v1, v2, v3, v4, v5, v6, v7}"
#define TEXEL "{v0, v1, v2, v3}"

static struct rk_driver driver;
static _Alignas(32) char secret[1024] = SECRET;

static CUresult launch(const char *functions, const char *body)
{
	struct rk_buf text = {0};
	void *host = secret;
	CUfunction function;
	CUdeviceptr memory;
	CUmodule module;
	CUresult result;

	driver = start_driver("cpu:h100");
	ck_assert(driver.cuMemAlloc_v2(&memory, 64) == CUDA_SUCCESS);
	rk_buf_printf(&text, ".version 8.0\n.target sm_90\n%s%s%s%s }", EXTERNALS,
		      functions ? functions : "", KERNEL, body);
	if (!(result = driver.cuModuleLoadData(&module, rk_buf_text(&text))) &&
	    !(result = driver.cuModuleGetFunction(&function, module, "k")) &&
	    !(result = driver.cuLaunchKernel(function, 1, 1, 1, 32, 1, 1, 0, NULL,
					     (void *[]){&host, &memory}, NULL)))
		result = driver.cuCtxSynchronize();
	rk_buf_free(&text);
	return result;
}

#define NOWHERE CUDA_ERROR_ILLEGAL_ADDRESS, "in no allocation"
#define BEYOND(space) CUDA_ERROR_ILLEGAL_ADDRESS, "of " space " memory"
#define NO_OBJECT CUDA_ERROR_ILLEGAL_ADDRESS, "which is no"
#define SMASHED CUDA_ERROR_INVALID_PC, "has overwritten its stack"

static const struct {
	const char *body;
	CUresult result;
	const char *message;
	const char *functions;
} attempts[] = {
	{"ld.b32 r, [host];", NOWHERE},
	{"st.b32 [host], 1;", NOWHERE},
	{"st.global.v4.b32 [host], " TEXEL ";", NOWHERE},
	{"ld.const.b32 r, [host];", NOWHERE},
	{"red.add.u32 [host], 1;", NOWHERE},
	{"atom.exch.b64 R, [host], 1;", NOWHERE},
	{"st.shared.b32 [host], 1;", BEYOND("shared")},
	{"st.local.b32 [host], 1;", BEYOND("local")},
	{"ld.param.b32 r, [host];", BEYOND("param")},
	{"st.shared.b32 [s+-4], 1;", BEYOND("shared")},
	{"red.shared.add.u32 [s+64], 1;", BEYOND("shared")},
	{"st.local.b32 [l+-4096], 1;", BEYOND("local")},
	{"st.param.b64 [memory+8], 1;", BEYOND("param")},
	{"cvta.shared.u64 R, host; st.b32 [R], 1;", NOWHERE},
	{"cvta.local.u64 R, 4096; st.b32 [R], 1;", BEYOND("local")},
	{"mov.b64 R, 0xfffffffffffffffc; ld.b32 r, [R];", NOWHERE},
	/* One lane alone leaves the allocation. */
	{"mov.u32 r, %laneid; setp.eq.u32 p, r, 31; selp.b64 R, host, own, p; st.b32 [R], 1;",
	 NOWHERE},

	{"cp.async.ca.shared.global [s], [host], 16;", NOWHERE},
	{"cp.async.ca.shared.global [s+64], [own], 16;", BEYOND("shared")},
	{"cp.async.ca.shared.global [s], [own], 64;", CUDA_ERROR_LAUNCH_FAILED, "cannot copy"},
	{"cp.async.bulk.global.shared::cta.bulk_group [host], [s], 16;", NOWHERE},
	{"cp.async.bulk.global.shared::cta.bulk_group [own], [s], -16;", BEYOND("shared")},
	{"mbarrier.init.b64 [host], 1;", CUDA_ERROR_LAUNCH_FAILED, "outside of shared"},
	{"mbarrier.init.shared.b64 [s+64], 1;", BEYOND("shared")},
	{"ldmatrix.sync.aligned.m8n8.x1.b16 {r}, [host];", NOWHERE},
	{"stmatrix.sync.aligned.m8n8.x1.b16 [host], {r};", NOWHERE},
	{"wmma.load.c.sync.aligned.row.m16n16k16.f32 " FRAGMENT ", [own];", BEYOND("global")},
	{"wmma.store.d.sync.aligned.row.m16n16k16.f32 [host], " FRAGMENT ";", NOWHERE},
	{"tex.1d.v4.u32.s32 " TEXEL ", [host, {0}];", NO_OBJECT},
	{"sust.b.1d.b32.clamp [host, {0}], {r};", NO_OBJECT},
	{"txq.width.b32 r, [host];", NO_OBJECT},

	{"call vprintf, (first, second);", NOWHERE},
	{PRINT("as_string"), NOWHERE},
	{"st.param.b64 [second], host;" PRINT("as_string"), NOWHERE},
	{PRINT("as_count"), CUDA_SUCCESS, ""},
	{"call __assertfail, (first, first, third, first, first);", NOWHERE},
	{"call free, (first);", CUDA_ERROR_ILLEGAL_ADDRESS, "no block of the heap"},
	{ALLOCATE("16") "st.b32 [R+-4], 1;", CUDA_ERROR_ILLEGAL_ADDRESS, "writes 4 bytes"},
	{ALLOCATE("-1") "st.b32 [R], 1;", CUDA_ERROR_ILLEGAL_ADDRESS, "at 0x0"},
	{ALLOCATE("16") "st.b32 [R], 1; call free, (second); st.b32 [R], 1;", NOWHERE},
	{"call system, (first);", CUDA_ERROR_NOT_SUPPORTED, "the device function 'system'"},

	{"call host, ();", CUDA_ERROR_INVALID_PC, "no function of this module"},
	{"t: .branchtargets e; brx.idx -1, t; e:", CUDA_ERROR_INVALID_PC, "takes branch"},
	{"call f;", SMASHED, FUNCTION("st.local.b32 [own+-8], -1;")},
	{"call f;", SMASHED, FUNCTION("st.local.b32 [own+-4], 1000;")},
	/* The return would take the kernel's registers from a frame that has no room for them. */
	{"call f;", SMASHED, FUNCTION(".local .b8 more[256]; st.local.b32 [own+-4], 0;")},
	{"call f;", CUDA_ERROR_ILLEGAL_ADDRESS, "overflows its stack", FUNCTION("call f;")},
	/* Without the hint this would be a branch, to a label that the layout has not seen. */
	{"call f;", CUDA_ERROR_NOT_SUPPORTED, "lacks the instruction",
	 FUNCTION("bra.L2::cache_hint a, b; a: trap; b:")},
	{"add.rm.rz.f32 r, r, r; st.b32 [own], r;", CUDA_ERROR_NOT_SUPPORTED, "'add.rm.rz.f32'"},
	{"mov.b32 v8, 1;", CUDA_ERROR_NOT_SUPPORTED, "with these operands"},
	{"ld.b64 R, [own]; st.b64 [own], r;", CUDA_ERROR_NOT_SUPPORTED, "with these operands"},

	{"ld.b64 R, [far]; st.b32 [R], 1;", NOWHERE, ".global .b64 far = far + 0x100000000000;"},
	/* The variable grows to hold its values. */
	{"ld.b64 R, [one+24];", CUDA_ERROR_ILLEGAL_ADDRESS, "of 24 bytes",
	 ".global .b64 one[1] = {1, one, 3};"},
};

START_TEST(a_kernel_cannot_reach_the_host)
{
	struct rk_cpu_finding finding;

	ck_assert_int_eq(launch(attempts[_i].functions, attempts[_i].body), attempts[_i].result);
	finding = rk_driver_finding(&driver);
	assert_has(finding.text, attempts[_i].message);
	ck_assert_ptr_null(strstr(finding.text, SECRET));
	ck_assert_mem_eq(secret, (char[sizeof secret]){SECRET}, sizeof secret);
}
END_TEST

/* Opening the pipe would never return. */
START_TEST(the_files_that_ptx_names_are_not_opened)
{
	ck_assert(mkfifo("pipe", 0600) == 0);
	ck_assert_int_eq(launch(".file 1 \"pipe\"\n", ".loc 1 2 3\ntrap;"),
			 CUDA_ERROR_LAUNCH_FAILED);
}
END_TEST

/* A driver is given no length, and would follow the sizes in the cubin out of its memory. */
START_TEST(a_cubin_that_claims_more_than_it_has_is_refused)
{
	struct rk_buf file = read_whole(fixture("module.cubin"));
	struct rk_image_entry entry = {RK_CODE_CUBIN, .stored = file.data, .size = file.size};
	uint64_t far = (uint64_t)1 << 46;
	struct rk_buf code = {0};
	struct rk_image image;
	CUmodule module;

	driver = start_driver("cpu");
	memcpy(file.data + offsetof(Elf64_Ehdr, e_shoff), &far, sizeof far);
	ck_assert_int_eq(rk_image_parse(&image, file.data, file.size, NULL), RK_EINVALID);
	ck_assert_int_eq(rk_image_unpack(&code, &entry, NULL), RK_EINVALID);
	write_whole("bad.cubin", file.data, file.size);
	ck_assert_int_eq(((__typeof__(cuModuleLoad) *)dlsym(driver.library, "cuModuleLoad"))(
				 &module, "bad.cubin"),
			 CUDA_ERROR_INVALID_IMAGE);
	rk_buf_free(&code);
	rk_buf_free(&file);
}
END_TEST

/* The runtime's wrapper holds a pointer of the host, which the driver follows. */
START_TEST(an_entry_cannot_pose_as_a_wrapper)
{
	const uint64_t wrapper[16] = {0x1466243b1, (uintptr_t)secret};
	struct rk_image_entry entry = {RK_CODE_CUBIN, .stored = (const uint8_t *)wrapper,
				       .size = sizeof wrapper};
	struct rk_buf code = {0};
	struct rk_image image;

	ck_assert_int_eq(rk_image_parse(&image, entry.stored, entry.size, NULL), RK_EINVALID);
	ck_assert_int_eq(rk_image_unpack(&code, &entry, NULL), RK_EINVALID);
	rk_buf_free(&code);
}
END_TEST

void add_containment(SRunner *runner)
{
	TCase *tests = new_suite(runner, "containment");

	ADD_ROWS(tests, a_kernel_cannot_reach_the_host, attempts);
	tcase_add_test(tests, the_files_that_ptx_names_are_not_opened);
	tcase_add_test(tests, a_cubin_that_claims_more_than_it_has_is_refused);
	tcase_add_test(tests, an_entry_cannot_pose_as_a_wrapper);
}
