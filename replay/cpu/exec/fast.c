/*
 * The commonest instructions once more, as loops over whole rows that the compiler vectorizes.
 * They compute every lane and keep the active ones. A test holds them to the bits of the scalar
 * versions.
 */
#include "cpu/exec/form.h"

#include <math.h>

typedef uint32_t u32;
typedef uint64_t u64;
typedef int32_t s32;
typedef int64_t s64;

#define SIGN_32 0x80000000U

INLINE void keep_32(u32 *restrict row, const u32 *restrict values, rk_mask mask)
{
	FOR_ALL_LANES(lane) {
		u32 chosen = -(mask >> lane & 1);

		row[lane] = (values[lane] & chosen) | (row[lane] & ~chosen);
	}
}

INLINE void keep(struct rk_warp *warp, const struct rk_op *op, rk_mask mask, const void *values,
		 size_t size)
{
	void *row = rk_row(warp, op->results[0]);

	if (mask == ALL_LANES)
		memcpy(row, values, size * LANES);
	else if (size == sizeof(u32))
		keep_32(row, values, mask);
	else
		FOR_LANES(lane, mask)
			((u64 *)row)[lane] = ((const u64 *)values)[lane];
}

INLINE u32 canonical(float value)
{
	return isnan(value) ? ~SIGN_32 : rk_f32_bits(value);
}

/* A source that the instruction lacks is row 0, which is wide and harmless to read. */
#define ROWS(name, Result, A, B, C, expression)                                                 \
	VECTORIZED static void name(struct rk_warp *warp, const struct rk_op *op, rk_mask mask) \
	{                                                                                       \
		const A *as = rk_row(warp, op->sources[0]);                                     \
		const B *bs = rk_row(warp, op->sources[1]);                                     \
		const C *cs = rk_row(warp, op->sources[2]);                                     \
		Result values[LANES];                                                           \
                                                                                                \
		FOR_ALL_LANES(lane) {                                                           \
			__attribute__((unused)) A a = as[lane];                                 \
			__attribute__((unused)) B b = bs[lane];                                 \
			__attribute__((unused)) C c = cs[lane];                                 \
                                                                                                \
			values[lane] = (expression);                                            \
		}                                                                               \
		keep(warp, op, mask, values, sizeof(Result));                                   \
	}
