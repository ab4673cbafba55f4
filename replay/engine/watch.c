/* Learns from the CPU device which blocks and bytes an excerpt of a step needs. */
#include "engine/bench.h"

#define BLOCKS UINT32_MAX /* their family of keys. That of a line is its buffer */

/* The parent waits for the kernel's end with a time limit, so nothing is sent before that. */
static void note(struct rk_watch *watch, uint32_t family, uint64_t number)
{
	rk_map_put(&watch->seen, rk_key(family, number), 1);
}

static void note_lines(struct rk_watch *watch, struct rk_cpu_access access)
{
	for (uint32_t i = 0; i < watch->placement->count; i++) {
		const struct rk_contents *buffer = watch->placement->buffers[i];
		uint64_t offset = access.address - buffer->actual;

		if (!rk_fits(offset, access.size, buffer->size))
			continue;
		for (uint64_t at = offset / RK_LINE_SIZE; at * RK_LINE_SIZE < offset + access.size;
		     at++)
			note(watch, i, at);
	}
}

static void see(void *data, struct rk_cpu_access access)
{
	struct rk_watch *watch = data;

	watch->last_block = access.block;
	if (access.writes && rk_ranges_overlap(&watch->focus, access.address, access.size))
		note(watch, BLOCKS, access.block);
	if (watch->event->excerpt.blocks.count)
		note_lines(watch, access);
}

static bool can_watch(const struct rk_bench *bench)
{
	return bench->watches && bench->driver.rekernCpuWatch;
}

void rk_start_watching(struct rk_watch *watch)
{
	if (!can_watch(watch->bench))
		return;
	RK_EACH(view, &watch->event->excerpt.focus) {
		uint64_t start = watch->placement->buffers[view->buffer]->actual + view->offset;

		if (!rk_ranges_overlap(&watch->focus, start, view->length))
			rk_ranges_add(&watch->focus, (struct rk_range){start, view->length});
	}
	watch->bench->driver.rekernCpuWatch((struct rk_cpu_watcher){see, watch});
}

/* The watcher does not see what goes through a texture, so all of that is kept. */
static void note_textures(struct rk_watch *watch)
{
	for (uint32_t i = 0; watch->event->excerpt.blocks.count && i < watch->placement->count;
	     i++) {
		const struct rk_buffer *buffer = &watch->event->buffers.items[i];

		if (buffer->kind != RK_BUFFER_TEXTURE && !buffer->dtype)
			continue;
		for (uint64_t line = 0; line * RK_LINE_SIZE < buffer->size; line++)
			note(watch, i, line);
	}
}

void rk_stop_watching(struct rk_watch *watch, const struct rk_run *run)
{
	if (!can_watch(watch->bench))
		return;
	watch->bench->driver.rekernCpuWatch((struct rk_cpu_watcher){0});
	if (run->state == RK_RUN_FAULTED)
		note(watch, BLOCKS, watch->last_block);
	note_textures(watch);
	for (size_t i = 0; i < watch->seen.capacity; i++) {
		struct rk_hash key = watch->seen.slots[i].key;
		struct rk_message message = {
			key.high == BLOCKS ? RK_MESSAGE_BLOCK : RK_MESSAGE_LINE, key.high, key.low};

		if (watch->seen.slots[i].value)
			rk_tell(watch->bench, message, NULL, 0);
	}
	rk_ranges_free(&watch->focus);
	rk_map_free(&watch->seen);
}
