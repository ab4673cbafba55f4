/* Modules. An image loads when it would on the card, but what runs is always its PTX. */
#include "cpu/driver/jit.h"

#include "base/io.h"
#include "image/cubin.h"
#include "image/linker.h"
#include "image/ptx_reach.h"

#define ASSUMED_REGISTERS 32

static void release_module(struct rk_object *object)
{
	struct rk_module *module = (struct rk_module *)object;

	rk_ptx_free(module->ptx);
	rk_buf_free(&module->cubin);
	rk_map_free(&module->addresses);
}

static CUresult invalid_ptx(int rc, const struct rk_error *err)
{
	if (rc == RK_ENOMEM)
		return CUDA_ERROR_OUT_OF_MEMORY;
	return rk_explain(CUDA_ERROR_INVALID_PTX, "%s", err->message);
}

static CUresult no_code(const struct rk_image *image)
{
	const struct rk_profile *card = rk_cpu.spec.profile;
	struct rk_buf held = {0};

	rk_image_describe(&held, image);
	rk_explain(CUDA_ERROR_NO_BINARY_FOR_GPU,
		   "this code has %s, and none of that loads on the emulated %s (sm_%u). "
		   "Rebuild with -gencode arch=compute_%u,code=compute_%u",
		   rk_buf_text(&held), card->card, card->arch, card->arch, card->arch);
	rk_buf_free(&held);
	return CUDA_ERROR_NO_BINARY_FOR_GPU;
}

static CUresult no_ptx(const struct rk_image *image)
{
	struct rk_buf held = {0};

	rk_image_describe(&held, image);
	rk_explain(CUDA_ERROR_NOT_SUPPORTED,
		   "the CPU device runs PTX, and this code has none (it has %s). %s",
		   rk_buf_text(&held), rk_ptx_advice(image, rk_cpu.spec.profile->arch).text);
	rk_buf_free(&held);
	return CUDA_ERROR_NO_BINARY_FOR_GPU;
}

/* The newest driver takes any PTX, so that the CPU device keeps up with new toolkits. */
CUresult rk_check_ptx_version(const struct rk_ptx *ptx)
{
	unsigned newest = rk_ptx_newest_isa(rk_driver_version());

	if (ptx->version <= newest || rk_driver_version() >= RK_NEWEST_DRIVER)
		return CUDA_SUCCESS;
	return rk_explain(CUDA_ERROR_UNSUPPORTED_PTX_VERSION,
			  "this code has PTX %u.%u, and a driver this old reads up to %u.%u",
			  ptx->version / 10, ptx->version % 10, newest / 10, newest % 10);
}

static int find_ptx(struct rk_module *module, const struct rk_image *image,
		    const void *const *parts, struct rk_error *err)
{
	struct rk_buf text = {0};
	int rc = rk_find_ptx(&text, image, parts, rk_cpu.spec.profile->arch, err);

	if (rc == 0)
		rc = rk_ptx_parse(&module->ptx, rk_buf_text(&text), text.size, err);
	rk_buf_free(&text);
	return rc;
}

static CUresult choose_code(struct rk_module *module, const struct rk_image *image,
			    const void *const *parts)
{
	unsigned arch = rk_cpu.spec.profile->arch;
	const struct rk_image_entry *choice = rk_image_choice(image, arch);
	const struct rk_image_entry *ptx =
		choice ? rk_image_nearest_ptx(image, choice->arch) : NULL;
	bool is_cubin = choice && choice->kind == RK_CODE_CUBIN;
	struct rk_error err;
	int rc;

	module->binary_arch = is_cubin ? choice->arch : arch;
	if (is_cubin && rk_image_unpack(&module->cubin, choice, &err) < 0)
		return rk_explain(CUDA_ERROR_INVALID_IMAGE, "%s", err.message);
	rc = ptx ? rk_ptx_from_entry(&module->ptx, ptx, &err)
		 : find_ptx(module, image, parts, &err);
	if (rc == RK_ENOTFOUND)
		return choice ? no_ptx(image) : no_code(image);
	if (rc < 0)
		return invalid_ptx(rc, &err);
	return is_cubin ? CUDA_SUCCESS : rk_check_ptx_version(module->ptx);
}

static uint64_t address_of(const struct rk_module *module, const struct rk_ptx_variable *variable)
{
	return variable ? rk_map_get(&module->addresses, rk_variable_key(variable)) : 0;
}

static void initialize(const struct rk_module *module, const struct rk_ptx_variable *variable)
{
	uint8_t *host = rk_memory_span(address_of(module, variable)).host;

	if (variable->init.size)
		memcpy(host, variable->init.data, variable->init.size);
	RK_EACH(init, &variable->address_inits) {
		uint64_t value = address_of(module, rk_ptx_variable(module->ptx, init->symbol));

		if (rk_ptx_function(module->ptx, init->symbol))
			value = rk_function_address(init->symbol);
		value = (value + init->addend) >> init->shift;
		memcpy(host + init->offset, &value, init->size);
	}
}

