/* Whether an op differs from itself on a GPU. */
#ifndef RK_EXPLAIN_OP_REPEATS_H
#define RK_EXPLAIN_OP_REPEATS_H

#include "explain/op_results.h"

/*
 * Names `atomic-order` at `step` if deterministic mode stops that. An op that `varies` would make
 * any switch look guilty.
 */
int rk_try_repeats(bool *varies, struct rk_op_lab *lab, struct rk_recorded_op op,
		   const struct rk_event *step);

#endif
