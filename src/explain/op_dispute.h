/* Two runs of an op that disagree, and the experiments that may say why. */
#ifndef RK_EXPLAIN_OP_DISPUTE_H
#define RK_EXPLAIN_OP_DISPUTE_H

#include "explain/op_results.h"

struct rk_op_dispute {
	struct rk_op_lab *lab;
	const struct rk_recorded_op *ops; /* one for each side */
	struct rk_op_run results[RK_SIDES];
	bool is_about_failure; /* only one of them ran through. Then there is no contrast */
	struct rk_contrast contrast;
	struct rk_error opinion; /* which side float64 finds wrong; or empty */
	bool is_named;
};

/* Which recorded results an experiment gives, each from that side's own inputs. */
struct rk_likeness {
	bool has_run;
	bool matches[RK_SIDES];
};

/* op_dispute.c */

bool rk_have_same_inputs(const struct rk_recorded_op ops[RK_SIDES]);
/*
 * Finds what the two disagree in, beyond harmless rounding. When the op cannot be run here,
 * `obstacle` says why. Close the dispute even after an error.
 */
int rk_open_dispute(struct rk_op_dispute *d, struct rk_error *obstacle);
void rk_close_dispute(struct rk_op_dispute *d);
int rk_try_setup(struct rk_likeness *likeness, struct rk_op_dispute *d, struct rk_setup setup);

static inline bool rk_is_only_like(struct rk_likeness likeness, enum rk_side_name side)
{
	return likeness.has_run && likeness.matches[side] && !likeness.matches[!side];
}

/* "the reference" or "the other run" */
const char *rk_side_words(enum rk_side_name side);
/* "all 4,096 values of out[0] match the other run" */
struct rk_error rk_match_words(const struct rk_op_dispute *d, enum rk_side_name side);
/* Enters a cause, and adds the opinion to its evidence. */
void rk_settle(struct rk_op_dispute *d, const char *cause, const char *format, ...) RK_PRINTF(3, 4);

/* op_switches.c */

/* Tries those in which the traces differ, and TF32 if either allows it. */
int rk_try_recorded_switches(struct rk_op_dispute *d);
int rk_try_other_switches(struct rk_op_dispute *d);

/* op_versions.c */

int rk_try_versions(struct rk_op_dispute *d);
/* For an op that cannot be run: names the version if the traces alone show that it is the cause. */
int rk_read_versions(struct rk_op_dispute *d);

#endif
