/* --level timing, and what the verbs make of its traces. No test depends on how long work takes. */
#include "tests/support/support.h"

#include "job/sample.h"
#include "speed/timeline.h"
#include "trace/writer.h"

#define TIME "rekern record --level timing -o t.rekern --device cpu"
/* What rounding may cost a time, which the driver gives in float milliseconds. */
#define SLACK 1e-4

static struct rk_timeline timeline;

static int try_reading(const char *path, struct rk_error *err)
{
	struct rk_trace *trace;
	int rc;

	rk_timeline_free(&timeline);
	assert_ok(rk_trace_open(&trace, path, err), *err);
	rc = rk_read_timeline(&timeline, trace, err);
	rk_trace_free(trace);
	return rc;
}

static void read_timeline(const char *path)
{
	struct rk_error err;

	assert_ok(try_reading(path, &err), err);
}

/* `words` go on from the device's name. */
static void time_run(const char *words)
{
	sh(0, TIME "%s", words);
	read_timeline("t.rekern");
}

/* Of those whose name starts so. NULL when there are fewer. */
static const struct rk_activity *find(enum rk_activity_kind kind, const char *name, size_t index)
{
	RK_EACH(activity, &timeline.activities)
		if (activity->kind == kind && rk_starts_with(activity->name, name) && !index--)
			return activity;
	return NULL;
}

static const struct rk_activity *nth(enum rk_activity_kind kind, const char *name, size_t index)
{
	const struct rk_activity *activity = find(kind, name, index);

	if (!activity)
		ck_abort_msg("there is no '%s' number %zu", name, index);
	return activity;
}

static size_t count(enum rk_activity_kind kind, const char *name)
{
	size_t found = 0;

	while (find(kind, name, found))
		found++;
	return found;
}

START_TEST(kernels_copies_and_waits_have_their_times_and_their_work)
{
	const struct rk_activity *last_wait;

	time_run(" $KIT/timing 3 32");
	last_wait = nth(RK_ACTIVITY_WAIT, "cuCtxSynchronize", 1);
	ck_assert(timeline.device.emulated && timeline.untimed == 0);
	ck_assert_int_eq(count(RK_ACTIVITY_KERNEL, ""), 4);
	for (size_t i = 0; i < 4; i++) {
		const struct rk_activity *kernel =
			nth(RK_ACTIVITY_KERNEL, "gather(unsigned int", i);

		ck_assert(kernel->step == i && kernel->work == 128 && !kernel->is_debug_build);
		ck_assert(kernel->seconds > 0 && kernel->start >= kernel->called);
		ck_assert(kernel->called < last_wait->called);
		ck_assert(kernel->name == nth(RK_ACTIVITY_KERNEL, "", 0)->name);
	}
	ck_assert_int_eq(nth(RK_ACTIVITY_COPY, "copy to the device", 0)->work, 32 * 1024);
	ck_assert_int_eq(count(RK_ACTIVITY_WAIT, "cuMemcpyHtoD"), 2);
	ck_assert_int_eq(count(RK_ACTIVITY_WAIT, "cuMemFree"), 2);
	ck_assert(last_wait->host_seconds > 0);
}
END_TEST

START_TEST(a_thread_has_the_id_that_the_system_gives_it)
{
	long id = strtol(sh(0, TIME " sh -c 'echo $$; exec timed reset'").out, NULL, 10);

	read_timeline("t.rekern");
	ck_assert_int_eq(nth(RK_ACTIVITY_KERNEL, "", 0)->thread, id);
}
END_TEST

START_TEST(no_data_is_kept)
{
	sh(0, TIME " $KIT/timing 2 4096");
	ck_assert_int_lt(number_at(sh(0, "rekern verify --json t.rekern"), "bytes"), 200000);
	ck_assert_int_eq(number_at(sh(0, "rekern verify --json t.rekern"), "events"), 0);
}
END_TEST

static double end_of(const struct rk_activity *work)
{
	return work->start + work->seconds;
}

START_TEST(held_work_holds_no_call_up_and_polling_is_one_wait)
{
	const struct rk_activity *wait;
	double first_query;

	time_run(" timed held");
	first_query = nth(RK_ACTIVITY_WAIT, "cuStreamQuery", 0)->called;
	ck_assert_int_eq(count(RK_ACTIVITY_KERNEL, "nothing"), 150);
	ck_assert_int_eq(timeline.untimed, 0);
	ck_assert_int_lt(count(RK_ACTIVITY_WAIT, "cuStreamQuery"), 500);
	ck_assert(nth(RK_ACTIVITY_KERNEL, "", 149)->called < first_query);
	for (size_t i = 1; i < 150; i++)
		ck_assert(end_of(nth(RK_ACTIVITY_KERNEL, "", i - 1)) <=
			  nth(RK_ACTIVITY_KERNEL, "", i)->start + SLACK);
	wait = nth(RK_ACTIVITY_WAIT, "cuStreamSynchronize", 0);
	ck_assert(end_of(nth(RK_ACTIVITY_KERNEL, "", 149)) <=
		  wait->called + wait->host_seconds + SLACK);
}
END_TEST

