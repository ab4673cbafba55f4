/* Libraries belong to no context. Each holds a module for each device, loaded when needed. */
#include "cpu/driver/driver.h"

struct library {
	struct rk_object object;
	struct rk_buf image;
	const void *const *parts;
	struct rk_module *modules[RK_MAX_EMULATED_GPUS];
};

struct kernel {
	struct rk_object object;
	CUlibrary library;
	const char *name;
};

static void release(struct rk_object *object)
{
	rk_buf_free(&((struct library *)object)->image);
}

CUresult cuLibraryLoadData(CUlibrary *handle, const void *code, CUjit_option *jit_options,
			   void **jit_values, unsigned jit_count, CUlibraryOption *options,
			   void **values, unsigned count)
{
	struct library *library;
	const uint8_t *data;
	size_t size;

	ENTER(NEED_INIT);
	if (!handle || !code)
		return CUDA_ERROR_INVALID_VALUE;
	if (!(library = rk_object_new(sizeof *library, KIND_LIBRARY, NULL, release)))
		return CUDA_ERROR_OUT_OF_MEMORY;
	data = rk_image_locate(code, &size);
	rk_buf_add(&library->image, data, size);
	library->parts = rk_image_parts(code);
	if (library->image.failed) {
		rk_object_destroy(&library->object);
		return CUDA_ERROR_OUT_OF_MEMORY;
	}
	*handle = library->object.handle;
	return CUDA_SUCCESS;
}

CUresult cuLibraryLoadFromFile(CUlibrary *handle, const char *path, CUjit_option *jit_options,
			       void **jit_values, unsigned jit_count, CUlibraryOption *options,
			       void **values, unsigned count)
{
	struct rk_buf file = {0};
	CUresult result;

	for (unsigned i = 0; i < count; i++)
		if (options[i] == CU_LIBRARY_BINARY_IS_PRESERVED)
			return CUDA_ERROR_INVALID_VALUE;
	if (!(result = rk_read_image(&file, path)))
		result =
			cuLibraryLoadData(handle, rk_buf_text(&file), NULL, NULL, 0, NULL, NULL, 0);
	rk_buf_free(&file);
	return result;
}

CUresult cuLibraryUnload(CUlibrary handle)
{
	ENTER(NEED_INIT);
	rk_wait_all();
	return rk_object_destroy_handle(handle, KIND_LIBRARY);
}

static CUresult module_on(struct rk_module **module, CUlibrary handle, CUdevice device)
{
	struct library *library = rk_object_find(handle, KIND_LIBRARY);
	CUresult result = CUDA_SUCCESS;

	if (!library)
		return CUDA_ERROR_INVALID_HANDLE;
	if (!library->modules[device])
		result = rk_module_load(&library->modules[device], library->image.data,
					library->parts, &library->object, device);
	*module = library->modules[device];
	return result;
}

static CUresult module_of(struct rk_module **module, CUlibrary handle)
{
	return module_on(module, handle, rk_current_context()->device);
}

CUresult cuLibraryGetModule(CUmodule *out, CUlibrary handle)
{
	struct rk_module *module;
	CUresult result;

	ENTER(NEED_CONTEXT);
	if (!out)
		return CUDA_ERROR_INVALID_VALUE;
	if (!(result = module_of(&module, handle)))
		*out = module->object.handle;
	return result;
}

static CUresult kernel_named(CUkernel *out, struct rk_module *module, const char *name)
{
	struct rk_function *function;
	struct kernel *kernel;
	CUresult result = rk_module_function(&function, module, name);

	if (result)
		return result;
	kernel = (struct kernel *)function->object.children;
	if (!kernel &&
	    !(kernel = rk_object_new(sizeof *kernel, KIND_KERNEL, &function->object, NULL)))
		return CUDA_ERROR_OUT_OF_MEMORY;
	kernel->library = module->object.owner->handle;
	kernel->name = function->source->name;
	*out = kernel->object.handle;
	return CUDA_SUCCESS;
}

