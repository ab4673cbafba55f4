#include "explain/streams.h"

#include "explain/stream_history.h"

/* The most that is taken for a flag, by which one kernel waits for another. */
#define FLAG_SIZE 8

struct rk_streams {
	struct rk_inquiry *q;
	struct rk_trace *trace;
	bool may_race;
	struct rk_stream_history history;
	struct rk_clock before[RK_MAX_QUEUES + 1]; /* each queue's latest event, itself included */
	bool failed;				   /* for lack of memory */
};

static bool is_device_work(const struct rk_event *event)
{
	return event->kind == RK_EVENT_KERNEL || event->kind == RK_EVENT_COPY ||
	       event->kind == RK_EVENT_MEMSET;
}

/*
 * Reads ahead until some work runs beside other work. Most traces have none, and so need not have
 * their data compared. An event that cannot be read may be such work.
 */
static void survey(struct rk_streams *s)
{
	uint32_t last_stream = UINT32_MAX;
	bool has_several = false;
	bool has_unknown = false;
	struct rk_event event;

	for (uint64_t id = 0; !s->may_race && id < rk_trace_summary(s->trace)->events; id++) {
		if (rk_trace_event(&event, s->trace, id, NULL) < 0) {
			s->may_race = true;
			break;
		}
		if (is_device_work(&event)) {
			s->may_race = event.order.queue > 1;
			has_unknown |= !event.order.is_known;
			has_several |= last_stream != UINT32_MAX && last_stream != event.stream;
			last_stream = event.stream;
		}
		rk_event_free(&event);
	}
	if (has_several && has_unknown)
		rk_remark(s->q->verdict, RK_REMARK_NOTE, 0, "",
			  "races between streams were not looked for, because this trace does not "
			  "say what orders them; a new recording does");
}

struct rk_streams *rk_streams_new(struct rk_inquiry *q, struct rk_trace *trace)
{
	struct rk_streams *s = calloc(1, sizeof *s);

	if (!s)
		return NULL;
	s->q = q;
	s->trace = trace;
	survey(s);
	return s;
}

static void advance(struct rk_streams *s, struct rk_clock *clock, const struct rk_places *places)
{
	RK_EACH(place, &places->list)
		s->failed |= !rk_clock_advance(clock, place->queue, place->event + 1);
}

/* Takes this queue's work so far, and all before it, to come before whatever follows. */
static void settle(struct rk_streams *s, uint32_t queue)
{
	s->failed |= !rk_clock_join(&s->history.finished, &s->before[queue]);
}

static bool are_unordered(const struct rk_streams *s, const struct rk_stream_work *earlier,
			  const struct rk_stream_work *later)
{
	return !rk_clock_covers(&s->before[later->queue], earlier) &&
	       !rk_clock_covers(&s->history.finished, earlier);
}

static bool polls(const struct rk_stream_access *access)
{
	return access->work.traits & RK_KERNEL_POLLS;
}

/* The lowest run that both may reach. */
static struct rk_interval possible_overlap(const struct rk_stream_access *a,
					   const struct rk_stream_access *b)
{
	return rk_spans_overlap(rk_is_guess(a) ? RK_SPAN(a->range.start, a->range.end) : &a->bytes,
				rk_is_guess(b) ? RK_SPAN(b->range.start, b->range.end) : &b->bytes);
}

/* Whether this may be how the two keep order by themselves, with a flag or a lock. */
static bool is_handshake(const struct rk_stream_access *a, const struct rk_stream_access *b)
{
	const struct rk_stream_access *poller = polls(a) ? a : b;
	uint64_t size;

	if (!polls(poller) || (a->action == RK_READS && b->action == RK_READS))
		return false;
	size = rk_interval_size(possible_overlap(a, b));
	if (polls(a) && polls(b))
		return size > 0;
	return poller->action == RK_READS && size > 0 && size <= FLAG_SIZE;
}

static void follow_handshakes(struct rk_streams *s, const struct rk_stream_access *access)
{
	RK_EACH(earlier, &rk_accesses_to(&s->history, access->allocation)->list)
		if (are_unordered(s, &earlier->work, &access->work) &&
		    is_handshake(earlier, access))
			settle(s, earlier->work.queue);
}

static bool lies_in(struct rk_interval part, struct rk_interval whole)
{
	return whole.start <= part.start && part.end <= whole.end;
}

