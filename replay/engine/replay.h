/* Replays a trace: each step alone, on its recorded inputs. */
#ifndef RK_ENGINE_REPLAY_H
#define RK_ENGINE_REPLAY_H

#include "compare/context.h"
#include "device/target.h"
#include "engine/build.h"
#include "engine/python.h"

struct rk_replay_options {
	struct rk_target target;
	struct rk_rules *rules;
	uint64_t first_step;
	uint64_t end_step;
	bool allow_gaps;
	bool stops_at_first;	/* divergence of each process */
	struct rk_build *build; /* may be NULL */
	double timeout;		/* for each step; 0 derives it from the recorded time */
	const char *save_path;	/* may be NULL, like the next two */
	/* Gets the replay of each process as a temporary trace, which borrows from the recording.
	 */
	struct rk_set *kept;
	const struct rk_facts *machine; /* describes this one in those traces */
	bool keeps_only_first;		/* divergence of each process */
	/* Called before each step and each of the referee's reruns. May be NULL. */
	void (*progress)(double share_done, uint64_t step, const char *name, unsigned rerun);
	struct rk_python_options python;
	unsigned repeats; /* timed runs of a kernel, after the one that is judged; 0 for none */
};

/* Adds to a verdict that has been started. */
int rk_replay(struct rk_verdict *verdict, const struct rk_set *set,
	      const struct rk_replay_options *options, struct rk_error *err);

/* Why an event cannot be compared. NULL when it is whole. */
const char *rk_gap_in(const struct rk_event *event);

#endif
