/* The data of the page's charts. */
#include "tests/support/support.h"

#include "report/dossier.h"

#define MILLION 1000000

static void add_lines(struct rk_journal *output, const char *text)
{
	for (size_t length; *text; text += length + (text[length] == '\n')) {
		length = strcspn(text, "\n");
		ck_assert(rk_journal_add(
			output, (struct rk_entry){RK_ENTRY_OUTPUT, .name = "",
						  .data = {(const uint8_t *)text, length}}));
	}
}

/* Each curve is its name, its axis, and its points. */
static const struct {
	const char *output;
	const char *curves;
} logs[] = {
	{"Epoch 3 - loss: 0.25\nEpoch 4 - loss: 1e-05", "loss epoch 3:0.25 4:1e-05;"},
	{"\033[32mEPOCH [1/9]\033[0m  Loss=\t-2.5\r", "Loss epoch 1:-2.5;"},
	{"epoch 0 step 10 loss 2\nepoch 0 step 20 loss 1", "loss step 10:2 20:1;"},
	{"loss: 0.5 - val_loss: nan\nloss: inf - val_loss: 3",
	 "loss reading 0:0.5 1:none;val_loss reading 0:none 1:3;"},
	{"step 5: train loss 4.25, val loss 4.5", "train loss step 5:4.25;val loss step 5:4.5;"},
	{"{'loss': 1.5, 'learning_rate': 5e-05, 'epoch': 0.5}", "loss epoch 0.5:1.5;"},
	{"iter 7 loss tensor(0.75, device='cuda:0')", "loss iter 7:0.75;"},
	{"lossless 3, gloss 4, loss_scale 65536, a loss in 5 of them, loss: none", ""},
};

START_TEST(losses_are_read_as_programs_print_them)
{
	struct rk_journal outputs[RK_SIDES] = {0};
	struct rk_buf text = {0};
	json_t *curves, *curve, *point;
	size_t i, j;

	add_lines(&outputs[RK_REF], logs[_i].output);
	curves = rk_chart_losses(outputs);
	json_array_foreach(curves, i, curve) {
		struct result one = {.json = curve};

		rk_buf_printf(&text, "%s %s", text_at(one, "name"), text_at(one, "axis"));
		json_array_foreach(at(one, "runs.0"), j, point) {
			json_t *value = json_array_get(point, 1);

			rk_buf_printf(&text, " %g:", json_real_value(json_array_get(point, 0)));
			rk_buf_printf(&text, json_is_null(value) ? "none" : "%g",
				      json_real_value(value));
		}
		rk_buf_printf(&text, ";");
	}
	ck_assert_str_eq(rk_buf_text(&text), logs[_i].curves);
	json_decref(curves);
	rk_buf_free(&text);
	rk_journal_free(&outputs[RK_REF]);
}
END_TEST

static void assert_small_with(json_t *chart, const char *first, const char *second)
{
	char *text = json_dumps(chart, JSON_COMPACT);

	ck_assert_uint_lt(strlen(text), 100000);
	assert_has(text, first);
	assert_has(text, second);
	free(text);
	json_decref(chart);
}

START_TEST(a_long_curve_keeps_its_spike_and_its_nan)
{
	struct rk_journal outputs[RK_SIDES] = {0};
	char line[64];

	for (int i = 0; i < 100000; i++) {
		snprintf(line, sizeof line, "step %d loss %s", i,
			 i == 12345   ? "99"
			 : i == 54321 ? "nan"
				      : "1");
		add_lines(&outputs[RK_RUN], line);
	}
	assert_small_with(rk_chart_losses(outputs), "[12345.0,99.0]", "[54321.0,null]");
	rk_journal_free(&outputs[RK_RUN]);
}
END_TEST

START_TEST(a_million_steps_keep_their_divergence_and_their_worst)
{
	struct rk_verdict verdict;
	bool ok = true;

	rk_verdict_start(&verdict, "");
	verdict.diverged = 1;
	verdict.first.step = 700001;
	for (uint64_t step = 0; step < MILLION; step++)
		ok &= rk_vec_push(&verdict.timeline,
				  (struct rk_step_result){step, "kernel", verdict.first.role,
							  step == 345678 ? 0.5F : 0.25F,
							  RK_STEP_CLOSE});
	ck_assert(ok);
	assert_small_with(rk_chart_steps(&verdict), "[700001,0,0.25,5]", "[345678,0,0.5,1]");
	rk_verdict_free(&verdict);
}
END_TEST

void add_charts(SRunner *runner)
{
	TCase *tests = new_suite(runner, "charts");

	ADD_ROWS(tests, losses_are_read_as_programs_print_them, logs);
	tcase_add_test(tests, a_long_curve_keeps_its_spike_and_its_nan);
	tcase_add_test(tests, a_million_steps_keep_their_divergence_and_their_worst);
}
