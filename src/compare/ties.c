/* Some results are not unique, so two devices may choose differently and both be right. */
#include "compare/arrays.h"

#include "trace/tensor.h"

#include <jansson.h>

/* The input as [outer][length][inner], where an index of the result counts along `length`. */
struct axes {
	uint64_t outer;
	uint64_t length;
	uint64_t inner;
};

static bool gives_indexes(const char *name)
{
	static const char *const names[] = {"argmax",	 "argmin", "max",      "min",
					    "topk",	 "sort",   "kthvalue", "median",
					    "nanmedian", "mode",   "cummax",   "cummin"};

	return rk_starts_with(name, "aten::") &&
	       rk_is_one_of(name + strlen("aten::"), names, RK_COUNT(names));
}

/* The dimensions from `first` up to `end` are those that are chosen from. */
static struct axes axes_of(const struct rk_shape *shape, int64_t first, int64_t end)
{
	struct axes axes = {1, 1, 1};

	for (int64_t d = 0; d < shape->rank; d++) {
		if (d < first)
			axes.outer *= shape->sizes[d];
		else
			*(d < end ? &axes.length : &axes.inner) *= shape->sizes[d];
	}
	return axes;
}

static struct axes axes_by_dim(const struct rk_event *op, const struct rk_shape *shape)
{
	json_t *call = rk_has_text(op->op.call) ? json_loads(op->op.call, 0, NULL) : NULL;
	const json_t *given = json_object_get(json_object_get(call, "args"), "dim");
	const json_t *dim =
		given ? given : json_object_get(json_object_get(call, "defaults"), "dim");
	int64_t number = json_integer_value(dim) % (int64_t)RK_MAX(shape->rank, 1);
	struct axes axes = axes_of(shape, 0, shape->rank);

	number += number < 0 ? shape->rank : 0;
	if (json_is_integer(dim))
		axes = axes_of(shape, number, number + 1);
	json_decref(call);
	return axes;
}

/* Its length is 0 for an op that chooses nothing. */
static struct axes axes_for(const struct rk_event *op, const struct rk_shape *shape)
{
	if (strstr(op->name, "max_pool"))
		return axes_of(shape, (int64_t)shape->rank - (strstr(op->name, "3d") ? 3 : 2),
			       shape->rank);
	return gives_indexes(op->name) ? axes_by_dim(op, shape) : (struct axes){0};
}

static bool point_to_equals(const struct rk_pair *pair, const struct rk_buf *values,
			    enum rk_dtype dtype, struct axes axes)
{
	const uint64_t *sides[] = {(const uint64_t *)pair->expected.data,
				   (const uint64_t *)pair->actual.data};
	uint64_t per_outer = pair->region.count / axes.outer;
	unsigned size = rk_dtype_size(dtype);

	for (uint64_t i = 0; i < pair->region.count; i++) {
		uint64_t start = i / per_outer * axes.length * axes.inner + i % axes.inner;
		uint64_t bits[2];

		if (sides[0][i] == sides[1][i])
			continue;
		for (int side = 0; side < 2; side++) {
			if (sides[side][i] >= axes.length)
				return false;
			bits[side] = rk_load(
				values->data + (start + sides[side][i] * axes.inner) * size, size);
		}
		if (bits[0] != bits[1] &&
		    (!rk_dtype_is_float(dtype) || rk_distance(dtype, bits[0], bits[1]) != 0))
			return false;
	}
	return true;
}

static bool has_free_signs(const struct rk_event *op, const struct rk_pair *pair)
{
	const struct rk_tensor *output = rk_tensor_named(&op->op.outputs, pair->region.name);

	if (!output || output->form != RK_FORM_PLAIN || !rk_may_appeal(pair))
		return false;
	if (rk_streq(op->name, "aten::_linalg_svd"))
		return !rk_streq(output->name, "out[1]");
	return rk_streq(op->name, "aten::_linalg_eigh") && rk_streq(output->name, "out[1]");
}

static void rule_without_signs(struct rk_pair *pair)
{
	unsigned size = rk_dtype_size(pair->region.dtype);
	struct rk_tally tally = pair->tally;

	for (size_t last = size - 1; last < pair->expected.size; last += size) {
		pair->expected.data[last] &= INT8_MAX;
		pair->actual.data[last] &= INT8_MAX;
	}
	pair->lacks_signs = true;
	rk_rule_quickly(pair);
	pair->ruling = pair->ruling == RK_WRONG ? RK_WRONG : RK_OTHER_SIGNS;
	pair->tally = tally;
}

/* The indexes and counts that go with values in another order are other ones too. */
static bool has_free_order(const struct rk_event *op, const struct rk_pair *pair)
{
	return rk_has_text(op->op.call) && strstr(op->op.call, "\"sorted\":false") &&
	       !pair->allowance.tolerance.exact && !pair->misfit.text[0] &&
	       (pair->tally.bag == 0 || !rk_streq(pair->region.name, "out[0]"));
}

int rk_rule_on_ties(struct rk_pair *pair, struct rk_trace *trace, const struct rk_event *op,
		    struct rk_error *err)
{
	const struct rk_tensor *input = rk_tensor_named(&op->op.inputs, "self");
	struct rk_buf values = {0};
	struct axes axes;
	int rc;

	if (has_free_order(op, pair)) {
		pair->ruling = RK_REORDERED;
		return 0;
	}
	if (pair->expected.size && has_free_signs(op, pair))
		rule_without_signs(pair);
	if (pair->region.dtype != RK_I64 || !pair->expected.size ||
	    pair->allowance.tolerance.exact || !input || !rk_has_contents(input) ||
	    !rk_shape_count(&input->shape))
		return 0;
	axes = axes_for(op, &input->shape);
	if (!axes.length || pair->region.count % (axes.outer * axes.inner) ||
	    !rk_streq(pair->region.name, strstr(op->name, "::arg") ? "out[0]" : "out[1]"))
		return 0;
	if ((rc = rk_tensor_load(&values, trace, input, err)) == 0 &&
	    point_to_equals(pair, &values, input->dtype, axes))
		pair->ruling = RK_TIED;
	rk_buf_free(&values);
	return rc;
}
