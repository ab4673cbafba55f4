#include "job/secrets.h"

#include "base/environment.h"

#include <unistd.h>

#define SHORTEST_SECRET 6
/* Any variable may be a secret from this length on, whatever its name. */
#define SHORTEST_VALUE 12
#define DIGITS "0123456789"

static bool sounds_secret(const char *name)
{
	static const char *const words[] = {"auth",    "cookie", "credential", "key", "pass",
					    "private", "secret", "token",      "_pw"};

	for (size_t i = 0; i < RK_COUNT(words); i++)
		if (strcasestr(name, words[i]) && !strcasestr(name, "tokeniz"))
			return true;
	return false;
}

/* Launchers put the command itself into variables. */
static bool may_be_secret(const char *name, const char *value)
{
	return strlen(value) >= SHORTEST_VALUE && value[0] != '/' &&
	       !rk_starts_with(name, "OMPI_") && !rk_starts_with(name, "SLURM_");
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

/* The login of a URL, up to the last @ of that word. */
static bool add_login(struct rk_secrets *secrets, const char *name, const char *value)
{
	const char *login = strstr(value, "://");
	const char *end = login ? memrchr(login, '@', strcspn(login, " \n")) : NULL;

	return !end || add(secrets, name, login + 3, end - login - 3);
}

/* Output is kept line by line, so each line of a value is looked for. */
static bool examine(struct rk_secrets *secrets, const char *name, const char *value,
		    bool is_suspect)
{
	bool ok = add_login(secrets, name, value);

	if (is_allowed(name) || !(is_suspect || sounds_secret(name)) || access(value, F_OK) == 0)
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

static bool examine_setting(struct rk_secrets *secrets, const char *setting, bool is_variable)
{
	size_t length = strcspn(setting, "=");
	const char *name = rk_arena_copy(&secrets->arena, setting, length);
	const char *value = setting + length + 1;

	return name && (!setting[length] ||
			examine(secrets, name, value, is_variable && may_be_secret(name, value)));
}

/* NAME=VALUE, --name=VALUE and --name VALUE. */
static bool examine_command(struct rk_secrets *secrets, char **word)
{
	bool ok = true;

	for (; ok && *word; word++) {
		const char *name = *word + strspn(*word, "-");

		ok = add_login(secrets, "login", *word) &&
		     (strchr(name, ' ') || examine_setting(secrets, name, false));
		if (ok && name != *word && !strchr(name, '=') && word[1] && word[1][0] != '-')
			ok = examine(secrets, name, word[1], false);
	}
	return ok;
}

bool rk_find_secrets(struct rk_secrets *secrets, char **command)
{
	*secrets = (struct rk_secrets){0};
	for (char **variable = environ; *variable; variable++)
		if (!examine_setting(secrets, *variable, true))
			return false;
	if (!examine_command(secrets, command))
		return false;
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
