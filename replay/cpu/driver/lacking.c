/*
 * Each call of cuda.h that the device lacks has a stand-in, made by stand-ins.sh. Clients such as
 * cuda.core bind every call at their start, and refuse a driver that misses one they may never use.
 */
#include "cpu/driver/driver.h"

/* NOLINTNEXTLINE(bugprone-reserved-identifier): the linker gives these names. */
extern const char __start_rk_stand_ins[], __stop_rk_stand_ins[];

bool rk_is_stand_in(const void *function)
{
	return (const char *)function >= __start_rk_stand_ins &&
	       (const char *)function < __stop_rk_stand_ins;
}

CUresult rk_lacking_call(const char *name)
{
	ENTER(NEED_NOTHING);
	return rk_explain(CUDA_ERROR_NOT_SUPPORTED, "the CPU device lacks %s", name);
}
