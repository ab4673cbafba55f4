/* Graphs and their nodes, whatever those do. */
#include "cpu/driver/graph.h"

static void release_graph(struct rk_object *object)
{
	struct rk_graph *graph = (struct rk_graph *)object;

	rk_vec_free(&graph->nodes);
	rk_dag_free(&graph->dag);
}

static void release_node(struct rk_object *object)
{
	rk_work_free(((struct rk_node *)object)->work);
}

struct rk_graph *rk_graph_new(struct rk_object *owner)
{
	return rk_object_new(sizeof(struct rk_graph), KIND_GRAPH, owner, release_graph);
}

struct rk_node *rk_node_in(const struct rk_graph *graph, CUgraphNode handle)
{
	struct rk_node *node = rk_object_find(handle, KIND_NODE);

	return node && node->object.owner == &graph->object ? node : NULL;
}

/* An empty one that needs nothing. */
static struct rk_node *append_node(struct rk_graph *graph)
{
	struct rk_node *node = rk_object_new(sizeof *node, KIND_NODE, &graph->object, release_node);

	if (!node)
		return NULL;
	node->type = CU_GRAPH_NODE_TYPE_EMPTY;
	node->index = graph->nodes.count;
	if (rk_vec_push(&graph->nodes, node) &&
	    rk_vec_push(&graph->dag.nodes, (struct rk_dag_node){0}))
		return node;
	graph->nodes.count = node->index;
	rk_object_destroy(&node->object);
	return NULL;
}

static void remove_node(struct rk_graph *graph, struct rk_node *node)
{
	rk_dag_remove(&graph->dag, node->index);
	rk_vec_remove(&graph->nodes, node->index);
	for (size_t i = node->index; i < graph->nodes.count; i++)
		graph->nodes.items[i]->index = i;
	rk_object_destroy(&node->object);
}

static CUresult link_node(struct rk_graph *graph, const struct rk_node *node,
			  const CUgraphNode *needs, size_t count)
{
	CUresult result = count && !needs ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;

	for (size_t i = 0; !result && i < count; i++)
		result = rk_add_edge(graph, needs[i], node->object.handle);
	return result;
}

static bool is_memory_work(const struct rk_work *work)
{
	return work && (work->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC ||
			work->type == CU_GRAPH_NODE_TYPE_MEM_FREE);
}

CUresult rk_add_node(struct rk_node **out, struct rk_graph *graph, const CUgraphNode *needs,
		     size_t count, struct rk_work *work)
{
	struct rk_node *node = append_node(graph);
	CUresult result;

	if (!node) {
		rk_work_free(work);
		return CUDA_ERROR_OUT_OF_MEMORY;
	}
	node->work = work;
	node->type = work ? work->type : CU_GRAPH_NODE_TYPE_EMPTY;
	if ((result = link_node(graph, node, needs, count)) ||
	    (is_memory_work(work) && (result = rk_admit_memory_work(work, graph)))) {
		remove_node(graph, node);
		return result;
	}
	graph->has_memory_nodes |= is_memory_work(work);
	*out = node;
	return CUDA_SUCCESS;
}

static bool clone_node(struct rk_graph *clone, const struct rk_node *original,
		       const struct rk_dag_node *links)
{
	struct rk_node *node = append_node(clone);

	if (!node)
		return false;
	node->type = original->type;
	node->original = original->object.handle;
	RK_EACH(need, &links->needs)
		if (!rk_vec_push(&clone->dag.nodes.items[node->index].needs, *need))
			return false;
	if (original->child)
		return (node->child = rk_graph_clone(original->child, &node->object));
	return !original->work || (node->work = rk_work_copy(original->work));
}

struct rk_graph *rk_graph_clone(const struct rk_graph *graph, struct rk_object *owner)
{
	struct rk_graph *clone = rk_graph_new(owner);

	for (size_t i = 0; clone && i < graph->nodes.count; i++) {
		if (!clone_node(clone, graph->nodes.items[i], &graph->dag.nodes.items[i])) {
			rk_object_destroy(&clone->object);
			return NULL;
		}
	}
	return clone;
}

struct rk_node *rk_clone_of(const struct rk_graph *clone, CUgraphNode original)
{
	struct rk_node *found = NULL;

	for (size_t i = 0; !found && i < clone->nodes.count; i++) {
		struct rk_node *node = clone->nodes.items[i];

		if (node->original == original)
			found = node;
		else if (node->child)
			found = rk_clone_of(node->child, original);
	}
	return rk_object_find(original, KIND_NODE) ? found : NULL;
}

CUresult cuGraphCreate(CUgraph *out, unsigned flags)
{
	const struct rk_graph *graph;

	ENTER(NEED_INIT);
	if (!out || flags)
		return CUDA_ERROR_INVALID_VALUE;
	if (!(graph = rk_graph_new(NULL)))
		return CUDA_ERROR_OUT_OF_MEMORY;
	*out = graph->object.handle;
	return CUDA_SUCCESS;
}

CUresult cuGraphClone(CUgraph *out, CUgraph handle)
{
	const struct rk_graph *graph;

	ENTER(NEED_INIT);
	if (!out || !(graph = rk_object_find(handle, KIND_GRAPH)))
		return CUDA_ERROR_INVALID_VALUE;
	if (graph->has_memory_nodes)
		return rk_explain(CUDA_ERROR_INVALID_VALUE,
				  "a graph that allocates or frees memory cannot be cloned");
	if (!(graph = rk_graph_clone(graph, NULL)))
		return CUDA_ERROR_OUT_OF_MEMORY;
	*out = graph->object.handle;
	return CUDA_SUCCESS;
}

CUresult cuGraphNodeFindInClone(CUgraphNode *out, CUgraphNode original, CUgraph handle)
{
	const struct rk_graph *clone;
	const struct rk_node *node;

	ENTER(NEED_INIT);
	if (!out || !(clone = rk_object_find(handle, KIND_GRAPH)) ||
	    !(node = rk_clone_of(clone, original)))
		return CUDA_ERROR_INVALID_VALUE;
	*out = node->object.handle;
	return CUDA_SUCCESS;
}

/* A child graph goes only with its node. */
CUresult cuGraphDestroy(CUgraph handle)
{
	struct rk_object *graph;

	ENTER(NEED_INIT);
	if (!(graph = rk_object_find(handle, KIND_GRAPH)) || graph->owner)
		return CUDA_ERROR_INVALID_VALUE;
	rk_object_destroy(graph);
	return CUDA_SUCCESS;
}

CUresult cuGraphDestroyNode(CUgraphNode handle)
{
	struct rk_graph *graph;
	struct rk_node *node;

	ENTER(NEED_INIT);
	if (!(node = rk_object_find(handle, KIND_NODE)))
		return CUDA_ERROR_INVALID_VALUE;
	graph = (struct rk_graph *)node->object.owner;
	if (graph->has_memory_nodes)
		return CUDA_ERROR_INVALID_VALUE;
	remove_node(graph, node);
	return CUDA_SUCCESS;
}

CUresult cuGraphNodeGetType(CUgraphNode handle, CUgraphNodeType *type)
{
	const struct rk_node *node;

	ENTER(NEED_INIT);
	if (!type || !(node = rk_object_find(handle, KIND_NODE)))
		return CUDA_ERROR_INVALID_VALUE;
	*type = node->type;
	return CUDA_SUCCESS;
}
