/* Starts the user's program and waits for it. Signals that would end rekern go to it instead. */
#ifndef RK_CLI_PROGRAM_H
#define RK_CLI_PROGRAM_H

#include "base/error.h"
#include "trace/event.h"

#include <signal.h>

struct rk_user_program {
	pid_t pid;
	sigset_t handled;
	bool interrupted;
	bool ended;
	struct rk_stop stop; /* once it has ended */
};

/* From here on, rekern's own process holds those signals back. */
int rk_start_program(struct rk_user_program *program, char **argv, struct rk_error *err);
/* Waits for up to `seconds`, and returns whether it has ended. */
bool rk_await_program(struct rk_user_program *program, double seconds);
/* As a shell would report it. */
int rk_program_status(const struct rk_user_program *program);

#endif
