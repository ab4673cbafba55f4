/* Contexts own streams, events, modules and memory. Unlike on a GPU, they share one sticky error.
 */
#include "cpu/driver/driver.h"

#define MAX_CONTEXT_DEPTH 32
#define PRIORITIES 6

static _Thread_local CUcontext stack[MAX_CONTEXT_DEPTH];
static _Thread_local unsigned depth;

/* Its handle outlives a reset, which only destroys what it owns. */
static struct rk_object *primary;
static unsigned primary_users;
static unsigned primary_flags;

static size_t limits[] = {
	[CU_LIMIT_STACK_SIZE] = RK_KIB,
	[CU_LIMIT_PRINTF_FIFO_SIZE] = RK_MIB,
	[CU_LIMIT_MALLOC_HEAP_SIZE] = 8 * RK_MIB,
};

struct rk_object *rk_current_context(void)
{
	struct rk_object *context = depth ? rk_object_find(stack[depth - 1], KIND_CONTEXT) : NULL;

	return context == primary && !primary_users ? NULL : context;
}

CUresult rk_context_status(void)
{
	if (!depth)
		return CUDA_ERROR_INVALID_CONTEXT;
	return rk_current_context() ? rk_cpu.sticky_error : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

static void reset_primary(void)
{
	rk_wait_all();
	while (primary && primary->children)
		rk_object_destroy(primary->children);
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
	ENTER(NEED_INIT);
	if (!context || device != 0)
		return context ? CUDA_ERROR_INVALID_DEVICE : CUDA_ERROR_INVALID_VALUE;
	if (!primary && !(primary = rk_object_new(sizeof *primary, KIND_CONTEXT, NULL, NULL)))
		return CUDA_ERROR_OUT_OF_MEMORY;
	primary_users++;
	*context = primary->handle;
	return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device)
{
	ENTER(NEED_INIT);
	if (device != 0 || !primary_users)
		return device ? CUDA_ERROR_INVALID_DEVICE : CUDA_ERROR_INVALID_CONTEXT;
	if (--primary_users == 0)
		reset_primary();
	return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxReset_v2(CUdevice device)
{
	ENTER(NEED_INIT);
	if (device != 0)
		return CUDA_ERROR_INVALID_DEVICE;
	reset_primary();
	return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxSetFlags_v2(CUdevice device, unsigned flags)
{
	ENTER(NEED_INIT);
	if (device != 0)
		return CUDA_ERROR_INVALID_DEVICE;
	primary_flags = flags;
	return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *active)
{
	ENTER(NEED_INIT);
	if (device != 0 || !flags || !active)
		return device ? CUDA_ERROR_INVALID_DEVICE : CUDA_ERROR_INVALID_VALUE;
	*flags = primary_flags;
	*active = primary_users > 0;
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
	struct rk_object *context;

	ENTER(NEED_INIT);
	if (!handle || device != 0)
		return handle ? CUDA_ERROR_INVALID_DEVICE : CUDA_ERROR_INVALID_VALUE;
	if (!(context = rk_object_new(sizeof *context, KIND_CONTEXT, NULL, NULL)))
		return CUDA_ERROR_OUT_OF_MEMORY;
	*handle = context->handle;
	return push(*handle);
}

#if CUDA_VERSION < 12050
typedef struct CUctxCreateParams_st CUctxCreateParams;
#endif

CUresult cuCtxCreate_v4(CUcontext *handle, CUctxCreateParams *params, unsigned flags,
			CUdevice device)
{
	return cuCtxCreate_v2(handle, flags, device);
}

CUresult cuCtxDestroy_v2(CUcontext handle)
{
	ENTER(NEED_INIT);
	rk_wait_all();
	if ((primary && handle == primary->handle) ||
	    rk_object_destroy_handle(handle, KIND_CONTEXT))
		return CUDA_ERROR_INVALID_CONTEXT;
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
	*device = 0;
	return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize(void)
{
	ENTER(NEED_CONTEXT);
	return rk_any_capturing(false) ? CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED : rk_wait_all();
}

CUresult cuCtxSetLimit(CUlimit limit, size_t value)
{
	ENTER(NEED_CONTEXT);
	if (limit >= RK_COUNT(limits))
		return CUDA_ERROR_UNSUPPORTED_LIMIT;
	limits[limit] = value;
	return CUDA_SUCCESS;
}

CUresult cuCtxGetLimit(size_t *value, CUlimit limit)
{
	ENTER(NEED_CONTEXT);
	if (!value || limit >= RK_COUNT(limits))
		return value ? CUDA_ERROR_UNSUPPORTED_LIMIT : CUDA_ERROR_INVALID_VALUE;
	*value = limits[limit];
	return CUDA_SUCCESS;
}

CUresult cuCtxGetStreamPriorityRange(int *least, int *greatest)
{
	ENTER(NEED_CONTEXT);
	if (least)
		*least = 0;
	if (greatest)
		*greatest = 1 - PRIORITIES;
	return CUDA_SUCCESS;
}
