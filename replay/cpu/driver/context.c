/*
 * Contexts own streams, events, modules and memory. Unlike on a GPU, they share one sticky error.
 */
#include "cpu/driver/driver.h"

#define MAX_CONTEXT_DEPTH 32

static _Thread_local CUcontext stack[MAX_CONTEXT_DEPTH];
static _Thread_local unsigned depth;

/* The handle of each outlives a reset, which only destroys what it owns. */
static struct rk_context *primaries[RK_MAX_EMULATED_GPUS];

struct rk_context *rk_current_context(void)
{
	struct rk_context *context = depth ? rk_object_find(stack[depth - 1], KIND_CONTEXT) : NULL;

	return context && context->is_active ? context : NULL;
}

struct rk_object *rk_current_owner(void)
{
	return (struct rk_object *)rk_current_context();
}

CUresult rk_context_status(void)
{
	if (!depth)
		return CUDA_ERROR_INVALID_CONTEXT;
	return rk_current_context() ? rk_cpu.sticky_error : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

static void set_default_limits(struct rk_context *context)
{
	memset(context->limits, 0, sizeof context->limits);
	context->limits[CU_LIMIT_STACK_SIZE] = RK_KIB;
	context->limits[CU_LIMIT_PRINTF_FIFO_SIZE] = RK_MIB;
	context->limits[CU_LIMIT_MALLOC_HEAP_SIZE] = 8 * RK_MIB;
}

static bool are_valid_flags(unsigned flags)
{
	return !(flags & ~CU_CTX_FLAGS_MASK) && __builtin_popcount(flags & CU_CTX_SCHED_MASK) <= 1;
}

/* Of the sticky errors, only a failed assertion ends with its context. */
static void wind_up(CUcontext handle)
{
	if (rk_wait_context(handle) == CUDA_ERROR_ASSERT)
		rk_cpu.sticky_error = CUDA_SUCCESS;
}

static struct rk_context *new_context(CUdevice device)
{
	struct rk_context *context = rk_object_new(sizeof *context, KIND_CONTEXT, NULL, NULL);

	if (!context)
		return NULL;
	context->device = device;
	set_default_limits(context);
	return context;
}

static CUresult find_primary(struct rk_context **out, CUdevice device)
{
	if (!rk_is_device(device))
		return CUDA_ERROR_INVALID_DEVICE;
	if (!primaries[device] && !(primaries[device] = new_context(device)))
		return CUDA_ERROR_OUT_OF_MEMORY;
	*out = primaries[device];
	(*out)->is_primary = true;
	return CUDA_SUCCESS;
}

static void reset(struct rk_context *primary)
{
	wind_up(primary->object.handle);
	while (primary->object.children)
		rk_object_destroy(primary->object.children);
	set_default_limits(primary);
	primary->peers = 0;
	primary->is_active = false;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *handle, CUdevice device)
{
	struct rk_context *primary;
	CUresult result;

	ENTER(NEED_INIT);
	if (!handle)
		return CUDA_ERROR_INVALID_VALUE;
	if ((result = find_primary(&primary, device)))
		return result;
	primary->users++;
	primary->is_active = true;
	*handle = primary->object.handle;
	return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device)
{
	struct rk_context *primary;
	CUresult result;

	ENTER(NEED_INIT);
	if ((result = find_primary(&primary, device)))
		return result;
	if (!primary->users)
		return CUDA_ERROR_INVALID_CONTEXT;
	if (--primary->users == 0)
		reset(primary);
	return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxReset_v2(CUdevice device)
{
	struct rk_context *primary;
	CUresult result;

	ENTER(NEED_INIT);
	if (!(result = find_primary(&primary, device)))
		reset(primary);
	return result;
}

CUresult cuDevicePrimaryCtxSetFlags_v2(CUdevice device, unsigned flags)
{
	struct rk_context *primary;
	CUresult result;

	ENTER(NEED_INIT);
	if (!are_valid_flags(flags))
		return CUDA_ERROR_INVALID_VALUE;
	if (!(result = find_primary(&primary, device)))
		primary->flags = flags;
	return result;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *active)
{
	struct rk_context *primary;
	CUresult result;

	ENTER(NEED_INIT);
	if (!flags || !active)
		return CUDA_ERROR_INVALID_VALUE;
	if ((result = find_primary(&primary, device)))
		return result;
	*flags = primary->flags;
	*active = primary->is_active;
	return CUDA_SUCCESS;
}

static CUresult push(CUcontext handle)
{
	if (!rk_object_find(handle, KIND_CONTEXT))
		return CUDA_ERROR_INVALID_CONTEXT;
	if (depth == MAX_CONTEXT_DEPTH)
		return CUDA_ERROR_OUT_OF_MEMORY;
	stack[depth++] = handle;
	return CUDA_SUCCESS;
}

CUresult cuCtxCreate_v2(CUcontext *handle, unsigned flags, CUdevice device)
{
	struct rk_context *context;

	ENTER(NEED_INIT);
	if (!handle || !are_valid_flags(flags))
		return CUDA_ERROR_INVALID_VALUE;
	if (!rk_is_device(device))
		return CUDA_ERROR_INVALID_DEVICE;
	if (!(context = new_context(device)))
		return CUDA_ERROR_OUT_OF_MEMORY;
	context->is_active = true;
	*handle = context->object.handle;
	return push(*handle);
}

CUresult cuCtxCreate_v4(CUcontext *handle, CUctxCreateParams *params, unsigned flags,
			CUdevice device)
{
	return rk_has_call(__func__) ? cuCtxCreate_v2(handle, flags, device)
				     : CUDA_ERROR_NOT_SUPPORTED;
}

CUresult cuCtxDestroy_v2(CUcontext handle)
{
	struct rk_context *context;

	ENTER(NEED_INIT);
	wind_up(handle);
	if (!(context = rk_object_find(handle, KIND_CONTEXT)) || context->is_primary)
		return CUDA_ERROR_INVALID_CONTEXT;
	rk_object_destroy(&context->object);
	if (depth && stack[depth - 1] == handle)
		depth--;
	return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent_v2(CUcontext handle)
{
	ENTER(NEED_INIT);
	return push(handle);
}

CUresult cuCtxPopCurrent_v2(CUcontext *handle)
{
	ENTER(NEED_INIT);
	if (!depth)
		return CUDA_ERROR_INVALID_CONTEXT;
	depth--;
	if (handle)
		*handle = stack[depth];
	return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext handle)
{
	ENTER(NEED_INIT);
	if (handle && !rk_object_find(handle, KIND_CONTEXT))
		return CUDA_ERROR_INVALID_CONTEXT;
	depth -= depth > 0;
	return handle ? push(handle) : CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *handle)
{
	ENTER(NEED_INIT);
	if (!handle)
		return CUDA_ERROR_INVALID_VALUE;
	*handle = depth ? stack[depth - 1] : NULL;
	return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device)
{
	ENTER(NEED_INIT);
	if (!device || !rk_current_context())
		return device ? rk_context_status() : CUDA_ERROR_INVALID_VALUE;
	*device = rk_current_context()->device;
	return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize(void)
{
	CUresult result;

	ENTER(NEED_CONTEXT);
	return (result = rk_check_wait(NULL)) ? result : rk_wait_context(stack[depth - 1]);
}

CUresult cuCtxEnablePeerAccess(CUcontext handle, unsigned flags)
{
	const struct rk_context *peer;
	struct rk_context *context;

	ENTER(NEED_CONTEXT);
	context = rk_current_context();
	if (flags || !(peer = rk_object_find(handle, KIND_CONTEXT)) || peer == context)
		return flags ? CUDA_ERROR_INVALID_VALUE : CUDA_ERROR_INVALID_CONTEXT;
	if (peer->device == context->device)
		return CUDA_ERROR_PEER_ACCESS_UNSUPPORTED;
	if (context->peers >> peer->device & 1)
		return CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED;
	context->peers |= 1U << peer->device;
	return CUDA_SUCCESS;
}

CUresult cuCtxSetLimit(CUlimit limit, size_t value)
{
	ENTER(NEED_CONTEXT);
	if (limit >= RK_COUNT(rk_current_context()->limits))
		return CUDA_ERROR_UNSUPPORTED_LIMIT;
	if (limit == CU_LIMIT_MALLOC_HEAP_SIZE && rk_current_context()->heap)
		return rk_explain(CUDA_ERROR_INVALID_VALUE,
				  "the heap's size must be set before a kernel calls malloc");
	rk_current_context()->limits[limit] = value;
	return CUDA_SUCCESS;
}

CUresult cuCtxGetLimit(size_t *value, CUlimit limit)
{
	ENTER(NEED_CONTEXT);
	if (!value || limit >= RK_COUNT(rk_current_context()->limits))
		return value ? CUDA_ERROR_UNSUPPORTED_LIMIT : CUDA_ERROR_INVALID_VALUE;
	*value = rk_current_context()->limits[limit];
	return CUDA_SUCCESS;
}

CUresult cuCtxGetStreamPriorityRange(int *least, int *greatest)
{
	ENTER(NEED_CONTEXT);
	if (least)
		*least = 0;
	if (greatest)
		*greatest = GREATEST_PRIORITY;
	return CUDA_SUCCESS;
}
