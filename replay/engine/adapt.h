/* Fits a recorded step to the kernel of another build. */
#ifndef RK_ENGINE_ADAPT_H
#define RK_ENGINE_ADAPT_H

#include "engine/build.h"

/* Never in a trace: a variable that keeps the value which it was loaded with. */
#define RK_BUFFER_AS_LOADED 100

/* The variables that have been written since their module was loaded. A zeroed one has none. */
struct rk_writes {
	struct rk_map allocations;
	bool may_miss_some;
};

/* Call it for every event, in order, after that has been replayed. False when out of memory. */
bool rk_note_writes(struct rk_writes *writes, const struct rk_event *event);

/*
 * Makes a copy of the event with buffers of its own, which the caller frees. It names the build's
 * variables. RK_EUNSUPPORTED when the build has no kernel that fits.
 */
int rk_adapt_step(struct rk_event *adapted, const struct rk_event *event,
		  struct rk_catalog *catalog, struct rk_build *build,
		  const struct rk_writes *writes, struct rk_error *err);

#endif
