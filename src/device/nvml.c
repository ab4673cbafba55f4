#include "device/nvml.h"

#include <dlfcn.h>

bool rk_nvml_start(struct rk_nvml *nvml)
{
	void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW);

	if (!library)
		return false;
#define LOOK_UP(name, ...) nvml->name = dlsym(library, #name);
	RK_NVML_CALLS(LOOK_UP)
	return nvml->nvmlInit_v2 && nvml->nvmlInit_v2() == 0;
}
