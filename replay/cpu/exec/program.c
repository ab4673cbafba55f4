/* Builds a program: places variables, then decodes each function after those that it calls. */
#include "cpu/exec/decode.h"
#include "cpu/inspect/hooks.h"

#define FRAME_ALIGNMENT 16
#define MAX_LOCAL_BYTES (512 * RK_KIB)
#define MAX_SHARED_BYTES RK_MIB
#define MAX_CALL_DEPTH 1024

uint64_t rk_function_address(const char *name)
{
	return FUNCTION_WINDOW + (rk_hash_text(name).low & rk_low_bits(40)) * FRAME_ALIGNMENT;
}

/* Places the variable at the end of a space or frame of `*size` bytes. */
static struct rk_slot place(struct rk_decoder *d, const struct rk_ptx_variable *variable,
			    uint32_t *size, uint64_t limit)
{
	uint64_t offset = rk_round_up(*size, variable->align);

	if (!rk_fits(offset, variable->size, limit) && d->rc == 0)
		d->rc = rk_fail(d->err, RK_EINVALID,
				"the variable '%s' does not fit into the %s of %s memory",
				variable->name, rk_size_label(limit).text,
				rk_ptx_space_name(variable->space));
	if (!rk_map_put(&d->offsets, rk_variable_key(variable), offset + 1))
		rk_decoder_no_memory(d);
	*size = offset + variable->size;
	return (struct rk_slot){offset, variable->size};
}

static bool is_shared(const struct rk_ptx_variable *variable, bool dynamic)
{
	return variable->space == RK_PTX_SHARED && (variable->size == 0) == dynamic;
}

/* All dynamic arrays start at one address, after the static ones. */
static void place_shared(struct rk_decoder *d, uint32_t *size, bool dynamic)
{
	RK_EACH(variable, &d->reach.variables)
		if (is_shared(*variable, dynamic))
			place(d, *variable, size, MAX_SHARED_BYTES);
	for (size_t i = 0; i < d->reach.functions.count; i++)
		RK_EACH(variable, &d->bodies[i].variables)
			if (is_shared(*variable, dynamic))
				place(d, *variable, size, MAX_SHARED_BYTES);
}

static void place_spaces(struct rk_decoder *d)
{
	struct rk_program *program = d->program;

	RK_EACH(param, &d->reach.functions.items[0]->params)
		place(d, *param, &program->param_bytes, RK_MAX_PARAM_BYTES);
	place_shared(d, &program->shared_bytes, false);
	program->dynamic_shared_offset = rk_round_up(program->shared_bytes, FRAME_ALIGNMENT);
	/* The first pass finds the strictest alignment, and the second puts all of them there. */
	place_shared(d, &program->dynamic_shared_offset, true);
	place_shared(d, &program->dynamic_shared_offset, true);
}

static void place_frame(struct rk_decoder *d, const struct rk_ptx_function *function)
{
	struct rk_routine *routine = d->routine;
	uint32_t size = FRAME_HEADER;

	RK_EACH(param, &function->params)
		if (!function->is_kernel &&
		    !rk_vec_push(&routine->params, place(d, *param, &size, MAX_LOCAL_BYTES)))
			rk_decoder_no_memory(d);
	RK_EACH(result, &function->results)
		routine->result = place(d, *result, &size, MAX_LOCAL_BYTES);
	RK_EACH(variable, &d->body->variables)
		if ((*variable)->space == RK_PTX_LOCAL || (*variable)->space == RK_PTX_PARAM)
			place(d, *variable, &size, MAX_LOCAL_BYTES);
	routine->saved_offset = size;
}

static void emit_blocks(struct rk_decoder *d, const struct rk_block_order *order, uint32_t *starts)
{
	const struct rk_ptx_insn *insns = d->body->insns.items;

	RK_EACH(block, &order->blocks) {
		bool next_follows = block + 1 < order->blocks.items + order->blocks.count &&
				    block[1].first == block->end;

		starts[block->first] = d->program->ops.count;
		for (uint32_t i = block->first; i < block->end && d->rc == 0; i++)
			rk_decode(d, &insns[i]);
		if (!next_follows && rk_falls_through(&insns[block->end - 1]))
			rk_emit(d, (struct rk_op){rk_run_branch, .target = block->end,
						  .opcode = "bra"});
	}
}

static void resolve_targets(struct rk_decoder *d, const uint32_t *starts)
{
	for (size_t at = d->routine->entry; at < d->program->ops.count; at++) {
		struct rk_op *op = &d->program->ops.items[at];

		for (size_t i = 0; i < rk_target_count(op); i++)
			rk_targets_of(op)[i] = starts[rk_targets_of(op)[i]];
	}
}

static void emit_function(struct rk_decoder *d, size_t index)
{
	struct rk_block_order order = {0};
	uint32_t *starts = calloc(d->bodies[index].insns.count, sizeof *starts);

	d->function = d->reach.functions.items[index];
	d->body = &d->bodies[index];
	d->routine = &d->program->routines[index];
	d->routine->entry = d->program->ops.count;
	place_frame(d, d->function);
	if (!starts ||
	    (rk_order_blocks(d, &order) && d->switches->fmad && !rk_fuse(d->body, &order)))
		rk_decoder_no_memory(d);
	else
		emit_blocks(d, &order, starts);
	if (d->rc == 0 && starts) {
		resolve_targets(d, starts);
		rk_mark_effects(d);
		if (d->program->tuning.code != RK_CODE_PLAIN)
			rk_optimize(d);
		if (!rk_assign_rows(d->program, d->routine, d->body->registers.count))
			rk_decoder_no_memory(d);
	}
	rk_vec_free(&order.blocks);
	free(starts);
}

