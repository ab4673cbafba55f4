#include "device/target.h"

#include "base/child.h"
#include "base/util.h"
#include "device/tuning.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define SYSTEM_DRIVER "libcuda.so.1"
/* A cold driver takes some seconds for each card. */
#define PROBE_SECONDS 120

static bool exists_in(struct rk_path *path, const char *folder, const char *rest, const char *name)
{
	struct rk_path joined;

	return snprintf(joined.text, sizeof joined.text, "%s%s/%s", folder, rest, name) <
		       PATH_MAX &&
	       realpath(joined.text, path->text);
}

/* Next to the program first, so that a build tree or a moved installation works. */
int rk_own_library(struct rk_path *path, const char *name, struct rk_error *err)
{
	struct rk_path program = {""};
	char *slash = NULL;

	if (readlink("/proc/self/exe", program.text, sizeof program.text - 1) > 0)
		slash = strrchr(program.text, '/');
	if (slash)
		*slash = '\0';
	if ((slash && exists_in(path, program.text, "/../lib/rekern", name)) ||
	    exists_in(path, PKGLIBDIR, "", name))
		return 0;
	return rk_fail(err, RK_ENOTFOUND, "%s/%s is missing. Install rekern again", PKGLIBDIR,
		       name);
}

static int list_gpus(struct rk_gpus *gpus)
{
	struct rk_error *err = &gpus->why_none;
	struct rk_driver driver;
	Dl_info library;
	CUresult result;
	int count = 0;

	if (rk_driver_open(&driver, SYSTEM_DRIVER, err) < 0)
		return rk_fail(err, RK_EDEVICE, "no NVIDIA driver was found (%s)", err->message);
	if ((result = driver.cuInit(0)) || (result = driver.cuDeviceGetCount(&count)))
		return rk_fail(err, RK_EDEVICE, "the NVIDIA driver does not start: %s",
			       rk_driver_error(&driver, result).message);
	if (!dladdr((void *)driver.cuInit, &library) ||
	    !realpath(library.dli_fname, gpus->driver.text))
		return rk_fail(err, RK_EDEVICE, "the NVIDIA driver's file cannot be found");
	rk_error_set(err, "the NVIDIA driver sees no GPU");
	for (CUdevice device; gpus->count < (unsigned)RK_MIN(count, RK_MAX_GPUS); gpus->count++)
		if (driver.cuDeviceGet(&device, (int)gpus->count) ||
		    rk_driver_describe(&gpus->list[gpus->count], &driver, device))
			break;
	return 0;
}

static void probe(int socket, void *gpus)
{
	list_gpus(gpus);
	rk_send(socket, gpus, sizeof(struct rk_gpus));
}

void rk_find_gpus(struct rk_gpus *gpus)
{
	struct rk_child child;

	memset(gpus, 0, sizeof *gpus);
	if (rk_child_start(&child, probe, gpus, &gpus->why_none) < 0)
		return;
	if (rk_receive(child.socket, gpus, sizeof *gpus, PROBE_SECONDS) < 0) {
		gpus->count = 0;
		rk_error_set(&gpus->why_none, "the NVIDIA driver hangs or crashes when it starts");
	}
	rk_child_stop(&child);
}

int rk_target_cpu(struct rk_target *target, struct rk_device_spec spec, struct rk_error *err)
{
	struct rk_cpu_tuning tuning;
	int rc;

	/* Only the driver uses it, but here a mistake can be told plainly. */
	if ((rc = rk_cpu_tuning_read(&tuning, err)) < 0)
		return rc;
	target->spec = spec;
	return rk_own_library(&target->driver, "cpu/" SYSTEM_DRIVER, err);
}

int rk_target_like(struct rk_target *target, const struct rk_device_info *card,
		   struct rk_error *err)
{
	struct rk_device_spec spec;

	if (!card->emulated || rk_device_spec_parse(&spec, card->name, NULL) < 0 || !spec.is_cpu) {
		spec = rk_device_spec_cpu(rk_profile_like(card->arch, card->sms));
		spec.switches.sms = RK_MIN(RK_MAX(card->sms, 1), RK_MAX_SMS);
	}
	return rk_target_cpu(target, spec, err);
}

int rk_target_find(struct rk_target *target, const char *name, struct rk_error *err)
{
	struct rk_gpus gpus;
	int rc;

	*target = (struct rk_target){.chosen_by_default = !name};
	if (name && (rc = rk_device_spec_parse(&target->spec, name, err)) < 0)
		return rc;
	if (target->spec.is_cpu)
		return rk_target_cpu(target, target->spec, err);
	rk_find_gpus(&gpus);
	target->driver = gpus.driver;
	target->gpus = gpus.count;
	if (target->spec.ordinal < gpus.count) {
		target->info = gpus.list[target->spec.ordinal];
		return 0;
	}
	target->why_no_gpu = gpus.why_none;
	if (!name)
		return rk_target_cpu(target, rk_device_spec_cpu(&rk_profiles[0]), err);
	if (gpus.count == 0)
		return rk_fail(err, RK_EDEVICE, "there is no %s: %s. '--device cpu' emulates a GPU",
			       name, gpus.why_none.message);
	return rk_fail(err, RK_EDEVICE,
		       "there is no %s: this machine has %u GPU%s. 'rekern devices' lists them",
		       name, gpus.count, rk_plural(gpus.count));
}

int rk_target_start(struct rk_driver *driver, struct rk_device_info *info,
		    const struct rk_target *target, struct rk_error *err)
{
	struct rk_device_name name = rk_device_spec_name(&target->spec);
	CUcontext context;
	CUdevice device;
	CUresult result;
	int rc;

	if (target->spec.is_cpu)
		setenv(RK_CPU_DEVICE_VARIABLE, name.text, true);
	setenv(RK_CPU_QUIET_VARIABLE, "1", true);
	if ((rc = rk_driver_open(driver, target->driver.text, err)) < 0)
		return rc;
	if ((result = driver->cuInit(0)) ||
	    (result = driver->cuDeviceGet(&device, (int)target->spec.ordinal)) ||
	    (result = driver->cuDevicePrimaryCtxRetain(&context, device)) ||
	    (result = driver->cuCtxSetCurrent(context)) ||
	    (result = rk_driver_describe(info, driver, device)))
		return rk_fail(err, RK_EDEVICE, "%s does not start: %s", name.text,
			       rk_driver_error(driver, result).message);
	snprintf(info->name, sizeof info->name, "%s", name.text);
	return 0;
}
