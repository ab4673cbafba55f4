/* A vector clock: how far each of some queues is known to have come. A zeroed one is empty. */
#ifndef RK_TRACE_CLOCK_H
#define RK_TRACE_CLOCK_H

#include "base/vec.h"

#include <stdint.h>

struct rk_clock {
	RK_VEC(uint64_t) ticks;
};

static inline uint64_t rk_clock_at(const struct rk_clock *clock, size_t queue)
{
	return queue < clock->ticks.count ? clock->ticks.items[queue] : 0;
}

/* These two never put a clock back. False when out of memory. */
bool rk_clock_advance(struct rk_clock *clock, size_t queue, uint64_t tick);
bool rk_clock_join(struct rk_clock *clock, const struct rk_clock *other);

/* Whether it is further than `other` in any queue. */
bool rk_clock_is_ahead(const struct rk_clock *clock, const struct rk_clock *other);
void rk_clock_free(struct rk_clock *clock);

#endif
