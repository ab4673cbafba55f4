/*
 * What the fast_*.c files share. They are loops over whole rows, which the compiler vectorizes, and
 * are compiled twice: for any x86-64, and for AVX2. They compute every lane and keep the active
 * ones. A test holds them to the bits of the plain versions.
 */
#ifndef RK_EXEC_VECTORS_H
#define RK_EXEC_VECTORS_H

#include "cpu/exec/form.h"
#include "cpu/exec/versions.h"

#ifdef RK_AVX2_BUILD
#include <immintrin.h>
#define IN_THIS_BUILD(name) name##_avx2
#define VECTOR_LANES 8
#define SIGN_BITS __builtin_ia32_movmskps256
#define MULTIPLY_ADD __builtin_fma
#define PICK_WORDS(a, b, which)         \
	(vector) _mm256_permute4x64_pd( \
		(__m256d)_mm256_shuffle_ps((__m256)(a), (__m256)(b), which), 0xd8)
#else
#include <xmmintrin.h>
#define IN_THIS_BUILD(name) name##_portable
#define VECTOR_LANES 4
#define SIGN_BITS __builtin_ia32_movmskps
#define MULTIPLY_ADD(a, b, c) ((a) * (b) + (c)) /* where it need not be fused */
#define PICK_WORDS(a, b, which) (vector) _mm_shuffle_ps((__m128)(a), (__m128)(b), which)
#endif

typedef uint32_t u32;
typedef uint64_t u64;
typedef int32_t s32;
typedef int64_t s64;

typedef s32 vector __attribute__((vector_size(VECTOR_LANES * sizeof(s32)), aligned(1)));
typedef float float_vector __attribute__((vector_size(sizeof(vector))));
typedef u32 unsigned_vector __attribute__((vector_size(sizeof(vector))));
typedef u64 wide_vector __attribute__((vector_size(sizeof(vector))));

/* Every other word of two vectors. */
#define EVEN_WORDS(a, b) PICK_WORDS(a, b, 0x88)
#define ODD_WORDS(a, b) PICK_WORDS(a, b, 0xdd)

#define SIGN_32 0x80000000U
#define INFINITY_32 0x7f800000U
#define VECTOR_AT(words) (*(vector *)(words))
#define FOR_VECTORS(first, words) \
	_Pragma("GCC unroll 16") for (unsigned first = 0; first < (words); first += VECTOR_LANES)

/* 0, 1, 2 and so on. */
INLINE vector counting(void)
{
	static const s32 numbers[] = {0, 1, 2, 3, 4, 5, 6, 7};

	return VECTOR_AT(numbers);
}

/* A bit for each element that is negative, as the true ones of a comparison are. */
INLINE rk_mask bits_of(vector flags)
{
	return SIGN_BITS((float_vector)flags);
}

INLINE bool is_zero(vector values)
{
#ifdef RK_AVX2_BUILD
	return _mm256_testz_si256((__m256i)values, (__m256i)values);
#else
	return bits_of(values != 0) == 0;
#endif
}

/* The lanes whose flag is negative. */
INLINE rk_mask true_lanes(const s32 flags[LANES])
{
	rk_mask lanes = 0;

	FOR_VECTORS(first, LANES)
		lanes |= bits_of(VECTOR_AT(flags + first)) << first;
	return lanes;
}

/* Takes `yes` for the words of the lanes in `mask`. `first` counts words along a row. */
INLINE vector blend(rk_mask mask, unsigned first, unsigned words_per_lane, vector yes, vector no)
{
	vector bits = ((vector){0} + 1) << (counting() + (s32)first) / (s32)words_per_lane;
	vector is_out = (bits & (s32)mask) == 0;

	return (no & is_out) | (yes & ~is_out);
}

/* memcpy may move smaller pieces, and a load that spans two fresh stores has to wait for them. */
INLINE void copy_words(void *to, const void *from, unsigned words)
{
	FOR_VECTORS(first, words)
		VECTOR_AT((u32 *)to + first) = VECTOR_AT((const u32 *)from + first);
}

