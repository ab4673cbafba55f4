/* What a trace of --level timing says, ready for arithmetic. Times are seconds from its origin. */
#ifndef RK_SPEED_TIMELINE_H
#define RK_SPEED_TIMELINE_H

#include "base/map.h"
#include "trace/reader.h"

enum rk_activity_kind {
	RK_ACTIVITY_KERNEL,
	RK_ACTIVITY_GRAPH, /* one launch of it, as a whole */
	RK_ACTIVITY_COPY,  /* or a memset */
	RK_ACTIVITY_OP,
	RK_ACTIVITY_WAIT, /* a thread is blocked on the device, also within a blocking copy */
	RK_ACTIVITY_LOAD, /* of code */
	RK_ACTIVITY_KINDS
};

struct rk_activity {
	enum rk_activity_kind kind;
	/* Demangled, "copy to the device" or the call that waits. Equal names share one text. */
	const char *name;
	uint64_t step;
	uint32_t thread; /* the system's id */
	uint32_t stream;
	uint32_t device;
	bool is_nested;	     /* within an op */
	bool is_debug_build; /* a kernel from nvcc -G */
	bool was_compiled;   /* a load that had to compile PTX */
	uint64_t iteration;  /* as the program counts them; 0 throughout when it does not */
	double called;	     /* on the host */
	double host_seconds; /* of an op, a wait or a load */
	double call_seconds; /* that the call of a kernel, graph or copy took on the host */
	double start;	     /* on the device, by the host's clock */
	double seconds;	     /* on the device; 0 when it did nothing there, or that is unknown */
	uint64_t work;	     /* threads, kernel nodes, bytes, or the elements of an op's tensors */
	uint64_t shape;	     /* a hash of the grid and block, the size, or the tensors' shapes */
};

static inline bool rk_is_device_work(const struct rk_activity *activity)
{
	return activity->kind < RK_ACTIVITY_OP;
}

/* A zeroed one is empty. */
struct rk_timeline {
	RK_VEC(struct rk_activity) activities; /* by the time of the call */
	uint64_t origin;		       /* in nanoseconds since 1970 */
	struct rk_device_info device;	       /* the first that was used */
	uint64_t untimed;		       /* pieces of device work whose time is unknown */
	struct rk_map names;
	struct rk_arena arena;
};

/* RK_EUNSUPPORTED for a trace of another level. Free it even after an error. */
int rk_read_timeline(struct rk_timeline *timeline, struct rk_trace *trace, struct rk_error *err);
void rk_timeline_free(struct rk_timeline *timeline);

#endif
