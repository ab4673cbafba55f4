/* Open addressing with linear probing. */
#include "base/map.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

static size_t home_slot(const struct rk_map *map, struct rk_hash key)
{
	return rk_mix(key.high, key.low) & (map->capacity - 1);
}

/* The slot that holds `key`, or the free one where it belongs. */
static size_t find_slot(const struct rk_map *map, struct rk_hash key)
{
	size_t i = home_slot(map, key);

	while (map->slots[i].value && !rk_hash_equal(map->slots[i].key, key))
		i = (i + 1) & (map->capacity - 1);
	return i;
}

static bool grow(struct rk_map *map)
{
	struct rk_map grown = {.capacity = map->capacity ? map->capacity * 2 : 16,
			       .count = map->count};

	grown.slots = calloc(grown.capacity, sizeof *grown.slots);
	if (!grown.slots)
		return false;
	for (size_t i = 0; i < map->capacity; i++)
		if (map->slots[i].value)
			grown.slots[find_slot(&grown, map->slots[i].key)] = map->slots[i];
	free(map->slots);
	*map = grown;
	return true;
}

uint64_t rk_map_get(const struct rk_map *map, struct rk_hash key)
{
	return map->count ? map->slots[find_slot(map, key)].value : 0;
}

bool rk_map_put(struct rk_map *map, struct rk_hash key, uint64_t value)
{
	struct rk_map_entry *slot;

	assert(value);
	if (map->count >= map->capacity / 4 * 3 && !grow(map))
		return false;
	slot = &map->slots[find_slot(map, key)];
	map->count += !slot->value;
	*slot = (struct rk_map_entry){key, value};
	return true;
}

void rk_map_remove(struct rk_map *map, struct rk_hash key)
{
	size_t mask = map->capacity - 1;
	size_t i;

	if (!rk_map_get(map, key))
		return;
	i = find_slot(map, key);
	map->slots[i].value = 0;
	map->count--;

	/* Entries that had probed past the new hole are placed again. */
	for (i = (i + 1) & mask; map->slots[i].value; i = (i + 1) & mask) {
		struct rk_map_entry entry = map->slots[i];

		map->slots[i].value = 0;
		map->slots[find_slot(map, entry.key)] = entry;
	}
}

void rk_map_clear(struct rk_map *map)
{
	if (map->count)
		memset(map->slots, 0, map->capacity * sizeof *map->slots);
	map->count = 0;
}

void rk_map_free(struct rk_map *map)
{
	free(map->slots);
	*map = (struct rk_map){0};
}
