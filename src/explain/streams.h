/* Finds work in two streams that reaches the same bytes, with nothing to order it. */
#ifndef RK_EXPLAIN_STREAMS_H
#define RK_EXPLAIN_STREAMS_H

#include "explain/inquiry.h"

/* For one trace. NULL when out of memory. */
struct rk_streams *rk_streams_new(struct rk_inquiry *q, struct rk_trace *trace);
/*
 * Takes every event, in order, and enters its races with earlier ones. `touches` has one for each
 * buffer of a kernel, or is NULL when the kernel could not be watched.
 */
int rk_streams_take(struct rk_streams *streams, const struct rk_event *event,
		    const struct rk_touch *touches);
void rk_streams_free(struct rk_streams *streams);

#endif
