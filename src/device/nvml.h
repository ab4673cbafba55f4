/*
 * The part of NVIDIA's management library that rekern reads, declared here so that it builds
 * without nvml.h. tests/speed/nvml/declarations.c holds these to that header.
 */
#ifndef RK_DEVICE_NVML_H
#define RK_DEVICE_NVML_H

#include <stdbool.h>

#define RK_NVML_UUID_SIZE 96
#define RK_NVML_CLOCK_SM 1
#define RK_NVML_CLOCK_MEMORY 2
#define RK_NVML_SENSOR_GPU 0

/* Why the clocks are below their maximum. */
#define RK_NVML_IDLE 0x1
#define RK_NVML_SET_CLOCKS 0x2
#define RK_NVML_POWER_CAP 0x4
#define RK_NVML_SLOWDOWN 0x8
#define RK_NVML_SOFTWARE_THERMAL 0x20
#define RK_NVML_HARDWARE_THERMAL 0x40
#define RK_NVML_POWER_BRAKE 0x80

typedef struct nvmlDevice_st *rk_nvml_device;

/* The check of the calls puts NVIDIA's types in the place of these. */
#ifndef RK_NVML_TYPE
#define RK_NVML_TYPE(name) struct rk_nvml_##name
#endif

struct rk_nvml_utilization {
	unsigned gpu;
	unsigned memory;
};

struct rk_nvml_memory {
	unsigned long long total;
	unsigned long long free;
	unsigned long long used;
};

/* The first version, since the later ones have changed their size between drivers. */
struct rk_nvml_process {
	unsigned pid;
	unsigned long long memory;
};

/* X(name, parameters...). Each returns 0 on success. */
/* clang-format off */
#define RK_NVML_CALLS(X) \
	X(nvmlInit_v2, void) \
	X(nvmlDeviceGetCount_v2, unsigned *) \
	X(nvmlDeviceGetHandleByIndex_v2, unsigned, rk_nvml_device *) \
	X(nvmlDeviceGetUUID, rk_nvml_device, char *, unsigned) \
	X(nvmlDeviceGetClockInfo, rk_nvml_device, unsigned, unsigned *) \
	X(nvmlDeviceGetMaxClockInfo, rk_nvml_device, unsigned, unsigned *) \
	X(nvmlDeviceGetTemperature, rk_nvml_device, unsigned, unsigned *) \
	X(nvmlDeviceGetPowerUsage, rk_nvml_device, unsigned *) \
	X(nvmlDeviceGetEnforcedPowerLimit, rk_nvml_device, unsigned *) \
	X(nvmlDeviceGetCurrentClocksEventReasons, rk_nvml_device, unsigned long long *) \
	X(nvmlDeviceGetCurrentClocksThrottleReasons, rk_nvml_device, unsigned long long *) \
	X(nvmlDeviceGetUtilizationRates, rk_nvml_device, RK_NVML_TYPE(utilization) *) \
	X(nvmlDeviceGetMemoryInfo, rk_nvml_device, RK_NVML_TYPE(memory) *) \
	X(nvmlDeviceGetCurrPcieLinkGeneration, rk_nvml_device, unsigned *) \
	X(nvmlDeviceGetMaxPcieLinkGeneration, rk_nvml_device, unsigned *) \
	X(nvmlDeviceGetCurrPcieLinkWidth, rk_nvml_device, unsigned *) \
	X(nvmlDeviceGetMaxPcieLinkWidth, rk_nvml_device, unsigned *) \
	X(nvmlDeviceGetComputeRunningProcesses, rk_nvml_device, unsigned *, RK_NVML_TYPE(process) *)
/* clang-format on */

#define RK_AS_NVML_POINTER(name, ...) unsigned (*name)(__VA_ARGS__);

/* A call that the library lacks is NULL. */
struct rk_nvml {
	RK_NVML_CALLS(RK_AS_NVML_POINTER)
};

/* Whether the call exists, and succeeds. */
#define RK_NVML_ASK(nvml, name, ...) ((nvml)->name && (nvml)->name(__VA_ARGS__) == 0)

/* False when there is none, or it does not start. It is never closed, so call this in a child. */
bool rk_nvml_start(struct rk_nvml *nvml);

#endif
