/* Measures how far other runs on the good machine are from the recording. */
#include "diff/walk.h"

#include <math.h>

static bool add_spread(struct rk_noise *noise, struct rk_spread spread)
{
	RK_EACH(known, &noise->list) {
		if (known->buffer == spread.buffer && known->offset == spread.offset &&
		    known->is_own == spread.is_own) {
			known->distance = fmax(known->distance, spread.distance);
			return true;
		}
	}
	return rk_vec_push(&noise->list, spread);
}

int rk_note_spread(struct rk_walk *w, uint64_t event, struct rk_spread spread)
{
	struct rk_noise *noise = &w->variation->events.items[event];

	w->variation->varied += !noise->list.count;
	return add_spread(noise, spread) ? 0 : rk_no_memory(w->err);
}

/* Other data from a host that has seen no noise is none. Nor is a NaN in only some runs. */
int rk_note_variation(struct rk_match *m)
{
	struct rk_variation *variation = m->walk->variation;
	struct rk_inputs inputs;
	bool is_own;
	int rc;

	if (m->is_renamed || m->is_reshaped) {
		variation->unpaired++;
		return 0;
	}
	rc = rk_survey_inputs(&inputs, m);
	rk_outputs_free(&inputs.restored);
	if (m->walk->host_drift == 0 &&
	    (inputs.culprit.origin == RK_HOST_DATA || m->scalar.dtype)) {
		if (!variation->has_other_data)
			variation->other_data = m->halves[RK_REF].event.step;
		variation->has_other_data = m->walk->has_diverged = true;
		return rc;
	}
	is_own = !inputs.has_drift && inputs.culprit.origin <= RK_FRESH_MEMORY && !m->scalar.dtype;
	for (size_t i = 0; rc == 0 && i < m->regions.list.count; i++) {
		const struct rk_link *link = &m->links[i];
		const struct rk_region *region = link->regions[RK_REF];
		double distance = link->output.furthest;

		if (!link->output.count || !isfinite(distance))
			continue;
		if (!m->is_summary)
			distance = rk_distance(region->dtype, link->output.worst.expected,
					       link->output.worst.actual);
		rc = rk_note_spread(
			m->walk, m->halves[RK_REF].event.id,
			(struct rk_spread){region->buffer, region->offset, distance, is_own});
	}
	return rc;
}

int rk_measure_variation(struct rk_variation *variation, struct rk_trace *reference,
			 struct rk_trace *run, struct rk_error *err)
{
	struct rk_rules rules = {0};
	struct rk_diff_options options = {{.rules = &rules}};
	struct rk_verdict unused;
	struct rk_walk w = {
		{{{reference}}, {{run}}}, &options, &unused, .variation = variation, .err = err};
	int rc;

	while (variation->events.count < rk_trace_summary(reference)->events)
		if (!rk_vec_push(&variation->events, (struct rk_noise){0}))
			return rk_no_memory(err);
	rk_verdict_start(&unused, "");
	rc = rk_walk(&w);
	rk_verdict_free(&unused);
	return rc;
}

void rk_write_variation(struct rk_writer *writer, const struct rk_variation *variation)
{
	RK_EACH(noise, &variation->events)
		if (noise->list.count)
			rk_write_noise(writer, noise - variation->events.items, noise);
}

void rk_variation_free(struct rk_variation *variation)
{
	RK_EACH(noise, &variation->events)
		rk_vec_free(&noise->list);
	rk_vec_free(&variation->events);
}
