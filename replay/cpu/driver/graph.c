/* Graphs that are captured from one stream, which makes them plain lists of work. */
#include "cpu/driver/driver.h"

struct graph {
	struct rk_object object;
	struct rk_work_list work;
};

static void release(struct rk_object *object)
{
	rk_work_free_all(&((struct graph *)object)->work);
}

static struct rk_work *duplicate(const struct rk_work *work)
{
	struct rk_work *copy = malloc(work->size);

	return copy ? memcpy(copy, work, work->size) : NULL;
}

CUresult cuStreamBeginCapture_v2(CUstream handle, CUstreamCaptureMode mode)
{
	struct rk_stream *stream;

	ENTER(NEED_CONTEXT);
	if (!(stream = rk_stream_find(handle)))
		return CUDA_ERROR_INVALID_HANDLE;
	if (stream->is_legacy)
		return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
	if (stream->capturing)
		return CUDA_ERROR_ILLEGAL_STATE;
	stream->capturing = true;
	return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream handle, CUgraph *out)
{
	struct rk_stream *stream;
	struct graph *graph;

	ENTER(NEED_CONTEXT);
	if (!out || !(stream = rk_stream_find(handle)))
		return out ? CUDA_ERROR_INVALID_HANDLE : CUDA_ERROR_INVALID_VALUE;
	if (!stream->capturing)
		return CUDA_ERROR_ILLEGAL_STATE;
	if (!(graph = rk_object_new(sizeof *graph, KIND_GRAPH, NULL, release)))
		return CUDA_ERROR_OUT_OF_MEMORY;
	graph->work = stream->captured;
	stream->captured = (struct rk_work_list){0};
	stream->capturing = false;
	*out = graph->object.handle;
	return CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream handle, CUstreamCaptureStatus *status)
{
	struct rk_stream *stream;

	ENTER(NEED_CONTEXT);
	if (!status || !(stream = rk_stream_find(handle)))
		return status ? CUDA_ERROR_INVALID_HANDLE : CUDA_ERROR_INVALID_VALUE;
	if (stream->is_legacy && rk_any_capturing(true))
		return CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
	*status =
		stream->capturing ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
	return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *out, CUgraph handle, unsigned long long flags)
{
	const struct graph *graph;
	struct graph *instance;

	ENTER(NEED_CONTEXT);
	if (!out || !(graph = rk_object_find(handle, KIND_GRAPH)))
		return CUDA_ERROR_INVALID_VALUE;
	if (!(instance = rk_object_new(sizeof *instance, KIND_GRAPH_EXEC, NULL, release)))
		return CUDA_ERROR_OUT_OF_MEMORY;
	for (const struct rk_work *work = graph->work.first; work; work = work->next) {
		struct rk_work *copy = duplicate(work);

		if (!copy) {
			rk_object_destroy(&instance->object);
			return CUDA_ERROR_OUT_OF_MEMORY;
		}
		rk_work_append(&instance->work, copy);
	}
	*out = instance->object.handle;
	return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec handle, CUstream stream)
{
	const struct graph *graph;
	CUresult result = CUDA_SUCCESS;

	ENTER(NEED_CONTEXT);
	if (!(graph = rk_object_find(handle, KIND_GRAPH_EXEC)))
		return CUDA_ERROR_INVALID_VALUE;
	for (const struct rk_work *work = graph->work.first; work && !result; work = work->next)
		result = rk_submit(stream, duplicate(work), NULL);
	return result;
}

CUresult cuGraphDestroy(CUgraph handle)
{
	ENTER(NEED_INIT);
	return rk_object_destroy_handle(handle, KIND_GRAPH) ? CUDA_ERROR_INVALID_VALUE
							    : CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec handle)
{
	ENTER(NEED_INIT);
	return rk_object_destroy_handle(handle, KIND_GRAPH_EXEC) ? CUDA_ERROR_INVALID_VALUE
								 : CUDA_SUCCESS;
}
