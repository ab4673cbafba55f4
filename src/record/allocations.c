/* The program's live allocations, by address. */
#include "record/recorder.h"

#define LOWEST_POINTER ((uint64_t)1 << 32)
#define POINTER_LIMIT ((uint64_t)1 << 48)
#define REGION_SHIFT 32

static struct rk_ranges allocations;
/* A bit for each 4 GiB of addresses in which there has been an allocation. */
static uint8_t regions[(POINTER_LIMIT >> REGION_SHIFT) / 8];

bool rk_looks_like_address(uint64_t word)
{
	return word >= LOWEST_POINTER && word < POINTER_LIMIT;
}

bool rk_may_be_pointer(uint64_t word)
{
	uint64_t region = word >> REGION_SHIFT;

	return word < POINTER_LIMIT && regions[region / 8] >> region % 8 & 1;
}

static void mark_regions(uint64_t address, uint64_t size)
{
	for (uint64_t region = address >> REGION_SHIFT; region <= (address + size) >> REGION_SHIFT;
	     region++)
		regions[region / 8 % sizeof regions] |= 1 << region % 8;
}

static void discard(struct rk_allocation *allocation)
{
	rk_ranges_remove(&allocations, allocation->address);
	rk_vec_free(&allocation->uploaded_pointers);
	free(allocation);
}

struct rk_allocation *rk_add_allocation(enum rk_buffer_kind kind, uint64_t address, uint64_t size,
					const struct rk_module *module, const char *symbol)
{
	struct rk_allocation *allocation = rk_ranges_owner(&allocations, address);

	if (allocation && module && allocation->module == module && allocation->size == size)
		return allocation;
	if (!size)
		return NULL;
	for (const struct rk_range *stale;
	     (stale = rk_ranges_overlap(&allocations, address, size));)
		discard(stale->owner);
	allocation = malloc(sizeof *allocation + strlen(symbol) + 1);
	if (!allocation ||
	    !rk_ranges_add(&allocations, (struct rk_range){address, size, allocation})) {
		free(allocation);
		rk_give_up("out of memory");
		return NULL;
	}
	*allocation = (struct rk_allocation){++rk_recorder.session->next_id, kind, address, size,
					     .module = module};
	memcpy(allocation->symbol, symbol, strlen(symbol) + 1);
	mark_regions(address, size);
	return allocation;
}

void rk_remove_allocation(uint64_t address)
{
	struct rk_allocation *allocation = rk_ranges_owner(&allocations, address);

	if (allocation && allocation->address == address && !allocation->module)
		discard(allocation);
}

static void remove_if(bool (*is_gone)(const struct rk_allocation *, const void *), const void *data)
{
	for (size_t i = allocations.sorted.count; i-- > 0;)
		if (is_gone(allocations.sorted.items[i].owner, data))
			discard(allocations.sorted.items[i].owner);
}

static bool belongs_to(const struct rk_allocation *allocation, const void *module)
{
	return allocation->module == module;
}

void rk_remove_variables(const struct rk_module *module)
{
	remove_if(belongs_to, module);
}

static bool is_unknown_to_driver(const struct rk_allocation *allocation, const void *unused)
{
	unsigned type;

	return rk_recorder.driver.cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
							allocation->address) ==
	       CUDA_ERROR_INVALID_VALUE;
}

void rk_prune_allocations(void)
{
	remove_if(is_unknown_to_driver, NULL);
}

static void add_joined(uint64_t start, uint64_t end)
{
	struct rk_allocation *allocation =
		rk_add_allocation(RK_BUFFER_DEVICE, start, end > start ? end - start : 0, NULL, "");

	if (allocation)
		allocation->is_mapping = true;
}

static const struct rk_allocation *mapping_at(uint64_t address)
{
	const struct rk_allocation *allocation = rk_ranges_owner(&allocations, address);

	return allocation && allocation->is_mapping ? allocation : NULL;
}

/* A kernel may run across mappings that touch, so they are one buffer. */
void rk_add_mapping(uint64_t address, uint64_t size)
{
	const struct rk_allocation *below = mapping_at(address - 1);
	const struct rk_allocation *above = mapping_at(address + size);

	add_joined(below ? below->address : address,
		   above ? above->address + above->size : address + size);
}

void rk_remove_mapping(uint64_t address, uint64_t size)
{
	for (const struct rk_range *found;
	     (found = rk_ranges_overlap(&allocations, address, size));) {
		struct rk_range range = *found;

		discard(range.owner);
		add_joined(range.start, address);
		add_joined(address + size, range.start + range.size);
	}
}

struct rk_allocation *rk_allocation_at(uint64_t address)
{
	return rk_ranges_pointee(&allocations, address);
}

struct rk_allocation *rk_discover_allocation(uint64_t address)
{
	struct rk_allocation *allocation = rk_ranges_owner(&allocations, address);
	CUdeviceptr base;
	size_t size;

	if (!allocation && rk_looks_like_address(address) &&
	    rk_recorder.driver.cuMemGetAddressRange_v2(&base, &size, address) == CUDA_SUCCESS &&
	    !rk_ranges_overlap(&allocations, base, size))
		allocation = rk_add_allocation(RK_BUFFER_DEVICE, base, size, NULL, "");
	return allocation ? allocation : rk_allocation_at(address);
}
