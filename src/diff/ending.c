/* Judges the steps at the end of one run that the other never came to. */
#include "diff/walk.h"

#include <inttypes.h>
#include <stdio.h>

static uint64_t steps_from(const struct rk_walk *w, enum rk_side_name side, uint32_t item)
{
	const struct rk_items *items = &w->sides[side].items;
	uint64_t count = 0;

	for (; item < items->list.count; item++)
		count += items->list.items[item].family == RK_STEPS;
	return count;
}

static bool has_ended(const struct rk_walk *w, enum rk_side_name side)
{
	return !rk_trace_was_stopped(rk_trace_of(w, side));
}

/* A tail without steps is left to the walk, since it may hold gaps. */
void rk_find_tails(uint32_t tails[RK_SIDES], const struct rk_walk *w)
{
	RK_EACH_SIDE(side) {
		const struct rk_items *items = &w->sides[side].items;
		uint32_t tail = items->list.count;

		while (tail > 0 && rk_partner_of(w, side, tail - 1) == RK_UNPAIRED)
			tail--;
		if (side == RK_REF || has_ended(w, RK_REF))
			while (tail < items->list.count &&
			       items->list.items[tail].family != RK_STEPS)
				tail++;
		tails[side] = tail;
	}
}

/* A run goes on beyond a stopped reference when the kernel at which it was to stop has another
 * name. */
void rk_pair_tails(struct rk_walk *w)
{
	struct rk_items *items[] = {&w->sides[RK_REF].items, &w->sides[RK_RUN].items};
	uint32_t at[RK_SIDES];

	rk_find_tails(at, w);
	for (; !has_ended(w, RK_REF); at[RK_REF]++, at[RK_RUN]++) {
		RK_EACH_SIDE(side) {
			while (at[side] < items[side]->list.count &&
			       items[side]->list.items[at[side]].family != RK_STEPS)
				at[side]++;
			if (at[side] >= items[side]->list.count)
				return;
		}
		RK_EACH_SIDE(side)
			items[side]->list.items[at[side]].partner = at[!side];
	}
}

static struct rk_label ending_of(const struct rk_trace *trace)
{
	struct rk_stop stop = rk_trace_summary(trace)->stop;
	struct rk_label label;

	snprintf(label.text, sizeof label.text, "%s %u",
		 stop.reason == RK_STOP_SIGNALED ? "signal" : "exit status", stop.status);
	return label;
}

static bool ended_alike(const struct rk_walk *w)
{
	return rk_streq(ending_of(rk_trace_of(w, RK_REF)).text,
			ending_of(rk_trace_of(w, RK_RUN)).text);
}

/* `longer` is the run that has the steps. */
static int blame_tail(struct rk_walk *w, const uint32_t tails[RK_SIDES], enum rk_side_name longer)
{
	const char *why_none = rk_trace_fact(rk_trace_of(w, RK_RUN), "no-steps");
	bool has_failed = has_ended(w, RK_RUN) &&
			  rk_trace_summary(rk_trace_of(w, RK_RUN))->stop.status && !ended_alike(w);
	uint64_t count = steps_from(w, longer, tails[longer]);
	struct rk_half halves[RK_SIDES] = {0};
	struct rk_divergence d;
	int rc = rk_open_half(&halves[longer], w, longer, tails[longer]);

	rk_verdict_visit(w->verdict, rk_trace_of(w, longer), &halves[longer].event);
	d = rk_divergence_at(halves);
	d.kind = RK_DIVERGENCE_SEQUENCE;
	d.step = halves[longer].event.step;
	d.name = rc < 0 || d.name[0] ? d.name : halves[longer].event.name;
	if (longer == RK_REF) {
		d.time = UINT64_MAX;
		d.run_step = steps_from(w, RK_RUN, 0);
		rk_error_set(&d.error,
			     "this run ended before it, with %s, and lacks %" PRIu64 " step%s%s%s",
			     ending_of(rk_trace_of(w, RK_RUN)).text, count, rk_plural(count),
			     why_none ? ": " : "", why_none ? why_none : "");
	} else {
		rk_error_set(&d.error, "the reference ended here, and this run went on");
	}
	if (longer == RK_REF)
		rk_explain_absence(&d, w);
	if (!has_failed && (w->host_drift > 0 || steps_from(w, !longer, tails[!longer]))) {
		rk_error_set(
			&d.error, "%s. %s", d.error.message,
			w->host_drift > 0
				? "The host may have decided that by results that had drifted apart"
				: "Both runs end with steps of their own, whose data nothing "
				  "reads");
		rk_enter_doubt(w, d.step, d.name, d.error.message);
	} else if (rc == 0) {
		rc = rk_enter_unless_file(w, &d);
	}
	rk_close_half(&halves[longer]);
	return rc;
}

