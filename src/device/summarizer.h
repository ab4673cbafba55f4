/* The host side of kernels/summary.cu. A zeroed summarizer loads its kernel on first use. */
#ifndef RK_DEVICE_SUMMARIZER_H
#define RK_DEVICE_SUMMARIZER_H

#include "base/dtype.h"
#include "device/driver.h"
#include "kernels/summary.h"

extern const char rk_summary_ptx[];

/* It belongs to the context that was current when it was first used. */
struct rk_summarizer {
	CUfunction kernel;
	CUdeviceptr slots;
	struct rk_summary *results; /* pinned; one for each slot */
};

struct rk_summary_job rk_summary_job_for(uint64_t address, uint64_t count, enum rk_dtype dtype,
					 unsigned slot);

/* These three put work into a stream, and wait for nothing. */
CUresult rk_clear_slots(struct rk_summarizer *summarizer, const struct rk_driver *driver,
			unsigned first, unsigned count, CUstream stream);
CUresult rk_summarize(const struct rk_summarizer *summarizer, const struct rk_driver *driver,
		      const struct rk_summary_job *jobs, size_t count, CUstream stream);
CUresult rk_fetch_slots(const struct rk_summarizer *summarizer, const struct rk_driver *driver,
			unsigned first, unsigned count, CUstream stream);

#endif
