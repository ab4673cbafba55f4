/* Runs one step: load, place, restore, launch, report. */
#include "engine/bench.h"

#include "base/io.h"

#define PARAM_ALIGNMENT 64

/* With room to spare, so that a damaged trace cannot make the driver read past it. */
static void **relocated_params(struct rk_arena *arena, const struct rk_launch *launch,
			       const struct rk_placement *placement,
			       const struct rk_textures *textures)
{
	void **pointers = rk_arena_alloc(arena, launch->params.count + 1, sizeof(void *));
	size_t total = RK_MAX_PARAM_BYTES;
	uint8_t *next;

	RK_EACH(param, &launch->params)
		total += rk_round_up(param->size, PARAM_ALIGNMENT);
	if (!(next = rk_arena_alloc(arena, total, 1)) || !pointers)
		return NULL;
	for (size_t i = 0; i < launch->params.count; i++) {
		struct rk_bytes param = launch->params.items[i];

		pointers[i] = memcpy(next, param.data, param.size);
		rk_relocate(placement, next, param.size);
		rk_insert_handles(textures, next, param.size);
		next += rk_round_up(param.size, PARAM_ALIGNMENT);
	}
	return pointers;
}

/*
 * Programs often ask for all that their card has, and would ask for less here. So when the recorded
 * request is refused, one for just what this launch needs is tried.
 */
static void opt_in(struct rk_run *run, const struct rk_driver *driver, CUfunction function,
		   const struct rk_event *event)
{
	CUfunction_attribute attribute = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
	const struct rk_launch *launch = &event->launch;
	bool ran = !event->ending.launch_error;
	uint32_t request = launch->shared_opt_in;

	/* A launch that ran had what it needed, whichever of several requests gave it that. */
	if (ran && (request || launch->shared > RK_DEFAULT_SHARED_BYTES))
		request = RK_MAX(request, launch->shared);
	if (request && driver->cuFuncSetAttribute(function, attribute, (int)request) && ran)
		run->lowered_opt_in =
			driver->cuFuncSetAttribute(function, attribute, (int)launch->shared) ==
			CUDA_SUCCESS;
}

/* The driver sizes the stack by itself, except for recursion. Without room, the launch says so. */
static void raise_stack_limit(const struct rk_driver *driver, const struct rk_launch *launch)
{
	size_t limit;

	if (!driver->cuCtxGetLimit(&limit, CU_LIMIT_STACK_SIZE) && limit < launch->stack)
		driver->cuCtxSetLimit(CU_LIMIT_STACK_SIZE, launch->stack);
}

static CUresult launch_in_clusters(const struct rk_driver *driver, CUfunction function,
				   const struct rk_launch *l, void **params)
{
	CUlaunchAttribute attributes[] = {
		{CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
		 .value.clusterDim = {l->cluster[0], l->cluster[1], l->cluster[2]}},
		{CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value.cooperative = l->cooperative},
	};
	CUlaunchConfig config = {l->grid[0],  l->grid[1],	   l->grid[2], l->block[0],
				 l->block[1], l->block[2],	   l->shared,  NULL,
				 attributes,  RK_COUNT(attributes)};

	/* A cluster of more than 8 blocks needs this, and a smaller one does not mind. */
	driver->cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED,
				   1);
	return driver->cuLaunchKernelEx ? driver->cuLaunchKernelEx(&config, function, params, NULL)
					: CUDA_ERROR_NOT_SUPPORTED;
}

/* A cluster of one block means nothing before sm_90. From there on, a kernel may insist on it. */
static CUresult launch(const struct rk_bench *bench, CUfunction function, const struct rk_launch *l,
		       void **params)
{
	const struct rk_driver *driver = &bench->driver;
	uint64_t cluster = (uint64_t)l->cluster[0] * l->cluster[1] * l->cluster[2];

	if (cluster > 1 || (cluster && bench->device.arch >= 90))
		return launch_in_clusters(driver, function, l, params);
	if (l->cooperative)
		return driver->cuLaunchCooperativeKernel(function, l->grid[0], l->grid[1],
							 l->grid[2], l->block[0], l->block[1],
							 l->block[2], l->shared, NULL, params);
	return driver->cuLaunchKernel(function, l->grid[0], l->grid[1], l->grid[2], l->block[0],
				      l->block[1], l->block[2], l->shared, NULL, params, NULL);
}

static CUresult mark_time(const struct rk_bench *bench, CUevent *event)
{
	CUresult result =
		*event ? CUDA_SUCCESS : bench->driver.cuEventCreate(event, CU_EVENT_DEFAULT);

	return result ? result : bench->driver.cuEventRecord(*event, NULL);
}

/* The inputs were restored in the same stream, so they are in place before the first event. */
static CUresult launch_between_events(struct rk_bench *bench, CUfunction function,
				      const struct rk_launch *l, void **params)
{
	CUresult result;

	if ((result = mark_time(bench, &bench->started)) ||
	    (result = launch(bench, function, l, params)))
		return result;
	return mark_time(bench, &bench->ended);
}