static const struct {
	const char *words;
	int status;
	size_t kernels;
	uint64_t untimed;
} corners[] = {
	{" timed never-released", 0, 2, 3},
	{" timed crash", 134, 300, 0},
	{" timed reset", 0, 5, 0},
	{":gpus=2 timed two-gpus", 0, 5, 0},
	{" timed beside-a-capture", 0, 100, 0},
	{" --stop-after 70 timed endless", 0, 70, 0},
	{" --steps 10:20 timed held", 0, 10, 0},
	{" --only triple marked", 0, 3, 0},
	{" plumbing threads", 0, 40, 0},
	{" plumbing-per-thread threads", 0, 40, 0},
	{":driver=470 $KIT/plumbing-11 pointers", 0, 2, 0},
	{" $KIT/waiting exec", 0, 4, 0},
};

START_TEST(every_kernel_is_accounted_for)
{
	sh(corners[_i].status, TIME "%s", corners[_i].words);
	read_timeline("t.rekern");
	ck_assert_int_eq(count(RK_ACTIVITY_KERNEL, ""), corners[_i].kernels);
	ck_assert_int_eq(timeline.untimed, corners[_i].untimed);
}
END_TEST

static const char *const awkward_programs[] = {
	"$KIT/waiting later-launch",
	"$KIT/waiting host-function",
	"--device cpu:gpus=2 $KIT/waiting blocked-copy",
	"$KIT/waiting capture-in-thread",
	"$KIT/waiting late-exit",
	"$KIT/waiting fork",
	"contexts foreign-stream",
	"graphs allocating",
	"plumbing texture",
};

START_TEST(a_program_runs_as_it_does_alone)
{
	sh(0, TIME " --strict %s && rekern verify t.rekern", awkward_programs[_i]);
}
END_TEST

START_TEST(a_graph_is_timed_whole_and_its_kernels_are_counted)
{
	time_run(" graphs captured");
	ck_assert(count(RK_ACTIVITY_GRAPH, "") == 2 && count(RK_ACTIVITY_KERNEL, "") == 0);
	ck_assert(nth(RK_ACTIVITY_GRAPH, "", 1)->step == 4 &&
		  nth(RK_ACTIVITY_GRAPH, "", 1)->work == 4);
	ck_assert(nth(RK_ACTIVITY_GRAPH, "", 1)->seconds > 0);
	assert_has(nth(RK_ACTIVITY_GRAPH, "", 1)->name, "graph of 4 from");
	assert_number(sh(0, "rekern show --json t.rekern"), "steps", 8);
}
END_TEST

static bool has_compiled(void)
{
	RK_EACH(activity, &timeline.activities)
		if (activity->was_compiled)
			return true;
	return false;
}

START_TEST(a_load_says_whether_it_had_to_compile)
{
	time_run(":a100 $KIT/driver-api $FIXTURES/module.fatbin");
	ck_assert(count(RK_ACTIVITY_LOAD, "") > 0 && !has_compiled());
	time_run(":t4 $KIT/driver-api $FIXTURES/module.fatbin");
	ck_assert(has_compiled());
	time_run(":a100 faulty element");
	ck_assert(!has_compiled());
	time_run(":a100 plumbing simple");
	ck_assert(has_compiled());
}
END_TEST

static const char *const debug_builds[] = {"-fatbin -arch=sm_80", "-ptx -arch=compute_80"};

START_TEST(a_debug_build_is_marked)
{
	sh(0, "$NVCC -G %s -o code $SOURCE/fixtures/module.cu", debug_builds[_i]);
	time_run(" $KIT/driver-api code");
	ck_assert(nth(RK_ACTIVITY_KERNEL, "", 0)->is_debug_build);
}
END_TEST

START_TEST(marks_are_ops_around_their_kernels)
{
	const struct rk_activity *op;
	const struct rk_activity *kernel;

	time_run(" --iterations 1:3 marked");
	op = nth(RK_ACTIVITY_OP, "scaling", 0);
	kernel = nth(RK_ACTIVITY_KERNEL, "triple", 0);
	ck_assert_int_eq(count(RK_ACTIVITY_OP, ""), 4);
	ck_assert(op->iteration == 1 && op->work == 64 && !op->is_nested && kernel->is_nested);
	ck_assert(op->called <= kernel->called &&
		  kernel->called <= op->called + op->host_seconds + SLACK);
}
END_TEST

