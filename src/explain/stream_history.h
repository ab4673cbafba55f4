/* The accesses that later work could still race with. It forgets the oldest to stay small. */
#ifndef RK_EXPLAIN_STREAM_HISTORY_H
#define RK_EXPLAIN_STREAM_HISTORY_H

#include "base/map.h"
#include "explain/stream_access.h"
#include "trace/clock.h"

/* A zeroed one is empty. */
struct rk_stream_history {
	struct rk_clock finished; /* the work that all later events come after */
	struct rk_map by_allocation;
	size_t bytes;
	size_t sweep_at;
};

static inline bool rk_clock_covers(const struct rk_clock *clock, const struct rk_stream_work *work)
{
	return rk_clock_at(clock, work->queue) > work->id;
}

/* The oldest first. Some may have finished. Valid until the next is added. */
const struct rk_stream_accesses *rk_accesses_to(const struct rk_stream_history *history,
						uint64_t allocation);
/* Takes over its bytes, unless memory runs out. */
bool rk_remember_access(struct rk_stream_history *history, struct rk_stream_access *access);
void rk_stream_history_free(struct rk_stream_history *history);

#endif
