/* One step of a trace, with its kernel and its typed buffers, for show and export. */
#ifndef RK_CLI_STEP_H
#define RK_CLI_STEP_H

#include "compare/region.h"

struct rk_open_step {
	struct rk_catalog catalog;
	struct rk_event event;
	const struct rk_known_kernel *kernel;
	struct rk_regions regions;
};

/* Close it even after an error. A gap is RK_EUNSUPPORTED. */
int rk_step_open(struct rk_open_step *step, struct rk_trace *trace, uint64_t number,
		 struct rk_error *err);
void rk_step_close(struct rk_open_step *step);

typedef void rk_piece_fn(void *data, const uint8_t *bytes, size_t size);
/* Gives a region's bytes in order, as they were before or after the step. */
int rk_read_region(const struct rk_open_step *step, const struct rk_region *region, bool after,
		   rk_piece_fn *take, void *data, struct rk_error *err);

#endif
