#include "cli/speed.h"

static int run(const struct rk_args *args, struct rk_error *err)
{
	return rk_speed_of_log(args, err);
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
