/* Reads untrusted bytes. After an overrun every read gives zero, and `failed` stays set. */
#ifndef RK_BASE_CURSOR_H
#define RK_BASE_CURSOR_H

#include "base/util.h"

struct rk_cursor {
	const uint8_t *data;
	size_t size;
	size_t pos;
	bool failed;
};

static inline struct rk_cursor rk_cursor_on(const void *data, size_t size)
{
	return (struct rk_cursor){.data = data, .size = size};
}

static inline size_t rk_cursor_left(const struct rk_cursor *c)
{
	return c->failed ? 0 : c->size - c->pos;
}

static inline const uint8_t *rk_take(struct rk_cursor *c, uint64_t size)
{
	if (c->failed || size > c->size - c->pos) {
		c->failed = true;
		return NULL;
	}
	c->pos += size;
	return c->data + c->pos - size;
}

/* A little-endian number of up to 8 bytes. */
static inline uint64_t rk_take_number(struct rk_cursor *c, size_t size)
{
	const uint8_t *bytes = rk_take(c, size);

	return bytes ? rk_load(bytes, size) : 0;
}

static inline void rk_seek(struct rk_cursor *c, uint64_t pos)
{
	if (pos > c->size)
		c->failed = true;
	else
		c->pos = pos;
}

static inline uint64_t rk_number_at(struct rk_cursor *c, uint64_t pos, size_t size)
{
	rk_seek(c, pos);
	return rk_take_number(c, size);
}

/* A cursor on a part of `c`. If the part does not fit, both fail. */
static inline struct rk_cursor rk_cursor_part(struct rk_cursor *c, uint64_t pos, uint64_t size)
{
	const uint8_t *bytes;

	rk_seek(c, pos);
	bytes = rk_take(c, size);
	return bytes ? rk_cursor_on(bytes, size) : (struct rk_cursor){.failed = true};
}

#endif
