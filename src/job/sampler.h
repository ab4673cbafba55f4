/*
 * Reads the machine ten times a second, beside a process and its descendants. One child reads the
 * system and another NVML, so that a library which hangs or crashes costs only its own readings.
 */
#ifndef RK_JOB_SAMPLER_H
#define RK_JOB_SAMPLER_H

#include "base/child.h"
#include "job/gpu_probe.h"

struct rk_sampler_child {
	struct rk_child process;
	struct rk_buf inbox; /* the start of a message */
};

/* A zeroed one has not started, and the calls below then do nothing. */
struct rk_sampler {
	struct rk_sampler_child children[2];
	struct rk_samples samples; /* GPUs have NVML's numbers */
	struct rk_gpu_identity gpus[RK_MAX_GPUS];
};

/* After an error, it still has to be stopped. */
int rk_sampler_start(struct rk_sampler *sampler, pid_t pid, struct rk_error *err);
/* Takes in what has been read, and waits up to `seconds` if there is nothing. */
void rk_sampler_collect(struct rk_sampler *sampler, double seconds);
/* The samples stay. */
void rk_sampler_stop(struct rk_sampler *sampler);
void rk_sampler_free(struct rk_sampler *sampler);

/* Kills a child. Unlike rk_child_stop, it leaves behind one that is stuck in the driver. */
void rk_end_reader(struct rk_child *child);

#endif
