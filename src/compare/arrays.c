#include "compare/arrays.h"

#include <math.h>

#define TF32_SHARE 0x1p-8
/* Two results are about as imprecise when their errors are within this ratio. */
#define LIKE_ERRORS 8
/* One side is the wrong one when it is so many times as far off. */
#define CLEAR_RATIO 2
/* Elements so many times larger than all that differ are masks, whose errors say nothing. */
#define MASK_RATIO 1e6
#define LOST_SHARE 0.1
/* A double's exponent and its two highest bits of fraction. */
#define BIN_SHIFT 50
#define BINS (1 << 13)

static inline uint64_t bits_at(enum rk_dtype dtype, const struct rk_buf *array, uint64_t index)
{
	if (dtype == RK_F32)
		return ((const uint32_t *)array->data)[index];
	return rk_load(array->data + index * rk_dtype_size(dtype), rk_dtype_size(dtype));
}

static inline double value_at(enum rk_dtype dtype, const struct rk_buf *array, uint64_t index)
{
	if (dtype == RK_F32)
		return ((const float *)array->data)[index];
	return rk_dtype_value(dtype, bits_at(dtype, array, index));
}

static struct rk_element element_at(const struct rk_pair *pair, uint64_t index)
{
	return (struct rk_element){index, bits_at(pair->region.dtype, &pair->expected, index),
				   bits_at(pair->region.dtype, &pair->actual, index)};
}

static struct rk_tally tally_arrays(enum rk_dtype dtype, const struct rk_buf *expected,
				    const struct rk_buf *actual)
{
	uint64_t count = RK_MIN(expected->size, actual->size) / rk_dtype_size(dtype);
	struct rk_tally tally = {0};

	for (uint64_t i = 0; i < count; i++)
		rk_tally_values(&tally,
				(struct rk_element){i, bits_at(dtype, expected, i),
						    bits_at(dtype, actual, i)},
				value_at(dtype, expected, i), value_at(dtype, actual, i));
	return tally;
}

/* The lower quartile of the sizes that are neither 0 nor infinite, to within a fifth. */

struct histogram {
	uint64_t total;
	uint64_t counts[BINS];
};

static inline void count_size(struct histogram *h, double size)
{
	if (size > 0 && isfinite(size)) {
		h->counts[rk_load(&size, sizeof size) >> BIN_SHIFT]++;
		h->total++;
	}
}

static double lower_quartile(const struct histogram *h)
{
	uint64_t below = 0;
	uint64_t bin = 0;
	double size;

	while (bin + 1 < BINS && (below += h->counts[bin]) * 4 < h->total)
		bin++;
	bin <<= BIN_SHIFT;
	memcpy(&size, &bin, sizeof size);
	return size;
}

/* Finding the elements that are too far apart */

/* An element may be off by `share` of its size plus `floor`, or by `least`. */
struct bound {
	const struct rk_pair *pair;
	const struct rk_truth *truth; /* without it, the sizes are those of the expected values */
	double share;
	double floor;
	double least;
};

static inline double size_at(const struct bound *b, uint64_t index)
{
	double change;

	if (!b->truth)
		return fabs(value_at(b->pair->region.dtype, &b->pair->expected, index));
	change = sqrt(b->truth->changes[index] / b->truth->runs) / b->truth->jitter;
	return fabs(b->truth->values[index]) + (isfinite(change) ? change : 0);
}

/* Subnormals may be flushed, except in the types where they are of everyday size. */
static double least_distance(const struct rk_pair *pair)
{
	enum rk_dtype dtype = pair->region.dtype;
	bool flushes = dtype != RK_F16 && rk_dtype_size(dtype) > 1;

	return fmax(pair->allowance.own_noise,
		    rk_dtype_smallest_normal(dtype) * (flushes ? 1 : rk_dtype_epsilon(dtype)));
}

static struct bound bound_for(const struct rk_pair *pair, const struct rk_truth *truth)
{
	struct bound b = {pair, truth, rk_quick_share(pair->region.dtype), 0, least_distance(pair)};
	struct histogram sizes = {0};

	for (uint64_t i = 0; i < pair->region.count; i++)
		count_size(&sizes, size_at(&b, i));
	b.floor = lower_quartile(&sizes);
	return b;
}

