#include "compare/batch.h"

bool rk_take_block(struct rk_batch *block, struct rk_batch *rest)
{
	size_t size = rk_dtype_size(rest->dtype);

	*block = *rest;
	block->count = RK_MIN(rest->count, RK_BLOCK_ELEMENTS);
	if (!block->count)
		return false;
	rest->expected += block->count * size;
	rest->actual += block->count * size;
	rest->first += block->count;
	rest->count -= block->count;
	return true;
}

bool rk_batch_is_equal(const struct rk_batch *batch)
{
	return memcmp(batch->expected, batch->actual, batch->count * rk_dtype_size(batch->dtype)) ==
	       0;
}

/* Every processor that has these two can also convert halves. */
static bool fits_vectors(const struct rk_batch *block)
{
	return (block->dtype == RK_F32 || block->dtype == RK_F16 || block->dtype == RK_BF16) &&
	       block->count % RK_VECTOR_ELEMENTS == 0 && __builtin_cpu_supports("avx2") &&
	       __builtin_cpu_supports("fma");
}

/* A block with the first element that differs, or with a new worst one, is gone through again. */
static bool tally_quickly(struct rk_tally *tally, const struct rk_batch *block)
{
	struct rk_tally own = {0};

	if (!fits_vectors(block) || !rk_tally_with_avx2(&own, block) ||
	    (own.count && (!tally->count || own.furthest > tally->furthest)))
		return false;
	tally->count += own.count;
	tally->errors += own.errors;
	tally->expected += own.expected;
	tally->actual += own.actual;
	tally->products += own.products;
	tally->bag += own.bag;
	return true;
}

void rk_tally_batch(struct rk_tally *tally, struct rk_batch batch)
{
	for (struct rk_batch block; rk_take_block(&block, &batch);) {
		if (tally_quickly(tally, &block))
			continue;
		for (size_t i = 0; i < block.count; i++)
			rk_tally_add(tally, block.dtype, rk_batch_element(&block, i));
	}
}

bool rk_find_excess(struct rk_excess *excess, const struct rk_batch *block, struct rk_bound bound)
{
	if (fits_vectors(block) && rk_find_excess_with_avx2(excess, block, bound))
		return true;
	excess->count = 0;
	return rk_batch_is_equal(block);
}
