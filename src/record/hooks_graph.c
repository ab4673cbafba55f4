/* Hooks for the calls that make, change, launch and destroy an executable graph. */
#include "record/graph.h"
#include "record/hook.h"
#include "record/order.h"

#define LOST_CHANGE "rekern could not follow a change to this CUDA graph"

static RK_VEC(struct rk_instance *) instances;
static bool has_device_graphs;
static bool has_user_objects;

struct rk_instance *rk_instance_of(CUgraphExec handle)
{
	RK_EACH(instance, &instances)
		if ((*instance)->handle == handle)
			return *instance;
	return NULL;
}

bool rk_has_device_graphs(void)
{
	return has_device_graphs;
}

static void forget(CUgraphExec handle)
{
	struct rk_instance *instance = rk_instance_of(handle);

	if (!instance)
		return;
	for (size_t i = instances.count; i-- > 0;)
		if (instances.items[i] == instance)
			rk_vec_remove(&instances, i);
	if (instance->keeps_source)
		rk_graph_calls.cuGraphDestroy(instance->source);
	if (instance->last_launch)
		rk_graph_calls.cuEventDestroy_v2(instance->last_launch);
	rk_order_forget_mark(instance);
	rk_graph_free(instance->graph);
	free(instance);
}

/* A capture forbids asking. */
static bool may_be_running(const struct rk_instance *instance)
{
	return has_user_objects && instance && instance->was_issued && instance->last_launch &&
	       (rk_recorder.captures.count || instance->context->may_end ||
		rk_recorder.driver.cuEventQuery(instance->last_launch) == CUDA_ERROR_NOT_READY);
}

/*
 * The driver keeps a graph's user objects until its launches end, but knows only the whole ones. So
 * a call that lets go of those objects must wait for ours. False when they may still be running.
 */
static bool await_launches(CUgraphExec handle)
{
	struct rk_stopwatch watch = {0};

	while (may_be_running(rk_instance_of(handle))) {
		if (rk_recorder.captures.count ||
		    rk_read_stopwatch(&watch) >= rk_recorder.session->patience)
			return false;
		rk_nap();
	}
	return true;
}

static void destroy_retired(void)
{
	for (size_t i = instances.count; has_user_objects && i-- > 0;) {
		CUgraphExec handle = instances.items[i]->handle;

		if (instances.items[i]->is_retired && !may_be_running(instances.items[i])) {
			forget(handle);
			rk_graph_calls.cuGraphExecDestroy(handle);
		}
	}
}

static CUresult destroy(__typeof__(cuGraphExecDestroy) *real, CUgraphExec handle)
{
	if (!await_launches(handle)) {
		rk_instance_of(handle)->is_retired = true;
		return CUDA_SUCCESS;
	}
	forget(handle);
	return RK_FORWARD((handle));
}

static void forget_lanes(struct rk_graph *graph)
{
	memset((void *)graph->lanes, 0, sizeof graph->lanes);
	graph->junction = NULL;
	RK_EACH(node, &graph->nodes) {
		node->done = NULL;
		if (node->child)
			forget_lanes(node->child);
	}
}

void rk_forget_lanes_of(const struct rk_context *context)
{
	RK_EACH(instance, &instances) {
		if ((*instance)->context == context) {
			forget_lanes((*instance)->graph);
			(*instance)->context = NULL;
			(*instance)->last_launch = NULL;
		}
	}
}

static void instantiated(CUgraphExec handle, CUgraph source, unsigned long long flags)
{
	struct rk_instance *instance = calloc(1, sizeof *instance);
	struct rk_graph *graph = rk_read_graph(source);

	forget(handle);
	has_device_graphs |= (flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH) != 0;
	if (instance && graph && rk_vec_push(&instances, instance)) {
		*instance = (struct rk_instance){handle, source, .graph = graph};
		return;
	}
	rk_graph_free(graph);
	free(instance);
	rk_give_up("out of memory");
}

