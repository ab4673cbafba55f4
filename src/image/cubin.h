/* Cubins: ELF files with machine code for one architecture. rekern reads their tables only. */
#ifndef RK_IMAGE_CUBIN_H
#define RK_IMAGE_CUBIN_H

#include "base/error.h"
#include "image/kernel.h"

#define RK_ELF_MAGIC 0x464c457f

/* 80 for sm_80; 0 when this is no cubin. */
unsigned rk_cubin_arch(const uint8_t *data, size_t size);

/* The size of a cubin in trusted memory: the furthest end of its sections and header tables. */
size_t rk_cubin_loaded_size(const uint8_t *data);

/* RK_ENOTFOUND when the cubin has no such kernel. `globals` lists those of the whole cubin. */
int rk_cubin_kernel(struct rk_kernel_info *info, const uint8_t *data, size_t size, const char *name,
		    struct rk_error *err);

#endif
