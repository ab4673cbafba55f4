#include "cli/cli.h"

#include "diff/diff.h"

/* With no --device, a GPU is looked for only if it could stand in for the reference's. */
static int choose_target(struct rk_diff_options *o, const struct rk_set *reference,
			 const struct rk_args *args, struct rk_error *err)
{
	o->insists_on_target = rk_arg(args, "device");
	o->has_target = o->insists_on_target ||
			!rk_first_device(reference->members.items[0].trace).emulated;
	return o->has_target ? rk_target_find(&o->replay.target, rk_arg(args, "device"), err) : 0;
}

static int run(const struct rk_args *args, struct rk_error *err)
{
	struct rk_diff_options options = {0};
	struct rk_verdict verdict = {0};
	struct rk_rules rules = {0};
	struct rk_set sets[2] = {0};
	int rc;

	if ((rc = rk_read_judging(&options.replay, &rules, args, err)) == 0 &&
	    (rc = rk_open_set(&sets[0], args->operands[0], err)) == 0 &&
	    (rc = rk_open_set(&sets[1], args->operands[1], err)) == 0 &&
	    (rc = choose_target(&options, &sets[0], args, err)) == 0) {
		rk_start_judging(&verdict, &rules, args);
		verdict.run_path = args->operands[1];
		if ((rc = rk_diff(&verdict, &sets[0], &sets[1], &options, err)) == 0)
			rc = rk_print_verdict(&verdict, &rules, args, err);
	}
	rk_verdict_free(&verdict);
	rk_set_free(&sets[0]);
	rk_set_free(&sets[1]);
	rk_rules_free(&rules);
	return rc;
}

const struct rk_verb rk_diff_verb = {
	"diff",
	"compare two recordings, and name where the second leaves the first",
	"Compares the second TRACE with the first, which is the good one, as 'check'\n"
	"does. Steps are matched even where the runs launched other kernels.\n"
	"Exit status: 0 same, 1 diverged, 125 inconclusive, 128 error.",
	RK_TAKES_TWO_TRACES,
	(const struct rk_option[]){
		{"device", "D", "reruns the reference's code; by default one like its own"},
		RK_JUDGING_OPTIONS,
		RK_JSON_OPTION,
		RK_JUNIT_OPTION,
		{0},
	},
	run,
};
