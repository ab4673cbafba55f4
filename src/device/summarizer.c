#include "device/summarizer.h"

#include "base/util.h"

#define ELEMENTS_PER_THREAD 32
#define MAX_BLOCKS 1024

struct rk_summary_job rk_summary_job_for(uint64_t address, uint64_t count, enum rk_dtype dtype,
					 unsigned slot)
{
	enum rk_summary_kind kind = RK_SUMMARY_UNSIGNED;

	if (rk_dtype_is_float(dtype))
		kind = dtype == RK_BF16 ? RK_SUMMARY_BFLOAT : RK_SUMMARY_FLOAT;
	else if (rk_dtype_value(dtype, rk_low_bits(8 * rk_dtype_size(dtype))) < 0)
		kind = RK_SUMMARY_SIGNED;
	return (struct rk_summary_job){address, count, rk_dtype_size(dtype), kind, slot};
}

static CUresult load(struct rk_summarizer *s, const struct rk_driver *driver)
{
	CUmodule module;
	CUresult result;

	if (s->results)
		return CUDA_SUCCESS;
	if (!s->slots &&
	    ((result = driver->cuModuleLoadData(&module, rk_summary_ptx)) ||
	     (result = driver->cuModuleGetFunction(&s->kernel, module, "rk_summarize")) ||
	     (result = driver->cuModuleGetGlobal_v2(&s->slots, &(size_t){0}, module,
						    "rk_summaries"))))
		return result;
	return driver->cuMemHostAlloc((void **)&s->results, RK_SUMMARY_SLOTS * sizeof *s->results,
				      0);
}

CUresult rk_clear_slots(struct rk_summarizer *s, const struct rk_driver *driver, unsigned first,
			unsigned count, CUstream stream)
{
	CUresult result = load(s, driver);

	if (result || !count)
		return result;
	return driver->cuMemsetD8Async(s->slots + first * sizeof *s->results, 0,
				       count * sizeof *s->results, stream);
}

CUresult rk_summarize(const struct rk_summarizer *s, const struct rk_driver *driver,
		      const struct rk_summary_job *jobs, size_t count, CUstream stream)
{
	CUresult result = CUDA_SUCCESS;

	for (size_t first = 0; !result && first < count; first += RK_SUMMARY_BATCH) {
		unsigned size = RK_MIN(count - first, RK_SUMMARY_BATCH);
		struct rk_summary_jobs batch = {0};
		uint64_t blocks = 1;

		for (unsigned i = 0; i < size; i++) {
			batch.list[i] = jobs[first + i];
			blocks = RK_MAX(blocks, batch.list[i].count /
							(RK_SUMMARY_THREADS * ELEMENTS_PER_THREAD));
		}
		result = driver->cuLaunchKernel(s->kernel, RK_MIN(blocks, MAX_BLOCKS), size, 1,
						RK_SUMMARY_THREADS, 1, 1, 0, stream,
						(void *[]){&batch}, NULL);
	}
	return result;
}

CUresult rk_fetch_slots(const struct rk_summarizer *s, const struct rk_driver *driver,
			unsigned first, unsigned count, CUstream stream)
{
	if (!count)
		return CUDA_SUCCESS;
	return driver->cuMemcpyDtoHAsync_v2(s->results + first,
					    s->slots + first * sizeof *s->results,
					    count * sizeof *s->results, stream);
}
