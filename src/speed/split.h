/* Splits the difference between two budgets among their parts. */
#ifndef RK_SPEED_SPLIT_H
#define RK_SPEED_SPLIT_H

#include "base/text.h"
#include "speed/budget.h"

/* Why a part takes another time. */
enum rk_reason {
	RK_SAME_WORK,
	RK_MORE_WORK,
	RK_MORE_AND_SLOWER, /* more work, which does not account for it all */
	RK_LESS_WORK,
	RK_OTHER_SHAPES,
	RK_ONLY_AFTER,
	RK_ONLY_BEFORE,
	RK_NO_WORK, /* waiting, or the host */
};

/* A part that one budget lacks has zeros there. */
struct rk_shift {
	struct rk_part before;
	struct rk_part after;
	struct rk_estimate lost; /* seconds per iteration */
	enum rk_reason reason;
};

/* A zeroed one is empty. */
struct rk_split {
	struct rk_estimate lost;
	RK_VEC(struct rk_shift) shifts; /* those that lose the most first */
};

/* False when out of memory. */
bool rk_split_difference(struct rk_split *split, const struct rk_budget *before,
			 const struct rk_budget *after);
/* Whether it has surely lost time, and enough of an iteration to be named. */
bool rk_is_culprit(const struct rk_shift *shift, const struct rk_budget *before);
/* "more-work" and the like. */
const char *rk_reason_name(enum rk_reason reason);
/* "more work: 3 times the launches" */
struct rk_line rk_reason_line(const struct rk_shift *shift);

#endif
