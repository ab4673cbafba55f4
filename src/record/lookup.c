/*
 * cuGetProcAddress. A name and a version do not fix a signature across drivers, but an address
 * does. So the real driver answers, and an answer that is an export which we wrap is swapped.
 */
#include "record/hook.h"

#include <pthread.h>

/* NOLINTNEXTLINE(bugprone-reserved-identifier): the linker gives these names. */
extern const struct rk_hook __start_rk_hooks[], __stop_rk_hooks[];

static pthread_once_t once = PTHREAD_ONCE_INIT;
static struct rk_map hooks; /* by the address of the real function */

static void add_hook(const char *name, void *function)
{
	void *real = rk_real(name);

	if (real && !rk_map_put_pointer(&hooks, rk_key(0, (uintptr_t)real), function) &&
	    rk_recorder.session)
		rk_give_up("out of memory");
}

static void index_hooks(void)
{
	for (const struct rk_hook *hook = __start_rk_hooks; hook < __stop_rk_hooks; hook++)
		add_hook(hook->name, hook->function);
	add_hook("cuInit", (void *)cuInit);
	add_hook("cuGetProcAddress", (void *)cuGetProcAddress);
	add_hook("cuGetProcAddress_v2", (void *)cuGetProcAddress_v2);
}

/* For the same reason as the recorder's own start. */
__attribute__((constructor)) static void index_early(void)
{
	pthread_once(&once, index_hooks);
}

static bool starts_kernels(const char *name)
{
	return rk_starts_with(name, "cuLaunchKernel") ||
	       rk_streq(name, "cuLaunchCooperativeKernel") || rk_streq(name, "cuGraphLaunch");
}

static CUresult swap(CUresult result, const char *name, void **address)
{
	void *hook;

	if (result || !*address)
		return result;
	pthread_once(&once, index_hooks);
	if ((hook = rk_map_get_pointer(&hooks, rk_key(0, (uintptr_t)*address)))) {
		*address = hook;
	} else if (starts_kernels(name) && rk_hook_begin()) {
		rk_write_gap(RK_EVENT_GAP, name, NULL,
			     "the driver has a version of this call that rekern does not know, and "
			     "launches through it are not captured; use a newer rekern");
		rk_hook_end();
	}
	return result;
}

CUresult cuGetProcAddress(const char *name, void **address, int version, cuuint64_t flags)
{
	__typeof__(cuGetProcAddress) *real = rk_real("cuGetProcAddress");

	return real ? swap(real(name, address, version, flags), name, address)
		    : CUDA_ERROR_NOT_SUPPORTED;
}

CUresult cuGetProcAddress_v2(const char *name, void **address, int version, cuuint64_t flags,
			     CUdriverProcAddressQueryResult *status)
{
	__typeof__(cuGetProcAddress_v2) *real = rk_real("cuGetProcAddress_v2");

	return real ? swap(real(name, address, version, flags, status), name, address)
		    : CUDA_ERROR_NOT_SUPPORTED;
}
