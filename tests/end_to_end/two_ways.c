/* Two runs that launch other kernels, in another order or at other addresses. */
#include "tests/support/support.h"

#include <stdlib.h>

#define NONE (-1)

static const struct way {
	const char *name;
	int status[2]; /* in full, and in summary */
	int step;
	const char *kind;
	const char *words; /* in the text of the full verdict */
} ways[] = {
	{"renamed", {0, 0}, NONE, NULL, "1 renamed"},
	{"split", {0, 0}, NONE, NULL, "2 inserted, 1 removed"},
	{"split-to-host", {0, 0}, NONE, NULL, "identical"},
	{"inserted", {0, 0}, NONE, NULL, "1 inserted"},
	{"partial-sums", {0, 0}, NONE, NULL, "1 launched in another shape"},
	{"streams", {0, 0}, NONE, NULL, "identical: 13 of 13"},
	{"addresses", {0, 125}, NONE, NULL, "identical"},
	{"padding", {0, 125}, NONE, NULL, "identical"},
	{"feedback", {0, 125}, NONE, NULL, "taken to come from results that had drifted"},
	{"workers", {0, 0}, NONE, NULL, "within-tolerance: 15 of 15"},
	{"host-sums", {125, 125}, NONE, NULL, "partial results that the host puts together"},
	{"bad-abort", {1, 1}, 1, "sequence", "signal 6"},
	{"bad-offset", {1, 1}, 1, "sequence", "or another part of it"},
	{"bad-download", {1, 125}, 1, "sequence", "the download holds"},
	{"bad-short-grid", {1, 125}, 0, "launch-config", "leaves elements out"},
	{"bad-exposed", {125, 125}, NONE, NULL, "the host can read what it wrote"},
	{"bad-last-managed", {1, 125}, 1, "sequence", "only the reference launches it"},
	{"bad-after-slots", {125, 125}, NONE, NULL, "param2 is 3.02999997"},
	{"bad-renamed", {1, 1}, 0, "sequence", "launches multiply_tiled("},
	{"bad-split", {1, 1}, 0, "sequence", "other data reaches step 1"},
	{"bad-split-to-host", {1, 125}, 0, "sequence", "other data reaches the host"},
	{"bad-removed", {1, 1}, 1, "sequence", "only the reference launches it"},
	{"bad-exit", {1, 1}, 1, "sequence", "ended before it, with exit status 7"},
	{"bad-fill", {1, 125}, 0, "input", "uninitialized"},
	{"bad-managed", {1, 1}, 1, "input", "[5] expected 1, got 2"},
	{"bad-order", {1, 1}, 0, "input", "the same values in another order"},
	{"swap", {1, 1}, 0, "values", "2 of 256 elements"},
	{"flip", {1, 1}, 0, "values", "first     [9]"},
};

static void try_way(const struct way *way, const char *recorded, const char *checked, int status)
{
	struct result result;

	sh(0, "rekern record --device cpu:t4 -o t.rekern --level %s two-ways %s", recorded,
	   way->name);
	result = sh(status,
		    "OTHER_WAY=1 rekern check t.rekern --json --device cpu:a100,seed=2 --level %s "
		    "two-ways %s",
		    checked, way->name);
	if (status != 1)
		return;
	assert_number(result, "first_divergence.step", way->step);
	assert_text(result, "first_divergence.kind", way->kind);
}

START_TEST(another_way_is_judged_by_its_data)
{
	try_way(&ways[_i], "full", "full", ways[_i].status[0]);
	assert_has(sh(ways[_i].status[0], "rekern diff t.rekern t.check.rekern").out,
		   ways[_i].words);
}
END_TEST

START_TEST(summaries_agree_or_say_that_they_cannot_tell)
{
	try_way(&ways[_i], "summary", "summary", ways[_i].status[1]);
}
END_TEST

START_TEST(a_stopped_reference_may_end_with_a_renamed_step)
{
	sh(0, "rekern record --device cpu -o t.rekern --stop-after 1 two-ways renamed");
	assert_number(check(0, "OTHER_WAY=1", "two-ways renamed"), "run.renamed", 1);
}
END_TEST

START_TEST(a_summary_compares_with_full_data)
{
	try_way(&ways[RK_COUNT(ways) - 1], "summary", "full", 1);
	try_way(&ways[0], "full", "summary", 0);
}
END_TEST

START_TEST(a_summary_has_the_statistics_that_numpy_finds)
{
	struct result result;

	if (system("/usr/bin/python3 -c 'import numpy' 2>/dev/null") != 0)
		skip("it needs python3-numpy, which './dev setup --all' installs");
	record("two-ways flip");
	assert_has(
		sh(0, "rekern record --device cpu -o s.rekern --level summary two-ways flip").err,
		"read 0 bytes from the device");
	sh(0, "rekern export t.rekern --step 0 --buffer param0 -o a.npy && rekern show s.rekern "
	      "--step 0 --json >s.json &&"
	      "/usr/bin/python3 -c \"import json, numpy as n; a = n.load('a.npy').astype(float);"
	      "s = json.load(open('s.json'))['buffers'][0];"
	      "assert (s['lowest'], s['highest']) == (a.min(), a.max()) and a.min() < 0;"
	      "assert abs(s['norm'] - n.linalg.norm(a)) < 1e-9\"");
	result = sh(0, "rekern record --device cpu:fill=nan -o s.rekern --level summary two-ways "
		       "padding >&2 &&"
		       "rekern show s.rekern --step 0");
	assert_has(result.out, "256 NaN and 0 infinite");
	assert_has(sh(128, "rekern export s.rekern --step 0 --buffer param0 -o a.npy").err,
		   "--level full");
}
END_TEST

/* At full level this kernel is a gap, since the recorder waits for it. */
START_TEST(a_summary_does_not_wait)
{
	sh(0,
	   "rekern record --device cpu -o t.rekern --level summary --strict waiting later-launch");
	assert_number(sh(0, "rekern show --json t.rekern"), "steps", 42);
}
END_TEST

void add_two_ways(SRunner *runner)
{
	TCase *tests = new_suite(runner, "two_ways");

	ADD_ROWS(tests, another_way_is_judged_by_its_data, ways);
	ADD_ROWS(tests, summaries_agree_or_say_that_they_cannot_tell, ways);
	tcase_add_test(tests, a_stopped_reference_may_end_with_a_renamed_step);
	tcase_add_test(tests, a_summary_compares_with_full_data);
	tcase_add_test(tests, a_summary_has_the_statistics_that_numpy_finds);
	tcase_add_test(tests, a_summary_does_not_wait);
}
