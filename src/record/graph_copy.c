/* Reads a graph through the driver's queries. The program may change or destroy it afterwards. */
#include "record/graph.h"

#include "record/order.h"

#include <dlfcn.h>

/* Toolkits before 12.4 lack the name. */
#define DEVICE_UPDATABLE_NODE ((CUkernelNodeAttrID)13)

#define UNREADABLE "the driver did not describe all nodes of this CUDA graph"

struct rk_graph_calls rk_graph_calls;

static const struct rk_graph_calls *const calls = &rk_graph_calls;

void rk_load_graph_calls(void)
{
#define LOOK_UP(name) rk_graph_calls.name = dlsym(rk_recorder.driver.library, #name);
	RK_GRAPH_CALLS(LOOK_UP)
}

static bool driver_has(int version)
{
	return rk_recorder.driver.version >= version;
}

/* The first version of the struct is the start of the second. */
static CUresult get_kernel_params(CUDA_KERNEL_NODE_PARAMS_v2 *params, CUgraphNode node)
{
	*params = (CUDA_KERNEL_NODE_PARAMS_v2){0};
	return driver_has(12000) ? calls->cuGraphKernelNodeGetParams_v2(node, params)
				 : calls->cuGraphKernelNodeGetParams(
					   node, (CUDA_KERNEL_NODE_PARAMS_v1 *)params);
}

/* Only the driver knows the sizes of the parameters without reading the code. */
static CUresult hold_params(CUgraphNode *holder, struct rk_graph *graph,
			    const CUDA_KERNEL_NODE_PARAMS_v2 *params)
{
	CUresult result = graph->holders ? CUDA_SUCCESS : calls->cuGraphCreate(&graph->holders, 0);

	if (result)
		return result;
	if (driver_has(12000))
		return calls->cuGraphAddKernelNode_v2(holder, graph->holders, NULL, 0, params);
	return calls->cuGraphAddKernelNode(holder, graph->holders, NULL, 0,
					   (const CUDA_KERNEL_NODE_PARAMS_v1 *)params);
}

void rk_set_kernel(struct rk_graph *graph, struct rk_node *node, CUDA_KERNEL_NODE_PARAMS_v2 params)
{
	struct rk_kernel_task *kernel = &node->task.kernel;
	const struct rk_function *function;
	CUgraphNode holder;

	if (hold_params(&holder, graph, &params)) {
		graph->obstacle = UNREADABLE;
		return;
	}
	if (kernel->holder)
		calls->cuGraphDestroyNode(kernel->holder);
	kernel->holder = holder;
	kernel->function = params.func ? params.func : (CUfunction)params.kern;
	memcpy(kernel->shape.grid, &params.gridDimX, sizeof kernel->shape.grid);
	memcpy(kernel->shape.block, &params.blockDimX, sizeof kernel->shape.block);
	kernel->shape.shared = params.sharedMemBytes;
	function = rk_function_of(kernel->function);
	kernel->shape.shared_opt_in = function ? function->shared_opt_in : 0;
}

CUresult rk_kernel_call(struct rk_launch_call *call, const struct rk_kernel_task *kernel)
{
	CUDA_KERNEL_NODE_PARAMS_v2 held;
	CUresult result = get_kernel_params(&held, kernel->holder);

	*call = (struct rk_launch_call){kernel->function, kernel->shape,
					.params = held.kernelParams,
					.extra = held.kernelParams ? NULL : held.extra};
	return result;
}

/* Zeros where the driver does not know the attribute. */
static CUkernelNodeAttrValue attribute_of(CUgraphNode node, CUkernelNodeAttrID id, int since)
{
	CUkernelNodeAttrValue value = {0};

	if (driver_has(since) && calls->cuGraphKernelNodeGetAttribute(node, id, &value))
		return (CUkernelNodeAttrValue){0};
	return value;
}

