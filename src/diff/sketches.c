/* Compares steps of which at least one has only summaries. */
#include "diff/walk.h"

#include "trace/summary.h"
#include "trace/window.h"

#include <math.h>

/* No healthy step is taken to enlarge a difference by more than this. */
#define LARGEST_GAIN 1000

struct summing {
	struct rk_summary *summary;
	enum rk_dtype dtype;
	uint64_t index;
};

static void sum_piece(void *data, const uint8_t *bytes, size_t size)
{
	struct summing *s = data;

	rk_summary_extend(s->summary, s->dtype, s->index, bytes, size);
	s->index += size / rk_dtype_size(s->dtype);
}

int rk_sketch_of(struct rk_sketch *sketch, struct rk_walk *w, enum rk_side_name side,
		 const struct rk_half *half, const struct rk_region *region)
{
	int rc = 0;

	if (half->event.is_summary) {
		*sketch = half->event.sketches.items[region - half->regions.list.items];
		return 0;
	}
	*sketch = (struct rk_sketch){*region};
	for (int after = 0; rc == 0 && after < 2; after++)
		rc = rk_read_region(rk_trace_of(w, side), &half->event, region, after, sum_piece,
				    &(struct summing){after ? &sketch->after : &sketch->before,
						      rk_summary_dtype(region)},
				    w->err);
	return rc;
}

static int sketches_of(struct rk_sketch sketches[RK_SIDES], struct rk_match *m,
		       const struct rk_link *link)
{
	int rc = 0;

	RK_EACH_SIDE(side)
		if (rc == 0)
			rc = rk_sketch_of(&sketches[side], m->walk, side, &m->halves[side],
					  link->regions[side]);
	return rc;
}

static bool have_same_extent(const struct rk_link *link)
{
	return link->regions[RK_REF]->count == link->regions[RK_RUN]->count &&
	       link->regions[RK_REF]->dtype == link->regions[RK_RUN]->dtype;
}

int rk_estimate_outputs(struct rk_match *m)
{
	struct rk_sketch sketches[RK_SIDES];
	int rc = 0;

	for (size_t i = 0; i < m->regions.list.count; i++) {
		struct rk_link *link = &m->links[i];

		if (!link->size || m->allowances[i].ignored)
			continue;
		if ((rc = sketches_of(sketches, m, link)) < 0)
			break;
		RK_EACH_SIDE(side)
			link->changed |= sketches[side].before.print != sketches[side].after.print;
		if (link->changed)
			link->output = rk_tally_of_summaries(&sketches[RK_REF].after,
							     &sketches[RK_RUN].after);
		m->is_misfit |= link->output.count && !have_same_extent(link);
	}
	return rc;
}

/* Whether the data under these marks is known to have been equal when it was written. */
static bool was_equal(const struct rk_walk *w, const struct rk_mark marks[RK_SIDES])
{
	const struct rk_mark *ref = &marks[RK_REF];

	if (ref->author != marks[RK_RUN].author)
		return false;
	return (ref->author == RK_BY_STEP || ref->author == RK_BY_UPLOAD ||
		ref->author == RK_BY_FILL) &&
	       rk_partner_of(w, RK_REF, ref->item) == marks[RK_RUN].item &&
	       !rk_record_of(w, RK_RUN, marks[RK_RUN].item)->differs;
}

/* A summary does not say where in a region the difference is, so any part may be to blame. */
static struct rk_culprit likeliest_part(struct rk_match *m, const struct rk_link *link)
{
	const struct rk_half *run = &m->halves[RK_RUN];
	bool is_hosts = rk_host_can_write(&run->event.buffers.items[link->regions[RK_RUN]->buffer]);
	struct rk_culprit best = {is_hosts ? RK_HOST_DATA : RK_UNSEEN_WORK,
				  .marks[RK_RUN] = {.author = RK_BY_HOST, run->item}};
	bool is_first = true;

	for (uint64_t at = 0, size; at < link->size; at += size) {
		struct rk_culprit part = {0};
		uint64_t offsets[RK_SIDES];

		size = link->size - at;
		RK_EACH_SIDE(side) {
			const struct rk_region *region = link->regions[side];
			uint64_t allocation = rk_allocation_of(&m->halves[side], region);

			part.marks[side] =
				rk_mark_at(rk_account_of(&m->walk->sides[side].ledger, allocation),
					   region->offset + at);
			offsets[side] = region->offset + at;
			size = RK_MIN(size, part.marks[side].end - (region->offset + at));
		}
		part.origin = rk_origin_of(m->walk, part.marks, offsets);
		if (((part.origin != RK_DETOUR || part.marks[RK_RUN].author == RK_BY_FILL) &&
		     was_equal(m->walk, part.marks)) ||
		    (!is_first && part.origin <= best.origin))
			continue;
		best = part;
		is_first = false;
	}
	return best;
}

