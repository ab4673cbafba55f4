/* Changes to an executable graph. They hold from its next launch on. */
#include "cpu/driver/graph.h"

static bool is_flat(const CUDA_MEMCPY3D *copy)
{
	return copy->Height == 1 && copy->Depth == 1;
}

static bool is_like(CUmemorytype old, CUmemorytype new)
{
	if (old == CU_MEMORYTYPE_ARRAY || new == CU_MEMORYTYPE_ARRAY)
		return old == new;
	return old == new || old == CU_MEMORYTYPE_UNIFIED || new == CU_MEMORYTYPE_UNIFIED;
}

static bool keeps_memory_types(const CUDA_MEMCPY3D *old, const CUDA_MEMCPY3D *new)
{
	return is_like(old->srcMemoryType, new->srcMemoryType) &&
	       is_like(old->dstMemoryType, new->dstMemoryType);
}

static bool keeps_rows(const CUDA_MEMSET_NODE_PARAMS *old, const CUDA_MEMSET_NODE_PARAMS *new)
{
	return old->height == new->height &&
	       (old->height == 1 || (old->width == new->width && old->pitch == new->pitch &&
				     old->elementSize == new->elementSize));
}

/* The limits that cuda.h lists for cuGraphExecUpdate. */
static CUgraphExecUpdateResult judge_work(const struct rk_work *old, const struct rk_work *new)
{
	if (old->type == CU_GRAPH_NODE_TYPE_KERNEL &&
	    rk_launch_context(old) != rk_launch_context(new))
		return CU_GRAPH_EXEC_UPDATE_ERROR_UNSUPPORTED_FUNCTION_CHANGE;
	if (old->type == CU_GRAPH_NODE_TYPE_KERNEL &&
	    rk_launch_attributes(old).cooperative != rk_launch_attributes(new).cooperative)
		return CU_GRAPH_EXEC_UPDATE_ERROR_ATTRIBUTES_CHANGED;
	if (old->type == CU_GRAPH_NODE_TYPE_MEMCPY &&
	    !keeps_memory_types(rk_copy_params(old), rk_copy_params(new)))
		return CU_GRAPH_EXEC_UPDATE_ERROR_PARAMETERS_CHANGED;
	if (old->type == CU_GRAPH_NODE_TYPE_MEMSET &&
	    !keeps_rows(rk_fill_params(old), rk_fill_params(new)))
		return CU_GRAPH_EXEC_UPDATE_ERROR_PARAMETERS_CHANGED;
	return CU_GRAPH_EXEC_UPDATE_SUCCESS;
}

/* Nothing is changed until all of an update is known to be possible. */
struct change {
	struct rk_node *node;
	struct rk_work *work;
};

struct update {
	RK_VEC(struct change) changes;
	CUgraphExecUpdateResultInfo info;
};

static void prepare_graph(struct update *update, const struct rk_graph *old,
			  const struct rk_graph *new);

static void prepare_node(struct update *update, struct rk_node *old, const struct rk_node *new)
{
	CUgraphExecUpdateResultInfo *info = &update->info;
	struct rk_work *work;

	if (old->type != new->type) {
		info->result = CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED;
	} else if (old->child) {
		prepare_graph(update, old->child, new->child);
	} else if (old->work && !(info->result = judge_work(old->work, new->work))) {
		work = rk_work_copy(new->work);
		if (!work || !rk_vec_push(&update->changes, (struct change){old, work})) {
			rk_work_free(work);
			info->result = CU_GRAPH_EXEC_UPDATE_ERROR;
		}
	}
	if (info->result && !info->errorNode)
		info->errorNode = new->object.handle;
}

static void prepare_graph(struct update *update, const struct rk_graph *old,
			  const struct rk_graph *new)
{
	size_t *partners = calloc(new->nodes.count + 1, sizeof *partners);
	size_t culprit = RK_NO_NODE;
	int rc = partners ? rk_dag_pair(partners, &culprit, &old->dag, &new->dag) : RK_ENOMEM;

	if (rc < 0)
		update->info.result = rc == RK_EINVALID
					      ? CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED
					      : CU_GRAPH_EXEC_UPDATE_ERROR;
	if (culprit != RK_NO_NODE)
		update->info.errorNode = new->nodes.items[culprit]->object.handle;
	for (size_t i = 0; rc == 0 && !update->info.result && i < new->nodes.count; i++)
		prepare_node(update, old->nodes.items[partners[i]], new->nodes.items[i]);
	free(partners);
}

static CUgraphExecUpdateResultInfo update_graph(const struct rk_graph *old,
						const struct rk_graph *new)
{
	struct update update = {0};

	prepare_graph(&update, old, new);
	RK_EACH(change, &update.changes) {
		rk_work_free(update.info.result ? change->work : change->node->work);
		if (!update.info.result)
			change->node->work = change->work;
	}
	rk_vec_free(&update.changes);
	return update.info;
}

CUresult cuGraphExecUpdate_v2(CUgraphExec handle, CUgraph graph_handle,
			      CUgraphExecUpdateResultInfo *info)
{
	const struct rk_instance *instance;
	const struct rk_graph *graph;

	ENTER(NEED_CONTEXT);
	if (!info)
		return CUDA_ERROR_INVALID_VALUE;
	*info = (CUgraphExecUpdateResultInfo){CU_GRAPH_EXEC_UPDATE_ERROR};
	if (!(instance = rk_object_find(handle, KIND_GRAPH_EXEC)) ||
	    !(graph = rk_object_find(graph_handle, KIND_GRAPH)))
		return CUDA_ERROR_INVALID_VALUE;
	*info = update_graph(instance->graph, graph);
	return info->result ? CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE : CUDA_SUCCESS;
}

