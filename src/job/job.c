#include "job/job.h"

#include "job/bypass.h"
#include "job/family.h"
#include "job/orders.h"

#include <sys/stat.h>
#include <unistd.h>

#define TICK_SECONDS 0.05
/* For a step to finish before the program is told to end, and then for the program to end. */
#define GRACE_SECONDS 3

static int set_clocks(struct rk_job *job, struct rk_error *err)
{
	uint64_t time_of_day = rk_nanoseconds(CLOCK_REALTIME);
	struct stat page;

	job->session->boot_time = time_of_day - (uint64_t)(rk_now() * 1e9);
	if (stat(rk_stage_path(&job->stage, RK_JOURNAL_FILE).text, &page) < 0 ||
	    !getcwd(job->session->folder, sizeof job->session->folder))
		return rk_fail(err, RK_EIO, "the working folder is gone. Change to another");
	job->session->started = page.st_ctim;
	return 0;
}

static int set_windows(struct rk_session *session, const struct rk_job_options *o,
		       struct rk_error *err)
{
	session->end_step = session->end_iteration = UINT64_MAX;
	if (o->steps && !rk_parse_range(o->steps, &session->first_step, &session->end_step))
		return rk_fail(err, RK_EINVALID, "'%s' is no range of steps", o->steps);
	if (o->iterations &&
	    !rk_parse_range(o->iterations, &session->first_iteration, &session->end_iteration))
		return rk_fail(
			err, RK_EINVALID,
			"--iterations takes a range such as 10:12, which is 10 and 11, not '%s'",
			o->iterations);
	return 0;
}

static int offer_python_layer(struct rk_session *session, struct rk_error *err)
{
	struct rk_path folder;
	int rc = rk_own_library(&folder, "python", err);

	if (rc < 0)
		return rc;
	snprintf(session->python_path, sizeof session->python_path, "%s", folder.text);
	return 0;
}

static int give_orders(struct rk_job *job, struct rk_error *err)
{
	const struct rk_job_options *o = job->options;
	struct rk_session *session = job->session;
	int rc;

	if (o->only && snprintf(session->only, sizeof session->only, "%s", o->only) >=
			       (int)sizeof session->only)
		return rk_fail(err, RK_EINVALID, "the pattern of --only is too long");
	session->ignores_ops = o->ignores_ops;
	if ((rc = set_windows(session, o, err)) < 0 ||
	    (!o->ignores_ops && (rc = offer_python_layer(session, err)) < 0))
		return rc;
	if (o->target.spec.is_cpu)
		session->device = rk_device_spec_name(&o->target.spec);
	session->first_gpu = (int)o->target.spec.ordinal;
	session->patience = o->patience > 0 ? o->patience : RK_DEFAULT_PATIENCE;
	session->max_steps = o->max_steps ? o->max_steps : UINT64_MAX;
	session->last_steps = o->last_steps;
	session->is_summary = o->is_summary;
	session->is_timing = o->is_timing;
	session->seeds = o->seeds;
	if (o->reference && (rc = rk_set_goals(session, o->reference, err)) < 0)
		return rc;
	if (o->seed_source &&
	    (rc = rk_write_seed_table(rk_stage_path(&job->stage, RK_SEEDS_FILE).text,
				      o->seed_source, o->hands_back_clocks, err)) < 0)
		return rc;
	return set_clocks(job, err);
}

static int start(struct rk_job *job, struct rk_error *err)
{
	const struct rk_job_options *o = job->options;
	struct rk_relay *relay = &job->program.relay;
	int targets[] = {o->route == RK_OUTPUT_AS_USUAL ? STDOUT_FILENO : STDERR_FILENO,
			 STDERR_FILENO};
	int rc;

	if (o->route == RK_OUTPUT_NOWHERE)
		targets[0] = targets[1] = -1;
	*relay = (struct rk_relay){
		.session = job->session, .secrets = &job->secrets, .journal = &job->journal};
	if ((!o->forgets_output || o->route == RK_OUTPUT_NOWHERE) &&
	    (rc = rk_relay_open(relay, targets, err)) < 0)
		return rc;
	job->program.stdout_to_stderr = o->route == RK_OUTPUT_TO_STDERR;
	if ((rc = rk_stage_enter(&job->stage, &o->target, relay->count > 0, err)) == 0)
		rc = rk_start_program(&job->program, o->command, err);
	rk_stage_leave(&job->stage);
	return rc;
}

