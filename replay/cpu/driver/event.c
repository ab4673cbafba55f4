/* Events. Their times are the host's or count work, so they measure the emulator and not a card. */
#include "cpu/driver/graph.h"

#include "base/io.h"

#define ALL_FLAGS (CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING | CU_EVENT_INTERPROCESS)

struct event {
	struct rk_object object;
	unsigned flags;
	uint64_t serial; /* of the latest record; 0 before the first */
	double nanoseconds;
	struct rk_frontier captured; /* where a capture last recorded it, unless it has run since */
};

struct mark {
	struct rk_work work;
	CUevent event;
};

static void release(struct rk_object *object)
{
	rk_vec_free(&((struct event *)object)->captured.nodes);
}

CUresult cuEventCreate(CUevent *handle, unsigned flags)
{
	struct event *event;

	ENTER(NEED_CONTEXT);
	if (!handle || flags & ~ALL_FLAGS ||
	    (flags & CU_EVENT_INTERPROCESS && !(flags & CU_EVENT_DISABLE_TIMING)))
		return CUDA_ERROR_INVALID_VALUE;
	if (!(event = rk_object_new(sizeof *event, KIND_EVENT, rk_current_owner(), release)))
		return CUDA_ERROR_OUT_OF_MEMORY;
	event->flags = flags;
	*handle = event->object.handle;
	return CUDA_SUCCESS;
}

CUresult cuEventDestroy_v2(CUevent handle)
{
	ENTER(NEED_CONTEXT);
	return rk_object_destroy_handle(handle, KIND_EVENT);
}

static double read_timer(void)
{
	return rk_cpu.spec.switches.counts_work ? (double)rk_cpu.work : rk_now() * 1e9;
}

static CUresult run_mark(struct rk_work *work)
{
	struct event *event = rk_object_find(((struct mark *)work)->event, KIND_EVENT);

	if (event && event->serial == work->serial)
		event->nanoseconds = read_timer();
	return CUDA_SUCCESS;
}

/* A graph's nodes, too, take the event as it is when they are queued. */
static void note_queued(struct rk_work *work)
{
	struct event *event = rk_object_find(((struct mark *)work)->event, KIND_EVENT);

	if (event && work->type == CU_GRAPH_NODE_TYPE_WAIT_EVENT) {
		work->after = event->serial;
	} else if (event) {
		event->serial = work->serial;
		event->captured.capture = 0;
	}
}

CUresult rk_mark_new(struct rk_work **out, CUgraphNodeType type, CUevent event)
{
	struct mark *mark;

	if (!rk_object_find(event, KIND_EVENT))
		return CUDA_ERROR_INVALID_VALUE;
	if (!(mark = rk_work_new(sizeof *mark, run_mark)))
		return CUDA_ERROR_OUT_OF_MEMORY;
	mark->work.type = type;
	mark->work.queued = note_queued;
	mark->event = event;
	*out = &mark->work;
	return CUDA_SUCCESS;
}

CUevent rk_mark_event(const struct rk_work *work)
{
	return ((const struct mark *)work)->event;
}

static CUresult submit_mark(CUstream stream, CUgraphNodeType type, CUevent event)
{
	struct rk_work *work;
	CUresult result = rk_mark_new(&work, type, event);

	return result ? result : rk_submit(stream, work, NULL);
}

/* Each call has one flag, which makes the event a node of the graph that is being captured. */
static CUresult check_pair(const struct event *event, struct rk_stream *stream, unsigned flags)
{
	if (!event || !stream)
		return CUDA_ERROR_INVALID_HANDLE;
	if (flags > 1 || (flags && !stream->capture))
		return CUDA_ERROR_INVALID_VALUE;
	return stream->capture ? rk_check_submit(stream) : CUDA_SUCCESS;
}

