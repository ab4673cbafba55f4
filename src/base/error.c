#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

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
