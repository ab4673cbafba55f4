/* `rekern speed` on traces: made-up timelines with known answers, and a real program. */
#include "tests/speed/conditions.h"

#include "speed/readings.h"
#include "speed/shares.h"
#include "speed/study.h"

#include <math.h>

#define MS 1e-3
#define THREAD 7

/* Writes a timeline as a program with one stream would. */
struct script {
	struct rk_timeline *timeline;
	uint64_t seed;
	double host; /* where each of the two has got to */
	double device;
};

static double with_noise(struct script *s, double seconds)
{
	return seconds * (1 + 0.02 * ((double)(rk_mix(1, s->seed++) >> 11) * 0x1p-52 - 1));
}

static void add(struct script *s, struct rk_activity activity)
{
	activity.called = s->host;
	activity.thread = THREAD;
	ck_assert(rk_vec_push(&s->timeline->activities, activity));
}

static void launch(struct script *s, const char *name, double seconds, uint64_t threads)
{
	double start = fmax(s->host, s->device);

	s->device = start + with_noise(s, seconds);
	add(s, (struct rk_activity){RK_ACTIVITY_KERNEL, name, .start = start,
				    .seconds = s->device - start, threads, threads});
	s->host += 1e-6;
}

static void synchronize(struct script *s)
{
	double seconds = fmax(s->device - s->host, 0);

	add(s, (struct rk_activity){RK_ACTIVITY_WAIT, "cuCtxSynchronize", .host_seconds = seconds});
	s->host += seconds;
}

struct program {
	unsigned iterations;
	unsigned layers;
	double layer_seconds;
	uint64_t layer_threads;
	double input_seconds; /* on the host */
	bool runs_ahead;      /* it never waits */
	unsigned slow_from;   /* the iteration from which the input takes 2 ms more; or 0 */
};

static const struct program usual = {100, 4, 1 * MS, 1000, 1 * MS};

static void play(struct rk_studied_run *run, struct program p, uint64_t seed)
{
	struct script s = {&run->timed.timeline, seed << 32};

	launch(&s, "initialize", 50 * MS, 1);
	synchronize(&s);
	for (unsigned i = 0; i < p.iterations; i++) {
		s.host += with_noise(&s, p.input_seconds +
						 (p.slow_from && i >= p.slow_from ? 2 * MS : 0));
		launch(&s, "embed", 2 * MS, 10);
		for (unsigned layer = 0; layer < p.layers; layer++)
			launch(&s, "layer", p.layer_seconds, p.layer_threads);
		launch(&s, "update", 3 * MS, 10);
		if (!p.runs_ahead)
			synchronize(&s);
	}
}

static struct rk_study study_of(const struct program *programs, size_t count)
{
	struct rk_study study = {.run_count = count};
	struct rk_error err;

	for (size_t i = 0; i < count; i++)
		play(&study.runs[i], programs[i], i);
	assert_ok(rk_study_timelines(&study, &err), err);
	return study;
}

static double seconds_of_part(const struct rk_budget *budget, const char *name)
{
	RK_EACH(part, &budget->parts)
		if (rk_streq(part->name, name))
			return part->seconds.value;
	return 0;
}

START_TEST(an_iteration_is_the_sum_of_its_parts)
{
	struct rk_study study = study_of(&usual, 1);
	const struct rk_studied_run *run = &study.runs[0];

	ck_assert_int_eq(study.verdict, RK_SPEED_SAME);
	ck_assert_str_eq(run->timed.iterations.anchor, "embed");
	ck_assert_uint_eq(rk_iteration_count(&run->timed.iterations), 99);
	ck_assert_double_eq_tol(run->budget.seconds.value, 10 * MS, 0.05 * MS);
	ck_assert_str_eq(run->budget.parts.items[0].name, "layer");
	ck_assert_double_eq_tol(run->budget.parts.items[0].launches, 4, 1e-9);
	ck_assert_double_eq_tol(seconds_of_part(&run->budget, "layer"), 4 * MS, 0.02 * MS);
	ck_assert_double_eq_tol(seconds_of_part(&run->budget, "host code"), 1 * MS, 0.02 * MS);
	ck_assert_str_eq(run->host.list.items[0].kind, "device-bound");
	rk_study_free(&study);
}
END_TEST

START_TEST(a_host_that_runs_ahead_does_not_set_the_pace)
{
	struct program program = usual;
	struct rk_study study;

	program.runs_ahead = true;
	study = study_of(&program, 1);
	ck_assert_double_eq_tol(study.runs[0].budget.seconds.value, 9 * MS, 0.05 * MS);
	ck_assert_double_lt(seconds_of_part(&study.runs[0].budget, "host code"), 1e-9);
	rk_study_free(&study);
}
END_TEST

