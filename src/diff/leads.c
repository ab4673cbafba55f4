/* Steps that the runs do not have alike, until their data shows whether that matters. */
#include "diff/walk.h"

#include <inttypes.h>

int rk_add_lead(struct rk_walk *w, struct rk_lead lead)
{
	if (!rk_vec_push(&w->leads, lead))
		return rk_no_memory(w->err);
	RK_EACH_SIDE(side)
		if (lead.items[side] != RK_UNPAIRED)
			rk_record_of(w, side, lead.items[side])->lead = w->leads.count;
	return 0;
}

void rk_use_leads(struct rk_walk *w, enum rk_side_name side, uint64_t allocation, uint64_t start,
		  uint64_t end, bool exposes)
{
	const struct rk_account *account = rk_account_of(&w->sides[side].ledger, allocation);

	for (struct rk_mark mark = {.end = start}; w->leads.count && mark.end < end;) {
		struct rk_lead *lead;

		mark = rk_mark_at(account, mark.end);
		if (!(lead = rk_lead_behind(w, side, &mark)))
			continue;
		lead->was_used = true;
		lead->was_exposed |= exposes;
	}
}

static uint64_t blocks_in(const struct rk_launch *launch)
{
	return (uint64_t)launch->grid[0] * launch->grid[1] * launch->grid[2];
}

static void describe_shape(struct rk_divergence *d, const struct rk_walk *w)
{
	uint64_t expected = blocks_in(&d->expected_launch);
	uint64_t actual = blocks_in(&d->launch);
	uint32_t sms[] = {rk_first_device(rk_trace_of(w, RK_REF)).sms,
			  rk_first_device(rk_trace_of(w, RK_RUN)).sms};

	d->kind = RK_DIVERGENCE_LAUNCH_CONFIG;
	rk_error_set(&d->error, "it is launched in another shape, and gives other values");
	if (!sms[RK_REF] || !sms[RK_RUN] || sms[RK_REF] == sms[RK_RUN] || expected % sms[RK_REF] ||
	    actual % sms[RK_RUN])
		return;
	d->cause = "sm-count";
	rk_error_set(&d->evidence,
		     "the grid follows the number of SMs: %" PRIu64 " blocks for %u, and %" PRIu64
		     " for %u",
		     expected, sms[RK_REF], actual, sms[RK_RUN]);
}

static void describe_lead(struct rk_divergence *d, struct rk_walk *w,
			  const struct rk_half halves[RK_SIDES])
{
	const struct rk_known_kernel *ref = halves[RK_REF].kernel;
	const struct rk_known_kernel *run = halves[RK_RUN].kernel;
	struct rk_scalar scalar;

	d->kind = RK_DIVERGENCE_SEQUENCE;
	if (ref && !run)
		rk_explain_absence(d, w);
	if (!ref || !run)
		rk_error_set(&d->error, "only %s launches it here",
			     ref ? "the reference" : "this run");
	else if (!rk_have_same_name(w, halves) ||
		 !rk_have_same_parameters(&d->expected_launch, &d->launch))
		rk_error_set(&d->error, "this run launches %.400s in its place", run->name);
	else if (!rk_is_same_shape(&d->expected_launch, &d->launch))
		describe_shape(d, w);
	else if ((scalar = rk_other_scalar(NULL, halves)).differs)
		rk_describe_scalar(d, &scalar);
	else
		rk_error_set(&d->error, "it is given other buffers than in the reference");
}

/* The other run's place for a step that it lacks: its first item after the pair that came before.
 */
static uint32_t item_beside(const struct rk_walk *w, enum rk_side_name side, uint32_t item)
{
	uint32_t last = w->sides[!side].records.count - 1;

	while (item > 0 && rk_partner_of(w, side, item) == RK_UNPAIRED)
		item--;
	if (rk_partner_of(w, side, item) == RK_UNPAIRED)
		return 0;
	return RK_MIN(rk_partner_of(w, side, item) + 1, last);
}

