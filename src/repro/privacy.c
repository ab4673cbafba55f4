#include "repro/privacy.h"

#include "base/identity.h"
#include "device/profile.h"

#include <ctype.h>
#include <stdio.h>

#define MAX_NAMES 256
#define CROSS 'X' /* It has two digits, so it fits wherever PTX spells a letter as a number. */
/* Machine code would hold a shorter name after a slash by chance. */
#define MIN_NAME_IN_A_PART 4
#define MAX_COLOUR_CODE 64
#define INITIALIZER "= {"
#define DATA_LINE ".b8"

static const char *const kind_names[] = {"home", "user", "host"};
static const char *const stand_ins[] = {"~", "USER", "HOST"};
static const char *const home_roots[] = {"/home/", "/Users/"};
/* They tell nothing of anybody, and have other meanings. */
static const char *const common_names[] = {"root", "user", "nobody", "localhost", "USER",  "HOST",
					   "cpu",  "gpu",  "cuda",   "data",	  "rekern"};

static int longest_first(const void *a, const void *b)
{
	return RK_ORDER(((const struct rk_private_name *)b)->length,
			((const struct rk_private_name *)a)->length);
}

static bool is_named(const char *known, const char *text, size_t length)
{
	return strlen(known) == length && memcmp(known, text, length) == 0;
}

static void add_name(struct rk_privacy *p, enum rk_private_kind kind, const char *text,
		     size_t length)
{
	while (length && text[length - 1] == '/')
		length--;
	for (size_t i = 0; i < RK_COUNT(common_names); i++)
		if (is_named(common_names[i], text, length))
			return;
	for (size_t i = 0; i < rk_profile_count; i++)
		if (is_named(rk_profiles[i].name, text, length))
			return;
	RK_EACH(name, &p->names)
		if (is_named(name->text, text, length))
			return;
	if (length < 2 || p->names.count == MAX_NAMES ||
	    !(text = rk_arena_copy(&p->arena, text, length)))
		return;
	p->arena.failed |= !rk_vec_push(&p->names, (struct rk_private_name){kind, text, length});
	rk_vec_sort(&p->names, longest_first);
}

static bool is_in_a_name(uint8_t byte)
{
	return isalnum(byte) || byte >= 0x80 || (byte && strchr("._-@", byte));
}

static size_t skip_name(const char *text, size_t at, size_t size)
{
	while (at < size && is_in_a_name(text[at]))
		at++;
	return at;
}

/* Windows, as WSL sees it, has folders such as "/Users/Alice Smith/". */
static size_t skip_surnames(const char *text, size_t at, size_t size)
{
	size_t end = at;

	while (end + 1 < size && text[end] == ' ' &&
	       (isupper((unsigned char)text[end + 1]) || (uint8_t)text[end + 1] >= 0x80))
		end = skip_name(text, end + 1, size);
	return end < size && text[end] == '/' ? end : at;
}

/* The length of "/home/NAME" at the start of these bytes, or 0. `*root` is that of "/home/". */
static size_t home_at(size_t *root, const char *text, size_t size)
{
	for (size_t i = 0; text[0] == '/' && i < RK_COUNT(home_roots); i++) {
		size_t end = *root = strlen(home_roots[i]);

		if (size <= end || memcmp(text, home_roots[i], end) != 0)
			continue;
		end = skip_surnames(text, skip_name(text, end, size), size);
		while (text[end - 1] == '.')
			end--;
		return end > *root ? end : 0;
	}
	return 0;
}

static void learn_users(struct rk_privacy *p, const char *text, size_t size)
{
	for (size_t at = 0, root, length; at < size; at++)
		if ((length = home_at(&root, text + at, size - at)))
			add_name(p, RK_PRIVATE_USER, text + at + root, length - root);
}

static void learn_name(void *data, const char *kind, const char *name)
{
	for (enum rk_private_kind i = 0; i < RK_PRIVATE_KINDS; i++)
		if (rk_streq(kind, kind_names[i]))
			add_name(data, i, name, strlen(name));
	learn_users(data, name, strlen(name));
}

