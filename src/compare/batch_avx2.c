/* The inner loops of batch.c. Each is compiled once for each of its three types. */
#include "compare/batch.h"

#include <float.h>
#include <immintrin.h>

#define WITH_AVX2 __attribute__((target("avx2,fma,f16c")))
#define INLINED static inline __attribute__((always_inline)) WITH_AVX2
/* More than the rounding of a few steps in single precision. */
#define MARGIN (1 - 0x1p-18)
#define MOST_ROUGH_SCORE 1e30
/* The processor does not look ahead beyond a page, nor while a block is gone through again. */
#define LOOK_AHEAD 16384
#define INTO_SECOND_CACHE 2

#define FOR_ITS_TYPE(block, function, ...)                          \
	((block)->dtype == RK_F32   ? function(RK_F32, __VA_ARGS__) \
	 : (block)->dtype == RK_F16 ? function(RK_F16, __VA_ARGS__) \
				    : function(RK_BF16, __VA_ARGS__))

/* Eight elements. */
struct vector {
	__m256i bits;
	__m256 floats;
	__m256d halves[2];
};

INLINED struct vector load(enum rk_dtype dtype, const uint8_t *bytes, size_t index)
{
	const float *floats = (const float *)bytes + index;
	struct vector v;
	__m128i narrow;

	if (dtype == RK_F32)
		return (struct vector){_mm256_loadu_si256((const void *)floats),
				       _mm256_loadu_ps(floats),
				       {_mm256_cvtps_pd(_mm_loadu_ps(floats)),
					_mm256_cvtps_pd(_mm_loadu_ps(floats + 4))}};
	narrow = _mm_loadu_si128((const void *)(bytes + index * sizeof(uint16_t)));
	v.bits = _mm256_cvtepu16_epi32(narrow);
	v.floats = dtype == RK_F16 ? _mm256_cvtph_ps(narrow)
				   : _mm256_castsi256_ps(_mm256_slli_epi32(v.bits, 16));
	v.halves[0] = _mm256_cvtps_pd(_mm256_castps256_ps128(v.floats));
	v.halves[1] = _mm256_cvtps_pd(_mm256_extractf128_ps(v.floats, 1));
	return v;
}

/* Each of the two loops of a tally fetches one side, so that memory is kept busy throughout. */
INLINED void fetch_ahead(enum rk_dtype dtype, const uint8_t *bytes, size_t index)
{
	size_t offset = index * (dtype == RK_F32 ? sizeof(float) : sizeof(uint16_t));

	__builtin_prefetch((const void *)((uintptr_t)bytes + offset + LOOK_AHEAD), 0,
			   INTO_SECOND_CACHE);
}

INLINED __m256d magnitudes(__m256d values)
{
	return _mm256_andnot_pd(_mm256_set1_pd(-0.0), values);
}

INLINED double sum_of(__m256d v)
{
	return v[0] + v[1] + v[2] + v[3];
}

INLINED double most_of(__m256d v)
{
	return RK_MAX(RK_MAX(v[0], v[1]), RK_MAX(v[2], v[3]));
}

INLINED uint32_t sum_of_words(__m256i v)
{
	v = _mm256_hadd_epi32(v, v);
	v = _mm256_hadd_epi32(v, v);
	return (uint32_t)_mm256_extract_epi32(v, 0) + (uint32_t)_mm256_extract_epi32(v, 4);
}

/* As rk_bag_mark. */
INLINED __m256i bag_marks(__m256i bits)
{
	__m256i factor = _mm256_set1_epi32(RK_BAG_FACTOR);
	__m256i spread = _mm256_mullo_epi32(bits, factor);

	spread = _mm256_xor_si256(spread, _mm256_srli_epi32(spread, 15));
	return _mm256_mullo_epi32(spread, _mm256_xor_si256(spread, factor));
}

INLINED void tally_bits(enum rk_dtype dtype, struct rk_tally *tally, const struct rk_batch *block)
{
	__m256i equal = {0};
	__m256i bag = {0};

	for (size_t i = 0; i < block->count; i += RK_VECTOR_ELEMENTS) {
		__m256i x = load(dtype, block->expected, i).bits;
		__m256i y = load(dtype, block->actual, i).bits;

		fetch_ahead(dtype, block->actual, i);
		equal = _mm256_sub_epi32(equal, _mm256_cmpeq_epi32(x, y));
		bag = _mm256_add_epi32(bag, _mm256_sub_epi32(bag_marks(x), bag_marks(y)));
	}
	tally->count = block->count - sum_of_words(equal);
	tally->bag = sum_of_words(bag);
}

