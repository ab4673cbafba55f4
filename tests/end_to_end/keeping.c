/* What bounds the size of a trace: --max-size, --last, and storing only what has changed. */
#include "tests/support/steps.h"

#include "job/news.h"

#include <sys/stat.h>

#define ON_SMALL_DISK "LD_PRELOAD=$BUILD/tests/programs/faults.so FAULTS_FREE_BYTES"
#define RECORD "rekern record --device cpu -o t.rekern "

static const char *const kinds[] = {"kernels", "ops"};

static uint64_t size_of(const char *path)
{
	struct stat file;

	ck_assert_msg(stat(path, &file) == 0, "there is no %s", path);
	return file.st_size;
}

static void assert_steps(const char *path, uint64_t first, uint64_t end)
{
	struct whole_steps steps = check_steps(path);

	ck_assert_uint_eq(steps.first, first);
	ck_assert_uint_eq(steps.end, end);
	ck_assert(steps.count == end - first && steps.is_complete && !steps.gaps);
}

START_TEST(recording_stops_at_its_limit_and_the_program_goes_on)
{
	struct result r =
		sh(0, RECORD "--max-size 1MiB -- " STEPPER " %s -n 30 -s 100000", kinds[_i]);
	struct whole_steps steps = check_steps("t.rekern");

	ck_assert_str_eq(r.out, "made 30 steps\n");
	assert_has(r.err, "the trace has reached 1 MiB, which is its --max-size");
	ck_assert(steps.is_complete && steps.count == 10 && steps.gaps == 1);
	assert_has(sh(0, "rekern verify t.rekern").out,
		   "It has 1 gap. The last: recording stopped");
	assert_number(sh(0, "rekern verify t.rekern --json"), "gaps", 1);
	ck_assert_uint_le(size_of("t.rekern"), RK_MIB + 8 * RK_KIB);
	check(125, "", rk_path_of("-- " STEPPER " %s -n 30 -s 100000", kinds[_i]).text);
	check(0, "", rk_path_of("--allow-gaps -- " STEPPER " %s -n 30 -s 100000", kinds[_i]).text);
	sh(128, RECORD "--strict --max-size 1MiB -- " STEPPER " %s -n 30 -s 100000", kinds[_i]);
}
END_TEST

START_TEST(the_processes_of_a_job_share_the_limit)
{
	sh(0, RECORD "--max-size 1.5 -- sh -c 'for i in 1 2; do " STEPPER
		     " ops -n 10 -s 100000; done'");
	ck_assert_uint_eq(check_steps("t.process0.rekern").count, 10);
	ck_assert_uint_eq(check_steps("t.process1.rekern").count, 4);
}
END_TEST

START_TEST(by_default_half_of_the_disk_stays_free)
{
	struct result r =
		sh(0, "export " ON_SMALL_DISK "=16777216; " RECORD "-- " STEPPER
		      " ops -n 30 -s 1000000; " STEPPER " ops -n 30 -s 1000000 -o solo.rekern");

	assert_has(r.err,
		   "the trace has reached 8 MiB, which is half of what was free on its disk");
	assert_has(r.err, "solo.rekern lacks the last steps");
	ck_assert_uint_eq(check_steps("t.rekern").count, 8);
	ck_assert_uint_eq(check_steps("solo.rekern").count, 8);
	ck_assert_uint_eq(check_steps("solo.rekern").gaps, 1);
}
END_TEST

/* 10 steps and 10 MiB a second, after a first step of 100 MiB. */
static const struct {
	struct rk_growth goal;
	const char *text;
} projections[] = {
	{{0, 0, 100 * RK_GIB}, "projected size: 35.2 GiB after an hour, at 1 MiB a step"},
	{{0, 1001, 100 * RK_GIB}, "projected size: 1.1 GiB at the end, at 1 MiB a step"},
	{{61, 1001, 100 * RK_GIB}, "projected size: 700 MiB at the end, at 1 MiB a step"},
	{{0, 0, 6 * RK_GIB},
	 "projected size: 35.2 GiB after an hour, at 1 MiB a step. Recording ends at 6 GiB, in "
	 "about 10 minutes; see --last, --stop-after and --max-size"},
};

