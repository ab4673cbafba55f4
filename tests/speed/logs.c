#include "tests/support/support.h"

#include "speed/log_file.h"

#include <math.h>

#define LINES 60

static struct result speed(int status, const char *options)
{
	return sh(status, "rekern speed --log train.log %s", options);
}

static double real_at(struct result result, const char *path)
{
	return json_number_value(at(result, path));
}

static void save(struct rk_buf *log)
{
	write_whole("train.log", log->data, log->size);
	rk_buf_free(log);
}

/* The figures are those of apache/mxnet, issue 223. */
static void write_mxnet_log(void)
{
	static const double rates[] = {201.07, 188.29, 183.96, 184.11, 184.51, 185.40,
				       178.27, 176.74, 174.46, 175.03, 171.43, 174.72};
	struct rk_buf log = {0};

	rk_buf_printf(&log, "INFO:root:Training on [gpu(0), gpu(1)]\n");
	for (size_t i = 0; i < RK_COUNT(rates); i++)
		rk_buf_printf(&log, "INFO:root:Epoch[0] Batch [%zu]\tSpeed: %.2f samples/sec\n",
			      10 * (i + 1), rates[i]);
	save(&log);
}

/* Each is a filter that the log passes through. */
static const char *const spellings[] = {
	"cat",
	"sed 's/$/\\r/'",
	"tr '\\n' '\\r'",
	"head -c -1",
	"(printf '\\357\\273\\277'; tail -n +2)",
	"iconv -t UTF-16",
	"(printf '\\376\\377'; iconv -t UTF-16BE)",
	"sed 's/Speed: \\([^ ]*\\)/\\x1b[1;32mSpeed:\\x1b[0m \\x1b[1m\\1\\x1b[0m/'",
	"tr . ,",
	"sed -E 's/([0-9])([0-9]+)[.]([0-9]+)/\\1.\\2\\3E+02/'",
	"sed -E 's/([0-9]+)[.]([0-9]+)/\\1,\\20.5/'",
	"sed -E 's/([0-9]+)[.]([0-9]+)/\\1.\\20,5/'",
	"sed -E 's/([0-9]+)[.]([0-9]+)/\\1 \\20/'",
	"sed 's/^/2015-10-06 23:59:01,123 /'",
	"sed 's|^|[10/06/2015 1:02:03 PM] |'",
	"awk 'NR > 7 { sub(/0/, 1); $3 = \"[\" (NR - 7) * 10 \"]\" } 1'",
};

START_TEST(the_mxnet_report_has_a_warm_up_and_a_drop_in_any_spelling)
{
	struct result r;

	write_mxnet_log();
	r = sh(1, "cat train.log | %s | rekern speed --log - --json", spellings[_i]);
	assert_number(r, "schema", 1);
	assert_text(r, "verdict", "drifting");
	assert_text(r, "field", "Speed");
	assert_number(r, "readings", 12);
	ck_assert_uint_eq(json_array_size(at(r, "drift")), 2);
	assert_text(r, "drift.0.kind", "warm-up");
	assert_number(r, "drift.0.to", 10);
	assert_text(r, "drift.1.kind", "drop");
	assert_text(r, "drift.1.counter", "batch");
	assert_number(r, "drift.1.from", 70);
	ck_assert_double_eq_tol(real_at(r, "drift.1.loss"), 0.052, 0.003);
}
END_TEST

START_TEST(the_text_and_junit_tell_the_same)
{
	struct result r;

	write_mxnet_log();
	r = speed(1, "--junit out.xml");
	assert_has(r.out, "Took \"Speed\" in samples/sec: 12 readings.\n");
	assert_has(r.out, "\nDrop at batch 70: 5.");
	assert_has(r.out, "The machine was not read");
	sh(0, "grep -q '<failure message=\"drifting\">Took' out.xml");
	assert_has(speed(128, "--junit train.log").err, "would replace the log");
	sh(1, "grep -q '<testsuite' train.log");
}
END_TEST

/* A run that loses a fifth of its speed half-way. It starts shortly before midnight. */
static double seconds_of(int step)
{
	return (step <= LINES / 2 ? 0.9 : 1.125) * (1 + 0.004 * sin(step * step));
}

static struct rk_label stamp_of(double elapsed)
{
	int milliseconds = (int)(fmod(86380 + elapsed, 86400) * 1000),
	    seconds = milliseconds / 1000;
	struct rk_label stamp;

