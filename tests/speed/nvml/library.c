/*
 * An NVML for the tests alone. $NVML_CARDS lists its cards, as in "GPU-12ab=hot GPU-34cd=bare".
 * Asking for a card's SM clock starts its next round. After eight rounds, or just before it fails,
 * it makes the file "enough" in the working folder.
 */
#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nvml.h>

#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MOST_CARDS 8
#define ROUNDS 8
#define GIB (1ULL << 30)

struct role {
	const char *name;
	unsigned clock;
	unsigned temperature;
	unsigned watts;
	unsigned long long reasons;
};

/* Any other name plays a healthy card, with the quirk that it names. */
static const struct role healthy = {"healthy", 1410, 58, 240, nvmlClocksEventReasonNone};
static const struct role hot = {"hot", 900, 88, 180,
				nvmlClocksEventReasonSwThermalSlowdown |
					nvmlClocksThrottleReasonHwThermalSlowdown |
					nvmlClocksThrottleReasonHwSlowdown};
static const struct role capped = {"capped", 1005, 66, 300, nvmlClocksEventReasonSwPowerCap};

struct nvmlDevice_st {
	char uuid[NVML_DEVICE_UUID_V2_BUFFER_SIZE];
	char role[16];
	unsigned round;
};

static struct nvmlDevice_st cards[MOST_CARDS];
static unsigned card_count;

static bool is(nvmlDevice_t card, const char *role)
{
	return strcmp(card->role, role) == 0;
}

static const struct role *role_of(nvmlDevice_t card)
{
	if (is(card, hot.name) || (is(card, "warming") && card->round > ROUNDS / 2))
		return &hot;
	return is(card, capped.name) ? &capped : &healthy;
}

static void start_round(nvmlDevice_t card)
{
	bool fails = is(card, "crashing") || is(card, "hanging");

	if (++card->round <= (fails ? 1 : ROUNDS))
		return;
	close(open("enough", O_WRONLY | O_CREAT, 0600));
	if (is(card, "crashing"))
		_exit(1);
	while (is(card, "hanging"))
		pause();
}

/* What a bare card lacks. It leaves rubbish behind, which must not be taken for a reading. */
static nvmlReturn_t give(nvmlDevice_t card, unsigned *out, unsigned value)
{
	*out = is(card, "bare") ? 12345 : value;
	return is(card, "bare") ? NVML_ERROR_NOT_SUPPORTED : NVML_SUCCESS;
}

nvmlReturn_t nvmlInit_v2(void)
{
	const char *list = getenv("NVML_CARDS");
	int length;

	if (!list)
		return NVML_ERROR_DRIVER_NOT_LOADED;
	while (card_count < MOST_CARDS && sscanf(list, " %95[^=]=%15s%n", cards[card_count].uuid,
						 cards[card_count].role, &length) == 2) {
		list += length;
		card_count++;
	}
	return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned *count)
{
	*count = card_count;
	return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t *card)
{
	if (index >= card_count)
		return NVML_ERROR_INVALID_ARGUMENT;
	*card = &cards[index];
	return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t card, char *uuid, unsigned length)
{
	if (snprintf(uuid, length, "%s", card->uuid) >= (int)length)
		return NVML_ERROR_INSUFFICIENT_SIZE;
	return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t card, nvmlClockType_t type, unsigned *clock)
{
	if (type == NVML_CLOCK_SM)
		start_round(card);
	*clock = type == NVML_CLOCK_MEM ? 1215 : role_of(card)->clock;
	return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMaxClockInfo(nvmlDevice_t card, nvmlClockType_t type, unsigned *clock)
{
	*clock = type == NVML_CLOCK_MEM ? 1215 : healthy.clock;
	return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t card, nvmlTemperatureSensors_t sensor,
				      unsigned *degrees)
{
	return give(card, degrees, role_of(card)->temperature);
}

nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t card, unsigned *milliwatts)
{
	return give(card, milliwatts, 1000 * role_of(card)->watts);
}

nvmlReturn_t nvmlDeviceGetEnforcedPowerLimit(nvmlDevice_t card, unsigned *milliwatts)
{
	return give(card, milliwatts, 1000 * capped.watts);
}

/* An old driver has the reasons under another name, and this one also lacks the link's calls. */
#ifdef OLD_DRIVER
nvmlReturn_t nvmlDeviceGetCurrentClocksThrottleReasons(nvmlDevice_t card,
						       unsigned long long *reasons)
{
	*reasons = role_of(card)->reasons;
	return NVML_SUCCESS;
}
#else
nvmlReturn_t nvmlDeviceGetCurrentClocksEventReasons(nvmlDevice_t card, unsigned long long *reasons)
{
	*reasons = role_of(card)->reasons;
	return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetCurrPcieLinkGeneration(nvmlDevice_t card, unsigned *generation)
{
	return give(card, generation, is(card, "narrow") ? 3 : 4);
}

nvmlReturn_t nvmlDeviceGetMaxPcieLinkGeneration(nvmlDevice_t card, unsigned *generation)
{
	return give(card, generation, 4);
}

nvmlReturn_t nvmlDeviceGetCurrPcieLinkWidth(nvmlDevice_t card, unsigned *width)
{
	return give(card, width, is(card, "narrow") ? 8 : 16);
}

nvmlReturn_t nvmlDeviceGetMaxPcieLinkWidth(nvmlDevice_t card, unsigned *width)
{
	return give(card, width, 16);
}
#endif

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t card, nvmlUtilization_t *utilization)
{
	*utilization = (nvmlUtilization_t){.gpu = 98, .memory = 40};
	return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t card, nvmlMemory_t *memory)
{
	*memory = (nvmlMemory_t){.total = 40 * GIB, .free = 30 * GIB, .used = 10 * GIB};
	return NVML_SUCCESS;
}

/* A shared card has process 1, and the one that started the sampler. */
nvmlReturn_t nvmlDeviceGetComputeRunningProcesses(nvmlDevice_t card, unsigned *count,
						  nvmlProcessInfo_v1_t *processes)
{
	unsigned room = *count;

	*count = is(card, "shared") ? 2 : 0;
	if (room < *count)
		return NVML_ERROR_INSUFFICIENT_SIZE;
	for (unsigned i = 0; i < *count; i++)
		processes[i] = (nvmlProcessInfo_v1_t){i ? getppid() : 1, GIB};
	return NVML_SUCCESS;
}
