/* Decides how a graph is launched: node by node, or whole, which may be a gap. */
#include "record/graph.h"

#include "api/marks.h"
#include "record/order.h"
#include "record/timing.h"

#define CALL_NAME "cuGraphLaunch"

static uint64_t count_kernels(const struct rk_graph *graph)
{
	uint64_t count = 0;

	RK_EACH(node, &graph->nodes) {
		count += node->type == CU_GRAPH_NODE_TYPE_KERNEL && !node->is_disabled;
		count += node->child ? count_kernels(node->child) : 0;
	}
	return count;
}

/* The first of these steps that is wanted, or UINT64_MAX. With none, the place is asked for. */
static uint64_t first_wanted(uint64_t kernels)
{
	struct rk_member *member = rk_member();
	uint64_t first = member->next_step;
	uint64_t wanted = RK_MAX(first, member->first_step);
	bool is_wanted;

	member->next_step = wanted;
	is_wanted = wanted - first < RK_MAX(kernels, 1) && rk_step_is_wanted();
	member->next_step = first;
	return is_wanted ? wanted : UINT64_MAX;
}

static bool is_foreign(const struct rk_kernel_task *kernel, const struct rk_context *context)
{
	const struct rk_function *function = rk_function_of(kernel->function);

	if (kernel->context && kernel->context != context->handle)
		return true;
	return function && function->module->context && function->module->context != context;
}

static const char *obstacle_in(const struct rk_graph *graph, const struct rk_context *context)
{
	const char *obstacle = graph->obstacle ? graph->obstacle : rk_memory_obstacle(graph);

	RK_EACH(node, &graph->nodes) {
		if (!obstacle && node->child)
			obstacle = obstacle_in(node->child, context);
		if (!obstacle && node->type == CU_GRAPH_NODE_TYPE_KERNEL &&
		    is_foreign(&node->task.kernel, context))
			obstacle = "this CUDA graph has kernels of another context than the "
				   "current one";
	}
	return obstacle;
}

static const char *obstacle_to(const struct rk_instance *instance, CUstream stream,
			       const struct rk_context *context)
{
	CUcontext owner = NULL;

	if (!instance)
		return "rekern did not see this CUDA graph instantiated";
	if (rk_has_device_graphs())
		return "the program has a CUDA graph that kernels can launch";
	if (rk_recorder.captures.count)
		return "another stream was capturing a graph, which forbids reading memory";
	if (!context || rk_recorder.driver.cuStreamGetCtx(stream, &owner) ||
	    owner != context->handle || (instance->context && instance->context != context))
		return "this CUDA graph, or its stream, does not belong to the current context";
	return context->failed ? "the device had already failed"
			       : obstacle_in(instance->graph, context);
}

/* Launches of one graph never overlap, even in two streams. The driver sees only the whole ones. */
static bool can_order_launches(struct rk_instance *instance, struct rk_context *context)
{
	if (!instance || !context || (instance->context && instance->context != context))
		return false;
	if (!instance->last_launch &&
	    rk_recorder.driver.cuEventCreate(&instance->last_launch, CU_EVENT_DISABLE_TIMING))
		return false;
	instance->context = context;
	return true;
}

/* Gives the reason when it has launched nothing. */
static const char *launch_by_nodes(CUresult *result, struct rk_instance *instance, CUstream stream)
{
	*result = CUDA_SUCCESS;
	if (!instance->last_launch || !rk_claim_trace() || rk_make_lanes(instance->graph))
		return "the streams to run this CUDA graph could not be had";
	if (rk_allocates(instance->graph) && !rk_launch_muted(result, instance, stream))
		return "this CUDA graph allocates memory, and has a child graph or needs a newer "
		       "driver";
	if (*result)
		return NULL;
	instance->was_issued = true;
	rk_write_marker(CALL_NAME, stream);
	*result = rk_issue_graph(instance->graph, stream);
	/* The fault of a node is not the launch's. The next call reports it. */
	if (instance->context->failed)
		*result = CUDA_SUCCESS;
	return NULL;
}

static void write_gap(uint64_t step, CUstream stream, const char *obstacle)
{
	struct rk_error reason;

	rk_error_set(&reason, "%s, so its kernels are not captured; record with graphs turned off",
		     obstacle);
	rk_member()->next_step = step;
	rk_write_gap(RK_EVENT_GRAPH, CALL_NAME, stream, reason.message);
}

