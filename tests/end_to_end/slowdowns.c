/* `replay --time` and `bisect --slower-than`, on a device whose timer counts instructions. */
#include "tests/support/support.h"

#include "base/hash.h"
#include "bisect/timing.h"

#include <math.h>

#define DEVICE "--device cpu:timer=instructions "
#define PTX "$SOURCE/fixtures/slowing/laps.ptx"
/* At that confidence, 5 pairs of runs can decide. */
#define BISECT \
	"rekern bisect t.rekern --repo r --work work --slower-than 1.1 --confidence 80 " DEVICE
#define ENDS BISECT "--good c0 --bad main "
#define CODE " --code laps.ptx"
#define COMMAND " -- sh run"

static double real_at(struct result result, const char *path)
{
	return json_number_value(at(result, path));
}

/* Statistics */

#define SERIES 1000
#define PAIRS 100
#define THRESHOLD 1.1

static double uniform(uint64_t seed, uint64_t number)
{
	return ((double)(rk_mix(seed, number) >> 11) + 0.5) / 0x1p53;
}

/* Cauchy's, as a factor. Half of it lies within 3%, and some of it is far out. */
static double noise(uint64_t seed, uint64_t number)
{
	return exp(0.03 * tan(M_PI * (uniform(seed, number) - 0.5)));
}

static enum rk_speed_ruling rule_on_series(double ratio, uint64_t seed)
{
	enum rk_speed_ruling ruling = RK_UNDECIDED;
	double ratios[PAIRS];

	for (size_t i = 0; i < PAIRS && ruling == RK_UNDECIDED; i++) {
		ratios[i] = ratio * noise(seed, i);
		ruling = rk_rule_on_speed(rk_sequential_median(ratios, i + 1, 0.9), THRESHOLD);
	}
	return ruling;
}

/* Of a thousand series, at 90% confidence. */
static const struct {
	double ratio;
	enum rk_speed_ruling ruling;
	unsigned least;
	unsigned most;
} rulings[] = {
	{1.2, RK_SLOWER, 995, SERIES},
	{1.0, RK_NOT_SLOWER, 995, SERIES},
	{THRESHOLD, RK_SLOWER, 1, 50},
	{THRESHOLD, RK_NOT_SLOWER, 1, 50},
};

START_TEST(the_sequential_test_decides_and_keeps_its_error_rate)
{
	unsigned count = 0;

	for (uint64_t seed = 0; seed < SERIES; seed++)
		count += rule_on_series(rulings[_i].ratio, seed) == rulings[_i].ruling;
	ck_assert_uint_ge(count, rulings[_i].least);
	ck_assert_uint_le(count, rulings[_i].most);
}
END_TEST

START_TEST(intervals_come_from_the_right_ranks)
{
	double values[] = {7, 3, 11, 1, 9, 5, 2, 10, 4, 8, 6};
	struct rk_median median = rk_fixed_median(values, 11, 0.95);

	ck_assert(median.value == 6 && median.low == 2 && median.high == 10);
	ck_assert(rk_fixed_median(values, 6, 0.95).value == 3.5);
	ck_assert(rk_fixed_median(values, 6, 0.95).high == 6);
	ck_assert(isinf(rk_fixed_median(values, 5, 0.95).high));
	ck_assert_uint_eq(rk_sequential_minimum(0.99), 10);
	ck_assert(rk_sequential_median(values, 10, 0.99).high == 10);
	ck_assert(isinf(rk_sequential_median(values, 9, 0.99).high));
}
END_TEST

/* A machine that slows down all the time. The commit takes `ratio` times as long. */
struct machine {
	double ratio;
	unsigned runs;
	char order[8];
};

static int measure(struct rk_measurement *m, void *data, bool is_good, struct rk_error *err)
{
	struct machine *machine = data;

	if (machine->runs + 1 < sizeof machine->order)
		machine->order[machine->runs] = is_good ? 'g' : 'c';
	m->seconds = pow(1.02, machine->runs) * (is_good ? 1 : machine->ratio);
	machine->runs++;
	return 0;
}