/* The two halves have sums of their own, so that neither waits for the other. */
INLINED bool tally_as(enum rk_dtype dtype, struct rk_tally *tally, const struct rk_batch *block)
{
	__m256d expected[2] = {0}, actual[2] = {0}, products[2] = {0}, errors[2] = {0};
	__m256d furthest[2] = {0};

	for (size_t i = 0; i < block->count; i += RK_VECTOR_ELEMENTS) {
		struct vector x = load(dtype, block->expected, i);
		struct vector y = load(dtype, block->actual, i);

		fetch_ahead(dtype, block->expected, i);
#pragma GCC unroll 2
		for (int h = 0; h < 2; h++) {
			__m256d gap = magnitudes(x.halves[h] - y.halves[h]);

			expected[h] = _mm256_fmadd_pd(x.halves[h], x.halves[h], expected[h]);
			actual[h] = _mm256_fmadd_pd(y.halves[h], y.halves[h], actual[h]);
			products[h] = _mm256_fmadd_pd(x.halves[h], y.halves[h], products[h]);
			errors[h] = _mm256_fmadd_pd(gap, gap, errors[h]);
			furthest[h] = _mm256_max_pd(furthest[h], gap);
		}
	}
	tally->furthest = most_of(_mm256_max_pd(furthest[0], furthest[1]));
	tally->expected = sum_of(expected[0] + expected[1]);
	tally->actual = sum_of(actual[0] + actual[1]);
	tally->products = sum_of(products[0] + products[1]);
	tally->errors = sum_of(errors[0] + errors[1]);
	tally_bits(dtype, tally, block);
	return isfinite(tally->expected + tally->actual);
}

WITH_AVX2 bool rk_tally_with_avx2(struct rk_tally *tally, const struct rk_batch *block)
{
	return FOR_ITS_TYPE(block, tally_as, tally, block);
}

INLINED __m256i count_in(__m256i counts, __m256 mask)
{
	return _mm256_sub_epi32(counts, _mm256_castps_si256(mask));
}

/*
 * In single precision, and so with a margin on each side of the bound. False if an element lies
 * within that margin, may have a new worst score, or is not finite.
 */
INLINED bool count_roughly(enum rk_dtype dtype, struct rk_excess *excess,
			   const struct rk_batch *block, struct rk_bound bound)
{
	bool has_precision = bound.share * bound.floor >= FLT_MIN;
	double worst = has_precision ? RK_MIN(RK_MAX(excess->score, 1), MOST_ROUGH_SCORE) : 1;
	__m256 sign = _mm256_set1_ps(-0.0F);
	__m256 share = _mm256_set1_ps((float)(bound.share * MARGIN));
	__m256 base = _mm256_set1_ps((float)(bound.share * MARGIN * bound.floor));
	__m256 least = _mm256_set1_ps((float)(RK_MIN(bound.least, FLT_MAX) * MARGIN));
	__m256i maybe = {0}, surely = {0}, worse = {0};

	for (size_t i = 0; i < block->count; i += RK_VECTOR_ELEMENTS) {
		__m256 x = load(dtype, block->expected, i).floats;
		__m256 gap = _mm256_andnot_ps(sign, x - load(dtype, block->actual, i).floats);
		__m256 allowed = _mm256_fmadd_ps(share, _mm256_andnot_ps(sign, x), base);
		__m256 limit = _mm256_max_ps(least, allowed);

		maybe = count_in(maybe, _mm256_cmp_ps(gap, limit, _CMP_NLT_UQ));
		surely = count_in(surely, _mm256_cmp_ps(gap, limit * (float)(1 / MARGIN / MARGIN),
							_CMP_GT_OQ));
		worse = count_in(worse, _mm256_cmp_ps(gap, allowed * (float)worst, _CMP_NLT_UQ));
	}
	excess->count = sum_of_words(maybe);
	return !excess->count ||
	       (has_precision && excess->count == sum_of_words(surely) && !sum_of_words(worse));
}

/* With the very operations that one element at a time takes. */
INLINED bool find_excess_as(enum rk_dtype dtype, struct rk_excess *excess,
			    const struct rk_batch *block, struct rk_bound bound)
{
	__m256d gaps = {0};
	__m256d worst = {0};

	if (count_roughly(dtype, excess, block, bound))
		return true;
	excess->count = 0;
	for (size_t i = 0; i < block->count; i += RK_VECTOR_ELEMENTS) {
		struct vector x = load(dtype, block->expected, i);
		struct vector y = load(dtype, block->actual, i);

#pragma GCC unroll 2
		for (int h = 0; h < 2; h++) {
			__m256d gap = magnitudes(x.halves[h] - y.halves[h]);
			__m256d allowed = bound.share * (magnitudes(x.halves[h]) + bound.floor);
			__m256d limit = _mm256_max_pd(allowed, _mm256_set1_pd(bound.least));
			__m256d beyond = _mm256_cmp_pd(gap, limit, _CMP_GT_OQ);

			excess->count += __builtin_popcount(_mm256_movemask_pd(beyond));
			worst = _mm256_max_pd(worst, _mm256_and_pd(beyond, gap / allowed));
			gaps += gap;
		}
	}
	excess->score = RK_MAX(excess->score, most_of(worst));
	return isfinite(sum_of(gaps));
}

WITH_AVX2 bool rk_find_excess_with_avx2(struct rk_excess *excess, const struct rk_batch *block,
					struct rk_bound bound)
{
	return FOR_ITS_TYPE(block, find_excess_as, excess, block, bound);
}
