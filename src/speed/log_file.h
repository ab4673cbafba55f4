/* Reads a log's lines from a file or a pipe, at once or as they arrive. */
#ifndef RK_SPEED_LOG_FILE_H
#define RK_SPEED_LOG_FILE_H

#include "speed/log.h"

struct rk_log_file;

/* "-" is the standard input. The log and the path must outlive it. */
int rk_log_file_open(struct rk_log_file **out, struct rk_log *log, const char *path,
		     struct rk_error *err);
/*
 * Reads what is there without waiting, also after the file was truncated or another took its name.
 * The lines are dated `arrival`, which may be 0.
 */
int rk_log_file_poll(struct rk_log_file *file, uint64_t arrival, struct rk_error *err);
/* Reads up to the end. */
int rk_log_file_read(struct rk_log_file *file, struct rk_error *err);
/* Takes a last line that has no end, and frees it. It may be NULL. */
void rk_log_file_close(struct rk_log_file *file);

#endif
