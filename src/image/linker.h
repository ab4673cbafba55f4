/*
 * Collects the PTX behind the inputs of a device link, and joins it into one module. That module is
 * the PTX of the linked cubin. With a cubin as the only input, this finds the PTX of that cubin.
 */
#ifndef RK_IMAGE_LINKER_H
#define RK_IMAGE_LINKER_H

#include "image/ptx.h"

/* Set `arch`, and leave the rest zero. */
struct rk_link {
	unsigned arch; /* picks among the entries of a fatbin */
	RK_VEC(struct rk_ptx *) modules;
};

/* link_inputs.c */

/*
 * Takes PTX, a cubin, a fatbin or a host object. An archive adds nothing. RK_ENOTFOUND for machine
 * code whose PTX is nowhere, and RK_EUNSUPPORTED when the input has nothing for the architecture.
 */
int rk_link_add(struct rk_link *link, const uint8_t *data, size_t size, struct rk_error *err);
void rk_link_free(struct rk_link *link);

/*
 * For an image that has no PTX, appends that of the code which a device of this architecture would
 * run. `parts` comes from rk_image_parts. RK_ENOTFOUND when there is none.
 */
int rk_find_ptx(struct rk_buf *out, const struct rk_image *image, const void *const *parts,
		unsigned arch, struct rk_error *err);

/* linker.c */

/* Appends the module. RK_EINVALID when a name is defined twice, or is used and never defined. */
int rk_link_finish(struct rk_buf *out, const struct rk_link *link, struct rk_error *err);

#endif