START_TEST(pairs_take_turns_so_that_drift_is_no_slowdown)
{
	struct rk_bisect_options options = {
		.confidence = 0.99, .slower_than = THRESHOLD, .max_pairs = 30};
	struct machine machine = {_i ? THRESHOLD : 1};
	json_t *result = json_object();
	struct rk_slowdown slowdown;
	struct rk_error err;

	assert_ok(rk_time_in_pairs(result, &options, measure, &machine, &err), err);
	slowdown = rk_read_slowdown(result);
	ck_assert_str_eq(machine.order, "gccggcc");
	ck_assert_uint_eq(slowdown.pairs, _i ? 30 : 10);
	ck_assert_int_eq(rk_rule_on_speed(slowdown.ratio, THRESHOLD),
			 _i ? RK_UNDECIDED : RK_NOT_SLOWER);
	ck_assert_double_eq_tol(slowdown.ratio.value, machine.ratio, 1e-9);
	json_decref(result);
}
END_TEST

/* Replays */

/* A lap is 3 instructions, and each launch has 2 warps. `spin` leaves no laps for a repeat. */
START_TEST(each_repeat_starts_from_the_recorded_inputs)
{
	struct result result;

	record("laps " PTX " 3 10");
	result = replay(0, DEVICE "--time");
	assert_text(result, "verdict", "identical");
	assert_text(result, "times.kernels.0.name", "spin");
	assert_number(result, "times.kernels.0.launches", 3);
	assert_number(result, "times.timed", 6);
	ck_assert_double_eq_tol(real_at(result, "times.kernels.0.seconds"), 18000e-9, 100e-9);
	ck_assert(real_at(result, "times.low") == real_at(result, "times.high"));
	ck_assert_double_gt(real_at(result, "times.kernels.0.share"), 0.99);
	assert_number(replay(0, DEVICE "--time --steps 1:4"), "times.launches", 3);
	assert_text(replay(0, DEVICE "--time --ignore spin"), "times.kernels.0.name", "wind");
	ck_assert(json_is_null(at(replay(0, DEVICE "--time --repeat 5"), "times.low")));
	ck_assert(json_is_null(at(replay(0, DEVICE), "times")));
	assert_has(sh(128, "rekern replay t.rekern --repeat 3").err, "needs --time");
	assert_has(sh(128, "rekern replay t.rekern --time --repeat 0").err, "from 1 to");
}
END_TEST

START_TEST(the_count_is_the_same_on_any_number_of_cores)
{
	record("tile blend 256");
	sh(0, "for cores in 1 3; do REKERN_CPU_CORES=$cores rekern replay t.rekern " DEVICE
	      "--time --repeat 1 --json >$cores; done; cmp 1 3");
}
END_TEST

START_TEST(many_like_launches_are_sampled)
{
	struct result result;
	double one;

	record("laps " PTX " 128 1");
	one = real_at(replay(0, DEVICE "--time --steps :2"), "times.seconds");
	result = replay(0, DEVICE "--time --repeat 1");
	assert_number(result, "times.launches", 256);
	assert_number(result, "times.timed", 80);
	ck_assert_double_eq_tol(real_at(result, "times.seconds") / one, 128, 1e-6);
	result = sh(0, "rekern replay t.rekern --time --repeat 1 " DEVICE);
	assert_has(result.out, "From a sample: 80 of all 256");
	assert_has(result.out, "the emulator's own");
}
END_TEST

START_TEST(another_build_is_timed_and_judged)
{
	struct result result;

	record("laps " PTX " 1 10");
	sh(0, "sed 's/100;/300;/; s/st.global.u32 .%%at., %%left/st.global.u32 [%%at], 1/; s/entry "
	      "wind/entry gone/' " PTX " >other.ptx");
	result = replay(1, DEVICE "--time --code other.ptx");
	assert_text(result, "first_divergence.name", "spin");
	ck_assert_double_eq_tol(real_at(result, "times.seconds"), 18000e-9, 100e-9);
	assert_text(result, "times.untimed.0.name", "wind");
}
END_TEST

