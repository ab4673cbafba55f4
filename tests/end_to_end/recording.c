#include "tests/support/support.h"

#include <sys/stat.h>

#define RECORD "rekern record --device cpu -o t.rekern "

static const struct {
	const char *command;
	int steps; /* 0 where a library decides */
} programs[] = {
	{"cub"},
	{"thrust"},
	{"curand", 6},
	{"language", 11},
	{"healthy", 8},
	{"plumbing threads", 40},
	{"plumbing pointers", 2},
	{"plumbing launches", 4},
	{"plumbing-per-thread threads", 40},
	{"plumbing-per-thread launches", 4},
	{"driver-api $FIXTURES/module.ptx", 2},
	{"driver-api $FIXTURES/module.fatbin", 2},
	{"driver-api $FIXTURES/module-lz4.fatbin", 2},
	{"sh -c 'plumbing simple && plumbing pointers'", 8},
};

/* The clock of `healthy` starts elsewhere in a replay, so that case is left out. */
START_TEST(programs_record_and_replay_as_identical)
{
	struct result result;

	sh(0, "rekern run --device cpu -- %s >plain", programs[_i].command);
	sh(0, RECORD "--strict -- %s >recorded && cmp plain recorded", programs[_i].command);
	sh(0, "rekern verify t.rekern");
	result = replay(0, "--device cpu:a100 --exact --ignore read_clock");
	ck_assert_str_eq(text_at(result, "verdict"), "identical");
	ck_assert_int_eq(number_at(result, "steps.skipped"),
			 rk_streq(programs[_i].command, "healthy"));
	ck_assert_int_eq(number_at(result, "steps.relocated"), 0);
	if (programs[_i].steps)
		ck_assert_int_eq(number_at(result, "steps.total"), programs[_i].steps);
}
END_TEST

/* Our driver stands in for NVIDIA's, on the path that a GPU takes. */
START_TEST(a_driver_on_the_library_path_is_cuda_0)
{
	const char *path = "LD_LIBRARY_PATH=$BUILD/lib/rekern/cpu";
	struct result result;

	assert_has(sh(0, "%s rekern record -o t.rekern -- plumbing pointers", path).err,
		   "is cuda:0");
	result = sh(0, "%s rekern replay t.rekern --device cuda:0 --json", path);
	ck_assert_str_eq(text_at(result, "verdict"), "identical");
	ck_assert_str_eq(text_at(result, "device.name"), "cuda:0");
	ck_assert(json_is_true(at(result, "reference.emulated")));
	assert_has(sh(128, "%s rekern replay t.rekern --device cuda:1", path).err, "has 1 GPU");
}
END_TEST

START_TEST(the_chosen_gpu_comes_first_and_the_others_stay)
{
	const char *three =
		"export LD_LIBRARY_PATH=$BUILD/lib/rekern/cpu REKERN_CPU_DEVICE=cpu:gpus=3";
	const char *show = "rekern run --device cuda:1 printenv CUDA_VISIBLE_DEVICES";

	ck_assert_str_eq(sh(0, "%s; %s", three, show).out, "1,0,2\n");
	ck_assert_str_eq(sh(0, "%s CUDA_VISIBLE_DEVICES=7,GPU-ab,3; %s", three, show).out,
			 "GPU-ab,7,3\n");
	sh(0, "%s; rekern record --device cuda:2 -o t.rekern -- plumbing simple", three);
	ck_assert_str_eq(text_at(replay(0, "--device cpu"), "reference.name"), "cuda:2");
}
END_TEST

START_TEST(threads_streams_and_copies_are_kept)
{
	unsigned threads = 0;
	unsigned streams = 0;
	struct result result;
	json_t *event;
	size_t i;

	record("plumbing threads");
	result = sh(0, "rekern show t.rekern --json");
	json_array_foreach(at(result, "events"), i, event) {
		threads |= 1U << json_integer_value(json_object_get(event, "thread"));
		streams |= 1U << json_integer_value(json_object_get(event, "stream"));
	}
	ck_assert(i == 48 && threads == 0xf && streams == 0x1e);

	record("plumbing-per-thread launches");
	result = sh(0, "rekern show t.rekern --json");
	ck_assert_int_eq(number_at(result, "events.0.stream"), 1);
	ck_assert_str_eq(text_at(result, "events.3.kind"), "memset");
	ck_assert_str_eq(text_at(result, "events.4.kind"), "copy");
}
END_TEST

/* 20 steps on 16 MiB, each changing one chunk of 64 KiB. */
START_TEST(unchanged_chunks_are_neither_stored_nor_copied_again)
{
	struct result result = record("plumbing large");
	struct stat trace;

	ck_assert_int_eq(stat("t.rekern", &trace), 0);
	ck_assert_int_lt(trace.st_size, 18 * RK_MIB);
	assert_has(result.err, "read 17.2 MiB from the device");
}
END_TEST