CUresult cuLibraryGetKernel(CUkernel *out, CUlibrary handle, const char *name)
{
	struct rk_module *module;
	CUresult result;

	ENTER(NEED_INIT);
	if (!out || !name)
		return CUDA_ERROR_INVALID_VALUE;
	result = module_on(&module, handle, 0);
	return result ? result : kernel_named(out, module, name);
}

CUresult cuLibraryGetKernelCount(unsigned *count, CUlibrary handle)
{
	struct rk_module *module;
	CUresult result;

	ENTER(NEED_INIT);
	if (!count)
		return CUDA_ERROR_INVALID_VALUE;
	if (!(result = module_on(&module, handle, 0)))
		*count = rk_count_kernels(module);
	return result;
}

CUresult cuLibraryEnumerateKernels(CUkernel *out, unsigned count, CUlibrary handle)
{
	struct rk_module *module;
	CUresult result;

	ENTER(NEED_INIT);
	if (!out)
		return CUDA_ERROR_INVALID_VALUE;
	if ((result = module_on(&module, handle, 0)))
		return result;
	RK_EACH(source, &module->ptx->functions) {
		if (!count || !(*source)->is_kernel)
			continue;
		if ((result = kernel_named(out++, module, (*source)->name)))
			return result;
		count--;
	}
	return CUDA_SUCCESS;
}

CUresult cuLibraryGetGlobal(CUdeviceptr *address, size_t *size, CUlibrary handle, const char *name)
{
	struct rk_module *module;
	CUresult result;

	ENTER(NEED_CONTEXT);
	result = module_of(&module, handle);
	return result ? result : rk_module_global(address, size, module, name);
}

CUresult cuLibraryGetManaged(CUdeviceptr *address, size_t *size, CUlibrary handle, const char *name)
{
	const struct rk_ptx_variable *variable;
	struct rk_module *module;
	CUresult result;

	ENTER(NEED_INIT);
	if ((result = module_on(&module, handle,
				rk_current_context() ? rk_current_context()->device : 0)))
		return result;
	variable = name ? rk_ptx_variable(module->ptx, name) : NULL;
	return variable && !variable->is_managed ? CUDA_ERROR_NOT_FOUND
						 : rk_module_global(address, size, module, name);
}

struct rk_function *rk_kernel_function(const void *handle, CUdevice device)
{
	const struct kernel *kernel = rk_object_find(handle, KIND_KERNEL);
	struct rk_function *function;
	struct rk_module *module;

	if (!kernel || module_on(&module, kernel->library, device) ||
	    rk_module_function(&function, module, kernel->name))
		return NULL;
	return function;
}

CUresult cuKernelGetName(const char **name, CUkernel handle)
{
	const struct kernel *kernel;

	ENTER(NEED_INIT);
	if (!name || !(kernel = rk_object_find(handle, KIND_KERNEL)))
		return name && handle ? CUDA_ERROR_INVALID_HANDLE : CUDA_ERROR_INVALID_VALUE;
	*name = kernel->name;
	return CUDA_SUCCESS;
}

CUresult cuKernelGetFunction(CUfunction *out, CUkernel handle)
{
	const struct rk_function *function;

	ENTER(NEED_CONTEXT);
	if (!out || !(function = rk_kernel_function(handle, rk_current_context()->device)))
		return out ? CUDA_ERROR_INVALID_HANDLE : CUDA_ERROR_INVALID_VALUE;
	*out = function->object.handle;
	return CUDA_SUCCESS;
}

CUresult cuKernelGetLibrary(CUlibrary *library, CUkernel handle)
{
	const struct kernel *kernel;

	ENTER(NEED_INIT);
	if (!library || !(kernel = rk_object_find(handle, KIND_KERNEL)))
		return library ? CUDA_ERROR_INVALID_HANDLE : CUDA_ERROR_INVALID_VALUE;
	*library = kernel->library;
	return CUDA_SUCCESS;
}
