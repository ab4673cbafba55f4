/* Moves, selections, logic and integer arithmetic on whole rows. */
#include "cpu/exec/vectors.h"

/* A double holds the quotient closely enough, and vectors can divide those. */
INLINE u32 quotient(u32 a, u32 b)
{
	return (u32)((double)a / (b | (b == 0)));
}

INLINE u32 magnitude(s32 a)
{
	return pick(a < 0, -(u32)a, a);
}

INLINE u32 signed_quotient(s32 a, s32 b)
{
	u32 size = quotient(magnitude(a), magnitude(b));

	return pick((a ^ b) < 0, -size, size);
}

INLINE u32 shifted_left(u32 a, u32 count)
{
	return pick(count < 32, a << (count & 31), 0);
}

INLINE u32 shifted_right(u32 a, u32 count)
{
	return pick(count < 32, a >> (count & 31), 0);
}

INLINE u32 low_bits(u32 count)
{
	return ~shifted_left(UINT32_MAX, count);
}

INLINE u32 permuted_byte(u32 low, u32 high, u32 selector)
{
	u32 byte = pick(selector & 4, high, low) >> 8 * (selector & 3) & UINT8_MAX;

	return pick(selector & 8, -(byte >> 7) & UINT8_MAX, byte);
}

INLINE u32 permuted(u32 low, u32 high, u32 selectors)
{
	return permuted_byte(low, high, selectors) | permuted_byte(low, high, selectors >> 4) << 8 |
	       permuted_byte(low, high, selectors >> 8) << 16 |
	       permuted_byte(low, high, selectors >> 12) << 24;
}

INLINE u32 reversed(u32 a)
{
	a = (a & 0x55555555) << 1 | (a >> 1 & 0x55555555);
	a = (a & 0x33333333) << 2 | (a >> 2 & 0x33333333);
	return __builtin_bswap32((a & 0x0f0f0f0f) << 4 | (a >> 4 & 0x0f0f0f0f));
}

INLINE s32 low_24(u32 a)
{
	return (s32)(a << 8) >> 8;
}

