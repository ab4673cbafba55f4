/* A run's speed over time, from a trace or from a log. */
#ifndef RK_SPEED_PACE_H
#define RK_SPEED_PACE_H

#include "speed/conditions.h"
#include "speed/drift.h"

/* One reading of a run's speed: an iteration or several, or a line of a log. */
struct rk_beat {
	double position;	 /* the iteration, batch or line, as the run counts */
	double seconds;		 /* for one unit of work */
	double shown;		 /* the number as the user knows it: a rate, or a time */
	struct rk_period period; /* zeros when the time is unknown */
};

/* What went with an episode. */
struct rk_circumstances {
	struct rk_observations changes;
	struct rk_line coverage; /* empty when the machine was not read then */
};

/* A zeroed one is empty. */
struct rk_pace {
	RK_VEC(struct rk_beat) beats;
	struct rk_label position_name; /* "batch" */
	struct rk_label unit;	       /* of what is shown: "samples/sec" */
	struct rk_drift drift;
	struct rk_circumstances *circumstances; /* one for each episode */
};

/* Finds the drift of the beats, and what changed with each episode. `readings` may be NULL. */
int rk_study_pace(struct rk_pace *pace, const struct rk_readings *readings, struct rk_error *err);
void rk_pace_free(struct rk_pace *pace);

#endif