START_TEST(a_size_is_projected_from_the_growth_after_the_first_step)
{
	struct rk_growth first = {1, 1, 100 * RK_MIB};
	struct rk_growth goal = projections[_i].goal;
	struct rk_error text;

	ck_assert(!rk_project_size(&text, first, (struct rk_growth){2, 11, 110 * RK_MIB}, goal));
	ck_assert(rk_project_size(&text, first, (struct rk_growth){7, 61, 160 * RK_MIB}, goal));
	ck_assert_str_eq(text.message, projections[_i].text);
}
END_TEST

/* The program waits in the middle until rekern has spoken. */
START_TEST(the_projection_comes_while_the_program_runs)
{
	sh(0, RECORD "--max-size 10 -- sh -c '" STEPPER " ops -n 1 -s 100000; i=0;"
		     "until grep -q projected log || [ $((i += 1)) = 80 ]; do " STEPPER
		     " ops -s 25000; sleep 0.02; done' 2>log;"
		     "head -n 1 log | grep 'projected size: .* after an hour'");
}
END_TEST

START_TEST(the_last_steps_are_kept)
{
	struct result r =
		sh(139, RECORD "--last 7 -- " STEPPER " %s -n 99 -s 70000 -x 52", kinds[_i]);
	uint64_t running = _i;

	assert_has(r.err, "--last has kept the last 7");
	assert_steps("t.rekern", 45 + running, 52);
	ck_assert_str_eq(sh(0, "ls").out, "t.rekern\n");
	ck_assert_uint_lt(size_of("t.rekern"), 9 * 70000);
	sh(0, RECORD "--last 7 -- " STEPPER " %s -n 20", kinds[_i]);
	assert_number(check(0, "", rk_path_of("-- " STEPPER " %s -n 20", kinds[_i]).text),
		      "steps.compared", 7);
	assert_number(check(1, "", rk_path_of("-- " STEPPER " %s -n 20 -w 15", kinds[_i]).text),
		      "first_divergence.step", 15);
	sh(0, RECORD "--last 7 -- " STEPPER " %s -n 7", kinds[_i]);
	assert_steps("t.rekern", 0, 7);
}
END_TEST

/* Without rotation it would take 30 times the limit. */
START_TEST(only_two_segments_count_against_the_limit)
{
	sh(0, RECORD "--last 3 --max-size 1 --strict -- " STEPPER " %s -n 300 -s 100000",
	   kinds[_i]);
	assert_steps("t.rekern", 297, 300);
}
END_TEST

START_TEST(last_steps_that_do_not_fit_are_not_taken_for_the_end)
{
	struct result r =
		sh(139, RECORD "--last 3 --max-size 0.5 -- " STEPPER " ops -n 30 -s 100000 -x 20");

	assert_has(r.err, "keep less by a smaller --last");
	assert_has(r.err, "kept the last 3 before the recording ended");
	assert_has(r.err, "killed (Segmentation fault) after the recording had ended");
}
END_TEST

START_TEST(each_segment_stands_alone)
{
	sh(137, RECORD "--last 5 -- sh -c '" STEPPER " kernels -n 23; kill -9 $PPID'");
	assert_has(sh(125, "rekern verify t.rekern.partial").out, "It has 8 finished steps");
	sh(0, "rekern verify t.rekern --recover -o both && mv t.rekern.partial.earlier earlier");
	ck_assert_uint_eq(check_steps("both").first, 15);
	assert_has(sh(125, "rekern replay earlier --device cpu").out, "5 of 5 steps");
	assert_has(sh(125, "rekern replay t.rekern.partial --device cpu").out, "3 of 3 steps");
}
END_TEST

static const char *const nan_runs[] = {
	"-- " STEPPER " kernels",
	"-- " STEPPER " ops",
	"--level summary -- " STEPPER " kernels",
	"--level summary -- " STEPPER " ops",
};

START_TEST(the_steps_up_to_the_first_nan_are_kept_too)
{
	struct result r = sh(0, RECORD "--last 4 %s -n 30 -s 70000 -N 9", nan_runs[_i]);

	assert_has(r.err, "step 9 wrote the first NaN. t.nan.rekern ends with it");
	assert_has(sh(0, "rekern verify t.nan.rekern").out,
		   "4 finished steps, and ended after step 9");
	assert_has(sh(0, "rekern show t.nan.rekern --step 9").out, "17500 NaN");
	assert_has(sh(0, "rekern verify t.rekern --json").out, "\"finished_steps\": 4");
	ck_assert_ptr_null(strstr(sh(0, "rekern show t.rekern --json").out, ".partial"));
	r = sh(0, RECORD "--last 4 %s -n 30 -s 70000 && ls", nan_runs[_i]);
	ck_assert_str_eq(r.out, "made 30 steps\nt.rekern\n");
}
END_TEST

