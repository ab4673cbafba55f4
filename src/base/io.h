/* File and socket I/O that retries short transfers and interruptions. */
#ifndef RK_BASE_IO_H
#define RK_BASE_IO_H

#include "base/buf.h"

#include <stdint.h>
#include <time.h>

/* These return false with errno set. At an early end of file errno is 0. */
bool rk_write_all(int fd, const void *data, size_t size);
bool rk_read_at(int fd, void *data, size_t size, uint64_t offset);

/* Appends the whole file to `out`. */
int rk_read_file(struct rk_buf *out, const char *path, struct rk_error *err);

/* The file has the old text or the new, whenever this is killed. */
int rk_replace_file(const char *path, const char *text, struct rk_error *err);

/* A descriptor of a new file in $TMPDIR that has no name, and so is gone once it is closed. */
int rk_scratch_file(struct rk_error *err);

/* Seconds on a clock that never goes back. */
double rk_now(void);
/* With CLOCK_REALTIME, those since 1970. */
uint64_t rk_nanoseconds(clockid_t clock);

#endif
