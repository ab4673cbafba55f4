/* What asynchronous copies do to an mbarrier. */
#ifndef RK_EXEC_MBARRIER_H
#define RK_EXEC_MBARRIER_H

#include "cpu/exec/form.h"

/* What one operation takes from the barrier's counts. */
struct rk_arrival {
	uint32_t arrivals;
	uint32_t dropped; /* from all later phases too */
	int64_t bytes;	  /* negative when more are expected */
};

/* `address` is in the op's space. False after a fault. */
bool rk_mbarrier_signal(struct rk_warp *warp, const struct rk_op *op, unsigned lane,
			uint64_t address, struct rk_arrival arrival);

#endif
