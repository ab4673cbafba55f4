/* Runs the instruction cases through a driver. */
#include "selftest/selftest.h"

#include "image/ptx_reach.h"
#include "selftest/cases.h"

#include <inttypes.h>

static CUresult load_case(CUmodule *module, const struct rk_driver *driver,
			  const struct rk_case *test)
{
	struct rk_buf body = {0};
	struct rk_buf text = {0};
	CUresult result;

	rk_add_case_body(&body, test->code);
	rk_add_test_module(&text, rk_buf_text(&body), rk_case_needs(test));
	result = driver->cuModuleLoadData(module, rk_buf_text(&text));
	rk_buf_free(&body);
	rk_buf_free(&text);
	return result;
}

static CUresult run_case(uint64_t *got, const struct rk_driver *driver, const struct rk_case *test,
			 CUdeviceptr row)
{
	CUfunction function;
	CUmodule module;
	CUresult result;

	if ((result = load_case(&module, driver, test)))
		return result;
	if (!(result = driver->cuModuleGetFunction(&function, module, "k")) &&
	    !(result = driver->cuMemcpyHtoD_v2(row, test->in, sizeof test->in)) &&
	    !(result = driver->cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&row},
					      NULL)))
		result = rk_download(driver, got, row + sizeof test->in, sizeof *got);
	driver->cuModuleUnload(module);
	return result;
}

static void run_cases(struct rk_probe *probe)
{
	CUdeviceptr row = 0;

	probe->driver.cuMemAlloc_v2(&row, (RK_OPERANDS + 1) * sizeof(uint64_t));
	for (const struct rk_case *test = rk_cases; test < rk_cases + rk_case_count; test++) {
		struct rk_needs needs = rk_case_needs(test);
		uint64_t got = 0;
		CUresult result;

		if (needs.arch > probe->device.arch ||
		    needs.isa > rk_ptx_newest_isa(probe->device.driver_version))
			probe->skipped++;
		else if ((result = run_case(&got, &probe->driver, test, row)))
			rk_expect(probe, false, "'%s': %s", test->code,
				  rk_driver_error(&probe->driver, result).message);
		else
			rk_expect(probe, got == test->expected,
				  "'%s' gives 0x%" PRIx64 ", and should give 0x%" PRIx64,
				  test->code, got, test->expected);
	}
}

rk_probe_fn *const rk_instruction_probes[] = {run_cases, NULL};
