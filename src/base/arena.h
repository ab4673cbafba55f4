/* Many small allocations that are freed together. A zeroed arena is empty. */
#ifndef RK_BASE_ARENA_H
#define RK_BASE_ARENA_H

#include <stdbool.h>
#include <stddef.h>

struct rk_arena {
	struct rk_arena_block *blocks;
	bool failed; /* an allocation has returned NULL */
};

/* Zeroed memory for `count` items. */
void *rk_arena_alloc(struct rk_arena *arena, size_t count, size_t item_size);
/* A copy of `size` bytes, followed by a NUL. */
void *rk_arena_copy(struct rk_arena *arena, const void *data, size_t size);
void rk_arena_free(struct rk_arena *arena);

#endif
