/* The diagnosis and the storage of samples, on made-up ones. */
#include "tests/speed/conditions.h"

#include "device/nvml.h"
#include "trace/writer.h"

#define TICKS 20
#define LACKS UINT64_MAX

const char *spell_out(struct rk_observations *observations)
{
	static struct rk_buf text;

	rk_buf_clear(&text);
	RK_EACH(observation, &observations->list)
		rk_buf_printf(&text, "%s: %s\n", observation->kind, observation->text.text);
	rk_vec_free(&observations->list);
	return rk_buf_text(&text);
}

/* Sets a value at each tick, or only at every so many. */
struct change {
	enum rk_sample_subject subject;
	unsigned which;
	uint64_t value;
	unsigned every;
};

#define GPU(name, ...)                                \
	{                                             \
		RK_OF_GPU, RK_GPU_##name, __VA_ARGS__ \
	}
#define HOST(name, ...)                                 \
	{                                               \
		RK_OF_HOST, RK_HOST_##name, __VA_ARGS__ \
	}

struct scene {
	struct change changes[5];
};

static struct rk_sample healthy_gpu(uint64_t time)
{
	return (struct rk_sample){time, 0, RK_OF_GPU, .known = 0xffff,
				  .values = {1410, 1410, 1215, 1215, 60, 240000, 300000, 0, 85,
					     10000, 40000, 4, 4, 16, 16}};
}

static struct rk_sample quiet_host(uint64_t time)
{
	return (struct rk_sample){time, TENTH, RK_OF_HOST, .known = 0x3ff,
				  .values = {[RK_HOST_CPU_TIME] = 100000,
					     [RK_HOST_PERIODS] = 1,
					     [RK_HOST_CORES] = 4,
					     [RK_HOST_QUOTA] = 2500}};
}

static void play(struct rk_samples *samples, struct rk_sample sample, const struct scene *scene)
{
	for (size_t i = 0; i < RK_COUNT(scene->changes); i++) {
		const struct change *change = &scene->changes[i];

		if (change->subject != sample.subject || !change->value ||
		    sample.time / TENTH % RK_MAX(change->every, 1))
			continue;
		sample.values[change->which] = change->value == LACKS ? 0 : change->value;
		if (change->value == LACKS)
			sample.known &= ~(1U << change->which);
	}
	ck_assert(rk_samples_add(samples, &sample));
}

static struct rk_readings *readings_of(struct rk_samples *samples)
{
	struct rk_readings *readings;
	struct rk_error err;

	assert_ok(rk_readings_of(&readings, samples, &err), err);
	return readings;
}

static struct rk_readings *stage(const struct scene *scene)
{
	struct rk_samples samples = {0};

	for (uint64_t tick = 1; tick <= TICKS; tick++) {
		play(&samples, healthy_gpu(tick * TENTH), scene);
		play(&samples, quiet_host(tick * TENTH), scene);
	}
	return readings_of(&samples);
}

#define HEALTHY                                                                                 \
	"healthy: GPU 0 is healthy: busy 85% of the time, SM clock 1410 MHz of 1410, at 60 C, " \
	"drawing 240 W, limit 300 W\n"

