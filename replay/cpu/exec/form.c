#include "cpu/exec/form.h"

const struct rk_form *const rk_form_tables[] = {
	rk_move_forms,	   rk_memory_forms,  rk_integer_forms,	rk_float_forms,	  rk_compare_forms,
	rk_bit_forms,	   rk_control_forms, rk_convert_forms,	rk_barrier_forms, rk_warp_forms,
	rk_atomic_forms,   rk_matrix_forms,  rk_fragment_forms, rk_texture_forms, rk_async_forms,
	rk_mbarrier_forms, rk_hint_forms,    rk_video_forms,
};
const size_t rk_form_table_count = RK_COUNT(rk_form_tables);

#define ORDERED (IS_LESS | IS_EQUAL | IS_GREATER)

/* What a word of an opcode means, where it means more than which form to use. */
static const struct meaning {
	const char *word;
	uint32_t modifiers;
	enum rk_rounding rounding;
	unsigned outcomes;
} meanings[] = {
	{"ftz", MOD_FTZ},
	{"sat", MOD_SAT},
	{"relu", MOD_RELU},
	{"NaN", MOD_NAN},
	{"satfinite", MOD_FINITE},
	{"wrap", MOD_WRAP},
	{"shiftamt", MOD_SHIFT_AMOUNT},
	{"cc", MOD_CARRY_OUT},
	{"volatile", MOD_POLLS},
	{"relaxed", MOD_POLLS},
	{"acquire", MOD_POLLS},
	{"release", MOD_POLLS},
	{"cv", MOD_POLLS},
	{"cg", MOD_POLLS},
	{"and", MOD_AND},
	{"or", MOD_OR},
	{"xor", MOD_XOR},
	{"rna", 0, RK_ROUND_AWAY},
	{"rz", 0, RK_ROUND_ZERO},
	{"rm", 0, RK_ROUND_DOWN},
	{"rp", 0, RK_ROUND_UP},
	{"rni", MOD_TO_INTEGER},
	{"rzi", MOD_TO_INTEGER, RK_ROUND_ZERO},
	{"rmi", MOD_TO_INTEGER, RK_ROUND_DOWN},
	{"rpi", MOD_TO_INTEGER, RK_ROUND_UP},
	{"eq", .outcomes = IS_EQUAL},
	{"ne", .outcomes = IS_LESS | IS_GREATER},
	{"lt", .outcomes = IS_LESS},
	{"le", .outcomes = IS_LESS | IS_EQUAL},
	{"gt", .outcomes = IS_GREATER},
	{"ge", .outcomes = IS_GREATER | IS_EQUAL},
	{"lo", .outcomes = IS_LESS},
	{"ls", .outcomes = IS_LESS | IS_EQUAL},
	{"hi", MOD_HIGH, .outcomes = IS_GREATER},
	{"hs", .outcomes = IS_GREATER | IS_EQUAL},
	{"equ", .outcomes = IS_UNORDERED | IS_EQUAL},
	{"neu", .outcomes = IS_UNORDERED | IS_LESS | IS_GREATER},
	{"ltu", .outcomes = IS_UNORDERED | IS_LESS},
	{"leu", .outcomes = IS_UNORDERED | IS_LESS | IS_EQUAL},
	{"gtu", .outcomes = IS_UNORDERED | IS_GREATER},
	{"geu", .outcomes = IS_UNORDERED | IS_GREATER | IS_EQUAL},
	{"num", .outcomes = ORDERED},
	{"nan", .outcomes = IS_UNORDERED},
};

static size_t word_length(const char *word, char separator)
{
	return strchrnul(word, separator) - word;
}

/* NULL after the last. */
static const char *next_word(const char *word, char separator)
{
	const char *end = strchr(word, separator);

	return end ? end + 1 : NULL;
}

bool rk_word_in(const char *list, char separator, const char *word, size_t length)
{
	for (; list; list = next_word(list, separator))
		if (word_length(list, separator) == length && memcmp(list, word, length) == 0)
			return true;
	return false;
}

