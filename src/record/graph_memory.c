/*
 * The memory that a graph allocates. Only a launch of the graph itself puts pages at its addresses.
 * For memory that outlives the launch, the graph is therefore launched with all its work turned
 * off. Memory that the graph also frees would be gone again by then, so ours is used in its place.
 */
#include "record/graph.h"

static const struct rk_graph_calls *const calls = &rk_graph_calls;

static const struct rk_node *node_in_turn(const struct rk_graph *graph, size_t turn)
{
	return &graph->nodes.items[graph->dag.order.items[turn]];
}

/* Two allocations may have one address, one after the other. So the latest counts. */
static struct rk_substitute *unfreed_at(const struct rk_graph_memory *memory, uint64_t address)
{
	for (size_t i = memory->substitutes.count; i-- > 0;) {
		struct rk_substitute *each = &memory->substitutes.items[i];

		if (!each->release && each->allocation->task.memory.start == address)
			return each;
	}
	return NULL;
}

bool rk_survey_memory(struct rk_graph_memory *memory, const struct rk_graph *graph)
{
	for (size_t turn = 0; turn < graph->dag.order.count; turn++) {
		const struct rk_node *node = node_in_turn(graph, turn);
		struct rk_substitute *freed;

		if (node->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC &&
		    !rk_vec_push(&memory->substitutes, (struct rk_substitute){node}))
			return false;
		if (node->type != CU_GRAPH_NODE_TYPE_MEM_FREE)
			continue;
		if ((freed = unfreed_at(memory, node->task.memory.start)))
			freed->release = node;
		else
			memory->frees_others = true;
	}
	for (size_t i = memory->substitutes.count; i-- > 0;) {
		if (!memory->substitutes.items[i].release) {
			memory->keeps_some = true;
			rk_vec_remove(&memory->substitutes, i);
		}
	}
	return true;
}

/* Only then is each use of an address in a place where we can replace it. */
static bool takes_addresses_as_parameters(const struct rk_graph *graph, CUdevice device)
{
	RK_EACH(node, &graph->nodes) {
		struct rk_function *function;

		if (node->child && !takes_addresses_as_parameters(node->child, device))
			return false;
		if (node->type != CU_GRAPH_NODE_TYPE_KERNEL || node->is_disabled)
			continue;
		function = rk_function_of(node->task.kernel.function);
		if (!function || rk_prepare_function(function, device, &(struct rk_error){0}) < 0 ||
		    rk_flow_of(function)->follows_stored_pointers)
			return false;
	}
	return true;
}

const char *rk_provide_memory(struct rk_graph_memory *memory, const struct rk_instance *instance,
			      CUstream stream)
{
	if (memory->keeps_some && memory->frees_others)
		return "this CUDA graph frees older memory, and allocates memory that outlives it";
	if (memory->substitutes.count &&
	    !takes_addresses_as_parameters(instance->graph, instance->context->device))
		return "this CUDA graph allocates and frees memory, and has a kernel that may "
		       "follow "
		       "a stored pointer there";
	RK_EACH(each, &memory->substitutes)
		if (calls->cuMemAllocAsync(&each->address, each->allocation->task.memory.size,
					   stream))
			return "the device has too little memory for all that this CUDA graph "
			       "allocates at once";
	return NULL;
}

static void do_nothing(void *unused)
{
}

/* Recording and waiting for an event twice does no harm. */
static bool set_muted(const struct rk_instance *instance, const struct rk_node *node, bool muted)
{
	static const CUDA_HOST_NODE_PARAMS idle = {do_nothing};

	switch (node->type) {
	case CU_GRAPH_NODE_TYPE_KERNEL:
	case CU_GRAPH_NODE_TYPE_MEMCPY:
	case CU_GRAPH_NODE_TYPE_MEMSET:
		return rk_recorder.driver.version >= 11060 &&
		       !calls->cuGraphNodeSetEnabled(instance->handle, node->original,
						     !muted && !node->is_disabled);
	case CU_GRAPH_NODE_TYPE_HOST:
		return !calls->cuGraphExecHostNodeSetParams(instance->handle, node->original,
							    muted ? &idle : &node->task.host);
	default:
		return !node->child;
	}
}

bool rk_launch_muted(CUresult *result, const struct rk_instance *instance, CUstream stream)
{
	const struct rk_graph *graph = instance->graph;
	size_t muted = 0;

	while (muted < graph->nodes.count && set_muted(instance, &graph->nodes.items[muted], true))
		muted++;
	if (muted == graph->nodes.count)
		*result = RK_OUTSIDE(calls->cuGraphLaunch(instance->handle, stream));
	for (size_t i = 0; i < muted; i++)
		set_muted(instance, &graph->nodes.items[i], false);
	return muted == graph->nodes.count;
}

CUresult rk_issue_memory_node(struct rk_graph_memory *memory, const struct rk_node *node,
			      CUstream stream)
{
	bool allocates = node->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC;
	uint64_t address = node->task.memory.start;
	bool is_ours = false;

	RK_EACH(each, &memory->substitutes) {
		if (each->allocation == node || each->release == node) {
			each->is_live = allocates;
			address = each->address;
			is_ours = true;
		}
	}
	if (allocates)
		rk_add_allocation(RK_BUFFER_DEVICE, address, node->task.memory.size, NULL, "");
	else
		rk_remove_allocation(address);
	return allocates || is_ours ? CUDA_SUCCESS
				    : RK_OUTSIDE(calls->cuMemFreeAsync(address, stream));
}

/* An address just past the end counts too, unless another allocation starts there. */
uint64_t rk_substituted(const struct rk_graph_memory *memory, uint64_t address)
{
	uint64_t as_end = address;

	RK_EACH(each, &memory->substitutes) {
		struct rk_range range = each->allocation->task.memory;

		if (each->is_live && address - range.start < range.size)
			return each->address + (address - range.start);
		if (each->is_live && address - range.start == range.size)
			as_end = each->address + range.size;
	}
	if (as_end != address && rk_allocation_at(address) &&
	    rk_allocation_at(address)->address == address)
		return address;
	return as_end;
}

void rk_release_memory(struct rk_graph_memory *memory, CUstream stream)
{
	RK_EACH(each, &memory->substitutes) {
		if (each->address) {
			rk_remove_allocation(each->address);
			calls->cuMemFreeAsync(each->address, stream);
		}
	}
	rk_vec_free(&memory->substitutes);
}
