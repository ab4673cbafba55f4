/* What the environment says about the CPU device's speed. Its results do not depend on that. */
#ifndef RK_DEVICE_TUNING_H
#define RK_DEVICE_TUNING_H

#include "base/error.h"

#define RK_CPU_CORES_VARIABLE "REKERN_CPU_CORES"
#define RK_CPU_CODE_VARIABLE "REKERN_CPU_CODE"
#define RK_MAX_CORES 32

enum rk_cpu_code {
	RK_CODE_AVX2,
	RK_CODE_PORTABLE,
	RK_CODE_PLAIN, /* each instruction as written, lane by lane: what the others are held to */
};

struct rk_cpu_tuning {
	unsigned cores;
	enum rk_cpu_code code;
};

/* What is not set is the most that this thread and this processor allow. */
int rk_cpu_tuning_read(struct rk_cpu_tuning *tuning, struct rk_error *err);

#endif
