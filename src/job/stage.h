/*
 * Sets up the environment in which a program finds our libraries instead of NVIDIA's. They go on
 * both LD_PRELOAD and LD_LIBRARY_PATH, since each alone misses some ways of opening the driver.
 */
#ifndef RK_JOB_STAGE_H
#define RK_JOB_STAGE_H

#include "device/target.h"
#include "record/session.h"

#define RK_STAGE_VARIABLES 8

/* A private folder of links. */
struct rk_stage {
	char folder[PATH_MAX / 2];	 /* empty when the program needs none */
	struct rk_session *session;	 /* when recording */
	char *saved[RK_STAGE_VARIABLES]; /* the values that entering replaced */
};

/* Close the stage even after an error. */
int rk_stage_open(struct rk_stage *stage, const struct rk_target *target, bool recording,
		  struct rk_error *err);
struct rk_path rk_stage_path(const struct rk_stage *stage, const char *name);
/* Changes this process's environment, for starting the program. Leave even after an error. */
int rk_stage_enter(struct rk_stage *stage, const struct rk_target *target, bool relays,
		   struct rk_error *err);
void rk_stage_leave(struct rk_stage *stage);
/* Removes the folder. The session can still be read until the stage is freed. */
void rk_stage_close(struct rk_stage *stage);
void rk_stage_free(struct rk_stage *stage);

#endif
