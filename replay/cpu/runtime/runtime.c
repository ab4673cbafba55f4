/* Start-up and errors. */
#include "cpu/runtime/runtime.h"

#include "cpu/errors.h"

#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

_Thread_local bool rk_per_thread_stream;

static _Thread_local cudaError_t last_error;
static pthread_once_t once = PTHREAD_ONCE_INIT;
static cudaError_t start_error;
static struct rk_calls calls[2]; /* for the legacy and the per-thread default stream */

#define AS_REQUEST(name, version, export) {#name, version, offsetof(struct rk_calls, name)},

static const struct {
	const char *name;
	int version;
	size_t offset;
} requests[] = {RK_RUNTIME_CALLS(AS_REQUEST)};

static bool look_up_calls(__typeof__(cuGetProcAddress_v2) *look_up)
{
	for (size_t i = 0; i < RK_COUNT(requests); i++) {
		for (int per_thread = 0; per_thread < 2; per_thread++) {
			void **slot = (void **)((char *)&calls[per_thread] + requests[i].offset);

			look_up(requests[i].name, slot, requests[i].version,
				per_thread ? CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM : 0,
				NULL);
			if (!*slot)
				return false;
		}
	}
	return true;
}

static void open_driver(void)
{
	void *driver = dlopen("libcuda.so.1", RTLD_NOW);
	__typeof__(cuGetProcAddress_v2) *look_up =
		driver ? dlsym(driver, "cuGetProcAddress_v2") : NULL;

	if (look_up)
		look_up("cuGetProcAddress", (void **)&look_up, 12000, 0, NULL);
	if (look_up && look_up_calls(look_up))
		start_error = (cudaError_t)calls[0].cuInit(0);
	else
		start_error = cudaErrorInsufficientDriver;
}

const struct rk_calls *rk_calls(void)
{
	return &calls[rk_per_thread_stream];
}

cudaError_t rk_start(void)
{
	pthread_once(&once, open_driver);
	return start_error;
}

cudaError_t rk_bind_context(void)
{
	CUcontext context;
	CUresult result;

	if (rk_start())
		return start_error;
	if ((result = calls[0].cuCtxGetCurrent(&context)) || context ||
	    (result = calls[0].cuDevicePrimaryCtxRetain(&context, 0)))
		return (cudaError_t)result;
	return (cudaError_t)calls[0].cuCtxSetCurrent(context);
}

cudaError_t rk_result(int code)
{
	if (code && code != cudaErrorNotReady)
		last_error = code;
	return code;
}

cudaError_t rk_lacking_call(const char *name)
{
	static _Thread_local const char *last_named;

	if (name != last_named)
		fprintf(stderr, "rekern: the CPU device lacks %s\n", name);
	last_named = name;
	return rk_result(cudaErrorNotSupported);
}

cudaError_t cudaGetLastError(void)
{
	cudaError_t error = last_error;

	last_error = cudaSuccess;
	return error;
}

cudaError_t cudaPeekAtLastError(void)
{
	return last_error;
}

#define AS_ROW(driver_code, code, text) {code, #code, text},

static const struct error_row {
	cudaError_t code;
	const char *name;
	const char *text;
} errors[] = {
	/* clang-format off */
	RK_CPU_ERRORS(AS_ROW)
	AS_ROW(0, cudaErrorInvalidConfiguration, "invalid launch configuration")
	AS_ROW(0, cudaErrorInvalidSymbol, "invalid device symbol")
	AS_ROW(0, cudaErrorInvalidMemcpyDirection, "invalid copy direction")
	AS_ROW(0, cudaErrorInsufficientDriver, "the driver is missing or too old")
	AS_ROW(0, cudaErrorMissingConfiguration, "the launch has no configuration")
	AS_ROW(0, cudaErrorInvalidDeviceFunction, "invalid device function")
	/* clang-format on */
};

static struct error_row describe(cudaError_t code)
{
	for (size_t i = 0; i < RK_COUNT(errors); i++)
		if (errors[i].code == code)
			return errors[i];
	return (struct error_row){code, "unrecognized error code", "unrecognized error code"};
}

const char *cudaGetErrorName(cudaError_t code)
{
	return describe(code).name;
}

const char *cudaGetErrorString(cudaError_t code)
{
	return describe(code).text;
}

cudaError_t cudaDriverGetVersion(int *version)
{
	return WITH(rk_start(), cuDriverGetVersion(version));
}

cudaError_t cudaRuntimeGetVersion(int *version)
{
	if (!version)
		return rk_result(cudaErrorInvalidValue);
	*version = rk_runtime_major * 1000;
	return cudaSuccess;
}
