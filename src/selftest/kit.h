/* Runs one of the kit's programs under rekern. */
#ifndef RK_SELFTEST_KIT_H
#define RK_SELFTEST_KIT_H

#include "selftest/selftest.h"

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

enum {
	GPU_ONLY = 1 << 0,
	STATIC_RUNTIME = 1 << 1,
	RUNTIME_11 = 1 << 2,
	NO_RUNTIME = 1 << 3,
	TWO_GPUS = 1 << 4,
	IS_SCRIPT = 1 << 5,
	TAKES_FILE = 1 << 6, /* its argument is in the kit */
	INEXACT = 1 << 7,    /* it need not give the same bits twice */
	HAS_GAPS = 1 << 8,
	MACHINE_CODE = 1 << 9, /* it replays only in part elsewhere, and has any number of steps */
	OPTIONAL = 1 << 10,    /* it needs software that the machine may lack */
	READS_CLOCK = 1 << 11, /* to time itself, which the look for seeds would disturb */
	BY_OPS = 1 << 12,      /* else a PyTorch program is recorded by its kernels */
};

struct rk_kit_program {
	const char *check;
	const char *file;
	const char *argument;
	int compared; /* steps */
	unsigned flags;
};

/* One program on one device. */
struct rk_kit_job {
	const struct rk_subject *subject;
	const struct rk_kit_program *program;
	struct rk_device_name device;
	struct rk_path trace;
	struct rk_path file;
	struct rk_path argument;
	const char *command[4];
};

/* False after it has reported why the program cannot run. */
bool rk_kit_prepare(struct rk_kit_job *job, const struct rk_subject *subject,
		    const struct rk_kit_program *program);
struct rk_command rk_kit_run(const struct rk_kit_job *job, const char *const *command);
struct rk_command rk_kit_record(const struct rk_kit_job *job, const char *const *command);

#endif
