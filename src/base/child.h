/* Child processes: helpers that talk over a socket and die with their parent, and commands. */
#ifndef RK_BASE_CHILD_H
#define RK_BASE_CHILD_H

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

/* Exit statuses, as a shell gives them. The signal's number is added to the second. */
#define RK_STATUS_CANNOT_RUN 127
#define RK_STATUS_SIGNALED 128

/* A zeroed one is not running. */
struct rk_child {
	pid_t pid;
	int socket;
};

/* Runs `body` in a new process. The caller must have no other threads. */
int rk_child_start(struct rk_child *child, void (*body)(int socket, void *data), void *data,
		   struct rk_error *err);
/* Kills it if it still runs, and returns its status as waitpid gives it. */
int rk_child_stop(struct rk_child *child);

/*
 * Before an exec: gives this process no input, these two outputs, and a group of its own, by which
 * all that it starts can be killed.
 */
bool rk_detach(int output, int errors);

bool rk_send(int socket, const void *data, size_t size);
/* RK_ETIMEOUT when nothing comes in `seconds`, unless that is 0. RK_EIO when the peer is gone. */
int rk_receive(int socket, void *data, size_t size, double seconds);

#endif