/* The kinds of all that is observed, and a part of the words. */
static const struct {
	struct scene scene;
	const char *kinds;
	const char *words;
} periods[] = {
	{{{{0}}}, "healthy", HEALTHY},
	{{{GPU(REASONS, RK_NVML_SOFTWARE_THERMAL), GPU(SM_CLOCK, 900), GPU(TEMPERATURE, 88)}},
	 "thermal-throttle",
	 "by heat for 100% of its busy time, SM clock 900 MHz of 1410, at 88 C"},
	{{{GPU(REASONS, RK_NVML_SOFTWARE_THERMAL), GPU(SM_CLOCK, LACKS), GPU(TEMPERATURE, LACKS)}},
	 "thermal-throttle",
	 "busy time, drawing 240 W"},
	{{{GPU(REASONS, RK_NVML_POWER_CAP), GPU(SM_CLOCK, 1000), GPU(POWER, 299000)}},
	 "power-cap",
	 "drawing 299 W, limit 300 W"},
	{{{GPU(REASONS, RK_NVML_POWER_CAP, 10)}}, "healthy", HEALTHY},
	{{{GPU(REASONS, RK_NVML_POWER_CAP), GPU(SM_CLOCK, 1350)}}, "healthy", "1350 MHz"},
	{{{GPU(POWER, 320000)}}, "healthy", "320 W"},
	{{{GPU(REASONS, RK_NVML_SLOWDOWN | RK_NVML_POWER_BRAKE), GPU(SM_CLOCK, 350)}},
	 "hardware-slowdown",
	 "350 MHz"},
	{{{GPU(REASONS, RK_NVML_SET_CLOCKS), GPU(SM_CLOCK, 1005)}}, "clocks", "locked"},
	{{{GPU(SM_CLOCK, 600)}}, "clocks", "low clocks under load, SM clock 600 MHz of 1410"},
	{{{GPU(MEMORY_CLOCK, 405)}}, "clocks", "memory clock 405 MHz of 1215"},
	{{{GPU(LINK_WIDTH, 4)}}, "pcie-link", "gen 4 x4 under load, where it could have gen 4 x16"},
	{{{GPU(LINK_GENERATION, 1)}}, "pcie-link", "gen 1 x16"},
	{{{GPU(LINK_GENERATION, 1, 2)}}, "healthy", HEALTHY},
	{{{GPU(OTHER_PROCESSES, 2)}}, "other-processes", "with 2 other processes"},
	{{{GPU(USED_MEMORY, 39500)}}, "memory-full", "39500 of 40000 MiB"},
	{{{GPU(UTILIZATION, 5), GPU(SM_CLOCK, 210), GPU(LINK_GENERATION, 1)}},
	 "gpu-idle",
	 "busy 5% of the time"},
	{{{GPU(REASONS, RK_NVML_IDLE, 2), GPU(SM_CLOCK, 210, 2)}}, "healthy", HEALTHY},
	{{{GPU(REASONS, LACKS), GPU(SM_CLOCK, LACKS)}}, "", ""},
	{{{HOST(MAJOR_FAULTS, 30), HOST(SWAPPED_PAGES, 80)}},
	 "swapping healthy",
	 "300 major faults a second, while the machine reads 800 pages"},
	{{{HOST(MAJOR_FAULTS, 30)}}, "healthy", HEALTHY},
	{{{HOST(SWAPPED_PAGES, 80)}}, "healthy", HEALTHY},
	{{{HOST(MAJOR_FAULTS, 30), HOST(SWAPPED_PAGES, LACKS)}}, "healthy", HEALTHY},
	{{{HOST(IO_TIME, 100000, 2), HOST(READ_BYTES, 8 * RK_MIB), GPU(UTILIZATION, 30)}},
	 "input-wait gpu-idle",
	 "I/O 50% of the time, and reads 80.0 MiB a second"},
	{{{HOST(IO_TIME, 100000), GPU(UTILIZATION, 99)}}, "healthy", "99%"},
	{{{HOST(THROTTLED_PERIODS, 1, 2), HOST(QUEUE_TIME, 100000)}},
	 "cgroup-throttle healthy",
	 "50% of its periods, with a quota of 2.5 cores"},
	{{{HOST(CPU_TIME, 400000), HOST(QUEUE_TIME, 400000)}},
	 "few-cores healthy",
	 "50% of the time that they could run; it gets 4.0 cores"},
	{{{HOST(CPU_TIME, 500), HOST(QUEUE_TIME, 500)}}, "healthy", HEALTHY},
};

static void assert_observed(struct rk_observations *observations, const char *kinds,
			    const char *words)
{
	struct rk_buf found = {0};
	const char *text;

	RK_EACH(observation, &observations->list)
		rk_buf_printf(&found, "%s%s", found.size ? " " : "", observation->kind);
	text = spell_out(observations);
	ck_assert_msg(rk_streq(rk_buf_text(&found), kinds), "not %s, but: %s", kinds, text);
	assert_has(text, words);
	ck_assert_ptr_null(strstr(text, "nan"));
	rk_buf_free(&found);
}

START_TEST(a_period_is_diagnosed)
{
	struct rk_readings *readings = stage(&periods[_i].scene);
	struct rk_observations observations = {0};

	ck_assert(rk_observe_period(&observations, readings, ALWAYS));
	assert_observed(&observations, periods[_i].kinds, periods[_i].words);
	ck_assert(rk_observe_change(&observations, readings, ALWAYS, readings, ALWAYS));
	assert_observed(&observations, "", "");
	ck_assert(rk_observe_period(&observations, readings, (struct rk_period){0, 2 * TENTH}));
	assert_observed(&observations, "", "");
	rk_readings_free(readings);
}

