/* Reads a link's data in both runs, and skips the chunks whose names say enough. */
#include "diff/walk.h"

#include "trace/summary.h"
#include "trace/window.h"

#define POINTER_SIZE sizeof(uint64_t)
/* Beyond this many marks for one region, the holes between them count as written too. */
#define MAX_MARKS 1024

enum moment {
	BEFORE,
	AFTER,
	MOMENTS
};

/* One piece at a time, which lies within a chunk in both runs. */
struct scan {
	struct rk_match *m;
	struct rk_link *link;
	const struct rk_region *region;
	unsigned size; /* of an element */
	struct rk_window windows[RK_SIDES][MOMENTS];
	const uint8_t *bytes[RK_SIDES][MOMENTS];
	uint64_t at;
	uint64_t length;
	int rc;
};

static struct scan open_scan(struct rk_match *m, size_t link)
{
	struct scan s = {m, &m->links[link], &m->regions.list.items[link]};

	s.size = rk_dtype_size(s.region->dtype);
	RK_EACH_SIDE(side)
		for (enum moment moment = BEFORE; moment < MOMENTS; moment++)
			if (s.rc == 0 && s.link->size)
				s.rc = rk_window_on(&s.windows[side][moment],
						    rk_trace_of(m->walk, side),
						    &m->halves[side].event, s.link->regions[side],
						    moment == AFTER, m->walk->err);
	return s;
}

static int close_scan(struct scan *s)
{
	RK_EACH_SIDE(side)
		for (enum moment moment = BEFORE; moment < MOMENTS; moment++)
			rk_window_close(&s->windows[side][moment]);
	return s->rc;
}

static bool next_piece(struct scan *s)
{
	s->at += s->length;
	if (s->rc < 0 || s->at >= s->link->size)
		return false;
	s->length = s->link->size - s->at;
	RK_EACH_SIDE(side)
		s->length = RK_MIN(s->length, rk_window_run(&s->windows[side][BEFORE], s->at));
	return true;
}

static bool runs_agree(const struct scan *s, enum moment moment)
{
	return rk_windows_agree(&s->windows[RK_REF][moment], &s->windows[RK_RUN][moment], s->at);
}

static bool is_untouched(const struct scan *s)
{
	return rk_windows_agree(&s->windows[RK_REF][BEFORE], &s->windows[RK_REF][AFTER], s->at) &&
	       rk_windows_agree(&s->windows[RK_RUN][BEFORE], &s->windows[RK_RUN][AFTER], s->at);
}

static bool read_piece(struct scan *s, enum moment moment)
{
	RK_EACH_SIDE(side)
		if (s->rc == 0)
			s->rc = rk_window_read(&s->bytes[side][moment], &s->windows[side][moment],
					       s->at, s->m->walk->err);
	return s->rc == 0;
}

/* Whether the element is part of a pointer that leads to the same place in both runs. */
static bool is_same_pointer(const struct scan *s, enum moment moment, uint64_t offset)
{
	uint64_t into = (s->region->offset + s->at + offset) % POINTER_SIZE;
	uint64_t target;

	if (!s->m->is_moved || into > offset || offset - into + POINTER_SIZE > s->length)
		return false;
	target =
		rk_translate(s->m, rk_load(s->bytes[RK_REF][moment] + offset - into, POINTER_SIZE));
	return target && target == rk_load(s->bytes[RK_RUN][moment] + offset - into, POINTER_SIZE);
}

static struct rk_element element_at(const struct scan *s, enum moment moment, uint64_t offset)
{
	struct rk_element element = {(s->at + offset) / s->size,
				     rk_load(s->bytes[RK_REF][moment] + offset, s->size),
				     rk_load(s->bytes[RK_RUN][moment] + offset, s->size)};

	if (element.expected != element.actual && is_same_pointer(s, moment, offset))
		element.expected = element.actual = 0;
	return element;
}

/* In how many of the two runs. */
static unsigned changes_at(const struct scan *s, uint64_t offset)
{
	unsigned count = 0;

	RK_EACH_SIDE(side)
		count += memcmp(s->bytes[side][BEFORE] + offset, s->bytes[side][AFTER] + offset,
				s->size) != 0;
	return count;
}

