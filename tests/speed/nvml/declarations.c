/* It compiles only if what rekern declares of NVML agrees with NVIDIA's header. */
#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nvml.h>

#include <stddef.h>

typedef nvmlUtilization_t real_utilization;
typedef nvmlMemory_t real_memory;
typedef nvmlProcessInfo_v1_t real_process;

#define RK_NVML_TYPE(name) real_##name
#include "device/nvml.h"

#define SAME(ours, theirs) _Static_assert((ours) == (theirs), #ours)
#define SAME_TYPE(ours, theirs) \
	_Static_assert(__builtin_types_compatible_p(__typeof__(ours), __typeof__(theirs)), #ours)
#define SAME_SIZE(name) SAME(sizeof(struct rk_nvml_##name), sizeof(real_##name))
#define SAME_FIELD(name, ours, theirs)                                              \
	SAME(offsetof(struct rk_nvml_##name, ours), offsetof(real_##name, theirs)); \
	SAME_TYPE((struct rk_nvml_##name){0}.ours, (real_##name){0}.theirs)
#define SAME_CALL(name, ...) SAME_TYPE((struct rk_nvml){0}.name, &name);

RK_NVML_CALLS(SAME_CALL)

SAME_SIZE(utilization);
SAME_FIELD(utilization, gpu, gpu);
SAME_FIELD(utilization, memory, memory);
SAME_SIZE(memory);
SAME_FIELD(memory, total, total);
SAME_FIELD(memory, free, free);
SAME_FIELD(memory, used, used);
SAME_SIZE(process);
SAME_FIELD(process, pid, pid);
SAME_FIELD(process, memory, usedGpuMemory);

SAME(0, NVML_SUCCESS);
SAME(RK_NVML_UUID_SIZE, NVML_DEVICE_UUID_V2_BUFFER_SIZE);
SAME(RK_NVML_CLOCK_SM, NVML_CLOCK_SM);
SAME(RK_NVML_CLOCK_MEMORY, NVML_CLOCK_MEM);
SAME(RK_NVML_SENSOR_GPU, NVML_TEMPERATURE_GPU);
SAME(RK_NVML_IDLE, nvmlClocksEventReasonGpuIdle);
SAME(RK_NVML_SET_CLOCKS, nvmlClocksEventReasonApplicationsClocksSetting);
SAME(RK_NVML_POWER_CAP, nvmlClocksEventReasonSwPowerCap);
SAME(RK_NVML_SLOWDOWN, nvmlClocksThrottleReasonHwSlowdown);
SAME(RK_NVML_SOFTWARE_THERMAL, nvmlClocksEventReasonSwThermalSlowdown);
SAME(RK_NVML_HARDWARE_THERMAL, nvmlClocksThrottleReasonHwThermalSlowdown);
SAME(RK_NVML_POWER_BRAKE, nvmlClocksThrottleReasonHwPowerBrakeSlowdown);
