#include "job/gpu_probe.h"

#define MOST_PROCESSES 1024

struct visit {
	const struct rk_nvml *nvml;
	rk_nvml_device device;
	struct rk_sample *sample;
};

bool rk_gpu_probe_start(struct rk_gpu_probe *probe)
{
	const struct rk_nvml *nvml = &probe->nvml;

	memset(probe, 0, sizeof *probe);
	if (!rk_nvml_start(&probe->nvml) ||
	    !RK_NVML_ASK(nvml, nvmlDeviceGetCount_v2, &probe->count))
		return false;
	probe->count = RK_MIN(probe->count, RK_MAX_GPUS);
	for (unsigned i = 0; i < probe->count; i++) {
		char *uuid = probe->identities[i].uuid;

		if (!RK_NVML_ASK(nvml, nvmlDeviceGetHandleByIndex_v2, i, &probe->devices[i]))
			probe->devices[i] = NULL;
		else if (!RK_NVML_ASK(nvml, nvmlDeviceGetUUID, probe->devices[i], uuid,
				      RK_NVML_UUID_SIZE - 1))
			uuid[0] = '\0';
	}
	return true;
}

static void read_number(const struct visit *v, enum rk_gpu_value which,
			unsigned (*call)(rk_nvml_device, unsigned *))
{
	unsigned value;

	if (call && call(v->device, &value) == 0)
		rk_sample_set(v->sample, which, value);
}

static void read_part(const struct visit *v, enum rk_gpu_value which,
		      unsigned (*call)(rk_nvml_device, unsigned, unsigned *), unsigned part)
{
	unsigned value;

	if (call && call(v->device, part, &value) == 0)
		rk_sample_set(v->sample, which, value);
}

static void read_clocks(const struct visit *v)
{
	const struct rk_nvml *nvml = v->nvml;
	unsigned long long reasons;

	read_part(v, RK_GPU_SM_CLOCK, nvml->nvmlDeviceGetClockInfo, RK_NVML_CLOCK_SM);
	read_part(v, RK_GPU_MAX_SM_CLOCK, nvml->nvmlDeviceGetMaxClockInfo, RK_NVML_CLOCK_SM);
	read_part(v, RK_GPU_MEMORY_CLOCK, nvml->nvmlDeviceGetClockInfo, RK_NVML_CLOCK_MEMORY);
	read_part(v, RK_GPU_MAX_MEMORY_CLOCK, nvml->nvmlDeviceGetMaxClockInfo,
		  RK_NVML_CLOCK_MEMORY);
	read_part(v, RK_GPU_TEMPERATURE, nvml->nvmlDeviceGetTemperature, RK_NVML_SENSOR_GPU);
	read_number(v, RK_GPU_POWER, nvml->nvmlDeviceGetPowerUsage);
	read_number(v, RK_GPU_POWER_LIMIT, nvml->nvmlDeviceGetEnforcedPowerLimit);
	if (RK_NVML_ASK(nvml, nvmlDeviceGetCurrentClocksEventReasons, v->device, &reasons) ||
	    RK_NVML_ASK(nvml, nvmlDeviceGetCurrentClocksThrottleReasons, v->device, &reasons))
		rk_sample_set(v->sample, RK_GPU_REASONS, reasons);
}

static void read_use(const struct visit *v)
{
	struct rk_nvml_utilization utilization;
	struct rk_nvml_memory memory;

	if (RK_NVML_ASK(v->nvml, nvmlDeviceGetUtilizationRates, v->device, &utilization))
		rk_sample_set(v->sample, RK_GPU_UTILIZATION, utilization.gpu);
	if (RK_NVML_ASK(v->nvml, nvmlDeviceGetMemoryInfo, v->device, &memory)) {
		rk_sample_set(v->sample, RK_GPU_USED_MEMORY, memory.used / RK_MIB);
		rk_sample_set(v->sample, RK_GPU_TOTAL_MEMORY, memory.total / RK_MIB);
	}
}

static void read_link(const struct visit *v)
{
	read_number(v, RK_GPU_LINK_GENERATION, v->nvml->nvmlDeviceGetCurrPcieLinkGeneration);
	read_number(v, RK_GPU_MAX_LINK_GENERATION, v->nvml->nvmlDeviceGetMaxPcieLinkGeneration);
	read_number(v, RK_GPU_LINK_WIDTH, v->nvml->nvmlDeviceGetCurrPcieLinkWidth);
	read_number(v, RK_GPU_MAX_LINK_WIDTH, v->nvml->nvmlDeviceGetMaxPcieLinkWidth);
}

static bool is_in_family(const struct rk_family *family, unsigned pid)
{
	RK_EACH(member, &family->list)
		if ((unsigned)*member == pid)
			return true;
	return false;
}

/* Until NVML has named a process of the job, as many as the job has may be its own. */
static void count_others(const struct visit *v, struct rk_gpu_probe *probe, unsigned index,
			 const struct rk_family *family)
{
	struct rk_nvml_process processes[MOST_PROCESSES];
	unsigned count = MOST_PROCESSES;
	unsigned own = 0;

	if (!RK_NVML_ASK(v->nvml, nvmlDeviceGetComputeRunningProcesses, v->device, &count,
			 processes))
		return;
	for (unsigned i = 0; i < RK_MIN(count, MOST_PROCESSES); i++)
		own += is_in_family(family, processes[i].pid);
	probe->identities[index].is_used |= own > 0;
	probe->knows_pids |= own > 0;
	if (!probe->knows_pids)
		own = RK_MIN(count, family->list.count);
	rk_sample_set(v->sample, RK_GPU_OTHER_PROCESSES, count - own);
}

void rk_probe_gpu(struct rk_sample *sample, struct rk_gpu_probe *probe, unsigned index,
		  const struct rk_family *family)
{
	struct visit v = {&probe->nvml, probe->devices[index], sample};

	if (!v.device)
		return;
	read_clocks(&v);
	read_use(&v);
	read_link(&v);
	count_others(&v, probe, index, family);
}
