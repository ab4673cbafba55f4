/*
 * Memory that graphs allocate. Its address is fixed when the node is made, and pages are behind it
 * only from the run of that node to the run of its free. A kernel that comes too early or too late
 * faults.
 */
#include "cpu/driver/graph.h"

/* One allocation node's address. It lasts while it has pages, or some work refers to it. */
struct rk_loan {
	struct rk_object object; /* it owns the memory */
	struct rk_memory *memory;
	CUDA_MEM_ALLOC_NODE_PARAMS params;
	CUmemAccessDesc grants[RK_MAX_EMULATED_GPUS];
	unsigned users;
	CUgraph maker;
	CUgraph last_freer;
	bool is_out; /* once all the work that has been queued is done */
};

struct memory_work {
	struct rk_work work;
	struct rk_loan *loan;
};

/* They only keep the figures. */
static struct rk_pool pools[RK_MAX_EMULATED_GPUS];

static struct rk_loan *loan_of(const struct rk_work *work)
{
	return ((const struct memory_work *)work)->loan;
}

static void hold(struct rk_work *work)
{
	loan_of(work)->users++;
}

static void drop_if_unused(struct rk_loan *loan)
{
	if (!loan->users && !loan->memory->span.host)
		rk_object_destroy(&loan->object);
}

static void let_go(struct rk_work *work)
{
	loan_of(work)->users--;
	drop_if_unused(loan_of(work));
}

static void note_queued(struct rk_work *work)
{
	loan_of(work)->is_out = work->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC;
}

static void take_pages_away(struct rk_memory *memory)
{
	if (!memory->span.host)
		return;
	rk_backing_free(memory->span.host, memory->span.size, true);
	rk_pool_give_back(&pools[memory->device], memory->span.size);
	memory->span.host = NULL;
}

static CUresult run_free(struct rk_work *work)
{
	take_pages_away(loan_of(work)->memory);
	return CUDA_SUCCESS;
}

static CUresult run_alloc(struct rk_work *work)
{
	struct rk_memory *memory = loan_of(work)->memory;

	take_pages_away(memory);
	if (!(memory->span.host = rk_backing_new(memory->span.size, true)))
		return rk_explain(CUDA_ERROR_OUT_OF_MEMORY, "a graph's allocation does not fit");
	rk_pool_take(&pools[memory->device], memory->span.size);
	memory->untouched = true;
	return CUDA_SUCCESS;
}

static CUresult new_work(struct rk_work **out, CUgraphNodeType type, struct rk_loan *loan)
{
	struct memory_work *made = rk_work_new(
		sizeof *made, type == CU_GRAPH_NODE_TYPE_MEM_ALLOC ? run_alloc : run_free);

	if (!made) {
		drop_if_unused(loan);
		return CUDA_ERROR_OUT_OF_MEMORY;
	}
	made->loan = loan;
	made->work.type = type;
	made->work.copied = hold;
	made->work.queued = note_queued;
	made->work.cancel = let_go;
	hold(*out = &made->work);
	return CUDA_SUCCESS;
}

CUresult rk_alloc_new(struct rk_work **out, const CUDA_MEM_ALLOC_NODE_PARAMS *params)
{
	CUresult result = rk_check_pool_props(&params->poolProps);
	struct rk_loan *loan;
	unsigned peers = 0;

	if (result || !params->bytesize || params->accessDescCount > RK_MAX_EMULATED_GPUS ||
	    !rk_grant_access(&peers, params->accessDescs, params->accessDescCount))
		return result ? result : CUDA_ERROR_INVALID_VALUE;
	if (!(loan = rk_object_new(sizeof *loan, KIND_LOAN, NULL, NULL)) ||
	    !(loan->memory = rk_memory_reserve(params->bytesize, &loan->object,
					       params->poolProps.location.id))) {
		rk_object_destroy((struct rk_object *)loan);
		return CUDA_ERROR_OUT_OF_MEMORY;
	}
	loan->memory->loan = loan;
	loan->memory->peers = peers;
	loan->params = *params;
	loan->params.dptr = loan->memory->span.start;
	loan->params.accessDescs = loan->grants;
	for (size_t i = 0; i < params->accessDescCount; i++)
		loan->grants[i] = params->accessDescs[i];
	return new_work(out, CU_GRAPH_NODE_TYPE_MEM_ALLOC, loan);
}

CUDA_MEM_ALLOC_NODE_PARAMS rk_alloc_params(const struct rk_work *work)
{
	return loan_of(work)->params;
}

