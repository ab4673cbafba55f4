/* Enters in a run's ledger what needs no look at the other run. */
#include "diff/walk.h"

#include "trace/window.h"

/* Two states of one buffer, of which a part is looked at. */
struct change {
	struct rk_blob before;
	struct rk_mark mark; /* its range is the part, and its contents the later state */
	uint64_t allocation;
	bool spares_transfers; /* that came after the earlier state */
};

struct rk_mark rk_step_mark(const struct rk_half *half, const struct rk_region *region,
			    enum rk_author author)
{
	const struct rk_buffer *buffer = &half->event.buffers.items[region->buffer];

	return (struct rk_mark){
		.start = region->offset,
		.end = region->offset + rk_region_size(region),
		.author = author,
		.item = half->item,
		.when = half->item,
		.dtype = region->dtype,
		.base = region->offset,
		.contents = {buffer->after, half->event.is_summary ? 0 : buffer->size},
	};
}

static void mark_part(struct rk_ledger *ledger, const struct change *c, uint64_t start,
		      uint64_t end)
{
	const struct rk_account *account = rk_account_of(ledger, c->allocation);
	struct rk_mark mark = c->mark;

	for (mark.start = start; mark.author && mark.start < end; mark.start = mark.end) {
		struct rk_mark old = rk_mark_at(account, mark.start);

		mark.end = c->spares_transfers ? RK_MIN(old.end, end) : end;
		if (!c->spares_transfers || !old.author ||
		    (account->was_seen && old.when <= account->seen_at))
			rk_ledger_mark(ledger, c->allocation, mark);
	}
}

/* In each chunk, all from the first element that changed to the last is marked. */
static int mark_differences(struct rk_tally *tally, struct rk_walk *w, enum rk_side_name side,
			    const struct change *c)
{
	unsigned size = rk_dtype_size(c->mark.dtype);
	struct rk_window before = {0};
	struct rk_window after = {0};
	int rc = 0;

	if (rk_hash_equal(c->before.root, c->mark.contents.root))
		return 0;
	if ((rc = rk_window_open(&before, rk_trace_of(w, side), c->before, 0, w->err)) == 0)
		rc = rk_window_open(&after, rk_trace_of(w, side), c->mark.contents, 0, w->err);
	for (uint64_t at = c->mark.start, run; rc == 0 && at < c->mark.end; at += run) {
		uint64_t first = UINT64_MAX;
		uint64_t end = 0;
		const uint8_t *old;
		const uint8_t *new;

		run = RK_MIN(rk_window_run(&before, at), c->mark.end - at);
		if (rk_windows_agree(&before, &after, at) ||
		    (rc = rk_window_read(&old, &before, at, w->err)) < 0 ||
		    (rc = rk_window_read(&new, &after, at, w->err)) < 0)
			continue;
		for (uint64_t i = 0; i + size <= run; i += size) {
			if (memcmp(old + i, new + i, size) == 0)
				continue;
			first = RK_MIN(first, at + i);
			end = at + i + size;
			if (tally)
				rk_tally_add(tally, c->mark.dtype,
					     (struct rk_element){(at + i - c->mark.start) / size,
								 rk_load(old + i, size),
								 rk_load(new + i, size)});
		}
		mark_part(&w->sides[side].ledger, c, first, end);
	}
	rk_window_close(&before);
	rk_window_close(&after);
	return rc;
}

int rk_mark_changes(struct rk_tally *change, struct rk_walk *w, enum rk_side_name side,
		    const struct rk_half *half, const struct rk_region *region, uint64_t skip,
		    enum rk_author author)
{
	const struct rk_buffer *buffer = &half->event.buffers.items[region->buffer];
	struct change c = {{buffer->before, buffer->size},
			   rk_step_mark(half, region, author),
			   buffer->allocation};
	struct rk_sketch sketch;
	int rc;

