/* A run's speed as a few rows of text. */
#ifndef RK_REPORT_PACE_CHART_H
#define RK_REPORT_PACE_CHART_H

#include "speed/pace.h"

#include <stdio.h>

/* Nothing for fewer than two beats. */
void rk_print_pace_chart(FILE *out, const struct rk_pace *pace);
/* About four digits, with no exponent for any usual speed. */
struct rk_label rk_shown_label(double value);
/* The median of what the beats [first, end) show; of a sample, when they are many. */
double rk_typical_shown(const struct rk_pace *pace, size_t first, size_t end);

#endif
