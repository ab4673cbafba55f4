/* Hooks for the calls that only wait, or order work. None holds the recorder's lock in its call. */
#include "record/hook.h"
#include "record/order.h"

#include <errno.h>

/* Like RK_HOOK_AS, without the lock. */
#define WATCH_AS(symbol, is_twin, params, args, action)                     \
	CUresult symbol params                                              \
	{                                                                   \
		static void *_Atomic found;                                 \
		int kept_errno = errno;                                     \
		__typeof__(symbol) *real = rk_real_cached(&found, #symbol); \
		CUresult result;                                            \
                                                                            \
		if (!real)                                                  \
			return CUDA_ERROR_NOT_SUPPORTED;                    \
		if (!rk_is_recording())                                     \
			return real args;                                   \
		rk_call = (struct rk_call){is_twin};                        \
		action;                                                     \
		errno = kept_errno;                                         \
		return result;                                              \
	}                                                                   \
	RK_LIST_HOOK(symbol)

#define THEN(args, statement)        \
	if (!(result = real args)) { \
		statement;           \
	}
#define AFTER(name, params, args, statement) \
	WATCH_AS(name, false, params, args, THEN(args, statement))
#define AFTER_BOTH(name, params, args, statement) \
	AFTER(name, params, args, statement)      \
	WATCH_AS(name##_ptsz, true, params, args, THEN(args, statement))

/* At --level timing no order is kept, and `statement` is told when the call began. */
#define TIMED(args, statement)            \
	uint64_t called = rk_span_time(); \
	result = real args;               \
	statement
#define BLOCKS(symbol) rk_time_wait(#symbol, called)
#define POLLS(symbol) rk_time_query(#symbol, called, result)

/* What other threads add during the call is not waited for, so `covered` is taken first. */
#define ORDERED(args, covered)         \
	struct rk_past past = covered; \
	result = real args;            \
	rk_order_waited(past, result == CUDA_SUCCESS)
#define WAITS_AS(symbol, is_twin, how, params, args, covered)            \
	WATCH_AS(                                                        \
		symbol, is_twin, params, args,                           \
		if (rk_is_timing()) { TIMED(args, how(symbol)); } else { \
			ORDERED(args, covered);                          \
		})
#define WAITS(name, how, params, args, covered) WAITS_AS(name, false, how, params, args, covered)
#define WAITS_FOR_STREAM(name, how)                                              \
	WAITS(name, how, (CUstream stream), (stream), rk_past_of_stream(stream)) \
	WAITS_AS(name##_ptsz, true, how, (CUstream stream), (stream),            \
		 rk_past_of_stream(rk_plain_stream(stream)))

/* It succeeds only when both events have happened. */
#define TIMES(name)                                                                             \
	WATCH_AS(name, false, (float *time, CUevent start, CUevent end), (time, start, end),    \
		 struct rk_past first = rk_past_of_mark(start);                                 \
		 struct rk_past second = rk_past_of_mark(end); result = real(time, start, end); \
		 rk_order_waited(first, result == CUDA_SUCCESS);                                \
		 rk_order_waited(second, result == CUDA_SUCCESS))

/* Whatever goes into the legacy stream stands between the blocking ones. */
#define OCCUPIES(name, params, args) \
	AFTER_BOTH(name, params, args, rk_order_work(rk_plain_stream(stream)))

WAITS_FOR_STREAM(cuStreamSynchronize, BLOCKS)
WAITS_FOR_STREAM(cuStreamQuery, POLLS)
TIMES(cuEventElapsedTime)
TIMES(cuEventElapsedTime_v2)

/* clang-format off */
WAITS(cuEventSynchronize, BLOCKS, (CUevent event), (event), rk_past_of_mark(event))
WAITS(cuEventQuery, POLLS, (CUevent event), (event), rk_past_of_mark(event))
WAITS(cuCtxSynchronize, BLOCKS, (void), (), rk_past_of_context(NULL))
WAITS(cuCtxSynchronize_v2, BLOCKS, (CUcontext context), (context), rk_past_of_context(context))

AFTER_BOTH(cuEventRecord, (CUevent event, CUstream stream), (event, stream),
	   rk_order_record(event, rk_plain_stream(stream)))
AFTER_BOTH(cuEventRecordWithFlags, (CUevent event, CUstream stream, unsigned flags),
	   (event, stream, flags), rk_order_record(event, rk_plain_stream(stream)))
WATCH_AS(cuEventDestroy_v2, false, (CUevent event), (event),
	 rk_order_forget_mark(event); result = real(event))

AFTER(cuCtxRecordEvent, (CUcontext context, CUevent event), (context, event),
      rk_order_record_all(event))
AFTER(cuCtxWaitEvent, (CUcontext context, CUevent event), (context, event), rk_order_all_wait(event))
AFTER(cuGreenCtxRecordEvent, (struct CUgreenCtx_st *context, CUevent event), (context, event),
      rk_order_record_all(event))
AFTER(cuGreenCtxWaitEvent, (struct CUgreenCtx_st *context, CUevent event), (context, event),
      rk_order_all_wait(event))

AFTER(cuIpcGetEventHandle, (CUipcEventHandle *handle, CUevent event), (handle, event),
      rk_order_share(event))
AFTER(cuIpcOpenEventHandle, (CUevent *event, CUipcEventHandle handle), (event, handle),
      rk_order_share(*event))
AFTER_BOTH(cuSignalExternalSemaphoresAsync,
	   (const CUexternalSemaphore *semaphores, const CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS *params,
	    unsigned count, CUstream stream),
	   (semaphores, params, count, stream), rk_order_signal(rk_plain_stream(stream)))
AFTER_BOTH(cuGraphicsUnmapResources, (unsigned count, CUgraphicsResource *resources, CUstream stream),
	   (count, resources, stream), rk_order_signal(rk_plain_stream(stream)))

OCCUPIES(cuGraphicsMapResources, (unsigned count, CUgraphicsResource *resources, CUstream stream),
	 (count, resources, stream))
OCCUPIES(cuStreamAttachMemAsync, (CUstream stream, CUdeviceptr address, size_t size, unsigned flags),
	 (stream, address, size, flags))
OCCUPIES(cuMemPrefetchAsync, (CUdeviceptr address, size_t size, CUdevice device, CUstream stream),
	 (address, size, device, stream))
OCCUPIES(cuMemPrefetchAsync_v2,
	 (CUdeviceptr address, size_t size, CUmemLocation place, unsigned flags, CUstream stream),
	 (address, size, place, flags, stream))
/* clang-format on */
