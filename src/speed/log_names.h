/* What the name and the unit of a number in a log say about it. */
#ifndef RK_SPEED_LOG_NAMES_H
#define RK_SPEED_LOG_NAMES_H

#include "base/text.h"

#include <stddef.h>

enum rk_quantity {
	RK_QUANTITY_UNKNOWN,
	RK_QUANTITY_SCORE, /* a loss or the like, which is never a speed */
	RK_QUANTITY_COUNTER,
	RK_QUANTITY_STAMP, /* seconds since midnight */
	RK_QUANTITY_CLOCK, /* seconds since any start */
	RK_QUANTITY_TIME,  /* of a step */
	RK_QUANTITY_RATE,
};

struct rk_meaning {
	enum rk_quantity quantity;
	struct rk_label unit; /* as it is shown */
	double scale;	      /* the seconds in that unit; 1 when it is none of time */
	bool is_minor;	      /* of a validation, of a part of a step, or an average */
};

struct rk_meaning rk_meaning_of(const char *name);
/* Whether it speaks of a validation or a test. */
bool rk_names_aside(const char *text);
/* Whether it speaks of the time that is left. */
bool rk_names_forecast(const char *text);

/* The length of the unit of time or rate that starts here, as in "ms", "s/it" or "img/s"; or 0. */
size_t rk_unit_length(const char *text);

#endif
