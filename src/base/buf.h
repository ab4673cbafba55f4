/* Growable bytes with a sticky error: append freely, then check `failed` once. */
#ifndef RK_BASE_BUF_H
#define RK_BASE_BUF_H

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct rk_buf {
	uint8_t *data; /* followed by a NUL, once anything was added */
	size_t size;
	size_t capacity;
	bool failed;
};

/* Adds `size` bytes for the caller to fill. NULL on failure. */
uint8_t *rk_buf_extend(struct rk_buf *buf, size_t size);
void rk_buf_add(struct rk_buf *buf, const void *data, size_t size);
/* Adds the low `size` bytes of `value`, little-endian. */
void rk_buf_number(struct rk_buf *buf, uint64_t value, size_t size);
void rk_buf_printf(struct rk_buf *buf, const char *format, ...) RK_PRINTF(2, 3);

/* Never NULL. */
const char *rk_buf_text(const struct rk_buf *buf);
void rk_buf_clear(struct rk_buf *buf);
void rk_buf_free(struct rk_buf *buf);

#endif
