/* A study of speed, for people or for programs. */
#ifndef RK_REPORT_SPEED_H
#define RK_REPORT_SPEED_H

#include "report/document.h"
#include "report/pace.h"
#include "speed/study.h"

const char *rk_speed_verdict_name(enum rk_speed_verdict verdict);
/* A new string that is safe for a terminal, or NULL. */
char *rk_speed_text(const struct rk_study *study);
/* NULL when out of memory. */
json_t *rk_speed_json(const struct rk_study *study);
/* As an issue's text, or as a page with plots. */
int rk_write_speed_report(struct rk_buf *out, const struct rk_study *study,
			  const struct rk_markup *markup, struct rk_privacy *privacy,
			  struct rk_error *err);

#endif
