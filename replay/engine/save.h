/* Writes a replay as a trace of its own: the recorded inputs, with the outputs of this device. */
#ifndef RK_ENGINE_SAVE_H
#define RK_ENGINE_SAVE_H

#include "engine/judge.h"
#include "trace/writer.h"

/* It starts as {court}, and saves what the court's options ask for, if anything. */
struct rk_saver {
	struct rk_court *court;
	struct rk_trace *source;
	struct rk_writer *writer;
	bool has_divergence;
	struct rk_map ids; /* of the ops that were saved, by those in the source; both plus one */
};

/* For when the verdict has its device. */
int rk_saver_start(struct rk_saver *saver, struct rk_error *err);
/* `trial` is NULL for an event that was not run. It changes the event. */
int rk_save_event(struct rk_saver *saver, struct rk_event *event, const struct rk_trial *trial,
		  struct rk_error *err);
int rk_save_op(struct rk_saver *saver, struct rk_event *event, const struct rk_op_run *run,
	       struct rk_error *err);
int rk_saver_finish(struct rk_saver *saver, struct rk_error *err);

#endif