/* Muting an executable graph takes the handles of its source's nodes. */
static bool keep_if_needed(CUgraph source)
{
	RK_EACH(each, &instances) {
		struct rk_instance *instance = *each;

		if (instance->source != source || instance->keeps_source)
			continue;
		instance->keeps_source = !rk_is_timing() && rk_allocates(instance->graph) &&
					 !rk_memory_obstacle(instance->graph);
		if (instance->keeps_source)
			return true;
		instance->source = NULL;
	}
	return false;
}

static void updated(CUgraphExec handle, CUgraph graph)
{
	if (rk_instance_of(handle))
		rk_update_graph(rk_instance_of(handle)->graph, graph);
}

struct place {
	struct rk_graph *graph;
	struct rk_node *node;
};

static struct place find_in(struct rk_graph *graph, CUgraphNode original)
{
	RK_EACH(node, &graph->nodes) {
		struct place inner =
			node->child ? find_in(node->child, original) : (struct place){0};

		if (node->original == original)
			return (struct place){graph, node};
		if (inner.node)
			return inner;
	}
	return (struct place){0};
}

/* For a change that the driver has accepted. A node that we lack makes the graph a gap. */
static struct place find(CUgraphExec handle, CUgraphNode original)
{
	struct rk_instance *instance = rk_instance_of(handle);
	struct place place = instance ? find_in(instance->graph, original) : (struct place){0};

	if (instance && !place.node)
		instance->graph->obstacle = LOST_CHANGE;
	return place;
}

/* `params` is a kernel's, a CUgraph, or the member of union rk_task for the node's type. */
static void set_task(CUgraphExec handle, CUgraphNode original, const void *params, size_t size)
{
	struct place place = find(handle, original);
	CUDA_KERNEL_NODE_PARAMS_v2 kernel = {0};

	if (!place.node)
		return;
	if (place.node->type == CU_GRAPH_NODE_TYPE_KERNEL)
		rk_set_kernel(place.graph, place.node,
			      *(CUDA_KERNEL_NODE_PARAMS_v2 *)memcpy(&kernel, params,
								    RK_MIN(size, sizeof kernel)));
	else if (place.node->child)
		rk_update_graph(place.node->child, *(const CUgraph *)params);
	else
		memcpy(&place.node->task, params, size);
}

#if CUDA_VERSION >= 12020
/* Each member of the union starts like the parameters of the older call, except for a copy's. */
static void set_any_task(CUgraphExec handle, CUgraphNode original, const CUgraphNodeParams *params)
{
	if (params->type == CU_GRAPH_NODE_TYPE_MEMCPY)
		set_task(handle, original, &params->memcpy.copyParams, sizeof(CUDA_MEMCPY3D));
	else if (params->type <= CU_GRAPH_NODE_TYPE_EVENT_RECORD)
		set_task(handle, original, &params->kernel, sizeof params->kernel);
	else
		find(handle, NULL);
}
#else
static void set_any_task(CUgraphExec handle, CUgraphNode original, const CUgraphNodeParams *params)
{
	find(handle, NULL);
}
#endif

static void set_enabled(CUgraphExec handle, CUgraphNode original, bool is_enabled)
{
	struct place place = find(handle, original);

	if (place.node)
		place.node->is_disabled = !is_enabled;
}

/* For a call that gives an executable graph the nodes, and so the user objects, of another. */
#define REPLACES(name, params, args, statement)                      \
	RK_HOOK_AS(                                                  \
		name, false, params, args, await_launches(instance); \
		if (!(result = RK_FORWARD(args))) { statement; })
#define INSTANTIATES_WITH_LOG(name)                                                                \
	RK_AFTER(                                                                                  \
		name,                                                                              \
		(CUgraphExec * out, CUgraph graph, CUgraphNode * culprit, char *log, size_t size), \
		(out, graph, culprit, log, size), instantiated(*out, graph, 0))
#define SETS_PARAMS(name, Params)                                                      \
	RK_AFTER(name, (CUgraphExec instance, CUgraphNode node, const Params *params), \
		 (instance, node, params), set_task(instance, node, params, sizeof *params))
