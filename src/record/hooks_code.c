/* Hooks for the calls that set up the driver, load code and hand out its parts. */
#include "record/hook.h"
#include "record/order.h"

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

static CUresult note_function_attribute(CUresult result, CUfunction handle,
					CUfunction_attribute attribute, int value)
{
	struct rk_function *function = rk_function_of(handle);

	if (function && !result && attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)
		function->opts_in_by_function = true;
	return note_attribute(result, handle, attribute, value);
}

static void note_variable(void *handle, const char *symbol, CUdeviceptr address, size_t size)
{
	const struct rk_module *module = rk_adopt_module(handle);

	if (module)
		rk_add_allocation(RK_BUFFER_DEVICE, address, size, module, symbol);
}

static void note_kernels(CUkernel *kernels, unsigned count, CUlibrary library)
{
	const struct rk_driver *driver = &rk_recorder.driver;
	unsigned filled = 0;
	const char *symbol;

	if (!driver->cuLibraryGetKernelCount || driver->cuLibraryGetKernelCount(&filled, library))
		return;
	for (unsigned i = 0; i < RK_MIN(count, filled); i++)
		if (driver->cuKernelGetName(&symbol, kernels[i]) == CUDA_SUCCESS)
			rk_add_function(kernels[i], library, symbol);
}

static struct rk_module *module_with(CUkernel kernel)
{
	const struct rk_function *function = rk_is_timing() ? rk_function_of(kernel) : NULL;

	return function ? function->module : NULL;
}

static bool is_active(CUdevice device)
{
	int active = false;

	rk_recorder.driver.cuDevicePrimaryCtxGetState(device, &(unsigned){0}, &active);
	return active;
}

#define ENDS_PRIMARY(name, has_ended)                                                    \
	RK_HOOK_AS(name, false, (CUdevice device), (device), rk_primary_may_end(device); \
		   result = RK_FORWARD((device));                                        \
		   rk_primary_ended(device, !result && (has_ended)))

/* `statement` may use `called`, the time at which the call began. */
#define SETUP(name, params, args, statement)                              \
	RK_HOOK_AS(                                                       \
		name, false, params, args,                                \
		uint64_t called __attribute__((unused)) = rk_span_time(); \
		if (!(result = note_setup(RK_FORWARD(args)))) { statement; })

/* The program may have asked for only one of the two, so we ask again. */
#define VARIABLE(name, Owner)                                                                   \
	RK_AFTER(name, (CUdeviceptr * address, size_t * size, Owner owner, const char *symbol), \
		 (address, size, owner, symbol), CUdeviceptr start;                             \
		 size_t length; if (!real(&start, &length, owner, symbol))                      \
			 note_variable(owner, symbol, start, length))

/*
 * It is watched even when nothing is recorded, so that no process is taken for one that bypassed
 * us.
 */
CUresult cuInit(unsigned flags)
{
	__typeof__(cuInit) *real = rk_real("cuInit");
	CUresult result;

	if (!real)
		return CUDA_ERROR_NOT_SUPPORTED;
	rk_note_init();
	result = real(flags);
	return rk_recorder.session ? note_setup(result) : result;
}

/* clang-format off */
RK_AFTER(cuCtxCreate_v2, (CUcontext *context, unsigned flags, CUdevice device),
	 (context, flags, device), rk_context_created(*context))
RK_AFTER(cuCtxCreate_v3,
	 (CUcontext *context, CUexecAffinityParam *params, int count, unsigned flags, CUdevice device),
	 (context, params, count, flags, device), rk_context_created(*context))
RK_AFTER(cuCtxCreate_v4,
	 (CUcontext *context, CUctxCreateParams *params, unsigned flags, CUdevice device),
	 (context, params, flags, device), rk_context_created(*context))
RK_HOOK_AS(cuCtxDestroy_v2, false, (CUcontext context), (context),
	   rk_context_may_end(context); result = RK_FORWARD((context));
	   rk_context_ended(context, !result))
