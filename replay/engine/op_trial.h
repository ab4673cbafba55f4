/* Runs a recorded op again, and holds its outputs against those of the trace. */
#ifndef RK_ENGINE_OP_TRIAL_H
#define RK_ENGINE_OP_TRIAL_H

#include "compare/pairs.h"
#include "engine/python.h"

struct rk_op_trial {
	struct rk_op_run run;
	struct rk_pairs pairs;
	bool needs_contiguous; /* it agrees only with such inputs. Abroad, that run is kept */
};

/* Free the trial even after an error. */
int rk_try_op(struct rk_op_trial *trial, struct rk_python *python, struct rk_recorded_op op,
	      const struct rk_op_rules *rules, struct rk_error *err);
void rk_op_trial_free(struct rk_op_trial *trial);

/* Whether a Python could be asked to run it, if the user allows that. */
bool rk_is_runnable(const struct rk_event *op);
/* Whether the steps within it can stand for it. */
bool rk_is_made_of_steps(struct rk_recorded_op op);
/* Whether it is in another release of PyTorch, or on another kind of device, than was recorded. */
bool rk_is_abroad(const struct rk_python *python, struct rk_recorded_op op);

/* op_referee.c */

/* Rules again on the pairs that the quick rule found wrong. Both come from this op's inputs. */
int rk_hear_op_referee(struct rk_pairs *pairs, struct rk_python *python, struct rk_recorded_op op,
		       bool may_use_tf32, struct rk_error *err);

#endif
