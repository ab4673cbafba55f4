#include "cli/comparison.h"

#include "job/machine.h"

int rk_describe_here(struct rk_machine *machine, const char *driver, struct rk_error *err)
{
	rk_describe_machine(&machine->facts, &machine->arena, driver);
	rk_describe_installation(&machine->facts, &machine->arena);
	if (!rk_add_fact(&machine->facts, &machine->arena, "", "rekern", PACKAGE_VERSION) ||
	    machine->arena.failed)
		return rk_no_memory(err);
	return 0;
}

int rk_describe_for_replay(struct rk_machine *machine, struct rk_replay_options *options,
			   struct rk_error *err)
{
	const struct rk_target *target = &options->target;

	options->machine = &machine->facts;
	return rk_describe_here(machine, target->spec.is_cpu ? NULL : target->driver.text, err);
}

void rk_machine_free(struct rk_machine *machine)
{
	rk_vec_free(&machine->facts.list);
	rk_arena_free(&machine->arena);
}

int rk_replay_operand(struct rk_verdict *verdict, const struct rk_set *set,
		      const struct rk_replay_options *options, const struct rk_args *args,
		      struct rk_error *err)
{
	int rc;

	verdict->code_path = rk_arg(args, "code");
	if (args->repro && !options->build)
		return rk_reproduce(verdict, args->repro, options, err);
	if ((rc = rk_need_data(args, err)) < 0 || (rc = rk_replay(verdict, set, options, err)) < 0)
		return rc;
	return args->repro ? rk_doubt_unless_reproduced(verdict, args->repro, options, err) : 0;
}
