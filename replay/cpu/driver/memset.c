/* Memsets. Each waits for the device as little as CUDA's rules allow. */
#include "cpu/driver/graph.h"
#include "cpu/driver/side.h"

struct fill {
	struct rk_work work;
	CUDA_MEMSET_NODE_PARAMS params;
	struct rk_side to;
};

static CUresult run_fill(struct rk_work *work)
{
	const struct fill *fill = (struct fill *)work;
	unsigned unit = fill->params.elementSize;
	uint64_t width = fill->params.width * unit;
	uint32_t value = fill->params.value;

	rk_cpu.work += rk_divide_up(width * fill->params.height, BYTES_PER_NANOSECOND);
	for (uint64_t row = 0; row < fill->params.height; row++) {
		for (uint64_t done = 0, step; done < width; done += step) {
			struct rk_span to = rk_side_piece(&fill->to, row * fill->to.pitch + done);

			if (!(step = RK_MIN(width - done, to.size)))
				return rk_side_vanished();
			if (unit == 1)
				memset(to.host, (int)value, step);
			else
				for (uint64_t i = 0; i < step; i++)
					to.host[i] = value >> 8 * ((done + i) & (unit - 1));
		}
	}
	return CUDA_SUCCESS;
}

CUresult rk_fill_new(struct rk_work **out, const CUDA_MEMSET_NODE_PARAMS *params)
{
	struct rk_place place = {CU_MEMORYTYPE_DEVICE, .device = params->dst,
				 .pitch = params->pitch};
	unsigned unit = params->elementSize;
	struct rk_extent extent = {params->width * unit, params->height, 1};
	struct fill *fill;
	struct rk_side to;

	if ((unit != 1 && unit != 2 && unit != 4) || params->dst % unit ||
	    (params->height > 1 && params->pitch % unit) || params->width > SIZE_MAX / unit ||
	    rk_extent_is_empty(extent) || !rk_side_resolve(&to, place, extent))
		return CUDA_ERROR_INVALID_VALUE;
	if (!(fill = rk_work_new(sizeof *fill, run_fill)))
		return CUDA_ERROR_OUT_OF_MEMORY;
	*fill = (struct fill){fill->work, *params, to};
	fill->work.type = CU_GRAPH_NODE_TYPE_MEMSET;
	*out = &fill->work;
	return CUDA_SUCCESS;
}

const CUDA_MEMSET_NODE_PARAMS *rk_fill_params(const struct rk_work *work)
{
	return &((const struct fill *)work)->params;
}

static CUresult fill_rows(CUdeviceptr address, size_t pitch, uint32_t value, unsigned unit,
			  size_t count, size_t height, CUstream stream, bool async)
{
	CUDA_MEMSET_NODE_PARAMS params = {address, pitch, value, unit, count, height};
	struct rk_work *work;
	CUresult result;

	ENTER(NEED_CONTEXT);
	if (!count || !height)
		return CUDA_SUCCESS;
	if ((result = rk_fill_new(&work, &params)))
		return result;
	return !async && rk_host_can_see(((struct fill *)work)->to)
		       ? rk_submit_and_wait(stream, work)
		       : rk_submit(stream, work, NULL);
}

#define MEMSETS(bits, Value)                                                                       \
	CUresult cuMemsetD##bits##_v2(CUdeviceptr to, Value value, size_t count)                   \
	{                                                                                          \
		return fill_rows(to, 0, value, sizeof value, count, 1, NULL, false);               \
	}                                                                                          \
	CUresult cuMemsetD##bits##Async(CUdeviceptr to, Value value, size_t count,                 \
					CUstream stream)                                           \
	{                                                                                          \
		return fill_rows(to, 0, value, sizeof value, count, 1, stream, true);              \
	}                                                                                          \
	CUresult cuMemsetD2D##bits##_v2(CUdeviceptr to, size_t pitch, Value value, size_t count,   \
					size_t height)                                             \
	{                                                                                          \
		return fill_rows(to, pitch, value, sizeof value, count, height, NULL, false);      \
	}                                                                                          \
	CUresult cuMemsetD2D##bits##Async(CUdeviceptr to, size_t pitch, Value value, size_t count, \
					  size_t height, CUstream stream)                          \
	{                                                                                          \
		return fill_rows(to, pitch, value, sizeof value, count, height, stream, true);     \
	}

MEMSETS(8, unsigned char)
MEMSETS(16, unsigned short)
MEMSETS(32, unsigned)
