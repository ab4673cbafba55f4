/* Attributes and parameters of kernels. */
#include "cpu/driver/driver.h"

unsigned rk_function_max_threads(const struct rk_function *function)
{
	uint64_t threads = function->source->max_threads; /* from .maxntid or .reqntid */

	if (!threads)
		threads = (uint64_t)rk_warps_by_registers(function->info.registers) * RK_WARP_SIZE;
	return RK_MIN(threads, RK_MAX_BLOCK_THREADS);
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

CUresult cuKernelSetCacheConfig(CUkernel handle, CUfunc_cache config, CUdevice device)
{
	ENTER(NEED_INIT);
	if (!rk_is_device(device))
		return CUDA_ERROR_INVALID_DEVICE;
	return rk_object_find(handle, KIND_KERNEL) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

static CUresult get_param(size_t *offset, size_t *size, const struct rk_function *function,
			  size_t index)
{
	if (!function)
		return CUDA_ERROR_INVALID_HANDLE;
	if (!offset || index >= function->info.params.count)
		return CUDA_ERROR_INVALID_VALUE;
	*offset = function->info.params.items[index].offset;
	if (size)
		*size = function->info.params.items[index].size;
	return CUDA_SUCCESS;
}

CUresult cuFuncGetParamInfo(CUfunction handle, size_t index, size_t *offset, size_t *size)
{
	ENTER(NEED_CONTEXT);
	return get_param(offset, size, rk_object_find(handle, KIND_FUNCTION), index);
}

CUresult cuKernelGetParamInfo(CUkernel handle, size_t index, size_t *offset, size_t *size)
{
	ENTER(NEED_INIT);
	return get_param(offset, size, rk_kernel_function(handle, 0), index);
}
