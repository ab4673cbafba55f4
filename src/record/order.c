#include "record/order.h"

#include "record/graph.h"

#include <pthread.h>

#define MAX_DEVICES 64

struct stream {
	struct rk_past past;
	uint32_t queue;	 /* of its latest event; or 0 */
	uint32_t holder; /* its place in the clocks of holdups; 0 until it has had one */
};

struct mark {
	struct rk_past past;
	bool is_shared;
};

/* The legacy stream and the blocking ones wait for each other's earlier work. */
struct context {
	struct stream legacy;
	struct rk_past blocking; /* of all those streams together */
};

/* What the driver says of a stream. It is asked each time, as handles are used again. */
struct identity {
	struct rk_hash key;
	CUcontext context;
	CUdevice device;
	bool is_legacy;
	bool is_blocking;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct rk_map streams;
static struct rk_map marks;
static struct rk_map contexts;
/* Of a device and not of a context, since waiting for one context can wait for others on it. */
static struct rk_past devices[MAX_DEVICES];
static struct rk_past everything;
static struct rk_past finished; /* as the host knows, in any of its threads */
static uint32_t holders;
static bool failed; /* for lack of memory */

/* What the trace has said so far, of the host and of each queue. */
static struct rk_clock told_finished;
static struct rk_clock told[RK_MAX_QUEUES + 1];

static bool find_device(CUdevice *device, CUcontext context)
{
	const struct rk_driver *driver = &rk_recorder.driver;
	CUcontext current = NULL;
	bool found;

	if (driver->cuCtxGetCurrent(&current))
		return false;
	if (!context || context == current)
		return !driver->cuCtxGetDevice(device);
	if (driver->cuCtxSetCurrent(context))
		return false;
	found = !driver->cuCtxGetDevice(device);
	driver->cuCtxSetCurrent(current);
	return found;
}

static uint64_t own_thread(void)
{
	static _Thread_local uint64_t number;
	static _Atomic uint64_t threads;

	if (!number)
		number = ++threads;
	return number;
}

static struct rk_hash key_of(const void *handle)
{
	return rk_key(0, (uintptr_t)handle);
}

static bool is_legacy(CUstream stream)
{
	return !stream || stream == CU_STREAM_LEGACY;
}

/* The recorder's own list of captures is under its lock. */
static bool is_capturing(CUstream stream)
{
	CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;

	return !is_legacy(stream) && !rk_recorder.driver.cuStreamIsCapturing(stream, &status) &&
	       status;
}

/* False when the driver does not say. */
static bool identify(struct identity *id, CUstream stream)
{
	const struct rk_driver *driver = &rk_recorder.driver;
	unsigned flags = 0;

	*id = (struct identity){key_of(stream), .is_legacy = is_legacy(stream)};
	if (id->is_legacy || stream == CU_STREAM_PER_THREAD)
		driver->cuCtxGetCurrent(&id->context);
	else if (!rk_graph_calls.cuStreamGetFlags(stream, &flags))
		driver->cuStreamGetCtx(stream, &id->context);
	if (stream == CU_STREAM_PER_THREAD)
		id->key = rk_key(own_thread(), (uintptr_t)id->context);
	id->is_blocking = !(flags & CU_STREAM_NON_BLOCKING);
	return id->context && find_device(&id->device, id->context);
}

static void join(struct rk_past *past, const struct rk_past *other)
{
	failed |= !rk_clock_join(&past->work, &other->work) ||
		  !rk_clock_join(&past->holdups, &other->holdups);
}

static void free_past(struct rk_past *past)
{
	rk_clock_free(&past->work);
	rk_clock_free(&past->holdups);
}

static bool is_held_up(const struct rk_past *past)
{
	return rk_clock_is_ahead(&past->holdups, &finished.holdups);
}

/* Its holdups stay, because only a true wait shows that those are over. */
static void take_as_finished(const struct rk_past *past)
{
	failed |= !rk_clock_join(&finished.work, is_held_up(past) ? &everything.work : &past->work);
}

/* Makes a zeroed one if there is none. NULL when out of memory. */
static void *entry_in(struct rk_map *map, struct rk_hash key, size_t size)
{
	void *entry = rk_map_get_pointer(map, key);

	if (entry || ((entry = calloc(1, size)) && rk_map_put_pointer(map, key, entry)))
		return entry;
	free(entry);
	failed = true;
	return NULL;
}

static struct rk_past *past_of_device(CUdevice device)
{
	return &devices[(unsigned)device % MAX_DEVICES];
}

/* A stream, while we have the lock. */
struct visit {
	struct identity id;
	struct context *context;
	struct stream *stream;
};

/* Takes the lock, unless it returns false. */
static bool look_up(struct visit *v, CUstream stream)
{
	if (rk_is_timing() || is_capturing(stream))
		return false;
	if (!identify(&v->id, stream)) {
		rk_order_barrier();
		return false;
	}
	pthread_mutex_lock(&lock);
	v->context = entry_in(&contexts, key_of(v->id.context), sizeof *v->context);
	if (v->context) {
		v->stream = v->id.is_legacy ? &v->context->legacy
					    : entry_in(&streams, v->id.key, sizeof *v->stream);
		if (v->stream)
			return true;
	}
	pthread_mutex_unlock(&lock);
	return false;
}

/* Adds what this stream waits for without being told to. */
static void join_implicit(struct rk_past *past, const struct visit *v)
{
	if (v->id.is_legacy)
		join(past, &v->context->blocking);
	else if (v->id.is_blocking)
		join(past, &v->context->legacy.past);
}

/* These two go around whatever is put into a stream. */
static bool begin_work(struct visit *v, CUstream stream)
{
	if (!look_up(v, stream))
		return false;
	join_implicit(&v->stream->past, v);
	return true;
}

static void end_work(const struct visit *v)
{
	if (v->id.is_blocking)
		join(&v->context->blocking, &v->stream->past);
	join(past_of_device(v->id.device), &v->stream->past);
	join(&everything, &v->stream->past);
	pthread_mutex_unlock(&lock);
}

void rk_order_work(CUstream stream)
{
	struct visit v;

	if (begin_work(&v, stream))
		end_work(&v);
}

static bool can_follow(const struct stream *stream, uint32_t queue)
{
	uint64_t last = rk_clock_at(&everything.work, queue);

	return rk_clock_at(&stream->past.work, queue) >= last ||
	       rk_clock_at(&finished.work, queue) >= last;
}

/*
 * Any queue will do whose events all come before this one. So there are only as many as streams
 * that run side by side. When they run out, the last one takes the rest, as if that were in order.
 */
static uint32_t choose_queue(const struct stream *stream)
{
	uint32_t queue = 1;

	if (stream->queue && can_follow(stream, stream->queue))
		return stream->queue;
	while (queue < RK_MAX_QUEUES && !can_follow(stream, queue))
		queue++;
	return queue;
}

/* Lists where `clock` is further than the trace has said, and then counts that as said. */
static void tell(struct rk_places *news, struct rk_clock *said, const struct rk_clock *clock)
{
	for (uint32_t queue = 1; queue < clock->ticks.count; queue++) {
		uint64_t tick = clock->ticks.items[queue];

		if (tick > rk_clock_at(said, queue) && tick > rk_clock_at(&told_finished, queue))
			failed |=
				!rk_vec_push(&news->list, (struct rk_queue_place){queue, tick - 1});
	}
	failed |= !rk_clock_join(said, clock);
}

/* `id` is the one that the event will get. */
static void stamp(struct rk_precedence *order, struct stream *stream, uint64_t id)
{
	tell(&order->finished, &told_finished, &finished.work);
	if (is_held_up(&stream->past))
		return;
	order->queue = stream->queue = choose_queue(stream);
	failed |= !rk_clock_advance(&stream->past.work, order->queue, id + 1) ||
		  !rk_clock_advance(&told[order->queue], order->queue, id + 1);
	tell(&order->after, &told[order->queue], &stream->past.work);
}

void rk_write_ordered(struct rk_event *event, CUstream stream)
{
	struct visit v;

	event->order.is_known = true;
	if (begin_work(&v, stream)) {
		stamp(&event->order, v.stream, rk_writer_events(rk_recorder.writer));
		event->order.is_known = !failed;
		end_work(&v);
	}
	rk_write_event(rk_recorder.writer, event);
}

static void set_mark(const void *handle, const struct rk_past *past)
{
	struct mark *mark = entry_in(&marks, key_of(handle), sizeof *mark);

	if (!mark)
		return;
	free_past(&mark->past);
	join(&mark->past, past);
	if (mark->is_shared)
		take_as_finished(past);
}

void rk_order_record(const void *mark, CUstream stream)
{
	struct visit v;

	if (!begin_work(&v, stream))
		return;
	set_mark(mark, &v.stream->past);
	end_work(&v);
}

static void hold_up(struct stream *stream)
{
	if (!stream->holder)
		stream->holder = holders++ % RK_MAX_QUEUES + 1;
	failed |= !rk_clock_advance(&stream->past.holdups, stream->holder,
				    rk_clock_at(&everything.holdups, stream->holder) + 1);
}

void rk_order_wait(CUstream stream, const void *handle)
{
	const struct mark *mark;
	struct visit v;

	if (!begin_work(&v, stream))
		return;
	if ((mark = rk_map_get_pointer(&marks, key_of(handle)))) {
		join(&v.stream->past, &mark->past);
		if (mark->is_shared)
			hold_up(v.stream);
	}
	end_work(&v);
}

void rk_order_record_all(const void *mark)
{
	pthread_mutex_lock(&lock);
	set_mark(mark, &everything);
	pthread_mutex_unlock(&lock);
}

void rk_order_all_wait(const void *mark)
{
	struct rk_past past = rk_past_of_mark(mark);

	pthread_mutex_lock(&lock);
	take_as_finished(&past);
	pthread_mutex_unlock(&lock);
	free_past(&past);
}

void rk_order_share(const void *handle)
{
	struct mark *mark;

	pthread_mutex_lock(&lock);
	if ((mark = entry_in(&marks, key_of(handle), sizeof *mark)))
		mark->is_shared = true;
	pthread_mutex_unlock(&lock);
}

void rk_order_holdup(CUstream stream)
{
	struct visit v;

	if (!begin_work(&v, stream))
		return;
	take_as_finished(&v.stream->past);
	hold_up(v.stream);
	end_work(&v);
}

void rk_order_signal(CUstream stream)
{
	struct visit v;

	if (!begin_work(&v, stream))
		return;
	take_as_finished(&v.stream->past);
	end_work(&v);
}

void rk_order_barrier(void)
{
	pthread_mutex_lock(&lock);
	take_as_finished(&everything);
	pthread_mutex_unlock(&lock);
}

struct rk_past rk_past_of_stream(CUstream stream)
{
	struct rk_past past = {0};
	struct visit v;

