/* Guesses the element types of a kernel's buffers from what its PTX does with them. */
#ifndef RK_IMAGE_PTX_USAGE_H
#define RK_IMAGE_PTX_USAGE_H

#include "base/dtype.h"
#include "image/ptx.h"

/* Where a pointer comes from. */
struct rk_pointer_origin {
	enum {
		RK_FROM_PARAM,
		RK_FROM_GLOBAL,
		RK_FROM_MEMORY, /* loaded from another buffer */
	} kind;
	uint32_t param;
	uint32_t offset; /* within the parameter, for a pointer inside a struct */
	const char *global;
};

struct rk_pointer_use {
	struct rk_pointer_origin origin;
	unsigned stored; /* bit sets of enum rk_dtype */
	unsigned loaded;
};

struct rk_ptx_usage {
	RK_VEC(struct rk_pointer_use) pointers;
};

/* Looks at the kernel's own body. Names in the result point into `ptx`. */
int rk_ptx_usage(struct rk_ptx_usage *usage, struct rk_ptx *ptx, const char *kernel,
		 struct rk_error *err);
void rk_ptx_usage_free(struct rk_ptx_usage *usage);

/* RK_DTYPE_UNKNOWN when the code shows nothing, or several types at once. */
enum rk_dtype rk_ptx_usage_dtype(const struct rk_ptx_usage *usage, struct rk_pointer_origin origin);

#endif
