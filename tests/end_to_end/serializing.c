/*
 * Programs that waiting for the device could hang or break, and programs that get past the
 * recorder.
 */
#include "tests/support/support.h"

#define RECORD "rekern record --device cpu:gpus=2 -o t.rekern "
#define OUR_DRIVER "$BUILD/lib/rekern/cpu"

static const struct {
	const char *command;
	int total;
	int compared;
	const char *gap; /* NULL when there is none */
} cases[] = {
	{"waiting later-launch", 42, 2, "waiting for the host or for a later launch"},
	{"waiting host", 3, 2, "waiting for the host or for a later launch"},
	{"waiting blocked-copy", 4, 3, "waiting for the host or for a later launch"},
	{"waiting host-function", 3, 2, "waiting for this launch or for the host"},
	{"waiting capture-in-thread", 102, 2, "capturing a graph"},
	{"waiting two-gpus", 5, 4, "waiting for the host or for a later launch"},
	{"waiting spoiled-capture", 2, 2},
	{"waiting fork", 4, 4},
	{"waiting exec", 4, 4},
	{"waiting late-exit", 2, 2},
	{"waiting exit-in-step", 3, 2, "ended"},
	{"constructor $FIXTURES/libconstructor.so", 1, 1},
	{"contexts foreign-stream", 3, 1, "does not belong to the thread's current context"},
	{"contexts wait-for-value", 2, 1, "waiting for this launch or for the host"},
	{"contexts abandoned-capture", 1, 1},
	{"contexts refused-unload", 1, 1},
	{"contexts two-opt-ins", 2, 2},
	{"contexts peer-mapping", 1, 1},
};

START_TEST(the_program_ends_well_and_recording_goes_on)
{
	struct result result;

	sh(0, "rekern run --device cpu:gpus=2 %s >plain", cases[_i].command);
	sh(0, RECORD "--patience 0.3 %s >recorded && cmp plain recorded", cases[_i].command);
	result = replay(cases[_i].gap ? 125 : 0, "--device cpu --exact");
	ck_assert_int_eq(number_at(result, "steps.total"), cases[_i].total);
	ck_assert_int_eq(number_at(result, "steps.compared"), cases[_i].compared);
	if (cases[_i].gap)
		assert_has(text_at(result, "gaps.0.text"), cases[_i].gap);
}
END_TEST

/* Launches that are not recorded at all can hold up those that are, and the program's copies. */
START_TEST(steps_that_are_left_out_hang_nothing)
{
	sh(0, RECORD "--patience 0.3 --only 'set_flag' waiting two-gpus");
	ck_assert_int_eq(number_at(replay(0, "--device cpu"), "steps.compared"), 1);
	sh(0, RECORD "--patience 1000 --only increment waiting blocked-copy");
	ck_assert_int_eq(number_at(replay(0, "--device cpu"), "steps.compared"), 2);
	sh(0, RECORD "--patience 1000 --steps 40: waiting later-launch");
	ck_assert_int_eq(number_at(replay(0, "--device cpu"), "steps.compared"), 2);
}
END_TEST

START_TEST(a_step_that_talks_to_the_host_is_a_gap_and_no_hang)
{
	struct result result;

	sh(0, RECORD "--strict waiting host-thread");
	result = replay(125, "--device cpu --timeout 0.3");
	assert_has(text_at(result, "gaps.0.text"), "seems to wait for the host");
	ck_assert_int_eq(number_at(result, "steps.compared"), 2);
}
END_TEST

START_TEST(a_step_that_the_host_answered_is_a_gap_and_no_alarm)
{
	sh(0, RECORD "--strict waiting host-answers");
	assert_has(text_at(replay(125, "--device cpu"), "gaps.0.text"), "written to its pinned");
}
END_TEST

START_TEST(managed_memory_alone_excuses_nothing)
{
	struct result result;

	record("$KIT/faulty managed");
	result = replay(1, "--device cpu:titan-x --timeout 1");
	ck_assert_int_eq(number_at(result, "steps.diverged"), 2);
}
END_TEST

START_TEST(a_cancelled_thread_leaves_the_lock)
{
	sh(0, RECORD "--strict waiting cancel");
	replay(0, "--device cpu --exact");
}
END_TEST

START_TEST(the_library_path_alone_is_enough)
{
	sh(0,
	   RECORD "--strict sh -c 'env -i LD_PRELOAD=$SANITIZER_RUNTIME ASAN_OPTIONS=detect_leaks=0"
		  " LD_LIBRARY_PATH=$LD_LIBRARY_PATH $FIXTURES/plumbing simple'");
	ck_assert_int_eq(number_at(replay(0, "--device cpu"), "steps.compared"), 6);
}
END_TEST

START_TEST(each_gpu_has_its_own_number)
{
	struct result result;

	sh(0, RECORD "--patience 0.3 --only double_own waiting two-gpus");
	result = sh(0, "rekern show t.rekern --json");
	ck_assert_int_eq(number_at(result, "events.0.device"), 0);
	ck_assert_str_eq(text_at(result, "events.2.name"), "cuMemcpyPeer");
	ck_assert_int_eq(number_at(result, "events.3.device"), 1);
}
END_TEST

#define BY_PATH                                                                           \
	"python3 -c 'import ctypes, sys; ctypes.CDLL(sys.argv[1]).cuInit(0)' " OUR_DRIVER \
	"/libcuda.so.1"

START_TEST(opening_the_driver_by_its_path_is_noticed)
{
	assert_has(sh(128, RECORD BY_PATH).err,
		   "bypassed the recorder: it opened the driver by its full path");
	sh(0, RECORD "sh -c 'plumbing simple; \"$@\"' - " BY_PATH);
	assert_has(text_at(replay(125, "--device cpu"), "gaps.0.text"), "bypassed the recorder");
}
END_TEST

START_TEST(losing_the_environment_is_noticed)
{
	struct result result = sh(
		128, RECORD "--stop-after 2s -- env -i LD_PRELOAD=$SANITIZER_RUNTIME "
			    "LD_LIBRARY_PATH=" OUR_DRIVER " timeout 3 $FIXTURES/plumbing endless");

	assert_has(result.err, "plumbing bypassed the recorder: it lost LD_PRELOAD");
}
END_TEST

void add_serializing(SRunner *runner)
{
	TCase *tests = new_suite(runner, "serializing");

	ADD_ROWS(tests, the_program_ends_well_and_recording_goes_on, cases);
	tcase_add_test(tests, steps_that_are_left_out_hang_nothing);
	tcase_add_test(tests, a_step_that_talks_to_the_host_is_a_gap_and_no_hang);
	tcase_add_test(tests, a_step_that_the_host_answered_is_a_gap_and_no_alarm);
	tcase_add_test(tests, managed_memory_alone_excuses_nothing);
	tcase_add_test(tests, a_cancelled_thread_leaves_the_lock);
	tcase_add_test(tests, the_library_path_alone_is_enough);
	tcase_add_test(tests, each_gpu_has_its_own_number);
	tcase_add_test(tests, opening_the_driver_by_its_path_is_noticed);
	tcase_add_test(tests, losing_the_environment_is_noticed);
}
