#include "cli/recording.h"

#include "cli/runs.h"

#include <math.h>

#define MAX_RUNS 1000

struct recording {
	const struct rk_args *args;
	struct rk_job_options options;
	struct rk_path output;
	struct rk_set seed_source;
	uint64_t runs;
};

static int read_stop_after(struct rk_job_options *o, const char *text, struct rk_error *err)
{
	static const char units[] = "smh";
	const char *unit = text ? strchr(units, text[strlen(text) - 1]) : NULL;
	struct rk_label number;

	if (!text || (rk_parse_u64(text, &o->max_steps) && o->max_steps))
		return 0;
	snprintf(number.text, sizeof number.text, "%.*s", (int)strlen(text) - 1, text);
	if (!unit || !rk_parse_amount(number.text, &o->max_seconds) || o->max_seconds == 0)
		return rk_fail(err, RK_EINVALID,
			       "--stop-after takes a number of steps, or a time such as 60s, 5m or "
			       "1h, not '%s'",
			       text);
	o->max_seconds *= pow(60, (double)(unit - units));
	return 0;
}

static int read_runs(struct recording *r, struct rk_error *err)
{
	int rc;

	r->runs = 1;
	if ((rc = rk_arg_number(&r->runs, r->args, "runs", err)) < 0)
		return rc;
	if (r->runs < 1 || r->runs > MAX_RUNS)
		return rk_fail(err, RK_EINVALID, "--runs takes a number from 1 to %d", MAX_RUNS);
	if (r->runs > 1 && rk_own_rank().rank != RK_NO_RANK)
		return rk_fail(
			err, RK_EINVALID,
			"a rank cannot run again by itself. For --runs, put rekern in front of "
			"mpirun, torchrun or srun");
	return 0;
}

static int read_last(struct recording *r, struct rk_error *err)
{
	struct rk_job_options *o = &r->options;
	int rc = rk_arg_number(&o->last_steps, r->args, "last", err);

	if (rc < 0 || !rk_arg(r->args, "last"))
		return rc;
	if (!o->last_steps || o->last_steps > INT64_MAX)
		return rk_fail(err, RK_EINVALID, "--last takes a number of steps above 0");
	if (o->is_timing || r->runs > 1)
		return rk_fail(err, RK_EINVALID,
			       "--last does not go with %s, which needs the whole run",
			       o->is_timing ? "--level timing" : "--runs");
	return 0;
}

static int name_output(struct recording *r, struct rk_error *err)
{
	const char *given = rk_arg(r->args, "output");

	if (given)
		snprintf(r->output.text, sizeof r->output.text, "%s", given);
	else
		snprintf(r->output.text, sizeof r->output.text, "%s.rekern",
			 basename(r->args->operands[0]));
	r->options.output = r->output.text;
	if (rk_would_replace(r->output.text, &r->seed_source))
		return rk_fail(
			err, RK_EINVALID,
			"the trace would replace that of --seeds-from; give -o another name");
	return rk_check_trace_output(r->output.text, err);
}

static int read_options(struct recording *r, struct rk_error *err)
{
	const char *seeds = rk_arg(r->args, "seeds-from");
	struct rk_job_options *o = &r->options;
	const struct rk_trace *model = NULL;
	int rc;

	o->command = r->args->operands;
	o->only = rk_arg(r->args, "only");
	o->steps = rk_arg(r->args, "steps");
	o->iterations = rk_arg(r->args, "iterations");
	o->ignores_ops = rk_arg(r->args, "no-ops");
	if (seeds && (rc = rk_open_set(&r->seed_source, seeds, err)) < 0)
		return rc;
	if (seeds) {
		o->seed_source = &r->seed_source;
		model = r->seed_source.members.items[0].trace;
	}
	if ((rc = rk_arg_device(&o->target, r->args, err)) < 0 ||
	    (rc = rk_read_recording(o, model, r->args, err)) < 0 ||
	    (rc = rk_arg_steps(&(uint64_t){0}, &(uint64_t){0}, r->args, err)) < 0 ||
	    (rc = read_stop_after(o, rk_arg(r->args, "stop-after"), err)) < 0 ||
	    (rc = read_runs(r, err)) < 0)
		return rc;
	o->is_summary &= rk_arg(r->args, "level") != NULL;
	o->is_timing &= rk_arg(r->args, "level") != NULL;
	if (o->is_timing && r->runs > 1)
		return rk_fail(err, RK_EINVALID,
			       "--runs measures how data varies, and --level timing keeps none");
	return (rc = read_last(r, err)) < 0 ? rc : name_output(r, err);
}

