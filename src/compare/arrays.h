/*
 * Decides whether two results of an op differ by more than rounding: bits first, then a quick rule
 * for each element, then a referee in float64. doc/pytorch-judging.md has the rules.
 */
#ifndef RK_COMPARE_ARRAYS_H
#define RK_COMPARE_ARRAYS_H

#include "compare/batch.h"

/* The most by which TF32's rounding moves a product, as a share of its norm. */
#define RK_TF32_SHARE 0x1p-8

/* From the best to the worst. */
enum rk_ruling {
	RK_EQUAL,
	RK_CLOSE,
	RK_CANCELLED,	/* far apart, but that is the rounding of much larger terms */
	RK_IMPRECISE,	/* both are about as far from the referee */
	RK_TIED,	/* they chose differently among equal elements */
	RK_OTHER_SIGNS, /* of eigenvectors and the like */
	RK_REORDERED,	/* by an op that was asked for no order */
	RK_BY_TF32,
	RK_WRONG,
};

enum rk_wrong_side {
	RK_NO_SIDE,
	RK_EXPECTED_IS_WRONG,
	RK_ACTUAL_IS_WRONG,
	RK_BOTH_ARE_WRONG,
};

/* What the referee says about the worst element. */
struct rk_opinion {
	enum rk_wrong_side side;
	double value;
};

struct rk_stored_elements {
	struct rk_trace *trace;
	struct rk_blob blob;
};

/* One tensor, twice. Both have the region's elements, in row-major order. */
struct rk_pair {
	struct rk_region region;
	struct rk_allowance allowance;
	struct rk_buf expected;
	struct rk_buf actual;
	/* Those two stay empty until rk_load_pair, if these have traces. */
	struct rk_stored_elements stored[2];
	double largest; /* of the finite expected magnitudes, for a wrong pair that is stored */
	struct rk_line misfit; /* the actual type, if it is another. Then there are no elements */
	enum rk_ruling ruling;
	bool lacks_signs; /* the elements have been made their magnitudes */
	struct rk_tally tally;
	struct rk_difference difference;
	struct rk_opinion opinion;
};

/* The referee's view of one output. */
struct rk_truth {
	const double *values;
	const double *changes; /* squared, and summed over so many runs with jitter */
	unsigned runs;
	double jitter; /* the share by which that moved the inputs */
};

/* These three set the ruling. The first also sets the tally, and comes before the others. */
void rk_rule_quickly(struct rk_pair *pair);
void rk_rule_with_referee(struct rk_pair *pair, const struct rk_truth *truth, bool may_use_tf32);
/* Without a referee, the largest element sets the scale. `slack` adds to the quick share. */
void rk_rule_blindly(struct rk_pair *pair, double slack, bool may_use_tf32);

/* As rk_rule_quickly, for a pair whose elements are stored. It holds two chunks at a time. */
int rk_rule_on_stored(struct rk_pair *pair, struct rk_error *err);
/* For the referee and for ties. It does nothing if the pair has its elements. */
int rk_load_pair(struct rk_pair *pair, struct rk_error *err);

/* Whether the last two rules apply to it. */
bool rk_may_appeal(const struct rk_pair *pair);
/* Makes the expected values the actual ones. */
void rk_swap_pair(struct rk_pair *pair);
void rk_pair_free(struct rk_pair *pair);

/* ties.c */

/*
 * For a wrong pair that `op` is free to choose: the indexes of argmax, topk and the like, which may
 * point to equal elements, and the vectors of a decomposition, which lose their signs.
 */
int rk_rule_on_ties(struct rk_pair *pair, struct rk_trace *trace, const struct rk_event *op,
		    struct rk_error *err);

#endif
