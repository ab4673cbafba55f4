/* The recorder as the sink of the marks that a program makes through rekern.h. */
#include "record/recorder.h"

#include "api/marks.h"
#include "device/processor.h"
#include "image/signature.h"
#include "record/timing.h"

#define MAX_KEPT_LINE 4096

const struct rk_marks *rekernMarks1(void);

const struct rk_marks *rekernMarks1(void)
{
	return rk_host_session() ? &rk_own_marks : NULL;
}

enum rekern_state rk_sink_state(void)
{
	static const struct rk_member newcomer;
	const struct rk_member *member = rk_recorder.member ? rk_recorder.member : &newcomer;
	const struct rk_session *session = rk_recorder.session;

	if (!session || session->ignores_ops)
		return REKERN_OFF;
	if (!rk_is_recording()) {
		rk_pause_beyond_end();
		return REKERN_OFF;
	}
	return rk_is_in_window(session, member) ? REKERN_RECORDING : REKERN_PASSING;
}

void rk_sink_iteration(uint64_t number)
{
	if (!rk_hook_begin())
		return;
	rk_member()->iteration = number;
	rk_hook_end();
}

void rk_sink_output(const char *line)
{
	if (rk_has_text(line) && !rk_recorder.session->stop)
		rk_host_note((struct rk_entry){
			RK_ENTRY_OUTPUT, .name = "",
			.data = {(const uint8_t *)line, strnlen(line, MAX_KEPT_LINE)}});
}

void rk_sink_interpreter(const char *path)
{
	struct rk_session *session = rk_recorder.session;

	if (rk_has_text(path) && !atomic_exchange(&session->has_interpreter, true))
		snprintf(session->interpreter, sizeof session->interpreter, "%s", path);
}

bool rk_sink_enter(void)
{
	if (!rk_recorder.session || rk_recorder.session->ignores_ops)
		return false;
	if (rk_hook_begin())
		return true;
	rk_pause_beyond_end();
	return false;
}

void rk_sink_leave(void)
{
	rk_hook_end();
}

unsigned rk_sink_epoch(void)
{
	return rk_recorder.forks;
}

bool rk_sink_wants(const char *op)
{
	const char *only = rk_recorder.session->only;

	return rk_step_is_wanted() && (!op || !only[0] || rk_name_matches(only, op, 0));
}

struct rk_writer *rk_sink_writer(void)
{
	if (rk_claim_trace())
		return rk_recorder.writer;
	rk_recorder.session->missed += !rk_member()->pid;
	return NULL;
}

struct rk_event rk_sink_event(enum rk_event_kind kind, const char *name, bool is_on_gpu)
{
	rk_call = (struct rk_call){0};
	return is_on_gpu ? rk_new_event(kind, name, NULL) : rk_new_host_event(kind, name);
}

void rk_sink_op_begun(const struct rk_event *event)
{
	struct rk_member *member = rk_member();

	if (event) {
		member->begun = true;
		member->open_ops += !event->gap;
		rk_recorder.session->host_ops += event->device == RK_HOST_DEVICE && !event->gap;
	}
	member->next_step++;
}

void rk_sink_op_ended(const struct rk_event *event)
{
	if (event->ending.run_error)
		rk_note_failed_step(event, event->ending.note);
	if (!event->ending.gap && rk_sink_writer() &&
	    rk_writer_status(rk_recorder.writer, NULL) == 0) {
		rk_count_step(rk_hash_text(event->name));
		rk_watch_for_nan(event, &(struct rk_regions){0});
	}
	rk_member()->open_ops--;
}

static uint32_t write_processor(void)
{
	static struct rk_device_info processor;

	if (!processor.name[0])
		processor = rk_describe_processor();
	rk_write_device(rk_recorder.writer, RK_HOST_DEVICE, &processor);
	return RK_HOST_DEVICE;
}

static bool begin_timed_op(struct rk_span *span, const char *name, bool is_on_gpu)
{
	rk_end_polling();
	if (!rk_start_span(span, RK_SPAN_OP, name))
		return false;
	span->device = is_on_gpu ? (uint32_t)rk_write_current_device() : write_processor();
	rk_recorder.session->host_ops += !is_on_gpu;
	rk_member()->begun = true;
	rk_member()->open_ops++;
	span->called = rk_span_time();
	return true;
}

static void end_timed_op(struct rk_span *span)
{
	span->host_time = rk_span_time() - span->called;
	rk_keep_span(span);
	rk_count_timed_steps(1);
	rk_member()->open_ops--;
}

const struct rk_op_timer *rk_sink_timer(void)
{
	static const struct rk_op_timer timer = {begin_timed_op, end_timed_op};

	return rk_is_timing() ? &timer : NULL;
}

void rk_sink_count_gap(const char *reason)
{
	rk_count_gap(reason);
}

int rk_sink_driver(const struct rk_driver **driver, struct rk_error *err)
{
	*driver = &rk_recorder.driver;
	if (rk_recorder.captures.count)
		return rk_fail(err, RK_EUNSUPPORTED,
			       "a CUDA graph was being captured, which forbids reading memory");
	return 0;
}

int rk_sink_await(CUdevice device, struct rk_error *err)
{
	if (rk_await_quiet(device))
		return 0;
	return rk_fail(err, RK_ETIMEOUT,
		       "work on the device was still running, and may have been waiting for the "
		       "host. If it is only slow, raise --patience");
}

/* Until its first step has ended, a process is taken for the first one of its rank that is free. */
static const struct rk_goal *own_goal(void)
{
	const struct rk_session *session = rk_recorder.session;

	if (rk_member()->goal)
		return &session->goals[rk_member()->goal - 1];
	for (unsigned i = 0; i < session->goal_count; i++)
		if (session->goals[i].rank == rk_member()->rank && !session->goals[i].taken)
			return &session->goals[i];
	return NULL;
}

/* Another thread may still hold a step of a reference, so none is ever closed. */
struct rk_trace *rk_sink_reference(void)
{
	static const struct rk_goal *opened;
	static struct rk_trace *trace;
	static unsigned forks;
	const struct rk_goal *goal = own_goal();
	struct rk_error err;

	if (goal == opened && forks == rk_recorder.forks)
		return trace;
	opened = goal;
	forks = rk_recorder.forks;
	trace = NULL;
	if (goal && rk_trace_open(&trace, goal->path.text, &err) < 0) {
		rk_error_set(&err, "the reference's random draws are out of reach: %s",
			     err.message);
		rk_give_up(err.message);
	}
	return trace;
}
