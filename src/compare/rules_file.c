/*
 * Reads a rules file with inih. It gets the lines from here, one by one: that gives their numbers,
 * and headings may then be long, hold brackets and repeat.
 */
#include "compare/rules.h"

#include "base/io.h"

#include <ctype.h>
#include <iconv.h>
#include <ini.h>
#include <stdarg.h>
#include <stdio.h>

#define BLANKS " \t"
#define MAX_FILE_SIZE (16 * RK_MIB)

enum key {
	BUFFER,
	STEPS,
	TYPE,
	IGNORE,
	EXACT,
	RTOL,
	ATOL,
	ULPS,
	KEYS
};
static const char *const keys[KEYS] = {"buffer", "steps", "type", "ignore",
				       "exact",	 "rtol",  "atol", "ulps"};

struct reader {
	struct rk_rules *rules;
	char *rest;
	unsigned line;
	unsigned given; /* a bit for each key of this rule */
	unsigned failed_line;
	struct rk_error *err;
};

static bool refuse(struct reader *r, unsigned line, const char *format, ...) RK_PRINTF(3, 4);
static bool refuse(struct reader *r, unsigned line, const char *format, ...)
{
	char cause[RK_MESSAGE_SIZE / 2];
	va_list args;

	va_start(args, format);
	vsnprintf(cause, sizeof cause, format, args);
	va_end(args);
	if (!r->failed_line)
		rk_error_set(r->err, "%s, line %u: %s", r->rules->path, r->failed_line = line,
			     cause);
	return false;
}

static struct rk_rule *current_rule(const struct reader *r)
{
	return r->rules->list.count ? &r->rules->list.items[r->rules->list.count - 1] : NULL;
}

/* Without the blanks and quotes around it. */
static const char *keep(struct reader *r, const char *text, size_t length)
{
	const char *copy;

	for (; length && strchr(BLANKS, text[0]); length--)
		text++;
	while (length && strchr(BLANKS, text[length - 1]))
		length--;
	if (length >= 2 && strchr("'\"", text[0]) && text[length - 1] == text[0]) {
		text++;
		length -= 2;
	}
	copy = rk_arena_copy(&r->rules->arena, text, length);
	return copy ? copy : "";
}

static bool end_rule(struct reader *r)
{
	const struct rk_rule *rule = current_rule(r);

	if (rule && r->given < 1 << TYPE)
		return refuse(
			r, rule->line,
			"this rule sets nothing; give it rtol, atol, ulps, exact, type or ignore");
	r->given = 0;
	return true;
}

static bool start_rule(struct reader *r, const char *heading)
{
	struct rk_rule rule = {r->line, .end_step = UINT64_MAX};
	const char *end = strrchr(heading, ']');

	if (!end_rule(r))
		return false;
	if (!end || end[1 + strspn(end + 1, BLANKS)])
		return refuse(r, r->line,
			      "a heading is a line such as [softmax*], with nothing after it");
	if (!(rule.step = keep(r, heading + 1, end - heading - 1))[0])
		return refuse(r, r->line, "the heading is empty; [*] fits every kernel");
	return rk_vec_push(&r->rules->list, rule) || refuse(r, r->line, "out of memory");
}

static char *take_line(struct reader *r)
{
	char *line = r->rest;
	size_t length = strcspn(line, "\r\n");

	r->rest += length + (rk_starts_with(line + length, "\r\n") ? 2 : line[length] != '\0');
	r->line++;
	line[length] = '\0';
	/* Text from a web page has spaces that do not break. */
	for (char *space = line; (space = strstr(space, "\xc2\xa0"));)
		space[0] = space[1] = ' ';
	line += strspn(line, BLANKS);
	line[strcspn(line, "#;")] = '\0';
	return line;
}

static char *next_line(char *out, int size, void *data)
{
	struct reader *r = data;
	const char *line;

	if (!r->rest[0] || r->failed_line)
		return NULL;
	line = take_line(r);
	if (line[0] == '[')
		start_rule(r, line);
	else if (strlen(line) + 2 > (size_t)size)
		refuse(r, r->line, "it is too long; shorten the pattern with *");
	snprintf(out, size, "%s\n", line[0] == '[' || r->failed_line ? "" : line);
	return out;
}

static bool read_switch(bool *on, const char *text)
{
	static const char *const words[] = {"no", "yes", "false", "true", "off", "on", "0", "1"};

	for (size_t i = 0; i < RK_COUNT(words); i++) {
		if (strcasecmp(text, words[i]) == 0) {
			*on = i % 2;
			return true;
		}
	}
	return false;
}

/* NumPy's and C's names are taken too. */
static enum rk_dtype read_type(const char *text)
{
	static const char *const starts[][2] = {
		{"bfloat", "bf"}, {"half", "f16"}, {"double", "f64"}, {"float", "f"},
		{"fp", "f"},	  {"uint", "u"},   {"int", "i"},      {"", ""}};
	struct rk_label name;
	size_t i = 0;

