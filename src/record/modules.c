/* The program's code. An image is copied at its load, and stored when a step first uses it. */
#include "record/recorder.h"

#include "base/io.h"
#include "image/cubin.h"
#include "image/linker.h"
#include "image/ptx_reach.h"
#include "image/signature.h"
#include "record/timing.h"

#include <stdio.h>

enum {
	MODULES,
	FUNCTIONS
};

static struct rk_map handles;

struct rk_module *rk_module_of(const void *handle)
{
	return rk_map_get_pointer(&handles, rk_key(MODULES, (uintptr_t)handle));
}

static struct rk_function *known_function(const void *handle)
{
	return rk_map_get_pointer(&handles, rk_key(FUNCTIONS, (uintptr_t)handle));
}

static void bind(struct rk_module *module, int family, void *handle, const void *target)
{
	struct rk_hash key = rk_key(family, (uintptr_t)handle);

	if (rk_map_get_pointer(&handles, key) != target &&
	    (!rk_vec_push(&module->aliases, handle) || !rk_map_put_pointer(&handles, key, target)))
		rk_give_up("out of memory");
}

static struct rk_module *new_module(void *handle, bool is_library)
{
	struct rk_module *module = calloc(1, sizeof *module);

	if (!module) {
		rk_give_up("out of memory");
		return NULL;
	}
	module->handle = handle;
	module->is_library = is_library;
	module->context = is_library ? NULL : rk_current_context();
	bind(module, MODULES, handle, module);
	return module;
}

/* An image that is in no file was built or unpacked by whoever loads it. */
static void name_library(struct rk_module *module, const void *image)
{
	if (!rk_name_file_at(module->library, image))
		rk_name_file_at(module->library, rk_call.caller);
}

void rk_add_module(void *handle, const void *image, bool is_library)
{
	struct rk_module *module = new_module(handle, is_library);
	size_t size;
	const uint8_t *data = rk_image_locate(image, &size);

	if (!module)
		return;
	if (rk_is_timing())
		rk_examine_image(module, data, size);
	else
		rk_buf_add(&module->bytes, data, size);
	module->parts = rk_image_parts(image);
	name_library(module, data);
}

void rk_add_module_file(void *handle, const char *path, bool is_library)
{
	struct rk_module *module = new_module(handle, is_library);

	if (!module)
		return;
	rk_read_file(&module->bytes, path, NULL);
	rk_buf_number(&module->bytes, 0, 1);
	snprintf(module->library, sizeof module->library, "%s", basename(path));
	if (rk_is_timing()) {
		rk_examine_image(module, module->bytes.data, module->bytes.size);
		rk_buf_free(&module->bytes);
	}
}

void rk_note_jit_options(void *handle, unsigned count, const CUjit_option *options,
			 void *const *values)
{
	struct rk_module *module = rk_module_of(handle);

	for (unsigned i = 0; module && i < count; i++) {
		if (options[i] == CU_JIT_MAX_REGISTERS)
			module->jit.registers = (uintptr_t)values[i];
		if (options[i] == CU_JIT_THREADS_PER_BLOCK)
			module->jit.threads = (uintptr_t)values[i];
	}
}

struct rk_module *rk_adopt_module(void *handle)
{
	struct rk_module *module = rk_module_of(handle);

	if (!module && (module = new_module(handle, false)))
		module->was_unseen = true;
	return module;
}

static void forget_layout(struct rk_function *function)
{
	rk_kernel_info_free(&function->info);
	rk_ptx_usage_free(&function->usage);
	free(function->signature);
	function->signature = NULL;
	function->kernel.id = 0;
}

static void forget_choice(struct rk_module *module)
{
	RK_EACH(function, &module->functions)
		forget_layout(*function);
	rk_ptx_free(module->ptx);
	module->ptx = NULL;
	module->arch = 0;
	rk_buf_free(&module->cubin);
}

void rk_remove_module(void *handle)
{
	struct rk_module *module = rk_module_of(handle);

	/* A library's module cannot be unloaded by itself. */
	if (!module || module->handle != handle)
		return;
	RK_EACH(alias, &module->aliases) {
		const struct rk_function *function = known_function(*alias);

		if (function && function->module == module)
			rk_map_remove(&handles, rk_key(FUNCTIONS, (uintptr_t)*alias));
		if (rk_module_of(*alias) == module)
			rk_map_remove(&handles, rk_key(MODULES, (uintptr_t)*alias));
	}
	rk_remove_variables(module);
	forget_choice(module);
	RK_EACH(function, &module->functions) {
		free((*function)->symbol);
		free(*function);
	}
	rk_vec_free(&module->functions);
	rk_vec_free(&module->aliases);
	rk_buf_free(&module->bytes);
	free(module);
}

