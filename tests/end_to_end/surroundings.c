/* The environment and the output that a trace keeps, and the secrets that it does not. */
#include "tests/support/support.h"

#define RECORD "rekern record --device cpu -o t.rekern "
#define SECRETS "HF_TOKEN=hunter2hunter2 ANYTHING=plain-words PROXY=http://me:swordfish@host "

static void assert_holds(const char *path, const char *text, bool holds)
{
	struct rk_buf all = read_unpacked(path);

	ck_assert_msg(!memmem(all.data, all.size, text, strlen(text)) != holds, "%s in %s", text,
		      path);
	rk_buf_free(&all);
}

START_TEST(a_secret_is_nowhere_in_a_trace)
{
	static const char *const traces[] = {"t.rekern", "t.check.rekern"};
	static const char command[] =
		"-- sh -c 'echo $HF_TOKEN $PROXY; cat $1; plumbing simple' - data-hunter2hunter2";

	sh(0,
	   "echo 1 >data-hunter2hunter2; " SECRETS
	   "OMP_NUM_THREADS=31337 rekern record --device cpu -o t.rekern %s",
	   command);
	assert_has(check(0, SECRETS "OMP_NUM_THREADS=31337", command).err, "hunter2hunter2");
	for (size_t i = 0; i < RK_COUNT(traces); i++) {
		assert_holds(traces[i], "hunter2", false);
		assert_holds(traces[i], "plain-words", false);
		assert_holds(traces[i], "swordfish", false);
		assert_holds(traces[i], "data-${HF_TOKEN}", true);
		assert_holds(traces[i], "31337", true);
	}
	sh(1, SECRETS "rekern env | grep -e hunter2 -e plain-words -e swordfish");
}
END_TEST

START_TEST(secrets_in_the_command_and_in_printed_variables_are_replaced)
{
	sh(0, "JOB=eyJ0.hunter2.abc CONN='Server=a;Pass=hunter2' DB_PW=hunter2 rekern record "
	      "--device cpu "
	      "-o t.rekern env HF_TOKEN=hunter2a sh -c 'env; plumbing simple' - --api-key=hunter2b "
	      "--password hunter2c pg://me:hun/ter2@db --tokenizer gpt2-large");
	assert_holds("t.rekern", "hunter2", false);
	assert_holds("t.rekern", "hun/ter2", false);
	assert_has(text_at(sh(0, "rekern env --json t.rekern"), "environments.0.Command"),
		   "--password '${password}' 'pg://${login}@db' --tokenizer gpt2-large");
}
END_TEST

START_TEST(output_outlives_the_command_and_its_failure_is_told)
{
	sh(0, RECORD "sh -c '(until [ -e t.rekern ]; do sleep 0.1; done; echo late) & plumbing "
		     "simple' | grep late");
	assert_has(sh(128, RECORD "plumbing simple >/dev/full").err, "No space left");
}
END_TEST

/* `ulimit -f` counts blocks of 512 bytes. */
START_TEST(a_limit_on_file_sizes_does_not_kill_the_launcher)
{
	assert_has(sh(128, "ulimit -f 100; " RECORD "plumbing simple").err, "File too large");
	sh(0, "truncate -s 20M log");
	assert_has(sh(128, "ulimit -f 40000; " RECORD "plumbing simple >>log").err,
		   "File too large");
	sh(0, "rekern verify t.rekern");
}
END_TEST

START_TEST(a_killed_recording_that_cannot_be_set_aside_stays)
{
	record("plumbing simple");
	sh(0, "cp t.rekern t.rekern.partial; mkdir t.rekern.partial.old");
	assert_has(sh(128, RECORD "plumbing simple").err, "aside");
	sh(0, "cmp t.rekern t.rekern.partial");
}
END_TEST

START_TEST(the_mode_of_the_output_reaches_the_real_terminal)
{
	static const char script[] =
		"stty -icanon <&1; until stty -a | grep -q -e -icanon; do sleep 0.1; done\n"
		"plumbing simple";

	write_whole("raw", script, strlen(script));
	assert_has(sh(0, "script -qec '" RECORD "sh raw; stty -a' /dev/null").out, " icanon");
}
END_TEST

