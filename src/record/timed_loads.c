/* The time that loading code takes, and what in that code makes a program slow. */
#include "record/timing.h"

#include "image/elf.h"
#include "image/image.h"

/* In the header of a fatbin's entry. */
#define FLAGS_OFFSET 40
#define DEBUG_FLAG 2
/* A lookup that is quicker has loaded nothing worth telling. */
#define MIN_LAZY_LOAD 1000000

static bool targets_debugging(const uint8_t *ptx, size_t size)
{
	const uint8_t *target = memmem(ptx, size, "\n.target", strlen("\n.target"));
	const uint8_t *end = target ? memchr(target + 1, '\n', ptx + size - target - 1) : NULL;

	return end && memmem(target, end - target, "debug", strlen("debug"));
}

/* It unpacks nothing, since a framework loads thousands of images. */
static bool is_debug_build(const struct rk_image_entry *entry)
{
	struct rk_elf elf;

	if (entry->header_size > FLAGS_OFFSET)
		return (entry->stored - entry->header_size)[FLAGS_OFFSET] & DEBUG_FLAG;
	if (entry->kind == RK_CODE_PTX)
		return targets_debugging(entry->stored, entry->stored_size);
	elf = rk_elf_open(entry->stored, entry->stored_size);
	return rk_elf_find(&elf, ".nv_debug_info_reg_sass", "").size;
}

void rk_examine_image(struct rk_module *module, const uint8_t *data, size_t size)
{
	const char *forced = getenv("CUDA_FORCE_PTX_JIT");
	const struct rk_image_entry *choice;
	struct rk_image image;
	CUdevice device = 0;

	if (rk_image_parse(&image, data, size, NULL) < 0)
		return;
	rk_recorder.driver.cuCtxGetDevice(&device);
	if ((choice = rk_image_choice(&image, rk_driver_arch(&rk_recorder.driver, device)))) {
		module->needs_compiling =
			choice->kind == RK_CODE_PTX || (forced && rk_streq(forced, "1"));
		module->is_debug_build = is_debug_build(choice);
	}
	rk_image_free(&image);
}

static void keep_load(const struct rk_module *module, uint64_t called, uint64_t ended)
{
	bool has_compiled = module->needs_compiling && module->is_in_use;

	rk_keep_host_span(RK_SPAN_LOAD, module->library[0] ? module->library : "code", called,
			  ended, has_compiled ? RK_SPAN_COMPILED : 0);
}

/* A library is compiled when a context first uses it, which may be never. */
void rk_time_load(const void *handle, uint64_t called)
{
	struct rk_module *module = rk_is_timing() ? rk_module_of(handle) : NULL;

	if (!module)
		return;
	module->is_in_use = !module->is_library;
	keep_load(module, called, rk_span_time());
}

void rk_time_use(struct rk_module *module, uint64_t called)
{
	bool is_first_compiling;
	uint64_t now;

	if (!module || !rk_is_timing())
		return;
	now = rk_span_time();
	is_first_compiling = module->needs_compiling && !module->is_in_use;
	module->is_in_use = true;
	if (is_first_compiling || now - called >= MIN_LAZY_LOAD)
		keep_load(module, called, now);
}

/* Loading may wait for the device, so other hooks may run meanwhile. */
void rk_load_ahead(struct rk_function *function, const struct rk_context *context)
{
	const struct rk_driver *driver = &rk_recorder.driver;
	void *handle = function->module->handle;
	char *symbol = function->module->is_library ? strdup(function->symbol) : NULL;
	uint64_t called = rk_span_time();
	CUmodule module;

	function->loaded_in = context;
	if (!symbol)
		return;
	rk_unlock();
	if (!driver->cuLibraryGetModule(&module, handle))
		driver->cuModuleGetFunction(&(CUfunction){0}, module, symbol);
	rk_lock();
	rk_time_use(rk_module_of(handle), called);
	free(symbol);
}
