/* What the user is told while a job runs: how large its traces will be, and when they end early. */
#ifndef RK_JOB_NEWS_H
#define RK_JOB_NEWS_H

#include "base/error.h"

#include <stdbool.h>
#include <stdint.h>

/* How far a job has come. In a goal, 0 stands for no limit. */
struct rk_growth {
	double seconds;
	uint64_t steps;
	uint64_t bytes;
};

/* A zeroed one has told nothing. */
struct rk_news {
	struct rk_growth
		first; /* after the first step, which stores the data that is there anyway */
	bool has_projected;
	bool has_told_nan;
	bool has_told_failure;
};

struct rk_job;

/* Says what size the growth from `first` to `now` leads to. False while it is too early. */
bool rk_project_size(struct rk_error *text, struct rk_growth first, struct rk_growth now,
		     struct rk_growth goal);
/* `seconds` count from the job's start. */
void rk_tell_news(struct rk_job *job, double seconds);
/* The gap that ends a trace whose recorder has given up. */
struct rk_error rk_why_it_ended(const struct rk_job *job);

#endif
