/* What nvcc's generated code registers at start-up. Nothing is loaded until it is used. */
#include "cpu/runtime/runtime.h"

#include "base/map.h"
#include "base/vec.h"
#include "device/spec.h"

#include <pthread.h>

struct symbol {
	struct fatbin *fatbin;
	const void *host; /* the stub of a kernel, or the shadow of a variable */
	const char *name;
	CUfunction kernels[RK_MAX_EMULATED_GPUS];
	void **managed; /* where the host looks for a managed variable's address */
};

struct fatbin {
	void *wrapper;
	CUlibrary library;
	CUmodule modules[RK_MAX_EMULATED_GPUS]; /* in CUDA 11, which has no libraries */
	RK_VEC(struct symbol *) symbols;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static RK_VEC(struct fatbin *) fatbins;
static struct rk_map symbols;

static struct rk_hash key_of(const void *host)
{
	return rk_key(0, (uintptr_t)host);
}

static CUresult load_library(struct fatbin *fatbin)
{
	CUresult result = rk_calls()->cuLibraryLoadData(&fatbin->library, fatbin->wrapper, NULL,
							NULL, 0, NULL, NULL, 0);

	RK_EACH(symbol, &fatbin->symbols)
		if (!result && (*symbol)->managed)
			result = rk_calls()->cuLibraryGetManaged((CUdeviceptr *)(*symbol)->managed,
								 NULL, fatbin->library,
								 (*symbol)->name);
	return result;
}

static CUresult load_module(struct fatbin *fatbin, CUmodule *module)
{
	CUresult result = rk_load_unseen(module, fatbin->wrapper);

	RK_EACH(symbol, &fatbin->symbols)
		if (!result && (*symbol)->managed)
			result = rk_calls()->cuModuleGetGlobal((CUdeviceptr *)(*symbol)->managed,
							       NULL, *module, (*symbol)->name);
	return result;
}

static cudaError_t load(struct fatbin *fatbin)
{
	CUmodule *module = &fatbin->modules[rk_current_device()];

	if (fatbin->library || *module)
		return cudaSuccess;
	return (cudaError_t)(rk_runtime_major >= 12 ? load_library(fatbin)
						    : load_module(fatbin, module));
}

static void unload(struct fatbin *fatbin)
{
	if (fatbin->library)
		rk_calls()->cuLibraryUnload(fatbin->library);
	fatbin->library = NULL;
	RK_EACH(symbol, &fatbin->symbols)
		memset((void *)(*symbol)->kernels, 0, sizeof(*symbol)->kernels);
}

/* A module dies with its context. */
void rk_unload_code(void)
{
	pthread_mutex_lock(&lock);
	RK_EACH(fatbin, &fatbins) {
		unload(*fatbin);
		(*fatbin)->modules[rk_current_device()] = NULL;
	}
	pthread_mutex_unlock(&lock);
}

static CUresult ask_for_kernel(CUfunction *kernel, const struct symbol *symbol)
{
	const struct rk_calls *driver = rk_calls();
	CUlibrary library = symbol->fatbin->library;
	CUmodule module = symbol->fatbin->modules[rk_current_device()];
	CUresult result;

	if (rk_runtime_major >= 13)
		return driver->cuLibraryGetKernel((CUkernel *)kernel, library, symbol->name);
	if (!module && (result = driver->cuLibraryGetModule(&module, library)))
		return result;
	return driver->cuModuleGetFunction(kernel, module, symbol->name);
}

static cudaError_t look_up_kernel(CUfunction *out, struct symbol *symbol)
{
	cudaError_t error = load(symbol->fatbin);
	CUfunction *kernel = &symbol->kernels[rk_current_device()];

	if (!error && !*kernel)
		error = (cudaError_t)ask_for_kernel(kernel, symbol);
	*out = *kernel;
	return error;
}

static cudaError_t look_up_variable(CUdeviceptr *address, size_t *size, struct symbol *symbol)
{
	cudaError_t error = load(symbol->fatbin);
	CUmodule module = symbol->fatbin->modules[rk_current_device()];

	if (error)
		return error;
	if (module)
		return (cudaError_t)rk_calls()->cuModuleGetGlobal(address, size, module,
								  symbol->name);
	return (cudaError_t)rk_calls()->cuLibraryGetGlobal(address, size, symbol->fatbin->library,
							   symbol->name);
}

cudaError_t rk_find_kernel(CUfunction *handle, const void *stub)
{
	cudaError_t error = rk_bind_context();
	struct symbol *symbol;

	if (error)
		return error;
	pthread_mutex_lock(&lock);
	symbol = rk_map_get_pointer(&symbols, key_of(stub));
	error = symbol ? look_up_kernel(handle, symbol) : cudaErrorInvalidDeviceFunction;
	pthread_mutex_unlock(&lock);
	return error;
}

const void *rk_find_stub(CUfunction handle)
{
	const void *stub = NULL;

	pthread_mutex_lock(&lock);
	RK_EACH(fatbin, &fatbins)
		RK_EACH(symbol, &(*fatbin)->symbols)
			for (int device = 0; device < RK_MAX_EMULATED_GPUS; device++)
				if ((*symbol)->kernels[device] == handle)
					stub = (*symbol)->host;
	pthread_mutex_unlock(&lock);
	return stub;
}

cudaError_t rk_find_symbol(CUdeviceptr *address, size_t *size, const void *host)
{
	cudaError_t error = rk_bind_context();
	struct symbol *symbol;

	if (error)
		return error;
	pthread_mutex_lock(&lock);
	symbol = rk_map_get_pointer(&symbols, key_of(host));
	error = symbol ? look_up_variable(address, size, symbol) : cudaErrorInvalidSymbol;
	pthread_mutex_unlock(&lock);
	return error;
}

/* Registration cannot report an error. What it drops is later an invalid function or symbol. */
static void add_symbol(struct symbol values)
{
	struct symbol *symbol = values.fatbin ? malloc(sizeof *symbol) : NULL;

	if (!symbol)
		return;
	*symbol = values;
	pthread_mutex_lock(&lock);
	if (rk_vec_push(&symbol->fatbin->symbols, symbol))
		rk_map_put_pointer(&symbols, key_of(symbol->host), symbol);
	else
		free(symbol);
	pthread_mutex_unlock(&lock);
}

/* NOLINTBEGIN(bugprone-reserved-identifier): these names are NVIDIA's. */

struct fatbin *__cudaRegisterFatBinary(void *wrapper)
{
	struct fatbin *fatbin = calloc(1, sizeof *fatbin);

