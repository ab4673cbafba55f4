/* Streams and events. */
#include "cpu/runtime/runtime.h"

#include <cuda_runtime_api.h>

cudaError_t cudaStreamCreateWithPriority(cudaStream_t *stream, unsigned flags, int priority)
{
	return IN_CONTEXT(cuStreamCreateWithPriority(stream, flags, priority));
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags)
{
	return cudaStreamCreateWithPriority(stream, flags, 0);
}

cudaError_t cudaStreamCreate(cudaStream_t *stream)
{
	return cudaStreamCreateWithPriority(stream, 0, 0);
}

cudaError_t cudaStreamDestroy(cudaStream_t stream)
{
	return IN_CONTEXT(cuStreamDestroy(stream));
}

cudaError_t cudaStreamGetFlags(cudaStream_t stream, unsigned *flags)
{
	return IN_CONTEXT(cuStreamGetFlags(stream, flags));
}

cudaError_t cudaStreamGetPriority(cudaStream_t stream, int *priority)
{
	return IN_CONTEXT(cuStreamGetPriority(stream, priority));
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream)
{
	return IN_CONTEXT(cuStreamSynchronize(stream));
}

cudaError_t cudaStreamQuery(cudaStream_t stream)
{
	return IN_CONTEXT(cuStreamQuery(stream));
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags)
{
	return IN_CONTEXT(cuStreamWaitEvent(stream, event, flags));
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void *data)
{
	return IN_CONTEXT(cuLaunchHostFunc(stream, function, data));
}

/* The two APIs have the same streams and error codes, so their callbacks are alike. */
cudaError_t cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t function, void *data,
				  unsigned flags)
{
	return IN_CONTEXT(cuStreamAddCallback(stream, (CUstreamCallback)function, data, flags));
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags)
{
	return IN_CONTEXT(cuEventCreate(event, flags));
}

cudaError_t cudaEventCreate(cudaEvent_t *event)
{
	return cudaEventCreateWithFlags(event, 0);
}

cudaError_t cudaEventDestroy(cudaEvent_t event)
{
	return IN_CONTEXT(cuEventDestroy(event));
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream)
{
	return IN_CONTEXT(cuEventRecord(event, stream));
}

cudaError_t cudaEventQuery(cudaEvent_t event)
{
	return IN_CONTEXT(cuEventQuery(event));
}

cudaError_t cudaEventSynchronize(cudaEvent_t event)
{
	return IN_CONTEXT(cuEventSynchronize(event));
}

cudaError_t cudaEventElapsedTime(float *milliseconds, cudaEvent_t start, cudaEvent_t end)
{
	return IN_CONTEXT(cuEventElapsedTime(milliseconds, start, end));
}

cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned flags)
{
	return IN_CONTEXT(cuEventRecordWithFlags(event, stream, flags));
}

cudaError_t cudaStreamGetAttribute(cudaStream_t stream, cudaLaunchAttributeID id,
				   cudaLaunchAttributeValue *value)
{
	return IN_CONTEXT(cuStreamGetAttribute(stream, (CUlaunchAttributeID)id,
					       (CUlaunchAttributeValue *)value));
}

cudaError_t cudaStreamSetAttribute(cudaStream_t stream, cudaLaunchAttributeID id,
				   const cudaLaunchAttributeValue *value)
{
	return IN_CONTEXT(cuStreamSetAttribute(stream, (CUlaunchAttributeID)id,
					       (const CUlaunchAttributeValue *)value));
}
