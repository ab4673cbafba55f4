/* Holds the time of a commit against that of the sound end, in pairs of runs. */
#ifndef RK_BISECT_TIMING_H
#define RK_BISECT_TIMING_H

#include "bisect/bisect.h"

/* measure.c: what one run shows. After an error, `err` says why the commit cannot be timed. */

/* A zeroed one is empty. Free it even after an error. */
struct rk_measurement {
	double seconds;
	uint64_t launches; /* of a replay; a program may launch as many as it likes */
	json_t *kernels;   /* their seconds, by name */
	json_t *verdict;   /* of a program, only with the device */
};

/* `path` has the output of `replay --time --json`. */
int rk_measure_replay(struct rk_measurement *m, const char *path, struct rk_error *err);
/* `path` names the traces of `record --level timing`. */
int rk_measure_recording(struct rk_measurement *m, const char *path, bool counts_work,
			 struct rk_error *err);
void rk_measurement_free(struct rk_measurement *m);

/* timing.c */

enum rk_speed_ruling {
	RK_UNDECIDED,
	RK_NOT_SLOWER,
	RK_SLOWER,
};

enum rk_speed_ruling rk_rule_on_speed(struct rk_median ratio, double slower_than);

/* Runs the commit once, or the sound end. */
typedef int rk_measure_fn(struct rk_measurement *m, void *data, bool is_good, struct rk_error *err);

/*
 * Takes pairs until they decide, or their number is used up. Adds "timing" and "verdict" to the
 * result of the attempt.
 */
int rk_time_in_pairs(json_t *result, const struct rk_bisect_options *options,
		     rk_measure_fn *measure, void *data, struct rk_error *err);
/* From such a result, which the name of the kernel is borrowed from. */
struct rk_slowdown rk_read_slowdown(json_t *result);

/* "1.21 times as long (1.19 to 1.24)" */
struct rk_line rk_ratio_line(struct rk_median ratio);

#endif
