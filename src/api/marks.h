/* What stands behind the marking functions of rekern.h. */
#ifndef RK_API_MARKS_H
#define RK_API_MARKS_H

#include "api/sink.h"

/*
 * The recorder exports its table under this name, and librekern.so then uses that in place of its
 * own. The two may be of different releases, so the table holds only public types. More functions
 * would go into a second one.
 */
#define RK_RECORDER_MARKS "rekernMarks1"

struct rk_marks {
	__typeof__(rekern_state) *state;
	__typeof__(rekern_begin) *begin;
	__typeof__(rekern_end) *end;
	__typeof__(rekern_fail) *fail;
	__typeof__(rekern_abandon) *abandon;
	__typeof__(rekern_iteration) *iteration;
	__typeof__(rekern_note) *note;
	__typeof__(rekern_setting) *setting;
	__typeof__(rekern_output) *output;
	__typeof__(rekern_gap) *gap;
	__typeof__(rekern_interpreter) *interpreter;
	__typeof__(rekern_recall) *recall;
	__typeof__(rekern_draws_alike) *draws_alike;
};

extern const struct rk_marks rk_own_marks;

/* Whether this thread is in an op that stands for all the work within it. */
bool rk_is_in_operator(void);
/* The span of the op that this thread is in, if that is being timed. */
const struct rk_span *rk_timed_op(void);
/* Gives an event the parent and the place of the op that this thread is in, if any. */
void rk_place_event(struct rk_event *event);

#endif
