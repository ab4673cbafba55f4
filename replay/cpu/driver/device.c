/* What the device says about itself. */
#include "cpu/driver/driver.h"

#include <stdio.h>

static CUresult check(CUdevice device, const void *out)
{
	if (!out)
		return CUDA_ERROR_INVALID_VALUE;
	return rk_is_device(device) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetCount(int *count)
{
	ENTER(NEED_INIT);
	if (!count)
		return CUDA_ERROR_INVALID_VALUE;
	*count = (int)rk_cpu.spec.switches.gpus;
	return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
	CUresult result;

	ENTER(NEED_INIT);
	if ((result = check(ordinal, device)))
		return result;
	*device = ordinal;
	return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int length, CUdevice device)
{
	CUresult result;

	ENTER(NEED_INIT);
	if ((result = check(device, length > 0 ? name : NULL)))
		return result;
	snprintf(name, length, "%s (emulated)", rk_cpu.spec.profile->card);
	return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice device)
{
	struct rk_hash hash;
	CUresult result;

	ENTER(NEED_INIT);
	if ((result = check(device, uuid)))
		return result;
	hash = rk_hash_text(rk_cpu.spec.profile->name);
	hash.high += device;
	memcpy(uuid->bytes, &hash, sizeof uuid->bytes);
	return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem_v2(size_t *bytes, CUdevice device)
{
	CUresult result;

	ENTER(NEED_INIT);
	if ((result = check(device, bytes)))
		return result;
	*bytes = rk_cpu.spec.profile->memory_gib * RK_GIB;
	return CUDA_SUCCESS;
}

CUresult cuDeviceCanAccessPeer(int *can, CUdevice device, CUdevice peer)
{
	CUresult result;

	ENTER(NEED_INIT);
	if ((result = check(device, can)) || (result = check(peer, can)))
		return result;
	*can = device != peer;
	return CUDA_SUCCESS;
}

#define HAS(name) [CU_DEVICE_ATTRIBUTE_##name]

static const unsigned texture_limits[CU_DEVICE_ATTRIBUTE_MAX] = {
	HAS(TEXTURE_ALIGNMENT) = TEXTURE_START_STEP,
	HAS(TEXTURE_PITCH_ALIGNMENT) = TEXTURE_PITCH_STEP,
	HAS(SURFACE_ALIGNMENT) = TEXTURE_START_STEP,
	HAS(MAXIMUM_TEXTURE1D_WIDTH) = MAX_TEXTURE_WIDTH,
	HAS(MAXIMUM_TEXTURE2D_WIDTH) = MAX_TEXTURE_WIDTH,
	HAS(MAXIMUM_TEXTURE2D_HEIGHT) = MAX_TEXTURE_HEIGHT,
	HAS(MAXIMUM_TEXTURE3D_WIDTH) = MAX_VOLUME_SIDE,
	HAS(MAXIMUM_TEXTURE3D_HEIGHT) = MAX_VOLUME_SIDE,
	HAS(MAXIMUM_TEXTURE3D_DEPTH) = MAX_VOLUME_SIDE,
	HAS(MAXIMUM_TEXTURE1D_LAYERED_WIDTH) = MAX_LAYER_SIDE,
	HAS(MAXIMUM_TEXTURE1D_LAYERED_LAYERS) = MAX_TEXTURE_LAYERS,
	HAS(MAXIMUM_TEXTURE2D_LAYERED_WIDTH) = MAX_LAYER_SIDE,
	HAS(MAXIMUM_TEXTURE2D_LAYERED_HEIGHT) = MAX_LAYER_SIDE,
	HAS(MAXIMUM_TEXTURE2D_LAYERED_LAYERS) = MAX_TEXTURE_LAYERS,
	HAS(MAXIMUM_TEXTURE1D_LINEAR_WIDTH) = MAX_LINEAR_TEXELS,
	HAS(MAXIMUM_TEXTURE2D_LINEAR_WIDTH) = MAX_TEXTURE_WIDTH,
	HAS(MAXIMUM_TEXTURE2D_LINEAR_HEIGHT) = MAX_PITCHED_ROWS,
	HAS(MAXIMUM_TEXTURE2D_LINEAR_PITCH) = MAX_TEXTURE_PITCH,
};

/* What is not listed is 0: the device lacks that feature. */
static unsigned attribute_value(CUdevice_attribute attribute)
{
	const struct rk_profile *card = rk_cpu.spec.profile;
	const unsigned values[CU_DEVICE_ATTRIBUTE_MAX] = {
		HAS(MAX_THREADS_PER_BLOCK) = RK_MAX_BLOCK_THREADS,
		HAS(MAX_BLOCK_DIM_X) = RK_MAX_BLOCK_THREADS,
		HAS(MAX_BLOCK_DIM_Y) = RK_MAX_BLOCK_THREADS,
		HAS(MAX_BLOCK_DIM_Z) = RK_MAX_BLOCK_DEPTH,
		HAS(MAX_GRID_DIM_X) = INT32_MAX,
		HAS(MAX_GRID_DIM_Y) = RK_MAX_GRID_HEIGHT,
		HAS(MAX_GRID_DIM_Z) = RK_MAX_GRID_HEIGHT,
		HAS(MAX_SHARED_MEMORY_PER_BLOCK) = RK_DEFAULT_SHARED_BYTES,
		HAS(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN) = card->shared_per_block_kib * RK_KIB,
		HAS(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR) = card->shared_per_sm_kib * RK_KIB,
		HAS(RESERVED_SHARED_MEMORY_PER_BLOCK) = rk_reserved_shared(),
		HAS(TOTAL_CONSTANT_MEMORY) = RK_CONSTANT_BYTES,
		HAS(WARP_SIZE) = RK_WARP_SIZE,
		HAS(MAX_PITCH) = INT32_MAX,
		HAS(MAX_REGISTERS_PER_BLOCK) = RK_REGISTERS_PER_SM,
		HAS(MAX_REGISTERS_PER_MULTIPROCESSOR) = RK_REGISTERS_PER_SM,
		HAS(MULTIPROCESSOR_COUNT) = rk_cpu.spec.switches.sms,
		HAS(MAX_THREADS_PER_MULTIPROCESSOR) = card->threads_per_sm,
		HAS(MAX_BLOCKS_PER_MULTIPROCESSOR) = card->blocks_per_sm,
		HAS(COMPUTE_CAPABILITY_MAJOR) = card->arch / 10,
		HAS(COMPUTE_CAPABILITY_MINOR) = card->arch % 10,
		HAS(CLOCK_RATE) = card->clock_mhz * 1000,
		HAS(MEMORY_CLOCK_RATE) = card->memory_clock_mhz * 1000,
		HAS(GLOBAL_MEMORY_BUS_WIDTH) = card->memory_bus_bits,
		HAS(L2_CACHE_SIZE) = card->l2_kib * RK_KIB,
		HAS(MAX_PERSISTING_L2_CACHE_SIZE) =
			card->arch >= 80 ? card->l2_kib * RK_KIB * 3 / 4 : 0,
		HAS(MAX_ACCESS_POLICY_WINDOW_SIZE) = rk_max_window_bytes(),
		HAS(ASYNC_ENGINE_COUNT) = 2,
		HAS(GPU_OVERLAP) = true,
		HAS(CAN_MAP_HOST_MEMORY) = true,
		HAS(CONCURRENT_KERNELS) = true,
		HAS(UNIFIED_ADDRESSING) = true,
		HAS(STREAM_PRIORITIES_SUPPORTED) = true,
		HAS(GLOBAL_L1_CACHE_SUPPORTED) = true,
		HAS(LOCAL_L1_CACHE_SUPPORTED) = true,
		HAS(MANAGED_MEMORY) = true,
		HAS(CONCURRENT_MANAGED_ACCESS) = true,
		HAS(COMPUTE_PREEMPTION_SUPPORTED) = true,
		HAS(CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM) = true,
		HAS(HOST_REGISTER_SUPPORTED) = true,
		HAS(CAN_USE_STREAM_WAIT_VALUE_NOR) = true,
		HAS(COOPERATIVE_LAUNCH) = true,
		HAS(MEMORY_POOLS_SUPPORTED) = rk_has_call("cuMemAllocAsync"),
		HAS(VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED) =
			rk_cpu.spec.switches.vmm && rk_has_call("cuMemMap"),
	};

	/* A program built with a newer toolkit may ask about more. */
	if (attribute >= CU_DEVICE_ATTRIBUTE_MAX)
		return 0;
	return values[attribute] ? values[attribute] : texture_limits[attribute];
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device)
{
	CUresult result;

	ENTER(NEED_INIT);
	if ((result = check(device, value)))
		return result;
	if (attribute == 0 || attribute > UINT8_MAX)
		return CUDA_ERROR_INVALID_VALUE;
	*value = (int)attribute_value(attribute);
	return CUDA_SUCCESS;
}