uint64_t rk_job_steps(const struct rk_job *job)
{
	uint64_t steps = 0;

	EACH_MEMBER(i, job->session)
		steps += job->session->members[i].steps;
	return steps;
}

uint64_t rk_job_bytes(const struct rk_job *job)
{
	uint64_t bytes = 0;

	EACH_MEMBER(i, job->session)
		bytes += job->session->members[i].bytes;
	return bytes;
}

static bool is_alive(const struct rk_job *job, unsigned member)
{
	return job->session->members[member].has_trace &&
	       rk_is_being_written(rk_partial_path(job->session, member).text);
}

/* A window of steps ends a check, but not a recording. */
static bool has_all_steps(const struct rk_job *job)
{
	const struct rk_session *session = job->session;
	bool any = session->ends_at_goals && job->own.rank == RK_NO_RANK;

	for (unsigned i = 0; job->own.rank == RK_NO_RANK && i < session->goal_count; i++)
		if (!session->goals[i].taken)
			return false;
	EACH_MEMBER(i, session) {
		const struct rk_member *member = &session->members[i];
		bool is_full =
			member->full || (job->options->reference && !member->busy &&
					 !member->open_ops && rk_is_past_window(session, member));

		if (!is_full && member->begun && is_alive(job, i))
			return false;
		any |= is_full;
	}
	return any;
}

static bool are_all_at_a_launch(const struct rk_job *job)
{
	EACH_MEMBER(i, job->session)
		if (job->session->members[i].begun && !job->session->members[i].overran &&
		    is_alive(job, i))
			return false;
	return true;
}

/*
 * After its last step a program may be saving its results. At its next launch it is not, so it is
 * stopped there if it comes to one soon. `due` is when it was first to be stopped, or 0.
 */
static bool is_time_to_stop(struct rk_job *job, double start, double *due)
{
	double limit = job->options->max_seconds;
	bool is_late = limit > 0 && rk_now() - start >= limit;

	if (is_late)
		job->session->max_steps = 1;
	if (!is_late && !has_all_steps(job)) {
		*due = 0;
		return false;
	}
	if (*due == 0)
		*due = rk_now();
	return are_all_at_a_launch(job) || rk_now() - *due > GRACE_SECONDS;
}

/* After this no recorder starts to write. One that is in a step gets a moment to finish it. */
static void stop_recorders(struct rk_job *job)
{
	double deadline = rk_now() + GRACE_SECONDS;

	job->session->stop = true;
	EACH_MEMBER(i, job->session) {
		while (job->session->members[i].busy && is_alive(job, i) && rk_now() < deadline)
			rk_relay_pump(&job->program.relay, -1, TICK_SECONDS);
		job->outlived[i] = is_alive(job, i);
	}
}

/* A script's subshell would go on to its next command, so every descendant is told. */
static bool end_program(struct rk_job *job, int signal_number)
{
	double deadline = rk_now() + GRACE_SECONDS;
	struct rk_family family = {0};
	bool is_over = false;

	if (!job->program.ended)
		rk_list_family(&family, job->program.pid);
	EACH_MEMBER(i, job->session)
		if (is_alive(job, i))
			rk_list_family(&family, job->session->members[i].pid);
	RK_EACH(pid, &family.list)
		kill(*pid, signal_number);
	rk_vec_free(&family.list);
	while (!is_over && rk_now() < deadline) {
		is_over = rk_await_program(&job->program, TICK_SECONDS);
		EACH_MEMBER(i, job->session)
			is_over = is_over && !is_alive(job, i);
		rk_relay_pump(&job->program.relay, -1, is_over ? 0 : 0.001);
	}
	return is_over;
}

/* To end one rank is to end them all, so the launchers of the others get time to catch up. */
static void wait_for_other_ranks(struct rk_job *job)
{
	double deadline = rk_now() + GRACE_SECONDS;

	while (job->own.rank != RK_NO_RANK && rk_now() < deadline &&
	       !rk_await_program(&job->program, TICK_SECONDS))
		continue;
}

