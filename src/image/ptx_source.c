#include "image/ptx_source.h"

#include "image/ptx_lex.h"

#include <stdio.h>

#define MAX_NAME 200

struct location {
	unsigned long file;
	unsigned long line;
	unsigned long column;
};

static struct location read_location(const char *text)
{
	struct location location;
	char *rest;

	location.file = strtoul(text, &rest, 10);
	location.line = strtoul(rest, &rest, 10);
	location.column = strtoul(rest, NULL, 10);
	return location;
}

/* What follows this word in the rest of the line, or NULL. */
static const char *after_word(const char *text, const char *word)
{
	const char *found = memmem(text, strcspn(text, "\n"), word, strlen(word));

	return found ? found + strlen(word) : NULL;
}

static const struct rk_ptx_function *function_around(const struct rk_ptx *ptx, unsigned line)
{
	const struct rk_ptx_function *found = NULL;

	RK_EACH(function, &ptx->functions)
		if ((*function)->body.size && (*function)->body_line <= line &&
		    (!found || (*function)->body_line > found->body_line))
			found = *function;
	return found;
}

struct directives {
	RK_VEC(const char *) list; /* the operands of each .loc */
};

/* One with line 0 stands for code that has no place, and is left out. */
static void list_directives(struct directives *d, const struct rk_ptx_function *function,
			    unsigned last_line)
{
	struct rk_lexer lex;

	for (rk_lex_start(&lex, function->body, function->body_line, NULL);
	     !rk_lex_done(&lex) && lex.token.line <= last_line;) {
		struct rk_token token = rk_lex_next(&lex);

		if (!rk_token_is(token, ".loc"))
			continue;
		if (read_location(lex.consumed_end).line &&
		    !rk_vec_push(&d->list, lex.consumed_end))
			return;
		rk_lex_skip_line(&lex, token);
	}
}

/* Each call that was inlined has a directive of its own, somewhere before its code. */
static struct location outermost_call(const struct directives *d)
{
	struct location wanted = read_location(d->list.items[d->list.count - 1]);

	for (size_t i = d->list.count; i-- > 0;) {
		struct location here = read_location(d->list.items[i]);
		const char *caller = after_word(d->list.items[i], "inlined_at");

		if (memcmp(&here, &wanted, sizeof here) != 0)
			continue;
		if (!caller)
			break;
		wanted = read_location(caller);
	}
	return wanted;
}

static struct rk_line describe(const struct rk_ptx *ptx, struct location location)
{
	struct rk_line line = {""};

	for (const char *at = rk_buf_text(&ptx->text); (at = strstr(at, ".file"));
	     at += strcspn(at, "\n")) {
		const char *path = after_word(at, "\"");
		const char *end = path ? path + strcspn(path, "\"\n") : NULL;
		const char *name = end;

		if (!path || read_location(at + strlen(".file")).file != location.file)
			continue;
		while (name > path && name[-1] != '/')
			name--;
		snprintf(line.text, sizeof line.text, "%.*s:%lu", (int)RK_MIN(end - name, MAX_NAME),
			 name, location.line);
		break;
	}
	return line;
}

struct rk_line rk_ptx_source(const struct rk_ptx *ptx, unsigned line)
{
	const struct rk_ptx_function *function = function_around(ptx, line);
	struct directives d = {0};
	struct rk_line own = {""};
	struct rk_line call = {""};

	if (function)
		list_directives(&d, function, line);
	if (d.list.count) {
		own = describe(ptx, read_location(d.list.items[d.list.count - 1]));
		call = describe(ptx, outermost_call(&d));
	}
	if (own.text[0] && call.text[0] && !rk_streq(own.text, call.text))
		snprintf(own.text + strlen(own.text), sizeof own.text - strlen(own.text),
			 " (inlined at %.230s)", call.text);
	rk_vec_free(&d.list);
	return own;
}
