/* Adds nodes of each type, and gets and sets what they do. */
#include "cpu/driver/graph.h"

static CUresult new_work(struct rk_work **out, struct rk_task task)
{
	if (!task.params)
		return task.type == CU_GRAPH_NODE_TYPE_EMPTY ? CUDA_SUCCESS
							     : CUDA_ERROR_INVALID_VALUE;
	switch (task.type) {
	case CU_GRAPH_NODE_TYPE_KERNEL:
		return rk_launch_new(out, task.params);
	case CU_GRAPH_NODE_TYPE_MEMCPY:
		return rk_copy_new(out, task.params);
	case CU_GRAPH_NODE_TYPE_MEMSET:
		return rk_fill_new(out, task.params);
	case CU_GRAPH_NODE_TYPE_HOST:
		return rk_host_call_new(out, task.params);
	case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
	case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
		return rk_mark_new(out, task.type, *(const CUevent *)task.params);
	case CU_GRAPH_NODE_TYPE_MEM_ALLOC:
		return rk_alloc_new(out, task.params);
	case CU_GRAPH_NODE_TYPE_MEM_FREE:
		return rk_free_new(out, *(const CUdeviceptr *)task.params);
	default:
		return rk_explain(CUDA_ERROR_NOT_SUPPORTED,
				  "the CPU device lacks conditional nodes, semaphore nodes and "
				  "batches of memory operations");
	}
}

/* NULL unless it is a graph that can be a child. */
static const struct rk_graph *child_in(struct rk_task task)
{
	const struct rk_graph *child = rk_object_find(*(const CUgraph *)task.params, KIND_GRAPH);

	return child && !child->has_memory_nodes ? child : NULL;
}

static CUresult add_child(struct rk_node **node, struct rk_graph *graph, const CUgraphNode *needs,
			  size_t count, const struct rk_graph *child)
{
	CUresult result;

	if (!child || child == graph)
		return CUDA_ERROR_INVALID_VALUE;
	if ((result = rk_add_node(node, graph, needs, count, NULL)))
		return result;
	if (!((*node)->child = rk_graph_clone(child, &(*node)->object)))
		return CUDA_ERROR_OUT_OF_MEMORY;
	(*node)->type = CU_GRAPH_NODE_TYPE_GRAPH;
	return CUDA_SUCCESS;
}

CUresult rk_add_task(CUgraphNode *out, CUgraph handle, const CUgraphNode *needs, size_t count,
		     struct rk_task task)
{
	struct rk_work *work = NULL;
	struct rk_graph *graph;
	struct rk_node *node;
	CUresult result;

	ENTER(NEED_CONTEXT);
	if (!out || !(graph = rk_object_find(handle, KIND_GRAPH)))
		return CUDA_ERROR_INVALID_VALUE;
	if (task.type == CU_GRAPH_NODE_TYPE_GRAPH)
		result = add_child(&node, graph, needs, count, child_in(task));
	else if (!(result = new_work(&work, task)))
		result = rk_add_node(&node, graph, needs, count, work);
	if (!result)
		*out = node->object.handle;
	return result;
}

CUresult rk_new_work_for(struct rk_work **out, const struct rk_node *node, struct rk_task task)
{
	CUresult result;

	if (!node || node->type != task.type || !node->work ||
	    task.type == CU_GRAPH_NODE_TYPE_MEM_ALLOC || task.type == CU_GRAPH_NODE_TYPE_MEM_FREE)
		return CUDA_ERROR_INVALID_VALUE;
	if ((result = new_work(out, task)) || task.type != CU_GRAPH_NODE_TYPE_KERNEL)
		return result;
	if ((result = rk_launch_set_attributes(*out, rk_launch_attributes(node->work))))
		rk_work_free(*out);
	return result;
}

CUresult rk_set_task(CUgraphNode handle, struct rk_task task)
{
	struct rk_work *work;
	struct rk_node *node;
	CUresult result;

	ENTER(NEED_CONTEXT);
	node = rk_object_find(handle, KIND_NODE);
	if ((result = rk_new_work_for(&work, node, task)))
		return result;
	rk_work_free(node->work);
	node->work = work;
	return CUDA_SUCCESS;
}

