/* What the files of `rekern show` share. */
#ifndef RK_CLI_SHOW_H
#define RK_CLI_SHOW_H

#include "cli/cli.h"
#include "speed/timeline.h"

/* One step that is being shown. */
struct rk_showing {
	json_t *json; /* to be filled; NULL for text */
	struct rk_trace *trace;
	bool reads_all;
	uint64_t stride; /* one chunk in so many is read */
	struct rk_error *err;
};

/* show_step.c */

int rk_show_step(struct rk_showing *showing, uint64_t number);
/* Sets the stride, for a step with so many elements. */
void rk_choose_stride(struct rk_showing *showing, uint64_t elements);
/* " in a sample" for data of this size, or nothing. */
const char *rk_sample_words(const struct rk_showing *showing, uint64_t size);

/* show_op.c */

void rk_print_op_row(const struct rk_event *op);
int rk_show_op(struct rk_showing *showing, const struct rk_event *op);

/* show_journal.c */

void rk_print_journal(const struct rk_journal *journal, bool all);
void rk_add_journal(json_t *json, const struct rk_journal *journal);

/* show_timing.c */

const char *rk_activity_kind_name(enum rk_activity_kind kind);
void rk_print_activity(const struct rk_activity *activity);
json_t *rk_activity_json(const struct rk_activity *activity);

/* show.c */

/* Without control codes. */
void rk_print_safely(const char *text);
/* What went wrong in an event; empty when nothing did. */
struct rk_line rk_trouble_in(const struct rk_event *event);

#endif
