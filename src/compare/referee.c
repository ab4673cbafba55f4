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
	struct rk_outputs plain;
	struct rk_error *err;
	int rc;
};

/* Rulings */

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

/*
 * Where atomics decide which element gets which value, as in a linked list, a few reruns cannot
 * move every element. So there any value is accepted that lies among those which did move.
 */
static bool is_unstable_integer(const struct rk_dispute *dispute, const struct rk_suspect *suspect)
{
	const struct rk_region *region = dispute->region;
	uint64_t rank = rk_dtype_rank(region->dtype, suspect->element.actual);
	double close = region->typed_by == RK_TYPED_BY_NOTHING ? CLOSE_WORDS : 0;

	if (dispute->order_varies && !dispute->has_race && rank >= dispute->lowest_moved &&
	    rank <= dispute->highest_moved)
		return true;
	return suspect->varies &&
	       rk_distance(region->dtype, suspect->element.expected, suspect->element.actual) <=
		       fmax(NOISE_MARGIN * suspect->noise, close);
}

enum rk_ruling rk_rule_on(const struct rk_dispute *dispute, const struct rk_suspect *suspect,
			  const struct rk_compared_step *step)
{
	const struct rk_allowance *allowance = &dispute->allowance;

	if (allowance->tolerance.exact)
		return RK_MISMATCH;
	if (allowance->own_noise > 0 &&
	    rk_distance(dispute->region->dtype, suspect->element.expected,
			suspect->element.actual) <= allowance->own_noise)
		return RK_UNSTABLE;
	/* Another card's clock may read anything. */
	if (step->referee && step->referee->reads_clock && (suspect->varies || suspect->noise > 0))
		return RK_UNSTABLE;
	if (rk_is_a_bag(dispute))
		return dispute->has_same_values ? RK_UNSTABLE : RK_MISMATCH;
	if (rk_dtype_is_float(dispute->region->dtype))
		return rule_on_float(dispute->region->dtype, suspect, &allowance->tolerance);
	return is_unstable_integer(dispute, suspect) ? RK_UNSTABLE : RK_MISMATCH;
}

static uint64_t count_mismatches(const struct hearing *h)
{
	uint64_t count = 0;

	RK_EACH(dispute, &h->disputes->list)
		RK_EACH(suspect, &dispute->suspects)
			count += !dispute->allowance.tolerance.exact &&
				 rk_rule_on(dispute, suspect, h->step) == RK_MISMATCH;
	return count;
}

/* Evidence */

