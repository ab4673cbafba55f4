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

/* Only now may the range be read. */
static void set_access(uint64_t address, uint64_t size, const CUmemAccessDesc *access, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (access[i].flags != CU_MEM_ACCESS_FLAGS_PROT_NONE) {
			rk_add_mapping(address, size);
			return;
		}
	}
	rk_remove_mapping(address, size);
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
RK_BEFORE(cuIpcCloseMemHandle, (CUdeviceptr address), (address), rk_remove_allocation(address))

RK_AFTER(cuMemAllocHost_v2, (void **host, size_t size), (host, size),
	 add(RK_BUFFER_HOST, (uintptr_t)*host, size))
RK_AFTER(cuMemHostAlloc, (void **host, size_t size, unsigned flags), (host, size, flags),
	 add(RK_BUFFER_HOST, (uintptr_t)*host, size))
RK_AFTER(cuMemHostRegister_v2, (void *host, size_t size, unsigned flags), (host, size, flags),
	 add(RK_BUFFER_HOST, (uintptr_t)host, size))
RK_BEFORE(cuMemFreeHost, (void *host), (host), rk_remove_allocation((uintptr_t)host))
RK_BEFORE(cuMemHostUnregister, (void *host), (host), rk_remove_allocation((uintptr_t)host))

RK_AFTER(cuMemSetAccess,
	 (CUdeviceptr address, size_t size, const CUmemAccessDesc *access, size_t count),
	 (address, size, access, count), set_access(address, size, access, count))
RK_BEFORE(cuMemUnmap, (CUdeviceptr address, size_t size), (address, size),
	  rk_remove_mapping(address, size))
/* clang-format on */
