/* Pairs the regions and the parameters of two steps, whatever their addresses. */
#include "diff/walk.h"

#include <math.h>

/* Bits that make a float outside of this range are more likely an integer or an address. */
#define LARGEST_SCALAR 1e20

/* From the surest to the weakest. */
enum likeness {
	SAME_POINTER,
	SAME_NAME,
	SAME_PLACE,
	SAME_SIZE,
	LIKENESSES
};

static bool starts_at(const struct rk_region *region, const struct rk_view *view)
{
	return view && view->buffer == region->buffer && view->offset == region->offset;
}

static bool have_same_pointer(const struct rk_match *m, const struct rk_region *ref,
			      const struct rk_region *run)
{
	RK_EACH(view, &m->halves[RK_RUN].event.views)
		if (starts_at(run, view) &&
		    starts_at(ref, rk_pointer_at(&m->halves[RK_REF].event, view->param,
						 view->param_offset)))
			return true;
	return false;
}

static bool are_alike(const struct rk_match *m, const struct rk_region *ref,
		      const struct rk_region *run, enum likeness likeness)
{
	switch (likeness) {
	case SAME_POINTER:
		return !m->is_renamed && have_same_pointer(m, ref, run);
	case SAME_NAME:
		return rk_streq(ref->name, run->name) && !rk_starts_with(ref->name, "alloc") &&
		       !(m->is_renamed && rk_starts_with(ref->name, "param"));
	case SAME_PLACE:
		return ref->offset == run->offset &&
		       (rk_region_size(ref) == rk_region_size(run) ||
			!rk_starts_with(ref->name, "alloc")) &&
		       rk_map_get(&m->walk->counterparts,
				  rk_key(0, rk_allocation_of(&m->halves[RK_RUN], run))) ==
			       rk_allocation_of(&m->halves[RK_REF], ref) + 1;
	default:
		return rk_region_size(ref) == rk_region_size(run);
	}
}

/* One pointer of the reference may serve for two of the run, which works out of place. */
static void link_by(struct rk_match *m, bool *taken, enum likeness likeness)
{
	const struct rk_regions *refs = &m->halves[RK_REF].regions;

	for (size_t i = 0; i < m->halves[RK_RUN].regions.list.count; i++) {
		const struct rk_region **regions = m->links[i].regions;

		for (size_t k = 0; k < refs->list.count && !regions[RK_REF]; k++) {
			if ((taken[k] && likeness != SAME_POINTER) ||
			    !are_alike(m, &refs->list.items[k], regions[RK_RUN], likeness))
				continue;
			regions[RK_REF] = &refs->list.items[k];
			taken[k] = true;
		}
	}
}

static uint64_t address_of(const struct rk_match *m, const struct rk_link *link,
			   enum rk_side_name side)
{
	const struct rk_region *region = link->regions[side];

	return m->halves[side].event.buffers.items[region->buffer].address + region->offset;
}

/* The reference's name and type, at the run's place. */
static struct rk_region shared_region(const struct rk_link *link)
{
	const struct rk_region *ref = link->regions[RK_REF];
	struct rk_region region = *link->regions[RK_RUN];

	if (!ref)
		return region;
	memcpy(region.name, ref->name, sizeof region.name);
	if (rk_region_size(&region) % rk_dtype_size(ref->dtype) == 0 &&
	    rk_retype(&region, ref->dtype))
		region.typed_by = ref->typed_by;
	return region;
}

