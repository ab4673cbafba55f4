#include "cli/comparison.h"

#include "explain/explain.h"

struct request {
	const struct rk_args *args;
	struct rk_diff_options options;
	struct rk_rules rules;
	struct rk_set sets[RK_SIDES];
	struct rk_machine here;
	struct rk_verdict verdict;
	uint64_t step;
};

static int read_steps(struct request *r, struct rk_error *err)
{
	struct rk_replay_options *o = &r->options.replay;
	int rc;

	if (rk_arg(r->args, "step") && rk_arg(r->args, "steps"))
		return rk_fail(err, RK_EINVALID, "give --step or --steps, not both");
	if ((rc = rk_arg_steps(&o->first_step, &o->end_step, r->args, err)) < 0 ||
	    (rc = rk_arg_number(&r->step, r->args, "step", err)) < 0 || !rk_arg(r->args, "step"))
		return rc;
	if (r->step == RK_ANY_STEP)
		return rk_fail(err, RK_EINVALID,
			       "no trace has that step; 'rekern show' lists them");
	o->first_step = r->step;
	o->end_step = r->step + 1;
	return 0;
}

/* A recording can hide a hazard, so two runs that agree are still worth an audit. */
static int explain_two(struct request *r, struct rk_error *err)
{
	const struct rk_replay_options *o = &r->options.replay;
	struct rk_verdict *verdict = &r->verdict;
	char **paths = r->args->operands;
	int rc;

	if (rk_arg(r->args, "steps"))
		return rk_fail(err, RK_EINVALID, "--steps is for one trace; with two, give --step");
	if ((rc = rk_need_data(r->args, err)) < 0 ||
	    (rc = rk_open_pair(r->sets, r->args, err)) < 0 ||
	    (rc = rk_read_stand_in(&r->options, &r->sets[RK_REF], r->args, err)) < 0)
		return rc;
	verdict->run_path = paths[1] ? paths[1] : paths[0];
	if ((rc = rk_diff(verdict, &r->sets[RK_REF], &r->sets[RK_RUN], &r->options, err)) < 0 ||
	    (rc = rk_explain(verdict, r->sets, o, r->step, err)) < 0)
		return rc;
	if (verdict->diverged || verdict->causes.count)
		return 0;
	return rk_audit(verdict, &r->sets[RK_RUN], o, RK_AUDIT_HAZARDS, err);
}

static int replay_and_explain(struct request *r, struct rk_error *err)
{
	struct rk_replay_options *o = &r->options.replay;
	struct rk_replay_options keeping;
	int rc;

	if ((rc = rk_describe_for_replay(&r->here, o, err)) < 0)
		return rc;
	keeping = *o;
	keeping.kept = &r->sets[RK_RUN];
	keeping.keeps_only_first = true;
	if ((rc = rk_replay(&r->verdict, &r->sets[RK_REF], &keeping, err)) < 0)
		return rc;
	return rk_explain(&r->verdict, r->sets, o, RK_ANY_STEP, err);
}

static int explain_one(struct request *r, struct rk_error *err)
{
	struct rk_replay_options *o = &r->options.replay;
	const char *device = rk_arg(r->args, "device");
	int rc;

	if ((rc = rk_open_set(&r->sets[RK_REF], r->args->operands[0], err)) < 0)
		return rc;
	if (!device) {
		r->verdict.is_audit = true;
		return rk_audit(&r->verdict, &r->sets[RK_REF], o, RK_AUDIT_ALL_CARDS, err);
	}
	if ((rc = rk_target_find(&o->target, device, err)) < 0 ||
	    (rc = replay_and_explain(r, err)) < 0)
		return rc;
	return rk_audit(&r->verdict, &r->sets[RK_REF], o, RK_AUDIT_TARGET, err);
}

static int explain(struct request *r, struct rk_error *err)
{
	const struct rk_args *args = r->args;
	int rc;

	rk_start_judging(&r->verdict, &r->rules, args);
	if ((rc = args->operands[1] || args->repro ? explain_two(r, err) : explain_one(r, err)) < 0)
		return rc;
	if (r->verdict.diverged && !args->repro)
		rk_offer_report(&r->verdict, args, rk_arg(args, "device"));
	return rk_print_verdict(&r->verdict, &r->rules, args, err);
}

static int run(const struct rk_args *args, struct rk_error *err)
{
	struct request r = {args, .step = RK_ANY_STEP};
	int rc;

	if ((rc = rk_read_judging(&r.options.replay, &r.rules, args, err)) == 0 &&
	    (rc = read_steps(&r, err)) == 0)
		rc = explain(&r, err);
	rk_verdict_free(&r.verdict);
	RK_EACH_SIDE(side)
		rk_set_free(&r.sets[side]);
	rk_machine_free(&r.here);
	rk_rules_free(&r.rules);
	return rc;
}

const struct rk_verb rk_explain_verb = {
	"explain",
	"say why two runs differ, or what in one would break on other cards",
	"With two TRACEs or a zip, it finds the first divergence as 'diff' does, and\n"
	"names its cause, the evidence and the usual fix. With one TRACE, it audits that\n"
	"run for races, stray reads and all else that would break or vary on other cards.\n"
	"Exit status: 0 no finding, 1 a finding or a divergence, 125 inconclusive, 128 error.",
	RK_TAKES_ONE_OR_TWO_TRACES,
	(const struct rk_option[]){
		{"device", "D", "with one trace, the card to ask about; with two, as for 'diff'"},
		{"step", "N", "only this step"},
		{"steps", "A:B", "with one trace, only the steps from A up to but without B"},
		RK_JUDGING_OPTIONS,
		RK_JSON_OPTION,
		RK_JUNIT_OPTION,
		{0},
	},
	run,
};
