/* What loading and linking share. */
#ifndef RK_DRIVER_JIT_H
#define RK_DRIVER_JIT_H

#include "cpu/driver/driver.h"

struct rk_jit_log {
	char *text;
	size_t capacity;
	void **filled; /* the value of the option that gave the capacity */
};

/* Where the caller of a load or a link wants its outputs. Any of them may be NULL. */
struct rk_jit_outputs {
	struct rk_jit_log info;
	struct rk_jit_log errors;
	void **wall_time;
};

/* jit.c */

/* False for a bad list. */
bool rk_read_jit_options(struct rk_jit_outputs *outputs, unsigned count,
			 const CUjit_option *options, void **values);
/* Writes the outputs, with the last explanation as the log of an error. Returns `result`. */
CUresult rk_report_jit(const struct rk_jit_outputs *outputs, CUresult result);

/* module.c */

CUresult rk_check_ptx_version(const struct rk_ptx *ptx);

#endif
