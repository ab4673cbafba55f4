/* Turns one instruction into an op, as its form describes. */
#include "cpu/exec/decode.h"

#include "cpu/exec/variation.h"

#include <ctype.h>

#define MAX_OPS (4 << 20)

void rk_emit(struct rk_decoder *d, struct rk_op op)
{
	op.scale = 1;
	if (d->program->ops.count == MAX_OPS)
		rk_decoder_over_limit(d, MAX_OPS, "instructions in a kernel and all that it calls");
	else if (!rk_vec_push(&d->program->ops, op))
		rk_decoder_no_memory(d);
}

/* Matching is slow, and a kernel has few distinct opcodes. */
static const struct rk_opcode *match(struct rk_decoder *d, const char *text)
{
	struct rk_arena *arena = &d->program->arena;
	struct rk_hash key = rk_hash_text(text);
	struct rk_opcode *opcode = rk_map_get_pointer(&d->opcodes, key);

	if (opcode)
		return opcode;
	opcode = rk_arena_alloc(&d->scratch, 1, sizeof *opcode);
	if (opcode && (text = rk_arena_copy(arena, text, strlen(text)))) {
		rk_form_match(opcode, text, arena);
		rk_vary(opcode, d->switches, arena);
	}
	if (!opcode || arena->failed || !rk_map_put_pointer(&d->opcodes, key, opcode)) {
		rk_decoder_no_memory(d);
		return NULL;
	}
	return opcode;
}

static enum rk_ptx_type twice_as_wide(enum rk_ptx_type type)
{
	return type ? type + 1 : RK_PTX_U64;
}

static enum rk_ptx_type type_for(const struct rk_op *op, char letter)
{
	switch (tolower(letter)) {
	case 't':
		return op->type;
	case 's':
		return op->second;
	case 'w':
		return twice_as_wide(op->type);
	case 'p':
		return RK_PTX_PRED;
	case 'a':
	case 'm':
		return RK_PTX_U64;
	case 'f':
		return RK_PTX_F32;
	case 'd':
		return RK_PTX_F64;
	default:
		return RK_PTX_U32;
	}
}

/* Instructions that work on whole rows rely on their width. */
static bool has_wrong_width(rk_ref ref, char letter)
{
	if (!ref || !strchr("rfd", tolower(letter)))
		return false;
	return (ref & (REF_PRED | REF_WIDE)) != (tolower(letter) == 'd' ? REF_WIDE : 0);
}

static bool add_results(struct rk_decoder *d, struct rk_op *op, struct rk_ptx_parts parts,
			char letter)
{
	unsigned room = op->listed ? MAX_LISTED_RESULTS : MAX_RESULTS;

	op->result_type = type_for(op, letter);
	RK_EACH(part, &parts) {
		rk_ref ref = rk_decode_register(d, part);

		if (op->result_count == room || part->is_address || has_wrong_width(ref, letter) ||
		    (part->kind != RK_OPERAND_REGISTER && part->kind != RK_OPERAND_NONE))
			return false;
		rk_results_of(op)[op->result_count++] = ref;
	}
	return true;
}

static bool add_targets(struct rk_decoder *d, struct rk_op *op, struct rk_ptx_parts labels)
{
	RK_EACH(label, &labels)
		if (label->kind != RK_OPERAND_LABEL)
			return false;
	if (op->run == rk_run_branch) {
		op->target = labels.items[0].target;
		return true;
	}
	if (!(op->targets =
		      rk_arena_alloc(&d->program->arena, labels.count, sizeof *op->targets))) {
		rk_decoder_no_memory(d);
		return false;
	}
	RK_EACH(label, &labels)
		op->targets[op->target++] = label->target;
	return true;
}

/* A stored register may be wider than the type, but not narrower. */
static bool is_too_narrow(const struct rk_op *op, rk_ref ref, enum rk_ptx_type type)
{
	return rk_starts_with(op->opcode, "st.") &&
	       rk_row_bytes(ref) * 8 < LANES * rk_ptx_type_bits(type);
}

static bool push_source(struct rk_op *op, rk_ref ref, enum rk_ptx_type type)
{
	if (op->source_count == (op->listed ? MAX_LISTED_SOURCES : MAX_SOURCES))
		return false;
	if (!op->listed)
		op->source_types[op->source_count] = type;
	rk_sources_of(op)[op->source_count++] = ref;
	return true;
}

