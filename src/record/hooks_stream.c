/* Hooks for stream capture, and for the calls that can hold a stream up. */
#include "record/hook.h"

#include "device/stream_calls.h"
#include "record/order.h"

#define HOLDS_UP(name, suffix, params, args) \
	RK_AFTER_BOTH(name, suffix, params, args, rk_note_holdup(#name, stream))

static void capture_began(CUstream stream)
{
	if (!rk_vec_push(&rk_recorder.captures,
			 (struct rk_capture){rk_plain_stream(stream), rk_current_context()}))
		rk_give_up("out of memory");
}

/* Streams that have only joined a capture are not in the list. */
static void capture_ended(CUstream stream)
{
	for (size_t i = 0; i < rk_recorder.captures.count; i++) {
		if (rk_recorder.captures.items[i].stream == rk_plain_stream(stream)) {
			rk_vec_remove(&rk_recorder.captures, i);
			return;
		}
	}
}

/* It keeps the lock, so that no step meets a capture that is not in the list yet. */
#define BEGINS_CAPTURE(name, params, args) \
	RK_HOOK_BOTH(name, ptsz, params, args, if (!(result = real args)) capture_began(stream))

RK_HOST_CALLS(HOLDS_UP)
RK_VALUE_CALLS(HOLDS_UP, cuStreamWaitValue32, cuuint32_t)
RK_VALUE_CALLS(HOLDS_UP, cuStreamWaitValue64, cuuint64_t)

/* clang-format off */
HOLDS_UP(cuLaunchHostFunc_v2, ptsz, (CUstream stream, CUhostFn call, void *data, unsigned mode),
	 (stream, call, data, mode))
HOLDS_UP(cuWaitExternalSemaphoresAsync, ptsz,
	 (const CUexternalSemaphore *semaphores, const CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS *params,
	  unsigned count, CUstream stream),
	 (semaphores, params, count, stream))
RK_AFTER_BOTH(cuStreamWaitEvent, ptsz, (CUstream stream, CUevent event, unsigned flags),
	      (stream, event, flags),
	      rk_order_wait(rk_plain_stream(stream), event); rk_fence_if_entangled(stream))

BEGINS_CAPTURE(cuStreamBeginCapture, (CUstream stream), (stream))
BEGINS_CAPTURE(cuStreamBeginCapture_v2, (CUstream stream, CUstreamCaptureMode mode), (stream, mode))
BEGINS_CAPTURE(cuStreamBeginCaptureToGraph,
	       (CUstream stream, CUgraph graph, const CUgraphNode *nodes, const CUgraphEdgeData *edges,
		size_t count, CUstreamCaptureMode mode),
	       (stream, graph, nodes, edges, count, mode))

/* Some errors end the capture and some do not, so the driver is asked. */
RK_HOOK_BOTH(cuStreamEndCapture, ptsz, (CUstream stream, CUgraph *graph), (stream, graph),
	     bool was_capturing = rk_is_capturing(stream); result = real(stream, graph);
	     if (was_capturing && !rk_is_capturing(stream)) capture_ended(stream))
RK_HOOK_AS(cuStreamDestroy_v2, false, (CUstream stream), (stream),
	   bool was_capturing = rk_is_capturing(stream); rk_order_forget_stream(stream);
	   result = was_capturing ? real(stream) : RK_FORWARD((stream));
	   if (was_capturing && !result) capture_ended(stream))
/* clang-format on */