static const struct {
	double input_seconds;
	unsigned percent; /* of a core */
	const char *kind;
} cores[] = {
	{1 * MS, 100, "spinning"},
	{1 * MS, 20, "device-bound"},
	{50 * MS, 100, "cpu-bound"},
	{50 * MS, 20, "host-bound"},
};

START_TEST(a_full_core_is_a_bottleneck_only_if_it_does_not_wait)
{
	struct rk_study study = {.run_count = 1};
	struct program program = usual;
	struct rk_samples samples = {0};
	struct rk_error err;

	for (uint64_t time = TENTH; time <= 100 * TENTH; time += TENTH) {
		struct rk_sample host = {time, TENTH, RK_OF_HOST};
		struct rk_sample thread = {time, TENTH, RK_OF_THREAD, THREAD};

		rk_sample_set(&host, RK_HOST_CPU_TIME, cores[_i].percent * 1000);
		rk_sample_set(&thread, RK_HOST_CPU_TIME, cores[_i].percent * 1000);
		ck_assert(rk_samples_add(&samples, &host) && rk_samples_add(&samples, &thread));
	}
	assert_ok(rk_readings_of(&study.runs[0].readings, &samples, &err), err);
	program.input_seconds = cores[_i].input_seconds;
	play(&study.runs[0], program, 0);
	assert_ok(rk_study_timelines(&study, &err), err);
	ck_assert_str_eq(study.runs[0].host.list.items[0].kind, cores[_i].kind);
	rk_study_free(&study);
}
END_TEST

START_TEST(work_side_by_side_is_counted_once)
{
	struct rk_activity activities[] = {
		{RK_ACTIVITY_KERNEL, "a", .start = 0, .seconds = 4},
		{RK_ACTIVITY_COPY, "b", .start = 2, .seconds = 4},
		{RK_ACTIVITY_WAIT, "c", .called = 1, .host_seconds = 6},
		{RK_ACTIVITY_WAIT, "d", .called = 5, .host_seconds = 2},
	};
	double *shares = rk_deal_time(&(struct rk_timeline){{activities, RK_COUNT(activities)}});

	ck_assert_double_eq(shares[0], 3);
	ck_assert_double_eq(shares[1], 3);
	ck_assert_double_eq(shares[2], 0.5);
	ck_assert_double_eq(shares[3], 0.5);
	free(shares);
}
END_TEST

/* One copy lasts through all the kernels, each of which runs 50 calls after its own. */
START_TEST(a_long_run_is_dealt_out_as_a_short_one_is)
{
	enum {
		KERNELS = 20000
	};
	static struct rk_activity activities[1 + KERNELS] = {
		{RK_ACTIVITY_COPY, "a", .start = 50, .seconds = KERNELS}};
	size_t halves = 0;
	double *shares;

	for (int i = 0; i < KERNELS; i++)
		activities[1 + i] = (struct rk_activity){RK_ACTIVITY_KERNEL, "b", .called = i,
							 .start = i + 50, .seconds = 1};
	shares = rk_deal_time(&(struct rk_timeline){{activities, RK_COUNT(activities)}});
	for (int i = 0; i < KERNELS; i++)
		halves += shares[1 + i] == 0.5;
	ck_assert_uint_eq(halves, KERNELS);
	ck_assert_double_eq(shares[0], 0.5 * KERNELS);
	free(shares);
}
END_TEST

START_TEST(a_drop_names_the_part_that_grew)
{
	struct program program = usual;
	struct rk_study study;
	const struct rk_pace *pace = &study.runs[0].pace;
	size_t last;

	program.slow_from = 60;
	study = study_of(&program, 1);
	last = pace->drift.episodes.count - 1;
	ck_assert_int_eq(study.verdict, RK_SPEED_DRIFTING);
	ck_assert_int_eq(pace->drift.episodes.items[last].kind, RK_DROP);
	ck_assert_uint_eq(pace->drift.episodes.items[last].first, 59);
	assert_has(pace->circumstances[last].changes.list.items[0].text.text, "host code takes");
	rk_study_free(&study);
}
END_TEST