CUresult rk_free_new(struct rk_work **out, CUdeviceptr address)
{
	const struct rk_memory *memory = rk_memory_starting_at(address, 1 << MEMORY_DEVICE);

	if (!memory || !memory->loan)
		return CUDA_ERROR_INVALID_VALUE;
	return new_work(out, CU_GRAPH_NODE_TYPE_MEM_FREE, memory->loan);
}

CUdeviceptr rk_memory_work_address(const struct rk_work *work)
{
	return loan_of(work)->params.dptr;
}

/* Either the graph that makes it frees it, once, or others do. */
CUresult rk_admit_memory_work(const struct rk_work *work, const struct rk_graph *graph)
{
	struct rk_loan *loan = loan_of(work);
	CUgraph handle = graph->object.handle;

	if (graph->object.owner)
		return CUDA_ERROR_INVALID_VALUE;
	if (work->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC) {
		loan->maker = handle;
		return CUDA_SUCCESS;
	}
	if (loan->last_freer && (loan->last_freer == handle || loan->last_freer == loan->maker ||
				 handle == loan->maker))
		return CUDA_ERROR_INVALID_VALUE;
	loan->last_freer = handle;
	return CUDA_SUCCESS;
}

bool rk_memory_allows_launch(const struct rk_instance *instance)
{
	bool frees_first = instance->flags & CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;

	RK_EACH(each, &instance->graph->nodes) {
		const struct rk_node *node = *each;

		if (node->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC && loan_of(node->work)->is_out &&
		    !frees_first)
			return false;
		if (node->type == CU_GRAPH_NODE_TYPE_MEM_FREE && !loan_of(node->work)->is_out &&
		    loan_of(node->work)->last_freer != loan_of(node->work)->maker)
			return false;
	}
	return true;
}

CUresult rk_free_graph_memory(const struct rk_memory *memory, CUstream stream)
{
	struct rk_work *work;
	CUresult result;

	if (!memory->loan->is_out && !rk_stream_find(stream)->capture)
		return CUDA_ERROR_INVALID_VALUE;
	result = new_work(&work, CU_GRAPH_NODE_TYPE_MEM_FREE, memory->loan);
	return result ? result : rk_submit(stream, work, NULL);
}

CUresult rk_free_graph_memory_now(struct rk_memory *memory)
{
	if (!memory->loan->is_out)
		return CUDA_ERROR_INVALID_VALUE;
	memory->loan->is_out = false;
	take_pages_away(memory);
	drop_if_unused(memory->loan);
	return CUDA_SUCCESS;
}

/* 0 for an unknown one. */
static CUmemPool_attribute as_for_a_pool(CUgraphMem_attribute attribute)
{
	static const CUmemPool_attribute same[] = {
		[CU_GRAPH_MEM_ATTR_USED_MEM_CURRENT] = CU_MEMPOOL_ATTR_USED_MEM_CURRENT,
		[CU_GRAPH_MEM_ATTR_USED_MEM_HIGH] = CU_MEMPOOL_ATTR_USED_MEM_HIGH,
		[CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT] = CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT,
		[CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH] = CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH,
	};

	return attribute < RK_COUNT(same) ? same[attribute] : 0;
}

CUresult cuDeviceGetGraphMemAttribute(CUdevice device, CUgraphMem_attribute attribute, void *value)
{
	ENTER(NEED_INIT);
	if (!rk_is_device(device))
		return CUDA_ERROR_INVALID_DEVICE;
	if (!value || !as_for_a_pool(attribute))
		return CUDA_ERROR_INVALID_VALUE;
	*(uint64_t *)value = *rk_pool_figure(&pools[device], as_for_a_pool(attribute));
	return CUDA_SUCCESS;
}

CUresult cuDeviceSetGraphMemAttribute(CUdevice device, CUgraphMem_attribute attribute, void *value)
{
	ENTER(NEED_INIT);
	if (!rk_is_device(device))
		return CUDA_ERROR_INVALID_DEVICE;
	return value ? rk_pool_reset_peak(&pools[device], as_for_a_pool(attribute),
					  *(uint64_t *)value)
		     : CUDA_ERROR_INVALID_VALUE;
}

/* Pages go back when they are freed, so none are left to trim. */
CUresult cuDeviceGraphMemTrim(CUdevice device)
{
	ENTER(NEED_INIT);
	return rk_is_device(device) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}
