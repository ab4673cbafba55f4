/* Start-up, the lock, and error reporting. */
#include "cpu/driver/driver.h"

#include "cpu/errors.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <time.h>

#define NANOSECONDS 1000000000

struct rk_cpu rk_cpu;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
/* Held while waiting for the lock, so that a thread which runs kernels cannot starve the others. */
static pthread_mutex_t turnstile = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static pthread_once_t spec_once = PTHREAD_ONCE_INIT;
static struct rk_error bad_spec;
static bool forked;
static bool shut_down;

static void read_spec(void)
{
	const char *name = getenv(RK_CPU_DEVICE_VARIABLE);

	if (rk_device_spec_parse(&rk_cpu.spec, name ? name : "cpu", &bad_spec) == 0 &&
	    !rk_cpu.spec.is_cpu)
		rk_error_set(&bad_spec, "it must start with cpu");
	if (bad_spec.message[0])
		rk_cpu.spec = rk_device_spec_cpu(&rk_profiles[0]);
}

int rk_driver_version(void)
{
	pthread_once(&spec_once, read_spec);
	return (int)rk_cpu.spec.switches.driver_version;
}

void rk_lock(void)
{
	pthread_mutex_lock(&turnstile);
	pthread_mutex_lock(&lock);
	pthread_mutex_unlock(&turnstile);
}

CUresult rk_enter(enum rk_need need, const char *call)
{
	rk_lock();
	if (!rk_has_call(call))
		return rk_explain(CUDA_ERROR_NOT_SUPPORTED, "a driver this old has no %s", call);
	if (rk_in_host_function)
		return CUDA_ERROR_NOT_PERMITTED;
	if (shut_down)
		return CUDA_ERROR_DEINITIALIZED;
	if (forked || (need >= NEED_INIT && !rk_cpu.initialized))
		return CUDA_ERROR_NOT_INITIALIZED;
	return need == NEED_CONTEXT ? rk_context_status() : CUDA_SUCCESS;
}

void rk_leave(const CUresult *unused)
{
	pthread_mutex_unlock(&lock);
}

void rk_pause(double seconds)
{
	struct timespec until;

	if (seconds > 0) {
		clock_gettime(CLOCK_REALTIME, &until);
		until.tv_nsec += (long)(seconds * NANOSECONDS);
		until.tv_sec += until.tv_nsec / NANOSECONDS;
		until.tv_nsec %= NANOSECONDS;
		pthread_cond_timedwait(&changed, &lock, &until);
	}
	pthread_mutex_unlock(&lock);
	rk_lock();
}

void rk_wake(void)
{
	pthread_cond_broadcast(&changed);
}

/* As with a GPU, a child cannot use what its parent set up. */
static void after_fork(void)
{
	pthread_mutex_init(&lock, NULL);
	pthread_mutex_init(&turnstile, NULL);
	forked = true;
}

CUresult rk_explain(CUresult code, const char *format, ...)
{
	struct rk_error reason;
	va_list args;

	va_start(args, format);
	vsnprintf(reason.message, sizeof reason.message, format, args);
	va_end(args);
	if (!rk_streq(reason.message, rk_cpu.finding.message) && !getenv(RK_CPU_QUIET_VARIABLE))
		fprintf(stderr, "rekern: %s\n", reason.message);
	rk_cpu.finding = reason;
	rk_cpu.finding_is_limit = code == CUDA_ERROR_NOT_SUPPORTED;
	return code;
}

/* Each finding is handed out once, so that it is not taken for the reason of a later error. */
struct rk_cpu_finding rekernCpuFinding(void)
{
	static _Thread_local struct rk_error text;
	struct rk_cpu_finding finding = {text.message};

	rk_lock();
	text = rk_cpu.finding;
	finding.is_limit = rk_cpu.finding_is_limit;
	rk_cpu.finding.message[0] = '\0';
	rk_cpu.finding_is_limit = false;
	rk_leave(NULL);
	return finding;
}

uint64_t rekernCpuProgress(void)
{
	uint64_t progress;

	rk_lock();
	progress = rk_cpu.progress;
	rk_leave(NULL);
	return progress;
}

void rekernCpuWatch(struct rk_cpu_watcher watcher)
{
	rk_lock();
	rk_cpu.watcher = watcher;
	rk_leave(NULL);
}

/* Exit handlers that were registered before cuInit find the driver gone, as with NVIDIA's. */
static void at_exit(void)
{
	rk_lock();
	shut_down = true;
	rk_leave(NULL);
}

/* From a PyTorch whose ops are being recorded. */
static bool is_hidden(void)
{
	const char *name = getenv(RK_CPU_DEVICE_VARIABLE);

	return name && rk_streq(name, "none");
}

CUresult cuInit(unsigned flags)
{
	ENTER(NEED_NOTHING);
	if (flags)
		return CUDA_ERROR_INVALID_VALUE;
	if (rk_cpu.initialized)
		return CUDA_SUCCESS;
	pthread_once(&spec_once, read_spec);
	if (bad_spec.message[0] && is_hidden())
		return CUDA_ERROR_NO_DEVICE;
	if (bad_spec.message[0])
		return rk_explain(CUDA_ERROR_NO_DEVICE, RK_CPU_DEVICE_VARIABLE ": %s",
				  bad_spec.message);
	pthread_atfork(NULL, NULL, after_fork);
	atexit(at_exit);
	rk_cpu.initialized = true;
	return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *version)
{
	if (!version)
		return CUDA_ERROR_INVALID_VALUE;
	*version = rk_driver_version();
	return CUDA_SUCCESS;
}

#define AS_ROW(code, runtime_code, text) {code, #code, text},

static const struct error_row {
	CUresult code;
	const char *name;
	const char *text;
} errors[] = {RK_CPU_ERRORS(AS_ROW)};

static CUresult describe(CUresult code, const char **out, bool by_name)
{
	if (!out)
		return CUDA_ERROR_INVALID_VALUE;
	*out = NULL;
	for (size_t i = 0; i < RK_COUNT(errors); i++)
		if (errors[i].code == code)
			*out = by_name ? errors[i].name : errors[i].text;
	return *out ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorName(CUresult code, const char **name)
{
	return describe(code, name, true);
}

CUresult cuGetErrorString(CUresult code, const char **text)
{
	return describe(code, text, false);
}
