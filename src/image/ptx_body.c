/*
 * Parses a function body. Registers and variables are declared before use, and are resolved at
 * once. Labels may come later, and are resolved at the end, from the scope in which each use
 * stands.
 */
#include "image/ptx_body.h"

#include "base/util.h"
#include "image/ptx_decl.h"

#include <stdio.h>

#define MAX_REGISTERS RK_MIB
#define MAX_REGISTER_DIGITS 7
#define MAX_SCOPE_DEPTH 256
/* A longer list is a table of labels, which any number of instructions can name. */
#define LONGEST_VECTOR 128
#define MAX_TABLE_TARGETS RK_MIB
#define RESERVED_SHARED "%reserved_smem_offset_1"

struct operands {
	RK_VEC(struct rk_ptx_operand) list;
};

/* Operands that may still name labels. */
struct pending {
	struct rk_ptx_operand *operands;
	size_t count;
	size_t scope;
};

/* %r<3> declares %r0, %r1 and %r2. Each is made at its first use, so the count costs nothing. */
struct numbered {
	uint64_t count;
	enum rk_ptx_type type;
};

struct parser {
	struct rk_ptx *ptx;
	struct rk_ptx_body *body;
	struct rk_lexer lex;
	RK_VEC(size_t) parents; /* of each scope; scope 0 holds the parameters */
	size_t scope;
	unsigned depth;
	struct rk_map names;	/* (scope, name) to the operand that it stands for */
	struct rk_map numbered; /* (scope, the name before the number) to a struct numbered */
	bool uses_reserved_shared;
	RK_VEC(struct pending) pending;
};

static struct rk_hash scoped_key(size_t scope, const char *name, size_t length)
{
	struct rk_hash key = rk_hash_bytes(name, length);

	key.high += scope;
	return key;
}

/* Returns the copy of `item` that the map then holds, or NULL. */
static const void *remember(struct parser *p, struct rk_map *map, struct rk_hash key,
			    const void *item, size_t size)
{
	void *copy = rk_arena_copy(&p->body->arena, item, size);

	if (!copy || !rk_map_put_pointer(map, key, copy))
		rk_lex_no_memory(&p->lex);
	return copy;
}

static void define(struct parser *p, const char *name, size_t length, struct rk_ptx_operand meaning)
{
	remember(p, &p->names, scoped_key(p->scope, name, length), &meaning, sizeof meaning);
}

static struct rk_ptx_operand new_register(struct parser *p, enum rk_ptx_type type)
{
	struct rk_ptx_operand reg = {.kind = RK_OPERAND_REGISTER, .reg = p->body->registers.count};

	if (reg.reg >= MAX_REGISTERS)
		rk_lex_over_limit(&p->lex, MAX_REGISTERS, "registers in a function");
	else if (!rk_vec_push(&p->body->registers, type))
		rk_lex_no_memory(&p->lex);
	return reg;
}

/* The declaration in this scope that covers the name. A stem may end with digits of its own. */
static const struct numbered *numbered_with(const struct parser *p, size_t scope, const char *name,
					    size_t length)
{
	uint64_t number = 0;

	for (size_t digits = 1, unit = 1; digits <= MAX_REGISTER_DIGITS && digits < length;
	     digits++, unit *= 10) {
		unsigned digit = name[length - digits] - '0';
		const struct numbered *found;

		if (digit > 9)
			break;
		number += digit * unit;
		found = rk_map_get_pointer(&p->numbered, scoped_key(scope, name, length - digits));
		if (found && number < found->count && (digit || digits == 1))
			return found;
	}
	return NULL;
}

static const struct rk_ptx_operand *look_up_in(struct parser *p, size_t scope, const char *name,
					       size_t length)
{
	struct rk_hash key = scoped_key(scope, name, length);
	const struct rk_ptx_operand *found = rk_map_get_pointer(&p->names, key);
	const struct numbered *numbered;
	struct rk_ptx_operand reg;

	if (found || !(numbered = numbered_with(p, scope, name, length)))
		return found;
	reg = new_register(p, numbered->type);
	return remember(p, &p->names, key, &reg, sizeof reg);
}

