/* Hooks for allocating and freeing. */
#include "record/hook.h"
#include "record/order.h"

/* CUDA counts allocating and freeing among the calls that may wait for the device. */
static void add(enum rk_buffer_kind kind, uint64_t address, uint64_t size)
{
	rk_add_allocation(kind, address, size, NULL, "");
	rk_order_barrier();
}

/* Programs free NULL only to start the runtime. */
static void release(uint64_t address)
{
	rk_remove_allocation(address);
	if (address)
		rk_order_barrier();
}

/* A graph's allocation has no memory yet. */
static void add_in_stream(uint64_t address, uint64_t size, CUstream stream)
{
	if (!rk_is_capturing(stream))
		rk_add_allocation(RK_BUFFER_DEVICE, address, size, NULL, "");
	rk_order_work(rk_plain_stream(stream));
}

/* Where kernels see this host memory. Mostly that is the same address. */
static uint64_t device_address_of(const void *host)
{
	CUdeviceptr address = (uintptr_t)host;

	rk_recorder.driver.cuPointerGetAttribute(&address, CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
						 address);
	return address;
}

static void add_host(const void *host, uint64_t size)
{
	add(RK_BUFFER_HOST, device_address_of(host), size);
}

/* A range is a buffer from the first grant on, until the device that holds it loses its access. */
static void set_access(uint64_t address, uint64_t size, const CUmemAccessDesc *access, size_t count)
{
	int holder = -1;

	rk_recorder.driver.cuPointerGetAttribute(&holder, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
						 address);
	for (size_t i = 0; i < count; i++)
		if (access[i].flags == CU_MEM_ACCESS_FLAGS_PROT_NONE &&
		    access[i].location.type == CU_MEM_LOCATION_TYPE_DEVICE &&
		    access[i].location.id == holder)
			rk_remove_mapping(address, size);
	for (size_t i = 0; i < count; i++)
		if (access[i].flags != CU_MEM_ACCESS_FLAGS_PROT_NONE)
			rk_add_mapping(address, size);
}

/* A program that sizes its work by this must not see our memory, which it can have. */
static void count_ours_as_free(size_t *free_bytes)
{
	if (free_bytes)
		*free_bytes += rk_stand_in_bytes();
}

/* For a call that needs memory, and is hooked only so that RK_FORWARD can make room. */
#define NEEDS_ROOM(name, params, args) \
	RK_HOOK_AS(name, false, params, args, result = RK_FORWARD(args))

