/* Compresses a record where that pays. Most floats barely shrink, so it first takes a look. */
#ifndef RK_TRACE_PACKER_H
#define RK_TRACE_PACKER_H

#include "base/buf.h"
#include "trace/event.h"

/* These are flags of a record. */
enum rk_storage {
	RK_STORED_PLAINLY = 0,
	RK_STORED_BY_ZSTD = 2,
	/* A bit for each 4 bytes, and then those that are not zero. It is for what follows a ReLU.
	 */
	RK_STORED_SPARSELY = 4,
};

/* A zeroed one is ready. */
struct rk_packer {
	void *zstd;
	struct rk_buf packed;
};

/* Replaces the bytes with fewer, which are valid until the next call; or leaves them. */
enum rk_storage rk_pack_record(struct rk_packer *packer, struct rk_bytes *bytes);
/* False unless they make exactly `size` bytes. */
bool rk_unpack_record(uint8_t *out, size_t size, struct rk_bytes packed, enum rk_storage storage);
/* A small file must not stand for records that take hours to unpack. */
bool rk_may_unpack_to(size_t size, size_t stored_size);
void rk_packer_free(struct rk_packer *packer);

#endif