static CUresult describe(void *out, const struct rk_node *node)
{
	switch (node->type) {
	case CU_GRAPH_NODE_TYPE_KERNEL:
		return rk_launch_params(out, node->work);
	case CU_GRAPH_NODE_TYPE_MEMCPY:
		*(CUDA_MEMCPY3D *)out = *rk_copy_params(node->work);
		break;
	case CU_GRAPH_NODE_TYPE_MEMSET:
		*(CUDA_MEMSET_NODE_PARAMS *)out = *rk_fill_params(node->work);
		break;
	case CU_GRAPH_NODE_TYPE_HOST:
		*(CUDA_HOST_NODE_PARAMS *)out = rk_host_call_params(node->work);
		break;
	case CU_GRAPH_NODE_TYPE_GRAPH:
		*(CUgraph *)out = node->child->object.handle;
		break;
	case CU_GRAPH_NODE_TYPE_MEM_ALLOC:
		*(CUDA_MEM_ALLOC_NODE_PARAMS *)out = rk_alloc_params(node->work);
		break;
	case CU_GRAPH_NODE_TYPE_MEM_FREE:
		*(CUdeviceptr *)out = rk_memory_work_address(node->work);
		break;
	default:
		*(CUevent *)out = rk_mark_event(node->work);
	}
	return CUDA_SUCCESS;
}

static struct rk_node *find_node(CUgraphNode handle, CUgraphNodeType type)
{
	struct rk_node *node = rk_object_find(handle, KIND_NODE);

	return node && node->type == type ? node : NULL;
}

static CUresult get_task(CUgraphNode handle, CUgraphNodeType type, void *out)
{
	const struct rk_node *node;

	ENTER(NEED_INIT);
	return out && (node = find_node(handle, type)) ? describe(out, node)
						       : CUDA_ERROR_INVALID_VALUE;
}

/* Kernels */

CUresult cuGraphAddKernelNode_v2(CUgraphNode *out, CUgraph graph, const CUgraphNode *needs,
				 size_t count, const CUDA_KERNEL_NODE_PARAMS_v2 *params)
{
	return rk_add_task(out, graph, needs, count, TASK(KERNEL, params));
}

CUresult cuGraphKernelNodeGetParams_v2(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS_v2 *params)
{
	return get_task(node, CU_GRAPH_NODE_TYPE_KERNEL, params);
}

CUresult cuGraphKernelNodeSetParams_v2(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS_v2 *params)
{
	return rk_set_task(node, TASK(KERNEL, params));
}

CUresult cuGraphAddKernelNode(CUgraphNode *out, CUgraph graph, const CUgraphNode *needs,
			      size_t count, const CUDA_KERNEL_NODE_PARAMS_v1 *params)
{
	CUDA_KERNEL_NODE_PARAMS_v2 wide;

	return cuGraphAddKernelNode_v2(out, graph, needs, count, rk_widen(&wide, params));
}

CUresult cuGraphKernelNodeGetParams(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS_v1 *params)
{
	CUDA_KERNEL_NODE_PARAMS_v2 wide;
	CUresult result =
		params ? cuGraphKernelNodeGetParams_v2(node, &wide) : CUDA_ERROR_INVALID_VALUE;

	if (!result)
		memcpy(params, &wide, sizeof *params);
	return result;
}

CUresult cuGraphKernelNodeSetParams(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS_v1 *params)
{
	CUDA_KERNEL_NODE_PARAMS_v2 wide;

	return cuGraphKernelNodeSetParams_v2(node, rk_widen(&wide, params));
}

CUresult cuGraphKernelNodeGetAttribute(CUgraphNode handle, CUkernelNodeAttrID id,
				       CUkernelNodeAttrValue *value)
{
	const struct rk_node *node;

	ENTER(NEED_INIT);
	if (!(node = find_node(handle, CU_GRAPH_NODE_TYPE_KERNEL)))
		return CUDA_ERROR_INVALID_VALUE;
	return rk_get_attribute(value, rk_launch_attributes(node->work), id);
}

