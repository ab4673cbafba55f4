/* How much the traces of one job may take of their disk. Its processes can share one. */
#ifndef RK_TRACE_QUOTA_H
#define RK_TRACE_QUOTA_H

#include "base/error.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct rk_quota {
	uint64_t limit;
	bool is_default;
	uint64_t reserve; /* what stays free on the disk, whoever fills it */
	atomic_uint_least64_t used;
};

/* For the disk of this file. A limit of 0 stands for half of what is free there now. */
void rk_quota_set(struct rk_quota *quota, uint64_t limit, const char *path);
/* RK_EFULL if that file, which has `size` bytes, may not get `more`. */
int rk_quota_check(const struct rk_quota *quota, int fd, uint64_t size, uint64_t more,
		   struct rk_error *err);

#endif
