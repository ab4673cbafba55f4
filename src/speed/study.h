/* All that `rekern speed` finds in one or two traces. doc/speed.md has the rules. */
#ifndef RK_SPEED_STUDY_H
#define RK_SPEED_STUDY_H

#include "speed/pace.h"
#include "speed/split.h"
#include "trace/set.h"

enum rk_speed_verdict {
	RK_SPEED_SAME,
	RK_SPEED_SLOWER,
	RK_SPEED_FASTER,
	RK_SPEED_DRIFTING,
	RK_SPEED_INCONCLUSIVE,
};

/* A zeroed one is empty. */
struct rk_studied_run {
	struct rk_trace *trace;
	struct rk_role role;
	size_t processes;
	struct rk_readings *readings; /* may be NULL */
	struct rk_timed_run timed;
	struct rk_pace pace;
	size_t iterations_per_beat;
	size_t steady_from;	 /* the first iteration after the warm-up */
	struct rk_budget budget; /* of those */
	struct rk_observations host;
	struct rk_observations warnings;
	struct rk_observations machine;
};

struct rk_study {
	struct rk_studied_run runs[2];
	size_t run_count;
	enum rk_speed_verdict verdict;
	struct rk_split split;
	struct rk_observations changes; /* of the machine, from the first run to the second */
	bool differs_in_length;		/* so the whole runs are compared */
	bool is_cut_otherwise;		/* so their iterations may not be the same thing */
	double iteration_ratio;		/* of their times, also where the whole runs are compared */
};

/* Free the study even after an error. */
int rk_study_traces(struct rk_study *study, const struct rk_set *sets, size_t count,
		    struct rk_error *err);
/* The same for a study whose runs have their timelines, and perhaps readings. */
int rk_study_timelines(struct rk_study *study, struct rk_error *err);
void rk_study_free(struct rk_study *study);

enum rk_speed_verdict rk_verdict_on_drift(const struct rk_drift *drift);
struct rk_period rk_period_of(const struct rk_studied_run *run, size_t first, size_t end);
/* That after the warm-up; without iterations, all of the recording. */
struct rk_period rk_steady_period(const struct rk_studied_run *run);

/* remarks.c. Each is false when out of memory. */

/* Whether a full core holds the run back, and what in its build does. */
bool rk_remark_on_run(struct rk_studied_run *run);
/* Adds to each episode which part of an iteration has grown. */
bool rk_remark_on_episodes(struct rk_studied_run *run);

#endif
