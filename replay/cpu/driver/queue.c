/*
 * Runs what streams hold. Work starts when the host waits for it, and then runs in the waiting
 * thread. So a program that forgets to wait sees stale data every time, not once in a while. A
 * background thread takes over when the host neither waits nor submits.
 */
#include "cpu/driver/driver.h"

#include <fenv.h>
#include <stdio.h>

#define IDLE_SECONDS 0.02
/* A GPU's queues are finite too. Beyond this, submitting waits. */
#define MAX_PENDING 1024

static RK_VEC(struct rk_stream *) streams;
static uint64_t last_serial;
static uint64_t turns;
static uint64_t pending;
static bool has_thread;

void *rk_work_new(size_t size, CUresult (*run)(struct rk_work *work))
{
	struct rk_work *work = calloc(1, size);

	if (work)
		*work = (struct rk_work){size, run, .type = CU_GRAPH_NODE_TYPE_EMPTY};
	return work;
}

static CUresult run_nothing(struct rk_work *work)
{
	return CUDA_SUCCESS;
}

struct rk_work *rk_wait_new(uint64_t after)
{
	struct rk_work *work = rk_work_new(sizeof *work, run_nothing);

	if (work)
		work->after = after;
	return work;
}

struct rk_work *rk_work_copy(const struct rk_work *work)
{
	struct rk_work *copy = malloc(work->size);

	if (!copy)
		return NULL;
	memcpy(copy, work, work->size);
	if (copy->copied)
		copy->copied(copy);
	return copy;
}

void rk_work_free(struct rk_work *work)
{
	if (work && work->cancel)
		work->cancel(work);
	free(work);
}

static void free_first(struct rk_work_list *list)
{
	struct rk_work *work = list->first;

	list->first = work->next;
	rk_work_free(work);
}

bool rk_queue_attach(struct rk_stream *stream)
{
	return rk_vec_push(&streams, stream);
}

/* A destroyed stream lives on here as a copy with no handle, until it is empty. */
void rk_queue_detach(struct rk_stream *stream)
{
	struct rk_stream *orphan;
	size_t at = 0;

	while (at < streams.count && streams.items[at] != stream)
		at++;
	if (at == streams.count)
		return;
	if (stream->queue.first && (orphan = malloc(sizeof *orphan))) {
		*orphan = (struct rk_stream){
			.context = stream->context, .flags = stream->flags, .queue = stream->queue};
		streams.items[at] = orphan;
		return;
	}
	if (stream->queue.first)
		rk_cpu.sticky_error = CUDA_ERROR_OUT_OF_MEMORY; /* its work is lost */
	rk_vec_remove(&streams, at);
}

bool rk_is_pending(uint64_t serial)
{
	RK_EACH(stream, &streams)
		for (struct rk_work *work = (*stream)->queue.first; work && work->serial <= serial;
		     work = work->next)
			if (work->serial == serial)
				return true;
	return false;
}

static bool is_blocking(const struct rk_stream *stream)
{
	return !(stream->flags & CU_STREAM_NON_BLOCKING);
}

/* The legacy stream and each blocking stream wait for each other's earlier work. */
static bool is_ready(const struct rk_stream *stream)
{
	const struct rk_work *work = stream->queue.first;

	if (!work || work->running || (work->after && rk_is_pending(work->after)))
		return false;
	RK_EACH(other, &streams) {
		const struct rk_work *earlier = (*other)->queue.first;

		if (earlier && earlier->serial < work->serial && is_blocking(stream) &&
		    is_blocking(*other) && stream->context == (*other)->context &&
		    (stream->is_legacy || (*other)->is_legacy))
			return false;
	}
	return true;
}

/* Lower goes first. Work that has had fewer turns always does, so that none starves. */
static uint64_t rank(const struct rk_work *work)
{
	const struct rk_switches *switches = &rk_cpu.spec.switches;
	uint32_t place = switches->order == RK_ORDER_DESCENDING ? ~work->serial : work->serial;

	/* An edge of a graph takes no time, or it would decide the order of the branches. */
	if (work->run == run_nothing && work->after)
		return 0;
	if (switches->order == RK_ORDER_SHUFFLED)
		place = rk_mix(switches->seed, work->serial);
	return work->turns << 32 | place;
}

static struct rk_work *choose(void)
{
	struct rk_work *best = NULL;

	RK_EACH(stream, &streams)
		if (is_ready(*stream) && (!best || rank((*stream)->queue.first) < rank(best)))
			best = (*stream)->queue.first;
	return best;
}

