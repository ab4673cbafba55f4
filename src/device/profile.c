#include "device/profile.h"

#include "base/util.h"

#include <strings.h>

const struct rk_profile rk_profiles[] = {
	{"a100", "A100", 80, 108, 2048, 32, 163, 164, 40, 40960, 1410, 1215, 5120},
	{"v100", "V100", 70, 80, 2048, 32, 96, 96, 16, 6144, 1530, 877, 4096},
	{"titan-x", "TITAN X (Pascal)", 61, 28, 2048, 32, 48, 96, 12, 3072, 1531, 5005, 384},
	{"t4", "T4", 75, 40, 1024, 16, 64, 64, 16, 4096, 1590, 5001, 256},
	{"rtx3080", "GeForce RTX 3080", 86, 68, 1536, 16, 99, 100, 10, 5120, 1710, 9501, 320},
	{"rtx3090", "GeForce RTX 3090", 86, 82, 1536, 16, 99, 100, 24, 6144, 1695, 9751, 384},
	{"rtx4090", "GeForce RTX 4090", 89, 128, 1536, 24, 99, 100, 24, 73728, 2520, 10501, 384},
	{"h100", "H100", 90, 132, 2048, 32, 227, 228, 80, 51200, 1980, 2619, 5120},
};

const size_t rk_profile_count = RK_COUNT(rk_profiles);

/* A warp gets registers in steps of 256, and each quarter of an SM has its own. */
unsigned rk_warps_by_registers(unsigned registers_per_thread)
{
	uint64_t per_warp =
		rk_round_up((uint64_t)RK_MAX(registers_per_thread, 1) * RK_WARP_SIZE, 256);

	return RK_REGISTERS_PER_SM / 4 / per_warp * 4;
}

const struct rk_profile *rk_profile_named(const char *name)
{
	for (size_t i = 0; i < rk_profile_count; i++)
		if (strcasecmp(rk_profiles[i].name, name) == 0)
			return &rk_profiles[i];
	return NULL;
}

/* Smaller is more alike. An older architecture is worse than any newer one. */
static uint64_t distance(const struct rk_profile *profile, unsigned arch, unsigned sms)
{
	uint64_t older = profile->arch < arch;
	uint64_t arch_gap = older ? arch - profile->arch : profile->arch - arch;

	return older << 40 | arch_gap << 1 | (profile->sms != sms);
}

const struct rk_profile *rk_profile_like(unsigned arch, unsigned sms)
{
	const struct rk_profile *best = &rk_profiles[0];

	for (size_t i = 1; i < rk_profile_count; i++)
		if (distance(&rk_profiles[i], arch, sms) < distance(best, arch, sms))
			best = &rk_profiles[i];
	return best;
}