	if (look_up(&v, stream)) {
		join(&past, &v.stream->past);
		join_implicit(&past, &v);
		pthread_mutex_unlock(&lock);
	}
	return past;
}

struct rk_past rk_past_of_context(CUcontext context)
{
	struct rk_past past = {0};
	CUdevice device;

	if (find_device(&device, context)) {
		pthread_mutex_lock(&lock);
		join(&past, past_of_device(device));
		pthread_mutex_unlock(&lock);
	}
	return past;
}

struct rk_past rk_past_of_mark(const void *handle)
{
	struct rk_past past = {0};
	const struct mark *mark;

	pthread_mutex_lock(&lock);
	if ((mark = rk_map_get_pointer(&marks, key_of(handle)))) {
		join(&past, &mark->past);
		if (mark->is_shared)
			failed |= !rk_clock_join(&past.work, &everything.work);
	}
	pthread_mutex_unlock(&lock);
	return past;
}

void rk_order_waited(struct rk_past past, bool succeeded)
{
	if (succeeded) {
		pthread_mutex_lock(&lock);
		take_as_finished(&past);
		join(&finished, &past);
		pthread_mutex_unlock(&lock);
	}
	free_past(&past);
}

/* Both kinds of entry start with their past. */
static void forget(struct rk_map *map, const void *handle)
{
	struct rk_past *entry;

	pthread_mutex_lock(&lock);
	if ((entry = rk_map_get_pointer(map, key_of(handle)))) {
		rk_map_remove(map, key_of(handle));
		free_past(entry);
		free(entry);
	}
	pthread_mutex_unlock(&lock);
}

void rk_order_forget_stream(CUstream stream)
{
	forget(&streams, stream);
}

void rk_order_forget_mark(const void *mark)
{
	forget(&marks, mark);
}
