/* rekern explain, on kernels. stream_races.c and tests/pytorch have the other causes. */
#include "tests/support/support.h"

#include "explain/freshness.h"
#include "explain/inquiry.h"

#include <stdio.h>

static struct result explain(int status, const char *words)
{
	return sh(status, "rekern explain --json %s", words);
}

static void record_as(const char *name, const char *device, const char *command)
{
	/* A faulty program may fail, and then so does its recording. */
	sh(0, "rekern record --device %s -o %s -- %s; test -e %s", device, name, command, name);
}

static void assert_no_cause(struct result result)
{
	ck_assert_msg(json_array_size(at(result, "causes")) == 0, "%s: %s",
		      text_at(result, "causes.0.cause"), text_at(result, "causes.0.evidence"));
}

/* "causes.cu:42", for the line that ends with this comment. */
static struct rk_line marked_line(const char *mark)
{
	struct rk_buf text = read_whole(SOURCE_FOLDER "/fixtures/causes.cu");
	const char *found = strstr(rk_buf_text(&text), rk_path_of("/* %s */", mark).text);
	unsigned number = 1;
	struct rk_line line;

	ck_assert_ptr_nonnull(found);
	for (const char *at = rk_buf_text(&text); at < found; at++)
		number += *at == '\n';
	snprintf(line.text, sizeof line.text, "causes.cu:%u", number);
	rk_buf_free(&text);
	return line;
}

/* One trace */

static const struct {
	const char *command;
	const char *cause;
	const char *evidence;
	const char *mark; /* of the source line, or NULL */
	const char *twin; /* or NULL */
} audits[] = {
	{"causes launch-limit", "launch-limit", "80 KiB of shared memory", NULL, "-mended"},
	{"causes sm-count", "sm-count", "2 times the card's 108 SMs", NULL, "-mended"},
	{"causes arch-branch", "arch-branch", "is 0 and not", NULL, "-mended"},
	{"causes race", "race", "of shared memory", "race: write", "-mended"},
	{"causes lost-update", "race", "param1[0]"},
	{"causes reset", "race", "atomically updates", "reset"},
	{"causes two-races", "race", "may also come of", "shift"},
	{"causes tail", "uninitialized", "reads param0[4093]", NULL, "-mended"},
	{"causes moved", "uninitialized", "reads param0[3796]", "copy", "-mended"},
	{"causes late-nan", "nan", "sqrt", NULL, "-mended"},
	{"causes warp-sync", "warp-sync", "thread 1 of block 0", "warp-sync: read", "-mended"},
	{"causes divergent-barrier", "divergent-barrier", "thread 32 of block 0 goes around it",
	 "divergent-barrier", "-mended"},
	{"causes uninitialized", "uninitialized", "reads param0[2048]", "uninitialized", "-mended"},
	{"causes unwritten-shared", "uninitialized",
	 "thread 64 of block 0 reads byte 512 of shared", "unwritten-shared", "-mended"},
	{"causes out-of-bounds", "out-of-bounds", "thread 127 of block 31 reads param0[4096]",
	 "out-of-bounds", "-mended"},
	{"causes atomic-order", "atomic-order", "param0[0] goes from 0 to", NULL, "-mended"},
	{"causes fma", "fma", "with fusion off", NULL, "-mended"},
	{"causes-fast fast-math", "fast-math", "approximate instructions", NULL, "-mended"},
	{"causes tf32", "tf32", "to 1024.5", NULL, "-mended"},
	{"causes overflow", "overflow", "add.f16", "overflow", "-mended"},
	{"causes nan", "nan", "sqrt.rn.f32", "nan", "-mended"},
};

START_TEST(an_audit_names_the_cause_first)
{
	struct result result;

	record_as("t.rekern", "cpu", audits[_i].command);
	result = explain(1, "t.rekern");
	assert_text(result, "verdict", "diverged");
	assert_text(result, "causes.0.cause", audits[_i].cause);
	assert_has(text_at(result, "causes.0.evidence"), audits[_i].evidence);
	ck_assert_uint_gt(strlen(text_at(result, "causes.0.fix")), 20);
	if (audits[_i].mark)
		assert_has(text_at(result, "causes.0.evidence"), marked_line(audits[_i].mark).text);
	if (!audits[_i].twin)
		return;
	record(rk_path_of("%s%s", audits[_i].command, audits[_i].twin).text);
	assert_no_cause(explain(0, "t.rekern"));
}
END_TEST