START_TEST(a_failed_launch_is_kept_with_its_error)
{
	assert_has(record("plumbing refused").err, "step 0, add: CUDA_ERROR_INVALID_VALUE");
	assert_has(text_at(sh(0, "rekern show t.rekern --json"), "events.1.trouble"),
		   "INVALID_VALUE");
	assert_has(text_at(replay(0, "--device cpu"), "notes.0.text"), "fails here as it did");
	assert_has(record("plumbing no-blocks").err, "1 of them failed");
}
END_TEST

START_TEST(a_fault_leaves_the_step_that_caused_it)
{
	assert_has(sh(2, RECORD "plumbing overrun").err,
		   "The first is step 0, add: CUDA_ERROR_ILLEGAL");
	assert_has(text_at(replay(0, "--device cpu"), "notes.0.text"),
		   "at offset 1020 of 1020 bytes");
}
END_TEST

static const struct {
	const char *command;
	int status;
	const char *reason;
	int compared;
} gaps[] = {
	{"plumbing nccl", 0, "NCCL", 6},
	{"plumbing unknown-instruction", 2, "'pmevent'", 6},
};

START_TEST(what_is_not_captured_is_a_named_gap)
{
	struct result result;

	assert_has(sh(gaps[_i].status, RECORD "-- %s", gaps[_i].command).err, gaps[_i].reason);
	result = replay(125, "--device cpu");
	ck_assert_str_eq(text_at(result, "verdict"), "inconclusive");
	assert_has(result.out, gaps[_i].reason);
	ck_assert_int_eq(number_at(result, "steps.compared"), gaps[_i].compared);
	ck_assert_str_eq(text_at(replay(0, "--device cpu --allow-gaps"), "verdict"), "identical");
	sh(128, RECORD "--strict -- %s", gaps[_i].command);
}
END_TEST

static const struct {
	const char *arguments;
	const char *reason;
} empty_runs[] = {
	{"true", "never started the CUDA driver"},
	{"plumbing idle", "launched no kernel"},
	{"--only 'conv*' plumbing simple", "no launch fits"},
	{"--steps 50: plumbing simple", "no launch fits"},
	{"plumbing-static simple", "-cudart shared"},
	{"plumbing-no-ptx simple", "no code that loads"},
	{"--patience 0 plumbing simple", "above 0"},
	{"./missing", "cannot run ./missing"},
};

START_TEST(a_run_with_no_steps_says_why_and_keeps_the_old_trace)
{
	record("plumbing simple");
	sh(0, "cp t.rekern old");
	assert_has(sh(128, RECORD "%s", empty_runs[_i].arguments).err, empty_runs[_i].reason);
	sh(0, "cmp t.rekern old && test ! -e t.rekern.partial");
}
END_TEST

START_TEST(filters_keep_the_step_numbers)
{
	struct result result;

	sh(0, RECORD "--steps 1:5 --only 'tw*' plumbing simple");
	result = sh(0, "rekern show t.rekern --json");
	ck_assert_int_eq(number_at(result, "steps"), 2);
	ck_assert_int_eq(number_at(result, "events.0.step"), 1);
	ck_assert_int_eq(number_at(result, "events.1.step"), 3);
	ck_assert_int_eq(number_at(replay(0, "--device cpu"), "steps.compared"), 2);
}
END_TEST

START_TEST(stop_after_leaves_a_valid_trace)
{
	sh(0, RECORD "--stop-after 5 -- sh -c 'plumbing endless; exit 3'");
	ck_assert_int_eq(number_at(replay(0, "--device cpu"), "steps.total"), 5);
	sh(0, RECORD "--stop-after 1h -- plumbing simple");
	ck_assert_int_eq(number_at(replay(0, "--device cpu"), "steps.total"), 6);
	sh(0, RECORD "--stop-after 2s -- plumbing endless");
	ck_assert_str_eq(text_at(replay(0, "--device cpu"), "verdict"), "identical");
}
END_TEST

/* `script` gives the command a terminal, and there the byte 3 is Ctrl-C. */
START_TEST(ctrl_c_leaves_a_valid_trace)
{
	struct result result =
		sh(130, "{ until grep -qs 'recorded .* steps, ' seen; do sleep 0.05; done; printf "
			"'\\3'; } |"
			" TERM=xterm script -qefc 'exec " RECORD "plumbing endless' seen");

	assert_has(result.out, "into t.rekern");
	ck_assert_str_eq(text_at(sh(0, "rekern show t.rekern --json"), "end"),
			 "stopped by the user");
	ck_assert_str_eq(text_at(replay(0, "--device cpu"), "verdict"), "identical");
}
END_TEST

START_TEST(a_signal_to_rekern_alone_reaches_the_program)
{
	sh(128 + 15, RECORD "plumbing endless >started & until [ -s started ]; do sleep 0.05; done;"
			    "kill $!; wait $!");
	replay(0, "--device cpu");
}
END_TEST

