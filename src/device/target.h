/*
 * Finds the driver for a device name. A process that has started a driver cannot fork usefully, so
 * every look at a GPU happens in a child.
 */
#ifndef RK_DEVICE_TARGET_H
#define RK_DEVICE_TARGET_H

#include "base/text.h"
#include "device/driver.h"
#include "device/spec.h"

#define RK_MAX_GPUS 64

struct rk_target {
	struct rk_device_spec spec;
	struct rk_path driver;
	unsigned gpus;		    /* that the driver sees */
	struct rk_device_info info; /* of a GPU */
	struct rk_error why_no_gpu; /* when the CPU device was chosen by default */
	bool chosen_by_default;
};

struct rk_gpus {
	struct rk_path driver;
	unsigned count;
	struct rk_device_info list[RK_MAX_GPUS];
	struct rk_error why_none;
};

/* One of the libraries that come with rekern, such as "cpu/libcuda.so.1". */
int rk_own_library(struct rk_path *path, const char *name, struct rk_error *err);

void rk_find_gpus(struct rk_gpus *gpus);

/* With no name: cuda:0 if there is a GPU, else the CPU device. */
int rk_target_find(struct rk_target *target, const char *name, struct rk_error *err);
int rk_target_cpu(struct rk_target *target, struct rk_device_spec spec, struct rk_error *err);

/* The CPU device, as much like a card that a trace names as it can be. */
int rk_target_like(struct rk_target *target, const struct rk_device_info *card,
		   struct rk_error *err);

/* Starts the driver in this process, and makes the device's primary context current. */
int rk_target_start(struct rk_driver *driver, struct rk_device_info *info,
		    const struct rk_target *target, struct rk_error *err);

#endif