static CUresult place_variables(struct rk_module *module)
{
	RK_EACH(item, &module->ptx->variables) {
		const struct rk_ptx_variable *variable = *item;
		struct rk_memory *memory;

		if (variable->space != RK_PTX_GLOBAL && variable->space != RK_PTX_CONST)
			continue;
		memory = rk_memory_new(variable->is_managed ? MEMORY_MANAGED : MEMORY_GLOBAL,
				       RK_MAX(variable->size, 1), &module->object, module->device);
		if (!memory ||
		    !rk_map_put(&module->addresses, rk_variable_key(variable), memory->span.start))
			return CUDA_ERROR_OUT_OF_MEMORY;
	}
	RK_EACH(variable, &module->ptx->variables)
		if (address_of(module, *variable))
			initialize(module, *variable);
	return CUDA_SUCCESS;
}

CUresult rk_module_load(struct rk_module **out, const void *loaded, const void *const *parts,
			struct rk_object *owner, CUdevice device)
{
	size_t size;
	const uint8_t *data = rk_image_locate(loaded, &size);
	struct rk_module *module;
	struct rk_image image;
	struct rk_error err;
	CUresult result = CUDA_ERROR_OUT_OF_MEMORY;
	int rc = rk_image_parse(&image, data, size, &err);

	if (rc < 0)
		return rk_explain(rc == RK_ENOMEM ? result : CUDA_ERROR_INVALID_IMAGE, "%s",
				  err.message);
	module = rk_object_new(sizeof *module, KIND_MODULE, owner, release_module);
	if (module)
		module->device = device;
	if (module && !(result = choose_code(module, &image, parts)))
		result = place_variables(module);
	/* PTX text goes straight to the compiler, which refuses a target that is too new. */
	if (result == CUDA_ERROR_NO_BINARY_FOR_GPU && image.entries.count &&
	    image.entries.items[0].kind == RK_CODE_PTX && image.entries.items[0].stored == data)
		result = CUDA_ERROR_INVALID_PTX;
	rk_image_free(&image);
	if (result)
		rk_object_destroy((struct rk_object *)module);
	else
		*out = module;
	return result;
}

CUresult cuModuleLoadDataEx(CUmodule *handle, const void *image, unsigned count,
			    CUjit_option *options, void **values)
{
	struct rk_module *module = NULL;
	struct rk_jit_outputs outputs;
	CUresult result;

	ENTER(NEED_CONTEXT);
	if (!handle || !image || !rk_read_jit_options(&outputs, count, options, values))
		return CUDA_ERROR_INVALID_VALUE;
	result = rk_module_load(&module, image, rk_image_parts(image), rk_current_owner(),
				rk_current_context()->device);
	if (module)
		*handle = module->object.handle;
	return rk_report_jit(&outputs, result);
}

CUresult cuModuleLoadData(CUmodule *handle, const void *image)
{
	return cuModuleLoadDataEx(handle, image, 0, NULL, NULL);
}

CUresult cuModuleLoadFatBinary(CUmodule *handle, const void *image)
{
	return cuModuleLoadData(handle, image);
}

CUresult rk_read_image(struct rk_buf *file, const char *path)
{
	struct rk_image image;

	if (!path || rk_read_file(file, path, NULL) < 0)
		return CUDA_ERROR_FILE_NOT_FOUND;
	if (rk_image_parse(&image, (const uint8_t *)rk_buf_text(file), file->size, NULL) < 0)
		return CUDA_ERROR_INVALID_IMAGE;
	rk_image_free(&image);
	return CUDA_SUCCESS;
}

CUresult cuModuleLoad(CUmodule *handle, const char *path)
{
	struct rk_buf file = {0};
	CUresult result = rk_read_image(&file, path);

	if (!result)
		result = cuModuleLoadData(handle, rk_buf_text(&file));
	rk_buf_free(&file);
	return result;
}

CUresult cuModuleUnload(CUmodule handle)
{
	const struct rk_object *module;

	ENTER(NEED_CONTEXT);
	rk_wait_context(rk_current_owner()->handle);
	module = rk_object_find(handle, KIND_MODULE);
	if (module && module->owner->kind == KIND_LIBRARY)
		return CUDA_ERROR_NOT_PERMITTED;
	return rk_object_destroy_handle(handle, KIND_MODULE);
}

static void release_function(struct rk_object *object)
{
	struct rk_function *function = (struct rk_function *)object;

	rk_program_free(function->program);
	rk_kernel_info_free(&function->info);
}

/* The register count matters for launch limits. 0 when there is no machine code for the kernel. */
static unsigned count_registers(const struct rk_module *module, const char *name)
{
	struct rk_kernel_info info;
	unsigned registers = 0;

	if (module->cubin.size &&
	    rk_cubin_kernel(&info, module->cubin.data, module->cubin.size, name, NULL) == 0) {
		registers = info.registers;
		rk_kernel_info_free(&info);
	}
	return registers;
}

