/* Attributes and occupancy of kernels. */
#include "cpu/driver/driver.h"

#define SHARED_STEP 128

/* Takes a CUfunction, or a CUkernel for the current context. */
static struct rk_function *find_function(const void *handle)
{
	struct rk_function *function = rk_object_find(handle, KIND_FUNCTION);

	return function ? function : rk_kernel_function(handle, rk_current_context()->device);
}

unsigned rk_function_max_threads(const struct rk_function *function)
{
	const struct rk_ptx_function *source = function->source;
	const uint32_t *required = source->required_threads;
	uint64_t threads = RK_MIN(rk_warps_by_registers(function->info.registers) * RK_WARP_SIZE,
				  RK_MAX_BLOCK_THREADS);

	if (required[0])
		return required[0] * RK_MAX(required[1], 1) * RK_MAX(required[2], 1);
	return source->max_threads ? RK_MIN(source->max_threads, RK_MAX_BLOCK_THREADS) : threads;
}

unsigned rk_blocks_per_sm(const struct rk_function *function, unsigned threads,
			  size_t dynamic_shared)
{
	const struct rk_profile *card = rk_cpu.spec.profile;
	unsigned warps = rk_divide_up(threads, RK_WARP_SIZE);
	uint64_t shared = rk_round_up(rk_program_shared_bytes(function->program) + dynamic_shared +
					      rk_reserved_shared(),
				      SHARED_STEP);
	unsigned blocks = card->blocks_per_sm;

	if (threads > rk_function_max_threads(function) ||
	    dynamic_shared > (size_t)function->max_dynamic_shared)
		return 0;
	blocks = RK_MIN(blocks, card->threads_per_sm / RK_WARP_SIZE / warps);
	blocks = RK_MIN(blocks, rk_warps_by_registers(function->info.registers) / warps);
	return shared ? RK_MIN(blocks, card->shared_per_sm_kib * RK_KIB / shared) : blocks;
}

static int64_t constant_bytes(const struct rk_module *module)
{
	uint64_t bytes = 0;

	RK_EACH(variable, &module->ptx->variables)
		if ((*variable)->space == RK_PTX_CONST)
			bytes = rk_round_up(bytes, (*variable)->align) + (*variable)->size;
	return (int64_t)bytes;
}

#define HAS(name) [CU_FUNC_ATTRIBUTE_##name]

static CUresult get_attribute(int *value, CUfunction_attribute attribute,
			      const struct rk_function *function)
{
	if (!function)
		return CUDA_ERROR_INVALID_HANDLE;
	if (!value || attribute >= CU_FUNC_ATTRIBUTE_MAX)
		return CUDA_ERROR_INVALID_VALUE;
	*value = (int)(const int64_t[CU_FUNC_ATTRIBUTE_MAX]){
		HAS(MAX_THREADS_PER_BLOCK) = rk_function_max_threads(function),
		HAS(SHARED_SIZE_BYTES) = rk_program_shared_bytes(function->program),
		HAS(CONST_SIZE_BYTES) = constant_bytes(function->module),
		HAS(LOCAL_SIZE_BYTES) = rk_program_local_bytes(function->program),
		HAS(NUM_REGS) = function->info.registers,
		HAS(PTX_VERSION) =
			RK_MIN(function->module->ptx->target, function->module->binary_arch),
		HAS(BINARY_VERSION) = function->module->binary_arch,
		HAS(MAX_DYNAMIC_SHARED_SIZE_BYTES) = function->max_dynamic_shared,
		HAS(PREFERRED_SHARED_MEMORY_CARVEOUT) = function->carveout,
	}[attribute];
	return CUDA_SUCCESS;
}

static CUresult set_attribute(struct rk_function *function, CUfunction_attribute attribute,
			      int value)
{
	uint64_t limit = rk_cpu.spec.profile->shared_per_block_kib * RK_KIB;

	if (!function)
		return CUDA_ERROR_INVALID_HANDLE;
	if (attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES && value >= 0 &&
	    rk_fits(rk_program_shared_bytes(function->program), value, limit))
		function->max_dynamic_shared = value;
	else if (attribute == CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT && value >= -1 &&
		 value <= 100)
		function->carveout = value;
	else
		return CUDA_ERROR_INVALID_VALUE;
	return CUDA_SUCCESS;
}

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction handle)
{
	ENTER(NEED_CONTEXT);
	return get_attribute(value, attribute, rk_object_find(handle, KIND_FUNCTION));
}

CUresult cuFuncSetAttribute(CUfunction handle, CUfunction_attribute attribute, int value)
{
	struct rk_function *function;
	CUresult result;

	ENTER(NEED_CONTEXT);
	function = rk_object_find(handle, KIND_FUNCTION);
	if (!(result = set_attribute(function, attribute, value)))
		function->set_on_function |= 1U << attribute;
	return result;
}

CUresult cuKernelGetAttribute(int *value, CUfunction_attribute attribute, CUkernel handle,
			      CUdevice device)
{
	ENTER(NEED_INIT);
	return !rk_is_device(device)
		       ? CUDA_ERROR_INVALID_DEVICE
		       : get_attribute(value, attribute, rk_kernel_function(handle, device));
}

CUresult cuKernelSetAttribute(CUfunction_attribute attribute, int value, CUkernel handle,
			      CUdevice device)
{
	struct rk_function *function;
	struct rk_function ignored;

	ENTER(NEED_INIT);
	if (!rk_is_device(device))
		return CUDA_ERROR_INVALID_DEVICE;
	function = rk_kernel_function(handle, device);
	if (function && attribute < CU_FUNC_ATTRIBUTE_MAX &&
	    function->set_on_function >> attribute & 1) {
		ignored = *function;
		function = &ignored;
	}
	return set_attribute(function, attribute, value);
}

CUresult cuFuncGetName(const char **name, CUfunction handle)
{
	const struct rk_function *function;

	ENTER(NEED_CONTEXT);
	if (!name || !(function = rk_object_find(handle, KIND_FUNCTION)))
		return name && handle ? CUDA_ERROR_INVALID_HANDLE : CUDA_ERROR_INVALID_VALUE;
	*name = function->source->name;
	return CUDA_SUCCESS;
}

CUresult cuFuncGetModule(CUmodule *module, CUfunction handle)
{
	const struct rk_function *function;

	ENTER(NEED_CONTEXT);
	if (!module || !(function = rk_object_find(handle, KIND_FUNCTION)))
		return module ? CUDA_ERROR_INVALID_HANDLE : CUDA_ERROR_INVALID_VALUE;
	*module = function->module->object.handle;
	return CUDA_SUCCESS;
}

CUresult cuFuncSetCacheConfig(CUfunction handle, CUfunc_cache config)
{
	ENTER(NEED_CONTEXT);
	return rk_object_find(handle, KIND_FUNCTION) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, CUfunction handle, int threads,
						     size_t dynamic_shared)
{
	const struct rk_function *function;

	ENTER(NEED_CONTEXT);
	if (!(function = find_function(handle)))
		return CUDA_ERROR_INVALID_HANDLE;
	if (!blocks || threads <= 0)
		return CUDA_ERROR_INVALID_VALUE;
	*blocks = (int)rk_blocks_per_sm(function, threads, dynamic_shared);
	return CUDA_SUCCESS;
}
