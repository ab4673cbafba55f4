#include "tests/support/support.h"

#include "base/hash.h"
#include "report/pace.h"

#include <math.h>

#define TRIALS 1000

/* With $REKERN_TEST_SEED, the rates are measured on other series, and printed. */
static uint64_t series;
static uint64_t draws;

static void seed(void)
{
	if (getenv("REKERN_TEST_SEED"))
		ck_assert(rk_parse_u64(getenv("REKERN_TEST_SEED"), &series));
}

static double uniform(void)
{
	return ((double)(rk_mix(draws++, series) >> 11) + 0.5) / 0x1p53;
}

static double normal(void)
{
	double radius = sqrt(-2 * log(uniform()));

	return radius * cos(2 * M_PI * uniform());
}

struct noise {
	size_t count;
	double size;
	double correlation;
	double outliers; /* the share of readings that take up to three times as long */
	double rounding;
	size_t period; /* of a spike that is three readings wide */
};

static double *steady(struct noise noise)
{
	double *seconds = calloc(noise.count, sizeof *seconds);
	double level = 1 + 0.1 * uniform(), wander = normal();

	for (size_t i = 0; i < noise.count; i++) {
		wander = noise.correlation * wander +
			 sqrt(1 - noise.correlation * noise.correlation) * normal();
		seconds[i] = level * (1 + noise.size * wander);
		if (uniform() < noise.outliers)
			seconds[i] *= 1 + 2 * uniform();
		if (noise.period && i % noise.period >= noise.period - 3)
			seconds[i] *= 4;
	}
	return seconds;
}

static void slow_down(double *seconds, size_t first, size_t end, double loss)
{
	for (size_t i = first; i < end; i++)
		seconds[i] /= 1 - loss;
}

/* Frees the series. */
static struct rk_drift drift_of(double *seconds, struct noise noise)
{
	struct rk_drift drift;

	for (size_t i = 0; noise.rounding && i < noise.count; i++)
		seconds[i] = round(seconds[i] / noise.rounding) * noise.rounding;
	ck_assert(rk_find_drift(&drift, seconds, noise.count));
	free(seconds);
	return drift;
}

static const struct {
	const char *name;
	struct noise noise;
	int trials;
	double most_alarms;
	double least_found;
} rates[] = {
	{"40 readings", {40, 0.02}, TRIALS, 0.01, 0.95},
	{"12 readings", {12, 0.01}, TRIALS, 0.01, 0.75},
	{"outliers", {40, 0.02, .outliers = 0.05}, TRIALS, 0.02, 0.95},
	{"rounded", {40, 0.02, .rounding = 0.05}, TRIALS, 0.01, 0.95},
	{"spikes", {100, 0.02, .period = 20}, 300, 0.02, 0.95},
	{"correlated, 40", {40, 0.02, 0.5}, TRIALS, 0.07, 0.75},
	{"correlated, 200", {200, 0.02, 0.7}, 200, 0.03, 0.9},
	{"correlated, 2000", {2000, 0.02, 0.9, 0.01}, 100, 0.04, 0.9},
};

static const struct rk_episode *find_kind(const struct rk_drift *drift, enum rk_episode_kind kind)
{
	RK_EACH(episode, &drift->episodes)
		if (episode->kind == kind)
			return episode;
	return NULL;
}

START_TEST(steady_runs_pass_and_drops_of_5_percent_are_found)
{
	struct noise noise = rates[_i].noise;
	double trials = rates[_i].trials;
	int alarms = 0, found = 0, placed = 0, covered = 0;

	seed();
	for (int i = 0; i < rates[_i].trials; i++) {
		size_t place = (size_t)lround((0.2 + 0.6 * uniform()) * (double)noise.count);
		struct rk_drift drift = drift_of(steady(noise), noise);
		double *seconds = steady(noise);
		const struct rk_episode *drop;

		alarms += rk_is_drifting(&drift);
		rk_vec_free(&drift.episodes);
		slow_down(seconds, place, noise.count, 0.05);
		drift = drift_of(seconds, noise);
		found += rk_is_drifting(&drift);
		if ((drop = find_kind(&drift, RK_DROP))) {
			placed += fabs((double)drop->first - (double)place) <=
				  0.1 * (double)noise.count;
			covered += drop->loss.low <= 0.05 && 0.05 <= drop->loss.high;
		}
		rk_vec_free(&drift.episodes);
	}
	if (getenv("REKERN_TEST_SEED"))
		printf("%s: of %.0f, %d alarms, %d found, %d placed, %d covered\n", rates[_i].name,
		       trials, alarms, found, placed, covered);
	fflush(stdout);
	ck_assert_double_le(alarms / trials, rates[_i].most_alarms);
	ck_assert_double_ge(found / trials, rates[_i].least_found);
	ck_assert_double_ge(placed, 0.8 * found);
	ck_assert_double_ge(covered, 0.75 * found);
}
END_TEST

