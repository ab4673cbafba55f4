#include "image/ptx_decl.h"

#include "base/util.h"

#define MAX_VARIABLE_SIZE (64 * RK_GIB)
#define MAX_ALIGN RK_MIB

static const char *const type_names[RK_PTX_TYPE_COUNT] = {
	[RK_PTX_PRED] = "pred",	  [RK_PTX_B8] = "b8",	  [RK_PTX_B16] = "b16",
	[RK_PTX_B32] = "b32",	  [RK_PTX_B64] = "b64",	  [RK_PTX_B128] = "b128",
	[RK_PTX_U8] = "u8",	  [RK_PTX_U16] = "u16",	  [RK_PTX_U32] = "u32",
	[RK_PTX_U64] = "u64",	  [RK_PTX_S8] = "s8",	  [RK_PTX_S16] = "s16",
	[RK_PTX_S32] = "s32",	  [RK_PTX_S64] = "s64",	  [RK_PTX_F16] = "f16",
	[RK_PTX_F16X2] = "f16x2", [RK_PTX_BF16] = "bf16", [RK_PTX_BF16X2] = "bf16x2",
	[RK_PTX_TF32] = "tf32",	  [RK_PTX_F32] = "f32",	  [RK_PTX_F64] = "f64",
};

static const char *const space_names[RK_PTX_SPACE_COUNT] = {
	[RK_PTX_GENERIC] = "generic", [RK_PTX_GLOBAL] = "global", [RK_PTX_CONST] = "const",
	[RK_PTX_SHARED] = "shared",   [RK_PTX_LOCAL] = "local",	  [RK_PTX_PARAM] = "param",
	[RK_PTX_REG] = "reg",
};

/* Entry 0 of `names` stands for "none". */
static int index_of(const char *const names[], int count, const char *name, size_t length)
{
	for (int i = 1; i < count; i++)
		if (strncmp(names[i], name, length) == 0 && names[i][length] == '\0')
			return i;
	return 0;
}

enum rk_ptx_type rk_ptx_type_named(const char *name, size_t length)
{
	return index_of(type_names, RK_PTX_TYPE_COUNT, name, length);
}

enum rk_ptx_space rk_ptx_space_named(const char *name, size_t length)
{
	return index_of(space_names, RK_PTX_SPACE_COUNT, name, length);
}

const char *rk_ptx_space_name(enum rk_ptx_space space)
{
	return space_names[space];
}

enum rk_ptx_space rk_ptx_at_declaration(const struct rk_lexer *lex)
{
	if (lex->token.kind != RK_TOKEN_DIRECTIVE)
		return RK_PTX_GENERIC;
	return rk_ptx_space_named(lex->token.text + 1, lex->token.length - 1);
}

/* .attribute(.managed) */
static void parse_attributes(struct rk_lexer *lex, struct rk_ptx_variable *variable)
{
	int depth = 0;

	do {
		struct rk_token token = rk_lex_next(lex);

		depth += rk_token_is(token, "(") - rk_token_is(token, ")");
		variable->is_managed |= rk_token_is(token, ".managed");
	} while (depth > 0 && !rk_lex_done(lex));
}

struct rk_ptx_variable rk_ptx_parse_qualifiers(struct rk_lexer *lex)
{
	struct rk_ptx_variable variable = {.space = rk_ptx_at_declaration(lex), .vector = 1};
	bool is_pointer = false;

	if (variable.space == RK_PTX_GENERIC)
		rk_lex_expected(lex, "a declaration");
	rk_lex_next(lex);
	while (lex->token.kind == RK_TOKEN_DIRECTIVE) {
		struct rk_token token = rk_lex_next(lex);
		enum rk_ptx_type type = rk_ptx_type_named(token.text + 1, token.length - 1);

		if (type) {
			variable.type = type;
		} else if (rk_token_is(token, ".align")) {
			uint64_t align = rk_lex_count(lex, MAX_ALIGN);

			/* After .ptr, the alignment is that of what the parameter points to. */
			variable.align = is_pointer ? variable.align : align;
		} else if (rk_token_is(token, ".v2") || rk_token_is(token, ".v4")) {
			variable.vector = token.text[2] - '0';
		} else if (rk_token_is(token, ".attribute")) {
			parse_attributes(lex, &variable);
		} else if (rk_token_is(token, ".ptr")) {
			is_pointer = true;
		} else if (rk_token_is(token, ".texref") || rk_token_is(token, ".samplerref") ||
			   rk_token_is(token, ".surfref")) {
			variable.type = RK_PTX_B64;
		}
	}
	if (!variable.type)
		rk_lex_expected(lex, "a type");
	variable.size = rk_divide_up(rk_ptx_type_bits(variable.type), 8) * variable.vector;
	variable.align = RK_MAX(variable.align, RK_MAX(variable.size, 1));
	return variable;
}

