/* The nodes of a graph. Where the two APIs lay parameters out alike, they are passed on. */
#include "cpu/runtime/runtime.h"

#include <cuda_runtime_api.h>

_Static_assert(sizeof(struct cudaMemsetParams) == sizeof(CUDA_MEMSET_NODE_PARAMS), "alike");
_Static_assert(sizeof(struct cudaHostNodeParams) == sizeof(CUDA_HOST_NODE_PARAMS), "alike");
_Static_assert(sizeof(struct cudaMemAllocNodeParams) == sizeof(CUDA_MEM_ALLOC_NODE_PARAMS),
	       "alike");

/* Kernels. Up to CUDA 12 a node gets a CUfunction, and from 13 on a CUkernel. */

static cudaError_t convert_kernel(CUDA_KERNEL_NODE_PARAMS_v2 *out,
				  const struct cudaKernelNodeParams *p)
{
	CUfunction handle = NULL;
	cudaError_t error = p ? rk_find_kernel(&handle, p->func) : cudaErrorInvalidValue;

	if (error)
		return error;
	*out = (CUDA_KERNEL_NODE_PARAMS_v2){
		NULL,	       p->gridDim.x,  p->gridDim.y,	 p->gridDim.z,	  p->blockDim.x,
		p->blockDim.y, p->blockDim.z, p->sharedMemBytes, p->kernelParams, p->extra};
	if (rk_runtime_major >= 13)
		out->kern = (CUkernel)handle;
	else
		out->func = handle;
	return cudaSuccess;
}

cudaError_t cudaGraphAddKernelNode(cudaGraphNode_t *node, cudaGraph_t graph,
				   const cudaGraphNode_t *needs, size_t count,
				   const struct cudaKernelNodeParams *params)
{
	CUDA_KERNEL_NODE_PARAMS_v2 kernel;

	return WITH(convert_kernel(&kernel, params),
		    cuGraphAddKernelNode(node, graph, needs, count, &kernel));
}

cudaError_t cudaGraphKernelNodeSetParams(cudaGraphNode_t node,
					 const struct cudaKernelNodeParams *params)
{
	CUDA_KERNEL_NODE_PARAMS_v2 kernel;

	return WITH(convert_kernel(&kernel, params), cuGraphKernelNodeSetParams(node, &kernel));
}

cudaError_t cudaGraphExecKernelNodeSetParams(cudaGraphExec_t instance, cudaGraphNode_t node,
					     const struct cudaKernelNodeParams *params)
{
	CUDA_KERNEL_NODE_PARAMS_v2 kernel;

	return WITH(convert_kernel(&kernel, params),
		    cuGraphExecKernelNodeSetParams(instance, node, &kernel));
}

cudaError_t cudaGraphKernelNodeGetParams(cudaGraphNode_t node, struct cudaKernelNodeParams *params)
{
	CUDA_KERNEL_NODE_PARAMS_v2 k = {0};
	cudaError_t error = IN_CONTEXT(cuGraphKernelNodeGetParams(node, params ? &k : NULL));
	const void *stub;

	if (error || !params)
		return error;
	if (!(stub = rk_find_stub(k.kern ? (CUfunction)k.kern : k.func)))
		return rk_result(cudaErrorInvalidDeviceFunction);
	*params = (struct cudaKernelNodeParams){(void *)stub,
						{k.gridDimX, k.gridDimY, k.gridDimZ},
						{k.blockDimX, k.blockDimY, k.blockDimZ},
						k.sharedMemBytes,
						k.kernelParams,
						k.extra};
	return cudaSuccess;
}

/* Copies */

cudaError_t cudaGraphAddMemcpyNode(cudaGraphNode_t *node, cudaGraph_t graph,
				   const cudaGraphNode_t *needs, size_t count,
				   const struct cudaMemcpy3DParms *params)
{
	CUDA_MEMCPY3D copy;

	return WITH(rk_convert_copy(&copy, params),
		    cuGraphAddMemcpyNode(node, graph, needs, count, &copy, rk_context()));
}

cudaError_t cudaGraphMemcpyNodeSetParams(cudaGraphNode_t node,
					 const struct cudaMemcpy3DParms *params)
{
	CUDA_MEMCPY3D copy;

	return WITH(rk_convert_copy(&copy, params), cuGraphMemcpyNodeSetParams(node, &copy));
}