CUresult cuGraphKernelNodeSetAttribute(CUgraphNode handle, CUkernelNodeAttrID id,
				       const CUkernelNodeAttrValue *value)
{
	struct rk_attributes attributes;
	const struct rk_node *node;
	CUresult result;

	ENTER(NEED_INIT);
	if (!(node = find_node(handle, CU_GRAPH_NODE_TYPE_KERNEL)))
		return CUDA_ERROR_INVALID_VALUE;
	attributes = rk_launch_attributes(node->work);
	result = rk_set_attribute(&attributes, id, value);
	return result ? result : rk_launch_set_attributes(node->work, attributes);
}

/* Copies, memsets and host functions. Memory is reached in the same way from every context. */

CUresult cuGraphAddMemcpyNode(CUgraphNode *out, CUgraph graph, const CUgraphNode *needs,
			      size_t count, const CUDA_MEMCPY3D *params, CUcontext context)
{
	return rk_add_task(out, graph, needs, count, TASK(MEMCPY, params));
}

CUresult cuGraphMemcpyNodeGetParams(CUgraphNode node, CUDA_MEMCPY3D *params)
{
	return get_task(node, CU_GRAPH_NODE_TYPE_MEMCPY, params);
}

CUresult cuGraphMemcpyNodeSetParams(CUgraphNode node, const CUDA_MEMCPY3D *params)
{
	return rk_set_task(node, TASK(MEMCPY, params));
}

CUresult cuGraphAddMemsetNode(CUgraphNode *out, CUgraph graph, const CUgraphNode *needs,
			      size_t count, const CUDA_MEMSET_NODE_PARAMS *params,
			      CUcontext context)
{
	return rk_add_task(out, graph, needs, count, TASK(MEMSET, params));
}

CUresult cuGraphMemsetNodeGetParams(CUgraphNode node, CUDA_MEMSET_NODE_PARAMS *params)
{
	return get_task(node, CU_GRAPH_NODE_TYPE_MEMSET, params);
}

CUresult cuGraphMemsetNodeSetParams(CUgraphNode node, const CUDA_MEMSET_NODE_PARAMS *params)
{
	return rk_set_task(node, TASK(MEMSET, params));
}

CUresult cuGraphAddHostNode(CUgraphNode *out, CUgraph graph, const CUgraphNode *needs, size_t count,
			    const CUDA_HOST_NODE_PARAMS *params)
{
	return rk_add_task(out, graph, needs, count, TASK(HOST, params));
}

CUresult cuGraphHostNodeGetParams(CUgraphNode node, CUDA_HOST_NODE_PARAMS *params)
{
	return get_task(node, CU_GRAPH_NODE_TYPE_HOST, params);
}

CUresult cuGraphHostNodeSetParams(CUgraphNode node, const CUDA_HOST_NODE_PARAMS *params)
{
	return rk_set_task(node, TASK(HOST, params));
}

/* Empty nodes, child graphs and events */

CUresult cuGraphAddEmptyNode(CUgraphNode *out, CUgraph graph, const CUgraphNode *needs,
			     size_t count)
{
	return rk_add_task(out, graph, needs, count, TASK(EMPTY, NULL));
}

CUresult cuGraphAddChildGraphNode(CUgraphNode *out, CUgraph graph, const CUgraphNode *needs,
				  size_t count, CUgraph child)
{
	return rk_add_task(out, graph, needs, count, TASK(GRAPH, &child));
}

CUresult cuGraphChildGraphNodeGetGraph(CUgraphNode node, CUgraph *child)
{
	return get_task(node, CU_GRAPH_NODE_TYPE_GRAPH, (void *)child);
}

CUresult cuGraphAddEventRecordNode(CUgraphNode *out, CUgraph graph, const CUgraphNode *needs,
				   size_t count, CUevent event)
{
	return rk_add_task(out, graph, needs, count, TASK(EVENT_RECORD, &event));
}

