/* Runs one recorded step on the device, and decides what that showed. */
#ifndef RK_ENGINE_JUDGE_H
#define RK_ENGINE_JUDGE_H

#include "engine/op_trial.h"
#include "engine/replay.h"
#include "engine/stopwatch.h"
#include "engine/worker.h"

struct rk_court {
	const struct rk_replay_options *options;
	struct rk_verdict *verdict;
	struct rk_worker worker;
	struct rk_map diverged_kernels;
	struct rk_python *python;
	struct rk_stopwatch stopwatch;
};

struct rk_trial {
	struct rk_run run;
	struct rk_outputs outputs;
	struct rk_comparison comparison;
	enum rk_code_choice choice;
};

/* Enters its finding in the verdict. `trial` is the run that counted; the caller frees it. */
int rk_judge_step(struct rk_trial *trial, struct rk_court *court, const struct rk_event *event,
		  struct rk_error *err);
void rk_trial_free(struct rk_trial *trial);
/* The same for an op. One that was not run itself, and is no gap, has run with no outputs. */
int rk_judge_op(struct rk_op_trial *trial, struct rk_court *court, const struct rk_event *event,
		struct rk_error *err);

#endif
