/* Shared by the recorder's hooks on cuLinkCreate and by the CPU driver. */
#ifndef RK_DEVICE_LINK_TARGET_H
#define RK_DEVICE_LINK_TARGET_H

#include "device/cuda.h"

#include <stdint.h>

/* The architecture that a link is for: that of its options, or else the device's. */
static inline unsigned rk_link_target(unsigned count, const CUjit_option *options,
				      void *const *values, unsigned device_arch)
{
	/* The upper half of a CUjit_target tells sm_90a from sm_90. */
	for (unsigned i = 0; i < count; i++)
		if (options[i] == CU_JIT_TARGET)
			return (uint16_t)(uintptr_t)values[i];
	return device_arch;
}

#endif
