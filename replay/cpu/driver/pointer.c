/* Questions about an address. */
#include "cpu/driver/driver.h"

static bool is_on_host(const struct rk_memory *memory)
{
	return memory->kind == MEMORY_PINNED || memory->kind == MEMORY_REGISTERED;
}

CUresult cuMemHostGetDevicePointer_v2(CUdeviceptr *address, void *host, unsigned flags)
{
	struct rk_memory *memory;

	ENTER(NEED_CONTEXT);
	memory = rk_memory_at((uintptr_t)host);
	if (!address || flags || !memory || !is_on_host(memory))
		return CUDA_ERROR_INVALID_VALUE;
	*address = (uintptr_t)host;
	return CUDA_SUCCESS;
}

CUresult cuMemGetAddressRange_v2(CUdeviceptr *base, size_t *size, CUdeviceptr address)
{
	struct rk_memory *memory;

	ENTER(NEED_CONTEXT);
	if (!(memory = rk_memory_at(address)) || !memory->access || !memory->span.host)
		return CUDA_ERROR_NOT_FOUND;
	if (base)
		*base = memory->span.start;
	if (size)
		*size = memory->span.size;
	return CUDA_SUCCESS;
}

static bool is_reachable(const struct rk_memory *memory)
{
	return memory && rk_current_context() && rk_can_reach(rk_current_context(), memory);
}

/* NULL for mapped memory, which belongs to none. */
static CUcontext context_of(const struct rk_memory *memory)
{
	const struct rk_object *owner = memory ? memory->object.owner : NULL;

	while (owner && owner->kind != KIND_CONTEXT)
		owner = owner->owner;
	return owner ? owner->handle : NULL;
}

static struct rk_range range_of(const struct rk_memory *memory)
{
	if (memory && memory->kind == MEMORY_MAPPED)
		return *rk_reservation_at(memory->span.start);
	return memory ? (struct rk_range){memory->span.start, memory->span.size}
		      : (struct rk_range){0};
}

/* For an address that is in no allocation, every value is zero. */
static CUresult get_attribute(void *out, CUpointer_attribute attribute, CUdeviceptr address)
{
	const struct rk_memory *memory = rk_memory_at(address);
	bool managed = memory && memory->kind == MEMORY_MANAGED;
	bool on_host = memory && is_on_host(memory);
	size_t size = sizeof(uint64_t);
	uint64_t value = 0;

	switch (attribute) {
	case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
		value = on_host ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
		size = sizeof(unsigned);
		break;
	case CU_POINTER_ATTRIBUTE_IS_MANAGED:
		value = managed;
		size = sizeof(unsigned);
		break;
	case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
		value = memory ? memory->device : 0;
		size = sizeof(int);
		break;
	case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
		value = is_reachable(memory) ? address : 0;
		break;
	case CU_POINTER_ATTRIBUTE_CONTEXT:
		value = (uintptr_t)context_of(memory);
		break;
	case CU_POINTER_ATTRIBUTE_HOST_POINTER:
		value = on_host || managed ? address : 0;
		break;
	case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
		value = range_of(memory).start;
		break;
	case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
		value = range_of(memory).size;
		break;
	default:
		return CUDA_ERROR_INVALID_VALUE;
	}
	if (!out)
		return CUDA_ERROR_INVALID_VALUE;
	memcpy(out, memory ? &value : &(uint64_t){0}, size);
	return CUDA_SUCCESS;
}

CUresult cuPointerGetAttribute(void *out, CUpointer_attribute attribute, CUdeviceptr address)
{
	const struct rk_memory *memory;

	ENTER(NEED_INIT);
	if (!(memory = rk_memory_at(address)))
		return CUDA_ERROR_INVALID_VALUE;
	if (attribute == CU_POINTER_ATTRIBUTE_DEVICE_POINTER && !is_reachable(memory))
		return rk_current_context() ? CUDA_ERROR_INVALID_VALUE : CUDA_ERROR_INVALID_CONTEXT;
	if (attribute == CU_POINTER_ATTRIBUTE_HOST_POINTER && memory->kind < MEMORY_MANAGED)
		return CUDA_ERROR_INVALID_VALUE;
	return get_attribute(out, attribute, address);
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *attributes, void **out,
				CUdeviceptr address)
{
	CUresult result = attributes && out ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;

	ENTER(NEED_INIT);
	for (unsigned i = 0; i < count && result == CUDA_SUCCESS; i++)
		result = get_attribute(out[i], attributes[i], address);
	return result;
}
