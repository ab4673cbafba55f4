/* Reads each GPU that NVML knows, whether or not CUDA_VISIBLE_DEVICES hides it. */
#ifndef RK_JOB_GPU_PROBE_H
#define RK_JOB_GPU_PROBE_H

#include "device/nvml.h"
#include "device/target.h"
#include "job/family.h"
#include "job/sample.h"

struct rk_gpu_identity {
	char uuid[RK_NVML_UUID_SIZE]; /* "GPU-" and its digits; empty when unknown */
	bool is_used;		      /* NVML has listed one of the job's processes on it */
};

struct rk_gpu_probe {
	struct rk_nvml nvml;
	unsigned count;
	rk_nvml_device devices[RK_MAX_GPUS]; /* NULL for one that may not be read */
	struct rk_gpu_identity identities[RK_MAX_GPUS];
	bool knows_pids; /* in a container, NVML gives those of the host */
};

/* It loads NVML into this process. False when there is none. */
bool rk_gpu_probe_start(struct rk_gpu_probe *probe);
/* Sets those values that the card has. */
void rk_probe_gpu(struct rk_sample *sample, struct rk_gpu_probe *probe, unsigned index,
		  const struct rk_family *family);

#endif
