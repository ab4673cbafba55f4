/* Stream capture, and the calls that it forbids. */
#include "cpu/driver/graph.h"

#define MAX_LISTED_EDGES 4096

/* It starts in one stream. Others join it by waiting for its events. */
struct rk_capture {
	uint64_t id;
	CUgraph graph;
	bool made_graph;
	bool is_spoiled;
	CUstreamCaptureMode mode;
	pthread_t thread;
	struct rk_stream *origin;
};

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
	const struct rk_capture *capture = stream->capture;

	if (thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED)
		return false;
	if (pthread_equal(capture->thread, pthread_self()))
		return capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED;
	return thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
	       capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
}

CUresult rk_spoil_capture(const struct rk_stream *stream, CUresult error)
{
	stream->capture->is_spoiled = true;
	return error;
}

static CUresult spoil_where(conflict_fn *conflicts, CUresult error)
{
	CUresult result = CUDA_SUCCESS;

	RK_EACH(stream, &capturing)
		if (conflicts(*stream))
			result = rk_spoil_capture(*stream, error);
	return result;
}

/* NULL when the capture is spoiled, as it also is by destroying its graph. */
static struct rk_graph *graph_of(const struct rk_capture *capture)
{
	return capture->is_spoiled ? NULL : rk_object_find(capture->graph, KIND_GRAPH);
}

CUresult rk_check_submit(struct rk_stream *stream)
{
	if (!stream)
		return CUDA_ERROR_INVALID_HANDLE;
	if (stream->capture && !graph_of(stream->capture))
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
	return stream->capture ? rk_spoil_capture(stream, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED)
			       : rk_check_unsafe_call();
}

static CUresult extend(struct rk_frontier *frontier, const CUgraphNode *nodes, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		bool is_known = false;

		RK_EACH(known, &frontier->nodes)
			is_known |= *known == nodes[i];
		if (!is_known && !rk_vec_push(&frontier->nodes, nodes[i]))
			return CUDA_ERROR_OUT_OF_MEMORY;
	}
	return CUDA_SUCCESS;
}

CUresult rk_capture_work(struct rk_stream *stream, struct rk_work *work)
{
	struct rk_frontier *frontier = &stream->frontier;
	struct rk_node *node;
	CUresult result = rk_add_node(&node, graph_of(stream->capture), frontier->nodes.items,
				      frontier->nodes.count, work);

	if (result)
		return rk_spoil_capture(stream, result);
	frontier->nodes.count = 0;
	return extend(frontier, &(CUgraphNode){node->object.handle}, 1);
}

CUresult rk_copy_frontier(struct rk_frontier *copy, const struct rk_stream *stream)
{
	copy->capture = stream->capture->id;
	copy->nodes.count = 0;
	return extend(copy, stream->frontier.nodes.items, stream->frontier.nodes.count);
}

/* NULL once that capture has ended. */
static struct rk_capture *capture_of(const struct rk_frontier *frontier)
{
	RK_EACH(stream, &capturing)
		if ((*stream)->capture->id == frontier->capture)
			return (*stream)->capture;
	return NULL;
}

CUresult rk_refuse_captured_event(const struct rk_frontier *frontier)
{
	struct rk_capture *capture = capture_of(frontier);

	if (capture)
		capture->is_spoiled = true;
	return CUDA_ERROR_CAPTURED_EVENT;
}

