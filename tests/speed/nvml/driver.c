/* A driver that shows only the GPU that CUDA_VISIBLE_DEVICES names, whose UUID ends in that. */
#include <stdlib.h>

struct uuid {
	unsigned char bytes[16];
};

int cuInit(unsigned flags)
{
	return 0;
}

int cuDeviceGet(int *device, int ordinal)
{
	const char *visible = getenv("CUDA_VISIBLE_DEVICES");

	*device = visible ? (int)strtol(visible, NULL, 10) : 0;
	return ordinal > 0;
}

int cuDeviceGetUuid(struct uuid *uuid, int device)
{
	*uuid = (struct uuid){{0xab, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, device}};
	return 0;
}
