/* What the files of `speed` share. */
#ifndef RK_CLI_SPEED_H
#define RK_CLI_SPEED_H

#include "cli/cli.h"

/* For --log, with --field, --watch, --json and --junit. Returns the exit status. */
int rk_speed_of_log(const struct rk_args *args, struct rk_error *err);

#endif
