/*
 * Reads device times from events, long after they were recorded, and puts them on the host's clock.
 *
 * The driver gives only the distance between two events of a context, in float milliseconds. So
 * each context has an anchor, a past event whose time on the host is estimated. It is replaced
 * every second, which keeps the float exact to 0.1 us. Two facts correct the estimate, and with it
 * the drift of the clocks: work starts after its call, and ends before it is seen to have ended.
 */
#include "record/timing.h"

#include "record/graph.h"

#define NANOS_PER_MILLI 1e6
#define ANCHOR_MILLIS 1000
/* Of a process. Beyond this, work goes untimed. */
#define MAX_UNFINISHED 65536
#define LAST_WAIT_SECONDS 1

/* Never freed. */
struct rk_timer_pool {
	const struct rk_context *context;
	unsigned generation; /* counts the ends of that context */
	RK_VEC(CUevent) spares;
	bool is_started;
	CUevent anchor;
	int64_t anchor_time;
};

struct running {
	struct rk_timer timer;
	struct rk_span span;
};

/* The work of one stream ends in order, so only the first needs to be asked about. */
struct queue {
	struct rk_timer_pool *pool;
	uint32_t stream;
	RK_VEC(struct running) work;
};

static RK_VEC(struct rk_timer_pool *) pools;
static RK_VEC(struct queue) queues;

/* Registered after those of the driver and the runtime, so it runs before them. */
static void read_at_exit(void)
{
	if (!rk_hook_begin())
		return;
	rk_end_polling();
	rk_read_timers();
	rk_hook_end();
}

static struct rk_timer_pool *pool_of(const struct rk_context *context)
{
	struct rk_timer_pool *pool;

	RK_EACH(known, &pools)
		if ((*known)->context == context)
			return *known;
	if (!(pool = calloc(1, sizeof *pool)) || !rk_vec_push(&pools, pool)) {
		free(pool);
		return NULL;
	}
	if (pools.count == 1)
		atexit(read_at_exit);
	pool->context = context;
	return pool;
}

static void return_event(struct rk_timer_pool *pool, CUevent event)
{
	if (event && !rk_vec_push(&pool->spares, event))
		rk_give_up("out of memory");
}

static bool take_event(CUevent *event, struct rk_timer_pool *pool)
{
	if (!pool->spares.count)
		return rk_recorder.driver.cuEventCreate(event, CU_EVENT_DEFAULT) == CUDA_SUCCESS;
	*event = pool->spares.items[--pool->spares.count];
	return true;
}

/* The program's streams may be far behind. In a new one an event happens at once. */
static void set_first_anchor(struct rk_timer_pool *pool)
{
	CUstream stream;
	CUevent event;

	pool->is_started = true;
	if (rk_recorder.captures.count ||
	    rk_graph_calls.cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING))
		return;
	if (take_event(&event, pool)) {
		pool->anchor_time = (int64_t)rk_span_time();
		if (rk_recorder.driver.cuEventRecord(event, stream))
			return_event(pool, event);
		else
			pool->anchor = event;
	}
	rk_graph_calls.cuStreamDestroy_v2(stream);
}

bool rk_take_timer(struct rk_timer *timer, const struct rk_context *context)
{
	struct rk_timer_pool *pool = context && !context->may_end ? pool_of(context) : NULL;

	*timer = (struct rk_timer){0};
	if (pool && !pool->is_started)
		set_first_anchor(pool);
	if (!pool || rk_member()->unfinished >= MAX_UNFINISHED || !take_event(&timer->start, pool))
		return false;
	if (!take_event(&timer->end, pool)) {
		return_event(pool, timer->start);
		return false;
	}
	timer->pool = pool;
	timer->generation = pool->generation;
	return true;
}

bool rk_timer_is_usable(const struct rk_timer *timer)
{
	return timer->pool && timer->generation == timer->pool->generation;
}

void rk_return_timer(const struct rk_timer *timer)
{
	if (!rk_timer_is_usable(timer))
		return;
	return_event(timer->pool, timer->start);
	return_event(timer->pool, timer->end);
}

static struct queue *queue_of(struct rk_timer_pool *pool, uint32_t stream)
{
	RK_EACH(queue, &queues)
		if (queue->pool == pool && queue->stream == stream)
			return queue;
	if (!rk_vec_push(&queues, (struct queue){pool, stream}))
		return NULL;
	return &queues.items[queues.count - 1];
}

