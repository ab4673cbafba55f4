/* File and socket I/O that retries short transfers and interruptions. */
#ifndef RK_BASE_IO_H
#define RK_BASE_IO_H

#include "base/buf.h"
#include "base/text.h"

#include <stdint.h>
#include <stdio.h>
#include <time.h>

/* These return false with errno set. At an early end of file errno is 0. */
bool rk_write_all(int fd, const void *data, size_t size);
bool rk_read_at(int fd, void *data, size_t size, uint64_t offset);

/*
 * Whether `ulimit -f` allows a file of this size; if not, errno says so. A write past it would
 * raise a signal, and kill a program that is being recorded.
 */
bool rk_may_grow_to(uint64_t size);

/* Appends the whole file to `out`. A pipe or a device may never end, and so may give 1 GiB. */
int rk_read_file(struct rk_buf *out, const char *path, struct rk_error *err);
int rk_read_small_file(struct rk_buf *out, const char *path, uint64_t most, struct rk_error *err);

/* A name beside it that is this process's own. */
struct rk_path rk_draft_of(const char *path);

/* A file that takes the place of an older one only when it is whole. */
struct rk_output {
	FILE *file;
	const char *name;
	struct rk_path target; /* empty for a pipe or a device, which is written as it is */
	struct rk_path draft;
};

int rk_output_open(struct rk_output *output, const char *path, struct rk_error *err);
/* With a negative `rc` it only removes what was written, and returns that. */
int rk_output_close(struct rk_output *output, int rc, struct rk_error *err);
/* Both of those. */
int rk_replace_file(const char *path, const char *text, struct rk_error *err);

/* A descriptor of a new file in $TMPDIR that has no name, and so is gone once it is closed. */
int rk_scratch_file(struct rk_error *err);

/* Seconds on a clock that never goes back. */
double rk_now(void);
/* With CLOCK_REALTIME, those since 1970. */
uint64_t rk_nanoseconds(clockid_t clock);

#endif
