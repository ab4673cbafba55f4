/* How many blocks of a kernel fit on an SM, and which launch fills one best. */
#include "cpu/driver/driver.h"

#define SHARED_STEP 128

unsigned rk_reserved_shared(void)
{
	return rk_cpu.spec.profile->arch >= 80 ? RK_KIB : 0;
}

unsigned rk_blocks_per_sm(const struct rk_function *function, unsigned threads,
			  size_t dynamic_shared)
{
	const struct rk_profile *card = rk_cpu.spec.profile;
	unsigned warps = rk_divide_up(threads, RK_WARP_SIZE);
	uint64_t shared = rk_round_up(rk_program_shared_bytes(function->program) + dynamic_shared +
					      rk_reserved_shared(),
				      SHARED_STEP);
	unsigned blocks = card->blocks_per_sm;

	if (threads > rk_function_max_threads(function) ||
	    dynamic_shared > (size_t)function->max_dynamic_shared)
		return 0;
	blocks = RK_MIN(blocks, card->threads_per_sm / RK_WARP_SIZE / warps);
	blocks = RK_MIN(blocks, rk_warps_by_registers(function->info.registers) / warps);
	return shared ? RK_MIN(blocks, card->shared_per_sm_kib * RK_KIB / shared) : blocks;
}

/* Takes a CUfunction, or a CUkernel for the current context. */
static struct rk_function *find_function(const void *handle)
{
	struct rk_function *function = rk_object_find(handle, KIND_FUNCTION);

	return function ? function : rk_kernel_function(handle, rk_current_context()->device);
}

/* The one flag is about a cache, which the profiles do not imitate. */
CUresult cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks, CUfunction handle,
							      int threads, size_t dynamic_shared,
							      unsigned flags)
{
	const struct rk_function *function;

	ENTER(NEED_CONTEXT);
	if (!(function = find_function(handle)))
		return CUDA_ERROR_INVALID_HANDLE;
	if (!blocks || threads <= 0 || flags > CU_OCCUPANCY_DISABLE_CACHING_OVERRIDE)
		return CUDA_ERROR_INVALID_VALUE;
	*blocks = (int)rk_blocks_per_sm(function, threads, dynamic_shared);
	return CUDA_SUCCESS;
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, CUfunction handle, int threads,
						     size_t dynamic_shared)
{
	return cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
		blocks, handle, threads, dynamic_shared, CU_OCCUPANCY_DEFAULT);
}

static CUresult largest_block(int *threads, CUfunction handle)
{
	const struct rk_function *function;

	ENTER(NEED_CONTEXT);
	if (!(function = find_function(handle)))
		return CUDA_ERROR_INVALID_HANDLE;
	*threads = (int)rk_function_max_threads(function);
	return CUDA_SUCCESS;
}

/*
 * The largest block among those that put the most threads on an SM. The lock is not held, since
 * `shared_for` is the program's.
 */
CUresult cuOccupancyMaxPotentialBlockSizeWithFlags(int *grid, int *block, CUfunction handle,
						   CUoccupancyB2DSize shared_for, size_t shared,
						   int limit, unsigned flags)
{
	int best_threads = 0;
	int best_blocks = 0;
	int threads = 0;
	CUresult result = largest_block(&threads, handle);

	if (result)
		return result;
	if (!grid || !block || limit < 0)
		return CUDA_ERROR_INVALID_VALUE;
	for (threads = limit ? RK_MIN(limit, threads) : threads; threads > 0;
	     threads = (threads - 1) / RK_WARP_SIZE * RK_WARP_SIZE) {
		int blocks = 0;

		if ((result = cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
			     &blocks, handle, threads, shared_for ? shared_for(threads) : shared,
			     flags)))
			return result;
		if (blocks * threads > best_blocks * best_threads) {
			best_blocks = blocks;
			best_threads = threads;
		}
	}
	*grid = best_blocks * (int)rk_cpu.spec.switches.sms;
	*block = best_threads;
	return CUDA_SUCCESS;
}

CUresult cuOccupancyMaxPotentialBlockSize(int *grid, int *block, CUfunction handle,
					  CUoccupancyB2DSize shared_for, size_t shared, int limit)
{
	return cuOccupancyMaxPotentialBlockSizeWithFlags(grid, block, handle, shared_for, shared,
							 limit, CU_OCCUPANCY_DEFAULT);
}

CUresult cuOccupancyAvailableDynamicSMemPerBlock(size_t *bytes, CUfunction handle, int blocks,
						 int threads)
{
	const struct rk_function *function;
	uint64_t share;

	ENTER(NEED_CONTEXT);
	if (!(function = find_function(handle)))
		return CUDA_ERROR_INVALID_HANDLE;
	if (!bytes || blocks <= 0 || threads <= 0 ||
	    rk_blocks_per_sm(function, threads, 0) < (unsigned)blocks)
		return CUDA_ERROR_INVALID_VALUE;
	share = rk_cpu.spec.profile->shared_per_sm_kib * RK_KIB / blocks / SHARED_STEP *
		SHARED_STEP;
	*bytes = RK_MIN(share - rk_reserved_shared() - rk_program_shared_bytes(function->program),
			(uint64_t)function->max_dynamic_shared);
	return CUDA_SUCCESS;
}
