/* Graphs that are captured from one stream, which makes them plain lists of work. */
#include "cpu/driver/driver.h"

struct graph {
	struct rk_object object;
	struct rk_work_list work;
	uint64_t last_serial; /* of its latest launch, behind which the next one waits */
};

static void release(struct rk_object *object)
{
	rk_work_free_all(&((struct graph *)object)->work);
}

static struct rk_work *duplicate(const struct rk_work *work)
{
	struct rk_work *copy = malloc(work->size);

	return copy ? memcpy(copy, work, work->size) : NULL;
}

CUresult rk_graph_new(CUgraph *handle, struct rk_work_list *work)
{
	struct graph *graph = rk_object_new(sizeof *graph, KIND_GRAPH, NULL, release);

	if (!graph)
		return CUDA_ERROR_OUT_OF_MEMORY;
	graph->work = *work;
	*work = (struct rk_work_list){0};
	*handle = graph->object.handle;
	return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *out, CUgraph handle, unsigned long long flags)
{
	const struct graph *graph;
	struct graph *instance;

	ENTER(NEED_CONTEXT);
	if (!out || !(graph = rk_object_find(handle, KIND_GRAPH)) ||
	    (flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH &&
	     flags & CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH))
		return CUDA_ERROR_INVALID_VALUE;
	if (!(instance = rk_object_new(sizeof *instance, KIND_GRAPH_EXEC, NULL, release)))
		return CUDA_ERROR_OUT_OF_MEMORY;
	for (const struct rk_work *work = graph->work.first; work; work = work->next) {
		struct rk_work *copy = duplicate(work);

		if (!copy) {
			rk_object_destroy(&instance->object);
			return CUDA_ERROR_OUT_OF_MEMORY;
		}
		rk_work_append(&instance->work, copy);
	}
	*out = instance->object.handle;
	return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec handle, CUstream stream)
{
	struct graph *graph;

	ENTER(NEED_CONTEXT);
	if (!(graph = rk_object_find(handle, KIND_GRAPH_EXEC)))
		return CUDA_ERROR_INVALID_VALUE;
	for (const struct rk_work *work = graph->work.first; work; work = work->next) {
		struct rk_work *copy = duplicate(work);
		CUresult result;

		if (copy && work == graph->work.first)
			copy->after = graph->last_serial;
		if ((result = rk_submit(stream, copy, &graph->last_serial)))
			return result;
	}
	return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph handle)
{
	ENTER(NEED_INIT);
	return rk_object_destroy_handle(handle, KIND_GRAPH) ? CUDA_ERROR_INVALID_VALUE
							    : CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec handle)
{
	ENTER(NEED_INIT);
	return rk_object_destroy_handle(handle, KIND_GRAPH_EXEC) ? CUDA_ERROR_INVALID_VALUE
								 : CUDA_SUCCESS;
}
