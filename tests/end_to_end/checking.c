/* `check` and `diff` on programs that train. */
#include "tests/support/support.h"

#include <math.h>
#include <stdlib.h>

#define LOCAL_RENDER "render heart.pbm mesh.txt"
#define SEED_2 "--device cpu:a100,seed=2 "

static double last_loss(const char *text, const char *marker)
{
	assert_has(text, marker);
	return strtod(strstr(text, marker) + strlen(marker), NULL);
}

START_TEST(the_unseeded_renderer_repeats_20_times)
{
	sh(0, "rekern record --device cpu -o t.rekern --stop-after 8 " RENDER);
	for (int i = 0; i < 20; i++) {
		struct result result = check(0, "", RENDER);

		assert_text(result, "verdict", "identical");
		assert_number(result, "steps.compared", 8);
	}
	assert_number(sh(0, "rekern show --json t.check.rekern"), "steps", 8);
	/* Without the seed it does not. */
	sh(0, "rekern record --device cpu -o other.rekern --stop-after 8 " RENDER);
	assert_text(sh(1, "rekern diff --json t.rekern other.rekern"), "first_divergence.kind",
		    "input");
}
END_TEST

static void record_local_render(const char *level)
{
	sh(0,
	   "cp $SOURCE/fixtures/renderer/heart.pbm $SOURCE/fixtures/renderer/mesh.txt . &&"
	   "rekern record --device cpu -o t.rekern --level %s --stop-after 8 " LOCAL_RENDER,
	   level);
}

static const char *const levels[] = {"full", "summary"};

START_TEST(a_file_at_100_times_the_scale_is_named)
{
	struct result result;

	record_local_render(levels[_i]);
	sh(0, "awk '{ for (i = 1; i <= NF; i++) $i *= 100; print }' mesh.txt >x; mv x mesh.txt");
	if (_i == 0)
		assert_text(replay(0, "--device cpu:rtx3080"), "changed_inputs.0.path", "mesh.txt");
	result = check(1, "", "--device cpu:rtx3080,seed=4 " LOCAL_RENDER);
	assert_text(result, "changed_inputs.0.path", "mesh.txt");
	assert_text(result, "first_divergence.kind", "input");
	assert_text(result, "first_divergence.file", "mesh.txt");
	assert_text(result, "first_divergence.manner", "100 times larger");
	assert_text(result, "causes.0.cause", "input");
}
END_TEST

START_TEST(a_changed_file_with_the_same_data_is_only_context)
{
	struct result result;

	record_local_render("full");
	result = check(0, "echo >>mesh.txt;", LOCAL_RENDER);
	assert_text(result, "verdict", "identical");
	assert_text(result, "changed_inputs.0.path", "mesh.txt");
	/* Nor does it hide a fault of the device. */
	result = check(1, "", "--device cpu:titan-x " LOCAL_RENDER);
	assert_text(result, "first_divergence.kind", "launch-failed");
	assert_text(result, "causes.0.cause", "launch-limit");
}
END_TEST

START_TEST(another_home_or_folder_is_no_difference)
{
	struct result result;

	sh(0,
	   "for user in a b; do mkdir -p $user/work; cp $SOURCE/fixtures/renderer/heart.pbm $user;"
	   "cp $SOURCE/fixtures/renderer/mesh.txt $user/work; done");
	sh(0, "export HOME=$PWD/a; cd a/work; rekern record --device cpu -o ../../t.rekern "
	      "--stop-after 4 render ~/heart.pbm $PWD/mesh.txt");
	result = sh(0, "rekern show --json t.rekern");
	assert_text(result, "files.0.path", "~/heart.pbm");
	assert_text(result, "files.1.path", "mesh.txt");
	assert_number(result, "files.1.size", 64 * 6 * 7);
	result = sh(
		0, "export HOME=$PWD/b; cd b/work; rekern check ../../t.rekern --json --device cpu "
		   "render ~/heart.pbm $PWD/mesh.txt");
	ck_assert_uint_eq(json_array_size(at(result, "changed_inputs")), 0);
}
END_TEST