static void watch(struct rk_job *job)
{
	const struct rk_job_options *o = job->options;
	struct rk_session *session = job->session;
	struct rk_lookout lookout = {o->target.driver, .session = session};
	double start = rk_now();
	double due = 0;

	rk_own_library(&lookout.recorder, "record/libcuda.so.1", NULL);
	/* A recording with no readings is still worth having. */
	if (o->is_timing)
		rk_sampler_start(&job->sampler, job->program.pid, NULL);
	while (!job->stopped && !rk_await_program(&job->program, TICK_SECONDS)) {
		rk_sampler_collect(&job->sampler, 0);
		if (!session->bypass.message[0])
			rk_look_for_bypass(&session->bypass, &lookout, job->program.pid);
		job->stopped = is_time_to_stop(job, start, &due);
		if (o->progress && rk_job_steps(job))
			o->progress(rk_job_steps(job), rk_job_bytes(job));
		if (o->tell)
			rk_tell_news(job, rk_now() - start);
	}
	rk_sampler_stop(&job->sampler);
	stop_recorders(job);
	if (!job->stopped)
		return;
	wait_for_other_ranks(job);
	if (!end_program(job, SIGTERM))
		end_program(job, SIGKILL);
}

static int run_on_stage(struct rk_job *job, struct rk_error *err)
{
	int rc;

	job->session = job->stage.session;
	if (!rk_find_secrets(&job->secrets, job->options->command))
		return rk_no_memory(err);
	if ((rc = give_orders(job, err)) < 0 || (rc = rk_start_traces(job, err)) < 0)
		return rc;
	if ((rc = start(job, err)) == 0)
		watch(job);
	rk_relay_close(&job->program.relay);
	if (rc == 0)
		return rk_complete_traces(job, err);
	unlink(rk_partial_path(job->session, 0).text);
	return rc;
}

int rk_job_run(struct rk_job *job, const struct rk_job_options *options, struct rk_error *err)
{
	int rc;

	*job = (struct rk_job){options, rk_own_rank()};
	if ((rc = rk_stage_open(&job->stage, &options->target, true, err)) == 0)
		rc = run_on_stage(job, err);
	rk_settle_old_partials(job);
	rk_stage_close(&job->stage);
	return rc;
}

const char *rk_why_no_steps(const struct rk_job *job)
{
	const struct rk_session *session = job->session;
	static struct rk_error crash;
	uint64_t launches = 0;
	uint64_t iteration = 0;

	EACH_MEMBER(i, session) {
		launches = RK_MAX(launches, session->members[i].next_step);
		iteration = RK_MAX(iteration, session->members[i].iteration);
	}
	if (session->failure.message[0])
		return session->failure.message;
	if (session->bypass.message[0])
		return session->bypass.message;
	if (launches && session->first_iteration && iteration <= session->first_iteration)
		return "the program made no step within --iterations. They are counted from 0, by "
		       "the steps of its optimizers or by rekern_iteration";
	if (launches && (session->only[0] || launches <= session->first_step))
		return "no launch fits --steps and --only. --only takes a pattern such as 'conv*'";
	if (rk_job_was_stopped(job))
		return "the program was stopped before its first step";
	if (job->program.stop.reason == RK_STOP_SIGNALED) {
		rk_error_set(&crash, "the program was killed before its first step: %s",
			     strsignal((int)job->program.stop.status));
		return crash.message;
	}
	if (!session->initialized && job->program.stop.status)
		return "the program failed, and never started the CUDA driver. Its own output may "
		       "say why";
	if (!session->initialized)
		return "the program never started the CUDA driver, and ran no PyTorch op. If it "
		       "does use them, it bypassed the recorder, as one does that is setuid, or "
		       "runs in a container or on another machine";
	if (session->setup_error == CUDA_ERROR_NO_BINARY_FOR_GPU)
		return "the program has no code that loads on this device. Rebuild it with a "
		       "-gencode for this one";
	if (session->setup_error == CUDA_ERROR_UNSUPPORTED_PTX_VERSION)
		return "the program's PTX is newer than the driver. Update the driver, or rebuild "
		       "it with a -gencode for this device";
	if (session->setup_error)
		return "the driver did not start, or refused the program's code";
	return "the program started CUDA, but launched no kernel";
}

void rk_job_free(struct rk_job *job)
{
	rk_stage_free(&job->stage);
	rk_secrets_free(&job->secrets);
	rk_journal_free(&job->journal);
	rk_sampler_free(&job->sampler);
	rk_vec_free(&job->traces);
}
