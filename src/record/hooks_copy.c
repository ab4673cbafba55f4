/* Hooks for the calls that copy or set memory. */
#include "record/hook.h"

#include "device/stream_calls.h"
#include "record/transfer.h"

/* A blocking call has no stream among its parameters. */
#define STREAM_ptds NULL
#define STREAM_ptsz stream

static void copy_linear(const char *name, CUstream stream, uint64_t to, uint64_t from,
			uint64_t size)
{
	rk_write_copy(name, stream, (struct rk_side){to}, (struct rk_side){from},
		      (struct rk_extent){size, 1, 1});
}

static struct rk_side side_at(CUmemorytype type, const void *host, CUdeviceptr device,
			      struct rk_extent start, uint64_t pitch, uint64_t height)
{
	uint64_t base = type == CU_MEMORYTYPE_HOST ? (uintptr_t)host : device;

	if (type == CU_MEMORYTYPE_ARRAY)
		return (struct rk_side){0};
	return (struct rk_side){base + (start.depth * height + start.height) * pitch + start.width,
				pitch, pitch * height};
}

/* `end` is src or dst. The structs for 3D copies differ only in members that we do not read. */
#define SIDE(c, end, z, height)                                         \
	side_at((c)->end##MemoryType, (c)->end##Host, (c)->end##Device, \
		(struct rk_extent){(c)->end##XInBytes, (c)->end##Y, z}, (c)->end##Pitch, height)

#define COPY(name, suffix, params, args)          \
	RK_AFTER_BOTH(name, suffix, params, args, \
		      copy_linear(#name, STREAM_##suffix, (uintptr_t)to, (uintptr_t)from, size))
#define COPY_2D(name, suffix, params, args)                                        \
	RK_AFTER_BOTH(name, suffix, params, args,                                  \
		      rk_write_copy(#name, STREAM_##suffix, SIDE(copy, dst, 0, 0), \
				    SIDE(copy, src, 0, 0),                         \
				    (struct rk_extent){copy->WidthInBytes, copy->Height, 1}))
#define COPY_3D(name, suffix, params, args)                                 \
	RK_AFTER_BOTH(                                                      \
		name, suffix, params, args,                                 \
		rk_write_copy(#name, STREAM_##suffix,                       \
			      SIDE(copy, dst, copy->dstZ, copy->dstHeight), \
			      SIDE(copy, src, copy->srcZ, copy->srcHeight), \
			      (struct rk_extent){copy->WidthInBytes, copy->Height, copy->Depth}))
#define COPY_BATCH(name, params, args)                   \
	RK_AFTER_BOTH(name, ptsz, params, args,          \
		      for (size_t i = 0; i < count; i++) \
			      copy_linear(#name, stream, to[i], from[i], sizes[i]))
/* It leaves an event, but with no sides. What it wrote is among the next step's inputs. */
#define OTHER_COPY(name, suffix, params, args) \
	RK_AFTER_BOTH(name, suffix, params, args, copy_linear(#name, STREAM_##suffix, 0, 0, 1))

#define MEMSET(name, suffix, params, args)                                               \
	RK_AFTER_BOTH(name, suffix, params, args,                                        \
		      rk_write_fill(#name, STREAM_##suffix, (struct rk_side){to}, value, \
				    (struct rk_extent){count * sizeof value, 1, 1}))
#define MEMSET_2D(name, suffix, params, args)                                                   \
	RK_AFTER_BOTH(name, suffix, params, args,                                               \
		      rk_write_fill(#name, STREAM_##suffix, (struct rk_side){to, pitch}, value, \
				    (struct rk_extent){count * sizeof value, height, 1}))
#define WRITE_VALUE(name, suffix, params, args)   \
	RK_AFTER_BOTH(name, suffix, params, args, \
		      write_value(#name, stream, address, value, sizeof value))

static void write_value(const char *name, CUstream stream, uint64_t to, uint64_t value, size_t size)
{
	rk_write_fill(name, stream, (struct rk_side){to}, value, (struct rk_extent){size, 1, 1});
}

/* Those that do not write may wait. */
static void batch_of_operations(const char *name, CUstream stream,
				const CUstreamBatchMemOpParams *list, unsigned count)
{
	for (const CUstreamBatchMemOpParams *each = list; each < list + count; each++) {
		if (each->operation == CU_STREAM_MEM_OP_WRITE_VALUE_32)
			write_value(name, stream, each->writeValue.address, each->writeValue.value,
				    sizeof(uint32_t));
		if (each->operation == CU_STREAM_MEM_OP_WRITE_VALUE_64)
			write_value(name, stream, each->writeValue.address,
				    each->writeValue.value64, sizeof(uint64_t));
	}
	rk_fence(stream, rk_hash_text(name), true);
}

#define OPERATIONS(name)                                                                           \
	RK_AFTER_BOTH(                                                                             \
		name, ptsz,                                                                        \
		(CUstream stream, unsigned count, CUstreamBatchMemOpParams *list, unsigned flags), \
		(stream, count, list, flags), batch_of_operations(#name, stream, list, count))

RK_COPY_CALLS(COPY)
RK_COPY_2D_CALLS(COPY_2D)
RK_MEMSET_CALLS(MEMSET)
RK_MEMSET_2D_CALLS(MEMSET_2D)
RK_VALUE_CALLS(WRITE_VALUE, cuStreamWriteValue32, cuuint32_t)
RK_VALUE_CALLS(WRITE_VALUE, cuStreamWriteValue64, cuuint64_t)
OPERATIONS(cuStreamBatchMemOp)
OPERATIONS(cuStreamBatchMemOp_v2)

/* clang-format off */
COPY(cuMemcpyWithAttributesAsync, ptsz,
     (CUdeviceptr to, CUdeviceptr from, size_t size, CUmemcpyAttributes *how, CUstream stream),
     (to, from, size, how, stream))

COPY_3D(cuMemcpy3D_v2, ptds, (const CUDA_MEMCPY3D *copy), (copy))
COPY_3D(cuMemcpy3DAsync_v2, ptsz, (const CUDA_MEMCPY3D *copy, CUstream stream), (copy, stream))
COPY_3D(cuMemcpy3DPeer, ptds, (const CUDA_MEMCPY3D_PEER *copy), (copy))
COPY_3D(cuMemcpy3DPeerAsync, ptsz, (const CUDA_MEMCPY3D_PEER *copy, CUstream stream), (copy, stream))

COPY_BATCH(cuMemcpyBatchAsync,
	   (CUdeviceptr *to, CUdeviceptr *from, size_t *sizes, size_t count, CUmemcpyAttributes *how,
	    size_t *starts, size_t ways, size_t *failed, CUstream stream),
	   (to, from, sizes, count, how, starts, ways, failed, stream))
COPY_BATCH(cuMemcpyBatchAsync_v2,
	   (CUdeviceptr *to, CUdeviceptr *from, size_t *sizes, size_t count, CUmemcpyAttributes *how,
	    size_t *starts, size_t ways, CUstream stream),
	   (to, from, sizes, count, how, starts, ways, stream))

OTHER_COPY(cuMemcpy3DBatchAsync, ptsz,
	   (size_t count, CUDA_MEMCPY3D_BATCH_OP *list, size_t *failed, unsigned long long flags,
	    CUstream stream),
	   (count, list, failed, flags, stream))
OTHER_COPY(cuMemcpy3DBatchAsync_v2, ptsz,
	   (size_t count, CUDA_MEMCPY3D_BATCH_OP *list, unsigned long long flags, CUstream stream),
	   (count, list, flags, stream))
OTHER_COPY(cuMemcpy3DWithAttributesAsync, ptsz,
	   (CUDA_MEMCPY3D_BATCH_OP *copy, unsigned long long flags, CUstream stream),
	   (copy, flags, stream))
OTHER_COPY(cuMemcpyAtoA_v2, ptds,
	   (CUarray to, size_t to_offset, CUarray from, size_t from_offset, size_t size),
	   (to, to_offset, from, from_offset, size))
OTHER_COPY(cuMemcpyAtoD_v2, ptds, (CUdeviceptr to, CUarray from, size_t offset, size_t size),
	   (to, from, offset, size))
OTHER_COPY(cuMemcpyDtoA_v2, ptds, (CUarray to, size_t offset, CUdeviceptr from, size_t size),
	   (to, offset, from, size))
OTHER_COPY(cuMemcpyHtoA_v2, ptds, (CUarray to, size_t offset, const void *from, size_t size),
	   (to, offset, from, size))
OTHER_COPY(cuMemcpyHtoAAsync_v2, ptsz,
	   (CUarray to, size_t offset, const void *from, size_t size, CUstream stream),
	   (to, offset, from, size, stream))
/* clang-format on */
