/* What is known about a device. Traces keep it, and verdicts quote it. */
#ifndef RK_DEVICE_INFO_H
#define RK_DEVICE_INFO_H

#include <stdbool.h>
#include <stdint.h>

struct rk_device_info {
	char name[192]; /* as --device takes it */
	char card[256];
	bool emulated;
	uint32_t arch; /* 80 for sm_80 */
	uint32_t sms;
	uint32_t driver_version;   /* 12040 for CUDA 12.4 */
	uint32_t shared_per_block; /* the most that a kernel can opt in to */
	uint64_t memory;
};

/* Ops can run on the host itself. That is no emulation, unlike the CPU device. */
static inline bool rk_is_processor(const struct rk_device_info *device)
{
	return device->name[0] && !device->arch;
}

/* From one state, two such devices draw the same random numbers. A GPU's depend on its SMs. */
static inline bool rk_draw_alike(const struct rk_device_info *a, const struct rk_device_info *b)
{
	return a->arch == b->arch && a->sms == b->sms;
}

#endif
