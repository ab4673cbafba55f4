/* Recordings that end badly: by a kill, a crash or a full disk. */
#include "tests/support/steps.h"

#include "base/hash.h"
#include "base/io.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define STEPS 40
#define LAST 5
#define KILLS_PER_TEST 10

enum victim {
	THE_PROGRAM,
	THE_LAUNCHER,
	BOTH,
};

static const struct {
	const char *command;
	enum victim victim;
	bool keeps_last;
} kills[] = {
	{"rekern record --device cpu -o t.rekern -- $RUN kernels", THE_PROGRAM},
	{"rekern record --device cpu -o t.rekern -- $RUN kernels", BOTH},
	{"rekern record --device cpu -o t.rekern -- $RUN ops", THE_PROGRAM},
	{"rekern record --device cpu -o t.rekern -- $RUN ops", THE_LAUNCHER},
	{"rekern record --device cpu -o t.rekern -- $RUN ops", BOTH},
	{"rekern record --device cpu -o t.rekern --last 5 -- $RUN kernels", THE_PROGRAM, true},
	{"rekern record --device cpu -o t.rekern --last 5 -- $RUN kernels", BOTH, true},
	{"rekern record --device cpu -o t.rekern --last 5 -- $RUN ops", THE_PROGRAM, true},
	{"rekern record --device cpu -o t.rekern --last 5 -- $RUN ops", BOTH, true},
	{"$RUN ops -o t.rekern", BOTH},
};

static uint64_t finished_steps(void)
{
	struct stat tally;

	return stat("tally", &tally) == 0 ? tally.st_size : 0;
}

static pid_t start(const char *command)
{
	struct rk_path script = rk_path_of("RUN=\"" STEPPER " -n %d -s 200000 -a tally\"; "
					   "TMPDIR=$PWD exec %s >log 2>&1",
					   STEPS, command);
	pid_t pid = fork();

	if (pid == 0) {
		setpgid(0, 0);
		execl("/bin/sh", "sh", "-c", script.text, NULL);
		_exit(1);
	}
	return pid;
}

/* The launcher has no other child. 0 once that has ended. */
static pid_t program_of(pid_t launcher)
{
	struct rk_buf list = {0};
	pid_t pid;

	rk_read_file(&list, rk_path_of("/proc/%d/task/%d/children", launcher, launcher).text, NULL);
	pid = (pid_t)strtol(rk_buf_text(&list), NULL, 10);
	rk_buf_free(&list);
	return pid;
}

/* Some time after a random step. After the last, that may be while the trace is completed. */
static void kill_somewhere(pid_t pid, enum victim victim, uint64_t seed)
{
	uint64_t step = RK_MIN(1 + rk_mix(seed, 0) % (STEPS + 8), STEPS);
	pid_t target = victim == BOTH ? -pid : pid;

	while (finished_steps() < step) {
		ck_assert(waitpid(pid, NULL, WNOHANG) == 0 || finished_steps() == STEPS);
		usleep(50);
	}
	usleep(rk_mix(seed, 1) % (step == STEPS ? 4000 : 400));
	if (victim != THE_PROGRAM || (target = program_of(pid)))
		kill(target, SIGKILL);
	while (wait(NULL) > 0)
		continue;
}

static void assert_nothing_lost(const char *path, bool keeps_last)
{
	struct whole_steps steps = check_steps(path);

	ck_assert_uint_ge(steps.end, finished_steps());
	ck_assert_uint_eq(steps.count, steps.end - steps.first);
	ck_assert_uint_ge(steps.count, keeps_last ? RK_MIN(steps.end, LAST - 1) : steps.end);
}

START_TEST(a_kill_loses_no_finished_step)
{
	unsigned row = _i % RK_COUNT(kills);

	prctl(PR_SET_CHILD_SUBREAPER, 1);
	for (unsigned round = 0; round < by_effort(2, KILLS_PER_TEST); round++) {
		sh(0, "rm -rf tally t.rekern* rekern-*");
		kill_somewhere(start(kills[row].command), kills[row].victim,
			       _i * KILLS_PER_TEST + round);
		if (kills[row].victim == THE_PROGRAM)
			sh(0, "rekern verify t.rekern");
		if (access("t.rekern.partial", F_OK) == 0)
			assert_nothing_lost("t.rekern.partial", kills[row].keeps_last);
		sh(0, "rekern verify t.rekern --recover -o t.rekern.saved");
		assert_nothing_lost("t.rekern.saved", kills[row].keeps_last);
	}
}
END_TEST

