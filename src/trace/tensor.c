#include "trace/tensor.h"

#include "trace/summary.h"

#include <inttypes.h>
#include <stdio.h>

/* Some dimensions of a tensor, the outermost first. */
struct walk {
	uint32_t rank;
	uint32_t dims[RK_MAX_DIMS];
};

uint64_t rk_shape_count(const struct rk_shape *shape)
{
	uint64_t count = 1;

	for (uint32_t d = 0; d < shape->rank; d++)
		count *= shape->sizes[d];
	return count;
}

bool rk_shapes_equal(const struct rk_shape *a, const struct rk_shape *b)
{
	return a->rank == b->rank && memcmp(a->sizes, b->sizes, a->rank * sizeof *a->sizes) == 0;
}

bool rk_tensor_is_valid(const struct rk_tensor *tensor)
{
	uint64_t count = 1;
	uint64_t reach;

	if (tensor->dtype == RK_DTYPE_UNKNOWN || tensor->dtype >= RK_DTYPE_COUNT ||
	    tensor->form > RK_FORM_COMPLEX || tensor->shape.rank > RK_MAX_DIMS)
		return false;
	for (uint32_t d = 0; d < tensor->shape.rank; d++)
		if (__builtin_mul_overflow(count, RK_MAX(tensor->shape.sizes[d], 1), &count) ||
		    __builtin_mul_overflow(tensor->shape.sizes[d], tensor->strides[d], &reach) ||
		    count > RK_MAX_BUFFER_SIZE || reach > RK_MAX_BUFFER_SIZE)
			return false;
	if (tensor->form == RK_FORM_COMPLEX &&
	    (!tensor->shape.rank || tensor->shape.sizes[tensor->shape.rank - 1] != 2))
		return false;
	return rk_fits(tensor->address, rk_tensor_span(tensor), INT64_MAX);
}

void rk_set_row_major(struct rk_tensor *tensor)
{
	uint64_t stride = 1;

	for (uint32_t d = tensor->shape.rank; d-- > 0; stride *= tensor->shape.sizes[d])
		tensor->strides[d] = stride;
}

/* The dimensions along which there are other elements, by falling stride. */
static struct walk memory_order(const struct rk_tensor *tensor)
{
	struct walk order = {0};

	for (uint32_t d = 0; d < tensor->shape.rank; d++) {
		uint32_t at = order.rank;

		if (tensor->shape.sizes[d] < 2 || !tensor->strides[d])
			continue;
		for (; at > 0 && tensor->strides[order.dims[at - 1]] < tensor->strides[d]; at--)
			order.dims[at] = order.dims[at - 1];
		order.dims[at] = d;
		order.rank++;
	}
	return order;
}

static struct walk index_order(const struct rk_tensor *tensor)
{
	struct walk order = {0};

	for (uint32_t d = 0; d < tensor->shape.rank; d++)
		if (tensor->shape.sizes[d] > 1)
			order.dims[order.rank++] = d;
	return order;
}

static bool are_same_walk(const struct walk *a, const struct walk *b)
{
	return a->rank == b->rank && memcmp(a->dims, b->dims, a->rank * sizeof *a->dims) == 0;
}

/* The strides that it has within its contents. Returns the number of elements there. */
static uint64_t packed_strides(uint64_t strides[RK_MAX_DIMS], const struct rk_tensor *tensor)
{
	struct walk order = memory_order(tensor);
	uint64_t count = 1;

	memset(strides, 0, RK_MAX_DIMS * sizeof *strides);
	for (uint32_t i = order.rank; i-- > 0; count *= tensor->shape.sizes[order.dims[i]])
		strides[order.dims[i]] = count;
	return rk_shape_count(&tensor->shape) ? count : 0;
}

uint64_t rk_packed_size(const struct rk_tensor *tensor)
{
	uint64_t strides[RK_MAX_DIMS];

	return packed_strides(strides, tensor) * rk_dtype_size(tensor->dtype);
}

uint64_t rk_tensor_span(const struct rk_tensor *tensor)
{
	uint64_t count = rk_shape_count(&tensor->shape);

	return count ? rk_element_offset(tensor, count - 1) + rk_dtype_size(tensor->dtype) : 0;
}

bool rk_tensor_is_dense(const struct rk_tensor *tensor)
{
	uint64_t strides[RK_MAX_DIMS];

	packed_strides(strides, tensor);
	for (uint32_t d = 0; d < tensor->shape.rank; d++)
		if (tensor->shape.sizes[d] > 1 && strides[d] != tensor->strides[d])
			return false;
	return true;
}

