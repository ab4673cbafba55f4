/*
 * The toolkit's cuda.h, with every version of each call under its exported name (cuMemAlloc_v2,
 * cuLaunchKernel_ptsz), and with what rekern's own driver adds.
 */
#ifndef RK_DEVICE_CUDA_H
#define RK_DEVICE_CUDA_H

#define __CUDA_API_VERSION_INTERNAL /* NOLINT: the name is NVIDIA's */
#include <cuda.h>
#include <stdbool.h>

/* What toolkits from 12.0 on may lack. rekern only passes these types on. */
#if CUDA_VERSION < 12030
typedef struct CUgraphEdgeData_st CUgraphEdgeData;
CUresult cuFuncGetName(const char **name, CUfunction function);
CUresult cuKernelGetName(const char **name, CUkernel kernel);
#endif
#if CUDA_VERSION < 12040
CUresult cuLibraryGetKernelCount(unsigned *count, CUlibrary library);
#endif
#if CUDA_VERSION < 12050
typedef struct CUctxCreateParams_st CUctxCreateParams;
#endif
#if CUDA_VERSION < 12080
typedef struct CUmemcpyAttributes_st CUmemcpyAttributes;
typedef struct CUDA_MEMCPY3D_BATCH_OP_st CUDA_MEMCPY3D_BATCH_OP;
typedef struct CUmemDecompressParams_st CUmemDecompressParams;
#endif

/* NVIDIA's driver takes addresses in blocks of this size. It ignores a hint for a part of one. */
#define RK_ADDRESS_BLOCK ((size_t)32 << 20)

/* When this variable is set, the CPU driver prints nothing. */
#define RK_CPU_QUIET_VARIABLE "REKERN_CPU_QUIET"

struct rk_cpu_finding {
	const char *text; /* about the last error; empty when the code says it all */
	bool is_limit;	  /* of the emulator: a GPU would not have failed */
};

/* Bytes of global memory that a kernel is about to reach. Blocks count along x, then y, then z. */
struct rk_cpu_access {
	uint64_t block;
	uint64_t address;
	uint32_t size;
	bool writes;
};

struct rk_cpu_watcher {
	void (*see)(void *data, struct rk_cpu_access access);
	void *data;
};

/* These are exported by the CPU driver alone. */
struct rk_cpu_finding rekernCpuFinding(void);
/* A count that grows while kernels compute, and stands still while they only poll. */
uint64_t rekernCpuProgress(void);
/* Shows it the accesses of the kernels that start from now on. A zeroed one sees none. */
void rekernCpuWatch(struct rk_cpu_watcher watcher);

#endif
