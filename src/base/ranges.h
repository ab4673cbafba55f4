/* Address ranges that do not overlap, each with an owner. A zeroed set is empty. */
#ifndef RK_BASE_RANGES_H
#define RK_BASE_RANGES_H

#include "base/vec.h"

#include <stdint.h>

struct rk_range {
	uint64_t start;
	uint64_t size;
	void *owner;
};

struct rk_ranges {
	RK_VEC(struct rk_range) sorted;
};

/* The range must not overlap another. False when out of memory. */
bool rk_ranges_add(struct rk_ranges *ranges, struct rk_range range);
/* Removes the range that starts at `start`, if there is one. */
void rk_ranges_remove(struct rk_ranges *ranges, uint64_t start);
void rk_ranges_free(struct rk_ranges *ranges);

/* The lowest range that overlaps [start, start + size), or NULL. Valid until the set changes. */
const struct rk_range *rk_ranges_overlap(const struct rk_ranges *ranges, uint64_t start,
					 uint64_t size);

/* The owner of the range that holds `address`, or NULL. */
void *rk_ranges_owner(const struct rk_ranges *ranges, uint64_t address);

/* The same, but an address just past the end of a range counts too, as an end pointer does. */
void *rk_ranges_pointee(const struct rk_ranges *ranges, uint64_t address);

#endif
