/* Where a kernel's texture handles and addresses come from, as far as its PTX shows. */
#ifndef RK_IMAGE_PTX_FLOW_H
#define RK_IMAGE_PTX_FLOW_H

#include "image/ptx_reach.h"

#define RK_MAX_HANDLES 64

/* Eight bytes of a parameter that the kernel uses as a texture or surface object. */
struct rk_handle_use {
	uint32_t param;
	uint32_t offset;
	bool is_surface;
};

struct rk_ptx_flow {
	/* It may reach memory through a pointer that it has loaded, and was not given. */
	bool follows_stored_pointers;
	bool uses_tensor_maps;
	/* It has handles other than those listed, or lets one out into memory. */
	bool has_loose_handles;
	unsigned handle_count;
	struct rk_handle_use handles[RK_MAX_HANDLES];
};

/* Looks at the kernel and all that it calls. In doubt, it sets a flag. */
int rk_ptx_flow(struct rk_ptx_flow *flow, struct rk_ptx *ptx, const char *kernel,
		struct rk_error *err);
/* ptx_handles.c: the part of that which finds the handles. */
int rk_ptx_find_handles(struct rk_ptx_flow *flow, struct rk_ptx *ptx,
			const struct rk_ptx_reach *reach, struct rk_error *err);

#endif