static const struct {
	struct program second;
	enum rk_speed_verdict verdict;
	const char *culprit;
	enum rk_reason reason;
	double lost;
} changes[] = {
	{{100, 4, 1 * MS, 1000, 1 * MS}, RK_SPEED_SAME},
	{{100, 4, 0.5 * MS, 1000, 1 * MS}, RK_SPEED_FASTER},
	{{100, 4, 3 * MS, 1000, 1 * MS}, RK_SPEED_SLOWER, "layer", RK_SAME_WORK, 8 * MS},
	{{100, 12, 1 * MS, 1000, 1 * MS}, RK_SPEED_SLOWER, "layer", RK_MORE_WORK, 8 * MS},
	{{100, 4, 2 * MS, 2000, 1 * MS}, RK_SPEED_SLOWER, "layer", RK_MORE_WORK, 4 * MS},
	{{100, 8, 3 * MS, 1000, 1 * MS}, RK_SPEED_SLOWER, "layer", RK_MORE_AND_SLOWER, 20 * MS},
	{{100, 4, 1 * MS, 1000, 6 * MS}, RK_SPEED_SLOWER, "host code", RK_NO_WORK, 5 * MS},
	{{300, 4, 1 * MS, 1000, 1 * MS}, RK_SPEED_SLOWER, "layer", RK_MORE_WORK, 800 * MS},
	{{300, 4, 0.5 * MS, 1000, 1 * MS}, RK_SPEED_SLOWER, "update", RK_MORE_WORK, 600 * MS},
};

START_TEST(a_difference_is_split_among_the_parts)
{
	struct rk_study study = study_of((struct program[]){usual, changes[_i].second}, 2);
	const struct rk_shift *first = &study.split.shifts.items[0];
	double sum = 0;

	ck_assert_int_eq(study.verdict, changes[_i].verdict);
	RK_EACH(shift, &study.split.shifts)
		sum += shift->lost.value;
	ck_assert_double_eq_tol(sum, study.split.lost.value, 1e-6);
	if (changes[_i].culprit) {
		ck_assert_str_eq(first->before.name, changes[_i].culprit);
		ck_assert_int_eq(first->reason, changes[_i].reason);
		ck_assert_double_eq_tol(first->lost.value, changes[_i].lost,
					0.01 * changes[_i].lost);
	}
	rk_study_free(&study);
}
END_TEST

/* An inner loop that fills each iteration, so that its kernel is as good an anchor as any. */
START_TEST(two_runs_are_cut_at_the_same_loop)
{
	struct rk_study study =
		study_of((struct program[]){{25, 100, 1 * MS, 1000}, {40, 100, 1 * MS, 1000}}, 2);

	ck_assert_str_eq(study.runs[0].timed.iterations.anchor, "embed");
	ck_assert_str_eq(study.runs[1].timed.iterations.anchor, "embed");
	ck_assert_double_eq_tol(study.iteration_ratio, 1, 0.01);
	rk_study_free(&study);
}
END_TEST

START_TEST(a_loop_does_not_stand_for_the_work_after_it)
{
	struct rk_study study = {.run_count = 2};
	struct rk_error err;

	for (int i = 0; i < 2; i++) {
		struct script s = {&study.runs[i].timed.timeline};

		for (int round = 0; round < 50; round++)
			launch(&s, "prepare", 1 * MS, 1);
		launch(&s, "solve", i ? 1000 * MS : 100 * MS, 1);
	}
	assert_ok(rk_study_timelines(&study, &err), err);
	ck_assert_int_eq(study.verdict, RK_SPEED_SLOWER);
	ck_assert_str_eq(study.split.shifts.items[0].before.name, "solve");
	rk_study_free(&study);
}
END_TEST

/* Of 200 intervals at 95%, more than 20 miss about once in a thousand times. */
START_TEST(intervals_hold_the_truth)
{
	unsigned misses = 0;

	for (uint64_t seed = 0; seed < 200; seed++) {
		struct rk_study study = {.run_count = 2};
		struct rk_error err;

		play(&study.runs[0], usual, 2 * seed);
		play(&study.runs[1], changes[2].second, 2 * seed + 1);
		assert_ok(rk_study_timelines(&study, &err), err);
		misses += study.split.lost.low > 8 * MS || study.split.lost.high < 8 * MS;
		ck_assert_double_lt(study.split.lost.high - study.split.lost.low, 0.1 * MS);
		rk_study_free(&study);
	}
	ck_assert_uint_le(misses, 20);
}
END_TEST

START_TEST(the_emulator_is_never_held_against_a_gpu)
{
	struct rk_study study = {.run_count = 2};
	struct rk_error err;

	play(&study.runs[0], usual, 0);
	play(&study.runs[1], usual, 1);
	study.runs[1].timed.timeline.device.emulated = true;
	ck_assert_int_lt(rk_study_timelines(&study, &err), 0);
	assert_has(err.message, "the second trace is from the CPU device");
	rk_study_free(&study);
}
END_TEST