	c.mark.start += rk_round_up(skip, rk_dtype_size(region->dtype));
	if (!half->event.is_summary)
		return mark_differences(change, w, side, &c);
	if ((rc = rk_sketch_of(&sketch, w, side, half, region)) < 0 ||
	    sketch.before.print == sketch.after.print)
		return rc;
	*change = rk_tally_of_summaries(&sketch.before, &sketch.after);
	c.mark.contents.root = rk_key(0, sketch.after.print);
	mark_part(&w->sides[side].ledger, &c, c.mark.start, c.mark.end);
	return 0;
}

int rk_mark_unseen_writes(struct rk_walk *w, enum rk_side_name side, const struct rk_half *half)
{
	struct rk_history *history = &w->sides[side];
	int rc = 0;

	RK_EACH(buffer, &half->event.buffers) {
		const struct rk_account *account =
			rk_account_of(&history->ledger, buffer->allocation);
		bool is_hosts = buffer->kind != RK_BUFFER_DEVICE && !history->has_unseen_work;
		enum rk_author author = is_hosts ? RK_BY_HOST : RK_BY_UNSEEN;
		struct change c = {
			{account->state, buffer->size},
			{0, buffer->size, history->has_ops ? RK_BY_IGNORED : author, half->item,
			 half->item, RK_U8,
			 .contents = {buffer->before, half->event.is_summary ? 0 : buffer->size}},
			buffer->allocation,
			true,
		};

		/* What an op has written was judged there. */
		if (!account->was_seen &&
		    (is_hosts || history->has_unseen_work || history->has_ops))
			mark_part(&history->ledger, &c, 0, buffer->size);
		else if (rc == 0 && account->was_seen && !half->event.is_summary)
			rc = mark_differences(NULL, w, side, &c);
	}
	return rc;
}

void rk_note_states(struct rk_walk *w, enum rk_side_name side, const struct rk_half *half)
{
	RK_EACH(buffer, &half->event.buffers) {
		struct rk_account *account =
			rk_account_of(&w->sides[side].ledger, buffer->allocation);

		account->was_seen = true;
		account->seen_at = half->item;
		account->state = buffer->after;
	}
}

static void pass_marks_on(struct rk_ledger *ledger, const struct rk_half *half,
			  const struct rk_view *to, const struct rk_view *from)
{
	const struct rk_buffer *source = &half->event.buffers.items[from->buffer];
	const struct rk_account *account = rk_account_of(ledger, source->allocation);
	uint64_t length = RK_MIN(to->length, from->length);

	for (uint64_t at = 0, size; at < length; at += size) {
		struct rk_mark mark = rk_mark_at(account, from->offset + at);

		size = RK_MIN(mark.end - (from->offset + at), length - at);
		if (!mark.author && source->kind != RK_BUFFER_DEVICE)
			mark = (struct rk_mark){.author = RK_BY_HOST, half->item, .dtype = RK_U8};
		mark.start = to->offset + at;
		mark.end = mark.start + size;
		mark.when = half->item;
		mark.shift += from->offset - to->offset;
		/* The rows have moved, so the contents are no longer at one distance. */
		if (to->length != from->length)
			mark.contents = (struct rk_blob){0};
		if (at + size == length)
			mark.end = to->offset + to->length;
		rk_ledger_mark(ledger, half->event.buffers.items[to->buffer].allocation, mark);
	}
}

void rk_mark_transfer(struct rk_walk *w, enum rk_side_name side, const struct rk_half *half)
{
	const struct rk_event *event = &half->event;
	const struct rk_view *to = rk_view_in(event, RK_VIEW_DESTINATION);
	const struct rk_view *from = rk_view_in(event, RK_VIEW_SOURCE);
	struct rk_mark mark = {.item = half->item, half->item, RK_U8};

	if (to && from)
		pass_marks_on(&w->sides[side].ledger, half, to, from);
	if (!to || from)
		return;
	mark.start = to->offset;
	mark.end = to->offset + to->length;
	mark.author = event->kind == RK_EVENT_MEMSET ? RK_BY_FILL : RK_BY_UPLOAD;
	mark.shift = -to->offset;
	mark.is_zero = event->kind == RK_EVENT_MEMSET && event->fill == 0;
	if (event->data.size == to->length)
		mark.contents = event->data;
	rk_ledger_mark(&w->sides[side].ledger, event->buffers.items[to->buffer].allocation, mark);
}
