/* Times the kernels of a replay. doc/replaying.md says which launches are timed, and how. */
#ifndef RK_ENGINE_STOPWATCH_H
#define RK_ENGINE_STOPWATCH_H

#include "compare/verdict.h"

/* For the steps of one trace. A zeroed one is ready. */
struct rk_stopwatch {
	struct rk_map series; /* of like launches, by kernel and shape */
	struct rk_arena arena;
};

/* Counts a step that has no time. It does nothing in a replay that takes none. */
void rk_enter_untimed(struct rk_verdict *verdict, const char *name);
void rk_stopwatch_free(struct rk_stopwatch *stopwatch);

#endif
