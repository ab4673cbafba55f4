/* Reads a texture, as the CUDA programming guide's chapter on texture fetching describes it. */
#ifndef RK_EXEC_SAMPLER_H
#define RK_EXEC_SAMPLER_H

#include "cpu/exec/form.h"

#define CHANNELS 4
#define GEOMETRIES "1d 2d 3d a1d a2d "

/* What the opcode of a texture or surface instruction says. */
struct rk_geometry {
	unsigned axes;
	bool is_layered;      /* the layer comes before the coordinates */
	unsigned coordinates; /* with the layer, and with padding to a power of two */
	unsigned choice;      /* the instruction's own: a channel, or what to do at the edge */
};

/* For a refine function: sets `details`, and the length of `operand`. NULL where it must fail. */
struct rk_geometry *rk_read_geometry(struct rk_opcode *opcode, unsigned operand,
				     struct rk_arena *arena);

/* The texture or surface that an instruction used last. It starts zeroed. */
struct rk_bound_texture {
	uint64_t handle;
	struct rk_texture texture;
};

/* Looks up the lane's handle, which is the first source. False after a fault. */
bool rk_bind_texture(struct rk_bound_texture *bound, struct rk_warp *warp, const struct rk_op *op,
		     unsigned lane, bool is_surface);

/* Every texture is at least one texel high and deep. */
static inline int64_t rk_texels_along(const struct rk_texture *texture, unsigned axis)
{
	return axis ? RK_MAX(texture->size[axis], 1) : texture->size[0];
}

/* The place must be inside the texture. */
static inline uint8_t *rk_texel_row(const struct rk_texture *texture, uint64_t layer, uint64_t y,
				    uint64_t z)
{
	uint64_t slice = layer * rk_texels_along(texture, 2) + z;

	return texture->texels + (slice * rk_texels_along(texture, 1) + y) * texture->row_pitch;
}

/* One lane's request. The op gives the type of the coordinates, and the rounding. */
struct rk_lookup {
	const struct rk_texture *texture;
	const struct rk_op *op;
	unsigned axes;
	uint32_t layer;
	uint32_t coordinates[3];
};

/* Both give the bits of floats, or integers where the texture is read as such. */
void rk_sample(uint32_t channels[CHANNELS], const struct rk_lookup *lookup);
/* One channel of the four texels that a filter would blend, in the order of tld4. */
void rk_sample_corners(uint32_t corners[4], const struct rk_lookup *lookup, unsigned channel);

#endif
