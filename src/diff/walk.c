/* Takes the events of two aligned runs in turn. */
#include "diff/walk.h"

#include "image/signature.h"
#include "trace/summary.h"

#include <inttypes.h>

static bool is_ignored(struct rk_walk *w, enum rk_side_name side, const struct rk_half *half)
{
	return rk_is_ignored(w->options->replay.rules, rk_trace_of(w, side), &half->event);
}

/* A gap in the run counts as the reference's own when that has one in the same place. */
static int enter_gap(struct rk_walk *w, const struct rk_half halves[RK_SIDES],
		     enum rk_side_name side)
{
	const struct rk_half *half = &halves[side];
	bool is_own = halves[RK_REF].item != RK_UNPAIRED && rk_gap_in(&halves[RK_REF].event);
	char *name;

	if (half->item == RK_UNPAIRED || !rk_gap_in(&half->event))
		return 0;
	w->sides[side].has_unseen_work = true;
	if ((side == RK_RUN && is_own) || is_ignored(w, side, half))
		return 0;
	if (!(name = rk_demangle(half->event.name)))
		return rk_no_memory(w->err);
	rk_remark(w->verdict,
		  is_own && w->options->replay.allow_gaps ? RK_REMARK_ACCEPTED_GAP : RK_REMARK_GAP,
		  half->event.step, name, "%s%s", is_own ? "" : "in this run, ",
		  rk_gap_in(&half->event));
	free(name);
	return 0;
}

static bool may_change(const struct rk_half *half, const struct rk_region *region)
{
	const struct rk_buffer *buffer = &half->event.buffers.items[region->buffer];
	const struct rk_sketch *sketch;

	if (!half->event.is_summary)
		return !rk_hash_equal(buffer->before, buffer->after);
	sketch = &half->event.sketches.items[region - half->regions.list.items];
	return sketch->before.print != sketch->after.print;
}

static void use_leads_in(struct rk_walk *w, enum rk_side_name side, const struct rk_half *half)
{
	RK_EACH(region, &half->regions.list) {
		const struct rk_buffer *buffer = &half->event.buffers.items[region->buffer];

		rk_use_leads(w, side, buffer->allocation, region->offset,
			     region->offset + rk_region_size(region),
			     rk_host_can_write(buffer) && may_change(half, region));
	}
}

/* The first region that it changes by more than rounding is taken to be its output. */
static int mark_alone(struct rk_lead *lead, struct rk_walk *w, enum rk_side_name side,
		      const struct rk_half *half, enum rk_author author)
{
	int rc = 0;

	RK_EACH(region, &half->regions.list) {
		struct rk_mark old = rk_mark_at(
			rk_account_of(&w->sides[side].ledger, rk_allocation_of(half, region)),
			region->offset);
		struct rk_tally change = {0};

		if (rc == 0)
			rc = rk_mark_changes(&change, w, side, half, region, 0, author);
		lead->is_shared |= change.count &&
				   rk_host_can_write(&half->event.buffers.items[region->buffer]);
		if (!change.count || lead->overwritten.author ||
		    rk_tally_share(&change) <= rk_quick_share(region->dtype))
			continue;
		if (side == RK_REF)
			rk_tally_swap(&change);
		lead->overwritten = old;
		lead->difference = rk_tally_difference(&change, region);
		lead->manner = rk_tally_manner(&change);
		lead->has_elements = !change.is_estimate;
	}
	return rc;
}

/* A step that the other run lacks, or has as a gap. */
static int take_lone_step(struct rk_walk *w, enum rk_side_name side, const struct rk_half *half,
			  enum rk_author author)
{
	struct rk_lead lead = {{RK_UNPAIRED, RK_UNPAIRED}};
	const struct rk_ending *ending = &half->event.ending;
	struct rk_half halves[RK_SIDES] = {0};
	struct rk_divergence d;
	int rc;

