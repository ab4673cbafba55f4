/* The edges of a graph, and the calls that list nodes. */
#include "cpu/driver/graph.h"

#define EDGE_DATA_SIZE 8

/* An answer that is a list. With no array, the caller wants only its length. */
struct listing {
	CUgraphNode *nodes;
	size_t room;
	size_t count;
};

static void list(struct listing *listing, const struct rk_node *node)
{
	if (listing->nodes && listing->count < listing->room)
		listing->nodes[listing->count] = node->object.handle;
	listing->count++;
}

/* Every edge is of the default kind, whose data is zeros. */
static CUresult finish(const struct listing *listing, CUgraphEdgeData *data, size_t *count)
{
	if (data && !listing->nodes)
		return CUDA_ERROR_INVALID_VALUE;
	if (data)
		memset(data, 0, listing->room * EDGE_DATA_SIZE);
	for (size_t i = listing->count; listing->nodes && i < listing->room; i++)
		listing->nodes[i] = NULL;
	*count = listing->nodes ? RK_MIN(listing->count, listing->room) : listing->count;
	return CUDA_SUCCESS;
}

static struct listing start(CUgraphNode *nodes, const size_t *count)
{
	return (struct listing){nodes, nodes && count ? *count : 0};
}

static CUresult list_nodes(CUgraph handle, CUgraphNode *nodes, size_t *count, bool only_roots)
{
	struct listing listing = start(nodes, count);
	const struct rk_graph *graph;

	ENTER(NEED_INIT);
	if (!count || !(graph = rk_object_find(handle, KIND_GRAPH)))
		return CUDA_ERROR_INVALID_VALUE;
	for (size_t i = 0; i < graph->nodes.count; i++)
		if (!only_roots || !graph->dag.nodes.items[i].needs.count)
			list(&listing, graph->nodes.items[i]);
	return finish(&listing, NULL, count);
}

CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode *nodes, size_t *count)
{
	return list_nodes(graph, nodes, count, false);
}

CUresult cuGraphGetRootNodes(CUgraph graph, CUgraphNode *nodes, size_t *count)
{
	return list_nodes(graph, nodes, count, true);
}

CUresult cuGraphGetEdges_v2(CUgraph handle, CUgraphNode *from, CUgraphNode *to,
			    CUgraphEdgeData *data, size_t *count)
{
	struct listing tails = start(from, count);
	struct listing heads = start(to, count);
	const struct rk_graph *graph;

	ENTER(NEED_INIT);
	if (!count || !from != !to || !(graph = rk_object_find(handle, KIND_GRAPH)))
		return CUDA_ERROR_INVALID_VALUE;
	for (size_t i = 0; i < graph->nodes.count; i++) {
		RK_EACH(need, &graph->dag.nodes.items[i].needs) {
			list(&tails, graph->nodes.items[*need]);
			list(&heads, graph->nodes.items[i]);
		}
	}
	finish(&tails, NULL, count);
	return finish(&heads, data, count);
}

CUresult cuGraphNodeGetDependencies_v2(CUgraphNode handle, CUgraphNode *nodes,
				       CUgraphEdgeData *data, size_t *count)
{
	struct listing listing = start(nodes, count);
	const struct rk_graph *graph;
	const struct rk_node *node;

	ENTER(NEED_INIT);
	if (!count || !(node = rk_object_find(handle, KIND_NODE)))
		return CUDA_ERROR_INVALID_VALUE;
	graph = (struct rk_graph *)node->object.owner;
	RK_EACH(need, &graph->dag.nodes.items[node->index].needs)
		list(&listing, graph->nodes.items[*need]);
	return finish(&listing, data, count);
}

/* Where `from` is among the needs of `to`, or RK_NO_NODE. */
static size_t find_edge(const struct rk_graph *graph, size_t from, size_t to)
{
	const struct rk_dag_node *links = &graph->dag.nodes.items[to];

	for (size_t i = 0; i < links->needs.count; i++)
		if (links->needs.items[i] == from)
			return i;
	return RK_NO_NODE;
}

