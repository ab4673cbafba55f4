/* What a kernel looks like from outside, read from its PTX or its cubin. */
#ifndef RK_IMAGE_KERNEL_H
#define RK_IMAGE_KERNEL_H

#include "base/vec.h"

#include <stdint.h>

/* The most that any CUDA version lets a kernel take. */
#define RK_MAX_PARAM_BYTES 32764

/* Things that a kernel, or a function that it reaches, may do. Known from PTX only. */
enum rk_trait {
	RK_USES_FLOATS = 1 << 0,
	RK_USES_ATOMICS = 1 << 1,
	RK_USES_CLOCK = 1 << 2,
	RK_USES_TEXTURES = 1 << 3,
	RK_USES_HEAP = 1 << 4,
	RK_USES_FUNCTION_POINTERS = 1 << 5,
	RK_USES_DEVICE_LAUNCH = 1 << 6,
	RK_MAY_POLL = 1 << 7, /* and so wait for the host, or for another kernel */
};

struct rk_param_layout {
	uint32_t offset;
	uint32_t size;
};

struct rk_kernel_info {
	RK_VEC(struct rk_param_layout) params;
	RK_VEC(const char *) globals; /* names that point into the code's own memory */
	unsigned registers;	      /* known from a cubin only */
	unsigned traits;
};

static inline void rk_kernel_info_free(struct rk_kernel_info *info)
{
	rk_vec_free(&info->params);
	rk_vec_free(&info->globals);
}

#endif