	lead.items[side] = half->item;
	if ((rc = mark_alone(&lead, w, side, half, author)) < 0 || author != RK_BY_STEP)
		return rc;
	*(side == RK_REF ? &w->verdict->removed : &w->verdict->inserted) += 1;
	w->verdict->compared += side == RK_REF;
	if (w->variation)
		w->variation->unpaired++;
	if (side == RK_REF || rk_recorded_state(ending) == RK_RAN || w->has_diverged ||
	    w->variation)
		return rk_add_lead(w, lead);
	halves[RK_RUN] = *half;
	d = rk_divergence_at(halves);
	d.kind = ending->launch_error ? RK_DIVERGENCE_LAUNCH_FAILED : RK_DIVERGENCE_FAULT;
	rk_error_set(&d.error, "only this run launches it, and it fails: %s", ending->note);
	return rk_enter_unless_file(w, &d);
}

/* What lies outside of the links, or all of it for summaries. By nobody, it is only looked at. */
static int mark_rest(struct rk_match *m, enum rk_side_name side, enum rk_author author)
{
	const struct rk_half *half = &m->halves[side];
	int rc = 0;

	RK_EACH(region, &half->regions.list) {
		struct rk_tally change = {0};
		uint64_t linked = 0;
		bool ignored = false;

		for (size_t i = 0; i < m->regions.list.count; i++) {
			if (m->links[i].regions[side] != region)
				continue;
			linked = RK_MAX(linked, m->links[i].size);
			ignored |= m->allowances[i].ignored;
		}
		if (rc == 0 && (m->is_summary || linked < rk_region_size(region)))
			rc = rk_mark_changes(&change, m->walk, side, half, region,
					     m->is_summary ? 0 : linked,
					     ignored && author ? RK_BY_IGNORED : author);
		m->is_misfit |= change.count && !ignored && !(m->is_summary && linked);
	}
	return rc;
}

static int compare_steps(struct rk_match *m)
{
	struct rk_walk *w = m->walk;
	const struct rk_ending *ref = &m->halves[RK_REF].event.ending;
	const struct rk_ending *run = &m->halves[RK_RUN].event.ending;
	int rc = rk_link_halves(m);

	w->verdict->compared++;
	if (rc < 0)
		return rc;
	if (rk_recorded_state(ref) != rk_recorded_state(run)) {
		w->verdict->following += w->has_diverged;
		return w->has_diverged || w->variation ? 0 : rk_blame_failure(m);
	}
	if (rk_recorded_state(ref) != RK_RAN) {
		rk_remark(w->verdict, RK_REMARK_NOTE, m->halves[RK_REF].event.step,
			  m->halves[RK_REF].kernel->name, "it fails in both runs: %s", run->note);
		return 0;
	}
	w->verdict->renamed += m->is_renamed;
	w->verdict->reshaped += m->is_reshaped && !m->is_renamed;
	if ((rc = m->is_summary ? rk_estimate_outputs(m) : rk_scan_outputs(m)) < 0)
		return rc;
	/* The ledgers must still tell of the inputs while the step is judged. */
	RK_EACH_SIDE(side)
		if (rc == 0)
			rc = mark_rest(m, side, RK_BY_NOBODY);
	if (rc < 0 || (rc = rk_decide(m)) < 0)
		return rc;
	RK_EACH_SIDE(side)
		if (rc == 0)
			rc = mark_rest(m, side, RK_BY_STEP);
	return rc < 0 || m->is_summary ? rc : rk_mark_outputs(m);
}

/* Its inputs are mostly zeros, which mean nothing beside those of a whole step. */
static bool is_excerpt_beside_whole(struct rk_walk *w, const struct rk_half halves[RK_SIDES])
{
	if (!halves[RK_REF].kernel || !halves[RK_RUN].kernel ||
	    !halves[RK_REF].event.excerpt.focus.count == !halves[RK_RUN].event.excerpt.focus.count)
		return false;
	rk_enter_doubt(
		w, halves[RK_REF].event.step, halves[RK_REF].kernel->name,
		"one trace has only a part of its data; 'rekern replay --code' tries a build "
		"on that");
	return true;
}

