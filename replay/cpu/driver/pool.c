/* Memory pools, and allocations in the order of a stream. They belong to no context. */
#include "cpu/driver/graph.h"

static struct rk_pool *defaults[RK_MAX_EMULATED_GPUS];
static CUmemoryPool chosen[RK_MAX_EMULATED_GPUS];

static struct rk_pool *new_pool(CUdevice device)
{
	struct rk_pool *pool = rk_object_new(sizeof *pool, KIND_POOL, NULL, NULL);

	if (pool) {
		pool->device = device;
		pool->limit = UINT64_MAX;
	}
	return pool;
}

void rk_pool_take(struct rk_pool *pool, uint64_t size)
{
	pool->used += size;
	pool->most_used = RK_MAX(pool->most_used, pool->used);
	pool->reserved = RK_MAX(pool->reserved, pool->used);
	pool->most_reserved = RK_MAX(pool->most_reserved, pool->reserved);
}

static void trim(struct rk_pool *pool, uint64_t kept)
{
	pool->reserved = RK_MAX(pool->used, RK_MIN(pool->reserved, kept));
}

void rk_pool_give_back(struct rk_pool *pool, uint64_t size)
{
	pool->used -= size;
	trim(pool, pool->threshold);
	if (pool->is_destroyed && !pool->used)
		rk_object_destroy(&pool->object);
}

static struct rk_pool *find(CUmemoryPool handle)
{
	struct rk_pool *pool = rk_object_find(handle, KIND_POOL);

	return pool && !pool->is_destroyed ? pool : NULL;
}

static struct rk_pool *default_pool(CUdevice device)
{
	return defaults[device] ? defaults[device] : (defaults[device] = new_pool(device));
}

static struct rk_pool *current_pool(CUdevice device)
{
	return find(chosen[device]) ? find(chosen[device]) : default_pool(device);
}

