/*
 * Graph calls whose parameters differ between the versions of the runtime, so that no one header
 * can declare them. CUDA 12.3 gave edges data, in calls named _v2 and _v3. CUDA 13 gave those calls
 * the plain names. The CPU device has only default edges, whose data is zeros, so the driver's
 * oldest calls will do.
 */
#include "cpu/runtime/runtime.h"

/* Stands for parameters of which the version decides whether they are pointers or numbers. */
typedef uintptr_t word;

static bool has_edge_data(void)
{
	return rk_runtime_major >= 13;
}

static cudaError_t check_data(const CUgraphEdgeData *data, size_t count)
{
	if (rk_has_special_edges(data, count))
		return rk_lacking_call("programmatic edges in graphs");
	return rk_bind_context();
}

static cudaError_t clear_data(CUgraphEdgeData *data, const size_t *count)
{
	if (data && count)
		memset(data, 0, *count * RK_EDGE_DATA_SIZE);
	return rk_bind_context();
}

/* A call that takes edge data just before its count, under both of its names. */
#define WITH_EDGE_DATA(name, prepare, Count, params, args)                                  \
	cudaError_t cuda##name##_v2(SPREAD params, CUgraphEdgeData *data, Count count)      \
	{                                                                                   \
		return WITH(prepare(data, count), cu##name(SPREAD args, count));            \
	}                                                                                   \
	cudaError_t cuda##name(SPREAD params, word first, word second)                      \
	{                                                                                   \
		return has_edge_data()                                                      \
			       ? cuda##name##_v2(SPREAD args, (void *)first, (Count)second) \
			       : cuda##name##_v2(SPREAD args, NULL, (Count)first);          \
	}
#define SPREAD(...) __VA_ARGS__

/* clang-format off */
WITH_EDGE_DATA(GraphGetEdges, clear_data, size_t *,
	       (CUgraph graph, CUgraphNode *from, CUgraphNode *to), (graph, from, to))
WITH_EDGE_DATA(GraphAddDependencies, check_data, size_t,
	       (CUgraph graph, CUgraphNode *from, CUgraphNode *to), (graph, from, to))
WITH_EDGE_DATA(GraphRemoveDependencies, check_data, size_t,
	       (CUgraph graph, CUgraphNode *from, CUgraphNode *to), (graph, from, to))
WITH_EDGE_DATA(GraphNodeGetDependencies, clear_data, size_t *,
	       (CUgraphNode node, CUgraphNode *nodes), (node, nodes))
WITH_EDGE_DATA(GraphNodeGetDependentNodes, clear_data, size_t *,
	       (CUgraphNode node, CUgraphNode *nodes), (node, nodes))
/* clang-format on */

cudaError_t cudaStreamUpdateCaptureDependencies_v2(CUstream stream, CUgraphNode *nodes,
						   const CUgraphEdgeData *data, size_t count,
						   unsigned flags)
{
	return WITH(check_data(data, count),
		    cuStreamUpdateCaptureDependencies(stream, nodes, count, flags));
}

cudaError_t cudaStreamUpdateCaptureDependencies(CUstream stream, CUgraphNode *nodes, word first,
						word second, word third)
{
	if (has_edge_data())
		return cudaStreamUpdateCaptureDependencies_v2(stream, nodes, (void *)first, second,
							      third);
	return cudaStreamUpdateCaptureDependencies_v2(stream, nodes, NULL, first, second);
}

cudaError_t cudaStreamGetCaptureInfo_v2(CUstream stream, CUstreamCaptureStatus *status,
					cuuint64_t *id, CUgraph *graph, const CUgraphNode **nodes,
					size_t *count)
{
	return IN_CONTEXT(cuStreamGetCaptureInfo(stream, status, id, graph, nodes, count));
}

cudaError_t cudaStreamGetCaptureInfo_v3(CUstream stream, CUstreamCaptureStatus *status,
					cuuint64_t *id, CUgraph *graph, const CUgraphNode **nodes,
					const CUgraphEdgeData **data, size_t *count)
{
	cudaError_t error = cudaStreamGetCaptureInfo_v2(stream, status, id, graph, nodes, count);

	if (!error && data && !(*data = rk_default_edges(count && *status ? *count : 0)))
		return rk_result(cudaErrorMemoryAllocation);
	return error;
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
	CUgraphExecUpdateResultInfo *info = first;

	if (rk_runtime_major < 12)
		return IN_CONTEXT(cuGraphExecUpdate(instance, graph, first, second));
	if (!info)
		return rk_result(cudaErrorInvalidValue);
	info->errorFromNode = NULL;
	return IN_CONTEXT(cuGraphExecUpdate(instance, graph, &info->errorNode, &info->result));
}

#if CUDA_VERSION >= 12020

cudaError_t cudaGraphAddNode_v2(CUgraphNode *node, CUgraph graph, const CUgraphNode *needs,
				const CUgraphEdgeData *data, size_t count,
				struct cudaGraphNodeParams *params)
{
	cudaError_t error = check_data(data, count);

	return error ? rk_result(error) : rk_add_any_node(node, graph, needs, count, params);
}

cudaError_t cudaGraphAddNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *needs, word first,
			     word second, word third)
{
	if (has_edge_data())
		return cudaGraphAddNode_v2(node, graph, needs, (void *)first, second,
					   (void *)third);
	return rk_add_any_node(node, graph, needs, first, (void *)second);
}

#endif