static bool complete_link(struct rk_match *m, size_t index, const struct rk_noise *noise)
{
	const struct rk_half *ref = &m->halves[RK_REF];
	struct rk_link *link = &m->links[index];
	struct rk_region region = shared_region(link);
	struct rk_region *as_recorded = (struct rk_region *)link->regions[RK_REF];

	m->allowances[index] = rk_allowance_for(m->walk->options->replay.rules, ref->event.step,
						ref->event.name, &region);
	if (!as_recorded)
		return rk_vec_push(&m->regions.list, region);
	if (region.typed_by != RK_TYPED_BY_RULE)
		rk_allow_noise(&m->allowances[index], noise, as_recorded);
	if (as_recorded->offset % rk_dtype_size(region.dtype))
		rk_retype(&region, RK_U8);
	link->size = RK_MIN(rk_region_size(&region), rk_region_size(as_recorded));
	link->size -= link->size % rk_dtype_size(region.dtype);
	m->is_moved |= address_of(m, link, RK_REF) != address_of(m, link, RK_RUN);
	rk_pair_buffers(m->walk, &ref->event.buffers.items[as_recorded->buffer],
			&m->halves[RK_RUN].event.buffers.items[region.buffer], !m->is_renamed);
	return rk_vec_push(&m->regions.list, region);
}

void rk_pair_buffers(struct rk_walk *w, const struct rk_buffer *ref, const struct rk_buffer *run,
		     bool is_sure)
{
	struct rk_hash key = rk_key(0, run->allocation);
	bool is_new = !rk_map_get(&w->counterparts, key);
	struct rk_shared_memory shared = {{ref->allocation, run->allocation},
					  RK_MIN(ref->size, run->size)};

	if (is_new || is_sure)
		w->arena.failed |= !rk_map_put(&w->counterparts, key, ref->allocation + 1);
	if (is_new && rk_host_can_write(run))
		w->arena.failed |= !rk_vec_push(&w->shared_memory, shared);
}

bool rk_is_same_shape(const struct rk_launch *a, const struct rk_launch *b)
{
	return memcmp(a->grid, b->grid, sizeof a->grid) == 0 &&
	       memcmp(a->block, b->block, sizeof a->block) == 0 && a->shared == b->shared;
}

bool rk_have_same_parameters(const struct rk_launch *a, const struct rk_launch *b)
{
	for (size_t i = 0; a->params.count == b->params.count && i < a->params.count; i++)
		if (a->params.items[i].size != b->params.items[i].size)
			return false;
	return a->params.count == b->params.count;
}

int rk_link_halves(struct rk_match *m)
{
	const struct rk_half *ref = &m->halves[RK_REF];
	const struct rk_half *run = &m->halves[RK_RUN];
	size_t count = run->regions.list.count;
	bool *taken = calloc(ref->regions.list.count + 1, sizeof *taken);
	struct rk_noise noise;
	int rc = rk_trace_noise(&noise, rk_trace_of(m->walk, RK_REF), ref->event.id, m->walk->err);
	bool ok;

	m->is_summary = ref->event.is_summary || run->event.is_summary;
	m->is_renamed = !rk_have_same_name(m->walk, m->halves) ||
			!rk_have_same_parameters(&ref->event.launch, &run->event.launch);
	m->is_reshaped = !rk_is_same_shape(&ref->event.launch, &run->event.launch);
	m->links = calloc(count + 1, sizeof *m->links);
	m->allowances = calloc(count + 1, sizeof *m->allowances);
	ok = taken && m->links && m->allowances;
	for (size_t i = 0; ok && i < count; i++)
		m->links[i].regions[RK_RUN] = &run->regions.list.items[i];
	for (enum likeness likeness = 0; ok && likeness < LIKENESSES; likeness++)
		link_by(m, taken, likeness);
	for (size_t i = 0; ok && i < count; i++)
		ok = complete_link(m, i, &noise);
	if (!m->is_renamed)
		m->scalar = rk_other_scalar(m->walk, m->halves);
	free(taken);
	rk_vec_free(&noise.list);
	return ok ? rc : rk_no_memory(m->walk->err);
}

void rk_close_match(struct rk_match *m)
{
	RK_EACH_SIDE(side)
		rk_close_half(&m->halves[side]);
	free(m->links);
	free(m->allowances);
	rk_vec_free(&m->regions.list);
	rk_outputs_free(&m->expected);
	rk_trace_drop_drafts(rk_trace_of(m->walk, RK_REF));
}