struct change {
	enum rk_episode_kind kind;
	size_t first;
	size_t end;
	double loss;
};

static const struct {
	struct noise noise;
	struct change changes[3];
} shapes[] = {
	{{12, 0}, {{RK_DROP, 6, 12, 0.05}}},
	{{40, 0.01}, {{RK_WARM_UP, 0, 1, 0.9}}},
	{{40, 0.01}, {{RK_WARM_UP, 0, 1, -0.2}}},
	{{200, 0.01}, {{RK_WARM_UP, 0, 20, 0.06}}},
	{{100, 0.01}, {{RK_WARM_UP, 0, 6, 0.5}, {RK_DROP, 60, 100, 0.1}}},
	{{100, 0.01}, {{RK_GAIN, 50, 100, -0.1}}},
	{{100, 0.01}, {{RK_DROP, 94, 100, 0.5}}},
	{{40, 0.01}, {{RK_STALL, 20, 24, 0.5}}},
	{{100, 0.01}, {{RK_STALL, 30, 60, 0.08}}},
	{{100, 0.01}, {{RK_STALL, 50, 51, 0.99}}},
	{{200, 0.01}, {{RK_STALL, 30, 36, 0.4}, {RK_STALL, 140, 147, 0.4}}},
	{{200, 0.01, .period = 20}, {{RK_STALL, 65, 74, 0.8}}},
	{{200, 0.01}, {{RK_STALL, 30, 40, 0.3}, {RK_DROP, 120, 200, 0.1}}},
	{{1000000, 0.01}, {{RK_STALL, 200000, 202000, 0.5}, {RK_DROP, 654321, 1000000, 0.1}}},
};

START_TEST(each_episode_has_its_kind_place_and_size)
{
	double *seconds = steady(shapes[_i].noise);
	const struct change *changes = shapes[_i].changes;
	struct rk_drift drift;
	size_t count = 0;

	for (; changes[count].end; count++)
		slow_down(seconds, changes[count].first, changes[count].end, changes[count].loss);
	drift = drift_of(seconds, shapes[_i].noise);
	ck_assert_uint_eq(drift.episodes.count, count);
	for (size_t i = 0; i < count; i++) {
		const struct rk_episode *episode = &drift.episodes.items[i];

		ck_assert_int_eq(episode->kind, changes[i].kind);
		ck_assert_uint_eq(episode->first, changes[i].first);
		ck_assert_uint_eq(episode->end, changes[i].end);
		ck_assert_double_eq_tol(episode->loss.value, changes[i].loss, 0.03);
		ck_assert(episode->usual_end <= episode->first ||
			  episode->usual_first >= episode->end);
	}
	ck_assert_uint_eq(drift.steady_from, changes[0].kind == RK_WARM_UP ? changes[0].end : 0);
	rk_vec_free(&drift.episodes);
}
END_TEST

START_TEST(a_gradual_loss_is_one_decay)
{
	struct noise noise = {_i < 2 ? 200 : 20000, 0.01};
	size_t start = _i == 1 ? 80 : 0;
	double *seconds = steady(noise);
	struct rk_drift drift;

	for (size_t i = start; i < noise.count; i++)
		seconds[i] *= 1 + 0.25 * (double)(i - start) / (double)(noise.count - start);
	drift = drift_of(seconds, noise);
	ck_assert_uint_eq(drift.episodes.count, 1);
	ck_assert_int_eq(drift.episodes.items[0].kind, RK_DECAY);
	ck_assert_double_eq_tol(drift.episodes.items[0].first, start, (double)noise.count / 8);
	ck_assert_double_eq_tol(drift.episodes.items[0].loss.value, 0.19, 0.02);
	rk_vec_free(&drift.episodes);
}
END_TEST