/* An op may begin in one segment and end in the next, or in none that is kept. */
START_TEST(threads_and_nested_ops_keep_their_last_steps)
{
	struct result r;

	sh(0, RECORD "--last 20 --strict -- " STEPPER " %s -n 100 -t 3 -e", kinds[_i]);
	r = sh(0, "rekern verify t.rekern --json");
	assert_number(r, "finished_steps", 20);
	ck_assert_uint_eq(json_array_size(at(r, "running")), 0);
	assert_has(sh(0, "rekern explain t.rekern").out, "no finding");
}
END_TEST

static const char *const refusals[][2] = {
	{"--last 0", "--last takes a number of steps above 0"},
	{"--last many", "--last takes a whole number"},
	{"--last 5 --runs 2", "--last does not go with --runs"},
	{"--last 5 --level timing", "--last does not go with --level timing"},
	{"--max-size 0", "--max-size takes a size above 0"},
	{"--max-size -1G", "--max-size takes a size above 0"},
	{"--max-size 5XB", "such as 500MB or 20GB, not '5XB'"},
	{"--max-size nan", "--max-size takes a size above 0"},
	{"--max-size 0.0001", "the trace has reached 100 bytes"},
};

START_TEST(bad_bounds_are_refused)
{
	assert_has(sh(128, RECORD "%s -- " STEPPER " ops", refusals[_i][0]).err, refusals[_i][1]);
}
END_TEST

/* tests/bench/size.sh does the same with a buffer of 1 GB. */
START_TEST(a_step_costs_what_it_changes)
{
	uint64_t before;

	sh(0, RECORD "-- " STEPPER " %s -n 2 -s 20000000 -c 1000000", kinds[_i]);
	before = size_of("t.rekern");
	sh(0, RECORD "-- " STEPPER " %s -n 3 -s 20000000 -c 1000000", kinds[_i]);
	ck_assert_uint_le(size_of("t.rekern") - before, 1200000);
}
END_TEST

/* Its results are more than is held in memory, and its steps more than show reads at once. */
START_TEST(large_buffers_give_the_results_of_small_ones)
{
	struct result r;

	sh(0, RECORD "-- " STEPPER " %s -n 1 -s 48000000", kinds[_i]);
	r = check(1, "", rk_path_of("-- " STEPPER " %s -n 1 -s 48000000 -w 0", kinds[_i]).text);
	assert_number(r, "first_divergence.index", 0);
	/* A value that is doubled passes if it is tiny: one in 60,000 is. */
	ck_assert_double_eq_tol(number_at(r, "first_divergence.mismatches"), 12000000 - 150, 150);
	assert_has(sh(0, "rekern show t.rekern --step 0").out, " in a sample\n");
	ck_assert_ptr_null(strstr(sh(0, "rekern show t.rekern --step 0 --all").out, "sample"));
}
END_TEST

void add_keeping(SRunner *runner)
{
	TCase *tests = new_suite(runner, "keeping");

	ADD_ROWS(tests, recording_stops_at_its_limit_and_the_program_goes_on, kinds);
	tcase_add_test(tests, the_processes_of_a_job_share_the_limit);
	tcase_add_test(tests, by_default_half_of_the_disk_stays_free);
	ADD_ROWS(tests, a_size_is_projected_from_the_growth_after_the_first_step, projections);
	tcase_add_test(tests, the_projection_comes_while_the_program_runs);
	ADD_ROWS(tests, the_last_steps_are_kept, kinds);
	ADD_ROWS(tests, only_two_segments_count_against_the_limit, kinds);
	tcase_add_test(tests, last_steps_that_do_not_fit_are_not_taken_for_the_end);
	tcase_add_test(tests, each_segment_stands_alone);
	ADD_ROWS(tests, the_steps_up_to_the_first_nan_are_kept_too, nan_runs);
	ADD_ROWS(tests, threads_and_nested_ops_keep_their_last_steps, kinds);
	ADD_ROWS(tests, bad_bounds_are_refused, refusals);
	ADD_ROWS(tests, a_step_costs_what_it_changes, kinds);
	ADD_ROWS(tests, large_buffers_give_the_results_of_small_ones, kinds);
}
