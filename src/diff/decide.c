/*
 * Decides about a step that both runs have. When its outputs differ, the reference's code runs on
 * the run's inputs. If that gives other outputs than the run's, the step is at fault. If not, its
 * inputs are, unless they still give those outputs with all but their drift taken back.
 */
#include "diff/walk.h"

#include "trace/summary.h"

#include <math.h>

#define LEAST_GAIN 1.1

struct trial {
	struct rk_match *m;
	struct rk_walk *w;
	uint64_t step;
	const char *name;
	struct rk_comparison direct; /* of the two traces */
	struct rk_inputs inputs;
	double share;
};

static struct rk_landmark landmark_of(const struct trial *t, size_t link)
{
	return (struct rk_landmark){t->step,
				    rk_verdict_text(t->w->verdict, t->name),
				    t->w->verdict->role,
				    t->m->halves[RK_RUN].event.time,
				    t->m->regions.list.items[link],
				    t->m->links[link].output.first,
				    .site = rk_site_of(t->w->verdict, t->step)};
}

/* A difference of less than one unit in the last place is rounded up to one, so it counts as one.
 */
void rk_note_landmark(struct rk_verdict *verdict, struct rk_landmark here,
		      const struct rk_tally *output, bool has_drift, double drift)
{
	if (!verdict->first_bit.name || here.time < verdict->first_bit.time)
		verdict->first_bit = here;
	if (!has_drift || !rk_dtype_is_float(here.region.dtype))
		return;
	here.gain = rk_tally_share(output) / fmax(drift, rk_dtype_epsilon(here.region.dtype));
	if (here.gain > fmax(verdict->amplifier.gain, LEAST_GAIN))
		verdict->amplifier = here;
}

static void note_landmarks(const struct trial *t, size_t link)
{
	double before = t->inputs.drift > 0 ? t->inputs.drift : t->inputs.stale_drift;

	rk_note_landmark(t->w->verdict, landmark_of(t, link), &t->m->links[link].output,
			 t->inputs.has_drift, before);
}

static bool is_shared(const struct rk_match *m, const struct rk_region *region)
{
	return rk_host_can_write(&m->halves[RK_RUN].event.buffers.items[region->buffer]);
}

/* Its outputs are drift from here on. */
static void let_drift(const struct trial *t)
{
	t->w->drift = fmax(t->w->drift, t->share);
	for (size_t i = 0; i < t->m->regions.list.count; i++)
		if (is_shared(t->m, &t->m->regions.list.items[i]))
			rk_show_host(t->w, t->m->regions.list.items[i].dtype,
				     rk_tally_share(&t->m->links[i].output));
}

static int pass(const struct trial *t, const struct rk_comparison *comparison)
{
	struct rk_verdict *verdict = t->w->verdict;

	rk_verdict_pass(verdict, t->step, t->name, comparison);
	verdict->inexact += !comparison->differences.count;
	verdict->drift = fmax(verdict->drift, t->share);
	if (t->inputs.has_feedback)
		rk_remark(verdict, RK_REMARK_NOTE, t->step, t->name,
			  "the host gave it other values, which are taken to come from results "
			  "that had drifted apart");
	for (size_t i = 0; i < t->m->regions.list.count; i++)
		if (t->m->links[i].output.count)
			note_landmarks(t, i);
	let_drift(t);
	return 0;
}

static int doubt(const struct trial *t, const char *reason)
{
	rk_enter_doubt(t->w, t->step, t->name, reason);
	t->w->verdict->compared--;
	let_drift(t);
	return 0;
}

static int blame_step(const struct trial *t, const struct rk_comparison *comparison, bool was_rerun)
{
	struct rk_divergence d = rk_divergence_at(t->m->halves);

	rk_describe_values(&d, comparison);
	d.was_rerun = was_rerun;
	d.has_elements = !t->m->is_summary;
	for (size_t i = 0; !was_rerun && i < t->m->regions.list.count; i++)
		if (rk_streq(t->m->regions.list.items[i].name, d.difference.region.name))
			d.manner = rk_tally_manner(&t->m->links[i].output);
	rk_enter_divergence(t->w, &d);
	return 0;
}

static bool is_unlike(const struct rk_match *m)
{
	return m->is_renamed || m->is_reshaped;
}

