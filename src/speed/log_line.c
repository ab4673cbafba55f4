/* Finds the numbers in a line of free text, each with the name before it and the unit after it. */
#include "speed/log.h"

#include "base/util.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>

#define DIGITS "0123456789"
#define MOST_NAME_WORDS 5

struct scan {
	struct rk_log *log;
	const char *start; /* of what has not been used */
	struct rk_progress_bar bar;
	double bar_seconds; /* Keras's time for a whole bar */
	bool has_bar;
	bool is_aside;
};

static bool is_one_of(char c, const char *set)
{
	return c && strchr(set, c);
}

static bool is_name_part(char c)
{
	return isalnum((unsigned char)c) || is_one_of(c, "_/.@-()");
}

/* Whether the word is what a logger puts before a message. */
static bool is_level(const char *word)
{
	return rk_starts_with(word, "INFO ") || rk_starts_with(word, "DEBUG ") ||
	       rk_starts_with(word, "WARNING ") || rk_starts_with(word, "- ");
}

/* The words that end before a number. Before "=" there is only one. */
static struct rk_label name_before(const struct scan *s, const char *number)
{
	struct rk_label name;
	const char *end = number, *first;
	int words = MOST_NAME_WORDS;

	for (; end > s->start && is_one_of(end[-1], " \t:=[(#\"'"); end--)
		if (end[-1] == '=')
			words = 1;
	for (first = end; words > 0; words--) {
		const char *word = first - (first < end);

		if (first < end && (first == s->start || *word != ' '))
			break;
		while (word > s->start && is_name_part(word[-1]))
			word--;
		if (!is_name_part(*word) || is_level(word) || end - word >= (int)sizeof name.text)
			break;
		first = word;
	}
	while (first < end && !isalpha((unsigned char)*first))
		first++;
	snprintf(name.text, sizeof name.text, "%.*s", (int)RK_MAX(end - first, 0), first);
	return name;
}

/* Takes a "k" or an "M" into the number. */
static size_t scan_multiple(struct rk_log_number *number, const char *text)
{
	double factor = *text == 'M' ? 1e6 : 1e3;

	if (!is_one_of(*text, "kKM") ||
	    (isalpha((unsigned char)text[1]) && !rk_starts_with(text + 1, "it/")))
		return 0;
	number->with_point *= factor;
	number->with_comma *= factor;
	return 1;
}

/* In "loss 0.3 tok/s 900" and "step 5 tok/s: 900", what looks like a unit is the next name. */
static size_t scan_unit(struct rk_label *unit, const char *text, const char *name)
{
	size_t space = strspn(text, " ");
	size_t length = rk_unit_length(text + space);
	const char *rest = text + space + length;
	enum rk_quantity named;

	rest += strspn(rest, " ");
	if (!length || (space && is_one_of(*rest, ":=")))
		return 0;
	if (space && name[0] && is_one_of(*rest, DIGITS)) {
		named = rk_meaning_of(name).quantity;
		if (named != RK_QUANTITY_RATE && named != RK_QUANTITY_TIME)
			return 0;
	}
	snprintf(unit->text, sizeof unit->text, "%.*s", (int)length, text + space);
	return space + length;
}

/* tqdm's "[01:23<" or "[1:01:23,". */
static size_t scan_elapsed(double *seconds, const char *text)
{
	const char *at = text + strspn(text, " ");
	int parts = 0;

	for (*seconds = 0; *at == (parts ? ':' : '[') && is_one_of(at[1], DIGITS); parts++) {
		char *end;

		*seconds = *seconds * 60 + (double)strtoul(at + 1, &end, 10);
		at = end;
	}
	if (parts < 2 || !is_one_of(*at, "<,"))
		return 0;
	return (size_t)(at - text) + strcspn(at, ",]");
}

static double plain_value(struct rk_log_number number)
{
	return isnan(number.with_point) ? number.with_comma : number.with_point;
}

/* Reads the "/100 [00:05<00:06" or "it [00:05" after a count. A date is no such thing. */
static size_t scan_bar(struct scan *s, const char *text, double count, bool is_named)
{
	struct rk_progress_bar bar = {.count = count};
	struct rk_log_number total = {0};
	size_t length = strspn(text, "abcdefghijklmnopqrstuvwxyz"), clock;

	if (*text == '/') {
		length = 1 + strspn(text + 1, " ");
		length += rk_scan_number(&total, text + length, false);
		length += scan_multiple(&total, text + length);
		bar.total = plain_value(total);
		if (text[length] == '/')
			return length + 1 + strspn(text + length + 1, DIGITS);
	}
	if (!(clock = scan_elapsed(&bar.elapsed, text + length))) {
		if (*text != '/')
			return 0;
		bar.elapsed = -1;
	}
	if ((clock || !is_named) && bar.total >= 0 && bar.count >= 0) {
		s->bar = bar;
		s->has_bar = true;
	}
	return length + clock;
}

