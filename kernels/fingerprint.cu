/*
 * Gives each chunk of a buffer a 128-bit fingerprint, so that the host can tell which chunks it has
 * seen before without copying them. It uses nothing newer than sm_60 and PTX ISA 6.3.
 */
#include "fingerprint.h"

typedef unsigned long long u64;

__device__ u64 rk_fingerprints[2 * RK_FINGERPRINT_BATCH];

/* The round is XXH64's. For any state it maps different words to different states. */
static __device__ u64 absorb(u64 state, u64 word)
{
	state += word * 0xc2b2ae3d27d4eb4fULL;
	return (state << 31 | state >> 33) * 0x9e3779b185ebca87ULL;
}

static __device__ u64 spread(u64 bits)
{
	bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9ULL;
	bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebULL;
	return bits ^ (bits >> 31);
}

static __device__ u64 warp_sum(u64 value)
{
	for (int distance = 16; distance; distance /= 2)
		value += __shfl_xor_sync(~0U, value, distance);
	return value;
}

/* One block of 32 threads for each chunk. `data` is aligned to 16 bytes. */
extern "C" __global__ void rk_fingerprint(const unsigned char *data, u64 size, unsigned chunk_size)
{
	u64 start = (u64)blockIdx.x * chunk_size;
	unsigned length = size - start < chunk_size ? size - start : chunk_size;
	const ulonglong2 *pairs = (const ulonglong2 *)(data + start);
	unsigned count = length / sizeof *pairs;
	u64 even = spread(((u64)length << 8) + threadIdx.x);
	u64 odd = ~even;

#pragma unroll 4
	for (unsigned i = threadIdx.x; i < count; i += 32) {
		ulonglong2 pair = pairs[i];

		even = absorb(even, pair.x);
		odd = absorb(odd, pair.y);
	}
	if (threadIdx.x < length % sizeof *pairs)
		even = absorb(even, data[start + count * sizeof *pairs + threadIdx.x]);

	u64 low = warp_sum(spread(even + spread(odd)));
	u64 high = warp_sum(spread(odd - spread(~even)));

	if (threadIdx.x == 0) {
		rk_fingerprints[2 * blockIdx.x] = low;
		rk_fingerprints[2 * blockIdx.x + 1] = high;
	}
}
