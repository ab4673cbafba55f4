/* Kernel launches: the checks that a driver makes, then work for a stream. */
#include "cpu/driver/graph.h"

#include "image/signature.h"

#define SYNC_WORKSPACE_BYTES 64
/* Two keys with their values, and the end. */
#define EXTRA_WORDS 5

struct request {
	CUfunction function;
	uint32_t grid[3];
	uint32_t block[3];
	uint32_t shared;
	CUstream stream;
	void **params;
	void **extra;
	struct rk_attributes attributes;
};

struct launch {
	struct rk_work work;
	struct request request;
	CUcontext context;
	struct rk_grid *grid;
	struct rk_memory *workspace;
	CUkernel kernel; /* if it was named by one */
	size_t param_bytes;
	_Alignas(16) uint8_t params[]; /* room for a node's list of pointers follows them */
};

/* That of the kernel which the executor runs now. */
static struct rk_context *running_context;

/* What the next kernel is to be checked for, and the grid that took the last such request. */
static struct rk_inspection *next_inspection;
static struct rk_grid *inspected_grid;

void rekernCpuInspect(struct rk_inspection *inspection)
{
	rk_lock();
	if (inspected_grid)
		rk_grid_end_inspection(inspected_grid);
	inspected_grid = NULL;
	next_inspection = inspection;
	rk_leave(NULL);
}

static struct rk_span reachable_memory(uint64_t address)
{
	const struct rk_memory *memory = rk_memory_at(address);

	if (!memory)
		return rk_heap_block(running_context, address);
	return rk_can_reach(running_context, memory) ? rk_memory_span(address)
						     : (struct rk_span){0};
}

static struct rk_texture find_texture(uint64_t handle)
{
	return rk_texture_find(running_context, handle);
}

static uint64_t allocate(uint64_t size)
{
	return rk_heap_allocate(running_context, size);
}

static bool release(uint64_t address)
{
	return rk_heap_release(running_context, address);
}

static uint64_t volume(const uint32_t shape[3])
{
	return (uint64_t)shape[0] * shape[1] * shape[2];
}

static bool keeps_bounds(const struct request *r, const struct rk_ptx_function *source)
{
	for (int axis = 0; axis < 3 && source->required_threads[0]; axis++)
		if (r->block[axis] != RK_MAX(source->required_threads[axis], 1))
			return false;
	return !source->max_threads || volume(r->block) <= source->max_threads;
}

/* A CUkernel runs in its stream's context. A CUfunction must be of that context. */
static const struct rk_function *function_for(const struct request *r,
					      const struct rk_context *context)
{
	const struct rk_function *function = rk_object_find(r->function, KIND_FUNCTION);
	const struct rk_object *owner = function ? function->module->object.owner : NULL;

	if (!function)
		return rk_kernel_function(r->function, context->device);
	if (owner->kind == KIND_CONTEXT)
		return owner == &context->object ? function : NULL;
	return function->module->device == context->device ? function : NULL;
}

static CUresult check(const struct request *r, const struct rk_function *function)
{
	if (!function)
		return CUDA_ERROR_INVALID_HANDLE;
	if (!rk_is_possible_shape(r->grid, r->block) || !keeps_bounds(r, function->source) ||
	    r->shared > (uint32_t)function->max_dynamic_shared || (r->params && r->extra))
		return CUDA_ERROR_INVALID_VALUE;
	if (volume(r->block) > rk_function_max_threads(function))
		return CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES;
	if (r->attributes.cooperative &&
	    volume(r->grid) > (uint64_t)rk_cpu.spec.switches.sms *
				      rk_blocks_per_sm(function, volume(r->block), r->shared))
		return CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE;
	return CUDA_SUCCESS;
}

static bool copy_packed_params(struct launch *launch, void **extra)
{
	const void *packed = NULL;
	const size_t *size = NULL;

	for (; extra && extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
		if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER)
			packed = extra[1];
		else if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE)
			size = extra[1];
		else
			return false;
	}
	if (!packed || !size || *size < launch->param_bytes)
		return launch->param_bytes == 0;
	memcpy(launch->params, packed, launch->param_bytes);
	return true;
}

static bool copy_params(struct launch *launch, const struct rk_kernel_info *info)
{
	void **values = launch->request.params;

	if (!values)
		return copy_packed_params(launch, launch->request.extra);
	RK_EACH(param, &info->params) {
		if (!*values)
			return false;
		memcpy(launch->params + param->offset, *values++, param->size);
	}
	return true;
}

static bool start(struct launch *launch, const struct rk_function *function)
{
	const struct request *r = &launch->request;
	struct rk_exec_launch exec = {
		.program = function->program,
		.device = &rk_cpu.spec,
		.dynamic_shared = r->shared,
		.params = launch->params,
		.param_bytes = launch->param_bytes,
		.first_clock = rk_cpu.clock,
		.find_memory = reachable_memory,
		.find_texture = find_texture,
		.allocate = allocate,
		.release = release,
		.output = &rk_cpu.output,
		.watcher = rk_cpu.watcher,
		.inspection = next_inspection,
	};

	memcpy(exec.grid, r->grid, sizeof exec.grid);
	memcpy(exec.block, r->block, sizeof exec.block);
	if (r->attributes.cooperative) {
		if (!(launch->workspace = rk_memory_new(MEMORY_GLOBAL, SYNC_WORKSPACE_BYTES, NULL,
							running_context->device)))
			return false;
		exec.sync_workspace = launch->workspace->span.start;
	}
	launch->grid = rk_grid_new(&exec);
	if (next_inspection)
		inspected_grid = launch->grid;
	next_inspection = NULL;
	return launch->grid;
}

