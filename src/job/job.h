/* The launcher's side of recording: it starts a command, watches it, and completes its traces. */
#ifndef RK_JOB_JOB_H
#define RK_JOB_JOB_H

#include "job/news.h"
#include "job/notes.h"
#include "job/program.h"
#include "job/stage.h"
#include "job/trace_samples.h"
#include "trace/set.h"
#include "trace/writer.h"

#define RK_DEFAULT_PATIENCE 10

enum rk_output_route {
	RK_OUTPUT_AS_USUAL,
	RK_OUTPUT_TO_STDERR,
	RK_OUTPUT_NOWHERE,
};

/* Zeros are the defaults. */
struct rk_job_options {
	struct rk_target target;
	char **command;
	const char *output;
	bool is_summary;
	bool is_timing;
	enum rk_seed_policy seeds;
	const char *only;	/* a glob */
	const char *steps;	/* a range */
	const char *iterations; /* a range */
	bool ignores_ops;
	uint64_t max_steps;
	double max_seconds;
	uint64_t max_bytes;
	uint64_t last_steps; /* only so many are kept */
	double patience;
	enum rk_output_route route;
	bool forgets_output;
	const struct rk_set *seed_source; /* its seeds are handed back */
	bool hands_back_clocks;		  /* also those that may be no seeds */
	const struct rk_set *reference;	  /* the job is stopped where it ends */
	void (*progress)(uint64_t steps, uint64_t bytes);
	void (*tell)(const char *news); /* what the user should know before the job ends */
};

struct rk_job_trace {
	struct rk_member *member;
	struct rk_role role;
	struct rk_stop stop;
	struct rk_partial_path partial;
	struct rk_member_path path;
	struct rk_member_path
		nan_path; /* where the steps up to its first NaN are sealed; or empty */
};

struct rk_job {
	const struct rk_job_options *options;
	struct rk_rank own; /* when rekern itself is one of the ranks */
	struct rk_stage stage;
	struct rk_session *session;
	struct rk_user_program program;
	struct rk_secrets secrets;
	struct rk_journal journal;
	struct rk_sampler sampler;
	struct rk_gpu_view gpu_view;
	struct rk_news news;
	bool stopped;			 /* by rekern */
	struct rk_partials old_partials; /* which have been set aside */
	bool outlived[RK_MAX_MEMBERS];
	RK_VEC(struct rk_job_trace) traces; /* by role */
};

/* By rekern, or by a signal that it has passed on. */
static inline bool rk_job_was_stopped(const struct rk_job *job)
{
	return job->stopped || job->program.interrupted;
}

/* job.c */

/*
 * Leaves the traces whole but for their index, under their partial names. A job with no step has
 * none, unless it has a reference. Signals stay held back. Free the job even after an error.
 */
int rk_job_run(struct rk_job *job, const struct rk_job_options *options, struct rk_error *err);
uint64_t rk_job_steps(const struct rk_job *job);
uint64_t rk_job_bytes(const struct rk_job *job);
const char *rk_why_no_steps(const struct rk_job *job);
void rk_job_free(struct rk_job *job);

/* trace_start.c */

int rk_start_traces(struct rk_job *job, struct rk_error *err);
void rk_settle_old_partials(struct rk_job *job);
bool rk_is_being_written(const char *path);

/* trace_context.c */

/* Completes the job's journal, and adds the facts that all of its traces share. */
void rk_gather_context(struct rk_notes *shared, struct rk_job *job);
int rk_write_context(struct rk_writer *writer, struct rk_job *job, const struct rk_job_trace *trace,
		     const struct rk_notes *shared, struct rk_error *err);
bool rk_job_has_rank(const struct rk_job *job, int rank);

/* trace_end.c */

int rk_complete_traces(struct rk_job *job, struct rk_error *err);
/* Adds to a message that the steps so far are in the partial trace. Returns `rc`. */
int rk_refer_to_partial(const struct rk_job_trace *trace, int rc, struct rk_error *err);

/* seal.c */

/* Gives the traces their names, and removes older ones of the same set. */
int rk_job_seal(struct rk_job *job, struct rk_error *err);
/* Removes traces that have not been sealed. */
void rk_job_discard(struct rk_job *job);

#endif
