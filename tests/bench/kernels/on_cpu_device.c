#include "tests/bench/kernels/runners.h"

#include "base/io.h"
#include "device/target.h"

#include <err.h>
#include <time.h>

static struct rk_driver driver;
static struct rk_buf ptx;

static void check(CUresult result)
{
	if (result)
		errx(2, "%s", rk_driver_error(&driver, result).message);
}

void start_cpu_device(const char *driver_path, const char *ptx_path)
{
	struct rk_target target = {.driver = rk_path_of("%s", driver_path)};
	struct rk_device_info info;
	struct rk_error error;

	if (rk_device_spec_parse(&target.spec, "cpu", &error) < 0 ||
	    rk_target_start(&driver, &info, &target, &error) < 0 ||
	    rk_read_file(&ptx, ptx_path, &error) < 0)
		errx(2, "%s", error.message);
}

static CUdeviceptr upload(const void *data, size_t count)
{
	CUdeviceptr address;

	check(driver.cuMemAlloc_v2(&address, count * ELEMENT_BYTES));
	check(driver.cuMemcpyHtoD_v2(address, data, count * ELEMENT_BYTES));
	return address;
}

static void inspect(struct rk_inspection *inspection, const struct workload *work,
		    const CUdeviceptr buffers[2])
{
	if (!rk_vec_push(&inspection->areas,
			 (struct rk_area){buffers[0], work->inputs * ELEMENT_BYTES}) ||
	    !rk_vec_push(&inspection->areas,
			 (struct rk_area){buffers[1], work->outputs * ELEMENT_BYTES}))
		errx(2, "out of memory");
	driver.rekernCpuInspect(inspection);
}

static struct timing since(struct timing start)
{
	return (struct timing){rk_now() - start.elapsed,
			       (double)clock() / CLOCKS_PER_SEC - start.busy};
}

struct timing run_on_cpu_device(const struct workload *work, const void *in, void *out,
				struct rk_inspection *inspection)
{
	CUdeviceptr buffers[] = {upload(in, work->inputs), upload(out, work->outputs)};
	void *params[] = {&buffers[0], &buffers[1], (void *)&work->n};
	CUfunction kernel;
	CUmodule module;
	struct timing timing = {0};

	check(driver.cuModuleLoadData(&module, rk_buf_text(&ptx)));
	check(driver.cuModuleGetFunction(&kernel, module, work->name));
	check(driver.cuCtxSynchronize());
	if (inspection)
		inspect(inspection, work, buffers);
	timing = since(timing);
	check(driver.cuLaunchKernel(kernel, work->grid[0], work->grid[1], 1, work->block[0],
				    work->block[1], 1, 0, NULL, params, NULL));
	check(driver.cuCtxSynchronize());
	timing = since(timing);
	check(rk_download(&driver, out, buffers[1], work->outputs * ELEMENT_BYTES));
	check(driver.cuMemFree_v2(buffers[1]));
	check(driver.cuMemFree_v2(buffers[0]));
	check(driver.cuModuleUnload(module));
	return timing;
}