/* False for a second rounding, which no instruction takes. */
static bool read_word(struct rk_op *op, const char *word, size_t length)
{
	enum rk_ptx_type type = rk_ptx_type_named(word, length);
	enum rk_ptx_space space = rk_ptx_space_named(word, strcspn(word, ".:"));

	if (type && op->type)
		op->second = type;
	else if (type)
		op->type = type;
	if (space && !op->space)
		op->space = space;
	for (size_t i = 0; i < RK_COUNT(meanings); i++) {
		if (!rk_word_in(meanings[i].word, ' ', word, length))
			continue;
		if (op->rounding && meanings[i].rounding)
			return false;
		op->modifiers |= meanings[i].modifiers;
		op->rounding |= meanings[i].rounding;
		op->outcomes |= meanings[i].outcomes;
	}
	return true;
}

static bool matches(const struct rk_form *form, const char *opcode, enum rk_ptx_type type)
{
	size_t first = word_length(opcode, '.');

	if (word_length(form->name, '.') != first || memcmp(form->name, opcode, first) != 0 ||
	    !(form->types >> type & 1))
		return false;
	for (const char *word = form->name; (word = next_word(word, '.'));)
		if (!rk_word_in(opcode, '.', word, word_length(word, '.')))
			return false;
	for (const char *word = opcode; (word = next_word(word, '.'));) {
		size_t length = word_length(word, '.');

		if (!rk_ptx_type_named(word, length) &&
		    !rk_word_in(form->name, '.', word, length) &&
		    !rk_word_in(form->optional, ' ', word, length))
			return false;
	}
	return true;
}

static const struct rk_form *form_of(const struct rk_op *op)
{
	for (size_t i = 0; i < rk_form_table_count; i++)
		for (const struct rk_form *form = rk_form_tables[i]; form->name; form++)
			if (matches(form, op->opcode, op->type))
				return form;
	return NULL;
}

int rk_op_choice(const struct rk_op *op, const char *words)
{
	int index = 0;

	for (const char *word = words; word; word = next_word(word, ' '), index++)
		if (rk_word_in(op->opcode, '.', word, word_length(word, ' ')))
			return index;
	return -1;
}

bool rk_op_has(const struct rk_op *op, const char *words)
{
	return rk_op_choice(op, words) >= 0;
}

/* The oldest architecture whose compiler accepts the instruction. */
static unsigned min_arch_of(const struct rk_form *form, const struct rk_op *op)
{
	unsigned arch = form->min_arch;

	if (rk_op_has(op, "relaxed acquire release acq_rel"))
		arch = RK_MAX(arch, 70);
	if (rk_op_has(op, "bf16 bf16x2 tf32 relu NaN"))
		arch = RK_MAX(arch, 80);
	return arch;
}

void rk_form_match(struct rk_opcode *opcode, const char *text, struct rk_arena *arena)
{
	struct rk_op *op = &opcode->op;
	const struct rk_form *form;

	op->opcode = text;
	for (const char *word = text; (word = next_word(word, '.'));)
		if (!read_word(op, word, word_length(word, '.')))
			return;
	if (!(form = form_of(op)))
		return;
	op->run = form->run;
	op->scalar = form->scalar;
	op->gather = form->gather;
	if (op->run == rk_run_atomic)
		op->modifiers |= MOD_POLLS;
	opcode->min_arch = min_arch_of(form, op);
	opcode->operands = form->operands;
	if (!form->refine || form->refine(opcode, arena))
		opcode->form = form;
}

uint64_t rk_compute(const struct rk_op *op, const uint64_t *in)
{
	uint64_t low[MAX_SOURCES];
	uint64_t high[MAX_SOURCES];

	if (!(op->modifiers & MOD_PACKED))
		return op->scalar(op, in);
	for (unsigned i = 0; i < op->source_count; i++) {
		bool packed = op->source_types[i] != RK_PTX_PRED;

		low[i] = in[i] & UINT16_MAX;
		high[i] = packed ? in[i] >> 16 : in[i];
	}
	return (op->scalar(op, low) & UINT16_MAX) | op->scalar(op, high) << 16;
}
