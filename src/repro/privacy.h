/* Takes home folders, and the names of users and hosts, out of what goes to strangers. */
#ifndef RK_REPRO_PRIVACY_H
#define RK_REPRO_PRIVACY_H

#include "trace/reader.h"

#include <jansson.h>

enum rk_private_kind {
	RK_PRIVATE_HOME,
	RK_PRIVATE_USER,
	RK_PRIVATE_HOST,
	RK_PRIVATE_KINDS
};

struct rk_private_name {
	enum rk_private_kind kind;
	const char *text;
	size_t length;
};

/* A lack of memory shows in the arena, and what could not be redacted is then empty. */
struct rk_privacy {
	RK_VEC(struct rk_private_name) names; /* the longest first */
	bool has_removed[RK_PRIVATE_KINDS];
	struct rk_arena arena;
};

/* It starts with the names of this machine. */
void rk_privacy_start(struct rk_privacy *privacy);
/* Adds those of the machine that recorded a trace, as far as that tells them. */
int rk_privacy_learn(struct rk_privacy *privacy, struct rk_trace *trace, struct rk_error *err);
void rk_privacy_free(struct rk_privacy *privacy);

/* With "~", "USER" and "HOST" in their places. It is `text` itself when that has none. */
const char *rk_redact(struct rk_privacy *privacy, const char *text);
/* For a redacted command: a shell expands "~/" only before the quotes. */
void rk_unquote_homes(struct rk_buf *command);
/* Each string, at any depth. */
void rk_redact_json(struct rk_privacy *privacy, json_t *json);
/*
 * For code, which must keep its size and its meaning: crosses out the names within paths, also
 * where PTX spells one as numbers. It is an rk_edit_fn.
 */
bool rk_redact_code(void *privacy, uint8_t *bytes, size_t size);

#endif
