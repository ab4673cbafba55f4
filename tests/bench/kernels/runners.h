/* The ways to run a workload. Each leaves the result in `out`, and returns the seconds it took. */
#ifndef BENCH_RUNNERS_H
#define BENCH_RUNNERS_H

#include "device/inspection.h"
#include "tests/bench/kernels/workloads.h"

struct timing {
	double elapsed;
	double busy; /* the time of the process, on all its cores */
};

/* Both end the program when anything fails. */
void start_cpu_device(const char *driver_path, const char *ptx_path);
void start_opencl(const char *folder);

/* An inspection gets the two buffers as its areas. */
struct timing run_on_cpu_device(const struct workload *work, const void *in, void *out,
				struct rk_inspection *inspection);
double run_on_opencl(const struct workload *work, const void *in, void *out, unsigned cores);

#endif
