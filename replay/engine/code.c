/* Loads a recorded kernel on the device: from its own image where that fits, else retargeted. */
#include "engine/bench.h"

#include "image/ptx_reach.h"

/* A module, or why it does not load. Each is tried once. */
struct attempt {
	CUmodule module;
	struct rk_error refusal;
	bool lacks_memory; /* which says nothing about the code, so no other is tried */
};

struct loader {
	struct rk_bench *bench;
	const struct rk_known_kernel *kernel;
	const struct rk_excerpt *excerpt;
	struct rk_loaded *loaded;
	struct rk_error *err;
};

static struct rk_error refusal(const struct rk_driver *driver, CUresult result, char *log)
{
	struct rk_cpu_finding finding = rk_driver_finding(driver);
	struct rk_error text = rk_driver_error(driver, result);

	log[strcspn(log, "\n")] = '\0';
	if (finding.text[0] || log[0])
		rk_error_set(&text, "%s", log[0] ? log : finding.text);
	return text;
}

static void load_module(struct attempt *attempt, const struct rk_driver *driver, const void *image,
			struct rk_jit_limits limits)
{
	char log[RK_MESSAGE_SIZE / 2] = "";
	CUjit_option options[4] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
	void *values[4] = {log, (void *)(sizeof log - 1)};
	unsigned count = 2;
	CUresult result;

	if (limits.registers) {
		options[count] = CU_JIT_MAX_REGISTERS;
		values[count++] = (void *)(uintptr_t)limits.registers;
	}
	if (limits.threads) {
		options[count] = CU_JIT_THREADS_PER_BLOCK;
		values[count++] = (void *)(uintptr_t)limits.threads;
	}
	result = driver->cuModuleLoadDataEx(&attempt->module, image, count, options, values);
	if (result) {
		attempt->module = NULL;
		attempt->lacks_memory = result == CUDA_ERROR_OUT_OF_MEMORY;
		attempt->refusal = refusal(driver, result, log);
	}
}

/* `entry` is NULL for the whole image. PTX is cut down to the one kernel. */
static int build_image(struct rk_buf *out, const struct loader *l,
		       const struct rk_image_entry *entry, struct rk_error *err)
{
	const struct rk_device_info *device = &l->bench->device;
	struct rk_stored_image *code = l->kernel->code;
	struct rk_ptx *ptx;
	int rc;

	if (!entry) {
		rk_buf_add(out, code->bytes.data, code->bytes.size);
		return out->failed ? rk_no_memory(err) : 0;
	}
	if (entry->kind == RK_CODE_CUBIN)
		return rk_image_unpack(out, entry, err);
	if ((rc = rk_stored_ptx(&ptx, code, entry, err)) < 0 ||
	    (rc = rk_ptx_retarget(out, ptx, l->kernel->record->symbol, device->arch,
				  device->driver_version, err)) < 0 ||
	    !l->excerpt->blocks.count)
		return rc;
	return rk_ptx_keep_blocks(out, l->kernel->record->symbol, l->excerpt->blocks.items,
				  l->excerpt->blocks.count, err);
}

static struct rk_hash key_for(const struct loader *l, const struct rk_image_entry *entry)
{
	struct rk_jit_limits jit = l->kernel->record->jit;
	bool per_kernel = (entry && entry->kind == RK_CODE_PTX) || jit.registers || jit.threads;
	struct rk_hash key = rk_key(entry ? (uintptr_t)entry : (uintptr_t)l->kernel->code,
				    per_kernel ? l->kernel->record->id : 0);

	RK_EACH(range, &l->excerpt->blocks)
		key.low = rk_mix(rk_mix(key.low, range->start), range->size);
	return key;
}

static struct attempt *attempt_for(const struct loader *l, const struct rk_image_entry *entry)
{
	struct rk_hash key = key_for(l, entry);
	struct attempt *attempt = rk_map_get_pointer(&l->bench->modules, key);
	struct rk_buf image = {0};

	if (attempt)
		return attempt;
	attempt = calloc(1, sizeof *attempt);
	if (!attempt || !rk_map_put_pointer(&l->bench->modules, key, attempt)) {
		free(attempt);
		return NULL;
	}
	if (build_image(&image, l, entry, &attempt->refusal) == 0)
		load_module(attempt, &l->bench->driver, rk_buf_text(&image),
			    l->kernel->record->jit);
	rk_buf_free(&image);
	return attempt;
}

static int load_from(const struct loader *l, const struct rk_image_entry *entry)
{
	const struct rk_driver *driver = &l->bench->driver;
	const struct attempt *attempt = attempt_for(l, entry);
	CUresult result;

	if (!attempt || attempt->lacks_memory)
		return rk_no_memory(l->err);
	if (!attempt->module)
		return rk_fail(l->err, RK_EUNSUPPORTED, "%s", attempt->refusal.message);
	l->loaded->module = attempt->module;
	result = driver->cuModuleGetFunction(&l->loaded->function, attempt->module,
					     l->kernel->record->symbol);
	if (result == CUDA_ERROR_OUT_OF_MEMORY)
		return rk_no_memory(l->err);
	if (result)
		return rk_fail(l->err, RK_EUNSUPPORTED, "%s",
			       refusal(driver, result, (char[]){""}).message);
	return 0;
}

