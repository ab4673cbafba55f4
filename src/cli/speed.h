/* What the files of `speed` share. */
#ifndef RK_CLI_SPEED_H
#define RK_CLI_SPEED_H

#include "cli/cli.h"
#include "speed/study.h"

/* Opens the one or two traces. Free the zeroed study and sets even after an error. */
int rk_study_operands(struct rk_study *study, struct rk_set sets[RK_SIDES],
		      const struct rk_args *args, struct rk_error *err);

/*
 * Prints the form that was asked for, and frees both. Either may be NULL after a lack of memory.
 * Returns the exit status.
 */
int rk_conclude_speed(enum rk_speed_verdict verdict, char *text, json_t *json,
		      const struct rk_args *args, struct rk_error *err);

/* For --log, with --field, --watch, --json and --junit. Returns the exit status. */
int rk_speed_of_log(const struct rk_args *args, struct rk_error *err);

#endif
