/*
 * Keeps only the last steps, in two segments of that many. Each is a trace of its own, so the older
 * can be dropped whole.
 */
#include "record/recorder.h"

#include "trace/copy.h"
#include "trace/nans.h"
#include "trace/set.h"

void rk_rotate_if_due(void)
{
	struct rk_member *member = rk_member();
	uint64_t steps = rk_recorder.session->last_steps;
	struct rk_event opener;

	if (steps && member->segment_steps >= steps) {
		/* A NaN that shows later would find its steps gone. */
		rk_await_sketches();
		opener = rk_new_host_event(RK_EVENT_MARKER, "a new segment");
		member->has_rotated = true;
		rk_writer_rotate(rk_recorder.writer, &opener);
		rk_forget_chunks();
		member->segment_steps = 0;
	}
	member->segment_steps++;
}

bool rk_awaits_nan(void)
{
	return rk_recorder.session->last_steps && !rk_member()->has_nan;
}

/* The launcher completes the copy, and says so if there is none. */
static void keep_steps_up_to(uint64_t step)
{
	struct rk_session *session = rk_recorder.session;
	struct rk_partial_path own = rk_partial_path(session, rk_member() - session->members);
	struct rk_writer *copy = NULL;
	struct rk_trace *trace = NULL;
	struct rk_error err;

	if (rk_trace_open(&trace, own.text, &err) == 0 &&
	    rk_copy_last_steps(&copy, rk_path_of("%s" RK_NAN_SUFFIX, own.text).text, trace,
			       session->last_steps, step + 1, &err) == 0)
		session->quota.used += rk_writer_size(copy);
	rk_writer_free(copy);
	rk_trace_free(trace);
}

void rk_watch_for_nan(const struct rk_event *event, const struct rk_regions *regions)
{
	struct rk_session *session = rk_recorder.session;

	if (!rk_awaits_nan() || rk_writer_status(rk_recorder.writer, NULL) < 0 ||
	    !rk_writes_nan(rk_writer_peek(rk_recorder.writer), event, regions))
		return;
	keep_steps_up_to(event->step);
	if (!session->first_nan.message[0])
		session->first_nan = rk_step_label(event);
	rk_member()->nan_step = event->step;
	rk_member()->has_nan = true;
}
