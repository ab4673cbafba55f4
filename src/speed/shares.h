/* Deals a run's time out among its activities, so that work side by side is not counted twice. */
#ifndef RK_SPEED_SHARES_H
#define RK_SPEED_SHARES_H

#include "speed/timeline.h"

/* Whether the run has no device work, so that its ops are the work. */
bool rk_works_on_host(const struct rk_timeline *timeline);
/* Whether an activity is such work, and then how long it takes by itself; else 0. */
double rk_working_seconds(const struct rk_activity *activity, bool works_on_host);

/*
 * The seconds of each activity, in a new array. Work that runs at once shares each moment equally.
 * Waits and loads share the moments in which no work runs. NULL when out of memory.
 */
double *rk_deal_time(const struct rk_timeline *timeline);

#endif