int rk_estimate_inputs(struct rk_culprit found[RK_ORIGINS], struct rk_match *m, size_t index)
{
	const struct rk_link *link = &m->links[index];
	const struct rk_buffer *buffer =
		&m->halves[RK_RUN].event.buffers.items[link->regions[RK_RUN]->buffer];
	struct rk_sketch sketches[RK_SIDES];
	struct rk_culprit culprit;
	int rc = sketches_of(sketches, m, link);

	if (rc < 0 || sketches[RK_REF].before.print == sketches[RK_RUN].before.print ||
	    (buffer->holds_pointers && m->is_moved))
		return rc;
	culprit = likeliest_part(m, link);
	culprit.tally = rk_tally_of_summaries(&sketches[RK_REF].before, &sketches[RK_RUN].before);
	found[culprit.origin] = culprit;
	return 0;
}

/* An explicit tolerance holds for the root mean square. */
static double allowed_distance(const struct rk_region *region, const struct rk_tally *tally,
			       const struct rk_tolerance *tolerance)
{
	enum rk_dtype dtype = rk_summary_dtype(region);
	double norm = sqrt(tally->expected);

	if (!tolerance->is_explicit)
		return rk_quick_share(dtype) * norm;
	return fmax(tolerance->atol * sqrt((double)region->count) + tolerance->rtol * norm,
		    (double)tolerance->ulps * rk_dtype_epsilon(dtype) * norm);
}

int rk_compare_sketches(struct rk_comparison *comparison, const struct rk_match *m)
{
	*comparison = (struct rk_comparison){0};
	for (size_t i = 0; i < m->regions.list.count; i++) {
		const struct rk_allowance *allowance = &m->allowances[i];
		const struct rk_tally *tally = &m->links[i].output;
		struct rk_difference difference = {m->regions.list.items[i]};
		double noise = allowance->own_noise;
		bool is_close = !allowance->tolerance.exact &&
				rk_dtype_is_float(rk_summary_dtype(&difference.region)) &&
				tally->furthest <= allowed_distance(&difference.region, tally,
								    &allowance->tolerance);

		if (!tally->count)
			continue;
		difference.unstable = !is_close && noise > 0 && tally->furthest <= noise;
		difference.mismatches = !is_close && !difference.unstable;
		if (!rk_vec_push(&comparison->differences, difference))
			return rk_no_memory(m->walk->err);
	}
	return 0;
}

/* Terms that cancel leave an error that goes with their own size, and not with the result's. */
static double largest_input_norm(struct rk_match *m)
{
	const struct rk_half *ref = &m->halves[RK_REF];
	double largest = 0;

	for (size_t i = 0; i < m->regions.list.count; i++) {
		const struct rk_region *region = m->links[i].regions[RK_REF];
		struct rk_sketch sketch;

		if (region && !m->links[i].changed && rk_dtype_is_float(region->dtype) &&
		    rk_sketch_of(&sketch, m->walk, RK_REF, ref, region) == 0)
			largest = fmax(largest, sqrt(sketch.before.squares));
	}
	return largest;
}

static const char *doubt_in_link(struct rk_match *m, size_t index, const struct rk_inputs *inputs)
{
	const struct rk_region *region = &m->regions.list.items[index];
	const struct rk_tolerance *tolerance = &m->allowances[index].tolerance;
	const struct rk_known_kernel *kernel = m->halves[RK_REF].kernel;
	const struct rk_tally *tally = &m->links[index].output;
	struct rk_culprit found[RK_ORIGINS] = {0};
	double share = rk_tally_share(tally);

	rk_estimate_inputs(found, m, index);
	if (found[RK_HOST_DATA].tally.count && !found[RK_HOST_DATA].tally.bag)
		return "the host gave it other data, in a buffer that it may overwrite";
	if ((found[RK_FRESH_MEMORY].tally.count || found[RK_HOST_DATA].tally.count) && tally->bag)
		return "a buffer differs that may be only partly written";
	if (inputs->has_drift &&
	    share < fmax(LARGEST_GAIN * fmax(inputs->drift, inputs->stale_drift), RK_CLEAR_SHARE))
		return "its outputs differ, and its inputs had drifted apart already";
	if (tolerance->exact)
		return NULL;
	if ((!kernel->ptx_entry || kernel->traits & (RK_USES_ATOMICS | RK_USES_CLOCK)) &&
	    (!tally->bag || !rk_dtype_is_float(region->dtype)))
		return "its outputs differ in a way that atomics or a clock may decide";
	if (m->is_moved && !rk_dtype_is_float(region->dtype) &&
	    (region->typed_by == RK_TYPED_BY_NOTHING ||
	     rk_dtype_size(region->dtype) == sizeof(void *)))
		return "a buffer differs that may hold pointers";
	if (!tolerance->is_explicit && share < RK_CLEAR_SHARE &&
	    tally->furthest <= rk_quick_share(rk_summary_dtype(region)) * largest_input_norm(m))
		return "its outputs differ by little beside its inputs, which rounding may explain";
	return NULL;
}

const char *rk_doubt_in_sketches(struct rk_match *m, const struct rk_comparison *comparison,
				 const struct rk_inputs *inputs)
{
	const char *doubt = "its buffers have other sizes in the two runs";

	for (size_t i = 0; doubt && !m->is_misfit && i < m->regions.list.count; i++) {
		const struct rk_region *region = &m->regions.list.items[i];

		RK_EACH(difference, &comparison->differences)
			if (difference->mismatches && difference->region.buffer == region->buffer &&
			    difference->region.offset == region->offset)
				doubt = doubt_in_link(m, i, inputs);
	}
	return doubt;
}
