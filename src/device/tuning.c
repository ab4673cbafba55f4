#include "device/tuning.h"

#include "base/text.h"
#include "base/util.h"

#include <sched.h>
#include <stdlib.h>

static int read_cores(unsigned *cores, struct rk_error *err)
{
	const char *text = getenv(RK_CPU_CORES_VARIABLE);
	uint64_t count = 1;
	cpu_set_t allowed;

	if (!text || !*text) {
		if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
			count = CPU_COUNT(&allowed);
	} else if (!rk_parse_u64(text, &count) || count == 0) {
		return rk_fail(err, RK_EINVALID,
			       "%s is '%s'; unset it, or set it to a number of cores",
			       RK_CPU_CORES_VARIABLE, text);
	}
	*cores = RK_MIN(count, RK_MAX_CORES);
	return 0;
}

static bool has_avx2(void)
{
	return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
	       __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2");
}

int rk_cpu_tuning_read(struct rk_cpu_tuning *tuning, struct rk_error *err)
{
	const char *name = getenv(RK_CPU_CODE_VARIABLE);

	if (!name || !*name || rk_streq(name, "best"))
		tuning->code = has_avx2() ? RK_CODE_AVX2 : RK_CODE_PORTABLE;
	else if (rk_streq(name, "portable"))
		tuning->code = RK_CODE_PORTABLE;
	else if (rk_streq(name, "plain"))
		tuning->code = RK_CODE_PLAIN;
	else
		return rk_fail(err, RK_EINVALID, "%s is '%s'; set it to best, portable or plain",
			       RK_CPU_CODE_VARIABLE, name);
	return read_cores(&tuning->cores, err);
}
