#include "cli/comparison.h"

#define DEFAULT_REPEATS 11
#define MAX_REPEATS 1000

static int replay(const struct rk_set *set, struct rk_replay_options *o, const struct rk_args *args,
		  struct rk_error *err)
{
	struct rk_machine here = {0};
	struct rk_verdict verdict;
	int rc;

	o->save_path = rk_arg(args, "output");
	if (o->save_path && rk_would_replace(o->save_path, set))
		return rk_fail(err, RK_EINVALID,
			       "-o would replace the reference; give it another name");
	if ((o->save_path && (rc = rk_check_trace_output(o->save_path, err)) < 0) ||
	    (rc = rk_arg_device(&o->target, args, err)) < 0)
		return rc;
	rk_start_judging(&verdict, o->rules, args);
	if (o->save_path)
		rc = rk_describe_for_replay(&here, o, err);
	if (rc == 0 && (rc = rk_replay_operand(&verdict, set, o, args, err)) == 0) {
		rk_offer_report(&verdict, args, verdict.device.name);
		rc = rk_print_verdict(&verdict, o->rules, args, err);
	}
	rk_machine_free(&here);
	rk_verdict_free(&verdict);
	return rc;
}

static int read_build(struct rk_replay_options *o, struct rk_build *build,
		      const struct rk_args *args, struct rk_error *err)
{
	o->stops_at_first = rk_arg(args, "first");
	if (rk_arg(args, "output") && (rk_arg(args, "code") || o->stops_at_first))
		return rk_fail(err, RK_EINVALID,
			       "-o saves a whole replay of the recorded code. For another build, "
			       "'rekern check' saves its run");
	return rk_read_build(o, build, args, err);
}

static int read_timing(struct rk_replay_options *o, const struct rk_args *args,
		       struct rk_error *err)
{
	uint64_t repeats = DEFAULT_REPEATS;
	int rc;

	if (!rk_arg(args, "time"))
		return rk_arg(args, "repeat") ? rk_fail(err, RK_EINVALID, "--repeat needs --time")
					      : 0;
	if (args->repro)
		return rk_fail(err, RK_EINVALID,
			       "--time needs a trace, since the step of a reproducer is cut down");
	if ((rc = rk_arg_number(&repeats, args, "repeat", err)) < 0)
		return rc;
	if (repeats < 1 || repeats > MAX_REPEATS)
		return rk_fail(err, RK_EINVALID, "--repeat takes a number from 1 to %d",
			       MAX_REPEATS);
	o->repeats = repeats;
	return 0;
}

static int run(const struct rk_args *args, struct rk_error *err)
{
	struct rk_replay_options options = {0};
	struct rk_rules rules = {0};
	struct rk_build build = {0};
	struct rk_set set = {0};
	int rc;

	if ((rc = rk_read_judging(&options, &rules, args, err)) == 0 &&
	    (rc = rk_arg_steps(&options.first_step, &options.end_step, args, err)) == 0 &&
	    (rc = read_timing(&options, args, err)) == 0 &&
	    (rc = read_build(&options, &build, args, err)) == 0 &&
	    (rc = rk_open_set(&set, args->operands[0], err)) == 0)
		rc = replay(&set, &options, args, err);
	rk_set_free(&set);
	rk_build_free(&build);
	rk_rules_free(&rules);
	return rc;
}

const struct rk_verb rk_replay_verb = {
	"replay",
	"run each recorded kernel or op on a device, and name the first that differs",
	"Runs each step of TRACE alone, on its recorded inputs, and compares what it\n"
	"writes with the recording. The tolerance is automatic unless you set one.\n"
	"For a zip from 'rekern report', it says whether the failure is reproduced.\n"
	"Exit status: 0 same, 1 diverged, 125 inconclusive, 128 error.",
	RK_TAKES_TRACE,
	(const struct rk_option[]){
		RK_DEVICE_OPTION,
		RK_REPLAY_OPTIONS,
		{"time", NULL, "also time each kernel, on its recorded inputs"},
		{"repeat", "N", "how often, after a warm-up; 11"},
		RK_JUDGING_OPTIONS,
		{"output", "FILE", "save this replay as a trace", 'o'},
		RK_JSON_OPTION,
		RK_JUNIT_OPTION,
		{0},
	},
	run,
};
