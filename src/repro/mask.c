#include "repro/cut.h"

#define LINES (RK_CHUNK_SIZE / RK_LINE_SIZE)

static uint8_t *bits_at(const struct rk_mask *mask, uint32_t buffer, uint64_t line)
{
	return rk_map_get_pointer(&mask->chunks, rk_key(buffer, line / LINES));
}

void rk_mask_keep(struct rk_mask *mask, struct rk_view part)
{
	uint64_t end = rk_divide_up(part.offset + part.length, RK_LINE_SIZE);

	for (uint64_t line = part.offset / RK_LINE_SIZE; line < end; line++) {
		uint8_t *bits = bits_at(mask, part.buffer, line);

		if (!bits && (bits = rk_arena_alloc(&mask->arena, LINES / 8, 1)))
			mask->arena.failed |= !rk_map_put_pointer(
				&mask->chunks, rk_key(part.buffer, line / LINES), bits);
		if (bits)
			bits[line % LINES / 8] |= 1 << line % 8;
	}
}

bool rk_mask_touches(const struct rk_mask *mask, struct rk_view part)
{
	for (uint64_t chunk = part.offset / RK_CHUNK_SIZE;
	     chunk < rk_chunk_count(part.offset + part.length); chunk++)
		if (bits_at(mask, part.buffer, chunk * LINES))
			return true;
	return false;
}

void rk_mask_apply(const struct rk_mask *mask, struct rk_view part, uint8_t *bytes)
{
	for (uint64_t at = 0, size; at < part.length; at += size) {
		uint64_t line = (part.offset + at) / RK_LINE_SIZE;
		const uint8_t *bits = bits_at(mask, part.buffer, line);

		size = RK_MIN((line + 1) * RK_LINE_SIZE - part.offset, part.length) - at;
		if (!bits || !(bits[line % LINES / 8] >> line % 8 & 1))
			memset(bytes + at, 0, size);
	}
}

void rk_mask_free(struct rk_mask *mask)
{
	rk_map_free(&mask->chunks);
	rk_arena_free(&mask->arena);
	*mask = (struct rk_mask){0};
}
