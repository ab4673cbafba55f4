/* Drivers refuse most bad launches with "invalid argument". This finds out which argument. */
#include "engine/bench.h"

#include <inttypes.h>

static uint32_t limit_of(const struct rk_bench *bench, CUdevice_attribute attribute)
{
	int value = INT32_MAX;

	bench->driver.cuDeviceGetAttribute(&value, attribute, bench->ordinal);
	return value;
}

static bool over_shape(struct rk_error *out, const struct rk_bench *bench, const char *what,
		       const uint32_t shape[3], CUdevice_attribute first_limit)
{
	for (int axis = 0; axis < 3; axis++) {
		uint32_t limit = limit_of(bench, first_limit + axis);

		if (shape[axis] >= 1 && shape[axis] <= limit)
			continue;
		rk_error_set(out, "the %s has size %u in %c, and this device takes 1 to %u", what,
			     shape[axis], "xyz"[axis], limit);
		return true;
	}
	return false;
}

static bool over_threads(struct rk_error *out, const struct rk_bench *bench,
			 const struct rk_launch *launch, const struct rk_kernel *kernel)
{
	uint64_t threads = (uint64_t)launch->block[0] * launch->block[1] * launch->block[2];
	uint32_t most = limit_of(bench, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
	uint32_t registers = limit_of(bench, CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK);

	if (threads > most)
		rk_error_set(out, "a block has %" PRIu64 " threads, and this device allows %u",
			     threads, most);
	else if (threads <= kernel->max_threads)
		return false;
	else if (threads * rk_round_up(kernel->registers, 8) > registers)
		rk_error_set(out,
			     "a block has %" PRIu64 " threads with %u registers each, and this "
			     "device has %u registers for a block",
			     threads, kernel->registers, registers);
	else
		rk_error_set(out,
			     "a block has %" PRIu64
			     " threads, and the kernel as built for this device takes at most %u",
			     threads, kernel->max_threads);
	return true;
}

static bool over_shared(struct rk_error *out, const struct rk_bench *bench,
			const struct rk_launch *launch, const struct rk_kernel *kernel)
{
	uint64_t needed = (uint64_t)launch->shared + kernel->static_shared;
	uint32_t usual = limit_of(bench, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK);

	if (needed > bench->device.shared_per_block)
		rk_error_set(out, "a block needs %s of shared memory, and this device allows %s",
			     rk_size_label(needed).text,
			     rk_size_label(bench->device.shared_per_block).text);
	else if (needed > usual && launch->shared > launch->shared_opt_in)
		rk_error_set(out,
			     "a block needs %s of shared memory, and a kernel gets %s unless it "
			     "opts in with cudaFuncSetAttribute",
			     rk_size_label(needed).text, rk_size_label(usual).text);
	else
		return false;
	return true;
}

void rk_find_limit(struct rk_error *out, const struct rk_bench *bench,
		   const struct rk_launch *launch, const struct rk_kernel *kernel)
{
	if (over_shape(out, bench, "grid", launch->grid, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X) ||
	    over_shape(out, bench, "block", launch->block, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X) ||
	    over_threads(out, bench, launch, kernel) || over_shared(out, bench, launch, kernel))
		return;
	if (launch->cluster[0] && bench->device.arch < 90)
		rk_error_set(
			out,
			"it uses clusters of blocks, which need sm_90, and this device is sm_%u",
			bench->device.arch);
}
