/* Turns what a job's processes have noted into journal entries that are fit to keep. */
#ifndef RK_JOB_HARVEST_H
#define RK_JOB_HARVEST_H

#include "job/secrets.h"
#include "trace/journal.h"

/* Adds to `journal`, and sorts it by time. Paths are made relative to `folder`, or to the home. */
int rk_harvest(struct rk_journal *journal, const char *path, const char *folder,
	       struct rk_secrets *secrets, bool was_stopped, struct rk_error *err);

#endif
