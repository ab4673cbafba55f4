/*
 * A trace holds no variables but an allow-list. A secret can still get into the command, a path or
 * the output. There it is replaced with the name of its variable, as in ${HF_TOKEN}.
 */
#ifndef RK_JOB_SECRETS_H
#define RK_JOB_SECRETS_H

#include "base/buf.h"
#include "trace/event.h"

struct rk_secrets {
	struct rk_facts found; /* the longest value first */
	struct rk_arena arena;
	struct rk_buf scratch[2];
};

/* Looks through this process's environment, and a command. False when out of memory. */
bool rk_find_secrets(struct rk_secrets *secrets, char **command);
/* Valid until the next call. Empty when out of memory. */
const char *rk_scrub(struct rk_secrets *secrets, const char *text);
void rk_secrets_free(struct rk_secrets *secrets);

#endif
