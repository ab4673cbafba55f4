#include "base/error.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>

static _Atomic bool has_run_out;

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

int rk_memory_status(struct rk_error *err)
{
	return has_run_out ? rk_no_memory(err) : 0;
}
