#include "cli/recording.h"

#include "cli/running.h"

#include <inttypes.h>

static void show_progress(uint64_t steps, uint64_t bytes)
{
	rk_progress("rekern: recorded %" PRIu64 " step%s, %s", steps, rk_plural(steps),
		    rk_size_label(bytes).text);
}

static void tell(const char *news)
{
	rk_say("%s", news);
}

static const char *setting(const char *name, const char *otherwise, const struct rk_trace *model,
			   const struct rk_args *args)
{
	if (rk_arg(args, name))
		return rk_arg(args, name);
	return model && rk_trace_fact(model, name) ? rk_trace_fact(model, name) : otherwise;
}

int rk_read_recording(struct rk_job_options *o, const struct rk_trace *model,
		      const struct rk_args *args, struct rk_error *err)
{
	const char *level = setting("level", "full", model, args);
	bool is_timing = rk_streq(level, "timing");
	/* Looking for seeds slows down each reading of a clock. */
	const char *seeds = setting("seeds", is_timing ? "none" : "auto", model, args);
	const char *clocks = rk_arg(args, "clocks");
	int rc;

	o->progress = show_progress;
	o->tell = tell;
	o->forgets_output = rk_arg(args, "no-output");
	o->is_summary = rk_streq(level, "summary");
	o->is_timing = is_timing;
	if (!o->is_summary && !is_timing && !rk_streq(level, "full"))
		return rk_fail(err, RK_EINVALID,
			       "--level takes full, summary or timing, not '%.40s'", level);
	o->seeds = rk_streq(seeds, "all") ? RK_SEEDS_ALL : RK_SEEDS_AUTO;
	if (rk_streq(seeds, "none"))
		o->seeds = RK_SEEDS_NONE;
	else if (o->seeds == RK_SEEDS_AUTO && !rk_streq(seeds, "auto"))
		return rk_fail(err, RK_EINVALID, "--seeds takes auto, all or none, not '%.40s'",
			       seeds);
	o->hands_back_clocks = clocks && rk_streq(clocks, "recorded");
	if (clocks && !o->hands_back_clocks && !rk_streq(clocks, "real"))
		return rk_fail(err, RK_EINVALID, "--clocks takes real or recorded, not '%s'",
			       clocks);
	o->patience = RK_DEFAULT_PATIENCE;
	if ((rc = rk_arg_amount(&o->patience, args, "patience", err)) < 0 ||
	    (rc = rk_arg_size(&o->max_bytes, args, "max-size", err)) < 0)
		return rc;
	if (o->patience == 0)
		return rk_fail(err, RK_EINVALID, "--patience takes a number of seconds above 0");
	return 0;
}

static void summarize_last_steps(const struct rk_job *job)
{
	uint64_t count = job->options->last_steps;
	bool has_dropped = false;

	RK_EACH(trace, &job->traces)
		has_dropped |= trace->member->has_rotated;
	if (has_dropped)
		rk_say("--last has kept the last %" PRIu64 "%s%s", count,
		       job->traces.count > 1 ? " of each process" : "",
		       job->session->has_failed ? " before the recording ended" : "");
	RK_EACH(trace, &job->traces) {
		if (trace->nan_path.text[0])
			rk_say("step %" PRIu64 " wrote the first NaN. %s ends with it",
			       trace->member->nan_step, trace->nan_path.text);
		else if (trace->member->has_nan)
			rk_say("step %" PRIu64
			       " wrote the first NaN, but there was no room to keep "
			       "it. Record again with --stop-after %" PRIu64,
			       trace->member->nan_step, trace->member->nan_step + 1);
	}
}

/* The step that was running is most often the one that ended the program. */
static void summarize_crash(const struct rk_job *job)
{
	if (job->session->has_failed && job->program.stop.reason == RK_STOP_SIGNALED)
		rk_say("the program was killed (%s) after the recording had ended",
		       strsignal((int)job->program.stop.status));
	RK_EACH(own, &job->traces) {
		struct rk_trace *trace = NULL;
		struct rk_running running;

		if (own->stop.reason == RK_STOP_SIGNALED && !job->options->is_timing &&
		    rk_trace_open(&trace, own->path.text, NULL) == 0 &&
		    rk_find_running(&running, trace, NULL) == 0)
			rk_say("the program was killed (%s) %s", strsignal((int)own->stop.status),
			       rk_running_text(&running).message);
		rk_trace_free(trace);
	}
}

void rk_summarize_job(const struct rk_job *job)
{
	const struct rk_target *target = &job->options->target;
	const struct rk_session *session = job->session;
	struct rk_device_name device = rk_device_spec_name(&target->spec);
	uint64_t steps = rk_job_steps(job);
	struct rk_error others = {""};

	if (job->traces.count > 1)
		rk_error_set(&others, " and %zu more, which verbs take together as %s",
			     job->traces.count - 1, job->options->output);
	if (session->host_ops && session->host_ops >= steps)
		rk_say("recorded %" PRIu64 " op%s on the processor into %s%s (%s)", steps,
		       rk_plural(steps), job->traces.items[0].path.text, others.message,
		       rk_size_label(rk_job_bytes(job)).text);
	else if (job->options->is_timing)
		rk_say("timed %" PRIu64 " step%s on %s%s into %s%s (%s)", steps, rk_plural(steps),
		       target->gpus > 1 ? "the GPUs" : device.text,
		       target->spec.is_cpu ? " (emulated)" : "", job->traces.items[0].path.text,
		       others.message, rk_size_label(rk_job_bytes(job)).text);
	else
		rk_say("recorded %" PRIu64
		       " step%s on %s%s into %s%s (%s; read %s from the device)",
		       steps, rk_plural(steps), target->gpus > 1 ? "the GPUs" : device.text,
		       target->spec.is_cpu ? " (emulated)" : "", job->traces.items[0].path.text,
		       others.message, rk_size_label(rk_job_bytes(job)).text,
		       rk_size_label(session->copied_bytes).text);
	summarize_last_steps(job);
	summarize_crash(job);
	if (session->failed_steps)
		rk_say("%" PRIu64 " of them failed. The first is %s",
		       (uint64_t)session->failed_steps, session->first_failed_step.message);
	if (session->gaps)
		rk_say("the trace has %" PRIu64 " gap%s, which 'rekern show' lists. The first: %s",
		       (uint64_t)session->gaps, rk_plural(session->gaps),
		       session->first_gap.message);
}

int rk_open_job(struct rk_set *set, const struct rk_job *job, bool is_sealed, struct rk_error *err)
{
	int rc = 0;

	*set = (struct rk_set){0};
	RK_EACH(trace, &job->traces)
		if (rc == 0)
			rc = rk_set_add(set, is_sealed ? trace->path.text : trace->partial.text,
					err);
	return rc;
}
