/* Device names: "cuda:0", or "cpu:a100,seed=3,fmad=off". doc/cpu-device.md lists the switches. */
#ifndef RK_DEVICE_SPEC_H
#define RK_DEVICE_SPEC_H

#include "base/error.h"
#include "device/profile.h"

#include <stdbool.h>
#include <stdint.h>

/* The CPU driver takes its name from this environment variable. */
#define RK_CPU_DEVICE_VARIABLE "REKERN_CPU_DEVICE"

#define RK_FILL_GARBAGE (-1)
#define RK_NEWEST_DRIVER 13000
#define RK_MAX_EMULATED_GPUS 8
#define RK_MAX_SMS 1024

enum rk_order {
	RK_ORDER_ASCENDING,
	RK_ORDER_DESCENDING,
	RK_ORDER_SHUFFLED,
};

struct rk_switches {
	uint64_t seed;
	bool fmad;
	bool splits_fma;
	bool keeps_subnormals;
	bool is_exact; /* in its approximations */
	bool widens_tf32;
	int fill;	     /* a byte, or RK_FILL_GARBAGE */
	enum rk_order order; /* of blocks, warps, atomics and streams */
	bool random_rounding;
	bool atomics_in_rounds;
	bool lanes_apart;
	bool counts_work; /* for event times, in place of the host's clock */
	unsigned sms;
	uint64_t page; /* the granularity of virtual memory; 0 for the usual one */
	bool address_hints;
	bool vmm;
	unsigned gpus;
	unsigned driver_version; /* 11070 for driver 515, which came with CUDA 11.7 */
};

struct rk_device_spec {
	bool is_cpu;
	unsigned ordinal;		  /* of a GPU */
	const struct rk_profile *profile; /* of the CPU device */
	struct rk_switches switches;
};

int rk_device_spec_parse(struct rk_device_spec *spec, const char *text, struct rk_error *err);
/* The CPU device with this profile, and every switch at its default. */
struct rk_device_spec rk_device_spec_cpu(const struct rk_profile *profile);

struct rk_device_name {
	char text[192];
};

/* The shortest name that parses back to `spec`. */
struct rk_device_name rk_device_spec_name(const struct rk_device_spec *spec);

#endif
