/*
 * CUDA graphs. Nothing can look at memory between two nodes of a running graph. So the recorder
 * keeps a copy of each executable graph, and issues its nodes one by one in place of a launch.
 */
#ifndef RK_RECORD_GRAPH_H
#define RK_RECORD_GRAPH_H

#include "base/dag.h"
#include "device/graph_calls.h"
#include "record/recorder.h"

/* clang-format off */
/* Those that a driver lacks are NULL. They are called only for nodes that need a newer one. */
#define RK_GRAPH_CALLS(X) \
	X(cuGraphCreate) X(cuGraphDestroy) X(cuGraphGetNodes) X(cuGraphNodeGetType) \
	X(cuGraphNodeGetDependencies) X(cuGraphNodeGetDependencies_v2) X(cuGraphDestroyNode) \
	X(cuGraphAddKernelNode) X(cuGraphAddKernelNode_v2) X(cuGraphKernelNodeGetAttribute) \
	X(cuGraphKernelNodeGetParams) X(cuGraphKernelNodeGetParams_v2) \
	X(cuGraphMemcpyNodeGetParams) X(cuGraphMemsetNodeGetParams) X(cuGraphHostNodeGetParams) \
	X(cuGraphChildGraphNodeGetGraph) \
	X(cuGraphEventRecordNodeGetEvent) X(cuGraphEventWaitNodeGetEvent) \
	X(cuGraphMemAllocNodeGetParams) X(cuGraphMemFreeNodeGetParams) \
	X(cuGraphAddMemcpyNode) X(cuGraphInstantiate) X(cuGraphLaunch) X(cuGraphExecDestroy) \
	X(cuGraphNodeSetEnabled) X(cuGraphExecHostNodeSetParams) \
	X(cuStreamCreate) X(cuStreamDestroy_v2) X(cuStreamWaitEvent) X(cuEventDestroy_v2) \
	X(cuMemcpy3DAsync_v2) X(cuMemsetD2D8Async) X(cuMemsetD2D16Async) X(cuMemsetD2D32Async) \
	X(cuMemcpyAsync) X(cuMemsetD8Async) X(cuMemsetD16Async) X(cuMemsetD32Async) \
	X(cuLibraryGetKernel) X(cuKernelGetAttribute) X(cuKernelSetAttribute) \
	X(cuLaunchHostFunc) X(cuMemFreeAsync) X(cuStreamGetFlags)
/* clang-format on */

extern struct rk_graph_calls {
	RK_GRAPH_CALLS(RK_AS_POINTER)
} rk_graph_calls;

struct rk_kernel_task {
	CUfunction function; /* or a CUkernel */
	CUcontext context;   /* NULL when the driver does not say */
	struct rk_launch shape;
	CUgraphNode holder; /* a node of ours, in which the driver keeps the parameters */
};

/* What a node does: the part that an update replaces. */
union rk_task {
	struct rk_kernel_task kernel;
	CUDA_MEMCPY3D copy;
	CUDA_MEMSET_NODE_PARAMS fill;
	CUDA_HOST_NODE_PARAMS host;
	CUevent event;
	struct rk_range memory; /* a free has no size */
};

struct rk_node {
	CUgraphNodeType type;
	CUgraphNode original; /* by which the program names it */
	union rk_task task;
	struct rk_graph *child;
	bool is_disabled;
	CUevent done; /* made when a node of another lane first waits for it */
};

struct rk_graph {
	RK_VEC(struct rk_node) nodes;
	struct rk_dag dag;
	CUgraph holders;
	const char *obstacle; /* why its nodes cannot be issued; else NULL */
	/* These are made at the first launch. The first lane is the launch's own stream. */
	CUstream lanes[RK_MAX_LANES];
	CUevent junction;
};

struct rk_instance {
	CUgraphExec handle;
	CUgraph source;
	bool keeps_source; /* which the program thinks it has destroyed */
	struct rk_graph *graph;
	struct rk_context *context; /* of its streams and events, once it has any */
	CUevent last_launch;
	bool was_issued; /* node by node, so the driver does not know that it has work queued */
	bool is_retired; /* the program has destroyed it, and we have yet to */
};

/* graph_copy.c */

/* NULL when out of memory. Whatever cannot be read becomes the obstacle. */
struct rk_graph *rk_read_graph(CUgraph handle);
void rk_graph_free(struct rk_graph *graph);
/* Gives the nodes of `graph` the tasks of their partners in `handle`. */
void rk_update_graph(struct rk_graph *graph, CUgraph handle);
/* Keeps the kernel's attributes. */
void rk_set_kernel(struct rk_graph *graph, struct rk_node *node, CUDA_KERNEL_NODE_PARAMS_v2 params);
/* What it points to lasts until the node changes. */
CUresult rk_kernel_call(struct rk_launch_call *call, const struct rk_kernel_task *kernel);

/* hooks_graph.c */

/* NULL for one that the recorder did not see instantiated. */
struct rk_instance *rk_instance_of(CUgraphExec handle);
/* Whether the program has made a graph that kernels may launch. */
bool rk_has_device_graphs(void);

/* graph_memory.c */

bool rk_allocates(const struct rk_graph *graph);
/* Why its memory keeps its nodes from being issued; else NULL. */
const char *rk_memory_obstacle(const struct rk_graph *graph);
/* Launches the graph for its allocations alone. False when it cannot be muted, and has not run. */
bool rk_launch_muted(CUresult *result, const struct rk_instance *instance, CUstream stream);
CUresult rk_issue_memory_node(const struct rk_node *node, CUstream stream);

/* graph_nodes.c */

/* Records each node as the call that does the same. */
CUresult rk_issue_graph(struct rk_graph *graph, CUstream stream);
/* Makes the streams and events that this needs. */
CUresult rk_make_lanes(struct rk_graph *graph);

/* graph_launch.c */

/* The whole of cuGraphLaunch, of which `real` is the driver's version. */
CUresult rk_launch_graph(__typeof__(cuGraphLaunch) *real, CUgraphExec handle, CUstream stream);

#endif
