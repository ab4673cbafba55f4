/* Small arithmetic and string helpers. */
#ifndef RK_BASE_UTIL_H
#define RK_BASE_UTIL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define RK_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define RK_MIN(a, b) ((a) < (b) ? (a) : (b))
#define RK_MAX(a, b) ((a) > (b) ? (a) : (b))
/* -1, 0 or 1, for qsort. */
#define RK_ORDER(a, b) (((a) > (b)) - ((a) < (b)))

#define RK_KIB ((uint64_t)1 << 10)
#define RK_MIB ((uint64_t)1 << 20)
#define RK_GIB ((uint64_t)1 << 30)

static inline uint64_t rk_divide_up(uint64_t value, uint64_t unit)
{
	return value / unit + (value % unit != 0);
}

static inline uint64_t rk_round_up(uint64_t value, uint64_t unit)
{
	return rk_divide_up(value, unit) * unit;
}

/* Whether [offset, offset + length) lies within [0, size), with no overflow. */
static inline bool rk_fits(uint64_t offset, uint64_t length, uint64_t size)
{
	return offset <= size && length <= size - offset;
}

/* 0 within [start, start + size), and 1 for the first byte on either side. */
static inline uint64_t rk_distance_to(uint64_t address, uint64_t start, uint64_t size)
{
	if (address < start)
		return start - address;
	return address - start < size ? 0 : address - start - size + 1;
}

/* A mask of the low `bits` bits, from 0 to 64. */
static inline uint64_t rk_low_bits(unsigned bits)
{
	return bits >= 64 ? UINT64_MAX : ((uint64_t)1 << bits) - 1;
}

/* Takes the low `bits` bits, from 1 to 64, as a signed number. */
static inline int64_t rk_sign_extend(uint64_t value, unsigned bits)
{
	unsigned unused = (64 - bits) & 63;

	return (int64_t)(value << unused) >> unused;
}

/* Reads a little-endian number of up to 8 bytes from any alignment. */
static inline uint64_t rk_load(const void *bytes, size_t size)
{
	uint64_t value = 0;

	memcpy(&value, bytes, size);
	return value;
}

static inline bool rk_streq(const char *a, const char *b)
{
	return strcmp(a, b) == 0;
}

static inline bool rk_is_one_of(const char *text, const char *const *choices, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (rk_streq(text, choices[i]))
			return true;
	return false;
}

static inline bool rk_starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline bool rk_ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text);
	size_t tail = strlen(suffix);

	return length >= tail && rk_streq(text + length - tail, suffix);
}

static inline const char *rk_plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

#endif