static void cancel(struct rk_work *work)
{
	struct launch *launch = (struct launch *)work;

	if (launch->grid == inspected_grid)
		inspected_grid = NULL;
	rk_grid_free(launch->grid);
	rk_object_destroy((struct rk_object *)launch->workspace);
}

static CUresult report(const struct launch *launch, const struct rk_function *function,
		       enum rk_grid_state state)
{
	static const CUresult codes[] = {
		[RK_GRID_BAD_ADDRESS] = CUDA_ERROR_ILLEGAL_ADDRESS,
		[RK_GRID_MISALIGNED] = CUDA_ERROR_MISALIGNED_ADDRESS,
		[RK_GRID_BAD_CALL] = CUDA_ERROR_INVALID_PC,
		[RK_GRID_TRAP] = CUDA_ERROR_LAUNCH_FAILED,
		[RK_GRID_ASSERTION] = CUDA_ERROR_ASSERT,
		[RK_GRID_DEADLOCK] = CUDA_ERROR_LAUNCH_TIMEOUT,
		[RK_GRID_UNSUPPORTED] = CUDA_ERROR_NOT_SUPPORTED,
	};
	char *demangled = rk_demangle(function->source->name);
	size_t length = 0;
	const char *name = demangled ? rk_signature_name(demangled, &length) : "";

	rk_explain(codes[state], "in %.*s, %s", (int)length, name, rk_grid_fault(launch->grid));
	free(demangled);
	return codes[state];
}

static CUresult run(struct rk_work *work)
{
	struct launch *launch = (struct launch *)work;
	const struct rk_function *function =
		rk_object_find(launch->request.function, KIND_FUNCTION);
	enum rk_grid_state state;
	uint64_t progress;
	uint64_t clock;

	running_context = rk_object_find(launch->context, KIND_CONTEXT);
	if (!function || !running_context)
		return rk_explain(CUDA_ERROR_INVALID_PC, "a kernel was unloaded before it had run");
	if (!launch->grid && !start(launch, function))
		return CUDA_ERROR_OUT_OF_MEMORY;
	progress = rk_grid_progress(launch->grid);
	clock = rk_grid_clock(launch->grid);
	state = rk_grid_run(launch->grid);
	rk_cpu.work += rk_grid_clock(launch->grid) - clock;
	rk_cpu.progress += rk_grid_progress(launch->grid) - progress;
	rk_cpu.clock = RK_MAX(rk_cpu.clock, rk_grid_clock(launch->grid));
	if (state == RK_GRID_RUNNING)
		return CUDA_ERROR_NOT_READY;
	return state == RK_GRID_DONE ? CUDA_SUCCESS : report(launch, function, state);
}

static CUresult new_launch(struct rk_work **out, struct request request,
			   const struct rk_context *context)
{
	const struct rk_function *function = function_for(&request, context);
	CUresult result = check(&request, function);
	struct launch *launch;
	size_t param_bytes = 0;
	size_t list_bytes;

	if (result)
		return result;
	RK_EACH(param, &function->info.params)
		param_bytes = param->offset + param->size;
	list_bytes = RK_MAX(function->info.params.count, EXTRA_WORDS) * sizeof(void *);
	launch = rk_work_new(sizeof *launch + rk_round_up(param_bytes, sizeof(void *)) + list_bytes,
			     run);
	if (!launch)
		return CUDA_ERROR_OUT_OF_MEMORY;
	launch->work.cancel = cancel;
	launch->work.type = CU_GRAPH_NODE_TYPE_KERNEL;
	launch->request = request;
	launch->request.function = function->object.handle;
	launch->kernel =
		request.function == function->object.handle ? NULL : (CUkernel)request.function;
	launch->context = context->object.handle;
	launch->param_bytes = param_bytes;
	if (!copy_params(launch, &function->info)) {
		free(launch);
		return CUDA_ERROR_INVALID_VALUE;
	}
	*out = &launch->work;
	return CUDA_SUCCESS;
}

static CUresult submit(struct request request)
{
	const struct rk_stream *stream;
	struct rk_work *work;
	CUresult result;

	ENTER(NEED_CONTEXT);
	if (!(stream = rk_stream_find(request.stream)))
		return CUDA_ERROR_INVALID_HANDLE;
	request.attributes.priority = stream->attributes.priority;
	request.attributes.window = stream->attributes.window;
	result = new_launch(&work, request, (struct rk_context *)stream->object.owner);
	return result ? result : rk_submit(request.stream, work, NULL);
}

