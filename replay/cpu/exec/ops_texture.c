/* Instructions on texture and surface objects. The sources start with the handle and the place. */
#include "cpu/exec/sampler.h"

#include "device/texels.h"

#include <inttypes.h>

static struct rk_lookup lookup_of(const struct rk_warp *warp, const struct rk_op *op, unsigned lane,
				  const struct rk_texture *texture)
{
	const struct rk_geometry *geometry = op->details;
	const rk_ref *place = op->listed->sources + 1;
	struct rk_lookup lookup = {texture, op, geometry->axes};

	if (geometry->is_layered)
		lookup.layer = rk_get(warp, *place++, lane);
	for (unsigned axis = 0; axis < geometry->axes; axis++)
		lookup.coordinates[axis] = rk_get(warp, place[axis], lane);
	return lookup;
}

/* Textures. They have one level of detail, so .level and .grad change nothing. */

static void read_texture(struct rk_warp *warp, const struct rk_op *op, rk_mask mask, bool gathers)
{
	const struct rk_geometry *geometry = op->details;
	struct rk_bound_texture bound = {0};

	FOR_LANES(lane, mask) {
		struct rk_lookup lookup = lookup_of(warp, op, lane, &bound.texture);
		uint32_t values[CHANNELS];

		if (!rk_bind_texture(&bound, warp, op, lane, false))
			return;
		if (gathers)
			rk_sample_corners(values, &lookup, geometry->choice);
		else
			rk_sample(values, &lookup);
		for (unsigned i = 0; i < CHANNELS; i++)
			rk_set(warp, op->listed->results[i], lane, values[i]);
	}
}

static void run_sample(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	read_texture(warp, op, mask, false);
}

static void run_corners(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	read_texture(warp, op, mask, true);
}

static bool refine_read(struct rk_opcode *opcode, struct rk_arena *arena)
{
	struct rk_geometry *geometry = rk_read_geometry(opcode, 1, arena);
	const struct rk_op *op = &opcode->op;
	int channel = rk_op_choice(op, "r g b a");

	if (!geometry || (op->second != RK_PTX_F32 && op->second != RK_PTX_S32))
		return false;
	opcode->lengths[0] = CHANNELS;
	geometry->choice = channel;
	return op->run != run_corners || channel >= 0;
}

/* Surfaces. The first coordinate counts bytes. */

enum edge {
	EDGE_TRAP,
	EDGE_CLAMP,
	EDGE_ZERO,
};

static bool fail_at(struct rk_warp *warp, const struct rk_op *op, unsigned lane,
		    enum rk_grid_state state, const int64_t at[3], const char *why)
{
	rk_fault(warp, op, lane, state,
		 "uses byte %" PRId64 " of row %" PRId64 " of a surface, which is %s", at[0], at[1],
		 why);
	return false;
}

/* `*bytes` is NULL for an access that is outside and ignored. False after a fault. */
static bool find_bytes(uint8_t **bytes, struct rk_warp *warp, const struct rk_op *op, unsigned lane,
		       const struct rk_texture *surface, int64_t size)
{
	enum edge edge = ((const struct rk_geometry *)op->details)->choice;
	struct rk_lookup lookup = lookup_of(warp, op, lane, surface);
	int64_t width = surface->size[0] * rk_texel_size(surface->format, surface->channels);
	int64_t last[] = {(width / size - 1) * size, rk_texels_along(surface, 1) - 1,
			  rk_texels_along(surface, 2) - 1, RK_MAX(surface->layers, 1) - 1};
	int64_t at[] = {(int32_t)lookup.coordinates[0], (int32_t)lookup.coordinates[1],
			(int32_t)lookup.coordinates[2], lookup.layer};
	int64_t nearest[4];

	*bytes = NULL;
	if (at[0] % size)
		return fail_at(warp, op, lane, RK_GRID_MISALIGNED, at, "no multiple of the size");
	for (unsigned i = 0; i < 4; i++)
		nearest[i] = RK_MAX(RK_MIN(at[i], last[i]), 0);
	if (width >= size && (edge == EDGE_CLAMP || memcmp(at, nearest, sizeof at) == 0))
		*bytes = rk_texel_row(surface, nearest[3], nearest[1], nearest[2]) + nearest[0];
	return *bytes || edge != EDGE_TRAP ||
	       fail_at(warp, op, lane, RK_GRID_BAD_ADDRESS, at, "outside of it");
}

static void run_load(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	struct rk_bound_texture bound = {0};
	unsigned size = rk_bits_of(op) / 8;
	uint8_t *bytes;

	FOR_LANES(lane, mask) {
		if (!rk_bind_texture(&bound, warp, op, lane, true) ||
		    !find_bytes(&bytes, warp, op, lane, &bound.texture, size * op->result_count))
			return;
		for (unsigned i = 0; i < op->result_count; i++)
			rk_set(warp, op->listed->results[i], lane,
			       bytes ? rk_load(bytes + i * size, size) : 0);
	}
}

