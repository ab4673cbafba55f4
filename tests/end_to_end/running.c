/* `rekern run`. The fixtures check their own answers against the host's. */
#include "tests/support/support.h"

static const char *const programs[] = {"language", "healthy", "cub", "thrust", "curand"};

START_TEST(programs_compute_right_answers)
{
	assert_has(sh(0, "rekern run --device cpu:a100 -- %s", programs[_i]).out, ": ok\n");
	assert_has(sh(0, "rekern run --device cpu:rtx3080,seed=7,fmad=off -- %s", programs[_i]).out,
		   ": ok\n");
}
END_TEST

START_TEST(kernels_print_as_printf_does)
{
	struct result expected = sh(0, "printf '[%%d|%%5.2f|%%-4s|%%x|%%c|%%d|%%03u|100%%%%]\\n' "
				       "-7 3.14159 ab 1099511627776 z -3 9 >expected");

	ck_assert_str_eq(expected.err, "");
	sh(0, "rekern run --device cpu -- language printf | head -n 1 | cmp - expected");
}
END_TEST

START_TEST(the_card_says_that_it_is_emulated)
{
	struct result result = sh(0, "rekern run --device cpu:rtx3080 -- plumbing properties");

	assert_has(result.out, "GeForce RTX 3080 (emulated), sm_86, 68 SMs, 101376 shared");
	assert_has(result.err, "running on cpu:rtx3080 (emulated)");
}
END_TEST

static const struct {
	const char *arguments;
	const char *message;
	bool goes_on; /* it does not check its launch, and finds a wrong answer later */
} failures[] = {
	{"cpu -- plumbing-static simple", "Rebuild it with 'nvcc -cudart shared'"},
	{"cpu -- plumbing-no-ptx simple", "Rebuild with -gencode arch=compute_80,code=compute_80",
	 true},
	{"cpu -- driver-api $FIXTURES/module.cubin", "runs PTX, and this code has none"},
	{"cpu:titan-x -- plumbing simple", "Rebuild with -gencode arch=compute_61,code=compute_61",
	 true},
	{"cpu -- plumbing unknown-instruction", "lacks the instruction 'pmevent' (PTX line "},
	{"cpu -- plumbing lacking-call", "lacks cudaIpcGetMemHandle"},
	{"cpu -- plumbing assertion", "fails the assertion `value == 1`"},
	{"cpu -- plumbing overrun",
	 "thread (255,0,0) of block (0,0,0) reads 4 bytes at offset 1020"},
};

START_TEST(a_program_that_cannot_run_is_told_why)
{
	assert_has(
		sh(failures[_i].goes_on ? 3 : 2, "rekern run --device %s", failures[_i].arguments)
			.err,
		failures[_i].message);
}
END_TEST

START_TEST(the_status_is_the_programs)
{
	sh(7, "rekern run --device cpu sh -c 'exit 7'");
	sh(128 + 9, "rekern run --device cpu -- plumbing killed");
	assert_has(sh(128, "touch mine; chmod +x mine; rekern run --device cpu -- mine").err,
		   "write ./mine");
	sh(0, "mkdir tmp; TMPDIR=$PWD/tmp rekern run --device cpu true; rmdir tmp");
}
END_TEST

void add_running(SRunner *runner)
{
	TCase *tests = new_suite(runner, "running");

	ADD_ROWS(tests, programs_compute_right_answers, programs);
	tcase_add_test(tests, kernels_print_as_printf_does);
	tcase_add_test(tests, the_card_says_that_it_is_emulated);
	ADD_ROWS(tests, a_program_that_cannot_run_is_told_why, failures);
	tcase_add_test(tests, the_status_is_the_programs);
}
