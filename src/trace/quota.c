#include "trace/quota.h"

#include "base/text.h"
#include "base/util.h"

#include <sys/statvfs.h>

#define MOST_RESERVE RK_GIB
#define RESERVE_SHARE 10
/* Asking a network's file system takes long, so it is asked this often while a reserve fills. */
#define LOOKS_PER_RESERVE 8

void rk_quota_set(struct rk_quota *quota, uint64_t limit, const char *path)
{
	struct statvfs disk;
	bool is_known = statvfs(path, &disk) == 0 && disk.f_blocks;
	uint64_t room = is_known ? disk.f_bavail * disk.f_frsize : UINT64_MAX;

	quota->is_default = !limit;
	quota->limit = limit ? limit : room / 2;
	quota->reserve = is_known ? RK_MIN(room / RESERVE_SHARE, MOST_RESERVE) : 0;
	quota->used = 0;
}

int rk_quota_check(const struct rk_quota *quota, int fd, uint64_t size, uint64_t more,
		   struct rk_error *err)
{
	uint64_t stride = quota->reserve / LOOKS_PER_RESERVE;
	struct statvfs disk;

	if (!rk_fits(quota->used, more, quota->limit))
		return rk_fail(err, RK_EFULL, "the trace has reached %s, which is %s",
			       rk_size_label(quota->limit).text,
			       quota->is_default ? "half of what was free on its disk"
						 : "its --max-size");
	if (stride && size / stride != (size + more) / stride && fstatvfs(fd, &disk) == 0 &&
	    disk.f_bavail * disk.f_frsize < quota->reserve)
		return rk_fail(err, RK_EFULL, "the trace's disk has only %s left",
			       rk_size_label(disk.f_bavail * disk.f_frsize).text);
	return 0;
}
