/* Compares the data that reaches the host. A trace has it only as the output of whatever wrote it.
 */
#include "diff/walk.h"

#include "trace/summary.h"
#include "trace/window.h"

struct download {
	uint64_t allocations[RK_SIDES];
	uint64_t offsets[RK_SIDES];
	uint64_t length;
	bool is_resized;
	struct rk_culprit culprit; /* what comes from steps that the runs do not have alike */
	bool is_unknown;
	bool was_used; /* by a later step, which found nothing wrong with it */
};

/* A part of a download that has one mark in each run. */
struct piece {
	uint64_t at; /* within the download */
	uint64_t size;
	uint64_t offsets[RK_SIDES];
	struct rk_mark marks[RK_SIDES];
};

/* After a copy to an odd place, an element may lie in two chunks. A closed window has zeros. */
static int read_element(uint64_t *bits, struct rk_window *window, uint64_t at, unsigned size,
			struct rk_error *err)
{
	for (uint64_t done = 0, part; window->trace && done < size; done += part) {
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
		if (rc == 0 && !p->marks[side].is_zero)
			rc = rk_window_open(&windows[side], rk_trace_of(w, side),
					    p->marks[side].contents,
					    p->offsets[side] + p->marks[side].shift, w->err);
	for (uint64_t at = 0; rc == 0 && size && at + size <= p->size; at += size) {
		struct rk_element element = {(p->at + at) / size};

		rc = read_element(&element.expected, &windows[RK_REF], at, size, w->err);
		if (rc == 0)
			rc = read_element(&element.actual, &windows[RK_RUN], at, size, w->err);
		rk_tally_add(&culprit->tally, dtype, element);
	}
	RK_EACH_SIDE(side)
		rk_window_close(&windows[side]);
	return rc;
}

static bool has_contents(const struct piece *p)
{
	RK_EACH_SIDE(side) {
		const struct rk_mark *mark = &p->marks[side];

		if (!mark->is_zero &&
		    !rk_fits(p->offsets[side] + mark->shift, p->size, mark->contents.size))
			return false;
	}
	return true;
}

/* Of the step that wrote the run's bytes. */
static double share_of(const struct rk_walk *w, const struct rk_mark *mark)
{
	const struct rk_record *record = rk_record_of(w, RK_RUN, mark->item);

	return rk_dtype_is_float(mark->dtype) ? record->float_share : record->share;
}

static int add_detour(struct download *d, struct rk_walk *w, const struct piece *p)
{
	const struct rk_mark *ref = &p->marks[RK_REF];
	const struct rk_mark *run = &p->marks[RK_RUN];
	const struct rk_lead *lead = rk_lead_behind(w, RK_RUN, run);
	double share = lead ? share_of(w, run) : 0;
	struct rk_culprit *culprit = &d->culprit;

	if (ref->author != RK_BY_STEP && run->author != RK_BY_STEP)
		return 0;
	if (!culprit->tally.count && !d->is_unknown) {
		memcpy(culprit->marks, p->marks, sizeof culprit->marks);
		d->was_used = lead && lead->was_used;
	}
	if (!culprit->region.dtype)
		culprit->region.dtype = ref->author == RK_BY_STEP ? ref->dtype : run->dtype;
	if (has_contents(p))
		return tally_piece(culprit, w, p);
	if (ref->contents.root.low && rk_hash_equal(ref->contents.root, run->contents.root) &&
	    rk_place_in(ref, p->offsets[RK_REF]) == rk_place_in(run, p->offsets[RK_RUN]))
		return 0;
	/* Unwritten memory, a fill, or a summary. The step's own comparison has to do. */
	if (share > rk_quick_share(culprit->region.dtype) ||
	    (share > 0 && lead == rk_lead_behind(w, RK_REF, ref)))
		culprit->tally =
			(struct rk_tally){1, .errors = share * share, 1, 1, .bag = 1, true};
	else
		d->is_unknown = true;
	return 0;
}

static struct piece piece_at(struct rk_walk *w, const struct download *d, uint64_t at)
{
	struct piece p = {at, d->length - at};

