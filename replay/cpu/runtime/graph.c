/* Graphs as a whole, their capture and their launch. */
#include "cpu/runtime/runtime.h"

#include <cuda_runtime_api.h>

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, enum cudaStreamCaptureMode mode)
{
	return IN_CONTEXT(cuStreamBeginCapture(stream, (CUstreamCaptureMode)mode));
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *graph)
{
	return IN_CONTEXT(cuStreamEndCapture(stream, graph));
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, enum cudaStreamCaptureStatus *status)
{
	return IN_CONTEXT(cuStreamIsCapturing(stream, (CUstreamCaptureStatus *)status));
}

cudaError_t cudaThreadExchangeStreamCaptureMode(enum cudaStreamCaptureMode *mode)
{
	return WITH(rk_start(), cuThreadExchangeStreamCaptureMode((CUstreamCaptureMode *)mode));
}

/* In CUDA 11, what follows `graph` is for error reports. */
cudaError_t cudaGraphInstantiate(cudaGraphExec_t *instance, cudaGraph_t graph,
				 unsigned long long flags)
{
	return cudaGraphInstantiateWithFlags(instance, graph, rk_runtime_major >= 12 ? flags : 0);
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t *instance, cudaGraph_t graph,
					  unsigned long long flags)
{
	return IN_CONTEXT(cuGraphInstantiateWithFlags(instance, graph, flags));
}

_Static_assert(sizeof(cudaGraphInstantiateParams) == sizeof(CUDA_GRAPH_INSTANTIATE_PARAMS),
	       "laid out alike");

cudaError_t cudaGraphInstantiateWithParams(cudaGraphExec_t *instance, cudaGraph_t graph,
					   cudaGraphInstantiateParams *params)
{
	return IN_CONTEXT(cuGraphInstantiateWithParams(instance, graph,
						       (CUDA_GRAPH_INSTANTIATE_PARAMS *)params));
}

cudaError_t cudaGraphExecGetFlags(cudaGraphExec_t instance, unsigned long long *flags)
{
	return IN_CONTEXT(cuGraphExecGetFlags(instance, (cuuint64_t *)flags));
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t instance, cudaStream_t stream)
{
	return IN_CONTEXT(cuGraphLaunch(instance, stream));
}

cudaError_t cudaGraphUpload(cudaGraphExec_t instance, cudaStream_t stream)
{
	return IN_CONTEXT(cuGraphUpload(instance, stream));
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t instance)
{
	return IN_CONTEXT(cuGraphExecDestroy(instance));
}

cudaError_t cudaGraphCreate(cudaGraph_t *graph, unsigned flags)
{
	return IN_CONTEXT(cuGraphCreate(graph, flags));
}

cudaError_t cudaGraphClone(cudaGraph_t *clone, cudaGraph_t graph)
{
	return IN_CONTEXT(cuGraphClone(clone, graph));
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph)
{
	return IN_CONTEXT(cuGraphDestroy(graph));
}

cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t *nodes, size_t *count)
{
	return IN_CONTEXT(cuGraphGetNodes(graph, nodes, count));
}

cudaError_t cudaGraphGetRootNodes(cudaGraph_t graph, cudaGraphNode_t *nodes, size_t *count)
{
	return IN_CONTEXT(cuGraphGetRootNodes(graph, nodes, count));
}

cudaError_t cudaGraphNodeFindInClone(cudaGraphNode_t *node, cudaGraphNode_t original,
				     cudaGraph_t clone)
{
	return IN_CONTEXT(cuGraphNodeFindInClone(node, original, clone));
}

cudaError_t cudaGraphNodeGetType(cudaGraphNode_t node, enum cudaGraphNodeType *type)
{
	return IN_CONTEXT(cuGraphNodeGetType(node, (CUgraphNodeType *)type));
}

cudaError_t cudaGraphDestroyNode(cudaGraphNode_t node)
{
	return IN_CONTEXT(cuGraphDestroyNode(node));
}

cudaError_t cudaGraphNodeSetEnabled(cudaGraphExec_t instance, cudaGraphNode_t node,
				    unsigned is_enabled)
{
	return IN_CONTEXT(cuGraphNodeSetEnabled(instance, node, is_enabled));
}

cudaError_t cudaGraphNodeGetEnabled(cudaGraphExec_t instance, cudaGraphNode_t node,
				    unsigned *is_enabled)
{
	return IN_CONTEXT(cuGraphNodeGetEnabled(instance, node, is_enabled));
}