cudaError_t cudaGraphExecMemcpyNodeSetParams(cudaGraphExec_t instance, cudaGraphNode_t node,
					     const struct cudaMemcpy3DParms *params)
{
	CUDA_MEMCPY3D copy;

	return WITH(rk_convert_copy(&copy, params),
		    cuGraphExecMemcpyNodeSetParams(instance, node, &copy, rk_context()));
}

cudaError_t cudaGraphMemcpyNodeGetParams(cudaGraphNode_t node, struct cudaMemcpy3DParms *params)
{
	CUDA_MEMCPY3D copy;
	cudaError_t error = IN_CONTEXT(cuGraphMemcpyNodeGetParams(node, params ? &copy : NULL));

	return error ? error : rk_result(rk_convert_copy_back(params, &copy));
}

static struct cudaMemcpy3DParms one_row(void *to, const void *from, size_t size,
					enum cudaMemcpyKind kind)
{
	return (struct cudaMemcpy3DParms){.srcPtr = {(void *)from, size, size, 1},
					  .dstPtr = {to, size, size, 1},
					  .extent = {size, 1, 1},
					  .kind = kind};
}

cudaError_t cudaGraphAddMemcpyNode1D(cudaGraphNode_t *node, cudaGraph_t graph,
				     const cudaGraphNode_t *needs, size_t count, void *to,
				     const void *from, size_t size, enum cudaMemcpyKind kind)
{
	struct cudaMemcpy3DParms params = one_row(to, from, size, kind);

	return cudaGraphAddMemcpyNode(node, graph, needs, count, &params);
}

cudaError_t cudaGraphMemcpyNodeSetParams1D(cudaGraphNode_t node, void *to, const void *from,
					   size_t size, enum cudaMemcpyKind kind)
{
	struct cudaMemcpy3DParms params = one_row(to, from, size, kind);

	return cudaGraphMemcpyNodeSetParams(node, &params);
}

cudaError_t cudaGraphExecMemcpyNodeSetParams1D(cudaGraphExec_t instance, cudaGraphNode_t node,
					       void *to, const void *from, size_t size,
					       enum cudaMemcpyKind kind)
{
	struct cudaMemcpy3DParms params = one_row(to, from, size, kind);

	return cudaGraphExecMemcpyNodeSetParams(instance, node, &params);
}

cudaError_t cudaGraphAddMemcpyNodeToSymbol(cudaGraphNode_t *node, cudaGraph_t graph,
					   const cudaGraphNode_t *needs, size_t count,
					   const void *symbol, const void *from, size_t size,
					   size_t offset, enum cudaMemcpyKind kind)
{
	void *to = NULL;
	cudaError_t error = rk_part_of_symbol(&to, symbol, offset, size);

	return error ? error
		     : cudaGraphAddMemcpyNode1D(node, graph, needs, count, to, from, size, kind);
}

cudaError_t cudaGraphAddMemcpyNodeFromSymbol(cudaGraphNode_t *node, cudaGraph_t graph,
					     const cudaGraphNode_t *needs, size_t count, void *to,
					     const void *symbol, size_t size, size_t offset,
					     enum cudaMemcpyKind kind)
{
	void *from = NULL;
	cudaError_t error = rk_part_of_symbol(&from, symbol, offset, size);

	return error ? error
		     : cudaGraphAddMemcpyNode1D(node, graph, needs, count, to, from, size, kind);
}

/* The other types */

cudaError_t cudaGraphAddMemsetNode(cudaGraphNode_t *node, cudaGraph_t graph,
				   const cudaGraphNode_t *needs, size_t count,
				   const struct cudaMemsetParams *params)
{
	return IN_CONTEXT(cuGraphAddMemsetNode(
		node, graph, needs, count, (const CUDA_MEMSET_NODE_PARAMS *)params, rk_context()));
}

cudaError_t cudaGraphMemsetNodeGetParams(cudaGraphNode_t node, struct cudaMemsetParams *params)
{
	return IN_CONTEXT(cuGraphMemsetNodeGetParams(node, (CUDA_MEMSET_NODE_PARAMS *)params));
}

cudaError_t cudaGraphMemsetNodeSetParams(cudaGraphNode_t node,
					 const struct cudaMemsetParams *params)
{
	return IN_CONTEXT(
		cuGraphMemsetNodeSetParams(node, (const CUDA_MEMSET_NODE_PARAMS *)params));
}