	snprintf(stamp.text, sizeof stamp.text, "%02d:%02d:%02d.%03d", seconds / 3600,
		 seconds / 60 % 60, seconds % 60, milliseconds % 1000);
	return stamp;
}

/*
 * In a pattern, $n is the step, $r its rate, $s and $m its time in seconds and milliseconds, $e the
 * time so far, $t the time of day, $l a loss, and $k the time as Keras rounds it.
 */
static void add_line(struct rk_buf *log, const char *pattern, int step, double elapsed)
{
	double seconds = seconds_of(step);
	const double values[] = {step,		 1000 / seconds, seconds,
				 1000 * seconds, elapsed,	 2.0 / step};
	const char *letters = "nrsmel";

	for (const char *at = pattern; *at; at++) {
		if (*at != '$')
			rk_buf_add(log, at, 1);
		else if (*++at == 't')
			rk_buf_printf(log, "%s", stamp_of(elapsed).text);
		else if (*at == 'k' && seconds < 1)
			rk_buf_printf(log, "%.0fms", 1000 * seconds);
		else if (*at == 'k')
			rk_buf_printf(log, "%.2fs", seconds);
		else
			rk_buf_printf(log, "%g", values[strchr(letters, *at) - letters]);
	}
	rk_buf_add(log, "\n", 1);
}

static void write_log(const char *header, const char *pattern)
{
	struct rk_buf log = {0};
	double elapsed = 0;

	rk_buf_printf(&log, "%s", header);
	for (int step = 1; step <= LINES; step++)
		add_line(&log, pattern, step, elapsed += seconds_of(step));
	save(&log);
}

static const struct {
	const char *field;
	const char *header;
	const char *pattern;
	const char *filter;
} formats[] = {
	{"ms/step", "",
	 "Epoch $n/60\n 7/50 [=>...] - ETA: 9s - loss: $l\b\b\r"
	 "50/50 [=====] - 45s $k/step - loss: $l - val_loss: $l"},
	{"ms/step", "",
	 "Epoch $n/60\n 1/50 ━━ 1:10 9s/step - loss: $l\r"
	 "\033[1m50/50\033[0m ━━ \033[1m45s\033[0m $k/step - loss: $l"},
	{"s/step", "", "Epoch $n/60\n1000/1000 [=====] - $ms 1s/step - loss: $l"},
	{"us/step", "", "Epoch $n/60\n50/50 - 0s - loss: $l - $mus/step"},
	{"step_time", "", "step=$n loss=$l learning_rate=$l data_time=0.01 step_time=$s"},
	{"train_samples_per_second", "",
	 "{'loss': $l, 'eval_samples_per_second': 5, 'train_samples_per_second': $r, 'step': $n}"},
	{"tokensPerSec", "", "{\"step\":$n,\"loss\":$l,\"tokensPerSec\":$r}"},
	{"time", "", "iter $n: loss $l, time $mms, mfu 31.5%"},
	{"tok/s", "", "step $n loss $l tok/s $r"},
	{"tok/sec", "", "step $n | loss: $l | dt: $mms | tok/sec: $r"},
	{"img/s", "", "step $n $r img/s"},
	{"images per second", "", "step $n, $r images per second"},
	{"sec/batch", "", "step $n, loss = $l ($s sec/batch)"},
	{"Time", "",
	 "Epoch: [0][ $n/60]\tTime $s ( 1.0)\tData 0.1 ( 0.1)\tLoss $l\n"
	 "Test: [ 1/9]\tTime 0.1 ( 0.1)"},
	{"elapsed time per iteration (ms)", "",
	 " iteration $n/ 500 | elapsed time per iteration (ms): $m | lm loss: $l |"},
	{"time", "", "Epoch: [0]  [ $n/60]  eta: 0:10:00  lr: $l  time: $s  data: 0.0002"},
	{"timestamps", "", "2024-12-31 $t INFO step $n loss $l"},
	{"timestamps", "", "I1231 $t 4242 train.py:80] global_step=$n"},
	{"timestamps", "date,step,loss\n", "31/12/2024 $t,$n,$l"},
	{"timestamps", "", "$t starting\n$t\u00a0step\u00a0$n"},
	{"time", "", "step $n time $e"},
	{"elapsed", "", "step $n, elapsed: $ss"},
	{"timestamp", "timestamp,step\n", "$e,$n",
	 "awk -F, -v OFS=, -v CONVFMT=%.11f -v OFMT=%.11f 'NR > 1 { $1 = 45000 + $1 / 86400 } 1'"},
	{"Wall time", "Wall time,Step,Value\n", "$e,$n,$l"},
	{"samples/s", "My run, second try\n\nstep,loss,samples/s\n", "$n,$l,$r"},
	{"samples/s", "step,loss,samples/s\n", "$n,$l,$r", "(sed -u 1q; tac)"},
	{"throughput", "\"step\",\"note\",\"throughput\"\n", "$n,\"a, b\",\"$r\""},
	{"time (ms)", "step;loss;time (ms)\n", "$n;$l;$m", "tr . ,"},
	{"step_ms", "step\tloss\tstep_ms\n", "$n\t\t$m"},
	{"fps", "step   fps\n----   ---\n", "  $n   $r"},
};

