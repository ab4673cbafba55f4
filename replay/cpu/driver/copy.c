/* Copies. Each waits for the device as little as CUDA's rules allow. */
#include "cpu/driver/graph.h"
#include "cpu/driver/side.h"

struct copy {
	struct rk_work work;
	CUDA_MEMCPY3D params;
	struct rk_side to;
	struct rk_side from;
	bool staged; /* the source's rows follow, because the host may reuse its memory */
	uint8_t stage[];
};

#define PLACE(c, end)                                                      \
	((struct rk_place){(c)->end##MemoryType,                           \
			   (c)->end##Host,                                 \
			   (c)->end##Device,                               \
			   (c)->end##Array,                                \
			   {(c)->end##XInBytes, (c)->end##Y, (c)->end##Z}, \
			   (c)->end##Pitch,                                \
			   (c)->end##Height})

static struct rk_extent extent_of(const CUDA_MEMCPY3D *params)
{
	return (struct rk_extent){params->WidthInBytes, params->Height, params->Depth};
}

/* Rows count on through the layers. */
static uint64_t row_offset(const struct rk_side *side, struct rk_extent extent, uint64_t row)
{
	return row / extent.height * side->layer_pitch + row % extent.height * side->pitch;
}

static CUresult move_rows(struct rk_side target, struct rk_side source, struct rk_extent extent)
{
	for (uint64_t row = 0; row < extent.height * extent.depth; row++) {
		for (uint64_t done = 0, step; done < extent.width; done += step) {
			struct rk_span to =
				rk_side_piece(&target, row_offset(&target, extent, row) + done);
			struct rk_span from =
				rk_side_piece(&source, row_offset(&source, extent, row) + done);

			if (!(step = RK_MIN(extent.width - done, RK_MIN(to.size, from.size))))
				return rk_side_vanished();
			memmove(to.host, from.host, step);
		}
	}
	return CUDA_SUCCESS;
}

static struct rk_side stage_of(const struct copy *copy)
{
	struct rk_extent extent = extent_of(&copy->params);

	return (struct rk_side){(uintptr_t)copy->stage, extent.width, extent.width * extent.height,
				true};
}

static CUresult run_copy(struct rk_work *work)
{
	const struct copy *copy = (struct copy *)work;

	rk_cpu.work += rk_divide_up(rk_extent_size(extent_of(&copy->params)), BYTES_PER_NANOSECOND);
	return move_rows(copy->to, copy->staged ? stage_of(copy) : copy->from,
			 extent_of(&copy->params));
}

static CUresult new_copy(struct copy **out, const CUDA_MEMCPY3D *params, bool may_stage)
{
	struct rk_extent extent = extent_of(params);
	struct copy *copy;
	struct rk_side from;
	struct rk_side to;
	bool staged;

	if (rk_extent_is_empty(extent) || params->srcLOD || params->dstLOD ||
	    !rk_side_resolve(&to, PLACE(params, dst), extent) ||
	    !rk_side_resolve(&from, PLACE(params, src), extent))
		return CUDA_ERROR_INVALID_VALUE;
	staged = may_stage && from.is_pageable && !to.is_pageable;
	if (!(copy = rk_work_new(sizeof *copy + (staged ? rk_extent_size(extent) : 0), run_copy)))
		return CUDA_ERROR_OUT_OF_MEMORY;
	*copy = (struct copy){copy->work, *params, to, from, staged};
	copy->work.type = CU_GRAPH_NODE_TYPE_MEMCPY;
	if (staged)
		move_rows(stage_of(copy), from, extent);
	*out = copy;
	return CUDA_SUCCESS;
}

/* A node reads its source when it runs. */
CUresult rk_copy_new(struct rk_work **out, const CUDA_MEMCPY3D *params)
{
	return new_copy((struct copy **)out, params, false);
}

const CUDA_MEMCPY3D *rk_copy_params(const struct rk_work *work)
{
	return &((const struct copy *)work)->params;
}

static CUresult submit_copy(const CUDA_MEMCPY3D *params, CUstream handle, bool async)
{
	const struct rk_stream *stream;
	struct copy *copy;
	CUresult result;
	bool waits;

	ENTER(NEED_CONTEXT);
	if (!params || rk_extent_is_empty(extent_of(params)))
		return params ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
	if (!(stream = rk_stream_find(handle)))
		return CUDA_ERROR_INVALID_HANDLE;
	if (stream->capture && !async)
		return rk_spoil_capture(stream, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
	if ((result = new_copy(&copy, params, async && !stream->capture)))
		return result;
	waits = async ? copy->to.is_pageable
		      : rk_host_can_see(copy->to) || rk_host_can_see(copy->from);
	return waits ? rk_submit_and_wait(handle, &copy->work)
		     : rk_submit(handle, &copy->work, NULL);
}

static CUresult copy_places(struct rk_place to, struct rk_place from, struct rk_extent extent,
			    CUstream stream, bool async)
{
	CUDA_MEMCPY3D params = {
		.srcXInBytes = from.start.width,
		.srcY = from.start.height,
		.srcMemoryType = from.type,
		.srcHost = from.host,
		.srcDevice = from.device,
		.srcArray = from.array,
		.srcPitch = from.pitch,
		.dstXInBytes = to.start.width,
		.dstY = to.start.height,
		.dstMemoryType = to.type,
		.dstHost = (void *)to.host,
		.dstDevice = to.device,
		.dstArray = to.array,
		.dstPitch = to.pitch,
		.WidthInBytes = extent.width,
		.Height = extent.height,
		.Depth = extent.depth,
	};

	return submit_copy(&params, stream, async);
}

static CUresult copy_now(struct rk_place to, struct rk_place from, size_t size)
{
	return copy_places(to, from, (struct rk_extent){size, 1, 1}, NULL, false);
}

static CUresult copy_later(struct rk_place to, struct rk_place from, size_t size, CUstream stream)
{
	return copy_places(to, from, (struct rk_extent){size, 1, 1}, stream, true);
}

static struct rk_place anywhere(CUdeviceptr address)
{
	return (struct rk_place){CU_MEMORYTYPE_UNIFIED, .device = address};
}

static struct rk_place on_host(const void *host)
{
	return (struct rk_place){CU_MEMORYTYPE_HOST, host};
}

static struct rk_place on_device(CUdeviceptr address)
{
	return (struct rk_place){CU_MEMORYTYPE_DEVICE, .device = address};
}

static struct rk_place in_array(CUarray array, size_t offset)
{
	return (struct rk_place){CU_MEMORYTYPE_ARRAY, .array = array, .start.width = offset};
}

CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t size)
{
	return copy_now(anywhere(to), anywhere(from), size);
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream)
{
	return copy_later(anywhere(to), anywhere(from), size, stream);
}

CUresult cuMemcpyHtoD_v2(CUdeviceptr to, const void *from, size_t size)
{
	return copy_now(on_device(to), on_host(from), size);
}

CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void *from, size_t size, CUstream stream)
{
	return copy_later(on_device(to), on_host(from), size, stream);
}

CUresult cuMemcpyDtoH_v2(void *to, CUdeviceptr from, size_t size)
{
	return copy_now(on_host(to), on_device(from), size);
}

CUresult cuMemcpyDtoHAsync_v2(void *to, CUdeviceptr from, size_t size, CUstream stream)
{
	return copy_later(on_host(to), on_device(from), size, stream);
}

CUresult cuMemcpyDtoD_v2(CUdeviceptr to, CUdeviceptr from, size_t size)
{
	return copy_now(on_device(to), on_device(from), size);
}

CUresult cuMemcpyDtoDAsync_v2(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream)
{
	return copy_later(on_device(to), on_device(from), size, stream);
}

CUresult cuMemcpyHtoA_v2(CUarray to, size_t to_offset, const void *from, size_t size)
{
	return copy_now(in_array(to, to_offset), on_host(from), size);
}

CUresult cuMemcpyHtoAAsync_v2(CUarray to, size_t to_offset, const void *from, size_t size,
			      CUstream stream)
{
	return copy_later(in_array(to, to_offset), on_host(from), size, stream);
}

CUresult cuMemcpyAtoH_v2(void *to, CUarray from, size_t from_offset, size_t size)
{
	return copy_now(on_host(to), in_array(from, from_offset), size);
}

CUresult cuMemcpyAtoHAsync_v2(void *to, CUarray from, size_t from_offset, size_t size,
			      CUstream stream)
{
	return copy_later(on_host(to), in_array(from, from_offset), size, stream);
}

CUresult cuMemcpyDtoA_v2(CUarray to, size_t to_offset, CUdeviceptr from, size_t size)
{
	return copy_now(in_array(to, to_offset), on_device(from), size);
}

CUresult cuMemcpyAtoD_v2(CUdeviceptr to, CUarray from, size_t from_offset, size_t size)
{
	return copy_now(on_device(to), in_array(from, from_offset), size);
}

CUresult cuMemcpyAtoA_v2(CUarray to, size_t to_offset, CUarray from, size_t from_offset,
			 size_t size)
{
	return copy_now(in_array(to, to_offset), in_array(from, from_offset), size);
}

CUresult cuMemcpyPeer(CUdeviceptr to, CUcontext to_context, CUdeviceptr from,
		      CUcontext from_context, size_t size)
{
	return cuMemcpyDtoD_v2(to, from, size);
}

CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext to_context, CUdeviceptr from,
			   CUcontext from_context, size_t size, CUstream stream)
{
	return cuMemcpyDtoDAsync_v2(to, from, size, stream);
}

static CUresult copy_2d(const CUDA_MEMCPY2D *c, CUstream stream, bool async)
{
	if (!c)
		return CUDA_ERROR_INVALID_VALUE;
	return copy_places((struct rk_place){c->dstMemoryType,
					     c->dstHost,
					     c->dstDevice,
					     c->dstArray,
					     {c->dstXInBytes, c->dstY},
					     c->dstPitch},
			   (struct rk_place){c->srcMemoryType,
					     c->srcHost,
					     c->srcDevice,
					     c->srcArray,
					     {c->srcXInBytes, c->srcY},
					     c->srcPitch},
			   (struct rk_extent){c->WidthInBytes, c->Height, 1}, stream, async);
}

CUresult cuMemcpy2D_v2(const CUDA_MEMCPY2D *copy)
{
	return copy_2d(copy, NULL, false);
}

CUresult cuMemcpy2DUnaligned_v2(const CUDA_MEMCPY2D *copy)
{
	return copy_2d(copy, NULL, false);
}

CUresult cuMemcpy2DAsync_v2(const CUDA_MEMCPY2D *copy, CUstream stream)
{
	return copy_2d(copy, stream, true);
}

CUresult cuMemcpy3D_v2(const CUDA_MEMCPY3D *copy)
{
	return submit_copy(copy, NULL, false);
}

CUresult cuMemcpy3DAsync_v2(const CUDA_MEMCPY3D *copy, CUstream stream)
{
	return submit_copy(copy, stream, true);
}
