/* Copies and memsets. Each waits for the device as little as CUDA's rules allow. */
#include "cpu/driver/driver.h"

enum place {
	ANYWHERE, /* the address decides */
	ON_DEVICE,
	ON_HOST,
};

struct side {
	uint64_t address;
	uint64_t pitch;
	enum place place;
};

struct copy {
	struct rk_work work;
	struct side to;
	struct side from;
	uint64_t width;
	uint64_t height;
	bool staged; /* the source's rows follow, because the host may reuse its memory */
	uint8_t stage[];
};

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

/* Afterwards ON_HOST means memory that the driver does not know, and ON_DEVICE all that it does. */
static bool resolve(struct side *side, uint64_t width, uint64_t height)
{
	const struct rk_memory *memory = rk_memory_at(side->address);
	uint64_t extent;

	if (!side->address || (height > 1 && side->pitch < width) ||
	    __builtin_mul_overflow(side->pitch, height - 1, &extent) ||
	    __builtin_add_overflow(extent, width, &extent))
		return false;
	if (side->place == ON_HOST && memory && memory->kind < MEMORY_MANAGED)
		return false;
	if (!memory && side->place != ON_DEVICE) {
		side->place = ON_HOST;
		return true;
	}
	side->place = ON_DEVICE;
	return is_allocated(side->address, extent);
}

/* The host memory at this point of a side, and how much of it is in one piece. */
static struct rk_span piece(const struct side *side, uint64_t offset)
{
	uint64_t address = side->address + offset;
	struct rk_span span;

	if (side->place == ON_HOST)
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

static CUresult run_copy(struct rk_work *work)
{
	struct copy *copy = (struct copy *)work;

	if (copy->staged)
		copy->from = (struct side){(uintptr_t)copy->stage, copy->width, ON_HOST};
	for (uint64_t row = 0; row < copy->height; row++) {
		for (uint64_t done = 0, step; done < copy->width; done += step) {
			struct rk_span to = piece(&copy->to, row * copy->to.pitch + done);
			struct rk_span from = piece(&copy->from, row * copy->from.pitch + done);

			if (!(step = RK_MIN(copy->width - done, RK_MIN(to.size, from.size))))
				return vanished();
			memmove(to.host, from.host, step);
		}
	}
	return CUDA_SUCCESS;
}

static bool host_can_see(struct side side)
{
	return side.place == ON_HOST || rk_memory_at(side.address)->kind >= MEMORY_MANAGED;
}

static CUresult copy_rows(struct side to, struct side from, uint64_t width, uint64_t height,
			  CUstream stream, bool async)
{
	struct copy *copy;
	bool waits;
	bool staged;

	ENTER(NEED_CONTEXT);
	if (!width || !height)
		return CUDA_SUCCESS;
	if (!resolve(&to, width, height) || !resolve(&from, width, height))
		return CUDA_ERROR_INVALID_VALUE;
	waits = async ? to.place == ON_HOST : host_can_see(to) || host_can_see(from);
	staged = !waits && from.place == ON_HOST;
	if (!(copy = rk_work_new(sizeof *copy + (staged ? width * height : 0), run_copy)))
		return CUDA_ERROR_OUT_OF_MEMORY;
	*copy = (struct copy){copy->work, to, from, width, height, staged};
	for (uint64_t row = 0; staged && row < height; row++)
		memcpy(copy->stage + row * width, piece(&from, row * from.pitch).host, width);
	return waits ? rk_submit_and_wait(stream, &copy->work)
		     : rk_submit(stream, &copy->work, NULL);
}

static struct side on_host(const void *host)
{
	return (struct side){(uintptr_t)host, 0, ON_HOST};
}

static struct side on_device(CUdeviceptr address)
{
	return (struct side){address, 0, ON_DEVICE};
}

CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t size)
{
	return copy_rows((struct side){to}, (struct side){from}, size, 1, NULL, false);
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream)
{
	return copy_rows((struct side){to}, (struct side){from}, size, 1, stream, true);
}

CUresult cuMemcpyHtoD_v2(CUdeviceptr to, const void *from, size_t size)
{
	return copy_rows(on_device(to), on_host(from), size, 1, NULL, false);
}

CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void *from, size_t size, CUstream stream)
{
	return copy_rows(on_device(to), on_host(from), size, 1, stream, true);
}

CUresult cuMemcpyDtoH_v2(void *to, CUdeviceptr from, size_t size)
{
	return copy_rows(on_host(to), on_device(from), size, 1, NULL, false);
}

CUresult cuMemcpyDtoHAsync_v2(void *to, CUdeviceptr from, size_t size, CUstream stream)
{
	return copy_rows(on_host(to), on_device(from), size, 1, stream, true);
}

CUresult cuMemcpyDtoD_v2(CUdeviceptr to, CUdeviceptr from, size_t size)
{
	return copy_rows(on_device(to), on_device(from), size, 1, NULL, false);
}

CUresult cuMemcpyDtoDAsync_v2(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream)
{
	return copy_rows(on_device(to), on_device(from), size, 1, stream, true);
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

static struct side side_2d(CUmemorytype type, const void *host, CUdeviceptr device, size_t x,
			   size_t y, size_t pitch)
{
	struct side side = type == CU_MEMORYTYPE_HOST ? on_host(host) : on_device(device);

	if (type == CU_MEMORYTYPE_UNIFIED)
		side.place = ANYWHERE;
	side.address = type == CU_MEMORYTYPE_ARRAY ? 0 : side.address + y * pitch + x;
	side.pitch = pitch;
	return side;
}

static bool fits_pitch(size_t x, size_t width, size_t pitch)
{
	return rk_fits(x, width, pitch) && pitch <= INT32_MAX;
}

static CUresult copy_2d(const CUDA_MEMCPY2D *c, CUstream stream, bool async)
{
	if (!c || (c->Height > 1 && (!fits_pitch(c->srcXInBytes, c->WidthInBytes, c->srcPitch) ||
				     !fits_pitch(c->dstXInBytes, c->WidthInBytes, c->dstPitch))))
		return CUDA_ERROR_INVALID_VALUE;
	return copy_rows(side_2d(c->dstMemoryType, c->dstHost, c->dstDevice, c->dstXInBytes,
				 c->dstY, c->dstPitch),
			 side_2d(c->srcMemoryType, c->srcHost, c->srcDevice, c->srcXInBytes,
				 c->srcY, c->srcPitch),
			 c->WidthInBytes, c->Height, stream, async);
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

struct fill {
	struct rk_work work;
	struct side to;
	uint64_t width;
	uint64_t height;
	uint32_t value;
	unsigned unit;
};

static CUresult run_fill(struct rk_work *work)
{
	const struct fill *fill = (struct fill *)work;

	for (uint64_t row = 0; row < fill->height; row++) {
		for (uint64_t done = 0, step; done < fill->width; done += step) {
			struct rk_span to = piece(&fill->to, row * fill->to.pitch + done);

			if (!(step = RK_MIN(fill->width - done, to.size)))
				return vanished();
			if (fill->unit == 1)
				memset(to.host, (int)fill->value, step);
			else
				for (uint64_t i = 0; i < step; i++)
					to.host[i] =
						fill->value >> 8 * ((done + i) & (fill->unit - 1));
		}
	}
	return CUDA_SUCCESS;
}

static CUresult fill_rows(CUdeviceptr address, size_t pitch, uint32_t value, unsigned unit,
			  size_t count, size_t height, CUstream stream, bool async)
{
	struct side to = {address, pitch, ON_DEVICE};
	struct fill *fill;

	ENTER(NEED_CONTEXT);
	if (!count || !height)
		return CUDA_SUCCESS;
	if (address % unit || pitch % unit || count > SIZE_MAX / unit ||
	    !resolve(&to, count * unit, height))
		return CUDA_ERROR_INVALID_VALUE;
	if (!(fill = rk_work_new(sizeof *fill, run_fill)))
		return CUDA_ERROR_OUT_OF_MEMORY;
	*fill = (struct fill){fill->work, to, count * unit, height, value, unit};
	return !async && host_can_see(to) ? rk_submit_and_wait(stream, &fill->work)
					  : rk_submit(stream, &fill->work, NULL);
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
