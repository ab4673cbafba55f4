/* Hooks for stream capture, and for the calls that can hold a stream up. */
#include "record/hook.h"

#include "device/stream_calls.h"

static void holds_up(const char *name, CUstream stream)
{
	struct rk_event event;

	if (rk_wants_event(stream)) {
		event = rk_new_event(RK_EVENT_MARKER, name, stream);
		rk_write_event(rk_recorder.writer, &event);
	}
	rk_fence(stream, rk_hash_text(name), true);
}

#define HOLDS_UP(name, suffix, params, args) \
	RK_AFTER_BOTH(name, suffix, params, args, holds_up(#name, stream))

/* These keep the lock, so that no step meets a capture that is not counted yet. */
#define BEGINS_CAPTURE(name, params, args) \
	RK_HOOK_BOTH(name, ptsz, params, args, result = real args; rk_recorder.captures += !result)

/* Some errors end the capture and some do not, so the driver is asked. */
#define ENDS_CAPTURE(name, params, args)                                                     \
	RK_HOOK_BOTH(name, ptsz, params, args, bool was_capturing = rk_is_capturing(stream); \
		     result = real args;                                                     \
		     rk_recorder.captures -= was_capturing && !rk_is_capturing(stream))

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
	      (stream, event, flags), rk_fence_if_entangled(stream))

BEGINS_CAPTURE(cuStreamBeginCapture, (CUstream stream), (stream))
BEGINS_CAPTURE(cuStreamBeginCapture_v2, (CUstream stream, CUstreamCaptureMode mode), (stream, mode))
BEGINS_CAPTURE(cuStreamBeginCaptureToGraph,
	       (CUstream stream, CUgraph graph, const CUgraphNode *nodes, const CUgraphEdgeData *edges,
		size_t count, CUstreamCaptureMode mode),
	       (stream, graph, nodes, edges, count, mode))
ENDS_CAPTURE(cuStreamEndCapture, (CUstream stream, CUgraph *graph), (stream, graph))
/* clang-format on */
