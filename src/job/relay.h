/*
 * Passes the program's output on, and keeps each line with its time. Where the output goes to a
 * terminal, the program gets a terminal too, so that it prints as it would without rekern.
 */
#ifndef RK_JOB_RELAY_H
#define RK_JOB_RELAY_H

#include "job/secrets.h"
#include "record/session.h"
#include "trace/journal.h"

#include <termios.h>

struct rk_channel {
	int source; /* -1 once it has ended */
	int sink;   /* the program's end; -1 once that has it */
	int target; /* -1 for nowhere */
	struct rk_buf line;
	uint64_t time;
	bool is_terminal;
	struct termios mode;	  /* of the program's terminal, when it was last looked at */
	struct termios real_mode; /* of the target, to be restored */
	bool has_set_mode;
};

struct rk_relay {
	struct rk_channel channels[2];
	size_t count; /* 1 when both outputs go to one place, which keeps their order */
	struct rk_session *session;
	struct rk_secrets *secrets;
	struct rk_journal *journal;
	uint64_t lines;
	uint64_t kept_bytes;
	bool is_full;	 /* later lines are only passed on */
	int write_error; /* an errno other than EPIPE, from passing output on */
};

/* `targets` take the program's stdout and stderr. Close the relay even after an error. */
int rk_relay_open(struct rk_relay *relay, const int targets[2], struct rk_error *err);
/* For when the program has its own copies. */
void rk_relay_close_sinks(struct rk_relay *relay);
/* Returns after `seconds`, after some output, or when `other` can be read. False if none came. */
bool rk_relay_pump(struct rk_relay *relay, int other, double seconds);
/* Takes what is still on its way. A child passes on what later processes print. */
void rk_relay_close(struct rk_relay *relay);

#endif