/* From a healthy machine to this one. The way back is no change for the worse. */
static const struct {
	struct scene scene;
	const char *kinds;
	const char *words;
} changes[] = {
	{{{GPU(REASONS, RK_NVML_SOFTWARE_THERMAL), GPU(SM_CLOCK, 1340), GPU(TEMPERATURE, 84)}},
	 "thermal-throttle",
	 "100% of its busy time (was 0%), SM clock 1340 MHz (was 1410), at 84 C (was 60)"},
	{{{GPU(REASONS, RK_NVML_POWER_CAP), GPU(SM_CLOCK, 1300), GPU(POWER_LIMIT, 200000)}},
	 "power-cap",
	 "limit 200 W (was 300)"},
	{{{GPU(SM_CLOCK, 1340)}},
	 "clocks",
	 "lower clocks under load, SM clock 1340 MHz (was 1410)"},
	{{{GPU(SM_CLOCK, 1395), GPU(TEMPERATURE, 75), GPU(REASONS, RK_NVML_POWER_CAP)}}, "", ""},
	{{{GPU(SM_CLOCK, 1100), GPU(MAX_SM_CLOCK, 1100)}}, "", ""},
	{{{GPU(LINK_WIDTH, 8)}}, "pcie-link", "x8 under load, where it had gen 4 x16"},
	{{{GPU(OTHER_PROCESSES, 1)}}, "other-processes", "1 other process (was 0)"},
	{{{GPU(USED_MEMORY, 39500)}}, "memory-full", "(was 10000)"},
	{{{HOST(IO_TIME, 100000), GPU(UTILIZATION, 20), GPU(SM_CLOCK, 210)}},
	 "input-wait gpu-idle",
	 "100% of the time (was 0%)"},
	{{{HOST(MAJOR_FAULTS, 30), HOST(SWAPPED_PAGES, 80)}}, "swapping", "(was 0)"},
	{{{HOST(THROTTLED_PERIODS, 1)}}, "cgroup-throttle", "(was 0%)"},
	{{{HOST(QUEUE_TIME, 100000)}}, "few-cores", "(was 0%)"},
};

START_TEST(a_change_is_named_only_when_it_is_for_the_worse)
{
	struct rk_readings *before = stage(&(struct scene){0});
	struct rk_readings *after = stage(&changes[_i].scene);
	struct rk_observations observations = {0};

	ck_assert(rk_observe_change(&observations, before, ALWAYS, after, ALWAYS));
	assert_observed(&observations, changes[_i].kinds, changes[_i].words);
	ck_assert(rk_observe_change(&observations, after, ALWAYS, before, ALWAYS));
	assert_observed(&observations, "", "");
	ck_assert(rk_observe_change(&observations, before, (struct rk_period){0}, after, ALWAYS));
	assert_observed(&observations, "", "");
	rk_readings_free(before);
	rk_readings_free(after);
}

static bool add_thread(struct rk_samples *samples, uint64_t tick, uint32_t id, uint64_t percent)
{
	struct rk_sample sample = {tick * TENTH, TENTH, RK_OF_THREAD, id};

	rk_sample_set(&sample, RK_HOST_CPU_TIME, percent * 1000);
	return rk_samples_add(samples, &sample);
}

START_TEST(threads_have_their_load_in_each_period)
{
	struct rk_period first = {0, 10 * TENTH};
	struct rk_period second = {10 * TENTH, 20 * TENTH};
	struct rk_samples samples = {0};
	struct rk_readings *readings;

	for (uint64_t tick = 1; tick <= TICKS; tick++) {
		play(&samples, quiet_host(tick * TENTH), &(struct scene){0});
		ck_assert(add_thread(&samples, tick, 7, 30));
		ck_assert(tick <= 10 || add_thread(&samples, tick, 8, 100));
	}
	readings = readings_of(&samples);
	ck_assert_double_eq_tol(rk_thread_load(readings, 7, first), 0.3, 1e-9);
	ck_assert_double_eq_tol(rk_thread_load(readings, 8, second), 1, 1e-9);
	ck_assert_double_eq(rk_thread_load(readings, 8, first), 0);
	ck_assert_double_eq_tol(rk_thread_load(readings, 8, ALWAYS), 0.5, 1e-9);
	ck_assert_double_lt(rk_thread_load(readings, 9, ALWAYS), 0);
	ck_assert_str_eq(rk_coverage_line(readings, ALWAYS).text, "the CPU, with no NVML");
	ck_assert_str_eq(rk_coverage_line(readings, (struct rk_period){0}).text, "");
	rk_readings_free(readings);
}

