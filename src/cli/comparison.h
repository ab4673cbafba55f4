/* What `replay`, `env` and `report` share. */
#ifndef RK_CLI_COMPARISON_H
#define RK_CLI_COMPARISON_H

#include "cli/cli.h"

/* A zeroed one is empty. */
struct rk_machine {
	struct rk_facts facts;
	struct rk_arena arena;
};

/* This one, with what is installed. `driver` is the file of NVIDIA's, or NULL. */
int rk_describe_here(struct rk_machine *machine, const char *driver, struct rk_error *err);
/* The same, for the traces that a replay with these options saves. */
int rk_describe_for_replay(struct rk_machine *machine, struct rk_replay_options *options,
			   struct rk_error *err);
void rk_machine_free(struct rk_machine *machine);

/* Replays the first operand, which `set` holds. For a zip, that is its reproducer. */
int rk_replay_operand(struct rk_verdict *verdict, const struct rk_set *set,
		      const struct rk_replay_options *options, const struct rk_args *args,
		      struct rk_error *err);

#endif