static CUresult hand_out(CUmemoryPool *out, const struct rk_pool *pool)
{
	if (!out || !pool)
		return out ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_ERROR_INVALID_VALUE;
	*out = pool->object.handle;
	return CUDA_SUCCESS;
}

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool *out, CUdevice device)
{
	ENTER(NEED_INIT);
	return rk_is_device(device) ? hand_out(out, default_pool(device))
				    : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetMemPool(CUmemoryPool *out, CUdevice device)
{
	ENTER(NEED_INIT);
	return rk_is_device(device) ? hand_out(out, current_pool(device))
				    : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDeviceSetMemPool(CUdevice device, CUmemoryPool handle)
{
	ENTER(NEED_INIT);
	if (!find(handle) || find(handle)->device != device)
		return CUDA_ERROR_INVALID_VALUE;
	chosen[device] = handle;
	return CUDA_SUCCESS;
}

CUresult rk_check_pool_props(const CUmemPoolProps *props)
{
	if (props->allocType != CU_MEM_ALLOCATION_TYPE_PINNED ||
	    !rk_is_on_a_device(props->location))
		return CUDA_ERROR_INVALID_VALUE;
	if (props->handleTypes != CU_MEM_HANDLE_TYPE_NONE)
		return rk_explain(CUDA_ERROR_NOT_SUPPORTED,
				  "the CPU device cannot share memory with other processes");
	return CUDA_SUCCESS;
}

CUresult cuMemPoolCreate(CUmemoryPool *out, const CUmemPoolProps *props)
{
	struct rk_pool *pool;
	CUresult result;

	ENTER(NEED_INIT);
	if ((result = out && props ? rk_check_pool_props(props) : CUDA_ERROR_INVALID_VALUE))
		return result;
	pool = new_pool(props->location.id);
#if CUDA_VERSION >= 12020
	if (pool && props->maxSize)
		pool->limit = props->maxSize;
#endif
	return hand_out(out, pool);
}

/* It lives on until its last allocation is freed. */
CUresult cuMemPoolDestroy(CUmemoryPool handle)
{
	struct rk_pool *pool;

	ENTER(NEED_INIT);
	if (!(pool = find(handle)) || pool == defaults[pool->device])
		return CUDA_ERROR_INVALID_VALUE;
	pool->is_destroyed = true;
	rk_pool_give_back(pool, 0);
	return CUDA_SUCCESS;
}

CUresult cuMemPoolTrimTo(CUmemoryPool handle, size_t kept)
{
	ENTER(NEED_INIT);
	if (!find(handle))
		return CUDA_ERROR_INVALID_VALUE;
	trim(find(handle), kept);
	return CUDA_SUCCESS;
}

static bool is_reuse_policy(CUmemPool_attribute attribute)
{
	return attribute >= CU_MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES &&
	       attribute <= CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES;
}

uint64_t *rk_pool_figure(struct rk_pool *pool, CUmemPool_attribute attribute)
{
	switch (attribute) {
	case CU_MEMPOOL_ATTR_RELEASE_THRESHOLD:
		return &pool->threshold;
	case CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT:
		return &pool->reserved;
	case CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH:
		return &pool->most_reserved;
	case CU_MEMPOOL_ATTR_USED_MEM_CURRENT:
		return &pool->used;
	case CU_MEMPOOL_ATTR_USED_MEM_HIGH:
		return &pool->most_used;
	default:
		return NULL;
	}
}

CUresult rk_pool_reset_peak(struct rk_pool *pool, CUmemPool_attribute attribute, uint64_t value)
{
	if (!value && attribute == CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH)
		pool->most_reserved = pool->reserved;
	else if (!value && attribute == CU_MEMPOOL_ATTR_USED_MEM_HIGH)
		pool->most_used = pool->used;
	else
		return CUDA_ERROR_INVALID_VALUE;
	return CUDA_SUCCESS;
}

CUresult cuMemPoolGetAttribute(CUmemoryPool handle, CUmemPool_attribute attribute, void *value)
{
	struct rk_pool *pool;

	ENTER(NEED_INIT);
	if (!value || !(pool = find(handle)))
		return CUDA_ERROR_INVALID_VALUE;
	if (is_reuse_policy(attribute))
		*(int *)value = !pool->forbids_reuse[attribute];
	else if (rk_pool_figure(pool, attribute))
		*(uint64_t *)value = *rk_pool_figure(pool, attribute);
	else
		return CUDA_ERROR_INVALID_VALUE;
	return CUDA_SUCCESS;
}

CUresult cuMemPoolSetAttribute(CUmemoryPool handle, CUmemPool_attribute attribute, void *value)
{
	struct rk_pool *pool;

	ENTER(NEED_INIT);
	if (!value || !(pool = find(handle)))
		return CUDA_ERROR_INVALID_VALUE;
	if (is_reuse_policy(attribute))
		pool->forbids_reuse[attribute] = !*(int *)value;
	else if (attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD)
		pool->threshold = *(uint64_t *)value;
	else
		return rk_pool_reset_peak(pool, attribute, *(uint64_t *)value);
	return CUDA_SUCCESS;
}

bool rk_grant_access(unsigned *peers, const CUmemAccessDesc *grants, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (!grants || !rk_is_on_a_device(grants[i].location))
			return false;
		*peers &= ~(1U << grants[i].location.id);
		if (grants[i].flags != CU_MEM_ACCESS_FLAGS_PROT_NONE)
			*peers |= 1U << grants[i].location.id;
	}
	return true;
}

CUresult cuMemPoolSetAccess(CUmemoryPool handle, const CUmemAccessDesc *grants, size_t count)
{
	struct rk_pool *pool;

	ENTER(NEED_INIT);
	return (pool = find(handle)) && rk_grant_access(&pool->peers, grants, count)
		       ? CUDA_SUCCESS
		       : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemPoolGetAccess(CUmemAccess_flags *flags, CUmemoryPool handle, CUmemLocation *location)
{
	const struct rk_pool *pool;

	ENTER(NEED_INIT);
	if (!flags || !location || !rk_is_on_a_device(*location) || !(pool = find(handle)))
		return CUDA_ERROR_INVALID_VALUE;
	*flags = location->id == pool->device || pool->peers >> location->id & 1
			 ? CU_MEM_ACCESS_FLAGS_PROT_READWRITE
			 : CU_MEM_ACCESS_FLAGS_PROT_NONE;
	return CUDA_SUCCESS;
}

static CUresult capture_allocation(CUdeviceptr *address, size_t size, const struct rk_pool *pool,
				   CUstream stream)
{
	CUDA_MEM_ALLOC_NODE_PARAMS params = {
		.poolProps = {CU_MEM_ALLOCATION_TYPE_PINNED,
			      .location = {CU_MEM_LOCATION_TYPE_DEVICE, pool->device}},
		.bytesize = size,
	};
	struct rk_work *work;
	CUresult result = rk_alloc_new(&work, &params);

	if (result)
		return result;
	*address = rk_memory_work_address(work);
	return rk_submit(stream, work, NULL);
}

/* The memory is there at once, which is as early as the stream could want it. */
static CUresult allocate(CUdeviceptr *address, size_t size, struct rk_pool *pool, CUstream handle)
{
	struct rk_stream *stream = rk_stream_find(handle);
	struct rk_memory *memory;
	CUresult result;

	if (!address || !size || !pool)
		return CUDA_ERROR_INVALID_VALUE;
	if ((result = rk_check_submit(stream)))
		return result;
	if (stream->capture)
		return capture_allocation(address, size, pool, handle);
	if (size > pool->limit - pool->used ||
	    !(memory = rk_memory_new(MEMORY_DEVICE, size, NULL, pool->device)))
		return CUDA_ERROR_OUT_OF_MEMORY;
	memory->pool = pool;
	rk_pool_take(pool, size);
	*address = memory->span.start;
	return CUDA_SUCCESS;
}

CUresult cuMemAllocAsync(CUdeviceptr *address, size_t size, CUstream handle)
{
	const struct rk_stream *stream;

	ENTER(NEED_CONTEXT);
	if (!(stream = rk_stream_find(handle)))
		return CUDA_ERROR_INVALID_HANDLE;
	return allocate(address, size,
			current_pool(((struct rk_context *)stream->object.owner)->device), handle);
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr *address, size_t size, CUmemoryPool pool,
				 CUstream stream)
{
	ENTER(NEED_CONTEXT);
	return allocate(address, size, find(pool), stream);
}

struct late_free {
	struct rk_work work;
	void *handle;
};

static CUresult run_free(struct rk_work *work)
{
	rk_object_destroy_handle(((struct late_free *)work)->handle, KIND_MEMORY);
	return CUDA_SUCCESS;
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream handle)
{
	const struct rk_memory *memory;
	const struct rk_stream *stream;
	struct late_free *late;

	ENTER(NEED_CONTEXT);
	if (!(stream = rk_stream_find(handle)))
		return CUDA_ERROR_INVALID_HANDLE;
	if (!(memory = rk_memory_starting_at(address, 1 << MEMORY_DEVICE)))
		return CUDA_ERROR_INVALID_VALUE;
	if (memory->loan)
		return rk_free_graph_memory(memory, handle);
	if (stream->capture)
		return rk_explain(CUDA_ERROR_INVALID_VALUE,
				  "a graph can free only memory that a graph has allocated");
	if ((late = rk_work_new(sizeof *late, run_free)))
		late->handle = memory->object.handle;
	return rk_submit(handle, (struct rk_work *)late, NULL);
}