void rk_follow_timer(const struct rk_timer *timer, const struct rk_span *span)
{
	struct queue *queue =
		rk_timer_is_usable(timer) ? queue_of(timer->pool, span->stream) : NULL;

	if (queue && rk_vec_push(&queue->work, (struct running){*timer, *span}))
		rk_member()->unfinished++;
	else
		rk_keep_span(span);
}

/* Sets the span's delay. Its start event may become the anchor, and is then swapped for the old. */
static void place_on_host_clock(struct running *work)
{
	struct rk_timer_pool *pool = work->timer.pool;
	int64_t earliest = (int64_t)work->span.called;
	int64_t latest = (int64_t)(rk_span_time() - work->span.device_time);
	CUevent anchor = pool->anchor;
	float millis = 0;
	bool is_anchored = anchor && !rk_recorder.driver.cuEventElapsedTime(&millis, anchor,
									    work->timer.start);
	int64_t distance = (int64_t)(millis * NANOS_PER_MILLI);
	int64_t start = is_anchored ? RK_MIN(pool->anchor_time + distance, latest) : earliest;

	start = RK_MAX(start, earliest);
	work->span.delay = start - earliest;
	pool->anchor_time = start - distance;
	if (!is_anchored || millis > ANCHOR_MILLIS) {
		pool->anchor = work->timer.start;
		pool->anchor_time = start;
		work->timer.start = anchor;
	}
}

/* False while it runs. After an error it never will, and stays untimed. */
static bool read_timer(struct running *work)
{
	float millis = 0;
	CUresult result =
		rk_recorder.driver.cuEventElapsedTime(&millis, work->timer.start, work->timer.end);

	if (result == CUDA_SUCCESS && millis >= 0) {
		work->span.traits |= RK_SPAN_TIMED;
		work->span.device_time = (uint64_t)(millis * NANOS_PER_MILLI);
		place_on_host_clock(work);
	}
	return result != CUDA_ERROR_NOT_READY;
}

static void keep_first(struct queue *queue, size_t count)
{
	if (!count)
		return;
	for (size_t i = 0; i < count; i++) {
		rk_keep_span(&queue->work.items[i].span);
		rk_return_timer(&queue->work.items[i].timer);
	}
	rk_member()->unfinished -= count;
	queue->work.count -= count;
	memmove(queue->work.items, queue->work.items + count,
		queue->work.count * sizeof *queue->work.items);
}

static void read_queue(struct queue *queue, CUcontext current)
{
	const struct rk_driver *driver = &rk_recorder.driver;
	const struct rk_context *context = queue->pool->context;
	bool is_foreign = context->handle != current;
	size_t count = 0;

	if (context->may_end || (is_foreign && driver->cuCtxPushCurrent_v2(context->handle)))
		return;
	while (count < queue->work.count && read_timer(&queue->work.items[count]))
		count++;
	if (is_foreign)
		driver->cuCtxPopCurrent_v2(&(CUcontext){0});
	keep_first(queue, count);
}

static void remove_empty_queues(void)
{
	for (size_t i = queues.count; i-- > 0;) {
		if (queues.items[i].work.count)
			continue;
		rk_vec_free(&queues.items[i].work);
		rk_vec_remove(&queues, i);
	}
}

/* A capture forbids asking. */
void rk_read_timers(void)
{
	CUcontext current = NULL;

	if (!queues.count || rk_recorder.captures.count ||
	    rk_recorder.driver.cuCtxGetCurrent(&current))
		return;
	RK_EACH(queue, &queues)
		read_queue(queue, current);
	remove_empty_queues();
}

void rk_await_timers(void)
{
	struct rk_stopwatch watch = {0};

	while (queues.count && rk_read_stopwatch(&watch) < LAST_WAIT_SECONDS) {
		rk_nap();
		rk_read_timers();
	}
	RK_EACH(queue, &queues)
		keep_first(queue, queue->work.count);
	remove_empty_queues();
}

void rk_drop_timers(const struct rk_context *context)
{
	RK_EACH(queue, &queues)
		if (queue->pool->context == context)
			keep_first(queue, queue->work.count);
	remove_empty_queues();
	RK_EACH(each, &pools) {
		struct rk_timer_pool *pool = *each;

		if (pool->context != context)
			continue;
		rk_vec_free(&pool->spares);
		*pool = (struct rk_timer_pool){context, pool->generation + 1};
	}
}
