/* Copies the events around a divergence into a new trace, with all or a part of their data. */
#include "repro/cut.h"

#include "trace/tensor.h"

#include <inttypes.h>

#define NO_BUFFER UINT32_MAX
#define NO_CHUNK UINT64_MAX

struct copier {
	const struct rk_cut *cut;
	const struct rk_divergence *divergence;
	enum rk_side_name side;
	struct rk_catalog catalog;
	struct rk_writer *writer;
	uint64_t room;
	uint64_t step;	      /* the failing one, as this side counts */
	struct rk_hash zeros; /* the name of a whole chunk of them, once that is written */
	struct rk_error *err;
};

/* What is to be kept of a blob. */
struct filter {
	uint32_t buffer; /* of the failing step, where the blob lies from `offset` on */
	uint64_t offset;
	uint64_t spared; /* a chunk that stays whole */
	bool is_variable;
};

static int check_room(const struct copier *c)
{
	if (rk_writer_size(c->writer) > c->room)
		return rk_fail(c->err, RK_EUNSUPPORTED, "it does not fit");
	return rk_writer_status(c->writer, c->err);
}

static struct rk_hash write_zeros(struct copier *c, size_t size)
{
	static const uint8_t zeros[RK_CHUNK_SIZE];

	if (size < RK_CHUNK_SIZE)
		return rk_write_chunk(c->writer, zeros, size);
	if (!c->zeros.low)
		c->zeros = rk_write_chunk(c->writer, zeros, size);
	return c->zeros;
}

static int read_chunk(uint8_t *bytes, struct copier *c, struct rk_hash name, size_t size)
{
	const uint8_t *data;
	int rc = rk_trace_chunk(&data, c->catalog.trace, name, size, c->err);

	if (rc == 0)
		memcpy(bytes, data, size);
	return rc;
}

/* A variable may hold the name of a source file, for an assertion. */
static int filter_chunk(uint8_t *bytes, struct copier *c, struct rk_hash name, struct rk_view part,
			struct filter filter)
{
	int rc = read_chunk(bytes, c, name, part.length);

	if (rc == 0 && c->cut->mask &&
	    filter.spared != (part.offset - filter.offset) / RK_CHUNK_SIZE)
		rk_mask_apply(c->cut->mask, part, bytes);
	if (rc == 0 && filter.is_variable)
		rk_redact_code(c->cut->shrinking->privacy, bytes, part.length);
	return rc;
}

/* Only the focus has outputs. If the rest had, a run that leaves it alone would seem to fail. */
static int add_focus(uint8_t *bytes, struct copier *c, struct rk_hash after, struct rk_view part)
{
	const uint8_t *data;
	int rc = rk_trace_chunk(&data, c->catalog.trace, after, part.length, c->err);

	RK_EACH(view, &c->cut->excerpts[c->side].focus) {
		uint64_t start = RK_MAX(view->offset, part.offset);
		uint64_t end = RK_MIN(view->offset + view->length, part.offset + part.length);

		if (rc == 0 && view->buffer == part.buffer && start < end)
			memcpy(bytes + (start - part.offset), data + (start - part.offset),
			       end - start);
	}
	return rc;
}

/* Makes the blob name its copy. With `after`, the focus gets the bytes of those chunks. */
static int copy_blob(struct rk_blob *blob, struct copier *c, struct filter filter,
		     const struct rk_hash *after)
{
	const struct rk_mask *mask = c->cut->mask;
	uint8_t bytes[RK_CHUNK_SIZE];
	struct rk_hash *names;
	int rc = rk_trace_chunk_names(&names, c->catalog.trace, *blob, c->err);

	for (uint64_t i = 0; rc == 0 && i < rk_chunk_count(blob->size); i++) {
		struct rk_view part = {filter.buffer, filter.offset + i * RK_CHUNK_SIZE,
				       rk_chunk_size(blob->size, i)};

		if (mask && i != filter.spared && !rk_mask_touches(mask, part))
			names[i] = write_zeros(c, part.length);
		else if (!mask && rk_writer_has_chunk(c->writer, names[i]))
			continue;
		else if ((rc = filter_chunk(bytes, c, names[i], part, filter)) == 0 &&
			 (!after || (rc = add_focus(bytes, c, after[i], part)) == 0))
			names[i] = rk_write_chunk(c->writer, bytes, part.length);
		if (rc == 0)
			rc = check_room(c);
	}
	if (rc == 0)
		blob->root = rk_write_tree(c->writer, names, rk_chunk_count(blob->size));
	free(names);
	return rc;
}

static int copy_buffer(struct copier *c, struct rk_buffer *buffer, uint32_t index, bool has_outputs)
{
	struct filter filter = {index, 0, NO_CHUNK, rk_has_text(buffer->symbol)};
	struct rk_blob before = {buffer->before, buffer->size};
	struct rk_blob after = {has_outputs ? buffer->after : buffer->before, buffer->size};
	struct rk_hash *outputs = NULL;
	int rc = 0;

	if (c->cut->mask) {
		rc = rk_trace_chunk_names(&outputs, c->catalog.trace, after, c->err);
		after = before;
	}
	if (rc == 0 && (rc = copy_blob(&before, c, filter, NULL)) == 0)
		rc = copy_blob(&after, c, filter, outputs);
	buffer->before = before.root;
	buffer->after = after.root;
	free(outputs);
	return rc;
}