/* Sets the lanes in `mask` to their values, which have `size` bytes each. */
INLINE void keep(void *row, rk_mask mask, const void *values, size_t size)
{
	unsigned words_per_lane = size / sizeof(u32);
	u32 *words = row;

	if (mask == ALL_LANES) {
		copy_words(row, values, LANES * words_per_lane);
		return;
	}
	FOR_VECTORS(first, LANES * words_per_lane)
		VECTOR_AT(words + first) =
			blend(mask, first, words_per_lane, VECTOR_AT((const u32 *)values + first),
			      VECTOR_AT(words + first));
}

/* The words at origin + index[i] * scale. AVX2's own gather is slower on many processors. */
INLINE vector gather(const void *origin, const u32 *index, size_t scale)
{
#define WORD(i) (s32) rk_load((const uint8_t *)origin + index[i] * scale, sizeof(s32))
#if VECTOR_LANES == 8
	return (vector){WORD(0), WORD(1), WORD(2), WORD(3), WORD(4), WORD(5), WORD(6), WORD(7)};
#else
	return (vector){WORD(0), WORD(1), WORD(2), WORD(3)};
#endif
#undef WORD
}

/* A choice with no branch. */
INLINE u32 pick(bool condition, u32 yes, u32 no)
{
	return (yes & -(u32)condition) | (no & ~-(u32)condition);
}

/* The bits of a result. NVIDIA's cards have one NaN. */
INLINE u32 canonical(float value)
{
	return __builtin_isnan(value) ? ~SIGN_32 : rk_f32_bits(value);
}

/* A subnormal becomes a zero of its sign. */
INLINE float flushed(float value)
{
	u32 bits = rk_f32_bits(value);

	return rk_f32_value(pick(bits & INFINITY_32, bits, bits & SIGN_32));
}

/* The value, negated if the op has that modifier. */
INLINE float signed_32(const struct rk_op *op, enum rk_modifier negation, float value)
{
	return rk_f32_value(rk_f32_bits(value) ^ (op->modifiers & negation ? SIGN_32 : 0));
}

/*
 * Defines a version that sets each lane to an expression of its sources a, b and c. A source that
 * the instruction lacks is row 0, which is wide and harmless to read.
 */
#define ROWS(name, Result, A, B, C, expression)                                      \
	static void name(struct rk_warp *warp, const struct rk_op *op, rk_mask mask) \
	{                                                                            \
		const A *as = rk_row(warp, op->sources[0]);                          \
		const B *bs = rk_row(warp, op->sources[1]);                          \
		const C *cs = rk_row(warp, op->sources[2]);                          \
		Result values[LANES];                                                \
                                                                                     \
		FOR_ALL_LANES(lane) {                                                \
			__attribute__((unused)) A a = as[lane];                      \
			__attribute__((unused)) B b = bs[lane];                      \
			__attribute__((unused)) C c = cs[lane];                      \
                                                                                     \
			values[lane] = (expression);                                 \
		}                                                                    \
		keep(rk_row(warp, op->results[0]), mask, values, sizeof(Result));    \
	}
#define SAME(name, T, expression) ROWS(name, T, T, T, T, expression)
#define UNARY(name, Result, A, expression) ROWS(name, Result, A, u32, u32, expression)

/* Defines the version with subnormals, and the one for .ftz. */
#define SINGLE(name, expression)                                                      \
	INLINE float name##_of(const struct rk_op *op, float a, float b, float c)     \
	{                                                                             \
		return (expression);                                                  \
	}                                                                             \
	ROWS(name##_f32, u32, float, float, float, canonical(name##_of(op, a, b, c))) \
	ROWS(name##_ftz, u32, float, float, float,                                    \
	     canonical(flushed(name##_of(op, flushed(a), flushed(b), flushed(c)))))

/* Two entries of a table: the opcodes as they are, and with .ftz. */
#define F32(name, rows, version, exactness)                     \
	{name ".f32", rows, version##_f32, exactness},          \
	{                                                       \
		name ".ftz.f32", rows, version##_ftz, exactness \
	}

#endif
