/* What the two files of `rekern show` share. */
#ifndef RK_CLI_SHOW_H
#define RK_CLI_SHOW_H

#include "cli/cli.h"

/* Prints text, or fills `json` when that is given. */
int rk_show_step(json_t *json, struct rk_trace *trace, uint64_t number, struct rk_error *err);

/* What went wrong in an event; empty when nothing did. */
struct rk_line rk_trouble_in(const struct rk_event *event);

#endif
