/* What a trace gets once its job has ended: its role, the journal, the libraries and the samples.
 */
#include "job/job.h"

#include "base/identity.h"
#include "job/harvest.h"
#include "job/machine.h"

static void describe_libraries(struct rk_notes *notes, struct rk_job *job)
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

struct mentions {
	struct rk_notes *notes;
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

/* The steps matter more than the journal, so one that cannot be read only counts as short. */
void rk_gather_context(struct rk_notes *shared, struct rk_job *job)
{
	if (rk_harvest(&job->journal, rk_stage_path(&job->stage, RK_JOURNAL_FILE).text,
		       job->session->folder, &job->secrets, rk_job_was_stopped(job), NULL) < 0)
		job->session->journal_is_short = true;
	describe_libraries(shared, job);
	rk_each_own_name(note_if_mentioned, &(struct mentions){shared, job});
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
	struct rk_notes notes = {0};
	bool ok;

	if (trace->role.rank != RK_NO_RANK) {
		rk_note_number(&notes, "rank", trace->role.rank);
		rk_note_number(&notes, "ranks", trace->member->ranks);
	}
	rk_note_number(&notes, "process", trace->role.process);
	rk_note_number(&notes, "processes", trace->role.processes);
	if (job->own.rank == RK_NO_RANK)
		rk_note_number(&notes, "traces", (int64_t)job->traces.count);
	rk_note(&notes, "stopped", rk_job_was_stopped(job) ? "job" : NULL);
	rk_note(&notes, "journal", job->session->journal_is_short ? "short" : "whole");
	if (job->session->setup_error == CUDA_ERROR_NO_BINARY_FOR_GPU)
		rk_note(&notes, "no-kernel-image", "some code did not load");
	if (trace->member->unfinished)
		rk_note_number(&notes, "unfinished", trace->member->unfinished);
	if (!trace->member->begun)
		rk_note(&notes, "no-steps", rk_why_no_steps(job));
	rk_write_facts(writer, &notes.facts);
	ok = !notes.arena.failed;
	rk_notes_free(&notes);
	return ok;
}

int rk_write_context(struct rk_writer *writer, struct rk_job *job, const struct rk_job_trace *trace,
		     const struct rk_notes *shared, struct rk_error *err)
{
	rk_write_facts(writer, &shared->facts);
	if (!write_role(writer, job, trace) || !write_journal(writer, job, trace) ||
	    !write_samples(writer, job, trace))
		return rk_no_memory(err);
	return rk_writer_status(writer, err);
}
