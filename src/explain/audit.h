/* The audit of one trace, for the explanation of a single step. */
#ifndef RK_EXPLAIN_AUDIT_H
#define RK_EXPLAIN_AUDIT_H

#include "explain/inquiry.h"

/*
 * Enters the hazards of one step, or as an attempt why it has none. With `looks_back`, some earlier
 * steps run too, to learn which memory is unwritten.
 */
int rk_audit_step(struct rk_inquiry *q, struct rk_trace *trace, uint64_t step, bool looks_back);

#endif
