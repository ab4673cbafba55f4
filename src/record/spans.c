/* Spans on their way into the trace. A page of them waits where the launcher can find it. */
#include "record/timing.h"

#include "api/marks.h"

#include <sys/syscall.h>

uint64_t rk_span_time(void)
{
	return rk_session_time(rk_recorder.session);
}

bool rk_span_is_wanted(void)
{
	return rk_is_in_operator() ? rk_timed_op() != NULL : rk_step_is_wanted();
}

static uint32_t system_thread(void)
{
	static _Thread_local uint32_t id;
	static _Thread_local unsigned forks;

	if (!id || forks != rk_recorder.forks)
		id = rk_system_call(SYS_gettid, 0, 0, 0, 0, 0, 0);
	forks = rk_recorder.forks;
	return id;
}

uint64_t rk_span_name(const char *name)
{
	static struct rk_map ids;
	/* A forked child has a trace of its own. */
	struct rk_hash key = rk_key(rk_recorder.forks, rk_hash_text(name).low);
	uint64_t id = rk_map_get(&ids, key);

	if (id || !rk_claim_trace())
		return id;
	id = ++rk_recorder.session->next_id;
	rk_write_name(rk_recorder.writer, id, name);
	if (!rk_map_put(&ids, key, id))
		rk_give_up("out of memory");
	return id;
}

bool rk_start_span(struct rk_span *span, enum rk_span_kind kind, const char *name)
{
	const struct rk_span *op = rk_timed_op();

	if (!rk_claim_trace()) {
		rk_recorder.session->missed += kind == RK_SPAN_KERNEL && !rk_member()->pid;
		return false;
	}
	*span = (struct rk_span){
		.kind = kind,
		.traits = op ? RK_SPAN_NESTED : 0,
		.name = rk_span_name(name),
		.step = op && rk_is_in_operator() ? op->step : rk_member()->next_step,
		.iteration = rk_member()->iteration,
		.thread = system_thread(),
	};
	return true;
}

void rk_keep_span(const struct rk_span *span)
{
	struct rk_session *session = rk_recorder.session;
	struct rk_span_buffer *buffer;

	if (!rk_claim_trace())
		return;
	buffer = &session->spans[rk_member() - session->members];
	if (buffer->count >= RK_COUNT(buffer->items)) {
		rk_write_spans(rk_recorder.writer, buffer->page, buffer->items, buffer->count);
		buffer->count = 0;
		buffer->page++;
	}
	buffer->items[buffer->count] = *span;
	buffer->count++;
}

void rk_keep_host_span(enum rk_span_kind kind, const char *name, uint64_t called, uint64_t ended,
		       uint32_t traits)
{
	struct rk_span span;

	if (!rk_span_is_wanted() || !rk_start_span(&span, kind, name))
		return;
	span.traits |= traits;
	span.device = rk_write_current_device();
	span.called = called;
	span.host_time = ended - called;
	rk_keep_span(&span);
}

void rk_count_timed_steps(uint64_t count)
{
	if (!count)
		return;
	rk_member()->begun = true;
	rk_member()->steps += count - 1;
	rk_count_step((struct rk_hash){0});
}
