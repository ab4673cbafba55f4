/*
 * Allocations. Device addresses are numbers that map to nothing in the host, so a host that
 * dereferences one crashes, as it does with a GPU. Managed and pinned memory has one address.
 */
#include "cpu/driver/driver.h"

#include <sys/mman.h>

/* Their upper halves are no round numbers, so that pairs of integers do not look like pointers. */
#define GLOBALS_BASE ((uint64_t)0x4a9d << 32)
#define HEAP_BASE ((uint64_t)0x4b5d << 32)
/* For a driver that does not grant addresses, which must then not give them by chance. */
#define OTHER_HEAP_BASE ((uint64_t)0x4d6b << 32)
#define ALIGNMENT 512
/* Unused addresses after each allocation, so that an overrun does not land in the next. */
#define GUARD_BYTES 4096
/* Beyond this, fresh memory is zero, so that a huge allocation costs only what is used of it. */
#define MAX_GARBAGE (256 * RK_MIB)
#define LARGE_PAGE (2 * RK_MIB)

static struct rk_ranges allocations;
static uint64_t next_global = GLOBALS_BASE;
static uint64_t next_in_heap;
static uint64_t used_bytes;

static uint64_t total_bytes(void)
{
	return rk_cpu.spec.profile->memory_gib * RK_GIB;
}

uint8_t *rk_backing_new(uint64_t size, bool on_card)
{
	void *host;

	if (on_card && size > total_bytes() - used_bytes)
		return NULL;
	host = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE,
		    -1, 0);
	if (host == MAP_FAILED)
		return NULL;
	used_bytes += on_card ? size : 0;
	return host;
}

void rk_backing_free(uint8_t *host, uint64_t size, bool on_card)
{
	munmap(host, size);
	used_bytes -= on_card ? size : 0;
}

void rk_write_garbage(struct rk_span span)
{
	uint64_t size = RK_MIN(span.size, MAX_GARBAGE);

	if (rk_cpu.spec.switches.fill == 0)
		return;
	/* All of it is about to be touched, so large pages cost nothing, and speed kernels up. */
	if (size >= LARGE_PAGE)
		madvise(span.host, size, MADV_HUGEPAGE);
	rk_fill_fresh(span.host, size, span.start, &rk_cpu.spec.switches);
}

static uint64_t footprint(uint64_t size)
{
	return rk_round_up(size, ALIGNMENT) + GUARD_BYTES;
}

static uint64_t take_addresses(uint64_t *next, uint64_t size)
{
	const struct rk_switches *switches = &rk_cpu.spec.switches;

	if (!*next)
		*next = switches->vmm && switches->address_hints && rk_has_call("cuMemMap")
				? HEAP_BASE
				: OTHER_HEAP_BASE;
	for (uint64_t end; (end = rk_reserved_until(*next, footprint(size)));)
		*next = footprint(end);
	*next += footprint(size);
	return *next - footprint(size);
}

void rk_memory_forget(struct rk_memory *memory)
{
	if (rk_memory_at(memory->span.start) == memory)
		rk_ranges_remove(&allocations, memory->span.start);
}

/* Like NVIDIA's, this driver soon hands out a freed address again. */
static void release(struct rk_object *object)
{
	struct rk_memory *memory = (struct rk_memory *)object;

	rk_memory_forget(memory);
	if (memory->span.start + footprint(memory->span.size) == next_in_heap)
		next_in_heap = memory->span.start;
	if (memory->pool)
		rk_pool_give_back(memory->pool, memory->span.size);
	if (memory->kind != MEMORY_REGISTERED && memory->span.host)
		rk_backing_free(memory->span.host, memory->span.size,
				memory->kind < MEMORY_MANAGED);
}

static struct rk_memory *add(enum rk_memory_kind kind, struct rk_span span, struct rk_object *owner,
			     void (*on_release)(struct rk_object *object))
{
	struct rk_memory *memory = rk_object_new(sizeof *memory, KIND_MEMORY, owner, NULL);

	if (!memory ||
	    !rk_ranges_add(&allocations, (struct rk_range){span.start, span.size, memory})) {
		rk_object_destroy((struct rk_object *)memory);
		return NULL;
	}
	memory->object.release = on_release;
	memory->kind = kind;
	memory->span = span;
	memory->access = kind == MEMORY_MAPPED ? 0 : ~0U;
	return memory;
}

struct rk_memory *rk_memory_adopt(enum rk_memory_kind kind, struct rk_span span,
				  void (*on_release)(struct rk_object *object))
{
	return add(kind, span, NULL, on_release);
}

struct rk_memory *rk_memory_new(enum rk_memory_kind kind, uint64_t size, struct rk_object *owner,
				CUdevice device)
{
	struct rk_span span = {.size = size, .host = rk_backing_new(size, kind < MEMORY_MANAGED)};
	struct rk_memory *memory;

	if (!span.host)
		return NULL;
	if (kind == MEMORY_DEVICE || kind == MEMORY_GLOBAL)
		span.start =
			take_addresses(kind == MEMORY_DEVICE ? &next_in_heap : &next_global, size);
	else
		span.start = (uintptr_t)span.host;
	if (!(memory = add(kind, span, owner, release))) {
		rk_backing_free(span.host, size, kind < MEMORY_MANAGED);
		return NULL;
	}
	memory->device = device;
	memory->untouched = kind == MEMORY_DEVICE;
	return memory;
}

struct rk_memory *rk_memory_reserve(uint64_t size, struct rk_object *owner, CUdevice device)
{
	struct rk_span span = {.size = size};
	struct rk_memory *memory;

	if (size > total_bytes())
		return NULL;
	span.start = take_addresses(&next_in_heap, size);
	if ((memory = add(MEMORY_DEVICE, span, owner, release)))
		memory->device = device;
	return memory;
}