static const struct rk_ptx_operand *look_up(struct parser *p, size_t scope, const char *name,
					    size_t length)
{
	for (;; scope = p->parents.items[scope]) {
		const struct rk_ptx_operand *found = look_up_in(p, scope, name, length);

		if (found || scope == 0)
			return found;
	}
}

static void define_variable(struct parser *p, struct rk_ptx_variable *variable)
{
	define(p, variable->name, strlen(variable->name),
	       (struct rk_ptx_operand){.kind = RK_OPERAND_VARIABLE, .variable = variable});
}

static struct rk_ptx_operand declare_register(struct parser *p, const char *name,
					      enum rk_ptx_type type)
{
	struct rk_ptx_operand reg = new_register(p, type);

	define(p, name, strlen(name), reg);
	return reg;
}

/* Moves the operands into the body's memory, as a list. */
static struct rk_ptx_operand finish_list(struct parser *p, struct operands *operands)
{
	struct rk_ptx_operand list = {.kind = RK_OPERAND_LIST};

	list.items = rk_arena_copy(&p->body->arena, operands->list.items,
				   operands->list.count * sizeof list);
	list.count = list.items ? operands->list.count : 0;
	if (!list.items ||
	    !rk_vec_push(&p->pending, (struct pending){list.items, list.count, p->scope}))
		rk_lex_no_memory(&p->lex);
	rk_vec_free(&operands->list);
	return list;
}

static void append(struct parser *p, struct operands *operands, struct rk_ptx_operand operand)
{
	if (!rk_vec_push(&operands->list, operand))
		rk_lex_no_memory(&p->lex);
}

/* A vector register v is the list of the registers v.x, v.y, v.z and v.w. */
static void declare_vector(struct parser *p, const struct rk_ptx_variable *variable)
{
	struct operands elements = {0};
	char name[256];

	for (unsigned i = 0; i < variable->vector; i++) {
		snprintf(name, sizeof name, "%s.%c", variable->name, "xyzw"[i]);
		append(p, &elements, declare_register(p, name, variable->type));
	}
	define(p, variable->name, strlen(variable->name), finish_list(p, &elements));
}

static void declare_numbered(struct parser *p, const struct rk_ptx_variable *variable)
{
	struct numbered numbered = {rk_lex_count(&p->lex, MAX_REGISTERS), variable->type};

	rk_lex_expect(&p->lex, ">");
	remember(p, &p->numbered, scoped_key(p->scope, variable->name, strlen(variable->name)),
		 &numbered, sizeof numbered);
}

static void parse_declaration(struct parser *p)
{
	struct rk_ptx_variable qualifiers = rk_ptx_parse_qualifiers(&p->lex);

	do {
		struct rk_ptx_variable *variable =
			rk_ptx_parse_declarator(p->ptx, &p->lex, &qualifiers);

		if (!variable)
			return;
		if (variable->space != RK_PTX_REG) {
			define_variable(p, variable);
			if (!rk_vec_push(&p->body->variables, variable))
				rk_lex_no_memory(&p->lex);
		} else if (rk_lex_accept(&p->lex, "<")) {
			declare_numbered(p, variable);
		} else if (variable->vector > 1) {
			declare_vector(p, variable);
		} else {
			declare_register(p, variable->name, variable->type);
		}
	} while (rk_lex_accept(&p->lex, ","));
	rk_lex_expect(&p->lex, ";");
}

/*
 * From sm_80 on, the driver adds shared memory to each block. Cooperative groups keep the state of
 * tiles of several warps there. It becomes a variable that all of the module's functions share.
 */
static struct rk_ptx_operand reserved_shared(struct parser *p)
{
	static const char text[] = ".shared .align 16 .b8 " RESERVED_SHARED "[288];";
	struct rk_ptx_operand operand = {.kind = RK_OPERAND_VARIABLE};

