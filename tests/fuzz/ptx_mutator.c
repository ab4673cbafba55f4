/*
 * Changes PTX by whole tokens and statements, since nearly every change of a byte only makes a
 * syntax error. New instructions are drawn from the executor's tables.
 */
#include "tests/fuzz/fuzz.h"

#include "cpu/exec/form.h"
#include "image/ptx_lex.h"

#include <ctype.h>

#define PICK(m, array) (array)[draw(m, RK_COUNT(array))]

struct mutation {
	uint64_t random;
	RK_VEC(struct rk_token) tokens;
	size_t first_in_body;
	/* What takes the place of [start, end) */
	const char *start;
	const char *end;
	struct rk_buf text;
};

static const char *const types[] = {"pred", "b8",   "b16",    "b32",  "b64", "b128", "u8",
				    "u16",  "u32",  "u64",    "s8",   "s16", "s32",  "s64",
				    "f16",  "bf16", "bf16x2", "tf32", "f32", "f64",  "f16x2"};

static const char *const numbers[] = {
	"0",
	"1",
	"2",
	"3",
	"4",
	"8",
	"16",
	"31",
	"32",
	"33",
	"64",
	"255",
	"1024",
	"4092",
	"4096",
	"65536",
	"-1",
	"-4",
	"0x7fffffff",
	"0x80000000",
	"0xffffffff",
	"0f7fc00000",
	"0f7f800000",
	"1e300",
	"0x8000000000000000",
	"0x7fffffffffffffff",
	"0xf1000000000000",
	"0xf2000000000000",
	"0xf3000000000000",
};

/* The registers are those of rk_add_test_module. */
static const char *const narrow[] = {"r", "a", "b", "c", "d", "tid", "%laneid", "%ctaid.x"};
static const char *const wide[] = {"R", "A", "B", "C", "D", "base"};
static const char *const odd[] = {"p", "q", "!p", "hr", "ha", "_", "%clock", "memory", "k"};
static const char *const addresses[] = {"[base]", "[base+16]", "[A]", "[a]", "[0]", "[16]"};

static size_t draw(struct mutation *m, size_t count)
{
	m->random = rk_mix(m->random, 1);
	return m->random % count;
}

/* Mostly in a body. */
static size_t any_token(struct mutation *m)
{
	size_t first = draw(m, 8) ? m->first_in_body : 0;

	return first + draw(m, m->tokens.count - first);
}

static void add_word_from(struct mutation *m, const char *list)
{
	const char *word = list + draw(m, strlen(list) + 1);

	while (word > list && word[-1] != ' ')
		word--;
	if (strcspn(word, " "))
		rk_buf_printf(&m->text, ".%.*s", (int)strcspn(word, " "), word);
}

static const struct rk_form *any_form(struct mutation *m)
{
	const struct rk_form *table = rk_form_tables[draw(m, rk_form_table_count)];
	size_t count = 1;

	while (table[count].name)
		count++;
	return &table[draw(m, count)];
}

/* Returns the width of the type that it adds, which the form allows. */
static unsigned add_type(struct mutation *m, uint32_t allowed)
{
	while (allowed != NO_TYPE) {
		const char *name = PICK(m, types);
		enum rk_ptx_type type = rk_ptx_type_named(name, strlen(name));

		if (allowed >> type & 1) {
			rk_buf_printf(&m->text, ".%s", name);
			return rk_ptx_type_bits(type);
		}
	}
	return 32;
}

static const char *any_value(struct mutation *m, unsigned bits)
{
	if (draw(m, 8) == 0)
		return draw(m, 2) ? PICK(m, odd) : PICK(m, numbers);
	if (bits == 1)
		return "p";
	return (bits > 32) == (draw(m, 8) > 0) ? PICK(m, wide) : PICK(m, narrow);
}

static void add_operand(struct mutation *m, char letter, unsigned bits)
{
	size_t count = isupper(letter) ? (size_t)1 << draw(m, 3) : 1;

	if (strchr("am", letter)) {
		rk_buf_printf(&m->text, "%s", PICK(m, addresses));
		return;
	}
	if (tolower(letter) == 'h')
		rk_buf_printf(&m->text, "[%zu, ", draw(m, 1 << 15));
	if (!strchr("tsw", tolower(letter)))
		bits = tolower(letter) == 'p' ? 1 : 32;
	for (size_t i = 0; i < count; i++)
		rk_buf_printf(&m->text, "%s%s",
			      i		  ? ", "
			      : count > 1 ? "{"
					  : "",
			      any_value(m, bits));
	rk_buf_printf(&m->text, "%s%s", count > 1 ? "}" : "", tolower(letter) == 'h' ? "]" : "");
}

