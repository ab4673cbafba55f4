/* Hooks for the calls that start work on the device. */
#include "record/hook.h"

#include "device/stream_calls.h"
#include "record/order.h"

/* Toolkits before 12.3 lack the name. */
#define LAUNCH_COMPLETION_EVENT ((CUlaunchAttributeID)12)

#define NO_DECOMPRESSION "decompression in hardware is not replayed; --allow-gaps accepts that"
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
		call.records_event |= c->attrs[i].id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT ||
				      c->attrs[i].id == LAUNCH_COMPLETION_EVENT;
	}
	return call;
}

#define AS_STEP(name, args)                                            \
	do {                                                           \
		struct rk_step step;                                   \
                                                                       \
		rk_step_begin(&step, call_of_##name args);             \
		result = step.captured ? real args : RK_FORWARD(args); \
		rk_step_end(&step, result);                            \
	} while (0)
#define AS_SPAN(name, args) RK_TIMED(rk_begin_kernel(&work, #name, call_of_##name args), args, )
#define LAUNCH_HOOKS(name, suffix, params, args)                                          \
	RK_HOOK_BOTH(name, suffix, params, args, if (rk_is_timing()) AS_SPAN(name, args); \
		     else AS_STEP(name, args))

RK_LAUNCH_CALLS(LAUNCH_HOOKS)

static void not_captured(const char *name, CUstream stream, const char *reason)
{
	if (rk_is_capturing(stream))
		return;
	rk_write_gap(RK_EVENT_GAP, name, stream, reason);
	rk_order_work(rk_plain_stream(stream));
	rk_fence(stream, rk_hash_text(name), true);
}

static void old_launch(const char *name, CUstream stream)
{
	not_captured(name, stream, NO_OLD_LAUNCHES);
}

static void launch_on_many(const CUDA_LAUNCH_PARAMS *launches, unsigned count)
{
	for (unsigned i = 0; i < count; i++)
		old_launch("cuLaunchCooperativeKernelMultiDevice", launches[i].hStream);
}

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

/* clang-format off */
RK_AFTER_BOTH(cuMemBatchDecompressAsync, ptsz,
	      (CUmemDecompressParams *params, size_t count, unsigned flags, size_t *failed,
	       CUstream stream),
	      (params, count, flags, failed, stream),
	      not_captured("cuMemBatchDecompressAsync", stream, NO_DECOMPRESSION))

RK_AFTER(cuLaunch, (CUfunction function), (function), old_launch("cuLaunch", NULL))
RK_AFTER(cuLaunchGrid, (CUfunction function, int width, int height), (function, width, height),
	 old_launch("cuLaunchGrid", NULL))
RK_AFTER(cuLaunchGridAsync, (CUfunction function, int width, int height, CUstream stream),
	 (function, width, height, stream), old_launch("cuLaunchGridAsync", stream))
RK_AFTER(cuLaunchCooperativeKernelMultiDevice,
	 (CUDA_LAUNCH_PARAMS *launches, unsigned count, unsigned flags), (launches, count, flags),
	 launch_on_many(launches, count))
/* clang-format on */
