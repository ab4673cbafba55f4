/*
 * The heap behind malloc and free in kernels. As on a GPU, no call of the driver accepts its
 * addresses. A kernel's accesses are checked against the bounds of each block.
 */
#include "cpu/driver/driver.h"

#define FIRST_HEAP ((uint64_t)0x4c71 << 32)
#define ALIGNMENT 16

struct rk_heap {
	struct rk_object object;
	struct rk_span span;
	struct rk_ranges blocks;
	/* The search for room starts here, so a freed block stays invalid for long. */
	uint64_t next;
};

static void release(struct rk_object *object)
{
	struct rk_heap *heap = (struct rk_heap *)object;

	((struct rk_context *)object->owner)->heap = NULL;
	rk_ranges_free(&heap->blocks);
	rk_backing_free(heap->span.host, heap->span.size, true);
}

static struct rk_heap *new_heap(struct rk_context *context)
{
	static uint64_t next_start = FIRST_HEAP;
	uint64_t size = context->limits[CU_LIMIT_MALLOC_HEAP_SIZE];
	uint8_t *host = rk_backing_new(size, true);
	struct rk_heap *heap;

	if (!host)
		return NULL;
	if (!(heap = rk_object_new(sizeof *heap, KIND_HEAP, &context->object, release))) {
		rk_backing_free(host, size, true);
		return NULL;
	}
	heap->span = (struct rk_span){next_start, size, host};
	heap->next = next_start;
	next_start += rk_round_up(size, RK_MIB) + RK_MIB;
	return heap;
}

/* The first free place from `address` on, or 0. */
static uint64_t find_room(const struct rk_heap *heap, uint64_t address, uint64_t size)
{
	while (rk_fits(address - heap->span.start, size, heap->span.size)) {
		const struct rk_range *taken = rk_ranges_overlap(&heap->blocks, address, size);

		if (!taken)
			return address;
		address = rk_round_up(taken->start + taken->size, ALIGNMENT);
	}
	return 0;
}

uint64_t rk_heap_allocate(struct rk_context *context, uint64_t size)
{
	struct rk_heap *heap = context->heap ? context->heap : (context->heap = new_heap(context));
	uint64_t address;

	if (!heap || !size)
		return 0;
	if (!(address = find_room(heap, heap->next, size)))
		address = find_room(heap, heap->span.start, size);
	if (!address || !rk_ranges_add(&heap->blocks, (struct rk_range){address, size}))
		return 0;
	heap->next = rk_round_up(address + size, ALIGNMENT);
	rk_write_garbage(rk_heap_block(context, address));
	return address;
}

bool rk_heap_release(struct rk_context *context, uint64_t address)
{
	if (!address)
		return true;
	if (rk_heap_block(context, address).start != address)
		return false;
	rk_ranges_remove(&context->heap->blocks, address);
	return true;
}

struct rk_span rk_heap_block(const struct rk_context *context, uint64_t address)
{
	const struct rk_heap *heap = context->heap;
	const struct rk_range *block = heap ? rk_ranges_overlap(&heap->blocks, address, 1) : NULL;

	if (!block)
		return (struct rk_span){0};
	return (struct rk_span){block->start, block->size,
				heap->span.host + (block->start - heap->span.start)};
}
