/* Old drivers, CUDA 11's runtime, and machine code that cannot move to another card. */
#include "tests/support/support.h"

#define KAOLIN_MACHINE "cpu:titan-x,driver=515"

static const struct {
	const char *name;
	int steps;
} cases[] = {{"simple", 6}, {"pointers", 2}, {"threads", 40}, {"launches", 4}};

START_TEST(kernels_of_a_cuda_11_runtime_are_found_in_the_program)
{
	struct result result;

	sh(0, "rekern record --strict --device " KAOLIN_MACHINE " -o t.rekern plumbing-11 %s",
	   cases[_i].name);
	result = replay(0, "--device cpu:h100 --exact");
	ck_assert_int_eq(number_at(result, "steps.compared"), cases[_i].steps);
	ck_assert_int_eq(number_at(result, "reference.driver_version"), 11070);
	assert_has(sh(0, "rekern show t.rekern --step 0").out, "From      plumbing-11\n");
}
END_TEST

/* The first takes the libraries' machine code, and the second their PTX. */
static const char *const cards[] = {"cpu:a100", "cpu:t4"};

static struct result run_both(const char *card, const char *first, const char *second)
{
	return sh(0,
		  "rekern record --device %s -o t.rekern python3 -c 'import ctypes, sys;"
		  " print(*[ctypes.CDLL(name).run() for name in sys.argv[1:]])' %s %s",
		  card, first, second);
}

START_TEST(a_name_in_two_libraries_is_a_gap_unless_the_code_is_the_same)
{
	struct result result;

	sh(0, "cp $FIXTURES/libadd1.so libcopy.so");
	ck_assert_str_eq(run_both(cards[_i], "$FIXTURES/libadd1.so", "./libcopy.so").out, "1 1\n");
	ck_assert_int_eq(number_at(replay(0, "--device cpu"), "steps.compared"), 2);

	ck_assert_str_eq(run_both(cards[_i], "$FIXTURES/libadd1.so", "$FIXTURES/libadd2.so").out,
			 "1 2\n");
	result = replay(125, "--device cpu");
	ck_assert_int_eq(number_at(result, "steps.compared"), 1);
	assert_has(text_at(result, "gaps.0.text"), "libadd1.so and libadd2.so hold different");
}
END_TEST

START_TEST(an_old_driver_refuses_what_is_too_new)
{
	assert_has(sh(2, "rekern run --device cpu:driver=515 plumbing idle").err,
		   "cudaErrorInsufficientDriver");
	assert_has(sh(128, "rekern record --device cpu:driver=515 driver-api $FIXTURES/module.ptx")
			   .err,
		   "PTX is newer than the driver");
	assert_has(sh(2, "rekern run --device cpu:driver=418 driver-api $KIT/module.ptx").err,
		   "has no cuMemGetAllocationGranularity");
}
END_TEST

/* The program's own PTX is too new for these, and the oldest has no virtual memory. */
static const struct {
	const char *device;
	int relocated;
} old_drivers[] = {
	{"cpu:t4,driver=418", 2}, {"cpu:t4,driver=470"}, {KAOLIN_MACHINE}, {"cpu:driver=535"}};

START_TEST(a_new_recording_replays_on_an_old_driver)
{
	struct result result;

	record("plumbing pointers");
	result = sh(0, "rekern replay t.rekern --json --exact --device %s", old_drivers[_i].device);
	ck_assert_int_eq(number_at(result, "steps.compared"), 2);
	ck_assert_int_eq(number_at(result, "steps.relocated"), old_drivers[_i].relocated);
	assert_has(text_at(result, "notes.0.text"), "retargeted");
}
END_TEST

/* The recorder names a library after the file that the code was loaded from. */
START_TEST(machine_code_is_one_gap_for_each_library)
{
	struct result result;

	sh(0, "for name in libcublas.so.13 libcudnn_ops.so.9; do cp "
	      "$FIXTURES/module-newer-ptx.fatbin $name; done");
	record("sh -c 'driver-api libcublas.so.13; plumbing simple; driver-api libcudnn_ops.so.9; "
	       "driver-api libcublas.so.13'");
	result = replay(125, "--device cpu:t4");
	ck_assert_int_eq(number_at(result, "steps.compared"), 6);
	ck_assert_uint_eq(json_array_size(at(result, "gaps")), 2);
	ck_assert_str_eq(text_at(result, "gaps.0.name"), "libcublas.so.13");
	ck_assert_int_eq(number_at(result, "gaps.0.count"), 4);
	assert_has(sh(125, "rekern replay t.rekern --device cpu:t4").out,
		   "  process 2, step 0 and 1 more, libcudnn_ops.so.9: its machine code does not "
		   "run here; "
		   "replay on an sm_80 card, or leave it out with --ignore 'libcudnn*'\n");
	replay(0, "--device cpu:t4 --ignore 'libcublas*' --ignore 'libcudnn*'");
}
END_TEST

