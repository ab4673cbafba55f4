/* Picks and names a job's traces once it has ended, and writes what their recorders could not. */
#include "job/job.h"

#include <inttypes.h>
#include <unistd.h>

/* Process ids tell the order of two that started within one tick. */
static int trace_order(const void *first, const void *second)
{
	const struct rk_member *a = ((const struct rk_job_trace *)first)->member;
	const struct rk_member *b = ((const struct rk_job_trace *)second)->member;

	if (a->rank != b->rank)
		return RK_ORDER(a->rank, b->rank);
	return a->birth != b->birth ? RK_ORDER(a->birth, b->birth) : RK_ORDER(a->pid, b->pid);
}

static struct rk_stop stop_of(const struct rk_job *job, unsigned index)
{
	const struct rk_member *member = &job->session->members[index];
	bool was_asked = rk_job_was_stopped(job);

	if (member->failed)
		return (struct rk_stop){RK_STOP_UNKNOWN};
	if (member->full || (was_asked && (job->outlived[index] || !job->stopped)))
		return (struct rk_stop){RK_STOP_ASKED};
	return was_asked ? (struct rk_stop){RK_STOP_EXITED} : job->program.stop;
}

/* A check that made no step still has something to compare. */
static bool choose_traces(struct rk_job *job)
{
	struct rk_session *session = job->session;
	unsigned count = RK_MAX(RK_MIN(session->member_count, RK_MAX_MEMBERS), 1);
	bool any = false;
	bool ok = true;

	for (unsigned i = 0; i < count; i++)
		any |= session->members[i].begun || session->members[i].gaps;
	if (!session->member_count)
		session->members[0].rank = job->own.rank;
	for (unsigned i = 0; i < count; i++) {
		struct rk_member *member = &session->members[i];
		struct rk_job_trace trace = {member, .stop = stop_of(job, i),
					     rk_partial_path(session, i)};

		if (member->begun || member->gaps || (i == 0 && !any && job->options->reference))
			ok = ok && rk_vec_push(&job->traces, trace);
		else
			unlink(trace.partial.text);
	}
	rk_vec_sort(&job->traces, trace_order);
	return ok;
}

static void name_traces(struct rk_job *job)
{
	RK_EACH(trace, &job->traces) {
		trace->role = (struct rk_role){trace->member->rank};
		RK_EACH(other, &job->traces) {
			trace->role.processes += other->member->rank == trace->role.rank;
			trace->role.process +=
				other->member->rank == trace->role.rank && other < trace;
		}
		trace->path = rk_member_path(job->options->output, trace->role);
		if (job->traces.count == 1 && job->own.rank == RK_NO_RANK)
			snprintf(trace->path.text, sizeof trace->path.text, "%s",
				 job->options->output);
	}
}

static void add_gap(struct rk_job *job, const struct rk_job_trace *trace, struct rk_writer *writer,
		    const char *reason)
{
	struct rk_event gap = {.kind = RK_EVENT_GAP,
			       .step = trace->member->next_step,
			       .gap = reason,
			       .time = rk_session_time(job->session)};

	rk_write_event(writer, &gap);
	if (job->session->gaps++ == 0)
		rk_error_set(&job->session->first_gap, "%s", reason);
}

/* What concerns the whole job goes into its first trace. */
static void add_late_gaps(struct rk_job *job, const struct rk_job_trace *trace,
			  struct rk_writer *writer)
{
	const struct rk_session *session = job->session;
	bool is_first = trace == job->traces.items;
	struct rk_error text;

	if (session->failure.message[0] && (is_first || trace->member->failed))
		add_gap(job, trace, writer, rk_why_it_ended(job).message);
	if (is_first && session->missed) {
		rk_error_set(&text,
			     "%" PRIu64 " launches came from processes beyond the first %d; give "
			     "each rank a rekern of its own",
			     (uint64_t)session->missed, RK_MAX_MEMBERS);
		add_gap(job, trace, writer, text.message);
	}
	if (is_first && session->bypass.message[0])
		add_gap(job, trace, writer, session->bypass.message);
	if (job->outlived[trace->member - session->members] && trace->stop.reason != RK_STOP_ASKED)
		add_gap(job, trace, writer,
			"the recorded process was still running when the command ended");
}

static void write_last_spans(struct rk_writer *writer, const struct rk_session *session,
			     const struct rk_member *member)
{
	const struct rk_span_buffer *last = &session->spans[member - session->members];
	unsigned count = last->count;

	rk_write_spans(writer, last->page, last->items, RK_MIN(count, RK_SPANS_PER_PAGE));
}

int rk_refer_to_partial(const struct rk_job_trace *trace, int rc, struct rk_error *err)
{
	return rk_fail(err, rc, "%s. The steps so far are in %s, which every verb reads",
		       err->message, trace->partial.text);
}

/* Without its context it still has the steps. */
static void complete_nan_trace(struct rk_job *job, const struct rk_job_trace *trace,
			       const struct rk_notes *shared)
{
	struct rk_path path = rk_path_of("%s" RK_NAN_SUFFIX, trace->partial.text);
	struct rk_writer *writer = NULL;

	if (rk_writer_resume(&writer, path.text, true, NULL) == 0) {
		rk_write_facts(writer, &(struct rk_facts){{&(struct rk_fact){"nan", "last"}, 1}});
		rk_write_context(writer, job, trace, shared, NULL);
	}
	rk_writer_free(writer);
}

static int complete(struct rk_job *job, const struct rk_job_trace *trace,
		    const struct rk_notes *shared, struct rk_error *err)
{
	struct rk_writer *writer = NULL;
	int rc;

	if (trace->member->has_nan)
		complete_nan_trace(job, trace, shared);
	/* Its recorder may have been killed between the two renames of a rotation. */
	if (trace->member->has_rotated && access(trace->partial.text, F_OK) < 0)
		rename(rk_path_of("%s" RK_DRAFT_SUFFIX, trace->partial.text).text,
		       trace->partial.text);
	if ((rc = rk_writer_resume(&writer, trace->partial.text, true, err)) < 0)
		return rk_refer_to_partial(trace, rc, err);
	write_last_spans(writer, job->session, trace->member);
	add_late_gaps(job, trace, writer);
	if (!trace->member->begun && !job->session->initialized)
		add_gap(job, trace, writer, rk_why_no_steps(job));
	rc = rk_write_context(writer, job, trace, shared, err);
	rk_writer_free(writer);
	return rc < 0 ? rk_refer_to_partial(trace, rc, err) : 0;
}

int rk_complete_traces(struct rk_job *job, struct rk_error *err)
{
	struct rk_notes shared = {0};
	int rc = 0;

	if (!choose_traces(job))
		return rk_no_memory(err);
	name_traces(job);
	rk_gather_context(&shared, job);
	RK_EACH(trace, &job->traces)
		if (rc == 0)
			rc = complete(job, trace, &shared, err);
	rk_notes_free(&shared);
	return rc;
}
