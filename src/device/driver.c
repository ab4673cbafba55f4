#include "device/driver.h"

#include <dlfcn.h>
#include <stdio.h>

int rk_driver_load(struct rk_driver *driver, const char *path, struct rk_error *err)
{
	const char *missing = NULL;

	*driver = (struct rk_driver){dlopen(path, RTLD_NOW)};
	if (!driver->library)
		return rk_fail(err, RK_EDEVICE, "%s", dlerror());
#define REQUIRE(name) missing = (driver->name = dlsym(driver->library, #name)) ? missing : #name;
	RK_REQUIRED_CALLS(REQUIRE)
	if (missing)
		return rk_fail(err, RK_EDEVICE, "the driver lacks %s; it is too old", missing);
#define LOOK_UP(name, since) driver->name = dlsym(driver->library, #name);
	RK_OPTIONAL_CALLS(LOOK_UP)
	return 0;
}

void rk_driver_drop_newer(struct rk_driver *driver)
{
	driver->cuDriverGetVersion(&driver->version);
#define DROP(name, since) driver->name = driver->version >= (since) ? driver->name : NULL;
	RK_OPTIONAL_CALLS(DROP)
}

int rk_driver_open(struct rk_driver *driver, const char *path, struct rk_error *err)
{
	int rc = rk_driver_load(driver, path, err);

	if (rc == 0)
		rk_driver_drop_newer(driver);
	return rc;
}

static uint32_t attribute(const struct rk_driver *driver, CUdevice device, CUdevice_attribute which)
{
	int value = 0;

	driver->cuDeviceGetAttribute(&value, which, device);
	return value;
}

unsigned rk_driver_arch(const struct rk_driver *driver, CUdevice device)
{
	return 10 * attribute(driver, device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
	       attribute(driver, device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
}

CUresult rk_driver_describe(struct rk_device_info *info, const struct rk_driver *driver,
			    CUdevice device)
{
	size_t memory = 0;
	int version = 0;
	CUresult result;

	*info = (struct rk_device_info){.emulated = driver->rekernCpuFinding};
	if ((result = driver->cuDeviceGetName(info->card, sizeof info->card - 1, device)) ||
	    (result = driver->cuDeviceTotalMem_v2(&memory, device)) ||
	    (result = driver->cuDriverGetVersion(&version)))
		return result;
	snprintf(info->name, sizeof info->name, "cuda:%d", device);
	info->arch = rk_driver_arch(driver, device);
	info->sms = attribute(driver, device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
	info->shared_per_block =
		attribute(driver, device, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
	if (!info->shared_per_block)
		info->shared_per_block =
			attribute(driver, device, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK);
	info->memory = memory;
	info->driver_version = version;
	return CUDA_SUCCESS;
}

uint32_t rk_function_attribute(const struct rk_driver *driver, CUfunction function,
			       CUfunction_attribute which)
{
	int value = 0;

	driver->cuFuncGetAttribute(&value, which, function);
	return value;
}

struct rk_error rk_driver_error(const struct rk_driver *driver, CUresult code)
{
	const char *name = NULL;
	const char *text = NULL;
	struct rk_error error;

	if (driver->cuGetErrorName(code, &name) || driver->cuGetErrorString(code, &text))
		rk_error_set(&error, "CUDA error %d", code);
	else
		rk_error_set(&error, "%s (%s)", name, text);
	return error;
}

struct rk_cpu_finding rk_driver_finding(const struct rk_driver *driver)
{
	return driver->rekernCpuFinding ? driver->rekernCpuFinding() : (struct rk_cpu_finding){""};
}
