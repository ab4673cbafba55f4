/*
 * Graphs. A node holds the work that a stream would be given, and each launch queues a copy of it.
 * An executable graph is a private clone.
 */
#ifndef RK_DRIVER_GRAPH_H
#define RK_DRIVER_GRAPH_H

#include "base/dag.h"
#include "cpu/driver/driver.h"

struct rk_node {
	struct rk_object object; /* its graph owns it */
	size_t index;
	CUgraphNodeType type;
	struct rk_work *work;	/* NULL in an empty node, and in one with a child */
	struct rk_graph *child; /* the node owns it */
	CUgraphNode original;	/* in a clone */
	bool is_disabled;
	uint64_t serial; /* of its work in the latest launch */
};

struct rk_graph {
	struct rk_object object;
	RK_VEC(struct rk_node *) nodes;
	struct rk_dag dag;
	bool has_memory_nodes;
	CUgraphExec instance; /* the latest */
};

struct rk_instance {
	struct rk_object object;
	struct rk_graph *graph;
	unsigned long long flags;
	uint64_t last_serial; /* of its latest launch, behind which the next one waits */
};

/* What a node is to do. */
struct rk_task {
	CUgraphNodeType type;
	/*
	 * A CUDA_KERNEL_NODE_PARAMS_v2, CUDA_MEMCPY3D, CUDA_MEMSET_NODE_PARAMS,
	 * CUDA_HOST_NODE_PARAMS, CUDA_MEM_ALLOC_NODE_PARAMS, CUgraph, CUevent or CUdeviceptr.
	 */
	const void *params;
};

#define TASK(type, params) ((struct rk_task){CU_GRAPH_NODE_TYPE_##type, params})

/* graph.c */

/* NULL when out of memory. `owner` may be NULL. */
struct rk_graph *rk_graph_new(struct rk_object *owner);
struct rk_graph *rk_graph_clone(const struct rk_graph *graph, struct rk_object *owner);
/* NULL unless it is one of this graph's. */
struct rk_node *rk_node_in(const struct rk_graph *graph, CUgraphNode handle);
/* It looks in child graphs too. */
struct rk_node *rk_clone_of(const struct rk_graph *clone, CUgraphNode original);
/* Takes `work`, whatever it returns. Without any, the node is empty. */
CUresult rk_add_node(struct rk_node **out, struct rk_graph *graph, const CUgraphNode *needs,
		     size_t count, struct rk_work *work);

/* edges.c */

CUresult rk_add_edge(struct rk_graph *graph, CUgraphNode from, CUgraphNode to);
/* Refuses edges of a special kind. `data` may be NULL. */
CUresult rk_check_edges(const CUgraphEdgeData *data, size_t count);

/* nodes.c and update.c: the whole of a call that adds a node, or sets its parameters. */

CUresult rk_add_task(CUgraphNode *out, CUgraph graph, const CUgraphNode *needs, size_t count,
		     struct rk_task task);
CUresult rk_set_task(CUgraphNode node, struct rk_task task);
CUresult rk_set_task_in(CUgraphExec instance, CUgraphNode node, struct rk_task task);
/* The work that would take the place of this node's. A kernel keeps its attributes. */
CUresult rk_new_work_for(struct rk_work **out, const struct rk_node *node, struct rk_task task);

/* CUDA 12 added two members. NULL stays NULL. */
static inline const CUDA_KERNEL_NODE_PARAMS_v2 *rk_widen(CUDA_KERNEL_NODE_PARAMS_v2 *wide,
							 const CUDA_KERNEL_NODE_PARAMS_v1 *narrow)
{
	*wide = (CUDA_KERNEL_NODE_PARAMS_v2){0};
	return narrow ? memcpy(wide, narrow, sizeof *narrow) : NULL;
}

/* The work of each type of node, from the files that run it. */

CUresult rk_launch_new(struct rk_work **out, const CUDA_KERNEL_NODE_PARAMS_v2 *params);
/* What `params` points to lies in the work. */
CUresult rk_launch_params(CUDA_KERNEL_NODE_PARAMS_v2 *params, struct rk_work *work);
CUcontext rk_launch_context(const struct rk_work *work);
struct rk_attributes rk_launch_attributes(const struct rk_work *work);
CUresult rk_launch_set_attributes(struct rk_work *work, struct rk_attributes attributes);

CUresult rk_copy_new(struct rk_work **out, const CUDA_MEMCPY3D *params);
const CUDA_MEMCPY3D *rk_copy_params(const struct rk_work *work);
CUresult rk_fill_new(struct rk_work **out, const CUDA_MEMSET_NODE_PARAMS *params);
const CUDA_MEMSET_NODE_PARAMS *rk_fill_params(const struct rk_work *work);

CUresult rk_host_call_new(struct rk_work **out, const CUDA_HOST_NODE_PARAMS *params);
CUDA_HOST_NODE_PARAMS rk_host_call_params(const struct rk_work *work);

/* One that records the event, or waits for it. */
CUresult rk_mark_new(struct rk_work **out, CUgraphNodeType type, CUevent event);
CUevent rk_mark_event(const struct rk_work *work);

/* graph_memory.c */

CUresult rk_alloc_new(struct rk_work **out, const CUDA_MEM_ALLOC_NODE_PARAMS *params);
CUDA_MEM_ALLOC_NODE_PARAMS rk_alloc_params(const struct rk_work *work);
CUresult rk_free_new(struct rk_work **out, CUdeviceptr address);
/* Of either kind of work. */
CUdeviceptr rk_memory_work_address(const struct rk_work *work);
/* Before either kind becomes a node of this graph. */
CUresult rk_admit_memory_work(const struct rk_work *work, const struct rk_graph *graph);
/* Whether what it allocates has been freed, and what it frees has been allocated. */
bool rk_memory_allows_launch(const struct rk_instance *instance);
/* cuMemFreeAsync for such memory. */
CUresult rk_free_graph_memory(const struct rk_memory *memory, CUstream stream);

#endif