	if (!p->ptx->reserved_shared) {
		struct rk_ptx_variable qualifiers;
		struct rk_lexer lex;

		rk_lex_start(&lex, (struct rk_ptx_span){text, sizeof text - 1}, 1, NULL);
		qualifiers = rk_ptx_parse_qualifiers(&lex);
		p->ptx->reserved_shared = rk_ptx_parse_declarator(p->ptx, &lex, &qualifiers);
	}
	operand.variable = p->ptx->reserved_shared;
	if (p->uses_reserved_shared)
		return operand;
	p->uses_reserved_shared = true;
	if (!operand.variable || !rk_vec_push(&p->body->variables, operand.variable))
		rk_lex_no_memory(&p->lex);
	return operand;
}

static struct rk_ptx_operand parse_name(struct parser *p)
{
	struct rk_token token = rk_lex_word(&p->lex);
	const struct rk_ptx_operand *known = look_up(p, p->scope, token.text, token.length);
	struct rk_ptx_operand operand = {.kind = RK_OPERAND_NONE};
	const char *name;

	/* A label of an inner scope that is still to come hides one that is already known. */
	if (known && known->kind != RK_OPERAND_LABEL)
		return *known;
	if (rk_token_is(token, "_"))
		return operand;
	if (rk_token_is(token, "WARP_SZ"))
		return (struct rk_ptx_operand){.kind = RK_OPERAND_LITERAL, .literal.bits = 32};
	if (rk_token_is(token, RESERVED_SHARED))
		return reserved_shared(p);
	name = rk_arena_copy(&p->body->arena, token.text, token.length);
	if (!name)
		rk_lex_no_memory(&p->lex);
	else if ((operand.variable = rk_ptx_variable(p->ptx, name)))
		operand.kind = RK_OPERAND_VARIABLE;
	else if ((operand.function = rk_ptx_function(p->ptx, name)))
		operand.kind = RK_OPERAND_FUNCTION;
	else
		operand = (struct rk_ptx_operand){.kind = RK_OPERAND_NAME, .name = name};
	return operand;
}

/* simple: (number | name | !name) + N */
static struct rk_ptx_operand parse_simple(struct parser *p)
{
	bool negated = rk_lex_accept(&p->lex, "!");
	struct rk_ptx_operand operand = {.kind = RK_OPERAND_LITERAL};

	if (rk_lex_at_literal(&p->lex))
		operand.literal = rk_lex_literal(&p->lex);
	else
		operand = parse_name(p);
	operand.negated = negated;
	operand.offset = rk_lex_offset(&p->lex);
	return operand;
}

/* list: simple, ... up to `closer` */
static struct rk_ptx_operand parse_list(struct parser *p, const char *closer)
{
	struct operands items = {0};

	if (!rk_token_is(p->lex.token, closer)) {
		do
			append(p, &items, parse_simple(p));
		while (rk_lex_accept(&p->lex, ","));
	}
	rk_lex_expect(&p->lex, closer);
	return finish_list(p, &items);
}

/* address: simple ] | simple, simple ] | simple, { list } ]. The last two become one list. */
static struct rk_ptx_operand parse_address(struct parser *p)
{
	struct rk_ptx_operand operand = parse_simple(p);

	operand.is_address = true;
	if (rk_lex_accept(&p->lex, ",")) {
		struct rk_ptx_operand place =
			rk_lex_accept(&p->lex, "{") ? parse_list(p, "}") : parse_simple(p);
		struct rk_ptx_parts coordinates = rk_ptx_parts_of(&place);
		struct operands items = {0};

		if (coordinates.count > LONGEST_VECTOR)
			rk_lex_expected(&p->lex, "fewer coordinates before this");
		append(p, &items, operand);
		for (size_t i = 0; i < coordinates.count && p->lex.rc == 0; i++)
			append(p, &items, coordinates.items[i]);
		operand = finish_list(p, &items);
		operand.is_address = true;
	}
	rk_lex_expect(&p->lex, "]");
	return operand;
}

/* operand: { list } | ( list ) | [ address | simple | simple "|" simple */
static struct rk_ptx_operand parse_operand(struct parser *p)
{
	struct operands pair = {0};
	struct rk_ptx_operand operand;