static enum rk_footprint footprint_of(const struct trial *t)
{
	const struct rk_match *m = t->m;
	bool is_uneven = m->is_misfit;
	bool differs = m->is_misfit || m->scalar.dtype;

	if (m->is_summary)
		return m->is_reshaped || differs ? RK_OTHER_LAYOUT : RK_SAME_ELEMENTS;
	for (size_t i = 0; i < m->regions.list.count; i++) {
		const struct rk_link *link = &m->links[i];

		is_uneven |= link->output.count > link->shared.count;
		differs |= rk_tally_share(&link->shared) >
			   rk_quick_share(rk_summary_dtype(&m->regions.list.items[i])) +
				   RK_DETOUR_GAIN * t->w->drift;
	}
	if (!is_uneven)
		return RK_SAME_ELEMENTS;
	return differs ? RK_OTHER_LAYOUT : RK_SOME_LEFT_OUT;
}

static int add_lead(const struct trial *t, const struct rk_comparison *comparison, bool was_rerun)
{
	const struct rk_match *m = t->m;
	const struct rk_culprit *culprit = &t->inputs.culprit;
	const struct rk_difference *difference = rk_first_mismatch(comparison);
	struct rk_lead lead = {{m->halves[RK_REF].item, m->halves[RK_RUN].item}};
	int rc;

	if (difference)
		lead.difference = *difference;
	lead.has_elements = difference && !m->is_summary;
	lead.was_rerun = was_rerun;
	lead.is_doubtful = m->scalar.differs && m->scalar.lineage == RK_MAY_BE_FEEDBACK;
	lead.is_sure =
		was_rerun && !m->is_reshaped && !m->is_misfit && culprit->origin != RK_DETOUR;
	RK_EACH_SIDE(side)
		if (culprit->origin == RK_DETOUR &&
		    rk_lead_behind(t->w, side, &culprit->marks[side]))
			lead.earlier = rk_record_of(t->w, side, culprit->marks[side].item)->lead;
	rk_map_put(&t->w->court.diverged_kernels, rk_key(0, m->halves[RK_REF].kernel->record->id),
		   1);
	lead.footprint = footprint_of(t);
	if ((rc = rk_add_lead(t->w, lead)) < 0)
		return rc;
	/* The host may read it at any time, and has no other copy of what is missing. */
	if (lead.footprint == RK_SOME_LEFT_OUT && difference && is_shared(m, &difference->region))
		return rk_blame_lead(t->w, &lead, NULL);
	return 0;
}

static bool comes_from_file(const struct trial *t)
{
	return rk_file_behind(t->w, &t->inputs.culprit);
}

/* Passes the step if whole runs on the good machine were as far apart. */
static int pass_as_run_noise(bool *passed, const struct trial *t)
{
	struct rk_match *m = t->m;
	struct rk_comparison comparison = {0};
	bool any = false;
	int rc = 0;

	for (size_t i = 0; i < m->regions.list.count; i++) {
		any |= m->allowances[i].run_noise > 0;
		m->allowances[i].own_noise = m->allowances[i].run_noise;
	}
	if (any)
		rc = m->is_summary ? rk_compare_sketches(&comparison, m)
				   : rk_confront(&comparison, m, false);
	*passed = any && rc == 0 && !m->is_misfit && !rk_first_mismatch(&comparison);
	if (*passed)
		pass(t, &comparison);
	rk_comparison_free(&comparison);
	return rc;
}

static int blame_inputs(const struct trial *t)
{
	bool passed = false;
	int rc = comes_from_file(t) ? 0 : pass_as_run_noise(&passed, t);

	if (rc < 0 || passed)
		return rc;
	if (t->inputs.culprit.origin == RK_DETOUR && (is_unlike(t->m) || t->m->is_misfit))
		return add_lead(t, &t->direct, false);
	rc = rk_blame_culprit(t->m, &t->inputs.culprit, t->share);
	let_drift(t);
	return rc;
}

static bool is_scalar_drift(const struct trial *t)
{
	const struct rk_scalar *scalar = &t->m->scalar;
	struct rk_tally tally = {0};

	if (!rk_dtype_is_float(scalar->dtype))
		return false;
	rk_tally_add(&tally, scalar->dtype, scalar->element);
	return rk_is_host_drift(t->w, scalar->lineage, scalar->dtype, rk_tally_share(&tally));
}

