#include "cli/cli.h"

static int compare(const struct rk_set sets[RK_SIDES], const struct rk_diff_options *options,
		   const struct rk_args *args, struct rk_error *err)
{
	const struct rk_rules *rules = options->replay.rules;
	struct rk_verdict verdict;
	int rc;

	rk_start_judging(&verdict, rules, args);
	verdict.run_path = args->operands[1] ? args->operands[1] : args->operands[0];
	if ((rc = rk_diff(&verdict, &sets[RK_REF], &sets[RK_RUN], options, err)) == 0 &&
	    args->repro)
		rc = rk_doubt_on_a_like_card(&verdict, args->repro, options->replay, err);
	if (rc == 0 && args->operands[1])
		rk_offer_report(&verdict, args, rk_arg(args, "device"));
	if (rc == 0)
		rc = rk_print_verdict(&verdict, rules, args, err);
	rk_verdict_free(&verdict);
	return rc;
}

static int run(const struct rk_args *args, struct rk_error *err)
{
	struct rk_diff_options options = {0};
	struct rk_set sets[RK_SIDES] = {0};
	struct rk_rules rules = {0};
	int rc;

	if ((rc = rk_read_judging(&options.replay, &rules, args, err)) == 0 &&
	    (rc = rk_need_data(args, err)) == 0 && (rc = rk_open_pair(sets, args, err)) == 0 &&
	    (rc = rk_read_stand_in(&options, &sets[RK_REF], args, err)) == 0)
		rc = compare(sets, &options, args, err);
	RK_EACH_SIDE(side)
		rk_set_free(&sets[side]);
	rk_rules_free(&rules);
	return rc;
}

const struct rk_verb rk_diff_verb = {
	"diff",
	"compare two recordings, and name where the second leaves the first",
	"Compares the second TRACE with the first, which is the good one, as 'check'\n"
	"does. Steps are matched even where the runs launched other kernels. A zip\n"
	"alone stands for its two sides.\n"
	"Exit status: 0 same, 1 diverged, 125 inconclusive, 128 error.",
	RK_TAKES_ONE_OR_TWO_TRACES,
	(const struct rk_option[]){
		{"device", "D", "reruns the reference's code; by default one like its own"},
		RK_JUDGING_OPTIONS,
		RK_JSON_OPTION,
		RK_JUNIT_OPTION,
		{0},
	},
	run,
};
