/* Times kernels, graphs, copies and memsets: an event before the call, and one after it. */
#include "record/timing.h"

#include "api/marks.h"

#define CALLS_PER_READING 64
/* A launch that takes this long, behind this much work, has waited for room in the queue. */
#define FULL_QUEUE 192
#define SLOW_LAUNCH_NANOS 50000

static _Thread_local struct rk_timed_work *own_transfer;

/* Reading comes before the call, where it does not count as the work's time. */
static void begin(struct rk_timed_work *work, const char *call, CUstream stream)
{
	static unsigned calls;

	*work = (struct rk_timed_work){.call = call, .stream = rk_plain_stream(stream)};
	rk_end_polling();
	if (++calls % CALLS_PER_READING == 0 || rk_is_past_window(rk_recorder.session, rk_member()))
		rk_read_timers();
}

static bool start_span(struct rk_timed_work *work, enum rk_span_kind kind, const char *name,
		       const struct rk_context *context)
{
	if (!context || !rk_start_span(&work->span, kind, name))
		return false;
	work->span.stream = rk_stream_number(work->stream);
	work->span.device = rk_write_device_once(context->device);
	rk_take_timer(&work->timer, context);
	/* So that the recording does not end during the call. */
	rk_member()->open_ops++;
	return true;
}

/* Even an event may have to wait for room in a queue, so it is recorded without the lock. */
static void go_outside(struct rk_timed_work *work)
{
	rk_unlock();
	if (!work->span.kind)
		return;
	work->span.called = rk_span_time();
	if (work->timer.pool && !rk_recorder.driver.cuEventRecord(work->timer.start, work->stream))
		work->span.traits |= RK_SPAN_TIMED;
}

static void take_steps(struct rk_timed_work *work, uint64_t count)
{
	work->steps = rk_is_in_operator() ? 0 : count;
	rk_member()->next_step += work->steps;
}

static void describe_launch(struct rk_span *span, const struct rk_launch *launch)
{
	span->work = 1;
	for (int axis = 0; axis < 3; axis++) {
		span->work *= (uint64_t)launch->grid[axis] * launch->block[axis];
		span->shape = rk_mix(rk_mix(span->shape, launch->grid[axis]), launch->block[axis]);
	}
}

static bool launches_block(void)
{
	static int answer = -1;

	if (answer < 0) {
		const char *value = getenv("CUDA_LAUNCH_BLOCKING");

		answer = value && rk_streq(value, "1");
	}
	return answer;
}

static void start_kernel(struct rk_timed_work *work, const struct rk_launch_call *launch)
{
	const struct rk_context *context = rk_current_context();
	struct rk_function *function = rk_function_of(launch->function);

	if (function && !function->only_matches && !rk_is_in_operator())
		return;
	if (function && context && function->loaded_in != context) {
		rk_load_ahead(function, context);
		function = rk_function_of(launch->function);
	}
	if (!start_span(work, RK_SPAN_KERNEL, function ? function->symbol : "unnamed kernel",
			context))
		return;
	describe_launch(&work->span, &launch->shape);
	work->is_blocking = launches_block();
	if (function && function->module->is_debug_build)
		work->span.traits |= RK_SPAN_DEBUG_BUILD;
}

void rk_begin_kernel(struct rk_timed_work *work, const char *call, struct rk_launch_call launch)
{
	begin(work, call, launch.stream);
	if (!rk_is_capturing(work->stream)) {
		if (rk_span_is_wanted())
			start_kernel(work, &launch);
		take_steps(work, 1);
	}
	go_outside(work);
}

void rk_begin_graph(struct rk_timed_work *work, CUstream stream, const char *name, uint64_t kernels,
		    bool is_wanted)
{
	begin(work, "cuGraphLaunch", stream);
	if (!rk_is_capturing(work->stream)) {
		if (is_wanted && start_span(work, RK_SPAN_GRAPH, name, rk_current_context())) {
			work->span.work = kernels;
			work->span.shape = rk_mix(0, kernels);
		}
		take_steps(work, kernels);
	}
	go_outside(work);
}

void rk_begin_transfer(struct rk_timed_work *work, const char *call, CUstream stream)
{
	begin(work, call, stream);
	if (rk_span_is_wanted() && !rk_is_capturing(work->stream))
		start_span(work, RK_SPAN_COPY, "copy", rk_current_context());
	own_transfer = work;
	go_outside(work);
}

void rk_describe_transfer(const char *name, uint64_t bytes, bool is_blocking)
{
	struct rk_timed_work *work = own_transfer;

	if (!work || !work->span.kind)
		return;
	work->span.name = rk_span_name(name);
	work->span.work += bytes;
	work->span.shape = rk_mix(work->span.shape, bytes);
	work->is_blocking |= is_blocking;
}

void rk_end_work(struct rk_timed_work *work, CUresult result)
{
	bool is_timed = work->span.traits & RK_SPAN_TIMED && !result &&
			!rk_recorder.driver.cuEventRecord(work->timer.end, work->stream);

	if (work->span.kind)
		work->span.host_time = rk_span_time() - work->span.called;
	rk_lock();
	work->span.traits &= ~RK_SPAN_TIMED;
	if (work->span.kind)
		rk_member()->open_ops--;
	if (!is_timed) {
		rk_return_timer(&work->timer);
		work->timer.pool = NULL;
	}
	if (result)
		own_transfer = NULL;
}

static bool has_waited(const struct rk_timed_work *work)
{
	return work->is_blocking ||
	       (rk_member()->unfinished >= FULL_QUEUE && work->span.host_time >= SLOW_LAUNCH_NANOS);
}

static void keep_wait_within(const struct rk_timed_work *work)
{
	const struct rk_span *own = &work->span;

	rk_keep_span(&(struct rk_span){RK_SPAN_WAIT, own->traits & RK_SPAN_NESTED,
				       rk_span_name(rk_call_name(work->call).text), own->step,
				       own->iteration, own->thread, own->stream, own->device,
				       own->called, own->host_time});
}

void rk_keep_work(struct rk_timed_work *work)
{
	own_transfer = NULL;
	if (!work->span.kind)
		return;
	if (has_waited(work))
		keep_wait_within(work);
	/* A driver that queues lazily must come to this event now, since the work has ended. */
	if (work->is_blocking && rk_timer_is_usable(&work->timer) && !rk_recorder.captures.count)
		rk_recorder.driver.cuEventQuery(work->timer.end);
	rk_follow_timer(&work->timer, &work->span);
	if (work->is_blocking)
		rk_read_timers();
	rk_count_timed_steps(work->steps);
}
