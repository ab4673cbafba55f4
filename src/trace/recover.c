#include "trace/recover.h"

#include "base/io.h"
#include "trace/copy.h"

#include <unistd.h>

struct rescue {
	struct rk_recovery *counts;
	struct rk_trace *source;
	struct rk_writer *writer;
	uint64_t next_step;
	bool has_summaries;
	struct rk_error *err;
};

static void write_gap(const struct rescue *r, const char *reason)
{
	struct rk_event gap = {.kind = RK_EVENT_GAP, .step = r->next_step, .gap = reason};

	rk_write_event(r->writer, &gap);
}

static void drop_inputs(struct rk_event *event)
{
	event->gap = "its data was lost to damage";
	event->ending.finished = false;
	event->launch.kernel = event->data.size = 0;
	event->buffers.count = event->views.count = event->excerpt.focus.count = 0;
	event->op.inputs.list.count = 0;
}

static void drop_outputs(struct rk_event *event)
{
	event->ending.gap = "its outputs were lost to damage";
	event->op.outputs.list.count = 0;
	RK_EACH(buffer, &event->buffers)
		buffer->after = buffer->before;
}

static int rescue_data(struct rescue *r, struct rk_event *event)
{
	bool was_whole = event->ending.finished && !rk_has_text(event->ending.gap);
	int rc = rk_copy_inputs(r->writer, r->source, event, r->err);

	if (rc == RK_EDAMAGED)
		drop_inputs(event);
	else if (rc == 0 &&
		 (rc = rk_copy_outputs(r->writer, r->source, event, r->err)) == RK_EDAMAGED)
		drop_outputs(event);
	r->counts->has_lost |= rc == RK_EDAMAGED;
	r->counts->broken_steps += rk_event_is_step(event) && rc == RK_EDAMAGED;
	r->counts->whole_steps += rk_event_is_step(event) && rc == 0 && was_whole;
	return rc == RK_EDAMAGED ? 0 : rc;
}

static int rescue_event(struct rescue *r, uint64_t id)
{
	struct rk_event event;
	int rc = rk_trace_event(&event, r->source, id, r->err);

	if (rc == RK_EDAMAGED) {
		r->counts->lost_events++;
		r->counts->has_lost = true;
		write_gap(r, "an event was lost to damage");
		return 0;
	}
	if (rc < 0)
		return rc;
	r->next_step = event.step + rk_event_is_step(&event);
	r->has_summaries |= event.is_summary;
	if ((rc = rescue_data(r, &event)) == 0)
		rc = rk_copy_event(r->writer, r->source, &event, r->err);
	rk_event_free(&event);
	return rc;
}

static int rescue_names(const struct rescue *r, const struct rk_span_page *page)
{
	RK_EACH(span, &page->list) {
		const char *name;
		int rc = rk_trace_name(&name, r->source, span->name, r->err);

		if (rc < 0 && rc != RK_EDAMAGED)
			return rc;
		rk_write_name(r->writer, span->name, rc == 0 ? name : "(lost)");
	}
	return 0;
}

static int rescue_spans(struct rescue *r, uint64_t *pages)
{
	int rc = 0;

	for (uint64_t number = 0; rc == 0; number++) {
		struct rk_span_page page;

		if ((rc = rk_trace_spans(&page, r->source, number, r->err)) == 0 &&
		    page.list.count && (rc = rescue_names(r, &page)) == 0)
			rk_write_spans(r->writer, (*pages)++, page.list.items, page.list.count);
		rk_vec_free(&page.list);
	}
	return rc == RK_ENOTFOUND ? 0 : rc;
}

/* Without its level, a trace would be taken to hold data. */
static void restore_level(const struct rescue *r, bool has_spans)
{
	struct rk_fact level = {"level", has_spans ? "timing" : "summary"};

	if (!rk_trace_fact(r->source, "level") && (has_spans || r->has_summaries))
		rk_write_facts(r->writer, &(struct rk_facts){{&level, 1}});
}

static int rescue_all(struct rescue *r)
{
	const struct rk_trace_summary *summary = rk_trace_summary(r->source);
	uint64_t span_pages = 0;
	int rc = 0;

	for (uint64_t id = 0; rc == 0 && id < summary->events; id++)
		rc = rescue_event(r, id);
	if (rc < 0 || (rc = rescue_spans(r, &span_pages)) < 0 ||
	    (rc = rk_copy_journal(r->writer, r->source, r->err)) < 0)
		return rc;
	restore_level(r, span_pages);
	r->counts->was_cut = !summary->complete;
	if (r->counts->has_lost)
		write_gap(r, "this trace was recovered from a damaged one, and lacks some of it");
	else if (r->counts->was_cut)
		write_gap(r, "this trace was recovered from one that was cut short here");
	return 0;
}

int rk_recover(struct rk_recovery *recovery, const char *from, const char *to,
	       const struct rk_facts *added, struct rk_error *err)
{
	struct rk_path draft = rk_draft_of(to);
	struct rescue r = {recovery, .err = err};
	int rc;

	*recovery = (struct rk_recovery){0};
	if ((rc = rk_trace_salvage(&r.source, &recovery->has_lost, from, err)) < 0)
		return rc;
	rc = rk_start_copy(&r.writer, draft.text, r.source, 0, UINT64_MAX, err);
	if (rc == 0 && added)
		rk_write_facts(r.writer, added);
	if (rc == 0 && (rc = rescue_all(&r)) == 0)
		rc = rk_writer_seal(r.writer, rk_trace_summary(r.source)->stop, to, err);
	if (rc < 0)
		unlink(draft.text);
	rk_writer_free(r.writer);
	rk_trace_free(r.source);
	return rc;
}
