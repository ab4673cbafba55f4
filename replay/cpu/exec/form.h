/* The instruction set as tables. Each ops_*.c file has one, next to the functions that it names. */
#ifndef RK_EXEC_FORM_H
#define RK_EXEC_FORM_H

#include "cpu/exec/machine.h"

#define TYPE(name) (1U << RK_PTX_##name)
#define NO_TYPE TYPE(NO_TYPE)
#define SIGNED (TYPE(S16) | TYPE(S32) | TYPE(S64))
#define UNSIGNED (TYPE(U16) | TYPE(U32) | TYPE(U64))
#define INTEGERS (SIGNED | UNSIGNED)
#define INTEGERS_32 (TYPE(S32) | TYPE(U32))
#define INTEGERS_64 (TYPE(S64) | TYPE(U64))
#define BITS (TYPE(B16) | TYPE(B32) | TYPE(B64))
#define WORDS (TYPE(B32) | TYPE(B64))
#define BYTES (TYPE(B8) | TYPE(U8) | TYPE(S8))
#define FLOATS (TYPE(F32) | TYPE(F64))
#define HALVES (TYPE(F16) | TYPE(F16X2))
#define BFLOATS (TYPE(BF16) | TYPE(BF16X2))
#define ALL_FLOATS (FLOATS | HALVES | BFLOATS)

#define ROUNDINGS "rn rz rm rp "
#define SPACES "global const shared shared::cta local param param::entry param::func "
#define SCOPES "cta cluster gpu sys "

/* No form has more. */
#define MAX_OPERANDS 6

/* What an opcode decides by itself, for all the instructions that have it. */
struct rk_opcode {
	const struct rk_form *form; /* NULL when there is no such instruction */
	struct rk_op op;
	unsigned min_arch;
	const char *operands;
	uint8_t lengths[MAX_OPERANDS]; /* the items that each operand must have; 0 for any number */
};

/*
 * Reads what a table cannot say. It may change all of `opcode`, and put `op.details` into the
 * arena. False when the words do not make an instruction, or when the arena has failed.
 */
typedef bool rk_refine_fn(struct rk_opcode *opcode, struct rk_arena *arena);

enum rk_form_flag {
	FORM_LISTED = 1 << 0,	    /* its operands go into `op->listed` */
	FORM_WHOLE_WARP = 1 << 1,   /* the lanes wait for each other before it */
	FORM_MEMBERS = 1 << 2,	    /* so do those that its last operand names */
	FORM_HOLDS_COPIES = 1 << 3, /* it needs `warp->held_copies` */
};

/*
 * An opcode matches when it has the first word of `name`, all its other words, one of `types` as
 * its first type, and no word besides but those in `optional`. The first match counts.
 *
 * `operands` has a letter for each result, then "=", then a letter for each source:
 *   t  the first type     s  the second type     w  twice as wide as the first type
 *   u  u32                p  a predicate         a  an address                l  a label
 *   r  exactly 32 bits    f  exactly f32         d  exactly f64
 *   h  in brackets, the handle of a texture and then any coordinates
 *   m  an address with its offset added in; only two can be an "a"
 * A capital letter also takes a list, such as {a, b} or d|p. Operands after "?" may be left out.
 */
struct rk_form {
	const char *name;
	const char *optional;
	uint32_t types;
	const char *operands;
	rk_scalar_fn *scalar;
	rk_run_fn *run; /* NULL to call `scalar` for each lane */
	rk_gather_fn *gather;
	unsigned min_arch;
	unsigned flags;
	rk_refine_fn *refine;
};

/* Each ends with an empty row. */
extern const struct rk_form rk_async_forms[], rk_atomic_forms[], rk_barrier_forms[], rk_bit_forms[],
	rk_compare_forms[], rk_control_forms[], rk_convert_forms[], rk_float_forms[],
	rk_fragment_forms[], rk_hint_forms[], rk_integer_forms[], rk_matrix_forms[],
	rk_mbarrier_forms[], rk_memory_forms[], rk_move_forms[], rk_texture_forms[],
	rk_video_forms[], rk_warp_forms[];
/* All of those, in the order in which they are tried. */
extern const struct rk_form *const rk_form_tables[];
extern const size_t rk_form_table_count;

/* Fills in a zeroed `opcode`, whose op keeps `text`. Check the arena afterwards. */
void rk_form_match(struct rk_opcode *opcode, const char *text, struct rk_arena *arena);
/* Whether `word`, of this length, is in a list that is separated by `separator`. */
bool rk_word_in(const char *list, char separator, const char *word, size_t length);
/* Whether the op's opcode has any of these words, which are separated by spaces. */
bool rk_op_has(const struct rk_op *op, const char *words);
/* The index of the first of these words that the op's opcode has, or -1. */
int rk_op_choice(const struct rk_op *op, const char *words);

/* Calls the op's scalar function, once for each half of a packed type. */
uint64_t rk_compute(const struct rk_op *op, const uint64_t *in);

/* ops_integer.c and ops_bits.c: what atomics and warp reductions compute too. */
rk_scalar_fn rk_add, rk_minimum, rk_maximum, rk_and, rk_or, rk_xor;

/* ops_float.c: a * b + c in the op's type and rounding. */
uint64_t rk_fused(const struct rk_op *op, double a, double b, double c);

/* What the versions that work on whole rows fall back on. */
rk_run_fn rk_run_load, rk_run_store, rk_run_atomic, rk_run_gather;

/* ops_control.c: instructions that the decoder builds itself. */
rk_run_fn rk_run_branch, rk_run_branch_table, rk_run_call, rk_run_exit, rk_run_unsupported;

static inline unsigned rk_bits_of(const struct rk_op *op)
{
	return rk_ptx_type_bits(op->type);
}

static inline bool rk_is_signed(const struct rk_op *op)
{
	return rk_ptx_type_is_signed(op->type);
}

#endif
