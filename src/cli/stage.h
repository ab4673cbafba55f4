/*
 * Sets up the environment in which a program finds our libraries instead of NVIDIA's. They go on
 * both LD_PRELOAD and LD_LIBRARY_PATH, since each alone misses some ways of opening the driver.
 */
#ifndef RK_CLI_STAGE_H
#define RK_CLI_STAGE_H

#include "device/target.h"
#include "record/session.h"

/* A private folder of links. */
struct rk_stage {
	char folder[PATH_MAX / 2];
	struct rk_session *session; /* when recording */
};

/* Changes this process's environment. Close the stage even after an error. */
int rk_stage_open(struct rk_stage *stage, const struct rk_target *target, bool recording,
		  struct rk_error *err);
void rk_stage_close(struct rk_stage *stage);

#endif