CUresult cuGraphNodeGetDependentNodes_v2(CUgraphNode handle, CUgraphNode *nodes,
					 CUgraphEdgeData *data, size_t *count)
{
	struct listing listing = start(nodes, count);
	const struct rk_graph *graph;
	const struct rk_node *node;

	ENTER(NEED_INIT);
	if (!count || !(node = rk_object_find(handle, KIND_NODE)))
		return CUDA_ERROR_INVALID_VALUE;
	graph = (struct rk_graph *)node->object.owner;
	for (size_t i = 0; i < graph->nodes.count; i++)
		if (find_edge(graph, node->index, i) != RK_NO_NODE)
			list(&listing, graph->nodes.items[i]);
	return finish(&listing, data, count);
}

CUresult rk_check_edges(const CUgraphEdgeData *data, size_t count)
{
	for (size_t i = 0; data && i < count; i++)
		if (rk_load((const uint8_t *)data + i * EDGE_DATA_SIZE, EDGE_DATA_SIZE))
			return rk_explain(CUDA_ERROR_NOT_SUPPORTED,
					  "the CPU device lacks programmatic edges in graphs");
	return CUDA_SUCCESS;
}

CUresult rk_add_edge(struct rk_graph *graph, CUgraphNode from_handle, CUgraphNode to_handle)
{
	const struct rk_node *from = rk_node_in(graph, from_handle);
	const struct rk_node *to = rk_node_in(graph, to_handle);

	if (!from || !to || from == to || find_edge(graph, from->index, to->index) != RK_NO_NODE)
		return CUDA_ERROR_INVALID_VALUE;
	return rk_vec_push(&graph->dag.nodes.items[to->index].needs, from->index)
		       ? CUDA_SUCCESS
		       : CUDA_ERROR_OUT_OF_MEMORY;
}

static CUresult remove_edge(struct rk_graph *graph, CUgraphNode from_handle, CUgraphNode to_handle)
{
	const struct rk_node *from = rk_node_in(graph, from_handle);
	const struct rk_node *to = rk_node_in(graph, to_handle);
	size_t place = from && to ? find_edge(graph, from->index, to->index) : RK_NO_NODE;

	if (place == RK_NO_NODE || graph->has_memory_nodes)
		return CUDA_ERROR_INVALID_VALUE;
	rk_vec_remove(&graph->dag.nodes.items[to->index].needs, place);
	return CUDA_SUCCESS;
}

static CUresult change_edges(__typeof__(rk_add_edge) *change, CUgraph handle,
			     const CUgraphNode *from, const CUgraphNode *to,
			     const CUgraphEdgeData *data, size_t count)
{
	struct rk_graph *graph;
	CUresult result;

	ENTER(NEED_INIT);
	if (!(graph = rk_object_find(handle, KIND_GRAPH)) || (count && (!from || !to)))
		return CUDA_ERROR_INVALID_VALUE;
	result = rk_check_edges(data, count);
	for (size_t i = 0; !result && i < count; i++)
		result = change(graph, from[i], to[i]);
	return result;
}

CUresult cuGraphAddDependencies_v2(CUgraph graph, const CUgraphNode *from, const CUgraphNode *to,
				   const CUgraphEdgeData *data, size_t count)
{
	return change_edges(rk_add_edge, graph, from, to, data, count);
}

CUresult cuGraphRemoveDependencies_v2(CUgraph graph, const CUgraphNode *from, const CUgraphNode *to,
				      const CUgraphEdgeData *data, size_t count)
{
	return change_edges(remove_edge, graph, from, to, data, count);
}

/* Before CUDA 12.3, edges had no data. */

CUresult cuGraphGetEdges(CUgraph graph, CUgraphNode *from, CUgraphNode *to, size_t *count)
{
	return cuGraphGetEdges_v2(graph, from, to, NULL, count);
}

CUresult cuGraphNodeGetDependencies(CUgraphNode node, CUgraphNode *nodes, size_t *count)
{
	return cuGraphNodeGetDependencies_v2(node, nodes, NULL, count);
}

CUresult cuGraphNodeGetDependentNodes(CUgraphNode node, CUgraphNode *nodes, size_t *count)
{
	return cuGraphNodeGetDependentNodes_v2(node, nodes, NULL, count);
}

CUresult cuGraphAddDependencies(CUgraph graph, const CUgraphNode *from, const CUgraphNode *to,
				size_t count)
{
	return change_edges(rk_add_edge, graph, from, to, NULL, count);
}

CUresult cuGraphRemoveDependencies(CUgraph graph, const CUgraphNode *from, const CUgraphNode *to,
				   size_t count)
{
	return change_edges(remove_edge, graph, from, to, NULL, count);
}