START_TEST(a_grid_from_the_sm_count_is_named)
{
	double good = last_loss(record(RENDER " --grid=sms").out, "iteration 30  loss");
	struct result result = check(1, "", "--device cpu:rtx3080 -- " RENDER " --grid=sms");

	ck_assert_double_lt(good, 0.2);
	ck_assert_double_gt(last_loss(result.err, "iteration 30  loss"), 0.3);
	assert_number(result, "first_divergence.step", 0);
	assert_text(result, "first_divergence.kind", "launch-config");
	assert_number(result, "first_divergence.expected_launch.grid.0", 108);
	assert_number(result, "first_divergence.launch.grid.0", 68);
	assert_text(result, "causes.0.cause", "sm-count");
	assert_has(sh(1, "rekern diff t.rekern t.check.rekern").out,
		   "  launch    grid 68, block 14\n  reference grid 108, block 14\n");
}
END_TEST

START_TEST(another_grid_with_a_stride_loop_is_no_alarm)
{
	struct result result;

	sh(0,
	   "rekern record --device cpu -o t.rekern --stop-after 12 " RENDER " --grid=sms-stride");
	result = check(0, "", "--device cpu:rtx3080 -- " RENDER " --grid=sms-stride");
	assert_text(result, "verdict", "identical");
	assert_number(result, "run.reshaped", 3);
}
END_TEST

static struct result record_learning(const char *options)
{
	return sh(0, "rekern record --device cpu:a100,seed=1 -o t.rekern %s learning", options);
}

START_TEST(healthy_training_drifts_and_raises_no_alarm)
{
	double loss = last_loss(record_learning("").out, "Epoch 9 - loss:");
	struct result result = check(0, "", SEED_2 "learning");

	ck_assert_double_gt(fabs(last_loss(result.err, "Epoch 9 - loss:") / loss - 1), 0.001);
	assert_text(result, "verdict", "within-tolerance");
	assert_number(result, "steps.compared", 200);
	assert_number(result, "run.first_bit.step", 0);
	ck_assert_double_gt(json_real_value(at(result, "run.amplifier.gain")), 1);
	for (int seed = 3; seed < 8; seed++)
		sh(0, "rekern check t.rekern --device cpu:h100,seed=%d,fmad=off learning", seed);
	check(1, "", SEED_2 "--exact learning");
}
END_TEST

static const struct {
	const char *variables;
	const char *command;
	const char *kind;
} errors[] = {
	{"", SEED_2 "learning-faulty", "values"},
	{"FAULT=parameter", SEED_2 "learning", "input"},
	{"FAULT=upload", SEED_2 "learning", "input"},
	{"FAULT=kernel", SEED_2 "learning", "sequence"},
};

START_TEST(a_small_error_is_found_within_the_drift)
{
	struct result result;

	record_learning("");
	result = check(1, errors[_i].variables, errors[_i].command);
	ck_assert_double_gt(json_real_value(at(result, "run.drift")), 0.001);
	assert_number(result, "first_divergence.step", 150);
	assert_text(result, "first_divergence.kind", errors[_i].kind);
	assert_has(text_at(result, "first_divergence.after_output"), "Epoch 6 - loss: ");
}
END_TEST

/* The host could have changed this kernel's memory while it ran, so no rerun can stand for it. */
START_TEST(drift_that_cannot_be_rerun_is_inconclusive)
{
	sh(0, "rekern record --device cpu:a100,seed=1 -o t.rekern two-ways polling");
	assert_has(text_at(check(125, "", SEED_2 "two-ways polling"), "gaps.0.text"),
		   "the reference's code cannot run on this run's inputs");
}
END_TEST

START_TEST(measured_noise_is_allowed_for)
{
	record_learning("--level summary");
	check(125, "", "--device cpu:seed=99 learning");
	assert_has(record_learning("--level summary --runs 8").err, "in 8 runs, 200 steps varied");
	ck_assert_str_eq(sh(0, "ls").out, "t.check.rekern\nt.rekern\n");
	assert_text(check(0, "", "--device cpu:seed=99 learning"), "verdict", "within-tolerance");
}
END_TEST

START_TEST(other_data_is_no_noise)
{
	assert_has(
		sh(0, "KEY_IS_A_SEED=1 rekern record --device cpu -o t.rekern --runs 3 entropy key")
			.err,
		"The program did not repeat");
	check(1, "KEY_IS_A_SEED=1", "entropy key");
}
END_TEST

START_TEST(a_file_that_changed_does_not_make_feedback_a_fault)
{
	sh(0, "echo 1 >title; rekern record --device cpu:seed=1 -o t.rekern sh -c 'cat title; "
	      "two-ways feedback'");
	assert_text(check(0, "echo 2 >title;", SEED_2 "-- sh -c 'cat title; two-ways feedback'"),
		    "changed_inputs.0.path", "title");
}
END_TEST

