/* Hooks for the calls that start work on the device. */
#include "record/recorder.h"

#include "device/stream_calls.h"

#define NO_GRAPHS "the kernels of a CUDA graph are not captured; record with graphs turned off"
#define NO_OLD_LAUNCHES "this deprecated launch call is not captured; use cuLaunchKernel"

static struct rk_launch_call call_of_cuLaunchKernel(CUfunction function, unsigned gx, unsigned gy,
						    unsigned gz, unsigned bx, unsigned by,
						    unsigned bz, unsigned shared, CUstream stream,
						    void **params, void **extra)
{
	return (struct rk_launch_call){
		function, {0, {gx, gy, gz}, {bx, by, bz}, shared}, stream, params, extra};
}

static struct rk_launch_call call_of_cuLaunchCooperativeKernel(CUfunction function, unsigned gx,
							       unsigned gy, unsigned gz,
							       unsigned bx, unsigned by,
							       unsigned bz, unsigned shared,
							       CUstream stream, void **params)
{
	return (struct rk_launch_call){function,
				       {0, {gx, gy, gz}, {bx, by, bz}, shared, .cooperative = true},
				       stream,
				       params};
}

static struct rk_launch_call call_of_cuLaunchKernelEx(const CUlaunchConfig *c, CUfunction function,
						      void **params, void **extra)
{
	struct rk_launch_call call = {function};

	if (!c)
		return call;
	call = call_of_cuLaunchKernel(function, c->gridDimX, c->gridDimY, c->gridDimZ, c->blockDimX,
				      c->blockDimY, c->blockDimZ, c->sharedMemBytes, c->hStream,
				      params, extra);
	for (unsigned i = 0; i < c->numAttrs; i++) {
		if (c->attrs[i].id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE)
			call.shape.cooperative = c->attrs[i].value.cooperative;
		if (c->attrs[i].id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
			memcpy(call.shape.cluster, &c->attrs[i].value.clusterDim,
			       sizeof call.shape.cluster);
	}
	return call;
}

#define AS_STEP(name, args)                                \
	do {                                               \
		struct rk_step step;                       \
                                                           \
		rk_step_begin(&step, call_of_##name args); \
		result = real args;                        \
		rk_step_end(&step, result);                \
	} while (0)
#define LAUNCH_HOOKS(name, suffix, params, args)                   \
	RK_HOOK_AS(name, false, params, args, AS_STEP(name, args)) \
	RK_HOOK_AS(name##_##suffix, true, params, args, AS_STEP(name, args))

RK_LAUNCH_CALLS(LAUNCH_HOOKS)

static void old_launch(const char *name)
{
	rk_write_gap(RK_EVENT_GAP, name, NULL, NO_OLD_LAUNCHES);
}

static void graph_launch(CUstream stream)
{
	if (!rk_recorder.captures)
		rk_write_gap(RK_EVENT_GRAPH, "cuGraphLaunch", stream, NO_GRAPHS);
}

/* A capture that has become invalid ends too, with an error. */
static CUresult end_capture(CUresult result)
{
	if (rk_recorder.captures && (!result || result == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED ||
				     result == CUDA_ERROR_STREAM_CAPTURE_UNJOINED))
		rk_recorder.captures--;
	return result;
}

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

/* clang-format off */
RK_AFTER_BOTH(cuGraphLaunch, ptsz, (CUgraphExec graph, CUstream stream), (graph, stream),
	      graph_launch(stream))
RK_AFTER_BOTH(cuStreamBeginCapture, ptsz, (CUstream stream), (stream), rk_recorder.captures++)
RK_AFTER_BOTH(cuStreamBeginCapture_v2, ptsz, (CUstream stream, CUstreamCaptureMode mode),
	      (stream, mode), rk_recorder.captures++)
#if CUDA_VERSION < 12030
typedef struct CUgraphEdgeData_st CUgraphEdgeData;
#endif
RK_AFTER_BOTH(cuStreamBeginCaptureToGraph, ptsz,
	      (CUstream stream, CUgraph graph, const CUgraphNode *nodes, const CUgraphEdgeData *edges,
	       size_t count, CUstreamCaptureMode mode),
	      (stream, graph, nodes, edges, count, mode), rk_recorder.captures++)
RK_HOOK_AS(cuStreamEndCapture, false, (CUstream stream, CUgraph *graph), (stream, graph),
	   result = end_capture(real(stream, graph)))
RK_HOOK_AS(cuStreamEndCapture_ptsz, true, (CUstream stream, CUgraph *graph), (stream, graph),
	   result = end_capture(real(stream, graph)))

RK_AFTER(cuLaunch, (CUfunction function), (function), old_launch("cuLaunch"))
RK_AFTER(cuLaunchGrid, (CUfunction function, int width, int height), (function, width, height),
	 old_launch("cuLaunchGrid"))
RK_AFTER(cuLaunchGridAsync, (CUfunction function, int width, int height, CUstream stream),
	 (function, width, height, stream), old_launch("cuLaunchGridAsync"))
RK_AFTER(cuLaunchCooperativeKernelMultiDevice,
	 (CUDA_LAUNCH_PARAMS *launches, unsigned count, unsigned flags), (launches, count, flags),
	 old_launch("cuLaunchCooperativeKernelMultiDevice"))

RK_AFTER(cuTexObjectCreate,
	 (CUtexObject *object, const CUDA_RESOURCE_DESC *resource, const CUDA_TEXTURE_DESC *texture,
	  const CUDA_RESOURCE_VIEW_DESC *view),
	 (object, resource, texture, view), rk_note_texture(*object))
RK_AFTER(cuSurfObjectCreate, (CUsurfObject *object, const CUDA_RESOURCE_DESC *resource),
	 (object, resource), rk_note_texture(*object))
/* clang-format on */