	if (!fatbin)
		return NULL;
	fatbin->wrapper = wrapper;
	pthread_mutex_lock(&lock);
	if (!rk_vec_push(&fatbins, fatbin)) {
		free(fatbin);
		fatbin = NULL;
	}
	pthread_mutex_unlock(&lock);
	return fatbin;
}

void __cudaRegisterFatBinaryEnd(struct fatbin *fatbin)
{
}

void __cudaUnregisterFatBinary(struct fatbin *fatbin)
{
	if (!fatbin)
		return;
	pthread_mutex_lock(&lock);
	unload(fatbin);
	RK_EACH(symbol, &fatbin->symbols) {
		if (rk_map_get_pointer(&symbols, key_of((*symbol)->host)) == *symbol)
			rk_map_remove(&symbols, key_of((*symbol)->host));
		free(*symbol);
	}
	for (size_t i = 0; i < fatbins.count; i++)
		if (fatbins.items[i] == fatbin)
			rk_vec_remove(&fatbins, i);
	pthread_mutex_unlock(&lock);
	rk_vec_free(&fatbin->symbols);
	free(fatbin);
}

/* nvcc passes further arguments to these three, which we have no use for. */

void __cudaRegisterFunction(struct fatbin *fatbin, const void *stub, const char *unused,
			    const char *name)
{
	add_symbol((struct symbol){fatbin, stub, name});
}

void __cudaRegisterVar(struct fatbin *fatbin, const void *shadow, const char *unused,
		       const char *name)
{
	add_symbol((struct symbol){fatbin, shadow, name});
}

void __cudaRegisterManagedVar(struct fatbin *fatbin, void **pointer, const char *unused,
			      const char *name)
{
	add_symbol((struct symbol){fatbin, (void *)pointer, name, .managed = pointer});
}

/* Called before the host first touches a managed variable. */
char __cudaInitModule(struct fatbin *fatbin)
{
	cudaError_t error = rk_bind_context();

	pthread_mutex_lock(&lock);
	if (!error && fatbin)
		error = load(fatbin);
	pthread_mutex_unlock(&lock);
	return (char)(rk_result(error) == cudaSuccess);
}

/* NOLINTEND(bugprone-reserved-identifier) */