START_TEST(the_step_that_crashed_is_named)
{
	struct result r =
		sh(139, "rekern record --device cpu -o t.rekern -- " STEPPER " ops -n 9 -x 6");

	assert_has(r.err, "killed (Segmentation fault) while step 6, fill, was running");
	r = sh(0, "rekern verify t.rekern --json");
	assert_text(r, "state", "complete");
	assert_number(r, "finished_steps", 6);
	assert_number(r, "running.0.step", 6);
	assert_text(r, "running.0.name", "fill");
	assert_has(sh(0, "rekern show t.rekern --step 6").out, "Inputs:\n  buffer ");
	r = sh(139, "rekern record --device cpu -o t.rekern -- " STEPPER " kernels -n 9 -x 6");
	assert_has(r.err, "killed (Segmentation fault) after step 5, fill\n");
}
END_TEST

START_TEST(a_crash_without_the_launcher_leaves_a_cut_trace)
{
	sh(139, STEPPER " ops -n 9 -x 6 -e -o t.rekern");
	assert_has(sh(125, "rekern verify t.rekern.partial").out,
		   "It has 6 finished steps, and ended while step 7, fill, and 1 earlier were "
		   "running");
	assert_has(sh(0, "rekern verify t.rekern --recover -o new.rekern").out,
		   "saved 6 whole steps");
	assert_has(sh(0, "rekern show new.rekern").out, "recovered from one that was cut short");
}
END_TEST

#define KILLED_JOB(options, script) \
	"rekern record --device cpu -o t.rekern " options " -- sh -c '" script "; kill -9 $PPID'"

START_TEST(each_process_of_a_killed_job_is_recovered)
{
	sh(137,
	   KILLED_JOB("", STEPPER " kernels -n 0;" STEPPER " kernels -n 3;" STEPPER " ops -n 5"));
	assert_has(sh(128, "rekern show t.rekern").err, "and 2 more have the steps so far");
	assert_number(sh(0, "rekern verify t.rekern --recover -o new.rekern --json"), "whole_steps",
		      8);
	ck_assert_uint_eq(check_steps("new.process0.rekern").count, 3);
	ck_assert_uint_eq(check_steps("new.process1.rekern").count, 5);
	assert_has(sh(125, "rm new.process0.rekern; rekern verify new.rekern").err,
		   "lacks a trace");

	sh(137, KILLED_JOB("", "for r in 1 0; do RANK=$r WORLD_SIZE=2 " STEPPER
			       " ops -n $((r + 2)); done"));
	assert_number(sh(0, "rekern verify t.rekern --recover -o ranks.rekern --json"),
		      "whole_steps", 5);
	ck_assert_uint_eq(check_steps("ranks.rank1.rekern").count, 3);
	sh(0, "rekern verify ranks.rekern");
}
END_TEST

START_TEST(a_killed_job_stays_until_another_has_steps)
{
	sh(137, KILLED_JOB("--last 2", STEPPER " ops -n 5 -N 1;" STEPPER " ops -n 5"));
	sh(0, "cksum t.* >before; rekern record --device cpu -o t.rekern -- true; cksum t.* | cmp "
	      "- before");
	record(STEPPER " ops");
	ck_assert_str_eq(sh(0, "ls t.*").out, "t.rekern\n");
}
END_TEST

/* The second kill comes between the two renames of a rotation. */
START_TEST(the_first_nan_and_a_lone_segment_are_recovered)
{
	sh(137, KILLED_JOB("--last 4", STEPPER " ops -n 22 -N 9"));
	sh(0, "rekern verify t.rekern --recover -o new.rekern");
	assert_has(sh(0, "rekern show new.nan.rekern --step 9").out, " NaN");
	ck_assert_uint_eq(check_steps("new.rekern").end, 22);
	sh(0, "mv t.rekern.partial t.rekern.partial.next; rekern verify t.rekern --recover -o "
	      "new.rekern");
	ck_assert_uint_eq(check_steps("new.rekern").end, 20);
}
END_TEST

