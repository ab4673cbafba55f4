/* The parts of the output of `speed` that traces and logs share. */
#ifndef RK_REPORT_PACE_H
#define RK_REPORT_PACE_H

#include "report/report.h"
#include "speed/pace.h"

/* A small chart, and then each episode with what changed; or that the speed is steady. */
void rk_print_pace(FILE *out, const struct rk_pace *pace);
/* The list that the JSON has as "drift". */
json_t *rk_episodes_json(const struct rk_pace *pace);
/* Nothing, not even the heading, when there are none. */
void rk_print_observations(FILE *out, const char *heading, const struct rk_observations *seen);
json_t *rk_observations_json(const struct rk_observations *seen);

#endif
