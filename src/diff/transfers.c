/* What a pair of copies or fills says: whether the host gives other data, or gets any. */
#include "diff/walk.h"

#include "trace/summary.h"
#include "trace/window.h"

#include <math.h>

static uint64_t allocation_in(const struct rk_half *half, const struct rk_view *view)
{
	return half->event.buffers.items[view->buffer].allocation;
}

/* One that is equal for equal data. A summary has only the hash of the whole. */
static int print_of(uint64_t *print, struct rk_walk *w, const struct rk_half halves[RK_SIDES],
		    enum rk_side_name side)
{
	const struct rk_event *event = &halves[side].event;
	struct rk_buf data = {0};
	int rc = 0;

	*print = event->is_summary ? event->data_hash.low : event->data.root.low;
	if (event->kind == RK_EVENT_MEMSET) {
		*print = event->fill;
	} else if (!event->is_summary && halves[!side].event.is_summary) {
		rc = rk_trace_blob(&data, rk_trace_of(w, side), event->data, w->err);
		*print = rk_hash_bytes(data.data, data.size).low;
	}
	rk_buf_free(&data);
	return rc;
}

static int compare_uploads(struct rk_walk *w, const struct rk_half halves[RK_SIDES])
{
	const struct rk_half *run = &halves[RK_RUN];
	struct rk_record *record = rk_record_of(w, RK_RUN, run->item);
	struct rk_hash place = rk_key(UINT64_MAX, w->place);
	uint64_t prints[RK_SIDES];
	int rc = 0;

	RK_EACH_SIDE(side)
		if ((rc = print_of(&prints[side], w, halves, side)) < 0)
			return rc;
	record->differs = prints[RK_REF] != prints[RK_RUN];
	record->lineage = rk_trace_lineage(w, place, prints, true);
	if (record->differs && run->event.kind == RK_EVENT_COPY && !w->other_upload &&
	    rk_changed_before(w->verdict, run->event.time))
		w->other_upload = run->item + 1;
	return 0;
}

/* A part of a download that has one mark in each run. */
struct piece {
	uint64_t at; /* within the download */
	uint64_t size;
	uint64_t offsets[RK_SIDES];
	struct rk_mark marks[RK_SIDES];
};

/* After a copy to an odd place, an element may lie in two chunks. */
static int read_element(uint64_t *bits, struct rk_window *window, uint64_t at, unsigned size,
			struct rk_error *err)
{
	for (uint64_t done = 0, part; done < size; done += part) {
		const uint8_t *bytes;
		int rc = rk_window_read(&bytes, window, at + done, err);

		if (rc < 0)
			return rc;
		part = RK_MIN(size - done, rk_window_run(window, at + done));
		memcpy((uint8_t *)bits + done, bytes, part);
	}
	return 0;
}

static int tally_piece(struct rk_culprit *culprit, struct rk_walk *w, const struct piece *p)
{
	enum rk_dtype dtype = rk_summary_dtype(&culprit->region);
	unsigned size = rk_dtype_size(dtype);
	struct rk_window windows[RK_SIDES] = {0};
	int rc = 0;

	RK_EACH_SIDE(side)
		if (rc == 0)
			rc = rk_window_open(&windows[side], rk_trace_of(w, side),
					    p->marks[side].contents,
					    p->offsets[side] + p->marks[side].shift, w->err);
	for (uint64_t at = 0; rc == 0 && size && at + size <= p->size; at += size) {
		struct rk_element element = {(p->at + at) / size};

		if ((rc = read_element(&element.expected, &windows[RK_REF], at, size, w->err)) ==
			    0 &&
		    (rc = read_element(&element.actual, &windows[RK_RUN], at, size, w->err)) == 0)
			rk_tally_add(&culprit->tally, dtype, element);
	}
	RK_EACH_SIDE(side)
		rk_window_close(&windows[side]);
	return rc;
}

static bool has_contents(const struct piece *p)
{
	RK_EACH_SIDE(side)
		if (!rk_fits(p->offsets[side] + p->marks[side].shift, p->size,
			     p->marks[side].contents.size))
			return false;
	return true;
}

/* What a download takes from steps that the runs do not have alike. */
struct download {
	struct rk_culprit culprit;
	bool is_unknown;
};

