/* The times of a replay. Both forms leave out a verdict that has none. */
#ifndef RK_REPORT_TIMES_H
#define RK_REPORT_TIMES_H

#include "report/report.h"

void rk_print_times(FILE *out, const struct rk_verdict *verdict);
/* null without times, and NULL when out of memory. */
json_t *rk_json_times(const struct rk_verdict *verdict);

#endif