/* Searches */

/* `commits FIRST LAST` adds commits that are tagged c1 and so on. `laps` edits the next one. */
static const char tools[] =
	"export GIT_AUTHOR_NAME=a GIT_AUTHOR_EMAIL=a@example.org\n"
	"export GIT_COMMITTER_NAME=a GIT_COMMITTER_EMAIL=a@example.org\n"
	"commits() { for n in $(seq $1 $2); do\n"
	"  echo >note$n; git add -A; git commit -qm c$n; git tag c$n; done; }\n"
	"laps() { sed -i \"s|[0-9]*; // $1's|$2; // $1's|\" laps.ptx\n"
	"  echo \"void $1() { laps($2); }\" >$1.cu; }\n"
	"git init -q -b main r; cd r; cp " PTX " .; echo 'laps laps.ptx 2 1' >run; commits 0 0\n";

static void make_history(const char *script)
{
	write_whole("tools", tools, strlen(tools));
	sh(0, "set -e; . ./tools; %s", script);
	record("laps " PTX " 1 1");
}

static void assert_culprit(struct result result, const char *tag)
{
	sh(0, "test $(git -C r rev-parse %s) = %s", tag, text_at(result, "first_bad_commit"));
}

START_TEST(a_slowdown_of_a_fifth_is_pinned_in_64_commits)
{
	struct result result;

	sh(0, "$SOURCE/fixtures/slowing/history.sh r");
	record("laps " PTX " 1 10");
	result = sh(0, BISECT "--good v1 --bad main --json" CODE);
	assert_text(result, "verdict", "slower");
	assert_text(result, "slowdown.kernel.name", "spin");
	ck_assert_double_eq_tol(real_at(result, "slowdown.ratio"), 1.22, 0.005);
	assert_culprit(result, "culprit");
	sh(0,
	   "git -C r bisect replay ../work/git-bisect.log | grep \"^$(git -C r rev-parse culprit) "
	   "is the first\"");
}
END_TEST

#define PLAIN "commits 1 1; laps spin 150; commits 2 3"
#define MORE_ROUNDS "commits 1 1; echo 'laps laps.ptx 3 1' >run; commits 2 2"

static const struct {
	const char *history;
	const char *options;
	const char *culprit;
	const char *text;
} searches[] = {
	{PLAIN, "--good c0 --bad main --launcher env" COMMAND, "c2", "Hunks that touch spin"},
	{PLAIN, "--good c1 --bad main" CODE COMMAND, "c2", "The command confirms"},
	{MORE_ROUNDS, "--good c0 --bad main" CODE COMMAND, "c2", "it takes 1.500 times as long"},
	{PLAIN "; laps spin 100; commits 4 5", "--fixed --bad c3 --good main" CODE, "c4",
	 "--bad takes 1.4"},
	/* A commit that lacks a kernel is not the faster for it. */
	{"commits 1 1; laps spin 150; commits 2 2; sed -i s/spin/spun/ laps.ptx; commits 3 3;"
	 "sed -i s/spun/spin/ laps.ptx; commits 4 6",
	 "--good c0 --bad main" CODE, "c2", "1 of its launches can be timed, and 2 at --good"},
};

START_TEST(the_slower_commit_is_found)
{
	make_history(searches[_i].history);
	assert_has(sh(0, BISECT "%s | tee out", searches[_i].options).out, searches[_i].text);
	sh(0, "grep \"the emulator's own\" out");
	sh(0, "head -n 1 out | grep $(git -C r rev-parse %s)", searches[_i].culprit);
}
END_TEST

