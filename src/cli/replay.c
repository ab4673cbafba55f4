#include "cli/cli.h"

#include "engine/replay.h"

#include <inttypes.h>

static void show_progress(double share_done, uint64_t step, const char *name, unsigned rerun)
{
	struct rk_label referee = {""};

	if (rerun)
		snprintf(referee.text, sizeof referee.text, ", measuring its noise (rerun %u)",
			 rerun);
	rk_progress("rekern: %.0f%%, step %" PRIu64 ", %s%s", 100 * share_done, step,
		    rk_short_name(name).text, referee.text);
}

static int read_tolerance(struct rk_tolerance *t, const struct rk_args *args, struct rk_error *err)
{
	int rc;

	t->exact = rk_arg(args, "exact");
	t->is_explicit = rk_arg(args, "rtol") || rk_arg(args, "atol") || rk_arg(args, "ulps");
	if (t->exact && t->is_explicit)
		return rk_fail(
			err, RK_EINVALID,
			"--exact allows no difference; drop it, or drop --rtol, --atol and --ulps");
	if ((rc = rk_arg_amount(&t->rtol, args, "rtol", err)) < 0 ||
	    (rc = rk_arg_amount(&t->atol, args, "atol", err)) < 0)
		return rc;
	return rk_arg_number(&t->ulps, args, "ulps", err);
}

static int read_options(struct rk_replay_options *o, const struct rk_args *args,
			struct rk_error *err)
{
	int rc;

	o->allow_gaps = rk_arg(args, "allow-gaps");
	o->save_path = rk_arg(args, "output");
	o->progress = show_progress;
	RK_EACH(given, &args->given)
		if (rk_streq(given->name, "ignore") && !rk_vec_push(&o->ignored, given->value))
			return rk_no_memory(err);
	if (o->save_path && rk_same_file(o->save_path, args->operands[0]))
		return rk_fail(err, RK_EINVALID,
			       "-o would replace the reference; give it another name");
	if ((o->save_path && (rc = rk_check_trace_output(o->save_path, err)) < 0) ||
	    (rc = read_tolerance(&o->tolerance, args, err)) < 0 ||
	    (rc = rk_arg_amount(&o->timeout, args, "timeout", err)) < 0)
		return rc;
	if (rk_arg(args, "timeout") && o->timeout == 0)
		return rk_fail(err, RK_EINVALID, "--timeout takes a number of seconds above 0");
	return rk_arg_steps(&o->first_step, &o->end_step, args, err);
}

static int report(const struct rk_verdict *verdict, const struct rk_args *args,
		  struct rk_error *err)
{
	static const int statuses[] = {
		[RK_IDENTICAL] = RK_EXIT_SAME,
		[RK_WITHIN_TOLERANCE] = RK_EXIT_SAME,
		[RK_DIVERGED] = RK_EXIT_DIVERGED,
		[RK_INCONCLUSIVE] = RK_EXIT_INCONCLUSIVE,
	};
	int rc = 0;

	rk_progress_clear();
	if (rk_arg(args, "json"))
		rc = rk_json_print(stdout, rk_report_json(verdict), err);
	else
		rk_report_text(stdout, verdict);
	return rc < 0 ? rc : statuses[rk_conclude(verdict)];
}

static int run(const struct rk_args *args, struct rk_error *err)
{
	struct rk_replay_options options = {0};
	struct rk_verdict verdict = {0};
	struct rk_trace *trace = NULL;
	int rc;

	if ((rc = read_options(&options, args, err)) == 0 &&
	    (rc = rk_open_trace(&trace, args->operands[0], err)) == 0 &&
	    (rc = rk_arg_device(&options.target, args, err)) == 0 &&
	    (rc = rk_replay(&verdict, trace, &options, err)) == 0)
		rc = report(&verdict, args, err);
	rk_verdict_free(&verdict);
	rk_trace_free(trace);
	rk_vec_free(&options.ignored);
	return rc;
}

const struct rk_verb rk_replay_verb = {
	"replay",
	"run each recorded kernel on a device, and name the first that differs",
	"Runs each step of TRACE alone, on its recorded inputs, and compares what it\n"
	"writes with the recording. The tolerance is automatic unless you set one.\n"
	"Exit status: 0 same, 1 diverged, 125 inconclusive, 128 error.",
	RK_TAKES_TRACE,
	(const struct rk_option[]){
		RK_DEVICE_OPTION,
		{"steps", "A:B", "only the steps from A up to but without B; or one step, N"},
		{"ignore", "GLOB", "leave out kernels whose name or library fits; may be repeated"},
		{"exact", NULL, "compare bit for bit"},
		{"rtol", "X", "floats may be off by atol + rtol * |expected|"},
		{"atol", "X", "see --rtol"},
		{"ulps", "N", "floats may be off by N units in the last place"},
		{"allow-gaps", NULL, "accept the gaps of the recording itself"},
		{"timeout", "SECONDS", "for each step; by default 60, plus more for a slow one"},
		{"output", "FILE", "save this replay as a trace", 'o'},
		RK_JSON_OPTION,
		{0},
	},
	run,
};