/* A routine has a name once it is entered here, and a frame once it is done. */
static void emit_after_callees(struct rk_decoder *d, size_t index, unsigned depth)
{
	const struct rk_ptx_function *function = d->reach.functions.items[index];
	struct rk_routine *routine = &d->program->routines[index];

	if (routine->name || !function->body.size || d->rc < 0) {
		d->program->reentrant |= routine->name && !routine->saved_offset;
		return;
	}
	if (depth > MAX_CALL_DEPTH)
		rk_decoder_over_limit(d, MAX_CALL_DEPTH, "functions that each call the next");
	routine->name = function->name;
	routine->address = rk_function_address(function->name);
	RK_EACH(insn, &d->bodies[index].insns) {
		if (!rk_ptx_insn_is(insn, "call"))
			continue;
		for (size_t i = 0, callee; i < insn->operand_count; i++)
			if ((callee = rk_callee_index(d, &insn->operands[i])))
				emit_after_callees(d, callee, depth + 1);
	}
	if (d->rc == 0)
		emit_function(d, index);
}

/* The stack has room for every frame at once, up to a limit. A call that goes beyond it faults. */
static void size_frames(struct rk_program *program)
{
	uint64_t total = program->reentrant ? RECURSION_BYTES : 0;

	for (size_t i = 0; i < program->routine_count; i++) {
		struct rk_routine *routine = &program->routines[i];
		size_t saved = program->reentrant && i ? routine->rows.count * sizeof(uint64_t) : 0;

		routine->frame_bytes = rk_round_up(routine->saved_offset + saved, FRAME_ALIGNMENT);
		total += routine->frame_bytes;
	}
	program->local_bytes = RK_MIN(total, MAX_LOCAL_BYTES + RECURSION_BYTES);
}

static int decode_all(struct rk_decoder *d)
{
	struct rk_program *program = d->program;
	size_t count = d->reach.functions.count;
	int rc;

	if ((rc = rk_cpu_tuning_read(&program->tuning, d->err)) < 0)
		return rc;
	d->bodies = rk_arena_alloc(&d->scratch, count, sizeof *d->bodies);
	program->routines = rk_arena_alloc(&program->arena, count, sizeof *program->routines);
	if (!d->bodies || !program->routines)
		return rk_no_memory(d->err);
	program->routine_count = count;
	for (size_t i = 0; i < count && d->rc == 0; i++)
		if (d->reach.functions.items[i]->body.size)
			d->rc = rk_ptx_parse_body(&d->bodies[i], d->ptx,
						  d->reach.functions.items[i], d->err);
	rk_new_row(program, REF_WIDE); /* row 0, for operands that are left out */
	program->frame = rk_new_row(program, REF_WIDE);
	program->carry = rk_new_row(program, REF_PRED);
	program->reentrant = d->reach.traits & RK_USES_FUNCTION_POINTERS;
	place_spaces(d);
	for (size_t i = count; i-- > 0;)
		emit_after_callees(d, i, 0);
	size_frames(program);
	if (program->register_bytes > REF_OFFSET)
		rk_decoder_over_limit(d, MAX_ROW_MIB, "MiB of registers in a warp");
	if (d->rc == 0 && !rk_choose_versions(program, d->switches))
		rk_decoder_no_memory(d);
	return d->rc;
}

int rk_program_build(struct rk_program **out, struct rk_ptx *ptx, const char *kernel,
		     const struct rk_map *addresses, const struct rk_switches *switches,
		     struct rk_error *err)
{
	struct rk_decoder d = {NULL, ptx, addresses, switches, .err = err};
	int rc;

	if ((rc = rk_ptx_reach(&d.reach, ptx, kernel, err)) < 0)
		return rc;
	d.program = calloc(1, sizeof *d.program);
	rc = d.program ? decode_all(&d) : rk_no_memory(err);
	for (size_t i = 0; d.bodies && i < d.reach.functions.count; i++)
		rk_ptx_body_free(&d.bodies[i]);
	rk_ptx_reach_free(&d.reach);
	rk_map_free(&d.offsets);
	rk_map_free(&d.constants);
	rk_map_free(&d.dependences);
	rk_map_free(&d.opcodes);
	rk_arena_free(&d.scratch);
	if (rc < 0)
		rk_program_free(d.program);
	else
		*out = d.program;
	return rc;
}

void rk_program_free(struct rk_program *program)
{
	if (!program)
		return;
	for (size_t i = 0; i < program->routine_count; i++) {
		rk_vec_free(&program->routines[i].params);
		rk_vec_free(&program->routines[i].rows);
	}
	for (size_t i = 0; i < RK_COUNT(program->setups); i++)
		rk_vec_free(&program->setups[i]);
	rk_vec_free(&program->ops);
	rk_vec_free(&program->specials);
	rk_buf_free(&program->constants);
	rk_arena_free(&program->arena);
	free(program);
}

uint32_t rk_program_shared_bytes(const struct rk_program *program)
{
	return program->shared_bytes;
}

uint32_t rk_program_local_bytes(const struct rk_program *program)
{
	return program->routines[0].saved_offset - FRAME_HEADER;
}
