/*
 * cudaDeviceProp. CUDA 12 added to its end and 13 dropped some fields, so it is filled by offset.
 */
#include "cpu/runtime/runtime.h"

/* X(field, the attribute that holds it, offset in CUDA 12, offset in CUDA 13) */
/* clang-format off */
#define FIELDS(X) \
	X(sharedMemPerBlock, MAX_SHARED_MEMORY_PER_BLOCK, 296, 296) \
	X(regsPerBlock, MAX_REGISTERS_PER_BLOCK, 304, 304) \
	X(warpSize, WARP_SIZE, 308, 308) \
	X(memPitch, MAX_PITCH, 312, 312) \
	X(maxThreadsPerBlock, MAX_THREADS_PER_BLOCK, 320, 320) \
	X(maxThreadsDim[0], MAX_BLOCK_DIM_X, 324, 324) \
	X(maxThreadsDim[1], MAX_BLOCK_DIM_Y, 328, 328) \
	X(maxThreadsDim[2], MAX_BLOCK_DIM_Z, 332, 332) \
	X(maxGridSize[0], MAX_GRID_DIM_X, 336, 336) \
	X(maxGridSize[1], MAX_GRID_DIM_Y, 340, 340) \
	X(maxGridSize[2], MAX_GRID_DIM_Z, 344, 344) \
	X(totalConstMem, TOTAL_CONSTANT_MEMORY, 352, 352) \
	X(major, COMPUTE_CAPABILITY_MAJOR, 360, 360) \
	X(minor, COMPUTE_CAPABILITY_MINOR, 364, 364) \
	X(textureAlignment, TEXTURE_ALIGNMENT, 368, 368) \
	X(texturePitchAlignment, TEXTURE_PITCH_ALIGNMENT, 376, 376) \
	X(multiProcessorCount, MULTIPROCESSOR_COUNT, 388, 384) \
	X(canMapHostMemory, CAN_MAP_HOST_MEMORY, 400, 392) \
	X(maxTexture1D, MAXIMUM_TEXTURE1D_WIDTH, 408, 396) \
	X(maxTexture2D[0], MAXIMUM_TEXTURE2D_WIDTH, 420, 404) \
	X(maxTexture2D[1], MAXIMUM_TEXTURE2D_HEIGHT, 424, 408) \
	X(maxTexture3D[0], MAXIMUM_TEXTURE3D_WIDTH, 456, 440) \
	X(maxTexture3D[1], MAXIMUM_TEXTURE3D_HEIGHT, 460, 444) \
	X(maxTexture3D[2], MAXIMUM_TEXTURE3D_DEPTH, 464, 448) \
	X(concurrentKernels, CONCURRENT_KERNELS, 576, 560) \
	X(asyncEngineCount, ASYNC_ENGINE_COUNT, 600, 584) \
	X(unifiedAddressing, UNIFIED_ADDRESSING, 604, 588) \
	X(memoryBusWidth, GLOBAL_MEMORY_BUS_WIDTH, 612, 592) \
	X(l2CacheSize, L2_CACHE_SIZE, 616, 596) \
	X(persistingL2CacheMaxSize, MAX_PERSISTING_L2_CACHE_SIZE, 620, 600) \
	X(maxThreadsPerMultiProcessor, MAX_THREADS_PER_MULTIPROCESSOR, 624, 604) \
	X(streamPrioritiesSupported, STREAM_PRIORITIES_SUPPORTED, 628, 608) \
	X(globalL1CacheSupported, GLOBAL_L1_CACHE_SUPPORTED, 632, 612) \
	X(localL1CacheSupported, LOCAL_L1_CACHE_SUPPORTED, 636, 616) \
	X(sharedMemPerMultiprocessor, MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, 640, 624) \
	X(regsPerMultiprocessor, MAX_REGISTERS_PER_MULTIPROCESSOR, 648, 632) \
	X(managedMemory, MANAGED_MEMORY, 652, 636) \
	X(concurrentManagedAccess, CONCURRENT_MANAGED_ACCESS, 676, 656) \
	X(computePreemptionSupported, COMPUTE_PREEMPTION_SUPPORTED, 680, 660) \
	X(canUseHostPointerForRegisteredMem, CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM, 684, 664) \
	X(cooperativeLaunch, COOPERATIVE_LAUNCH, 688, 668) \
	X(sharedMemPerBlockOptin, MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 696, 672) \
	X(maxBlocksPerMultiProcessor, MAX_BLOCKS_PER_MULTIPROCESSOR, 712, 688) \
	X(accessPolicyMaxWindowSize, MAX_ACCESS_POLICY_WINDOW_SIZE, 716, 692) \
	X(reservedSharedMemPerBlock, RESERVED_SHARED_MEMORY_PER_BLOCK, 720, 696) \
	X(hostRegisterSupported, HOST_REGISTER_SUPPORTED, 728, 704) \
	X(memoryPoolsSupported, MEMORY_POOLS_SUPPORTED, 744, 720)