/* No rerun can say whether the step or its inputs are to blame. */
static int decide_blindly(struct trial *t, const char *obstacle)
{
	struct rk_match *m = t->m;
	struct rk_error reason;
	const char *unclear;
	bool passed;
	int rc;

	if (t->inputs.culprit.origin > RK_FRESH_MEMORY && !t->inputs.culprit.may_be_garbage)
		return blame_inputs(t);
	if ((rc = pass_as_run_noise(&passed, t)) < 0 || passed)
		return rc;
	t->inputs.has_drift |= is_scalar_drift(t);
	if (is_unlike(m) || (m->scalar.dtype && !is_scalar_drift(t)))
		return add_lead(t, &t->direct, false);
	if (m->is_summary) {
		unclear = rk_doubt_in_sketches(m, &t->direct, &t->inputs);
		return unclear ? doubt(t, unclear) : blame_step(t, &t->direct, false);
	}
	if (!t->inputs.has_drift && !m->scalar.differs && rk_first_mismatch(&t->direct)) {
		rk_error_set(&t->direct.no_referee, "%s", obstacle);
		return blame_step(t, &t->direct, false);
	}
	rk_error_set(
		&reason,
		"its inputs and its outputs differ, and the reference's code cannot run on this "
		"run's inputs: %s",
		obstacle);
	return doubt(t, reason.message);
}

static bool agrees(const struct rk_outcome *outcome)
{
	return outcome->state == RK_RAN && !rk_first_mismatch(&outcome->comparison);
}

/* The step itself is sound, as `sound` has shown. */
static int try_inputs(struct trial *t, enum rk_experiment experiment,
		      const struct rk_outcome *sound)
{
	struct rk_outcome outcome;
	int rc;

	if (t->inputs.culprit.origin == RK_DRIFT)
		return pass(t, &sound->comparison);
	if ((rc = rk_experiment(&outcome, t->m, experiment, &t->inputs.restored)) == 0)
		rc = agrees(&outcome) ? pass(t, &sound->comparison) : blame_inputs(t);
	rk_comparison_free(&outcome.comparison);
	return rc;
}

static int try_feedback(struct trial *t, const struct rk_outcome *sound)
{
	t->inputs.has_feedback |= t->m->scalar.lineage == RK_MAY_BE_FEEDBACK;
	return try_inputs(t, RK_AS_RUN, sound);
}

/* A float is data. A count or a shape may only lay the same data out in another way. */
static int blame_launch(const struct trial *t, const struct rk_outcome *first)
{
	const struct rk_comparison *shown =
		first->state == RK_RAN ? &first->comparison : &t->direct;
	struct rk_match *m = t->m;
	bool passed;
	int rc = pass_as_run_noise(&passed, t);

	if (rc < 0 || passed)
		return rc;
	if (!m->is_reshaped && rk_dtype_is_float(m->scalar.dtype) &&
	    m->scalar.lineage == RK_INDEPENDENT && t->inputs.culprit.origin != RK_DETOUR)
		return rk_blame_scalar(m, shown);
	return add_lead(t, shown, first->state == RK_RAN);
}

/* The reference's launch gives other outputs than the run's. Does the run's own launch? */
static int try_launch(struct trial *t, const struct rk_outcome *first)
{
	struct rk_match *m = t->m;
	struct rk_outcome own;
	int rc = rk_experiment(&own, m, RK_AS_RUN, NULL);

	if (rc == 0 && own.state == RK_RAN && !agrees(&own) && !m->is_reshaped)
		rc = blame_step(t, &own.comparison, true);
	else if (rc == 0 && agrees(&own) && !m->is_reshaped && is_scalar_drift(t))
		rc = try_feedback(t, &own);
	else if (rc == 0)
		rc = blame_launch(t, first);
	rk_comparison_free(&own.comparison);
	return rc;
}

