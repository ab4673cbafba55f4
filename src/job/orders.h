/* Tells a job's processes what a reference did: the seeds that it drew, and where it ended. */
#ifndef RK_JOB_ORDERS_H
#define RK_JOB_ORDERS_H

#include "record/session.h"
#include "trace/set.h"

int rk_write_seed_table(const char *path, const struct rk_set *reference, bool with_clocks,
			struct rk_error *err);
int rk_set_goals(struct rk_session *session, const struct rk_set *reference, struct rk_error *err);

#endif
