/* Writes a replay as a trace of its own: the recorded inputs, with the outputs of this device. */
#ifndef RK_ENGINE_SAVE_H
#define RK_ENGINE_SAVE_H

#include "engine/judge.h"
#include "trace/writer.h"

/* A zeroed one saves nothing. */
struct rk_saver {
	struct rk_trace *source;
	struct rk_writer *writer;
	const char *path;
};

int rk_saver_start(struct rk_saver *saver, struct rk_trace *source, const char *path,
		   const struct rk_device_info *device, struct rk_error *err);
/* `trial` is NULL for an event that was not run. It changes the event. */
int rk_save_event(struct rk_saver *saver, struct rk_event *event, const struct rk_trial *trial,
		  struct rk_error *err);
int rk_saver_finish(struct rk_saver *saver, struct rk_error *err);

#endif
