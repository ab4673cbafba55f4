/* What stands behind conditions.h: the samples of a run, and their sums over a period. */
#ifndef RK_SPEED_READINGS_H
#define RK_SPEED_READINGS_H

#include "device/target.h"
#include "job/sample.h"
#include "speed/conditions.h"

struct rk_readings {
	struct rk_samples samples;
	bool has_all_gpus; /* since those of the job could not be told */
	struct rk_gauges gauges;
};

/* Takes over the samples, even after an error. */
int rk_readings_of(struct rk_readings **out, struct rk_samples *samples, struct rk_error *err);

/* A figure that was not read is NaN, so that no comparison with it holds. */
struct rk_gpu_state {
	unsigned readings;
	unsigned busy_readings;
	double mean[RK_SAMPLE_VALUES];
	/* An idle GPU lowers its clocks and its link, so these count only the busy readings. */
	double busy_mean[RK_SAMPLE_VALUES];
	double busy_peak[RK_SAMPLE_VALUES];
	/* The shares of the busy readings with that reason. */
	double hot;
	double capped;
	double braked;
	double locked;
};

struct rk_host_state {
	double seconds;			/* that were read */
	double rate[RK_SAMPLE_VALUES];	/* of an amount, in a second */
	double level[RK_SAMPLE_VALUES]; /* the last one */
};

struct rk_machine_state {
	struct rk_host_state host;
	struct rk_gpu_state gpus[RK_MAX_GPUS];
};

void rk_sum_up_period(struct rk_machine_state *state, const struct rk_readings *readings,
		      struct rk_period period);

/* The share of a sample's span that lies in the period. */
double rk_share_within(const struct rk_sample *sample, struct rk_period period);

#endif