static int add_detour(struct download *d, struct rk_walk *w, const struct piece *p)
{
	const struct rk_mark *ref = &p->marks[RK_REF];
	const struct rk_mark *run = &p->marks[RK_RUN];
	const struct rk_lead *lead = rk_lead_behind(w, RK_RUN, run);
	struct rk_culprit *culprit = &d->culprit;

	if (!culprit->tally.count && !d->is_unknown)
		memcpy(culprit->marks, p->marks, sizeof culprit->marks);
	if (!culprit->region.dtype)
		culprit->region.dtype =
			ref->author == RK_BY_STEP ? ref->dtype : RK_MAX(run->dtype, RK_U8);
	if (has_contents(p))
		return tally_piece(culprit, w, p);
	if (ref->contents.root.low && rk_hash_equal(ref->contents.root, run->contents.root))
		return 0;
	/* A fill, or a summary. The step's own comparison has to do. */
	if (lead &&
	    rk_record_of(w, RK_RUN, run->item)->share > rk_quick_share(culprit->region.dtype)) {
		double share = rk_record_of(w, RK_RUN, run->item)->share;

		culprit->tally =
			(struct rk_tally){1, .errors = share * share, 1, 1, .bag = 1, true};
	} else {
		d->is_unknown |= ref->author == RK_BY_STEP || run->author == RK_BY_STEP;
	}
	return 0;
}

static struct piece piece_at(struct rk_walk *w, const struct rk_half halves[RK_SIDES], uint64_t at,
			     uint64_t length)
{
	struct piece p = {at, length - at};

	RK_EACH_SIDE(side) {
		const struct rk_view *view = &halves[side].event.views.items[0];
		uint64_t allocation = allocation_in(&halves[side], view);

		p.offsets[side] = view->offset + at;
		p.marks[side] = rk_mark_at(rk_account_of(&w->sides[side].ledger, allocation),
					   p.offsets[side]);
		p.size = RK_MIN(p.size, p.marks[side].end - p.offsets[side]);
	}
	return p;
}

static int judge_download(struct rk_walk *w, struct download *d, uint64_t step)
{
	double share = rk_tally_share(&d->culprit.tally);

	if (!d->culprit.tally.count && !d->is_unknown)
		return 0;
	if (!d->is_unknown &&
	    rk_is_host_drift(w, RK_INDEPENDENT, rk_summary_dtype(&d->culprit.region), share)) {
		w->host_drift = fmax(w->host_drift, share);
		w->verdict->inexact += !w->verdict->inexact;
		return 0;
	}
	return rk_blame_detour(w, &d->culprit, (struct rk_symptom){step, "", share});
}

/* Downloads of other sizes are partial results, which the host adds up where no trace can see it.
 */
static int compare_downloads(struct rk_walk *w, const struct rk_half halves[RK_SIDES])
{
	uint64_t expected = halves[RK_REF].event.views.items[0].length;
	uint64_t length = RK_MIN(expected, halves[RK_RUN].event.views.items[0].length);
	bool is_resized = expected != halves[RK_RUN].event.views.items[0].length;
	struct download d = {{RK_DETOUR, {"the download", .typed_by = RK_TYPED_BY_CODE}}};
	struct piece p = {0};
	int rc = 0;

	for (uint64_t at = 0; rc == 0 && at < length; at += p.size) {
		p = piece_at(w, halves, at, length);
		if (p.marks[RK_RUN].author == RK_BY_IGNORED)
			w->host_drift = fmax(w->host_drift, 1);
		else if (rk_origin_of(w, p.marks) == RK_DRIFT)
			w->host_drift = fmax(w->host_drift,
					     rk_record_of(w, RK_RUN, p.marks[RK_RUN].item)->share);
		else if (rk_origin_of(w, p.marks) == RK_DETOUR)
			rc = add_detour(&d, w, &p);
	}
	if (d.culprit.region.dtype)
		d.culprit.region.count = length / rk_dtype_size(d.culprit.region.dtype);
	if (is_resized && d.culprit.tally.count) {
		d.culprit.tally = (struct rk_tally){0};
		d.is_unknown = true;
	}
	return rc < 0 ? rc : judge_download(w, &d, halves[RK_REF].event.step);
}

int rk_compare_transfers(struct rk_walk *w, const struct rk_half halves[RK_SIDES])
{
	const struct rk_view *to[RK_SIDES];
	const struct rk_view *from[RK_SIDES];

	RK_EACH_SIDE(side) {
		to[side] = rk_view_in(&halves[side].event, RK_VIEW_DESTINATION);
		from[side] = rk_view_in(&halves[side].event, RK_VIEW_SOURCE);
		if (from[side] && !to[side])
			rk_use_leads(w, side, allocation_in(&halves[side], from[side]),
				     from[side]->offset, from[side]->offset + from[side]->length);
	}
	if (to[RK_REF] && to[RK_RUN]) {
		rk_map_put(&w->counterparts, rk_key(0, allocation_in(&halves[RK_RUN], to[RK_RUN])),
			   allocation_in(&halves[RK_REF], to[RK_REF]) + 1);
		return from[RK_REF] || from[RK_RUN] ? 0 : compare_uploads(w, halves);
	}
	if (from[RK_REF] && from[RK_RUN] && !to[RK_REF] && !to[RK_RUN] && !w->has_diverged &&
	    !w->variation)
		return compare_downloads(w, halves);
	return 0;
}
