/* Finds and measures the elements in which a run differs from the recording. */
#include "compare/dispute.h"

#include <float.h>

/* How many of its own units in the last place a float may be off without a second look. */
#define QUICK_ULPS 512
#define QUICK_ULPS_OF_HALVES 4

static struct rk_batch batch_in(const struct rk_region *region, uint64_t chunk,
				const uint8_t *expected, const uint8_t *actual)
{
	uint64_t size = rk_dtype_size(region->dtype);
	uint64_t base = chunk * RK_CHUNK_SIZE;
	uint64_t start = RK_MAX(region->offset, base);
	uint64_t end = RK_MIN(region->offset + region->count * size, base + RK_CHUNK_SIZE);

	return (struct rk_batch){region->dtype, expected + (start - base), actual + (start - base),
				 (end - start) / size, (start - region->offset) / size};
}

static bool touches(const struct rk_patch *patch, const struct rk_region *region)
{
	uint64_t start = patch->chunk * RK_CHUNK_SIZE;

	return patch->buffer == region->buffer && start + RK_CHUNK_SIZE > region->offset &&
	       start < region->offset + region->count * rk_dtype_size(region->dtype);
}

static int visit_patches(const struct rk_compared_step *step, const struct rk_region *region,
			 const struct rk_outputs *outputs, uint64_t stride, rk_batch_fn *visit,
			 void *data, struct rk_error *err)
{
	const struct rk_buffer *buffer = &step->event->buffers.items[region->buffer];
	struct rk_hash *names = NULL;
	const uint8_t *expected;
	uint64_t seen = 0;
	int rc = 0;

	RK_EACH(patch, &outputs->patches) {
		if (!touches(patch, region) || seen++ % stride)
			continue;
		if (!names)
			rc = rk_trace_chunk_names(&names, step->trace,
						  (struct rk_blob){buffer->after, buffer->size},
						  err);
		if (rc < 0 ||
		    (rc = rk_trace_chunk(&expected, step->trace, names[patch->chunk],
					 rk_chunk_size(buffer->size, patch->chunk), err)) < 0)
			break;
		visit(data, batch_in(region, patch->chunk, expected,
				     rk_outputs_chunk(outputs, patch->buffer, patch->chunk)));
	}
	free(names);
	return rc;
}

int rk_each_batch(const struct rk_compared_step *step, const struct rk_region *region,
		  const struct rk_outputs *outputs, rk_batch_fn *visit, void *data,
		  struct rk_error *err)
{
	return visit_patches(step, region, outputs, 1, visit, data, err);
}

int rk_sample_batches(const struct rk_compared_step *step, const struct rk_region *region,
		      const struct rk_outputs *outputs, rk_batch_fn *visit, void *data,
		      struct rk_error *err)
{
	uint64_t count = 0;

	RK_EACH(patch, &outputs->patches)
		count += touches(patch, region);
	return count ? visit_patches(step, region, outputs, rk_divide_up(count, RK_SAMPLED_CHUNKS),
				     visit, data, err)
		     : 0;
}

struct visitor {
	rk_element_fn *visit;
	void *data;
};

static void visit_differences(void *data, struct rk_batch batch)
{
	const struct visitor *v = data;

	for (size_t i = 0; i < batch.count; i++) {
		struct rk_element element = rk_batch_element(&batch, i);

		if (element.expected != element.actual)
			v->visit(v->data, element);
	}
}

int rk_each_difference(const struct rk_compared_step *step, const struct rk_region *region,
		       const struct rk_outputs *outputs, rk_element_fn *visit, void *data,
		       struct rk_error *err)
{
	return rk_each_batch(step, region, outputs, visit_differences,
			     &(struct visitor){visit, data}, err);
}

static void measure(void *tally, struct rk_batch batch)
{
	rk_tally_batch(tally, batch);
}

int rk_measure_error(double *error, const struct rk_compared_step *step,
		     const struct rk_outputs *actual, struct rk_error *err)
{
	int rc = 0;

	*error = 0;
	for (size_t i = 0; rc == 0 && i < step->regions->list.count; i++) {
		struct rk_tally tally = {0};

		if (!step->allowances[i].ignored)
			rc = rk_each_batch(step, &step->regions->list.items[i], actual, measure,
					   &tally, err);
		*error = fmax(*error, rk_tally_share(&tally));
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

/* Subnormals may be flushed, except in f16, where they are of everyday size. */
struct rk_bound rk_quick_bound(const struct rk_dispute *dispute)
{
	enum rk_dtype dtype = dispute->region->dtype;

	return (struct rk_bound){
		rk_quick_share(dtype), dispute->scale,
		dtype == RK_F16 ? 0 : rk_dtype_smallest_normal(dtype) * (1 - DBL_EPSILON)};
}

bool rk_is_close(const struct rk_dispute *dispute, uint64_t expected, uint64_t actual)
{
	enum rk_dtype dtype = dispute->region->dtype;
	double distance = rk_distance(dtype, expected, actual);
	struct rk_bound bound;

	if (!rk_dtype_is_float(dtype) || isinf(distance))
		return expected == actual;
	bound = rk_quick_bound(dispute);
	return distance <= bound.least ||
	       distance <= bound.share * (fabs(rk_dtype_value(dtype, expected)) + bound.floor);
}

/* Elements that are equal in both runs cancel, so only those that differ are sorted. */
struct bags {
	RK_VEC(uint64_t) expected;
	RK_VEC(uint64_t) actual;
	bool overflowed;
	bool failed;
};

static void add_to_bags(void *data, struct rk_element element)
{
	struct bags *bags = data;

	bags->overflowed |= bags->actual.count == RK_MAX_SUSPECTS;
	bags->failed = bags->failed ||
		       (!bags->overflowed && (!rk_vec_push(&bags->expected, element.expected) ||
					      !rk_vec_push(&bags->actual, element.actual)));
}

static int rank_order(const void *a, const void *b, void *dtype)
{
	uint64_t first = rk_dtype_rank(*(enum rk_dtype *)dtype, *(const uint64_t *)a);
	uint64_t second = rk_dtype_rank(*(enum rk_dtype *)dtype, *(const uint64_t *)b);

	return RK_ORDER(first, second);
}

int rk_has_same_values(bool *same, const struct rk_compared_step *step,
		       const struct rk_dispute *dispute, const struct rk_outputs *outputs,
		       struct rk_error *err)
{
	enum rk_dtype dtype = dispute->region->dtype;
	struct bags bags = {0};
	int rc = rk_each_difference(step, dispute->region, outputs, add_to_bags, &bags, err);

	*same = !bags.overflowed && !bags.failed;
	if (*same && bags.actual.count) {
		qsort_r(bags.expected.items, bags.actual.count, sizeof(uint64_t), rank_order,
			&dtype);
		qsort_r(bags.actual.items, bags.actual.count, sizeof(uint64_t), rank_order, &dtype);
	}
	for (size_t i = 0; *same && i < bags.actual.count; i++)
		*same = rk_is_close(dispute, bags.expected.items[i], bags.actual.items[i]);
	rk_vec_free(&bags.expected);
	rk_vec_free(&bags.actual);
	return bags.failed ? rk_no_memory(err) : rc;
}