	if (rk_lex_accept(&p->lex, "{"))
		return parse_list(p, "}");
	if (rk_lex_accept(&p->lex, "("))
		return parse_list(p, ")");
	if (rk_lex_accept(&p->lex, "["))
		return parse_address(p);
	operand = parse_simple(p);
	if (!rk_lex_accept(&p->lex, "|"))
		return operand;
	append(p, &pair, operand);
	append(p, &pair, parse_simple(p));
	return finish_list(p, &pair);
}

static void add_insn(struct parser *p, struct rk_ptx_insn insn)
{
	if (!insn.opcode || !rk_vec_push(&p->body->insns, insn))
		rk_lex_no_memory(&p->lex);
}

/* Operands in a form that we do not know spoil only their own instruction. */
static void parse_insn(struct parser *p, struct rk_token opcode, struct rk_ptx_operand guard)
{
	struct rk_ptx_insn insn = {.line = opcode.line, .guard = guard};
	struct rk_lexer before = p->lex;
	struct operands operands = {0};
	struct rk_ptx_operand list;

	if (!rk_token_is(p->lex.token, ";")) {
		do
			append(p, &operands, parse_operand(p));
		while (rk_lex_accept(&p->lex, ","));
	}
	rk_lex_expect(&p->lex, ";");
	list = finish_list(p, &operands);
	if (p->lex.rc == RK_EINVALID) {
		p->lex = before;
		rk_lex_skip_statement(&p->lex);
		insn.malformed = true;
	} else {
		insn.operands = list.items;
		insn.operand_count = list.count;
	}
	insn.opcode = rk_arena_copy(&p->body->arena, opcode.text, opcode.length);
	add_insn(p, insn);
}

/* After "name:" comes an instruction, a table of labels, or a description of an indirect call. */
static void parse_label(struct parser *p, struct rk_token name)
{
	struct rk_ptx_operand label = {.kind = RK_OPERAND_LABEL, .target = p->body->insns.count};

	if (rk_lex_accept(&p->lex, ".branchtargets"))
		label = parse_list(p, ";");
	else if (rk_lex_accept(&p->lex, ".callprototype") || rk_lex_accept(&p->lex, ".calltargets"))
		rk_lex_skip_statement(&p->lex);
	define(p, name.text, name.length, label);
}

static void open_scope(struct parser *p)
{
	if (++p->depth > MAX_SCOPE_DEPTH)
		rk_lex_over_limit(&p->lex, MAX_SCOPE_DEPTH, "nested scopes");
	else if (!rk_vec_push(&p->parents, p->scope))
		rk_lex_no_memory(&p->lex);
	else
		p->scope = p->parents.count - 1;
}

static void parse_statement(struct parser *p)
{
	struct rk_ptx_operand guard = {.kind = RK_OPERAND_NONE};
	struct rk_token word;

	if (rk_lex_accept(&p->lex, "{")) {
		open_scope(p);
	} else if (rk_lex_accept(&p->lex, "}")) {
		p->scope = p->parents.items[p->scope];
		p->depth--;
	} else if (rk_ptx_at_declaration(&p->lex)) {
		parse_declaration(p);
	} else if (rk_token_is(p->lex.token, ".loc") || rk_token_is(p->lex.token, ".file")) {
		rk_lex_skip_line(&p->lex, p->lex.token);
	} else if (rk_token_is(p->lex.token, ".pragma") || rk_token_is(p->lex.token, ";")) {
		rk_lex_skip_statement(&p->lex);
	} else {
		if (rk_lex_accept(&p->lex, "@"))
			guard = parse_simple(p);
		word = rk_lex_word(&p->lex);
		if (rk_lex_accept(&p->lex, ":"))
			parse_label(p, word);
		else
			parse_insn(p, word, guard);
	}
}