static bool add_handle(struct rk_decoder *d, struct rk_op *op, struct rk_ptx_parts parts)
{
	if (parts.items[0].kind == RK_OPERAND_VARIABLE)
		rk_lack(d, "texture and surface references");
	RK_EACH(part, &parts) {
		bool is_float = part->kind == RK_OPERAND_LITERAL &&
				part->literal.kind != RK_LITERAL_INTEGER;
		enum rk_ptx_type type = is_float ? RK_PTX_F32 : RK_PTX_U64;

		if (!push_source(op, rk_decode_value(d, part, type), type))
			return false;
	}
	return parts.items[0].is_address;
}

static bool add_sources(struct rk_decoder *d, struct rk_op *op, struct rk_ptx_parts parts,
			char letter)
{
	enum rk_ptx_type type = type_for(op, letter);

	if (tolower(letter) == 'l')
		return add_targets(d, op, parts);
	if (tolower(letter) == 'h')
		return add_handle(d, op, parts);
	RK_EACH(part, &parts) {
		int64_t *offset = op->source_count ? &op->source_offset : &op->offset;
		rk_ref ref;

		if (part->is_address != (letter == 'a' || letter == 'm') || !type)
			return false;
		if (part->negated && rk_ptx_type_is_float(type))
			op->modifiers |= op->source_count ? MOD_NEGATE_ADDEND : MOD_NEGATE_PRODUCT;
		ref = letter == 'a' ? rk_decode_address(d, op, part, offset)
				    : rk_decode_value(d, part, type);
		if (part->is_address ? ref & REF_PRED : is_too_narrow(op, ref, type))
			return false;
		if (has_wrong_width(ref, letter) || !push_source(op, ref, type))
			return false;
	}
	return true;
}

static bool add_operands(struct rk_decoder *d, struct rk_op *op, const struct rk_ptx_insn *insn,
			 const struct rk_opcode *opcode)
{
	bool is_source = false;
	bool optional = false;
	size_t used = 0;

	for (const char *letters = opcode->operands; *letters; letters++) {
		struct rk_ptx_parts parts;

		is_source |= *letters == '=';
		optional |= *letters == '?';
		if (!isalpha(*letters))
			continue;
		if (used == insn->operand_count)
			return optional;
		parts = rk_ptx_parts_of(&insn->operands[used]);
		if (opcode->lengths[used] && parts.count != opcode->lengths[used])
			return false;
		used++;
		if (parts.count == 0 || (parts.count > 1 && islower(*letters)) ||
		    !(is_source ? add_sources : add_results)(d, op, parts, *letters))
			return false;
	}
	return used == insn->operand_count;
}

static enum rk_ptx_type half_of(enum rk_ptx_type type)
{
	return type == RK_PTX_F16X2 || type == RK_PTX_BF16X2 ? type - 1 : type;
}

/* Scalar functions see one half at a time. */
static void unpack_types(struct rk_op *op)
{
	if (half_of(op->type) == op->type && half_of(op->second) == op->second)
		return;
	op->modifiers |= MOD_PACKED;
	op->type = half_of(op->type);
	op->second = half_of(op->second);
}

static struct rk_slot slot_of(struct rk_decoder *d, const struct rk_ptx_operand *operand)
{
	uint64_t offset = 0;

	if (operand->kind == RK_OPERAND_VARIABLE && operand->variable->space == RK_PTX_PARAM &&
	    rk_ptx_param_index(d->function, operand->variable) < 0)
		offset = rk_map_get(&d->offsets, rk_variable_key(operand->variable));
	if (offset)
		return (struct rk_slot){offset - 1, operand->variable->size};
	rk_lack(d, "calls that pass values other than in .param variables");
	return (struct rk_slot){0};
}

static void choose_callee(struct rk_decoder *d, struct rk_op *op, struct rk_call_site *site,
			  const struct rk_ptx_operand *callee)
{
	size_t index;

	op->run = rk_run_call;
	if (callee->kind != RK_OPERAND_FUNCTION) {
		op->sources[op->source_count++] = rk_decode_value(d, callee, RK_PTX_U64);
		return;
	}
	if ((index = rk_callee_index(d, callee)) && callee->function->body.size)
		site->callee = &d->program->routines[index];
	if (!site->callee &&
	    !(op->run = rk_external_named(callee->function->name, site->arg_count)))
		rk_lack(d, "the device function '%s'", callee->function->name);
}

