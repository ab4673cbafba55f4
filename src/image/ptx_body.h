/* The instructions of one PTX function, with names resolved and scopes flattened. */
#ifndef RK_IMAGE_PTX_BODY_H
#define RK_IMAGE_PTX_BODY_H

#include "image/ptx_lex.h"

enum rk_operand_kind {
	RK_OPERAND_NONE, /* also the sink, "_" */
	RK_OPERAND_REGISTER,
	RK_OPERAND_LITERAL,
	RK_OPERAND_VARIABLE,
	RK_OPERAND_FUNCTION,
	RK_OPERAND_LABEL,
	RK_OPERAND_NAME, /* declared nowhere: a special register, or a mistake */
	RK_OPERAND_LIST, /* {a, b}, (a, b), a|b, [texture, {x, y}], or the labels of .branchtargets
			  */
};

struct rk_ptx_operand {
	enum rk_operand_kind kind;
	bool negated;	 /* !p */
	bool is_address; /* in brackets */
	int64_t offset;
	union {
		uint32_t reg;	 /* an index into the body's registers */
		uint32_t target; /* the index of the instruction at the label */
		struct rk_literal literal;
		struct rk_ptx_variable *variable;
		struct rk_ptx_function *function;
		const char *name;
		struct {
			struct rk_ptx_operand *items;
			size_t count;
		};
	};
};

struct rk_ptx_insn {
	const char *opcode; /* with its modifiers: "ld.global.f32" */
	unsigned line;
	bool malformed; /* the operands did not parse, and are left out */
	struct rk_ptx_operand guard;
	struct rk_ptx_operand *operands;
	size_t operand_count;
};

struct rk_ptx_body {
	RK_VEC(struct rk_ptx_insn) insns; /* the last is always an unguarded "ret" */
	RK_VEC(enum rk_ptx_type) registers;
	RK_VEC(struct rk_ptx_variable *) variables; /* declared in the body, in any scope */
	struct rk_arena arena;
};

/* Free the body before the module. */
int rk_ptx_parse_body(struct rk_ptx_body *body, struct rk_ptx *ptx,
		      const struct rk_ptx_function *function, struct rk_error *err);
void rk_ptx_body_free(struct rk_ptx_body *body);

/* Whether the opcode's first word is `name`. */
bool rk_ptx_insn_is(const struct rk_ptx_insn *insn, const char *name);
/* The same for a list that ends with NULL. */
bool rk_ptx_insn_is_one_of(const struct rk_ptx_insn *insn, const char *const *names);
#define RK_PTX_IS_ONE_OF(insn, ...) \
	rk_ptx_insn_is_one_of(insn, (const char *const[]){__VA_ARGS__, NULL})
/* Whether one of the words after the first is `modifier`. */
bool rk_ptx_insn_has(const struct rk_ptx_insn *insn, const char *modifier);
/* The first type among the modifiers, which is that of the result. */
enum rk_ptx_type rk_ptx_insn_type(const struct rk_ptx_insn *insn);
/* Whether the first operand is written to. */
bool rk_ptx_insn_has_result(const struct rk_ptx_insn *insn);

/* An operand as a list: its items if it is one, else itself alone. */
struct rk_ptx_parts {
	const struct rk_ptx_operand *items;
	size_t count;
};

static inline struct rk_ptx_parts rk_ptx_parts_of(const struct rk_ptx_operand *operand)
{
	if (operand->kind == RK_OPERAND_LIST)
		return (struct rk_ptx_parts){operand->items, operand->count};
	return (struct rk_ptx_parts){operand, 1};
}

#endif
