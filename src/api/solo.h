/* The sink of a process that records itself, with no `rekern` command around it. */
#ifndef RK_API_SOLO_H
#define RK_API_SOLO_H

#include "api/sink.h"

int rk_solo_start(const char *path, bool is_summary, struct rk_error *err);
int rk_solo_stop(struct rk_error *err);

#endif
