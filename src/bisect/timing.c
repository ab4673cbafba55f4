#include "bisect/timing.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

/* A kernel is named when it has surely lost time, and at least this share of all that was lost. */
#define KERNEL_SHARE 0.1

enum side {
	GOOD,
	COMMIT,
	SIDES
};

struct pair {
	struct rk_measurement sides[SIDES];
};

struct series {
	double confidence;
	struct pair *pairs;
	size_t count;
	double *scratch; /* a value for each pair */
};

enum rk_speed_ruling rk_rule_on_speed(struct rk_median ratio, double slower_than)
{
	if (ratio.low > slower_than)
		return RK_SLOWER;
	return ratio.high <= slower_than ? RK_NOT_SLOWER : RK_UNDECIDED;
}

/* Without a kernel, of the whole run. */
static double seconds_of(const struct pair *pair, enum side side, const char *kernel)
{
	const struct rk_measurement *m = &pair->sides[side];

	return kernel ? json_number_value(json_object_get(m->kernels, kernel)) : m->seconds;
}

static double median_seconds(const struct series *s, enum side side, const char *kernel)
{
	for (size_t i = 0; i < s->count; i++)
		s->scratch[i] = seconds_of(&s->pairs[i], side, kernel);
	return rk_fixed_median(s->scratch, s->count, s->confidence).value;
}

static struct rk_median loss_of(const struct series *s, const char *kernel)
{
	for (size_t i = 0; i < s->count; i++)
		s->scratch[i] = seconds_of(&s->pairs[i], COMMIT, kernel) -
				seconds_of(&s->pairs[i], GOOD, kernel);
	return rk_fixed_median(s->scratch, s->count, s->confidence);
}

static struct rk_median ratio_of(const struct series *s)
{
	struct rk_median logs;

	for (size_t i = 0; i < s->count; i++)
		s->scratch[i] = log(seconds_of(&s->pairs[i], COMMIT, NULL) /
				    seconds_of(&s->pairs[i], GOOD, NULL));
	logs = rk_sequential_median(s->scratch, s->count, s->confidence);
	return (struct rk_median){exp(logs.value), exp(logs.low), exp(logs.high)};
}

static const char *worst_kernel(const struct series *s)
{
	double most = KERNEL_SHARE * loss_of(s, NULL).value;
	const char *worst = NULL;
	const char *name;
	json_t *seconds;

	json_object_foreach(s->pairs[0].sides[COMMIT].kernels, name, seconds) {
		struct rk_median loss = loss_of(s, name);

		if (loss.low > 0 && loss.value > most) {
			most = loss.value;
			worst = name;
		}
	}
	return worst;
}

static json_t *timing_of(const struct series *s, struct rk_median ratio)
{
	const char *kernel = worst_kernel(s);

	return json_pack("{si sf sf sf sf sf ss* sf sf}", "pairs", (int)s->count, "ratio",
			 ratio.value, "low", ratio.low, "high", ratio.high, "seconds",
			 median_seconds(s, COMMIT, NULL), "good_seconds",
			 median_seconds(s, GOOD, NULL), "kernel", kernel, "kernel_seconds",
			 median_seconds(s, COMMIT, kernel), "good_kernel_seconds",
			 median_seconds(s, GOOD, kernel));
}

struct rk_slowdown rk_read_slowdown(json_t *result)
{
	struct rk_slowdown s = {0};

	json_unpack(json_object_get(result, "timing"), "{si sF sF sF sF sF s?s sF sF}", "pairs",
		    &s.pairs, "ratio", &s.ratio.value, "low", &s.ratio.low, "high", &s.ratio.high,
		    "seconds", &s.seconds, "good_seconds", &s.good_seconds, "kernel", &s.kernel,
		    "kernel_seconds", &s.kernel_seconds, "good_kernel_seconds",
		    &s.good_kernel_seconds);
	return s;
}

/* The two take turns to go first, so that neither gains from a warm cache or a cool card. */
static int add_pair(struct series *s, rk_measure_fn *measure, void *data, struct rk_error *err)
{
	struct rk_measurement *sides = s->pairs[s->count].sides;
	enum side first = s->count++ % 2 ? COMMIT : GOOD;
	enum side second = first == GOOD ? COMMIT : GOOD;
	int rc;

	if ((rc = measure(&sides[first], data, first == GOOD, err)) < 0 ||
	    (rc = measure(&sides[second], data, second == GOOD, err)) < 0)
		return rc;
	if (sides[COMMIT].launches == sides[GOOD].launches)
		return 0;
	return rk_fail(err, RK_EUNSUPPORTED,
		       "%" PRIu64 " of its launches can be timed, and %" PRIu64 " at --good",
		       sides[COMMIT].launches, sides[GOOD].launches);
}

int rk_time_in_pairs(json_t *result, const struct rk_bisect_options *options,
		     rk_measure_fn *measure, void *data, struct rk_error *err)
{
	struct series s = {options->confidence, calloc(options->max_pairs, sizeof *s.pairs), 0,
			   calloc(options->max_pairs, sizeof *s.scratch)};
	int rc = s.pairs && s.scratch ? 0 : rk_no_memory(err);

	while (rc == 0 && (rc = add_pair(&s, measure, data, err)) == 0) {
		struct rk_median ratio = ratio_of(&s);

		if (s.count < options->max_pairs && !rk_rule_on_speed(ratio, options->slower_than))
			continue;
		json_object_set_new(result, "timing", timing_of(&s, ratio));
		json_object_set(result, "verdict", s.pairs[0].sides[COMMIT].verdict);
		break;
	}
	for (size_t i = 0; i < s.count; i++)
		for (enum side side = GOOD; side < SIDES; side++)
			rk_measurement_free(&s.pairs[i].sides[side]);
	free(s.pairs);
	free(s.scratch);
	return rc;
}

struct rk_line rk_ratio_line(struct rk_median ratio)
{
	struct rk_line line;

	snprintf(line.text, sizeof line.text, "%.3f times as long (%.3f to %.3f)", ratio.value,
		 ratio.low, ratio.high);
	return line;
}