static int take_steps(struct rk_match *m)
{
	struct rk_walk *w = m->walk;
	struct rk_half *halves = m->halves;
	enum rk_author author = is_excerpt_beside_whole(w, halves) ? RK_BY_UNSEEN : RK_BY_STEP;
	int rc = 0;

	RK_EACH_SIDE(side) {
		if (halves[side].item != RK_UNPAIRED && !halves[side].kernel &&
		    author == RK_BY_STEP)
			author = RK_BY_UNSEEN;
		if (!halves[side].kernel)
			continue;
		/* The numbers in rules are the reference's. */
		if ((side == RK_REF || !halves[RK_REF].kernel) &&
		    is_ignored(w, side, &halves[side]))
			author = RK_BY_IGNORED;
		if (rc == 0)
			rc = rk_mark_unseen_writes(w, side, &halves[side]);
		use_leads_in(w, side, &halves[side]);
	}
	if (rc == 0 && author == RK_BY_STEP && halves[RK_REF].kernel && halves[RK_RUN].kernel)
		rc = compare_steps(m);
	else
		RK_EACH_SIDE(side)
			if (rc == 0 && halves[side].kernel)
				rc = take_lone_step(w, side, &halves[side], author);
	RK_EACH_SIDE(side)
		if (halves[side].kernel)
			rk_note_states(w, side, &halves[side]);
	return rc;
}

static void show_progress(const struct rk_walk *w, const struct rk_half *ref)
{
	if ((ref->kernel || rk_is_whole_op(ref)) && w->options->replay.progress)
		w->options->replay.progress(
			(double)ref->item / (double)w->sides[RK_REF].records.count, ref->event.step,
			ref->kernel ? ref->kernel->name : ref->event.name, 0);
}

static int take_transfers(struct rk_walk *w, const struct rk_half halves[RK_SIDES])
{
	const struct rk_half *run = &halves[RK_RUN];
	int rc = rk_compare_transfers(w, halves);

	if (halves[RK_REF].item == RK_UNPAIRED && !w->other_upload &&
	    w->sides[RK_RUN].items.list.items[run->item].family == RK_UPLOADS &&
	    w->host_drift == 0 && rk_changed_before(w->verdict, run->event.time))
		w->other_upload = run->item + 1;
	RK_EACH_SIDE(side)
		rk_mark_transfer(w, side, &halves[side]);
	return rc;
}

static void note_step(struct rk_walk *w, const struct rk_half halves[RK_SIDES],
		      struct rk_counts before)
{
	const struct rk_half *ref = &halves[RK_REF];
	uint32_t run = halves[RK_RUN].item;

	if (rk_event_is_step(&ref->event))
		rk_note_step(w->verdict, before, ref->event.step,
			     ref->kernel ? ref->kernel->name : ref->event.name,
			     run == RK_UNPAIRED ? 0 : rk_record_of(w, RK_RUN, run)->share);
}

static bool is_about_ops(const struct rk_half *half)
{
	return half->event.kind == RK_EVENT_OP || half->event.op.kind == RK_NOTE_TO_HOST;
}

static int take_halves(struct rk_match *m)
{
	struct rk_walk *w = m->walk;
	struct rk_half *halves = m->halves;
	struct rk_counts before = rk_counts_of(w->verdict);
	enum rk_side_name named = halves[RK_REF].item != RK_UNPAIRED ? RK_REF : RK_RUN;
	bool is_step = rk_event_is_step(&halves[named].event);
	int rc = 0;

	if (named == RK_REF && halves[RK_RUN].item != RK_UNPAIRED) {
		const struct rk_item *item =
			&w->sides[RK_REF].items.list.items[halves[RK_REF].item];

		if (item->family != RK_DOWNLOADS)
			w->place = rk_mix(is_step ? 0 : w->place, item->name);
	}
	show_progress(w, &halves[RK_REF]);
	rk_verdict_visit(w->verdict, rk_trace_of(w, named), &halves[named].event);
	RK_EACH_SIDE(side)
		if (rc == 0)
			rc = enter_gap(w, halves, side);
	if (rc < 0 || is_about_ops(&halves[named]))
		return rc < 0 ? rc : rk_take_ops(w, halves);
	if ((rc = is_step ? take_steps(m) : take_transfers(w, halves)) < 0)
		return rc;
	note_step(w, halves, before);
	rk_note_kernels(w, halves);
	return 0;
}

