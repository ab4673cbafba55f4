/* Reads a link's data in both runs, and skips the chunks whose names say enough. */
#include "diff/walk.h"

#include "compare/batch.h"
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

/* A piece's bytes in both runs, with zeros for whatever is not to be compared. */
struct piece {
	uint8_t bytes[RK_SIDES][RK_CHUNK_SIZE];
};

/* Stored pointers are equal when they lead to the same place in both runs. */
static void copy_without_pointers(struct piece *to, const struct scan *s, enum moment moment)
{
	uint64_t first = -(s->region->offset + s->at) % POINTER_SIZE;
	struct rk_range reach = rk_reference_addresses(s->m);

	RK_EACH_SIDE(side)
		memcpy(to->bytes[side], s->bytes[side][moment], s->length);
	for (uint64_t at = first; s->m->is_moved && at + POINTER_SIZE <= s->length;
	     at += POINTER_SIZE) {
		uint64_t word = rk_load(to->bytes[RK_REF] + at, POINTER_SIZE);
		uint64_t target =
			word - reach.start <= reach.size ? rk_address_in_run(s->m, word) : 0;

		if (target && target == rk_load(to->bytes[RK_RUN] + at, POINTER_SIZE))
			RK_EACH_SIDE(side)
				memset(to->bytes[side] + at, 0, POINTER_SIZE);
	}
}

static struct rk_batch batch_of(const struct piece *piece, const struct scan *s, uint64_t start,
				uint64_t end)
{
	return (struct rk_batch){rk_summary_dtype(s->region), piece->bytes[RK_REF] + start,
				 piece->bytes[RK_RUN] + start, (end - start) / s->size,
				 (s->at + start) / s->size};
}

/* In how many of the two runs. */
static inline unsigned changes_at(const struct scan *s, uint64_t offset, unsigned size)
{
	unsigned count = 0;

	RK_EACH_SIDE(side)
		count += rk_load(s->bytes[side][BEFORE] + offset, size) !=
			 rk_load(s->bytes[side][AFTER] + offset, size);
	return count;
}

/* A copy of the run's chunk, from this piece on. NULL when out of memory. */
static uint8_t *patch_for(struct rk_outputs *outputs, struct scan *s, enum moment moment)
{
	const struct rk_buf *whole = &s->windows[RK_RUN][moment].bytes;
	uint64_t place = s->region->offset + s->at;
	uint8_t *chunk =
		(uint8_t *)rk_outputs_chunk(outputs, s->region->buffer, place / RK_CHUNK_SIZE);

	if (!chunk && (chunk = rk_outputs_add(outputs, s->region->buffer, place / RK_CHUNK_SIZE,
					      whole->size)))
		memcpy(chunk, whole->data, whole->size);
	if (!chunk)
		s->rc = rk_no_memory(s->m->walk->err);
	return chunk ? chunk + place % RK_CHUNK_SIZE : NULL;
}

