/*
 * Executable graphs. A launch deals the branches out to queues of their own, so they run side by
 * side, in the order that the switches choose. A missing edge can therefore show.
 */
#include "cpu/driver/graph.h"

#define AUTO_FREE CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH
#define DEVICE_LAUNCH CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH
#define UPLOAD CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD
#define ALL_FLAGS (AUTO_FREE | DEVICE_LAUNCH | CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY)

static CUresult plan(struct rk_graph *graph)
{
	int rc = rk_dag_plan(&graph->dag);
	CUresult result = rc == 0 ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;

	if (rc == RK_EINVALID)
		return rk_explain(CUDA_ERROR_INVALID_VALUE, "the graph's edges form a cycle");
	RK_EACH(node, &graph->nodes)
		if (!result && (*node)->child)
			result = plan((*node)->child);
	return result;
}

static CUresult instantiate(CUgraphExec *out, CUgraph handle, unsigned long long flags)
{
	struct rk_instance *instance;
	struct rk_graph *graph;
	CUresult result;

	ENTER(NEED_CONTEXT);
	if (!out || !(graph = rk_object_find(handle, KIND_GRAPH)) || flags & ~ALL_FLAGS ||
	    (flags & DEVICE_LAUNCH && flags & AUTO_FREE))
		return CUDA_ERROR_INVALID_VALUE;
	if (graph->has_memory_nodes && rk_object_find(graph->instance, KIND_GRAPH_EXEC))
		return rk_explain(CUDA_ERROR_INVALID_VALUE,
				  "a graph that allocates or frees memory can have only one "
				  "executable graph at a time");
	if (!(instance = rk_object_new(sizeof *instance, KIND_GRAPH_EXEC, NULL, NULL)))
		return CUDA_ERROR_OUT_OF_MEMORY;
	instance->flags = flags;
	instance->graph = rk_graph_clone(graph, &instance->object);
	if ((result = instance->graph ? plan(instance->graph) : CUDA_ERROR_OUT_OF_MEMORY))
		rk_object_destroy(&instance->object);
	else
		*out = graph->instance = instance->object.handle;
	return result;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *out, CUgraph graph, unsigned long long flags)
{
	return rk_has_call(__func__) ? instantiate(out, graph, flags) : CUDA_ERROR_NOT_SUPPORTED;
}

CUresult cuGraphInstantiate(CUgraphExec *out, CUgraph graph, CUgraphNode *culprit, char *log,
			    size_t log_size)
{
	if (culprit)
		*culprit = NULL;
	if (log && log_size)
		log[0] = '\0';
	return instantiate(out, graph, 0);
}

CUresult cuGraphInstantiate_v2(CUgraphExec *out, CUgraph graph, CUgraphNode *culprit, char *log,
			       size_t log_size)
{
	return cuGraphInstantiate(out, graph, culprit, log, log_size);
}

CUresult cuGraphInstantiateWithParams(CUgraphExec *out, CUgraph graph,
				      CUDA_GRAPH_INSTANTIATE_PARAMS *params)
{
	CUresult result;

	if (!params)
		return CUDA_ERROR_INVALID_VALUE;
	result = instantiate(out, graph, params->flags & ~(cuuint64_t)UPLOAD);
	if (!result && params->flags & UPLOAD &&
	    (result = cuGraphUpload(*out, params->hUploadStream)))
		cuGraphExecDestroy(*out);
	params->hErrNode_out = NULL;
	params->result_out = result ? CUDA_GRAPH_INSTANTIATE_ERROR : CUDA_GRAPH_INSTANTIATE_SUCCESS;
	return result;
}

CUresult cuGraphExecGetFlags(CUgraphExec handle, cuuint64_t *flags)
{
	const struct rk_instance *instance;

	ENTER(NEED_INIT);
	if (!flags || !(instance = rk_object_find(handle, KIND_GRAPH_EXEC)))
		return CUDA_ERROR_INVALID_VALUE;
	*flags = instance->flags;
	return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec handle)
{
	ENTER(NEED_INIT);
	return rk_object_destroy_handle(handle, KIND_GRAPH_EXEC) ? CUDA_ERROR_INVALID_VALUE
								 : CUDA_SUCCESS;
}

/* These give the serial of the last work that they queue, or 0 when out of memory. */

static uint64_t queue_graph(const struct rk_graph *graph, struct rk_stream *stream, uint64_t after);

static uint64_t queue_node(const struct rk_graph *graph, size_t index, struct rk_stream *lane)
{
	const struct rk_dag_node *links = &graph->dag.nodes.items[index];
	const struct rk_node *node = graph->nodes.items[index];

	RK_EACH(need, &links->needs)
		if (graph->dag.nodes.items[*need].lane != links->lane &&
		    !rk_enqueue(lane, rk_wait_new(graph->nodes.items[*need]->serial)))
			return 0;
	if (node->child)
		return queue_graph(node->child, lane, 0);
	return rk_enqueue(lane, node->work && !node->is_disabled ? rk_work_copy(node->work)
								 : rk_wait_new(0));
}

/* The stream is the first lane. The others start behind it, and it ends behind them. */
static uint64_t queue_graph(const struct rk_graph *graph, struct rk_stream *stream, uint64_t after)
{
	struct rk_stream *lanes[RK_MAX_LANES] = {stream};
	uint64_t last = rk_enqueue(stream, rk_wait_new(after));

	for (unsigned i = 1; last && i < graph->dag.lanes; i++)
		if (!(lanes[i] = rk_lane_new(stream->context, last)))
			return 0;
	for (size_t i = 0; last && i < graph->dag.order.count; i++) {
		size_t index = graph->dag.order.items[i];

		last = queue_node(graph, index, lanes[graph->dag.nodes.items[index].lane]);
		graph->nodes.items[index]->serial = last;
	}
	for (unsigned i = 1; last && i < graph->dag.lanes; i++)
		last = rk_enqueue(stream, rk_wait_new(lanes[i]->queue.last->serial));
	return last;
}

static CUresult check_launch(const struct rk_instance *instance, struct rk_stream *stream)
{
	if (!instance)
		return CUDA_ERROR_INVALID_VALUE;
	if (stream && stream->capture)
		return rk_spoil_capture(stream, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
	return rk_check_submit(stream);
}

CUresult cuGraphLaunch(CUgraphExec handle, CUstream stream_handle)
{
	struct rk_instance *instance;
	struct rk_stream *stream;
	CUresult result;

	ENTER(NEED_CONTEXT);
	instance = rk_object_find(handle, KIND_GRAPH_EXEC);
	stream = rk_stream_find(stream_handle);
	if ((result = check_launch(instance, stream)))
		return result;
	if (!rk_memory_allows_launch(instance))
		return CUDA_ERROR_INVALID_VALUE;
	if (!(instance->last_serial = queue_graph(instance->graph, stream, instance->last_serial)))
		return CUDA_ERROR_OUT_OF_MEMORY;
	rk_drain_excess();
	return CUDA_SUCCESS;
}

/* There is nothing to upload, but it takes its place among the graph's launches. */
CUresult cuGraphUpload(CUgraphExec handle, CUstream stream_handle)
{
	struct rk_instance *instance;
	struct rk_stream *stream;
	CUresult result;

	ENTER(NEED_CONTEXT);
	instance = rk_object_find(handle, KIND_GRAPH_EXEC);
	stream = rk_stream_find(stream_handle);
	if ((result = check_launch(instance, stream)))
		return result;
	instance->last_serial = rk_enqueue(stream, rk_wait_new(instance->last_serial));
	return instance->last_serial ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}
