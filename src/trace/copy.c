#include "trace/copy.h"

#include "trace/tensor.h"

#include <unistd.h>

int rk_start_copy(struct rk_writer **out, const char *path, struct rk_trace *source,
		  uint64_t first_step, uint64_t end_step, struct rk_error *err)
{
	struct rk_selection chosen = rk_selection_of(source);
	struct rk_facts facts = {0};
	struct rk_label text;
	bool ok = true;
	int rc;

	first_step = RK_MAX(first_step, chosen.first_step);
	end_step = RK_MIN(end_step, chosen.end_step);
	text = rk_range_label(first_step, end_step);
	if (first_step || end_step != UINT64_MAX)
		ok = rk_vec_push(&facts.list, (struct rk_fact){"steps", text.text});
	RK_EACH(fact, &rk_trace_summary(source)->facts.list)
		if (!rk_streq(fact->name, "steps"))
			ok = ok && rk_vec_push(&facts.list, *fact);
	rc = ok ? rk_writer_create(out, path, &facts, err) : rk_no_memory(err);
	rk_vec_free(&facts.list);
	return rc;
}

int rk_copy_blob(struct rk_writer *writer, struct rk_trace *source, struct rk_blob blob,
		 struct rk_error *err)
{
	struct rk_hash *names;
	const uint8_t *data;
	int rc = rk_trace_chunk_names(&names, source, blob, err);

	for (uint64_t i = 0; rc == 0 && i < rk_chunk_count(blob.size); i++)
		if (!rk_writer_has_chunk(writer, names[i]) &&
		    (rc = rk_trace_chunk(&data, source, names[i], rk_chunk_size(blob.size, i),
					 err)) == 0)
			rk_write_chunk(writer, data, rk_chunk_size(blob.size, i));
	if (rc == 0)
		rk_write_tree(writer, names, rk_chunk_count(blob.size));
	free(names);
	return rc;
}

int rk_copy_tensors(struct rk_writer *writer, struct rk_trace *source,
		    const struct rk_tensors *tensors, bool is_summary, struct rk_error *err)
{
	int rc = 0;

	RK_EACH(tensor, &tensors->list)
		if (rc == 0 && rk_is_stored(tensor, is_summary))
			rc = rk_copy_blob(writer, source, tensor->contents, err);
	return rc;
}

static int copy_kernel(struct rk_writer *writer, struct rk_trace *source, uint64_t id,
		       struct rk_error *err)
{
	const struct rk_kernel *kernel;
	int rc;

	if (rk_writer_has_kernel(writer, id))
		return 0;
	if ((rc = rk_trace_kernel(&kernel, source, id, err)) < 0 ||
	    (rc = rk_copy_blob(writer, source, kernel->image, err)) < 0)
		return rc;
	rk_write_kernel(writer, kernel);
	return 0;
}

static int copy_buffers(struct rk_writer *writer, struct rk_trace *source,
			const struct rk_event *event, bool after, struct rk_error *err)
{
	int rc = 0;

	RK_EACH(buffer, &event->buffers) {
		struct rk_blob blob = {after ? buffer->after : buffer->before, buffer->size};

		if (rc == 0 && !event->is_summary)
			rc = rk_copy_blob(writer, source, blob, err);
	}
	return rc;
}

static bool is_whole_kernel(const struct rk_event *event)
{
	return event->kind == RK_EVENT_KERNEL && !rk_has_text(event->gap);
}

int rk_copy_inputs(struct rk_writer *writer, struct rk_trace *source, const struct rk_event *event,
		   struct rk_error *err)
{
	const struct rk_device_info *device;
	int rc = rk_trace_device(&device, source, event->device, err);

