/* Virtual memory management: reserve addresses, create memory, map one onto the other. */
#include "cpu/driver/driver.h"

#include <sys/mman.h>

#define HOST_PAGE 4096
#define USUAL_PAGE (2 * RK_MIB)
#define FIRST_RESERVATION ((uint64_t)0x4f79 << 32)
#define LOWEST_HINT ((uint64_t)1 << 32)
#define ADDRESS_LIMIT ((uint64_t)1 << 47)
#define RESERVATION_ALIGNMENT 4096

struct rk_physical {
	struct rk_object object;
	uint8_t *host;
	uint64_t size;
	CUdevice device;
	unsigned mappings;
	bool released;
};

static struct rk_ranges reservations;
/* Those at the caller's own addresses. Each page that they touch is kept from the host. */
static struct rk_ranges granted;
static uint64_t next_reservation = FIRST_RESERVATION;

static uint64_t page(void)
{
	return rk_cpu.spec.switches.page ? rk_cpu.spec.switches.page : USUAL_PAGE;
}

static CUresult check_in_units(uint64_t address, uint64_t size, uint64_t unit)
{
	if (!rk_cpu.spec.switches.vmm)
		return CUDA_ERROR_NOT_SUPPORTED;
	if (!size || address % unit || size % unit || !rk_fits(address, size, ADDRESS_LIMIT))
		return CUDA_ERROR_INVALID_VALUE;
	return CUDA_SUCCESS;
}

static CUresult check_range(uint64_t address, uint64_t size)
{
	return check_in_units(address, size, page());
}

const struct rk_range *rk_reservation_at(uint64_t address)
{
	return rk_ranges_overlap(&reservations, address, 1);
}

uint64_t rk_reserved_until(uint64_t address, uint64_t size)
{
	const struct rk_range *range = rk_ranges_overlap(&reservations, address, size);

	return range ? range->start + range->size : 0;
}

static bool is_free(uint64_t address, uint64_t size)
{
	return !rk_reserved_until(address, size) && !rk_memory_overlaps(address, size);
}

static bool may_grant(uint64_t hint, uint64_t size)
{
	uint64_t block = page() == USUAL_PAGE ? RK_ADDRESS_BLOCK : page();

	return rk_cpu.spec.switches.address_hints && hint >= LOWEST_HINT && hint % block == 0 &&
	       size % block == 0 && is_free(hint, size);
}

/* The host's pages that this range touches, and no granted one does. */
static struct rk_range own_pages(uint64_t address, uint64_t size)
{
	uint64_t start = address / HOST_PAGE * HOST_PAGE;
	uint64_t end = rk_round_up(address + size, HOST_PAGE);

	if (rk_ranges_overlap(&granted, start, HOST_PAGE))
		start += HOST_PAGE;
	if (start < end && rk_ranges_overlap(&granted, end - HOST_PAGE, HOST_PAGE))
		end -= HOST_PAGE;
	return (struct rk_range){start, end - start};
}

/*
 * A GPU's addresses lie among the host's, and a copy tells the two apart by address alone. So a
 * range is granted only where the host has nothing, and the host can then put nothing there.
 */