START_TEST(a_drop_is_found_in_each_format)
{
	struct result r;

	write_log(formats[_i].header, formats[_i].pattern);
	r = sh(1, "cat train.log | %s | rekern speed --json --log -",
	       formats[_i].filter ? formats[_i].filter : "cat");
	assert_text(r, "field", formats[_i].field);
	ck_assert_int_ge(number_at(r, "readings"), LINES - 1);
	ck_assert_uint_eq(json_array_size(at(r, "drift")), 1);
	assert_number(r, "drift.0.from", LINES / 2 + 1);
	ck_assert_double_eq_tol(real_at(r, "drift.0.loss"), 0.2, 0.005);
}
END_TEST

static const struct {
	int epochs;
	int steps;	/* in each */
	double seconds; /* of a step, before the drop */
	bool shows_mean;
	const char *method;
} bars[] = {
	{1, 100, 0.9, false, "as the bar shows it"},
	{1, 4000, 0.11, true, "counts and elapsed time"},
	{4, 500, 0.9, true, "counts and elapsed time"},
	{20, 10, 0.11, true, "at the end of each bar"},
};

static void draw_bar(struct rk_buf *log, int epoch, int step, int steps, int elapsed, double rate)
{
	rk_buf_printf(log, "\rEpoch %d: %3d%%|██3  | %d/%d [%02d:%02d<1:00:00, %5.2f%s, loss=0.5]",
		      epoch, 100 * step / steps, step, steps, elapsed / 60, elapsed % 60,
		      rate < 1 ? 1 / rate : rate, rate < 1 ? "s/it" : "it/s");
}

START_TEST(a_drop_is_found_in_the_bars_of_tqdm)
{
	int steps = bars[_i].steps, total = bars[_i].epochs * steps;
	double smoothed = bars[_i].seconds;
	struct rk_buf log = {0};
	struct result r;

	for (int epoch = 0; epoch < bars[_i].epochs; epoch++) {
		double elapsed = 0;

		rk_buf_printf(&log, "\rEpoch %d:   0%%|     | 0/%d [00:00<?, ?it/s]", epoch, steps);
		for (int step = 1; step <= steps; step++) {
			double seconds = bars[_i].seconds * (1 + 0.01 * sin(step * step + epoch)) *
					 (epoch * steps + step > total / 2 ? 1.25 : 1);

			elapsed += seconds;
			smoothed += 0.3 * (seconds - smoothed);
			draw_bar(&log, epoch, step, steps, (int)elapsed,
				 bars[_i].shows_mean ? step / elapsed : 1 / smoothed);
		}
		rk_buf_printf(&log, "\n\rValidation: 100%%|██| 5/5 [00:00<00:00, 99.00it/s]\n");
	}
	save(&log);
	assert_has(speed(1, "").out, bars[_i].method);
	r = speed(1, "--json");
	assert_text(r, "field", "it/s");
	ck_assert_uint_eq(json_array_size(at(r, "drift")), 1);
	assert_text(r, "drift.0.kind", "drop");
	ck_assert_double_eq_tol(real_at(r, "drift.0.loss"), 0.2, 0.02);
}
END_TEST

START_TEST(a_mean_that_starts_afresh_is_no_drop)
{
	struct rk_buf log = {0};

	for (int epoch = 0; epoch < 3; epoch++)
		for (int step = 1; step <= 40; step++)
			draw_bar(&log, epoch, step, 40, (int)(1 + 0.1 * step),
				 step / (1 + 0.1 * step));
	save(&log);
	assert_number(speed(125, "--json"), "readings", 3);
}
END_TEST

