/* Cubins: ELF files with machine code for one architecture. rekern reads their tables only. */
#ifndef RK_IMAGE_CUBIN_H
#define RK_IMAGE_CUBIN_H

#include "base/error.h"
#include "base/hash.h"
#include "image/elf.h"
#include "image/kernel.h"

/* 80 for sm_80; 0 when this is no cubin. */
unsigned rk_cubin_arch(const uint8_t *data, size_t size);

/* The furthest end of its sections and header tables. No byte from `limit` on is read or counted.
 */
size_t rk_cubin_size(const uint8_t *data, size_t limit);
/* Whether it is an ELF file whose tables and sections all lie within `size`. */
bool rk_cubin_is_whole(const uint8_t *data, size_t size);

/* RK_ENOTFOUND when the cubin has no such kernel. `globals` lists those of the whole cubin. */
int rk_cubin_kernel(struct rk_kernel_info *info, const uint8_t *data, size_t size, const char *name,
		    struct rk_error *err);

/* Stops, and returns false, when `visit` does. */
typedef bool rk_name_fn(void *context, const char *name);
bool rk_cubin_each_kernel(const uint8_t *data, size_t size, rk_name_fn *visit, void *context);

/* Of one kernel's instructions, and the compiler's tables for them. */
struct rk_hash rk_cubin_code_hash(const uint8_t *data, size_t size, const char *kernel);

#endif
