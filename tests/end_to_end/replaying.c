/* How steps get onto another device, and what their failures there mean. */
#include "tests/support/support.h"

static const struct {
	const char *switches;
	bool relocates;
} placements[] = {
	{"page=2097152", false},
	{"hints=off", true},
	{"hints=off,page=2097152", true},
	{"vmm=off", true},
};

START_TEST(pointers_hold_at_any_address)
{
	static const char *const programs[] = {"plumbing pointers", "language", "thrust"};

	for (size_t i = 0; i < RK_COUNT(programs); i++) {
		struct result result;

		record(programs[i]);
		result = sh(0, "rekern replay t.rekern --json --device cpu:%s",
			    placements[_i].switches);
		ck_assert_str_eq(text_at(result, "verdict"), "identical");
		if (i == 0)
			ck_assert_int_eq(number_at(result, "steps.relocated"),
					 placements[_i].relocates ? 2 : 0);
	}
}
END_TEST

START_TEST(ptx_is_retargeted_and_the_verdict_says_so)
{
	struct result result;

	record("plumbing pointers");
	result = replay(0, "--device cpu:titan-x");
	ck_assert_str_eq(text_at(result, "verdict"), "identical");
	assert_has(text_at(result, "notes.0.text"), "no code that loads on sm_61");
	assert_has(text_at(result, "notes.0.text"), "retargeted");
}
END_TEST

/* `exchange` has match.sync, which Pascal lacks. The other kernels of its module still run. */
START_TEST(a_kernel_that_cannot_be_retargeted_is_one_gap)
{
	struct result result;

	record("sh -c 'language warps; language calls'");
	result = replay(125, "--device cpu:titan-x --allow-gaps");
	ck_assert_int_eq(number_at(result, "steps.compared"), 1);
	assert_has(text_at(result, "gaps.0.text"), "'match.any.sync.b32' needs sm_70");
}
END_TEST

START_TEST(a_refused_launch_names_the_limit)
{
	struct result result;

	record(RENDER);
	result = replay(1, "--device cpu:titan-x");
	ck_assert_int_eq(number_at(result, "first_divergence.step"), 2);
	ck_assert_str_eq(
		text_at(result, "first_divergence.name"),
		"rasterize_backward(float2 const*, float const*, float const*, float2*, Batch)");
	ck_assert_str_eq(text_at(result, "first_divergence.kind"), "launch-failed");
	assert_has(text_at(result, "first_divergence.error"), "CUDA_ERROR_INVALID_VALUE");
	ck_assert_str_eq(text_at(result, "causes.0.cause"), "launch-limit");
	ck_assert_str_eq(text_at(result, "causes.0.evidence"),
			 "a block needs 64 KiB of shared memory, and this device allows 48 KiB");
	ck_assert_int_eq(number_at(result, "steps.diverged"), 31);
	replay(0, "--device cpu:t4 --steps :8");
}
END_TEST

START_TEST(too_many_registers_are_a_limit_and_no_tuning)
{
	struct result result;

	sh(0, "rekern record --device cpu:t4 -o t.rekern faulty registers");
	result = replay(1, "--device cpu:a100");
	ck_assert_str_eq(text_at(result, "causes.0.cause"), "launch-limit");
	assert_has(text_at(result, "causes.0.evidence"), "65536 registers");
}
END_TEST

START_TEST(a_pointer_that_was_missed_is_a_gap)
{
	record("faulty one-based");
	assert_has(text_at(replay(125, "--device cpu:t4"), "gaps.0.text"), "was not captured");
}
END_TEST

START_TEST(a_launch_that_failed_only_in_the_recording_diverges)
{
	sh(0, "rekern record --device cpu:titan-x -o t.rekern --steps :4 -- " RENDER);
	assert_has(text_at(replay(1, "--device cpu:a100"), "first_divergence.error"),
		   "failed in the recording");
	replay(0, "--device cpu:titan-x");
}
END_TEST

static const struct {
	const char *command;
	const char *options;
	const char *error;
} crashes[] = {
	{"faulty out-of-bounds", "--device cpu:rtx3080",
	 "reads 4 bytes at offset 160000 of 160000"},
	{"faulty hang", "--device cpu:rtx3080 --timeout 3", "did not finish within 3 s"},
};

