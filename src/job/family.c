#include "job/family.h"

#include "base/io.h"

#include <glob.h>
#include <stdio.h>

void rk_list_family(struct rk_family *family, pid_t pid)
{
	char pattern[64];
	glob_t threads;

	RK_EACH(known, &family->list)
		if (*known == pid)
			return;
	snprintf(pattern, sizeof pattern, "/proc/%d/task/*/children", pid);
	if (!rk_vec_push(&family->list, pid) || glob(pattern, GLOB_NOSORT, NULL, &threads) != 0)
		return;
	for (size_t i = 0; i < threads.gl_pathc; i++) {
		struct rk_buf children = {0};
		char *next;

		rk_read_file(&children, threads.gl_pathv[i], NULL);
		next = (char *)rk_buf_text(&children);
		for (long child; (child = strtol(next, &next, 10)) > 0;)
			rk_list_family(family, (pid_t)child);
		rk_buf_free(&children);
	}
	globfree(&threads);
}