/* Puts the reference's element into a copy of the run's chunk. */
static void patch(struct rk_outputs *outputs, struct scan *s, enum moment moment, uint64_t offset)
{
	const struct rk_buf *whole = &s->windows[RK_RUN][moment].bytes;
	uint64_t place = s->region->offset + s->at + offset;
	uint8_t *chunk =
		(uint8_t *)rk_outputs_chunk(outputs, s->region->buffer, place / RK_CHUNK_SIZE);

	if (!chunk && (chunk = rk_outputs_add(outputs, s->region->buffer, place / RK_CHUNK_SIZE,
					      whole->size)))
		memcpy(chunk, whole->data, whole->size);
	if (chunk)
		memcpy(chunk + place % RK_CHUNK_SIZE, s->bytes[RK_REF][moment] + offset, s->size);
	else
		s->rc = rk_no_memory(s->m->walk->err);
}

/* Outputs */

static bool is_buffer_untouched(const struct rk_match *m, const struct rk_link *link)
{
	RK_EACH_SIDE(side) {
		const struct rk_buffer *buffer =
			&m->halves[side].event.buffers.items[link->regions[side]->buffer];

		if (!rk_hash_equal(buffer->before, buffer->after))
			return false;
	}
	return true;
}

static void tally_outputs(struct scan *s)
{
	for (uint64_t offset = 0; offset < s->length; offset += s->size) {
		unsigned changes = changes_at(s, offset);
		struct rk_element element;

		if (!changes)
			continue;
		element = element_at(s, AFTER, offset);
		s->link->changed = true;
		rk_tally_add(&s->link->output, rk_summary_dtype(s->region), element);
		if (changes == RK_SIDES)
			rk_tally_add(&s->link->shared, rk_summary_dtype(s->region), element);
		if (element.expected != element.actual)
			patch(&s->m->expected, s, AFTER, offset);
	}
}

static int scan_output(struct rk_match *m, size_t link)
{
	struct scan s = open_scan(m, link);

	while (next_piece(&s)) {
		if (is_untouched(&s))
			continue;
		if (runs_agree(&s, AFTER))
			s.link->changed = true;
		else if (read_piece(&s, BEFORE) && read_piece(&s, AFTER))
			tally_outputs(&s);
	}
	return close_scan(&s);
}

int rk_scan_outputs(struct rk_match *m)
{
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < m->regions.list.count; i++)
		if (m->links[i].size && !m->allowances[i].ignored &&
		    !is_buffer_untouched(m, &m->links[i]))
			rc = scan_output(m, i);
	return rc;
}

/* The stretch of a link that is being marked as written. */
struct stroke {
	uint64_t start;
	uint64_t end;
	bool is_open;
	unsigned count;
	enum rk_author author;
};

static void lift(struct stroke *stroke, const struct scan *s)
{
	if (!stroke->is_open)
		return;
	RK_EACH_SIDE(side) {
		const struct rk_half *half = &s->m->halves[side];
		const struct rk_region *region = s->link->regions[side];
		struct rk_mark mark = rk_step_mark(half, region, stroke->author);

		mark.start = region->offset + stroke->start;
		mark.end = region->offset + stroke->end;
		mark.dtype = s->region->dtype;
		mark.part = s->link->regions[RK_REF] - s->m->halves[RK_REF].regions.list.items + 1;
		rk_ledger_mark(&s->m->walk->sides[side].ledger, rk_allocation_of(half, region),
			       mark);
	}
	stroke->is_open = false;
	stroke->count++;
}

static void extend(struct stroke *stroke, uint64_t start, uint64_t size)
{
	if (!stroke->is_open)
		stroke->start = start;
	stroke->is_open = true;
	stroke->end = start + size;
}