#define DROPPED_FIELDS(X) \
	X(clockRate, CLOCK_RATE, 348, 0) \
	X(deviceOverlap, GPU_OVERLAP, 384, 0) \
	X(memoryClockRate, MEMORY_CLOCK_RATE, 608, 0)
/* clang-format on */

#define SIZE_IN_11 728
#define SIZE_IN_12 1032
#define SIZE_IN_13 1008

#define CHECK_OFFSET(field, offset)                                        \
	_Static_assert(offsetof(struct cudaDeviceProp, field) == (offset), \
		       #field " is where the toolkit's header has it");
#define CHECK_IN_12(field, attribute, in_12, in_13) CHECK_OFFSET(field, in_12)
#define CHECK_IN_13(field, attribute, in_12, in_13) CHECK_OFFSET(field, in_13)

#if CUDA_VERSION < 13000
FIELDS(CHECK_IN_12)
DROPPED_FIELDS(CHECK_IN_12)
#else
FIELDS(CHECK_IN_13)
#endif

#define AS_ROW(field, attribute, in_12, in_13) {CU_DEVICE_ATTRIBUTE_##attribute, {in_12, in_13}},

static const struct {
	CUdevice_attribute attribute;
	size_t offsets[2];
} fields[] = {FIELDS(AS_ROW) DROPPED_FIELDS(AS_ROW)};

/* The name, the UUID and the memory size come first in all. A size_t takes its low half. */
static CUresult fill(struct cudaDeviceProp *out, int device)
{
	const struct rk_calls *driver = rk_calls();
	bool is_13 = rk_runtime_major >= 13;
	size_t size = is_13 ? SIZE_IN_13 : rk_runtime_major == 12 ? SIZE_IN_12 : SIZE_IN_11;
	CUresult result;

	memset(out, 0, size);
	if ((result = driver->cuDeviceGetName(out->name, sizeof out->name, device)) ||
	    (result = driver->cuDeviceGetUuid(&out->uuid, device)) ||
	    (result = driver->cuDeviceTotalMem(&out->totalGlobalMem, device)))
		return result;
	for (size_t i = 0; i < RK_COUNT(fields) && !result; i++)
		if (fields[i].offsets[is_13] && fields[i].offsets[is_13] < size)
			result = driver->cuDeviceGetAttribute(
				(int *)((char *)out + fields[i].offsets[is_13]),
				fields[i].attribute, device);
	return result;
}

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *out, int device)
{
	cudaError_t error = out ? rk_start() : cudaErrorInvalidValue;

	return rk_result(error ? (int)error : (int)fill(out, device));
}

/* CUDA 12's name for it. */
cudaError_t cudaGetDeviceProperties_v2(struct cudaDeviceProp *out, int device)
{
	return cudaGetDeviceProperties(out, device);
}
