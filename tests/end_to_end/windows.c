/*
 * Compares recordings that have kept different parts of a run. Every step of the program has the
 * same name, so only its number tells it from the others.
 */
#include "tests/support/steps.h"

static const char *const kinds[] = {"kernels", "ops"};

static void record_as(const char *name, const char *options, const char *kind, const char *words)
{
	sh(0, "rekern record --device cpu -o %s %s -- " STEPPER " %s %s", name, options, kind,
	   words);
}

static const struct {
	const char *options[2];
	const char *words[2];
	int status;
	unsigned compared;
	unsigned total;
	unsigned step; /* that diverges */
} pairs[] = {
	{{"--last 5", ""}, {"-n 20", "-n 20"}, 0, 5, 5},
	{{"--last 5", ""}, {"-n 20", "-n 20 -w 17"}, 1, 5, 5, 17},
	{{"", "--last 5"}, {"-n 20", "-n 20 -w 17"}, 1, 5, 20, 17},
	{{"", "--last 5"}, {"-n 20", "-n 20 -w 3"}, 125, 5, 20},
	{{"--last 5", "--last 5"}, {"-n 20", "-n 22"}, 125, 3, 5},
	{{"--last 5", "--last 5"}, {"-n 20", "-n 10"}, 125, 0, 5},
	{{"--last 5", "--last 5"}, {"-n 10", "-n 20"}, 125, 0, 5},
	{{"--last 5", ""}, {"-n 20", "-n 25"}, 125, 5, 5},
	{{"--steps 8:12", "--steps 6:"}, {"-n 20", "-n 20 -d 1e-7"}, 0, 4, 4},
	{{"--steps 6:", "--steps 8:12"}, {"-n 20", "-n 20"}, 125, 4, 14},
};

START_TEST(only_steps_that_both_have_kept_are_compared)
{
	const char *kind = kinds[_i % 2];
	unsigned row = _i / 2;
	struct result r;

	record_as("a", pairs[row].options[0], kind, pairs[row].words[0]);
	record_as("b", pairs[row].options[1], kind, pairs[row].words[1]);
	r = sh(pairs[row].status, "rekern diff a b --json");
	assert_number(r, "steps.compared", pairs[row].compared);
	assert_number(r, "steps.total", pairs[row].total);
	if (pairs[row].step)
		assert_number(r, "first_divergence.step", pairs[row].step);
}
END_TEST

START_TEST(a_step_that_repeats_its_wrong_values_is_not_called_the_same)
{
	const char *options = _i ? "--last 5 --level summary" : "--last 5";

	record_as("a", options, "kernels", "-r -n 20");
	record_as("b", options, "kernels", "-r -n 20 -d 1");
	record_as("c", options, "kernels", "-r -n 20 -d 1e-7");
	assert_has(sh(125, "rekern diff a b").out, "it changes nothing, but its buffers differ");
	sh(0, "rekern diff a c");
}
END_TEST

START_TEST(a_killed_recording_is_checked_where_it_starts)
{
	static const char check[] =
		"rekern check t.rekern.partial --allow-gaps --device cpu --json -- " STEPPER;

	sh(137,
	   "rekern record --device cpu -o t.rekern --last 4 -- sh -c '" STEPPER
	   " %s -n 22; kill -9 $PPID'",
	   kinds[_i]);
	assert_number(sh(0, "%s %s -n 22", check, kinds[_i]), "steps.compared", 6);
	assert_number(sh(1, "%s %s -n 22 -w 20", check, kinds[_i]), "first_divergence.step", 20);
}
END_TEST

#define TWO(first, second) "sh -c '" STEPPER " kernels " first ";" STEPPER " kernels " second "'"

START_TEST(each_process_is_checked_on_its_own_last_steps)
{
	sh(0, "rekern record --device cpu -o t.rekern --last 4 -- " TWO("-n 30", "-n 12"));
	assert_number(check(0, "", "-- " TWO("-n 30", "-n 12")), "steps.compared", 8);
	sh(0, "rekern record --device cpu -o t.rekern --last 4 -- " TWO("-n 12", "-n 30"));
	assert_number(check(1, "", "-- " TWO("-n 12", "-n 30 -w 28")), "first_divergence.step", 28);
}
END_TEST

START_TEST(the_nan_of_one_process_is_checked_against_that_process)
{
	struct result r;

	sh(0, "rekern record --device cpu -o t.rekern --last 4 -- " TWO("-n 12", "-n 12 -N 9"));
	r = sh(125, "rekern check t.process1.nan.rekern --device cpu --json -- " TWO("-n 12",
										     "-n 12 -N 9"));
	assert_number(r, "steps.compared", 4);
	sh(0, "rekern check t.process1.nan.rekern --device cpu -- " STEPPER " kernels -n 12 -N 9");
}
END_TEST

void add_windows(SRunner *runner)
{
	TCase *tests = new_suite(runner, "windows");

	tcase_add_loop_test(tests, only_steps_that_both_have_kept_are_compared, 0,
			    2 * RK_COUNT(pairs));
	tcase_add_loop_test(tests, a_step_that_repeats_its_wrong_values_is_not_called_the_same, 0,
			    2);
	ADD_ROWS(tests, a_killed_recording_is_checked_where_it_starts, kinds);
	tcase_add_test(tests, each_process_is_checked_on_its_own_last_steps);
	tcase_add_test(tests, the_nan_of_one_process_is_checked_against_that_process);
}
