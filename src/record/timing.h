/*
 * --level timing. Each of the program's calls is made as it is, and without the lock. Nothing here
 * waits for the device while the program still has steps to make. All functions
 * need the lock, unless they say otherwise.
 */
#ifndef RK_RECORD_TIMING_H
#define RK_RECORD_TIMING_H

#include "record/recorder.h"

/* spans.c */

/* Needs no lock. */
uint64_t rk_span_time(void);
/* Whether the work, waits and loads of this thread are kept now. */
bool rk_span_is_wanted(void);
/* Fills in its name and its place in the run. False when the trace cannot be written. */
bool rk_start_span(struct rk_span *span, enum rk_span_kind kind, const char *name);
/* The id of a name, which is written at its first use. 0 when the trace cannot be written. */
uint64_t rk_span_name(const char *name);
void rk_keep_span(const struct rk_span *span);
/* For a wait or a load, if that is wanted. */
void rk_keep_host_span(enum rk_span_kind kind, const char *name, uint64_t called, uint64_t ended,
		       uint32_t traits);
void rk_count_timed_steps(uint64_t count);

/* timers.c: a pair of events around a piece of work. */

struct rk_timer {
	struct rk_timer_pool *pool; /* NULL when the work cannot be timed */
	unsigned generation;
	CUevent start;
	CUevent end;
};

/* False when no more can be had. */
bool rk_take_timer(struct rk_timer *timer, const struct rk_context *context);
/* Another thread may have ended its context, while this one was in a call. */
bool rk_timer_is_usable(const struct rk_timer *timer);
void rk_return_timer(const struct rk_timer *timer);
/* Keeps the span once both events have happened. */
void rk_follow_timer(const struct rk_timer *timer, const struct rk_span *span);
/* Keeps the spans whose work has ended. */
void rk_read_timers(void);
/* For a program that is about to be stopped. It waits a moment, and then gives up on the rest. */
void rk_await_timers(void);
/* The context has ended, with its events. */
void rk_drop_timers(const struct rk_context *context);

/* timed_work.c */

/* A call that puts work into a stream. */
struct rk_timed_work {
	struct rk_span span; /* its kind is 0 when the work is not kept */
	struct rk_timer timer;
	const char *call;
	CUstream stream;
	uint64_t steps;
	bool is_blocking;
};

/* These three let go of the lock, and rk_end_work takes it again. The call comes between. */
void rk_begin_kernel(struct rk_timed_work *work, const char *call, struct rk_launch_call launch);
void rk_begin_graph(struct rk_timed_work *work, CUstream stream, const char *name, uint64_t kernels,
		    bool is_wanted);
void rk_begin_transfer(struct rk_timed_work *work, const char *call, CUstream stream);
void rk_end_work(struct rk_timed_work *work, CUresult result);
/* Says what this thread's transfer did, after rk_end_work. A batch does so for each part. */
void rk_describe_transfer(const char *name, uint64_t bytes, bool is_blocking);
/* Comes last, for a call that has succeeded. */
void rk_keep_work(struct rk_timed_work *work);

/* timed_waits.c */

/* Without its version, and the suffix for per-thread streams. */
struct rk_label rk_call_name(const char *symbol);
void rk_keep_wait(const char *call, uint64_t called);
/* These two are for hooks that do without the lock. */
void rk_time_wait(const char *call, uint64_t called);
void rk_time_query(const char *call, uint64_t called, CUresult answer);
/* This thread has gone on to something else. */
void rk_end_polling(void);

/* timed_loads.c */

/* Learns what there is to know of an image, so that no copy of it is needed. */
void rk_examine_image(struct rk_module *module, const uint8_t *data, size_t size);
/* For the call that has made this module or library. At other levels these two do nothing. */
void rk_time_load(const void *handle, uint64_t called);
/* For a call in which a lazy driver may load it. `module` may be NULL. */
void rk_time_use(struct rk_module *module, uint64_t called);
/* Has the driver load a kernel before its first launch, so that this is no part of its time. */
void rk_load_ahead(struct rk_function *function, const struct rk_context *context);

#endif
