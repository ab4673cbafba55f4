#include "base/hash.h"

#include <string.h>

/* Inlined, so that code loaded into the user's process needs no libxxhash there. */
#define XXH_INLINE_ALL
#include <xxhash.h>

struct rk_hash rk_hash_bytes(const void *data, size_t size)
{
	XXH128_hash_t hash = XXH3_128bits(data, size);

	return (struct rk_hash){hash.low64, hash.high64};
}

struct rk_hash rk_hash_text(const char *text)
{
	return rk_hash_bytes(text, strlen(text));
}
