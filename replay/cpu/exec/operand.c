/* Turns operands into rows. */
#include "cpu/exec/decode.h"

#include <stdarg.h>
#include <stdio.h>

void rk_lack(struct rk_decoder *d, const char *format, ...)
{
	char text[RK_MESSAGE_SIZE / 2];
	va_list args;

	if (d->lacking)
		return;
	va_start(args, format);
	vsnprintf(text, sizeof text, format, args);
	va_end(args);
	if (!(d->lacking = rk_arena_copy(&d->program->arena, text, strlen(text))))
		rk_decoder_no_memory(d);
}

static rk_ref kind_of(enum rk_ptx_type type)
{
	if (type == RK_PTX_PRED)
		return REF_PRED;
	return rk_ptx_type_bits(type) > 32 ? REF_WIDE : 0;
}

rk_ref rk_decode_register(const struct rk_decoder *d, const struct rk_ptx_operand *operand)
{
	rk_ref kind;

	if (operand->kind != RK_OPERAND_REGISTER)
		return 0;
	kind = kind_of(d->body->registers.items[operand->reg]);
	if (kind == REF_PRED && operand->negated)
		kind |= REF_NEGATED;
	return REF_VIRTUAL | kind | operand->reg;
}

static rk_ref new_constant(struct rk_decoder *d, rk_ref kind, uint64_t value)
{
	struct rk_buf *pool = &d->program->constants;
	rk_ref ref = REF_CONST | kind | (pool->size & REF_OFFSET);

	if (pool->size + rk_row_bytes(REF_WIDE) > REF_OFFSET) {
		rk_decoder_over_limit(d, MAX_ROW_MIB, "MiB of distinct constants in a kernel");
		return ref;
	}
	FOR_ALL_LANES(lane)
		rk_buf_number(pool, value, kind == REF_WIDE ? 8 : 4);
	if (pool->failed)
		rk_decoder_no_memory(d);
	return ref;
}

rk_ref rk_constant(struct rk_decoder *d, uint64_t value, enum rk_ptx_type type)
{
	rk_ref kind = kind_of(type);
	rk_ref ref = rk_map_get(&d->constants, rk_key(kind, value));

	if (ref)
		return ref;
	ref = new_constant(d, kind, kind == REF_PRED && value ? UINT64_MAX : value);
	if (!rk_map_put(&d->constants, rk_key(kind, value), ref))
		rk_decoder_no_memory(d);
	return ref;
}

static struct rk_hash row_key(rk_ref ref)
{
	return rk_key(0, ref & ~REF_NEGATED);
}

rk_ref rk_new_lasting_row(struct rk_decoder *d, rk_ref kind, enum rk_dependence dependence)
{
	rk_ref ref =
		dependence == ON_THREAD ? rk_new_row(d->program, kind) : new_constant(d, kind, 0);

	if (!rk_map_put(&d->dependences, row_key(ref), dependence + 1))
		rk_decoder_no_memory(d);
	return ref;
}

enum rk_dependence rk_dependence_of(const struct rk_decoder *d, rk_ref ref)
{
	uint64_t known = rk_map_get(&d->dependences, row_key(ref));

	if (known)
		return known - 1;
	return ref & REF_CONST ? ON_LAUNCH : ON_ANYTHING;
}

bool rk_is_literal(const struct rk_decoder *d, rk_ref ref, uint64_t *value)
{
	if (d->rc < 0 || !(ref & REF_CONST) || rk_map_get(&d->dependences, row_key(ref)))
		return false;
	*value = rk_load(d->program->constants.data + (ref & REF_OFFSET), ref & REF_WIDE ? 8 : 4);
	return true;
}

/* Emits an op that sets a new wide register, and returns that. */
static rk_ref emit_into_temporary(struct rk_decoder *d, struct rk_op op)
{
	op.results[0] = REF_VIRTUAL | REF_WIDE | d->body->registers.count;
	op.result_count = 1;
	op.result_type = RK_PTX_U64;
	if (!rk_vec_push(&d->body->registers, RK_PTX_U64))
		rk_decoder_no_memory(d);
	rk_emit(d, op);
	return op.results[0];
}

