#include "device/fingerprint.h"

#include "base/util.h"
#include "device/profile.h"
#include "kernels/fingerprint.h"

#define ALIGNMENT 16

static bool load(struct rk_fingerprinter *f, const struct rk_driver *driver)
{
	CUmodule module;

	if (!f->kernel && !f->unavailable)
		f->unavailable =
			driver->cuModuleLoadData(&module, rk_fingerprint_ptx) ||
			driver->cuModuleGetFunction(&f->kernel, module, "rk_fingerprint") ||
			driver->cuModuleGetGlobal_v2(&f->results, &(size_t){0}, module,
						     "rk_fingerprints");
	return !f->unavailable;
}

bool rk_fingerprint(struct rk_hash *prints, struct rk_fingerprinter *fingerprinter,
		    const struct rk_driver *driver, uint64_t address, uint64_t size,
		    uint32_t chunk_size)
{
	if (size <= chunk_size || address % ALIGNMENT || !load(fingerprinter, driver))
		return false;
	while (size) {
		uint64_t part = RK_MIN(size, (uint64_t)RK_FINGERPRINT_BATCH * chunk_size);
		unsigned count = rk_divide_up(part, chunk_size);
		void *params[] = {&address, &part, &chunk_size};

		if (driver->cuLaunchKernel(fingerprinter->kernel, count, 1, 1, RK_WARP_SIZE, 1, 1,
					   0, NULL, params, NULL) ||
		    rk_download(driver, prints, fingerprinter->results, count * sizeof *prints))
			return false;
		prints += count;
		address += part;
		size -= part;
	}
	return true;
}
