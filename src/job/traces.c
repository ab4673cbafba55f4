/* What the launcher writes into a job's traces, before and after the processes do. */
#include "job/job.h"

#include "base/identity.h"
#include "job/harvest.h"
#include "job/machine.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

struct notes {
	struct rk_facts facts;
	struct rk_arena arena;
};

static void note(struct notes *notes, const char *name, const char *value)
{
	if (value)
		notes->arena.failed |= !rk_add_fact(&notes->facts, &notes->arena, "", name, value);
}

static void note_number(struct notes *notes, const char *name, int64_t number)
{
	struct rk_label label;

	snprintf(label.text, sizeof label.text, "%" PRId64, number);
	note(notes, name, label.text);
}

static void free_notes(struct notes *notes)
{
	rk_vec_free(&notes->facts.list);
	rk_arena_free(&notes->arena);
}

bool rk_is_being_written(const char *path)
{
	int fd = open(path, O_RDWR | O_CLOEXEC);
	bool locked = fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) < 0 && errno == EWOULDBLOCK;

	if (fd >= 0)
		close(fd);
	return locked;
}

/* The start */

static const char *level_of(const struct rk_job_options *o)
{
	if (o->is_timing)
		return "timing";
	return o->is_summary ? "summary" : "full";
}

static void describe_run(struct notes *notes, struct rk_job *job)
{
	static const char *const policies[] = {"auto", "all", "none"};
	const struct rk_job_options *o = job->options;
	time_t now = time(NULL);
	char date[32];

	strftime(date, sizeof date, "%FT%TZ", gmtime(&now));
	note(notes, "rekern", PACKAGE_VERSION);
	note(notes, "date", date);
	note(notes, "level", level_of(o));
	note(notes, "seeds", policies[o->seeds]);
	note(notes, "steps", o->steps);
	note(notes, "iterations", o->iterations);
	note(notes, "ops", o->ignores_ops ? "none" : NULL);
	note(notes, "only", o->only);
	if (o->last_steps)
		note_number(notes, "last", (int64_t)o->last_steps);
	for (char **word = o->command; *word; word++) {
		const char *kept = rk_scrub(&job->secrets, *word);

		note(notes, "command", kept);
		note(notes, "scrubbed", kept != *word ? "command" : NULL);
	}
	rk_describe_machine(&notes->facts, &notes->arena,
			    o->target.spec.is_cpu ? NULL : o->target.driver.text);
}

static int create(const char *path, const struct notes *notes, struct rk_error *err)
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

static struct rk_member_path old_partial(const struct rk_job *job)
{
	struct rk_member_path path;

	snprintf(path.text, sizeof path.text, "%s.old", rk_partial_path(job->session, 0).text);
	return path;
}

/* What a killed recording left stays, until this one has steps of its own. */
static int set_old_partial_aside(struct rk_job *job, struct rk_error *err)
{
	struct rk_partial_path first = rk_partial_path(job->session, 0);
	struct stat status;

	if (stat(first.text, &status) < 0 || status.st_size == 0)
		return 0;
	if (!rk_may_replace(first.text))
		return rk_fail(
			err, RK_EINVALID,
			"%s exists and is not a trace, so it is left alone. Give -o another name",
			first.text);
	job->has_old_partial = rename(first.text, old_partial(job).text) == 0;
	return 0;
}

void rk_settle_old_partial(struct rk_job *job)
{
	if (job->has_old_partial && job->traces.count)
		unlink(old_partial(job).text);
	else if (job->has_old_partial)
		rename(old_partial(job).text, rk_partial_path(job->session, 0).text);
}

int rk_start_traces(struct rk_job *job, struct rk_error *err)
{
	struct notes notes = {0};
	struct rk_partial_path first;
	int rc = name_stem(job, err);

	first = rk_partial_path(job->session, 0);
	if (rc < 0)
		return rc;
	if (rk_is_being_written(first.text))
		return rk_fail(err, RK_EBUSY,
			       "another recording is writing %s. Give -o another name", first.text);
	if ((rc = set_old_partial_aside(job, err)) < 0)
		return rc;
	describe_run(&notes, job);
	if ((rc = create(rk_stage_path(&job->stage, RK_FACTS_FILE).text, &notes, err)) == 0)
		rc = create(first.text, &notes, err);
	rk_quota_set(&job->session->quota, job->options->max_bytes, first.text);
	free_notes(&notes);
	return rc;
}

/* The end */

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
	bool was_asked = job->stopped || job->program.interrupted;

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

bool rk_job_has_rank(const struct rk_job *job, int rank)
{
	RK_EACH(trace, &job->traces)
		if (trace->role.rank == rank)
			return true;
	return false;
}

/* A seed is in one trace of the set. Files are in each that they may have reached. */
static bool belongs(const struct rk_entry *entry, int rank, const struct rk_job *job,
		    const struct rk_job_trace *trace)
{
	bool is_stray = !rk_job_has_rank(job, rank);

	if (entry->kind == RK_ENTRY_OUTPUT)
		return !job->options->forgets_output;
	if (entry->kind == RK_ENTRY_FILE || entry->kind == RK_ENTRY_KEY ||
	    entry->kind == RK_ENTRY_LIBRARY)
		return is_stray || rank == trace->role.rank;
	return is_stray ? trace == job->traces.items
			: rank == trace->role.rank && trace->role.process == 0;
}

static void describe_libraries(struct notes *notes, struct rk_job *job)
{
	struct rk_map seen = {0};

	RK_EACH(entry, &job->journal.entries)
		if (entry->kind == RK_ENTRY_LIBRARY &&
		    !rk_starts_with(entry->name, job->stage.folder) &&
		    !rk_map_get(&seen, rk_hash_text(entry->name)) &&
		    rk_map_put(&seen, rk_hash_text(entry->name), 1))
			rk_describe_library(&notes->facts, &notes->arena, entry->name);
	rk_map_free(&seen);
}