static int try_step(struct trial *t)
{
	struct rk_match *m = t->m;
	struct rk_outcome first;
	int rc = rk_experiment(&first, m, RK_AS_REFERENCE, NULL);
	bool has_tried = first.state != RK_RUN_IMPOSSIBLE && first.state != RK_RUN_HUNG;

	if (rc < 0)
		return rc;
	t->w->verdict->reruns += first.state == RK_RAN;
	if (first.state == RK_RAN)
		t->w->verdict->stand_in = t->w->court.worker.device;
	if (agrees(&first))
		rc = try_inputs(t, RK_AS_REFERENCE, &first);
	else if (comes_from_file(t))
		rc = blame_inputs(t);
	else if (has_tried && !m->is_renamed && (m->is_reshaped || m->scalar.differs))
		rc = try_launch(t, &first);
	else if (first.state != RK_RAN)
		rc = decide_blindly(t, first.text.message);
	else
		rc = m->is_renamed ? add_lead(t, &first.comparison, true)
				   : blame_step(t, &first.comparison, true);
	rk_comparison_free(&first.comparison);
	return rc;
}

/* On equal inputs the reference's own results are the best that there are. */
static int hear_referee(struct trial *t)
{
	int rc;

	rk_comparison_free(&t->direct);
	if ((rc = rk_confront(&t->direct, t->m, true)) < 0)
		return rc;
	return rk_first_mismatch(&t->direct) ? blame_step(t, &t->direct, false)
					     : pass(t, &t->direct);
}

static int judge(struct trial *t)
{
	struct rk_match *m = t->m;
	int rc = m->is_summary ? rk_compare_sketches(&t->direct, m)
			       : rk_confront(&t->direct, m, false);

	if (rc < 0 || (rc = rk_survey_inputs(&t->inputs, m)) < 0)
		return rc;
	if (!rk_first_mismatch(&t->direct) && !m->is_misfit)
		return pass(t, &t->direct);
	if (comes_from_file(t) && !t->inputs.has_drift)
		return blame_inputs(t);
	if (m->is_summary)
		return decide_blindly(t, "");
	if (!t->inputs.has_drift && t->inputs.culprit.origin == RK_DRIFT && !is_unlike(m) &&
	    !m->scalar.differs && !m->is_misfit)
		return hear_referee(t);
	return try_step(t);
}

static bool changes_nothing(const struct rk_match *m)
{
	for (size_t i = 0; i < m->regions.list.count; i++)
		if (m->links[i].changed)
			return false;
	return true;
}

/* A loop on the same inputs writes the same outputs again, and only its first round changes them.
 */
static int judge_idle_step(struct trial *t)
{
	const struct rk_walk *w = t->w;
	int rc;

	if (w->has_diverged || w->variation || !changes_nothing(t->m) ||
	    !(w->sides[RK_REF].is_selection || w->sides[RK_RUN].is_selection))
		return 0;
	rc = rk_survey_inputs(&t->inputs, t->m);
	if (rc == 0 && t->inputs.culprit.origin == RK_UNSEEN_WORK)
		doubt(t, "it changes nothing, but its buffers differ already, by work that was not "
			 "recorded. "
			 "It may write the same other values each time");
	rk_outputs_free(&t->inputs.restored);
	return rc;
}

int rk_decide(struct rk_match *m)
{
	const struct rk_half *ref = &m->halves[RK_REF];
	struct trial t = {m, m->walk, ref->event.step, ref->kernel->name};
	struct rk_record *record = rk_record_of(m->walk, RK_RUN, m->halves[RK_RUN].item);
	int rc;

	record->differs = m->is_misfit;
	for (size_t i = 0; i < m->regions.list.count; i++) {
		const struct rk_link *link = &m->links[i];

		record->differs |= link->output.count > 0;
		t.share = fmax(t.share, rk_tally_share(&link->output));
		if (rk_dtype_is_float(m->regions.list.items[i].dtype))
			record->float_share =
				fmaxf(record->float_share, (float)rk_tally_share(&link->output));
	}
	record->share = (float)t.share;
	if (!record->differs)
		return judge_idle_step(&t);
	if (m->walk->has_diverged) {
		m->walk->verdict->following++;
		return 0;
	}
	if (m->walk->variation) {
		rc = rk_note_variation(m);
		let_drift(&t);
		return rc;
	}
	rc = judge(&t);
	rk_comparison_free(&t.direct);
	rk_outputs_free(&t.inputs.restored);
	return rc;
}
