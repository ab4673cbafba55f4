#include "trace/packer.h"

#include <zstd.h>

/* Below this, starting a frame costs more time than writing the bytes. */
#define MIN_SIZE 768
#define SAMPLE_SIZE 512
#define SAMPLES 2
/* The chance that two bytes are equal is about 1 in 60 for dense f32, and 1 in 30 for positive. */
#define EVEN_ODDS 22
#define LEVEL 1
#define WORD sizeof(uint32_t)
/* The bytes that one byte of the bitmap stands for. */
#define GROUP (8 * WORD)

/* Returns the size. `out` has room for the bitmap and all words. */
static size_t drop_zeros(uint8_t *out, const uint8_t *data, size_t size)
{
	uint8_t *next = out + size / GROUP;

	for (size_t group = 0; group < size / GROUP; group++) {
		unsigned bits = 0;

#pragma GCC unroll 8
		for (unsigned i = 0; i < 8; i++) {
			uint32_t word = rk_load(data + group * GROUP + i * WORD, WORD);

			memcpy(next, &word, WORD);
			next += word ? WORD : 0;
			bits |= (word != 0) << i;
		}
		out[group] = bits;
	}
	return next - out;
}

static bool restore_zeros(uint8_t *out, size_t size, struct rk_bytes packed)
{
	size_t next = size / GROUP;

	if (size % GROUP || next > packed.size)
		return false;
	for (size_t i = 0; i < size / WORD; i++) {
		uint32_t is_kept = packed.data[i / 8] >> i % 8 & 1;
		uint32_t word = next + WORD <= packed.size ? rk_load(packed.data + next, WORD) : 0;

		word *= is_kept;
		memcpy(out + i * WORD, &word, WORD);
		next += is_kept * WORD;
	}
	return next == packed.size;
}

static bool are_uneven(const uint8_t *bytes, size_t size)
{
	uint16_t counts[UINT8_MAX + 1] = {0};
	uint64_t equal_pairs = 0;

	for (size_t i = 0; i < size; i++)
		equal_pairs += counts[bytes[i]]++;
	return equal_pairs * EVEN_ODDS > size * (size - 1) / 2;
}

/* On floats with scattered zeros, zstd takes ten times as long and saves no more. */
static enum rk_storage choose(struct rk_bytes bytes)
{
	uint8_t samples[SAMPLES * SAMPLE_SIZE];
	uint8_t sparse[sizeof samples + sizeof samples / GROUP];
	size_t kept;

	if (bytes.size < MIN_SIZE)
		return RK_STORED_PLAINLY;
	for (size_t i = 0; i < SAMPLES; i++)
		memcpy(samples + i * SAMPLE_SIZE,
		       bytes.data +
			       (bytes.size - SAMPLE_SIZE) * (i + 1) / (SAMPLES + 1) / WORD * WORD,
		       SAMPLE_SIZE);
	if (!are_uneven(samples, sizeof samples))
		return RK_STORED_PLAINLY;
	kept = drop_zeros(sparse, samples, sizeof samples) - sizeof samples / GROUP;
	if (bytes.size % GROUP || kept < 2 * GROUP ||
	    are_uneven(sparse + sizeof samples / GROUP, kept))
		return RK_STORED_BY_ZSTD;
	return RK_STORED_SPARSELY;
}

bool rk_may_unpack_to(size_t size, size_t stored_size)
{
	return stored_size <= size && size <= RK_MAX(RK_CHUNK_SIZE, RK_MAX_EXPANSION * stored_size);
}

enum rk_storage rk_pack_record(struct rk_packer *packer, struct rk_bytes *bytes)
{
	enum rk_storage storage = choose(*bytes);
	size_t most = bytes->size - bytes->size / 8;
	size_t size = SIZE_MAX;

	rk_buf_clear(&packer->packed);
	if (!storage || !rk_buf_extend(&packer->packed, bytes->size + bytes->size / GROUP))
		return RK_STORED_PLAINLY;
	if (storage == RK_STORED_SPARSELY)
		size = drop_zeros(packer->packed.data, bytes->data, bytes->size);
	else if (packer->zstd || (packer->zstd = ZSTD_createCCtx()))
		size = ZSTD_compressCCtx(packer->zstd, packer->packed.data, most, bytes->data,
					 bytes->size, LEVEL);
	if (ZSTD_isError(size) || size > most || !rk_may_unpack_to(bytes->size, size))
		return RK_STORED_PLAINLY;
	*bytes = (struct rk_bytes){packer->packed.data, size};
	return storage;
}

bool rk_unpack_record(uint8_t *out, size_t size, struct rk_bytes packed, enum rk_storage storage)
{
	if (storage == RK_STORED_SPARSELY)
		return restore_zeros(out, size, packed);
	return storage == RK_STORED_BY_ZSTD &&
	       ZSTD_decompress(out, size, packed.data, packed.size) == size;
}

void rk_packer_free(struct rk_packer *packer)
{
	ZSTD_freeCCtx(packer->zstd);
	rk_buf_free(&packer->packed);
	packer->zstd = NULL;
}
