#include "compare/arrays.h"

#include "base/minifloat.h"
#include "trace/summary.h"
#include "trace/window.h"

#include <math.h>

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

static struct rk_batch batch_of(const struct rk_pair *pair)
{
	return (struct rk_batch){pair->region.dtype, pair->expected.data, pair->actual.data,
				 RK_MIN(pair->expected.size, pair->actual.size) /
					 rk_dtype_size(pair->region.dtype)};
}

static inline double value_at(enum rk_dtype dtype, const struct rk_buf *array, uint64_t index)
{
	return rk_dtype_value(dtype, rk_load_element(array->data, index, rk_dtype_size(dtype)));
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

struct bound {
	const struct rk_pair *pair;
	const struct rk_truth *truth; /* without it, the sizes are those of the expected values */
	struct rk_bound limits;
};

static inline double size_at(const struct bound *b, uint64_t index)
{
	double change = sqrt(b->truth->changes[index] / b->truth->runs) / b->truth->jitter;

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
	return (struct bound){
		pair, truth, {rk_quick_share(pair->region.dtype), 0, least_distance(pair)}};
}

static struct bound bound_by_truth(const struct rk_pair *pair, const struct rk_truth *truth)
{
	struct bound b = bound_for(pair, truth);
	struct histogram sizes = {0};

	for (uint64_t i = 0; i < pair->region.count; i++)
		count_size(&sizes, size_at(&b, i));
	b.limits.floor = lower_quartile(&sizes);
	return b;
}

/* One side may overflow where the other just does not. */
static bool is_at_the_brink(const struct bound *b, double x, double y)
{
	double finite = isinf(x) ? y : x;

	return isinf(x) != isinf(y) && x * y > 0 &&
	       fabs(finite) * (1 + b->limits.share) >= rk_dtype_largest(b->pair->region.dtype);
}

/* Above 1 when it is beyond the bound. */
static inline double score_of(const struct bound *b, struct rk_element element)
{
	double x = rk_dtype_value(b->pair->region.dtype, element.expected);
	double y = rk_dtype_value(b->pair->region.dtype, element.actual);
	double distance = rk_gap_between(x, y);
	double size;

	if (distance <= b->limits.least)
		return 0;
	if (isinf(distance))
		return is_at_the_brink(b, x, y) ? 0 : INFINITY;
	size = b->truth ? size_at(b, element.index) : fabs(x);
	return distance / (b->limits.share * ((isfinite(size) ? size : fabs(x)) + b->limits.floor));
}

struct search {
	struct rk_difference found;
	double worst_score;
};

static void add_mismatch(struct search *s, struct rk_element element, double score)
{
	if (s->found.mismatches++ == 0)
		s->found.first = s->found.worst = element;
	if (score > s->worst_score)
		s->found.worst = element;
	s->worst_score = fmax(s->worst_score, score);
}

static void search_block(struct search *s, const struct bound *b, const struct rk_batch *block)
{
	for (size_t i = 0; i < block->count; i++) {
		struct rk_element element = rk_batch_element(block, i);
		double score = score_of(b, element);

		if (score > 1)
			add_mismatch(s, element, score);
	}
}

static struct search search_floats(const struct bound *b)
{
	struct search s = {{b->pair->region}};
	struct rk_batch all = batch_of(b->pair);

	search_block(&s, b, &all);
	return s;
}

/* For integers and set tolerances. */
static void search_plainly(struct search *s, const struct rk_pair *pair,
			   const struct rk_batch *block)
{
	const struct rk_allowance *allowance = &pair->allowance;

	for (size_t i = 0; i < block->count; i++) {
		struct rk_element e = rk_batch_element(block, i);
		double distance = rk_distance(block->dtype, e.expected, e.actual);

		if (e.expected == e.actual ||
		    (allowance->own_noise > 0 && distance <= allowance->own_noise) ||
		    (allowance->tolerance.is_explicit &&
		     rk_meets_tolerance(&allowance->tolerance, block->dtype, e)))
			continue;
		add_mismatch(s, e, distance);
	}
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

/* A pair's elements, a chunk at a time: from its buffers, or through open windows. */
struct reading {
	struct rk_pair *pair;
	struct rk_window windows[2];
	uint64_t size;
	struct rk_error *err;
};

static int read_batch(struct rk_batch *batch, struct reading *r, uint64_t chunk)
{
	size_t width = rk_dtype_size(r->pair->region.dtype);
	uint64_t at = chunk * RK_CHUNK_SIZE;
	int rc;

	*batch = (struct rk_batch){r->pair->region.dtype,
				   .count = rk_chunk_size(r->size, chunk) / width, at / width};
	if (!r->windows[0].trace) {
		batch->expected = r->pair->expected.data + at;
		batch->actual = r->pair->actual.data + at;
		return 0;
	}
	if ((rc = rk_window_read(&batch->expected, &r->windows[0], at, r->err)) < 0)
		return rc;
	batch->actual = batch->expected;
	return rk_windows_agree(&r->windows[0], &r->windows[1], at)
		       ? 0
		       : rk_window_read(&batch->actual, &r->windows[1], at, r->err);
}

static double expected_size(const struct rk_batch *batch, size_t index, unsigned size)
{
	uint64_t bits = rk_load_element(batch->expected, index, size);

	return fabs(batch->dtype == RK_F32 ? rk_f32_value(bits)
					   : rk_dtype_value(batch->dtype, bits));
}

static int find_floor(double *floor, struct reading *r)
{
	unsigned size = rk_dtype_size(r->pair->region.dtype);
	uint64_t chunks = rk_chunk_count(r->size);
	struct histogram sizes = {0};
	struct rk_batch batch;

	for (uint64_t chunk = 0; chunk < chunks; chunk += rk_divide_up(chunks, RK_SAMPLED_CHUNKS)) {
		int rc = read_batch(&batch, r, chunk);

		if (rc < 0)
			return rc;
		for (size_t i = 0; i < batch.count; i++)
			count_size(&sizes, expected_size(&batch, i, size));
	}
	*floor = lower_quartile(&sizes);
	return 0;
}

static bool has_quick_bound(const struct rk_pair *pair)
{
	return is_automatic(pair) && rk_dtype_is_float(pair->region.dtype);
}

/* No element of the block is further off than `furthest`. */
static void rule_on_block(struct search *s, const struct bound *b, const struct rk_batch *block,
			  double furthest)
{
	struct rk_excess excess = {.score = s->worst_score};

	if (!has_quick_bound(b->pair)) {
		if (!rk_batch_is_equal(block))
			search_plainly(s, b->pair, block);
		return;
	}
	/* The bound is tightest for an element of 0. */
	if (furthest <= b->limits.share * b->limits.floor)
		return;
	if (rk_find_excess(&excess, block, b->limits) && excess.score <= s->worst_score)
		s->found.mismatches += excess.count;
	else
		search_block(s, b, block);
}

/* Each block is read from memory once, for the tally and for the rule. */
static int rule_quickly(struct reading *r)
{
	struct rk_pair *pair = r->pair;
	struct search s = {{pair->region}};
	struct bound b = bound_for(pair, NULL);
	struct rk_tally tally = {0};
	struct rk_batch batch;
	int rc = has_quick_bound(pair) ? find_floor(&b.limits.floor, r) : 0;

	for (uint64_t chunk = 0; rc == 0 && chunk < rk_chunk_count(r->size); chunk++) {
		if ((rc = read_batch(&batch, r, chunk)) < 0)
			break;
		for (struct rk_batch block; rk_take_block(&block, &batch);) {
			rk_tally_batch(&tally, block);
			rule_on_block(&s, &b, &block, tally.furthest);
		}
	}
	pair->tally = tally;
	conclude(pair, &s, tally.count ? RK_CLOSE : RK_EQUAL);
	return rc;
}

void rk_rule_quickly(struct rk_pair *pair)
{
	struct rk_batch all = batch_of(pair);

	pair->ruling = RK_EQUAL;
	if (all.count && !rk_batch_is_equal(&all))
		rule_quickly(&(struct reading){pair, .size = all.count * rk_dtype_size(all.dtype)});
}

static int find_largest(double *largest, struct reading *r)
{
	struct rk_summary summary = {0};
	struct rk_batch batch;

	for (uint64_t chunk = 0; chunk < rk_chunk_count(r->size); chunk++) {
		int rc = read_batch(&batch, r, chunk);

		if (rc < 0)
			return rc;
		rk_summarize_contents(&summary, batch.dtype, 0, batch.expected,
				      batch.count * rk_dtype_size(batch.dtype));
	}
	*largest = fmax(fmax(-rk_summary_lowest(&summary), rk_summary_highest(&summary)), 0);
	return 0;
}

int rk_rule_on_stored(struct rk_pair *pair, struct rk_error *err)
{
	struct reading r = {pair, .size = pair->stored[0].blob.size, err};
	int rc = 0;

	for (int side = 0; rc == 0 && side < 2; side++)
		rc = rk_window_open(&r.windows[side], pair->stored[side].trace,
				    pair->stored[side].blob, 0, err);
	if (rc == 0 && (rc = rule_quickly(&r)) == 0 && rk_may_appeal(pair))
		rc = find_largest(&pair->largest, &r);
	for (int side = 0; side < 2; side++)
		rk_window_close(&r.windows[side]);
	return rc;
}

int rk_load_pair(struct rk_pair *pair, struct rk_error *err)
{
	struct rk_buf *elements[] = {&pair->expected, &pair->actual};
	int rc = 0;

	for (int side = 0; rc == 0 && side < 2 && pair->stored[side].trace; side++) {
		rc = rk_trace_blob(elements[side], pair->stored[side].trace,
				   pair->stored[side].blob, err);
		pair->stored[side].trace = NULL;
	}
	return rc;
}

bool rk_may_appeal(const struct rk_pair *pair)
{
	return pair->ruling == RK_WRONG && !pair->misfit.text[0] && has_quick_bound(pair);
}

static double largest_suspect(const struct bound *b)
{
	struct rk_batch all = batch_of(b->pair);
	double largest = 0;

	for (uint64_t i = 0; i < all.count; i++)
		if (score_of(b, rk_batch_element(&all, i)) > 1)
			largest = fmax(largest, size_at(b, i));
	return largest + b->limits.floor;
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
	b.limits.share = RK_TF32_SHARE;
	return b.pair->region.dtype == RK_F32 && !search_floats(&b).found.mismatches;
}

void rk_rule_with_referee(struct rk_pair *pair, const struct rk_truth *truth, bool may_use_tf32)
{
	struct bound b = bound_by_truth(pair, truth);
	struct search s = search_floats(&b);

	conclude(pair, &s, rk_tally_share(&pair->tally) < LOST_SHARE ? RK_CLOSE : RK_CANCELLED);
	if (pair->ruling == RK_WRONG && isfinite(s.worst_score) && are_both_imprecise(&b))
		pair->ruling = RK_IMPRECISE;
	else if (pair->ruling == RK_WRONG && may_use_tf32 && fits_tf32(b))
		pair->ruling = RK_BY_TF32;
	if (pair->ruling >= RK_BY_TF32)
		pair->opinion = opinion_on(pair, truth);
}

static bool fits_whole(struct rk_pair *pair, double share)
{
	if (!pair->stored[0].trace)
		find_largest(&pair->largest, &(struct reading){pair, .size = pair->expected.size});
	return rk_tally_share(&pair->tally) <= share &&
	       pair->tally.furthest <= share * pair->largest;
}

void rk_rule_blindly(struct rk_pair *pair, double slack, bool may_use_tf32)
{
	if (fits_whole(pair, rk_quick_share(pair->region.dtype) + slack))
		pair->ruling = RK_CLOSE;
	else if (may_use_tf32 && pair->region.dtype == RK_F32 &&
		 fits_whole(pair, RK_TF32_SHARE + slack))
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
