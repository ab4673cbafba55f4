/* The part of a PTX module that one kernel can reach, and what is done with that part. */
#ifndef RK_IMAGE_PTX_REACH_H
#define RK_IMAGE_PTX_REACH_H

#include "base/ranges.h"
#include "image/ptx.h"

struct rk_ptx_reach {
	RK_VEC(struct rk_ptx_function *) functions; /* the kernel is the first */
	RK_VEC(struct rk_ptx_variable *) variables;
	unsigned traits;
	struct rk_map seen; /* the index in its list, plus one */
};

/* Follows names through bodies and initial values. It may find too much, never too little. */
int rk_ptx_reach(struct rk_ptx_reach *reach, const struct rk_ptx *ptx, const char *kernel,
		 struct rk_error *err);
void rk_ptx_reach_free(struct rk_ptx_reach *reach);
/* `item` is a function or a variable. */
bool rk_ptx_reaches(const struct rk_ptx_reach *reach, const void *item);
/* Where the function stands in the list; 0 when it is not there. */
size_t rk_ptx_reach_index(const struct rk_ptx_reach *reach, const struct rk_ptx_function *function);

/* `globals` lists only those that the kernel can reach. */
int rk_ptx_kernel(struct rk_kernel_info *info, const struct rk_ptx *ptx, const char *name,
		  struct rk_error *err);

/*
 * Appends a module with just this kernel and what it needs, because one kernel that an older
 * device cannot compile fails a whole module. The target and the ISA version are lowered to `arch`
 * and to what a driver of `driver_version` (12040 for 12.4) reads. Instructions stay as they are.
 */
int rk_ptx_retarget(struct rk_buf *out, const struct rk_ptx *ptx, const char *kernel, unsigned arch,
		    unsigned driver_version, struct rk_error *err);

/*
 * Makes the blocks of a retargeted module's kernel exit at once, unless their number is in one of
 * the ranges. The grid stays, so the others compute what they did before.
 */
int rk_ptx_keep_blocks(struct rk_buf *module, const char *kernel, const struct rk_range *ranges,
		       size_t count, struct rk_error *err);

/* The newest PTX that a driver of this CUDA version compiles: 77 for ISA 7.7. */
unsigned rk_ptx_newest_isa(unsigned driver_version);

/* Of a kernel and what it calls. It is the same in every module built from the same source. */
struct rk_hash rk_ptx_code_hash(const struct rk_ptx *ptx, const char *kernel);

#endif
