/* `rekern verify --recover`. */
#ifndef RK_CLI_RECOVER_H
#define RK_CLI_RECOVER_H

#include "cli/cli.h"

int rk_recover_traces(const struct rk_args *args, struct rk_error *err);

#endif