#define SETS_PARAMS_IN_CONTEXT(name, Params)                                                       \
	RK_AFTER(                                                                                  \
		name,                                                                              \
		(CUgraphExec instance, CUgraphNode node, const Params *params, CUcontext context), \
		(instance, node, params, context),                                                 \
		set_task(instance, node, params, sizeof *params))
#define SETS_HANDLE(name, Handle)                                               \
	RK_AFTER(name, (CUgraphExec instance, CUgraphNode node, Handle handle), \
		 (instance, node, handle),                                      \
		 set_task(instance, node, (const void *)&handle, sizeof(Handle)))

INSTANTIATES_WITH_LOG(cuGraphInstantiate)
INSTANTIATES_WITH_LOG(cuGraphInstantiate_v2)
SETS_PARAMS(cuGraphExecKernelNodeSetParams, CUDA_KERNEL_NODE_PARAMS_v1)
SETS_PARAMS(cuGraphExecKernelNodeSetParams_v2, CUDA_KERNEL_NODE_PARAMS_v2)
SETS_PARAMS(cuGraphExecHostNodeSetParams, CUDA_HOST_NODE_PARAMS)
SETS_PARAMS_IN_CONTEXT(cuGraphExecMemcpyNodeSetParams, CUDA_MEMCPY3D)
SETS_PARAMS_IN_CONTEXT(cuGraphExecMemsetNodeSetParams, CUDA_MEMSET_NODE_PARAMS)
SETS_HANDLE(cuGraphExecEventRecordNodeSetEvent, CUevent)
SETS_HANDLE(cuGraphExecEventWaitNodeSetEvent, CUevent)

/* clang-format off */
RK_AFTER(cuGraphInstantiateWithFlags, (CUgraphExec *out, CUgraph graph, unsigned long long flags),
	 (out, graph, flags), instantiated(*out, graph, flags))
RK_AFTER_BOTH(cuGraphInstantiateWithParams, ptsz,
	      (CUgraphExec *out, CUgraph graph, CUDA_GRAPH_INSTANTIATE_PARAMS *params),
	      (out, graph, params), instantiated(*out, graph, params->flags))

REPLACES(cuGraphExecChildGraphNodeSetParams, (CUgraphExec instance, CUgraphNode node, CUgraph child),
	 (instance, node, child), set_task(instance, node, (const void *)&child, sizeof(CUgraph)))
REPLACES(cuGraphExecUpdate,
	 (CUgraphExec instance, CUgraph graph, CUgraphNode *culprit, CUgraphExecUpdateResult *outcome),
	 (instance, graph, culprit, outcome), updated(instance, graph))
REPLACES(cuGraphExecUpdate_v2, (CUgraphExec instance, CUgraph graph, CUgraphExecUpdateResultInfo *info),
	 (instance, graph, info), updated(instance, graph))
REPLACES(cuGraphExecNodeSetParams, (CUgraphExec instance, CUgraphNode node, CUgraphNodeParams *params),
	 (instance, node, params), set_any_task(instance, node, params))
RK_AFTER(cuGraphNodeSetEnabled, (CUgraphExec instance, CUgraphNode node, unsigned is_enabled),
	 (instance, node, is_enabled), set_enabled(instance, node, is_enabled))

RK_HOOK_BOTH(cuGraphLaunch, ptsz, (CUgraphExec instance, CUstream stream), (instance, stream),
	     destroy_retired(); result = rk_launch_graph(real, instance, stream))

RK_BEFORE(cuGraphRetainUserObject, (CUgraph graph, CUuserObject object, unsigned count, unsigned flags),
	  (graph, object, count, flags), has_user_objects = true)
RK_HOOK_AS(cuGraphExecDestroy, false, (CUgraphExec instance), (instance),
	   destroy_retired(); result = destroy(real, instance))
RK_HOOK_AS(cuGraphDestroy, false, (CUgraph graph), (graph),
	   result = graph && keep_if_needed(graph) ? CUDA_SUCCESS : RK_FORWARD((graph)))
/* clang-format on */
