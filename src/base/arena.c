#include "base/arena.h"

#include "base/util.h"

#include <stdalign.h>
#include <stdlib.h>

#define BLOCK_SIZE (16 * RK_KIB)

struct rk_arena_block {
	struct rk_arena_block *next;
	size_t used;
	size_t size;
	alignas(max_align_t) uint8_t data[];
};

static struct rk_arena_block *add_block(struct rk_arena *arena, size_t size)
{
	struct rk_arena_block *block = calloc(1, sizeof *block + size);

	if (!block)
		return NULL;
	block->size = size;
	block->next = arena->blocks;
	arena->blocks = block;
	return block;
}

void *rk_arena_alloc(struct rk_arena *arena, size_t count, size_t item_size)
{
	struct rk_arena_block *block = arena->blocks;
	size_t size;

	if (__builtin_mul_overflow(count, item_size, &size) || size > SIZE_MAX / 2) {
		arena->failed = true;
		return NULL;
	}
	size = rk_round_up(size, alignof(max_align_t));
	if (!block || size > block->size - block->used)
		block = add_block(arena, RK_MAX(size, BLOCK_SIZE));
	if (!block) {
		arena->failed = true;
		return NULL;
	}
	block->used += size;
	return block->data + block->used - size;
}

void *rk_arena_copy(struct rk_arena *arena, const void *data, size_t size)
{
	void *copy = rk_arena_alloc(arena, size + 1, 1);

	if (copy && size)
		memcpy(copy, data, size);
	return copy;
}

void rk_arena_free(struct rk_arena *arena)
{
	while (arena->blocks) {
		struct rk_arena_block *block = arena->blocks;

		arena->blocks = block->next;
		free(block);
	}
	arena->failed = false;
}
