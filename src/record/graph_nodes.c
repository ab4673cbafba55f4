/*
 * Issues a graph's nodes as plain calls, and records those. Branches go into streams of their own,
 * so that kernels which wait for each other still can.
 */
#include "record/graph.h"

#include "record/order.h"
#include "record/transfer.h"

static const struct rk_graph_calls *const calls = &rk_graph_calls;

static CUresult launch_plainly(const struct rk_launch_call *call)
{
	const struct rk_driver *driver = &rk_recorder.driver;
	const struct rk_launch *l = &call->shape;
	CUlaunchAttribute attributes[] = {
		{CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
		 .value.clusterDim = {l->cluster[0], l->cluster[1], l->cluster[2]}},
		{CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value.cooperative = l->cooperative},
	};
	CUlaunchConfig config = {l->grid[0],  l->grid[1],	   l->grid[2], l->block[0],
				 l->block[1], l->block[2],	   l->shared,  call->stream,
				 attributes,  RK_COUNT(attributes)};

	if (l->cluster[0])
		return driver->cuLaunchKernelEx(&config, call->function, call->params, call->extra);
	if (l->cooperative)
		return driver->cuLaunchCooperativeKernel(
			call->function, l->grid[0], l->grid[1], l->grid[2], l->block[0],
			l->block[1], l->block[2], l->shared, call->stream, call->params);
	return driver->cuLaunchKernel(call->function, l->grid[0], l->grid[1], l->grid[2],
				      l->block[0], l->block[1], l->block[2], l->shared,
				      call->stream, call->params, call->extra);
}

/* A kernel's limit on dynamic shared memory. It is reached by the call that the program used. */
struct opt_in {
	CUfunction function;
	CUkernel kernel;
	CUdevice device;
};

#define OPT_IN CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES

static struct opt_in opt_in_of(const struct rk_function *function)
{
	struct opt_in opt_in = {0};

	if (function->opts_in_by_function || !function->module->is_library)
		opt_in.function = rk_current_function(function);
	else if (!rk_recorder.driver.cuCtxGetDevice(&opt_in.device))
		calls->cuLibraryGetKernel(&opt_in.kernel, function->module->handle,
					  function->symbol);
	return opt_in;
}

/* INT_MAX when it is unknown. */
static int get_limit(struct opt_in opt_in)
{
	int bytes = INT_MAX;

	if (opt_in.kernel)
		calls->cuKernelGetAttribute(&bytes, OPT_IN, opt_in.kernel, opt_in.device);
	else if (opt_in.function)
		rk_recorder.driver.cuFuncGetAttribute(&bytes, OPT_IN, opt_in.function);
	return bytes;
}

static CUresult set_limit(struct opt_in opt_in, int bytes)
{
	if (opt_in.kernel)
		return calls->cuKernelSetAttribute(OPT_IN, bytes, opt_in.kernel, opt_in.device);
	return rk_recorder.driver.cuFuncSetAttribute(opt_in.function, OPT_IN, bytes);
}

/*
 * A node keeps its shared memory when the program lowers the kernel's limit, and a plain launch
 * does not. While the limit is raised we keep the lock, so that no other thread sets it.
 */
static CUresult launch(const struct rk_launch_call *call, bool is_captured)
{
	int needed = (int)call->shape.shared;
	const struct rk_function *function = needed ? rk_function_of(call->function) : NULL;
	struct opt_in opt_in = function ? opt_in_of(function) : (struct opt_in){0};
	int limit = get_limit(opt_in);
	CUresult result;

	if (needed <= limit || set_limit(opt_in, needed))
		return is_captured ? launch_plainly(call) : RK_OUTSIDE(launch_plainly(call));
	result = launch_plainly(call);
	set_limit(opt_in, limit);
	return result;
}

static CUresult issue_kernel(const struct rk_kernel_task *kernel, CUstream stream)
{
	struct rk_launch_call call;
	struct rk_step step;
	CUresult result = rk_kernel_call(&call, kernel);

	if (result)
		return result;
	call.stream = stream;
	rk_step_begin(&step, call);
	result = launch(&call, step.captured);
	rk_step_end(&step, result);
	return result;
}