START_TEST(recovery_overwrites_no_file_beside_its_output)
{
	record(STEPPER " ops");
	sh(0, "cp t.rekern new.next; rekern verify new.next --recover -o new && cmp t.rekern "
	      "new.next");
}
END_TEST

/* `ulimit -f` counts blocks of 512 bytes. It stands for a full disk, and the session needs 9 MB. */
START_TEST(a_failed_write_harms_neither_the_program_nor_the_older_trace)
{
	static const char *const kinds[] = {"ops", "kernels"};
	struct whole_steps steps;
	struct result r;

	record(STEPPER " ops");
	r = sh(128,
	       "cp t.rekern old; ulimit -f 20000; rekern record --device cpu -o t.rekern "
	       "-- " STEPPER " %s -n 5000 -s 2400",
	       kinds[_i]);
	ck_assert_str_eq(r.out, "made 5000 steps\n");
	assert_has(r.err, "File too large. The steps so far are in ");
	sh(0, "cmp t.rekern old");
	steps = check_steps("t.rekern.partial");
	ck_assert(steps.count >= 3000 && steps.count == steps.end);
}
END_TEST

static const struct {
	const char *command;
	const char *trace;
} grabbers[] = {
	{"rekern record --device cpu -o t.rekern -- " STEPPER " kernels", "t.rekern"},
	{"rekern record --device cpu -o t.rekern -- " STEPPER " ops", "t.rekern"},
	{"rekern record --device cpu -o t.rekern --last 4 -- " STEPPER " ops", "t.rekern"},
	{STEPPER " ops -o t.rekern", "t.rekern.partial"},
};

START_TEST(a_program_that_takes_our_descriptor_keeps_its_file)
{
	struct result r = sh(0, "%s -n 6 -a own -k 4", grabbers[_i].command);

	ck_assert_str_eq(r.out, "made 6 steps\n");
	assert_has(r.err, "the program has closed the descriptor of ");
	ck_assert_str_eq(sh(0, "cat own").out, "......");
	ck_assert_uint_eq(check_steps(grabbers[_i].trace).count, 4);
}
END_TEST

START_TEST(a_program_without_a_stdout_does_not_print_into_its_trace)
{
	sh(0, STEPPER " ops -o t.rekern -n 6 -a - >&-; rekern verify t.rekern");
	ck_assert_uint_eq(check_steps("t.rekern").count, 6);
}
END_TEST

START_TEST(a_failed_export_leaves_the_older_file_and_no_draft)
{
	record(STEPPER " ops -s 100000");
	assert_has(sh(128, "mkdir out; echo old >out/a.npy; ulimit -f 8; "
			   "rekern export t.rekern --step 0 --buffer buffer -o out/a.npy")
			   .err,
		   "File too large");
	ck_assert_str_eq(sh(0, "ls -A out; cat out/a.npy").out, "a.npy\nold\n");
}
END_TEST

void add_crashes(SRunner *runner)
{
	TCase *tests = new_suite(runner, "crashes");

	tcase_add_loop_test(tests, a_kill_loses_no_finished_step, 0,
			    (int)by_effort(RK_COUNT(kills), 1000 / KILLS_PER_TEST));
	tcase_add_test(tests, the_step_that_crashed_is_named);
	tcase_add_test(tests, a_crash_without_the_launcher_leaves_a_cut_trace);
	tcase_add_test(tests, each_process_of_a_killed_job_is_recovered);
	tcase_add_test(tests, a_killed_job_stays_until_another_has_steps);
	tcase_add_test(tests, the_first_nan_and_a_lone_segment_are_recovered);
	tcase_add_test(tests, recovery_overwrites_no_file_beside_its_output);
	tcase_add_loop_test(tests, a_failed_write_harms_neither_the_program_nor_the_older_trace, 0,
			    2);
	tcase_add_loop_test(tests, a_program_that_takes_our_descriptor_keeps_its_file, 0,
			    RK_COUNT(grabbers));
	tcase_add_test(tests, a_program_without_a_stdout_does_not_print_into_its_trace);
	tcase_add_test(tests, a_failed_export_leaves_the_older_file_and_no_draft);
}
