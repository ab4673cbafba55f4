/* Finds processes that use the driver without the recorder, which cannot report that themselves. */
#ifndef RK_JOB_BYPASS_H
#define RK_JOB_BYPASS_H

#include "device/target.h"
#include "record/session.h"

#include <sys/types.h>

struct rk_lookout {
	struct rk_path driver;
	struct rk_path recorder;
	const struct rk_session *session; /* its members need no look */
};

/* Looks at a process and its descendants. Leaves `finding` alone when all is well. */
void rk_look_for_bypass(struct rk_error *finding, const struct rk_lookout *lookout, pid_t pid);

#endif