cudaError_t cudaGraphExecMemsetNodeSetParams(cudaGraphExec_t instance, cudaGraphNode_t node,
					     const struct cudaMemsetParams *params)
{
	return IN_CONTEXT(cuGraphExecMemsetNodeSetParams(
		instance, node, (const CUDA_MEMSET_NODE_PARAMS *)params, rk_context()));
}

cudaError_t cudaGraphAddHostNode(cudaGraphNode_t *node, cudaGraph_t graph,
				 const cudaGraphNode_t *needs, size_t count,
				 const struct cudaHostNodeParams *params)
{
	return IN_CONTEXT(cuGraphAddHostNode(node, graph, needs, count,
					     (const CUDA_HOST_NODE_PARAMS *)params));
}

cudaError_t cudaGraphHostNodeGetParams(cudaGraphNode_t node, struct cudaHostNodeParams *params)
{
	return IN_CONTEXT(cuGraphHostNodeGetParams(node, (CUDA_HOST_NODE_PARAMS *)params));
}

cudaError_t cudaGraphHostNodeSetParams(cudaGraphNode_t node,
				       const struct cudaHostNodeParams *params)
{
	return IN_CONTEXT(cuGraphHostNodeSetParams(node, (const CUDA_HOST_NODE_PARAMS *)params));
}

cudaError_t cudaGraphExecHostNodeSetParams(cudaGraphExec_t instance, cudaGraphNode_t node,
					   const struct cudaHostNodeParams *params)
{
	return IN_CONTEXT(cuGraphExecHostNodeSetParams(instance, node,
						       (const CUDA_HOST_NODE_PARAMS *)params));
}

cudaError_t cudaGraphAddEmptyNode(cudaGraphNode_t *node, cudaGraph_t graph,
				  const cudaGraphNode_t *needs, size_t count)
{
	return IN_CONTEXT(cuGraphAddEmptyNode(node, graph, needs, count));
}

cudaError_t cudaGraphAddChildGraphNode(cudaGraphNode_t *node, cudaGraph_t graph,
				       const cudaGraphNode_t *needs, size_t count,
				       cudaGraph_t child)
{
	return IN_CONTEXT(cuGraphAddChildGraphNode(node, graph, needs, count, child));
}

cudaError_t cudaGraphChildGraphNodeGetGraph(cudaGraphNode_t node, cudaGraph_t *child)
{
	return IN_CONTEXT(cuGraphChildGraphNodeGetGraph(node, child));
}

cudaError_t cudaGraphExecChildGraphNodeSetParams(cudaGraphExec_t instance, cudaGraphNode_t node,
						 cudaGraph_t child)
{
	return IN_CONTEXT(cuGraphExecChildGraphNodeSetParams(instance, node, child));
}

cudaError_t cudaGraphAddEventRecordNode(cudaGraphNode_t *node, cudaGraph_t graph,
					const cudaGraphNode_t *needs, size_t count,
					cudaEvent_t event)
{
	return IN_CONTEXT(cuGraphAddEventRecordNode(node, graph, needs, count, event));
}

cudaError_t cudaGraphEventRecordNodeGetEvent(cudaGraphNode_t node, cudaEvent_t *event)
{
	return IN_CONTEXT(cuGraphEventRecordNodeGetEvent(node, event));
}

cudaError_t cudaGraphEventRecordNodeSetEvent(cudaGraphNode_t node, cudaEvent_t event)
{
	return IN_CONTEXT(cuGraphEventRecordNodeSetEvent(node, event));
}

cudaError_t cudaGraphExecEventRecordNodeSetEvent(cudaGraphExec_t instance, cudaGraphNode_t node,
						 cudaEvent_t event)
{
	return IN_CONTEXT(cuGraphExecEventRecordNodeSetEvent(instance, node, event));
}

cudaError_t cudaGraphAddEventWaitNode(cudaGraphNode_t *node, cudaGraph_t graph,
				      const cudaGraphNode_t *needs, size_t count, cudaEvent_t event)
{
	return IN_CONTEXT(cuGraphAddEventWaitNode(node, graph, needs, count, event));
}

cudaError_t cudaGraphEventWaitNodeGetEvent(cudaGraphNode_t node, cudaEvent_t *event)
{
	return IN_CONTEXT(cuGraphEventWaitNodeGetEvent(node, event));
}

