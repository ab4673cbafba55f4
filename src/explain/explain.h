/* Names causes, by hazard checks and experiments. doc/explaining.md has the rules. */
#ifndef RK_EXPLAIN_EXPLAIN_H
#define RK_EXPLAIN_EXPLAIN_H

#include "engine/replay.h"

#define RK_ANY_STEP UINT64_MAX

/*
 * Adds to the verdict of these two sides why they differ: at this step, or else where the verdict
 * points. The second side may be a replay that was kept.
 */
int rk_explain(struct rk_verdict *verdict, const struct rk_set sets[RK_SIDES],
	       const struct rk_replay_options *options, uint64_t step, struct rk_error *err);

enum rk_audit_scope {
	RK_AUDIT_HAZARDS, /* what is wrong on any card */
	RK_AUDIT_TARGET,  /* also what may vary, and whether the verdict's device loads the code */
	RK_AUDIT_ALL_CARDS,
};

/* Adds what in one run would break or vary. It counts steps only if the verdict is an audit's. */
int rk_audit(struct rk_verdict *verdict, const struct rk_set *set,
	     const struct rk_replay_options *options, enum rk_audit_scope scope,
	     struct rk_error *err);

#endif