void rk_privacy_start(struct rk_privacy *privacy)
{
	*privacy = (struct rk_privacy){0};
	rk_each_own_name(learn_name, privacy);
}

int rk_privacy_learn(struct rk_privacy *privacy, struct rk_trace *trace, struct rk_error *err)
{
	const char *prefix = "private ";
	struct rk_journal journal = {0};
	int rc = rk_trace_journal(&journal, trace, 0, err);

	RK_EACH(fact, &rk_trace_summary(trace)->facts.list)
		learn_name(privacy,
			   rk_starts_with(fact->name, prefix) ? fact->name + strlen(prefix) : "",
			   fact->value);
	RK_EACH(entry, &journal.entries) {
		learn_users(privacy, entry->name, strlen(entry->name));
		if (entry->kind == RK_ENTRY_OUTPUT)
			learn_users(privacy, (const char *)entry->data.data, entry->data.size);
	}
	rk_journal_free(&journal);
	return rc;
}

void rk_privacy_free(struct rk_privacy *privacy)
{
	rk_vec_free(&privacy->names);
	rk_arena_free(&privacy->arena);
}

/* A colour code, which ends with a letter, may stand right before a name. */
static bool starts_a_word(const char *text, size_t at)
{
	size_t start = at - 1;

	if (at == 0 || !isalnum((unsigned char)text[at - 1]))
		return true;
	while (start > 0 && at - start < MAX_COLOUR_CODE &&
	       (isdigit((unsigned char)text[start - 1]) || text[start - 1] == ';'))
		start--;
	return start > 0 && text[start - 1] == '[' && text[at - 1] == 'm';
}

/* What is private at this place. Its length is 0 when nothing is. */
static struct rk_private_name name_at(const struct rk_privacy *p, const char *text, size_t at,
				      size_t size)
{
	size_t root;

	RK_EACH(name, &p->names) {
		size_t end = at + name->length;

		if (text[at] == name->text[0] && end <= size &&
		    memcmp(text + at, name->text, name->length) == 0 &&
		    (end == size || !isalnum((unsigned char)text[end])) &&
		    (name->kind == RK_PRIVATE_HOME || starts_a_word(text, at)))
			return *name;
	}
	return (struct rk_private_name){RK_PRIVATE_HOME, NULL,
					home_at(&root, text + at, size - at)};
}

const char *rk_redact(struct rk_privacy *privacy, const char *text)
{
	size_t size = strlen(text);
	struct rk_buf out = {0};
	size_t copied = 0;

	for (size_t at = 0; at < size; at = RK_MAX(at + 1, copied)) {
		struct rk_private_name name = name_at(privacy, text, at, size);

		if (!name.length)
			continue;
		rk_buf_printf(&out, "%.*s%s", (int)(at - copied), text + copied,
			      stand_ins[name.kind]);
		copied = at + name.length;
		privacy->has_removed[name.kind] = true;
	}
	if (!copied)
		return text;
	rk_buf_printf(&out, "%s", text + copied);
	privacy->arena.failed |= out.failed;
	text = rk_arena_copy(&privacy->arena, out.data, out.size);
	rk_buf_free(&out);
	return text ? text : "";
}

void rk_unquote_homes(struct rk_buf *command)
{
	char *text = (char *)command->data;

	for (char *at = text; at && (at = strstr(at, "'~/")); at++)
		if (at == text || at[-1] == ' ')
			memcpy(at, (char[]){'~', '/', '\''}, 3);
}

/* A user may be called "values" or "cpu", and programs rely on these. */
static bool holds_a_keyword(const char *key)
{
	static const char *const keys[] = {"verdict", "kind",  "dtype",	 "code", "inputs",
					   "level",   "cause", "result", "by"};

	return rk_is_one_of(key, keys, RK_COUNT(keys));
}

void rk_redact_json(struct rk_privacy *privacy, json_t *json)
{
	const char *text = json_string_value(json);
	const char *redacted = text ? rk_redact(privacy, text) : NULL;
	const char *key;
	json_t *value;
	size_t i;

	if (redacted != text && json_string_set(json, redacted) < 0)
		json_string_set(json, "");
	json_array_foreach(json, i, value)
		rk_redact_json(privacy, value);
	json_object_foreach(json, key, value)
		if (!holds_a_keyword(key))
			rk_redact_json(privacy, value);
}