/* A plain copy of pageable memory would read it at once, or wait for the stream. */
static CUresult copy_as_a_graph(const CUDA_MEMCPY3D *copy, CUstream stream)
{
	const struct rk_context *context = rk_current_context();
	CUgraphExec instance;
	CUgraph graph;
	CUresult result = context ? calls->cuGraphCreate(&graph, 0) : CUDA_ERROR_INVALID_CONTEXT;

	if (result)
		return result;
	if (!(result = calls->cuGraphAddMemcpyNode(&(CUgraphNode){0}, graph, NULL, 0, copy,
						   context->handle)) &&
	    !(result = calls->cuGraphInstantiate(&instance, graph, NULL, NULL, 0))) {
		result = RK_OUTSIDE(calls->cuGraphLaunch(instance, stream));
		calls->cuGraphExecDestroy(instance);
	}
	calls->cuGraphDestroy(graph);
	return result;
}

/* An earlier node may fill the source of an upload, whose bytes are read when it is recorded. */
static void let_uploads_settle(void)
{
	const struct rk_context *context = rk_current_context();

	if (context && !rk_recorder.session->is_summary && rk_step_is_wanted() &&
	    rk_await_quiet(context->device) && !rk_recorder.captures.count)
		rk_recorder.driver.cuCtxSynchronize();
}

static bool is_on_host(CUmemorytype type, CUdeviceptr address)
{
	return type == CU_MEMORYTYPE_HOST ||
	       (type != CU_MEMORYTYPE_ARRAY && rk_is_on_host((struct rk_side){address}));
}

/* One row may be longer than any pitch that the driver takes. */
static CUresult copy_on_device(const CUDA_MEMCPY3D *c, CUstream stream)
{
	if (c->Height > 1 || c->Depth > 1 || c->srcMemoryType == CU_MEMORYTYPE_ARRAY ||
	    c->dstMemoryType == CU_MEMORYTYPE_ARRAY)
		return calls->cuMemcpy3DAsync_v2(c, stream);
	return calls->cuMemcpyAsync(RK_SIDE_IN(c, dst, c->dstZ, c->dstHeight).address,
				    RK_SIDE_IN(c, src, c->srcZ, c->srcHeight).address,
				    c->WidthInBytes, stream);
}

static CUresult issue_copy(CUDA_MEMCPY3D copy, CUstream stream)
{
	bool uploads = is_on_host(copy.srcMemoryType, copy.srcDevice);
	CUresult result;

	if (uploads)
		let_uploads_settle();
	if (uploads || is_on_host(copy.dstMemoryType, copy.dstDevice))
		result = copy_as_a_graph(&copy, stream);
	else
		result = RK_OUTSIDE(copy_on_device(&copy, stream));
	if (!result)
		RK_WRITE_COPY_3D("memcpy node", stream, &copy);
	return result;
}

static CUresult fill_row(const CUDA_MEMSET_NODE_PARAMS *f, CUstream stream)
{
	if (f->elementSize == sizeof(uint8_t))
		return calls->cuMemsetD8Async(f->dst, f->value, f->width, stream);
	if (f->elementSize == sizeof(uint16_t))
		return calls->cuMemsetD16Async(f->dst, f->value, f->width, stream);
	return calls->cuMemsetD32Async(f->dst, f->value, f->width, stream);
}

static CUresult fill(const CUDA_MEMSET_NODE_PARAMS *f, CUstream stream)
{
	if (f->height == 1)
		return fill_row(f, stream);
	if (f->elementSize == sizeof(uint8_t))
		return calls->cuMemsetD2D8Async(f->dst, f->pitch, f->value, f->width, f->height,
						stream);
	if (f->elementSize == sizeof(uint16_t))
		return calls->cuMemsetD2D16Async(f->dst, f->pitch, f->value, f->width, f->height,
						 stream);
	return calls->cuMemsetD2D32Async(f->dst, f->pitch, f->value, f->width, f->height, stream);
}

static CUresult issue_fill(CUDA_MEMSET_NODE_PARAMS params, CUstream stream)
{
	struct rk_extent extent = {params.width * params.elementSize, params.height, 1};
	CUresult result;

	params.value &= rk_low_bits(8 * params.elementSize);
	if (!(result = RK_OUTSIDE(fill(&params, stream))))
		rk_write_fill("memset node", stream, (struct rk_side){params.dst, params.pitch},
			      params.value, extent);
	return result;
}