START_TEST(newer_ptx_stands_in_for_the_machine_code_of_other_libraries)
{
	record("driver-api $FIXTURES/module-newer-ptx.fatbin");
	ck_assert_int_eq(number_at(replay(0, "--device cpu:t4"), "steps.compared"), 2);
}
END_TEST

/* CUB's code for a newer card has other block sizes, so it can fail on a recorded launch. */
START_TEST(a_failure_of_newer_ptx_is_a_gap)
{
	record("faulty-newer-ptx element");
	for (int retargeted = 0; retargeted < 2; retargeted++) {
		struct result result =
			replay(125, retargeted ? "--device cpu:t4" : "--device cpu:rtx3080");

		ck_assert_int_eq(number_at(result, "steps.compared"), 4);
		ck_assert_int_eq(number_at(result, "gaps.0.step"), 3);
		ck_assert_str_eq(text_at(result, "gaps.0.name"), "faulty-newer-ptx");
	}
}
END_TEST

START_TEST(a_pattern_for_kernels_does_not_fit_the_program)
{
	record("faulty element");
	replay(1, "--device cpu:t4 --ignore 'fau*'");
}
END_TEST

START_TEST(without_a_referee_only_the_worst_elements_own_noise_excuses_it)
{
	record("faulty no-referee");
	assert_has(text_at(replay(125, "--device cpu:a100 --steps 1"), "gaps.0.text"),
		   "change from run to run");
	assert_has(text_at(replay(1, "--device cpu:t4 --steps 1"), "first_divergence.caution"),
		   "could not measure");
}
END_TEST

/* What an H200 computed is the oracle for the CPU device here. */
static const struct {
	const char *trace;
	const char *options;
	const char *verdict;
	int compared;
} real_traces[] = {
	{"static", "cpu:h100 --exact", "identical", 2},
	{"static", KAOLIN_MACHINE ",vmm=off --exact", "identical", 2},
	{"cuda-11", KAOLIN_MACHINE " --exact", "identical", 4},
	{"healthy", "cpu:h100", "within-tolerance", 8},
	{"faulty", "cpu:h100", "within-tolerance", 1},
	{"faulty", "cpu:rtx3080", "diverged", 1},
	{"language", "cpu:h100", "inconclusive", 10},
};

START_TEST(traces_from_a_real_gpu_replay)
{
	struct result result = sh(0,
				  "rekern replay $SOURCE/fixtures/real/h200-%s.rekern --json "
				  "--device %s || test $? != 128",
				  real_traces[_i].trace, real_traces[_i].options);

	ck_assert(json_is_false(at(result, "reference.emulated")));
	ck_assert_str_eq(text_at(result, "verdict"), real_traces[_i].verdict);
	ck_assert_int_eq(number_at(result, "steps.compared"), real_traces[_i].compared);
}
END_TEST

void add_portability(SRunner *runner)
{
	TCase *tests = new_suite(runner, "portability");

	ADD_ROWS(tests, kernels_of_a_cuda_11_runtime_are_found_in_the_program, cases);
	ADD_ROWS(tests, a_name_in_two_libraries_is_a_gap_unless_the_code_is_the_same, cards);
	tcase_add_test(tests, an_old_driver_refuses_what_is_too_new);
	ADD_ROWS(tests, a_new_recording_replays_on_an_old_driver, old_drivers);
	tcase_add_test(tests, machine_code_is_one_gap_for_each_library);
	tcase_add_test(tests, newer_ptx_stands_in_for_the_machine_code_of_other_libraries);
	tcase_add_test(tests, a_failure_of_newer_ptx_is_a_gap);
	tcase_add_test(tests, a_pattern_for_kernels_does_not_fit_the_program);
	tcase_add_test(tests, without_a_referee_only_the_worst_elements_own_noise_excuses_it);
	ADD_ROWS(tests, traces_from_a_real_gpu_replay, real_traces);
}
