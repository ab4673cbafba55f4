/* Races between streams: what the recorder takes for order, and what `explain` makes of it. */
#include "tests/support/support.h"

#include "explain/streams.h"

#define NONE (-1)
#define TWO_GPUS "--device cpu:gpus=2"
#define SUMMARY "--device cpu --level summary"

static const struct {
	const char *command;
	int step;	      /* of the race, or NONE */
	const char *evidence; /* a part of it */
	const char *options;
} runs[] = {
	{"streams race", 1,
	 "step 0 (produce, in stream 1) writes bytes 0 to 4095 of the allocation that this step"},
	{"streams ordered", NONE},
	{"streams wait-before-record", 1, "reads as param0, in the default stream. Nothing makes"},
	{"streams recorded-again", 1,
	 "either wait for the other; the recording did, which hides it"},
	{"streams chain", NONE},
	{"streams stream-sync", NONE},
	{"streams other-stream-sync", 1},
	{"streams thread-sync", NONE},
	{"streams event-sync", NONE},
	{"streams early-event-sync", 2, "step 1 (produce"},
	{"streams device-sync", NONE},
	{"streams other-device-sync", 1, NULL, TWO_GPUS},
	{"streams stream-query", NONE},
	{"streams event-query", NONE},
	{"streams elapsed-time", NONE},
	{"streams pageable-download", NONE},
	{"streams pinned-download", 1},
	{"streams free-null", 1},
	{"streams free-pinned", NONE},
	{"streams destroyed-stream", 1},
	{"env CUDA_LAUNCH_BLOCKING=1 streams race", 1},

	{"streams host-function", NONE},
	{"streams held-up", NONE},
	{"streams after-holdup", 1},
	{"streams value-wait", NONE},
	{"streams host-flag", NONE},
	{"streams device-flag", NONE},

	{"streams blocking-stream", NONE},
	{"streams two-blocking", 1, "in stream 2"},
	{"streams legacy-between", NONE},
	{"streams two-threads", 1},
	{"streams thread-and-legacy", NONE},
	{"streams default-in-threads", NONE},
	{"streams-per-thread default-in-threads", 1},
	{"streams-per-thread default-sync", NONE},
	{"streams-per-thread ordered", NONE},
	{"streams-per-thread blocking-download", NONE},
	{"streams-per-thread legacy-between", 2},

	{"streams blocking-download", NONE},
	{"streams blocking-upload", NONE},
	{"streams copy-on-device", 0,
	 "cuMemcpyDtoD_v2 (before step 0, in the default stream) writes"},
	{"streams memset", 0},
	{"streams early-download", 1, "that this copy reads, in the default stream"},
	{"streams columns", NONE},
	{"streams overlapping-columns", 0, "bytes 60 to 63 of the allocation that this memset"},
	{"streams second-context", 0, "in the default stream of another context"},
	{"streams destroyed-context", NONE},
	{"streams peer-copy", NONE, NULL, TWO_GPUS},
	{"streams async-peer-copy", 1, "in the default stream on GPU 0", TWO_GPUS},

	{"streams overwritten", 1, "reads bytes 0 to 4095 of the allocation that this step writes"},
	{"streams two-writers", 1,
	 "writes bytes 0 to 4095 of the allocation that this step writes"},
	{"streams two-readers", NONE},
	{"streams halves", NONE},
	{"streams arena", NONE},
	{"streams two-atomics", NONE},
	{"streams atomics-and-memset", 0, "this step updates as param0"},
	{"streams crowd", NONE},
	{"streams crowd-but-one", 0, "bytes 1196 to 1199"},

	{"streams graph-edge", NONE},
	{"streams graph-no-edge", 3},
	{"streams one-graph-twice", NONE},
	{"streams captured-wait", 1},
	{"streams event-nodes", NONE},

	{"streams race", 1, "(produce, in stream 1) probably writes", SUMMARY},
	{"streams ordered", NONE, NULL, SUMMARY},
	{"streams halves", NONE, NULL, SUMMARY},
	{"streams two-readers", NONE, NULL, SUMMARY},
	{"streams device-flag", NONE, NULL, SUMMARY},
	{"streams legacy-between", NONE, NULL, "--device cpu --only '*u[cm]e*'"},
	{"streams two-blocking", 1, NULL, "--device cpu --only '*u[cm]e*'"},
	{"streams early-event-sync", 2, NULL, "--device cpu --steps 1:3"},
};

/* Other causes, and gaps, decide the status too. */
static struct result explain(const char *words)
{
	return sh(0, "rekern explain --json %s; test $? != 128", words);
}

