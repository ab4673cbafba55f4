/* Logic, shifts and bit fields. */
#include "cpu/exec/form.h"

uint64_t rk_and(const struct rk_op *op, const uint64_t *in)
{
	return in[0] & in[1];
}

uint64_t rk_or(const struct rk_op *op, const uint64_t *in)
{
	return in[0] | in[1];
}

uint64_t rk_xor(const struct rk_op *op, const uint64_t *in)
{
	return in[0] ^ in[1];
}

static uint64_t invert(const struct rk_op *op, const uint64_t *in)
{
	return ~in[0];
}

static uint64_t is_zero(const struct rk_op *op, const uint64_t *in)
{
	return in[0] == 0;
}

/* The last source is a truth table, with a bit for each combination of the other three. */
static uint64_t look_up(const struct rk_op *op, const uint64_t *in)
{
	uint64_t result = 0;

	for (unsigned row = 0; row < 8; row++)
		if (in[3] >> row & 1)
			result |= (row & 4 ? in[0] : ~in[0]) & (row & 2 ? in[1] : ~in[1]) &
				  (row & 1 ? in[2] : ~in[2]);
	return result;
}

/* d|p, a, b, c, table, q: p is whether d is not zero, joined with q. */
static void run_look_up_and_test(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	FOR_LANES(lane, mask) {
		uint64_t in[5];
		uint32_t result;

		for (unsigned i = 0; i < RK_COUNT(in); i++)
			in[i] = rk_source(warp, op, i, lane);
		result = look_up(op, in);
		rk_set(warp, op->results[0], lane, result);
		rk_set(warp, op->results[1], lane,
		       op->modifiers & MOD_AND ? result && in[4] : result || in[4]);
	}
}

static uint64_t shifted_left(uint64_t value, uint64_t count)
{
	return count < 64 ? value << count : 0;
}

static uint64_t shift_left(const struct rk_op *op, const uint64_t *in)
{
	return shifted_left(in[0], in[1]);
}

static uint64_t shift_right(const struct rk_op *op, const uint64_t *in)
{
	if (rk_is_signed(op))
		return (int64_t)in[0] >> RK_MIN(in[1], 63);
	return in[1] < 64 ? in[0] >> in[1] : 0;
}

static unsigned limited(const struct rk_op *op, uint64_t count)
{
	return op->modifiers & MOD_WRAP ? count & 31 : RK_MIN(count, 32);
}

static uint64_t funnel_left(const struct rk_op *op, const uint64_t *in)
{
	return (in[1] << 32 | in[0]) << limited(op, in[2]) >> 32;
}

static uint64_t funnel_right(const struct rk_op *op, const uint64_t *in)
{
	return (in[1] << 32 | in[0]) >> limited(op, in[2]);
}

static uint64_t count_ones(const struct rk_op *op, const uint64_t *in)
{
	return __builtin_popcountll(in[0]);
}

static unsigned significant_bits(uint64_t value)
{
	return value ? 64 - __builtin_clzll(value) : 0;
}

static uint64_t count_leading_zeros(const struct rk_op *op, const uint64_t *in)
{
	return rk_bits_of(op) - significant_bits(in[0]);
}

static uint64_t find_top_bit(const struct rk_op *op, const uint64_t *in)
{
	unsigned count = significant_bits(rk_is_signed(op) && (int64_t)in[0] < 0 ? ~in[0] : in[0]);

	if (count == 0)
		return UINT32_MAX;
	return op->modifiers & MOD_SHIFT_AMOUNT ? rk_bits_of(op) - count : count - 1;
}

static uint64_t find_nth_set(const struct rk_op *op, const uint64_t *in)
{
	int64_t wanted = (int32_t)in[2];
	int direction = wanted < 0 ? -1 : 1;

	if (wanted == 0)
		return in[1] < 32 && in[0] >> in[1] & 1 ? in[1] : UINT32_MAX;
	for (int64_t at = (int64_t)in[1]; at >= 0 && at < 32; at += direction)
		if (in[0] >> at & 1 && (wanted -= direction) == 0)
			return at;
	return UINT32_MAX;
}

static uint64_t reverse(const struct rk_op *op, const uint64_t *in)
{
	uint64_t result = 0;

	for (unsigned i = 0; i < rk_bits_of(op); i++)
		result = result << 1 | (in[0] >> i & 1);
	return result;
}