#define SAME(name, T, expression) ROWS(name, T, T, T, T, expression)
#define BOTH_WIDTHS(name, expression) \
	SAME(name##_32, u32, expression) SAME(name##_64, u64, expression)
#define F32(name, expression) ROWS(name, u32, float, float, float, canonical(expression))
#define FLIP(which) (op->modifiers & (which) ? -1 : 1)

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
SAME(min_s32, s32, RK_MIN(a, b))
SAME(max_s32, s32, RK_MAX(a, b))
SAME(min_u32, u32, RK_MIN(a, b))
SAME(max_u32, u32, RK_MAX(a, b))
SAME(left_32, u32, (a << (b & 31)) & -(u32)(b < 32))
SAME(right_u32, u32, (a >> (b & 31)) & -(u32)(b < 32))
SAME(rotate_32, u32, ((u64)b << 32 | a) << (c & 31) >> 32)
SAME(count_32, u32, __builtin_popcount(a))
ROWS(right_s32, s32, s32, u32, u32, a >> RK_MIN(b, 31))
ROWS(left_64, u64, u64, u32, u32, (a << (b & 63)) & -(u64)(b < 64))
ROWS(right_u64, u64, u64, u32, u32, (a >> (b & 63)) & -(u64)(b < 64))
ROWS(right_s64, s64, s64, u32, u32, a >> RK_MIN(b, 63))
ROWS(high_u32, u32, u32, u32, u32, (u64)a * b >> 32)
ROWS(wide_s32, s64, s32, s32, u32, (s64)a * b)
ROWS(wide_u32, u64, u32, u32, u32, (u64)a * b)
ROWS(widen_s32, s64, s32, u32, u32, a)
ROWS(widen_u32, u64, u32, u32, u32, a)
ROWS(narrow_64, u32, u64, u32, u32, a)
SAME(narrow_16, u32, a & UINT16_MAX)
ROWS(s32_to_f32, float, s32, u32, u32, (float)a)
ROWS(u32_to_f32, float, u32, u32, u32, (float)a)
F32(add_f32, a + b)
F32(subtract_f32, a - b)
F32(multiply_f32, a * b)
F32(divide_f32, a / b)
F32(reciprocal_f32, 1 / a)
F32(root_f32, sqrtf(a))
F32(negate_f32, -a)
F32(absolute_f32, fabsf(a))
F32(fused_f32, fmaf(a * FLIP(MOD_NEGATE_PRODUCT), b, c * FLIP(MOD_NEGATE_ADDEND)))
SAME(add_f64, double, a + b)
SAME(subtract_f64, double, a - b)
SAME(multiply_f64, double, a * b)
SAME(fused_f64, double, fma(a * FLIP(MOD_NEGATE_PRODUCT), b, c * FLIP(MOD_NEGATE_ADDEND)))
/* clang-format on */

#define SELECT(name, T)                                                                         \
	VECTORIZED static void name(struct rk_warp *warp, const struct rk_op *op, rk_mask mask) \
	{                                                                                       \
		const T *as = rk_row(warp, op->sources[0]);                                     \
		const T *bs = rk_row(warp, op->sources[1]);                                     \
		rk_mask choices = rk_pred(warp, op->sources[2]);                                \
		T values[LANES];                                                                \
                                                                                                \
		FOR_ALL_LANES(lane)                                                             \
			values[lane] =                                                          \
				bs[lane] ^ ((as[lane] ^ bs[lane]) & -(T)(choices >> lane & 1)); \
		keep(warp, op, mask, values, sizeof(T));                                        \
	}

INLINE void set_outcome(struct rk_warp *warp, const struct rk_op *op, rk_mask mask, rk_mask less,
			rk_mask equal, rk_mask greater)
{
	rk_mask holds = op->outcomes & IS_UNORDERED ? ~(less | equal | greater) : 0;

	holds |= op->outcomes & IS_LESS ? less : 0;
	holds |= op->outcomes & IS_EQUAL ? equal : 0;
	holds |= op->outcomes & IS_GREATER ? greater : 0;
	rk_set_pred(warp, op->results[0], holds, mask);
}

#define COMPARE(name, T)                                                                        \
	VECTORIZED static void name(struct rk_warp *warp, const struct rk_op *op, rk_mask mask) \
	{                                                                                       \
		const T *as = rk_row(warp, op->sources[0]);                                     \
		const T *bs = rk_row(warp, op->sources[1]);                                     \
		rk_mask less = 0;                                                               \
		rk_mask equal = 0;                                                              \
		rk_mask greater = 0;                                                            \
                                                                                                \
		FOR_ALL_LANES(lane) {                                                           \
			less |= (rk_mask)(as[lane] < bs[lane]) << lane;                         \
			equal |= (rk_mask)(as[lane] == bs[lane]) << lane;                       \
			greater |= (rk_mask)(as[lane] > bs[lane]) << lane;                      \
		}                                                                               \
		set_outcome(warp, op, mask, less, equal, greater);                              \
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
SELECT(select_32, u32)
SELECT(select_64, u64)
COMPARE(compare_s32, s32)
COMPARE(compare_u32, u32)
COMPARE(compare_s64, s64)
COMPARE(compare_u64, u64)
COMPARE(compare_f32, float)
COMPARE(compare_f64, double)
PREDICATES(move_pred, a)
PREDICATES(both_pred, a & b)
PREDICATES(either_pred, a | b)
PREDICATES(differing_pred, a ^ b)
PREDICATES(invert_pred, ~a)
/* clang-format on */

/*
 * `rows` has a letter for the result and each source: narrow, wide or predicate. Whatever reads a
 * 16-bit register ignores the upper half of its row.
 */
static const struct version {
	const char *opcodes;
	const char *rows;
	rk_run_fn *run;
} versions[] = {
	{"mov.b32 mov.u32 mov.s32 mov.f32 mov.b16 mov.u16", "nn", move_32},
	{"mov.b64 mov.u64 mov.s64 mov.f64", "ww", move_64},
	{"cvta.to.global.u64 cvta.global.u64", "ww", move_64},
	{"add.s32 add.u32 add.s16", "nnn", add_32},
	{"add.s64 add.u64", "www", add_64},
	{"sub.s32 sub.u32 sub.s16", "nnn", subtract_32},
	{"sub.s64 sub.u64", "www", subtract_64},
	{"mul.lo.s32 mul.lo.u32", "nnn", multiply_32},
	{"mul.lo.s64 mul.lo.u64", "www", multiply_64},
	{"mad.lo.s32 mad.lo.u32", "nnnn", multiply_add_32},
	{"mad.lo.s64 mad.lo.u64", "wwww", multiply_add_64},
	{"neg.s32", "nn", negate_32},
	{"neg.s64", "ww", negate_64},
	{"and.b32 and.b16", "nnn", both_32},
	{"and.b64", "www", both_64},
	{"or.b32 or.b16", "nnn", either_32},
	{"or.b64", "www", either_64},
	{"xor.b32 xor.b16", "nnn", differing_32},
	{"xor.b64", "www", differing_64},
	{"not.b32", "nn", invert_32},
	{"not.b64", "ww", invert_64},
	{"min.s32", "nnn", min_s32},
	{"max.s32", "nnn", max_s32},
	{"min.u32", "nnn", min_u32},
	{"max.u32", "nnn", max_u32},
	{"shl.b32", "nnn", left_32},
	{"shr.u32 shr.b32", "nnn", right_u32},
	{"shr.s32", "nnn", right_s32},
	{"shf.l.wrap.b32", "nnnn", rotate_32},
	{"popc.b32", "nn", count_32},
	{"shl.b64", "wwn", left_64},
	{"shr.u64 shr.b64", "wwn", right_u64},
	{"shr.s64", "wwn", right_s64},
	{"mul.hi.u32", "nnn", high_u32},
	{"mul.wide.s32", "wnn", wide_s32},
	{"mul.wide.u32", "wnn", wide_u32},
	{"cvt.s64.s32", "wn", widen_s32},
	{"cvt.u64.u32", "wn", widen_u32},
	{"cvt.u32.u64", "nw", narrow_64},
	{"cvt.u32.u16 cvt.u16.u32", "nn", narrow_16},
	{"cvt.rn.f32.s32", "nn", s32_to_f32},
	{"cvt.rn.f32.u32", "nn", u32_to_f32},
	{"add.f32 add.rn.f32", "nnn", add_f32},
	{"sub.f32 sub.rn.f32", "nnn", subtract_f32},
	{"mul.f32 mul.rn.f32", "nnn", multiply_f32},
	{"div.rn.f32", "nnn", divide_f32},
	{"rcp.rn.f32", "nn", reciprocal_f32},
	{"sqrt.rn.f32", "nn", root_f32},
	{"neg.f32", "nn", negate_f32},
	{"abs.f32", "nn", absolute_f32},
	{"fma.rn.f32", "nnnn", fused_f32},
	{"add.f64 add.rn.f64", "www", add_f64},
	{"sub.f64 sub.rn.f64", "www", subtract_f64},
	{"mul.f64 mul.rn.f64", "www", multiply_f64},
	{"fma.rn.f64", "wwww", fused_f64},
	{"selp.b32 selp.u32 selp.s32 selp.f32 selp.b16 selp.u16", "nnnp", select_32},
	{"selp.b64 selp.u64 selp.s64 selp.f64", "wwwp", select_64},
	{"mov.pred", "pp", move_pred},
	{"and.pred", "ppp", both_pred},
	{"or.pred", "ppp", either_pred},
	{"xor.pred", "ppp", differing_pred},
	{"not.pred", "pp", invert_pred},
};

static char letter_of(rk_ref ref)
{
	if (ref & REF_PRED)
		return 'p';
	return ref & REF_WIDE ? 'w' : 'n';
}

static bool has_rows(const struct rk_op *op, const char *rows)
{
	if (op->result_count != 1 || op->source_count + 1U != strlen(rows) ||
	    letter_of(op->results[0]) != rows[0])
		return false;
	for (unsigned i = 0; i < op->source_count; i++)
		if (letter_of(op->sources[i]) != rows[i + 1])
			return false;
	return true;
}

static rk_run_fn *comparison(const struct rk_op *op)
{
	static rk_run_fn *const by_type[RK_PTX_TYPE_COUNT] = {
		[RK_PTX_B32] = compare_u32, [RK_PTX_U32] = compare_u32, [RK_PTX_S32] = compare_s32,
		[RK_PTX_B64] = compare_u64, [RK_PTX_U64] = compare_u64, [RK_PTX_S64] = compare_s64,
		[RK_PTX_F32] = compare_f32, [RK_PTX_F64] = compare_f64,
	};

	if (op->modifiers & (MOD_FTZ | MOD_PACKED) ||
	    !has_rows(op, rk_bits_of(op) == 64 ? "pww" : "pnn"))
		return NULL;
	return by_type[op->type];
}

rk_run_fn *rk_fast_version(const struct rk_op *op)
{
	size_t length = strlen(op->opcode);

	if (rk_starts_with(op->opcode, "setp."))
		return comparison(op);
	if (op->modifiers & MOD_RANDOM_ROUNDING && op->scalar)
		return NULL;
	for (size_t i = 0; i < RK_COUNT(versions); i++)
		if (versions[i].opcodes[0] == op->opcode[0] &&
		    rk_word_in(versions[i].opcodes, ' ', op->opcode, length))
			return has_rows(op, versions[i].rows) ? versions[i].run : NULL;
	return NULL;
}