static void run_store(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	unsigned first = 1 + ((const struct rk_geometry *)op->details)->coordinates;
	unsigned count = op->source_count - first;
	struct rk_bound_texture bound = {0};
	unsigned size = rk_bits_of(op) / 8;
	uint8_t *bytes;

	if (!rk_claim_order(warp))
		return;
	FOR_LANES(lane, mask) {
		if (!rk_bind_texture(&bound, warp, op, lane, true) ||
		    !find_bytes(&bytes, warp, op, lane, &bound.texture, size * count))
			return;
		for (unsigned i = 0; bytes && i < count; i++) {
			uint64_t value = rk_get(warp, op->listed->sources[first + i], lane);

			memcpy(bytes + i * size, &value, size);
		}
	}
}

static bool refine_surface(struct rk_opcode *opcode, struct rk_arena *arena)
{
	bool stores = opcode->op.run == run_store;
	struct rk_geometry *geometry = rk_read_geometry(opcode, !stores, arena);
	int edge = rk_op_choice(&opcode->op, "trap clamp zero");

	if (!geometry || edge < 0)
		return false;
	geometry->choice = edge;
	opcode->lengths[stores] = 1 << (rk_op_choice(&opcode->op, "v2 v4") + 1);
	return true;
}

/* Queries */

#define SIZES "width height depth array_size"
#define QUERIES                                                                     \
	SIZES " normalized_coords filter_mode addr_mode_0 addr_mode_1 addr_mode_2 " \
	      "num_mipmap_levels num_samples"

/* In the order of QUERIES. */
static uint32_t answer(const struct rk_texture *texture, unsigned query)
{
	static const uint32_t ptx_modes[] = {
		[CU_TR_ADDRESS_MODE_WRAP] = 0,
		[CU_TR_ADDRESS_MODE_MIRROR] = 1,
		[CU_TR_ADDRESS_MODE_CLAMP] = 3,
		[CU_TR_ADDRESS_MODE_BORDER] = 4,
	};
	const CUDA_TEXTURE_DESC *sampling = &texture->sampling;
	uint32_t answers[] = {
		rk_texels_along(texture, 0),
		rk_texels_along(texture, 1),
		rk_texels_along(texture, 2),
		texture->layers,
		!!(sampling->flags & CU_TRSF_NORMALIZED_COORDINATES),
		sampling->filterMode == CU_TR_FILTER_MODE_LINEAR,
		ptx_modes[sampling->addressMode[0]],
		ptx_modes[sampling->addressMode[1]],
		ptx_modes[sampling->addressMode[2]],
		0,
		0,
	};

	return answers[query];
}

static void run_query(struct rk_warp *warp, const struct rk_op *op, rk_mask mask)
{
	bool is_surface = rk_starts_with(op->opcode, "suq");
	unsigned query = rk_op_choice(op, QUERIES);
	struct rk_bound_texture bound = {0};

	FOR_LANES(lane, mask) {
		if (!rk_bind_texture(&bound, warp, op, lane, is_surface))
			return;
		rk_set(warp, op->listed->results[0], lane, answer(&bound.texture, query));
	}
}

static bool refine_query(struct rk_opcode *opcode, struct rk_arena *arena)
{
	return rk_op_has(&opcode->op, QUERIES);
}

#define TEXELS (INTEGERS_32 | TYPE(F32))
#define RAW (TYPE(B8) | BITS)
#define SURFACE_WORDS GEOMETRIES "v2 v4 trap clamp zero ca cg cs cv wb wt"

const struct rk_form rk_texture_forms[] = {
	{"tex.v4", GEOMETRIES "base", TEXELS, "T=H", NULL, run_sample, .flags = FORM_LISTED,
	 refine_read},
	{"tex.level.v4", GEOMETRIES, TEXELS, "T=Hs", NULL, run_sample, .flags = FORM_LISTED,
	 refine_read},
	{"tex.grad.v4", GEOMETRIES, TEXELS, "T=HFF", NULL, run_sample, .flags = FORM_LISTED,
	 refine_read},
	{"tld4.v4", "2d a2d r g b a", TEXELS, "T=H", NULL, run_corners, .flags = FORM_LISTED,
	 refine_read},
	{"suld.b", SURFACE_WORDS, RAW, "T=H", NULL, run_load, .flags = FORM_LISTED, refine_surface},
	{"sust.b", SURFACE_WORDS, RAW, "=HT", NULL, run_store, .flags = FORM_LISTED,
	 refine_surface},
	{"txq", QUERIES, TYPE(B32), "t=h", NULL, run_query, .flags = FORM_LISTED, refine_query},
	{"suq", SIZES, TYPE(B32), "t=h", NULL, run_query, .flags = FORM_LISTED, refine_query},
	{0},
};