static uint64_t extract_field(const struct rk_op *op, const uint64_t *in)
{
	uint64_t shifted = shift_right(op, (uint64_t[]){in[0], in[1] & UINT8_MAX});
	unsigned length = RK_MIN(in[2] & UINT8_MAX, 64);

	if (rk_is_signed(op) && length)
		return rk_sign_extend(shifted, length);
	return shifted & rk_low_bits(length);
}

static uint64_t insert_field(const struct rk_op *op, const uint64_t *in)
{
	uint64_t position = in[2] & UINT8_MAX;
	uint64_t field = shifted_left(rk_low_bits(in[3] & UINT8_MAX), position);

	return (in[1] & ~field) | (shifted_left(in[0], position) & field);
}

static uint64_t make_mask(const struct rk_op *op, const uint64_t *in)
{
	return rk_low_bits(limited(op, in[1])) << limited(op, in[0]);
}

static uint64_t extend_field(const struct rk_op *op, const uint64_t *in)
{
	return extract_field(op, (uint64_t[]){in[0], 0, limited(op, in[1])});
}

/* Each nibble of the selector picks one of eight bytes. Its top bit spreads that byte's sign. */
static uint64_t permute_bytes(const struct rk_op *op, const uint64_t *in)
{
	uint64_t bytes = in[1] << 32 | in[0];
	uint64_t result = 0;

	for (unsigned i = 0; i < 4; i++) {
		unsigned selector = in[2] >> 4 * i & 15;
		uint64_t byte = bytes >> 8 * (selector & 7) & UINT8_MAX;

		if (selector & 8)
			byte = byte & 0x80 ? UINT8_MAX : 0;
		result |= byte << 8 * i;
	}
	return result;
}

#define PERMUTE_MODES "f4e b4e rc8 ecl ecr rc16"

/* A mode has four selectors, of which the last source picks one. */
static uint64_t permute_by_mode(const struct rk_op *op, const uint64_t *in)
{
	const uint16_t *selectors = op->details;

	return permute_bytes(op, (uint64_t[]){in[0], in[1], selectors[in[2] & 3]});
}

static bool refine_mode(struct rk_opcode *opcode, struct rk_arena *arena)
{
	static const uint16_t selectors[][4] = {
		{0x3210, 0x4321, 0x5432, 0x6543}, {0x5670, 0x6701, 0x7012, 0x0123},
		{0x0000, 0x1111, 0x2222, 0x3333}, {0x3210, 0x3211, 0x3222, 0x3333},
		{0x0000, 0x1110, 0x2210, 0x3210}, {0x1010, 0x3232, 0x1010, 0x3232},
	};
	int mode = rk_op_choice(&opcode->op, PERMUTE_MODES);

	return mode >= 0 && (opcode->op.details = selectors[mode]);
}

#define LOGICAL (BITS | TYPE(PRED))

const struct rk_form rk_bit_forms[] = {
	{"and", "", LOGICAL, "t=tt", rk_and},
	{"or", "", LOGICAL, "t=tt", rk_or},
	{"xor", "", LOGICAL, "t=tt", rk_xor},
	{"not", "", LOGICAL, "t=t", invert},
	{"cnot", "", BITS, "t=t", is_zero},
	{"lop3", "", TYPE(B32), "t=tttu", look_up},
	{"lop3", "and or", TYPE(B32), "T=tttup", NULL, run_look_up_and_test, .min_arch = 70},
	{"shl", "", BITS, "t=tu", shift_left},
	{"shr", "", BITS | INTEGERS, "t=tu", shift_right},
	{"shf.l", "wrap clamp", TYPE(B32), "t=ttu", funnel_left},
	{"shf.r", "wrap clamp", TYPE(B32), "t=ttu", funnel_right},
	{"popc", "", WORDS, "u=t", count_ones},
	{"clz", "", WORDS, "u=t", count_leading_zeros},
	{"bfind", "shiftamt", INTEGERS_32 | INTEGERS_64, "u=t", find_top_bit},
	{"fns", "", TYPE(B32), "t=tuu", find_nth_set},
	{"brev", "", WORDS, "t=t", reverse},
	{"bfe", "", INTEGERS_32 | INTEGERS_64, "t=tuu", extract_field},
	{"bfi", "", WORDS, "t=ttuu", insert_field},
	{"bmsk", "wrap clamp", TYPE(B32), "t=uu", make_mask, .min_arch = 70},
	{"szext", "wrap clamp", INTEGERS_32, "t=tu", extend_field, .min_arch = 70},
	{"prmt", "", TYPE(B32), "t=ttt", permute_bytes},
	{"prmt", PERMUTE_MODES, TYPE(B32), "t=ttt", permute_by_mode, .refine = refine_mode},
	{0},
};