/* Gives a step that one run lacks a number and a time in that run too. */
static int place_lone_lead(struct rk_divergence *d, struct rk_walk *w, const struct rk_lead *lead)
{
	struct rk_half beside;
	int rc;

	if (lead->items[RK_REF] == RK_UNPAIRED && w->sides[RK_REF].records.count)
		d->step =
			rk_record_of(w, RK_REF, item_beside(w, RK_RUN, lead->items[RK_RUN]))->step;
	if (lead->items[RK_RUN] != RK_UNPAIRED)
		return 0;
	rc = rk_open_half(&beside, w, RK_RUN, item_beside(w, RK_REF, lead->items[RK_REF]));
	d->time = beside.event.time;
	d->run_step = beside.event.step;
	rk_close_half(&beside);
	return rc;
}

static int enter(struct rk_walk *w, struct rk_divergence *d, const char *doubt)
{
	if (!doubt)
		return rk_enter_unless_file(w, d);
	rk_error_set(&d->error, "%s, %s", d->error.message, doubt);
	rk_enter_doubt(w, d->step, d->name, d->error.message);
	return 0;
}

/* `culprit` is NULL when nothing has used the lead's data. `doubt` makes it a gap. */
static int enter_lead(struct rk_walk *w, const struct rk_lead *lead,
		      const struct rk_culprit *culprit, struct rk_symptom symptom,
		      const char *doubt)
{
	struct rk_half halves[RK_SIDES] = {0};
	struct rk_divergence d;
	int rc = 0;

	RK_EACH_SIDE(side)
		if (rc == 0)
			rc = rk_open_half(&halves[side], w, side, lead->items[side]);
	d = rk_divergence_at(halves);
	describe_lead(&d, w, halves);
	if (d.kind == RK_DIVERGENCE_LAUNCH_CONFIG && lead->footprint == RK_SOME_LEFT_OUT)
		rk_error_set(&d.error, "one of the two launches leaves elements out, as when a "
				       "kernel has no grid-stride loop");
	d.difference = lead->difference;
	d.has_elements = lead->has_elements;
	d.manner = lead->manner;
	d.was_rerun = lead->was_rerun;
	if (!d.difference.mismatches && culprit && culprit->tally.count)
		rk_describe_culprit(&d, culprit);
	if (culprit && !doubt && d.kind == RK_DIVERGENCE_SEQUENCE)
		rk_error_set(&d.error, "%s, and other data reaches %sstep %" PRIu64,
			     d.error.message, symptom.name[0] ? "" : "the host before ",
			     symptom.step);
	if (rc == 0 && (rc = place_lone_lead(&d, w, lead)) == 0)
		rc = enter(w, &d, doubt);
	RK_EACH_SIDE(side)
		rk_close_half(&halves[side]);
	return rc;
}

/* An extra step has changed data in place, which the other run uses as it was. */
static bool is_tampering(const struct rk_walk *w, const struct rk_lead *lead,
			 enum rk_side_name side, const struct rk_mark *other)
{
	return lead->overwritten.author && lead->overwritten.author == other->author &&
	       !rk_lead_behind(w, !side, other) &&
	       rk_partner_of(w, side, lead->overwritten.item) == other->item;
}

/* Neither run has a step that the other lacks, but other copies or fills have led here. */
static int blame_route(struct rk_walk *w, const struct rk_culprit *culprit,
		       struct rk_symptom symptom, const char *doubt)
{
	struct rk_divergence d = {symptom.step,
				  symptom.name[0] ? symptom.name : culprit->region.name,
				  RK_DIVERGENCE_SEQUENCE};
	struct rk_half writer;
	int rc = rk_open_half(&writer, w, RK_RUN, culprit->marks[RK_RUN].when);

	d.time = writer.event.time;
	d.run_step = symptom.step;
	rk_describe_culprit(&d, culprit);
	rk_error_set(&d.error,
		     "%s holds the data of other steps, copies or fills than in the reference, or "
		     "another part of it",
		     culprit->region.name);
	rk_close_half(&writer);
	return rc < 0 ? rc : enter(w, &d, doubt);
}

static const struct rk_lead *first_of_chain(const struct rk_walk *w, const struct rk_lead *lead)
{
	while (lead->earlier)
		lead = &w->leads.items[lead->earlier - 1];
	return lead;
}