/* Its one operator launches a kernel of the CPU device, as PyTorch's do on a GPU. */
START_TEST(the_ops_of_pytorch_are_timed_with_the_kernels_within)
{
	sh(0, TIME " %s -B $SOURCE/fixtures/pytorch/timed.py",
	   optional_tool("pytorch-2.14.1/bin/python").text);
	read_timeline("t.rekern");
	ck_assert_int_eq(nth(RK_ACTIVITY_OP, "aten::mm", 0)->work, 4 * 8 + 8 * 2 + 4 * 2);
	ck_assert(nth(RK_ACTIVITY_OP, "aten::mm", 0)->shape !=
		  nth(RK_ACTIVITY_OP, "aten::mm", 1)->shape);
	ck_assert_int_eq(nth(RK_ACTIVITY_OP, "aten::relu", 2)->iteration, 2);
	ck_assert_int_eq(count(RK_ACTIVITY_KERNEL, ""), 3);
	ck_assert(nth(RK_ACTIVITY_KERNEL, "", 2)->is_nested &&
		  nth(RK_ACTIVITY_KERNEL, "", 2)->seconds > 0);
	ck_assert_int_eq(nth(RK_ACTIVITY_KERNEL, "", 2)->step,
			 nth(RK_ACTIVITY_OP, "aten::erfinv", 2)->step);
}
END_TEST

START_TEST(each_process_has_a_trace_of_its_own)
{
	sh(0, TIME " sh -c 'timed reset && timed held'");
	read_timeline("t.process0.rekern");
	ck_assert_int_eq(count(RK_ACTIVITY_KERNEL, "nothing"), 5);
	read_timeline("t.process1.rekern");
	ck_assert_int_eq(count(RK_ACTIVITY_KERNEL, "nothing"), 150);
	assert_number(sh(0, "rekern show --json t.rekern"), "traces.1.steps", 150);
}
END_TEST

START_TEST(the_verbs_for_data_refuse_it_and_name_speed)
{
	static const char *const verbs[] = {"replay t.rekern --device cpu",
					    "check t.rekern --device cpu -- true",
					    "diff t.rekern f.rekern",
					    "diff f.rekern t.rekern",
					    "explain t.rekern",
					    "report t.rekern --device cpu -o i.md",
					    "bisect t.rekern --device cpu --good a --bad b -- true",
					    "check f.rekern --level timing -- true"};
	struct rk_error err;

	sh(0, TIME " timed reset && rekern record --device cpu -o f.rekern timed reset");
	for (size_t i = 0; i < RK_COUNT(verbs); i++)
		assert_has(sh(128, "rekern %s", verbs[i]).err, "'rekern speed'");
	assert_has(sh(128, TIME " --runs 2 true").err, "--runs");
	assert_has(sh(128, "rekern export t.rekern --step 0 -o x").err, "Leave out --step");
	assert_has(sh(128, "rekern export t.rekern -o t.rekern").err, "needs a new file");
	assert_has(sh(128, "rekern show t.rekern --step 0").err, "--steps 0");
	assert_has(sh(0, "rekern show t.rekern").out, " us  6 threads\n");
	ck_assert_int_eq(try_reading("f.rekern", &err), RK_EUNSUPPORTED);
	assert_has(err.message, "--level timing");
}
END_TEST

static double real_in(const json_t *event, const char *name)
{
	return json_number_value(json_object_get(event, name));
}

START_TEST(the_export_has_a_track_for_each_stream_and_thread)
{
	struct result result;
	double ends[2] = {0};
	size_t kernels = 0;
	json_t *event;
	size_t i;

	sh(0, TIME ":gpus=2 timed two-gpus");
	result = sh(0, "rekern export t.rekern -o t.json && cat t.json");
	ck_assert(json_is_true(at(result, "otherData.emulated")));
	assert_has(result.out, "emulated");
	assert_has(result.out,
		   "\"pid\":2,\"name\":\"thread_name\",\"tid\":1,\"args\":{\"name\":\"stream 1\"}");
	assert_has(result.out, "\"cat\":\"wait\"");
	json_array_foreach(at(result, "traceEvents"), i, event) {
		const char *category = json_string_value(json_object_get(event, "cat"));
		int gpu = real_in(event, "pid") == 3;

		if (!category || !rk_streq(category, "kernel"))
			continue;
		ck_assert(real_in(event, "ts") >= ends[gpu]);
		ends[gpu] = real_in(event, "ts") + real_in(event, "dur");
		kernels++;
	}
	ck_assert(kernels == 5 && ends[0] > 0 && ends[1] > 0);
}
END_TEST

