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

/* Only the earlier segment has its name for a moment. */
static const char *trace_left(void)
{
	if (access("t.rekern", F_OK) == 0)
		return "t.rekern";
	return access("t.rekern.partial", F_OK) == 0 ? "t.rekern.partial"
						     : "t.rekern.partial.earlier";
}

START_TEST(a_kill_loses_no_finished_step)
{
	unsigned row = _i % RK_COUNT(kills);

	prctl(PR_SET_CHILD_SUBREAPER, 1);
	for (unsigned round = 0; round < by_effort(2, KILLS_PER_TEST); round++) {
		struct whole_steps steps;

		sh(0, "rm -rf tally t.rekern* rekern-*");
		kill_somewhere(start(kills[row].command), kills[row].victim,
			       _i * KILLS_PER_TEST + round);
		steps = check_steps(trace_left());
		ck_assert_uint_ge(steps.end, finished_steps());
		ck_assert_uint_eq(steps.count, steps.end - steps.first);
		ck_assert_uint_ge(steps.count,
				  kills[row].keeps_last ? RK_MIN(steps.end, LAST - 1) : steps.end);
		ck_assert(steps.is_complete || kills[row].victim != THE_PROGRAM);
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
	tcase_add_loop_test(tests, a_failed_write_harms_neither_the_program_nor_the_older_trace, 0,
			    2);
	tcase_add_test(tests, a_failed_export_leaves_the_older_file_and_no_draft);
}
