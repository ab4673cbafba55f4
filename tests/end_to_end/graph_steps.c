/* Graphs as steps, and memory that does not come from cudaMalloc. Each fixture checks its results.
 */
#include "tests/support/support.h"

#define RECORD "rekern record --device cpu -o t.rekern "

static void assert_identical(struct result result, int steps)
{
	assert_text(result, "verdict", "identical");
	assert_number(result, "steps.compared", steps);
}

static const struct {
	const char *command;
	int steps;
} whole_runs[] = {
	{"graphs by-hand", 6},	     {"graphs captured", 8},	 {"graphs updated", 9},
	{"graphs mixed", 3},	     {"graphs allocating", 8},	 {"memories managed", 2},
	{"memories pinned", 2},	     {"memories registered", 2}, {"memories pooled", 2},
	{"graphs lowered-limit", 1},
};

START_TEST(a_run_has_no_gap_and_raises_no_alarm)
{
	const char *command = whole_runs[_i].command;
	int steps = whole_runs[_i].steps;

	sh(0, "rekern run --device cpu:order=descending %s", command);
	sh(0, RECORD "--strict %s", command);
	assert_identical(replay(0, "--device cpu:rtx3080,hints=off"), steps);
	assert_identical(sh(0, "rekern check t.rekern --device cpu:seed=2 --json %s", command),
			 steps);
	sh(0, RECORD "--level summary --strict %s", command);
	sh(0, "rekern record --device cpu:seed=3 --level summary -o s.rekern %s", command);
	assert_identical(sh(0, "rekern diff t.rekern s.rekern --json"), steps);
}
END_TEST

static const char *const other_calls[] = {"cpu:driver=470 $KIT/plumbing-11",
					  "cpu plumbing-per-thread"};

START_TEST(an_old_driver_and_the_per_thread_calls_work_too)
{
	sh(0, "rekern record --strict -o t.rekern --device %s graph", other_calls[_i]);
	assert_identical(replay(0, "--device cpu"), 4);
}
END_TEST

START_TEST(other_nodes_are_events_in_their_order)
{
	record("graphs by-hand");
	sh(0, "rekern show t.rekern --json >events");
	ck_assert_str_eq(sh(0, "grep -o '\"kind\": \"[a-z]*' events | cut -d'\"' -f4 | "
			       "sed -n 4,11p | xargs")
				 .out,
			 "marker marker copy memset kernel kernel kernel copy\n");
}
END_TEST

START_TEST(a_wrong_node_is_named_at_its_step)
{
	struct result result;

	record("graphs captured");
	result = replay(1, "--device cpu:t4");
	assert_number(result, "first_divergence.step", 2);
	assert_text(result, "first_divergence.name", "halve(int*)");
	assert_number(result, "first_divergence.index", 9);
	result = check(1, "AMOUNT=3", "graphs captured");
	assert_number(result, "first_divergence.step", 1);
	assert_text(result, "first_divergence.kind", "input");
}
END_TEST

/* The fixture insists that the launch succeeds, and that the wait after it fails. */
START_TEST(a_fault_leaves_the_node_that_caused_it)
{
	assert_has(record("graphs overrun").err, "step 1, multiply: CUDA_ERROR_ILLEGAL_ADDRESS");
}
END_TEST

START_TEST(steps_keep_their_numbers_when_a_graph_is_left_out)
{
	sh(0, RECORD "--steps 6:7 graphs captured");
	assert_identical(replay(0, "--device cpu"), 1);
	assert_has(sh(0, "rekern show t.rekern --step 6").out, "halve");
	sh(0, RECORD "--steps 4: graphs allocating");
	assert_identical(replay(0, "--device cpu"), 4);
}
END_TEST

START_TEST(branches_that_wait_for_each_other_still_end)
{
	sh(0, RECORD "--level summary --strict graphs handshake");
	assert_has(sh(0, RECORD "--patience 0.05 graphs handshake").err, "did not finish in time");
}
END_TEST

START_TEST(user_objects_outlast_the_work_of_their_graph)
{
	assert_has(sh(0, RECORD "--strict --patience 0.5 graphs destroyed-early").out, "ok");
}
END_TEST

static const struct {
	const char *command;
	const char *reason;
	const char *clear_step;
} gaps[] = {
	{"graphs scratch-memory", "both allocates and frees memory", "2"},
	{"graphs for-the-device", "kernels can launch", "2"},
	{"memories heap", "may lead into the heap", "3"},
};

START_TEST(what_cannot_be_captured_is_a_named_gap)
{
	struct result result;

	record(gaps[_i].command);
	result = replay(125, "--device cpu");
	assert_has(result.out, gaps[_i].reason);
	assert_number(result, "steps.compared", 1);
	assert_has(sh(0, "rekern show t.rekern --step %s", gaps[_i].clear_step).out, "changed");
	sh(0, RECORD "--level summary %s", gaps[_i].command);
	assert_number(check(125, "", gaps[_i].command), "steps.compared", 1);
}
END_TEST

START_TEST(the_heap_is_a_gap_when_its_first_use_was_left_out)
{
	sh(0, RECORD "--steps 1:4 memories heap");
	assert_number(replay(125, "--device cpu"), "steps.compared", 1);
}
END_TEST

void add_graph_steps(SRunner *runner)
{
	TCase *tests = new_suite(runner, "graph_steps");

	ADD_ROWS(tests, a_run_has_no_gap_and_raises_no_alarm, whole_runs);
	ADD_ROWS(tests, an_old_driver_and_the_per_thread_calls_work_too, other_calls);
	tcase_add_test(tests, other_nodes_are_events_in_their_order);
	tcase_add_test(tests, a_wrong_node_is_named_at_its_step);
	tcase_add_test(tests, a_fault_leaves_the_node_that_caused_it);
	tcase_add_test(tests, steps_keep_their_numbers_when_a_graph_is_left_out);
	tcase_add_test(tests, branches_that_wait_for_each_other_still_end);
	tcase_add_test(tests, user_objects_outlast_the_work_of_their_graph);
	ADD_ROWS(tests, what_cannot_be_captured_is_a_named_gap, gaps);
	tcase_add_test(tests, the_heap_is_a_gap_when_its_first_use_was_left_out);
}
