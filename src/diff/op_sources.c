/*
 * Tells where an input that differs has come from. Most are the whole output of an earlier pair,
 * and are known by their two hashes. For the rest, each run has a ledger of who wrote at which
 * address.
 */
#include "diff/ops.h"

#include "trace/tensor.h"

/* One side's part of the answer. */
struct writer {
	enum rk_author author;
	uint32_t item;
	uint32_t output; /* a hash of its name */
	uint32_t layout; /* the same of its strides */
	uint64_t place;	 /* of the element in that */
};

static struct rk_hash key_of(const struct rk_tensor *ref, const struct rk_tensor *run)
{
	return rk_key(ref->contents.root.low, run->contents.root.low);
}

void rk_remember_results(const struct rk_op_match *m)
{
	RK_EACH(pair, &m->outputs.list) {
		const struct rk_tensor *ref =
			rk_tensor_named(&m->halves[RK_REF].event.op.outputs, pair->region.name);
		const struct rk_tensor *run =
			rk_tensor_named(&m->halves[RK_RUN].event.op.outputs, pair->region.name);
		double share = rk_tally_share(&pair->tally);

		if (ref && run &&
		    !rk_map_put(&m->walk->results, key_of(ref, run),
				rk_load(&share, sizeof share) | 1))
			m->walk->arena.failed = true;
	}
}

/* The ledgers */

/* `part` and `when` hold the hashes of struct writer. */
static void mark_tensor(struct rk_history *history, const struct rk_tensor *tensor,
			enum rk_author author, uint32_t item)
{
	struct rk_mark mark = {tensor->address, tensor->address + rk_tensor_span(tensor), author,
			       item, .shift = -tensor->address};

	mark.part = rk_hash_text(tensor->name).low;
	mark.when =
		rk_hash_bytes(tensor->strides, tensor->shape.rank * sizeof *tensor->strides).low;
	if (author == RK_BY_STEP && rk_tensor_is_dense(tensor))
		mark.contents = tensor->contents;
	if (mark.end > mark.start)
		rk_ledger_mark(&history->tensors, 0, mark);
}

void rk_mark_results(struct rk_walk *w, enum rk_side_name side, const struct rk_half *half,
		     enum rk_author author)
{
	const struct rk_op *op = &half->event.op;

	RK_EACH(output, &op->outputs.list)
		if (!rk_is_left_alone(op, output))
			mark_tensor(&w->sides[side], output,
				    rk_has_contents(output) ? author : RK_BY_IGNORED, half->item);
}

void rk_mark_span(struct rk_walk *w, enum rk_side_name side, const struct rk_half *half,
		  struct rk_range span, enum rk_author author)
{
	if (span.size)
		rk_ledger_mark(
			&w->sides[side].tensors, 0,
			(struct rk_mark){span.start, span.start + span.size, author, half->item});
}

/* A fill stands for fresh memory here, since no mark at all means that the host has written. */
int rk_read_notes(struct rk_walk *w, enum rk_side_name side, const struct rk_half *half)
{
	struct rk_history *history = &w->sides[side];
	uint64_t first = half->item ? rk_record_of(w, side, half->item - 1)->event + 1 : 0;

	for (uint64_t id = first; history->has_ops && id < half->event.id; id++) {
		struct rk_event note;
		enum rk_author author = RK_BY_HOST;
		int rc = rk_trace_event(&note, rk_trace_of(w, side), id, w->err);

		if (rc < 0)
			return rc;
		if (note.op.kind != RK_NOTE_FROM_HOST)
			author = note.op.kind == RK_NOTE_FRESH ? RK_BY_FILL : RK_BY_IGNORED;
		if (note.kind == RK_EVENT_MARKER)
			RK_EACH(tensor, &note.op.inputs.list)
				mark_tensor(history, tensor, author, half->item);
		rk_event_free(&note);
	}
	return 0;
}

static struct rk_mark mark_at(struct rk_walk *w, enum rk_side_name side, uint64_t address)
{
	return rk_mark_at(rk_account_of(&w->sides[side].tensors, 0), address);
}

/* The host can write through NumPy, or get the same address anew, without any op. */
static bool still_holds(struct rk_trace *trace, const struct rk_mark *mark, uint64_t address,
			enum rk_dtype dtype, uint64_t bits)
{
	uint64_t offset = rk_place_in(mark, address);
	uint64_t chunk = offset / RK_CHUNK_SIZE;
	struct rk_hash *names = NULL;
	const uint8_t *data;
	bool holds = true;

