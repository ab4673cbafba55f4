/* Cuts a step's buffers into named, typed arrays. Users know these as the step's buffers. */
#ifndef RK_TRACE_REGION_H
#define RK_TRACE_REGION_H

#include "image/ptx_usage.h"
#include "trace/reader.h"

struct rk_regions {
	RK_VEC(struct rk_region) list;
};

/*
 * Every byte of every buffer is in one region. Each runs from a pointer to the next, or the end.
 * `signature` is the kernel's demangled name.
 */
int rk_find_regions(struct rk_regions *regions, const struct rk_event *event, const char *signature,
		    const struct rk_ptx_usage *usage, struct rk_error *err);

static inline uint64_t rk_region_size(const struct rk_region *region)
{
	return region->count * rk_dtype_size(region->dtype);
}

/* False, and no change, when the region is not aligned for that type. */
bool rk_retype(struct rk_region *region, enum rk_dtype dtype);

/* "from the signature" and the like. */
const char *rk_typed_by_text(enum rk_typed_by typed_by);

#endif
