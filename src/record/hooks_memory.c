/* Hooks for allocating and freeing. */
#include "record/hook.h"

static void add(enum rk_buffer_kind kind, uint64_t address, uint64_t size)
{
	rk_add_allocation(kind, address, size, NULL, "");
}

/* A graph's allocation has no memory yet. */
static void add_in_stream(uint64_t address, uint64_t size, CUstream stream)
{
	if (!rk_is_capturing(stream))
		add(RK_BUFFER_DEVICE, address, size);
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
RK_BEFORE(cuMemFree_v2, (CUdeviceptr address), (address), rk_remove_allocation(address))
RK_HOOK_BOTH(cuMemFreeAsync, ptsz, (CUdeviceptr address, CUstream stream), (address, stream),
	     rk_remove_allocation(address); result = RK_FORWARD((address, stream)))
/* Only the last close unmaps it. */
RK_AFTER(cuIpcCloseMemHandle, (CUdeviceptr address), (address), rk_prune_allocations())

RK_AFTER(cuMemAllocHost_v2, (void **host, size_t size), (host, size),
	 add_host(*host, size))
RK_AFTER(cuMemHostAlloc, (void **host, size_t size, unsigned flags), (host, size, flags),
	 add_host(*host, size))
RK_AFTER(cuMemHostRegister_v2, (void *host, size_t size, unsigned flags), (host, size, flags),
	 add_host(host, size))
RK_BEFORE(cuMemFreeHost, (void *host), (host), rk_remove_allocation(device_address_of(host)))
RK_BEFORE(cuMemHostUnregister, (void *host), (host), rk_remove_allocation(device_address_of(host)))

RK_AFTER(cuMemSetAccess,
	 (CUdeviceptr address, size_t size, const CUmemAccessDesc *access, size_t count),
	 (address, size, access, count), set_access(address, size, access, count))
RK_BEFORE(cuMemUnmap, (CUdeviceptr address, size_t size), (address, size),
	  rk_remove_mapping(address, size))

RK_BEFORE(cuArrayDestroy, (CUarray array), (array), rk_forget_array(array))
RK_AFTER(cuTexObjectCreate,
	 (CUtexObject *object, const CUDA_RESOURCE_DESC *resource, const CUDA_TEXTURE_DESC *texture,
	  const CUDA_RESOURCE_VIEW_DESC *view),
	 (object, resource, texture, view), rk_note_texture(*object, false, view))
RK_AFTER(cuSurfObjectCreate, (CUsurfObject *object, const CUDA_RESOURCE_DESC *resource),
	 (object, resource), rk_note_texture(*object, true, false))
RK_BEFORE(cuTexObjectDestroy, (CUtexObject object), (object), rk_forget_texture(object, false))
RK_BEFORE(cuSurfObjectDestroy, (CUsurfObject object), (object), rk_forget_texture(object, true))
/* clang-format on */
