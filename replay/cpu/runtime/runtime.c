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

/* It stands in for calls of any signature, and reads none of their arguments. */
static int needs_newer_driver(void)
{
	return cudaErrorCallRequiresNewerDriver;
}

static void *look_up(void *finder, const char *name, int version, cuuint64_t flags)
{
	void *address = NULL;

	if (rk_runtime_major >= 12)
		((__typeof__(cuGetProcAddress_v2) *)finder)(name, &address, version, flags, NULL);
	else
		((__typeof__(cuGetProcAddress) *)finder)(name, &address, version, flags);
	return address;
}

static void look_up_calls(struct rk_calls *table, void *finder, cuuint64_t flags)
{
	for (size_t i = 0; i < RK_COUNT(requests); i++) {
		void *address = look_up(finder, requests[i].name, requests[i].version, flags);

		*(void **)((char *)table + requests[i].offset) =
			address ? address : (void *)needs_newer_driver;
	}
}

static void open_driver(void)
{
	bool is_11 = rk_runtime_major == 11;
	void *driver = dlopen("libcuda.so.1", RTLD_NOW);
	void *finder =
		driver ? dlsym(driver, is_11 ? "cuGetProcAddress" : "cuGetProcAddress_v2") : NULL;
	int version = 0;

	start_error = cudaErrorInsufficientDriver;
	if (!finder || !(finder = look_up(finder, "cuGetProcAddress", is_11 ? 11030 : 12000, 0)))
		return;
	look_up_calls(&calls[0], finder, CU_GET_PROC_ADDRESS_DEFAULT);
	look_up_calls(&calls[1], finder, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
	calls[0].cuDriverGetVersion(&version);
	if (version / 1000 >= rk_runtime_major)
		start_error = (cudaError_t)calls[0].cuInit(0);
}

/* NVIDIA's goes through a private table. This one asks the file that holds an unwrapped call. */
CUresult rk_load_unseen(CUmodule *module, const void *image)
{
	__typeof__(cuModuleLoadData) *load = NULL;
	Dl_info file;
	void *driver;

	if (dladdr((void *)calls[0].cuCtxGetCurrent, &file) &&
	    (driver = dlopen(file.dli_fname, RTLD_NOW | RTLD_NOLOAD)))
		load = dlsym(driver, "cuModuleLoadData");
	return load ? load(module, image) : CUDA_ERROR_NOT_SUPPORTED;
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

int rk_current_device(void)
{
	CUdevice device = 0;

	if (rk_start() == cudaSuccess)
		calls[0].cuCtxGetDevice(&device);
	return device;
}

CUcontext rk_context(void)
{
	CUcontext context = NULL;

	calls[0].cuCtxGetCurrent(&context);
	return context;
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
	AS_ROW(0, cudaErrorCallRequiresNewerDriver, "the call needs a newer driver")
	AS_ROW(0, cudaErrorMissingConfiguration, "the launch has no configuration")
	AS_ROW(0, cudaErrorInvalidChannelDescriptor, "invalid channel descriptor")
	AS_ROW(0, cudaErrorInvalidFilterSetting, "integer texels cannot be filtered")
	AS_ROW(0, cudaErrorInvalidNormSetting, "these texels cannot be read as normalized floats")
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
	if (!version)
		return rk_result(cudaErrorInvalidValue);
	*version = 0;
	rk_start();
	return calls[0].cuDriverGetVersion ? rk_result(calls[0].cuDriverGetVersion(version))
					   : cudaSuccess;
}

cudaError_t cudaRuntimeGetVersion(int *version)
{
	if (!version)
		return rk_result(cudaErrorInvalidValue);
	*version = rk_runtime_major * 1000;
	return cudaSuccess;
}
