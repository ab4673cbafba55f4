/* The host side of kernels/fingerprint.cu. A zeroed fingerprinter loads its kernel on first use. */
#ifndef RK_DEVICE_FINGERPRINT_H
#define RK_DEVICE_FINGERPRINT_H

#include "base/hash.h"
#include "device/driver.h"

extern const char rk_fingerprint_ptx[];

/* It belongs to the context that was current when it was first used. */
struct rk_fingerprinter {
	CUfunction kernel;
	CUdeviceptr results;
	bool unavailable;
};

/*
 * Fills `prints` with one fingerprint for each chunk of the range. False when the range is better
 * copied whole: it is one chunk, it is not aligned, or the device will not run our kernel.
 */
bool rk_fingerprint(struct rk_hash *prints, struct rk_fingerprinter *fingerprinter,
		    const struct rk_driver *driver, uint64_t address, uint64_t size,
		    uint32_t chunk_size);

#endif