static int copy_step(struct copier *c, struct rk_event *event)
{
	const struct rk_ending *ending = &event->ending;
	bool has_outputs = ending->finished && !ending->run_error && !rk_has_text(ending->gap);
	int rc = 0;

	if (!rk_writer_has_kernel(c->writer, event->launch.kernel))
		rc = rk_cut_kernel(c->writer, c->cut, &c->catalog, event->launch.kernel, c->err);
	for (uint32_t i = 0; rc == 0 && i < event->buffers.count; i++)
		rc = copy_buffer(c, &event->buffers.items[i], i, has_outputs);
	return rc;
}

static int copy_tensors(struct copier *c, const struct rk_tensors *tensors)
{
	int rc = 0;

	RK_EACH(tensor, &tensors->list)
		if (rc == 0 && rk_has_contents(tensor))
			rc = copy_blob(&tensor->contents, c,
				       (struct filter){NO_BUFFER, 0, NO_CHUNK}, NULL);
	return rc;
}

/* The first chunk in which an upload differs from the other side's. */
static int find_difference(uint64_t *chunk, struct copier *c, const struct rk_event *upload)
{
	const struct rk_divergence *d = c->divergence;
	uint64_t id =
		(d->uploads[c->side] == upload->id + 1 ? d->uploads : d->first_uploads)[!c->side];
	struct rk_trace *trace = c->cut->shrinking->subject->traces[!c->side];
	struct rk_hash *names[2] = {NULL};
	struct rk_event other;
	int rc;

	*chunk = 0;
	if (!id || (rc = rk_trace_event(&other, trace, id - 1, c->err)) < 0)
		return id ? rc : 0;
	if ((rc = rk_trace_chunk_names(&names[0], c->catalog.trace, upload->data, c->err)) == 0)
		rc = rk_trace_chunk_names(&names[1], trace, other.data, c->err);
	while (rc == 0 && *chunk + 1 < rk_chunk_count(RK_MIN(upload->data.size, other.data.size)) &&
	       rk_hash_equal(names[0][*chunk], names[1][*chunk]))
		++*chunk;
	free(names[0]);
	free(names[1]);
	rk_event_free(&other);
	return rc;
}

/* In an excerpt, it keeps what the step reaches of it, and the start of its difference. */
static int copy_upload(struct copier *c, struct rk_event *upload)
{
	const struct rk_view *to = rk_view_in(upload, RK_VIEW_DESTINATION);
	struct filter filter = {NO_BUFFER, to ? to->offset : 0, NO_CHUNK};
	struct rk_event step = {0};
	int rc = 0;

	if (c->cut->mask && to && (rc = find_difference(&filter.spared, c, upload)) == 0)
		rc = rk_trace_step(&step, c->catalog.trace, c->step, c->err);
	if (rc < 0)
		return rc;
	for (uint32_t i = 0; i < step.buffers.count; i++)
		if (step.buffers.items[i].allocation ==
		    upload->buffers.items[to->buffer].allocation)
			filter.buffer = i;
	rk_event_free(&step);
	return copy_blob(&upload->data, c, filter, NULL);
}

static int write_event(struct copier *c, struct rk_event event)
{
	struct rk_privacy *privacy = c->cut->shrinking->privacy;
	const struct rk_device_info *device;
	struct rk_noise noise;
	int rc = rk_trace_noise(&noise, c->catalog.trace, event.id, c->err);

	if (rk_trace_device(&device, c->catalog.trace, event.device, NULL) == 0)
		rk_write_device(c->writer, event.device, device);
	if (c->cut->mask && rk_event_is_step(&event))
		event.excerpt = c->cut->excerpts[c->side];
	event.parent = 0;
	event.order.is_known = false;
	event.op.call = rk_redact(privacy, event.op.call);
	event.op.place.source = rk_redact(privacy, event.op.place.source);
	event.gap = rk_redact(privacy, event.gap);
	event.ending.gap = rk_redact(privacy, event.ending.gap);
	event.ending.note = rk_redact(privacy, event.ending.note);
	rk_write_event(c->writer, &event);
	if (event.ending.finished)
		rk_write_ending(c->writer, &event);
	if (noise.list.count)
		rk_write_noise(c->writer, event.id, &noise);
	rk_vec_free(&noise.list);
	return rc < 0 ? rc : check_room(c);
}

static int copy_event(struct copier *c, uint64_t id)
{
	struct rk_event event;
	int rc = rk_trace_event(&event, c->catalog.trace, id, c->err);

	if (rc < 0)
		return rc;
	if (event.kind == RK_EVENT_KERNEL && !rk_has_text(event.gap))
		rc = copy_step(c, &event);
	else if (event.data.size)
		rc = copy_upload(c, &event);
	else if ((rc = copy_tensors(c, &event.op.inputs)) == 0)
		rc = copy_tensors(c, &event.op.outputs);
	if (rc == 0)
		rc = write_event(c, event);
	rk_event_free(&event);
	return rc;
}

