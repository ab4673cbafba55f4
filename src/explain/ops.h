/* Experiments on PyTorch's ops. */
#ifndef RK_EXPLAIN_OPS_H
#define RK_EXPLAIN_OPS_H

#include "explain/inquiry.h"

/* It starts no Python until one is needed. NULL when out of memory. */
struct rk_op_lab *rk_op_lab_new(struct rk_inquiry *q);
/*
 * Enters what in an op of a full trace would vary or break elsewhere. When it cannot be tried,
 * `gap` says why.
 */
int rk_audit_op(struct rk_error *gap, struct rk_op_lab *lab, struct rk_recorded_op op);
/* Enters why two runs of an op differ, the most likely cause first, or what was tried in vain. */
int rk_explain_op(struct rk_op_lab *lab, const struct rk_recorded_op ops[RK_SIDES]);
void rk_op_lab_free(struct rk_op_lab *lab);

#endif
