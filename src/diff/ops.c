/* Takes the ops of two aligned runs. One with steps within it is judged after those. */
#include "diff/ops.h"

#include "trace/tensor.h"

/* Before the walk */

static bool is_op(const struct rk_walk *w, enum rk_side_name side, uint32_t item)
{
	return rk_record_of(w, side, item)->line;
}

/* A kernel may be renamed, but an op of another name is another op. */
static void part_unlike_ops(struct rk_walk *w)
{
	struct rk_item *refs = w->sides[RK_REF].items.list.items;

	RK_EACH(run, &w->sides[RK_RUN].items.list) {
		uint32_t item = run - w->sides[RK_RUN].items.list.items;
		bool may_be_note = run->family == RK_DOWNLOADS && w->sides[RK_RUN].has_ops;

		if (run->partner == RK_UNPAIRED || refs[run->partner].name == run->name ||
		    !(is_op(w, RK_RUN, item) || is_op(w, RK_REF, run->partner) || may_be_note))
			continue;
		refs[run->partner].partner = RK_UNPAIRED;
		run->partner = RK_UNPAIRED;
	}
}

static void find_uneven_lines(struct rk_walk *w, enum rk_side_name side)
{
	uint32_t count = w->sides[side].records.count;

	for (uint32_t start = 0, end; start < count; start = end) {
		uint64_t line = rk_record_of(w, side, start)->line;
		bool is_uneven = false;

		for (end = start; end < count && (!is_op(w, side, end) ||
						  rk_record_of(w, side, end)->line == line);
		     end++)
			is_uneven |=
				is_op(w, side, end) && rk_partner_of(w, side, end) == RK_UNPAIRED;
		for (uint32_t item = start; item < end; item++)
			rk_record_of(w, side, item)->is_uneven = is_uneven;
	}
}

void rk_prepare_ops(struct rk_walk *w)
{
	part_unlike_ops(w);
	RK_EACH_SIDE(side)
		find_uneven_lines(w, side);
}

/* Pairs */

static void free_match(struct rk_op_match *m)
{
	RK_EACH_SIDE(side)
		rk_close_half(&m->halves[side]);
	rk_pairs_free(&m->outputs);
	rk_vec_free(&m->rules.noise.list);
	free(m);
}

static void blame_failure(const struct rk_op_match *m)
{
	const struct rk_ending *ref = &m->halves[RK_REF].event.ending;
	struct rk_divergence d = rk_divergence_at(m->halves);

	d.kind = RK_DIVERGENCE_FAULT;
	rk_error_set(&d.error, "%s%s",
		     ref->run_error ? "it runs here, and failed in the reference with " : "",
		     ref->run_error ? ref->note : m->halves[RK_RUN].event.ending.note);
	rk_enter_divergence(m->walk, &d);
}

static int note_variation(const struct rk_op_match *m)
{
	struct rk_walk *w = m->walk;
	int rc = 0;

	if (w->host_drift == 0 &&
	    (m->culprit.source == RK_FROM_HOST || m->argument.text.message[0])) {
		w->variation->other_data = m->halves[RK_REF].event.step;
		w->variation->has_other_data = w->has_diverged = true;
		return 0;
	}
	RK_EACH(pair, &m->outputs.list)
		if (rc == 0 && pair->tally.count && isfinite(pair->tally.furthest))
			rc = rk_note_spread(w, m->halves[RK_REF].event.id,
					    (struct rk_spread){pair->region.buffer, 0,
							       pair->tally.furthest,
							       !m->inputs_differ});
	return rc;
}

static int judge(struct rk_op_match *m, bool *is_detour)
{
	struct rk_walk *w = m->walk;
	bool is_step = m->halves[RK_REF].event.kind == RK_EVENT_OP;
	bool failed_alike = !m->halves[RK_REF].event.ending.run_error ==
			    !m->halves[RK_RUN].event.ending.run_error;

	w->verdict->compared += is_step;
	if (failed_alike && rk_worst_ruling(&m->outputs) == RK_EQUAL)
		return 0;
	if (w->has_diverged)
		w->verdict->following += is_step;
	else if (w->variation)
		return is_step ? note_variation(m) : 0;
	else if (!failed_alike)
		blame_failure(m);
	else
		return rk_decide_op(m, is_detour);
	return 0;
}

/* Whatever was decided, its outputs are drift from here on. */
static void settle(const struct rk_op_match *m)
{
	struct rk_walk *w = m->walk;
	double share = rk_pairs_share(&m->outputs);

	w->drift = fmax(w->drift, share);
	RK_EACH_SIDE(side) {
		rk_record_of(w, side, m->halves[side].item)->share = (float)share;
		rk_record_of(w, side, m->halves[side].item)->differs =
			rk_worst_ruling(&m->outputs) != RK_EQUAL;
		rk_mark_results(w, side, &m->halves[side], RK_BY_STEP);
	}
	rk_remember_results(m);
	if (m->halves[RK_REF].event.kind != RK_EVENT_OP)
		RK_EACH(pair, &m->outputs.list)
			rk_show_host(w, pair->region.dtype, rk_tally_share(&pair->tally));
}

