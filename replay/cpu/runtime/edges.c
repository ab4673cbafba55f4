/*
 * Graph calls whose parameters differ between the versions of the runtime, so that no one header
 * can declare them. CUDA 12.3 gave edges data, in calls named _v2 and _v3. CUDA 13 gave those calls
 * the plain names.
 */
#include "cpu/runtime/runtime.h"

/* Stands for parameters of which the version decides whether they are pointers or numbers. */
typedef uintptr_t word;

static bool has_edge_data(void)
{
	return rk_runtime_major >= 13;
}

/* A call that takes edge data just before its count, under both of its names. */
#define WITH_EDGE_DATA(name, Count, params, args)                                           \
	cudaError_t cuda##name##_v2(SPREAD params, CUgraphEdgeData *data, Count count)      \
	{                                                                                   \
		return IN_CONTEXT(cu##name(SPREAD args, data, count));                      \
	}                                                                                   \
	cudaError_t cuda##name(SPREAD params, word first, word second)                      \
	{                                                                                   \
		return has_edge_data()                                                      \
			       ? cuda##name##_v2(SPREAD args, (void *)first, (Count)second) \
			       : cuda##name##_v2(SPREAD args, NULL, (Count)first);          \
	}
#define SPREAD(...) __VA_ARGS__

/* clang-format off */
WITH_EDGE_DATA(GraphGetEdges, size_t *, (CUgraph graph, CUgraphNode *from, CUgraphNode *to),
	       (graph, from, to))
WITH_EDGE_DATA(GraphAddDependencies, size_t, (CUgraph graph, CUgraphNode *from, CUgraphNode *to),
	       (graph, from, to))
WITH_EDGE_DATA(GraphRemoveDependencies, size_t, (CUgraph graph, CUgraphNode *from, CUgraphNode *to),
	       (graph, from, to))
WITH_EDGE_DATA(GraphNodeGetDependencies, size_t *, (CUgraphNode node, CUgraphNode *nodes),
	       (node, nodes))
WITH_EDGE_DATA(GraphNodeGetDependentNodes, size_t *, (CUgraphNode node, CUgraphNode *nodes),
	       (node, nodes))
/* clang-format on */

cudaError_t cudaStreamUpdateCaptureDependencies_v2(CUstream stream, CUgraphNode *nodes,
						   const CUgraphEdgeData *data, size_t count,
						   unsigned flags)
{
	return IN_CONTEXT(cuStreamUpdateCaptureDependencies(stream, nodes, data, count, flags));
}

cudaError_t cudaStreamUpdateCaptureDependencies(CUstream stream, CUgraphNode *nodes, word first,
						word second, word third)
{
	if (has_edge_data())
		return cudaStreamUpdateCaptureDependencies_v2(stream, nodes, (void *)first, second,
							      third);
	return cudaStreamUpdateCaptureDependencies_v2(stream, nodes, NULL, first, second);
}

cudaError_t cudaStreamGetCaptureInfo_v3(CUstream stream, CUstreamCaptureStatus *status,
					cuuint64_t *id, CUgraph *graph, const CUgraphNode **nodes,
					const CUgraphEdgeData **data, size_t *count)
{
	return IN_CONTEXT(cuStreamGetCaptureInfo(stream, status, id, graph, nodes, data, count));
}

cudaError_t cudaStreamGetCaptureInfo_v2(CUstream stream, CUstreamCaptureStatus *status,
					cuuint64_t *id, CUgraph *graph, const CUgraphNode **nodes,
					size_t *count)
{
	return cudaStreamGetCaptureInfo_v3(stream, status, id, graph, nodes, NULL, count);
}

/* Before CUDA 13 this name has only the first three parameters. */
cudaError_t cudaStreamGetCaptureInfo(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id,
				     CUgraph *graph, const CUgraphNode **nodes,
				     const CUgraphEdgeData **data, size_t *count)
{
	if (has_edge_data())
		return cudaStreamGetCaptureInfo_v3(stream, status, id, graph, nodes, data, count);
	return cudaStreamGetCaptureInfo_v2(stream, status, id, NULL, NULL, NULL);
}

cudaError_t cudaStreamBeginCaptureToGraph(CUstream stream, CUgraph graph, const CUgraphNode *nodes,
					  const CUgraphEdgeData *data, size_t count,
					  CUstreamCaptureMode mode)
{
	return IN_CONTEXT(cuStreamBeginCaptureToGraph(stream, graph, nodes, data, count, mode));
}

/* CUDA 11 has two results, and later ones a struct. */
cudaError_t cudaGraphExecUpdate(CUgraphExec instance, CUgraph graph, void *first, void *second)
{
	CUgraphExecUpdateResultInfo info = {CU_GRAPH_EXEC_UPDATE_ERROR};
	cudaError_t error;

	if (rk_runtime_major >= 12)
		return IN_CONTEXT(cuGraphExecUpdate(instance, graph, first));
	error = IN_CONTEXT(cuGraphExecUpdate(instance, graph, &info));
	if (first)
		*(CUgraphNode *)first = info.errorNode;
	if (second)
		*(CUgraphExecUpdateResult *)second = info.result;
	return error;
}

#if CUDA_VERSION >= 12020

cudaError_t cudaGraphAddNode_v2(CUgraphNode *node, CUgraph graph, const CUgraphNode *needs,
				const CUgraphEdgeData *data, size_t count,
				struct cudaGraphNodeParams *params)
{
	return rk_add_any_node(node, graph, needs, data, count, params);
}

cudaError_t cudaGraphAddNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *needs, word first,
			     word second, word third)
{
	if (has_edge_data())
		return rk_add_any_node(node, graph, needs, (void *)first, second, (void *)third);
	return rk_add_any_node(node, graph, needs, NULL, first, (void *)second);
}

#endif
