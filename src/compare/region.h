/* Cuts a step's buffers into named, typed arrays. Users know these as the step's buffers. */
#ifndef RK_COMPARE_REGION_H
#define RK_COMPARE_REGION_H

#include "compare/catalog.h"

enum rk_typed_by {
	RK_TYPED_BY_NOTHING, /* then the elements are plain words or bytes */
	RK_TYPED_BY_TRACE,
	RK_TYPED_BY_SIGNATURE,
	RK_TYPED_BY_CODE,
};

struct rk_region {
	char name[128]; /* "param2", "param0+16", a variable's name, or "alloc7" */
	uint32_t buffer;
	uint64_t offset;
	uint64_t count; /* of elements */
	enum rk_dtype dtype;
	enum rk_typed_by typed_by;
};

struct rk_regions {
	RK_VEC(struct rk_region) list;
};

/* Every byte of every buffer is in one region. Each runs from a pointer to the next, or the end. */
int rk_find_regions(struct rk_regions *regions, const struct rk_event *event,
		    const struct rk_known_kernel *kernel, struct rk_error *err);

/* "from the signature" and the like. */
const char *rk_typed_by_text(enum rk_typed_by typed_by);

#endif
