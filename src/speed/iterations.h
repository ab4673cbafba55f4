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
	double covered;	    /* the share of the time of all work that lies within them */
};

static inline size_t rk_iteration_count(const struct rk_iterations *iterations)
{
	return iterations->boundaries.count - 1;
}

/*
 * For one or two runs, which have activities. Two are cut at the same anchor where they share one.
 * False when out of memory.
 */
bool rk_find_iterations(struct rk_iterations *const *iterations,
			const struct rk_timeline *const *timelines, size_t count);
bool rk_take_whole_run(struct rk_iterations *iterations, const struct rk_timeline *timeline);

#endif
