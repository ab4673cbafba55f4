/* A recorded kernel step, on which experiments are made. They all run on the CPU device. */
#ifndef RK_EXPLAIN_EXHIBIT_H
#define RK_EXPLAIN_EXHIBIT_H

#include "engine/hearing.h"
#include "explain/inquiry.h"

/* What a kernel's PTX has, and so which experiments could change anything. */
enum rk_feature {
	RK_HAS_FMA = 1 << 0,
	RK_HAS_LOOSE_PRODUCTS = 1 << 1, /* which ptxas may fuse */
	RK_HAS_FTZ = 1 << 2,
	RK_HAS_APPROXIMATIONS = 1 << 3,
	RK_HAS_TF32 = 1 << 4,
	RK_HAS_FLOAT_ATOMICS = 1 << 5,
	RK_READS_SM_COUNT = 1 << 6,
	RK_READS_GRID_SIZE = 1 << 7,
	RK_HAS_FLOAT_SUMS = 1 << 8, /* among those atomics; the others only may add floats */
};

/* The kernels of one trace. It starts as {inquiry, {trace}}. */
struct rk_lab {
	struct rk_inquiry *q;
	struct rk_catalog catalog;
	struct rk_map features; /* by kernel, plus one */
	struct rk_map tries;	/* see rk_may_try */
};

struct rk_exhibit {
	struct rk_lab *lab;
	struct rk_inquiry *q;
	const struct rk_event *event;
	const struct rk_known_kernel *kernel;
	const struct rk_device_info *card;
	struct rk_ptx *ptx; /* NULL when the CPU device cannot run it; `obstacle` then says why */
	const char *obstacle;
	unsigned features;
	struct rk_regions regions;
	struct rk_allowance *allowances; /* one for each region */
	struct rk_device_spec device;	 /* as much like the card as can be */
};

struct rk_result {
	struct rk_run run;
	struct rk_outputs outputs;
	struct rk_probe probe;
};

/* The event is a kernel, and no gap. Close it even after an error. */
int rk_exhibit_open(struct rk_exhibit *s, struct rk_lab *lab, const struct rk_event *event);
void rk_exhibit_close(struct rk_exhibit *s);
void rk_lab_free(struct rk_lab *lab);

/* Counts a try of something on this kernel. False once there have been enough. */
bool rk_may_try(const struct rk_exhibit *s, const char *what, uint64_t detail);
bool rk_is_first_time(const struct rk_exhibit *s, const char *what);
/* The same card, where nothing is left to a seed and fresh memory is zero. */
struct rk_device_spec rk_calm_device(const struct rk_exhibit *s);

/* Gives a zeroed result a probe. `unwritten` has spans for each buffer, or is NULL. */
int rk_add_probe(struct rk_result *result, const struct rk_exhibit *s, unsigned checks,
		 const struct rk_spans *unwritten);
/* Both run the recorded code, with the result's probe if any. Free it even after an error. */
int rk_rerun_in(struct rk_result *result, const struct rk_exhibit *s, struct rk_worker *worker);
int rk_rerun(struct rk_result *result, const struct rk_exhibit *s, struct rk_device_spec device);
void rk_result_free(struct rk_result *result);

/* Words a finding for this step, at a line of its PTX or at 0. The second also enters it. */
struct rk_cause rk_charge(const struct rk_exhibit *s, const char *cause, uint32_t ptx_line,
			  const char *format, ...) RK_PRINTF(4, 5);
void rk_blame(const struct rk_exhibit *s, const char *cause, uint32_t ptx_line, const char *format,
	      ...) RK_PRINTF(4, 5);

#endif