static void finish(const struct rk_work *work)
{
	for (size_t i = 0; i < streams.count; i++) {
		struct rk_stream *stream = streams.items[i];

		if (stream->queue.first != work)
			continue;
		free_first(&stream->queue);
		if (!stream->object.handle && !stream->queue.first) {
			rk_vec_remove(&streams, i);
			free(stream);
		}
		break;
	}
	pending--;
	rk_wake();
}

/* False when nothing can run now. After a sticky error, work is dropped. */
static bool take_turn(void)
{
	struct rk_work *work = choose();
	CUresult result = rk_cpu.sticky_error;
	fenv_t host_environment;

	if (!work)
		return false;
	turns++;
	work->turns++;
	if (!result || work->runs_after_fault) {
		/* A host built with -ffast-math flushes subnormals, and kernels must not. */
		fegetenv(&host_environment);
		fesetenv(FE_DFL_ENV);
		result = work->run(work);
		fesetenv(&host_environment);
	}
	if (result == CUDA_ERROR_NOT_READY)
		return true;
	if (result)
		rk_cpu.sticky_error = result;
	finish(work);
	return true;
}

static void work_or_sleep(void)
{
	rk_pause(take_turn() ? 0 : IDLE_SECONDS);
}

void rk_make_progress(void)
{
	take_turn();
}

static void *work_in_background(void *unused)
{
	rk_lock();
	for (;;) {
		uint64_t activity = last_serial + turns;

		rk_pause(pending ? IDLE_SECONDS : 50 * IDLE_SECONDS);
		while (activity == last_serial + turns && take_turn()) {
			activity = last_serial + turns;
			rk_pause(0);
		}
	}
	return NULL;
}

uint64_t rk_enqueue(struct rk_stream *stream, struct rk_work *work)
{
	struct rk_work_list *queue = &stream->queue;

	if (!work)
		return 0;
	work->serial = ++last_serial;
	if (work->queued)
		work->queued(work);
	*(queue->first ? &queue->last->next : &queue->first) = work;
	queue->last = work;
	if (pending++ == 0)
		rk_wake();
	if (!has_thread)
		has_thread = rk_start_thread(work_in_background, NULL);
	return work->serial;
}

void rk_drain_excess(void)
{
	while (pending > MAX_PENDING)
		work_or_sleep();
}

struct rk_stream *rk_lane_new(CUcontext context, uint64_t after)
{
	struct rk_stream *lane = calloc(1, sizeof *lane);
	struct rk_work *first = rk_wait_new(after);

	if (!lane || !first || !rk_queue_attach(lane)) {
		free(lane);
		free(first);
		return NULL;
	}
	*lane = (struct rk_stream){.context = context, .flags = CU_STREAM_NON_BLOCKING};
	rk_enqueue(lane, first);
	return lane;
}

CUresult rk_submit(CUstream handle, struct rk_work *work, uint64_t *serial)
{
	struct rk_stream *stream = rk_stream_find(handle);
	CUresult result = work ? rk_check_submit(stream) : CUDA_ERROR_OUT_OF_MEMORY;

	if (result) {
		rk_work_free(work);
		return result;
	}
	if (stream->capture)
		return rk_capture_work(stream, work);
	rk_enqueue(stream, work);
	if (serial)
		*serial = last_serial;
	rk_drain_excess();
	return CUDA_SUCCESS;
}

static CUresult after_waiting(void)
{
	if (rk_cpu.output.size && !getenv(RK_CPU_QUIET_VARIABLE))
		fwrite(rk_cpu.output.data, 1, rk_cpu.output.size, stdout);
	rk_buf_clear(&rk_cpu.output);
	return rk_cpu.sticky_error;
}

CUresult rk_wait(uint64_t serial)
{
	while (rk_is_pending(serial))
		work_or_sleep();
	return after_waiting();
}

CUresult rk_submit_and_wait(CUstream handle, struct rk_work *work)
{
	uint64_t serial = 0;
	CUresult result = rk_submit(handle, work, &serial);

	return result ? result : rk_wait(serial);
}

static bool any_pending_up_to(uint64_t serial, CUcontext context)
{
	RK_EACH(stream, &streams)
		if ((*stream)->queue.first && (*stream)->queue.first->serial <= serial &&
		    (!context || (*stream)->context == context))
			return true;
	return false;
}

CUresult rk_wait_context(CUcontext context)
{
	for (uint64_t serial = last_serial; any_pending_up_to(serial, context);)
		work_or_sleep();
	return after_waiting();
}

CUresult rk_wait_all(void)
{
	return rk_wait_context(NULL);
}
