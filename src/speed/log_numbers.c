#include "speed/log_numbers.h"

#include "base/util.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>

#define DIGITS "0123456789"
#define LONGEST_NUMBER 64

static bool is_digit(char c)
{
	return isdigit((unsigned char)c);
}

/* The length of a mark that stands between thousands and never before decimals, or 0. */
static size_t gap_length(const char *text, bool has_spaces)
{
	static const char *const gaps[] = {" ", "'", "_", "\u00a0", "\u2009", "\u202f", "\u2019"};

	for (size_t i = has_spaces ? 0 : 1; i < RK_COUNT(gaps); i++)
		if (rk_starts_with(text, gaps[i]) && strspn(text + strlen(gaps[i]), DIGITS) == 3)
			return strlen(gaps[i]);
	return 0;
}

/* Groups have three digits; in India, all but the last have two. */
static bool is_group(const char *digits, char mark)
{
	size_t length = strspn(digits, DIGITS);

	return length == 3 || (length == 2 && digits[2] == mark && mark == ',');
}

static double read_with(const char *spelled, char decimal, char thousands)
{
	char plain[LONGEST_NUMBER];
	size_t lead = strspn(spelled, DIGITS), length = 0;
	bool may_group = lead >= 1 && lead <= 3 && spelled[0] != '0';
	char *end;
	double value;

	for (const char *at = spelled; *at; at++) {
		if (*at == thousands && !(may_group && is_group(at + 1, thousands)))
			return NAN;
		if (*at == decimal)
			may_group = false;
		if (*at != thousands)
			plain[length++] = *at == decimal ? '.' : *at;
	}
	plain[length] = '\0';
	value = strtod(plain, &end);
	return *end || !isfinite(value) ? NAN : value;
}

static size_t exponent_length(const char *text)
{
	size_t start;

	if (*text != 'e' && *text != 'E')
		return 0;
	start = text[1] == '+' || text[1] == '-' ? 2 : 1;
	return is_digit(text[start]) ? start + RK_MIN(strspn(text + start, DIGITS), 3) : 0;
}

size_t rk_scan_number(struct rk_log_number *number, const char *text, bool has_spaces)
{
	const char *at = text + (*text == '-' || *text == '+');
	double sign = *text == '-' ? -1 : 1;
	char spelled[LONGEST_NUMBER] = "";
	bool may_gap = strspn(at, DIGITS) <= 3;
	size_t length = 0, extra;

	if (!is_digit(at[*at == '.']))
		return 0;
	while (length < sizeof spelled - 8) {
		if (is_digit(*at) || ((*at == '.' || *at == ',') && is_digit(at[1]))) {
			may_gap &= is_digit(*at);
			spelled[length++] = *at++;
		} else if (may_gap && (extra = gap_length(at, has_spaces))) {
			at += extra;
		} else {
			break;
		}
	}
	extra = exponent_length(at);
	memcpy(spelled + length, at, extra);
	number->with_point = sign * read_with(spelled, '.', ',');
	number->with_comma = sign * read_with(spelled, ',', '.');
	return (size_t)(at - text) + extra;
}

static bool has_pair(const char *text)
{
	return text[0] == ':' && strspn(text + 1, DIGITS) == 2;
}

static int pair_at(const char *text)
{
	return (text[0] - '0') * 10 + text[1] - '0';
}

static size_t scan_half_of_day(int *hour, const char *text)
{
	static const char *const marks[] = {"am", "pm", "a.m.", "p.m."};
	size_t space = rk_starts_with(text, "\u202f") ? strlen("\u202f") : *text == ' ';

	for (size_t i = 0; i < RK_COUNT(marks); i++) {
		size_t end = space + strlen(marks[i]);

		if (strncasecmp(text + space, marks[i], end - space) == 0 &&
		    !isalpha((unsigned char)text[end])) {
			*hour = *hour % 12 + (i % 2 ? 12 : 0);
			return end;
		}
	}
	return 0;
}

size_t rk_scan_time_of_day(double *seconds, const char *text)
{
	size_t length = strspn(text, DIGITS);
	const char *at = text + length;
	double unit = 1;
	int hour;

	if (length < 1 || length > 2 || !has_pair(at) || !has_pair(at + 3))
		return 0;
	hour = length == 2 ? pair_at(text) : text[0] - '0';
	*seconds = 60 * pair_at(at + 1) + pair_at(at + 4);
	at += 6;
	if ((*at == '.' || *at == ',') && is_digit(at[1]))
		for (at++; is_digit(*at); at++)
			*seconds += (*at - '0') * (unit /= 10);
	at += scan_half_of_day(&hour, at);
	*seconds += 3600.0 * hour;
	return (size_t)(at - text);
}

const char *rk_find_time_of_day(double *seconds, size_t *length, const char *text)
{
	for (const char *at = text; *(at += strcspn(at, DIGITS)); at += strspn(at, DIGITS))
		if ((*length = rk_scan_time_of_day(seconds, at)))
			return at;
	return NULL;
}