	/* Only a step is sure to have one. */
	if (rc == 0)
		rk_write_device(writer, event->device, device);
	else if (rc != RK_EDAMAGED || (rk_event_is_step(event) && !rk_has_text(event->gap)))
		return rc;
	if (is_whole_kernel(event) &&
	    ((rc = copy_kernel(writer, source, event->launch.kernel, err)) < 0 ||
	     (rc = copy_buffers(writer, source, event, false, err)) < 0))
		return rc;
	if ((rc = rk_copy_blob(writer, source, event->data, err)) < 0)
		return rc;
	return rk_copy_tensors(writer, source, &event->op.inputs, event->is_summary, err);
}

int rk_copy_outputs(struct rk_writer *writer, struct rk_trace *source, const struct rk_event *event,
		    struct rk_error *err)
{
	if (event->ending.finished && is_whole_kernel(event))
		return copy_buffers(writer, source, event, true, err);
	return rk_copy_tensors(writer, source, &event->op.outputs, event->is_summary, err);
}

int rk_copy_event(struct rk_writer *writer, struct rk_trace *source, struct rk_event *event,
		  struct rk_error *err)
{
	struct rk_noise noise;
	int rc = rk_trace_noise(&noise, source, event->id, err);

	if (rc == 0) {
		rk_renumber_links(event, event->id - rk_writer_events(writer));
		rk_write_event(writer, event);
		if (event->ending.finished)
			rk_write_ending(writer, event);
		if (noise.list.count)
			rk_write_noise(writer, event->id, &noise);
	}
	rk_vec_free(&noise.list);
	return rc < 0 ? rc : rk_writer_status(writer, err);
}

int rk_copy_journal(struct rk_writer *writer, struct rk_trace *source, struct rk_error *err)
{
	struct rk_journal journal = {0};
	int rc = rk_trace_journal(&journal, source, 0, err);

	rk_write_journal(writer, journal.entries.items, journal.entries.count);
	rk_journal_free(&journal);
	return rc;
}

/* The last steps */

struct stretch {
	uint64_t first; /* event */
	uint64_t end;
	uint64_t first_step;
};

/* Goes back from its end. The copies that lead up to its first step belong to it. */
static int find_start(struct stretch *s, struct rk_trace *source, uint64_t count,
		      struct rk_error *err)
{
	for (s->first = s->end; s->first > 0; s->first--) {
		struct rk_event event;
		int rc = rk_trace_event(&event, source, s->first - 1, err);

		if (rc < 0)
			return rc;
		rk_event_free(&event);
		if (!count && event.step < s->first_step)
			break;
		if (count && rk_event_is_step(&event)) {
			s->first_step = event.step;
			count--;
		}
	}
	return 0;
}

static int copy_stretch(struct rk_writer *writer, struct rk_trace *source, const struct stretch *s,
			struct rk_error *err)
{
	int rc = 0;

	for (uint64_t id = s->first; rc == 0 && id < s->end; id++) {
		struct rk_event event;

		if ((rc = rk_trace_event(&event, source, id, err)) < 0)
			break;
		if ((rc = rk_copy_inputs(writer, source, &event, err)) == 0 &&
		    (rc = rk_copy_outputs(writer, source, &event, err)) == 0)
			rc = rk_copy_event(writer, source, &event, err);
		rk_event_free(&event);
	}
	return rc < 0 ? rc : rk_copy_journal(writer, source, err);
}

int rk_copy_last_steps(struct rk_writer **out, const char *path, struct rk_trace *source,
		       uint64_t count, uint64_t end_step, struct rk_error *err)
{
	struct rk_writer *writer = NULL;
	struct stretch s = {0};
	int rc;

	if ((rc = rk_trace_seek(&s.end, source, end_step, err)) < 0 ||
	    (rc = find_start(&s, source, count, err)) < 0)
		return rc;
	if ((rc = rk_start_copy(&writer, path, source, s.first_step, end_step, err)) == 0 &&
	    (rc = copy_stretch(writer, source, &s, err)) == 0 &&
	    (rc = rk_writer_status(writer, err)) == 0) {
		*out = writer;
		return 0;
	}
	rk_writer_free(writer);
	unlink(path);
	return rc;
}
