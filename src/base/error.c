#include "base/error.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

static _Atomic bool has_run_out;
static _Atomic int read_error;

void rk_error_set(struct rk_error *err, const char *format, ...)
{
	struct rk_error next;
	va_list args;

	if (!err)
		return;
	va_start(args, format);
	vsnprintf(next.message, sizeof next.message, format, args);
	va_end(args);
	*err = next;
}

void rk_note_no_memory(void)
{
	has_run_out = true;
}

void rk_note_failed_read(int error)
{
	read_error = error;
}

int rk_hidden_failure(struct rk_error *err)
{
	if (read_error)
		return rk_fail(err, RK_EIO,
			       "cannot read a part of a trace: %s. Copy it to another disk",
			       strerror(read_error));
	return has_run_out ? rk_no_memory(err) : 0;
}