CUresult rk_join_capture(struct rk_stream *stream, const struct rk_frontier *frontier)
{
	struct rk_capture *capture = capture_of(frontier);

	if (!capture)
		return rk_explain(CUDA_ERROR_INVALID_VALUE,
				  "the event was last recorded in a capture that has ended");
	if (stream->is_legacy)
		return rk_spoil_capture(capture->origin, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
	if (stream->capture && stream->capture != capture) {
		capture->is_spoiled = true;
		return rk_spoil_capture(stream, CUDA_ERROR_STREAM_CAPTURE_MERGE);
	}
	if (!stream->capture && !rk_vec_push(&capturing, stream))
		return CUDA_ERROR_OUT_OF_MEMORY;
	stream->capture = capture;
	return extend(&stream->frontier, frontier->nodes.items, frontier->nodes.count);
}

static void leave(size_t index)
{
	capturing.items[index]->capture = NULL;
	rk_vec_free(&capturing.items[index]->frontier.nodes);
	rk_vec_remove(&capturing, index);
}

static void end(struct rk_capture *capture, bool keeps_graph)
{
	for (size_t i = capturing.count; i-- > 0;)
		if (capturing.items[i]->capture == capture)
			leave(i);
	if (capture->made_graph && !keeps_graph)
		rk_object_destroy_handle(capture->graph, KIND_GRAPH);
	free(capture);
}

void rk_drop_capture(struct rk_stream *stream)
{
	if (stream->capture && stream->capture->origin == stream)
		end(stream->capture, false);
	for (size_t i = capturing.count; i-- > 0;)
		if (capturing.items[i] == stream)
			leave(i);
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

static CUresult check_begin(const struct rk_stream *stream, CUstreamCaptureMode mode)
{
	if (!stream)
		return CUDA_ERROR_INVALID_HANDLE;
	if (mode > CU_STREAM_CAPTURE_MODE_RELAXED)
		return CUDA_ERROR_INVALID_VALUE;
	if (stream->is_legacy)
		return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
	return stream->capture ? CUDA_ERROR_ILLEGAL_STATE : CUDA_SUCCESS;
}

/* With no graph given, it makes one. */
static CUresult begin(struct rk_stream *stream, const struct rk_graph *given,
		      CUstreamCaptureMode mode)
{
	static uint64_t last_id;
	struct rk_capture *capture = calloc(1, sizeof *capture);
	const struct rk_graph *graph;

	if (!capture)
		return CUDA_ERROR_OUT_OF_MEMORY;
	graph = given ? given : rk_graph_new(NULL);
	*capture = (struct rk_capture){++last_id,
				       graph ? graph->object.handle : NULL,
				       .made_graph = !given,
				       .mode = mode,
				       .thread = pthread_self(),
				       .origin = stream};
	if (!graph || !rk_vec_push(&capturing, stream)) {
		end(capture, false);
		return CUDA_ERROR_OUT_OF_MEMORY;
	}
	stream->capture = capture;
	return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture_v2(CUstream handle, CUstreamCaptureMode mode)
{
	struct rk_stream *stream;
	CUresult result;

	ENTER(NEED_CONTEXT);
	stream = rk_stream_find(handle);
	return (result = check_begin(stream, mode)) ? result : begin(stream, NULL, mode);
}

static CUresult check_nodes(const struct rk_graph *graph, const CUgraphNode *nodes,
			    const CUgraphEdgeData *data, size_t count)
{
	for (size_t i = 0; graph && i < count; i++)
		if (!nodes || !rk_node_in(graph, nodes[i]))
			return CUDA_ERROR_INVALID_VALUE;
	return graph ? rk_check_edges(data, count) : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuStreamBeginCaptureToGraph(CUstream handle, CUgraph graph_handle,
				     const CUgraphNode *nodes, const CUgraphEdgeData *data,
				     size_t count, CUstreamCaptureMode mode)
{
	const struct rk_graph *graph;
	struct rk_stream *stream;
	CUresult result;

	ENTER(NEED_CONTEXT);
	stream = rk_stream_find(handle);
	graph = rk_object_find(graph_handle, KIND_GRAPH);
	if ((result = check_begin(stream, mode)) ||
	    (result = check_nodes(graph, nodes, data, count)) ||
	    (result = begin(stream, graph, mode)))
		return result;
	return extend(&stream->frontier, nodes, count);
}

/* Marks the nodes that come before the stream's next one. */
static void mark_past(bool *is_past, const struct rk_graph *graph, const struct rk_stream *stream)
{
	RK_EACH(handle, &stream->frontier.nodes)
		if (rk_node_in(graph, *handle))
			is_past[rk_node_in(graph, *handle)->index] = true;
	for (size_t i = graph->dag.order.count; i-- > 0;) {
		size_t node = graph->dag.order.items[i];

		RK_EACH(need, &graph->dag.nodes.items[node].needs)
			is_past[*need] |= is_past[node];
	}
}

/* All that the other streams have captured must lead back into the first. */
static CUresult check_joined(const struct rk_capture *capture, struct rk_graph *graph)
{
	bool *is_past = calloc(graph->nodes.count + 1, sizeof *is_past);
	int rc = is_past ? rk_dag_plan(&graph->dag) : RK_ENOMEM;
	CUresult result = CUDA_SUCCESS;

	if (rc < 0) {
		free(is_past);
		return rc == RK_ENOMEM ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_ERROR_INVALID_VALUE;
	}
	mark_past(is_past, graph, capture->origin);
	RK_EACH(stream, &capturing)
		RK_EACH(handle, &(*stream)->frontier.nodes)
			if (rk_node_in(graph, *handle) && (*stream)->capture == capture &&
			    !is_past[rk_node_in(graph, *handle)->index])
				result = CUDA_ERROR_STREAM_CAPTURE_UNJOINED;
	free(is_past);
	return result;
}

static CUresult check_end(const struct rk_capture *capture)
{
	if (capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED &&
	    !pthread_equal(capture->thread, pthread_self()))
		return CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD;
	return graph_of(capture) ? check_joined(capture, graph_of(capture))
				 : CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
}

CUresult cuStreamEndCapture(CUstream handle, CUgraph *graph)
{
	const struct rk_stream *stream;
	CUresult result;

	ENTER(NEED_CONTEXT);
	if (!(stream = rk_stream_find(handle)))
		return CUDA_ERROR_INVALID_HANDLE;
	if (!stream->capture)
		return CUDA_ERROR_ILLEGAL_STATE;
	if (!graph && stream->capture->made_graph)
		return CUDA_ERROR_INVALID_VALUE;
	if (graph)
		*graph = NULL;
	if (stream != stream->capture->origin)
		return rk_spoil_capture(stream, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
	if (!(result = check_end(stream->capture)) && graph)
		*graph = stream->capture->graph;
	end(stream->capture, !result);
	return result;
}

/* It reports a conflict with the legacy stream, but spoils nothing. */
CUresult cuStreamGetCaptureInfo_v2(CUstream handle, CUstreamCaptureStatus *status, cuuint64_t *id,
				   CUgraph *graph, const CUgraphNode **nodes, size_t *count)
{
	const struct rk_stream *stream;

	ENTER(NEED_CONTEXT);
	if (!status || !(stream = rk_stream_find(handle)))
		return status ? CUDA_ERROR_INVALID_HANDLE : CUDA_ERROR_INVALID_VALUE;
	RK_EACH(other, &capturing)
		if (stream->is_legacy && is_tied_to_legacy(*other))
			return CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
	*status = CU_STREAM_CAPTURE_STATUS_NONE;
	if (!stream->capture)
		return CUDA_SUCCESS;
	*status = graph_of(stream->capture) ? CU_STREAM_CAPTURE_STATUS_ACTIVE
					    : CU_STREAM_CAPTURE_STATUS_INVALIDATED;
	if (id)
		*id = stream->capture->id;
	if (graph)
		*graph = stream->capture->graph;
	if (nodes)
		*nodes = stream->frontier.nodes.items;
	if (count)
		*count = stream->frontier.nodes.count;
	return CUDA_SUCCESS;
}

/* Every edge is of the default kind, whose data is zeros. */
CUresult cuStreamGetCaptureInfo_v3(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id,
				   CUgraph *graph, const CUgraphNode **nodes,
				   const CUgraphEdgeData **data, size_t *count)
{
	static uint64_t zeros[MAX_LISTED_EDGES];
	size_t listed = 0;
	CUresult result = cuStreamGetCaptureInfo_v2(stream, status, id, graph, nodes, &listed);

	if (count)
		*count = listed;
	if (data)
		*data = (const CUgraphEdgeData *)zeros;
	return data && listed > MAX_LISTED_EDGES ? CUDA_ERROR_OUT_OF_MEMORY : result;
}

CUresult cuStreamGetCaptureInfo(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id)
{
	return cuStreamGetCaptureInfo_v2(stream, status, id, NULL, NULL, NULL);
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status)
{
	return cuStreamGetCaptureInfo(stream, status, NULL);
}

CUresult cuStreamUpdateCaptureDependencies_v2(CUstream handle, CUgraphNode *nodes,
					      const CUgraphEdgeData *data, size_t count,
					      unsigned flags)
{
	struct rk_stream *stream;
	CUresult result;

	ENTER(NEED_CONTEXT);
	if (!(stream = rk_stream_find(handle)) || flags > CU_STREAM_SET_CAPTURE_DEPENDENCIES)
		return CUDA_ERROR_INVALID_VALUE;
	if (!stream->capture)
		return CUDA_ERROR_ILLEGAL_STATE;
	if ((result = rk_check_submit(stream)) ||
	    (result = check_nodes(graph_of(stream->capture), nodes, data, count)))
		return result;
	if (flags == CU_STREAM_SET_CAPTURE_DEPENDENCIES)
		stream->frontier.nodes.count = 0;
	return extend(&stream->frontier, nodes, count);
}

CUresult cuStreamUpdateCaptureDependencies(CUstream stream, CUgraphNode *nodes, size_t count,
					   unsigned flags)
{
	return cuStreamUpdateCaptureDependencies_v2(stream, nodes, NULL, count, flags);
}