static CUresult read_kernel(struct rk_graph *graph, struct rk_node *node)
{
	struct rk_launch *shape = &node->task.kernel.shape;
	CUDA_KERNEL_NODE_PARAMS_v2 params;
	CUresult result = get_kernel_params(&params, node->original);
	CUkernelNodeAttrValue value;

	if (result)
		return result;
	/* The driver may give both handles, of which the program has seen only one. */
	if (params.kern && rk_function_of(params.kern))
		params.func = NULL;
	node->task.kernel.context = params.ctx;
	rk_set_kernel(graph, node, params);
	shape->cooperative =
		attribute_of(node->original, CU_LAUNCH_ATTRIBUTE_COOPERATIVE, 11000).cooperative;
	value = attribute_of(node->original, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, 11080);
	memcpy(shape->cluster, &value.clusterDim, sizeof shape->cluster);
	if (attribute_of(node->original, DEVICE_UPDATABLE_NODE, 12040).pad[0])
		graph->obstacle = "kernels can change a node of this CUDA graph";
	return CUDA_SUCCESS;
}

static CUresult read_child(struct rk_graph *graph, struct rk_node *node)
{
	CUgraph child;
	CUresult result = calls->cuGraphChildGraphNodeGetGraph(node->original, &child);

	if (result || !(node->child = rk_read_graph(child)))
		return result ? result : CUDA_ERROR_OUT_OF_MEMORY;
	RK_EACH(inner, &node->child->nodes)
		if (inner->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC ||
		    inner->type == CU_GRAPH_NODE_TYPE_MEM_FREE)
			graph->obstacle = "a child of this CUDA graph allocates or frees memory";
	return CUDA_SUCCESS;
}

static CUresult read_memory(struct rk_node *node)
{
	CUDA_MEM_ALLOC_NODE_PARAMS params = {0};
	CUresult result =
		node->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC
			? calls->cuGraphMemAllocNodeGetParams(node->original, &params)
			: calls->cuGraphMemFreeNodeGetParams(node->original, &params.dptr);

	node->task.memory = (struct rk_range){params.dptr, params.bytesize};
	return result;
}

static CUresult read_task(struct rk_graph *graph, struct rk_node *node)
{
	switch (node->type) {
	case CU_GRAPH_NODE_TYPE_KERNEL:
		return read_kernel(graph, node);
	case CU_GRAPH_NODE_TYPE_MEMCPY:
		return calls->cuGraphMemcpyNodeGetParams(node->original, &node->task.copy);
	case CU_GRAPH_NODE_TYPE_MEMSET:
		return calls->cuGraphMemsetNodeGetParams(node->original, &node->task.fill);
	case CU_GRAPH_NODE_TYPE_HOST:
		return calls->cuGraphHostNodeGetParams(node->original, &node->task.host);
	case CU_GRAPH_NODE_TYPE_GRAPH:
		return read_child(graph, node);
	case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
		return calls->cuGraphEventWaitNodeGetEvent(node->original, &node->task.event);
	case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
		return calls->cuGraphEventRecordNodeGetEvent(node->original, &node->task.event);
	case CU_GRAPH_NODE_TYPE_MEM_ALLOC:
	case CU_GRAPH_NODE_TYPE_MEM_FREE:
		return read_memory(node);
	case CU_GRAPH_NODE_TYPE_EMPTY:
		return CUDA_SUCCESS;
	default:
		graph->obstacle = "this CUDA graph has a conditional node, a semaphore, or a node "
				  "that waits for or writes a value";
		return CUDA_SUCCESS;
	}
}

/* An edge of a special kind lets a node start early. Starting it late is always right. */
static CUresult get_needs(CUgraphNode node, CUgraphNode *needs, void *data, size_t *count)
{
	return driver_has(12030) ? calls->cuGraphNodeGetDependencies_v2(node, needs, data, count)
				 : calls->cuGraphNodeGetDependencies(node, needs, count);
}

/* `places` has the index of each node, plus one. */
static bool read_edges(struct rk_dag_node *links, CUgraphNode node, const struct rk_map *places)
{
	size_t count = 0;
	bool ok = get_needs(node, NULL, NULL, &count) == CUDA_SUCCESS;
	CUgraphNode *needs = calloc(count + 1, sizeof(CUgraphNode));
	void *data = calloc(count + 1, RK_EDGE_DATA_SIZE);

	ok = ok && needs && data &&
	     (!count || get_needs(node, needs, data, &count) == CUDA_SUCCESS);
	for (size_t i = 0; ok && i < count; i++) {
		uint64_t place = rk_map_get(places, rk_key(0, (uintptr_t)needs[i]));

		ok = place && rk_vec_push(&links->needs, place - 1);
	}
	free((void *)needs);
	free(data);
	return ok;
}