uint64_t rk_value_in(const struct rk_outputs *outputs, const struct rk_region *region,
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

static void note_suspects(struct rk_dispute *dispute, const struct rk_outputs *outputs,
			  enum rk_rerun kind)
{
	RK_EACH(suspect, &dispute->suspects) {
		uint64_t value = rk_value_in(outputs, dispute->region, &suspect->element);

		if (kind == RK_RERUN_PLAIN) {
			suspect->plain = value;
		} else if (kind == RK_RERUN_FORWARD) {
			suspect->forward = value;
		} else if (kind == RK_RERUN_BACKWARD) {
			suspect->racy = value != suspect->forward;
			dispute->has_race |= suspect->racy;
		} else if (kind != RK_RERUN_ORDER || !suspect->racy) {
			note_noise(suspect, dispute->region->dtype, value);
		}
	}
}

struct moves {
	struct rk_dispute *dispute;
	const struct rk_outputs *plain;
};

/* As an f32, a word of unknown type may have moved by rounding alone. */
static bool may_be_rounding(const struct rk_region *region, uint64_t a, uint64_t b)
{
	return region->typed_by == RK_TYPED_BY_NOTHING && isnormal(rk_dtype_value(RK_F32, a)) &&
	       rk_distance(region->dtype, a, b) <= CLOSE_WORDS;
}

/* Counts an element as moved when a new order took it further than rounding would. */
static void note_move(void *data, struct rk_element element)
{
	const struct moves *moves = data;
	struct rk_dispute *dispute = moves->dispute;
	const struct rk_region *region = dispute->region;
	uint64_t plain = rk_value_in(moves->plain, region, &element);
	uint64_t from = rk_dtype_rank(region->dtype, plain);
	uint64_t to = rk_dtype_rank(region->dtype, element.actual);

	if (rk_is_close(dispute, plain, element.actual) ||
	    may_be_rounding(region, plain, element.actual))
		return;
	if (!dispute->order_varies)
		dispute->lowest_moved = dispute->highest_moved = from;
	dispute->order_varies = true;
	dispute->lowest_moved = RK_MIN(dispute->lowest_moved, RK_MIN(from, to));
	dispute->highest_moved = RK_MAX(dispute->highest_moved, RK_MAX(from, to));
}

static int note_rerun(const struct hearing *h, struct rk_dispute *dispute,
		      const struct rk_outputs *outputs, enum rk_rerun kind)
{
	bool same = true;
	int rc = 0;

	note_suspects(dispute, outputs, kind);
	if (!dispute->suspects.count || !h->step->referee->varies_order ||
	    kind == RK_RERUN_FORWARD || kind == RK_RERUN_BACKWARD)
		return 0;
	if (kind == RK_RERUN_ORDER)
		rc = rk_each_difference(h->step, dispute->region, outputs, note_move,
					&(struct moves){dispute, &h->plain}, h->err);
	if (rc == 0 && !dispute->values_vary)
		rc = rk_has_same_values(&same, h->step, dispute, outputs, h->err);
	dispute->values_vary |= !same;
	return rc;
}

/* The hearing */

/* False when the hearing cannot go on. */
static bool hear(struct hearing *h, enum rk_rerun kind)
{
	const struct rk_referee *referee = h->step->referee;
	struct rk_outputs outputs = {0};
	int rc = referee->rerun(&outputs, referee->data, kind, ++h->comparison->reruns,
				&h->comparison->no_referee);

	RK_EACH(dispute, &h->disputes->list)
		if (rc == 0 && h->rc == 0)
			h->rc = note_rerun(h, dispute, &outputs, kind);
	if (kind == RK_RERUN_PLAIN)
		h->plain = outputs;
	else
		rk_outputs_free(&outputs);
	return rc == 0 && h->rc == 0;
}

/* One rerun of each kind that applies. */
static bool hear_round(struct hearing *h, unsigned round)
{
	const struct rk_referee *referee = h->step->referee;

	if (referee->varies_order && !hear(h, RK_RERUN_ORDER))
		return false;
	if (!referee->varies_rounding || !count_mismatches(h))
		return true;
	return hear(h, round == 0 ? RK_RERUN_UNFUSED : RK_RERUN_ROUNDING);
}

static void hear_rounds(struct hearing *h)
{
	uint64_t fewest = count_mismatches(h);
	unsigned fruitless = 0;

	for (unsigned round = 0; fewest && fruitless < h->step->referee->patience &&
				 h->comparison->reruns < MAX_RERUNS && hear_round(h, round);
	     round++) {
		uint64_t left = count_mismatches(h);

		fruitless = left < fewest ? 0 : fruitless + 1;
		fewest = RK_MIN(fewest, left);
	}
}

int rk_hear_referee(struct rk_disputes *disputes, struct rk_comparison *comparison,
		    const struct rk_compared_step *step, struct rk_error *err)
{
	struct hearing h = {disputes, comparison, step, .err = err};
	const struct rk_referee *referee = step->referee;

	if (!referee || !(referee->varies_order || referee->varies_rounding) ||
	    !count_mismatches(&h))
		return 0;
	if (hear(&h, RK_RERUN_PLAIN) &&
	    (!referee->varies_order || (hear(&h, RK_RERUN_FORWARD) && hear(&h, RK_RERUN_BACKWARD))))
		hear_rounds(&h);
	rk_outputs_free(&h.plain);
	return h.rc;
}
