/* What the files of `rekern show` share. */
#ifndef RK_CLI_SHOW_H
#define RK_CLI_SHOW_H

#include "cli/cli.h"
#include "speed/timeline.h"

/* Prints text, or fills `json` when that is given. */
int rk_show_step(json_t *json, struct rk_trace *trace, uint64_t number, struct rk_error *err);

/* show_op.c */

void rk_print_op_row(const struct rk_event *op);
int rk_show_op(json_t *json, struct rk_trace *trace, const struct rk_event *op,
	       struct rk_error *err);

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
