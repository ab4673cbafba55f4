/* What a pair of copies or fills says: above all, whether the host gives other data. */
#include "diff/walk.h"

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
	if (record->lineage == RK_INDEPENDENT && run->event.kind == RK_EVENT_COPY &&
	    !w->other_upload && rk_changed_before(w->verdict, run->event.time))
		w->other_upload = run->item + 1;
	return 0;
}

int rk_compare_transfers(struct rk_walk *w, const struct rk_half halves[RK_SIDES])
{
	const struct rk_view *to[RK_SIDES];
	const struct rk_view *from[RK_SIDES];

	RK_EACH_SIDE(side) {
		to[side] = rk_view_in(&halves[side].event, RK_VIEW_DESTINATION);
		from[side] = rk_view_in(&halves[side].event, RK_VIEW_SOURCE);
	}
	if (!to[RK_REF] && !to[RK_RUN] && from[RK_REF] && from[RK_RUN])
		return rk_compare_downloads(w, halves);
	if (!to[RK_REF] || !to[RK_RUN])
		return 0;
	rk_pair_buffers(w, &halves[RK_REF].event.buffers.items[to[RK_REF]->buffer],
			&halves[RK_RUN].event.buffers.items[to[RK_RUN]->buffer], true);
	return from[RK_REF] || from[RK_RUN] ? 0 : compare_uploads(w, halves);
}
