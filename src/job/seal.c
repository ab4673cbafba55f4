/* Gives a job's completed traces their index and their names. */
#include "job/job.h"

#include "trace/copy.h"

#include <unistd.h>

static struct rk_path beside(const struct rk_job_trace *trace, const char *suffix)
{
	return rk_path_of("%s%s", trace->partial.text, suffix);
}

static int seal_as(uint64_t *size, const char *partial, struct rk_stop stop, const char *path,
		   struct rk_error *err)
{
	struct rk_writer *writer = NULL;
	int rc = rk_writer_resume(&writer, partial, true, err);

	if (rc == 0 && (rc = rk_writer_seal(writer, stop, path, err)) == 0)
		*size = rk_writer_size(writer);
	rk_writer_free(writer);
	return rc;
}

/* The segments stay until the trace that is made of them is on the disk. */
static int join_segments(uint64_t *size, const struct rk_job_trace *trace, uint64_t steps,
			 struct rk_error *err)
{
	struct rk_path draft = beside(trace, RK_DRAFT_SUFFIX);
	struct rk_trace *segments = NULL;
	struct rk_writer *writer = NULL;
	int rc;

	if ((rc = rk_trace_open(&segments, trace->partial.text, err)) == 0 &&
	    (rc = rk_copy_last_steps(&writer, draft.text, segments, steps, UINT64_MAX, err)) == 0 &&
	    (rc = rk_writer_seal(writer, trace->stop, trace->path.text, err)) == 0) {
		*size = rk_writer_size(writer);
		unlink(trace->partial.text);
	}
	unlink(draft.text);
	rk_writer_free(writer);
	rk_trace_free(segments);
	return rc;
}

/* It is not named like a member of the set, so that verbs do not take it for one. */
static void seal_nan_trace(struct rk_job_trace *trace)
{
	struct rk_path partial = beside(trace, RK_NAN_SUFFIX);
	struct rk_member_path path = rk_named_beside(trace->path.text, RK_NAN_SUFFIX);

	if (rk_may_replace(path.text) &&
	    seal_as(&(uint64_t){0}, partial.text, (struct rk_stop){RK_STOP_ASKED}, path.text,
		    NULL) == 0)
		trace->nan_path = path;
	else if (access(partial.text, F_OK) == 0)
		snprintf(trace->nan_path.text, sizeof trace->nan_path.text, "%s", partial.text);
}

/* It would pass for a finding of this recording. */
static void remove_older_nan_trace(const char *beside_path)
{
	struct rk_member_path path = rk_named_beside(beside_path, RK_NAN_SUFFIX);
	struct rk_trace *trace = NULL;

	if (rk_trace_open(&trace, path.text, NULL) == 0 && rk_trace_fact(trace, "nan"))
		unlink(path.text);
	rk_trace_free(trace);
}

static int seal(const struct rk_job *job, struct rk_job_trace *trace, struct rk_error *err)
{
	uint64_t size = 0;
	int rc;

	if (trace->member->has_nan)
		seal_nan_trace(trace);
	if (trace->member->has_rotated)
		rc = join_segments(&size, trace, job->options->last_steps, err);
	else
		rc = seal_as(&size, trace->partial.text, trace->stop, trace->path.text, err);
	if (rc < 0)
		return rk_refer_to_partial(trace, rc, err);
	trace->member->bytes = size;
	if (!trace->member->has_nan)
		remove_older_nan_trace(trace->path.text);
	unlink(beside(trace, RK_EARLIER_SUFFIX).text);
	return 0;
}

/* The launchers of other ranks may have written theirs by now. */
static int remove_if_older(void *data, const char *path, int rank)
{
	const struct rk_job *job = data;
	struct rk_trace *trace;

	RK_EACH(own, &job->traces)
		if (rk_streq(own->path.text, path))
			return 0;
	if (job->own.rank != RK_NO_RANK && rank != RK_NO_RANK && !rk_job_has_rank(job, rank) &&
	    rank < job->traces.items[job->traces.count - 1].member->ranks)
		return 0;
	if (rk_trace_open(&trace, path, NULL) == 0) {
		rk_trace_free(trace);
		unlink(path);
		remove_older_nan_trace(path);
	}
	return 0;
}

int rk_job_seal(struct rk_job *job, struct rk_error *err)
{
	int rc;

	RK_EACH(trace, &job->traces)
		if ((rc = seal(job, trace, err)) < 0)
			return rc;
	if (!job->traces.count)
		return 0;
	if (!rk_streq(job->traces.items[0].path.text, job->options->output)) {
		unlink(job->options->output);
		remove_older_nan_trace(job->options->output);
	}
	return rk_each_member_file(job->options->output, remove_if_older, job);
}

void rk_job_discard(struct rk_job *job)
{
	RK_EACH(trace, &job->traces)
		unlink(trace->partial.text);
}