/* A function of a module brings its context. For any other, the node names one or takes ours. */
static const struct rk_context *context_of_node(const CUDA_KERNEL_NODE_PARAMS_v2 *params)
{
	const struct rk_function *function = rk_object_find(params->func, KIND_FUNCTION);

	if (function && function->module->object.owner->kind == KIND_CONTEXT)
		return (struct rk_context *)function->module->object.owner;
	return params->ctx ? rk_object_find(params->ctx, KIND_CONTEXT) : rk_current_context();
}

CUresult rk_launch_new(struct rk_work **out, const CUDA_KERNEL_NODE_PARAMS_v2 *p)
{
	const struct rk_context *context = context_of_node(p);
	struct request request = {p->func ? p->func : (CUfunction)p->kern,
				  {p->gridDimX, p->gridDimY, p->gridDimZ},
				  {p->blockDimX, p->blockDimY, p->blockDimZ},
				  p->sharedMemBytes,
				  .params = p->kernelParams,
				  .extra = p->extra};

	return context ? new_launch(out, request, context) : CUDA_ERROR_INVALID_CONTEXT;
}

/* They come back in the form in which they were given. */
CUresult rk_launch_params(CUDA_KERNEL_NODE_PARAMS_v2 *params, struct rk_work *work)
{
	struct launch *launch = (struct launch *)work;
	const struct request *r = &launch->request;
	const struct rk_function *function = rk_object_find(r->function, KIND_FUNCTION);
	void **list = (void **)(launch->params + rk_round_up(launch->param_bytes, sizeof(void *)));
	void *extra[EXTRA_WORDS] = {CU_LAUNCH_PARAM_BUFFER_POINTER, launch->params,
				    CU_LAUNCH_PARAM_BUFFER_SIZE, &launch->param_bytes,
				    CU_LAUNCH_PARAM_END};

	if (!function)
		return CUDA_ERROR_INVALID_HANDLE;
	memcpy((void *)list, (void *)extra, sizeof extra);
	for (size_t i = 0; r->params && i < function->info.params.count; i++)
		list[i] = launch->params + function->info.params.items[i].offset;
	*params = (CUDA_KERNEL_NODE_PARAMS_v2){r->function,
					       r->grid[0],
					       r->grid[1],
					       r->grid[2],
					       r->block[0],
					       r->block[1],
					       r->block[2],
					       r->shared,
					       r->params ? list : NULL,
					       r->extra ? list : NULL,
					       launch->kernel,
					       launch->context};
	return CUDA_SUCCESS;
}

CUcontext rk_launch_context(const struct rk_work *work)
{
	return ((const struct launch *)work)->context;
}

struct rk_attributes rk_launch_attributes(const struct rk_work *work)
{
	return ((const struct launch *)work)->request.attributes;
}

CUresult rk_launch_set_attributes(struct rk_work *work, struct rk_attributes attributes)
{
	struct launch *launch = (struct launch *)work;
	struct request changed = launch->request;
	CUresult result;

	changed.attributes = attributes;
	if (!(result = check(&changed, rk_object_find(changed.function, KIND_FUNCTION))))
		launch->request = changed;
	return result;
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
			unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared,
			CUstream stream, void **params, void **extra)
{
	return submit((struct request){function,
				       {grid_x, grid_y, grid_z},
				       {block_x, block_y, block_z},
				       shared,
				       stream,
				       params,
				       extra});
}

CUresult cuLaunchCooperativeKernel(CUfunction function, unsigned grid_x, unsigned grid_y,
				   unsigned grid_z, unsigned block_x, unsigned block_y,
				   unsigned block_z, unsigned shared, CUstream stream,
				   void **params)
{
	return submit((struct request){function,
				       {grid_x, grid_y, grid_z},
				       {block_x, block_y, block_z},
				       shared,
				       stream,
				       params,
				       .attributes.cooperative = true});
}

static CUresult refuse_clusters(void)
{
	ENTER(NEED_CONTEXT);
	if (rk_cpu.spec.profile->arch < 90)
		return CUDA_ERROR_INVALID_VALUE;
	return rk_explain(CUDA_ERROR_NOT_SUPPORTED, "the CPU device lacks clusters of blocks");
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **params,
			  void **extra)
{
	struct request request;

	if (!config || !rk_has_call(__func__))
		return config ? CUDA_ERROR_NOT_SUPPORTED : CUDA_ERROR_INVALID_VALUE;
	request = (struct request){function,
				   {config->gridDimX, config->gridDimY, config->gridDimZ},
				   {config->blockDimX, config->blockDimY, config->blockDimZ},
				   config->sharedMemBytes,
				   config->hStream,
				   params,
				   extra};
	for (unsigned i = 0; i < config->numAttrs; i++) {
		const CUlaunchAttributeValue *value = &config->attrs[i].value;

		if (config->attrs[i].id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE)
			request.attributes.cooperative = value->cooperative;
		if (config->attrs[i].id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION &&
		    value->clusterDim.x * value->clusterDim.y * value->clusterDim.z > 1)
			return refuse_clusters();
	}
	return submit(request);
}
