/* The layout of a tensor: in the program's memory, in a trace, and by its indexes. */
#ifndef RK_TRACE_TENSOR_H
#define RK_TRACE_TENSOR_H

#include "trace/reader.h"

/* Whether its sizes and strides are within bounds. The other functions need that. */
bool rk_tensor_is_valid(const struct rk_tensor *tensor);

uint64_t rk_shape_count(const struct rk_shape *shape);
bool rk_shapes_equal(const struct rk_shape *a, const struct rk_shape *b);
void rk_set_row_major(struct rk_tensor *tensor);

/* The bytes from its first element to the end of its last. */
uint64_t rk_tensor_span(const struct rk_tensor *tensor);
/* The bytes of its contents. An element that a stride of 0 repeats is there once. */
uint64_t rk_packed_size(const struct rk_tensor *tensor);
/* Whether its span in memory is its contents. */
bool rk_tensor_is_dense(const struct rk_tensor *tensor);
/* Whether it is dense, and in the order of its indexes. */
bool rk_is_row_major(const struct rk_tensor *tensor);
/* Whether its contents have every element, in the order of their indexes. */
bool rk_is_stored_in_order(const struct rk_tensor *tensor);
/* Whether the contents of the two have the same elements in the same places. */
bool rk_are_packed_alike(const struct rk_tensor *a, const struct rk_tensor *b);
/* How far from its start in memory the element with this row-major index is, in bytes. */
uint64_t rk_element_offset(const struct rk_tensor *tensor, uint64_t index);

/* Makes the contents from the span. */
void rk_tensor_pack(uint8_t *contents, const struct rk_tensor *tensor, const uint8_t *span);
/* Replaces what `out` holds with the elements in row-major order. */
int rk_tensor_load(struct rk_buf *out, struct rk_trace *trace, const struct rk_tensor *tensor,
		   struct rk_error *err);

/* The one that it has, or one of its contents. */
int rk_tensor_summary(struct rk_summary *summary, struct rk_trace *trace,
		      const struct rk_tensor *tensor, struct rk_error *err);
/* The same, from one chunk in `stride`. */
int rk_sample_tensor(struct rk_summary *summary, struct rk_trace *trace,
		     const struct rk_tensor *tensor, uint64_t stride, struct rk_error *err);

static inline bool rk_has_contents(const struct rk_tensor *tensor)
{
	return !(tensor->traits & (RK_TENSOR_UNREAD | RK_TENSOR_OPAQUE));
}

/* Whether its contents are in the trace. A summary keeps random draws, to hand them back. */
static inline bool rk_is_stored(const struct rk_tensor *tensor, bool is_summary)
{
	return rk_has_contents(tensor) && (!is_summary || tensor->traits & RK_TENSOR_DRAWN);
}

/* NULL when there is none of that name. */
const struct rk_tensor *rk_tensor_named(const struct rk_tensors *tensors, const char *name);
/* The first that has one of these traits, or NULL. */
const struct rk_tensor *rk_tensor_with(const struct rk_tensors *tensors, uint32_t traits);
bool rk_are_same_tensor(const struct rk_tensor *a, const struct rk_tensor *b);
/* All arguments of an extension count as its outputs, also those that it only reads. */
bool rk_is_left_alone(const struct rk_op *op, const struct rk_tensor *output);
bool rk_is_drawn(const struct rk_op *op, const char *output);
/* Whether both have a generator of one name, in the same state. */
bool rk_have_same_generator(const struct rk_op *a, const struct rk_op *b);
/* Its `buffer` is `index`, and its elements are in row-major order. */
struct rk_region rk_region_of(const struct rk_tensor *tensor, uint32_t index);

/* "f32[16,128,64]" */
struct rk_line rk_type_line(enum rk_dtype dtype, const struct rk_shape *shape);
/* The same, with "bool" or "complex f32" where that applies. */
struct rk_line rk_tensor_line(const struct rk_tensor *tensor);
/* "[2,17,5]" for a tensor, and "[42]" for a kernel's buffer. */
struct rk_line rk_index_line(const struct rk_region *region, uint64_t index);
/* The index along each dimension. */
struct rk_shape rk_coordinates(const struct rk_shape *shape, uint64_t index);

#endif
