/* Checks a whole trace. */
#include "trace/index.h"
#include "trace/tensor.h"

#include <inttypes.h>

/* A step's inputs are mostly the outputs of one shortly before it. */
#define MAX_KNOWN_ROOTS 40000

static int check_record(struct rk_buf *payload, struct rk_segment *segment,
			const struct rk_record *record, struct rk_error *err)
{
	uint64_t indexed = record->offset;
	int rc;

	if ((rc = rk_container_check(payload, &segment->file, record, err)) < 0 ||
	    ((record->key.low || record->key.high) &&
	     (rc = rk_segment_find(&indexed, segment, record->key, err)) < 0))
		return rc;
	if (indexed != record->offset)
		return rk_damaged(&segment->file, err,
				  "its index lacks the record at byte %" PRIu64, record->offset);
	return 0;
}

static int check_segment(struct rk_buf *payload, struct rk_segment *segment, struct rk_error *err)
{
	uint64_t offset = RK_FILE_HEADER_SIZE;
	uint64_t events = 0;

	while (offset < segment->scan.end) {
		struct rk_record record;
		int rc = rk_container_header(&record, &segment->file, offset, err);

		if (rc == RK_ENOTFOUND)
			return rk_damaged(&segment->file, err,
					  "there is no record at byte %" PRIu64, offset);
		if (rc < 0 || (rc = check_record(payload, segment, &record, err)) < 0)
			return rc;
		events += record.type == RK_RECORD_EVENT;
		offset = rk_record_end(&record);
	}
	if (events != segment->scan.events)
		return rk_damaged(&segment->file, err, "its footer miscounts its events");
	return 0;
}

int rk_trace_check_records(struct rk_trace *trace, struct rk_error *err)
{
	int rc = 0;

	for (struct rk_segment *segment = &trace->last; rc == 0 && segment;
	     segment = segment->earlier)
		rc = check_segment(&trace->payload, segment, err);
	return rc;
}

struct checker {
	struct rk_trace *trace;
	struct rk_map whole; /* the latest roots that were checked */
	struct rk_error *err;
};

static int check_blob(struct checker *c, struct rk_blob blob)
{
	struct rk_hash *names;
	bool has;
	int rc;

	if (!blob.size || rk_map_get(&c->whole, blob.root) == blob.size)
		return 0;
	rc = rk_trace_chunk_names(&names, c->trace, blob, c->err);
	for (uint64_t i = 0; rc == 0 && i < rk_chunk_count(blob.size); i++)
		if ((rc = rk_index_has(&has, c->trace, names[i], c->err)) == 0 && !has)
			rc = rk_damaged(&c->trace->last.file, c->err, "a chunk of data is missing");
	free(names);
	if (c->whole.count == MAX_KNOWN_ROOTS)
		rk_map_clear(&c->whole);
	if (rc == 0 && !rk_map_put(&c->whole, blob.root, blob.size))
		return rk_no_memory(c->err);
	return rc;
}

static int check_tensors(struct checker *c, const struct rk_tensors *tensors, bool is_summary)
{
	int rc = 0;

	RK_EACH(tensor, &tensors->list)
		if (rc == 0 && rk_is_stored(tensor, is_summary))
			rc = check_blob(c, tensor->contents);
	return rc;
}

static int check_op(struct checker *c, const struct rk_event *event)
{
	const struct rk_device_info *device;
	int rc;

	if ((rc = rk_trace_device(&device, c->trace, event->device, c->err)) < 0 ||
	    (rc = check_tensors(c, &event->op.inputs, event->is_summary)) < 0)
		return rc;
	return check_tensors(c, &event->op.outputs, event->is_summary);
}

static int check_step(struct checker *c, const struct rk_event *event)
{
	const struct rk_device_info *device;
	const struct rk_kernel *kernel;
	int rc;

	if ((rc = rk_trace_device(&device, c->trace, event->device, c->err)) < 0 ||
	    (rc = rk_trace_kernel(&kernel, c->trace, event->launch.kernel, c->err)) < 0 ||
	    (rc = check_blob(c, kernel->image)) < 0 || event->is_summary)
		return rc;
	RK_EACH(buffer, &event->buffers) {
		if ((rc = check_blob(c, (struct rk_blob){buffer->before, buffer->size})) < 0)
			return rc;
		if (event->ending.finished &&
		    (rc = check_blob(c, (struct rk_blob){buffer->after, buffer->size})) < 0)
			return rc;
	}
	return 0;
}

static int check_spans(struct rk_trace *trace, struct rk_error *err)
{
	int rc = 0;

	for (uint64_t number = 0; rc == 0; number++) {
		struct rk_span_page page;
		const char *name;

		if ((rc = rk_trace_spans(&page, trace, number, err)) == RK_ENOTFOUND)
			return 0;
		RK_EACH(span, &page.list)
			if (rc == 0)
				rc = rk_trace_name(&name, trace, span->name, err);
		rk_vec_free(&page.list);
	}
	return rc;
}

int rk_trace_check_events(struct rk_trace *trace, struct rk_error *err)
{
	struct checker c = {trace, .err = err};
	struct rk_journal journal = {0};
	int rc = rk_trace_journal(&journal, trace, RK_ENTRY_PROCESS, err);

	rk_journal_free(&journal);
	for (uint64_t id = 0; rc == 0 && id < trace->summary.events; id++) {
		struct rk_event event;

		if ((rc = rk_trace_event(&event, trace, id, err)) < 0)
			break;
		if (rk_event_is_step(&event) && !rk_has_text(event.gap))
			rc = event.kind == RK_EVENT_OP ? check_op(&c, &event)
						       : check_step(&c, &event);
		else if ((rc = check_blob(&c, event.data)) == 0)
			rc = check_tensors(&c, &event.op.inputs, event.is_summary);
		rk_event_free(&event);
	}
	rk_map_free(&c.whole);
	return rc < 0 ? rc : check_spans(trace, err);
}
