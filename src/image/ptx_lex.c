#include "image/ptx_lex.h"

#include "base/minifloat.h"
#include "base/util.h"

#include <inttypes.h>
#include <locale.h>
#include <stdio.h>

/* These do not use ctype.h or the current locale, which belong to the user's program. */
static bool is_digit(char c)
{
	return c >= '0' && c <= '9';
}

static bool is_name_char(char c)
{
	return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || is_digit(c) || c == '_' ||
	       c == '$' || c == '%';
}

static bool starts(const char *p, const char *end, const char pair[2])
{
	return end - p >= 2 && p[0] == pair[0] && p[1] == pair[1];
}

static const char *skip_blanks(const char *p, const char *end, unsigned *line)
{
	while (p < end) {
		if (starts(p, end, "//")) {
			while (p < end && *p != '\n')
				p++;
		} else if (starts(p, end, "/*")) {
			for (p += 2; p < end && !starts(p, end, "*/"); p++)
				*line += *p == '\n';
			p = p < end ? p + 2 : end;
		} else if (*p == ' ' || *p == '\t' || *p == '\r' || *p == '\n') {
			*line += *p++ == '\n';
		} else {
			break;
		}
	}
	return p;
}

static const char *word_end(const char *p, const char *end)
{
	while (p < end) {
		if (starts(p, end, "::"))
			p += 2;
		else if (is_name_char(*p) || *p == '.')
			p++;
		else
			break;
	}
	return p;
}

static const char *number_end(const char *start, const char *end)
{
	bool decimal = end - start < 2 || !strchr("xXfFdD", start[1]);
	const char *p = word_end(start, end);

	if (decimal && p < end && (*p == '-' || *p == '+') && (p[-1] == 'e' || p[-1] == 'E'))
		p = word_end(p + 1, end);
	return p;
}

static void scan(struct rk_lexer *lex, const char *p)
{
	struct rk_token *token = &lex->token;
	const char *end = lex->end;

	p = skip_blanks(p, end, &token->line);
	token->text = p;
	if (p == end || *p == '\0' || lex->rc < 0) {
		token->kind = RK_TOKEN_END;
	} else if (is_digit(*p)) {
		token->kind = RK_TOKEN_NUMBER;
		p = number_end(p, end);
	} else if (is_name_char(*p)) {
		token->kind = RK_TOKEN_WORD;
		p = word_end(p, end);
	} else if (*p == '.') {
		token->kind = RK_TOKEN_DIRECTIVE;
		for (p++; p < end && is_name_char(*p);)
			p++;
	} else if (*p == '"') {
		token->kind = RK_TOKEN_STRING;
		p = memchr(p + 1, '"', end - p - 1);
		p = p ? p + 1 : end;
	} else {
		token->kind = RK_TOKEN_PUNCTUATION;
		p++;
	}
	token->length = p - token->text;
}

void rk_lex_start(struct rk_lexer *lex, struct rk_ptx_span text, unsigned line,
		  struct rk_error *err)
{
	*lex = (struct rk_lexer){.token.line = line, .end = text.start + text.size, .err = err};
	scan(lex, text.start);
}

struct rk_token rk_lex_next(struct rk_lexer *lex)
{
	struct rk_token token = lex->token;

	lex->consumed_end = token.text + token.length;
	scan(lex, lex->consumed_end);
	return token;
}

bool rk_token_is(struct rk_token token, const char *text)
{
	return token.length == strlen(text) && memcmp(token.text, text, token.length) == 0;
}

bool rk_lex_done(const struct rk_lexer *lex)
{
	return lex->token.kind == RK_TOKEN_END;
}

bool rk_lex_accept(struct rk_lexer *lex, const char *text)
{
	if (!rk_token_is(lex->token, text))
		return false;
	rk_lex_next(lex);
	return true;
}

static void stop(struct rk_lexer *lex, int rc)
{
	lex->rc = rc;
	lex->token.kind = RK_TOKEN_END;
	lex->token.length = 0;
}

void rk_lex_expected(struct rk_lexer *lex, const char *what)
{
	if (lex->rc == 0)
		stop(lex, rk_fail(lex->err, RK_EINVALID, "PTX line %u: expected %s, found '%.*s'",
				  lex->token.line, what, (int)RK_MIN(lex->token.length, 80),
				  lex->token.text));
}

void rk_lex_over_limit(struct rk_lexer *lex, uint64_t limit, const char *what)
{
	if (lex->rc == 0)
		stop(lex, rk_fail(lex->err, RK_EUNSUPPORTED,
				  "PTX line %u: rekern takes at most %" PRIu64 " %s",
				  lex->token.line, limit, what));
}

void rk_lex_no_memory(struct rk_lexer *lex)
{
	stop(lex, rk_no_memory(lex->err));
}