static const struct {
	const char *options;
	const char *message;
} refusals[] = {
	{"--bad c1" CODE, "--bad c1 is not slower than 1.1 times --good: it takes 1.000 times"},
	{"--slower-than 10%" CODE, "takes a ratio above 1"},
	{"--slower-than 1" CODE, "takes a ratio above 1"},
	{"--repeat 4" CODE, "it takes 5 pairs of runs"},
	{"--build false" CODE, "--good c0 cannot be tested: it does not build"},
	{"-- sh -c 'sh run; false'", "the program fails"},
};

START_TEST(a_wrong_request_stops_the_search)
{
	make_history(PLAIN);
	for (size_t i = 0; i < RK_COUNT(refusals); i++)
		assert_has(sh(128, ENDS "%s", refusals[i].options).err, refusals[i].message);
}
END_TEST

/* It notes when each build and test begins and ends. */
static const char launcher[] = "case $1 in /bin/sh) kind=build ;; *) kind=test ;; esac\n"
			       "if [ $kind = build ]; then git describe --tags >>$TOP/builds; fi\n"
			       "echo $kind >>$TOP/turns; \"$@\"; echo end >>$TOP/turns\n";

START_TEST(timed_tests_run_alone)
{
	make_history("commits 1 4; laps spin 150; commits 5 6");
	write_whole("launcher", launcher, strlen(launcher));
	assert_culprit(
		sh(0, "export TOP=$PWD; " ENDS
		      "--json --jobs 3 --build 'sleep 0.05' --launcher \"sh $PWD/launcher\"" CODE),
		"c5");
	sh(0, "awk '$1 == \"test\" && open || last == \"test\" && $1 != \"end\" { exit 1 }"
	      "{ open += $1 == \"end\" ? -1 : 1; last = $1 }' turns");
	ck_assert_str_eq(sh(0, "grep -c c0 builds").out, "1\n");
}
END_TEST

/* The first build of c2 kills the search. */
static const char fatal_build[] = "git describe --tags >>$TOP/builds\n"
				  "test $(git describe --tags) = c2 && mkdir $TOP/hit || exit 0\n"
				  "until test -s $TOP/pid; do sleep 0.01; done\n"
				  "kill -KILL $(cat $TOP/pid); sleep 60\n";

START_TEST(a_killed_search_resumes_with_its_good_build)
{
	make_history("commits 1 1; laps spin 150; commits 2 3");
	write_whole("build", fatal_build, strlen(fatal_build));
	sh(137, "export TOP=$PWD; " ENDS "--build 'sh $TOP/build'" CODE " & echo $! >pid; wait $!");
	assert_culprit(sh(0, "export TOP=$PWD; " ENDS "--json --build 'sh $TOP/build'" CODE), "c2");
	ck_assert_str_eq(sh(0, "sort builds | xargs").out, "c0 c1 c2 c2 c3\n");
}
END_TEST

void add_slowdowns(SRunner *runner)
{
	TCase *tests = new_suite(runner, "slowdowns");

	ADD_ROWS(tests, the_sequential_test_decides_and_keeps_its_error_rate, rulings);
	tcase_add_test(tests, intervals_come_from_the_right_ranks);
	tcase_add_loop_test(tests, pairs_take_turns_so_that_drift_is_no_slowdown, 0, 2);
	tcase_add_test(tests, each_repeat_starts_from_the_recorded_inputs);
	tcase_add_test(tests, the_count_is_the_same_on_any_number_of_cores);
	tcase_add_test(tests, many_like_launches_are_sampled);
	tcase_add_test(tests, another_build_is_timed_and_judged);
	tcase_add_test(tests, a_slowdown_of_a_fifth_is_pinned_in_64_commits);
	ADD_ROWS(tests, the_slower_commit_is_found, searches);
	tcase_add_test(tests, a_wrong_request_stops_the_search);
	tcase_add_test(tests, timed_tests_run_alone);
	tcase_add_test(tests, a_killed_search_resumes_with_its_good_build);
}
