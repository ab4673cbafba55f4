/* One step of a trace, with its kernel and its typed buffers. An op gets a buffer for each tensor.
 */
#ifndef RK_COMPARE_STEP_H
#define RK_COMPARE_STEP_H

#include "compare/catalog.h"
#include "trace/region.h"
#include "trace/window.h"

struct rk_open_step {
	struct rk_catalog catalog;
	struct rk_event event;
	const struct rk_known_kernel *kernel; /* NULL for an op */
	struct rk_regions regions;
};

/* Close it even after an error. A gap is RK_EUNSUPPORTED. */
int rk_step_open(struct rk_open_step *step, struct rk_trace *trace, uint64_t number,
		 struct rk_error *err);
void rk_step_close(struct rk_open_step *step);

#endif
