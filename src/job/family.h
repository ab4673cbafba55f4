/* A process and its descendants, as /proc has them now. */
#ifndef RK_JOB_FAMILY_H
#define RK_JOB_FAMILY_H

#include "base/vec.h"

#include <sys/types.h>

struct rk_family {
	RK_VEC(pid_t) list; /* parents before their children */
};

/* Adds those that are not in the list yet, as far as memory lasts. */
void rk_list_family(struct rk_family *family, pid_t pid);

#endif