START_TEST(a_summary_says_how_to_get_the_data)
{
	char command[512];
	struct result result;

	sh(0, "rekern record --device cpu -o t.rekern --level summary learning");
	result = check(125, "", "learning-faulty");
	assert_number(result, "gaps.0.step", 150);
	snprintf(command, sizeof command, "%s", text_at(result, "run.next_command"));
	assert_has(command, "--level full --steps 150:166");
	assert_has(replay(128, "--device cpu").err, "--level full");
	sh(0, "%s", command);
	result = sh(1, "rekern check full.rekern --device cpu --json learning-faulty");
	assert_number(result, "first_divergence.step", 150);
	assert_number(result, "first_divergence.mismatches", 24);
}
END_TEST

START_TEST(check_stops_where_the_reference_ends)
{
	sh(0, "rekern record --device cpu -o t.rekern --level %s --stop-after 30 two-ways endless",
	   levels[_i]);
	assert_text(check(0, "", "-o own.rekern two-ways endless"), "verdict", "identical");
	assert_number(sh(0, "rekern verify own.rekern >&2 && rekern show own.rekern --json"),
		      "steps", 30);
	sh(0, "rekern record --device cpu -o short.rekern --stop-after 20 two-ways endless");
	assert_has(sh(125, "rekern diff t.rekern short.rekern").out,
		   "10 steps before the reference's");
	sh(0, "rekern diff short.rekern t.rekern");
}
END_TEST

START_TEST(threads_raise_no_alarm_wherever_they_are_stopped)
{
	record("plumbing threads");
	assert_text(check(0, "", "plumbing threads"), "verdict", "identical");
	sh(0, "rekern record --device cpu -o t.rekern --stop-after 25 plumbing threads");
	sh(0, "for i in 1 2 3 4 5; do rekern check t.rekern --device cpu plumbing threads;"
	      "case $? in 0 | 125) ;; *) exit 1 ;; esac; done");
}
END_TEST

START_TEST(gaps_are_never_the_same)
{
	record("plumbing nccl");
	assert_has(text_at(check(125, "", "plumbing nccl"), "gaps.0.text"), "NCCL");
	check(0, "", "--allow-gaps plumbing nccl");
	record("plumbing simple");
	check(1, "", "--allow-gaps plumbing texture");
	check(125, "", "--allow-gaps true");
}
END_TEST

START_TEST(a_recorded_command_runs_only_when_asked)
{
	record("sh -c 'touch ran; plumbing simple'");
	assert_has(check(128, "rm ran;", "").err, "-- sh -c 'touch ran; plumbing simple'");
	assert_has(sh(128, "echo n | script -qec 'rekern check t.rekern' /dev/null").out,
		   "Run it here?");
	sh(0, "test ! -e ran && echo y | script -qec 'rekern check t.rekern' /dev/null && test -e "
	      "ran");
	assert_has(check(128, "", "-o t.rekern true").err, "would replace the reference");
}
END_TEST

void add_checking(SRunner *runner)
{
	TCase *tests = new_suite(runner, "checking");

	add_long_test(tests, the_unseeded_renderer_repeats_20_times);
	ADD_ROWS(tests, a_file_at_100_times_the_scale_is_named, levels);
	tcase_add_test(tests, a_changed_file_with_the_same_data_is_only_context);
	tcase_add_test(tests, another_home_or_folder_is_no_difference);
	add_long_test(tests, a_grid_from_the_sm_count_is_named);
	tcase_add_test(tests, another_grid_with_a_stride_loop_is_no_alarm);
	tcase_add_test(tests, healthy_training_drifts_and_raises_no_alarm);
	ADD_ROWS(tests, a_small_error_is_found_within_the_drift, errors);
	tcase_add_test(tests, drift_that_cannot_be_rerun_is_inconclusive);
	tcase_add_test(tests, measured_noise_is_allowed_for);
	tcase_add_test(tests, other_data_is_no_noise);
	tcase_add_test(tests, a_file_that_changed_does_not_make_feedback_a_fault);
	tcase_add_test(tests, a_summary_says_how_to_get_the_data);
	ADD_ROWS(tests, check_stops_where_the_reference_ends, levels);
	tcase_add_test(tests, threads_raise_no_alarm_wherever_they_are_stopped);
	tcase_add_test(tests, gaps_are_never_the_same);
	tcase_add_test(tests, a_recorded_command_runs_only_when_asked);
}
