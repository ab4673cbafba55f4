#include "tests/support/support.h"

START_TEST(the_cpu_half_passes_and_says_that_it_is_only_that)
{
	struct result result = sh(0, "rekern selftest --device cpu -o kept");

	assert_has(result.out, "Only the CPU half runs");
	assert_has(result.out, "\n21 passed, 0 failed, 0 skipped in ");
	assert_has(result.out, "none of them on a GPU");
	assert_has(sh(0, "cat kept/table.txt").out,
		   "CUDA 11 runtime       cpu     pass    2 of 2 steps");
	assert_has(sh(0, "cat kept/cpu-error-codes.log").out,
		   "pass  cuMemFree_v2(address + 8) returns 1");
	assert_has(sh(0, "cat kept/cpu-planted-fault.log").out,
		   "$ rekern replay kept/cpu-planted-fault.rekern");
	sh(0, "rekern verify kept/cpu-threads.rekern");
}
END_TEST

static const char *result_of(struct result result, const char *device, const char *check)
{
	json_t *row;
	size_t i;

	json_array_foreach(at(result, "checks"), i, row)
		if (rk_streq(json_string_value(json_object_get(row, "check")), check) &&
		    rk_streq(json_string_value(json_object_get(row, "device")), device))
			return json_string_value(json_object_get(row, "result"));
	return "absent";
}

/*
 * Our driver stands in for a GPU's. NVIDIA's static runtime cannot start on it, so that must fail.
 */
START_TEST(the_gpu_half_runs_and_can_fail)
{
	struct result result = sh(1, "LD_LIBRARY_PATH=$BUILD/lib/rekern/cpu "
				     "REKERN_CPU_DEVICE=cpu:t4 rekern selftest --json");

	ck_assert_int_eq(number_at(result, "failed"), 1);
	ck_assert_str_eq(result_of(result, "cuda:0", "static runtime"), "fail");
	ck_assert_str_eq(result_of(result, "cuda:0", "shared runtime"), "pass");
	ck_assert_str_eq(result_of(result, "cuda:0", "planted fault"), "pass");
	ck_assert_str_eq(result_of(result, "cuda:0", "two GPUs"), "skip");
	ck_assert_str_eq(result_of(result, "cuda:0", "cuBLAS"), "skip");
	ck_assert_str_eq(result_of(result, "cpu", "two GPUs"), "pass");
	assert_has(result.out, "see gpu-static-runtime.log");
}
END_TEST

START_TEST(bad_options_are_refused_at_once)
{
	assert_has(sh(128, "touch file; rekern selftest -o file").err,
		   "cannot write to the folder file");
	assert_has(sh(128, "rekern selftest --device cuda:63").err, "there is no cuda:63");
}
END_TEST

void add_selftest(SRunner *runner)
{
	TCase *tests = new_suite(runner, "selftest");

	tcase_add_test(tests, the_cpu_half_passes_and_says_that_it_is_only_that);
	add_long_test(tests, the_gpu_half_runs_and_can_fail);
	tcase_add_test(tests, bad_options_are_refused_at_once);
}