static bool write_journal(struct rk_writer *writer, const struct rk_job *job,
			  const struct rk_job_trace *trace)
{
	RK_VEC(struct rk_entry) own = {0};
	struct rk_map ranks = {0}; /* plus two */
	bool ok = true;

	RK_EACH(entry, &job->journal.entries) {
		struct rk_hash process = rk_key(0, entry->process);

		if (entry->kind == RK_ENTRY_PROCESS)
			ok = ok && rk_map_put(&ranks, process, entry->number + 1);
		if (entry->kind != RK_ENTRY_LIBRARY &&
		    belongs(entry, (int)rk_map_get(&ranks, process) - 2, job, trace))
			ok = ok && rk_vec_push(&own, *entry);
	}
	rk_write_journal(writer, own.items, own.count);
	rk_vec_free(&own);
	rk_map_free(&ranks);
	return ok;
}

static bool write_samples(struct rk_writer *writer, struct rk_job *job,
			  const struct rk_job_trace *trace)
{
	struct rk_journal samples = {0};
	bool ok = rk_pick_samples(&samples, &job->sampler, trace->partial.text,
				  &job->options->target, &job->gpu_view);

	rk_write_journal(writer, samples.entries.items, samples.entries.count);
	rk_journal_free(&samples);
	return ok;
}

static bool write_role(struct rk_writer *writer, const struct rk_job *job,
		       const struct rk_job_trace *trace)
{
	struct notes notes = {0};
	bool ok;

	if (trace->role.rank != RK_NO_RANK) {
		note_number(&notes, "rank", trace->role.rank);
		note_number(&notes, "ranks", trace->member->ranks);
	}
	note_number(&notes, "process", trace->role.process);
	note_number(&notes, "processes", trace->role.processes);
	if (job->own.rank == RK_NO_RANK)
		note_number(&notes, "traces", (int64_t)job->traces.count);
	note(&notes, "stopped", job->stopped || job->program.interrupted ? "job" : NULL);
	note(&notes, "journal", job->session->journal_is_short ? "short" : "whole");
	if (job->session->setup_error == CUDA_ERROR_NO_BINARY_FOR_GPU)
		note(&notes, "no-kernel-image", "some code did not load");
	if (trace->member->unfinished)
		note_number(&notes, "unfinished", trace->member->unfinished);
	if (!trace->member->begun)
		note(&notes, "no-steps", rk_why_no_steps(job));
	rk_write_facts(writer, &notes.facts);
	ok = !notes.arena.failed;
	free_notes(&notes);
	return ok;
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

static int add_context(struct rk_writer *writer, struct rk_job *job,
		       const struct rk_job_trace *trace, const struct notes *shared,
		       struct rk_error *err)
{
	rk_write_facts(writer, &shared->facts);
	if (!write_role(writer, job, trace) || !write_journal(writer, job, trace) ||
	    !write_samples(writer, job, trace))
		return rk_no_memory(err);
	return rk_writer_status(writer, err);
}

/* Without its context it still has the steps. */
static void complete_nan_trace(struct rk_job *job, const struct rk_job_trace *trace,
			       const struct notes *shared)
{
	struct rk_path path = rk_path_of("%s" RK_NAN_SUFFIX, trace->partial.text);
	struct rk_writer *writer = NULL;

	if (rk_writer_resume(&writer, path.text, true, NULL) == 0) {
		rk_write_facts(writer, &(struct rk_facts){{&(struct rk_fact){"nan", "last"}, 1}});
		add_context(writer, job, trace, shared, NULL);
	}
	rk_writer_free(writer);
}

static int complete(struct rk_job *job, const struct rk_job_trace *trace,
		    const struct notes *shared, struct rk_error *err)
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
	rc = add_context(writer, job, trace, shared, err);
	rk_writer_free(writer);
	return rc < 0 ? rk_refer_to_partial(trace, rc, err) : 0;
}

struct mentions {
	struct notes *notes;
	const struct rk_job *job;
};

static bool is_mentioned(const struct rk_job *job, const char *name)
{
	for (char **word = job->options->command; *word; word++)
		if (strstr(*word, name))
			return true;
	RK_EACH(entry, &job->journal.entries)
		if ((entry->kind == RK_ENTRY_FILE && strstr(entry->name, name)) ||
		    (entry->kind == RK_ENTRY_OUTPUT && !job->options->forgets_output &&
		     memmem(entry->data.data, entry->data.size, name, strlen(name))))
			return true;
	return false;
}

/* A report may be made on another machine, and must know these. The trace has them anyway. */
static void note_if_mentioned(void *data, const char *kind, const char *name)
{
	const struct mentions *m = data;

	if (is_mentioned(m->job, name))
		m->notes->arena.failed |=
			!rk_add_fact(&m->notes->facts, &m->notes->arena, "private ", kind, name);
}

int rk_complete_traces(struct rk_job *job, struct rk_error *err)
{
	struct notes shared = {0};
	int rc = 0;

	if (!choose_traces(job))
		return rk_no_memory(err);
	name_traces(job);
	/* The steps matter more than the journal. */
	if (rk_harvest(&job->journal, rk_stage_path(&job->stage, RK_JOURNAL_FILE).text,
		       job->session->folder, &job->secrets,
		       job->stopped || job->program.interrupted, NULL) < 0)
		job->session->journal_is_short = true;
	describe_libraries(&shared, job);
	rk_each_own_name(note_if_mentioned, &(struct mentions){&shared, job});
	RK_EACH(trace, &job->traces)
		if (rc == 0)
			rc = complete(job, trace, &shared, err);
	free_notes(&shared);
	return rc;
}
