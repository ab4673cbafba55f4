/* The graph calls that toolkits from 12.0 on may lack, and the data of edges. */
#ifndef RK_DEVICE_GRAPH_CALLS_H
#define RK_DEVICE_GRAPH_CALLS_H

#include "base/util.h"
#include "device/cuda.h"

#if CUDA_VERSION < 12020
typedef struct CUgraphNodeParams_st CUgraphNodeParams;
CUresult cuGraphAddNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *needs, size_t count,
			CUgraphNodeParams *params);
CUresult cuGraphNodeSetParams(CUgraphNode node, CUgraphNodeParams *params);
CUresult cuGraphExecNodeSetParams(CUgraphExec instance, CUgraphNode node,
				  CUgraphNodeParams *params);
#endif

#if CUDA_VERSION < 12030
CUresult cuGraphNodeGetDependencies_v2(CUgraphNode node, CUgraphNode *nodes, CUgraphEdgeData *data,
				       size_t *count);
CUresult cuStreamBeginCaptureToGraph(CUstream stream, CUgraph graph, const CUgraphNode *nodes,
				     const CUgraphEdgeData *data, size_t count,
				     CUstreamCaptureMode mode);
CUresult cuStreamGetCaptureInfo_v3(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id,
				   CUgraph *graph, const CUgraphNode **nodes,
				   const CUgraphEdgeData **data, size_t *count);
CUresult cuStreamUpdateCaptureDependencies_v2(CUstream stream, CUgraphNode *nodes,
					      const CUgraphEdgeData *data, size_t count,
					      unsigned flags);
#endif

#define RK_EDGE_DATA_SIZE 8
#define RK_MAX_DEFAULT_EDGES 4096

/* The data of a default edge is zeros. `data` may be NULL. */
static inline bool rk_has_special_edges(const CUgraphEdgeData *data, size_t count)
{
	for (size_t i = 0; data && i < count; i++)
		if (rk_load((const uint8_t *)data + i * RK_EDGE_DATA_SIZE, RK_EDGE_DATA_SIZE))
			return true;
	return false;
}

/* The data of so many default edges; NULL when they are too many. */
static inline const CUgraphEdgeData *rk_default_edges(size_t count)
{
	static uint8_t zeros[RK_MAX_DEFAULT_EDGES * RK_EDGE_DATA_SIZE];

	return count <= RK_MAX_DEFAULT_EDGES ? (const CUgraphEdgeData *)zeros : NULL;
}

#endif
