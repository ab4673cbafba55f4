/* What the stages that turn PTX into a program share. program.c runs them in order. */
#ifndef RK_EXEC_DECODE_H
#define RK_EXEC_DECODE_H

#include "cpu/exec/form.h"
#include "cpu/exec/versions.h"
#include "image/ptx_body.h"
#include "image/ptx_reach.h"

/* A run of instructions, [first, end), that is entered only at the top. */
struct rk_basic_block {
	uint32_t first;
	uint32_t end;
};

struct rk_block_order {
	RK_VEC(struct rk_basic_block) blocks;
};

struct rk_decoder {
	struct rk_program *program;
	struct rk_ptx *ptx;
	const struct rk_map *addresses;
	const struct rk_switches *switches;
	struct rk_ptx_reach reach; /* its functions match the routines and the bodies, by index */
	struct rk_ptx_body *bodies;
	struct rk_map offsets;	   /* of variables within their space or frame, plus one */
	struct rk_map constants;   /* rows, by width and value */
	struct rk_map dependences; /* of the rows that are computed ahead, plus one */
	struct rk_map opcodes;	   /* what was matched before */
	struct rk_arena scratch;
	int rc; /* the first error */
	struct rk_error *err;

	/* The function being decoded */
	const struct rk_ptx_function *function;
	struct rk_routine *routine;
	struct rk_ptx_body *body;
	const char *lacking; /* why the current instruction cannot run */
};

static inline void rk_decoder_no_memory(struct rk_decoder *d)
{
	if (d->rc == 0)
		d->rc = rk_no_memory(d->err);
}

static inline void rk_decoder_over_limit(struct rk_decoder *d, unsigned limit, const char *what)
{
	if (d->rc == 0)
		d->rc = rk_fail(d->err, RK_EUNSUPPORTED, "the CPU device takes at most %u %s",
				limit, what);
}

/* That of the function which the operand names. 0 for the kernel, and for any other operand. */
static inline size_t rk_callee_index(const struct rk_decoder *d,
				     const struct rk_ptx_operand *operand)
{
	return operand->kind == RK_OPERAND_FUNCTION
		       ? rk_ptx_reach_index(&d->reach, operand->function)
		       : 0;
}

/*
 * layout.c: the reachable blocks of the current body, with loops in one piece and joins after all
 * that leads there. False after an error.
 */
bool rk_order_blocks(struct rk_decoder *d, struct rk_block_order *order);
bool rk_falls_through(const struct rk_ptx_insn *insn);

/* fuse.c: turns a mul and an add into an fma where ptxas would. Negated sources mark a sub. */
bool rk_fuse(struct rk_ptx_body *body, const struct rk_block_order *order);

/* decode.c: appends the ops of an instruction. Targets are still indexes of instructions. */
void rk_decode(struct rk_decoder *d, const struct rk_ptx_insn *insn);
void rk_emit(struct rk_decoder *d, struct rk_op op);

/* operand.c */
rk_ref rk_decode_register(const struct rk_decoder *d, const struct rk_ptx_operand *operand);
rk_ref rk_constant(struct rk_decoder *d, uint64_t value, enum rk_ptx_type type);
/* A row that no routine writes, for a value that is computed ahead. */
rk_ref rk_new_lasting_row(struct rk_decoder *d, rk_ref kind, enum rk_dependence dependence);
enum rk_dependence rk_dependence_of(const struct rk_decoder *d, rk_ref ref);
/* Whether the row holds a literal, and which. */
bool rk_is_literal(const struct rk_decoder *d, rk_ref ref, uint64_t *value);
/* A value of this type. It may emit ops that compute it. */
rk_ref rk_decode_value(struct rk_decoder *d, const struct rk_ptx_operand *operand,
		       enum rk_ptx_type type);
/* Gives the base and sets `*offset`. It may correct the op's space. */
rk_ref rk_decode_address(struct rk_decoder *d, struct rk_op *op,
			 const struct rk_ptx_operand *operand, int64_t *offset);
/* Notes that the current instruction needs something that the executor does not have. */
void rk_lack(struct rk_decoder *d, const char *format, ...) RK_PRINTF(2, 3);

/*
 * These rewrite the current routine, whose ops are the last ones, and whose registers are still
 * virtual. optimize.c runs the other two.
 */
void rk_optimize(struct rk_decoder *d);
void rk_hoist(struct rk_decoder *d);
void rk_fold_addresses(struct rk_decoder *d);
/* Has a setup compute the op, whose sources are all computed ahead. Its results become rows. */
void rk_compute_ahead(struct rk_decoder *d, struct rk_op *op);

/* slots.c: gives rows to the virtual registers of the routine, whose ops are the last ones. */
bool rk_assign_rows(struct rk_program *program, struct rk_routine *routine, size_t register_count);

#endif
