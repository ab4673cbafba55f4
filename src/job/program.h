/* Starts the user's program and waits for it. Signals that would end rekern go to it instead. */
#ifndef RK_JOB_PROGRAM_H
#define RK_JOB_PROGRAM_H

#include "job/relay.h"

#include <signal.h>

/* It starts zeroed, but for the first two. */
struct rk_user_program {
	struct rk_relay relay; /* takes its output, if it is open */
	bool stdout_to_stderr;
	pid_t pid;
	sigset_t handled;
	sigset_t blocked_before;
	int signals; /* readable when one has come */
	bool interrupted;
	bool ended;
	struct rk_stop stop; /* once it has ended */
};

/* From here on, rekern's own process holds those signals back. */
int rk_start_program(struct rk_user_program *program, char **argv, struct rk_error *err);
/* Waits for up to `seconds`, and returns whether it has ended. */
bool rk_await_program(struct rk_user_program *program, double seconds);
/* Lets signals end rekern again. */
void rk_release_signals(struct rk_user_program *program);
/* As a shell would report it. */
int rk_program_status(const struct rk_user_program *program);

#endif