	if (offset % rk_dtype_size(dtype) == 0 &&
	    rk_fits(offset, rk_dtype_size(dtype), mark->contents.size) &&
	    rk_trace_chunk_names(&names, trace, mark->contents, NULL) == 0 &&
	    rk_trace_chunk(&data, trace, names[chunk], rk_chunk_size(mark->contents.size, chunk),
			   NULL) == 0)
		holds = rk_load(data + offset % RK_CHUNK_SIZE, rk_dtype_size(dtype)) == bits;
	free(names);
	return holds;
}

static struct writer writer_of(const struct rk_op_match *m, enum rk_side_name side,
			       const struct rk_tensor *tensor, const struct rk_tally *tally)
{
	uint64_t address = tensor->address + rk_element_offset(tensor, tally->worst.index);
	struct rk_mark mark = mark_at(m->walk, side, address);
	bool is_whole = mark.start == tensor->address &&
			mark.end == mark.start + mark.contents.size &&
			mark.contents.size == tensor->contents.size;
	bool holds = !is_whole || rk_hash_equal(mark.contents.root, tensor->contents.root);

	if (mark.author == RK_BY_STEP && !tally->is_estimate && !m->halves[side].event.is_summary)
		holds = still_holds(rk_trace_of(m->walk, side), &mark, address, tensor->dtype,
				    side == RK_REF ? tally->worst.expected : tally->worst.actual);
	if (mark.author == RK_BY_NOBODY && m->walk->sides[side].has_unseen_work)
		mark.author = m->walk->sides[side].is_selection ? RK_BY_IGNORED : RK_BY_UNSEEN;
	else if (mark.author == RK_BY_NOBODY || (mark.author == RK_BY_STEP && !holds))
		mark.author = RK_BY_HOST;
	return (struct writer){mark.author, mark.item, mark.part, mark.when,
			       rk_place_in(&mark, address)};
}

/* Detours */

static void add_entering(struct rk_record *to, struct rk_walk *w, enum rk_side_name side,
			 uint64_t address)
{
	struct rk_mark mark = mark_at(w, side, address);
	const struct rk_record *from;

	if (mark.author == RK_BY_IGNORED || mark.author == RK_BY_UNSEEN)
		to->share = fmaxf(to->share, (float)w->drift);
	if (mark.author != RK_BY_STEP)
		return;
	from = rk_record_of(w, side, mark.item);
	to->share = fmaxf(to->share, from->share);
	if (from->detour && from->detour < to->detour && from->line == to->line)
		to->detour = from->detour;
}

void rk_extend_detour(struct rk_walk *w, enum rk_side_name side, const struct rk_half *half)
{
	struct rk_record *record = rk_record_of(w, side, half->item);

	record->detour = half->item + 1;
	record->share = half->event.op.may_use_tf32 ? (float)rk_dtype_epsilon(RK_F16) : 0;
	RK_EACH(input, &half->event.op.inputs.list)
		if (rk_has_contents(input))
			add_entering(record, w, side, input->address);
	rk_mark_results(w, side, half, RK_BY_STEP);
}

/* The survey */

static bool either_is(const struct writer writers[RK_SIDES], enum rk_author author)
{
	return writers[RK_REF].author == author || writers[RK_RUN].author == author;
}

/* Views are no steps, so it is here that another slice or a transposition shows. */
static bool is_same_element(const struct rk_walk *w, const struct writer writers[RK_SIDES])
{
	const struct writer *ref = &writers[RK_REF];
	const struct writer *run = &writers[RK_RUN];

	return rk_partner_of(w, RK_RUN, run->item) == ref->item && ref->output == run->output &&
	       (ref->layout != run->layout || ref->place == run->place) &&
	       rk_record_of(w, RK_RUN, run->item)->differs;
}

static enum rk_source source_of(struct rk_other_input *input, struct rk_walk *w,
				const struct writer writers[RK_SIDES])
{
	if (either_is(writers, RK_BY_IGNORED))
		return RK_FROM_DRIFT;
	if (either_is(writers, RK_BY_UNSEEN))
		return RK_FROM_GAP;
	if (either_is(writers, RK_BY_FILL))
		return RK_FROM_NOWHERE;
	RK_EACH_SIDE(side) {
		const struct rk_record *record = writers[side].author == RK_BY_STEP
							 ? rk_record_of(w, side, writers[side].item)
							 : NULL;

		input->entering = fmax(input->entering, record ? record->share : 0);
		input->detours[side] = record ? record->detour : 0;
	}
	if (input->detours[RK_REF] || input->detours[RK_RUN])
		return RK_FROM_DETOUR;
	if (either_is(writers, RK_BY_HOST))
		return RK_FROM_HOST;
	return is_same_element(w, writers) ? RK_FROM_DRIFT : RK_FROM_DETOUR;
}