START_TEST(a_sure_but_tiny_change_is_not_named)
{
	struct noise noise = {400, 0.001};
	double *seconds = steady(noise);

	slow_down(seconds, 200, 400, 0.015);
	ck_assert_uint_eq(drift_of(seconds, noise).episodes.count, 0);
}
END_TEST

/* Any series must give episodes that lie within it, and finite numbers. */
START_TEST(wild_series_give_sound_episodes)
{
	for (size_t trial = 0; trial < 3000; trial++) {
		struct noise noise = {1 + trial % 50, trial % 3 ? 0.05 : 0, 0.9, 0.3 * uniform()};
		double *seconds = steady(noise);
		struct rk_drift drift;

		for (int i = 0; i < 4; i++)
			slow_down(seconds, (size_t)(uniform() * (double)noise.count),
				  (size_t)(uniform() * (double)(noise.count + 1)),
				  2 * uniform() - 1);
		drift = drift_of(seconds, noise);
		ck_assert(noise.count >= 8 || drift.is_too_short);
		RK_EACH(e, &drift.episodes)
			ck_assert(e->first < e->end && e->end <= noise.count &&
				  e->usual_first < e->usual_end && e->usual_end <= noise.count &&
				  e->loss.low <= e->loss.value && e->loss.value <= e->loss.high);
		rk_vec_free(&drift.episodes);
	}
}
END_TEST

static void study_drop(struct rk_pace *pace)
{
	struct rk_error err;

	*pace = (struct rk_pace){.position_name = {"step"}, .unit = {"it/s"}};
	for (int i = 0; i < 300; i++) {
		double rate = i < 150 ? 100 : 80;

		ck_assert(rk_vec_push(&pace->beats, (struct rk_beat){i, 1 / rate, rate}));
	}
	assert_ok(rk_study_pace(pace, NULL, &err), err);
}

static void assert_printed(const struct rk_pace *pace, const char *part)
{
	char text[8192] = "";
	FILE *out = fmemopen(text, sizeof text, "w");

	rk_print_pace(out, pace);
	fclose(out);
	assert_has(text, part);
}

START_TEST(an_episode_says_what_went_with_it)
{
	struct rk_observation heat = {"thermal-throttle", 1, {"GPU 1 is hot\033"}};
	struct rk_pace pace;
	json_t *json;

	study_drop(&pace);
	assert_printed(&pace, "Drop at step 150: 20.0% slower (20.0 to 20.0), 80 against 100 it/s\n"
			      "  The machine was not read then.\n");
	pace.circumstances[0].coverage = (struct rk_line){"the CPU"};
	assert_printed(&pace, "  Nothing that was read changed with it: the CPU.\n");
	ck_assert(rk_vec_push(&pace.circumstances[0].changes.list, heat));
	assert_printed(&pace, "it/s\n  With it: GPU 1 is hot?\n");

	json = rk_episodes_json(&pace);
	assert_text((struct result){.json = json}, "0.changes.0.kind", "thermal-throttle");
	assert_number((struct result){.json = json}, "0.changes.0.gpu", 1);
	json_decref(json);
	rk_pace_free(&pace);
}
END_TEST

START_TEST(the_chart_follows_the_locale)
{
	struct rk_pace pace;

	study_drop(&pace);
	setenv("LC_ALL", "C", 1);
	assert_printed(&pace, "       100 |####################################\n");
	assert_printed(&pace, "        80 |####################################.....");
	setenv("LC_ALL", "C.UTF-8", 1);
	assert_printed(&pace, "██▁▁");
	rk_pace_free(&pace);
}
END_TEST

void add_drift(SRunner *runner)
{
	TCase *tests = new_suite(runner, "drift");

	ADD_ROWS(tests, steady_runs_pass_and_drops_of_5_percent_are_found, rates);
	ADD_ROWS(tests, each_episode_has_its_kind_place_and_size, shapes);
	tcase_add_loop_test(tests, a_gradual_loss_is_one_decay, 0, 3);
	tcase_add_test(tests, a_sure_but_tiny_change_is_not_named);
	tcase_add_test(tests, wild_series_give_sound_episodes);
	tcase_add_test(tests, an_episode_says_what_went_with_it);
	tcase_add_test(tests, the_chart_follows_the_locale);
}
