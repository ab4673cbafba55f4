/* The ways to run a workload. Each leaves the result in `out`, and returns the seconds it took. */
#ifndef BENCH_RUNNERS_H
#define BENCH_RUNNERS_H

#include "tests/bench/kernels/workloads.h"

#define ELEMENT_BYTES 4

/* Both end the program when anything fails. */
void start_cpu_device(const char *driver_path, const char *ptx_path);
void start_opencl(const char *folder);

double run_on_cpu_device(const struct workload *work, const void *in, void *out);
double run_on_opencl(const struct workload *work, const void *in, void *out, unsigned cores);

#endif