CUresult cuGraphEventRecordNodeGetEvent(CUgraphNode node, CUevent *event)
{
	return get_task(node, CU_GRAPH_NODE_TYPE_EVENT_RECORD, (void *)event);
}

CUresult cuGraphEventRecordNodeSetEvent(CUgraphNode node, CUevent event)
{
	return rk_set_task(node, TASK(EVENT_RECORD, &event));
}

CUresult cuGraphAddEventWaitNode(CUgraphNode *out, CUgraph graph, const CUgraphNode *needs,
				 size_t count, CUevent event)
{
	return rk_add_task(out, graph, needs, count, TASK(WAIT_EVENT, &event));
}

CUresult cuGraphEventWaitNodeGetEvent(CUgraphNode node, CUevent *event)
{
	return get_task(node, CU_GRAPH_NODE_TYPE_WAIT_EVENT, (void *)event);
}

CUresult cuGraphEventWaitNodeSetEvent(CUgraphNode node, CUevent event)
{
	return rk_set_task(node, TASK(WAIT_EVENT, &event));
}

/* Memory */

CUresult cuGraphMemAllocNodeGetParams(CUgraphNode node, CUDA_MEM_ALLOC_NODE_PARAMS *params)
{
	return get_task(node, CU_GRAPH_NODE_TYPE_MEM_ALLOC, params);
}

CUresult cuGraphAddMemAllocNode(CUgraphNode *out, CUgraph graph, const CUgraphNode *needs,
				size_t count, CUDA_MEM_ALLOC_NODE_PARAMS *params)
{
	CUresult result = rk_add_task(out, graph, needs, count, TASK(MEM_ALLOC, params));
	CUDA_MEM_ALLOC_NODE_PARAMS added;

	if (!result && !(result = cuGraphMemAllocNodeGetParams(*out, &added)))
		params->dptr = added.dptr;
	return result;
}

CUresult cuGraphAddMemFreeNode(CUgraphNode *out, CUgraph graph, const CUgraphNode *needs,
			       size_t count, CUdeviceptr address)
{
	return rk_add_task(out, graph, needs, count, TASK(MEM_FREE, &address));
}

CUresult cuGraphMemFreeNodeGetParams(CUgraphNode node, CUdeviceptr *address)
{
	return get_task(node, CU_GRAPH_NODE_TYPE_MEM_FREE, address);
}

/* The calls that take any type of node */

#if CUDA_VERSION >= 12020

/* Each member of the union starts like the parameters of the older call, except for a copy's. */
static struct rk_task task_of(const CUgraphNodeParams *params)
{
	if (!params)
		return TASK(KERNEL, NULL);
	if (params->type == CU_GRAPH_NODE_TYPE_MEMCPY)
		return TASK(MEMCPY, &params->memcpy.copyParams);
	return (struct rk_task){params->type,
				params->type == CU_GRAPH_NODE_TYPE_EMPTY ? NULL : &params->kernel};
}

CUresult cuGraphAddNode(CUgraphNode *out, CUgraph graph, const CUgraphNode *needs, size_t count,
			CUgraphNodeParams *params)
{
	if (params && params->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC)
		return cuGraphAddMemAllocNode(out, graph, needs, count, (void *)&params->alloc);
	return rk_add_task(out, graph, needs, count, task_of(params));
}

static CUresult check_edges(const CUgraphEdgeData *data, size_t count)
{
	ENTER(NEED_INIT);
	return rk_check_edges(data, count);
}

CUresult cuGraphAddNode_v2(CUgraphNode *out, CUgraph graph, const CUgraphNode *needs,
			   const CUgraphEdgeData *data, size_t count, CUgraphNodeParams *params)
{
	CUresult result = check_edges(data, count);

	return result ? result : cuGraphAddNode(out, graph, needs, count, params);
}

CUresult cuGraphNodeSetParams(CUgraphNode node, CUgraphNodeParams *params)
{
	return rk_set_task(node, task_of(params));
}

CUresult cuGraphExecNodeSetParams(CUgraphExec instance, CUgraphNode node, CUgraphNodeParams *params)
{
	return rk_set_task_in(instance, node, task_of(params));
}

#endif