static CUresult issue_host_call(CUDA_HOST_NODE_PARAMS host, CUstream stream)
{
	CUresult result = RK_OUTSIDE(calls->cuLaunchHostFunc(stream, host.fn, host.userData));

	if (!result)
		rk_note_holdup("host node", stream);
	return result;
}

/* These two stand for the graph's edges and nodes, so they count as the program's own. */
static CUresult record_event(CUevent event, CUstream stream)
{
	rk_order_record(event, stream);
	return rk_recorder.driver.cuEventRecord(event, stream);
}

static CUresult wait_for_event(CUstream stream, CUevent event)
{
	rk_order_wait(stream, event);
	return calls->cuStreamWaitEvent(stream, event, 0);
}

static CUresult issue_wait(CUevent event, CUstream stream)
{
	CUresult result = RK_OUTSIDE(wait_for_event(stream, event));

	if (!result)
		rk_fence_if_entangled(stream);
	return result;
}

static CUresult issue(const struct rk_node *node, CUstream stream)
{
	switch (node->is_disabled ? CU_GRAPH_NODE_TYPE_EMPTY : node->type) {
	case CU_GRAPH_NODE_TYPE_KERNEL:
		return issue_kernel(&node->task.kernel, stream);
	case CU_GRAPH_NODE_TYPE_MEMCPY:
		return issue_copy(node->task.copy, stream);
	case CU_GRAPH_NODE_TYPE_MEMSET:
		return issue_fill(node->task.fill, stream);
	case CU_GRAPH_NODE_TYPE_HOST:
		return issue_host_call(node->task.host, stream);
	case CU_GRAPH_NODE_TYPE_GRAPH:
		return rk_issue_graph(node->child, stream);
	case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
		return issue_wait(node->task.event, stream);
	case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
		return record_event(node->task.event, stream);
	case CU_GRAPH_NODE_TYPE_MEM_ALLOC:
	case CU_GRAPH_NODE_TYPE_MEM_FREE:
		return rk_issue_memory_node(node, stream);
	default:
		return CUDA_SUCCESS;
	}
}

static CUresult issue_in_turn(const struct rk_graph *graph, size_t index)
{
	const struct rk_dag_node *links = &graph->dag.nodes.items[index];
	const struct rk_node *node = &graph->nodes.items[index];
	CUstream lane = graph->lanes[links->lane];
	CUresult result = CUDA_SUCCESS;

	RK_EACH(need, &links->needs)
		if (!result && graph->dag.nodes.items[*need].lane != links->lane)
			result = wait_for_event(lane, graph->nodes.items[*need].done);
	if (result || (result = issue(node, lane)) || !links->is_awaited)
		return result;
	return record_event(node->done, lane);
}

static CUresult connect(const struct rk_graph *graph, unsigned first, unsigned second)
{
	CUresult result = record_event(graph->junction, graph->lanes[first]);

	return result ? result : wait_for_event(graph->lanes[second], graph->junction);
}

CUresult rk_issue_graph(struct rk_graph *graph, CUstream stream)
{
	CUresult result = CUDA_SUCCESS;

	graph->lanes[0] = stream;
	for (unsigned lane = 1; !result && lane < graph->dag.lanes; lane++)
		result = connect(graph, 0, lane);
	for (size_t turn = 0; !result && turn < graph->dag.order.count; turn++)
		result = issue_in_turn(graph, graph->dag.order.items[turn]);
	for (unsigned lane = 1; lane < graph->dag.lanes; lane++) {
		CUresult joined = connect(graph, lane, 0);

		result = result ? result : joined;
	}
	return result;
}

static CUresult make_event(CUevent *event)
{
	return *event ? CUDA_SUCCESS
		      : rk_recorder.driver.cuEventCreate(event, CU_EVENT_DISABLE_TIMING);
}

CUresult rk_make_lanes(struct rk_graph *graph)
{
	CUresult result = make_event(&graph->junction);

	for (unsigned lane = 1; !result && lane < graph->dag.lanes; lane++)
		if (!graph->lanes[lane])
			result = calls->cuStreamCreate(&graph->lanes[lane], CU_STREAM_NON_BLOCKING);
	for (size_t i = 0; !result && i < graph->nodes.count; i++) {
		struct rk_node *node = &graph->nodes.items[i];

		if (graph->dag.nodes.items[i].is_awaited)
			result = make_event(&node->done);
		if (!result && node->child)
			result = rk_make_lanes(node->child);
	}
	return result;
}