/* Where only changes are known, a word of which one byte has changed was most likely written. */
static struct rk_interval widened(struct rk_interval run, struct rk_interval a,
				  struct rk_interval b)
{
	struct rk_interval shared = {RK_MAX(a.start, b.start), RK_MIN(a.end, b.end)};

	return run.end > run.start && lies_in(run, shared) ? shared : run;
}

/* Empty when they have none. */
static struct rk_interval conflict(const struct rk_stream_access *a,
				   const struct rk_stream_access *b)
{
	if (a->action == b->action && a->action != RK_WRITES)
		return (struct rk_interval){0};
	if (rk_is_guess(a) && lies_in(a->range, b->block))
		return a->range;
	if (rk_is_guess(b) && lies_in(b->range, a->block))
		return b->range;
	return widened(rk_spans_overlap(&a->bytes, &b->bytes), a->block, b->block);
}

/* One for an event is enough, and the nearest says the most. */
static int report_race(struct rk_streams *s, const struct rk_event *event,
		       const struct rk_stream_accesses *accesses)
{
	RK_EACH(access, &accesses->list) {
		const struct rk_stream_accesses *known =
			rk_accesses_to(&s->history, access->allocation);

		for (size_t i = known->list.count; i-- > 0;) {
			const struct rk_stream_access *earlier = &known->list.items[i];
			struct rk_interval bytes;

			if (are_unordered(s, &earlier->work, &access->work) &&
			    rk_interval_size(bytes = conflict(earlier, access)))
				return rk_name_stream_race(s->q, event, earlier, access, bytes);
		}
	}
	return 0;
}

/* The host can watch for what a kernel writes to pinned memory, in place of waiting for it. */
static bool may_signal_host(const struct rk_event *event)
{
	for (uint32_t i = 0; event->kind == RK_EVENT_KERNEL && i < event->buffers.count; i++) {
		const struct rk_buffer *buffer = &event->buffers.items[i];
		bool is_watched = event->order.traits & RK_KERNEL_POLLS
					  ? rk_host_can_write(buffer)
					  : buffer->kind == RK_BUFFER_HOST;

		if (is_watched && rk_has_changed(event, i))
			return true;
	}
	return false;
}

static bool is_wanted(const struct rk_streams *s, const struct rk_event *event)
{
	return event->step >= s->q->options->first_step && event->step < s->q->options->end_step;
}

static int check(struct rk_streams *s, const struct rk_event *event,
		 struct rk_stream_accesses *accesses)
{
	struct rk_stream_work work = {
		.id = event->id,
		.step = event->step,
		.name = rk_verdict_text(s->q->verdict, event->name),
		.is_step = rk_event_is_step(event),
		.queue = event->order.queue,
		.stream = event->stream,
		.device = event->device,
		.traits = event->order.traits,
	};
	int rc;

	RK_EACH(access, &accesses->list) {
		access->work = work;
		follow_handshakes(s, access);
	}
	rc = is_wanted(s, event) ? report_race(s, event, accesses) : 0;
	RK_EACH(access, &accesses->list)
		s->failed |= !rk_remember_access(&s->history, access);
	if (may_signal_host(event))
		settle(s, work.queue);
	return rc;
}

int rk_streams_take(struct rk_streams *s, const struct rk_event *event,
		    const struct rk_touch *touches)
{
	const struct rk_precedence *order = &event->order;
	struct rk_stream_accesses accesses = {0};
	int rc = 0;

	if (!s->may_race || !is_device_work(event) || !order->is_known)
		return 0;
	advance(s, &s->history.finished, &order->finished);
	if (order->queue) {
		advance(s, &s->before[order->queue], &order->after);
		s->failed |=
			!rk_clock_advance(&s->before[order->queue], order->queue, event->id + 1);
		if ((rc = rk_find_stream_accesses(&accesses, s->trace, event, touches,
						  s->q->err)) == 0)
			rc = check(s, event, &accesses);
		rk_stream_accesses_free(&accesses);
	}
	return rc == 0 && s->failed ? rk_no_memory(s->q->err) : rc;
}

void rk_streams_free(struct rk_streams *s)
{
	if (!s)
		return;
	for (size_t i = 0; i < RK_COUNT(s->before); i++)
		rk_clock_free(&s->before[i]);
	rk_stream_history_free(&s->history);
	free(s);
}
