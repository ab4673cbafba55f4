/* Turns a trace's events into items for the alignment, and opens them again when their turn comes.
 */
#include "diff/walk.h"

#include "image/signature.h"
#include "trace/tensor.h"

const struct rk_view *rk_pointer_at(const struct rk_event *event, uint32_t param, uint32_t offset)
{
	RK_EACH(view, &event->views)
		if (view->param == param && view->param_offset == offset)
			return view;
	return NULL;
}

/* A new build may give a kernel another symbol, or make a parameter const. */
static uint64_t identity_of(const char *symbol)
{
	char *name = rk_stable_name(symbol);
	struct rk_hash hash =
		name ? rk_hash_bytes(name, rk_signature_stem(name)) : rk_hash_text(symbol);

	free(name);
	return hash.low | 1;
}

static uint64_t name_of(struct rk_map *names, const char *symbol)
{
	struct rk_hash key = rk_hash_text(symbol);
	uint64_t hash = rk_map_get(names, key);

	if (!hash)
		rk_map_put(names, key, hash = identity_of(symbol));
	return hash;
}

static uint64_t scalars_of(const struct rk_event *event)
{
	uint64_t hash = 0;

	for (uint32_t i = 0; i < event->launch.params.count; i++) {
		struct rk_bytes param = event->launch.params.items[i];

		if (param.size <= sizeof hash && !rk_pointer_at(event, i, 0))
			hash = rk_mix(hash, rk_load(param.data, param.size));
	}
	return hash;
}

/* With the buffers that it changed, or with those that it did not. */
static uint64_t data_of_step(const struct rk_event *event, bool changed)
{
	uint64_t hash = scalars_of(event);

	RK_EACH(buffer, &event->buffers)
		if (rk_hash_equal(buffer->before, buffer->after) != changed)
			hash = rk_mix(hash, buffer->after.low);
	RK_EACH(sketch, &event->sketches)
		if ((sketch->before.print != sketch->after.print) == changed)
			hash = rk_mix(hash, sketch->after.print);
	return hash;
}

static enum rk_family family_of(const struct rk_event *event)
{
	if (rk_event_is_step(event))
		return RK_STEPS;
	if (event->kind != RK_EVENT_COPY || event->views.count != 1)
		return RK_OTHER_WORK;
	return rk_view_in(event, RK_VIEW_DESTINATION) ? RK_UPLOADS : RK_DOWNLOADS;
}

static uint64_t hash_of(const char *text)
{
	return rk_hash_text(text ? text : "").low;
}

/*
 * Most ops have the same few names, so the type of the first result is a part of the name. Their
 * data differs all the way once it has drifted, and then the module tells them apart.
 */
static struct rk_item item_of_op(const struct rk_event *event)
{
	bool is_note = event->kind != RK_EVENT_OP;
	const struct rk_tensors *data = is_note ? &event->op.inputs : &event->op.outputs;
	struct rk_item item = {hash_of(event->name), .thread = event->thread,
			       .family = is_note ? RK_DOWNLOADS : RK_STEPS};

	if (data->list.count &&
	    (is_note || event->op.kind == RK_OP_OPERATOR || event->op.kind == RK_OP_COMPILED))
		item.name = rk_mix(item.name, hash_of(rk_tensor_line(&data->list.items[0]).text));
	if (data->list.count && is_note)
		item.name = rk_mix(item.name, hash_of(data->list.items[0].name));
	item.detail = item.name;
	RK_EACH(tensor, &data->list)
		item.detail = rk_mix(item.detail, tensor->contents.root.low);
	item.inputs = hash_of(event->op.place.module);
	return item;
}

static struct rk_item item_of(const struct rk_event *event, struct rk_map *names)
{
	struct rk_item item = {.thread = event->thread, event->stream, family_of(event)};
	uint64_t data = event->is_summary ? event->data_hash.low : event->data.root.low;

	if (item.family == RK_STEPS || !event->views.count)
		item.name = name_of(names, event->name);
	else
		item.name = rk_mix(rk_mix(event->kind, item.family), event->views.items[0].length);
	item.detail = rk_mix(item.name, item.family == RK_STEPS ? data_of_step(event, true) : data);
	item.inputs = item.family == RK_STEPS ? data_of_step(event, false) : data;
	return item;
}

/* A step that was running when the recording was stopped is not wanted. */
static bool is_an_item(const struct rk_event *event, const struct rk_trace *trace)
{
	const struct rk_trace_summary *summary = rk_trace_summary(trace);

	if (rk_event_is_step(event))
		return event->ending.finished || rk_has_text(event->gap) || !summary->complete ||
		       summary->stop.reason < RK_STOP_ASKED;
	return event->views.count || rk_gap_in(event) || event->op.kind == RK_NOTE_TO_HOST;
}