/* A program */

static void time_loop(const char *name, const char *change)
{
	sh(0, "rekern record --level timing --device cpu:timer=instructions -o %s -- loop %s", name,
	   change);
}

static const struct {
	const char *change;
	const char *reason;
	const char *text;
} loops[] = {
	{"slow", "same-work", "the same work takes"},
	{"more", "more-work", "3 times the launches"},
	{"wide", "more-work", "3 times the threads"},
};

START_TEST(the_kernel_that_lost_time_comes_first)
{
	struct result result;

	time_loop("a.rekern", "");
	time_loop("b.rekern", loops[_i].change);
	result = sh(1, "rekern speed a.rekern b.rekern --json");
	assert_text(result, "verdict", "slower");
	ck_assert_uint_eq(json_array_size(at(result, "culprits")), 1);
	assert_has(text_at(result, "culprits.0.name"), "backward");
	ck_assert_double_eq_tol(json_number_value(at(result, "culprits.0.ratio")), 3, 0.3);
	assert_text(result, "culprits.0.reason", loops[_i].reason);
	result = sh(1, "rekern speed a.rekern b.rekern");
	assert_has(result.out, loops[_i].text);
	assert_has(result.out, "the same work, in the same time");
	assert_text(sh(0, "rekern speed b.rekern a.rekern --json"), "verdict", "faster");
}
END_TEST

START_TEST(one_run_shows_its_drift)
{
	struct result result;

	time_loop("t.rekern", "");
	result = sh(0, "rekern speed t.rekern");
	assert_has(result.out, "the emulator's own times");
	assert_has(result.out, "3 kernels with 6144 threads");
	assert_has(result.out, "had no machine code for sm_80");
	time_loop("t.rekern", "late");
	assert_has(sh(1, "rekern speed t.rekern").out, "backward takes");
}
END_TEST

START_TEST(other_levels_have_no_times)
{
	record("loop");
	assert_has(sh(128, "rekern speed t.rekern").err, "--level timing");
	assert_has(sh(128, "rekern speed").err, "--log");
	assert_has(sh(128, "rekern speed t.rekern --field x").err, "--log");
}
END_TEST

START_TEST(reports_have_the_study_and_its_plots)
{
	time_loop("a.rekern", "");
	time_loop("b.rekern", "slow");
	sh(0, "rekern report a.rekern b.rekern -o issue.md -o page.html");
	assert_has(sh(0, "cat issue.md").out, "backward loses the most");
	assert_has(sh(128, "rekern report a.rekern -o repro.zip").err, "attach the trace");
	if (system("command -v chromium-headless-shell >/dev/null") != 0)
		skip("it needs Chromium, which './dev setup --all' installs");
	assert_has(sh(0,
		      "chromium-headless-shell --no-sandbox --disable-gpu --user-data-dir=profile "
		      "--disable-background-networking --host-resolver-rules='MAP * ~NOTFOUND' "
		      "--dump-dom file://$PWD/page.html | grep -o '<h2>[^<]*'")
			   .out,
		   "<h2>Iterations a second");
}
END_TEST

void add_profiles(SRunner *runner)
{
	TCase *tests = new_suite(runner, "profiles");

	tcase_add_test(tests, an_iteration_is_the_sum_of_its_parts);
	tcase_add_test(tests, a_host_that_runs_ahead_does_not_set_the_pace);
	ADD_ROWS(tests, a_full_core_is_a_bottleneck_only_if_it_does_not_wait, cores);
	tcase_add_test(tests, work_side_by_side_is_counted_once);
	tcase_add_test(tests, a_long_run_is_dealt_out_as_a_short_one_is);
	tcase_add_test(tests, a_drop_names_the_part_that_grew);
	ADD_ROWS(tests, a_difference_is_split_among_the_parts, changes);
	tcase_add_test(tests, two_runs_are_cut_at_the_same_loop);
	tcase_add_test(tests, a_loop_does_not_stand_for_the_work_after_it);
	tcase_add_test(tests, intervals_hold_the_truth);
	tcase_add_test(tests, the_emulator_is_never_held_against_a_gpu);
	ADD_ROWS(tests, the_kernel_that_lost_time_comes_first, loops);
	tcase_add_test(tests, one_run_shows_its_drift);
	tcase_add_test(tests, other_levels_have_no_times);
	tcase_add_test(tests, reports_have_the_study_and_its_plots);
}