static bool read_nodes(struct rk_graph *graph, const CUgraphNode *handles, size_t count)
{
	struct rk_map places = {0};
	bool ok = true;

	for (size_t i = 0; ok && i < count; i++)
		ok = rk_vec_push(&graph->nodes,
				 (struct rk_node){CU_GRAPH_NODE_TYPE_EMPTY, handles[i]}) &&
		     rk_vec_push(&graph->dag.nodes, (struct rk_dag_node){0}) &&
		     rk_map_put(&places, rk_key(0, (uintptr_t)handles[i]), i + 1);
	for (size_t i = 0; ok && i < count; i++) {
		struct rk_node *node = &graph->nodes.items[i];

		memset(&node->task, 0, sizeof node->task);
		ok = !calls->cuGraphNodeGetType(handles[i], &node->type) &&
		     !read_task(graph, node) &&
		     read_edges(&graph->dag.nodes.items[i], handles[i], &places);
	}
	rk_map_free(&places);
	return ok && rk_dag_plan(&graph->dag) == 0;
}

struct rk_graph *rk_read_graph(CUgraph handle)
{
	struct rk_graph *graph = calloc(1, sizeof *graph);
	CUgraphNode *handles = NULL;
	size_t count = 0;

	if (!graph)
		return NULL;
	if (calls->cuGraphGetNodes(handle, NULL, &count) ||
	    !(handles = calloc(count + 1, sizeof(CUgraphNode))) ||
	    (count && calls->cuGraphGetNodes(handle, handles, &count)) ||
	    !read_nodes(graph, handles, count))
		graph->obstacle = UNREADABLE;
	free((void *)handles);
	return graph;
}

static void destroy_event(CUevent event)
{
	if (!event)
		return;
	rk_order_forget_mark(event);
	calls->cuEventDestroy_v2(event);
}

static void destroy_lane(CUstream lane)
{
	if (!lane)
		return;
	rk_order_forget_stream(lane);
	calls->cuStreamDestroy_v2(lane);
}

void rk_graph_free(struct rk_graph *graph)
{
	if (!graph)
		return;
	RK_EACH(node, &graph->nodes) {
		rk_graph_free(node->child);
		destroy_event(node->done);
	}
	for (int i = 1; i < RK_MAX_LANES; i++)
		destroy_lane(graph->lanes[i]);
	destroy_event(graph->junction);
	if (graph->holders)
		calls->cuGraphDestroy(graph->holders);
	rk_vec_free(&graph->nodes);
	rk_dag_free(&graph->dag);
	free(graph);
}

/* The nodes keep their names and their switches. `new` is left with the old parameters. */
static void take_tasks(struct rk_graph *graph, struct rk_graph *new)
{
	size_t *partners = calloc(new->nodes.count + 1, sizeof *partners);
	CUgraph old_holders = graph->holders;
	bool ok =
		partners && !new->obstacle &&
		!graph->obstacle &&rk_dag_pair(partners, &(size_t){0}, &graph->dag, &new->dag) == 0;

	for (size_t i = 0; ok && i < new->nodes.count; i++)
		ok = graph->nodes.items[partners[i]].type == new->nodes.items[i].type;
	for (size_t i = 0; ok && i < new->nodes.count; i++) {
		struct rk_node *node = &graph->nodes.items[partners[i]];

		node->task = new->nodes.items[i].task;
		if (node->child)
			take_tasks(node->child, new->nodes.items[i].child);
	}
	if (ok) {
		graph->holders = new->holders;
		new->holders = old_holders;
	} else if (!graph->obstacle) {
		graph->obstacle = "rekern could not follow an update of this CUDA graph";
	}
	free(partners);
}

void rk_update_graph(struct rk_graph *graph, CUgraph handle)
{
	struct rk_graph *new = rk_read_graph(handle);

	if (new)
		take_tasks(graph, new);
	else
		rk_give_up("out of memory");
	rk_graph_free(new);
}
