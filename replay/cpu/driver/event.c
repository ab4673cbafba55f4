/* Events. Their times are the host's, so they measure the emulator and not a card. */
#include "cpu/driver/driver.h"

#include "base/io.h"

#define ALL_FLAGS (CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING | CU_EVENT_INTERPROCESS)

struct event {
	struct rk_object object;
	unsigned flags;
	uint64_t serial; /* of the latest record; 0 before the first */
	double time;
};

struct mark {
	struct rk_work work;
	CUevent event;
};

CUresult cuEventCreate(CUevent *handle, unsigned flags)
{
	struct event *event;

	ENTER(NEED_CONTEXT);
	if (!handle || flags & ~ALL_FLAGS ||
	    (flags & CU_EVENT_INTERPROCESS && !(flags & CU_EVENT_DISABLE_TIMING)))
		return CUDA_ERROR_INVALID_VALUE;
	if (!(event = rk_object_new(sizeof *event, KIND_EVENT, rk_current_owner(), NULL)))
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

static CUresult run_mark(struct rk_work *work)
{
	struct event *event = rk_object_find(((struct mark *)work)->event, KIND_EVENT);

	if (event && event->serial == work->serial)
		event->time = rk_now();
	return CUDA_SUCCESS;
}

/* Checks both handles, and refuses what would tie a capturing stream to another. */
static CUresult check_pair(struct event **event, CUevent event_handle, CUstream stream_handle)
{
	const struct rk_stream *stream = rk_stream_find(stream_handle);

	if (!(*event = rk_object_find(event_handle, KIND_EVENT)) || !stream)
		return CUDA_ERROR_INVALID_HANDLE;
	if (stream->capturing)
		return rk_explain(CUDA_ERROR_NOT_SUPPORTED,
				  "the CPU device cannot capture events into a graph");
	return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent handle, CUstream stream)
{
	struct event *event;
	struct mark *mark;
	CUresult result;

	ENTER(NEED_CONTEXT);
	if ((result = check_pair(&event, handle, stream)))
		return result;
	if (rk_stream_find(stream)->object.owner != event->object.owner)
		return CUDA_ERROR_INVALID_HANDLE;
	if ((mark = rk_work_new(sizeof *mark, run_mark)))
		mark->event = handle;
	return rk_submit(stream, (struct rk_work *)mark, &event->serial);
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent handle, unsigned flags)
{
	struct event *event;
	struct mark *mark;
	CUresult result;

	ENTER(NEED_CONTEXT);
	if ((result = check_pair(&event, handle, stream)))
		return result;
	if (flags)
		return CUDA_ERROR_INVALID_VALUE;
	if ((mark = rk_work_new(sizeof *mark, run_mark)))
		mark->work.after = event->serial;
	return rk_submit(stream, (struct rk_work *)mark, NULL);
}

static CUresult find_to_wait(struct event **event, CUevent handle)
{
	*event = rk_object_find(handle, KIND_EVENT);
	return *event ? rk_check_unsafe_call() : CUDA_ERROR_INVALID_HANDLE;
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
	*milliseconds = (float)((end->time - start->time) * 1000);
	return CUDA_SUCCESS;
}

CUresult cuEventElapsedTime_v2(float *milliseconds, CUevent start, CUevent end)
{
	return rk_has_call(__func__) ? cuEventElapsedTime(milliseconds, start, end)
				     : CUDA_ERROR_NOT_SUPPORTED;
}
