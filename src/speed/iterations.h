/* Cuts a run into iterations: the program's own, or those that its sequence of calls shows. */
#ifndef RK_SPEED_ITERATIONS_H
#define RK_SPEED_ITERATIONS_H

#include "speed/timeline.h"

struct rk_boundary {
	size_t activity; /* the first after it */
	double time;
};

/* A zeroed one is empty. */
struct rk_iterations {
	RK_VEC(struct rk_boundary) boundaries; /* one more than there are iterations */
	const char *anchor; /* what each starts with; NULL for the program's own */
	bool is_whole_run;  /* nothing repeats, so there is just one */
};

static inline size_t rk_iteration_count(const struct rk_iterations *iterations)
{
	return iterations->boundaries.count - 1;
}

/*
 * The timeline has activities. With an `other`, which may be NULL, an anchor is preferred that both
 * runs have equally often. False when out of memory.
 */
bool rk_find_iterations(struct rk_iterations *iterations, const struct rk_timeline *timeline,
			const struct rk_timeline *other);
bool rk_take_whole_run(struct rk_iterations *iterations, const struct rk_timeline *timeline);

#endif