cudaError_t cudaGraphEventWaitNodeSetEvent(cudaGraphNode_t node, cudaEvent_t event)
{
	return IN_CONTEXT(cuGraphEventWaitNodeSetEvent(node, event));
}

cudaError_t cudaGraphExecEventWaitNodeSetEvent(cudaGraphExec_t instance, cudaGraphNode_t node,
					       cudaEvent_t event)
{
	return IN_CONTEXT(cuGraphExecEventWaitNodeSetEvent(instance, node, event));
}

cudaError_t cudaGraphAddMemAllocNode(cudaGraphNode_t *node, cudaGraph_t graph,
				     const cudaGraphNode_t *needs, size_t count,
				     struct cudaMemAllocNodeParams *params)
{
	return IN_CONTEXT(cuGraphAddMemAllocNode(node, graph, needs, count,
						 (CUDA_MEM_ALLOC_NODE_PARAMS *)params));
}

cudaError_t cudaGraphMemAllocNodeGetParams(cudaGraphNode_t node,
					   struct cudaMemAllocNodeParams *params)
{
	return IN_CONTEXT(cuGraphMemAllocNodeGetParams(node, (CUDA_MEM_ALLOC_NODE_PARAMS *)params));
}

cudaError_t cudaGraphAddMemFreeNode(cudaGraphNode_t *node, cudaGraph_t graph,
				    const cudaGraphNode_t *needs, size_t count, void *pointer)
{
	return IN_CONTEXT(cuGraphAddMemFreeNode(node, graph, needs, count, rk_address(pointer)));
}

cudaError_t cudaGraphMemFreeNodeGetParams(cudaGraphNode_t node, void *pointer)
{
	return IN_CONTEXT(cuGraphMemFreeNodeGetParams(node, pointer));
}

cudaError_t cudaGraphKernelNodeGetAttribute(cudaGraphNode_t node, cudaLaunchAttributeID id,
					    cudaLaunchAttributeValue *value)
{
	return IN_CONTEXT(cuGraphKernelNodeGetAttribute(node, (CUlaunchAttributeID)id,
							(CUlaunchAttributeValue *)value));
}

cudaError_t cudaGraphKernelNodeSetAttribute(cudaGraphNode_t node, cudaLaunchAttributeID id,
					    const cudaLaunchAttributeValue *value)
{
	return IN_CONTEXT(cuGraphKernelNodeSetAttribute(node, (CUlaunchAttributeID)id,
							(const CUlaunchAttributeValue *)value));
}

#if CUDART_VERSION >= 12020

/* Only kernels and copies have parameters of another form. */
static cudaError_t convert_any(CUgraphNodeParams *out, const struct cudaGraphNodeParams *params)
{
	_Static_assert(sizeof *out == sizeof *params, "alike");

	if (!params)
		return cudaErrorInvalidValue;
	memcpy(out, params, sizeof *out);
	if (params->type == cudaGraphNodeTypeKernel)
		return convert_kernel((void *)&out->kernel, (const void *)&params->kernel);
	if (params->type == cudaGraphNodeTypeMemcpy)
		return rk_convert_copy(&out->memcpy.copyParams, &params->memcpy.copyParams);
	return rk_bind_context();
}

cudaError_t rk_add_any_node(CUgraphNode *node, CUgraph graph, const CUgraphNode *needs,
			    const CUgraphEdgeData *data, size_t count,
			    struct cudaGraphNodeParams *params)
{
	CUgraphNodeParams any;
	cudaError_t error = WITH(convert_any(&any, params),
				 cuGraphAddNode(node, graph, needs, data, count, &any));

	if (!error && params->type == cudaGraphNodeTypeMemAlloc)
		params->alloc.dptr = (void *)(uintptr_t)any.alloc.dptr;
	return error;
}

cudaError_t cudaGraphNodeSetParams(cudaGraphNode_t node, struct cudaGraphNodeParams *params)
{
	CUgraphNodeParams any;

	return WITH(convert_any(&any, params), cuGraphNodeSetParams(node, &any));
}

cudaError_t cudaGraphExecNodeSetParams(cudaGraphExec_t instance, cudaGraphNode_t node,
				       struct cudaGraphNodeParams *params)
{
	CUgraphNodeParams any;

	return WITH(convert_any(&any, params), cuGraphExecNodeSetParams(instance, node, &any));
}

#endif
