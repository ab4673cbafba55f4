/* Launches, and questions about kernels. */
#include "cpu/runtime/runtime.h"

#include "device/profile.h"

#include <cuda_runtime_api.h>

/* The arguments of one launch may hold other launches. */
#define MAX_NESTED_LAUNCHES 16

struct configuration {
	dim3 grid;
	dim3 block;
	size_t shared;
	cudaStream_t stream;
};

static _Thread_local struct configuration configurations[MAX_NESTED_LAUNCHES];
static _Thread_local unsigned configured;

static cudaError_t prepare(CUfunction *kernel, const void *stub, size_t shared)
{
	return shared > UINT32_MAX ? cudaErrorInvalidValue : rk_find_kernel(kernel, stub);
}

/* An impossible shape still goes to the driver, to be recorded. Before 13 it had its own code. */
static cudaError_t launched(cudaError_t error, dim3 grid, dim3 block)
{
	bool possible = rk_is_possible_shape((uint32_t[]){grid.x, grid.y, grid.z},
					     (uint32_t[]){block.x, block.y, block.z});

	return error == cudaErrorInvalidValue && !possible && rk_runtime_major < 13
		       ? rk_result(cudaErrorInvalidConfiguration)
		       : error;
}

cudaError_t cudaLaunchKernel(const void *stub, dim3 grid, dim3 block, void **args, size_t shared,
			     cudaStream_t stream)
{
	CUfunction kernel;
	cudaError_t error = WITH(prepare(&kernel, stub, shared),
				 cuLaunchKernel(kernel, grid.x, grid.y, grid.z, block.x, block.y,
						block.z, shared, stream, args, NULL));

	return launched(error, grid, block);
}

cudaError_t cudaLaunchCooperativeKernel(const void *stub, dim3 grid, dim3 block, void **args,
					size_t shared, cudaStream_t stream)
{
	CUfunction kernel;
	cudaError_t error = WITH(prepare(&kernel, stub, shared),
				 cuLaunchCooperativeKernel(kernel, grid.x, grid.y, grid.z, block.x,
							   block.y, block.z, shared, stream, args));

	return launched(error, grid, block);
}

_Static_assert(sizeof(cudaLaunchAttribute) == sizeof(CUlaunchAttribute), "they are laid out alike");

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *c, const void *stub, void **args)
{
	CUlaunchConfig config;
	CUfunction kernel;

	if (!c)
		return rk_result(cudaErrorInvalidValue);
	config = (CUlaunchConfig){c->gridDim.x,	       c->gridDim.y,  c->gridDim.z,
				  c->blockDim.x,       c->blockDim.y, c->blockDim.z,
				  c->dynamicSmemBytes, c->stream,     (CUlaunchAttribute *)c->attrs,
				  c->numAttrs};
	return launched(WITH(prepare(&kernel, stub, c->dynamicSmemBytes),
			     cuLaunchKernelEx(&config, kernel, args, NULL)),
			c->gridDim, c->blockDim);
}

/* NOLINTBEGIN(bugprone-reserved-identifier): these names are NVIDIA's. */

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, cudaStream_t stream)
{
	if (configured == MAX_NESTED_LAUNCHES)
		return rk_result(cudaErrorInvalidConfiguration);
	configurations[configured++] = (struct configuration){grid, block, shared, stream};
	return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared,
				       cudaStream_t *stream)
{
	if (!configured)
		return rk_result(cudaErrorMissingConfiguration);
	configured--;
	*grid = configurations[configured].grid;
	*block = configurations[configured].block;
	*shared = configurations[configured].shared;
	*stream = configurations[configured].stream;
	return cudaSuccess;
}

/* Programs keep this handle for good, so it is the stub, which outlives a device reset. */
cudaError_t __cudaGetKernel(const void **kernel, const void *stub)
{
	*kernel = stub;
	return cudaSuccess;
}

cudaError_t __cudaLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **args,
			       size_t shared, cudaStream_t stream)
{
	return cudaLaunchKernel(kernel, grid, block, args, shared, stream);
}

/* NOLINTEND(bugprone-reserved-identifier) */

static cudaError_t find_function(CUfunction *function, const void *stub)
{
	cudaError_t error = rk_find_kernel(function, stub);

	if (error || rk_runtime_major < 13)
		return error;
	return (cudaError_t)rk_calls()->cuKernelGetFunction(function, (CUkernel)*function);
}

cudaError_t cudaFuncGetAttributes(struct cudaFuncAttributes *out, const void *stub)
{
	int values[CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT + 1];
	CUfunction function;
	cudaError_t error = out ? find_function(&function, stub) : cudaErrorInvalidValue;

	for (size_t i = 0; !error && i < RK_COUNT(values); i++)
		error = (cudaError_t)rk_calls()->cuFuncGetAttribute(&values[i], i, function);
	if (error)
		return rk_result(error);
	*out = (struct cudaFuncAttributes){
		.sharedSizeBytes = values[CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES],
		.constSizeBytes = values[CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES],
		.localSizeBytes = values[CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES],
		.maxThreadsPerBlock = values[CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK],
		.numRegs = values[CU_FUNC_ATTRIBUTE_NUM_REGS],
		.ptxVersion = values[CU_FUNC_ATTRIBUTE_PTX_VERSION],
		.binaryVersion = values[CU_FUNC_ATTRIBUTE_BINARY_VERSION],
		.maxDynamicSharedSizeBytes =
			values[CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES],
		.preferredShmemCarveout =
			values[CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT],
	};
	return cudaSuccess;
}

cudaError_t cudaFuncSetAttribute(const void *stub, enum cudaFuncAttribute which, int value)
{
	CUfunction_attribute attribute = (CUfunction_attribute)which;
	CUfunction kernel;

	if (rk_runtime_major < 13)
		return WITH(rk_find_kernel(&kernel, stub),
			    cuFuncSetAttribute(kernel, attribute, value));
	return WITH(rk_find_kernel(&kernel, stub),
		    cuKernelSetAttribute(attribute, value, (CUkernel)kernel, rk_current_device()));
}

cudaError_t cudaFuncSetCacheConfig(const void *stub, enum cudaFuncCache config)
{
	return rk_result(rk_find_kernel(&(CUfunction){0}, stub));
}

cudaError_t cudaGetFuncBySymbol(cudaFunction_t *function, const void *stub)
{
	return rk_result(function ? find_function(function, stub) : cudaErrorInvalidValue);
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, const void *stub,
							  int threads, size_t shared)
{
	CUfunction function;

	return WITH(find_function(&function, stub),
		    cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function, threads, shared));
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks, const void *stub,
								   int threads, size_t shared,
								   unsigned flags)
{
	return cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, stub, threads, shared);
}