static CUresult compile(struct rk_function *function)
{
	struct rk_module *module = function->module;
	const char *name = function->source->name;
	uint32_t shared;
	struct rk_error err;
	int rc;

	if ((rc = rk_ptx_kernel(&function->info, module->ptx, name, &err)) < 0 ||
	    (rc = rk_program_build(&function->program, module->ptx, name, &module->addresses,
				   &rk_cpu.spec.switches, &err)) < 0)
		return invalid_ptx(rc, &err);
	shared = rk_program_shared_bytes(function->program);
	if (shared > RK_DEFAULT_SHARED_BYTES)
		return rk_explain(
			CUDA_ERROR_INVALID_PTX,
			"the kernel has %u bytes of static shared memory, and %u is the limit",
			shared, RK_DEFAULT_SHARED_BYTES);
	if (!(function->info.registers = count_registers(module, name)))
		function->info.registers = ASSUMED_REGISTERS;
	function->max_dynamic_shared = (int)(RK_DEFAULT_SHARED_BYTES - shared);
	function->carveout = CU_SHAREDMEM_CARVEOUT_DEFAULT;
	return CUDA_SUCCESS;
}

/* A linked cubin may have the PTX of only some of its inputs. */
static CUresult no_kernel(const struct rk_module *module, const char *name)
{
	if (!count_registers(module, name))
		return CUDA_ERROR_NOT_FOUND;
	rk_explain(CUDA_ERROR_NOT_SUPPORTED,
		   "the CPU device runs PTX, and %s has none. Compile its file with -lineinfo",
		   name);
	return CUDA_ERROR_NO_BINARY_FOR_GPU;
}

CUresult rk_module_function(struct rk_function **out, struct rk_module *module, const char *name)
{
	struct rk_ptx_function *source;
	struct rk_function *function;
	CUresult result;

	if (rk_ptx_find_kernel(&source, module->ptx, name, NULL) < 0)
		return no_kernel(module, name);
	for (struct rk_object *child = module->object.children; child; child = child->next) {
		*out = (struct rk_function *)child;
		if (child->kind == KIND_FUNCTION && (*out)->source == source)
			return CUDA_SUCCESS;
	}
	function =
		rk_object_new(sizeof *function, KIND_FUNCTION, &module->object, release_function);
	if (!function)
		return CUDA_ERROR_OUT_OF_MEMORY;
	function->module = module;
	function->source = source;
	if ((result = compile(function)))
		rk_object_destroy(&function->object);
	else
		*out = function;
	return result;
}

CUresult cuModuleGetFunction(CUfunction *out, CUmodule handle, const char *name)
{
	struct rk_function *function;
	struct rk_module *module;
	CUresult result;

	ENTER(NEED_CONTEXT);
	if (!out || !name)
		return CUDA_ERROR_INVALID_VALUE;
	if (!(module = rk_object_find(handle, KIND_MODULE)))
		return CUDA_ERROR_INVALID_HANDLE;
	if (!(result = rk_module_function(&function, module, name)))
		*out = function->object.handle;
	return result;
}

unsigned rk_count_kernels(const struct rk_module *module)
{
	unsigned count = 0;

	RK_EACH(source, &module->ptx->functions)
		count += (*source)->is_kernel;
	return count;
}

CUresult cuModuleGetFunctionCount(unsigned *count, CUmodule handle)
{
	const struct rk_module *module;

	ENTER(NEED_CONTEXT);
	if (!count || !(module = rk_object_find(handle, KIND_MODULE)))
		return count ? CUDA_ERROR_INVALID_HANDLE : CUDA_ERROR_INVALID_VALUE;
	*count = rk_count_kernels(module);
	return CUDA_SUCCESS;
}

CUresult cuModuleEnumerateFunctions(CUfunction *out, unsigned count, CUmodule handle)
{
	struct rk_function *function;
	struct rk_module *module;
	CUresult result;

	ENTER(NEED_CONTEXT);
	if (!out || !(module = rk_object_find(handle, KIND_MODULE)))
		return out ? CUDA_ERROR_INVALID_HANDLE : CUDA_ERROR_INVALID_VALUE;
	RK_EACH(source, &module->ptx->functions) {
		if (!count || !(*source)->is_kernel)
			continue;
		if ((result = rk_module_function(&function, module, (*source)->name)))
			return result;
		*out++ = function->object.handle;
		count--;
	}
	return CUDA_SUCCESS;
}

CUresult rk_module_global(CUdeviceptr *address, size_t *size, const struct rk_module *module,
			  const char *name)
{
	const struct rk_ptx_variable *variable;

	if (!name || (!address && !size))
		return CUDA_ERROR_INVALID_VALUE;
	variable = rk_ptx_variable(module->ptx, name);
	if (!variable || !address_of(module, variable))
		return CUDA_ERROR_NOT_FOUND;
	if (address)
		*address = address_of(module, variable);
	if (size)
		*size = variable->size;
	return CUDA_SUCCESS;
}

CUresult cuModuleGetGlobal_v2(CUdeviceptr *address, size_t *size, CUmodule handle, const char *name)
{
	const struct rk_module *module;

	ENTER(NEED_CONTEXT);
	module = rk_object_find(handle, KIND_MODULE);
	return module ? rk_module_global(address, size, module, name) : CUDA_ERROR_INVALID_HANDLE;
}
