/* Where a program was when its trace ended. */
#ifndef RK_CLI_RUNNING_H
#define RK_CLI_RUNNING_H

#include "cli/cli.h"

struct rk_named_step {
	uint64_t number;
	struct rk_line name;
};

/* Threads, nested ops and --level summary can each leave several steps running. */
#define RK_MOST_RUNNING 8

struct rk_running {
	uint64_t count;				     /* of the steps that never ended */
	struct rk_named_step steps[RK_MOST_RUNNING]; /* the latest of them, and that first */
	uint64_t finished;
	struct rk_named_step last_finished;
	uint64_t gaps;
	struct rk_error last_gap;
};

int rk_find_running(struct rk_running *running, struct rk_trace *trace, struct rk_error *err);
/* "while step 3, scale, was running", or "after step 3, scale". */
struct rk_error rk_running_text(const struct rk_running *running);

#endif
