/* Numbers to and from text. A number that does not parse leaves its result alone. */
#ifndef RK_BASE_TEXT_H
#define RK_BASE_TEXT_H

#include "base/buf.h"

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* The whole of `text` as a decimal number, or as a hexadecimal one after "0x". */
bool rk_parse_u64(const char *text, uint64_t *out);

/* The whole of `text` as a finite number that is not negative. */
bool rk_parse_amount(const char *text, double *out);

/* Returned by value, so that it can stand in a printf argument list. */
struct rk_label {
	char text[48];
};

struct rk_line {
	char text[512];
};

struct rk_path {
	char text[PATH_MAX];
};

struct rk_path rk_path_of(const char *format, ...) RK_PRINTF(1, 2);

/* "512 bytes", "80 KiB", "1.5 GiB". */
struct rk_label rk_size_label(uint64_t bytes);
/* "4,096" */
struct rk_label rk_count_label(uint64_t count);
/* "12.3 ms" */
struct rk_label rk_seconds_label(double seconds);

/*
 * Overwrites with question marks whatever could steer a terminal or turn text around: control codes
 * other than those in `allowed`, and Unicode's own.
 */
void rk_make_printable(char *text, const char *allowed);
/* Overwrites the bytes that are not UTF-8 with question marks. */
void rk_make_utf8(char *text);

/* A stream into memory. Unlike one from open_memstream, it tells when it has lost text. */
struct rk_printout {
	FILE *out;
	struct rk_buf text;
};

/* False when out of memory. It must stay where it is until it is closed. */
bool rk_printout_open(struct rk_printout *printout);
/* The text as a new string, after rk_make_printable. NULL when memory has run out. */
char *rk_printout_close(struct rk_printout *printout, const char *allowed);

/* The range [first, end), from "N", "A:B", "A:" or ":B". An empty range is refused. */
bool rk_parse_range(const char *text, uint64_t *first, uint64_t *end);
/* "A:B", or "A:" for an end of UINT64_MAX. */
struct rk_label rk_range_label(uint64_t first, uint64_t end);

#endif
