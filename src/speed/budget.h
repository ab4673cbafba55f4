/* Where the time of an iteration goes, on average over a stretch of a run. */
#ifndef RK_SPEED_BUDGET_H
#define RK_SPEED_BUDGET_H

#include "speed/drift.h"
#include "speed/iterations.h"

/* Neighbouring iterations are alike, so intervals come from the means of so many stretches. */
#define RK_BATCHES 20

/* A timeline that is ready for budgets. */
struct rk_timed_run {
	struct rk_timeline timeline;
	struct rk_iterations iterations;
	double *shares;		  /* from rk_deal_time */
	bool counts_instructions; /* so the host's times have nothing to do with the device's */
};

enum rk_part_kind {
	RK_PART_KERNEL,
	RK_PART_GRAPH,
	RK_PART_COPY,
	RK_PART_OP,
	RK_PART_WAITING, /* the host is blocked, and none of its work runs */
	RK_PART_LOADING,
	RK_PART_HOST,
};

struct rk_mean {
	double value;
	double variance; /* of that mean */
	unsigned batches;
};

/* All is per iteration. */
struct rk_part {
	enum rk_part_kind kind;
	const char *name;
	struct rk_mean seconds; /* its share; those of all parts add up */
	double own_seconds;	/* as if nothing ran beside it */
	double launches;
	double work;
	uint64_t shapes; /* a hash of the set of them */
	double batches[RK_BATCHES];
};

/* A zeroed one is empty. */
struct rk_budget {
	size_t iterations;
	struct rk_mean seconds;
	RK_VEC(struct rk_part) parts; /* the largest first */
	double blocked;		      /* the seconds for which threads wait, added up */
};

/* For the iterations [first, end), which are not none. False when out of memory. */
bool rk_draw_budget(struct rk_budget *budget, const struct rk_timed_run *run, size_t first,
		    size_t end);
/* Both for the iterations [first, end). */
double rk_seconds_of(const struct rk_timed_run *run, size_t first, size_t end);
double rk_blocked_seconds(const struct rk_timed_run *run, size_t first, size_t end,
			  uint32_t thread);

static inline bool rk_is_work(const struct rk_part *part)
{
	return part->kind <= RK_PART_OP;
}

/* The parts of one kind, added up. Its seconds have no variance. */
struct rk_part rk_total_of(const struct rk_budget *budget, enum rk_part_kind kind);
double rk_busy_seconds(const struct rk_budget *budget);

/* With one batch, an interval is infinite. */
struct rk_estimate rk_estimate_mean(struct rk_mean mean);
struct rk_estimate rk_estimate_growth(struct rk_mean from, struct rk_mean to);

#endif