static struct rk_module *a_module_of(const struct rk_context *context)
{
	for (size_t i = 0; i < handles.capacity; i++) {
		struct rk_module *module = (void *)(uintptr_t)handles.slots[i].value;

		if (module && handles.slots[i].key.high == MODULES && module->context == context &&
		    rk_module_of(module->handle) == module)
			return module;
	}
	return NULL;
}

void rk_remove_modules_of(const struct rk_context *context)
{
	for (struct rk_module *module; (module = a_module_of(context));)
		rk_remove_module(module->handle);
}

static struct rk_function *function_named(struct rk_module *module, const char *symbol)
{
	const char *only = rk_recorder.session->only;
	struct rk_function *function;

	RK_EACH(known, &module->functions)
		if (rk_streq((*known)->symbol, symbol))
			return *known;
	function = calloc(1, sizeof *function);
	if (!function || !(function->symbol = strdup(symbol)) ||
	    !rk_vec_push(&module->functions, function)) {
		free(function ? function->symbol : NULL);
		free(function);
		return NULL;
	}
	function->module = module;
	function->only_matches = !only[0] || rk_name_matches(only, symbol, 0);
	return function;
}

void rk_add_function(void *handle, void *module_handle, const char *symbol)
{
	struct rk_module *module = rk_adopt_module(module_handle);
	struct rk_function *function = module ? function_named(module, symbol) : NULL;

	if (function)
		bind(module, FUNCTIONS, handle, function);
	else
		rk_map_remove(&handles, rk_key(FUNCTIONS, (uintptr_t)handle));
}

struct rk_function *rk_function_of(const void *handle)
{
	const struct rk_driver *driver = &rk_recorder.driver;
	CUfunction function = (CUfunction)handle;
	const char *symbol;
	CUmodule module;

	if (handle && !known_function(handle) && driver->cuFuncGetName && driver->cuFuncGetModule &&
	    !driver->cuFuncGetModule(&module, function) &&
	    !driver->cuFuncGetName(&symbol, function))
		rk_add_function(function, module, symbol);
	return known_function(handle);
}

void rk_add_alias(void *alias, void *handle)
{
	struct rk_function *function = known_function(handle);
	struct rk_module *module = rk_module_of(handle);

	if (function)
		bind(function->module, FUNCTIONS, alias, function);
	else if (module)
		bind(module, MODULES, alias, module);
}

/*
 * Where the program loaded only machine code, what is stored is a fatbin with the PTX beside it, if
 * that can be found. The driver never sees this in the recorded run.
 */
static void add_missing_ptx(struct rk_module *module, unsigned arch)
{
	struct rk_buf ptx = {0};
	struct rk_buf both = {0};
	struct rk_image image;

	if (rk_image_parse(&image, module->bytes.data, module->bytes.size, NULL) < 0)
		return;
	if (!rk_image_nearest_ptx(&image, arch) &&
	    rk_find_ptx(&ptx, &image, module->parts, arch, NULL) == 0 &&
	    rk_image_with_ptx(&both, &image, &ptx, NULL) == 0) {
		rk_buf_free(&module->bytes);
		module->bytes = both;
		module->stored = (struct rk_blob){0};
	} else {
		rk_buf_free(&both);
	}
	rk_image_free(&image);
	rk_buf_free(&ptx);
}

/*
 * Unpacks the entries that the driver will have picked. PTX that we cannot parse is done without.
 */
static int choose_code(struct rk_module *module, unsigned arch, struct rk_error *err)
{
	const struct rk_image_entry *choice;
	const struct rk_image_entry *ptx;
	struct rk_image image;
	int rc;

	if (module->arch == arch)
		return 0;
	forget_choice(module);
	if (module->bytes.failed)
		return rk_no_memory(err);
	add_missing_ptx(module, arch);
	if ((rc = rk_image_parse(&image, module->bytes.data, module->bytes.size, err)) < 0)
		return rc;
	choice = rk_image_choice(&image, arch);
	ptx = rk_image_nearest_ptx(&image, choice ? choice->arch : arch);
	rc = rk_fail(err, RK_EUNSUPPORTED, "its image has neither a cubin nor PTX for this device");
	if (ptx)
		rc = rk_ptx_from_entry(&module->ptx, ptx, err);
	if (choice && choice->kind == RK_CODE_CUBIN)
		rc = rk_image_unpack(&module->cubin, choice, err);
	rk_image_free(&image);
	module->arch = rc == 0 ? arch : 0;
	return rc;
}

