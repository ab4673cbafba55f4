/* Asks the referee for reruns until they explain every suspect, or stop explaining more. */
#include "compare/dispute.h"

#include <math.h>

/* A few reruns see only a part of the noise. */
#define NOISE_MARGIN 8
#define MAX_RERUNS 96
/* Words of unknown type may be floats, and then this is the quick rule for f32. */
#define CLOSE_WORDS 512

struct hearing {
	struct rk_disputes *disputes;
	struct rk_comparison *comparison;
	const struct rk_compared_step *step;
	struct rk_error *err;
	int rc;
};

bool rk_is_a_bag(const struct rk_dispute *dispute)
{
	return dispute->order_varies && !dispute->values_vary && !dispute->has_race;
}

static enum rk_ruling rule_on_float(enum rk_dtype dtype, const struct rk_suspect *suspect,
				    const struct rk_tolerance *tolerance)
{
	double distance = rk_distance(dtype, suspect->element.expected, suspect->element.actual);
	double allowed = NOISE_MARGIN * suspect->noise;

	if (suspect->varies)
		return RK_UNSTABLE;
	if (distance > allowed)
		return RK_MISMATCH;
	if (allowed >= fabs(rk_dtype_value(dtype, suspect->element.expected)))
		return RK_UNSTABLE;
	return tolerance->is_explicit ? RK_MISMATCH : RK_WITHIN_NOISE;
}

enum rk_ruling rk_rule(const struct rk_dispute *dispute, const struct rk_suspect *suspect,
		       const struct rk_tolerance *tolerance)
{
	const struct rk_region *region = dispute->region;
	const struct rk_element *element = &suspect->element;

	if (rk_is_a_bag(dispute))
		return dispute->actual_bag == 0 ? RK_UNSTABLE : RK_MISMATCH;
	if (rk_dtype_is_float(region->dtype))
		return rule_on_float(region->dtype, suspect, tolerance);
	if (region->typed_by == RK_TYPED_BY_NOTHING &&
	    rk_distance(region->dtype, element->expected, element->actual) >
		    fmax(NOISE_MARGIN * suspect->noise, CLOSE_WORDS))
		return RK_MISMATCH;
	return suspect->varies ? RK_UNSTABLE : RK_MISMATCH;
}

static uint64_t count_mismatches(const struct hearing *h)
{
	uint64_t count = 0;

	RK_EACH(dispute, &h->disputes->list)
		RK_EACH(suspect, &dispute->suspects)
			count += rk_rule(dispute, suspect, h->step->tolerance) == RK_MISMATCH;
	return count;
}

static uint64_t value_in(const struct rk_outputs *outputs, const struct rk_region *region,
			 const struct rk_element *element)
{
	unsigned size = rk_dtype_size(region->dtype);
	uint64_t at = region->offset + element->index * size;
	const uint8_t *chunk = rk_outputs_chunk(outputs, region->buffer, at / RK_CHUNK_SIZE);

	return chunk ? rk_load(chunk + at % RK_CHUNK_SIZE, size) : element->expected;
}

static void note_noise(struct rk_suspect *suspect, enum rk_dtype dtype, uint64_t value)
{
	double distance = rk_distance(dtype, suspect->plain, value);

	if (isfinite(distance))
		suspect->noise = fmax(suspect->noise, distance);
	suspect->varies |= rk_dtype_is_float(dtype) ? isinf(distance) : value != suspect->plain;
}

/* Returns whether any suspect moved. */
static bool note_values(struct rk_dispute *dispute, const struct rk_outputs *outputs,
			enum rk_rerun kind)
{
	bool moved = false;

	RK_EACH(suspect, &dispute->suspects) {
		uint64_t value = value_in(outputs, dispute->region, &suspect->element);

		if (kind == RK_RERUN_PLAIN) {
			suspect->plain = value;
		} else if (kind == RK_RERUN_FORWARD) {
			suspect->forward = value;
		} else if (kind == RK_RERUN_BACKWARD) {
			suspect->racy = value != suspect->forward;
			dispute->has_race |= suspect->racy;
		} else if (kind != RK_RERUN_ORDER || !suspect->racy) {
			note_noise(suspect, dispute->region->dtype, value);
			moved |= value != suspect->plain;
		}
	}
	return moved;
}

static void note_rerun(struct hearing *h, struct rk_dispute *dispute,
		       const struct rk_outputs *outputs, enum rk_rerun kind)
{
	bool moved = note_values(dispute, outputs, kind);
	uint64_t bag = 0;

	if (h->rc < 0 || kind == RK_RERUN_FORWARD || kind == RK_RERUN_BACKWARD)
		return;
	h->rc = rk_each_difference(h->step, dispute->region, outputs, rk_add_to_bag, &bag, h->err);
	if (kind == RK_RERUN_PLAIN)
		dispute->plain_bag = bag;
	dispute->values_vary |= bag != dispute->plain_bag;
	dispute->order_varies |= moved && kind == RK_RERUN_ORDER;
}

/* False when the hearing cannot go on. */
static bool hear(struct hearing *h, enum rk_rerun kind)
{
	const struct rk_referee *referee = h->step->referee;
	struct rk_outputs outputs = {0};
	int rc = referee->rerun(&outputs, referee->data, kind, ++h->comparison->reruns,
				&h->comparison->no_referee);

	if (rc == 0)
		RK_EACH(dispute, &h->disputes->list)
			note_rerun(h, dispute, &outputs, kind);
	rk_outputs_free(&outputs);
	return rc == 0 && h->rc == 0;
}

/* One round of each kind that applies. */
static bool hear_round(struct hearing *h, unsigned round)
{
	const struct rk_referee *referee = h->step->referee;

	if (referee->varies_order && !hear(h, RK_RERUN_ORDER))
		return false;
	if (!referee->varies_rounding || !count_mismatches(h))
		return true;
	return hear(h, round == 0 ? RK_RERUN_UNFUSED : RK_RERUN_ROUNDING);
}

int rk_hear_referee(struct rk_disputes *disputes, struct rk_comparison *comparison,
		    const struct rk_compared_step *step, struct rk_error *err)
{
	struct hearing h = {disputes, comparison, step, err};
	const struct rk_referee *referee = step->referee;
	uint64_t fewest = count_mismatches(&h);
	unsigned fruitless = 0;

	if (!fewest || !referee || !(referee->varies_order || referee->varies_rounding) ||
	    !hear(&h, RK_RERUN_PLAIN) ||
	    (referee->varies_order && !(hear(&h, RK_RERUN_FORWARD) && hear(&h, RK_RERUN_BACKWARD))))
		return h.rc;
	for (unsigned round = 0; fewest && fruitless < referee->patience &&
				 comparison->reruns < MAX_RERUNS && hear_round(&h, round);
	     round++) {
		uint64_t left = count_mismatches(&h);

		fruitless = left < fewest ? 0 : fruitless + 1;
		fewest = RK_MIN(fewest, left);
	}
	return h.rc;
}
