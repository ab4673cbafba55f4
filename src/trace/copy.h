/* Copies from one trace into another. */
#ifndef RK_TRACE_COPY_H
#define RK_TRACE_COPY_H

#include "trace/writer.h"

/* Starts a trace with the source's facts, which then say that it has only these steps. */
int rk_start_copy(struct rk_writer **out, const char *path, struct rk_trace *source,
		  uint64_t first_step, uint64_t end_step, struct rk_error *err);
int rk_copy_blob(struct rk_writer *writer, struct rk_trace *source, struct rk_blob blob,
		 struct rk_error *err);
/* Those whose contents the source has. */
int rk_copy_tensors(struct rk_writer *writer, struct rk_trace *source,
		    const struct rk_tensors *tensors, bool is_summary, struct rk_error *err);

/* All that an event needs before it is written: its device, its code and its inputs. */
int rk_copy_inputs(struct rk_writer *writer, struct rk_trace *source, const struct rk_event *event,
		   struct rk_error *err);
/* The same for its ending. */
int rk_copy_outputs(struct rk_writer *writer, struct rk_trace *source, const struct rk_event *event,
		    struct rk_error *err);
/* After those two. It writes the event, which then has its new id, its ending and its noise. */
int rk_copy_event(struct rk_writer *writer, struct rk_trace *source, struct rk_event *event,
		  struct rk_error *err);
int rk_copy_journal(struct rk_writer *writer, struct rk_trace *source, struct rk_error *err);

/*
 * Starts a trace at `path` with the last `count` steps that the source has before `end_step`, and
 * with what lies between them. It is not sealed.
 */
int rk_copy_last_steps(struct rk_writer **out, const char *path, struct rk_trace *source,
		       uint64_t count, uint64_t end_step, struct rk_error *err);

#endif