START_TEST(the_ptx_line_is_that_of_the_build)
{
	long long line;

	record("causes warp-sync");
	line = number_at(explain(1, "t.rekern"), "causes.0.ptx_line");
	sh(0, "$NVCC -std=c++17 -arch=compute_80 -lineinfo -ptx $SOURCE/fixtures/causes.cu");
	/* A fatbin's PTX has the lines of the file, without their comments. */
	assert_has(sh(0, "sed -n %lldp causes.ptx", line).out, "ld.shared.f32");
}
END_TEST

static const char *const healthy[] = {
	"thrust",	   "cub", "causes padding", "causes early-return", "causes spare-slot",
	"causes fast-math"};

START_TEST(healthy_programs_have_no_finding)
{
	struct result result;

	record(healthy[_i]);
	result = explain(0, "t.rekern");
	assert_no_cause(result);
	assert_number(result, "steps.skipped", 0);
	ck_assert_uint_eq(json_array_size(at(result, "notes")), 0);
}
END_TEST

static const struct {
	const char *command;
	const char *note;
} doubts[] = {
	{"causes harmless-race", "give the same results"},
	{"causes like-a-return", "before an early return"},
};

START_TEST(what_may_be_harmless_is_only_noted)
{
	struct result result;

	record(doubts[_i].command);
	result = explain(0, "t.rekern");
	assert_no_cause(result);
	assert_has(text_at(result, "notes.0.text"), doubts[_i].note);
}
END_TEST

static const char *const independent_of_lockstep[] = {"cub", "causes arch-branch", "causes tf32"};

START_TEST(lanes_can_run_apart)
{
	record(independent_of_lockstep[_i]);
	replay(0, "--device cpu:lanes=apart");
}
END_TEST

/* One of these sums is nothing but rounding errors, and so depends on fusion altogether. */
START_TEST(noise_is_a_finding_only_where_it_is_all_there_is)
{
	struct result result;

	record("healthy");
	result = explain(1, "t.rekern");
	ck_assert_uint_eq(json_array_size(at(result, "causes")), 1);
	assert_has(text_at(result, "causes.0.name"), "cancelling_sum");
}
END_TEST

static const struct {
	const char *recorded;
	const char *command;
	const char *device;
	const char *cause; /* NULL for none */
} targets[] = {
	{"cpu", "causes launch-limit", "cpu:t4", "launch-limit"},
	{"cpu", "causes launch-limit", "cpu:rtx3080"},
	{"cpu", "causes arch-branch", "cpu:t4", "arch-branch"},
	{"cpu", "causes arch-branch", "cpu:h100"},
	{"cpu", "causes tf32", "cpu:t4", "tf32"},
	{"cpu", "causes sm-count", "cpu:t4", "sm-count"},
	{"cpu", "causes sm-count", "cpu:t4,sms=108"},
	{"cpu", "causes race", "cpu:t4,seed=3", "race"},
	{"cpu", "causes warp-sync", "cpu:t4", "warp-sync"},
	{"cpu", "faulty scale-all", "cpu:t4", "sm-count"},
	{"cpu:h100", "causes-newer race-mended", "cpu:a100", "no-kernel-image"},
	{"cpu:h100", "causes race-mended", "cpu:a100"},
};

START_TEST(a_device_narrows_the_question)
{
	struct result result;

	record_as("t.rekern", targets[_i].recorded, targets[_i].command);
	result = explain(targets[_i].cause != NULL,
			 rk_path_of("t.rekern --device %s", targets[_i].device).text);
	if (targets[_i].cause)
		assert_text(result, "causes.0.cause", targets[_i].cause);
	else
		assert_no_cause(result);
}
END_TEST

START_TEST(a_refused_launch_is_explained_where_it_was_recorded)
{
	record_as("t.rekern", "cpu:t4", "causes launch-limit");
	assert_has(text_at(explain(1, "t.rekern"), "causes.0.evidence"), "allows 64 KiB");
}
END_TEST

START_TEST(steps_can_be_chosen)
{
	record("causes uninitialized");
	assert_no_cause(explain(0, "t.rekern --step 0"));
	assert_number(explain(1, "t.rekern --step 1"), "causes.0.step", 1);
	assert_no_cause(explain(0, "t.rekern --ignore add_up"));
	assert_has(sh(128, "rekern explain t.rekern --step 2").err, "no step in that range");
	assert_has(sh(128, "rekern explain t.rekern t.rekern --step 2").err, "has no step 2");
	assert_has(sh(128, "rekern explain t.rekern --step 0 --steps 0:1").err, "not both");
}
END_TEST

START_TEST(a_tolerance_makes_a_variation_harmless)
{
	record("causes tf32");
	assert_no_cause(explain(0, "t.rekern --rtol 0.001"));
}
END_TEST

