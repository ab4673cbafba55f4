#include "base/ranges.h"

/* The index of the first range that ends after `address`. */
static size_t first_ending_after(const struct rk_ranges *ranges, uint64_t address)
{
	size_t low = 0;
	size_t high = ranges->sorted.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;
		const struct rk_range *range = &ranges->sorted.items[middle];

		if (range->start + range->size > address)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

bool rk_ranges_add(struct rk_ranges *ranges, struct rk_range range)
{
	size_t at = first_ending_after(ranges, range.start);
	size_t later = ranges->sorted.count - at;

	if (!rk_vec_push(&ranges->sorted, range))
		return false;
	memmove(&ranges->sorted.items[at + 1], &ranges->sorted.items[at], later * sizeof range);
	ranges->sorted.items[at] = range;
	return true;
}

void rk_ranges_remove(struct rk_ranges *ranges, uint64_t start)
{
	size_t at = first_ending_after(ranges, start);

	if (at < ranges->sorted.count && ranges->sorted.items[at].start == start)
		rk_vec_remove(&ranges->sorted, at);
}

void rk_ranges_free(struct rk_ranges *ranges)
{
	rk_vec_free(&ranges->sorted);
}

const struct rk_range *rk_ranges_overlap(const struct rk_ranges *ranges, uint64_t start,
					 uint64_t size)
{
	size_t at = first_ending_after(ranges, start);
	const struct rk_range *range;

	if (at == ranges->sorted.count)
		return NULL;
	range = &ranges->sorted.items[at];
	return range->start <= start || range->start - start < size ? range : NULL;
}

void *rk_ranges_owner(const struct rk_ranges *ranges, uint64_t address)
{
	const struct rk_range *range = rk_ranges_overlap(ranges, address, 1);

	return range ? range->owner : NULL;
}

void *rk_ranges_pointee(const struct rk_ranges *ranges, uint64_t address)
{
	void *owner = rk_ranges_owner(ranges, address);

	return owner ? owner : rk_ranges_owner(ranges, address - 1);
}