/* Each tick also has a thread that is never seen again. */
START_TEST(a_day_of_samples_is_thinned_and_keeps_its_sums)
{
	struct rk_samples samples = {0};
	struct rk_observations observations = {0};
	struct rk_readings *readings;
	bool ok = true;

	for (uint64_t tick = 1; tick <= 864000; tick++) {
		struct rk_sample host = quiet_host(tick * TENTH);
		struct rk_sample gpu = healthy_gpu(tick * TENTH);

		ok = ok && rk_samples_add(&samples, &host) && rk_samples_add(&samples, &gpu) &&
		     add_thread(&samples, tick, 7, 30) && add_thread(&samples, tick, 100 + tick, 5);
	}
	ck_assert(ok);
	ck_assert_uint_le(samples.list.count, RK_MOST_SAMPLES);
	readings = readings_of(&samples);
	ck_assert_double_eq_tol(rk_thread_load(readings, 7, ALWAYS), 0.3, 1e-3);
	ck_assert(rk_observe_period(&observations, readings, (struct rk_period){0, 600 * TENTH}));
	ck_assert_str_eq(spell_out(&observations), HEALTHY);
	rk_readings_free(readings);
}

static int read_entry(struct rk_readings **readings, struct rk_entry entry, struct rk_error *err)
{
	struct rk_writer *writer;
	struct rk_trace *trace;
	int rc;

	assert_ok(rk_writer_scratch(&writer, "made-up", &(struct rk_facts){0}, err), *err);
	rk_write_journal(writer, &entry, 1);
	assert_ok(rk_writer_reopen(&trace, writer, (struct rk_stop){0}, err), *err);
	rc = rk_read_readings(readings, trace, err);
	rk_trace_free(trace);
	rk_writer_free(writer);
	return rc;
}

#define BYTES(text)                                       \
	{                                                 \
		(const uint8_t *)(text), sizeof(text) - 1 \
	}

START_TEST(a_sample_has_these_bytes)
{
	static const struct rk_bytes bytes = BYTES("\x02\x00\x11\x82\x0b\x3c");
	struct rk_sample sample = {TENTH, 0, RK_OF_GPU, 2};
	struct rk_journal journal = {0};
	struct rk_readings *readings;
	const struct rk_gauge *gauges;
	struct rk_error err;

	rk_sample_set(&sample, RK_GPU_SM_CLOCK, 1410);
	rk_sample_set(&sample, RK_GPU_TEMPERATURE, 60);
	ck_assert(rk_pack_sample(&journal, &sample));
	ck_assert_uint_eq(journal.entries.items[0].data.size, bytes.size);
	ck_assert_mem_eq(journal.entries.items[0].data.data, bytes.data, bytes.size);
	assert_ok(read_entry(&readings, journal.entries.items[0], &err), err);
	ck_assert_uint_eq(rk_gauges_of(readings)->list.count, 2);
	gauges = rk_gauges_of(readings)->list.items;
	ck_assert_str_eq(gauges[0].name.text, "SM clock");
	ck_assert_int_eq(gauges[0].gpu, 2);
	ck_assert_double_eq(gauges[0].points.items[0].value, 1410);
	rk_readings_free(readings);
	rk_journal_free(&journal);
}

static const struct rk_bytes damaged[] = {
	BYTES(""),
	BYTES("\x00\x00\x03\x01"),     /* a value is missing */
	BYTES("\x40\x00\x00"),	       /* GPU 64 */
	BYTES("\x00\xff\xff\x7f\x00"), /* it starts before 1970 */
	BYTES("\x00\x00\x01\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"),
};

START_TEST(a_damaged_sample_is_refused)
{
	struct rk_entry entry = {RK_ENTRY_SAMPLE, 0, TENTH, RK_OF_GPU, .data = damaged[_i]};
	struct rk_readings *readings;
	struct rk_error err;

	ck_assert_int_eq(read_entry(&readings, entry, &err), RK_EDAMAGED);
	assert_has(err.message, "damaged reading");
}

void add_conditions(SRunner *runner)
{
	TCase *tests = new_suite(runner, "conditions");

	ADD_ROWS(tests, a_period_is_diagnosed, periods);
	ADD_ROWS(tests, a_change_is_named_only_when_it_is_for_the_worse, changes);
	tcase_add_test(tests, threads_have_their_load_in_each_period);
	tcase_add_test(tests, a_day_of_samples_is_thinned_and_keeps_its_sums);
	tcase_add_test(tests, a_sample_has_these_bytes);
	ADD_ROWS(tests, a_damaged_sample_is_refused, damaged);
	add_host_reading_tests(tests);
	add_gpu_reading_tests(tests);
}