/* The events from `first` up to `end`, and the uploads that the divergence names before them. */
static int copy_events(struct copier *c, uint64_t first, uint64_t end)
{
	uint64_t blamed = c->divergence->uploads[c->side];
	uint64_t earliest = c->divergence->first_uploads[c->side];
	uint64_t uploads[] = {RK_MIN(blamed, earliest),
			      blamed == earliest ? 0 : RK_MAX(blamed, earliest)};
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < RK_COUNT(uploads); i++)
		if (uploads[i] && uploads[i] <= first)
			rc = copy_event(c, uploads[i] - 1);
	for (uint64_t id = first; rc == 0 && id < end; id++)
		rc = copy_event(c, id);
	return rc;
}

/* The id of that step. Where the trace lacks it, that of the first event after its place. */
static int find_step(uint64_t *id, struct copier *c, uint64_t step)
{
	struct rk_event event;
	int rc = rk_trace_step(&event, c->catalog.trace, step, c->err);

	if (rc == RK_ENOTFOUND)
		return rk_trace_seek(id, c->catalog.trace, step + 1, c->err);
	if (rc == 0) {
		*id = event.id;
		rk_event_free(&event);
	}
	return rc;
}

struct window {
	uint64_t first_step;
	uint64_t end_step;
	uint64_t first; /* event */
	uint64_t end;
};

/* A step alone comes without the copies around it. */
static int find_window(struct window *w, struct copier *c)
{
	const struct rk_cut *cut = c->cut;
	int rc;

	w->first_step = c->step - RK_MIN(c->step, cut->steps_before);
	w->end_step = c->step + cut->steps_after + 1;
	if (cut->steps_before + cut->steps_after == 0) {
		if ((rc = find_step(&w->first, c, c->step)) < 0)
			return rc;
		return rk_trace_seek(&w->end, c->catalog.trace, w->end_step, c->err);
	}
	if ((rc = rk_trace_seek(&w->first, c->catalog.trace, w->first_step, c->err)) < 0)
		return rc;
	return find_step(&w->end, c, w->end_step);
}

/*
 * Memory that a selection of steps has not written counts as written by the others. So a step that
 * reads fresh memory must not seem to be one of a selection.
 */
static const char *range_of(struct rk_label *text, const struct copier *c, const struct window *w,
			    bool has_end)
{
	const char *cause = c->divergence->cause;

	if (!c->cut->has_steps || (w->first == 0 && has_end) ||
	    (cause && rk_streq(cause, "uninitialized")))
		return NULL;
	*text = rk_range_label(w->first_step, has_end ? UINT64_MAX : w->end_step);
	return text->text;
}

static int cut_side(struct rk_set *set, bool *is_whole, struct copier *c)
{
	const struct rk_trace_summary *source = rk_trace_summary(c->catalog.trace);
	struct rk_device_info device = rk_first_device(c->catalog.trace);
	struct rk_stop stop = {RK_STOP_ASKED};
	struct window w = {0};
	struct rk_trace *trace;
	struct rk_label steps;
	int rc = c->cut->has_steps ? find_window(&w, c) : 0;
	bool has_end = w.end == source->events && c->cut->steps_after;

	*is_whole &= w.first == 0 && has_end;
	if (source->complete && (has_end || !c->cut->has_steps))
		stop = source->stop;
	if (rc < 0 ||
	    (rc = rk_start_cut(&c->writer, c->cut, c->side, range_of(&steps, c, &w, has_end),
			       c->err)) < 0 ||
	    (c->cut->has_steps && (rc = copy_events(c, w.first, w.end)) < 0) ||
	    (rc = rk_cut_journal(c->writer, c->cut, c->side, c->err)) < 0)
		return rc;
	rk_write_device(c->writer, 0, &device);
	if ((rc = rk_writer_reopen(&trace, c->writer, stop, c->err)) < 0 ||
	    (rc = rk_set_take(set, trace, c->err)) < 0)
		return rc;
	return check_room(c);
}

int rk_cut_traces(struct rk_set sides[RK_SIDES], bool *is_whole, const struct rk_cut *cut,
		  struct rk_error *err)
{
	const struct rk_case *subject = cut->shrinking->subject;
	const struct rk_divergence *d = &subject->verdict->first;
	uint64_t room = cut->shrinking->room;
	int rc = 0;

	*is_whole = true;
	RK_EACH_SIDE(side) {
		struct copier c = {cut,		 d,
				   side,	 {subject->traces[side]},
				   .room = room, .step = side == RK_REF ? d->step : d->run_step,
				   .err = err};

		rk_set_free(&sides[side]);
		if (rc == 0 && (rc = cut_side(&sides[side], is_whole, &c)) == 0)
			room -= rk_writer_size(c.writer);
		rk_writer_free(c.writer);
		rk_catalog_free(&c.catalog);
	}
	return rc;
}