/* One side may overflow where the other just does not. */
static bool is_at_the_brink(const struct bound *b, double x, double y)
{
	double finite = isinf(x) ? y : x;

	return isinf(x) != isinf(y) && x * y > 0 &&
	       fabs(finite) * (1 + b->share) >= rk_dtype_largest(b->pair->region.dtype);
}

/* Above 1 when it is beyond the bound. */
static inline double score_at(const struct bound *b, uint64_t index)
{
	double x = value_at(b->pair->region.dtype, &b->pair->expected, index);
	double y = value_at(b->pair->region.dtype, &b->pair->actual, index);
	double distance = rk_gap_between(x, y);
	double size;

	if (distance <= b->least)
		return 0;
	if (isinf(distance))
		return is_at_the_brink(b, x, y) ? 0 : INFINITY;
	size = size_at(b, index);
	return distance / (b->share * ((isfinite(size) ? size : fabs(x)) + b->floor));
}

struct search {
	struct rk_difference found;
	double worst_score;
};

static void add_mismatch(struct search *s, const struct rk_pair *pair, uint64_t index, double score)
{
	if (s->found.mismatches++ == 0)
		s->found.first = s->found.worst = element_at(pair, index);
	if (score > s->worst_score)
		s->found.worst = element_at(pair, index);
	s->worst_score = fmax(s->worst_score, score);
}

static struct search search_floats(const struct bound *b)
{
	struct search s = {{b->pair->region}};

	for (uint64_t i = b->pair->tally.first.index; i < b->pair->region.count; i++) {
		double score = score_at(b, i);

		if (score > 1)
			add_mismatch(&s, b->pair, i, score);
	}
	return s;
}

/* For integers and set tolerances. */
static struct search search_plainly(const struct rk_pair *pair)
{
	enum rk_dtype dtype = pair->region.dtype;
	struct search s = {{pair->region}};

	for (uint64_t i = pair->tally.first.index; i < pair->region.count; i++) {
		struct rk_element e = element_at(pair, i);
		double distance = rk_distance(dtype, e.expected, e.actual);

		if (e.expected == e.actual ||
		    (pair->allowance.own_noise > 0 && distance <= pair->allowance.own_noise) ||
		    (pair->allowance.tolerance.is_explicit &&
		     rk_meets_tolerance(&pair->allowance.tolerance, dtype, e)))
			continue;
		add_mismatch(&s, pair, i, distance);
	}
	return s;
}

static void conclude(struct rk_pair *pair, const struct search *s, enum rk_ruling if_none)
{
	pair->difference = s->found;
	pair->ruling = s->found.mismatches ? RK_WRONG : if_none;
}

/* The rules */

static bool is_automatic(const struct rk_pair *pair)
{
	return !pair->allowance.tolerance.exact && !pair->allowance.tolerance.is_explicit;
}

void rk_rule_quickly(struct rk_pair *pair)
{
	struct search s;
	struct bound b;

	pair->ruling = RK_EQUAL;
	if (!pair->expected.size ||
	    !memcmp(pair->expected.data, pair->actual.data, pair->actual.size))
		return;
	pair->tally = tally_arrays(pair->region.dtype, &pair->expected, &pair->actual);
	if (is_automatic(pair) && rk_dtype_is_float(pair->region.dtype)) {
		b = bound_for(pair, NULL);
		s = search_floats(&b);
	} else {
		s = search_plainly(pair);
	}
	conclude(pair, &s, RK_CLOSE);
}

bool rk_may_appeal(const struct rk_pair *pair)
{
	return pair->ruling == RK_WRONG && !pair->misfit.text[0] && is_automatic(pair) &&
	       rk_dtype_is_float(pair->region.dtype);
}

static double largest_suspect(const struct bound *b)
{
	double largest = 0;

	for (uint64_t i = 0; i < b->pair->region.count; i++)
		if (score_at(b, i) > 1)
			largest = fmax(largest, size_at(b, i));
	return largest + b->floor;
}

