/*
 * Where marks go. The recorder has one set of these functions (record/ops.c), and librekern.so has
 * another, for a process that records itself (solo.c).
 */
#ifndef RK_API_SINK_H
#define RK_API_SINK_H

#include "device/driver.h"
#include "rekern.h"
#include "trace/writer.h"

/* These need no lock. */

enum rekern_state rk_sink_state(void);
void rk_sink_iteration(uint64_t number);
void rk_sink_output(const char *line);
void rk_sink_interpreter(const char *path);
/* Takes the lock. False, and no lock, when nothing is being recorded. */
bool rk_sink_enter(void);

/* The rest need it. */

void rk_sink_leave(void);
/* Changes whenever the process gets another trace. */
unsigned rk_sink_epoch(void);
/* `op` is a name, or NULL for an event that is no step. */
bool rk_sink_wants(const char *op);
/* NULL when nothing may be written now. */
struct rk_writer *rk_sink_writer(void);
/* It has its step number, time, thread and iteration. On a GPU its device is the current one. */
struct rk_event rk_sink_event(enum rk_event_kind kind, const char *name, bool is_on_gpu);
/* Uses up a step number. `event` is NULL if that step was not written. */
void rk_sink_op_begun(const struct rk_event *event);
/* For each op that was begun with an event that is no gap. */
void rk_sink_op_ended(const struct rk_event *event);
void rk_sink_count_gap(const char *reason);

/* What takes the place of an op's event and ending, at --level timing. */
struct rk_op_timer {
	/* False when the op is not kept. It comes before rk_sink_op_begun. */
	bool (*begin)(struct rk_span *span, const char *name, bool is_on_gpu);
	void (*end)(struct rk_span *span);
};

/* NULL at other levels. */
const struct rk_op_timer *rk_sink_timer(void);

int rk_sink_driver(const struct rk_driver **driver, struct rk_error *err);
/* After this it is safe to wait for the device. The lock may have been let go meanwhile. */
int rk_sink_await(CUdevice device, struct rk_error *err);
/* The trace from which random draws are taken, or NULL. */
struct rk_trace *rk_sink_reference(void);

#endif
