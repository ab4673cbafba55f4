/* Planted faults must be found where they are, and healthy differences must raise no alarm. */
#include "tests/support/support.h"

/* All that may lawfully differ does differ here. */
#define OTHER_CARD "--device cpu:rtx3080,seed=3,fmad=off"

/* The places are those that fixtures/faulty.cu plants them at. */
static const struct {
	const char *command;
	int index;
	int mismatches;
	double ratio; /* of actual to expected; 0 when it is not a scale error */
} plants[] = {
	{"faulty element", 23456, 1},
	{"faulty nan", 23456, 1},
	{"faulty scale-one", 23456, 1, 1.001},
	{"faulty scale-all", 0, 40000, 1.001},
};

START_TEST(a_planted_fault_is_reported_at_its_step_and_element)
{
	struct result result;
	json_t *actual;

	record(plants[_i].command);
	result = replay(1, OTHER_CARD);
	actual = at(result, "first_divergence.actual");
	ck_assert_str_eq(text_at(result, "verdict"), "diverged");
	ck_assert_int_eq(number_at(result, "first_divergence.step"), 3);
	ck_assert_str_eq(text_at(result, "first_divergence.name"),
			 "smooth(float const*, float*, Fault)");
	ck_assert_str_eq(text_at(result, "first_divergence.kind"), "values");
	ck_assert_str_eq(text_at(result, "first_divergence.buffer"), "param1");
	ck_assert_str_eq(text_at(result, "first_divergence.dtype"), "f32");
	ck_assert_int_eq(number_at(result, "first_divergence.index"), plants[_i].index);
	ck_assert_int_eq(number_at(result, "first_divergence.mismatches"), plants[_i].mismatches);
	ck_assert(number_at(result, "steps.diverged") == 1 &&
		  number_at(result, "steps.inexact") == 4);
	if (plants[_i].ratio)
		ck_assert_double_eq_tol(
			json_real_value(actual) /
				json_real_value(at(result, "first_divergence.expected")),
			plants[_i].ratio, 1e-6);
	else
		ck_assert(json_real_value(actual) == 42 ||
			  rk_streq(json_string_value(actual), "nan"));
}
END_TEST

START_TEST(the_text_gives_the_whole_finding)
{
	static const char *const parts[] = {
		"Recorded on cpu:a100 (A100, sm_80, emulated)",
		"Replayed on cpu:rtx3080 (GeForce RTX 3080, sm_86, emulated)",
		"First divergence: step 3, smooth",
		"smooth(float const*, float*, Fault)",
		"param1: f32 (from the signature)",
		"1 of 40000 elements",
		"first     [23456] expected 0.9",
		"worst     [23456] expected 0.9",
		", got 42\n",
		"diverged: 5 of 5 steps compared, 1 diverged\n",
	};
	struct result result;

	record("faulty element");
	result = sh(1, "rekern replay t.rekern --device cpu:rtx3080");
	for (size_t i = 0; i < RK_COUNT(parts); i++)
		assert_has(result.out, parts[i]);
}
END_TEST

static const struct {
	const char *command;
	bool unstable;
} healthy[] = {
	{"healthy cancelling", true}, {"healthy expf", true},
	{"healthy atomics", true},    {"healthy queue", true},
	{"healthy depth", true},      {"healthy tables", true},
	{"healthy clocks", true},     {"faulty none", false},
	{"language floats", false},   {"curand", true},
};

START_TEST(healthy_kernels_differ_in_bits_and_raise_no_alarm)
{
	struct result result;

	record(healthy[_i].command);
	replay(1, OTHER_CARD " --exact");
	result = replay(0, OTHER_CARD);
	ck_assert_str_eq(text_at(result, "verdict"), "within-tolerance");
	ck_assert(json_is_null(at(result, "first_divergence")));
	ck_assert((json_array_size(at(result, "unstable")) > 0) == healthy[_i].unstable);

	/* Neither run is then the referee's own plain one. */
	sh(0, "rekern record --device cpu:t4,seed=11,fmad=off -o t.rekern -- %s",
	   healthy[_i].command);
	ck_assert_str_eq(text_at(replay(0, "--device cpu:h100,seed=12"), "verdict"),
			 "within-tolerance");
}
END_TEST

START_TEST(the_renderer_raises_no_alarm_on_a_card_that_fits)
{
	sh(0, "rekern record --device cpu -o t.rekern --steps 40:48 " RENDER);
	ck_assert_str_eq(text_at(replay(0, OTHER_CARD), "verdict"), "within-tolerance");
}
END_TEST

START_TEST(cub_is_judged_by_the_code_that_its_launch_suits)
{
	struct result result;

	record("cub");
	result = replay(0, "--device cpu:rtx3080");
	ck_assert_int_eq(number_at(result, "steps.skipped"), 0);
	assert_has(text_at(result, "notes.0.text"), "tuned for each architecture");
	replay(0, OTHER_CARD);
	replay(0, "--device cpu:t4");
}
END_TEST

static const struct {
	const char *command;
	const char *dtype;
} unexcused[] = {
	{"faulty queue", "i32"},   {"faulty float-queue", "f32"}, {"faulty offsets", "i32"},
	{"faulty bias", "f32"},	   {"faulty race", "f32"},	  {"faulty uninitialized", "f32"},
	{"faulty untyped", "f64"},
};

START_TEST(the_referee_excuses_only_rounding_and_atomic_order)
{
	record(unexcused[_i].command);
	ck_assert_str_eq(text_at(replay(1, OTHER_CARD), "first_divergence.dtype"),
			 unexcused[_i].dtype);
}
END_TEST

/* The planted element is near 0.945, and off by 0.1%: 0.00094, or about 15,850 ulps. */
static const struct {
	const char *options;
	int status;
} tolerances[] = {
	{"--rtol 0.0011", 0},		{"--rtol 0.0009", 1}, {"--atol 0.001", 0},
	{"--atol 0.0009", 1},		{"--ulps 16000", 0},  {"--ulps 15000", 1},
	{"--rtol 6e-4 --atol 6e-4", 0},
};

START_TEST(explicit_tolerances_replace_the_automatic_one)
{
	record("faulty scale-one");
	sh(tolerances[_i].status, "rekern replay t.rekern --device cpu:rtx3080 %s",
	   tolerances[_i].options);
}
END_TEST

START_TEST(no_tolerance_covers_a_nan_and_a_tight_one_covers_no_noise)
{
	record("faulty nan");
	replay(1, "--device cpu:rtx3080 --atol 1e30");
	record("faulty none");
	replay(1, OTHER_CARD " --ulps 0");
}
END_TEST

void add_comparing(SRunner *runner)
{
	TCase *tests = new_suite(runner, "comparing");

	ADD_ROWS(tests, a_planted_fault_is_reported_at_its_step_and_element, plants);
	tcase_add_test(tests, the_text_gives_the_whole_finding);
	ADD_ROWS(tests, healthy_kernels_differ_in_bits_and_raise_no_alarm, healthy);
	tcase_add_test(tests, the_renderer_raises_no_alarm_on_a_card_that_fits);
	tcase_add_test(tests, cub_is_judged_by_the_code_that_its_launch_suits);
	ADD_ROWS(tests, the_referee_excuses_only_rounding_and_atomic_order, unexcused);
	ADD_ROWS(tests, explicit_tolerances_replace_the_automatic_one, tolerances);
	tcase_add_test(tests, no_tolerance_covers_a_nan_and_a_tight_one_covers_no_noise);
}