static bool grant(uint64_t address, uint64_t size)
{
	struct rk_range pages = own_pages(address, size);
	void *wanted = (void *)(uintptr_t)pages.start;
	void *held = wanted;

	if (pages.size)
		held = mmap(wanted, pages.size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (held == wanted && rk_ranges_add(&granted, (struct rk_range){address, size}))
		return true;
	if (pages.size && held != MAP_FAILED)
		munmap(held, pages.size);
	return false;
}

/* It does nothing for a range that the driver has chosen. */
static void withdraw_grant(uint64_t address, uint64_t size)
{
	struct rk_range pages;

	if (!rk_ranges_overlap(&granted, address, size))
		return;
	rk_ranges_remove(&granted, address);
	pages = own_pages(address, size);
	if (pages.size)
		munmap((void *)(uintptr_t)pages.start, pages.size);
}

/* 0 when there is no room, which leaves what there is to later calls. */
static uint64_t choose_address(uint64_t size, uint64_t alignment)
{
	uint64_t unit = RK_MAX(RK_MAX(alignment, page()), RESERVATION_ALIGNMENT);

	for (uint64_t at = rk_round_up(next_reservation, unit); rk_fits(at, size, ADDRESS_LIMIT);
	     at = rk_round_up(at + size + unit, unit)) {
		if (is_free(at, size)) {
			next_reservation = at + size + unit;
			return at;
		}
	}
	return 0;
}

static bool describes_our_memory(const CUmemAllocationProp *prop)
{
	return prop && prop->type == CU_MEM_ALLOCATION_TYPE_PINNED &&
	       rk_is_on_a_device(prop->location);
}

CUresult cuMemGetAllocationGranularity(size_t *granularity, const CUmemAllocationProp *prop,
				       CUmemAllocationGranularity_flags option)
{
	ENTER(NEED_INIT);
	if (!granularity || !describes_our_memory(prop))
		return CUDA_ERROR_INVALID_VALUE;
	*granularity = page();
	return check_range(0, page());
}

CUresult cuMemAddressReserve(CUdeviceptr *address, size_t size, size_t alignment, CUdeviceptr hint,
			     unsigned long long flags)
{
	CUresult result;
	uint64_t start;

	ENTER(NEED_INIT);
	if ((result = check_in_units(hint, size, RK_MIN(page(), RESERVATION_ALIGNMENT))))
		return result;
	if (!address || flags || alignment & (alignment - 1))
		return CUDA_ERROR_INVALID_VALUE;
	start = may_grant(hint, size) && grant(hint, size) ? hint : choose_address(size, alignment);
	if (!start)
		return CUDA_ERROR_OUT_OF_MEMORY;
	if (!rk_ranges_add(&reservations, (struct rk_range){start, size})) {
		withdraw_grant(start, size);
		return CUDA_ERROR_OUT_OF_MEMORY;
	}
	*address = start;
	return CUDA_SUCCESS;
}

CUresult cuMemAddressFree(CUdeviceptr address, size_t size)
{
	const struct rk_range *range;

	ENTER(NEED_INIT);
	range = rk_reservation_at(address);
	if (!range || range->start != address || range->size != size ||
	    rk_memory_overlaps(address, size))
		return CUDA_ERROR_INVALID_VALUE;
	rk_ranges_remove(&reservations, address);
	withdraw_grant(address, size);
	return CUDA_SUCCESS;
}

static void release_physical(struct rk_object *object)
{
	struct rk_physical *physical = (struct rk_physical *)object;

	if (physical->host)
		rk_backing_free(physical->host, physical->size, true);
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size,
		     const CUmemAllocationProp *prop, unsigned long long flags)
{
	struct rk_physical *physical;
	CUresult result;

	ENTER(NEED_INIT);
	if ((result = check_range(0, size)))
		return result;
	if (!handle || flags || !describes_our_memory(prop))
		return CUDA_ERROR_INVALID_VALUE;
	physical = rk_object_new(sizeof *physical, KIND_PHYSICAL, NULL, release_physical);
	if (!physical || !(physical->host = rk_backing_new(size, true))) {
		rk_object_destroy((struct rk_object *)physical);
		return CUDA_ERROR_OUT_OF_MEMORY;
	}
	physical->size = size;
	physical->device = prop->location.id;
	rk_write_garbage((struct rk_span){0, size, physical->host});
	*handle = (uintptr_t)physical->object.handle;
	return CUDA_SUCCESS;
}

static struct rk_physical *find_physical(CUmemGenericAllocationHandle handle)
{
	struct rk_physical *physical = rk_object_find((void *)(uintptr_t)handle, KIND_PHYSICAL);

	return physical && !physical->released ? physical : NULL;
}

static void collect(struct rk_physical *physical)
{
	if (physical->released && !physical->mappings)
		rk_object_destroy(&physical->object);
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle)
{
	struct rk_physical *physical;

	ENTER(NEED_INIT);
	if (!(physical = find_physical(handle)))
		return CUDA_ERROR_INVALID_VALUE;
	physical->released = true;
	collect(physical);
	return CUDA_SUCCESS;
}

static void release_mapping(struct rk_object *object)
{
	struct rk_memory *memory = (struct rk_memory *)object;

	rk_memory_forget(memory);
	memory->physical->mappings--;
	collect(memory->physical);
}

CUresult cuMemMap(CUdeviceptr address, size_t size, size_t offset,
		  CUmemGenericAllocationHandle handle, unsigned long long flags)
{
	struct rk_physical *physical;
	struct rk_memory *memory;
	CUresult result;

	ENTER(NEED_INIT);
	if ((result = check_range(address, size)))
		return result;
	physical = find_physical(handle);
	if (!physical || offset || flags || size > physical->size ||
	    rk_reserved_until(address, 1) < address + size || rk_memory_overlaps(address, size))
		return CUDA_ERROR_INVALID_VALUE;
	memory = rk_memory_adopt(MEMORY_MAPPED, (struct rk_span){address, size, physical->host},
				 release_mapping);
	if (!memory)
		return CUDA_ERROR_OUT_OF_MEMORY;
	memory->physical = physical;
	memory->device = physical->device;
	physical->mappings++;
	return CUDA_SUCCESS;
}

static bool is_whole_mappings(uint64_t address, uint64_t size)
{
	uint64_t end = address + size;

	while (address < end) {
		const struct rk_memory *memory = rk_memory_at(address);

		if (!memory || memory->kind != MEMORY_MAPPED || memory->span.start != address)
			return false;
		address += memory->span.size;
	}
	return size && address == end;
}

CUresult cuMemSetAccess(CUdeviceptr address, size_t size, const CUmemAccessDesc *access,
			size_t count)
{
	ENTER(NEED_INIT);
	if (!access || !count || !is_whole_mappings(address, size))
		return CUDA_ERROR_INVALID_VALUE;
	for (size_t i = 0; i < count; i++)
		if (!rk_is_on_a_device(access[i].location))
			return CUDA_ERROR_INVALID_VALUE;
	for (uint64_t end = address + size; address < end;) {
		struct rk_memory *memory = rk_memory_at(address);

		rk_grant_access(&memory->access, access, count);
		address += memory->span.size;
	}
	return CUDA_SUCCESS;
}

CUresult cuMemUnmap(CUdeviceptr address, size_t size)
{
	ENTER(NEED_INIT);
	if (!is_whole_mappings(address, size))
		return CUDA_ERROR_INVALID_VALUE;
	for (uint64_t end = address + size; address < end;) {
		struct rk_memory *memory = rk_memory_at(address);

		address += memory->span.size;
		rk_object_destroy(&memory->object);
	}
	return CUDA_SUCCESS;
}
