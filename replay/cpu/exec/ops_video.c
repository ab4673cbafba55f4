/*
 * Integer arithmetic on the parts of a word: the video instructions, and add, min and max of 16x2.
 * Operands with a selector, such as a.b0, are not known to the parser.
 */
#include "cpu/exec/form.h"

#define OPERATIONS "add sub avrg absdiff min max set shl shr"
#define PAIR_TYPES "s16x2 u16x2"

enum operation {
	ADD,
	SUBTRACT,
	AVERAGE,
	DISTANCE,
	MINIMUM,
	MAXIMUM,
	COMPARE,
	SHIFT_LEFT,
	SHIFT_RIGHT,
	NONE
};

struct video {
	enum operation operation;
	enum operation fold; /* joins the results with the third source */
	unsigned bits;	     /* of a part */
	bool is_signed[3];   /* the result, and the first two sources */
};

static __int128 apply(const struct rk_op *op, enum operation operation, __int128 a, __int128 b)
{
	unsigned shift = op->modifiers & MOD_WRAP ? b & 31 : RK_MIN((uint32_t)b, 32);

	switch (operation) {
	case ADD:
		return a + b;
	case SUBTRACT:
		return a - b;
	case AVERAGE:
		return (a + b + (a + b >= 0)) >> 1;
	case DISTANCE:
		return a < b ? b - a : a - b;
	case MINIMUM:
		return RK_MIN(a, b);
	case MAXIMUM:
		return RK_MAX(a, b);
	case COMPARE:
		return op->outcomes >> (1 + RK_ORDER(a, b)) & 1;
	case SHIFT_LEFT:
		return a * ((int64_t)1 << shift);
	default:
		return a >> shift;
	}
}

static int64_t extended(uint64_t value, unsigned bits, bool is_signed)
{
	return is_signed ? rk_sign_extend(value, bits) : (int64_t)(value & rk_low_bits(bits));
}

static __int128 part_result(const struct rk_op *op, uint64_t a, uint64_t b)
{
	const struct video *v = op->details;
	__int128 highest = rk_low_bits(v->bits - v->is_signed[0]);
	__int128 lowest = v->is_signed[0] ? -highest - 1 : 0;
	__int128 result = apply(op, v->operation, extended(a, v->bits, v->is_signed[1]),
				extended(b, v->bits, v->is_signed[2]));

	if (op->modifiers & MOD_RELU)
		return RK_MAX(result, 0);
	return op->modifiers & MOD_SAT ? RK_MIN(RK_MAX(result, lowest), highest) : result;
}

static uint64_t compute(const struct rk_op *op, const uint64_t *in)
{
	const struct video *v = op->details;
	__int128 total = v->fold == NONE ? 0 : extended(in[2], 32, v->is_signed[0]);

	for (unsigned at = 0; at < 32; at += v->bits) {
		__int128 result = part_result(op, in[0] >> at, in[1] >> at);

		if (v->fold == NONE)
			total |= (result & rk_low_bits(v->bits)) << at;
		else
			total = apply(op, v->fold, total, result);
	}
	return total;
}

static enum operation operation_named(const char *name)
{
	size_t length = strcspn(name, ".24");
	enum operation operation = ADD;

	for (const char *known = OPERATIONS; strncmp(known, name, length) != 0; operation++)
		known = strchr(known, ' ') + 1;
	return operation;
}

/* vset names no type for its result, which is unsigned. */
static bool read_signs(struct video *v, const char *opcode)
{
	size_t count = v->operation == COMPARE;

	for (const char *dot = strchr(opcode, '.'); dot; dot = strchr(dot + 1, '.')) {
		enum rk_ptx_type type = rk_ptx_type_named(dot + 1, strcspn(dot + 1, "."));

		if (type && count < RK_COUNT(v->is_signed))
			v->is_signed[count] = rk_ptx_type_is_signed(type);
		count += type != RK_PTX_NO_TYPE;
	}
	return count == RK_COUNT(v->is_signed);
}

static bool refine_video(struct rk_opcode *opcode, struct rk_arena *arena)
{
	static const enum operation folds[] = {NONE, ADD, MINIMUM, MAXIMUM};
	struct rk_op *op = &opcode->op;
	char last = op->opcode[strcspn(op->opcode, ".") - 1];
	unsigned parts = last == '2' || last == '4' ? last - '0' : 1;
	struct video v = {operation_named(op->opcode + 1),
			  folds[1 + rk_op_choice(op, "add min max")], 32 / parts};

	opcode->operands = parts > 1 || v.fold != NONE ? "u=uuu" : "u=uu";
	return read_signs(&v, op->opcode) && (op->details = rk_arena_copy(arena, &v, sizeof v));
}

static bool refine_pair(struct rk_opcode *opcode, struct rk_arena *arena)
{
	struct rk_op *op = &opcode->op;
	bool is_signed = rk_op_has(op, "s16x2");
	struct video v = {operation_named(op->opcode), NONE, 16, {is_signed, is_signed, is_signed}};

	return rk_op_has(op, PAIR_TYPES) && (op->details = rk_arena_copy(arena, &v, sizeof v));
}

#define COMPARISONS "eq ne lt le gt ge "
#define VIDEO(name, words)                                                    \
	{                                                                     \
		name, words, INTEGERS_32, "", compute, .refine = refine_video \
	}
#define SIMD(name, words) VIDEO(name "2", words "add"), VIDEO(name "4", words "add")
#define ALL_WIDTHS(name, words) VIDEO(name, words "add min max"), SIMD(name, words)
#define PAIR(name, words)                                                               \
	{                                                                               \
		name, words PAIR_TYPES, NO_TYPE, "u=uu", compute, .min_arch = 90,       \
								  .refine = refine_pair \
	}

const struct rk_form rk_video_forms[] = {
	ALL_WIDTHS("vadd", "sat "),
	ALL_WIDTHS("vsub", "sat "),
	ALL_WIDTHS("vabsdiff", "sat "),
	ALL_WIDTHS("vmin", "sat "),
	ALL_WIDTHS("vmax", "sat "),
	ALL_WIDTHS("vset", COMPARISONS),
	SIMD("vavrg", "sat "),
	VIDEO("vshl", "sat clamp wrap add min max"),
	VIDEO("vshr", "sat clamp wrap add min max"),
	PAIR("add", ""),
	PAIR("min", "relu "),
	PAIR("max", "relu "),
	{0},
};
