#include "compare/dispute.h"

#include <float.h>
#include <math.h>

#define EXPONENTS (DBL_MAX_EXP - DBL_MIN_EXP + 1)

struct survey {
	enum rk_dtype dtype;
	uint64_t differing;
	uint64_t sized; /* those that are normal floats */
	uint64_t by_exponent[EXPONENTS];
};

struct sieve {
	const struct rk_tolerance *tolerance;
	struct rk_dispute *dispute;
	bool failed;
};

static void survey_element(void *data, struct rk_element element)
{
	struct survey *survey = data;
	double value = rk_dtype_value(survey->dtype, element.expected);

	survey->differing++;
	if (isnormal(value)) {
		survey->by_exponent[ilogb(value) + 1 - DBL_MIN_EXP]++;
		survey->sized++;
	}
}

/* The lower quartile of the magnitudes. */
static double typical_size(const struct survey *survey)
{
	uint64_t below = 0;

	for (int i = 0; survey->sized && i < EXPONENTS; i++)
		if ((below += survey->by_exponent[i]) > survey->sized / 4)
			return ldexp(1, i + DBL_MIN_EXP - 1);
	return 0;
}

static uint64_t ulps_apart(enum rk_dtype dtype, struct rk_element element)
{
	uint64_t a = rk_dtype_rank(dtype, element.expected);
	uint64_t b = rk_dtype_rank(dtype, element.actual);

	return a > b ? a - b : b - a;
}

bool rk_meets_tolerance(const struct rk_tolerance *tolerance, enum rk_dtype dtype,
			struct rk_element element)
{
	double distance = rk_distance(dtype, element.expected, element.actual);
	double size = fabs(rk_dtype_value(dtype, element.expected));

	if (!rk_dtype_is_float(dtype) || isinf(distance))
		return false;
	return distance == 0 || distance <= tolerance->atol + tolerance->rtol * size ||
	       ulps_apart(dtype, element) <= tolerance->ulps;
}

static bool passes_quickly(const struct sieve *sieve, struct rk_element element)
{
	if (sieve->tolerance->exact)
		return false;
	if (sieve->tolerance->is_explicit)
		return rk_meets_tolerance(sieve->tolerance, sieve->dispute->region->dtype, element);
	return rk_is_close(sieve->dispute, element.expected, element.actual);
}

static void sieve_element(void *data, struct rk_element element)
{
	struct sieve *sieve = data;

	if (passes_quickly(sieve, element))
		return;
	if (sieve->dispute->suspects.count == RK_MAX_SUSPECTS)
		sieve->dispute->unheard++;
	else
		sieve->failed |=
			!rk_vec_push(&sieve->dispute->suspects, (struct rk_suspect){element});
}

static int open_dispute(struct rk_disputes *disputes, const struct rk_compared_step *step,
			const struct rk_region *region, const struct rk_outputs *actual,
			struct rk_error *err)
{
	struct survey survey = {region->dtype};
	const struct rk_allowance *allowance =
		&step->allowances[region - step->regions->list.items];
	struct sieve sieve = {&allowance->tolerance};
	int rc = 0;

	if (!allowance->ignored)
		rc = rk_each_difference(step, region, actual, survey_element, &survey, err);
	if (rc < 0 || !survey.differing)
		return rc;
	if (!rk_vec_push(&disputes->list,
			 (struct rk_dispute){region, *allowance, typical_size(&survey)}))
		return rk_no_memory(err);
	sieve.dispute = &disputes->list.items[disputes->list.count - 1];
	rc = rk_each_difference(step, region, actual, sieve_element, &sieve, err);
	if (rc == 0 && sieve.dispute->suspects.count && step->referee &&
	    step->referee->varies_order)
		rc = rk_has_same_values(&sieve.dispute->has_same_values, step, sieve.dispute,
					actual, err);
	return sieve.failed ? rk_no_memory(err) : rc;
}

static struct rk_difference settle(const struct rk_dispute *dispute,
				   const struct rk_compared_step *step)
{
	struct rk_difference difference = {*dispute->region};
	double furthest = -1;

	RK_EACH(suspect, &dispute->suspects) {
		struct rk_element element = suspect->element;
		enum rk_ruling ruling = rk_rule_on(dispute, suspect, step);
		double distance =
			rk_distance(dispute->region->dtype, element.expected, element.actual);

		difference.unstable += ruling == RK_UNSTABLE;
		if (ruling != RK_MISMATCH)
			continue;
		if (difference.mismatches++ == 0)
			difference.first = element;
		if (distance > furthest)
			difference.worst = element;
		furthest = fmax(furthest, distance);
	}
	*(difference.mismatches ? &difference.mismatches : &difference.unstable) +=
		dispute->unheard;
	difference.reordered = rk_is_a_bag(dispute) && !difference.mismatches;
	difference.other_values = rk_is_a_bag(dispute) && difference.mismatches;
	return difference;
}

int rk_compare(struct rk_comparison *out, const struct rk_compared_step *step,
	       const struct rk_outputs *actual, struct rk_error *err)
{
	struct rk_disputes disputes = {0};
	int rc = 0;

	*out = (struct rk_comparison){0};
	RK_EACH(region, &step->regions->list)
		if (rc == 0 && actual->patches.count)
			rc = open_dispute(&disputes, step, region, actual, err);
	if (rc == 0)
		rc = rk_hear_referee(&disputes, out, step, err);
	RK_EACH(dispute, &disputes.list) {
		if (out->no_referee.message[0])
			dispute->allowance.own_noise = dispute->allowance.run_noise;
		if (rc == 0 && !rk_vec_push(&out->differences, settle(dispute, step)))
			rc = rk_no_memory(err);
		rk_vec_free(&dispute->suspects);
	}
	rk_vec_free(&disputes.list);
	if (rc < 0)
		rk_comparison_free(out);
	return rc;
}

const struct rk_difference *rk_first_mismatch(const struct rk_comparison *comparison)
{
	RK_EACH(difference, &comparison->differences)
		if (difference->mismatches)
			return difference;
	return NULL;
}

void rk_comparison_free(struct rk_comparison *comparison)
{
	rk_vec_free(&comparison->differences);
}
