/* What --level timing keeps in place of events. All numbers here go to disk. */
#ifndef RK_TRACE_SPAN_H
#define RK_TRACE_SPAN_H

#include "base/vec.h"

#include <stdint.h>

enum rk_span_kind {
	RK_SPAN_KERNEL = 1,
	RK_SPAN_GRAPH = 2,
	RK_SPAN_COPY = 3, /* or a memset */
	RK_SPAN_OP = 4,
	RK_SPAN_WAIT = 5,
	RK_SPAN_LOAD = 6,
};

enum rk_span_trait {
	RK_SPAN_NESTED = 1,
	RK_SPAN_DEBUG_BUILD = 2,
	RK_SPAN_COMPILED = 4,
	RK_SPAN_TIMED = 8, /* `delay` and `device_time` are known */
};

/* One call of the program's. Times are in nanoseconds. */
struct rk_span {
	uint32_t kind;
	uint32_t traits;
	uint64_t name; /* the id of a name record */
	uint64_t step;
	uint64_t iteration;
	uint32_t thread; /* the system's id */
	uint32_t stream;
	uint32_t device;
	uint64_t called; /* since 1970 */
	uint64_t host_time;
	uint64_t delay; /* from the call to the start on the device */
	uint64_t device_time;
	uint64_t work;
	uint64_t shape;
};

/* They come in the order in which their times became known. */
struct rk_span_page {
	RK_VEC(struct rk_span) list;
};

#endif