static bool is_no_more_than_drift(const struct rk_other_input *input, const struct rk_walk *w)
{
	const struct rk_pair *pair = &input->pair;
	double share = rk_tally_share(&pair->tally);

	if (pair->ruling != RK_WRONG)
		return true;
	if (input->source == RK_FROM_HOST)
		return rk_is_host_drift(w, input->lineage, pair->region.dtype, share);
	return input->source == RK_FROM_DETOUR &&
	       share <= rk_quick_share(pair->region.dtype) + RK_DETOUR_GAIN * input->entering;
}

static int examine(struct rk_op_match *m, const struct rk_tensor *const tensors[RK_SIDES],
		   enum rk_lineage lineage)
{
	struct rk_other_input input = {.pair = {rk_region_of(tensors[RK_REF], 0)}, lineage};
	struct writer writers[RK_SIDES];
	int rc = rk_fill_pair(&input.pair, m, tensors);

	rk_pair_free(&input.pair);
	if (rc < 0 || input.pair.ruling == RK_EQUAL)
		return rc;
	m->inputs_differ = true;
	m->drift = fmax(m->drift, rk_tally_share(&input.pair.tally));
	RK_EACH_SIDE(side)
		writers[side] = writer_of(m, side, tensors[side], &input.pair.tally);
	input.source = source_of(&input, m->walk, writers);
	if (is_no_more_than_drift(&input, m->walk))
		m->has_feedback |= input.source == RK_FROM_HOST && input.pair.ruling == RK_WRONG;
	else if (input.source > m->culprit.source)
		m->culprit = input;
	return 0;
}

static enum rk_lineage lineage_of(struct rk_op_match *m,
				  const struct rk_tensor *const tensors[RK_SIDES])
{
	const struct rk_half *ref = &m->halves[RK_REF];
	const uint64_t values[] = {tensors[RK_REF]->contents.root.low,
				   tensors[RK_RUN]->contents.root.low};
	uint64_t name = m->walk->sides[RK_REF].items.list.items[ref->item].name;
	uint64_t place = rk_mix(rk_record_of(m->walk, RK_REF, ref->item)->line, name);

	return rk_trace_lineage(m->walk, rk_key(place, rk_hash_text(tensors[RK_REF]->name).low),
				values, rk_dtype_is_float(tensors[RK_REF]->dtype));
}

/* An argument may have another name in another release. */
static const struct rk_tensor *counterpart_of(const struct rk_op_match *m, size_t index)
{
	const struct rk_tensors *own = &m->halves[RK_REF].event.op.inputs;
	const struct rk_tensors *other = &m->halves[RK_RUN].event.op.inputs;
	const struct rk_tensor *found = rk_tensor_named(other, own->list.items[index].name);

	if (found || index >= other->list.count ||
	    rk_tensor_named(own, other->list.items[index].name))
		return found;
	return &other->list.items[index];
}

int rk_survey_op_inputs(struct rk_op_match *m)
{
	const struct rk_tensors *inputs = &m->halves[RK_REF].event.op.inputs;
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < inputs->list.count; i++) {
		const struct rk_tensor *const tensors[] = {&inputs->list.items[i],
							   counterpart_of(m, i)};
		enum rk_lineage lineage;
		uint64_t known;
		double share;

		if (!tensors[RK_RUN] || !rk_has_contents(tensors[RK_REF]) ||
		    !rk_has_contents(tensors[RK_RUN]) ||
		    tensors[RK_REF]->traits & RK_TENSOR_GENERATOR)
			continue;
		lineage = lineage_of(m, tensors);
		if (!m->outputs.list.count || rk_are_same_tensor(tensors[RK_REF], tensors[RK_RUN]))
			continue;
		known = rk_map_get(&m->walk->results, key_of(tensors[RK_REF], tensors[RK_RUN]));
		if (known && rk_are_packed_alike(tensors[RK_REF], tensors[RK_RUN])) {
			memcpy(&share, &known, sizeof share);
			m->inputs_differ = true;
			m->drift = fmax(m->drift, share);
		} else {
			rc = examine(m, tensors, lineage);
		}
	}
	return rc;
}