/* For a launch of the whole graph, whose nodes are taken to run one after another. */
static void order_nodes(const struct rk_graph *graph, CUstream stream)
{
	if (graph->obstacle) {
		rk_order_holdup(stream);
		rk_order_barrier();
		return;
	}
	RK_EACH(index, &graph->dag.order) {
		const struct rk_node *node = &graph->nodes.items[*index];

		if (node->child)
			order_nodes(node->child, stream);
		else if (node->type == CU_GRAPH_NODE_TYPE_WAIT_EVENT)
			rk_order_wait(stream, node->task.event);
		else if (node->type == CU_GRAPH_NODE_TYPE_EVENT_RECORD)
			rk_order_record(node->task.event, stream);
		else if (node->type == CU_GRAPH_NODE_TYPE_HOST)
			rk_order_holdup(stream);
	}
}

/* Its kernels get their numbers all the same, so that those of later steps do not depend on it. */
static void note_whole_launch(const struct rk_instance *instance, CUstream stream,
			      const char *obstacle)
{
	uint64_t kernels = instance && !rk_is_in_operator() ? count_kernels(instance->graph) : 0;
	uint64_t end = rk_member()->next_step + kernels;

	if (obstacle && first_wanted(kernels) != UINT64_MAX)
		write_gap(first_wanted(kernels), stream, obstacle);
	rk_member()->next_step = end;
	rk_fence(stream, rk_hash_text(CALL_NAME), true);
	if (!instance) {
		rk_order_barrier();
		return;
	}
	order_nodes(instance->graph, stream);
	RK_EACH(node, &instance->graph->nodes)
		if (node->type == CU_GRAPH_NODE_TYPE_MEM_FREE)
			rk_remove_allocation(node->task.memory.start);
}

static CUresult launch_recorded(__typeof__(cuGraphLaunch) *real, CUgraphExec handle, CUstream given)
{
	struct rk_instance *instance = rk_instance_of(handle);
	struct rk_context *context = rk_current_context();
	CUstream stream = rk_plain_stream(given);
	const char *obstacle;
	bool is_ordered;
	CUresult result;

	if (rk_is_capturing(stream))
		return RK_OUTSIDE(real(handle, given));
	obstacle = obstacle_to(instance, stream, context);
	is_ordered = !rk_recorder.captures.count && can_order_launches(instance, context);
	if (instance)
		rk_order_wait(stream, instance);
	if (is_ordered)
		rk_graph_calls.cuStreamWaitEvent(stream, instance->last_launch, 0);
	if (obstacle || first_wanted(count_kernels(instance->graph)) == UINT64_MAX ||
	    (obstacle = launch_by_nodes(&result, instance, stream))) {
		if (!(result = RK_MAKING_ROOM(real(handle, given))))
			note_whole_launch(instance, stream, obstacle);
	}
	if (instance && !result)
		rk_order_record(instance, stream);
	if (is_ordered && !result)
		rk_recorder.driver.cuEventRecord(instance->last_launch, stream);
	return result;
}

/* A graph has no name for --only to fit. */
static bool is_wanted_whole(uint64_t kernels)
{
	if (rk_is_in_operator())
		return rk_span_is_wanted();
	return !rk_recorder.session->only[0] && first_wanted(kernels) != UINT64_MAX;
}

/* NULL when it has no kernel whose name is known. */
static const char *first_symbol(const struct rk_graph *graph)
{
	RK_EACH(node, &graph->nodes) {
		const struct rk_function *function =
			node->type == CU_GRAPH_NODE_TYPE_KERNEL
				? rk_function_of(node->task.kernel.function)
				: NULL;
		const char *symbol = node->child ? first_symbol(node->child) : NULL;

		if (function || symbol)
			return function ? function->symbol : symbol;
	}
	return NULL;
}

static CUresult launch_timed(__typeof__(cuGraphLaunch) *real, CUgraphExec handle, CUstream stream)
{
	const struct rk_instance *instance = rk_instance_of(handle);
	uint64_t kernels = instance ? count_kernels(instance->graph) : 0;
	const char *name = instance ? first_symbol(instance->graph) : NULL;
	struct rk_timed_work work;
	CUresult result;

	rk_begin_graph(&work, stream, name ? name : "graph", kernels, is_wanted_whole(kernels));
	result = real(handle, stream);
	rk_end_work(&work, result);
	if (!result)
		rk_keep_work(&work);
	return result;
}

CUresult rk_launch_graph(__typeof__(cuGraphLaunch) *real, CUgraphExec handle, CUstream stream)
{
	return (rk_is_timing() ? launch_timed : launch_recorded)(real, handle, stream);
}
