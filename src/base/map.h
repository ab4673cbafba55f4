/* A hash table from 128-bit keys to numbers or pointers. A zeroed one is empty. */
#ifndef RK_BASE_MAP_H
#define RK_BASE_MAP_H

#include "base/hash.h"

struct rk_map_entry {
	struct rk_hash key;
	uint64_t value; /* 0 marks a free slot */
};

struct rk_map {
	struct rk_map_entry *slots;
	size_t capacity;
	size_t count;
};

/* The key for a number or a handle, within a family of keys. */
static inline struct rk_hash rk_key(uint64_t family, uint64_t id)
{
	return (struct rk_hash){id, family};
}

/* 0 when the key is absent. */
uint64_t rk_map_get(const struct rk_map *map, struct rk_hash key);
/* Adds or replaces. `value` must not be 0. False when out of memory. */
bool rk_map_put(struct rk_map *map, struct rk_hash key, uint64_t value);
void rk_map_remove(struct rk_map *map, struct rk_hash key);
/* Empties it, and keeps its memory. */
void rk_map_clear(struct rk_map *map);
void rk_map_free(struct rk_map *map);

static inline void *rk_map_get_pointer(const struct rk_map *map, struct rk_hash key)
{
	return (void *)(uintptr_t)rk_map_get(map, key);
}

static inline bool rk_map_put_pointer(struct rk_map *map, struct rk_hash key, const void *value)
{
	return rk_map_put(map, key, (uintptr_t)value);
}

#endif
