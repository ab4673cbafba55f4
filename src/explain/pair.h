/* One kernel step as two runs have it, and why their results differ. */
#ifndef RK_EXPLAIN_PAIR_H
#define RK_EXPLAIN_PAIR_H

#include "explain/change.h"

struct rk_kernel_pair {
	struct rk_inquiry *q;
	struct rk_exhibit sides[RK_SIDES];
	bool has_values; /* else the rest is not set */
	size_t regions[RK_SIDES];
	struct rk_change seen;
	bool was_rerun;			  /* both sides have run on the CPU device */
	struct rk_result usual[RK_SIDES]; /* on cards like their own */
};

/* switches.c. Each of these enters the first switch that makes the two sides agree. */

/* Comes before the others. */
int rk_rerun_pair(struct rk_kernel_pair *pair);
int rk_try_arithmetic(struct rk_kernel_pair *pair);
/* Only for a kernel that has no race. */
int rk_try_same_order(struct rk_kernel_pair *pair);
/* Whether each side's rerun gives what that side has recorded. */
int rk_reproduces_both(bool *reproduces, struct rk_kernel_pair *pair);

/* reading.c: causes that the two traces show by themselves. */

void rk_read_parameters(const struct rk_kernel_pair *pair);
int rk_read_code(struct rk_kernel_pair *pair);

#endif
