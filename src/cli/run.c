#include "cli/cli.h"

#include "job/program.h"
#include "job/stage.h"

static int run(const struct rk_args *args, struct rk_error *err)
{
	struct rk_user_program program = {0};
	struct rk_target target;
	struct rk_stage stage;
	int rc;

	if ((rc = rk_arg_device(&target, args, err)) < 0)
		return rc;
	if (target.spec.is_cpu && !target.chosen_by_default)
		rk_say("running on %s (emulated)", rk_device_spec_name(&target.spec).text);
	if ((rc = rk_stage_open(&stage, &target, false, err)) == 0 &&
	    (rc = rk_stage_enter(&stage, &target, false, err)) == 0 &&
	    (rc = rk_start_program(&program, args->operands, err)) == 0) {
		while (!rk_await_program(&program, 60))
			continue;
		rc = rk_program_status(&program);
	}
	rk_stage_leave(&stage);
	rk_stage_close(&stage);
	return rc;
}

const struct rk_verb rk_run_verb = {
	"run",
	"run a program on a device, and record nothing",
	"Runs COMMAND on a device, and exits with its status. For the CPU device the\n"
	"program needs PTX, and must be linked with 'nvcc -cudart shared'.",
	RK_TAKES_COMMAND,
	(const struct rk_option[]){RK_DEVICE_OPTION, {0}},
	run,
};
