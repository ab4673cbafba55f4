/* A step of a trace, in the form that rekern.h gives it. */
#ifndef RK_API_STEPS_H
#define RK_API_STEPS_H

#include "rekern.h"
#include "trace/reader.h"

struct rk_public_step {
	struct rekern_step public;
	/*
	 * A step may come from the recorder of another release, so this stays in second place. It
	 * returns NULL, or a message.
	 */
	const char *(*read)(void *to, const struct rekern_step *step,
			    const struct rekern_tensor *tensor);
	struct rk_trace *trace;
	struct rk_event event;
	const struct rk_device_info *device;
};

/* Takes the event over, even after an error. The trace must outlive the step. */
int rk_publish_step(struct rk_public_step **out, struct rk_trace *trace, struct rk_event *event,
		    struct rk_error *err);
void rk_public_step_free(struct rk_public_step *step);
/* What a step's `read` is at first. */
const char *rk_read_public(void *to, const struct rekern_step *public,
			   const struct rekern_tensor *tensor);
size_t rk_public_size(const struct rekern_tensor *tensor);

#endif