/* Either item may be RK_UNPAIRED. */
static int take(struct rk_walk *w, uint32_t ref, uint32_t run)
{
	const uint32_t items[] = {ref, run};
	struct rk_match m = {w};
	int rc = 0;

	RK_EACH_SIDE(side)
		if (rc == 0)
			rc = rk_open_half(&m.halves[side], w, side, items[side]);
	if (rc == 0 && (rc = rk_close_ops(w, m.halves)) == 0)
		rc = take_halves(&m);
	rk_close_match(&m);
	return rc;
}

/* What only the reference has is taken just before the next pair that follows it there. */
static int take_all(struct rk_walk *w, const uint32_t tails[RK_SIDES])
{
	uint32_t next_ref = 0;
	int rc = 0;

	for (uint32_t run = 0; rc == 0 && run <= tails[RK_RUN]; run++) {
		uint32_t ref = run < tails[RK_RUN] ? rk_partner_of(w, RK_RUN, run) : tails[RK_REF];

		for (; rc == 0 && ref != RK_UNPAIRED && next_ref < ref; next_ref++)
			if (rk_partner_of(w, RK_REF, next_ref) == RK_UNPAIRED)
				rc = take(w, next_ref, RK_UNPAIRED);
		if (rc == 0 && run < tails[RK_RUN])
			rc = take(w, ref, run);
	}
	return rc;
}

static int walk(struct rk_walk *w)
{
	uint32_t tails[RK_SIDES];
	int rc;

	RK_EACH_SIDE(side)
		if ((rc = rk_read_history(&w->sides[side], rk_trace_of(w, !side), w->err)) < 0)
			return rc;
	w->verdict->total += w->sides[RK_REF].unshared;
	RK_EACH(item, &w->sides[RK_REF].items.list)
		w->verdict->total += item->family == RK_STEPS;
	if ((rc = rk_align(&w->sides[RK_REF].items, &w->sides[RK_RUN].items, w->err)) < 0 ||
	    (rc = rk_choose_stand_in(w)) < 0)
		return rc;
	rk_pair_tails(w);
	rk_prepare_ops(w);
	rk_find_tails(tails, w);
	if ((rc = take_all(w, tails)) < 0 || (rc = rk_close_ops(w, NULL)) < 0 || w->variation)
		return rc;
	if (w->recalled)
		rk_remark(w->verdict, RK_REMARK_NOTE, 0, "",
			  "%" PRIu64
			  " op%s would have drawn other random numbers, and got the reference's",
			  w->recalled, rk_plural(w->recalled));
	if ((rc = rk_compare_shared_memory(w, tails)) < 0 || (rc = rk_settle_unused_leads(w)) < 0)
		return rc;
	return rk_judge_ending(w, tails);
}

int rk_walk(struct rk_walk *w)
{
	int rc;

	rk_trace_borrow(rk_trace_of(w, RK_REF), rk_trace_of(w, RK_RUN));
	rc = walk(w);
	rk_trace_borrow(rk_trace_of(w, RK_REF), NULL);
	if (rc == 0 && (w->arena.failed || w->verdict->failed || w->sides[RK_REF].ledger.failed ||
			w->sides[RK_RUN].ledger.failed || w->sides[RK_REF].tensors.failed ||
			w->sides[RK_RUN].tensors.failed))
		rc = rk_no_memory(w->err);
	rk_worker_stop(&w->court.worker);
	rk_map_free(&w->court.diverged_kernels);
	RK_EACH_SIDE(side)
		rk_history_free(&w->sides[side]);
	rk_vec_free(&w->leads);
	rk_free_open_ops(w);
	rk_map_free(&w->results);
	rk_vec_free(&w->shared_memory);
	rk_map_free(&w->counterparts);
	rk_map_free(&w->places);
	rk_map_free(&w->slow_kernels);
	rk_arena_free(&w->arena);
	return rc;
}
