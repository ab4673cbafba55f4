/* The options and the output of the verbs that give a verdict. */
#include "cli/cli.h"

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

int rk_read_judging(struct rk_replay_options *options, struct rk_rules *rules,
		    const struct rk_args *args, struct rk_error *err)
{
	const char *path = rk_arg(args, "rules");
	int rc;

	options->rules = rules;
	options->allow_gaps = rk_arg(args, "allow-gaps");
	options->progress = show_progress;
	RK_EACH(given, &args->given) {
		if (rk_streq(given->name, "ignore") && !rk_vec_push(&rules->ignored, given->value))
			return rk_no_memory(err);
		if (rk_streq(given->name, "rules") && given->value != path)
			return rk_fail(err, RK_EINVALID, "--rules takes one file; join the two");
	}
	if ((rc = read_tolerance(&rules->tolerance, args, err)) < 0 ||
	    (path && (rc = rk_read_rules(rules, path, err)) < 0) ||
	    (rc = rk_arg_amount(&options->timeout, args, "timeout", err)) < 0)
		return rc;
	if (rk_arg(args, "timeout") && options->timeout == 0)
		return rk_fail(err, RK_EINVALID, "--timeout takes a number of seconds above 0");
	return 0;
}

void rk_start_judging(struct rk_verdict *verdict, const struct rk_rules *rules,
		      const struct rk_args *args)
{
	rk_verdict_start(verdict, args->operands[0]);
	verdict->tolerance = rules->tolerance;
	verdict->rules_path = rules->path;
}

int rk_print_verdict(struct rk_verdict *verdict, const struct rk_rules *rules,
		     const struct rk_args *args, struct rk_error *err)
{
	static const int statuses[] = {
		[RK_IDENTICAL] = RK_EXIT_SAME,
		[RK_WITHIN_TOLERANCE] = RK_EXIT_SAME,
		[RK_DIVERGED] = RK_EXIT_DIVERGED,
		[RK_INCONCLUSIVE] = RK_EXIT_INCONCLUSIVE,
	};
	int rc = 0;

	rk_mention_unused_rules(verdict, rules);
	rk_progress_clear();
	if (rk_arg(args, "json"))
		rc = rk_json_print(stdout, rk_report_json(verdict), err);
	else
		rk_report_text(stdout, verdict);
	return rc < 0 ? rc : statuses[rk_conclude(verdict)];
}
