#include "trace/nans.h"

#include "trace/tensor.h"
#include "trace/window.h"

#include <math.h>

/* In a type of 32 bits or less, an element is NaN if its magnitude lies above `infinity`. */
static inline bool has_above(const uint8_t *bytes, size_t size, size_t width, uint32_t infinity)
{
	uint32_t magnitudes = rk_low_bits(8 * width - 1);
	uint32_t found = 0;

	for (size_t at = 0; at < size; at += width)
		found |= (uint32_t)(rk_load(bytes + at, width) & magnitudes) > infinity;
	return found;
}

/* A quick look, which is right for the usual types. */
static bool may_have_nan(const uint8_t *bytes, size_t size, enum rk_dtype dtype)
{
	if (dtype == RK_F32)
		return has_above(bytes, size, sizeof(uint32_t), 0x7f800000);
	if (dtype == RK_F16 || dtype == RK_BF16)
		return has_above(bytes, size, sizeof(uint16_t), dtype == RK_F16 ? 0x7c00 : 0x7f80);
	return true;
}

/* `before` may be NULL. */
static bool has_new_nan(const uint8_t *after, const uint8_t *before, size_t size,
			enum rk_dtype dtype)
{
	unsigned width = rk_dtype_size(dtype);

	for (size_t at = 0; at < size; at += width)
		if (isnan(rk_dtype_value(dtype, rk_load(after + at, width))) &&
		    (!before || memcmp(after + at, before + at, width) != 0))
			return true;
	return false;
}

static bool find_in(struct rk_window *after, struct rk_window *before, uint64_t length,
		    enum rk_dtype dtype)
{
	for (uint64_t at = 0, size; at < length; at += size) {
		const uint8_t *bytes[2] = {NULL};

		size = RK_MIN(rk_window_run(after, at), length - at);
		if (before && rk_windows_agree(after, before, at))
			continue;
		if (rk_window_read(&bytes[0], after, at, NULL) < 0)
			return false;
		if (may_have_nan(bytes[0], size, dtype) &&
		    (!before || rk_window_read(&bytes[1], before, at, NULL) == 0) &&
		    has_new_nan(bytes[0], bytes[1], size, dtype))
			return true;
	}
	return false;
}

/* Memory that a kernel leaves alone may hold anything. */
static bool is_in_region(struct rk_trace *trace, const struct rk_event *event,
			 const struct rk_region *region)
{
	const struct rk_buffer *buffer = &event->buffers.items[region->buffer];
	struct rk_window before = {0};
	struct rk_window after = {0};
	bool found = rk_dtype_is_float(region->dtype) &&
		     !rk_hash_equal(buffer->before, buffer->after) &&
		     rk_window_on(&before, trace, event, region, false, NULL) == 0 &&
		     rk_window_on(&after, trace, event, region, true, NULL) == 0 &&
		     find_in(&after, &before, rk_region_size(region), region->dtype);

	rk_window_close(&before);
	rk_window_close(&after);
	return found;
}

static bool is_in_tensor(struct rk_trace *trace, const struct rk_tensor *tensor)
{
	struct rk_window window = {0};
	bool found;

	if (!rk_dtype_is_float(tensor->dtype) || !rk_has_contents(tensor))
		return false;
	if (tensor->has_summary)
		return tensor->summary.nans;
	found = rk_window_open(&window, trace, tensor->contents, 0, NULL) == 0 &&
		find_in(&window, NULL, tensor->contents.size, tensor->dtype);
	rk_window_close(&window);
	return found;
}

bool rk_writes_nan(struct rk_trace *trace, const struct rk_event *event,
		   const struct rk_regions *regions)
{
	RK_EACH(tensor, &event->op.outputs.list)
		if (!rk_is_left_alone(&event->op, tensor) && is_in_tensor(trace, tensor))
			return true;
	RK_EACH(sketch, &event->sketches)
		if (sketch->after.nans > sketch->before.nans &&
		    rk_dtype_is_float(sketch->region.dtype))
			return true;
	RK_EACH(region, &regions->list)
		if (is_in_region(trace, event, region))
			return true;
	return false;
}
