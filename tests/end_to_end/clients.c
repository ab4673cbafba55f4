/* Programs that compile and link while they run, with NVIDIA's own NVRTC, nvJitLink and bindings.
 */
#include "tests/support/cpu.h"

#include "image/signature.h"

#include <stdlib.h>

#define SOURCES "$SOURCE/fixtures/clients/"
#define BINDINGS "python3 -B " SOURCES "bindings.py "
#define STRETCHED "103 106 109 112\n" /* 3 * x + 100 */

static void find_wheels(void)
{
	setenv("PYTHONPATH", optional_tool("clients").text, true);
	setenv("WHEELS", optional_tool("clients/nvidia/cu13").text, true);
}

static void build_jit(const char *flags)
{
	find_wheels();
	sh(0,
	   "$CC -idirafter " CUDA_INCLUDE " -I$WHEELS/include " SOURCES "jit.c %s "
	   "-L$WHEELS/lib -l:libnvrtc.so.13 -l:libnvJitLink.so.13 -Wl,-rpath,$WHEELS/lib "
	   "-L$BUILD/lib/rekern/cpu -l:libcuda.so.1 -Wl,--allow-shlib-undefined",
	   flags);
}

/* The first card takes the cubin. The second has only the PTX that is in the trace. */
static void assert_replays_anywhere(const char *image)
{
	assert_has(sh(0, "rekern show t.rekern --step 0").out, image);
	assert_text(replay(0, "--device cpu:a100"), "verdict", "identical");
	assert_number(replay(0, "--device cpu:h100"), "steps.compared", 1);
}

#define PTX_ALONE "from an image with compute_80"
#define CUBIN_AND_PTX "from an image with sm_80, compute_80"

static const struct {
	const char *command;
	const char *image;
} builds[] = {
	{"./jit ptx", PTX_ALONE},
	{"./jit cubin", CUBIN_AND_PTX},
	{"./jit driver cubin ptx", PTX_ALONE},
	{"./jit nvjitlink ptx cubin", CUBIN_AND_PTX},
	{"./jit nvjitlink ltoir ltoir", CUBIN_AND_PTX},
	{"./jit nvjitlink ltoir ptx", CUBIN_AND_PTX},
	{"./jit nvjitlink cubin ltoir", CUBIN_AND_PTX},
};

START_TEST(code_from_linked_compilers_is_recorded_with_its_ptx)
{
	struct result result;

	build_jit("-o jit");
	result = record(builds[_i].command);
	ck_assert_str_eq(result.out, STRETCHED);
	ck_assert_ptr_null(strstr(result.err, "on the CPU device"));
	assert_replays_anywhere(builds[_i].image);
}
END_TEST

/* Its NVRTC is outside the program's global scope. */
START_TEST(a_plug_in_runs_unrecorded_and_leaves_no_files)
{
	build_jit("-o jit.so -shared -fPIC");
	ck_assert_str_eq(
		sh(0,
		   "mkdir tmp; TMPDIR=$PWD/tmp rekern run --device cpu -- python3 -c 'from ctypes "
		   "import *; CDLL(\"./jit.so\").main(2, (c_char_p * 2)(b\"\", b\"cubin\"))' && "
		   "rmdir tmp")
			.out,
		STRETCHED);
}
END_TEST

#define RUN "rekern run --device cpu "

/* Its libraries stand in for a compiler: with NVIDIA's version, with none, and without the call. */
START_TEST(a_reference_to_a_compiler_never_leads_nowhere)
{
	sh(0, "echo 'int nvrtcGetCUBIN(void *, void *) __attribute__((weak)); "
	      "int main(void) { return nvrtcGetCUBIN ? nvrtcGetCUBIN(0, 0) : 50; }' >main.c && "
	      "echo 'int puts(const char *); "
	      "int nvrtcGetCUBIN(void *a, void *b) { puts(\"\"); return 60; }' >rtc.c && "
	      "echo 'libnvrtc.so.12 { global: nvrtc*; };' >map && $CC -fPIC main.c -o bare && "
	      "$CC -shared -fPIC rtc.c -o plain.so && "
	      "$CC -shared -fPIC rtc.c -Wl,--version-script,map -o librtc.so && "
	      "$CC -fPIC main.c -o linked -Wl,--no-as-needed,-rpath,$PWD -L. -lrtc");
	sh(50, RUN "./bare");
	sh(60, RUN "sh -c 'LD_PRELOAD=$LD_PRELOAD:./librtc.so ./bare'");
	sh(60, RUN "./linked");
	sh(60, "cp plain.so librtc.so && " RUN "./linked");
	sh(11, "$CC -shared -fPIC rtc.c -DnvrtcGetCUBIN=other -o librtc.so && " RUN "./linked");
}
END_TEST

