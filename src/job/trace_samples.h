/* Picks for each trace of a job the samples of the host, and those of the GPUs that it has used. */
#ifndef RK_JOB_TRACE_SAMPLES_H
#define RK_JOB_TRACE_SAMPLES_H

#include "job/sampler.h"

/* The UUIDs of the GPUs, in the order in which a process sees them. */
struct rk_gpu_view {
	bool is_known;
	uint64_t variables; /* a hash of those that number the GPUs */
	char uuids[RK_MAX_GPUS][RK_NVML_UUID_SIZE];
};

/*
 * Appends the samples for the trace at `path`, with its own numbers for the GPUs. A GPU that cannot
 * be matched is left out. `view` starts zeroed, and spares later traces the start of the driver.
 * False when out of memory.
 */
bool rk_pick_samples(struct rk_journal *journal, const struct rk_sampler *sampler, const char *path,
		     const struct rk_target *target, struct rk_gpu_view *view);

#endif