/* The cubin knows where each parameter lies; the PTX knows what the kernel reaches and does. */
static int read_layout(struct rk_function *function, struct rk_error *err)
{
	const struct rk_module *module = function->module;
	struct rk_kernel_info *info = &function->info;
	struct rk_kernel_info machine;
	int rc = module->ptx ? rk_ptx_kernel(info, module->ptx, function->symbol, err)
			     : RK_ENOTFOUND;

	function->has_ptx = rc == 0;
	if (!module->cubin.size || rk_cubin_kernel(&machine, module->cubin.data, module->cubin.size,
						   function->symbol, err) < 0)
		return rc;
	if (function->has_ptx) {
		rk_vec_free(&info->params);
		info->params = machine.params;
		rk_vec_free(&machine.globals);
	} else {
		*info = machine;
	}
	return 0;
}

static CUmodule current_module(const struct rk_module *module)
{
	CUmodule handle = module->handle;

	if (module->is_library && rk_recorder.driver.cuLibraryGetModule(&handle, module->handle))
		return NULL;
	return handle;
}

CUfunction rk_current_function(const struct rk_function *function)
{
	CUfunction handle = NULL;

	rk_recorder.driver.cuModuleGetFunction(&handle, current_module(function->module),
					       function->symbol);
	return handle;
}

static void describe_kernel(struct rk_function *function)
{
	struct rk_module *module = function->module;
	const struct rk_driver *driver = &rk_recorder.driver;
	CUfunction handle = rk_current_function(function);

	function->kernel = (struct rk_kernel){
		.id = ++rk_recorder.session->next_id,
		.symbol = function->symbol,
		.library = module->library,
		.jit = module->jit,
		.ptx_arch = rk_function_attribute(driver, handle, CU_FUNC_ATTRIBUTE_PTX_VERSION),
		.binary_arch =
			rk_function_attribute(driver, handle, CU_FUNC_ATTRIBUTE_BINARY_VERSION),
		.max_threads = rk_function_attribute(driver, handle,
						     CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
		.static_shared =
			rk_function_attribute(driver, handle, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES),
		.registers = rk_function_attribute(driver, handle, CU_FUNC_ATTRIBUTE_NUM_REGS),
	};
}

/* A new segment needs both again. The root of a blob is the last of its chunks to be written. */
static void write_kernel(struct rk_function *function)
{
	struct rk_module *module = function->module;
	struct rk_writer *writer = rk_recorder.writer;

	if (rk_writer_has_kernel(writer, function->kernel.id))
		return;
	if (!module->stored.size || !rk_writer_has_chunk(writer, module->stored.root))
		module->stored = rk_write_blob(writer, module->bytes.data, module->bytes.size);
	function->kernel.image = module->stored;
	rk_write_kernel(writer, &function->kernel);
}

static int read_code(struct rk_function *function, unsigned arch, struct rk_error *err)
{
	int rc = choose_code(function->module, arch, err);

	return rc < 0 ? rc : read_layout(function, err);
}

/* The handle of a module that was unloaded unseen may have gone to another, so we look again. */
static int search_and_read_code(struct rk_function *function, unsigned arch, struct rk_error *err)
{
	struct rk_module *module = function->module;
	int rc;

	if (module->bytes.size && read_code(function, arch, err) == 0)
		return 0;
	forget_choice(module);
	rk_buf_free(&module->bytes);
	module->stored = (struct rk_blob){0};
	return (rc = rk_search_image(function, arch, err)) < 0 ? rc
							       : read_code(function, arch, err);
}

static int read_types(struct rk_function *function, struct rk_error *err)
{
	if (function->has_ptx)
		rk_ptx_usage(&function->usage, function->module->ptx, function->symbol, NULL);
	function->signature = rk_demangle(function->symbol);
	return function->signature ? 0 : rk_no_memory(err);
}

static int read_function(struct rk_function *function, unsigned arch, struct rk_error *err)
{
	int rc;

	forget_layout(function);
	rk_note_libraries();
	rc = function->module->was_unseen ? search_and_read_code(function, arch, err)
					  : read_code(function, arch, err);
	if (rc == 0 && (rk_recorder.session->is_summary || rk_awaits_nan()))
		rc = read_types(function, err);
	if (rc == 0)
		describe_kernel(function);
	return rc;
}

int rk_prepare_function(struct rk_function *function, CUdevice device, struct rk_error *err)
{
	unsigned arch = rk_driver_arch(&rk_recorder.driver, device);
	int rc;

	if ((!function->kernel.id || function->module->arch != arch) &&
	    (rc = read_function(function, arch, err)) < 0)
		return rc;
	write_kernel(function);
	return 0;
}

struct rk_allocation *rk_module_variable(struct rk_module *module, const char *symbol)
{
	CUdeviceptr address;
	size_t size;

	if (rk_recorder.driver.cuModuleGetGlobal_v2(&address, &size, current_module(module),
						    symbol))
		return NULL;
	return rk_add_allocation(RK_BUFFER_DEVICE, address, size, module, symbol);
}
