/* The outputs of two runs of an op, and how what they show enters a verdict. */
#ifndef RK_COMPARE_PAIRS_H
#define RK_COMPARE_PAIRS_H

#include "compare/rules.h"
#include "compare/verdict.h"

/* A zeroed one is empty. Outputs that are known to be equal need not be in it. */
struct rk_pairs {
	RK_VEC(struct rk_pair) list;
	struct rk_error no_referee; /* why the referee could not help; else empty */
};

/* The reference's op, by which the user's rules go. */
struct rk_op_rules {
	struct rk_rules *rules;
	const struct rk_event *event;
	struct rk_noise noise;
};

/* Adds a pair without its elements. NULL when out of memory. `own` may be of either run. */
struct rk_pair *rk_add_pair(struct rk_pairs *pairs, const struct rk_op_rules *rules,
			    const struct rk_tensor *own);
bool rk_is_output_ignored(const struct rk_op_rules *rules, const struct rk_tensor *output);
/* Rules a pair wrong if the two are of other types or shapes. */
bool rk_fit_pair(struct rk_pair *pair, const struct rk_tensor *expected,
		 const struct rk_tensor *actual);

/* For an output that a run lacks. That is wrong, unless releases of PyTorch differ in it. False
 * when out of memory. */
bool rk_note_absence(struct rk_pairs *pairs, const struct rk_op_rules *rules,
		     const struct rk_tensor *expected);

enum rk_ruling rk_worst_ruling(const struct rk_pairs *pairs);
/* The largest distance, as a share of the larger norm. */
double rk_pairs_share(const struct rk_pairs *pairs);
/* For pairs whose worst ruling is wrong, or TF32. */
void rk_describe_pairs(struct rk_divergence *d, const struct rk_pairs *pairs);
/* Explains such a divergence, if both runs drew from one state on one kind of device. */
void rk_blame_draws(struct rk_divergence *d);
/* Notes whether the op's bits differ, and names what is unstable in it. */
void rk_pass_pairs(struct rk_verdict *verdict, const struct rk_event *op,
		   const struct rk_pairs *pairs);
void rk_pairs_free(struct rk_pairs *pairs);

#endif
