/* Stream capture, and the calls that it forbids. */
#include "cpu/driver/driver.h"

static RK_VEC(struct rk_stream *) capturing;
static _Thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

typedef bool conflict_fn(const struct rk_stream *stream);

static bool is_in_this_context(const struct rk_stream *stream)
{
	return stream->object.owner == rk_current_owner();
}

static bool is_tied_to_legacy(const struct rk_stream *stream)
{
	return is_in_this_context(stream) && !(stream->flags & CU_STREAM_NON_BLOCKING);
}

static bool binds_this_thread(const struct rk_stream *stream)
{
	if (thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED)
		return false;
	if (pthread_equal(stream->capturer, pthread_self()))
		return stream->capture_mode != CU_STREAM_CAPTURE_MODE_RELAXED;
	return thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
	       stream->capture_mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
}

static CUresult spoil_where(conflict_fn *conflicts, CUresult error)
{
	CUresult result = CUDA_SUCCESS;

	RK_EACH(stream, &capturing) {
		if (conflicts(*stream)) {
			(*stream)->capturing = CU_STREAM_CAPTURE_STATUS_INVALIDATED;
			result = error;
		}
	}
	return result;
}

CUresult rk_check_submit(struct rk_stream *stream)
{
	if (!stream)
		return CUDA_ERROR_INVALID_HANDLE;
	if (stream->capturing == CU_STREAM_CAPTURE_STATUS_INVALIDATED)
		return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
	return stream->is_legacy
		       ? spoil_where(is_tied_to_legacy, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT)
		       : CUDA_SUCCESS;
}

CUresult rk_check_unsafe_call(void)
{
	return spoil_where(binds_this_thread, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
}

CUresult rk_check_wait(struct rk_stream *stream)
{
	if (!stream)
		return spoil_where(is_in_this_context, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
	if (!stream->capturing)
		return rk_check_unsafe_call();
	stream->capturing = CU_STREAM_CAPTURE_STATUS_INVALIDATED;
	return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
}

void rk_drop_capture(struct rk_stream *stream)
{
	for (size_t i = 0; i < capturing.count; i++)
		if (capturing.items[i] == stream)
			rk_vec_remove(&capturing, i);
	stream->capturing = CU_STREAM_CAPTURE_STATUS_NONE;
	rk_work_free_all(&stream->captured);
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode)
{
	CUstreamCaptureMode before = thread_mode;

	ENTER(NEED_INIT);
	if (!mode || *mode > CU_STREAM_CAPTURE_MODE_RELAXED)
		return CUDA_ERROR_INVALID_VALUE;
	thread_mode = *mode;
	*mode = before;
	return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture_v2(CUstream handle, CUstreamCaptureMode mode)
{
	struct rk_stream *stream;

	ENTER(NEED_CONTEXT);
	if (!(stream = rk_stream_find(handle)))
		return CUDA_ERROR_INVALID_HANDLE;
	if (mode > CU_STREAM_CAPTURE_MODE_RELAXED)
		return CUDA_ERROR_INVALID_VALUE;
	if (stream->is_legacy)
		return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
	if (stream->capturing)
		return CUDA_ERROR_ILLEGAL_STATE;
	if (!rk_vec_push(&capturing, stream))
		return CUDA_ERROR_OUT_OF_MEMORY;
	stream->capturing = CU_STREAM_CAPTURE_STATUS_ACTIVE;
	stream->capture_mode = mode;
	stream->capturer = pthread_self();
	return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream handle, CUgraph *graph)
{
	struct rk_stream *stream;
	CUresult result;

	ENTER(NEED_CONTEXT);
	if (!graph || !(stream = rk_stream_find(handle)))
		return graph ? CUDA_ERROR_INVALID_HANDLE : CUDA_ERROR_INVALID_VALUE;
	if (!stream->capturing)
		return CUDA_ERROR_ILLEGAL_STATE;
	*graph = NULL;
	if (stream->capture_mode != CU_STREAM_CAPTURE_MODE_RELAXED &&
	    !pthread_equal(stream->capturer, pthread_self()))
		result = CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD;
	else if (stream->capturing == CU_STREAM_CAPTURE_STATUS_INVALIDATED)
		result = CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
	else
		result = rk_graph_new(graph, &stream->captured);
	rk_drop_capture(stream);
	return result;
}

/* It reports a conflict with the legacy stream, but spoils nothing. */
CUresult cuStreamIsCapturing(CUstream handle, CUstreamCaptureStatus *status)
{
	struct rk_stream *stream;

	ENTER(NEED_CONTEXT);
	if (!status || !(stream = rk_stream_find(handle)))
		return status ? CUDA_ERROR_INVALID_HANDLE : CUDA_ERROR_INVALID_VALUE;
	RK_EACH(other, &capturing)
		if (stream->is_legacy && is_tied_to_legacy(*other))
			return CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
	*status = stream->capturing;
	return CUDA_SUCCESS;
}
