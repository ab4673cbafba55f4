/* Reads what the system counts for some processes, from /proc and from their cgroup. */
#ifndef RK_JOB_HOST_PROBE_H
#define RK_JOB_HOST_PROBE_H

#include "job/family.h"
#include "job/sample.h"

/* Of the threads that ran, the busiest so many get a sample. */
#define RK_SAMPLED_THREADS 32

struct rk_host_probe {
	const char *root;	/* what stands before "/proc" and "/sys" */
	uint64_t time;		/* of the last look; 0 before the first */
	struct rk_map counters; /* as they stood then, plus one */
	struct rk_sample host;	/* with no values after the first look */
	RK_VEC(struct rk_sample) threads;
};

/* Leaves in `host` and `threads` what has happened since the last look. */
void rk_probe_host(struct rk_host_probe *probe, const struct rk_family *family, uint64_t time);
void rk_host_probe_free(struct rk_host_probe *probe);

/* False too for one that has ended, and waits for its parent. */
bool rk_is_running(pid_t pid);

#endif