static CUresult record(CUevent handle, CUstream stream_handle, unsigned flags)
{
	struct rk_stream *stream;
	struct event *event;
	CUresult result;

	ENTER(NEED_CONTEXT);
	event = rk_object_find(handle, KIND_EVENT);
	stream = rk_stream_find(stream_handle);
	if ((result = check_pair(event, stream, flags)))
		return result;
	if (stream->object.owner != event->object.owner)
		return CUDA_ERROR_INVALID_HANDLE;
	if (stream->capture && flags != CU_EVENT_RECORD_EXTERNAL)
		return rk_copy_frontier(&event->captured, stream);
	return submit_mark(stream_handle, CU_GRAPH_NODE_TYPE_EVENT_RECORD, handle);
}

CUresult cuEventRecord(CUevent event, CUstream stream)
{
	return record(event, stream, CU_EVENT_RECORD_DEFAULT);
}

CUresult cuEventRecordWithFlags(CUevent event, CUstream stream, unsigned flags)
{
	return record(event, stream, flags);
}

CUresult cuStreamWaitEvent(CUstream stream_handle, CUevent handle, unsigned flags)
{
	const struct event *event;
	struct rk_stream *stream;
	CUresult result;

	ENTER(NEED_CONTEXT);
	event = rk_object_find(handle, KIND_EVENT);
	stream = rk_stream_find(stream_handle);
	if ((result = check_pair(event, stream, flags)))
		return result;
	if (flags == CU_EVENT_WAIT_EXTERNAL || (!event->captured.capture && !stream->capture))
		return submit_mark(stream_handle, CU_GRAPH_NODE_TYPE_WAIT_EVENT, handle);
	if (event->captured.capture)
		return rk_join_capture(stream, &event->captured);
	return event->serial ? rk_spoil_capture(stream, CUDA_ERROR_STREAM_CAPTURE_ISOLATION)
			     : CUDA_SUCCESS;
}

static CUresult find_to_wait(struct event **event, CUevent handle)
{
	if (!(*event = rk_object_find(handle, KIND_EVENT)))
		return CUDA_ERROR_INVALID_HANDLE;
	return (*event)->captured.capture ? rk_refuse_captured_event(&(*event)->captured)
					  : rk_check_unsafe_call();
}

CUresult cuEventSynchronize(CUevent handle)
{
	struct event *event;
	CUresult result;

	ENTER(NEED_CONTEXT);
	return (result = find_to_wait(&event, handle)) ? result : rk_wait(event->serial);
}

CUresult cuEventQuery(CUevent handle)
{
	struct event *event;
	CUresult result;

	ENTER(NEED_CONTEXT);
	if ((result = find_to_wait(&event, handle)))
		return result;
	if (!rk_is_pending(event->serial))
		return CUDA_SUCCESS;
	rk_make_progress();
	return CUDA_ERROR_NOT_READY;
}

static bool has_time(const struct event *event)
{
	return event && event->serial && !(event->flags & CU_EVENT_DISABLE_TIMING);
}

CUresult cuEventElapsedTime(float *milliseconds, CUevent start_handle, CUevent end_handle)
{
	const struct event *start;
	const struct event *end;

	ENTER(NEED_CONTEXT);
	start = rk_object_find(start_handle, KIND_EVENT);
	end = rk_object_find(end_handle, KIND_EVENT);
	if (!milliseconds || !has_time(start) || !has_time(end))
		return milliseconds ? CUDA_ERROR_INVALID_HANDLE : CUDA_ERROR_INVALID_VALUE;
	if (rk_is_pending(start->serial) || rk_is_pending(end->serial))
		return CUDA_ERROR_NOT_READY;
	*milliseconds = (float)((end->nanoseconds - start->nanoseconds) / 1e6);
	return CUDA_SUCCESS;
}

CUresult cuEventElapsedTime_v2(float *milliseconds, CUevent start, CUevent end)
{
	return rk_has_call(__func__) ? cuEventElapsedTime(milliseconds, start, end)
				     : CUDA_ERROR_NOT_SUPPORTED;
}
