#include "cli/speed.h"

#include "report/speed.h"

int rk_study_operands(struct rk_study *study, struct rk_set sets[RK_SIDES],
		      const struct rk_args *args, struct rk_error *err)
{
	size_t count = args->operands[1] ? 2 : 1;
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < count; i++)
		rc = rk_open_all(&sets[i], args->operands[i], err);
	return rc < 0 ? rc : rk_study_traces(study, sets, count, err);
}

int rk_conclude_speed(enum rk_speed_verdict verdict, char *text, json_t *json,
		      const struct rk_args *args, struct rk_error *err)
{
	static const int statuses[] = {
		[RK_SPEED_SAME] = RK_EXIT_SAME,
		[RK_SPEED_SLOWER] = RK_EXIT_DIVERGED,
		[RK_SPEED_FASTER] = RK_EXIT_SAME,
		[RK_SPEED_DRIFTING] = RK_EXIT_DIVERGED,
		[RK_SPEED_INCONCLUSIVE] = RK_EXIT_INCONCLUSIVE,
	};
	int rc = 0;

	if (!text)
		rc = rk_no_memory(err);
	else if (rk_arg(args, "json"))
		rc = rk_json_print(stdout, json_incref(json), err);
	else
		fputs(text, stdout);
	if (rc == 0)
		rc = rk_save_junit(args, statuses[verdict], rk_speed_verdict_name(verdict), text,
				   err);
	json_decref(json);
	free(text);
	return rc < 0 ? rc : statuses[verdict];
}

static int speed_of_traces(const struct rk_args *args, struct rk_error *err)
{
	struct rk_set sets[RK_SIDES] = {0};
	struct rk_study study = {0};
	int rc = rk_study_operands(&study, sets, args, err);

	if (rc == 0)
		rc = rk_conclude_speed(study.verdict, rk_speed_text(&study), rk_speed_json(&study),
				       args, err);
	rk_study_free(&study);
	RK_EACH_SIDE(side)
		rk_set_free(&sets[side]);
	return rc;
}

static int run(const struct rk_args *args, struct rk_error *err)
{
	if (rk_arg(args, "log") && args->operands[0])
		return rk_fail(err, RK_EINVALID, "give a trace or --log, not both");
	if (rk_arg(args, "log"))
		return rk_speed_of_log(args, err);
	if (rk_arg(args, "field") || rk_arg(args, "watch"))
		return rk_fail(err, RK_EINVALID, "--field and --watch go with --log FILE");
	if (!args->operands[0])
		return rk_fail(
			err, RK_EINVALID,
			"speed needs --log FILE, or a trace from 'rekern record --level timing'");
	return speed_of_traces(args, err);
}

const struct rk_verb rk_speed_verb = {
	"speed",
	"say where a run's time goes, when it slowed down, and why",
	"With one TRACE of --level timing, it says where the time goes, and how the speed\n"
	"drifts. With two, it splits their difference among kernels, copies and the host.\n"
	"With --log, it finds drift in a plain training log.\n"
	"Exit status: 0 same or faster, 1 slower or drifting, 125 inconclusive, 128 error.",
	RK_TAKES_UP_TO_TWO_TRACES,
	(const struct rk_option[]){
		{"log", "FILE", "read rates or times from this log, in place of a trace"},
		{"field", "NAME", "which of the log's numbers to take"},
		{"watch", "PID", "follow the log, and read the machine beside this process"},
		RK_JSON_OPTION,
		RK_JUNIT_OPTION,
		{0},
	},
	run,
};