/* Elements that are equal in both runs need no history, so a stroke may run over them. */
static int mark_output(struct rk_match *m, size_t link)
{
	struct stroke stroke = {.author = m->allowances[link].ignored ? RK_BY_IGNORED : RK_BY_STEP};
	struct scan s = open_scan(m, link);

	while (next_piece(&s)) {
		if (is_untouched(&s)) {
			lift(&stroke, &s);
		} else if (runs_agree(&s, AFTER)) {
			extend(&stroke, s.at, s.length);
		} else if (read_piece(&s, BEFORE) && read_piece(&s, AFTER)) {
			for (uint64_t offset = 0; offset < s.length; offset += s.size)
				if (changes_at(&s, offset))
					extend(&stroke, s.at + offset, s.size);
				else if (stroke.count < MAX_MARKS &&
					 memcmp(s.bytes[RK_REF][AFTER] + offset,
						s.bytes[RK_RUN][AFTER] + offset, s.size) != 0)
					lift(&stroke, &s);
		}
	}
	lift(&stroke, &s);
	return close_scan(&s);
}

int rk_mark_outputs(struct rk_match *m)
{
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < m->regions.list.count; i++)
		if (m->links[i].size && !is_buffer_untouched(m, &m->links[i]))
			rc = mark_output(m, i);
	return rc;
}

/* Inputs */

/* The marks of the element that was looked at last. */
struct history {
	const struct rk_account *accounts[RK_SIDES];
	struct rk_mark marks[RK_SIDES];
	enum rk_origin origin;
};

static enum rk_origin origin_at(struct history *h, const struct scan *s, uint64_t offset)
{
	uint64_t places[RK_SIDES];
	bool is_new = false;

	RK_EACH_SIDE(side) {
		const struct rk_region *region = s->link->regions[side];
		uint64_t place = places[side] = region->offset + s->at + offset;

		if (!h->accounts[side])
			h->accounts[side] =
				rk_account_of(&s->m->walk->sides[side].ledger,
					      rk_allocation_of(&s->m->halves[side], region));
		if (place < h->marks[side].end)
			continue;
		h->marks[side] = rk_mark_at(h->accounts[side], place);
		is_new = true;
	}
	if (is_new)
		h->origin = rk_origin_of(s->m->walk, h->marks, places);
	return h->origin;
}

/* The first byte that differs, since a change may have been marked from the middle of an element.
 */
static uint64_t first_other_byte(struct rk_element element)
{
	return element.expected == element.actual
		       ? 0
		       : (uint64_t)__builtin_ctzll(element.expected ^ element.actual) / 8;
}

int rk_scan_inputs(struct rk_culprit found[RK_ORIGINS], struct rk_match *m, size_t link)
{
	struct scan s = open_scan(m, link);
	struct history history = {0};

	while (next_piece(&s)) {
		if (runs_agree(&s, BEFORE) || !read_piece(&s, BEFORE))
			continue;
		for (uint64_t offset = 0; offset < s.length; offset += s.size) {
			struct rk_element element = element_at(&s, BEFORE, offset);
			struct rk_culprit *culprit =
				&found[origin_at(&history, &s, offset + first_other_byte(element))];

			if (!culprit->tally.count && element.expected != element.actual)
				memcpy(culprit->marks, history.marks, sizeof culprit->marks);
			if (element.expected != element.actual || history.origin != RK_HOST_DATA)
				rk_tally_add(&culprit->tally, rk_summary_dtype(s.region), element);
		}
	}
	return close_scan(&s);
}

int rk_restore_inputs_of(struct rk_outputs *restored, struct rk_match *m, size_t link,
			 unsigned origins)
{
	struct scan s = open_scan(m, link);
	struct history history = {0};

	while (next_piece(&s)) {
		if (runs_agree(&s, BEFORE) || !read_piece(&s, BEFORE))
			continue;
		for (uint64_t offset = 0; offset < s.length; offset += s.size) {
			struct rk_element element = element_at(&s, BEFORE, offset);

			if (element.expected != element.actual &&
			    origins >> origin_at(&history, &s, offset + first_other_byte(element)) &
				    1)
				patch(restored, &s, BEFORE, offset);
		}
	}
	return close_scan(&s);
}