/* tqdm turns a rate below 1 around. */
static void turn_to_rate(struct rk_log_entry *entry, struct rk_label *unit)
{
	struct rk_label turned;

	snprintf(turned.text, sizeof turned.text, "%.40s/s", unit->text + strlen("s/"));
	*unit = turned;
	entry->number.with_point = 1 / entry->number.with_point;
	entry->number.with_comma = 1 / entry->number.with_comma;
}

/* Keras rounds to "2s/step", but the "187s" of a finished bar has more digits. */
static void refine_time(const struct scan *s, struct rk_log_entry *entry, const char *unit)
{
	double shown = entry->number.with_point;
	double finer = s->bar_seconds / s->bar.total / rk_meaning_of(unit).scale;

	if (s->bar.count == s->bar.total && shown == floor(shown) && s->bar_seconds > shown &&
	    fabs(finer - shown) < 1)
		entry->number = (struct rk_log_number){finer, finer};
}

static void add_number(struct scan *s, struct rk_log_entry entry, struct rk_label unit)
{
	bool is_tqdm = s->has_bar && s->bar.elapsed >= 0;

	/* Only a speed with no name is the bar's own. */
	if (s->has_bar && !entry.name[0] && strchr(unit.text, '/'))
		entry.bar = &s->bar;
	if (rk_streq(unit.text, "s/it") ||
	    (entry.bar && is_tqdm && rk_starts_with(unit.text, "s/")))
		turn_to_rate(&entry, &unit);
	if (entry.bar && rk_ends_with(unit.text, "s/step"))
		refine_time(s, &entry, unit.text);
	entry.unit = unit.text;
	entry.is_aside = s->is_aside;
	/* A bar's bare time is the time that is left, until the bar is full. */
	if (entry.name[0] || strpbrk(unit.text, "/ ") || (unit.text[0] && !s->has_bar))
		rk_log_add_entry(s->log, entry);
	else if (rk_streq(unit.text, "s"))
		s->bar_seconds = entry.number.with_point;
}

/* Returns where it ends. */
static const char *read_number(struct scan *s, const char *at)
{
	struct rk_label name = name_before(s, at), unit = {""};
	struct rk_log_entry entry = {.name = name.text};
	size_t length = rk_scan_number(&entry.number, at, false);

	/* Only after a speed's name can "1 234" not be two numbers. */
	if (at[length] == ' ' && is_one_of(at[length + 1], DIGITS) &&
	    rk_meaning_of(name.text).quantity == RK_QUANTITY_RATE)
		length = rk_scan_number(&entry.number, at, true);
	at += length;
	at += scan_multiple(&entry.number, at);
	length = scan_bar(s, at, plain_value(entry.number), name.text[0]);
	if (!length)
		length = scan_unit(&unit, at, name.text);
	else if (!name.text[0] && s->has_bar)
		entry.name = "step";
	add_number(s, entry, unit);
	return at + length;
}

static bool starts_number(const struct scan *s, const char *at)
{
	struct rk_log_number ignored;

	if (at > s->start && (isalnum((unsigned char)at[-1]) || is_one_of(at[-1], "_.@")))
		return false;
	return is_one_of(*at, DIGITS "-.") && rk_scan_number(&ignored, at, false);
}

/* Takes the line's time out of it, unless that is a bar's or a forecast. Returns what follows. */
static const char *read_stamp(struct scan *s, char *text)
{
	double seconds;
	size_t length;
	const char *stamp = rk_find_time_of_day(&seconds, &length, text);

	if (!stamp || rk_names_forecast(name_before(s, stamp).text))
		return text;
	if (stamp > text &&
	    (stamp[-1] == '<' || (stamp[-1] == '[' && is_one_of(stamp[length], "<,"))))
		return text;
	rk_log_add_stamp(s->log, seconds);
	memset(text + (stamp - text), '|', length);
	return stamp + length;
}

/* By the words before its first number. */
static bool is_aside(const char *message)
{
	struct rk_line lead;

	snprintf(lead.text, sizeof lead.text, "%.*s", (int)strcspn(message, DIGITS), message);
	return rk_names_aside(lead.text);
}

void rk_log_read_line(struct rk_log *log, char *text)
{
	struct scan s = {.log = log, .start = text};

	s.is_aside = is_aside(read_stamp(&s, text));
	for (const char *at = text; *at;) {
		if (starts_number(&s, at))
			s.start = at = read_number(&s, at);
		else
			at++;
	}
}
