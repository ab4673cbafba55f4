#include "cpu/exec/sampler.h"

#include "cpu/exec/rounding.h"
#include "cpu/inspect/hooks.h"
#include "device/texels.h"

#include <inttypes.h>
#include <math.h>

/* A filter's weights are multiples of one part in this. */
#define WEIGHT_STEPS 256
/* Far outside any texture, and well within an integer. */
#define FAR_AWAY 0x1p50
#define OUTSIDE (-1)

struct rk_geometry *rk_read_geometry(struct rk_opcode *opcode, unsigned operand,
				     struct rk_arena *arena)
{
	static const struct rk_geometry known[] = {
		{1, false, 1}, {2, false, 2}, {3, false, 4}, {1, true, 2}, {2, true, 4},
	};
	int which = rk_op_choice(&opcode->op, GEOMETRIES);
	struct rk_geometry *geometry;

	if (which < 0 || which >= (int)RK_COUNT(known) ||
	    !(geometry = rk_arena_copy(arena, &known[which], sizeof *geometry)))
		return NULL;
	opcode->op.details = geometry;
	opcode->lengths[operand] = 1 + geometry->coordinates;
	return geometry;
}

const struct rk_texture *rk_bind_texture(struct rk_warp *warp, const struct rk_op *op,
					 unsigned lane, bool is_surface)
{
	uint64_t handle = rk_get(warp, op->listed->sources[0], lane);
	const struct rk_texture *texture = rk_find_texture(warp, handle);

	if (texture->texels && texture->is_surface == is_surface) {
		if (warp->grid->inspector)
			rk_inspect_texture(warp, op, texture);
		return texture;
	}
	rk_fault(warp, op, lane, RK_GRID_BAD_ADDRESS, "uses 0x%" PRIx64 ", which is no %s object",
		 handle, is_surface ? "surface" : "texture");
	return NULL;
}

/* Texels */

static bool gives_floats(const struct rk_texture *texture)
{
	enum rk_dtype dtype = rk_channel_dtype(texture->format);

	return rk_dtype_is_float(dtype) ||
	       (rk_dtype_size(dtype) < 4 && !(texture->sampling.flags & CU_TRSF_READ_AS_INTEGER));
}

static double from_srgb(double value)
{
	return value <= 0.04045 ? value / 12.92 : pow((value + 0.055) / 1.055, 2.4);
}

static uint32_t channel_at(const struct rk_texture *texture, const uint8_t *texel, unsigned channel)
{
	enum rk_dtype dtype = rk_channel_dtype(texture->format);
	unsigned size = rk_dtype_size(dtype);
	uint64_t bits = rk_load(texel + channel * size, size);
	bool is_signed = dtype == RK_I8 || dtype == RK_I16;
	double value;

	if (size == 4)
		return bits;
	value = rk_dtype_value(dtype, bits);
	if (!gives_floats(texture))
		return (int32_t)value;
	if (dtype != RK_F16)
		value = fmax(value / (double)rk_low_bits(8 * size - is_signed), -1);
	if (dtype == RK_U8 && texture->sampling.flags & CU_TRSF_SRGB && channel < 3)
		value = from_srgb(value);
	return rk_f32_bits((float)value);
}

/* Wrapping and mirroring need normalized coordinates. Plain memory has zeros around it. */
static int64_t addressed(const struct rk_texture *texture, unsigned axis, int64_t index)
{
	CUaddress_mode mode = texture->sampling.addressMode[axis];
	int64_t size = rk_texels_along(texture, axis);

	if (index >= 0 && index < size)
		return index;
	if (texture->is_linear || mode == CU_TR_ADDRESS_MODE_BORDER)
		return OUTSIDE;
	if (mode == CU_TR_ADDRESS_MODE_CLAMP ||
	    !(texture->sampling.flags & CU_TRSF_NORMALIZED_COORDINATES))
		return index < 0 ? 0 : size - 1;
	index = (index % (2 * size) + 2 * size) % (2 * size);
	if (mode == CU_TR_ADDRESS_MODE_MIRROR && index >= size)
		return 2 * size - 1 - index;
	return index % size;
}

