/* Numbers and times of day, as logs and spreadsheets spell them. */
#ifndef RK_SPEED_LOG_NUMBERS_H
#define RK_SPEED_LOG_NUMBERS_H

#include <stdbool.h>
#include <stddef.h>

/* "1,234" has two readings, and only the rest of the log can tell. One that is wrong is NaN. */
struct rk_log_number {
	double with_point;
	double with_comma;
};

/* Each returns the length of what it has read, or 0. */

/* With `has_spaces`, a plain space may stand between thousands. */
size_t rk_scan_number(struct rk_log_number *number, const char *text, bool has_spaces);
/* H:MM:SS, with any fraction and AM or PM, in seconds since midnight. */
size_t rk_scan_time_of_day(double *seconds, const char *text);

/* Finds the first time of day, whatever date stands before it. NULL when there is none. */
const char *rk_find_time_of_day(double *seconds, size_t *length, const char *text);

#endif
