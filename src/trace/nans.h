/* Tells whether a step has written a NaN. Data that cannot be read has none. */
#ifndef RK_TRACE_NANS_H
#define RK_TRACE_NANS_H

#include "trace/region.h"

/* For a finished step. `regions` are those of a kernel at level full, and else empty. */
bool rk_writes_nan(struct rk_trace *trace, const struct rk_event *event,
		   const struct rk_regions *regions);

#endif
