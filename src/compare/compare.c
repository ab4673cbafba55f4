#include "compare/dispute.h"

#include <float.h>
#include <math.h>

#define EXPONENTS (DBL_MAX_EXP - DBL_MIN_EXP + 1)

struct survey {
	uint64_t sized; /* those that are normal floats */
	uint64_t by_exponent[EXPONENTS];
};

struct sieve {
	const struct rk_tolerance *tolerance;
	struct rk_dispute *dispute;
	size_t room;	    /* for suspects */
	double worst_score; /* of those that are finite */
	bool differs;
	bool failed;
};

/* Counts the expected values that the run does not have. */
static void survey_batch(void *data, struct rk_batch batch)
{
	struct survey *survey = data;

	for (size_t i = 0; i < batch.count; i++) {
		struct rk_element element = rk_batch_element(&batch, i);
		double value = rk_dtype_value(batch.dtype, element.expected);

		if (element.expected != element.actual && isnormal(value)) {
			survey->by_exponent[ilogb(value) + 1 - DBL_MIN_EXP]++;
			survey->sized++;
		}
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

/* How many times its quick bound a float is off. For an integer, the distance. */
static double score_of(const struct rk_dispute *dispute, struct rk_element element)
{
	enum rk_dtype dtype = dispute->region->dtype;
	double distance = rk_distance(dtype, element.expected, element.actual);
	double size = fabs(rk_dtype_value(dtype, element.expected)) + dispute->scale;

	if (!rk_dtype_is_float(dtype) || isinf(distance))
		return distance;
	return distance / (rk_quick_share(dtype) * size);
}

/* Noise can fill the room. Whatever is worse than all before it is heard all the same. */
static void sieve_element(struct sieve *sieve, struct rk_element element)
{
	struct rk_dispute *dispute = sieve->dispute;
	double score;

	if (element.expected == element.actual || passes_quickly(sieve, element))
		return;
	score = score_of(dispute, element);
	if (dispute->suspects.count <
	    sieve->room + (score > sieve->worst_score ? RK_FEW_SUSPECTS : 0))
		sieve->failed |= !rk_vec_push(&dispute->suspects, (struct rk_suspect){element});
	else
		dispute->unheard++;
	if (isfinite(score))
		sieve->worst_score = fmax(sieve->worst_score, score);
}

/* True when the block has no suspects, or only such as there is no room for. */
static bool sieve_at_once(struct sieve *sieve, const struct rk_batch *block)
{
	struct rk_dispute *dispute = sieve->dispute;
	bool is_full = dispute->suspects.count >= sieve->room;
	struct rk_excess excess = {.score = is_full ? sieve->worst_score : INFINITY};

	if (sieve->tolerance->exact || sieve->tolerance->is_explicit)
		return rk_batch_is_equal(block);
	if (!rk_find_excess(&excess, block, rk_quick_bound(dispute)) ||
	    (excess.count && (!is_full || excess.score > sieve->worst_score)))
		return false;
	dispute->unheard += excess.count;
	return true;
}

static void sieve_batch(void *data, struct rk_batch batch)
{
	struct sieve *sieve = data;

	sieve->differs = sieve->differs || !rk_batch_is_equal(&batch);
	for (struct rk_batch block; rk_take_block(&block, &batch);)
		if (!sieve_at_once(sieve, &block))
			for (size_t i = 0; i < block.count; i++)
				sieve_element(sieve, rk_batch_element(&block, i));
}

static size_t room_after(const struct rk_disputes *disputes)
{
	size_t room = RK_MAX_SUSPECTS;

	RK_EACH(dispute, &disputes->list)
		room -= RK_MIN(room, dispute->suspects.count);
	return RK_MAX(room, RK_FEW_SUSPECTS);
}

static int open_dispute(struct rk_disputes *disputes, const struct rk_compared_step *step,
			const struct rk_region *region, const struct rk_outputs *actual,
			struct rk_error *err)
{
	struct rk_dispute dispute = {region, step->allowances[region - step->regions->list.items]};
	struct sieve sieve = {&dispute.allowance.tolerance, &dispute, room_after(disputes)};
	struct survey survey = {0};
	int rc;

	if (dispute.allowance.ignored)
		return 0;
	if ((rc = rk_sample_batches(step, region, actual, survey_batch, &survey, err)) < 0)
		return rc;
	dispute.scale = typical_size(&survey);
	rc = rk_each_batch(step, region, actual, sieve_batch, &sieve, err);
	if (rc == 0 && dispute.suspects.count && step->referee && step->referee->varies_order)
		rc = rk_has_same_values(&dispute.has_same_values, step, &dispute, actual, err);
	if (!sieve.differs || (!sieve.failed && rk_vec_push(&disputes->list, dispute)))
		return rc;
	rk_vec_free(&dispute.suspects);
	return rk_no_memory(err);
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
	*(2 * difference.mismatches > dispute->suspects.count ? &difference.mismatches
							      : &difference.unstable) +=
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