START_TEST(a_killed_program_leaves_a_whole_trace)
{
	sh(128 + 9, RECORD "plumbing killed");
	ck_assert_int_eq(number_at(replay(0, "--device cpu"), "steps.compared"), 6);
}
END_TEST

START_TEST(a_killed_rekern_leaves_a_partial_trace)
{
	sh(128 + 9, "mkdir tmp; TMPDIR=$PWD/tmp " RECORD "sh -c 'plumbing simple; kill -9 $PPID'");
	assert_has(sh(128, "rekern show t.rekern").err, "t.rekern.partial has the steps so far");
	ck_assert_int_eq(number_at(sh(125, "rekern replay t.rekern.partial --device cpu --json"),
				   "steps.compared"),
			 6);
	sh(0, "rekern replay t.rekern.partial --device cpu --steps 0:6");
}
END_TEST

/* The limit on file size is the program's alone. It stands in for a full disk. */
START_TEST(when_recording_fails_the_program_carries_on)
{
	struct result result =
		sh(0, RECORD "sh -c 'plumbing simple; ulimit -f 2000; plumbing large'");

	assert_has(result.out, "large: ok");
	assert_has(result.err, "File too large");
	result = replay(125, "--device cpu");
	ck_assert_int_eq(number_at(result, "steps.compared"), 6);
	assert_has(text_at(result, "gaps.0.text"), "recording failed");
}
END_TEST

START_TEST(a_stop_waits_for_the_next_launch_and_ends_the_whole_job)
{
	sh(0, RECORD "--stop-after 1 sh -c '(entropy slow-save; touch after); true' | cat");
	ck_assert_str_eq(sh(0, "cat model; test ! -e after").out, "whole");
}
END_TEST

START_TEST(a_failed_start_keeps_what_a_killed_recording_left)
{
	sh(0, RECORD "plumbing simple && mv t.rekern t.rekern.partial && cp t.rekern.partial copy");
	assert_has(sh(128, RECORD "sh -c 'kill -KILL $$'").err, "first step: Killed");
	sh(128, RECORD "./typo");
	sh(0, "cmp copy t.rekern.partial && " RECORD "plumbing simple && ! ls t.rekern.*");
	assert_has(sh(128, "echo mine >t.rekern.partial; " RECORD "plumbing simple").err,
		   "left alone");
}
END_TEST

START_TEST(the_libraries_export_nothing_of_their_own)
{
	struct result result = sh(0, "cd $BUILD/lib/rekern; nm -D --defined-only */libcuda*.so.* |"
				     "awk '$2 ~ /^[TDBRW]$/ {print $3}' | grep -Ev '^(__)?cu'");

	/* The hooks on libc and libstdc++ have names that those define. */
	write_whole("exports", result.out, strlen(result.out));
	result = sh(0,
		    "for name in libc.so.6 libstdc++.so.6; do nm -D --defined-only "
		    "$(/usr/bin/gcc -print-file-name=$name); done | sed 's/.* //; s/@.*//' >system;"
		    "grep -vxFf system exports");
	ck_assert_str_eq(result.out, "rekernCpuFinding\nrekernCpuInspect\nrekernCpuProgress\nrekern"
				     "CpuWatch\nrekernMarks1\n");
}
END_TEST

void add_recording(SRunner *runner)
{
	TCase *tests = new_suite(runner, "recording");

	ADD_ROWS(tests, programs_record_and_replay_as_identical, programs);
	tcase_add_test(tests, a_driver_on_the_library_path_is_cuda_0);
	tcase_add_test(tests, the_chosen_gpu_comes_first_and_the_others_stay);
	tcase_add_test(tests, threads_streams_and_copies_are_kept);
	tcase_add_test(tests, unchanged_chunks_are_neither_stored_nor_copied_again);
	tcase_add_test(tests, a_failed_launch_is_kept_with_its_error);
	tcase_add_test(tests, a_fault_leaves_the_step_that_caused_it);
	ADD_ROWS(tests, what_is_not_captured_is_a_named_gap, gaps);
	ADD_ROWS(tests, a_run_with_no_steps_says_why_and_keeps_the_old_trace, empty_runs);
	tcase_add_test(tests, filters_keep_the_step_numbers);
	tcase_add_test(tests, stop_after_leaves_a_valid_trace);
	tcase_add_test(tests, ctrl_c_leaves_a_valid_trace);
	tcase_add_test(tests, a_signal_to_rekern_alone_reaches_the_program);
	tcase_add_test(tests, a_killed_program_leaves_a_whole_trace);
	tcase_add_test(tests, a_killed_rekern_leaves_a_partial_trace);
	tcase_add_test(tests, when_recording_fails_the_program_carries_on);
	tcase_add_test(tests, a_stop_waits_for_the_next_launch_and_ends_the_whole_job);
	tcase_add_test(tests, a_failed_start_keeps_what_a_killed_recording_left);
	tcase_add_test(tests, the_libraries_export_nothing_of_their_own);
}
