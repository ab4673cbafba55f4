/* Replays a trace: each step alone, on its recorded inputs. */
#ifndef RK_ENGINE_REPLAY_H
#define RK_ENGINE_REPLAY_H

#include "compare/verdict.h"
#include "device/target.h"

struct rk_replay_options {
	struct rk_target target;
	struct rk_tolerance tolerance;
	uint64_t first_step;
	uint64_t end_step;
	RK_VEC(const char *) ignored; /* globs */
	bool allow_gaps;
	double timeout;	       /* for each step; 0 derives it from the recorded time */
	const char *save_path; /* may be NULL */
	/* Called before each step and each of the referee's reruns. May be NULL. */
	void (*progress)(double share_done, uint64_t step, const char *name, unsigned rerun);
};

/* The caller frees the verdict, even after an error. */
int rk_replay(struct rk_verdict *verdict, struct rk_trace *trace,
	      const struct rk_replay_options *options, struct rk_error *err);

#endif