/* The CPU device's own linker gives PTX, which would leave the recorder nothing to do. */
START_TEST(the_cubin_of_a_gpus_linker_is_recorded_with_its_ptx)
{
	build_jit("-o jit");
	sh(0, "rekern run --device cpu -- ./jit nvjitlink ptx ptx");
	/* An empty library lends the CPU driver another name. */
	sh(0, "mkdir gpu && cd gpu && $CC -shared -x c /dev/null -o libcpu.so && "
	      "$CC -D_GNU_SOURCE -idirafter " CUDA_INCLUDE " -shared -fPIC " SOURCES "gpu-linker.c "
	      "-o libcuda.so.1 -Wl,--no-as-needed -L. -lcpu -ldl && "
	      "ln -sf $BUILD/lib/rekern/cpu/libcuda.so.1 libcpu.so");
	ck_assert_str_eq(sh(0,
			    "LD_LIBRARY_PATH=$PWD/gpu rekern record --device cuda:0 -o t.rekern -- "
			    "./jit driver ptx ptx")
				 .out,
			 STRETCHED);
	assert_replays_anywhere(CUBIN_AND_PTX);
}
END_TEST

static const char *const python_builds[] = {BINDINGS "compile", BINDINGS "link"};

START_TEST(code_from_cuda_python_is_recorded_with_its_ptx)
{
	find_wheels();
	ck_assert_str_eq(record(python_builds[_i]).out, "1 4 9 16\n");
	assert_replays_anywhere(CUBIN_AND_PTX);
}
END_TEST

#define ASSEMBLE "$NVCC -arch=sm_80 -cubin " SOURCES "attention.ptx "

/* As Triton leaves it by default, and with TRITON_DISABLE_LINE_INFO=1. */
static const char *const triton_cubins[] = {
	ASSEMBLE "-Xptxas -lineinfo",
	ASSEMBLE "&& mkdir -p cache/KEY && cp attention.cubin " SOURCES "attention.ptx cache/KEY",
};

START_TEST(a_cubin_of_triton_is_recorded_with_its_ptx)
{
	find_wheels();
	setenv("TRITON_CACHE_DIR", "cache", true);
	sh(0, "%s", triton_cubins[_i]);
	ck_assert_str_eq(record(BINDINGS "attention attention.cubin").out, "right\n");
	sh(0, "rm -rf cache");
	assert_replays_anywhere(CUBIN_AND_PTX);
}
END_TEST

START_TEST(the_ptx_of_another_cubin_in_the_cache_is_not_taken)
{
	find_wheels();
	setenv("TRITON_CACHE_DIR", "cache", true);
	sh(0, "%s && " ASSEMBLE "-Xptxas -O1", triton_cubins[1]);
	assert_has(sh(1, "rekern run --device cpu -- " BINDINGS "attention attention.cubin").err,
		   "It was loaded as a bare cubin. Compile it with -lineinfo");
}
END_TEST

START_TEST(cupy_is_told_to_compile_again_unless_the_user_has_decided)
{
	ck_assert_str_eq(sh(0, "show='rekern run --device cpu printenv CUPY_CACHE_IN_MEMORY'; "
			       "$show && CUPY_CACHE_IN_MEMORY=0 $show")
				 .out,
			 "1\n0\n");
}
END_TEST

/* No machine code fits the second, for which the parts are linked again. */
static const char *const cards[] = {"cpu:a100", "cpu:h100"};

START_TEST(separately_compiled_files_run_and_replay)
{
	ck_assert_str_eq(sh(0, "rekern record --device %s -o t.rekern separate", cards[_i]).out,
			 "in apply\nin stretch\n215\n");
	assert_replays_anywhere(CUBIN_AND_PTX);
	assert_text(replay(0, "--device cpu --code $FIXTURES/separate"), "verdict", "identical");
}
END_TEST

START_TEST(a_private_symbol_is_matched_by_its_file)
{
	const char *symbol = "__nv_static_21__af5b1a35_4_a_cu_main_count";

	ck_assert(rk_symbol_likeness(symbol, symbol) == RK_SAME_SYMBOL);
	ck_assert(rk_symbol_likeness(symbol, "__nv_static_22__2286c5aa_4_a_cu_other_count") ==
		  RK_SAME_FILE);
	ck_assert(rk_symbol_likeness(symbol, "__nv_static_21__af5b1a35_4_b_cu_main_count") ==
		  RK_SAME_NAME);
	ck_assert(rk_symbol_likeness(symbol, "count") == RK_SAME_NAME);
}
END_TEST

void add_clients(SRunner *runner)
{
	TCase *tests = new_suite(runner, "clients");

	ADD_ROWS(tests, code_from_linked_compilers_is_recorded_with_its_ptx, builds);
	tcase_add_test(tests, a_plug_in_runs_unrecorded_and_leaves_no_files);
	tcase_add_test(tests, a_reference_to_a_compiler_never_leads_nowhere);
	tcase_add_test(tests, the_cubin_of_a_gpus_linker_is_recorded_with_its_ptx);
	ADD_ROWS(tests, code_from_cuda_python_is_recorded_with_its_ptx, python_builds);
	ADD_ROWS(tests, a_cubin_of_triton_is_recorded_with_its_ptx, triton_cubins);
	tcase_add_test(tests, the_ptx_of_another_cubin_in_the_cache_is_not_taken);
	tcase_add_test(tests, cupy_is_told_to_compile_again_unless_the_user_has_decided);
	ADD_ROWS(tests, separately_compiled_files_run_and_replay, cards);
	tcase_add_test(tests, a_private_symbol_is_matched_by_its_file);
}
