/*
 * Finds functions, macros and constants in C-like source by their looks. It only chooses the hunks
 * to show, so it may be wrong about unusual code.
 */
#include "bisect/hunt.h"

#include "base/map.h"

#include <ctype.h>

bool rk_is_source_file(const char *path)
{
	static const char *const types[] = {".c",   ".cc", ".cpp", ".cu",  ".cuh",
					    ".cxx", ".h",  ".hpp", ".inl", ".ptx"};

	for (size_t i = 0; i < RK_COUNT(types); i++)
		if (rk_ends_with(path, types[i]))
			return true;
	return false;
}

static size_t word_size(const char *text)
{
	size_t size = 0;

	while (isalnum((unsigned char)text[size]) || text[size] == '_')
		size++;
	return size;
}

/* Line ends stay. */
static void blank_comments(char *text)
{
	while ((text = strchr(text, '/'))) {
		char *end = text + 1;

		if (text[1] == '/')
			end = text + strcspn(text, "\n");
		else if (text[1] == '*')
			end = strstr(text + 2, "*/") ? strstr(text + 2, "*/") + 2
						     : text + strlen(text);
		for (; end > text + 1 && text < end; text++)
			*text = *text == '\n' ? '\n' : ' ';
		text = end;
	}
}

/* Just behind the bracket that closes the one at `at`. */
static const char *past_brackets(const char *at, char close)
{
	char open = *at;

	for (int depth = 0; *at; at++)
		if ((depth += (*at == open) - (*at == close)) == 0)
			return at + 1;
	return at;
}

static const char *past_blanks(const char *at)
{
	return at + strspn(at, " \t\r\n");
}

static const char *past_macro(const char *at)
{
	while (*at && (*at != '\n' || at[-1] == '\\'))
		at++;
	return at;
}

/* For a word outside of functions: the end of its definition, if this is one; else NULL. */
static const char *definition_end(const char *at, bool follows_define)
{
	const char *next = at + word_size(at);

	if (follows_define)
		return past_macro(next);
	next = past_blanks(next);
	if (*next == '(') {
		next = past_blanks(past_brackets(next, ')'));
		while (rk_starts_with(next, "const") || rk_starts_with(next, "noexcept"))
			next = past_blanks(next + word_size(next));
		return *next == '{' ? past_brackets(next, '}') : NULL;
	}
	while (*next == '[')
		next = past_brackets(next, ']');
	next = past_blanks(next);
	/* The default of a template parameter comes to a '>' before any semicolon. */
	return *next == '=' && next[strcspn(next, ";>")] == ';' ? next + strcspn(next, ";") : NULL;
}

static unsigned lines_in(const char *from, const char *to)
{
	unsigned count = 0;

	for (; from < to; from++)
		count += *from == '\n';
	return count;
}

void rk_add_source(struct rk_sources *sources, const char *path, const char *text, size_t size)
{
	const char *kept_path = rk_arena_copy(&sources->arena, path, strlen(path));
	char *copy = rk_arena_copy(&sources->arena, text, size);
	bool follows_define = false;
	unsigned line = 1;

	if (!copy || !kept_path)
		return;
	blank_comments(copy);
	for (const char *at = copy, *next; *at; line += lines_in(at, next), at = next) {
		size_t length = word_size(at);
		const char *end = length ? definition_end(at, follows_define) : NULL;

		next = end ? end : at + RK_MAX(length, 1);
		if (length)
			follows_define = length == strlen("define") && rk_starts_with(at, "define");
		if (end)
			sources->arena.failed |= !rk_vec_push(
				&sources->definitions,
				(struct rk_definition){kept_path, at, length, end - at, line,
						       line + lines_in(at, end)});
	}
}

static bool want_words(struct rk_map *wanted, const struct rk_definition *definition)
{
	const char *end = definition->text + definition->size;
	bool ok = true;

	for (const char *at = definition->text; ok && at < end; at += RK_MAX(word_size(at), 1))
		ok = !word_size(at) || rk_map_put(wanted, rk_hash_bytes(at, word_size(at)), 1);
	return ok;
}

void rk_mark_used(struct rk_sources *sources, const char *name)
{
	struct rk_map wanted = {0};

	sources->arena.failed |= !rk_map_put(&wanted, rk_hash_text(name), 1);
	for (bool has_grown = true; has_grown;) {
		has_grown = false;
		RK_EACH(definition, &sources->definitions) {
			if (definition->is_used ||
			    !rk_map_get(&wanted,
					rk_hash_bytes(definition->text, definition->name_size)))
				continue;
			definition->is_used = has_grown = true;
			sources->arena.failed |= !want_words(&wanted, definition);
		}
	}
	rk_map_free(&wanted);
}

bool rk_is_line_used(const struct rk_sources *sources, const char *path, unsigned line)
{
	RK_EACH(definition, &sources->definitions)
		if (definition->is_used && line >= definition->first_line &&
		    line <= definition->last_line && rk_streq(definition->path, path))
			return true;
	return false;
}

void rk_sources_free(struct rk_sources *sources)
{
	rk_vec_free(&sources->definitions);
	rk_arena_free(&sources->arena);
}