START_TEST(what_cannot_be_checked_is_a_gap)
{
	struct result result;

	sh(0, "rekern record --device cpu --level summary -o t.rekern -- causes race");
	result = explain(125, "t.rekern");
	assert_text(result, "verdict", "inconclusive");
	assert_has(text_at(result, "gaps.0.text"), "--level full");
}
END_TEST

/* Two traces */

static const struct {
	const char *devices[2];
	const char *programs[2];
	const char *name;
	const char *cause;
	const char *evidence;
} pairs[] = {
	{{"cpu", "cpu:t4"}, {"causes", "causes"}, "launch-limit", "launch-limit", "allows 64 KiB"},
	{{"cpu", "cpu:t4"}, {"causes", "causes"}, "sm-count", "sm-count", "80 for 40"},
	{{"cpu", "cpu:t4"}, {"causes", "causes"}, "arch-branch", "arch-branch", "compute_75"},
	{{"cpu", "cpu:t4"}, {"causes", "causes"}, "tf32", "tf32", "all 128 values"},
	{{"cpu", "cpu:seed=3"}, {"causes", "causes"}, "race", "race", "in reverse order"},
	{{"cpu", "cpu"}, {"causes", "causes"}, "warp-sync", "warp-sync", "runs ahead alone"},
	{{"cpu", "cpu:seed=3"},
	 {"causes", "causes"},
	 "divergent-barrier",
	 "divergent-barrier",
	 "waits"},
	{{"cpu:fill=0", "cpu:fill=64"},
	 {"causes", "causes"},
	 "uninitialized",
	 "uninitialized",
	 "PTX line"},
	{{"cpu", "cpu:seed=3"},
	 {"causes", "causes"},
	 "unwritten-shared",
	 "uninitialized",
	 "shared"},
	{{"cpu", "cpu:seed=3"}, {"causes", "causes"}, "atomic-order", "atomic-order", "ascending"},
	{{"cpu", "cpu"}, {"causes", "causes-unfused"}, "fma", "fma", "all 4,096 values"},
	{{"cpu", "cpu:fmad=off"}, {"causes", "causes"}, "fma", "fma", "with fusion off"},
	{{"cpu", "cpu"}, {"causes", "causes-fast"}, "fast-math", "fast-math", "made exact"},
	{{"cpu", "cpu"}, {"causes", "causes-fast"}, "subnormal", "fast-math", "flush to zero off"},
};

static void record_pair(size_t row, const char *suffix)
{
	for (int side = 0; side < 2; side++)
		record_as(side ? "b.rekern" : "a.rekern", pairs[row].devices[side],
			  rk_path_of("%s %s%s", pairs[row].programs[side], pairs[row].name, suffix)
				  .text);
}

START_TEST(two_runs_get_their_cause_first)
{
	struct result result;

	record_pair(_i, "");
	result = explain(1, "a.rekern b.rekern");
	assert_text(result, "causes.0.cause", pairs[_i].cause);
	assert_has(text_at(result, "causes.0.evidence"), pairs[_i].evidence);
	record_pair(_i, "-mended");
	assert_no_cause(explain(0, "a.rekern b.rekern"));
}
END_TEST

START_TEST(an_unchecked_launch_without_code_is_named)
{
	record_as("t.rekern", "cpu:h100", "causes-newer race-mended");
	check(1, "", "--device cpu:a100 -- causes-newer race-mended");
	assert_text(explain(1, "t.rekern t.check.rekern"), "causes.0.cause", "no-kernel-image");
	assert_text(explain(1, "t.check.rekern"), "causes.0.cause", "no-kernel-image");
}
END_TEST

START_TEST(other_code_is_named)
{
	record_as("a.rekern", "cpu", "learning");
	record_as("b.rekern", "cpu", "learning-faulty");
	assert_text(explain(1, "a.rekern b.rekern"), "causes.0.cause", "library-version");
}
END_TEST

START_TEST(another_file_is_named)
{
	sh(0, "cp $SOURCE/fixtures/renderer/*.* . && rekern record --device cpu --stop-after 6 -o "
	      "t.rekern -- render heart.pbm mesh.txt && sed -i '1s/^/1/' mesh.txt");
	check(1, "", "--device cpu -- render heart.pbm mesh.txt");
	assert_text(explain(1, "t.rekern t.check.rekern"), "causes.0.cause", "input");
}
END_TEST

/* No card rounds at random, so no experiment undoes it. */
START_TEST(without_evidence_it_does_not_know)
{
	struct result result;

	record_as("a.rekern", "cpu", "causes race-mended");
	record_as("b.rekern", "cpu:rounding=random,seed=1", "causes race-mended");
	result = explain(1, "a.rekern b.rekern --exact");
	assert_no_cause(result);
	ck_assert_uint_gt(json_array_size(at(result, "tried")), 1);
	assert_has(sh(1, "rekern explain a.rekern b.rekern --exact").out, "does not know");
}
END_TEST

