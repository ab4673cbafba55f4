#include "base/hash.h"

#include "base/util.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Inlined, so that code loaded into the user's process needs no libxxhash there. */
#define XXH_INLINE_ALL
#include <xxhash.h>

#define MAX_HASHED_BLOCKS 1024

struct rk_hash rk_hash_bytes(const void *data, size_t size)
{
	XXH128_hash_t hash;

	if (size >= RK_KIB && __builtin_cpu_supports("avx2"))
		return rk_hash_with_avx2(data, size);
	hash = XXH3_128bits(data, size);
	return (struct rk_hash){hash.low64, hash.high64};
}

struct rk_hash rk_hash_text(const char *text)
{
	return rk_hash_bytes(text, strlen(text));
}

/* Whole blocks are asked for, since a file may be open with O_DIRECT. */
bool rk_hash_file(struct rk_hash *hash, int fd, uint64_t size)
{
	void *block =
		mmap(NULL, RK_MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	uint64_t blocks = rk_divide_up(size, RK_MIB);
	uint64_t taken = RK_MIN(blocks, MAX_HASHED_BLOCKS);
	XXH3_state_t state = {0};
	XXH128_hash_t digest;
	ssize_t count = 0;

	if (block == MAP_FAILED)
		return false;
	XXH3_128bits_reset(&state);
	for (uint64_t i = 0; count >= 0 && i < taken; i++) {
		uint64_t index = taken == blocks ? i : i * (blocks - 1) / (taken - 1);

		count = TEMP_FAILURE_RETRY(pread(fd, block, RK_MIB, (off_t)(index * RK_MIB)));
		XXH3_128bits_update(&state, block, RK_MAX(count, 0));
	}
	munmap(block, RK_MIB);
	digest = XXH3_128bits_digest(&state);
	*hash = (struct rk_hash){digest.low64, digest.high64};
	return count >= 0;
}