static int finish(struct rk_op_match *m)
{
	struct rk_walk *w = m->walk;
	const struct rk_event *ref = &m->halves[RK_REF].event;
	struct rk_counts before = rk_counts_of(w->verdict);
	bool is_detour = false;
	int rc;

	rk_verdict_visit(w->verdict, rk_trace_of(w, RK_REF), ref);
	rc = judge(m, &is_detour);
	if (is_detour)
		RK_EACH_SIDE(side)
			rk_extend_detour(w, side, &m->halves[side]);
	else
		settle(m);
	if (ref->kind == RK_EVENT_OP)
		rk_note_step(w->verdict, before, ref->step, ref->name,
			     is_detour ? 0 : rk_pairs_share(&m->outputs));
	free_match(m);
	return rc;
}

static int open_match(struct rk_op_match *m)
{
	struct rk_walk *w = m->walk;
	const struct rk_event *ref = &m->halves[RK_REF].event;
	int rc;

	m->rules = (struct rk_op_rules){w->options->replay.rules, ref};
	w->recalled += !w->verdict->run_is_a_replay &&
		       rk_tensor_with(&m->halves[RK_RUN].event.op.outputs, RK_TENSOR_RECALLED);
	if ((rc = rk_trace_noise(&m->rules.noise, rk_trace_of(w, RK_REF), ref->id, w->err)) < 0 ||
	    (rc = rk_pair_outputs(m)) < 0 || w->has_diverged)
		return rc;
	rk_compare_arguments(m);
	return rk_survey_op_inputs(m);
}

static int take_pair(struct rk_walk *w, struct rk_half halves[RK_SIDES])
{
	struct rk_op_match *m = calloc(1, sizeof *m);
	int rc;

	if (!m)
		return rk_no_memory(w->err);
	m->walk = w;
	RK_EACH_SIDE(side) {
		m->halves[side] = halves[side];
		halves[side] = (struct rk_half){RK_UNPAIRED};
	}
	if ((rc = open_match(m)) == 0 && rk_vec_push(&w->open_ops, m))
		return 0;
	free_match(m);
	return rc < 0 ? rc : rk_no_memory(w->err);
}

/* Ops that have no partner, or none to be compared with */

static void take_lone_op(struct rk_walk *w, enum rk_side_name side, const struct rk_half *half)
{
	*(side == RK_REF ? &w->verdict->removed : &w->verdict->inserted) += 1;
	w->verdict->compared += side == RK_REF;
	if (w->variation)
		w->variation->unpaired++;
	rk_extend_detour(w, side, half);
}

int rk_take_ops(struct rk_walk *w, struct rk_half halves[RK_SIDES])
{
	enum rk_side_name named = halves[RK_REF].item != RK_UNPAIRED ? RK_REF : RK_RUN;
	const struct rk_event *event = &halves[named].event;
	bool is_paired = named == RK_REF && halves[RK_RUN].item != RK_UNPAIRED;
	bool has_gap = rk_gap_in(event) || (is_paired && rk_gap_in(&halves[RK_RUN].event));
	struct rk_counts before = rk_counts_of(w->verdict);

	if (event->kind != RK_EVENT_OP)
		return is_paired ? take_pair(w, halves) : 0;
	if (has_gap || rk_is_ignored(w->options->replay.rules, rk_trace_of(w, named), event))
		RK_EACH_SIDE(side)
			rk_mark_results(w, side, &halves[side],
					has_gap ? RK_BY_UNSEEN : RK_BY_IGNORED);
	else if (is_paired)
		return take_pair(w, halves);
	else
		take_lone_op(w, named, &halves[named]);
	if (named == RK_REF)
		rk_note_step(w->verdict, before, event->step, event->name, 0);
	return 0;
}

/* Nesting */

static bool lies_within(const struct rk_half halves[RK_SIDES], const struct rk_op_match *m)
{
	RK_EACH_SIDE(side)
		if (halves && halves[side].item != RK_UNPAIRED)
			return halves[side].event.parent > m->halves[side].event.id;
	return false;
}

int rk_close_ops(struct rk_walk *w, const struct rk_half halves[RK_SIDES])
{
	int rc = 0;

	while (rc == 0 && w->open_ops.count &&
	       !lies_within(halves, w->open_ops.items[w->open_ops.count - 1]))
		rc = finish(w->open_ops.items[--w->open_ops.count]);
	RK_EACH_SIDE(side)
		if (rc == 0 && halves && halves[side].item != RK_UNPAIRED)
			rc = rk_read_notes(w, side, &halves[side]);
	return rc;
}

static struct rk_range span_of(const struct rk_event *event, const struct rk_view *view)
{
	return (struct rk_range){event->buffers.items[view->buffer].address + view->offset,
				 view->length};
}

/* What a kernel or a copy has written was judged there. Within an op, the op's outputs say where.
 */
void rk_note_kernels(struct rk_walk *w, const struct rk_half halves[RK_SIDES])
{
	const struct rk_half *run = &halves[RK_RUN];

	if (run->kernel && rk_record_of(w, RK_RUN, run->item)->differs)
		RK_EACH(open, &w->open_ops)
			(*open)->has_inexact_kernels = true;
	RK_EACH_SIDE(side) {
		const struct rk_event *event = &halves[side].event;
		bool is_upload = event->kind == RK_EVENT_COPY && event->views.count == 1;

		if (!w->sides[side].has_ops || event->parent)
			continue;
		RK_EACH(view, &event->views)
			if (view->role != RK_VIEW_SOURCE)
				rk_mark_span(w, side, &halves[side], span_of(event, view),
					     is_upload ? RK_BY_HOST : RK_BY_IGNORED);
	}
}

void rk_free_open_ops(struct rk_walk *w)
{
	RK_EACH(open, &w->open_ops)
		free_match(*open);
	rk_vec_free(&w->open_ops);
}
