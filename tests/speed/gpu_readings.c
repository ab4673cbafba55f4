/* What is read from NVML, which nvml/library.c plays. */
#include "tests/speed/conditions.h"

#include "job/trace_samples.h"

#include <dlfcn.h>
#include <unistd.h>

#define SOURCES "$SOURCE/tests/speed/nvml/"
#define WITH_HEADER "$CC -Wno-deprecated-declarations -I%s "
#define REAL_CARD "GPU-ab010203-0405-0607-0809-0a0b0c0d0e0"

static struct rk_path header_folder(void)
{
	return optional_tool("nvml/nvidia/cu13/include");
}

static void build_nvml(const char *flags)
{
	sh(0,
	   WITH_HEADER "%s -shared -fPIC -Wl,-soname,libnvidia-ml.so.1 " SOURCES "library.c "
		       "-o libnvidia-ml.so.1",
	   header_folder().text, flags);
}

static void build_job(void)
{
	sh(0, "$CC -idirafter " CUDA_INCLUDE " " SOURCES "job.c -o job -L$BUILD/lib/rekern/cpu "
	      "-l:libcuda.so.1 -Wl,--allow-shlib-undefined");
}

/* Of one of the cards of cpu:a100. */
static struct rk_label uuid(int device)
{
	struct rk_hash hash = rk_hash_text("a100");
	unsigned long long first = __builtin_bswap64(hash.low);
	unsigned long long second = __builtin_bswap64(hash.high + device);
	struct rk_label label;

	snprintf(label.text, sizeof label.text, "GPU-%08llx-%04llx-%04llx-%04llx-%012llx",
		 first >> 32, first >> 16 & 0xffff, first & 0xffff, second >> 48,
		 second & 0xffffffffffff);
	return label;
}

static struct rk_readings *read_trace(const char *path)
{
	struct rk_readings *readings;
	struct rk_trace *trace;
	struct rk_error err;

	assert_ok(rk_trace_open(&trace, path, &err), err);
	assert_ok(rk_read_readings(&readings, trace, &err), err);
	rk_trace_free(trace);
	return readings;
}

static void record_with(struct rk_path cards, const char *command)
{
	build_job();
	sh(0,
	   "NVML_CARDS='%s' LD_LIBRARY_PATH=$PWD rekern record -o t.rekern --level timing "
	   "--device cpu:a100,gpus=3 -- %s",
	   cards.text, command);
}

/* What the real host is doing meanwhile is left out. */
static const char *about_gpus(struct rk_observations *observations)
{
	for (size_t i = observations->list.count; i-- > 0;)
		if (observations->list.items[i].gpu < 0)
			rk_vec_remove(&observations->list, i);
	return spell_out(observations);
}

static const char *diagnose(const struct rk_readings *readings)
{
	struct rk_observations observations = {0};

	ck_assert(rk_observe_period(&observations, readings, ALWAYS));
	return about_gpus(&observations);
}

START_TEST(our_declarations_agree_with_the_header)
{
	sh(0, WITH_HEADER "-fsyntax-only -I$SOURCE/src " SOURCES "declarations.c",
	   header_folder().text);
}

/* NVML counts them in another order, and has a fourth. */
START_TEST(three_gpus_of_one_process_are_each_diagnosed)
{
	struct rk_readings *readings;
	const char *text;

	build_nvml("");
	record_with(rk_path_of("%s=healthy " REAL_CARD "0=hot %s=hot %s=capped", uuid(2).text,
			       uuid(0).text, uuid(1).text),
		    "./job 0 1 2");
	readings = read_trace("t.rekern");
	ck_assert_str_eq(diagnose(readings),
			 "thermal-throttle: GPU 0 is throttled by heat for 100% of its busy time, "
			 "SM clock 900 MHz of 1410, at 88 C, drawing 180 W, limit 300 W\n"
			 "power-cap: GPU 1 is held at its power cap for 100% of its busy time, "
			 "SM clock 1005 MHz of 1410, at 66 C, drawing 300 W, limit 300 W\n"
			 "healthy: GPU 2 is healthy: busy 98% of the time, "
			 "SM clock 1410 MHz of 1410, at 58 C, drawing 240 W, limit 300 W\n");
	assert_has(rk_coverage_line(readings, ALWAYS).text, "3 GPUs");
	text = sh(125, "rekern speed t.rekern").out;
	assert_has(text, "GPU 0 is throttled by heat");
	assert_has(text, "GPU 1 is held at its power cap");
	assert_has(text, "GPU 2 is healthy");
	sh(0, "rekern verify t.rekern");
	rk_readings_free(readings);
}

START_TEST(each_trace_has_only_its_own_gpus_and_only_what_they_show)
{
	struct rk_readings *first, *second;

	build_nvml("-DOLD_DRIVER");
	record_with(
		rk_path_of("%s=hot %s=bare %s=capped", uuid(0).text, uuid(1).text, uuid(2).text),
		"sh -c './job 1 && ./job 2'");
	sh(0, "set -- t.*.rekern; mv $1 first; mv $2 second");
	first = read_trace("first");
	second = read_trace("second");
	ck_assert_str_eq(diagnose(first), "healthy: GPU 1 is healthy: busy 98% of the time, "
					  "SM clock 1410 MHz of 1410\n");
	RK_EACH(gauge, &rk_gauges_of(first)->list)
		ck_assert_str_ne(gauge->name.text, "temperature");
	assert_has(diagnose(second), "power-cap: GPU 2");
	assert_has(rk_coverage_line(second, ALWAYS).text, "1 GPU");
	rk_readings_free(first);
	rk_readings_free(second);
}