static CUresult read_time(struct rk_run *run, const struct rk_bench *bench)
{
	float milliseconds = 0;
	CUresult result =
		bench->driver.cuEventElapsedTime(&milliseconds, bench->started, bench->ended);

	run->device_seconds = milliseconds / 1e3;
	return result;
}

static void explain(struct rk_run *run, const struct rk_bench *bench, const struct rk_event *event)
{
	struct rk_cpu_finding finding = rk_driver_finding(&bench->driver);
	bool as_recorded = run->error == event->ending.launch_error;

	run->text = rk_driver_error(&bench->driver, run->error);
	if (finding.is_limit) {
		run->state = RK_RUN_IMPOSSIBLE;
		rk_error_set(&run->text, "%s; replay it on a GPU", finding.text);
	} else if (run->error == CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE && !as_recorded) {
		run->state = RK_RUN_IMPOSSIBLE;
		rk_error_set(
			&run->text,
			"its cooperative grid was sized for a larger card; record on this one");
	} else if (run->error == CUDA_ERROR_OUT_OF_MEMORY && !as_recorded) {
		run->state = RK_RUN_IMPOSSIBLE;
		rk_error_set(&run->text, "the device has too little memory to launch it");
	} else if (run->state == RK_RUN_REFUSED) {
		rk_find_limit(&run->limit, bench, &event->launch, &run->kernel);
	} else if (finding.text[0]) {
		rk_error_set(&run->text, "%s: %s", run->text.message, finding.text);
	}
}

static void execute(struct rk_run *run, struct rk_bench *bench, const struct rk_event *event,
		    CUfunction function, void **params)
{
	double start;

	opt_in(run, &bench->driver, function, event);
	raise_stack_limit(&bench->driver, &event->launch);
	rk_driver_finding(&bench->driver);
	rk_tell(bench, (struct rk_message){RK_MESSAGE_LAUNCHING}, run, sizeof *run);
	start = rk_now();
	run->error = bench->is_timing
			     ? launch_between_events(bench, function, &event->launch, params)
			     : launch(bench, function, &event->launch, params);
	if (run->error)
		run->state = RK_RUN_REFUSED;
	else if ((run->error = bench->driver.cuCtxSynchronize()) ||
		 (bench->is_timing && (run->error = read_time(run, bench))))
		run->state = RK_RUN_FAULTED;
	run->nanoseconds = (uint64_t)((rk_now() - start) * 1e9);
	rk_tell(bench, (struct rk_message){RK_MESSAGE_FINISHED}, NULL, 0);
	if (run->error)
		explain(run, bench, event);
}

static int find_kernel(const struct rk_known_kernel **kernel, struct rk_bench *bench,
		       const struct rk_event *event, struct rk_error *err)
{
	const struct rk_substitute *substitute;
	int rc = rk_catalog_kernel(kernel, bench->catalog, event->launch.kernel, err);

	if (rc == 0 && bench->build &&
	    (rc = rk_find_substitute(&substitute, bench->build, *kernel, err)) == 0)
		*kernel = substitute->kernel;
	return rc;
}

int rk_bench_run(struct rk_run *run, struct rk_bench *bench, const struct rk_event *event,
		 enum rk_code_choice choice, struct rk_error *err)
{
	const struct rk_known_kernel *kernel;
	struct rk_placement placement = {0};
	struct rk_watch watch = {bench, event, &placement};
	struct rk_textures textures = {0};
	struct rk_arena arena = {0};
	struct rk_loaded loaded;
	void **params;
	int rc;

	if ((rc = find_kernel(&kernel, bench, event, err)) < 0 ||
	    (rc = rk_load_kernel(&loaded, run, bench, kernel, &event->excerpt, choice, err)) < 0 ||
	    (rc = rk_place(&placement, bench, event, loaded.module, err)) < 0 ||
	    (rc = rk_restore_inputs(bench, event, &placement, err)) < 0 ||
	    (rc = rk_make_textures(&textures, bench, event, &placement, err)) < 0)
		goto done;
	if (!(params = relocated_params(&arena, &event->launch, &placement, &textures))) {
		rc = rk_no_memory(err);
		goto done;
	}
	run->relocated = placement.relocated;
	if ((rc = rk_start_probing(bench, &placement, err)) < 0) {
		run->spoiled = true;
		goto done;
	}
	rk_start_watching(&watch);
	execute(run, bench, event, loaded.function, params);
	rk_stop_watching(&watch, run);
	rc = rk_stop_probing(bench, &placement, err);
	if (rc == 0 && run->state == RK_RAN && (rc = rk_read_surfaces(&textures, bench, err)) == 0)
		rc = rk_send_outputs(bench, event, &placement, err);
	/* What is in the buffers is then unknown, so this process must not run another step. */
	run->spoiled = rc < 0 || (run->error && bench->driver.cuCtxSynchronize());
done:
	rk_textures_free(&textures);
	rk_placement_free(&placement);
	rk_arena_free(&arena);
	return rc;
}