START_TEST(a_verdict_shows_only_what_differs)
{
	struct result result;

	sh(0,
	   "OMP_NUM_THREADS=2 MKL_CBWR=AVX rekern record --device cpu -o t.rekern plumbing simple");
	result = check(0, "OMP_NUM_THREADS=3 MKL_CBWR=AVX", "plumbing simple");
	ck_assert_uint_eq(json_array_size(at(result, "run.environment")), 1);
	assert_text(result, "run.environment.0.name", "OMP_NUM_THREADS");
	assert_text(result, "run.environment.0.expected", "2");
	assert_text(result, "run.environment.0.actual", "3");
	result = sh(0, "rekern env t.rekern t.check.rekern");
	assert_has(result.out, "| | t.rekern | t.check.rekern |\n|---|---|---|\n"
			       "| **OMP_NUM_THREADS** | 2 | 3 |\n| GPU | A100 (emulated), sm_80");
	assert_has(result.out, "| MKL_CBWR | AVX | AVX |\n");
}
END_TEST

START_TEST(the_commit_and_its_state_are_kept)
{
	sh(0, "git init -q . && echo 1 >a && git add a && git -c user.name=a -c user.email=a@a "
	      "commit -qm a");
	sh(0, "rekern env | grep \"^| Git commit | $(git rev-parse HEAD) |\"");
	sh(0, "rekern env | grep \"^| Linux | $(uname -r) |\"");
	sh(0, "echo 2 >a; rekern record --device cpu -o t.rekern sh -c 'plumbing simple | cat'");
	assert_has(sh(0, "rekern env t.rekern | grep $(git rev-parse HEAD)").out, "dirty");
	assert_has(sh(0, "rekern env t.rekern").out,
		   "| Command | sh -c 'plumbing simple \\| cat' |");
}
END_TEST

/* The program prints after every twentieth step, into a pipe, and never flushes. */
START_TEST(output_is_kept_with_the_step_that_it_followed)
{
	struct result result;

	record("learning");
	result = sh(0, "rekern show --json t.rekern");
	ck_assert_uint_eq(json_array_size(at(result, "output")), 10);
	assert_number(result, "output.3.step", 80);
	assert_has(text_at(result, "output.3.text"), "Epoch 3 - loss: ");
	assert_has(sh(0, "rekern show --all t.rekern").out, "> Epoch 3");
	assert_has(sh(0, "rekern record --device cpu -o t.rekern --no-output learning").out,
		   "Epoch 9");
	assert_holds("t.rekern", "Epoch 9", false);
}
END_TEST

/* 40 MB of it, which is more than a trace keeps. */
START_TEST(a_flood_of_output_keeps_its_start_or_with_last_its_end)
{
	static const char command[] = "sh -c 'echo early-$((1)); plumbing simple; yes $(seq -s- "
				      "500) | head -c 40000000; echo; echo late-$((2))' >/dev/null";

	sh(0, RECORD "%s", command);
	assert_holds("t.rekern", "early-1", true);
	assert_holds("t.rekern", "late-2", false);
	assert_holds("t.rekern", "kept no more of the output", true);
	sh(0, RECORD "--last 2 %s", command);
	assert_holds("t.rekern", "early-1", false);
	assert_holds("t.rekern", "late-2", true);
}
END_TEST

void add_surroundings(SRunner *runner)
{
	TCase *tests = new_suite(runner, "surroundings");

	tcase_add_test(tests, a_secret_is_nowhere_in_a_trace);
	tcase_add_test(tests, secrets_in_the_command_and_in_printed_variables_are_replaced);
	tcase_add_test(tests, output_outlives_the_command_and_its_failure_is_told);
	tcase_add_test(tests, a_limit_on_file_sizes_does_not_kill_the_launcher);
	tcase_add_test(tests, a_killed_recording_that_cannot_be_set_aside_stays);
	tcase_add_test(tests, the_mode_of_the_output_reaches_the_real_terminal);
	tcase_add_test(tests, a_verdict_shows_only_what_differs);
	tcase_add_test(tests, the_commit_and_its_state_are_kept);
	tcase_add_test(tests, output_is_kept_with_the_step_that_it_followed);
	tcase_add_test(tests, a_flood_of_output_keeps_its_start_or_with_last_its_end);
}
