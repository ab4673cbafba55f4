/*
 * The memory that a graph allocates. Only a launch of the graph itself puts pages at its addresses.
 * For memory that outlives the launch, the graph is therefore launched with all its work turned
 * off. Memory that the graph also frees would be gone again by then. Nor can other memory stand for
 * it, since a kernel may come by its address in any way. Such a graph is a gap.
 */
#include "record/graph.h"

static const struct rk_graph_calls *const calls = &rk_graph_calls;

static bool has_node(const struct rk_graph *graph, CUgraphNodeType type)
{
	RK_EACH(node, &graph->nodes)
		if (node->type == type)
			return true;
	return false;
}

bool rk_allocates(const struct rk_graph *graph)
{
	return has_node(graph, CU_GRAPH_NODE_TYPE_MEM_ALLOC);
}

const char *rk_memory_obstacle(const struct rk_graph *graph)
{
	if (!rk_allocates(graph) || !has_node(graph, CU_GRAPH_NODE_TYPE_MEM_FREE))
		return NULL;
	return "this CUDA graph both allocates and frees memory";
}

static void do_nothing(void *unused)
{
}

/* Recording and waiting for an event twice does no harm. */
static bool set_muted(const struct rk_instance *instance, const struct rk_node *node, bool muted)
{
	static const CUDA_HOST_NODE_PARAMS idle = {do_nothing};

	switch (node->type) {
	case CU_GRAPH_NODE_TYPE_KERNEL:
	case CU_GRAPH_NODE_TYPE_MEMCPY:
	case CU_GRAPH_NODE_TYPE_MEMSET:
		return rk_recorder.driver.version >= 11060 &&
		       !calls->cuGraphNodeSetEnabled(instance->handle, node->original,
						     !muted && !node->is_disabled);
	case CU_GRAPH_NODE_TYPE_HOST:
		return !calls->cuGraphExecHostNodeSetParams(instance->handle, node->original,
							    muted ? &idle : &node->task.host);
	default:
		return !node->child;
	}
}

bool rk_launch_muted(CUresult *result, const struct rk_instance *instance, CUstream stream)
{
	const struct rk_graph *graph = instance->graph;
	size_t muted = 0;

	while (muted < graph->nodes.count && set_muted(instance, &graph->nodes.items[muted], true))
		muted++;
	if (muted == graph->nodes.count)
		*result = RK_MAKING_ROOM(calls->cuGraphLaunch(instance->handle, stream));
	for (size_t i = 0; i < muted; i++)
		set_muted(instance, &graph->nodes.items[i], false);
	return muted == graph->nodes.count;
}

CUresult rk_issue_memory_node(const struct rk_node *node, CUstream stream)
{
	struct rk_range memory = node->task.memory;

	if (node->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC) {
		rk_add_allocation(RK_BUFFER_DEVICE, memory.start, memory.size, NULL, "");
		return CUDA_SUCCESS;
	}
	rk_remove_allocation(memory.start);
	return RK_OUTSIDE(calls->cuMemFreeAsync(memory.start, stream));
}