/* address: name + N | generic(name) + N */
static void parse_address_init(struct rk_ptx *ptx, struct rk_lexer *lex,
			       struct rk_ptx_variable *variable, unsigned size, unsigned shift)
{
	struct rk_ptx_address_init init = {variable->init.size, size, shift, NULL, 0};
	bool is_generic = rk_lex_accept(lex, "generic");
	struct rk_token name;

	if (is_generic)
		rk_lex_expect(lex, "(");
	name = rk_lex_word(lex);
	init.addend = rk_lex_offset(lex);
	if (is_generic)
		rk_lex_expect(lex, ")");
	init.addend = (int64_t)((uint64_t)init.addend + (uint64_t)rk_lex_offset(lex));
	init.symbol = rk_arena_copy(&ptx->arena, name.text, name.length);
	if (!init.symbol || !rk_vec_push(&variable->address_inits, init))
		rk_lex_no_memory(lex);
	rk_buf_number(&variable->init, 0, size);
}

/* element: number | address | 0xFF00(address), which picks one byte of the address */
static void parse_element(struct rk_ptx *ptx, struct rk_lexer *lex,
			  struct rk_ptx_variable *variable)
{
	unsigned size = RK_MIN(rk_divide_up(rk_ptx_type_bits(variable->type), 8), 8);
	struct rk_literal literal;

	if (!rk_lex_at_literal(lex)) {
		parse_address_init(ptx, lex, variable, size, 0);
		return;
	}
	literal = rk_lex_literal(lex);
	if (literal.bits && rk_lex_accept(lex, "(")) {
		parse_address_init(ptx, lex, variable, size, __builtin_ctzll(literal.bits));
		rk_lex_expect(lex, ")");
	} else {
		rk_buf_number(&variable->init, rk_literal_bits(literal, variable->type), size);
	}
}

/* initializer: element | { initializer, ... }. Nested lists are taken as one flat list. */
static void parse_initializer(struct rk_ptx *ptx, struct rk_lexer *lex,
			      struct rk_ptx_variable *variable)
{
	size_t depth = 0;

	do {
		while (rk_lex_accept(lex, "{"))
			depth++;
		if (!rk_token_is(lex->token, "}"))
			parse_element(ptx, lex, variable);
		while (depth && rk_lex_accept(lex, "}"))
			depth--;
		if (depth)
			rk_lex_expect(lex, ",");
	} while (depth && !rk_lex_done(lex));
	if (variable->init.failed)
		rk_lex_no_memory(lex);
	variable->size = RK_MAX(variable->size, variable->init.size);
}

struct rk_ptx_variable *rk_ptx_parse_declarator(struct rk_ptx *ptx, struct rk_lexer *lex,
						const struct rk_ptx_variable *qualifiers)
{
	struct rk_token name = rk_lex_word(lex);
	struct rk_ptx_variable *variable =
		rk_arena_copy(&ptx->arena, qualifiers, sizeof *qualifiers);
	const char *name_copy = rk_arena_copy(&ptx->arena, name.text, name.length);

	if (!variable || !name_copy) {
		rk_lex_no_memory(lex);
		return NULL;
	}
	variable->name = name_copy;
	variable->next_owned = ptx->owned;
	ptx->owned = variable;
	while (rk_lex_accept(lex, "[")) {
		uint64_t limit = MAX_VARIABLE_SIZE / RK_MAX(variable->size, 1);

		variable->size *= rk_token_is(lex->token, "]") ? 0 : rk_lex_count(lex, limit);
		rk_lex_expect(lex, "]");
	}
	if (rk_lex_accept(lex, "="))
		parse_initializer(ptx, lex, variable);
	return lex->rc == 0 ? variable : NULL;
}