bool rk_are_packed_alike(const struct rk_tensor *a, const struct rk_tensor *b)
{
	struct walk orders[] = {memory_order(a), memory_order(b)};

	return a->dtype == b->dtype && rk_shapes_equal(&a->shape, &b->shape) &&
	       are_same_walk(&orders[0], &orders[1]);
}

bool rk_is_row_major(const struct rk_tensor *tensor)
{
	struct rk_tensor plain = *tensor;

	rk_set_row_major(&plain);
	return rk_tensor_is_dense(tensor) && rk_are_packed_alike(tensor, &plain);
}

struct rk_shape rk_coordinates(const struct rk_shape *shape, uint64_t index)
{
	struct rk_shape at = {shape->rank};

	for (uint32_t d = shape->rank; d-- > 0 && shape->sizes[d]; index /= shape->sizes[d])
		at.sizes[d] = index % shape->sizes[d];
	return at;
}

uint64_t rk_element_offset(const struct rk_tensor *tensor, uint64_t index)
{
	struct rk_shape at = rk_coordinates(&tensor->shape, index);
	uint64_t offset = 0;

	for (uint32_t d = 0; d < at.rank; d++)
		offset += at.sizes[d] * tensor->strides[d];
	return offset * rk_dtype_size(tensor->dtype);
}

struct gathering {
	const struct rk_shape *shape;
	const uint64_t *strides;
	struct walk order;
	unsigned size;
};

/* Returns the end of what it has written. */
static uint8_t *gather(uint8_t *to, const uint8_t *from, const struct gathering *g, uint32_t depth)
{
	uint64_t count;
	uint64_t step;

	if (depth == g->order.rank)
		return mempcpy(to, from, g->size);
	count = g->shape->sizes[g->order.dims[depth]];
	step = g->strides[g->order.dims[depth]] * g->size;
	if (depth + 1 < g->order.rank) {
		for (uint64_t i = 0; i < count; i++)
			to = gather(to, from + i * step, g, depth + 1);
	} else if (step == g->size) {
		to = mempcpy(to, from, count * g->size);
	} else if (g->size == sizeof(float)) {
		for (uint64_t i = 0; i < count; i++)
			to = mempcpy(to, from + i * step, sizeof(float));
	} else {
		for (uint64_t i = 0; i < count; i++)
			to = mempcpy(to, from + i * step, g->size);
	}
	return to;
}

void rk_tensor_pack(uint8_t *contents, const struct rk_tensor *tensor, const uint8_t *span)
{
	struct gathering g = {&tensor->shape, tensor->strides, memory_order(tensor),
			      rk_dtype_size(tensor->dtype)};

	if (rk_shape_count(&tensor->shape))
		gather(contents, span, &g, 0);
}

bool rk_is_stored_in_order(const struct rk_tensor *tensor)
{
	struct walk stored = memory_order(tensor);
	struct walk indexed = index_order(tensor);

	return are_same_walk(&stored, &indexed);
}

int rk_tensor_load(struct rk_buf *out, struct rk_trace *trace, const struct rk_tensor *tensor,
		   struct rk_error *err)
{
	uint64_t strides[RK_MAX_DIMS];
	struct gathering g = {&tensor->shape, strides, index_order(tensor),
			      rk_dtype_size(tensor->dtype)};
	struct rk_buf contents = {0};
	int rc;

	rk_buf_clear(out);
	if (!rk_has_contents(tensor) || !packed_strides(strides, tensor))
		return 0;
	if (rk_is_stored_in_order(tensor))
		return rk_trace_blob(out, trace, tensor->contents, err);
	if ((rc = rk_check_memory_for(rk_shape_count(&tensor->shape) * g.size, err)) == 0)
		rc = rk_trace_blob(&contents, trace, tensor->contents, err);
	if (rc == 0 && !rk_buf_extend(out, rk_shape_count(&tensor->shape) * g.size))
		rc = rk_no_memory(err);
	if (rc == 0)
		gather(out->data, contents.data, &g, 0);
	rk_buf_free(&contents);
	return rc;
}

