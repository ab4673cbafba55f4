#include "trace/clock.h"

#include "base/util.h"

static bool widen(struct rk_clock *clock, size_t count)
{
	while (clock->ticks.count < count)
		if (!rk_vec_push(&clock->ticks, 0))
			return false;
	return true;
}

bool rk_clock_advance(struct rk_clock *clock, size_t queue, uint64_t tick)
{
	if (!widen(clock, queue + 1))
		return false;
	clock->ticks.items[queue] = RK_MAX(clock->ticks.items[queue], tick);
	return true;
}

bool rk_clock_join(struct rk_clock *clock, const struct rk_clock *other)
{
	if (!widen(clock, other->ticks.count))
		return false;
	for (size_t i = 0; i < other->ticks.count; i++)
		clock->ticks.items[i] = RK_MAX(clock->ticks.items[i], other->ticks.items[i]);
	return true;
}

bool rk_clock_is_ahead(const struct rk_clock *clock, const struct rk_clock *other)
{
	for (size_t i = 0; i < clock->ticks.count; i++)
		if (clock->ticks.items[i] > rk_clock_at(other, i))
			return true;
	return false;
}

void rk_clock_free(struct rk_clock *clock)
{
	rk_vec_free(&clock->ticks);
}