static int finish(struct recording *r, struct rk_job *job, struct rk_error *err)
{
	const struct rk_session *session = job->session;
	struct rk_error runs = {""};
	int rc;

	if (!job->traces.count)
		return rk_fail(err, RK_ENOTFOUND, "recorded no step: %s", rk_why_no_steps(job));
	if (r->runs > 1 && rk_job_steps(job) && !job->program.interrupted)
		rk_measure_runs(&runs, job, r->runs);
	if ((rc = rk_job_seal(job, err)) < 0)
		return rc;
	rk_summarize_job(job);
	if (runs.message[0])
		rk_say("%s", runs.message);
	if (!rk_job_steps(job) && session->has_failed)
		return rk_fail(err, RK_ENOTFOUND, "recorded no whole step: %s",
			       session->failure.message);
	if (!rk_job_steps(job))
		return rk_fail(err, RK_ENOTFOUND, "recorded no whole step: %s",
			       session->gaps ? "all of them are gaps"
					     : "the program ended in its first");
	if (job->program.relay.write_error)
		return rk_fail(
			err, RK_EIO,
			"the trace is whole, but the program's output could not be written: %s",
			strerror(job->program.relay.write_error));
	if (session->gaps && rk_arg(r->args, "strict"))
		return rk_fail(err, RK_EUNSUPPORTED, "--strict allows no gaps");
	return job->stopped ? 0 : rk_program_status(&job->program);
}

static int run(const struct rk_args *args, struct rk_error *err)
{
	struct recording r = {args};
	struct rk_job job = {0};
	int rc = read_options(&r, err);

	if (rc == 0 && (rc = rk_job_run(&job, &r.options, err)) == 0)
		rc = finish(&r, &job, err);
	rk_job_free(&job);
	rk_set_free(&r.seed_source);
	return rc;
}

const struct rk_verb rk_record_verb = {
	"record",
	"run a program, and keep the inputs and outputs of every kernel or op",
	"Runs COMMAND, unmodified, and writes a trace of its kernel launches and its\n"
	"PyTorch ops. Ctrl-C leaves a valid trace. The exit status is the program's,\n"
	"or 128 when no step was recorded.",
	RK_TAKES_COMMAND,
	(const struct rk_option[]){
		{"output", "FILE", "the trace; by default the program's name, with .rekern", 'o'},
		RK_DEVICE_OPTION,
		{"level", "LEVEL", "full keeps all data; summary, statistics; timing, only times"},
		{"seeds", "WHICH", "the entropy to keep: auto, all or none"},
		{"runs", "N", "run it N times, to measure how much each step varies here"},
		{"seeds-from", "TRACE", "give the program the seeds of this trace"},
		RK_CLOCKS_OPTION("for the two above"),
		RK_NO_OUTPUT_OPTION,
		{"steps", "A:B", "keep only the steps from A up to but without B"},
		{"iterations", "A:B", "the same by iterations, as an optimizer's steps count them"},
		{"only", "GLOB", "keep only the kernels and ops whose name fits"},
		{"no-ops", NULL, "record the kernels of a PyTorch program, and not its ops"},
		{"stop-after", "N|60s", "end the program after so many steps, or so much time"},
		{"last", "N", "keep only the last N steps, and the N up to the first NaN"},
		RK_MAX_SIZE_OPTION,
		RK_PATIENCE_OPTION,
		{"strict", NULL, "exit with 128 when the trace has a gap"},
		{0},
	},
	run,
};