/* The first, or NULL. */
static json_t *race_in(struct result result)
{
	json_t *cause;
	size_t i;

	json_array_foreach(at(result, "causes"), i, cause)
		if (rk_streq(json_string_value(json_object_get(cause, "cause")), "stream-race"))
			return cause;
	return NULL;
}

START_TEST(a_race_is_found_unless_the_program_orders_it)
{
	struct result result;
	json_t *race;

	sh(0, "rekern record %s -o t.rekern %s",
	   runs[_i].options ? runs[_i].options : "--device cpu", runs[_i].command);
	race = race_in(result = explain("t.rekern"));
	ck_assert_msg(!race == (runs[_i].step == NONE), "%s: %.1500s", runs[_i].command,
		      result.out);
	if (!race)
		return;
	ck_assert_int_eq(json_integer_value(json_object_get(race, "step")), runs[_i].step);
	if (runs[_i].evidence)
		assert_has(json_string_value(json_object_get(race, "evidence")), runs[_i].evidence);
}
END_TEST

START_TEST(only_the_steps_that_are_asked_for_have_findings)
{
	record("streams race");
	assert_text(sh(1, "rekern explain --json t.rekern --step 1"), "causes.0.cause",
		    "stream-race");
	ck_assert(!race_in(explain("t.rekern --step 0")));
}
END_TEST

START_TEST(a_trace_without_the_order_gets_a_note_if_it_has_several_streams)
{
	struct result result;

	record("streams race");
	ck_assert(!strstr(explain("t.rekern").out, "not looked for"));
	sh(0, "rekern replay t.rekern --device cpu -o saved.rekern");
	ck_assert(!race_in(result = explain("saved.rekern")));
	assert_has(result.out, "races between streams were not looked for");
	ck_assert(
		!strstr(explain("$SOURCE/fixtures/real/h200-static.rekern").out, "not looked for"));
}
END_TEST

/* The bytes of `data` that the two steps of `streams race` are said to have reached. */
static const struct {
	struct rk_interval written;
	struct rk_interval read;
	bool are_atomic;
	const char *evidence; /* NULL for no race */
} touched[] = {
	{{0, 2048}, {2048, 4096}},
	{{0, 2052},
	 {2048, 4096},
	 false,
	 "writes bytes 2048 to 2051 of the allocation that this step reads"},
	{{0, 4096}, {0, 4096}, true},
};

static void take_with_touches(struct rk_streams *streams, const struct rk_event *event, size_t row)
{
	struct rk_touch touches[2] = {0};
	struct rk_spans *spans = event->step == 0 ? &touches[0].writes : &touches[0].reads;

	ck_assert(rk_spans_append(touched[row].are_atomic ? &touches[0].updates : spans,
				  event->step == 0 ? touched[row].written : touched[row].read));
	ck_assert_int_eq(rk_streams_take(streams, event, rk_event_is_step(event) ? touches : NULL),
			 0);
	rk_touch_free(&touches[0]);
}

START_TEST(exact_touches_replace_the_guess)
{
	struct rk_verdict verdict;
	struct rk_error err;
	struct rk_inquiry q = {&verdict, &(struct rk_replay_options){.end_step = UINT64_MAX}, &err};
	struct rk_streams *streams;
	struct rk_trace *trace;
	struct rk_event event;

	record("streams race");
	rk_verdict_start(&verdict, "t.rekern");
	assert_ok(rk_trace_open(&trace, "t.rekern", &err), err);
	ck_assert(streams = rk_streams_new(&q, trace));
	for (uint64_t id = 0; id < rk_trace_summary(trace)->events; id++) {
		assert_ok(rk_trace_event(&event, trace, id, &err), err);
		take_with_touches(streams, &event, _i);
		rk_event_free(&event);
	}
	ck_assert_uint_eq(verdict.causes.count, touched[_i].evidence != NULL);
	if (touched[_i].evidence)
		assert_has(verdict.causes.items[0].evidence, touched[_i].evidence);
	rk_streams_free(streams);
	rk_trace_free(trace);
	rk_verdict_free(&verdict);
}
END_TEST

void add_stream_races(SRunner *runner)
{
	TCase *tests = new_suite(runner, "stream_races");

	ADD_ROWS(tests, a_race_is_found_unless_the_program_orders_it, runs);
	tcase_add_test(tests, only_the_steps_that_are_asked_for_have_findings);
	tcase_add_test(tests, a_trace_without_the_order_gets_a_note_if_it_has_several_streams);
	ADD_ROWS(tests, exact_touches_replace_the_guess, touched);
}