static void fetch(uint32_t channels[CHANNELS], const struct rk_lookup *lookup,
		  const int64_t indexes[3])
{
	const struct rk_texture *texture = lookup->texture;
	int64_t at[3] = {0};
	const uint8_t *texel;

	memset(channels, 0, CHANNELS * sizeof *channels);
	for (unsigned axis = 0; axis < lookup->axes; axis++) {
		if ((at[axis] = addressed(texture, axis, indexes[axis])) != OUTSIDE)
			continue;
		if (!texture->is_linear)
			memcpy(channels, texture->sampling.borderColor,
			       texture->channels * sizeof *channels);
		return;
	}
	texel = rk_texel_row(texture, RK_MIN(lookup->layer, RK_MAX(texture->layers, 1) - 1), at[1],
			     at[2]) +
		at[0] * rk_texel_size(texture->format, texture->channels);
	for (unsigned channel = 0; channel < texture->channels; channel++)
		channels[channel] = channel_at(texture, texel, channel);
}

/* Coordinates */

/* In texels, where the first one reaches from 0 to 1. */
static double position(const struct rk_lookup *lookup, unsigned axis)
{
	const struct rk_texture *texture = lookup->texture;
	double value = rk_f32_value(lookup->coordinates[axis]);

	if (lookup->op->second != RK_PTX_F32)
		return (int32_t)lookup->coordinates[axis];
	if (texture->sampling.flags & CU_TRSF_NORMALIZED_COORDINATES && !texture->is_linear)
		value *= (double)rk_texels_along(texture, axis);
	if (fabs(value) < FAR_AWAY)
		return value;
	return isnan(value) ? 0 : copysign(FAR_AWAY, value);
}

/* The texels that a filter blends: the first along each axis, and the weight of the next. */
struct footprint {
	int64_t first[3];
	double weights[3];
};

static struct footprint footprint_of(const struct rk_lookup *lookup)
{
	struct footprint footprint = {0};

	for (unsigned axis = 0; axis < lookup->axes; axis++) {
		double centre = position(lookup, axis) - 0.5;
		double first = floor(centre);
		double steps = (centre - first) * WEIGHT_STEPS;
		enum rk_rounding rounding = rk_rounding_for(lookup->op, steps);

		if (rounding == RK_ROUND_UP)
			steps = ceil(steps);
		else
			steps = floor(rounding == RK_ROUND_NEAREST ? steps + 0.5 : steps);
		footprint.first[axis] = (int64_t)first;
		footprint.weights[axis] = steps / WEIGHT_STEPS;
	}
	return footprint;
}

/* A corner has a bit for each axis along which it is the second texel. Returns its weight. */
static double find_corner(int64_t indexes[3], const struct footprint *footprint, unsigned corner)
{
	double weight = 1;

	for (unsigned axis = 0; axis < 3; axis++) {
		bool is_second = corner >> axis & 1;

		indexes[axis] = footprint->first[axis] + is_second;
		weight *= is_second ? footprint->weights[axis] : 1 - footprint->weights[axis];
	}
	return weight;
}

static void blend(uint32_t channels[CHANNELS], const struct rk_lookup *lookup)
{
	struct footprint footprint = footprint_of(lookup);
	double sums[CHANNELS] = {0};

	for (unsigned corner = 0; corner < 1U << lookup->axes; corner++) {
		int64_t indexes[3];
		double weight = find_corner(indexes, &footprint, corner);

		/* An infinity must not reach the centre of its neighbour. */
		if (weight == 0)
			continue;
		fetch(channels, lookup, indexes);
		for (unsigned i = 0; i < CHANNELS; i++)
			sums[i] += weight * rk_f32_value(channels[i]);
	}
	for (unsigned i = 0; i < lookup->texture->channels; i++)
		channels[i] =
			rk_float_encode(RK_SINGLE, sums[i], rk_rounding_for(lookup->op, sums[i]));
}

void rk_sample(uint32_t channels[CHANNELS], const struct rk_lookup *lookup)
{
	const struct rk_texture *texture = lookup->texture;
	int64_t indexes[3] = {0};

	if (texture->sampling.filterMode == CU_TR_FILTER_MODE_LINEAR && !texture->is_linear &&
	    lookup->op->second == RK_PTX_F32 && gives_floats(texture)) {
		blend(channels, lookup);
		return;
	}
	for (unsigned axis = 0; axis < lookup->axes; axis++)
		indexes[axis] = (int64_t)floor(position(lookup, axis));
	fetch(channels, lookup, indexes);
}

void rk_sample_corners(uint32_t corners[4], const struct rk_lookup *lookup, unsigned channel)
{
	static const unsigned order[] = {2, 3, 1, 0};
	struct footprint footprint = footprint_of(lookup);

	for (unsigned i = 0; i < RK_COUNT(order); i++) {
		uint32_t channels[CHANNELS];
		int64_t indexes[3];

		find_corner(indexes, &footprint, order[i]);
		fetch(channels, lookup, indexes);
		corners[i] = channels[channel];
	}
}
