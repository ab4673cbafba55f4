/* The entry points of programs built with --default-stream per-thread. */
#include "cpu/driver/driver.h"

#include "device/graph_calls.h"
#include "device/stream_calls.h"

#define TWIN(name, suffix, params, args)       \
	CUresult name##_##suffix params        \
	{                                      \
		CUresult result;               \
                                               \
		rk_per_thread_default = true;  \
		result = name args;            \
		rk_per_thread_default = false; \
		return result;                 \
	}

RK_COPY_CALLS(TWIN)
RK_COPY_2D_CALLS(TWIN)
RK_MEMSET_CALLS(TWIN)
RK_MEMSET_2D_CALLS(TWIN)
RK_LAUNCH_CALLS(TWIN)
RK_HOST_CALLS(TWIN)
RK_VALUE_CALLS(TWIN, cuStreamWaitValue32, cuuint32_t)
RK_VALUE_CALLS(TWIN, cuStreamWriteValue32, cuuint32_t)

/* clang-format off */
TWIN(cuMemAllocAsync, ptsz, (CUdeviceptr *address, size_t size, CUstream stream),
     (address, size, stream))
TWIN(cuMemFreeAsync, ptsz, (CUdeviceptr address, CUstream stream), (address, stream))
TWIN(cuStreamBeginCapture_v2, ptsz, (CUstream stream, CUstreamCaptureMode mode), (stream, mode))
TWIN(cuStreamEndCapture, ptsz, (CUstream stream, CUgraph *graph), (stream, graph))
TWIN(cuGraphLaunch, ptsz, (CUgraphExec graph, CUstream stream), (graph, stream))
TWIN(cuStreamGetFlags, ptsz, (CUstream stream, unsigned *flags), (stream, flags))
TWIN(cuStreamGetPriority, ptsz, (CUstream stream, int *priority), (stream, priority))
TWIN(cuStreamSynchronize, ptsz, (CUstream stream), (stream))
TWIN(cuStreamQuery, ptsz, (CUstream stream), (stream))
TWIN(cuStreamIsCapturing, ptsz, (CUstream stream, CUstreamCaptureStatus *status), (stream, status))
TWIN(cuStreamWaitEvent, ptsz, (CUstream stream, CUevent event, unsigned flags),
     (stream, event, flags))
TWIN(cuEventRecord, ptsz, (CUevent event, CUstream stream), (event, stream))
TWIN(cuEventRecordWithFlags, ptsz, (CUevent event, CUstream stream, unsigned flags),
     (event, stream, flags))
TWIN(cuMemcpy3D_v2, ptds, (const CUDA_MEMCPY3D *copy), (copy))
TWIN(cuMemcpy3DAsync_v2, ptsz, (const CUDA_MEMCPY3D *copy, CUstream stream), (copy, stream))
TWIN(cuMemAllocFromPoolAsync, ptsz,
     (CUdeviceptr *address, size_t size, CUmemoryPool pool, CUstream stream),
     (address, size, pool, stream))
TWIN(cuGraphUpload, ptsz, (CUgraphExec graph, CUstream stream), (graph, stream))
TWIN(cuGraphInstantiateWithParams, ptsz,
     (CUgraphExec *out, CUgraph graph, CUDA_GRAPH_INSTANTIATE_PARAMS *params), (out, graph, params))
TWIN(cuStreamGetAttribute, ptsz, (CUstream stream, CUstreamAttrID id, CUstreamAttrValue *value),
     (stream, id, value))
TWIN(cuStreamSetAttribute, ptsz,
     (CUstream stream, CUstreamAttrID id, const CUstreamAttrValue *value), (stream, id, value))
TWIN(cuStreamBeginCaptureToGraph, ptsz,
     (CUstream stream, CUgraph graph, const CUgraphNode *nodes, const CUgraphEdgeData *data,
      size_t count, CUstreamCaptureMode mode),
     (stream, graph, nodes, data, count, mode))
TWIN(cuStreamGetCaptureInfo_v3, ptsz,
     (CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id, CUgraph *graph,
      const CUgraphNode **nodes, const CUgraphEdgeData **data, size_t *count),
     (stream, status, id, graph, nodes, data, count))
TWIN(cuStreamGetCaptureInfo_v2, ptsz,
     (CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id, CUgraph *graph,
      const CUgraphNode **nodes, size_t *count),
     (stream, status, id, graph, nodes, count))
TWIN(cuStreamUpdateCaptureDependencies, ptsz,
     (CUstream stream, CUgraphNode *nodes, size_t count, unsigned flags),
     (stream, nodes, count, flags))
TWIN(cuStreamUpdateCaptureDependencies_v2, ptsz,
     (CUstream stream, CUgraphNode *nodes, const CUgraphEdgeData *data, size_t count,
      unsigned flags),
     (stream, nodes, data, count, flags))
/* clang-format on */