/* For a call that frees memory, and first waits for the work that may use it. */
#define FREES(name, params, memory, statement)                                                 \
	RK_HOOK_AS(name, false, params, (memory), uint64_t called = rk_span_time(); statement; \
		   result = RK_FORWARD((memory));                                              \
		   if (rk_is_timing() && (memory)) rk_keep_wait(#name, called))

/* clang-format off */
RK_AFTER(cuMemAlloc_v2, (CUdeviceptr *address, size_t size), (address, size),
	 add(RK_BUFFER_DEVICE, *address, size))
RK_AFTER(cuMemAllocPitch_v2,
	 (CUdeviceptr *address, size_t *pitch, size_t width, size_t height, unsigned element_size),
	 (address, pitch, width, height, element_size),
	 add(RK_BUFFER_DEVICE, *address, *pitch * height))
RK_AFTER(cuMemAllocManaged, (CUdeviceptr *address, size_t size, unsigned flags),
	 (address, size, flags), add(RK_BUFFER_MANAGED, *address, size))
RK_AFTER_BOTH(cuMemAllocAsync, ptsz, (CUdeviceptr *address, size_t size, CUstream stream),
	      (address, size, stream), add_in_stream(*address, size, stream))
RK_AFTER_BOTH(cuMemAllocFromPoolAsync, ptsz,
	      (CUdeviceptr *address, size_t size, CUmemoryPool pool, CUstream stream),
	      (address, size, pool, stream), add_in_stream(*address, size, stream))
FREES(cuMemFree_v2, (CUdeviceptr address), address, release(address))
RK_HOOK_BOTH(cuMemFreeAsync, ptsz, (CUdeviceptr address, CUstream stream), (address, stream),
	     rk_remove_allocation(address); rk_order_work(rk_plain_stream(stream));
	     result = RK_FORWARD((address, stream)))
/* Only the last close unmaps it. */
RK_AFTER(cuIpcCloseMemHandle, (CUdeviceptr address), (address),
	 rk_prune_allocations(); rk_order_barrier())

RK_AFTER(cuMemAllocHost_v2, (void **host, size_t size), (host, size),
	 add_host(*host, size))
RK_AFTER(cuMemHostAlloc, (void **host, size_t size, unsigned flags), (host, size, flags),
	 add_host(*host, size))
RK_AFTER(cuMemHostRegister_v2, (void *host, size_t size, unsigned flags), (host, size, flags),
	 add_host(host, size))
FREES(cuMemFreeHost, (void *host), host, release(device_address_of(host)))
FREES(cuMemHostUnregister, (void *host), host, release(device_address_of(host)))

RK_AFTER(cuMemSetAccess,
	 (CUdeviceptr address, size_t size, const CUmemAccessDesc *access, size_t count),
	 (address, size, access, count), set_access(address, size, access, count))
RK_BEFORE(cuMemUnmap, (CUdeviceptr address, size_t size), (address, size),
	  rk_remove_mapping(address, size); rk_order_barrier())

RK_AFTER(cuMemGetInfo_v2, (size_t *free_bytes, size_t *total), (free_bytes, total),
	 count_ours_as_free(free_bytes))
NEEDS_ROOM(cuMemCreate,
	   (CUmemGenericAllocationHandle *handle, size_t size, const CUmemAllocationProp *kind,
	    unsigned long long flags),
	   (handle, size, kind, flags))
RK_AFTER(cuCtxSetLimit, (CUlimit limit, size_t value), (limit, value), rk_order_barrier())
NEEDS_ROOM(cuArrayCreate_v2, (CUarray *array, const CUDA_ARRAY_DESCRIPTOR *shape), (array, shape))
NEEDS_ROOM(cuArray3DCreate_v2, (CUarray *array, const CUDA_ARRAY3D_DESCRIPTOR *shape), (array, shape))
NEEDS_ROOM(cuMipmappedArrayCreate,
	   (CUmipmappedArray *whole, const CUDA_ARRAY3D_DESCRIPTOR *shape, unsigned levels),
	   (whole, shape, levels))

RK_AFTER(cuMipmappedArrayGetLevel, (CUarray *array, CUmipmappedArray whole, unsigned level),
	 (array, whole, level), rk_note_level(whole, *array))
RK_BEFORE(cuMipmappedArrayDestroy, (CUmipmappedArray whole), (whole),
	  rk_forget_levels(whole); rk_order_barrier())
FREES(cuArrayDestroy, (CUarray array), array, rk_forget_array(array); rk_order_barrier())
RK_AFTER(cuTexObjectCreate,
	 (CUtexObject *object, const CUDA_RESOURCE_DESC *resource, const CUDA_TEXTURE_DESC *texture,
	  const CUDA_RESOURCE_VIEW_DESC *view),
	 (object, resource, texture, view), rk_note_texture(*object, false, resource, view))
RK_AFTER(cuSurfObjectCreate, (CUsurfObject *object, const CUDA_RESOURCE_DESC *resource),
	 (object, resource), rk_note_texture(*object, true, resource, false))
RK_BEFORE(cuTexObjectDestroy, (CUtexObject object), (object), rk_forget_texture(object, false))
RK_BEFORE(cuSurfObjectDestroy, (CUsurfObject object), (object), rk_forget_texture(object, true))
/* clang-format on */
