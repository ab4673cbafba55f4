/* The words for a race between streams. */
#include "explain/stream_access.h"

#include "compare/context.h"
#include "image/signature.h"

#include <inttypes.h>
#include <stdio.h>

static struct rk_line short_name(const char *symbol)
{
	char *demangled = rk_demangle(symbol);
	struct rk_line name = rk_short_name(demangled ? demangled : symbol);

	free(demangled);
	return name;
}

/* Streams have one number when they are the default ones of two contexts, or share a handle. */
static struct rk_error stream_of(const struct rk_stream_work *work,
				 const struct rk_stream_work *other)
{
	struct rk_error text = {"the default stream"};

	if (work->stream)
		rk_error_set(&text, "stream %" PRIu32, work->stream);
	if (work->device != other->device)
		rk_error_set(&text, "%s on GPU %" PRIu32, text.message, work->device);
	else if (work->stream == other->stream && work->id > other->id)
		rk_error_set(&text, "%s",
			     work->stream ? "a new stream with the same handle"
					  : "the default stream of another context");
	return text;
}

static struct rk_error earlier_work(const struct rk_stream_work *work,
				    const struct rk_stream_work *later)
{
	struct rk_error stream = stream_of(work, later);
	struct rk_error text;

	if (work->is_step)
		rk_error_set(&text, "step %" PRIu64 " (%s, in %s)", work->step,
			     short_name(work->name).text, stream.message);
	else
		rk_error_set(&text, "%s (before step %" PRIu64 ", in %s)", work->name, work->step,
			     stream.message);
	return text;
}

static const char *verb_of(const struct rk_stream_access *access)
{
	if (access->action == RK_READS)
		return rk_is_guess(access) ? "probably reads" : "reads";
	if (rk_is_guess(access))
		return "probably writes";
	return access->action == RK_UPDATES ? "updates" : "writes";
}

/* " as param0", by the nearest pointer below that offset; or nothing. */
static struct rk_error role_in(const struct rk_event *event, uint32_t buffer, uint64_t offset)
{
	const char *symbol = event->buffers.items[buffer].symbol;
	const struct rk_view *nearest = NULL;
	struct rk_error text = {""};

	RK_EACH(view, &event->views)
		if (view->role == RK_VIEW_PARAMETER && view->buffer == buffer &&
		    view->offset <= offset && (!nearest || view->offset > nearest->offset))
			nearest = view;
	if (rk_has_text(symbol))
		rk_error_set(&text, " as %s", short_name(symbol).text);
	else if (nearest && nearest->param_offset)
		rk_error_set(&text, " as param%u+%u", nearest->param, nearest->param_offset);
	else if (nearest)
		rk_error_set(&text, " as param%u", nearest->param);
	return text;
}

static const char *noun_of(const struct rk_event *event)
{
	if (event->kind == RK_EVENT_KERNEL)
		return "step";
	return event->kind == RK_EVENT_COPY ? "copy" : "memset";
}

/* The recorder waits only around steps, and for a summary not at all. */
static const char *hiding(const struct rk_event *event, const struct rk_stream_work *earlier)
{
	if (event->is_summary || (!earlier->is_step && !rk_event_is_step(event)))
		return "";
	return "; the recording did, which hides it";
}

static const char *caveat(const struct rk_stream_access *a, const struct rk_stream_access *b)
{
	if (!rk_is_guess(a) && !rk_is_guess(b))
		return "";
	return ". A kernel that was not watched is judged by its pointers and by what changed";
}

int rk_name_stream_race(struct rk_inquiry *q, const struct rk_event *event,
			const struct rk_stream_access *earlier,
			const struct rk_stream_access *later, struct rk_interval bytes)
{
	uint64_t offset = bytes.start - event->buffers.items[later->buffer].address;
	char *name = rk_demangle(event->name);

	if (!name)
		return rk_no_memory(q->err);
	rk_name_cause(q, "stream-race", event->step, name,
		      "%s %s bytes %" PRIu64 " to %" PRIu64 " of the allocation that this %s %s%s, "
		      "in %s. Nothing makes either wait for the other%s%s",
		      earlier_work(&earlier->work, &later->work).message, verb_of(earlier), offset,
		      offset + rk_interval_size(bytes) - 1, noun_of(event), verb_of(later),
		      role_in(event, later->buffer, offset).message,
		      stream_of(&later->work, &earlier->work).message,
		      hiding(event, &earlier->work), caveat(earlier, later));
	free(name);
	return 0;
}