static void resolve_labels(struct parser *p, const struct pending *pending)
{
	for (size_t i = 0; i < pending->count; i++) {
		struct rk_ptx_operand *operand = &pending->operands[i];
		const struct rk_ptx_operand *found;

		if (operand->kind != RK_OPERAND_NAME)
			continue;
		found = look_up(p, pending->scope, operand->name, strlen(operand->name));
		if (found && (found->kind == RK_OPERAND_LABEL || found->kind == RK_OPERAND_LIST))
			*operand = *found;
	}
}

static uint64_t count_table_targets(const struct rk_ptx_body *body)
{
	uint64_t count = 0;

	RK_EACH(insn, &body->insns)
		for (size_t i = 0; i < insn->operand_count; i++)
			if (rk_ptx_parts_of(&insn->operands[i]).count > LONGEST_VECTOR)
				count += insn->operands[i].count;
	return count;
}

int rk_ptx_parse_body(struct rk_ptx_body *body, struct rk_ptx *ptx,
		      const struct rk_ptx_function *function, struct rk_error *err)
{
	struct parser p = {.ptx = ptx, .body = body};

	*body = (struct rk_ptx_body){0};
	rk_lex_start(&p.lex, function->body, function->body_line, err);
	open_scope(&p);
	RK_EACH(param, &function->params)
		define_variable(&p, *param);
	RK_EACH(result, &function->results)
		define_variable(&p, *result);
	while (!rk_lex_done(&p.lex))
		parse_statement(&p);
	add_insn(&p, (struct rk_ptx_insn){.opcode = "ret", .line = p.lex.token.line});
	if (p.lex.rc == 0)
		RK_EACH(pending, &p.pending)
			resolve_labels(&p, pending);
	if (p.lex.rc == 0 && count_table_targets(body) > MAX_TABLE_TARGETS)
		rk_lex_over_limit(&p.lex, MAX_TABLE_TARGETS,
				  "targets of indirect branches in a function");

	rk_vec_free(&p.parents);
	rk_vec_free(&p.pending);
	rk_map_free(&p.names);
	rk_map_free(&p.numbered);
	if (p.lex.rc < 0)
		rk_ptx_body_free(body);
	return p.lex.rc;
}

void rk_ptx_body_free(struct rk_ptx_body *body)
{
	rk_vec_free(&body->insns);
	rk_vec_free(&body->registers);
	rk_vec_free(&body->variables);
	rk_arena_free(&body->arena);
}

static bool starts_with_word(const char *text, const char *word)
{
	size_t length = strlen(word);

	return strncmp(text, word, length) == 0 && (text[length] == '.' || text[length] == '\0');
}

bool rk_ptx_insn_is(const struct rk_ptx_insn *insn, const char *name)
{
	return starts_with_word(insn->opcode, name);
}

bool rk_ptx_insn_is_one_of(const struct rk_ptx_insn *insn, const char *const *names)
{
	while (*names && !rk_ptx_insn_is(insn, *names))
		names++;
	return *names;
}

bool rk_ptx_insn_has(const struct rk_ptx_insn *insn, const char *modifier)
{
	for (const char *dot = strchr(insn->opcode, '.'); dot; dot = strchr(dot + 1, '.'))
		if (starts_with_word(dot + 1, modifier))
			return true;
	return false;
}

enum rk_ptx_type rk_ptx_insn_type(const struct rk_ptx_insn *insn)
{
	for (const char *dot = strchr(insn->opcode, '.'); dot; dot = strchr(dot + 1, '.')) {
		enum rk_ptx_type type = rk_ptx_type_named(dot + 1, strcspn(dot + 1, "."));

		if (type)
			return type;
	}
	return RK_PTX_NO_TYPE;
}

bool rk_ptx_insn_has_result(const struct rk_ptx_insn *insn)
{
	if (!insn->operand_count || insn->operands[0].is_address)
		return false;
	if (rk_ptx_insn_is(insn, "bar") || rk_ptx_insn_is(insn, "barrier"))
		return rk_ptx_insn_has(insn, "red");
	return !rk_ptx_insn_is(insn, "bra") && !rk_ptx_insn_is(insn, "brx") &&
	       !rk_ptx_insn_is(insn, "call") && !rk_ptx_insn_is(insn, "nanosleep");
}