static void mention_cut(struct rk_walk *w)
{
	const struct rk_history *history = &w->sides[RK_REF];
	const struct rk_trace_summary *trace = rk_trace_summary(rk_trace_of(w, RK_REF));

	if (!trace->complete)
		rk_remark(w->verdict,
			  w->options->replay.allow_gaps ? RK_REMARK_ACCEPTED_GAP : RK_REMARK_GAP,
			  history->records.count
				  ? history->records.items[history->records.count - 1].step
				  : 0,
			  "", "%s is cut short here, by a killed recorder or an unfinished copy",
			  trace->path);
}

static void mention_unshared(struct rk_walk *w)
{
	const struct rk_history *ref = &w->sides[RK_REF];

	if (ref->unshared)
		rk_remark(w->verdict, RK_REMARK_GAP, ref->first_unshared, "",
			  "this run's recording has left out %" PRIu64
			  " step%s of the reference, by --steps, --iterations, --only or --last",
			  ref->unshared, rk_plural(ref->unshared));
}

/* The steps agree, so whatever went wrong did so on the host. */
static void judge_status(struct rk_walk *w)
{
	const struct rk_history *ref = &w->sides[RK_REF];
	struct rk_stop stop = rk_trace_summary(rk_trace_of(w, RK_RUN))->stop;
	struct rk_divergence d = {.name = "the end", RK_DIVERGENCE_SEQUENCE, .time = UINT64_MAX};

	if (ref->records.count)
		d.step = d.run_step = ref->records.items[ref->records.count - 1].step;
	rk_error_set(&d.error, "the program ended with %s, and with %s in the reference",
		     ending_of(rk_trace_of(w, RK_RUN)).text,
		     ending_of(rk_trace_of(w, RK_REF)).text);
	if (stop.reason == RK_STOP_SIGNALED)
		rk_enter_divergence(w, &d);
	else
		rk_remark(w->verdict, stop.status ? RK_REMARK_GAP : RK_REMARK_NOTE, d.step, "",
			  "%s", d.error.message);
}

int rk_judge_ending(struct rk_walk *w, const uint32_t tails[RK_SIDES])
{
	uint64_t lacking = steps_from(w, RK_REF, tails[RK_REF]);
	bool goes_on = has_ended(w, RK_REF) && !w->sides[RK_REF].ends_with_gap &&
		       steps_from(w, RK_RUN, tails[RK_RUN]);
	bool starts_late = rk_trace_fact(rk_trace_of(w, RK_REF), "steps") ||
			   rk_trace_fact(rk_trace_of(w, RK_REF), "iterations");
	bool may_have_more = !has_ended(w, RK_RUN) || w->sides[RK_RUN].has_unseen_work;

	mention_cut(w);
	mention_unshared(w);
	if (w->has_diverged)
		return 0;
	if (lacking && may_have_more)
		rk_remark(w->verdict, RK_REMARK_GAP, rk_record_of(w, RK_REF, tails[RK_REF])->step,
			  "",
			  "this run's trace ends here, %" PRIu64 " step%s before the reference's",
			  lacking, rk_plural(lacking));
	else if (lacking)
		return blame_tail(w, tails, RK_REF);
	else if (goes_on && !starts_late)
		return blame_tail(w, tails, RK_RUN);
	else if (has_ended(w, RK_REF) && has_ended(w, RK_RUN) && !ended_alike(w))
		judge_status(w);
	else if (goes_on && !rk_trace_fact(rk_trace_of(w, RK_REF), "cut-to"))
		rk_remark(w->verdict, RK_REMARK_GAP, rk_record_of(w, RK_RUN, tails[RK_RUN])->step,
			  "",
			  "this run has more steps than the reference, whose first ones were not "
			  "kept");
	return 0;
}
