/* Streams, and host functions that run in them. */
#include "cpu/driver/graph.h"

_Thread_local bool rk_per_thread_default;
_Thread_local bool rk_in_host_function;

static _Thread_local CUstream thread_streams[RK_MAX_EMULATED_GPUS];

static void release(struct rk_object *object)
{
	struct rk_stream *stream = (struct rk_stream *)object;

	rk_drop_capture(stream);
	rk_queue_detach(stream);
}

static struct rk_stream *new_stream(void)
{
	struct rk_stream *stream =
		rk_object_new(sizeof *stream, KIND_STREAM, rk_current_owner(), release);

	if (!stream || !rk_queue_attach(stream)) {
		rk_object_destroy((struct rk_object *)stream);
		return NULL;
	}
	stream->context = stream->object.owner->handle;
	return stream;
}

/* A default stream is made when it is first used, and again after its context was reset. */
static struct rk_stream *default_stream(CUstream *handle, bool is_legacy)
{
	struct rk_stream *stream = rk_object_find(*handle, KIND_STREAM);

	if ((!stream || stream->object.owner != rk_current_owner()) && (stream = new_stream())) {
		stream->is_legacy = is_legacy;
		*handle = stream->object.handle;
	}
	return stream;
}

struct rk_stream *rk_stream_find(CUstream handle)
{
	struct rk_context *context = rk_current_context();

	if (handle == CU_STREAM_PER_THREAD || (!handle && rk_per_thread_default))
		return default_stream(&thread_streams[context->device], false);
	if (handle == CU_STREAM_LEGACY || !handle)
		return default_stream(&context->legacy_stream, true);
	return rk_object_find(handle, KIND_STREAM);
}

CUresult cuStreamCreateWithPriority(CUstream *handle, unsigned flags, int priority)
{
	struct rk_stream *stream;

	ENTER(NEED_CONTEXT);
	if (!handle || flags & ~CU_STREAM_NON_BLOCKING)
		return CUDA_ERROR_INVALID_VALUE;
	if (!(stream = new_stream()))
		return CUDA_ERROR_OUT_OF_MEMORY;
	stream->flags = flags;
	stream->attributes.priority = rk_clamp_priority(priority);
	*handle = stream->object.handle;
	return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream *handle, unsigned flags)
{
	return cuStreamCreateWithPriority(handle, flags, 0);
}

CUresult cuStreamDestroy_v2(CUstream handle)
{
	ENTER(NEED_CONTEXT);
	return rk_object_destroy_handle(handle, KIND_STREAM);
}

static CUresult get_settings(CUstream handle, const void *out, unsigned *flags, int *priority)
{
	struct rk_stream *stream;

	ENTER(NEED_CONTEXT);
	if (!out)
		return CUDA_ERROR_INVALID_VALUE;
	if (!(stream = rk_stream_find(handle)))
		return CUDA_ERROR_INVALID_HANDLE;
	*flags = stream->flags;
	*priority = stream->attributes.priority;
	return CUDA_SUCCESS;
}

CUresult cuStreamGetFlags(CUstream handle, unsigned *flags)
{
	return get_settings(handle, flags, flags, &(int){0});
}

CUresult cuStreamGetPriority(CUstream handle, int *priority)
{
	return get_settings(handle, priority, &(unsigned){0}, priority);
}

CUresult cuStreamGetCtx(CUstream handle, CUcontext *context)
{
	const struct rk_stream *stream;

	ENTER((uintptr_t)handle > (uintptr_t)CU_STREAM_PER_THREAD ? NEED_INIT : NEED_CONTEXT);
	if (!context || !(stream = rk_stream_find(handle)))
		return context ? CUDA_ERROR_INVALID_HANDLE : CUDA_ERROR_INVALID_VALUE;
	*context = stream->context;
	return CUDA_SUCCESS;
}

static CUresult check_waitable(struct rk_stream *stream)
{
	return stream ? rk_check_wait(stream) : CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuStreamSynchronize(CUstream handle)
{
	CUresult result;

	ENTER(NEED_CONTEXT);
	if ((result = check_waitable(rk_stream_find(handle))))
		return result;
	return rk_submit_and_wait(handle, rk_wait_new(0));
}

CUresult cuStreamQuery(CUstream handle)
{
	struct rk_stream *stream;
	CUresult result;

	ENTER(NEED_CONTEXT);
	stream = rk_stream_find(handle);
	if ((result = check_waitable(stream)) || !stream->queue.first)
		return result;
	rk_make_progress();
	return CUDA_ERROR_NOT_READY;
}

struct host_call {
	struct rk_work work;
	CUhostFn function;
	CUstreamCallback callback;
	CUstream stream;
	void *data;
	CUresult status;
};

static void *call_host(void *data)
{
	struct host_call *call = data;

	rk_in_host_function = true;
	if (call->function)
		call->function(call->data);
	else
		call->callback(call->stream, call->status, call->data);
	rk_lock();
	call->work.running = false;
	rk_wake();
	rk_leave(NULL);
	return NULL;
}

/* It gets a thread, because it may wait for the one that runs this stream. */
static CUresult run_host_call(struct rk_work *work)
{
	if (work->turns > 1)
		return CUDA_SUCCESS;
	((struct host_call *)work)->status = rk_cpu.sticky_error;
	work->running = rk_start_thread(call_host, work);
	return work->running ? CUDA_ERROR_NOT_READY : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult rk_host_call_new(struct rk_work **out, const CUDA_HOST_NODE_PARAMS *params)
{
	struct host_call *call;

	if (!params->fn)
		return CUDA_ERROR_INVALID_VALUE;
	if (!(call = rk_work_new(sizeof *call, run_host_call)))
		return CUDA_ERROR_OUT_OF_MEMORY;
	call->work.type = CU_GRAPH_NODE_TYPE_HOST;
	call->function = params->fn;
	call->data = params->userData;
	*out = &call->work;
	return CUDA_SUCCESS;
}

CUDA_HOST_NODE_PARAMS rk_host_call_params(const struct rk_work *work)
{
	const struct host_call *call = (const struct host_call *)work;

	return (CUDA_HOST_NODE_PARAMS){call->function, call->data};
}

CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void *data)
{
	struct rk_work *work;
	CUresult result;

	ENTER(NEED_CONTEXT);
	result = rk_host_call_new(&work, &(CUDA_HOST_NODE_PARAMS){function, data});
	return result ? result : rk_submit(stream, work, NULL);
}

CUresult cuStreamAddCallback(CUstream stream, CUstreamCallback callback, void *data, unsigned flags)
{
	const struct rk_stream *found;
	struct host_call *call;

	ENTER(NEED_CONTEXT);
	if (!callback || flags)
		return CUDA_ERROR_INVALID_VALUE;
	if ((found = rk_stream_find(stream)) && found->capture)
		return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
	if (!(call = rk_work_new(sizeof *call, run_host_call)))
		return CUDA_ERROR_OUT_OF_MEMORY;
	*call = (struct host_call){call->work, NULL, callback, stream, data};
	call->work.runs_after_fault = true;
	return rk_submit(stream, &call->work, NULL);
}
