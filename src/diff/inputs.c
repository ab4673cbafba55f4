/* Finds out why a step's inputs differ between the runs. */
#include "diff/walk.h"

#include "trace/summary.h"

#include <math.h>

/* Data from the host that differs this many times as much as what it has read is no feedback. */
#define FAR_BEYOND 1000

static bool either_is(const struct rk_mark marks[RK_SIDES], enum rk_author author)
{
	return marks[RK_REF].author == author || marks[RK_RUN].author == author;
}

static bool are_partners(const struct rk_walk *w, const struct rk_mark marks[RK_SIDES],
			 enum rk_author author)
{
	return marks[RK_REF].author == author && marks[RK_RUN].author == author &&
	       rk_partner_of(w, RK_REF, marks[RK_REF].item) == marks[RK_RUN].item;
}

/* A pointer or a copy with a wrong offset brings the right step's data from the wrong place. */
static bool is_same_place(const struct rk_mark marks[RK_SIDES], const uint64_t offsets[RK_SIDES])
{
	return marks[RK_REF].part == marks[RK_RUN].part &&
	       rk_place_in(&marks[RK_REF], offsets[RK_REF]) ==
		       rk_place_in(&marks[RK_RUN], offsets[RK_RUN]);
}

enum rk_origin rk_origin_of(const struct rk_walk *w, const struct rk_mark marks[RK_SIDES],
			    const uint64_t offsets[RK_SIDES])
{
	if (either_is(marks, RK_BY_IGNORED))
		return RK_DRIFT;
	if (either_is(marks, RK_BY_UNSEEN))
		return RK_UNSEEN_WORK;
	if (rk_lead_behind(w, RK_REF, &marks[RK_REF]) || rk_lead_behind(w, RK_RUN, &marks[RK_RUN]))
		return RK_DETOUR;
	if (either_is(marks, RK_BY_NOBODY))
		return RK_FRESH_MEMORY;
	if (are_partners(w, marks, RK_BY_UPLOAD) && !is_same_place(marks, offsets) &&
	    !rk_record_of(w, RK_RUN, marks[RK_RUN].item)->differs)
		return RK_DETOUR;
	if (marks[RK_RUN].author == RK_BY_UPLOAD || marks[RK_RUN].author == RK_BY_HOST)
		return RK_HOST_DATA;
	return are_partners(w, marks, RK_BY_STEP) && is_same_place(marks, offsets) ? RK_DRIFT
										   : RK_DETOUR;
}

enum rk_lineage rk_lineage_of(const struct rk_walk *w, const struct rk_mark *mark)
{
	enum rk_lineage lineage = rk_record_of(w, RK_RUN, mark->item)->lineage;

	if (mark->author == RK_BY_UPLOAD && lineage != RK_UNCHANGED)
		return lineage;
	return w->host_drift > 0 ? RK_MAY_BE_FEEDBACK : RK_INDEPENDENT;
}

const struct rk_changed_input *rk_file_before(struct rk_walk *w, uint32_t item)
{
	const struct rk_changed_input *file;
	struct rk_event event;

	if (!w->verdict->changed_inputs.count ||
	    rk_trace_event(&event, rk_trace_of(w, RK_RUN), rk_record_of(w, RK_RUN, item)->event,
			   NULL) < 0)
		return NULL;
	file = rk_changed_before(w->verdict, event.time);
	rk_event_free(&event);
	return file;
}

const struct rk_changed_input *rk_file_behind(struct rk_walk *w, const struct rk_culprit *culprit)
{
	const struct rk_mark *mark = &culprit->marks[RK_RUN];

	if (culprit->origin != RK_HOST_DATA ||
	    (rk_lineage_of(w, mark) == RK_MAY_BE_FEEDBACK &&
	     rk_tally_share(&culprit->tally) < fmin(FAR_BEYOND * w->host_drift, 1)))
		return NULL;
	return rk_file_before(w, mark->item);
}

/* Data from any origin is as good as drift while it is within the quick rule as a whole. */
static bool is_harmless(struct rk_walk *w, const struct rk_culprit *culprit)
{
	enum rk_dtype dtype = rk_summary_dtype(&culprit->region);
	enum rk_lineage lineage = culprit->origin == RK_HOST_DATA
					  ? rk_lineage_of(w, &culprit->marks[RK_RUN])
					  : RK_INDEPENDENT;

	return culprit->origin == RK_DRIFT ||
	       (culprit->origin != RK_FRESH_MEMORY &&
		rk_is_host_drift(w, lineage, dtype, rk_tally_share(&culprit->tally)));
}

static bool is_likelier(const struct rk_culprit *a, const struct rk_culprit *b)
{
	if (a->may_be_garbage != b->may_be_garbage)
		return a->may_be_garbage ? b->origin <= RK_FRESH_MEMORY
					 : a->origin > RK_FRESH_MEMORY;
	return a->origin != b->origin ? a->origin > b->origin
				      : a->marks[RK_RUN].item < b->marks[RK_RUN].item;
}

static int survey_link(struct rk_inputs *inputs, struct rk_match *m, size_t link)
{
	struct rk_culprit found[RK_ORIGINS] = {0};
	double *drift = m->links[link].changed ? &inputs->stale_drift : &inputs->drift;
	int rc =
		m->is_summary ? rk_estimate_inputs(found, m, link) : rk_scan_inputs(found, m, link);
	unsigned guilty = 0;

	for (enum rk_origin origin = 0; origin < RK_ORIGINS; origin++) {
		struct rk_culprit *culprit = &found[origin];

		culprit->origin = origin;
		culprit->region = m->regions.list.items[link];
		if (!culprit->tally.count)
			continue;
		culprit->may_be_garbage = m->links[link].changed &&
					  culprit->marks[RK_RUN].author == RK_BY_HOST &&
					  !rk_file_behind(m->walk, culprit);
		if (m->allowances[link].ignored || is_harmless(m->walk, culprit)) {
			inputs->has_drift = true;
			inputs->has_feedback |=
				origin == RK_HOST_DATA && !m->allowances[link].ignored &&
				rk_tally_share(&culprit->tally) >
					rk_quick_share(rk_summary_dtype(&culprit->region));
			*drift = fmax(*drift, rk_tally_share(&culprit->tally));
			continue;
		}
		guilty |= 1U << origin;
		if (is_likelier(culprit, &inputs->culprit))
			inputs->culprit = *culprit;
	}
	if (rc < 0 || !guilty || m->is_summary)
		return rc;
	return rk_restore_inputs_of(&inputs->restored, m, link, guilty);
}

int rk_survey_inputs(struct rk_inputs *inputs, struct rk_match *m)
{
	int rc = 0;

	*inputs = (struct rk_inputs){0};
	for (size_t i = 0; rc == 0 && i < m->regions.list.count; i++)
		if (m->links[i].size)
			rc = survey_link(inputs, m, i);
	return rc;
}
