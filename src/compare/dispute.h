/* The elements that failed the quick rule, while the referee is heard. */
#ifndef RK_COMPARE_DISPUTE_H
#define RK_COMPARE_DISPUTE_H

#include "compare/batch.h"

struct rk_suspect {
	struct rk_element element;
	uint64_t plain; /* its bits in the referee's plain run */
	uint64_t forward;
	double noise; /* the furthest that a rerun came from `plain` */
	bool varies;  /* in its bits, or for a float between finite, infinite and NaN */
	bool racy;
};

/* Of one step. Each region has room for a few besides. */
#define RK_MAX_SUSPECTS (4 * RK_MIB)
#define RK_FEW_SUSPECTS (64 * RK_KIB)

/* One region's part. */
struct rk_dispute {
	const struct rk_region *region;
	struct rk_allowance allowance;
	double scale; /* a float near zero may be off by as much as one of this size */
	RK_VEC(struct rk_suspect) suspects;
	uint64_t unheard;     /* more suspects than are kept; they share the fate of most */
	bool has_same_values; /* as the recording, in some order */

	/* What the reruns have shown */
	bool order_varies;
	uint64_t lowest_moved; /* ranks of the values that a new order moved */
	uint64_t highest_moved;
	bool values_vary;
	bool has_race;
};

struct rk_disputes {
	RK_VEC(struct rk_dispute) list;
};

enum rk_ruling {
	RK_MISMATCH,
	RK_WITHIN_NOISE,
	RK_UNSTABLE,
};

/* elements.c */

typedef void rk_batch_fn(void *data, struct rk_batch batch);
/* Visits, in ascending order, a region's part of each chunk that differs from the recording. */
int rk_each_batch(const struct rk_compared_step *step, const struct rk_region *region,
		  const struct rk_outputs *outputs, rk_batch_fn *visit, void *data,
		  struct rk_error *err);
/* The same for at most RK_SAMPLED_CHUNKS of those, spread evenly. */
int rk_sample_batches(const struct rk_compared_step *step, const struct rk_region *region,
		      const struct rk_outputs *outputs, rk_batch_fn *visit, void *data,
		      struct rk_error *err);

typedef void rk_element_fn(void *data, struct rk_element element);
/* Visits, in ascending order, the elements of a region whose bits differ from the recording. */
int rk_each_difference(const struct rk_compared_step *step, const struct rk_region *region,
		       const struct rk_outputs *outputs, rk_element_fn *visit, void *data,
		       struct rk_error *err);
/* Whether the region holds the recorded values in some order, as far as the quick rule can tell. */
int rk_has_same_values(bool *same, const struct rk_compared_step *step,
		       const struct rk_dispute *dispute, const struct rk_outputs *outputs,
		       struct rk_error *err);
struct rk_bound rk_quick_bound(const struct rk_dispute *dispute);
/* The automatic quick rule. Integers are close only when they are equal. */
bool rk_is_close(const struct rk_dispute *dispute, uint64_t expected, uint64_t actual);

/* referee.c */

/* A referee that fails leaves its reason in `comparison`, and what it has shown until then. */
int rk_hear_referee(struct rk_disputes *disputes, struct rk_comparison *comparison,
		    const struct rk_compared_step *step, struct rk_error *err);
enum rk_ruling rk_rule_on(const struct rk_dispute *dispute, const struct rk_suspect *suspect,
			  const struct rk_compared_step *step);
/* Whether every rerun had the same values, in more than one order. */
bool rk_is_a_bag(const struct rk_dispute *dispute);

#endif