static rk_ref emit_sum(struct rk_decoder *d, rk_ref base, uint64_t offset)
{
	return emit_into_temporary(d, (struct rk_op){
					      .opcode = "add.u64",
					      .scalar = rk_add,
					      .sources = {base, rk_constant(d, offset, RK_PTX_U64)},
					      .source_types = {RK_PTX_U64, RK_PTX_U64},
					      .source_count = 2,
				      });
}

static rk_ref special_register(struct rk_decoder *d, const char *name)
{
	struct rk_special_row row = {rk_special_named(name)};
	rk_run_fn *clock = rk_clock_named(name);

	if (clock)
		return emit_into_temporary(d, (struct rk_op){.opcode = "clock", .run = clock});
	if (!row.special) {
		rk_lack(d, "the register '%s'", name);
		return 0;
	}
	RK_EACH(known, &d->program->specials)
		if (known->special == row.special)
			return known->ref;
	row.ref = rk_new_lasting_row(d, 0, row.special->dependence);
	if (!rk_vec_push(&d->program->specials, row))
		rk_decoder_no_memory(d);
	return row.ref;
}

/* The parameters of calls live in the frame, like local variables. */
static enum rk_ptx_space home_of(const struct rk_decoder *d, const struct rk_ptx_variable *variable)
{
	if (variable->space == RK_PTX_PARAM &&
	    rk_ptx_param_index(d->reach.functions.items[0], variable) < 0)
		return RK_PTX_LOCAL;
	return variable->space;
}

/* The variable's address within its space, or its offset within the frame. */
static uint64_t place_of(struct rk_decoder *d, const struct rk_ptx_variable *variable)
{
	uint64_t address = rk_map_get(d->addresses, rk_variable_key(variable));
	uint64_t offset = rk_map_get(&d->offsets, rk_variable_key(variable));

	if (address)
		return address;
	if (!offset)
		rk_lack(d, "memory for the variable '%s'", variable->name);
	return offset - 1;
}

/* A kernel's own frame comes first in local memory. */
static rk_ref frame_of(struct rk_decoder *d)
{
	return d->routine == d->program->routines ? rk_constant(d, 0, RK_PTX_U64)
						  : d->program->frame;
}

static rk_ref variable_address(struct rk_decoder *d, const struct rk_ptx_operand *operand,
			       enum rk_ptx_type type)
{
	uint64_t place = place_of(d, operand->variable) + operand->offset;

	if (home_of(d, operand->variable) == RK_PTX_LOCAL)
		return emit_sum(d, frame_of(d), place);
	return rk_constant(d, place, type);
}

rk_ref rk_decode_value(struct rk_decoder *d, const struct rk_ptx_operand *operand,
		       enum rk_ptx_type type)
{
	switch (operand->kind) {
	case RK_OPERAND_REGISTER:
		if (operand->offset)
			return emit_sum(d, rk_decode_register(d, operand), operand->offset);
		return rk_decode_register(d, operand);
	case RK_OPERAND_LITERAL:
		return rk_constant(d, rk_literal_bits(operand->literal, type) + operand->offset,
				   type);
	case RK_OPERAND_VARIABLE:
		return variable_address(d, operand, type);
	case RK_OPERAND_FUNCTION:
		return rk_constant(d, rk_function_address(operand->function->name), type);
	case RK_OPERAND_NAME:
		return special_register(d, operand->name);
	default:
		return rk_constant(d, 0, type);
	}
}

rk_ref rk_decode_address(struct rk_decoder *d, struct rk_op *op,
			 const struct rk_ptx_operand *operand, int64_t *offset)
{
	struct rk_ptx_operand base = *operand;
	enum rk_ptx_space home;

	*offset = operand->offset;
	if (operand->kind != RK_OPERAND_VARIABLE) {
		if (op->space == RK_PTX_PARAM && d->routine != d->program->routines)
			op->space = RK_PTX_LOCAL;
		base.offset = 0;
		return rk_decode_value(d, &base, RK_PTX_U64);
	}
	home = home_of(d, operand->variable);
	if (op->space == RK_PTX_GENERIC || op->space == RK_PTX_PARAM)
		op->space = home;
	*offset = (int64_t)((uint64_t)*offset + place_of(d, operand->variable));
	return home == RK_PTX_LOCAL ? frame_of(d) : rk_constant(d, 0, RK_PTX_U64);
}