/* An address just past a region counts too, as an end pointer does. */
uint64_t rk_address_in_run(const struct rk_match *m, uint64_t address)
{
	uint64_t as_end = 0;

	for (size_t i = 0; i < m->regions.list.count; i++) {
		const struct rk_link *link = &m->links[i];
		uint64_t offset = link->regions[RK_REF] ? address - address_of(m, link, RK_REF) : 0;

		if (!link->regions[RK_REF] || offset > rk_region_size(link->regions[RK_REF]))
			continue;
		as_end = address_of(m, link, RK_RUN) + offset;
		if (offset < rk_region_size(link->regions[RK_REF]))
			break;
	}
	return as_end;
}

struct rk_range rk_reference_addresses(const struct rk_match *m)
{
	uint64_t start = UINT64_MAX;
	uint64_t end = 0;

	RK_EACH(buffer, &m->halves[RK_REF].event.buffers) {
		start = RK_MIN(start, buffer->address);
		end = RK_MAX(end, buffer->address + buffer->size);
	}
	return (struct rk_range){start, end - start};
}

/* Parameters */

static bool looks_like(enum rk_dtype dtype, uint64_t bits)
{
	double size = fabs(rk_dtype_value(dtype, bits));

	return bits == 0 || (size > 1 / LARGEST_SCALAR && size < LARGEST_SCALAR);
}

static enum rk_dtype guess_type(size_t size, const uint64_t values[RK_SIDES])
{
	enum rk_dtype real = size == sizeof(float) ? RK_F32 : RK_F64;

	if (size != sizeof(float) && size != sizeof(double))
		return size == 1 ? RK_U8 : RK_DTYPE_UNKNOWN;
	if (looks_like(real, values[RK_REF]) && looks_like(real, values[RK_RUN]))
		return real;
	return size == sizeof(float) ? RK_I32 : RK_I64;
}

/* The bits of a small one, and a hash of any other. Places where both runs have pointers are 0. */
static uint64_t value_of(const struct rk_half halves[RK_SIDES], enum rk_side_name side,
			 uint32_t index)
{
	struct rk_bytes param = halves[side].event.launch.params.items[index];
	uint64_t value = 0;

	for (uint32_t at = 0; at < param.size; at += sizeof value) {
		uint64_t word = rk_load(param.data + at, RK_MIN(param.size - at, sizeof word));

		if (rk_pointer_at(&halves[RK_REF].event, index, at) &&
		    rk_pointer_at(&halves[RK_RUN].event, index, at))
			word = 0;
		value = param.size > sizeof value ? rk_mix(value, word) : word;
	}
	return value;
}

/* A struct may differ in nothing but its padding. */
static int weight_of(const struct rk_scalar *scalar)
{
	if (!scalar->differs || !scalar->dtype)
		return scalar->differs;
	return scalar->lineage == RK_INDEPENDENT ? 4 : 3 - rk_dtype_is_float(scalar->dtype);
}

struct rk_scalar rk_other_scalar(struct rk_walk *learner, const struct rk_half halves[RK_SIDES])
{
	const struct rk_event *ref = &halves[RK_REF].event;
	struct rk_scalar best = {0};

	for (uint32_t i = 0; i < ref->launch.params.count; i++) {
		uint64_t values[] = {value_of(halves, RK_REF, i), value_of(halves, RK_RUN, i)};
		struct rk_scalar scalar = {values[RK_REF] != values[RK_RUN],
					   i,
					   guess_type(ref->launch.params.items[i].size, values),
					   {0, values[RK_REF], values[RK_RUN]}};

		if (learner)
			scalar.lineage = rk_trace_lineage(learner, rk_key(ref->launch.kernel, i),
							  values, rk_dtype_is_float(scalar.dtype));
		if (weight_of(&scalar) > weight_of(&best))
			best = scalar;
	}
	return best;
}
