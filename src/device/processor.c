#include "device/processor.h"

#include <cpuid.h>
#include <stdio.h>
#include <string.h>

#define BRAND_LEAF 0x80000002
#define BRAND_LEAVES 3

struct rk_device_info rk_describe_processor(void)
{
	struct rk_device_info info = {"cpu"};
	unsigned words[BRAND_LEAVES + 1][4] = {0};
	const char *brand = (const char *)words;
	size_t length;

	for (unsigned i = 0; i < BRAND_LEAVES; i++)
		__get_cpuid(BRAND_LEAF + i, &words[i][0], &words[i][1], &words[i][2], &words[i][3]);
	brand += strspn(brand, " ");
	for (length = strlen(brand); length && brand[length - 1] == ' ';)
		length--;
	snprintf(info.card, sizeof info.card, "%.*s", (int)length, brand);
	return info;
}