START_TEST(a_fault_or_a_hang_is_that_steps_verdict)
{
	struct result result;

	record(crashes[_i].command);
	result = replay(1, crashes[_i].options);
	ck_assert_int_eq(number_at(result, "first_divergence.step"), 3);
	ck_assert_str_eq(text_at(result, "first_divergence.kind"), "fault");
	assert_has(text_at(result, "first_divergence.error"), crashes[_i].error);
	ck_assert_int_eq(number_at(result, "steps.compared"), 5);
	ck_assert_int_eq(number_at(result, "steps.diverged"), 1);
}
END_TEST

START_TEST(a_cooperative_grid_that_does_not_fit_is_a_gap)
{
	sh(0, "rekern record --device cpu -o t.rekern language waiting");
	assert_has(text_at(replay(125, "--device cpu:t4,sms=1"), "gaps.0.text"),
		   "cooperative grid");
}
END_TEST

START_TEST(other_code_for_this_card_is_an_arch_branch)
{
	record("faulty arch-branch");
	ck_assert_str_eq(text_at(replay(1, "--device cpu:t4"), "causes.0.cause"), "arch-branch");
	replay(0, "--device cpu:rtx3080");
}
END_TEST

START_TEST(steps_and_ignore_choose_what_runs)
{
	struct result result;

	record("faulty element");
	result = replay(0, "--device cpu:rtx3080 --steps 1:3");
	ck_assert(number_at(result, "steps.total") == 5 && number_at(result, "steps.skipped") == 3);
	ck_assert_int_eq(number_at(replay(1, "--device cpu:rtx3080 --steps 3"), "steps.compared"),
			 1);
	assert_has(sh(128, "rekern replay t.rekern --device cpu --steps 5:").err, "its last is 4");
	replay(1, "--device cpu:rtx3080 --ignore other");
	replay(125, "--device cpu:rtx3080 --ignore other --ignore 'smo*'");
}
END_TEST

START_TEST(a_saved_replay_is_a_trace_of_that_device)
{
	struct result result;

	record("sh -c 'faulty element; graphs for-the-device; faulty out-of-bounds'");
	replay(1, "--device cpu:rtx3080 -o saved.rekern");
	sh(0, "rekern verify saved.rekern");
	result = sh(0, "rekern replay saved.rekern --device cpu:rtx3080 --allow-gaps --json");
	ck_assert_str_eq(text_at(result, "verdict"), "identical");
	ck_assert_str_eq(text_at(result, "reference.name"), "cpu:rtx3080");
	ck_assert_int_eq(number_at(result, "steps.compared"), 11);
	result = sh(1, "rekern replay saved.rekern --device cpu:a100 --json");
	ck_assert(json_real_value(at(result, "first_divergence.expected")) == 42);
	assert_has(sh(128, "rekern replay t.rekern -o ./t.rekern").err, "replace the reference");
}
END_TEST

void add_replaying(SRunner *runner)
{
	TCase *tests = new_suite(runner, "replaying");

	ADD_ROWS(tests, pointers_hold_at_any_address, placements);
	tcase_add_test(tests, ptx_is_retargeted_and_the_verdict_says_so);
	tcase_add_test(tests, a_kernel_that_cannot_be_retargeted_is_one_gap);
	tcase_add_test(tests, a_refused_launch_names_the_limit);
	tcase_add_test(tests, too_many_registers_are_a_limit_and_no_tuning);
	tcase_add_test(tests, a_pointer_that_was_missed_is_a_gap);
	tcase_add_test(tests, a_launch_that_failed_only_in_the_recording_diverges);
	ADD_ROWS(tests, a_fault_or_a_hang_is_that_steps_verdict, crashes);
	tcase_add_test(tests, a_cooperative_grid_that_does_not_fit_is_a_gap);
	tcase_add_test(tests, other_code_for_this_card_is_an_arch_branch);
	tcase_add_test(tests, steps_and_ignore_choose_what_runs);
	tcase_add_test(tests, a_saved_replay_is_a_trace_of_that_device);
}
