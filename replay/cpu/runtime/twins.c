/* The entry points of programs built with --default-stream per-thread. */
#include "cpu/runtime/runtime.h"

#include <cuda_runtime_api.h>

#define TWIN_OF(name, twin, params, args)     \
	cudaError_t twin params               \
	{                                     \
		cudaError_t error;            \
                                              \
		rk_per_thread_stream = true;  \
		error = name args;            \
		rk_per_thread_stream = false; \
		return error;                 \
	}
#define ASYNC(name, params, args) TWIN_OF(name, name##_ptsz, params, args)
#define BLOCKING(name, params, args) TWIN_OF(name, name##_ptds, params, args)

typedef enum cudaMemcpyKind Kind;
typedef cudaStream_t Stream;

/* clang-format off */
ASYNC(cudaLaunchKernel,
      (const void *stub, dim3 grid, dim3 block, void **args, size_t shared, Stream stream),
      (stub, grid, block, args, shared, stream))
TWIN_OF(cudaLaunchKernel, __cudaLaunchKernel_ptsz, /* NOLINT: the name is NVIDIA's */
	(const void *stub, dim3 grid, dim3 block, void **args, size_t shared, Stream stream),
	(stub, grid, block, args, shared, stream))
ASYNC(cudaLaunchCooperativeKernel,
      (const void *stub, dim3 grid, dim3 block, void **args, size_t shared, Stream stream),
      (stub, grid, block, args, shared, stream))
ASYNC(cudaLaunchKernelExC, (const cudaLaunchConfig_t *config, const void *stub, void **args),
      (config, stub, args))
ASYNC(cudaLaunchHostFunc, (Stream stream, cudaHostFn_t call, void *data), (stream, call, data))
ASYNC(cudaMallocAsync, (void **pointer, size_t size, Stream stream), (pointer, size, stream))
ASYNC(cudaFreeAsync, (void *pointer, Stream stream), (pointer, stream))
BLOCKING(cudaMemcpy, (void *to, const void *from, size_t size, Kind kind), (to, from, size, kind))
ASYNC(cudaMemcpyAsync, (void *to, const void *from, size_t size, Kind kind, Stream stream),
      (to, from, size, kind, stream))
BLOCKING(cudaMemcpy2D,
	 (void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width,
	  size_t height, Kind kind),
	 (to, to_pitch, from, from_pitch, width, height, kind))
ASYNC(cudaMemcpy2DAsync,
      (void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width, size_t height,
       Kind kind, Stream stream),
      (to, to_pitch, from, from_pitch, width, height, kind, stream))
BLOCKING(cudaMemcpyToSymbol,
	 (const void *symbol, const void *from, size_t size, size_t offset, Kind kind),
	 (symbol, from, size, offset, kind))
ASYNC(cudaMemcpyToSymbolAsync,
      (const void *symbol, const void *from, size_t size, size_t offset, Kind kind, Stream stream),
      (symbol, from, size, offset, kind, stream))
BLOCKING(cudaMemcpyFromSymbol, (void *to, const void *symbol, size_t size, size_t offset, Kind kind),
	 (to, symbol, size, offset, kind))
ASYNC(cudaMemcpyFromSymbolAsync,
      (void *to, const void *symbol, size_t size, size_t offset, Kind kind, Stream stream),
      (to, symbol, size, offset, kind, stream))
BLOCKING(cudaMemset, (void *to, int value, size_t size), (to, value, size))
ASYNC(cudaMemsetAsync, (void *to, int value, size_t size, Stream stream), (to, value, size, stream))
BLOCKING(cudaMemset2D, (void *to, size_t pitch, int value, size_t width, size_t height),
	 (to, pitch, value, width, height))
ASYNC(cudaMemset2DAsync,
      (void *to, size_t pitch, int value, size_t width, size_t height, Stream stream),
      (to, pitch, value, width, height, stream))
ASYNC(cudaStreamGetFlags, (Stream stream, unsigned *flags), (stream, flags))
ASYNC(cudaStreamGetPriority, (Stream stream, int *priority), (stream, priority))
ASYNC(cudaStreamSynchronize, (Stream stream), (stream))
ASYNC(cudaStreamQuery, (Stream stream), (stream))
ASYNC(cudaStreamWaitEvent, (Stream stream, cudaEvent_t event, unsigned flags), (stream, event, flags))
ASYNC(cudaStreamAddCallback, (Stream stream, cudaStreamCallback_t call, void *data, unsigned flags),
      (stream, call, data, flags))
ASYNC(cudaEventRecord, (cudaEvent_t event, Stream stream), (event, stream))
ASYNC(cudaStreamBeginCapture, (Stream stream, enum cudaStreamCaptureMode mode), (stream, mode))
ASYNC(cudaStreamEndCapture, (Stream stream, cudaGraph_t *graph), (stream, graph))
ASYNC(cudaStreamIsCapturing, (Stream stream, enum cudaStreamCaptureStatus *status), (stream, status))
ASYNC(cudaGraphLaunch, (cudaGraphExec_t instance, Stream stream), (instance, stream))
ASYNC(cudaGraphUpload, (cudaGraphExec_t instance, Stream stream), (instance, stream))
ASYNC(cudaGraphInstantiateWithParams,
      (cudaGraphExec_t *instance, cudaGraph_t graph, cudaGraphInstantiateParams *params),
      (instance, graph, params))
ASYNC(cudaEventRecordWithFlags, (cudaEvent_t event, Stream stream, unsigned flags),
      (event, stream, flags))
ASYNC(cudaStreamGetAttribute, (Stream stream, cudaLaunchAttributeID id, cudaLaunchAttributeValue *value),
      (stream, id, value))
ASYNC(cudaStreamSetAttribute,
      (Stream stream, cudaLaunchAttributeID id, const cudaLaunchAttributeValue *value),
      (stream, id, value))
ASYNC(cudaMallocFromPoolAsync, (void **pointer, size_t size, cudaMemPool_t pool, Stream stream),
      (pointer, size, pool, stream))
BLOCKING(cudaMemcpy3D, (const struct cudaMemcpy3DParms *params), (params))
ASYNC(cudaMemcpy3DAsync, (const struct cudaMemcpy3DParms *params, Stream stream), (params, stream))
BLOCKING(cudaMemcpy2DToArray,
	 (cudaArray_t to, size_t x, size_t y, const void *from, size_t pitch, size_t width,
	  size_t height, Kind kind),
	 (to, x, y, from, pitch, width, height, kind))
ASYNC(cudaMemcpy2DToArrayAsync,
      (cudaArray_t to, size_t x, size_t y, const void *from, size_t pitch, size_t width,
       size_t height, Kind kind, Stream stream),
      (to, x, y, from, pitch, width, height, kind, stream))
BLOCKING(cudaMemcpy2DFromArray,
	 (void *to, size_t pitch, cudaArray_const_t from, size_t x, size_t y, size_t width,
	  size_t height, Kind kind),
	 (to, pitch, from, x, y, width, height, kind))
ASYNC(cudaMemcpy2DFromArrayAsync,
      (void *to, size_t pitch, cudaArray_const_t from, size_t x, size_t y, size_t width,
       size_t height, Kind kind, Stream stream),
      (to, pitch, from, x, y, width, height, kind, stream))
/* clang-format on */