int rk_sample_tensor(struct rk_summary *summary, struct rk_trace *trace,
		     const struct rk_tensor *tensor, uint64_t stride, struct rk_error *err)
{
	struct rk_blob blob = tensor->has_summary ? (struct rk_blob){0} : tensor->contents;
	struct rk_hash *names;
	const uint8_t *data;
	int rc = rk_trace_chunk_names(&names, trace, blob, err);

	*summary = tensor->has_summary ? tensor->summary : (struct rk_summary){0};
	for (uint64_t i = 0; rc == 0 && i < rk_chunk_count(blob.size); i += stride) {
		size_t size = rk_chunk_size(blob.size, i);

		if ((rc = rk_trace_chunk(&data, trace, names[i], size, err)) == 0)
			rk_summarize_contents(summary, tensor->dtype, i * RK_CHUNK_SIZE, data,
					      size);
	}
	summary->print = tensor->contents.root.low;
	free(names);
	return rc;
}

int rk_tensor_summary(struct rk_summary *summary, struct rk_trace *trace,
		      const struct rk_tensor *tensor, struct rk_error *err)
{
	return rk_sample_tensor(summary, trace, tensor, 1, err);
}

const struct rk_tensor *rk_tensor_named(const struct rk_tensors *tensors, const char *name)
{
	RK_EACH(tensor, &tensors->list)
		if (rk_streq(tensor->name, name))
			return tensor;
	return NULL;
}

const struct rk_tensor *rk_tensor_with(const struct rk_tensors *tensors, uint32_t traits)
{
	RK_EACH(tensor, &tensors->list)
		if (tensor->traits & traits)
			return tensor;
	return NULL;
}

bool rk_are_same_tensor(const struct rk_tensor *a, const struct rk_tensor *b)
{
	return rk_hash_equal(a->contents.root, b->contents.root) && rk_are_packed_alike(a, b);
}

bool rk_is_left_alone(const struct rk_op *op, const struct rk_tensor *output)
{
	const struct rk_tensor *input =
		op->kind == RK_OP_EXTENSION && rk_starts_with(output->name, "out.")
			? rk_tensor_named(&op->inputs, output->name + strlen("out."))
			: NULL;

	return input && rk_are_same_tensor(input, output);
}

bool rk_is_drawn(const struct rk_op *op, const char *output)
{
	const struct rk_tensor *tensor = rk_tensor_named(&op->outputs, output);

	return tensor && tensor->traits & RK_TENSOR_DRAWN;
}

bool rk_have_same_generator(const struct rk_op *a, const struct rk_op *b)
{
	const struct rk_tensor *first = rk_tensor_with(&a->inputs, RK_TENSOR_GENERATOR);
	const struct rk_tensor *second = rk_tensor_with(&b->inputs, RK_TENSOR_GENERATOR);

	return first && second && rk_streq(first->name, second->name) &&
	       rk_hash_equal(first->contents.root, second->contents.root);
}

struct rk_region rk_region_of(const struct rk_tensor *tensor, uint32_t index)
{
	struct rk_region region = {.buffer = index,
				   .count = rk_shape_count(&tensor->shape),
				   .dtype = tensor->dtype,
				   .typed_by = RK_TYPED_BY_TRACE,
				   .is_tensor = true,
				   .shape = tensor->shape,
				   .form = tensor->form};

	snprintf(region.name, sizeof region.name, "%s", tensor->name);
	return region;
}

static struct rk_line list_line(const char *prefix, const struct rk_shape *numbers)
{
	struct rk_line line;
	int used = snprintf(line.text, sizeof line.text, "%s[", prefix);

	for (uint32_t d = 0; d < numbers->rank; d++)
		used += snprintf(line.text + used, sizeof line.text - used, "%s%" PRIu64,
				 d ? "," : "", numbers->sizes[d]);
	snprintf(line.text + used, sizeof line.text - used, "]");
	return line;
}

struct rk_line rk_type_line(enum rk_dtype dtype, const struct rk_shape *shape)
{
	return list_line(rk_dtype_name(dtype), shape);
}

struct rk_line rk_tensor_line(const struct rk_tensor *tensor)
{
	struct rk_shape shape = tensor->shape;
	struct rk_label type;

	snprintf(type.text, sizeof type.text, "%s%s",
		 tensor->form == RK_FORM_COMPLEX ? "complex " : "",
		 tensor->form == RK_FORM_BOOL ? "bool" : rk_dtype_name(tensor->dtype));
	shape.rank -= tensor->form == RK_FORM_COMPLEX;
	return list_line(type.text, &shape);
}

struct rk_line rk_index_line(const struct rk_region *region, uint64_t index)
{
	struct rk_shape at = {1, {index}};

	if (region->is_tensor)
		at = rk_coordinates(&region->shape, index);
	return list_line("", &at);
}
