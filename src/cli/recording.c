#include "cli/recording.h"

#include <inttypes.h>

static void show_progress(uint64_t steps, uint64_t bytes)
{
	rk_progress("rekern: recorded %" PRIu64 " step%s, %s", steps, rk_plural(steps),
		    rk_size_label(bytes).text);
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
	if ((rc = rk_arg_amount(&o->patience, args, "patience", err)) < 0)
		return rc;
	if (o->patience == 0)
		return rk_fail(err, RK_EINVALID, "--patience takes a number of seconds above 0");
	return 0;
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
