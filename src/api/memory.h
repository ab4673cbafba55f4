/* Takes a program's tensors into a trace. All of this needs the sink's lock. */
#ifndef RK_API_MEMORY_H
#define RK_API_MEMORY_H

#include "api/sink.h"

struct rk_given {
	const struct rekern_tensor *tensors;
	size_t count;
	const char *prefix; /* of the names that were left out: "in" or "out" */
};

/* A stay in the context of a GPU. It starts as {0}. */
struct rk_visit {
	const struct rk_driver *driver;
	CUcontext before;
	CUresult fault; /* what waiting for the device gave */
};

/*
 * Waits for each GPU that holds one of the tensors, and makes the first one's context current. It
 * does nothing for tensors on the host, unless `needs_gpu`. End the visit even after an error.
 */
int rk_visit_devices(struct rk_visit *visit, struct rk_given given, bool needs_gpu,
		     struct rk_error *err);
void rk_end_visit(const struct rk_visit *visit);

/* Without their contents. Names that were left out go into the arena. */
int rk_describe_tensors(struct rk_tensors *out, struct rk_arena *arena, struct rk_given given,
			struct rk_error *err);
int rk_store_tensors(struct rk_tensors *tensors, struct rk_writer *writer, bool is_summary,
		     const struct rk_visit *visit, struct rk_error *err);

#endif