CUresult cuGraphExecUpdate(CUgraphExec instance, CUgraph graph, CUgraphNode *culprit,
			   CUgraphExecUpdateResult *outcome)
{
	CUgraphExecUpdateResultInfo info = {CU_GRAPH_EXEC_UPDATE_ERROR};
	CUresult result = cuGraphExecUpdate_v2(instance, graph, &info);

	if (culprit)
		*culprit = info.errorNode;
	if (outcome)
		*outcome = info.result;
	return result;
}

static struct rk_node *find_node(CUgraphExec handle, CUgraphNode original)
{
	const struct rk_instance *instance = rk_object_find(handle, KIND_GRAPH_EXEC);

	return instance ? rk_clone_of(instance->graph, original) : NULL;
}

static CUresult set_child(const struct rk_node *node, CUgraph handle)
{
	const struct rk_graph *child = rk_object_find(handle, KIND_GRAPH);

	if (!node || !node->child || !child || update_graph(node->child, child).result)
		return CUDA_ERROR_INVALID_VALUE;
	return CUDA_SUCCESS;
}

static bool can_replace(const struct rk_work *old, const struct rk_work *new)
{
	if (old->type == CU_GRAPH_NODE_TYPE_MEMCPY &&
	    (!is_flat(rk_copy_params(old)) || !is_flat(rk_copy_params(new))))
		return false;
	return judge_work(old, new) == CU_GRAPH_EXEC_UPDATE_SUCCESS;
}

CUresult rk_set_task_in(CUgraphExec instance, CUgraphNode original, struct rk_task task)
{
	struct rk_work *work;
	struct rk_node *node;
	CUresult result;

	ENTER(NEED_CONTEXT);
	node = find_node(instance, original);
	if (task.type == CU_GRAPH_NODE_TYPE_GRAPH)
		return set_child(node, *(const CUgraph *)task.params);
	if ((result = rk_new_work_for(&work, node, task)))
		return result;
	if (!can_replace(node->work, work)) {
		rk_work_free(work);
		return CUDA_ERROR_INVALID_VALUE;
	}
	rk_work_free(node->work);
	node->work = work;
	return CUDA_SUCCESS;
}

CUresult cuGraphExecKernelNodeSetParams_v2(CUgraphExec instance, CUgraphNode node,
					   const CUDA_KERNEL_NODE_PARAMS_v2 *params)
{
	return rk_set_task_in(instance, node, TASK(KERNEL, params));
}

CUresult cuGraphExecKernelNodeSetParams(CUgraphExec instance, CUgraphNode node,
					const CUDA_KERNEL_NODE_PARAMS_v1 *params)
{
	CUDA_KERNEL_NODE_PARAMS_v2 wide;

	return rk_set_task_in(instance, node, TASK(KERNEL, rk_widen(&wide, params)));
}

CUresult cuGraphExecMemcpyNodeSetParams(CUgraphExec instance, CUgraphNode node,
					const CUDA_MEMCPY3D *params, CUcontext context)
{
	return rk_set_task_in(instance, node, TASK(MEMCPY, params));
}

CUresult cuGraphExecMemsetNodeSetParams(CUgraphExec instance, CUgraphNode node,
					const CUDA_MEMSET_NODE_PARAMS *params, CUcontext context)
{
	return rk_set_task_in(instance, node, TASK(MEMSET, params));
}

CUresult cuGraphExecHostNodeSetParams(CUgraphExec instance, CUgraphNode node,
				      const CUDA_HOST_NODE_PARAMS *params)
{
	return rk_set_task_in(instance, node, TASK(HOST, params));
}

CUresult cuGraphExecChildGraphNodeSetParams(CUgraphExec instance, CUgraphNode node, CUgraph child)
{
	return rk_set_task_in(instance, node, TASK(GRAPH, &child));
}

CUresult cuGraphExecEventRecordNodeSetEvent(CUgraphExec instance, CUgraphNode node, CUevent event)
{
	return rk_set_task_in(instance, node, TASK(EVENT_RECORD, &event));
}

CUresult cuGraphExecEventWaitNodeSetEvent(CUgraphExec instance, CUgraphNode node, CUevent event)
{
	return rk_set_task_in(instance, node, TASK(WAIT_EVENT, &event));
}

static struct rk_node *find_switchable(CUgraphExec instance, CUgraphNode original)
{
	struct rk_node *node = find_node(instance, original);
	bool has_switch = node && (node->type == CU_GRAPH_NODE_TYPE_KERNEL ||
				   node->type == CU_GRAPH_NODE_TYPE_MEMCPY ||
				   node->type == CU_GRAPH_NODE_TYPE_MEMSET);

	return has_switch ? node : NULL;
}

CUresult cuGraphNodeSetEnabled(CUgraphExec instance, CUgraphNode original, unsigned is_enabled)
{
	struct rk_node *node;

	ENTER(NEED_INIT);
	if (!(node = find_switchable(instance, original)))
		return CUDA_ERROR_INVALID_VALUE;
	node->is_disabled = !is_enabled;
	return CUDA_SUCCESS;
}

CUresult cuGraphNodeGetEnabled(CUgraphExec instance, CUgraphNode original, unsigned *is_enabled)
{
	const struct rk_node *node;

	ENTER(NEED_INIT);
	if (!is_enabled || !(node = find_switchable(instance, original)))
		return CUDA_ERROR_INVALID_VALUE;
	*is_enabled = !node->is_disabled;
	return CUDA_SUCCESS;
}
