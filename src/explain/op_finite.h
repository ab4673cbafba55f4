/* Finds the op that makes the first infinity or NaN, and asks float64 why. */
#ifndef RK_EXPLAIN_OP_FINITE_H
#define RK_EXPLAIN_OP_FINITE_H

#include "explain/op_lab.h"

struct rk_blowup {
	const char *cause; /* "overflow", "nan", or NULL */
	struct rk_error evidence;
	struct rk_error obstacle; /* why it could not be run in float64; else empty */
};

/* It needs a Python only if the recorded inputs are finite and an output is not. */
int rk_find_blowup(struct rk_blowup *found, struct rk_op_lab *lab, struct rk_recorded_op op);

#endif
