/* Begins a job's first trace, before its processes start. */
#include "job/job.h"

#include "job/machine.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

bool rk_is_being_written(const char *path)
{
	int fd = open(path, O_RDWR | O_CLOEXEC);
	bool locked = fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) < 0 && errno == EWOULDBLOCK;

	if (fd >= 0)
		close(fd);
	return locked;
}

static const char *level_of(const struct rk_job_options *o)
{
	if (o->is_timing)
		return "timing";
	return o->is_summary ? "summary" : "full";
}

static void describe_run(struct rk_notes *notes, struct rk_job *job)
{
	static const char *const policies[] = {"auto", "all", "none"};
	const struct rk_job_options *o = job->options;
	time_t now = time(NULL);
	char date[32];

	strftime(date, sizeof date, "%FT%TZ", gmtime(&now));
	rk_note(notes, "rekern", PACKAGE_VERSION);
	rk_note(notes, "date", date);
	rk_note(notes, "level", level_of(o));
	rk_note(notes, "seeds", policies[o->seeds]);
	rk_note(notes, "steps", o->steps);
	rk_note(notes, "iterations", o->iterations);
	rk_note(notes, "ops", o->ignores_ops ? "none" : NULL);
	rk_note(notes, "only", o->only);
	if (o->last_steps)
		rk_note_number(notes, "last", (int64_t)o->last_steps);
	for (char **word = o->command; *word; word++) {
		const char *kept = rk_scrub(&job->secrets, *word);

		rk_note(notes, "command", kept);
		rk_note(notes, "scrubbed", kept != *word ? "command" : NULL);
	}
	rk_describe_machine(&notes->facts, &notes->arena,
			    o->target.spec.is_cpu ? NULL : o->target.driver.text);
}

static int create(const char *path, const struct rk_notes *notes, struct rk_error *err)
{
	struct rk_writer *writer = NULL;
	int rc = notes->arena.failed ? rk_no_memory(err)
				     : rk_writer_create(&writer, path, &notes->facts, err);

	rk_writer_free(writer);
	return rc;
}

/* The processes may change their working folder. */
static int name_stem(struct rk_job *job, struct rk_error *err)
{
	const char *output = job->options->output;
	struct rk_member_path ranked = rk_member_path(output, (struct rk_role){job->own.rank});
	bool is_absolute = output[0] == '/';

	if (snprintf(job->session->trace_stem, sizeof job->session->trace_stem, "%s%s%s",
		     is_absolute ? "" : job->session->folder, is_absolute ? "" : "/",
		     job->own.rank == RK_NO_RANK ? output : ranked.text) >= PATH_MAX - 32)
		return rk_fail(err, RK_EINVALID, "the name of the output file is too long");
	return 0;
}

static struct rk_path aside(const struct rk_partial *partial)
{
	return rk_path_of("%s.old", partial->path.text);
}

static int set_aside(const struct rk_partial *partial, struct rk_error *err)
{
	const char *path = partial->path.text;

	if (!rk_may_replace(path))
		return rk_fail(
			err, RK_EINVALID,
			"%s exists and is not a trace, so it is left alone. Give -o another name",
			path);
	if (rename(path, aside(partial).text) < 0)
		return rk_fail(err, RK_EIO, "cannot set %s aside: %s. Give -o another name", path,
			       strerror(errno));
	return 0;
}

/* What a killed recording left stays, until this one has steps of its own. */
static int set_old_partials_aside(struct rk_job *job, struct rk_error *err)
{
	struct rk_partials found;
	int rc = rk_find_partials(&found, job->session->trace_stem, err);

	RK_EACH(partial, &found.list) {
		if (rc < 0 || partial->launcher != RK_NO_RANK || (rc = set_aside(partial, err)) < 0)
			continue;
		if (!rk_vec_push(&job->old_partials.list, *partial)) {
			rename(aside(partial).text, partial->path.text);
			rc = rk_no_memory(err);
		}
	}
	rk_vec_free(&found.list);
	return rc;
}

void rk_settle_old_partials(struct rk_job *job)
{
	RK_EACH(partial, &job->old_partials.list) {
		if (job->traces.count)
			unlink(aside(partial).text);
		else
			rename(aside(partial).text, partial->path.text);
	}
	rk_vec_free(&job->old_partials.list);
}

int rk_start_traces(struct rk_job *job, struct rk_error *err)
{
	struct rk_notes notes = {0};
	struct rk_partial_path first;
	int rc = name_stem(job, err);

	first = rk_partial_path(job->session, 0);
	if (rc < 0)
		return rc;
	if (rk_is_being_written(first.text))
		return rk_fail(err, RK_EBUSY,
			       "another recording is writing %s. Give -o another name", first.text);
	if ((rc = set_old_partials_aside(job, err)) < 0)
		return rc;
	describe_run(&notes, job);
	if ((rc = create(rk_stage_path(&job->stage, RK_FACTS_FILE).text, &notes, err)) == 0)
		rc = create(first.text, &notes, err);
	rk_quota_set(&job->session->quota, job->options->max_bytes, first.text);
	rk_notes_free(&notes);
	return rc;
}