void rk_lex_expect(struct rk_lexer *lex, const char *text)
{
	if (!rk_lex_accept(lex, text))
		rk_lex_expected(lex, text);
}

struct rk_token rk_lex_word(struct rk_lexer *lex)
{
	if (lex->token.kind != RK_TOKEN_WORD)
		rk_lex_expected(lex, "a name");
	return rk_lex_next(lex);
}

static uint64_t decimal_float_bits(const char *text, char **end)
{
	locale_t plain = newlocale(LC_NUMERIC_MASK, "C", NULL);
	double value = plain ? strtod_l(text, end, plain) : strtod(text, end);

	if (plain)
		freelocale(plain);
	return rk_f64_bits(value);
}

/* 0f3F800000 and 0d3FF0000000000000 give a float's bits. Integers are as in C, or 0b101. */
static bool parse_number(struct rk_literal *out, const char *text)
{
	int prefix = text[0] == '0' ? text[1] | 0x20 : 0;
	char *end;

	if (prefix == 'f' || prefix == 'd') {
		out->kind = prefix == 'f' ? RK_LITERAL_F32 : RK_LITERAL_F64;
		out->bits = strtoull(text + 2, &end, 16);
	} else if (prefix == 'b') {
		out->bits = strtoull(text + 2, &end, 2);
	} else if (prefix != 'x' && strpbrk(text, ".eE")) {
		out->kind = RK_LITERAL_F64;
		out->bits = decimal_float_bits(text, &end);
	} else {
		out->bits = strtoull(text, &end, 0);
	}
	return *end == '\0' || rk_streq(end, "U");
}

struct rk_literal rk_lex_literal(struct rk_lexer *lex)
{
	struct rk_literal literal = {RK_LITERAL_INTEGER, 0};
	bool negative = rk_lex_accept(lex, "-");
	char text[80] = "";

	if (lex->token.kind == RK_TOKEN_NUMBER && lex->token.length < sizeof text)
		memcpy(text, lex->token.text, lex->token.length);
	if (!text[0] || !parse_number(&literal, text))
		rk_lex_expected(lex, "a number");
	rk_lex_next(lex);
	if (negative && literal.kind == RK_LITERAL_INTEGER)
		literal.bits = -literal.bits;
	else if (negative)
		literal.bits ^= (uint64_t)1 << (literal.kind == RK_LITERAL_F32 ? 31 : 63);
	return literal;
}

bool rk_lex_at_literal(const struct rk_lexer *lex)
{
	return lex->token.kind == RK_TOKEN_NUMBER || rk_token_is(lex->token, "-");
}

uint64_t rk_lex_count(struct rk_lexer *lex, uint64_t limit)
{
	struct rk_literal literal = rk_lex_literal(lex);
	char wanted[64];

	if (literal.kind == RK_LITERAL_INTEGER && literal.bits <= limit)
		return literal.bits;
	snprintf(wanted, sizeof wanted, "a count of at most %" PRIu64 " before this", limit);
	rk_lex_expected(lex, wanted);
	return 0;
}

int64_t rk_lex_offset(struct rk_lexer *lex)
{
	uint64_t offset = 0;

	while (rk_lex_accept(lex, "+") || rk_token_is(lex->token, "-"))
		offset += rk_lex_literal(lex).bits;
	return (int64_t)offset;
}

void rk_lex_skip_line(struct rk_lexer *lex, struct rk_token token)
{
	while (!rk_lex_done(lex) && lex->token.line == token.line)
		rk_lex_next(lex);
}

void rk_lex_skip_statement(struct rk_lexer *lex)
{
	while (!rk_lex_done(lex) && !rk_token_is(lex->token, ";"))
		rk_lex_next(lex);
	rk_lex_expect(lex, ";");
}

void rk_lex_skip_braces(struct rk_lexer *lex)
{
	size_t depth = 1;

	rk_lex_expect(lex, "{");
	while (depth && !rk_lex_done(lex)) {
		struct rk_token token = rk_lex_next(lex);

		depth += token.text[0] == '{';
		depth -= token.text[0] == '}';
	}
	if (depth)
		rk_lex_expected(lex, "}");
}

uint64_t rk_literal_bits(struct rk_literal literal, enum rk_ptx_type type)
{
	double value = (double)(int64_t)literal.bits;

	if (literal.kind == RK_LITERAL_F32)
		value = rk_f32_value(literal.bits);
	else if (literal.kind == RK_LITERAL_F64)
		value = rk_f64_value(literal.bits);

	if (type == RK_PTX_F32 && literal.kind != RK_LITERAL_F32)
		return rk_f32_bits((float)value);
	if (type == RK_PTX_F64 && literal.kind != RK_LITERAL_F64)
		return rk_f64_bits(value);
	return literal.bits;
}