struct rk_memory *rk_memory_at(uint64_t address)
{
	return rk_ranges_owner(&allocations, address);
}

bool rk_memory_overlaps(uint64_t address, uint64_t size)
{
	return rk_ranges_overlap(&allocations, address, size);
}

bool rk_can_reach(const struct rk_context *context, const struct rk_memory *memory)
{
	if (memory->kind == MEMORY_MAPPED)
		return memory->access >> context->device & 1;
	if (memory->pool || memory->loan)
		return memory->device == context->device ||
		       (memory->pool ? memory->pool->peers : memory->peers) >> context->device & 1;
	return memory->kind >= MEMORY_MANAGED || memory->device == context->device ||
	       context->peers >> memory->device & 1;
}

struct rk_span rk_memory_span(uint64_t address)
{
	struct rk_memory *memory = rk_memory_at(address);

	if (!memory || !memory->access || !memory->span.host)
		return (struct rk_span){0};
	if (memory->untouched)
		rk_write_garbage(memory->span);
	memory->untouched = false;
	return memory->span;
}

static CUresult allocate(CUdeviceptr *address, size_t size, enum rk_memory_kind kind)
{
	struct rk_memory *memory;
	CUresult result;

	ENTER(NEED_CONTEXT);
	if ((result = rk_check_unsafe_call()))
		return result;
	if (!address || !size)
		return CUDA_ERROR_INVALID_VALUE;
	if (!(memory = rk_memory_new(kind, size, rk_current_owner(), rk_current_context()->device)))
		return CUDA_ERROR_OUT_OF_MEMORY;
	/* The host can read these at once. Their garbage must not depend on where they lie. */
	if (kind != MEMORY_DEVICE)
		rk_write_garbage((struct rk_span){0, size, memory->span.host});
	*address = memory->span.start;
	return CUDA_SUCCESS;
}

CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t size)
{
	return allocate(address, size, MEMORY_DEVICE);
}

CUresult cuMemAllocPitch_v2(CUdeviceptr *address, size_t *pitch, size_t width, size_t height,
			    unsigned element_size)
{
	size_t size;

	if (!pitch || (element_size != 4 && element_size != 8 && element_size != 16) ||
	    __builtin_mul_overflow(rk_round_up(width, ALIGNMENT), height, &size))
		return CUDA_ERROR_INVALID_VALUE;
	*pitch = rk_round_up(width, ALIGNMENT);
	return allocate(address, size, MEMORY_DEVICE);
}

CUresult cuMemAllocManaged(CUdeviceptr *address, size_t size, unsigned flags)
{
	if (flags != CU_MEM_ATTACH_GLOBAL && flags != CU_MEM_ATTACH_HOST)
		return CUDA_ERROR_INVALID_VALUE;
	return allocate(address, size, MEMORY_MANAGED);
}

CUresult cuMemHostAlloc(void **host, size_t size, unsigned flags)
{
	CUdeviceptr address = 0;
	CUresult result = host ? allocate(&address, size, MEMORY_PINNED) : CUDA_ERROR_INVALID_VALUE;

	if (result == CUDA_SUCCESS)
		*host = (void *)(uintptr_t)address;
	return result;
}

CUresult cuMemAllocHost_v2(void **host, size_t size)
{
	return cuMemHostAlloc(host, size, 0);
}

struct rk_memory *rk_memory_starting_at(uint64_t address, unsigned kinds)
{
	struct rk_memory *memory = rk_memory_at(address);

	if (!memory || memory->span.start != address || !(kinds >> memory->kind & 1))
		return NULL;
	return memory->pool || memory->loan || memory->object.owner->kind == KIND_CONTEXT ? memory
											  : NULL;
}

static CUresult free_memory(uint64_t address, unsigned kinds, CUresult when_absent)
{
	struct rk_memory *memory;
	CUresult result;

	ENTER(NEED_CONTEXT);
	if (!(memory = rk_memory_starting_at(address, kinds)))
		return when_absent;
	if ((result = rk_check_unsafe_call()))
		return result;
	if (memory->loan)
		return rk_free_graph_memory_now(memory);
	if (!memory->pool && (result = rk_wait_context(memory->object.owner->handle)))
		return result;
	rk_object_destroy((struct rk_object *)rk_memory_starting_at(address, kinds));
	return CUDA_SUCCESS;
}

CUresult cuMemFree_v2(CUdeviceptr address)
{
	return free_memory(address, 1 << MEMORY_DEVICE | 1 << MEMORY_MANAGED,
			   address ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS);
}

CUresult cuMemFreeHost(void *host)
{
	return free_memory((uintptr_t)host, 1 << MEMORY_PINNED,
			   host ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS);
}

CUresult cuMemHostRegister_v2(void *host, size_t size, unsigned flags)
{
	struct rk_span span = {(uintptr_t)host, size, host};

	ENTER(NEED_CONTEXT);
	if (!host || !size)
		return CUDA_ERROR_INVALID_VALUE;
	if (flags & CU_MEMHOSTREGISTER_READ_ONLY)
		return CUDA_ERROR_NOT_SUPPORTED;
	if (rk_memory_overlaps(span.start, size))
		return CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
	return add(MEMORY_REGISTERED, span, rk_current_owner(), release) ? CUDA_SUCCESS
									 : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuMemHostUnregister(void *host)
{
	return free_memory((uintptr_t)host, 1 << MEMORY_REGISTERED,
			   CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED);
}

CUresult cuMemGetInfo_v2(size_t *free_bytes, size_t *total)
{
	ENTER(NEED_CONTEXT);
	if (free_bytes)
		*free_bytes = total_bytes() - used_bytes;
	if (total)
		*total = total_bytes();
	return CUDA_SUCCESS;
}
