/* The HTML report, as Chromium shows it. */
#include "tests/support/support.h"

#include "tests/support/hostile.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define LOGS SOURCE_FOLDER "/../shared/data/logs"
#define DARK "--blink-settings=preferredColorScheme=0"

/* It can resolve no name, so the page must work offline. Any message on the console fails. */
static struct result look(const char *options)
{
	struct result result;

	if (system("command -v chromium-headless-shell >/dev/null") != 0)
		skip("it needs Chromium, which './dev setup --all' installs");
	result = sh(0,
		    "{ cat report.html; echo '<script>console.log(\"the last script\");';"
		    "cat $SOURCE/tests/end_to_end/page_probe.js; echo '</script>'; } >probed.html;"
		    "chromium-headless-shell --no-sandbox --disable-gpu --user-data-dir=profile "
		    "--disable-background-networking --host-resolver-rules='MAP * ~NOTFOUND' "
		    "--enable-logging=stderr %s --dump-dom file://$PWD/probed.html 2>log |"
		    "sed -n 's|.*<body>\\({.*}\\).*|\\1|p'; grep CONSOLE log >&2",
		    options);
	assert_has(result.err, "the last script");
	ck_assert_msg(!strchr(result.err, '\n')[1], "%.2000s", result.err);
	return result;
}

START_TEST(the_page_shows_the_step_and_is_readable)
{
	struct result page;

	record("faulty element");
	sh(0, "rekern report t.rekern --device cpu:rtx3080 -o report.html");
	page = look(_i ? DARK : "");
	ck_assert_int_eq(json_is_true(at(page, "is_dark")), _i);
	ck_assert_double_ge(json_number_value(at(page, "contrast")), 4.5);
	assert_number(page, "divergence", 3);
	assert_text(page, "filtered.0", "0 1 2 3 4");
	assert_text(page, "filtered.1", "3");
	assert_text(page, "filtered.2", "0 1 2 4");
	assert_text(page, "filtered.3", "2");
	assert_text(page, "filtered.4", "");
	/* One wrong element among 40,000 is still seen. */
	assert_number(page, "spots.2.count", 1);
}
END_TEST

/* Of 96 by 96 floats, the tile in column 0 and row 1 is 11% to 40% too large. */
START_TEST(the_pictures_show_the_faulty_tile)
{
	struct result page;

	record("tile blend 96");
	sh(0, "rekern report t.rekern --device cpu:rtx3080 -o report.html");
	page = look("");
	ck_assert_uint_eq(json_array_size(at(page, "spots")), 3);
	assert_number(page, "spots.2.count", 32 * 32);
	assert_number(page, "spots.2.column", 0);
	assert_number(page, "spots.2.row", 32);
	ck_assert_uint_eq(json_array_size(at(page, "bars")), 1);
	assert_text(page, "bars.0", "1e-1 to 1e0: 1,024");
}
END_TEST

/* After 150 steps of drift every element differs, but only rounding and the fault are to be seen.
 */
START_TEST(the_histogram_leaves_the_drift_out)
{
	const json_t *bar;
	struct result page;
	size_t i;

	sh(0, "rekern record --device cpu:a100,seed=1 -o t.rekern learning");
	check(1, "", "--device cpu:a100,seed=2 learning-faulty");
	sh(0, "rekern report t.rekern t.check.rekern -o report.html");
	page = look("");
	assert_number(page, "divergence", 150);
	assert_has(text_at(page, "text"), "what the reference's code makes of this run's inputs");
	ck_assert_uint_gt(json_array_size(at(page, "bars")), 0);
	json_array_foreach(at(page, "bars"), i, bar) {
		double lowest = strtod(json_string_value(bar), NULL);

		ck_assert_msg(lowest <= 1e-7 || lowest == 1e-4 || lowest == 1e-3, "%s",
			      json_string_value(bar));
	}
}
END_TEST

/* A curve is read back from its pixels, to within a tenth of one. */
static void assert_plots(const json_t *curve, const char *log)
{
	FILE *file = fopen(log, "r");
	size_t count = 0;
	char line[200];

	ck_assert_ptr_nonnull(file);
	while (fgets(line, sizeof line, file)) {
		const json_t *point = json_array_get(curve, count++);

		assert_has(line, "loss: ");
		ck_assert_double_eq_tol(json_number_value(json_array_get(point, 0)),
					strtod(line + strlen("Epoch"), NULL), 0.02);
		ck_assert_double_eq_tol(json_number_value(json_array_get(point, 1)),
					strtod(strchr(line, ':') + 1, NULL), 0.001);
	}
	ck_assert_uint_gt(count, 0);
	ck_assert_uint_eq(json_array_size(curve), count);
	fclose(file);
}

static void assert_plots_both(const char *good, const char *bad)
{
	struct result page;

	sh(0, "LOG=%s rekern record --device cpu -o t.rekern sh -c 'cat <$LOG; tile count 10'",
	   good);
	check(1, rk_path_of("LOG=%s", bad).text,
	      "--device cpu:rtx3080 -- sh -c 'cat <$LOG; tile count 10'");
	sh(0, "rekern report t.rekern t.check.rekern -o report.html");
	page = look("");
	ck_assert_uint_eq(json_array_size(at(page, "losses")), 1);
	assert_plots(at(page, "losses.0.0"), good);
	assert_plots(at(page, "losses.0.1"), bad);
}

START_TEST(both_runs_losses_are_plotted)
{
	sh(0, "printf 'Epoch %%s - loss: %%s\\n' 2 0.9 4 0.31 10 5e-2 >a.log;"
	      "printf 'Epoch %%s - loss: %%s\\n' 2 0.88 4 0.95 >b.log");
	assert_plots_both("a.log", "b.log");
}
END_TEST

static const char *const kaolin_logs[][2] = {
	{LOGS "/kaolin-a100.log", LOGS "/kaolin-titan-x.log"},
	{LOGS "/kaolin-v100.log", LOGS "/kaolin-rtx3080.log"},
};

START_TEST(the_kaolin_logs_are_plotted)
{
	assert_plots_both(kaolin_logs[_i][0], kaolin_logs[_i][1]);
}
END_TEST

START_TEST(hostile_text_stays_text)
{
	struct result page;

	make_hostile_runs();
	sh(0, "rekern report t.rekern t.check.rekern -o report.html");
	page = look("");
	assert_text(page, "tags",
		    "canvas circle div figcaption figure h1 h2 input line noscript p path pre rect "
		    "section span svg table tbody td text th title tr");
	assert_has(text_at(page, "text"), "step 7, <script>`|");
	assert_has(text_at(page, "text"), "2" HOSTILE);
	assert_has(text_at(page, "text"), "loss: 1 " HOSTILE);
	ck_assert(!strpbrk(text_at(page, "text"), "\033\007\r"));
}
END_TEST

void add_page(SRunner *runner)
{
	TCase *tests = new_suite(runner, "page");

	tcase_add_loop_test(tests, the_page_shows_the_step_and_is_readable, 0, 2);
	tcase_add_test(tests, the_pictures_show_the_faulty_tile);
	tcase_add_test(tests, the_histogram_leaves_the_drift_out);
	tcase_add_test(tests, both_runs_losses_are_plotted);
	tcase_add_test(tests, hostile_text_stays_text);
	if (access(LOGS, R_OK) == 0)
		ADD_ROWS(tests, the_kaolin_logs_are_plotted, kaolin_logs);
	else
		printf("page: the Kaolin logs are not tried, since there is no " LOGS "\n");
}
