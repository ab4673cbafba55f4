#include "base/text.h"

#include "base/util.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

bool rk_parse_u64(const char *text, uint64_t *out)
{
	uint64_t value;
	char *end;

	if (!isdigit((unsigned char)text[0]))
		return false;
	errno = 0;
	value = strtoull(text, &end, rk_starts_with(text, "0x") ? 16 : 10);
	if (errno || *end)
		return false;
	*out = value;
	return true;
}

bool rk_parse_amount(const char *text, double *out)
{
	char *end;
	double value = strtod(text, &end);

	if (end == text || *end || !isfinite(value) || value < 0)
		return false;
	*out = value;
	return true;
}

struct rk_path rk_path_of(const char *format, ...)
{
	struct rk_path path;
	va_list args;

	va_start(args, format);
	vsnprintf(path.text, sizeof path.text, format, args);
	va_end(args);
	return path;
}

struct rk_label rk_size_label(uint64_t bytes)
{
	static const char *const units[] = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
	struct rk_label label;
	uint64_t unit = RK_KIB;
	size_t i = 0;

	if (bytes < RK_KIB) {
		snprintf(label.text, sizeof label.text, "%" PRIu64 " byte%s", bytes,
			 rk_plural(bytes));
		return label;
	}
	for (; bytes / unit >= RK_KIB; i++)
		unit *= RK_KIB;
	snprintf(label.text, sizeof label.text, "%.*f %s", bytes % unit ? 1 : 0,
		 (double)bytes / (double)unit, units[i]);
	return label;
}

struct rk_label rk_count_label(uint64_t count)
{
	struct rk_label label;

	if (count < 1000)
		snprintf(label.text, sizeof label.text, "%" PRIu64, count);
	else
		snprintf(label.text, sizeof label.text, "%.30s,%03u",
			 rk_count_label(count / 1000).text, (unsigned)(count % 1000));
	return label;
}

struct rk_label rk_seconds_label(double seconds)
{
	static const char *const units[] = {"s", "ms", "us", "ns"};
	struct rk_label label;
	size_t unit = 0;

	/* Less than that is what sums of floats leave over. */
	if (fabs(seconds) < 1e-12)
		seconds = 0;
	for (; seconds != 0 && fabs(seconds) < 0.9995 && unit + 1 < RK_COUNT(units); unit++)
		seconds *= 1000;
	snprintf(label.text, sizeof label.text, fabs(seconds) < 999.5 ? "%.3g %s" : "%.0f %s",
		 seconds, units[unit]);
	return label;
}

/* The C1 codes, and the embeddings, overrides and isolates of the writing direction. */
static size_t control_length(const uint8_t *at)
{
	if (at[0] == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0)
		return 2;
	if (at[0] == 0xe2 && ((at[1] == 0x80 && at[2] >= 0xaa && at[2] <= 0xae) ||
			      (at[1] == 0x81 && at[2] >= 0xa6 && at[2] <= 0xa9)))
		return 3;
	return at[0] < ' ' || at[0] == 0x7f;
}

void rk_make_printable(char *text, const char *allowed)
{
	for (; *text; text++) {
		size_t length = control_length((const uint8_t *)text);

		if (length && !strchr(allowed, *text))
			memset(text, '?', length);
	}
}

/* 0 when no character starts here. RFC 3629 has the ranges. */
static size_t utf8_length(const uint8_t *at)
{
	size_t length = at[0] < 0xe0 ? 2 : at[0] < 0xf0 ? 3 : 4;
	uint8_t lowest = at[0] == 0xe0 ? 0xa0 : at[0] == 0xf0 ? 0x90 : 0x80;
	uint8_t highest = at[0] == 0xed ? 0x9f : at[0] == 0xf4 ? 0x8f : 0xbf;

	if (at[0] < 0x80)
		return 1;
	if (at[0] < 0xc2 || at[0] > 0xf4 || at[1] < lowest || at[1] > highest)
		return 0;
	for (size_t i = 2; i < length; i++)
		if ((at[i] & 0xc0) != 0x80)
			return 0;
	return length;
}

void rk_make_utf8(char *text)
{
	while (*text) {
		size_t length = utf8_length((const uint8_t *)text);

		if (!length)
			*text = '?';
		text += RK_MAX(length, 1);
	}
}

static ssize_t add_to_text(void *text, const char *data, size_t size)
{
	rk_buf_add(text, data, size);
	return (ssize_t)size;
}

bool rk_printout_open(struct rk_printout *printout)
{
	printout->text = (struct rk_buf){0};
	printout->out =
		fopencookie(&printout->text, "w", (cookie_io_functions_t){.write = add_to_text});
	return printout->out;
}

char *rk_printout_close(struct rk_printout *printout, const char *allowed)
{
	struct rk_buf *text = &printout->text;

	if (fclose(printout->out) != 0 || !rk_buf_extend(text, 0)) {
		rk_buf_free(text);
		return NULL;
	}
	rk_make_printable((char *)text->data, allowed);
	return (char *)text->data;
}

bool rk_parse_range(const char *text, uint64_t *first, uint64_t *end)
{
	char copy[64];
	char *colon;

	if (snprintf(copy, sizeof copy, "%s", text) >= (int)sizeof copy)
		return false;
	*first = 0;
	*end = UINT64_MAX;
	colon = strchr(copy, ':');
	if (!colon) {
		if (!rk_parse_u64(copy, first))
			return false;
		*end = *first + 1;
		return *first < *end;
	}
	*colon = '\0';
	if (copy[0] && !rk_parse_u64(copy, first))
		return false;
	if (colon[1] && !rk_parse_u64(colon + 1, end))
		return false;
	return *first < *end;
}

struct rk_label rk_range_label(uint64_t first, uint64_t end)
{
	struct rk_label label;

	snprintf(label.text, sizeof label.text,
		 end == UINT64_MAX ? "%" PRIu64 ":" : "%" PRIu64 ":%" PRIu64, first, end);
	return label;
}
