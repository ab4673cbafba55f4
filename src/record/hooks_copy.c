/* Hooks for the calls that copy or set memory. */
#include "record/hook.h"

#include "device/stream_calls.h"
#include "record/order.h"
#include "record/transfer.h"

/* A blocking call has no stream among its parameters. */
#define STREAM_ptds NULL
#define STREAM_ptsz stream

static void copy_row(const char *name, CUstream stream, struct rk_side to, struct rk_side from,
		     uint64_t size)
{
	rk_write_copy(name, stream, to, from, (struct rk_extent){size, 1, 1});
}

static void other_copy(const char *name, CUstream stream)
{
	if (!rk_is_timing())
		copy_row(name, stream, (struct rk_side){0}, (struct rk_side){0}, 1);
}

#define IN_ROW(array, offset) rk_array_side(array, (struct rk_extent){offset})
#define AT(pointer) ((struct rk_side){(uintptr_t)(pointer)})

#define TRANSFER(name, suffix, params, args, statement)                                        \
	RK_HOOK_BOTH(                                                                          \
		name, suffix, params, args,                                                    \
		if (rk_is_timing()) RK_TIMED(rk_begin_transfer(&work, #name, STREAM_##suffix), \
					     args, statement);                                 \
		else if (!(result = RK_FORWARD(args))) { statement; })

#define COPY(name, suffix, params, args)     \
	TRANSFER(name, suffix, params, args, \
		 copy_row(#name, STREAM_##suffix, AT(to), AT(from), size))
#define COPY_2D(name, suffix, params, args)                                         \
	TRANSFER(name, suffix, params, args,                                        \
		 rk_write_copy(#name, STREAM_##suffix, RK_SIDE_IN(copy, dst, 0, 0), \
			       RK_SIDE_IN(copy, src, 0, 0),                         \
			       (struct rk_extent){copy->WidthInBytes, copy->Height, 1}))
#define COPY_3D(name, suffix, params, args) \
	TRANSFER(name, suffix, params, args, RK_WRITE_COPY_3D(#name, STREAM_##suffix, copy))
#define COPY_BATCH(name, params, args)              \
	TRANSFER(name, ptsz, params, args,          \
		 for (size_t i = 0; i < count; i++) \
			 copy_row(#name, stream, AT(to[i]), AT(from[i]), sizes[i]))
/* It leaves an event, but with no sides. What it wrote is among the next step's inputs. */
#define OTHER_COPY(name, suffix, params, args) \
	TRANSFER(name, suffix, params, args, other_copy(#name, STREAM_##suffix))
#define ARRAY_COPY(name, suffix, params, args, to, from) \
	TRANSFER(name, suffix, params, args, copy_row(#name, STREAM_##suffix, to, from, size))

#define MEMSET(name, suffix, params, args)                                          \
	TRANSFER(name, suffix, params, args,                                        \
		 rk_write_fill(#name, STREAM_##suffix, (struct rk_side){to}, value, \
			       (struct rk_extent){count * sizeof value, 1, 1}))
#define MEMSET_2D(name, suffix, params, args)                                              \
	TRANSFER(name, suffix, params, args,                                               \
		 rk_write_fill(#name, STREAM_##suffix, (struct rk_side){to, pitch}, value, \
			       (struct rk_extent){count * sizeof value, height, 1}))
#define WRITE_VALUE(name, suffix, params, args)   \
	RK_AFTER_BOTH(name, suffix, params, args, \
		      write_value(#name, stream, address, value, sizeof value))

static void write_value(const char *name, CUstream stream, uint64_t to, uint64_t value, size_t size)
{
	rk_write_fill(name, stream, (struct rk_side){to}, value, (struct rk_extent){size, 1, 1});
	rk_order_signal(rk_plain_stream(stream));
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
		if (each->operation == CU_STREAM_MEM_OP_WAIT_VALUE_32 ||
		    each->operation == CU_STREAM_MEM_OP_WAIT_VALUE_64)
			rk_order_holdup(rk_plain_stream(stream));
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

ARRAY_COPY(cuMemcpyAtoA_v2, ptds,
	   (CUarray to, size_t to_offset, CUarray from, size_t from_offset, size_t size),
	   (to, to_offset, from, from_offset, size), IN_ROW(to, to_offset), IN_ROW(from, from_offset))
ARRAY_COPY(cuMemcpyAtoD_v2, ptds, (CUdeviceptr to, CUarray from, size_t offset, size_t size),
	   (to, from, offset, size), AT(to), IN_ROW(from, offset))
ARRAY_COPY(cuMemcpyDtoA_v2, ptds, (CUarray to, size_t offset, CUdeviceptr from, size_t size),
	   (to, offset, from, size), IN_ROW(to, offset), AT(from))
ARRAY_COPY(cuMemcpyHtoA_v2, ptds, (CUarray to, size_t offset, const void *from, size_t size),
	   (to, offset, from, size), IN_ROW(to, offset), AT(from))
ARRAY_COPY(cuMemcpyHtoAAsync_v2, ptsz,
	   (CUarray to, size_t offset, const void *from, size_t size, CUstream stream),
	   (to, offset, from, size, stream), IN_ROW(to, offset), AT(from))
ARRAY_COPY(cuMemcpyAtoH_v2, ptds, (void *to, CUarray from, size_t offset, size_t size),
	   (to, from, offset, size), AT(to), IN_ROW(from, offset))
ARRAY_COPY(cuMemcpyAtoHAsync_v2, ptsz,
	   (void *to, CUarray from, size_t offset, size_t size, CUstream stream),
	   (to, from, offset, size, stream), AT(to), IN_ROW(from, offset))
/* clang-format on */
