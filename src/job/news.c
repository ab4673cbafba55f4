#include "job/job.h"

#include <math.h>

/* A projection comes after so long, or after so much, or such a share of the limit. */
#define PROJECTION_SECONDS 5
#define PROJECTION_BYTES RK_GIB
#define PROJECTION_SHARE 8
#define HOUR 3600

static struct rk_label time_label(double seconds)
{
	struct rk_label label;

	if (seconds < 100)
		snprintf(label.text, sizeof label.text, "%.0f s", ceil(seconds));
	else if (seconds < 2 * HOUR)
		snprintf(label.text, sizeof label.text, "%.0f minutes", seconds / 60);
	else
		snprintf(label.text, sizeof label.text, "%.0f hours", seconds / HOUR);
	return label;
}

bool rk_project_size(struct rk_error *text, struct rk_growth first, struct rk_growth now,
		     struct rk_growth goal)
{
	double seconds = now.seconds - first.seconds;
	double steps = (double)(now.steps - first.steps);
	double bytes = (double)now.bytes - (double)first.bytes;
	double left = goal.steps || goal.seconds > 0 ? INFINITY : HOUR - now.seconds;
	double size;

	if (steps < 1 || bytes <= 0 || seconds <= 0 ||
	    (seconds < PROJECTION_SECONDS &&
	     bytes < (double)RK_MIN(PROJECTION_BYTES, goal.bytes / PROJECTION_SHARE)))
		return false;
	if (goal.steps)
		left = ((double)goal.steps - (double)now.steps) * seconds / steps;
	if (goal.seconds > 0)
		left = fmin(left, goal.seconds - now.seconds);
	size = fmin((double)now.bytes + fmax(left, 0) * bytes / seconds, (double)INT64_MAX);
	rk_error_set(text, "projected size: %s %s, at %s a step",
		     rk_size_label((uint64_t)size).text,
		     goal.steps || goal.seconds > 0 ? "at the end" : "after an hour",
		     rk_size_label((uint64_t)(bytes / steps)).text);
	if (size > (double)goal.bytes)
		rk_error_set(text,
			     "%s. Recording ends at %s, in about %s; see --last, --stop-after and "
			     "--max-size",
			     text->message, rk_size_label(goal.bytes).text,
			     time_label(((double)goal.bytes - (double)now.bytes) * seconds / bytes)
				     .text);
	return true;
}

/* Each process counts its own steps. */
static struct rk_growth goal_of(const struct rk_job *job)
{
	const struct rk_session *session = job->session;
	uint64_t steps = job->options->max_steps ? job->options->max_steps : UINT64_MAX;

	if (session->end_step != UINT64_MAX)
		steps = RK_MIN(steps, session->end_step - session->first_step);
	if (__builtin_mul_overflow(steps, session->member_count, &steps) || steps == UINT64_MAX)
		steps = 0;
	return (struct rk_growth){job->options->max_seconds, steps, session->quota.limit};
}

static bool has_nan(const struct rk_session *session)
{
	EACH_MEMBER(i, session)
		if (session->members[i].has_nan)
			return true;
	return false;
}

struct rk_error rk_why_it_ended(const struct rk_job *job)
{
	const struct rk_session *session = job->session;
	struct rk_error text;

	rk_error_set(&text, "recording %s, and the program went on without it: %s",
		     session->is_full ? "stopped" : "failed", session->failure.message);
	if (session->is_full)
		rk_error_set(&text,
			     "%s. Give it more room or a larger --max-size, or keep less by %s",
			     text.message,
			     session->last_steps ? "a smaller --last" : "--last or --steps");
	return text;
}

void rk_tell_news(struct rk_job *job, double seconds)
{
	const struct rk_session *session = job->session;
	struct rk_growth now = {seconds, rk_job_steps(job), session->quota.used};
	struct rk_news *news = &job->news;
	struct rk_error text;

	if (!news->first.steps)
		news->first = now;
	if (!news->has_projected && !session->last_steps && !session->has_failed &&
	    (news->has_projected = rk_project_size(&text, news->first, now, goal_of(job))))
		job->options->tell(text.message);
	if (!news->has_told_nan && (news->has_told_nan = has_nan(session))) {
		rk_error_set(&text, "%s, has written the first NaN", session->first_nan.message);
		job->options->tell(text.message);
	}
	if (!news->has_told_failure && (news->has_told_failure = session->has_failed))
		job->options->tell(rk_why_it_ended(job).message);
}