static const char *const failures[] = {"hanging", "crashing"};

START_TEST(a_failing_nvml_spares_the_recording_and_a_real_card_is_not_the_emulator)
{
	struct rk_readings *readings;

	build_nvml("");
	record_with(rk_path_of(REAL_CARD "0=%s", failures[_i]), "./job 0");
	readings = read_trace("t.rekern");
	ck_assert_uint_gt(readings->samples.list.count, 0);
	RK_EACH(sample, &readings->samples.list)
		ck_assert_uint_ne(sample->subject, RK_OF_GPU);
	rk_readings_free(readings);
}

START_TEST(other_levels_have_no_samples_and_gpus_go_by_the_variables_of_the_process)
{
	struct rk_target target = {.driver = {"./driver.so"}};
	struct rk_sampler sampler = {0};
	struct rk_journal journal = {0};
	struct rk_readings *readings;
	struct rk_sample sample;

	build_job();
	sh(0, "$CC -shared -fPIC " SOURCES "driver.c -o driver.so; touch enough");
	record("env CUDA_VISIBLE_DEVICES=2 sh -c './job 0; sleep 0.3'");
	readings = read_trace("t.rekern");
	ck_assert_uint_eq(readings->samples.list.count, 0);
	for (unsigned i = 0; i < 3; i++) {
		sample = (struct rk_sample){TENTH, 0, RK_OF_GPU, i};
		rk_sample_set(&sample, RK_GPU_TEMPERATURE, 50 + i);
		snprintf(sampler.gpus[i].uuid, RK_NVML_UUID_SIZE, REAL_CARD "%u", i);
		ck_assert(rk_samples_add(&sampler.samples, &sample));
	}
	ck_assert(
		rk_pick_samples(&journal, &sampler, "t.rekern", &target, &(struct rk_gpu_view){0}));
	ck_assert_uint_eq(journal.entries.count, 1);
	ck_assert(rk_unpack_sample(&sample, journal.entries.items));
	ck_assert_uint_eq(sample.id, 0);
	ck_assert_uint_eq(sample.values[RK_GPU_TEMPERATURE], 52);
	rk_journal_free(&journal);
	rk_sampler_free(&sampler);
	rk_readings_free(readings);
}

/* Once the library is loaded, the sampler finds it by its name. */
static struct rk_readings *watch_with(const char *cards)
{
	struct rk_readings *readings;
	struct rk_watcher *watcher;
	struct rk_error err;

	build_nvml("");
	setenv("NVML_CARDS", cards, true);
	ck_assert_ptr_nonnull(dlopen("./libnvidia-ml.so.1", RTLD_NOW));
	assert_ok(rk_watcher_start(&watcher, getpid(), &err), err);
	while (access("enough", F_OK) < 0)
		ck_assert(rk_watcher_tick(watcher));
	assert_ok(rk_watcher_finish(&readings, watcher, &err), err);
	return readings;
}

START_TEST(a_watcher_keeps_the_gpus_of_its_process)
{
	struct rk_readings *readings = watch_with("a=hot b=shared");

	ck_assert_str_eq(diagnose(readings),
			 "other-processes: GPU 1 is shared with 1 other process\n");
	ck_assert_ptr_null(strstr(rk_coverage_line(readings, ALWAYS).text, "all there are"));
	rk_readings_free(readings);
}

START_TEST(a_watcher_that_cannot_tell_keeps_all_and_sees_throttling_start)
{
	struct rk_readings *readings = watch_with("a=warming b=narrow");
	uint64_t turn = rk_gauges_of(readings)->list.items[0].points.items[4].time;
	struct rk_observations observations = {0};

	assert_has(rk_coverage_line(readings, ALWAYS).text, "2 GPUs (all there are");
	assert_has(diagnose(readings), "GPU 1 has a PCIe link of gen 3 x8 under load");
	ck_assert(rk_observe_change(&observations, readings, (struct rk_period){0, turn}, readings,
				    (struct rk_period){turn, UINT64_MAX}));
	ck_assert_str_eq(about_gpus(&observations),
			 "thermal-throttle: GPU 0 is throttled by heat for 100% of its busy time "
			 "(was 0%), SM clock 900 MHz (was 1410), at 88 C (was 58), "
			 "drawing 180 W (was 240), limit 300 W\n");
	rk_readings_free(readings);
}

void add_gpu_reading_tests(TCase *tests)
{
	tcase_add_test(tests, our_declarations_agree_with_the_header);
	tcase_add_test(tests, three_gpus_of_one_process_are_each_diagnosed);
	tcase_add_test(tests, each_trace_has_only_its_own_gpus_and_only_what_they_show);
	ADD_ROWS(tests, a_failing_nvml_spares_the_recording_and_a_real_card_is_not_the_emulator,
		 failures);
	tcase_add_test(tests,
		       other_levels_have_no_samples_and_gpus_go_by_the_variables_of_the_process);
	tcase_add_test(tests, a_watcher_keeps_the_gpus_of_its_process);
	tcase_add_test(tests, a_watcher_that_cannot_tell_keeps_all_and_sees_throttling_start);
}
