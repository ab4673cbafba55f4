/* Hooks for the calls that set up the driver, load code and hand out its parts. */
#include "record/recorder.h"

static CUresult note_setup(CUresult result)
{
	if (result && result != CUDA_ERROR_NOT_FOUND)
		rk_recorder.session->setup_error = (int)result;
	return result;
}

/* A refused request is kept too, unless one was granted: another device may grant it. */
static CUresult note_attribute(CUresult result, const void *handle, CUfunction_attribute attribute,
			       int value)
{
	struct rk_function *function = rk_function_of(handle);

	if (function && attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES &&
	    value >= 0 && (result == CUDA_SUCCESS || !function->shared_opt_in))
		function->shared_opt_in = value;
	if (function && !result && attribute >= CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH &&
	    attribute <= CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH)
		function->cluster[attribute - CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH] = value;
	return result;
}

static void note_variable(const void *handle, const char *symbol)
{
	struct rk_module *module = rk_module_of(handle);

	if (module)
		rk_module_variable(module, symbol);
}

static void context_ended(void)
{
	rk_prune_allocations();
	rk_forget_contexts();
}

#define SETUP(name, params, args, statement) \
	RK_HOOK_AS(                          \
		name, false, params, args, if (!(result = note_setup(real args))) { statement; })

/* clang-format off */
RK_HOOK_AS(cuInit, false, (unsigned flags), (flags),
	   rk_recorder.session->initialized = true; result = note_setup(real(flags)))
RK_AFTER(cuCtxDestroy_v2, (CUcontext context), (context), context_ended())
RK_AFTER(cuDevicePrimaryCtxReset, (CUdevice device), (device), context_ended())
RK_AFTER(cuDevicePrimaryCtxReset_v2, (CUdevice device), (device), context_ended())
RK_AFTER(cuDevicePrimaryCtxRelease, (CUdevice device), (device), context_ended())
RK_AFTER(cuDevicePrimaryCtxRelease_v2, (CUdevice device), (device), context_ended())

SETUP(cuModuleLoad, (CUmodule *module, const char *path), (module, path),
      rk_add_module_file(*module, path, false))
SETUP(cuModuleLoadData, (CUmodule *module, const void *image), (module, image),
      rk_add_module(*module, image, false))
SETUP(cuModuleLoadFatBinary, (CUmodule *module, const void *image), (module, image),
      rk_add_module(*module, image, false))
SETUP(cuModuleLoadDataEx,
      (CUmodule *module, const void *image, unsigned count, CUjit_option *options, void **values),
      (module, image, count, options, values), rk_add_module(*module, image, false))
SETUP(cuLibraryLoadData,
      (CUlibrary *library, const void *image, CUjit_option *jit_options, void **jit_values,
       unsigned jit_count, CUlibraryOption *options, void **values, unsigned count),
      (library, image, jit_options, jit_values, jit_count, options, values, count),
      rk_add_module(*library, image, true))
SETUP(cuLibraryLoadFromFile,
      (CUlibrary *library, const char *path, CUjit_option *jit_options, void **jit_values,
       unsigned jit_count, CUlibraryOption *options, void **values, unsigned count),
      (library, path, jit_options, jit_values, jit_count, options, values, count),
      rk_add_module_file(*library, path, true))
RK_AFTER(cuModuleUnload, (CUmodule module), (module), rk_remove_module(module))
RK_AFTER(cuLibraryUnload, (CUlibrary library), (library), rk_remove_module(library))

SETUP(cuModuleGetFunction, (CUfunction *function, CUmodule module, const char *symbol),
      (function, module, symbol), rk_add_function(*function, module, symbol))
SETUP(cuLibraryGetKernel, (CUkernel *kernel, CUlibrary library, const char *symbol),
      (kernel, library, symbol), rk_add_function(*kernel, library, symbol))
SETUP(cuLibraryGetModule, (CUmodule *module, CUlibrary library), (module, library),
      rk_add_alias(*module, library))
SETUP(cuKernelGetFunction, (CUfunction *function, CUkernel kernel), (function, kernel),
      rk_add_alias(*function, kernel))

RK_AFTER(cuModuleGetGlobal_v2,
	 (CUdeviceptr *address, size_t *size, CUmodule module, const char *symbol),
	 (address, size, module, symbol), note_variable(module, symbol))
RK_AFTER(cuLibraryGetGlobal,
	 (CUdeviceptr *address, size_t *size, CUlibrary library, const char *symbol),
	 (address, size, library, symbol), note_variable(library, symbol))
RK_AFTER(cuLibraryGetManaged,
	 (CUdeviceptr *address, size_t *size, CUlibrary library, const char *symbol),
	 (address, size, library, symbol), note_variable(library, symbol))

RK_HOOK_AS(cuFuncSetAttribute, false, (CUfunction function, CUfunction_attribute which, int value),
	   (function, which, value),
	   result = note_attribute(real(function, which, value), function, which, value))
RK_HOOK_AS(cuKernelSetAttribute, false,
	   (CUfunction_attribute which, int value, CUkernel kernel, CUdevice device),
	   (which, value, kernel, device),
	   result = note_attribute(real(which, value, kernel, device), kernel, which, value))
/* clang-format on */