START_TEST(an_export_that_cannot_be_written_leaves_the_old_file)
{
	sh(0, TIME " timed held && echo old >t.json");
	assert_has(sh(128, "trap '' XFSZ; ulimit -f 8; rekern export t.rekern -o t.json").err,
		   "cannot write t.json");
	ck_assert_str_eq(sh(0, "cat t.json*").out, "old\n");
	ck_assert_ptr_nonnull(sh(0, "rekern export t.rekern -o /dev/stdout | cat").json);
}
END_TEST

static void forge(const struct rk_span *spans, size_t span_count)
{
	struct rk_sample reading = {.time = 5000, .subject = RK_OF_GPU};
	struct rk_journal journal = {0};
	struct rk_fact level = {"level", "timing"};
	struct rk_writer *writer;
	struct rk_error err;

	assert_ok(rk_writer_create(&writer, "partial", &(struct rk_facts){{&level, 1}}, &err), err);
	rk_write_name(writer, 1, "a\"\\\033[2J\xff");
	rk_write_spans(writer, 0, spans, span_count);
	rk_sample_set(&reading, RK_GPU_SM_CLOCK, 1234);
	ck_assert(rk_pack_sample(&journal, &reading));
	rk_write_journal(writer, journal.entries.items, journal.entries.count);
	rk_journal_free(&journal);
	assert_ok(rk_writer_seal(writer, (struct rk_stop){0}, "forged", &err), err);
	rk_writer_free(writer);
}

START_TEST(the_machine_s_readings_are_exported_as_counters)
{
	forge(&(struct rk_span){RK_SPAN_WAIT, .name = 1, .called = 2000}, 1);
	assert_has(sh(0, "rekern export forged -o f.json && cat f.json").out,
		   "{\"ph\":\"C\",\"pid\":2,\"name\":\"SM clock\","
		   "\"ts\":3.000,\"args\":{\"MHz\":1234}}");
}
END_TEST

START_TEST(a_forged_trace_does_no_harm)
{
	const struct rk_span extremes[] = {
		{RK_SPAN_KERNEL, UINT32_MAX, 1, UINT64_MAX, UINT64_MAX, UINT32_MAX, UINT32_MAX,
		 UINT32_MAX, INT64_MAX, UINT64_MAX, UINT64_MAX, UINT64_MAX, UINT64_MAX},
		{RK_SPAN_LOAD, .name = 1},
		{99, .name = 1},
	};
	struct result result;

	forge(extremes, RK_COUNT(extremes));
	ck_assert(!strchr(sh(0, "rekern show --all forged").out, '\033'));
	result = sh(0, "rekern export forged -o f.json && cat f.json");
	assert_text(result, "traceEvents.2.name", "a\"\\?[2J?");
	forge(&(struct rk_span){RK_SPAN_WAIT, .name = 2}, 1);
	assert_has(sh(128, "rekern verify forged").err, "a name is missing");
	assert_has(sh(128, "rekern export forged -o f.json").err, "a name is missing");
}
END_TEST

void add_timing(SRunner *runner)
{
	TCase *tests = new_suite(runner, "timing");

	tcase_add_test(tests, kernels_copies_and_waits_have_their_times_and_their_work);
	tcase_add_test(tests, a_thread_has_the_id_that_the_system_gives_it);
	tcase_add_test(tests, no_data_is_kept);
	tcase_add_test(tests, held_work_holds_no_call_up_and_polling_is_one_wait);
	ADD_ROWS(tests, every_kernel_is_accounted_for, corners);
	ADD_ROWS(tests, a_program_runs_as_it_does_alone, awkward_programs);
	tcase_add_test(tests, a_graph_is_timed_whole_and_its_kernels_are_counted);
	tcase_add_test(tests, a_load_says_whether_it_had_to_compile);
	ADD_ROWS(tests, a_debug_build_is_marked, debug_builds);
	tcase_add_test(tests, marks_are_ops_around_their_kernels);
	add_long_test(tests, the_ops_of_pytorch_are_timed_with_the_kernels_within);
	tcase_add_test(tests, each_process_has_a_trace_of_its_own);
	tcase_add_test(tests, the_verbs_for_data_refuse_it_and_name_speed);
	tcase_add_test(tests, the_export_has_a_track_for_each_stream_and_thread);
	tcase_add_test(tests, an_export_that_cannot_be_written_leaves_the_old_file);
	tcase_add_test(tests, the_machine_s_readings_are_exported_as_counters);
	tcase_add_test(tests, a_forged_trace_does_no_harm);
}
