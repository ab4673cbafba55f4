#include "job/secrets.h"

#include "base/environment.h"

#include <unistd.h>

#define SHORTEST_SECRET 6
#define SHORTEST_TOKEN 16
#define DIGITS "0123456789"

static bool sounds_secret(const char *name)
{
	static const char *const words[] = {"auth",    "cookie", "credential", "key", "pass",
					    "private", "secret", "token",      "_pwd"};

	for (size_t i = 0; i < RK_COUNT(words); i++)
		if (strcasestr(name, words[i]))
			return true;
	return false;
}

static bool looks_like_token(const char *value)
{
	return strlen(value) >= SHORTEST_TOKEN && strpbrk(value, DIGITS) && value[0] != '/' &&
	       !strpbrk(value, " .:;,");
}

static bool is_allowed(const char *name)
{
	for (const char *const *allowed = rk_numeric_variables; *allowed; allowed++)
		if (rk_streq(*allowed, name))
			return true;
	return false;
}

static bool add(struct rk_secrets *secrets, const char *name, const char *start, size_t length)
{
	const char *value = rk_arena_copy(&secrets->arena, start, length);

	if (!value)
		return false;
	/* A short number, as in MAX_TOKENS, would be found everywhere. */
	if (length < (strspn(value, DIGITS) == length ? 2 * SHORTEST_SECRET : SHORTEST_SECRET))
		return true;
	return rk_vec_push(&secrets->found.list, (struct rk_fact){name, value});
}

/* Output is kept line by line, so each line of a value is looked for. */
static bool examine(struct rk_secrets *secrets, const char *name, const char *value)
{
	const char *scheme = strstr(value, "://");
	size_t login = scheme ? strcspn(scheme + 3, "@/") : 0;
	bool ok = true;

	if (scheme && scheme[3 + login] == '@')
		ok = add(secrets, name, scheme + 3, login);
	if (is_allowed(name) || !(sounds_secret(name) || looks_like_token(value)) ||
	    access(value, F_OK) == 0)
		return ok;
	for (; ok && *value; value += strspn(value, "\r\n")) {
		ok = add(secrets, name, value, strcspn(value, "\r\n"));
		value += strcspn(value, "\r\n");
	}
	return ok;
}

static int longest_first(const void *a, const void *b)
{
	return RK_ORDER(strlen(((const struct rk_fact *)b)->value),
			strlen(((const struct rk_fact *)a)->value));
}

bool rk_find_secrets(struct rk_secrets *secrets)
{
	*secrets = (struct rk_secrets){0};
	for (char **variable = environ; *variable; variable++) {
		size_t length = strcspn(*variable, "=");
		const char *name = rk_arena_copy(&secrets->arena, *variable, length);

		if (!name ||
		    ((*variable)[length] && !examine(secrets, name, *variable + length + 1)))
			return false;
	}
	rk_vec_sort(&secrets->found.list, longest_first);
	return true;
}

const char *rk_scrub(struct rk_secrets *secrets, const char *text)
{
	unsigned turn = 0;

	RK_EACH(secret, &secrets->found.list) {
		struct rk_buf *out = &secrets->scratch[turn % 2];

		if (!strstr(text, secret->value))
			continue;
		rk_buf_clear(out);
		for (const char *at; (at = strstr(text, secret->value));
		     text = at + strlen(secret->value))
			rk_buf_printf(out, "%.*s${%s}", (int)(at - text), text, secret->name);
		rk_buf_printf(out, "%s", text);
		text = out->failed ? "" : rk_buf_text(out);
		turn++;
	}
	return text;
}

void rk_secrets_free(struct rk_secrets *secrets)
{
	rk_vec_free(&secrets->found.list);
	rk_arena_free(&secrets->arena);
	rk_buf_free(&secrets->scratch[0]);
	rk_buf_free(&secrets->scratch[1]);
}