static bool are_both_imprecise(const struct bound *b)
{
	const struct rk_pair *pair = b->pair;
	enum rk_dtype dtype = pair->region.dtype;
	double reach = MASK_RATIO * largest_suspect(b);
	double errors[2] = {0};
	double largest = 0;

	for (uint64_t i = 0; i < pair->region.count; i++) {
		double exact = b->truth->values[i];

		if (!(fabs(exact) <= reach))
			continue;
		errors[0] =
			fmax(errors[0], rk_gap_between(value_at(dtype, &pair->expected, i), exact));
		errors[1] =
			fmax(errors[1], rk_gap_between(value_at(dtype, &pair->actual, i), exact));
		largest = fmax(largest, fabs(exact));
	}
	if (isinf(errors[0] + errors[1]) || errors[0] + errors[1] == 0)
		return false;
	/* In a narrow type, a unit of the largest element is as large as many a fault. */
	if (rk_dtype_size(dtype) <= 2)
		largest = 0;
	return fmax(errors[0], errors[1]) <=
	       LIKE_ERRORS * (fmin(errors[0], errors[1]) + rk_dtype_epsilon(dtype) * largest);
}

static struct rk_opinion opinion_on(const struct rk_pair *pair, const struct rk_truth *truth)
{
	enum rk_dtype dtype = pair->region.dtype;
	struct rk_element worst = pair->difference.worst;
	double exact = truth->values[worst.index];
	double rounded = fabs(exact) > rk_dtype_largest(dtype) ? exact * INFINITY : exact;
	double expected = rk_gap_between(rk_dtype_value(dtype, worst.expected), rounded);
	double actual = rk_gap_between(rk_dtype_value(dtype, worst.actual), rounded);

	if (expected > CLEAR_RATIO * actual)
		return (struct rk_opinion){RK_EXPECTED_IS_WRONG, exact};
	if (actual > CLEAR_RATIO * expected)
		return (struct rk_opinion){RK_ACTUAL_IS_WRONG, exact};
	return (struct rk_opinion){RK_BOTH_ARE_WRONG, exact};
}

static bool fits_tf32(struct bound b)
{
	b.share = TF32_SHARE;
	return b.pair->region.dtype == RK_F32 && !search_floats(&b).found.mismatches;
}

void rk_rule_with_referee(struct rk_pair *pair, const struct rk_truth *truth, bool may_use_tf32)
{
	struct bound b = bound_for(pair, truth);
	struct search s = search_floats(&b);

	conclude(pair, &s, rk_tally_share(&pair->tally) < LOST_SHARE ? RK_CLOSE : RK_CANCELLED);
	if (pair->ruling == RK_WRONG && isfinite(s.worst_score) && are_both_imprecise(&b))
		pair->ruling = RK_IMPRECISE;
	else if (pair->ruling == RK_WRONG && may_use_tf32 && fits_tf32(b))
		pair->ruling = RK_BY_TF32;
	if (pair->ruling >= RK_BY_TF32)
		pair->opinion = opinion_on(pair, truth);
}

static bool fits_whole(const struct rk_pair *pair, double share)
{
	double largest = 0;

	for (uint64_t i = 0; i < pair->region.count; i++) {
		double size = fabs(value_at(pair->region.dtype, &pair->expected, i));

		largest = isfinite(size) && size > largest ? size : largest;
	}
	return rk_tally_share(&pair->tally) <= share && pair->tally.furthest <= share * largest;
}

void rk_rule_blindly(struct rk_pair *pair, double slack, bool may_use_tf32)
{
	if (fits_whole(pair, rk_quick_share(pair->region.dtype) + slack))
		pair->ruling = RK_CLOSE;
	else if (may_use_tf32 && pair->region.dtype == RK_F32 &&
		 fits_whole(pair, TF32_SHARE + slack))
		pair->ruling = RK_BY_TF32;
}

void rk_swap_pair(struct rk_pair *pair)
{
	struct rk_buf expected = pair->expected;
	struct rk_tally ends = {.first = pair->difference.first, pair->difference.worst};

	pair->expected = pair->actual;
	pair->actual = expected;
	rk_tally_swap(&pair->tally);
	rk_tally_swap(&ends);
	pair->difference.first = ends.first;
	pair->difference.worst = ends.worst;
	if (pair->opinion.side == RK_EXPECTED_IS_WRONG)
		pair->opinion.side = RK_ACTUAL_IS_WRONG;
	else if (pair->opinion.side == RK_ACTUAL_IS_WRONG)
		pair->opinion.side = RK_EXPECTED_IS_WRONG;
}

void rk_pair_free(struct rk_pair *pair)
{
	rk_buf_free(&pair->expected);
	rk_buf_free(&pair->actual);
}