START_TEST(reports_have_the_cause)
{
	struct result result;

	record("causes race");
	result = sh(1, "rekern replay t.rekern --device cpu:seed=3 --json");
	assert_has(sh(1, "%s", rk_path_of("%s", text_at(result, "explain_command")).text).out,
		   "Cause: race");
	sh(0, "rekern report t.rekern --device cpu:seed=3 -o issue.md -o page.html -o repro.zip");
	assert_has(sh(0, "cat issue.md").out, marked_line("race: write").text);
	assert_has(sh(0, "cat page.html").out, "The cause (race)");
	assert_text(explain(1, "repro.zip"), "causes.0.cause", "race");
	sh(0, "rekern report t.rekern --device cpu:seed=3 --no-explain -o issue.md");
	sh(1, "grep -e 'Cause:' -e 'The cause' issue.md");
}
END_TEST

/* Long traces */

START_TEST(a_finding_at_every_step_is_kept_once)
{
	struct rk_verdict verdict;
	struct rk_inquiry q = {&verdict};

	rk_verdict_start(&verdict, "");
	for (unsigned step = 0; step < 1000; step++)
		rk_name_cause(&q, "stream-race", step, "kernel", "at step %u", step);
	ck_assert_uint_eq(verdict.causes.count, 1);
	ck_assert_uint_eq(verdict.causes.items[0].count, 1000);
	ck_assert_str_eq(verdict.causes.items[0].evidence, "at step 0");
	ck_assert_uint_lt(verdict.index.count, 10);
	rk_verdict_free(&verdict);
}
END_TEST

/* Whether a kernel finds the allocation unwritten. It writes nothing itself. */
static bool is_unwritten(struct rk_freshness *freshness, uint64_t allocation)
{
	struct rk_buffer buffer = {allocation, RK_BUFFER_DEVICE, 4096, 16};
	struct rk_event kernel = {
		.kind = RK_EVENT_KERNEL, .buffers = {&buffer, 1}, .ending.finished = true};
	struct rk_spans *unwritten = rk_unwritten_before(freshness, &kernel);
	bool answer = unwritten && rk_spans_size(unwritten) == buffer.size;

	free(unwritten);
	rk_note_written(freshness, &kernel, &(struct rk_touch){0});
	return answer;
}

START_TEST(allocations_that_are_long_out_of_use_count_as_written)
{
	struct rk_freshness freshness = {0};
	bool all_unwritten = true;

	for (uint64_t id = 2; id < 4 * RK_RECENT_ALLOCATIONS; id++)
		all_unwritten &= is_unwritten(&freshness, id) && is_unwritten(&freshness, 1);
	ck_assert(all_unwritten && !freshness.failed);
	ck_assert_uint_le(freshness.recent.count + freshness.older.count,
			  2 * RK_RECENT_ALLOCATIONS);
	ck_assert(!is_unwritten(&freshness, 2));
	rk_freshness_free(&freshness);
}
END_TEST

void add_explaining(SRunner *runner)
{
	TCase *tests = new_suite(runner, "explaining");

	ADD_ROWS(tests, an_audit_names_the_cause_first, audits);
	add_long_test(tests, the_ptx_line_is_that_of_the_build);
	ADD_ROWS(tests, healthy_programs_have_no_finding, healthy);
	tcase_add_test(tests, noise_is_a_finding_only_where_it_is_all_there_is);
	ADD_ROWS(tests, what_may_be_harmless_is_only_noted, doubts);
	ADD_ROWS(tests, lanes_can_run_apart, independent_of_lockstep);
	ADD_ROWS(tests, a_device_narrows_the_question, targets);
	tcase_add_test(tests, a_refused_launch_is_explained_where_it_was_recorded);
	tcase_add_test(tests, steps_can_be_chosen);
	tcase_add_test(tests, a_tolerance_makes_a_variation_harmless);
	tcase_add_test(tests, what_cannot_be_checked_is_a_gap);
	ADD_ROWS(tests, two_runs_get_their_cause_first, pairs);
	tcase_add_test(tests, an_unchecked_launch_without_code_is_named);
	tcase_add_test(tests, other_code_is_named);
	tcase_add_test(tests, another_file_is_named);
	tcase_add_test(tests, without_evidence_it_does_not_know);
	tcase_add_test(tests, reports_have_the_cause);
	tcase_add_test(tests, a_finding_at_every_step_is_kept_once);
	tcase_add_test(tests, allocations_that_are_long_out_of_use_count_as_written);
}
