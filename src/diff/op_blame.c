/* Words why an op was given other data, and enters that in the verdict. */
#include "diff/ops.h"

#include "trace/tensor.h"

#include <inttypes.h>

static struct rk_divergence divergence_in(const struct rk_op_match *m)
{
	const struct rk_pair *pair = &m->culprit.pair;
	struct rk_divergence d = rk_divergence_at(m->halves);

	d.kind = RK_DIVERGENCE_INPUT;
	if (m->culprit.source == RK_FROM_DRIFT)
		return d;
	d.difference = pair->difference;
	d.has_elements = !pair->misfit.text[0] && !pair->tally.is_estimate;
	d.manner = pair->misfit.text[0] ? (struct rk_label){"of another shape or type"}
					: rk_tally_manner(&pair->tally);
	return d;
}

static void doubt(const struct rk_op_match *m, const char *reason)
{
	rk_enter_doubt(m->walk, m->halves[RK_REF].event.step, m->halves[RK_REF].event.name, reason);
}

/* `d` has its finding. */
static void blame_host(const struct rk_op_match *m, struct rk_divergence *d,
		       enum rk_lineage lineage)
{
	const struct rk_changed_input *file = rk_changed_before(m->walk->verdict, d->time);

	if (!file && lineage == RK_MAY_BE_FEEDBACK) {
		rk_error_set(
			&d->error,
			"%s. The host may have computed that from results that had drifted apart",
			d->error.message);
		doubt(m, d->error.message);
		return;
	}
	rk_explain_host_data(d, m->walk, file);
	if (!file && m->culprit.source != RK_FROM_HOST)
		rk_error_set(&d->evidence, "the program passed another value");
	rk_enter_divergence(m->walk, d);
}

static void blame_fresh_memory(const struct rk_op_match *m)
{
	struct rk_divergence d = divergence_in(m);

	d.cause = "uninitialized";
	rk_error_set(&d.error, "it reads memory that nothing has written");
	rk_error_set(
		&d.evidence,
		"its input %s comes from torch.empty or the like, and no op had written all of it",
		d.difference.region.name);
	rk_enter_divergence(m->walk, &d);
}

/* The op that began the detour is blamed, in the new run if that has one. */
static int blame_detour(const struct rk_op_match *m)
{
	struct rk_walk *w = m->walk;
	const struct rk_event *here = &m->halves[RK_REF].event;
	enum rk_side_name side = m->culprit.detours[RK_RUN] ? RK_RUN : RK_REF;
	struct rk_divergence d = divergence_in(m);
	struct rk_half start;
	int rc = rk_open_half(&start, w, side, m->culprit.detours[side] - 1);

	d.kind = RK_DIVERGENCE_SEQUENCE;
	rk_error_set(
		&d.error,
		"the runs have other ops here. What they give is %s when it reaches step %" PRIu64
		" (%s)",
		d.manner.text, here->step, here->name);
	d.name = start.event.name;
	d.step = start.event.step;
	if (side == RK_RUN) {
		uint32_t item = start.item;

		while (item > 0 && rk_partner_of(w, RK_RUN, item) == RK_UNPAIRED)
			item--;
		item = rk_partner_of(w, RK_RUN, item);
		d.run_step = start.event.step;
		d.step = item == RK_UNPAIRED
				 ? 0
				 : rk_record_of(w, RK_REF, item)->step +
					   (rk_partner_of(w, RK_RUN, start.item) == RK_UNPAIRED);
	}
	d.manner.text[0] = '\0';
	rk_verdict_visit(w->verdict, rk_trace_of(w, side), &start.event);
	w->verdict->site.step = d.step;
	if (rc == 0)
		rc = rk_enter_unless_file(w, &d);
	rk_close_half(&start);
	return rc;
}

static int blame_other_path(const struct rk_op_match *m)
{
	const struct rk_other_input *input = &m->culprit;
	double clear = rk_quick_share(input->pair.region.dtype) + RK_CLEAR_GAIN * input->entering;
	struct rk_divergence d = divergence_in(m);

	if (rk_tally_share(&input->pair.tally) <= clear) {
		doubt(m, "its input comes from ops that only one run has, and differs by more than "
			 "the drift that went into those is sure to explain");
		return 0;
	}
	if (input->detours[RK_REF] || input->detours[RK_RUN])
		return blame_detour(m);
	if (input->lineage == RK_MAY_BE_FEEDBACK && m->walk->host_drift > 0) {
		doubt(m, "it is given another tensor, or another part of one. The host may have "
			 "chosen that by results that had drifted apart");
		return 0;
	}
	d.cause = "input";
	rk_error_set(&d.error, "its input %s is %s", d.difference.region.name, d.manner.text);
	rk_error_set(&d.evidence, "the program passed another tensor, or another part of one");
	return rk_enter_unless_file(m->walk, &d);
}

int rk_blame_op_inputs(struct rk_op_match *m)
{
	struct rk_divergence d = divergence_in(m);

	switch (m->culprit.source) {
	case RK_FROM_HOST:
		rk_error_set(&d.error, "its input %s, which no op has made, is %s",
			     d.difference.region.name, d.manner.text);
		blame_host(m, &d, m->culprit.lineage);
		return 0;
	case RK_FROM_DETOUR:
		return blame_other_path(m);
	case RK_FROM_GAP:
		doubt(m, "its inputs differ, and come from work that was not recorded");
		return 0;
	case RK_FROM_NOWHERE:
		blame_fresh_memory(m);
		return 0;
	default:
		d.error = m->argument.text;
		blame_host(m, &d, m->argument.lineage);
		return 0;
	}
}