START_TEST(lines_with_only_a_counter_are_timed_by_their_arrival)
{
	struct rk_log log = {0};
	struct rk_pace pace = {0};
	struct rk_log_choice choice;
	struct rk_log_method method;
	struct rk_error err;
	double now = 1.7e18;

	for (int epoch = 1; epoch <= LINES; epoch++) {
		struct rk_line line;

		snprintf(line.text, sizeof line.text, "Epoch %d - loss: 0.5", epoch);
		now += 1e10 * seconds_of(epoch);
		rk_log_add_line(&log, line.text, (struct rk_log_row){epoch, (uint64_t)now});
	}
	assert_ok(rk_log_choose(&choice, &log, NULL, &err), err);
	assert_ok(rk_log_pace(&pace, &method, &log, choice, &err), err);
	assert_ok(rk_study_pace(&pace, NULL, &err), err);
	ck_assert_uint_eq(pace.drift.episodes.count, 1);
	ck_assert_double_eq_tol(pace.drift.episodes.items[0].loss.value, 0.2, 0.01);
	ck_assert_uint_eq(pace.beats.items[pace.beats.count - 1].period.end, (uint64_t)now);
	rk_pace_free(&pace);
	rk_log_free(&log);
}
END_TEST

START_TEST(field_picks_another_number)
{
	write_log("", "step=$n loss=$l fps=30 step_time=$s perf=$r");
	assert_has(speed(0, "").out, "Also seen: step_time, step, loss, perf.");
	assert_has(speed(0, "").out, "steady at 30 fps");
	assert_text(speed(1, "--json --field STEP_TIME"), "field", "step_time");
	assert_has(speed(128, "--field perf").err, "\"perf:rate\"");
	assert_text(speed(1, "--json --field perf:rate"), "drift.0.kind", "drop");
	assert_text(speed(0, "--json --field perf:time"), "drift.0.kind", "gain");
	assert_has(speed(128, "--field pace").err, "its numbers are: fps, step_time, step, loss");
}
END_TEST

START_TEST(a_rate_that_stays_at_zero_is_a_standstill)
{
	sh(0, "seq 40 | awk '{ print \"step\", $1, ($1 > 3 && $1 <= 30) * 50, \"it/s\" }' >all");
	sh(0, "head -n 32 all >train.log");
	ck_assert(json_is_null(at(speed(0, "--json"), "standstill")));
	sh(0, "cp all train.log");
	assert_number(speed(1, "--json"), "standstill", 31);
	assert_has(speed(1, "").out, "the rate is 0 from line 31");
}
END_TEST

START_TEST(a_loss_is_no_speed)
{
	write_log("", "Epoch $n - loss: $l - speed_loss: $r - learning rate: $l");
	assert_has(speed(128, "").err, "has no rate");
	assert_has(speed(128, "--field loss:rate").err, "is no speed");
}
END_TEST

START_TEST(a_short_log_is_inconclusive_and_a_bad_one_an_error)
{
	write_mxnet_log();
	assert_text(sh(125, "head -n 5 train.log | rekern speed --json --log -"), "verdict",
		    "inconclusive");
	assert_has(sh(128, "rekern speed --log absent").err, "cannot open absent");
	assert_has(sh(128, "rekern speed --log .").err, "cannot read .");
	assert_has(sh(128, "rekern speed --log /dev/null").err, "has no rate");
	assert_has(sh(128, "seq 999 | gzip | rekern speed --log -").err, "is not text");
	assert_has(speed(128, "--watch me").err, "the id of a process");
}
END_TEST

/* A line is read up to 16 KiB, a table up to 256 columns, and a log has up to 512 fields. */
START_TEST(what_is_beyond_a_limit_is_left_out)
{
	struct rk_log_file *file;
	struct rk_log log = {0};

	sh(0,
	   "(printf '%%16370s a=1 %%20s b=2\\n'; seq -s, -f c%%g 300; seq -s, 300 | sed 's/^/ /') "
	   ">short.log; for i in 1 2; do seq -f 'x%%gy=1' 600; done >many.log");
	ck_assert(rk_log_file_open(&file, &log, "short.log", NULL) == 0);
	ck_assert(rk_log_file_read(file, NULL) == 0);
	rk_log_file_close(file);
	ck_assert_uint_eq(log.fields.count, 1 + 256);
	ck_assert(rk_log_file_open(&file, &log, "many.log", NULL) == 0);
	ck_assert(rk_log_file_read(file, NULL) == 0);
	rk_log_file_close(file);
	ck_assert_uint_eq(log.fields.count, 512);
	rk_log_free(&log);
}
END_TEST

