/* Finds and measures the elements in which a run differs from the recording. */
#include "compare/dispute.h"

#include "compare/tally.h"

#include <math.h>

/* How many of its own units in the last place a float may be off without a second look. */
#define QUICK_ULPS 512
#define QUICK_ULPS_OF_HALVES 4

static void visit_chunk(const struct rk_region *region, uint64_t chunk, const uint8_t *expected,
			const uint8_t *actual, bool with_equal, rk_element_fn *visit, void *data)
{
	uint64_t size = rk_dtype_size(region->dtype);
	uint64_t base = chunk * RK_CHUNK_SIZE;
	uint64_t end = RK_MIN(region->offset + region->count * size, base + RK_CHUNK_SIZE);

	for (uint64_t at = RK_MAX(region->offset, base); at < end; at += size) {
		struct rk_element element = {0, rk_load(expected + (at - base), size),
					     rk_load(actual + (at - base), size)};

		if (element.expected == element.actual && !with_equal)
			continue;
		element.index = (at - region->offset) / size;
		visit(data, element);
	}
}

static bool touches(const struct rk_patch *patch, const struct rk_region *region)
{
	uint64_t start = patch->chunk * RK_CHUNK_SIZE;

	return patch->buffer == region->buffer && start + RK_CHUNK_SIZE > region->offset &&
	       start < region->offset + region->count * rk_dtype_size(region->dtype);
}

static int visit_patches(const struct rk_compared_step *step, const struct rk_region *region,
			 const struct rk_outputs *outputs, bool with_equal, rk_element_fn *visit,
			 void *data, struct rk_error *err)
{
	const struct rk_buffer *buffer = &step->event->buffers.items[region->buffer];
	struct rk_hash *names = NULL;
	const uint8_t *expected;
	int rc = 0;

	RK_EACH(patch, &outputs->patches) {
		if (!touches(patch, region))
			continue;
		if (!names)
			rc = rk_trace_chunk_names(&names, step->trace,
						  (struct rk_blob){buffer->after, buffer->size},
						  err);
		if (rc < 0 ||
		    (rc = rk_trace_chunk(&expected, step->trace, names[patch->chunk],
					 rk_chunk_size(buffer->size, patch->chunk), err)) < 0)
			break;
		visit_chunk(region, patch->chunk, expected, patch->data, with_equal, visit, data);
	}
	free(names);
	return rc;
}

int rk_each_difference(const struct rk_compared_step *step, const struct rk_region *region,
		       const struct rk_outputs *outputs, rk_element_fn *visit, void *data,
		       struct rk_error *err)
{
	return visit_patches(step, region, outputs, false, visit, data, err);
}

struct measurement {
	enum rk_dtype dtype;
	struct rk_tally tally;
};

static void measure(void *data, struct rk_element element)
{
	struct measurement *m = data;

	rk_tally_add(&m->tally, m->dtype, element);
}

int rk_measure_error(double *error, const struct rk_compared_step *step,
		     const struct rk_outputs *actual, struct rk_error *err)
{
	int rc = 0;

	*error = 0;
	for (size_t i = 0; rc == 0 && i < step->regions->list.count; i++) {
		const struct rk_region *region = &step->regions->list.items[i];
		struct measurement m = {region->dtype};

		if (!step->allowances[i].ignored)
			rc = visit_patches(step, region, actual, true, measure, &m, err);
		*error = fmax(*error, rk_tally_share(&m.tally));
	}
	return rc;
}

double rk_distance(enum rk_dtype dtype, uint64_t a, uint64_t b)
{
	return rk_gap_between(rk_dtype_value(dtype, a), rk_dtype_value(dtype, b));
}

double rk_quick_share(enum rk_dtype dtype)
{
	if (rk_dtype_size(dtype) == 1)
		return rk_dtype_epsilon(dtype);
	return (rk_dtype_size(dtype) > 2 ? QUICK_ULPS : QUICK_ULPS_OF_HALVES) *
	       rk_dtype_epsilon(dtype);
}

bool rk_is_close(const struct rk_dispute *dispute, uint64_t expected, uint64_t actual)
{
	enum rk_dtype dtype = dispute->region->dtype;
	double distance = rk_distance(dtype, expected, actual);

	if (!rk_dtype_is_float(dtype) || isinf(distance))
		return expected == actual;
	/* Subnormals may be flushed, except in f16, where they are of everyday size. */
	if (distance == 0 || (dtype != RK_F16 && distance < rk_dtype_smallest_normal(dtype)))
		return true;
	return distance <=
	       rk_quick_share(dtype) * (fabs(rk_dtype_value(dtype, expected)) + dispute->scale);
}

struct ranked {
	uint64_t rank;
	uint64_t bits;
};

/* Elements that are equal in both runs cancel, so only those that differ are sorted. */
struct bags {
	enum rk_dtype dtype;
	RK_VEC(struct ranked) expected;
	RK_VEC(struct ranked) actual;
	bool overflowed;
};

static void add_to_bags(void *data, struct rk_element element)
{
	struct bags *bags = data;
	struct ranked expected = {rk_dtype_rank(bags->dtype, element.expected), element.expected};
	struct ranked actual = {rk_dtype_rank(bags->dtype, element.actual), element.actual};

	bags->overflowed = bags->overflowed || bags->actual.count == RK_MAX_SUSPECTS ||
			   !rk_vec_push(&bags->expected, expected) ||
			   !rk_vec_push(&bags->actual, actual);
}

static int rank_order(const void *a, const void *b)
{
	return RK_ORDER(((const struct ranked *)a)->rank, ((const struct ranked *)b)->rank);
}

int rk_has_same_values(bool *same, const struct rk_compared_step *step,
		       const struct rk_dispute *dispute, const struct rk_outputs *outputs,
		       struct rk_error *err)
{
	struct bags bags = {dispute->region->dtype};
	int rc = rk_each_difference(step, dispute->region, outputs, add_to_bags, &bags, err);

	rk_vec_sort(&bags.expected, rank_order);
	rk_vec_sort(&bags.actual, rank_order);
	*same = !bags.overflowed;
	for (size_t i = 0; *same && i < bags.actual.count; i++)
		*same = rk_is_close(dispute, bags.expected.items[i].bits,
				    bags.actual.items[i].bits);
	rk_vec_free(&bags.expected);
	rk_vec_free(&bags.actual);
	return rc;
}
