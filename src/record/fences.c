/*
 * Keeps the recorder from waiting for work that is waiting for the program: a kernel that spins on
 * a later launch, a host function that needs a lock, a stream that waits for a value.
 *
 * All such work is followed by an event, a fence. We poll fences, and only for so long. A device
 * whose fences are all done has only work that ends by itself, so it is safe to wait for. While any
 * fence stands, the program's own calls may block behind it, so they are made without our lock.
 */
#include "record/recorder.h"

#include "base/io.h"
#include "record/order.h"

#include <sched.h>
#include <unistd.h>

/*
 * Multiples of the patience: for a kernel that cannot poll, and for work that was overdue before.
 */
#define CANNOT_POLL 100
#define WAS_OVERDUE 0.001
/* What a second counts for while the CPU device is computing, and not only polling. */
#define EMULATED_SECOND 0.01
/* After so long, other threads get the lock. One of them may hold the key. */
#define STALL_SECONDS 0.05
#define NAP_MICROSECONDS 100
#define MIN_SWEEP 64
#define MAX_DEVICES 64

struct fence {
	CUevent event;
	struct rk_context *context;
	struct rk_hash source; /* the kernel or the call */
	double patience;
};

/* Of a device and not of a context, since waiting for one context can wait for others on it. */
struct rk_backlog {
	RK_VEC(struct fence) fences;
	size_t sweep_at;
	unsigned calls_outside; /* that the program's threads are making without the lock */
};

static struct rk_backlog backlogs[MAX_DEVICES];
static size_t all_fences;
static struct rk_map overdue_sources;

static struct rk_backlog *backlog_of(CUdevice device)
{
	return &backlogs[(unsigned)device % MAX_DEVICES];
}

static struct rk_backlog *current_backlog(void)
{
	CUdevice device = 0;

	rk_recorder.driver.cuCtxGetDevice(&device);
	return backlog_of(device);
}

/* After an error the work will never run, which is as good as done. */
static bool is_done(const struct fence *fence)
{
	return !fence->context->may_end &&
	       rk_recorder.driver.cuEventQuery(fence->event) != CUDA_ERROR_NOT_READY;
}

static void recycle(const struct fence *fence)
{
	if (!rk_vec_push(&fence->context->spare_events, fence->event))
		rk_give_up("out of memory");
}

static void remove_fence(struct rk_backlog *backlog, size_t index)
{
	recycle(&backlog->fences.items[index]);
	rk_vec_remove(&backlog->fences, index);
	all_fences--;
}

void rk_drop_fences(const struct rk_context *context)
{
	struct rk_backlog *backlog = backlog_of(context->device);

	for (size_t i = backlog->fences.count; i-- > 0;)
		if (backlog->fences.items[i].context == context)
			remove_fence(backlog, i);
}

/* A capture forbids queries. */
static void sweep(struct rk_backlog *backlog)
{
	if (rk_recorder.captures.count || backlog->fences.count < backlog->sweep_at)
		return;
	for (size_t i = backlog->fences.count; i-- > 0;)
		if (is_done(&backlog->fences.items[i]))
			remove_fence(backlog, i);
	backlog->sweep_at = 2 * backlog->fences.count + MIN_SWEEP;
}

static double patience_for(struct rk_hash source, bool may_poll)
{
	double patience = rk_recorder.session->patience;

	if (rk_map_get(&overdue_sources, source))
		return patience * WAS_OVERDUE;
	return may_poll ? patience : patience * CANNOT_POLL;
}

static void add_fence(CUstream stream, struct fence fence)
{
	struct rk_context *context = fence.context = rk_current_context();

	if (!context)
		return;
	sweep(backlog_of(context->device));
	if (rk_record_event(&fence.event, context, stream))
		return;
	if (rk_vec_push(&backlog_of(context->device)->fences, fence))
		all_fences++;
	else
		rk_give_up("out of memory");
}

/* An event must be of its stream's context, which need not be the current one. */
void rk_fence(CUstream stream, struct rk_hash source, bool may_poll)
{
	const struct rk_driver *driver = &rk_recorder.driver;
	CUcontext current = NULL;
	CUcontext owner;

	if (rk_is_timing() || rk_is_capturing(stream) || driver->cuCtxGetCurrent(&current) ||
	    driver->cuStreamGetCtx(rk_plain_stream(stream), &owner) ||
	    (owner != current && driver->cuCtxSetCurrent(owner)))
		return;
	add_fence(rk_plain_stream(stream),
		  (struct fence){.source = source, .patience = patience_for(source, may_poll)});
	if (owner != current)
		driver->cuCtxSetCurrent(current);
}

void rk_note_holdup(const char *name, CUstream stream)
{
	rk_write_marker(name, stream);
	rk_order_holdup(rk_plain_stream(stream));
	rk_fence(stream, rk_hash_text(name), true);
}

void rk_fence_if_entangled(CUstream stream)
{
	if (all_fences && all_fences > current_backlog()->fences.count)
		rk_fence(stream, rk_hash_text("another device"), true);
}

double rk_read_stopwatch(struct rk_stopwatch *watch)
{
	const struct rk_driver *driver = &rk_recorder.driver;
	uint64_t progress = driver->rekernCpuProgress ? driver->rekernCpuProgress() : 0;
	double now = rk_now();

	if (watch->last_time > 0)
		watch->seconds += (now - watch->last_time) *
				  (progress == watch->last_progress ? 1 : EMULATED_SECOND);
	*watch = (struct rk_stopwatch){watch->seconds, now, progress};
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

void rk_nap(void)
{
	nap(true);
}

static void give_up_on(struct fence *fence)
{
	fence->patience = 0;
	rk_map_put(&overdue_sources, fence->source, 1);
}

/*
 * Waits for the fences in order. Only the first `open_waits` of them let other threads in, so that
 * those cannot keep adding more.
 */
static bool await_fences(struct rk_backlog *backlog, size_t open_waits)
{
	struct rk_stopwatch watch = {0};
	CUevent awaited = NULL;

	while (backlog->fences.count && !rk_recorder.captures.count) {
		struct fence *first = &backlog->fences.items[0];

		if (first->event != awaited)
			watch = (struct rk_stopwatch){0};
		awaited = first->event;
		if (is_done(first)) {
			remove_fence(backlog, 0);
			open_waits -= open_waits > 0;
		} else if (rk_read_stopwatch(&watch) >= first->patience) {
			give_up_on(first);
			return false;
		} else if (watch.seconds > STALL_SECONDS) {
			nap(open_waits > 0);
		} else {
			sched_yield();
		}
	}
	return !backlog->fences.count;
}

bool rk_await_step(CUdevice device)
{
	return await_fences(backlog_of(device), 0);
}

bool rk_await_quiet(CUdevice device)
{
	struct rk_backlog *backlog = backlog_of(device);
	double deadline = 0;

	while (await_fences(backlog, backlog->fences.count)) {
		if (!backlog->calls_outside)
			return true;
		if (deadline == 0)
			deadline = rk_now() + rk_recorder.session->patience;
		if (rk_now() > deadline)
			break;
		nap(true);
	}
	return false;
}

struct rk_backlog *rk_go_outside(void)
{
	struct rk_backlog *backlog;

	/* At --level timing there are no fences, and any call may block. */
	if (!all_fences && !rk_is_timing())
		return NULL;
	backlog = current_backlog();
	backlog->calls_outside++;
	rk_unlock();
	return backlog;
}

void rk_come_inside(struct rk_backlog *left)
{
	if (!left)
		return;
	rk_lock();
	left->calls_outside--;
}
