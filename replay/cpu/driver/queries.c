/* Old and small calls that clients of the driver API still make. */
#include "cpu/driver/driver.h"

CUresult cuDeviceComputeCapability(int *major, int *minor, CUdevice device)
{
	CUresult result =
		cuDeviceGetAttribute(major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);

	return result ? result
		      : cuDeviceGetAttribute(minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
					     device);
}

/* These two only steer a profiler, and none can be attached. */
CUresult cuProfilerStart(void)
{
	ENTER(NEED_CONTEXT);
	return CUDA_SUCCESS;
}

CUresult cuProfilerStop(void)
{
	ENTER(NEED_CONTEXT);
	return CUDA_SUCCESS;
}