/* call (result), function, (arguments), prototype; all but the function may be left out. */
static void decode_call(struct rk_decoder *d, struct rk_op *op, const struct rk_ptx_insn *insn)
{
	const struct rk_ptx_operand *operands = insn->operands;
	size_t callee = insn->operand_count > 1 && operands[0].kind == RK_OPERAND_LIST;
	struct rk_ptx_parts args = {0};
	struct rk_call_site *site;

	if (callee + 1 < insn->operand_count && operands[callee + 1].kind == RK_OPERAND_LIST)
		args = rk_ptx_parts_of(&operands[callee + 1]);
	site = rk_arena_alloc(&d->program->arena, 1,
			      sizeof *site + args.count * sizeof site->args[0]);
	if (!site) {
		rk_decoder_no_memory(d);
		return;
	}
	op->call = site;
	site->caller = d->routine;
	if (callee && operands[0].count)
		site->result = slot_of(d, &operands[0].items[0]);
	RK_EACH(arg, &args)
		site->args[site->arg_count++] = slot_of(d, arg);
	choose_callee(d, op, site, &operands[callee]);
}

/* Lanes that a spin loop has parted meet again at a barrier of the warp. */
static void gather_lanes(struct rk_decoder *d, const struct rk_ptx_insn *insn, unsigned flags)
{
	struct rk_ptx_operand lanes = {.kind = RK_OPERAND_LITERAL, .literal.bits = ALL_LANES};

	if (flags & FORM_MEMBERS && insn->operand_count)
		lanes = insn->operands[insn->operand_count - 1];
	rk_decode(d, &(struct rk_ptx_insn){"bar.warp.sync", insn->line, .guard = insn->guard,
					   .operands = &lanes, .operand_count = 1});
}

static void decode_form(struct rk_decoder *d, struct rk_op *op, const struct rk_ptx_insn *insn,
			const struct rk_opcode *opcode)
{
	if (opcode->min_arch > d->ptx->target && d->rc == 0)
		d->rc = rk_fail(d->err, RK_EINVALID,
				"PTX line %u: '%s' needs sm_%u, and the target is sm_%u",
				insn->line, insn->opcode, opcode->min_arch, d->ptx->target);
	if (opcode->form->flags & (FORM_WHOLE_WARP | FORM_MEMBERS))
		gather_lanes(d, insn, opcode->form->flags);
	if (opcode->form->flags & FORM_LISTED &&
	    !(op->listed = rk_arena_alloc(&d->program->arena, 1, sizeof *op->listed)))
		rk_decoder_no_memory(d);
	if (insn->malformed || !add_operands(d, op, insn, opcode))
		rk_lack(d, "the instruction '%s' with these operands", insn->opcode);
	d->program->holds_copies |= opcode->form->flags & FORM_HOLDS_COPIES;
	unpack_types(op);
	if (d->routine == d->program->routines && rk_ptx_insn_is(insn, "ret"))
		op->run = rk_run_exit;
}

static void decode_insn(struct rk_decoder *d, const struct rk_ptx_insn *insn)
{
	const struct rk_opcode *opcode = match(d, insn->opcode);
	struct rk_op op;

	if (!opcode)
		return;
	d->lacking = NULL;
	op = opcode->op;
	if (rk_ptx_insn_is(insn, "call") && insn->operand_count)
		decode_call(d, &op, insn);
	else if (opcode->form)
		decode_form(d, &op, insn, opcode);
	else
		rk_lack(d, "the instruction '%s'", insn->opcode);
	if (d->lacking)
		op = (struct rk_op){rk_run_unsupported, .opcode = op.opcode, .lacking = d->lacking};
	if (insn->guard.kind != RK_OPERAND_NONE)
		op.guard = rk_decode_value(d, &insn->guard, RK_PTX_PRED);
	op.line = insn->line;
	rk_emit(d, op);
}

/* There are no caches, so a cache policy, which is the last operand, is dropped with its word. */
void rk_decode(struct rk_decoder *d, const struct rk_ptx_insn *insn)
{
	static const char hint[] = ".L2::cache_hint";
	const char *found = strstr(insn->opcode, hint);
	struct rk_ptx_insn plain = *insn;
	struct rk_buf opcode = {0};

	if (found && insn->operand_count &&
	    RK_PTX_IS_ONE_OF(insn, "ld", "st", "atom", "red", "cp")) {
		rk_buf_add(&opcode, insn->opcode, found - insn->opcode);
		rk_buf_printf(&opcode, "%s", found + strlen(hint));
		plain.opcode = rk_buf_text(&opcode);
		plain.operand_count--;
	}
	if (opcode.failed)
		rk_decoder_no_memory(d);
	else
		decode_insn(d, &plain);
	rk_buf_free(&opcode);
}