	while (strncasecmp(text, starts[i][0], strlen(starts[i][0])) != 0)
		i++;
	text += strlen(starts[i][0]);
	snprintf(name.text, sizeof name.text, "%s%s", starts[i][1],
		 strlen(starts[i][1]) == 1 && !text[0] ? "32" : text);
	for (char *at = name.text; *at; at++)
		*at = (char)tolower((unsigned char)*at);
	return rk_dtype_named(name.text);
}

/* NULL, or what the key takes. */
static const char *set(struct rk_rule *rule, enum key key, const char *value)
{
	struct rk_tolerance *t = &rule->tolerance;

	rule->sets_ignore |= key == IGNORE;
	rule->sets_tolerance |= key >= EXACT;
	t->is_explicit |= key >= RTOL;
	switch (key) {
	case BUFFER:
		return (rule->buffer = value)[0] ? NULL : "a pattern such as param1 or param*";
	case STEPS:
		return rk_parse_range(value, &rule->first_step, &rule->end_step)
			       ? NULL
			       : "N, or A:B for the steps from A up to but without B";
	case TYPE:
		return (rule->dtype = read_type(value))
			       ? NULL
			       : "f16, bf16, f32, f64, or i or u with 8, 16, 32 or 64";
	case IGNORE:
	case EXACT:
		return read_switch(key == IGNORE ? &rule->ignore : &t->exact, value) ? NULL
										     : "yes or no";
	case ULPS:
		return rk_parse_u64(value, &t->ulps) ? NULL : "a whole number";
	default:
		return rk_parse_amount(value, key == RTOL ? &t->rtol : &t->atol)
			       ? NULL
			       : "a number such as 0.001 or 1e-3";
	}
}

static int take_setting(void *data, const char *section, const char *name, const char *text)
{
	struct reader *r = data;
	struct rk_rule *rule = current_rule(r);
	const char *value = keep(r, text, strlen(text));
	enum key key = strcasecmp(name, "dtype") == 0 ? TYPE : 0;
	const char *wanted;

	while (key < KEYS && strcasecmp(name, "dtype") != 0 && strcasecmp(name, keys[key]) != 0)
		key++;
	if (!rule)
		return refuse(r, r->line, "'%s' needs a heading above it; [*] fits every kernel",
			      name);
	if (key == KEYS)
		return refuse(
			r, r->line,
			"there is no setting '%s'. There are buffer, steps, rtol, atol, ulps, "
			"exact, type and ignore",
			name);
	if (r->given & 1 << key)
		return refuse(r, r->line,
			      "this rule has '%s' already; repeat the heading for another",
			      keys[key]);
	r->given |= 1 << key;
	if ((wanted = set(rule, key, value)))
		return refuse(r, r->line, "%s takes %s, not '%s'", keys[key], wanted, value);
	if (rule->tolerance.exact && rule->tolerance.is_explicit)
		return refuse(r, r->line,
			      "exact allows no difference; drop it, or drop rtol, atol and ulps");
	return true;
}

/* As PowerShell and Notepad may save it. */
static bool decode_utf16(struct rk_buf *text)
{
	iconv_t converter = iconv_open("UTF-8", "UTF-16");
	struct rk_buf decoded = {0};
	size_t left = text->size;
	size_t room = 2 * left;
	char *from = (char *)text->data;
	char *to = (char *)rk_buf_extend(&decoded, room + 1);
	bool ok =
		(intptr_t)converter != -1 && to && iconv(converter, &from, &left, &to, &room) == 0;

	if ((intptr_t)converter != -1)
		iconv_close(converter);
	if (ok)
		decoded.data[decoded.size = to - (char *)decoded.data] = '\0';
	rk_buf_free(text);
	*text = decoded;
	return ok;
}

static int parse(struct rk_rules *rules, char *text, struct rk_error *err)
{
	struct reader r = {rules, text + (rk_starts_with(text, "\xef\xbb\xbf") ? 3 : 0),
			   .err = err};
	int bad_line = ini_parse_stream(next_line, &r, take_setting, &r);

	if (bad_line > 0 && ((unsigned)bad_line < r.line || !r.failed_line)) {
		r.failed_line = 0;
		refuse(&r, bad_line,
		       "it is neither a heading, as [softmax*], nor a setting, as rtol = 1e-3");
	}
	if (bad_line < 0 || rules->arena.failed)
		return rk_no_memory(err);
	return r.failed_line || !end_rule(&r) ? RK_EINVALID : 0;
}

int rk_read_rules(struct rk_rules *rules, const char *path, struct rk_error *err)
{
	struct rk_buf text = {0};
	int rc = rk_read_small_file(&text, path, MAX_FILE_SIZE, err);
	bool is_wide = rk_starts_with(rk_buf_text(&text), "\xff\xfe") ||
		       rk_starts_with(rk_buf_text(&text), "\xfe\xff");

	rules->path = path;
	if (rc == 0 &&
	    ((is_wide && !decode_utf16(&text)) || strlen(rk_buf_text(&text)) != text.size))
		rc = rk_fail(err, RK_EINVALID, "%s is not text. Save the rules as UTF-8", path);
	if (rc == 0 && text.size)
		rc = parse(rules, (char *)text.data, err);
	rk_buf_free(&text);
	return rc;
}
