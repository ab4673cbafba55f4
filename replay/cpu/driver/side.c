#include "cpu/driver/side.h"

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

static bool aim_at_array(struct rk_place *place, struct rk_extent extent)
{
	const struct rk_array *array = rk_object_find(place->array, KIND_ARRAY);
	struct rk_extent whole;
	unsigned texel;

	if (!array)
		return false;
	whole = rk_array_extent(&array->shape);
	texel = rk_texel_size(array->shape.Format, array->shape.NumChannels);
	place->device = array->address;
	place->pitch = whole.width;
	place->height = whole.height;
	return texel && place->start.width % texel == 0 && extent.width % texel == 0 &&
	       rk_fits(place->start.width, extent.width, whole.width) &&
	       rk_fits(place->start.height, extent.height, whole.height) &&
	       rk_fits(place->start.depth, extent.depth, whole.depth);
}

static bool fits_pitches(const struct rk_place *place, struct rk_extent extent)
{
	if (extent.height == 1 && extent.depth == 1)
		return true;
	return rk_fits(place->start.width, extent.width, place->pitch) &&
	       place->pitch <= INT32_MAX && extent.height <= INT32_MAX &&
	       extent.depth <= INT32_MAX &&
	       (extent.depth == 1 || (rk_fits(place->start.height, extent.height, place->height) &&
				      place->height <= INT32_MAX));
}

bool rk_side_resolve(struct rk_side *side, struct rk_place place, struct rk_extent extent)
{
	const struct rk_memory *memory;
	uint64_t base;
	uint64_t reach;

	if (!place.type || place.type > CU_MEMORYTYPE_UNIFIED ||
	    (place.type == CU_MEMORYTYPE_ARRAY && !aim_at_array(&place, extent)) ||
	    !fits_pitches(&place, extent))
		return false;
	base = place.type == CU_MEMORYTYPE_HOST ? (uintptr_t)place.host : place.device;
	*side = (struct rk_side){base, place.pitch, place.pitch * place.height};
	side->address += place.start.depth * side->layer_pitch + place.start.height * side->pitch +
			 place.start.width;
	if (!base || __builtin_mul_overflow(side->layer_pitch, extent.depth - 1, &reach) ||
	    __builtin_add_overflow(reach, side->pitch * (extent.height - 1) + extent.width, &reach))
		return false;
	memory = rk_memory_at(side->address);
	if (place.type == CU_MEMORYTYPE_HOST && memory && memory->kind < MEMORY_MANAGED)
		return false;
	side->is_pageable = !memory && place.type != CU_MEMORYTYPE_DEVICE;
	return side->is_pageable || is_allocated(side->address, reach);
}

struct rk_span rk_side_piece(const struct rk_side *side, uint64_t offset)
{
	uint64_t address = side->address + offset;
	struct rk_span span;

	if (side->is_pageable)
		return (struct rk_span){address, UINT64_MAX, (uint8_t *)(uintptr_t)address};
	span = rk_memory_span(address);
	if (!span.size)
		return span;
	return (struct rk_span){address, span.start + span.size - address,
				span.host + (address - span.start)};
}

CUresult rk_side_vanished(void)
{
	return rk_explain(CUDA_ERROR_ILLEGAL_ADDRESS,
			  "memory was freed before its copy or memset ran");
}

bool rk_host_can_see(struct rk_side side)
{
	return side.is_pageable || rk_memory_at(side.address)->kind >= MEMORY_MANAGED;
}