ENDS_PRIMARY(cuDevicePrimaryCtxReset, true)
ENDS_PRIMARY(cuDevicePrimaryCtxReset_v2, true)
ENDS_PRIMARY(cuDevicePrimaryCtxRelease, !is_active(device))
ENDS_PRIMARY(cuDevicePrimaryCtxRelease_v2, !is_active(device))

SETUP(cuModuleLoad, (CUmodule *module, const char *path), (module, path),
      rk_add_module_file(*module, path, false); rk_time_load(*module, called))
SETUP(cuModuleLoadData, (CUmodule *module, const void *image), (module, image),
      rk_add_module(*module, image, false); rk_time_load(*module, called))
SETUP(cuModuleLoadFatBinary, (CUmodule *module, const void *image), (module, image),
      rk_add_module(*module, image, false); rk_time_load(*module, called))
SETUP(cuModuleLoadDataEx,
      (CUmodule *module, const void *image, unsigned count, CUjit_option *options, void **values),
      (module, image, count, options, values),
      rk_add_module(*module, image, false); rk_time_load(*module, called);
      rk_note_jit_options(*module, count, options, values))
SETUP(cuLibraryLoadData,
      (CUlibrary *library, const void *image, CUjit_option *jit_options, void **jit_values,
       unsigned jit_count, CUlibraryOption *options, void **values, unsigned count),
      (library, image, jit_options, jit_values, jit_count, options, values, count),
      rk_add_module(*library, image, true); rk_time_load(*library, called);
      rk_note_jit_options(*library, jit_count, jit_options, jit_values))
SETUP(cuLibraryLoadFromFile,
      (CUlibrary *library, const char *path, CUjit_option *jit_options, void **jit_values,
       unsigned jit_count, CUlibraryOption *options, void **values, unsigned count),
      (library, path, jit_options, jit_values, jit_count, options, values, count),
      rk_add_module_file(*library, path, true); rk_time_load(*library, called);
      rk_note_jit_options(*library, jit_count, jit_options, jit_values))
RK_BEFORE(cuModuleUnload, (CUmodule module), (module), rk_remove_module(module); rk_order_barrier())
RK_BEFORE(cuLibraryUnload, (CUlibrary library), (library),
	  rk_remove_module(library); rk_order_barrier())

SETUP(cuModuleGetFunction, (CUfunction *function, CUmodule module, const char *symbol),
      (function, module, symbol),
      rk_add_function(*function, module, symbol); rk_time_use(rk_module_of(module), called))
SETUP(cuLibraryGetKernel, (CUkernel *kernel, CUlibrary library, const char *symbol),
      (kernel, library, symbol),
      rk_add_function(*kernel, library, symbol); rk_time_use(rk_module_of(library), called))
SETUP(cuLibraryGetModule, (CUmodule *module, CUlibrary library), (module, library),
      rk_add_alias(*module, library); rk_time_use(rk_module_of(library), called))
SETUP(cuKernelGetFunction, (CUfunction *function, CUkernel kernel), (function, kernel),
      rk_add_alias(*function, kernel); rk_time_use(module_with(kernel), called))
SETUP(cuLibraryEnumerateKernels, (CUkernel *kernels, unsigned count, CUlibrary library),
      (kernels, count, library), note_kernels(kernels, count, library))

VARIABLE(cuModuleGetGlobal_v2, CUmodule)
VARIABLE(cuLibraryGetGlobal, CUlibrary)
VARIABLE(cuLibraryGetManaged, CUlibrary)

RK_HOOK_AS(cuFuncSetAttribute, false, (CUfunction function, CUfunction_attribute which, int value),
	   (function, which, value),
	   result = note_function_attribute(RK_FORWARD((function, which, value)), function, which,
					    value))
RK_HOOK_AS(cuKernelSetAttribute, false,
	   (CUfunction_attribute which, int value, CUkernel kernel, CUdevice device),
	   (which, value, kernel, device),
	   result = note_attribute(RK_FORWARD((which, value, kernel, device)), kernel, which,
				   value))
/* clang-format on */
