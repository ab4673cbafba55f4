/* Splits PTX into tokens. Shared by the parsers of this folder. */
#ifndef RK_IMAGE_PTX_LEX_H
#define RK_IMAGE_PTX_LEX_H

#include "image/ptx.h"

enum rk_token_kind {
	RK_TOKEN_END,
	RK_TOKEN_WORD,	    /* a name or an opcode, with any dotted suffixes: %tid.x, add.f32 */
	RK_TOKEN_DIRECTIVE, /* .reg */
	RK_TOKEN_NUMBER,
	RK_TOKEN_STRING,
	RK_TOKEN_PUNCTUATION, /* one character */
};

struct rk_token {
	enum rk_token_kind kind;
	const char *text;
	size_t length;
	unsigned line;
};

enum rk_literal_kind {
	RK_LITERAL_INTEGER,
	RK_LITERAL_F32,
	RK_LITERAL_F64,
};

struct rk_literal {
	enum rk_literal_kind kind;
	uint64_t bits;
};

/* The first error sticks: `rc` is set, and every later token is RK_TOKEN_END. */
struct rk_lexer {
	struct rk_token token; /* the next one to be consumed */
	const char *consumed_end;
	const char *end;
	int rc;
	struct rk_error *err;
};

void rk_lex_start(struct rk_lexer *lex, struct rk_ptx_span text, unsigned line,
		  struct rk_error *err);
/* Consumes the next token and returns it. */
struct rk_token rk_lex_next(struct rk_lexer *lex);

bool rk_token_is(struct rk_token token, const char *text);
bool rk_lex_done(const struct rk_lexer *lex);
bool rk_lex_accept(struct rk_lexer *lex, const char *text);
void rk_lex_expect(struct rk_lexer *lex, const char *text);
struct rk_token rk_lex_word(struct rk_lexer *lex);
/* A number, with an optional minus sign. */
struct rk_literal rk_lex_literal(struct rk_lexer *lex);
bool rk_lex_at_literal(const struct rk_lexer *lex);
/* An integer from 0 to `limit`. */
uint64_t rk_lex_count(struct rk_lexer *lex, uint64_t limit);
/* Any number of "+ N" and "- N". */
int64_t rk_lex_offset(struct rk_lexer *lex);

/* Skips the rest of the line on which `token` stands. */
void rk_lex_skip_line(struct rk_lexer *lex, struct rk_token token);
/* Skips up to and including the next semicolon. */
void rk_lex_skip_statement(struct rk_lexer *lex);
/* Skips a pair of braces with all that they hold. */
void rk_lex_skip_braces(struct rk_lexer *lex);

/* Fails with "expected <what>" at the next token. */
void rk_lex_expected(struct rk_lexer *lex, const char *what);
/* Fails with "rekern takes at most <limit> <what>". */
void rk_lex_over_limit(struct rk_lexer *lex, uint64_t limit, const char *what);
void rk_lex_no_memory(struct rk_lexer *lex);

/* The literal's bits when it is used as a value of `type`. */
uint64_t rk_literal_bits(struct rk_literal literal, enum rk_ptx_type type);

#endif
