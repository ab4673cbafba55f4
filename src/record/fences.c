/*
 * Keeps the recorder from waiting for work that is waiting for the program: a kernel that spins on
 * a later launch, a host function that needs a lock, a stream that waits for a value.
 *
 * All such work is followed by an event, a fence. We poll fences, and only for so long. A context
 * whose fences are all done has only work that ends by itself, so it is safe to wait for. While any
 * fence stands, the program's own calls may block behind it, so they are made without our lock.
 */
#include "record/recorder.h"

#include "base/io.h"

#include <sched.h>
#include <unistd.h>

/* Multiples of the patience: for a kernel that cannot poll, and for work that was overdue before.
 */
#define CANNOT_POLL 100
#define WAS_OVERDUE 0.001
/* What a second counts for while the CPU device is computing, and not only polling. */
#define EMULATED_SECOND 0.01
/* After so long, other threads get the lock. One of them may hold the key. */
#define STALL_SECONDS 0.05
#define NAP_MICROSECONDS 100
#define MIN_SWEEP 64

static struct rk_map overdue_sources;

/* After an error the work will never run, which is as good as done. */
static bool is_done(const struct rk_fence *fence)
{
	return rk_recorder.driver.cuEventQuery(fence->event) != CUDA_ERROR_NOT_READY;
}

static void recycle(struct rk_context_state *state, CUevent event)
{
	if (!rk_vec_push(&state->spare_events, event))
		rk_give_up("out of memory");
}

/* A capture forbids queries. */
static void sweep(struct rk_context_state *state)
{
	size_t kept = 0;

	if (rk_recorder.captures || state->fences.count < state->fences_to_sweep_at)
		return;
	RK_EACH(fence, &state->fences) {
		if (is_done(fence))
			recycle(state, fence->event);
		else
			state->fences.items[kept++] = *fence;
	}
	state->fences.count = kept;
	state->fences_to_sweep_at = 2 * kept + MIN_SWEEP;
}

static double patience_for(struct rk_hash source, bool may_poll)
{
	double patience = rk_recorder.session->patience;

	if (rk_map_get(&overdue_sources, source))
		return patience * WAS_OVERDUE;
	return may_poll ? patience : patience * CANNOT_POLL;
}

void rk_fence(CUstream stream, struct rk_hash source, bool may_poll)
{
	const struct rk_driver *driver = &rk_recorder.driver;
	struct rk_fence fence = {NULL, source, patience_for(source, may_poll)};
	struct rk_context *context = rk_current_context();
	struct rk_context_state *state;

	if (!context || rk_is_capturing(stream))
		return;
	sweep(state = &context->state);
	if (state->spare_events.count)
		fence.event = state->spare_events.items[--state->spare_events.count];
	else if (driver->cuEventCreate(&fence.event, CU_EVENT_DISABLE_TIMING))
		return;
	if (driver->cuEventRecord(fence.event, rk_plain_stream(stream)))
		recycle(state, fence.event);
	else if (!rk_vec_push(&state->fences, fence))
		rk_give_up("out of memory");
}

void rk_fence_if_entangled(CUstream stream)
{
	if (rk_any_fences(NULL) && rk_any_fences(rk_current_context()))
		rk_fence(stream, rk_hash_text("another context"), true);
}

/* A clock for one wait. */
struct stopwatch {
	double seconds;
	double last_time;
	uint64_t last_progress;
};

static double read_stopwatch(struct stopwatch *watch)
{
	const struct rk_driver *driver = &rk_recorder.driver;
	uint64_t progress = driver->rekernCpuProgress ? driver->rekernCpuProgress() : 0;
	double now = rk_now();

	if (watch->last_time > 0)
		watch->seconds += (now - watch->last_time) *
				  (progress == watch->last_progress ? 1 : EMULATED_SECOND);
	*watch = (struct stopwatch){watch->seconds, now, progress};
	return watch->seconds;
}

static void nap(bool unlocked)
{
	if (unlocked)
		rk_unlock();
	usleep(NAP_MICROSECONDS);
	if (unlocked)
		rk_lock();
}

static void give_up_on(struct rk_fence *fence)
{
	fence->patience = 0;
	rk_map_put(&overdue_sources, fence->source, 1);
}

/*
 * Waits for the fences in order. Only the first `open_waits` of them let other threads in, so that
 * those cannot keep adding more.
 */
static bool await_fences(struct rk_context_state *state, size_t open_waits)
{
	struct stopwatch watch = {0};
	CUevent awaited = NULL;

	while (state->fences.count && !rk_recorder.captures) {
		struct rk_fence *first = &state->fences.items[0];

		if (first->event != awaited)
			watch = (struct stopwatch){0};
		awaited = first->event;
		if (is_done(first)) {
			recycle(state, first->event);
			rk_vec_remove(&state->fences, 0);
			open_waits -= open_waits > 0;
		} else if (read_stopwatch(&watch) >= first->patience) {
			give_up_on(first);
			return false;
		} else if (watch.seconds > STALL_SECONDS) {
			nap(open_waits > 0);
		} else {
			sched_yield();
		}
	}
	return !state->fences.count;
}

bool rk_await_step(struct rk_context *context)
{
	return await_fences(&context->state, 0);
}

bool rk_await_quiet(struct rk_context *context)
{
	double deadline = 0;

	while (await_fences(&context->state, context->state.fences.count)) {
		if (!context->calls_outside)
			return true;
		if (deadline == 0)
			deadline = rk_now() + rk_recorder.session->patience;
		if (rk_now() > deadline)
			break;
		nap(true);
	}
	return false;
}

struct rk_context *rk_go_outside(void)
{
	static struct rk_context no_context;
	struct rk_context *context;

	if (!rk_any_fences(NULL))
		return NULL;
	if (!(context = rk_current_context()))
		context = &no_context;
	context->calls_outside++;
	rk_unlock();
	return context;
}

void rk_come_inside(struct rk_context *left)
{
	if (!left)
		return;
	rk_lock();
	left->calls_outside--;
}