static void add_instruction(struct mutation *m)
{
	const struct rk_form *form = any_form(m);
	const char *separator = " ";
	unsigned bits;

	rk_buf_printf(&m->text, "\n%s%s", draw(m, 8) ? "" : "@p ", form->name);
	for (size_t count = draw(m, 4); count; count--)
		add_word_from(m, form->optional);
	bits = add_type(m, form->types);
	if (strchr(form->operands, 's') || form->refine ? draw(m, 4) : !draw(m, 16))
		add_type(m, UINT32_MAX);
	for (const char *letter = form->operands; *letter; letter++) {
		if (*letter == '?' && draw(m, 2))
			break;
		if (!isalpha(*letter))
			continue;
		rk_buf_printf(&m->text, "%s", separator);
		add_operand(m, *letter, bits);
		separator = ", ";
	}
	rk_buf_printf(&m->text, ";");
}

/* The text between the semicolons or braces around a token, with the closing one. */
static struct rk_ptx_span any_statement(struct mutation *m)
{
	const struct rk_token *tokens = m->tokens.items;
	size_t last = any_token(m);
	size_t first = last;

	while (first > m->first_in_body && !rk_token_is(tokens[first - 1], ";"))
		first--;
	while (last + 1 < m->tokens.count && !rk_token_is(tokens[last], ";"))
		last++;
	return (struct rk_ptx_span){tokens[first].text,
				    tokens[last].text + tokens[last].length - tokens[first].text};
}

static void change_statement(struct mutation *m)
{
	struct rk_ptx_span old = any_statement(m);
	struct rk_ptx_span other = any_statement(m);
	size_t how = draw(m, 8);

	m->start = old.start;
	m->end = old.start + (how < 3 ? old.size : 0);
	if (how == 3)
		rk_buf_add(&m->text, other.start, other.size);
	else if (how == 4)
		rk_buf_printf(&m->text, draw(m, 3) ? "L%zu: " : "@p bra L%zu; ", draw(m, 3));
	else if (how > 1)
		add_instruction(m);
}

/* Drops one of an opcode's words, adds one, or does both. */
static void change_opcode(struct mutation *m, struct rk_token token)
{
	const char *dot = memrchr(token.text, '.', 1 + draw(m, token.length));
	const char *end = token.text + token.length;
	const char *next;
	size_t how = draw(m, 4);

	m->start = m->end = dot ? dot : end;
	if (dot && how < 3)
		m->end = (next = memchr(dot + 1, '.', end - dot - 1)) ? next : end;
	if (how && draw(m, 2))
		add_type(m, UINT32_MAX);
	else if (how)
		add_word_from(m, any_form(m)->optional);
}

static void change_token(struct mutation *m)
{
	struct rk_token token = m->tokens.items[any_token(m)];
	struct rk_token other = m->tokens.items[any_token(m)];

	while (token.kind == RK_TOKEN_PUNCTUATION && draw(m, 16))
		token = m->tokens.items[any_token(m)];
	while (other.kind != token.kind && draw(m, 32))
		other = m->tokens.items[any_token(m)];
	m->start = token.text;
	m->end = token.text + token.length;
	if (token.kind == RK_TOKEN_NUMBER)
		rk_buf_printf(&m->text, "%s", PICK(m, numbers));
	else if (token.kind == RK_TOKEN_WORD && memchr(token.text, '.', token.length))
		change_opcode(m, token);
	else if (draw(m, 2))
		rk_buf_add(&m->text, other.text, other.length);
	else if (token.kind == RK_TOKEN_DIRECTIVE)
		add_type(m, UINT32_MAX);
	else
		rk_buf_printf(&m->text, "%s", any_value(m, 32 << draw(m, 2)));
}

static void read_tokens(struct mutation *m, struct rk_ptx_span text)
{
	struct rk_lexer lex;

	for (rk_lex_start(&lex, text, 1, NULL); !rk_lex_done(&lex);) {
		if (!rk_vec_push(&m->tokens, rk_lex_next(&lex)))
			return;
		if (!m->first_in_body && rk_token_is(m->tokens.items[m->tokens.count - 1], "{"))
			m->first_in_body = m->tokens.count;
	}
}

static size_t apply(const struct mutation *m, char *text, size_t size, size_t room)
{
	size_t kept = m->start - text;
	size_t rest = text + size - m->end;

	if (kept + m->text.size + rest > room)
		return 0;
	memmove(text + kept + m->text.size, m->end, rest);
	memcpy(text + kept, rk_buf_text(&m->text), m->text.size);
	return kept + m->text.size + rest;
}

size_t fuzz_mutate_ptx(uint8_t *data, size_t size, size_t room, unsigned seed)
{
	struct mutation m = {seed};
	size_t changed = 0;

	if (draw(&m, 8))
		read_tokens(&m, (struct rk_ptx_span){(const char *)data, size});
	if (m.first_in_body < m.tokens.count) {
		(draw(&m, 2) ? change_token : change_statement)(&m);
		changed = apply(&m, (char *)data, size, room);
	}
	rk_vec_free(&m.tokens);
	rk_buf_free(&m.text);
	return changed;
}