/* Where each run has a stretch of its own, the last writers of the two stand for it. */
static bool choose_lead(struct rk_lead *chosen, struct rk_walk *w, const struct rk_culprit *culprit)
{
	bool found = false;

	*chosen = (struct rk_lead){{RK_UNPAIRED, RK_UNPAIRED}};
	RK_EACH_SIDE(side) {
		const struct rk_lead *lead = rk_lead_behind(w, side, &culprit->marks[side]);

		if (!lead)
			continue;
		lead = first_of_chain(w, lead);
		found = true;
		if (is_tampering(w, lead, side, &culprit->marks[!side]) ||
		    (lead->items[RK_REF] != RK_UNPAIRED && lead->items[RK_RUN] != RK_UNPAIRED)) {
			*chosen = *lead;
			chosen->is_sure |= lead->overwritten.author != RK_BY_NOBODY;
			break;
		}
		RK_EACH_SIDE(own)
			chosen->items[own] = RK_MIN(chosen->items[own], lead->items[own]);
	}
	return found;
}

int rk_blame_detour(struct rk_walk *w, const struct rk_culprit *culprit, struct rk_symptom symptom)
{
	struct rk_lead lead;
	bool found = choose_lead(&lead, w, culprit);
	const char *doubt = symptom.doubt;

	if (lead.is_doubtful)
		doubt = "which the host may have chosen by results that had drifted apart";
	else if (!culprit->tally.count)
		doubt = "and the traces do not show the data that reaches the host from there";
	else if (!symptom.name[0] && lead.footprint == RK_OTHER_LAYOUT)
		doubt = "which may be partial results that the host puts together";
	else if (w->verdict->is_summary &&
		 (symptom.share < RK_CLEAR_SHARE || !rk_dtype_is_float(culprit->region.dtype)))
		doubt = "and summaries do not show whether that matters";
	else if (!lead.is_sure && symptom.share <= RK_DETOUR_GAIN * w->drift)
		doubt = "and the runs had drifted too far apart to judge that by its data";
	return found ? enter_lead(w, &lead, culprit, symptom, doubt)
		     : blame_route(w, culprit, symptom, doubt);
}

int rk_blame_lead(struct rk_walk *w, const struct rk_lead *lead, const char *doubt)
{
	return enter_lead(w, first_of_chain(w, lead), NULL, (struct rk_symptom){0}, doubt);
}

static bool is_conclusive(const struct rk_walk *w, const struct rk_lead *lead)
{
	bool is_cut = rk_trace_was_stopped(rk_trace_of(w, RK_REF)) ||
		      rk_trace_was_stopped(rk_trace_of(w, RK_RUN)) ||
		      w->sides[RK_REF].has_unseen_work;

	if (lead->is_doubtful || w->verdict->is_summary)
		return false;
	/* The later steps, which showed that it matters, were cut from both. */
	if (rk_trace_fact(rk_trace_of(w, RK_REF), "cut-to") &&
	    rk_trace_fact(rk_trace_of(w, RK_RUN), "cut-to"))
		return true;
	return lead->footprint == RK_SOME_LEFT_OUT || (!is_cut && (lead->is_sure || w->drift == 0));
}

/* A step whose outputs nothing reads is all that the program has to show for itself. */
int rk_settle_unused_leads(struct rk_walk *w)
{
	int rc = 0;

	RK_EACH(lead, &w->leads) {
		bool is_paired =
			lead->items[RK_REF] != RK_UNPAIRED && lead->items[RK_RUN] != RK_UNPAIRED;

		if (rc < 0 || w->has_diverged ||
		    (lead->was_used && !(is_paired && lead->was_exposed)))
			continue;
		if (is_paired && !lead->was_used)
			rc = rk_blame_lead(
				w, lead,
				is_conclusive(w, first_of_chain(w, lead))
					? NULL
					: "and no later step shows whether that matters");
		else if (lead->is_shared || lead->was_exposed)
			rc = rk_blame_lead(w, lead, "and the host can read what it wrote");
	}
	return rc;
}