#define BOTH_WIDTHS(name, expression) \
	SAME(name##_32, u32, expression) SAME(name##_64, u64, expression)

/* clang-format off */
BOTH_WIDTHS(move, a)
BOTH_WIDTHS(add, a + b)
BOTH_WIDTHS(subtract, a - b)
BOTH_WIDTHS(multiply, a * b)
BOTH_WIDTHS(multiply_add, a * b + c)
BOTH_WIDTHS(negate, -a)
BOTH_WIDTHS(both, a & b)
BOTH_WIDTHS(either, a | b)
BOTH_WIDTHS(differing, a ^ b)
BOTH_WIDTHS(invert, ~a)
BOTH_WIDTHS(unsigned_min, RK_MIN(a, b))
BOTH_WIDTHS(unsigned_max, RK_MAX(a, b))
SAME(min_s32, s32, RK_MIN(a, b))
SAME(max_s32, s32, RK_MAX(a, b))
SAME(min_s64, s64, RK_MIN(a, b))
SAME(max_s64, s64, RK_MAX(a, b))
UNARY(absolute_32, u32, s32, magnitude(a))
SAME(divide_u32, u32, pick(b, quotient(a, b), UINT32_MAX))
SAME(divide_s32, u32, pick(b, signed_quotient(a, b), UINT32_MAX))
SAME(remainder_u32, u32, pick(b, a - quotient(a, b) * b, UINT32_MAX))
SAME(remainder_s32, u32, pick(b, a - signed_quotient(a, b) * b, UINT32_MAX))
SAME(high_u32, u32, (u64)a * b >> 32)
SAME(high_s32, s32, (s64)a * b >> 32)
SAME(high_u64, u64, (unsigned __int128)a * b >> 64)
SAME(multiply_u24, u32, (a & 0xffffff) * (b & 0xffffff))
SAME(multiply_s24, u32, (u32)low_24(a) * low_24(b))
SAME(wide_u16, u32, (a & UINT16_MAX) * (b & UINT16_MAX))
ROWS(wide_s32, s64, s32, s32, u32, (s64)a * b)
ROWS(wide_u32, u64, u32, u32, u32, (u64)a * b)
ROWS(wide_add_s32, u64, s32, s32, u64, (s64)a * b + c)
ROWS(wide_add_u32, u64, u32, u32, u64, (u64)a * b + c)
SAME(left_32, u32, shifted_left(a, b))
SAME(right_u32, u32, shifted_right(a, b))
SAME(right_u16, u32, shifted_right(a & UINT16_MAX, b))
ROWS(right_s32, s32, s32, u32, u32, a >> RK_MIN(b, 31))
ROWS(left_64, u64, u64, u32, u32, (a << (b & 63)) & -(u64)(b < 64))
ROWS(right_u64, u64, u64, u32, u32, (a >> (b & 63)) & -(u64)(b < 64))
ROWS(right_s64, s64, s64, u32, u32, a >> RK_MIN(b, 63))
SAME(funnel_left, u32, b << (c & 31) | a >> 1 >> (~c & 31))
SAME(funnel_right, u32, a >> (c & 31) | b << 1 << (~c & 31))
SAME(extract_u32, u32, shifted_right(a, b & UINT8_MAX) & low_bits(c & UINT8_MAX))
SAME(permute, u32, permuted(a, b, c))
SAME(count_ones, u32, __builtin_popcount(a))
SAME(leading_zeros, u32, a ? __builtin_clz(a) : 32)
SAME(shift_to_top, u32, a ? (u32)__builtin_clz(a) : UINT32_MAX)
SAME(reverse, u32, reversed(a))
UNARY(widen_s32, s64, s32, a)
UNARY(widen_u32, u64, u32, a)
UNARY(narrow_64, u32, u64, a)
UNARY(cut_u16, u32, u32, a & UINT16_MAX)
UNARY(cut_s16, s32, u32, (s32)(a << 16) >> 16)
UNARY(cut_u8, u32, u32, a & UINT8_MAX)
UNARY(cut_s8, s32, u32, (s32)(a << 24) >> 24)
UNARY(to_generic, u64, u64, a + rk_window(op->space))
UNARY(from_generic, u64, u64, a - rk_window(op->space))
SAME(join_32, u32, b << 16 | (a & UINT16_MAX))
ROWS(join_64, u64, u32, u32, u32, (u64)b << 32 | a)
/* clang-format on */

#define SPLIT(name, T)                                                               \
	static void name(struct rk_warp *warp, const struct rk_op *op, rk_mask mask) \
	{                                                                            \
		const T *whole = rk_row(warp, op->sources[0]);                       \
		u32 halves[2][LANES];                                                \
                                                                                     \
		FOR_ALL_LANES(lane) {                                                \
			halves[0][lane] = whole[lane] & rk_low_bits(4 * sizeof(T));  \
			halves[1][lane] = whole[lane] >> 4 * sizeof(T);              \
		}                                                                    \
		keep(rk_row(warp, op->results[0]), mask, halves[0], sizeof(u32));    \
		keep(rk_row(warp, op->results[1]), mask, halves[1], sizeof(u32));    \
	}

INLINE void select_words(struct rk_warp *warp, const struct rk_op *op, rk_mask mask,
			 unsigned words_per_lane)
{
	const u32 *yes = rk_row(warp, op->sources[0]);
	const u32 *no = rk_row(warp, op->sources[1]);
	rk_mask choices = rk_pred(warp, op->sources[2]);
	u32 values[2 * LANES];

	FOR_VECTORS(first, LANES * words_per_lane)
		VECTOR_AT(values + first) = blend(choices, first, words_per_lane,
						  VECTOR_AT(yes + first), VECTOR_AT(no + first));
	keep(rk_row(warp, op->results[0]), mask, values, words_per_lane * sizeof(u32));
}

static void select_32(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	select_words(warp, op, mask, 1);
}

static void select_64(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	select_words(warp, op, mask, 2);
}

#define PREDICATES(name, expression)                                                 \
	static void name(struct rk_warp *warp, const struct rk_op *op, rk_mask mask) \
	{                                                                            \
		rk_mask a = rk_pred(warp, op->sources[0]);                           \
		__attribute__((unused)) rk_mask b = rk_pred(warp, op->sources[1]);   \
                                                                                     \
		rk_set_pred(warp, op->results[0], (expression), mask);               \
	}

/* clang-format off */
SPLIT(split_32, u32)
SPLIT(split_64, u64)
PREDICATES(move_pred, a)
PREDICATES(both_pred, a & b)
PREDICATES(either_pred, a | b)
PREDICATES(differing_pred, a ^ b)
PREDICATES(invert_pred, ~a)

/* Whatever reads a 16-bit register ignores the upper half of its row. */
const struct rk_version IN_THIS_BUILD(rk_fast_integers)[] = {
	{"mov.b32 mov.u32 mov.s32 mov.f32 mov.b16 mov.u16", "n=n", move_32},
	{"mov.b32", "n=nn", join_32},
	{"mov.b32", "nn=n", split_32},
	{"mov.b64 mov.u64 mov.s64 mov.f64 cvta.to.global.u64 cvta.global.u64", "w=w", move_64},
	{"mov.b64", "w=nn", join_64},
	{"mov.b64", "nn=w", split_64},
	{"cvta.shared.u64 cvta.local.u64 cvta.const.u64", "w=w", to_generic},
	{"cvta.to.shared.u64 cvta.to.local.u64", "w=w", from_generic},
	{"add.s32 add.u32 add.s16 add.u16", "n=nn", add_32},
	{"add.s64 add.u64", "w=ww", add_64},
	{"sub.s32 sub.u32 sub.s16", "n=nn", subtract_32},
	{"sub.s64 sub.u64", "w=ww", subtract_64},
	{"mul.lo.s32 mul.lo.u32 mul.lo.s16", "n=nn", multiply_32},
	{"mul.lo.s64 mul.lo.u64", "w=ww", multiply_64},
	{"mad.lo.s32 mad.lo.u32", "n=nnn", multiply_add_32},
	{"mad.lo.s64 mad.lo.u64", "w=www", multiply_add_64},
	{"mul.hi.u32", "n=nn", high_u32},
	{"mul.hi.s32", "n=nn", high_s32},
	{"mul.hi.u64", "w=ww", high_u64},
	{"mul24.lo.u32", "n=nn", multiply_u24},
	{"mul24.lo.s32", "n=nn", multiply_s24},
	{"mul.wide.u16", "n=nn", wide_u16},
	{"mul.wide.s32", "w=nn", wide_s32},
	{"mul.wide.u32", "w=nn", wide_u32},
	{"mad.wide.s32", "w=nnw", wide_add_s32},
	{"mad.wide.u32", "w=nnw", wide_add_u32},
	{"div.u32", "n=nn", divide_u32},
	{"div.s32", "n=nn", divide_s32},
	{"rem.u32", "n=nn", remainder_u32},
	{"rem.s32", "n=nn", remainder_s32},
	{"neg.s32", "n=n", negate_32},
	{"neg.s64", "w=w", negate_64},
	{"abs.s32", "n=n", absolute_32},
	{"min.s32", "n=nn", min_s32},
	{"max.s32", "n=nn", max_s32},
	{"min.u32", "n=nn", unsigned_min_32},
	{"max.u32", "n=nn", unsigned_max_32},
	{"min.s64", "w=ww", min_s64},
	{"max.s64", "w=ww", max_s64},
	{"min.u64", "w=ww", unsigned_min_64},
	{"max.u64", "w=ww", unsigned_max_64},
	{"and.b32 and.b16", "n=nn", both_32},
	{"and.b64", "w=ww", both_64},
	{"or.b32 or.b16", "n=nn", either_32},
	{"or.b64", "w=ww", either_64},
	{"xor.b32 xor.b16", "n=nn", differing_32},
	{"xor.b64", "w=ww", differing_64},
	{"not.b32 not.b16", "n=n", invert_32},
	{"not.b64", "w=w", invert_64},
	{"shl.b32 shl.b16", "n=nn", left_32},
	{"shr.u32 shr.b32", "n=nn", right_u32},
	{"shr.u16", "n=nn", right_u16},
	{"shr.s32", "n=nn", right_s32},
	{"shl.b64", "w=wn", left_64},
	{"shr.u64 shr.b64", "w=wn", right_u64},
	{"shr.s64", "w=wn", right_s64},
	{"shf.l.wrap.b32", "n=nnn", funnel_left},
	{"shf.r.wrap.b32", "n=nnn", funnel_right},
	{"bfe.u32", "n=nnn", extract_u32},
	{"prmt.b32", "n=nnn", permute},
	{"popc.b32", "n=n", count_ones},
	{"clz.b32", "n=n", leading_zeros},
	{"bfind.shiftamt.u32", "n=n", shift_to_top},
	{"brev.b32", "n=n", reverse},
	{"cvt.s64.s32", "w=n", widen_s32},
	{"cvt.u64.u32", "w=n", widen_u32},
	{"cvt.u32.u64", "n=w", narrow_64},
	{"cvt.u32.u16 cvt.u16.u32", "n=n", cut_u16},
	{"cvt.s32.s16", "n=n", cut_s16},
	{"cvt.u32.u8", "n=n", cut_u8},
	{"cvt.s32.s8", "n=n", cut_s8},
	{"selp.b32 selp.u32 selp.s32 selp.f32 selp.b16 selp.u16", "n=nnp", select_32},
	{"selp.b64 selp.u64 selp.s64 selp.f64", "w=wwp", select_64},
	{"mov.pred", "p=p", move_pred},
	{"and.pred", "p=pp", both_pred},
	{"or.pred", "p=pp", either_pred},
	{"xor.pred", "p=pp", differing_pred},
	{"not.pred", "p=p", invert_pred},
	{0},
};
/* clang-format on */