static bool is_in_a_path(const char *text, size_t at)
{
	size_t earliest = at - RK_MIN(at, NAME_MAX);

	while (at > earliest && (uint8_t)text[at - 1] < 0x80 && is_in_a_name(text[at - 1]))
		at--;
	return at > 0 && text[at - 1] == '/';
}

static bool is_a_whole_part(const char *text, size_t at, size_t end, size_t size)
{
	return (text[at] == '/' || (at > 0 && text[at - 1] == '/')) &&
	       (end == size || !text[end] || strchr("/\" \n", text[end]));
}

static bool cross_out_paths(struct rk_privacy *p, char *text, size_t size)
{
	bool is_changed = false;

	for (size_t at = 0; at < size; at++) {
		struct rk_private_name name = name_at(p, text, at, size);
		size_t end = at + name.length;

		if (!name.length ||
		    !(is_a_whole_part(text, at, end, size) ||
		      (name.length >= MIN_NAME_IN_A_PART && is_in_a_path(text, at))))
			continue;
		for (size_t i = at; i < end; i++)
			text[i] = text[i] == '/' ? '/' : CROSS;
		is_changed = p->has_removed[name.kind] = true;
	}
	return is_changed;
}

static bool begins(const char *at, const char *end, const char *word)
{
	return (size_t)(end - at) >= strlen(word) && memcmp(at, word, strlen(word)) == 0;
}

/* A section's bytes run on over lines. Within a cubin, a NUL ends each line. */
static char *skip_to_number(char *at, const char *end)
{
	for (bool is_comment = false; at < end; at++) {
		is_comment = (is_comment || begins(at, end, "//")) && *at && *at != '\n';
		if (!is_comment && begins(at, end, DATA_LINE))
			at += strlen(DATA_LINE) - 1;
		else if (!is_comment && *at && *at != ',' && !isspace((unsigned char)*at))
			break;
	}
	return at;
}

/* Reads the next of "47, 104, 111}". Returns its digits, or NULL at the end. */
static char *next_number(unsigned *value, char **at, const char *end)
{
	char *digits = skip_to_number(*at, end);

	for (*value = 0, *at = digits; *at < end && isdigit((unsigned char)**at); ++*at)
		*value = *value * 10 + (**at - '0');
	return *at > digits ? digits : NULL;
}

/* An assertion's file name is such a list, and so is debug information. It moves past the list. */
static bool cross_out_list(struct rk_privacy *p, char **cursor, const char *end)
{
	char *list = *cursor;
	struct rk_buf text = {0};
	bool is_changed;
	unsigned value;
	char *at = list;

	while (next_number(&value, &at, end) && value <= UINT8_MAX)
		rk_buf_number(&text, value, 1);
	p->arena.failed |= text.failed;
	is_changed = cross_out_paths(p, (char *)text.data, text.size);
	*cursor = at;
	at = list;
	for (size_t i = 0; is_changed && i < text.size; i++) {
		char *digits = next_number(&value, &at, end);

		if (value == text.data[i] || at - digits < 2)
			continue;
		memset(digits, ' ', at - digits);
		digits[0] = '0' + CROSS / 10;
		digits[1] = '0' + CROSS % 10;
	}
	rk_buf_free(&text);
	return is_changed;
}

static bool cross_out_lists(struct rk_privacy *p, char *at, const char *end, const char *opening)
{
	bool is_changed = false;

	while ((at = memmem(at, end - at, opening, strlen(opening)))) {
		at += strlen(opening);
		is_changed |= cross_out_list(p, &at, end);
	}
	return is_changed;
}

bool rk_redact_code(void *privacy, uint8_t *bytes, size_t size)
{
	char *text = (char *)bytes;
	bool is_changed = cross_out_paths(privacy, text, size);

	is_changed |= cross_out_lists(privacy, text, text + size, INITIALIZER);
	return cross_out_lists(privacy, text, text + size, DATA_LINE) || is_changed;
}