START_TEST(names_cannot_steer_the_terminal)
{
	write_log("step,a\xe2\x80\xae\xff\a\033[2J fps\n", "$n,$r");
	assert_has(speed(1, "").out, "Took \"a???? fps\"");
}
END_TEST

START_TEST(following_survives_half_lines_truncation_and_rotation)
{
	static const char *const changes[] = {
		"printf 'fps=1\\nfps=1' >>train.log",
		"printf '2\\n' >>train.log",
		"echo fps=3 >train.log",
		"echo fps=4 >>train.log; mv train.log old.log",
		"echo fps=5 >>old.log; echo fps=6 >train.log",
	};
	static const double expected[][2] = {{1, 1}, {12, 2}, {3, 3}, {4, 4}, {5, 5}, {6, 5}};
	struct rk_log log = {0};
	struct rk_log_file *file;
	struct rk_error err;

	sh(0, "touch train.log");
	assert_ok(rk_log_file_open(&file, &log, "train.log", &err), err);
	for (size_t i = 0; i < RK_COUNT(changes); i++) {
		sh(0, "%s", changes[i]);
		assert_ok(rk_log_file_poll(file, i + 1, &err), err);
	}
	rk_log_file_close(file);
	ck_assert_uint_eq(log.rows.count, RK_COUNT(expected));
	for (size_t i = 0; i < RK_COUNT(expected); i++) {
		ck_assert_double_eq(log.fields.items[0].values.items[i].number.with_point,
				    expected[i][0]);
		ck_assert_uint_eq(log.rows.items[i].arrival, expected[i][1]);
	}
	rk_log_free(&log);
}
END_TEST

/* The job writes its log only once rekern says that it watches. */
#define WATCHED_JOB                                                                           \
	"mv train.log all.log; touch train.log; mkfifo said; sleep 100 >/dev/null & job=$!; " \
	"rekern speed --log train.log --watch $job --json 2>said & watcher=$!; "              \
	"exec 3<said; read -r line <&3; cat all.log >>train.log; "

START_TEST(watching_ends_with_the_job_or_on_request)
{
	static const char *const endings[] = {
		"kill $job; wait $job; wait $watcher",
		"kill -INT $watcher; wait $watcher; status=$?; kill $job; exit $status",
	};
	struct result r;

	write_mxnet_log();
	r = sh(1, WATCHED_JOB "%s", endings[_i]);
	assert_number(r, "readings", 12);
	assert_number(r, "drift.1.from", 70);
	ck_assert(json_is_array(at(r, "machine")));
}
END_TEST

void add_logs(SRunner *runner)
{
	TCase *tests = new_suite(runner, "logs");

	ADD_ROWS(tests, the_mxnet_report_has_a_warm_up_and_a_drop_in_any_spelling, spellings);
	tcase_add_test(tests, the_text_and_junit_tell_the_same);
	ADD_ROWS(tests, a_drop_is_found_in_each_format, formats);
	ADD_ROWS(tests, a_drop_is_found_in_the_bars_of_tqdm, bars);
	tcase_add_test(tests, a_mean_that_starts_afresh_is_no_drop);
	tcase_add_test(tests, lines_with_only_a_counter_are_timed_by_their_arrival);
	tcase_add_test(tests, field_picks_another_number);
	tcase_add_test(tests, a_rate_that_stays_at_zero_is_a_standstill);
	tcase_add_test(tests, a_loss_is_no_speed);
	tcase_add_test(tests, a_short_log_is_inconclusive_and_a_bad_one_an_error);
	tcase_add_test(tests, what_is_beyond_a_limit_is_left_out);
	tcase_add_test(tests, names_cannot_steer_the_terminal);
	tcase_add_test(tests, following_survives_half_lines_truncation_and_rotation);
	tcase_add_loop_test(tests, watching_ends_with_the_job_or_on_request, 0, 2);
}
