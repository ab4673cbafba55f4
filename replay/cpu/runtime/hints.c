/*
 * Hints on where managed memory should live. It never moves here, so they ignore their arguments,
 * which CUDA 12 and 13 declare differently.
 */
#include "cpu/runtime/runtime.h"

#define HINT(name)                                   \
	cudaError_t name(void)                       \
	{                                            \
		return rk_result(rk_bind_context()); \
	}

HINT(cudaMemAdvise)
HINT(cudaMemAdvise_v2)
HINT(cudaMemPrefetchAsync)
HINT(cudaMemPrefetchAsync_ptsz)
HINT(cudaMemPrefetchAsync_v2)
HINT(cudaMemPrefetchAsync_v2_ptsz)
HINT(cudaStreamAttachMemAsync)
HINT(cudaStreamAttachMemAsync_ptsz)