/* Puts the reference's bytes into the patch, wherever the piece has the two differ. */
static void patch(struct rk_outputs *outputs, struct scan *s, enum moment moment,
		  const struct piece *piece, struct rk_range part)
{
	const uint8_t *restrict ref = piece->bytes[RK_REF] + part.start;
	const uint8_t *restrict run = piece->bytes[RK_RUN] + part.start;
	uint8_t *restrict to;

	if (memcmp(ref, run, part.size) == 0 || !(to = patch_for(outputs, s, moment)))
		return;
	to += part.start;
	for (size_t i = 0; i < part.size; i++)
		to[i] = ref[i] != run[i] ? ref[i] : to[i];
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

/* Clears the elements that fewer runs have changed. Returns how many are left. */
static inline size_t keep_changed_as(struct piece *restrict piece, const struct scan *s,
				     unsigned runs, unsigned size)
{
	const struct scan own = *s; /* which the stores below cannot change */
	size_t left = 0;

	for (uint64_t offset = 0; offset < own.length; offset += size) {
		if (changes_at(&own, offset, size) >= runs)
			left++;
		else
			RK_EACH_SIDE(side)
				memset(piece->bytes[side] + offset, 0, size);
	}
	return left;
}

static size_t keep_changed(struct piece *piece, const struct scan *s, unsigned runs)
{
	if (s->size == sizeof(uint32_t))
		return keep_changed_as(piece, s, runs, sizeof(uint32_t));
	if (s->size == sizeof(uint16_t))
		return keep_changed_as(piece, s, runs, sizeof(uint16_t));
	return keep_changed_as(piece, s, runs, s->size);
}

/* A quick look for the usual case, which may miss it. */
static bool has_all_changed(const struct scan *s)
{
	uint32_t unchanged = 0;

	RK_EACH_SIDE(side) {
		const uint8_t *before = s->bytes[side][BEFORE];
		const uint8_t *after = s->bytes[side][AFTER];

		for (size_t at = 0; at + sizeof(uint32_t) <= s->length; at += sizeof(uint32_t))
			unchanged |= (uint32_t)rk_load(before + at, sizeof(uint32_t)) ==
				     (uint32_t)rk_load(after + at, sizeof(uint32_t));
	}
	return !unchanged && s->size >= sizeof(uint32_t);
}

static void tally_outputs(struct scan *s)
{
	bool is_whole = has_all_changed(s);
	struct piece piece;

	copy_without_pointers(&piece, s, AFTER);
	if (!is_whole && !keep_changed(&piece, s, 1))
		return;
	s->link->changed = true;
	rk_tally_batch(&s->link->output, batch_of(&piece, s, 0, s->length));
	patch(&s->m->expected, s, AFTER, &piece, (struct rk_range){0, s->length});
	if (is_whole || keep_changed(&piece, s, RK_SIDES))
		rk_tally_batch(&s->link->shared, batch_of(&piece, s, 0, s->length));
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
static inline void stroke_elements(struct stroke *stroke, const struct scan *s, unsigned size)
{
	for (uint64_t offset = 0; offset < s->length; offset += size)
		if (changes_at(s, offset, size))
			extend(stroke, s->at + offset, size);
		else if (stroke->count < MAX_MARKS &&
			 rk_load(s->bytes[RK_REF][AFTER] + offset, size) !=
				 rk_load(s->bytes[RK_RUN][AFTER] + offset, size))
			lift(stroke, s);
}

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
			if (has_all_changed(&s))
				extend(&stroke, s.at, s.length);
			else if (s.size == sizeof(uint32_t))
				stroke_elements(&stroke, &s, sizeof(uint32_t));
			else
				stroke_elements(&stroke, &s, s.size);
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

static void recall_marks(struct history *h, const struct scan *s, uint64_t offset)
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
}

/* The first byte that differs, since a change may have been marked from the middle of an element.
 */
static uint64_t first_other_byte(struct rk_element element)
{
	return element.expected == element.actual
		       ? 0
		       : (uint64_t)__builtin_ctzll(element.expected ^ element.actual) / 8;
}

/* The elements from `offset` on that have one origin. It is at least one, and sets the history. */
static struct rk_range next_stretch(struct history *h, const struct scan *s,
				    const struct piece *piece, uint64_t offset)
{
	struct rk_batch one = batch_of(piece, s, offset, offset + s->size);
	uint64_t end = s->length;

	recall_marks(h, s, offset + first_other_byte(rk_batch_element(&one, 0)));
	RK_EACH_SIDE(side)
		end = RK_MIN(end, h->marks[side].end - s->link->regions[side]->offset - s->at);
	return (struct rk_range){offset, RK_MAX((end - offset) / s->size, 1) * s->size};
}

/* Of what the host gave, only the elements that differ count. */
static void tally_inputs(struct rk_culprit *culprit, const struct history *h, struct rk_batch batch)
{
	if (!culprit->tally.count && !rk_batch_is_equal(&batch))
		memcpy(culprit->marks, h->marks, sizeof culprit->marks);
	if (h->origin != RK_HOST_DATA) {
		rk_tally_batch(&culprit->tally, batch);
		return;
	}
	for (size_t i = 0; i < batch.count; i++) {
		struct rk_element element = rk_batch_element(&batch, i);

		if (element.expected != element.actual)
			rk_tally_add(&culprit->tally, batch.dtype, element);
	}
}

static bool read_other_inputs(struct piece *piece, struct scan *s)
{
	while (next_piece(s)) {
		if (runs_agree(s, BEFORE) || !read_piece(s, BEFORE))
			continue;
		copy_without_pointers(piece, s, BEFORE);
		return true;
	}
	return false;
}

int rk_scan_inputs(struct rk_culprit found[RK_ORIGINS], struct rk_match *m, size_t link)
{
	struct scan s = open_scan(m, link);
	struct history history = {0};
	struct piece piece;

	while (read_other_inputs(&piece, &s)) {
		for (uint64_t offset = 0; offset < s.length;) {
			struct rk_range part = next_stretch(&history, &s, &piece, offset);

			offset += part.size;
			tally_inputs(&found[history.origin], &history,
				     batch_of(&piece, &s, part.start, offset));
		}
	}
	return close_scan(&s);
}

int rk_restore_inputs_of(struct rk_outputs *restored, struct rk_match *m, size_t link,
			 unsigned origins)
{
	struct scan s = open_scan(m, link);
	struct history history = {0};
	struct piece piece;

	while (read_other_inputs(&piece, &s)) {
		for (uint64_t offset = 0; offset < s.length;) {
			struct rk_range part = next_stretch(&history, &s, &piece, offset);

			offset += part.size;
			if (origins >> history.origin & 1)
				patch(restored, &s, BEFORE, &piece, part);
		}
	}
	return close_scan(&s);
}
