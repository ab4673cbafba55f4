/* Chrome's trace event format, which Perfetto reads. */
#ifndef RK_CLI_EXPORT_TIMING_H
#define RK_CLI_EXPORT_TIMING_H

#include "trace/reader.h"

int rk_export_timing(const char *path, struct rk_trace *trace, struct rk_error *err);

#endif
