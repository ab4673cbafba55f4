/* The same hash as in hash.c, for processors with AVX2. */
#pragma GCC target("avx2")

#include "base/hash.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

struct rk_hash rk_hash_with_avx2(const void *data, size_t size)
{
	XXH128_hash_t hash = XXH3_128bits(data, size);

	return (struct rk_hash){hash.low64, hash.high64};
}