static int no_code(const struct loader *l)
{
	const struct rk_image *image = &l->kernel->code->image;
	struct rk_buf held = {0};

	rk_image_describe(&held, image);
	rk_error_set(l->err,
		     "its image has %s, and no PTX to run on this device. %s. Then record again",
		     rk_buf_text(&held), rk_ptx_advice(image, l->bench->device.arch).text);
	rk_buf_free(&held);
	return RK_EUNSUPPORTED;
}

static int load_ptx(const struct loader *l, struct rk_run *run, const struct rk_image_entry *entry)
{
	unsigned arch = l->bench->device.arch;
	int rc = load_from(l, entry);

	run->kernel.ptx_arch = entry->arch;
	if (rc != RK_EUNSUPPORTED)
		return rc;
	return rk_fail(
		l->err, rc,
		"its PTX for compute_%u does not compile for sm_%u (%s); record a build with "
		"-gencode arch=compute_%u,code=compute_%u",
		entry->arch, arch, l->err->message, arch, arch);
}

/*
 * The whole image also fails when its PTX or its compression is newer than the driver, or when
 * another kernel in it is bad.
 */
static int load_for_device(const struct loader *l, struct rk_run *run)
{
	const struct rk_image *image = &l->kernel->code->image;
	const struct rk_image_entry *choice = rk_image_choice(image, l->bench->device.arch);
	const struct rk_image_entry *ptx = rk_image_nearest_ptx(image, l->bench->device.arch);
	int rc = choice ? load_from(l, NULL) : RK_EUNSUPPORTED;

	if (rc == RK_EUNSUPPORTED && choice && choice->kind == RK_CODE_CUBIN)
		rc = load_from(l, choice);
	if (rc != RK_EUNSUPPORTED)
		return rc;
	run->retargeted = true;
	return ptx ? load_ptx(l, run, ptx) : no_code(l);
}

static int load_machine_code(const struct loader *l)
{
	const struct rk_image_entry *cubin = rk_image_best(&l->kernel->code->image, RK_CODE_CUBIN,
							   l->kernel->record->binary_arch);

	return cubin && rk_image_loads_on(cubin, l->bench->device.arch) ? load_from(l, cubin)
									: no_code(l);
}

static int load_as_recorded(const struct loader *l, struct rk_run *run)
{
	const struct rk_image_entry *ptx = l->kernel->ptx_entry;
	int rc;

	if ((!ptx || ptx->arch != l->kernel->record->ptx_arch) &&
	    (rc = load_machine_code(l)) != RK_EUNSUPPORTED)
		return rc;
	return ptx ? load_ptx(l, run, ptx) : no_code(l);
}

/* Only PTX can be made to leave blocks out. It is that of the entry which would have run. */
static int load_some_blocks(const struct loader *l, struct rk_run *run, enum rk_code_choice choice)
{
	const struct rk_image *image = &l->kernel->code->image;
	const struct rk_image_entry *picked = rk_image_choice(image, l->bench->device.arch);
	const struct rk_image_entry *ptx = l->kernel->ptx_entry;

	if (choice == RK_CODE_FOR_DEVICE) {
		ptx = rk_image_nearest_ptx(image, picked ? picked->arch : l->bench->device.arch);
		run->retargeted = !picked;
	}
	return ptx ? load_ptx(l, run, ptx) : no_code(l);
}

static int load(const struct loader *l, struct rk_run *run, enum rk_code_choice choice)
{
	if (l->excerpt->blocks.count)
		return load_some_blocks(l, run, choice);
	switch (choice) {
	case RK_CODE_FOR_DEVICE:
		return load_for_device(l, run);
	case RK_CODE_AS_RECORDED:
		return load_as_recorded(l, run);
	default:
		return load_machine_code(l);
	}
}

int rk_load_kernel(struct rk_loaded *loaded, struct rk_run *run, struct rk_bench *bench,
		   const struct rk_known_kernel *kernel, const struct rk_excerpt *excerpt,
		   enum rk_code_choice choice, struct rk_error *err)
{
	int rc = load(&(struct loader){bench, kernel, excerpt, loaded, err}, run, choice);

	run->lacks_code = rc == RK_EUNSUPPORTED;
	if (rc < 0)
		return rc;
	if (!run->kernel.ptx_arch)
		run->kernel.ptx_arch = rk_function_attribute(&bench->driver, loaded->function,
							     CU_FUNC_ATTRIBUTE_PTX_VERSION);
	run->kernel.binary_arch = rk_function_attribute(&bench->driver, loaded->function,
							CU_FUNC_ATTRIBUTE_BINARY_VERSION);
	run->kernel.max_threads = rk_function_attribute(&bench->driver, loaded->function,
							CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
	run->kernel.static_shared = rk_function_attribute(&bench->driver, loaded->function,
							  CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
	run->kernel.registers =
		rk_function_attribute(&bench->driver, loaded->function, CU_FUNC_ATTRIBUTE_NUM_REGS);
	return 0;
}