	RK_EACH_SIDE(side) {
		p.offsets[side] = d->offsets[side] + at;
		p.marks[side] =
			rk_mark_at(rk_account_of(&w->sides[side].ledger, d->allocations[side]),
				   p.offsets[side]);
		p.size = RK_MIN(p.size, p.marks[side].end - p.offsets[side]);
	}
	return p;
}

static int read_download(struct download *d, struct rk_walk *w)
{
	struct piece p = {0};
	int rc = 0;

	for (uint64_t at = 0; rc == 0 && at < d->length; at += p.size) {
		const struct rk_mark *mark = &p.marks[RK_RUN];
		enum rk_origin origin;

		p = piece_at(w, d, at);
		origin = rk_origin_of(w, p.marks, p.offsets);
		if (mark->author == RK_BY_IGNORED)
			rk_show_host(w, RK_DTYPE_UNKNOWN, 1);
		else if (origin == RK_DRIFT)
			rk_show_host(w, mark->dtype, share_of(w, mark));
		else if (origin == RK_DETOUR)
			rc = add_detour(d, w, &p);
	}
	RK_EACH_SIDE(side)
		rk_use_leads(w, side, d->allocations[side], d->offsets[side],
			     d->offsets[side] + d->length, false);
	return rc;
}

static int judge(struct rk_walk *w, struct download *d, struct rk_symptom symptom)
{
	struct rk_region *region = &d->culprit.region;

	symptom.share = rk_tally_share(&d->culprit.tally);
	if (w->variation || (!d->culprit.tally.count && !d->is_unknown))
		return 0;
	if (!d->is_unknown && !d->is_resized &&
	    rk_is_host_drift(w, RK_INDEPENDENT, rk_summary_dtype(region), symptom.share)) {
		rk_show_host(w, region->dtype, symptom.share);
		w->verdict->inexact += !w->verdict->inexact;
		return 0;
	}
	region->typed_by = RK_TYPED_BY_CODE;
	region->count = d->length / rk_dtype_size(region->dtype);
	return rk_blame_detour(w, &d->culprit, symptom);
}

int rk_compare_downloads(struct rk_walk *w, const struct rk_half halves[RK_SIDES])
{
	struct download d = {.length = UINT64_MAX, .culprit = {RK_DETOUR, {"the download"}}};
	struct rk_symptom symptom = {halves[RK_REF].event.step, ""};
	int rc;

	RK_EACH_SIDE(side) {
		const struct rk_view *view = rk_view_in(&halves[side].event, RK_VIEW_SOURCE);

		d.allocations[side] = halves[side].event.buffers.items[view->buffer].allocation;
		d.offsets[side] = view->offset;
		d.is_resized = side == RK_RUN && d.length != view->length;
		d.length = RK_MIN(d.length, view->length);
	}
	if (d.is_resized)
		symptom.doubt =
			"and the host gets results of another size, which it may put together";
	if (w->has_diverged)
		return 0;
	return (rc = read_download(&d, w)) < 0 ? rc : judge(w, &d, symptom);
}

int rk_compare_shared_memory(struct rk_walk *w, const uint32_t tails[RK_SIDES])
{
	int rc = 0;

	RK_EACH(shared, &w->shared_memory) {
		struct download d = {{shared->allocations[RK_REF], shared->allocations[RK_RUN]},
				     .length = shared->size,
				     .culprit = {RK_DETOUR, {"pinned or managed memory"}}};
		struct rk_symptom symptom = {rk_record_of(w, RK_REF, tails[RK_REF] - 1)->step + 1,
					     ""};

		if (rc < 0 || w->has_diverged || (rc = read_download(&d, w)) < 0)
			break;
		if (d.was_used || rk_trace_was_stopped(rk_trace_of(w, RK_REF)))
			symptom.doubt = "in memory that the host can read, though it may not";
		rc = judge(w, &d, symptom);
	}
	return rc;
}
