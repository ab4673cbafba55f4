/*
 * The toolkit's cuda.h, with every version of each call under its exported name (cuMemAlloc_v2,
 * cuLaunchKernel_ptsz), and with what rekern's own driver adds.
 */
#ifndef RK_DEVICE_CUDA_H
#define RK_DEVICE_CUDA_H

#define __CUDA_API_VERSION_INTERNAL /* NOLINT: the name is NVIDIA's */
#include <cuda.h>
#include <stdbool.h>

/* When this variable is set, the CPU driver prints nothing. */
#define RK_CPU_QUIET_VARIABLE "REKERN_CPU_QUIET"

struct rk_cpu_finding {
	const char *text; /* about the last error; empty when the code says it all */
	bool is_limit;	  /* of the emulator: a GPU would not have failed */
};

/* Exported by the CPU driver alone. */
struct rk_cpu_finding rekernCpuFinding(void);

#endif
