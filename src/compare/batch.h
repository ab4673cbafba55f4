/*
 * Looks at many elements at once. For f32, f16 and bf16 on a processor with AVX2, that runs at
 * about the speed of memory. The suite `properties` holds it to the results of one element at a
 * time.
 */
#ifndef RK_COMPARE_BATCH_H
#define RK_COMPARE_BATCH_H

#include "compare/tally.h"

/* So many elements are looked at together, and stay in the cache meanwhile. */
#define RK_BLOCK_ELEMENTS 1024

/* The typical size of a larger array is taken from so many of its chunks. */
#define RK_SAMPLED_CHUNKS 64

/* The same part of two arrays. */
struct rk_batch {
	enum rk_dtype dtype;
	const uint8_t *expected;
	const uint8_t *actual;
	size_t count;
	uint64_t first; /* its index in them */
};

/* A float may be off by `share` of its size plus `floor`, or by `least`. */
struct rk_bound {
	double share;
	double floor;
	double least;
};

struct rk_excess {
	uint64_t count; /* of the elements beyond a bound */
	double score;	/* the most times its bound that one is off, here or in earlier blocks */
};

static inline uint64_t rk_load_element(const uint8_t *bytes, size_t index, unsigned size)
{
	/* A constant size makes that one instruction. */
	return size == sizeof(float) ? rk_load(bytes + index * size, sizeof(float))
				     : rk_load(bytes + index * size, size);
}

static inline struct rk_element rk_batch_element(const struct rk_batch *batch, size_t index)
{
	unsigned size = rk_dtype_size(batch->dtype);

	return (struct rk_element){batch->first + index,
				   rk_load_element(batch->expected, index, size),
				   rk_load_element(batch->actual, index, size)};
}

/* Moves the first elements of `rest` into a block. False when there are none. */
bool rk_take_block(struct rk_batch *block, struct rk_batch *rest);
bool rk_batch_is_equal(const struct rk_batch *batch);
void rk_tally_batch(struct rk_tally *tally, struct rk_batch batch);
/*
 * For a block. It sets the count and raises the score. False when the elements have to be looked at
 * one by one, as when one is not finite.
 */
bool rk_find_excess(struct rk_excess *excess, const struct rk_batch *block, struct rk_bound bound);

/* batch_avx2.c, for those two alone. They take whole vectors, and are false as the last is. */

#define RK_VECTOR_ELEMENTS 8

/* It leaves `first` and `worst` alone. */
bool rk_tally_with_avx2(struct rk_tally *tally, const struct rk_batch *block);
bool rk_find_excess_with_avx2(struct rk_excess *excess, const struct rk_batch *block,
			      struct rk_bound bound);

#endif
