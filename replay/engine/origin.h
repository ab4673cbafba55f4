/* Where a kernel's code came from, and what to say when it cannot move to another device. */
#ifndef RK_ENGINE_ORIGIN_H
#define RK_ENGINE_ORIGIN_H

#include "compare/catalog.h"

/* PTX for a newer architecture than that of the code which ran may be another kernel altogether. */
bool rk_has_own_ptx(const struct rk_known_kernel *kernel);

/*
 * Machine code from one of NVIDIA's libraries. They pick kernels to suit the card, so only the very
 * code that ran stands for the step. Under the same name, other architectures may have a stub.
 */
bool rk_is_vendor_code(const struct rk_known_kernel *kernel);

/* What to call the steps that share a gap with this one: their library, if it is known. */
const char *rk_origin_name(const struct rk_known_kernel *kernel);

/* Why machine code does not run on `device`, and what to do. It is the same for a whole library. */
struct rk_error rk_immovable_text(const struct rk_known_kernel *kernel,
				  const struct rk_device_info *reference,
				  const struct rk_device_info *device);

#endif
