/* Content hashes, and cheap mixing for seeded choices. */
#ifndef RK_BASE_HASH_H
#define RK_BASE_HASH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct rk_hash {
	uint64_t low;
	uint64_t high;
};

/* XXH3-128. It guards against accidents, not forgery. */
struct rk_hash rk_hash_bytes(const void *data, size_t size);
/* For rk_hash_bytes alone. */
struct rk_hash rk_hash_with_avx2(const void *data, size_t size);
struct rk_hash rk_hash_text(const char *text);
/*
 * The hash of a file's contents, as `xxhsum -H2` gives it. Above 1 GiB it covers 1024 blocks of
 * 1 MiB, spread evenly. It leaves the file's position alone, and calls no allocator.
 */
bool rk_hash_file(struct rk_hash *hash, int fd, uint64_t size);

static inline bool rk_hash_equal(struct rk_hash a, struct rk_hash b)
{
	return a.low == b.low && a.high == b.high;
}

/* 64 well-spread bits that depend on nothing but the arguments (SplitMix64's constants). */
static inline uint64_t rk_mix(uint64_t seed, uint64_t value)
{
	uint64_t bits = value + (seed + 1) * 0x9e3779b97f4a7c15;

	bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
	bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
	return bits ^ (bits >> 31);
}

#endif
