#include "base/buf.h"

#include "base/vec.h"

#include <stdarg.h>
#include <stdio.h>

uint8_t *rk_buf_extend(struct rk_buf *buf, size_t size)
{
	if (buf->failed || size >= SIZE_MAX / 2 - buf->size ||
	    !rk_vec_reserve(&buf->data, &buf->capacity, buf->size + size + 1, 1)) {
		buf->failed = true;
		return NULL;
	}
	buf->size += size;
	buf->data[buf->size] = 0;
	return buf->data + buf->size - size;
}

void rk_buf_add(struct rk_buf *buf, const void *data, size_t size)
{
	uint8_t *room = rk_buf_extend(buf, size);

	if (room && size)
		memcpy(room, data, size);
}

void rk_buf_number(struct rk_buf *buf, uint64_t value, size_t size)
{
	rk_buf_add(buf, &value, size);
}

void rk_buf_printf(struct rk_buf *buf, const char *format, ...)
{
	va_list args;
	char *text;
	int length;

	va_start(args, format);
	length = vasprintf(&text, format, args);
	va_end(args);
	if (length < 0) {
		buf->failed = true;
		rk_note_no_memory();
		return;
	}
	rk_buf_add(buf, text, (size_t)length);
	free(text);
}

const char *rk_buf_text(const struct rk_buf *buf)
{
	return buf->size ? (const char *)buf->data : "";
}

void rk_buf_clear(struct rk_buf *buf)
{
	buf->size = 0;
	buf->failed = false;
}

void rk_buf_free(struct rk_buf *buf)
{
	free(buf->data);
	*buf = (struct rk_buf){0};
}