static bool has_workers(const struct rk_items *items)
{
	struct rk_map seen = {0}; /* threads, and the kernels that they start with */
	bool found = false;

	RK_EACH(item, &items->list) {
		if (item->family != RK_STEPS || rk_map_get(&seen, rk_key(0, item->thread)))
			continue;
		found |= rk_map_get(&seen, rk_key(1, item->name)) != 0;
		rk_map_put(&seen, rk_key(0, item->thread), 1);
		rk_map_put(&seen, rk_key(1, item->name), 1);
	}
	rk_map_free(&seen);
	return found;
}

static bool add_item(struct rk_history *history, const struct rk_event *event, struct rk_map *names)
{
	bool is_op = event->kind == RK_EVENT_OP;
	struct rk_record record = {event->id, event->step};

	if (is_op)
		record.line = rk_mix(event->op.place.phase, hash_of(event->op.place.source)) | 1;
	history->has_ops |= is_op;
	history->ends_with_gap = event->kind == RK_EVENT_GAP;
	return rk_vec_push(&history->records, record) &&
	       rk_vec_push(&history->items.list, is_op || event->op.kind == RK_NOTE_TO_HOST
							 ? item_of_op(event)
							 : item_of(event, names));
}

/* What the other recording has left out, and this one has not. A reproducer's two sides are a pair.
 */
static struct rk_selection narrowing_by(const struct rk_trace *other, const struct rk_trace *trace)
{
	struct rk_selection own = rk_selection_of(trace);
	struct rk_selection s = rk_selection_of(other);

	if (rk_trace_fact(trace, "cut-to") && rk_trace_fact(other, "cut-to"))
		return (struct rk_selection){0, UINT64_MAX, 0, UINT64_MAX};
	return (struct rk_selection){
		s.first_step > own.first_step ? s.first_step : 0,
		s.end_step < own.end_step ? s.end_step : UINT64_MAX,
		s.first_iteration > own.first_iteration ? s.first_iteration : 0,
		s.end_iteration < own.end_iteration ? s.end_iteration : UINT64_MAX,
		s.only && !(own.only && rk_streq(own.only, s.only)) ? s.only : NULL};
}

/* In a loop, steps from another part of the run would be paired as well as the right ones. */
static bool is_shared(const struct rk_event *event, const struct rk_selection *s)
{
	uint64_t iteration = event->op.place.iteration;

	if (event->kind == RK_EVENT_GAP)
		return true;
	return event->step >= s->first_step && event->step < s->end_step &&
	       iteration >= s->first_iteration && iteration < s->end_iteration &&
	       (!s->only || !rk_event_is_step(event) || rk_name_matches(s->only, event->name, 0));
}

static void leave_out(struct rk_history *history, const struct rk_event *event)
{
	history->is_selection = true;
	if (rk_event_is_step(event) && history->unshared++ == 0)
		history->first_unshared = event->step;
}

int rk_read_history(struct rk_history *history, const struct rk_trace *other, struct rk_error *err)
{
	struct rk_trace *trace = history->catalog.trace;
	struct rk_selection shared = narrowing_by(other, trace);
	struct rk_map names = {0};
	int rc = 0;

	history->is_selection = rk_trace_is_selection(trace);
	for (uint64_t id = 0; rc == 0 && id < rk_trace_summary(trace)->events; id++) {
		struct rk_event event;

		if ((rc = rk_trace_event(&event, trace, id, err)) < 0)
			break;
		if (is_an_item(&event, trace) && !is_shared(&event, &shared))
			leave_out(history, &event);
		else if (is_an_item(&event, trace) && !add_item(history, &event, &names))
			rc = rk_no_memory(err);
		rk_event_free(&event);
	}
	history->has_unseen_work = history->is_selection;
	history->has_workers = has_workers(&history->items);
	rk_map_free(&names);
	return rc;
}

void rk_history_free(struct rk_history *history)
{
	rk_catalog_free(&history->catalog);
	rk_vec_free(&history->items.list);
	rk_vec_free(&history->records);
	rk_ledger_free(&history->ledger);
	rk_ledger_free(&history->tensors);
}

int rk_open_half(struct rk_half *half, struct rk_walk *w, enum rk_side_name side, uint32_t item)
{
	struct rk_event event;
	int rc;

	*half = (struct rk_half){item};
	if (item == RK_UNPAIRED)
		return 0;
	if ((rc = rk_trace_event(&event, rk_trace_of(w, side), rk_record_of(w, side, item)->event,
				 w->err)) < 0)
		return rc;
	half->event = event;
	if (event.kind != RK_EVENT_KERNEL || rk_gap_in(&event))
		return 0;
	if ((rc = rk_catalog_kernel(&half->kernel, &w->sides[side].catalog, event.launch.kernel,
				    w->err)) < 0)
		return rc;
	if (!event.is_summary)
		return rk_find_regions(&half->regions, &half->event, half->kernel->name,
				       &half->kernel->usage, w->err);
	RK_EACH(sketch, &event.sketches)
		if (!rk_vec_push(&half->regions.list, sketch->region))
			return rk_no_memory(w->err);
	return 0;
}

void rk_close_half(struct rk_half *half)
{
	rk_event_free(&half->event);
	rk_vec_free(&half->regions.list);
}
