/* Copies and memsets. Each waits for the device as little as CUDA's rules allow. */
#include "cpu/driver/graph.h"

/* How fast they are under timer=instructions. */
#define BYTES_PER_NANOSECOND 128

/* One end of a transfer. */
struct side {
	uint64_t address;
	uint64_t pitch;
	uint64_t layer_pitch;
	bool is_pageable; /* host memory that the driver does not know */
};

struct copy {
	struct rk_work work;
	CUDA_MEMCPY3D params;
	struct side to;
	struct side from;
	bool staged; /* the source's rows follow, because the host may reuse its memory */
	uint8_t stage[];
};

/* One end, as a CUDA_MEMCPY3D gives it. */
struct place {
	CUmemorytype type;
	const void *host;
	CUdeviceptr device;
	CUarray array;
	struct rk_extent start;
	uint64_t pitch;
	uint64_t height;
};

#define PLACE(c, end)                                                   \
	((struct place){(c)->end##MemoryType,                           \
			(c)->end##Host,                                 \
			(c)->end##Device,                               \
			(c)->end##Array,                                \
			{(c)->end##XInBytes, (c)->end##Y, (c)->end##Z}, \
			(c)->end##Pitch,                                \
			(c)->end##Height})

static bool is_allocated(uint64_t address, uint64_t size)
{
	while (size) {
		const struct rk_memory *memory = rk_memory_at(address);
		uint64_t step;

		if (!memory || !memory->access)
			return false;
		step = RK_MIN(size, memory->span.start + memory->span.size - address);
		if (step < size && memory->kind != MEMORY_MAPPED)
			return false;
		address += step;
		size -= step;
	}
	return true;
}

static bool aim_at_array(struct place *place, struct rk_extent extent)
{
	const struct rk_array *array = rk_object_find(place->array, KIND_ARRAY);
	struct rk_extent whole;
	unsigned texel;

	if (!array)
		return false;
	whole = rk_array_extent(&array->shape);
	texel = rk_texel_size(array->shape.Format, array->shape.NumChannels);
	place->device = array->address;
	place->pitch = whole.width;
	place->height = whole.height;
	return texel && place->start.width % texel == 0 && extent.width % texel == 0 &&
	       rk_fits(place->start.width, extent.width, whole.width) &&
	       rk_fits(place->start.height, extent.height, whole.height) &&
	       rk_fits(place->start.depth, extent.depth, whole.depth);
}

static bool fits_pitches(const struct place *place, struct rk_extent extent)
{
	if (extent.height == 1 && extent.depth == 1)
		return true;
	return rk_fits(place->start.width, extent.width, place->pitch) &&
	       place->pitch <= INT32_MAX && extent.height <= INT32_MAX &&
	       extent.depth <= INT32_MAX &&
	       (extent.depth == 1 || (rk_fits(place->start.height, extent.height, place->height) &&
				      place->height <= INT32_MAX));
}

static bool resolve(struct side *side, struct place place, struct rk_extent extent)
{
	const struct rk_memory *memory;
	uint64_t base;
	uint64_t reach;

	if (!place.type || place.type > CU_MEMORYTYPE_UNIFIED ||
	    (place.type == CU_MEMORYTYPE_ARRAY && !aim_at_array(&place, extent)) ||
	    !fits_pitches(&place, extent))
		return false;
	base = place.type == CU_MEMORYTYPE_HOST ? (uintptr_t)place.host : place.device;
	*side = (struct side){base, place.pitch, place.pitch * place.height};
	side->address += place.start.depth * side->layer_pitch + place.start.height * side->pitch +
			 place.start.width;
	if (!base || __builtin_mul_overflow(side->layer_pitch, extent.depth - 1, &reach) ||
	    __builtin_add_overflow(reach, side->pitch * (extent.height - 1) + extent.width, &reach))
		return false;
	memory = rk_memory_at(side->address);
	if (place.type == CU_MEMORYTYPE_HOST && memory && memory->kind < MEMORY_MANAGED)
		return false;
	side->is_pageable = !memory && place.type != CU_MEMORYTYPE_DEVICE;
	return side->is_pageable || is_allocated(side->address, reach);
}

/* The host memory at this point of a side, and how much of it is in one piece. */
static struct rk_span piece(const struct side *side, uint64_t offset)
{
	uint64_t address = side->address + offset;
	struct rk_span span;

	if (side->is_pageable)
		return (struct rk_span){address, UINT64_MAX, (uint8_t *)(uintptr_t)address};
	span = rk_memory_span(address);
	if (!span.size)
		return span;
	return (struct rk_span){address, span.start + span.size - address,
				span.host + (address - span.start)};
}

static CUresult vanished(void)
{
	return rk_explain(CUDA_ERROR_ILLEGAL_ADDRESS,
			  "memory was freed before its copy or memset ran");
}

static struct rk_extent extent_of(const CUDA_MEMCPY3D *params)
{
	return (struct rk_extent){params->WidthInBytes, params->Height, params->Depth};
}

/* Rows count on through the layers. */
static uint64_t row_offset(const struct side *side, struct rk_extent extent, uint64_t row)
{
	return row / extent.height * side->layer_pitch + row % extent.height * side->pitch;
}

static CUresult move_rows(struct side target, struct side source, struct rk_extent extent)
{
	for (uint64_t row = 0; row < extent.height * extent.depth; row++) {
		for (uint64_t done = 0, step; done < extent.width; done += step) {
			struct rk_span to = piece(&target, row_offset(&target, extent, row) + done);
			struct rk_span from =
				piece(&source, row_offset(&source, extent, row) + done);

			if (!(step = RK_MIN(extent.width - done, RK_MIN(to.size, from.size))))
				return vanished();
			memmove(to.host, from.host, step);
		}
	}
	return CUDA_SUCCESS;
}

static struct side stage_of(const struct copy *copy)
{
	struct rk_extent extent = extent_of(&copy->params);

	return (struct side){(uintptr_t)copy->stage, extent.width, extent.width * extent.height,
			     true};
}

static CUresult run_copy(struct rk_work *work)
{
	const struct copy *copy = (struct copy *)work;

	rk_cpu.work += rk_divide_up(rk_extent_size(extent_of(&copy->params)), BYTES_PER_NANOSECOND);
	return move_rows(copy->to, copy->staged ? stage_of(copy) : copy->from,
			 extent_of(&copy->params));
}

static bool is_empty(struct rk_extent extent)
{
	return !extent.width || !extent.height || !extent.depth;
}

static CUresult new_copy(struct copy **out, const CUDA_MEMCPY3D *params, bool may_stage)
{
	struct rk_extent extent = extent_of(params);
	struct copy *copy;
	struct side from;
	struct side to;
	bool staged;

	if (is_empty(extent) || params->srcLOD || params->dstLOD ||
	    !resolve(&to, PLACE(params, dst), extent) ||
	    !resolve(&from, PLACE(params, src), extent))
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

static bool host_can_see(struct side side)
{
	return side.is_pageable || rk_memory_at(side.address)->kind >= MEMORY_MANAGED;
}

static CUresult submit_copy(const CUDA_MEMCPY3D *params, CUstream handle, bool async)
{
	const struct rk_stream *stream;
	struct copy *copy;
	CUresult result;
	bool waits;

	ENTER(NEED_CONTEXT);
	if (!params || is_empty(extent_of(params)))
		return params ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
	if (!(stream = rk_stream_find(handle)))
		return CUDA_ERROR_INVALID_HANDLE;
	if (stream->capture && !async)
		return rk_spoil_capture(stream, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
	if ((result = new_copy(&copy, params, async && !stream->capture)))
		return result;
	waits = async ? copy->to.is_pageable : host_can_see(copy->to) || host_can_see(copy->from);
	return waits ? rk_submit_and_wait(handle, &copy->work)
		     : rk_submit(handle, &copy->work, NULL);
}

static CUresult copy_places(struct place to, struct place from, struct rk_extent extent,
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

static CUresult copy_now(struct place to, struct place from, size_t size)
{
	return copy_places(to, from, (struct rk_extent){size, 1, 1}, NULL, false);
}

static CUresult copy_later(struct place to, struct place from, size_t size, CUstream stream)
{
	return copy_places(to, from, (struct rk_extent){size, 1, 1}, stream, true);
}

static struct place anywhere(CUdeviceptr address)
{
	return (struct place){CU_MEMORYTYPE_UNIFIED, .device = address};
}

static struct place on_host(const void *host)
{
	return (struct place){CU_MEMORYTYPE_HOST, host};
}

static struct place on_device(CUdeviceptr address)
{
	return (struct place){CU_MEMORYTYPE_DEVICE, .device = address};
}

static struct place in_array(CUarray array, size_t offset)
{
	return (struct place){CU_MEMORYTYPE_ARRAY, .array = array, .start.width = offset};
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
	return copy_places((struct place){c->dstMemoryType,
					  c->dstHost,
					  c->dstDevice,
					  c->dstArray,
					  {c->dstXInBytes, c->dstY},
					  c->dstPitch},
			   (struct place){c->srcMemoryType,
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

struct fill {
	struct rk_work work;
	CUDA_MEMSET_NODE_PARAMS params;
	struct side to;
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
			struct rk_span to = piece(&fill->to, row * fill->to.pitch + done);

			if (!(step = RK_MIN(width - done, to.size)))
				return vanished();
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
	struct place place = {CU_MEMORYTYPE_DEVICE, .device = params->dst, .pitch = params->pitch};
	unsigned unit = params->elementSize;
	struct rk_extent extent = {params->width * unit, params->height, 1};
	struct fill *fill;
	struct side to;

	if ((unit != 1 && unit != 2 && unit != 4) || params->dst % unit ||
	    (params->height > 1 && params->pitch % unit) || params->width > SIZE_MAX / unit ||
	    is_empty(extent) || !resolve(&to, place, extent))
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
	return !async && host_can_see(((struct fill *)work)->to) ? rk_submit_and_wait(stream, work)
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
