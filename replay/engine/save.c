#include "engine/save.h"

int rk_saver_start(struct rk_saver *saver, struct rk_trace *source, const char *path,
		   const struct rk_device_info *device, struct rk_error *err)
{
	const struct rk_trace_summary *summary = rk_trace_summary(source);
	struct rk_facts facts = {0};
	struct rk_buf partial = {0};
	bool ok = rk_vec_push(&facts.list, (struct rk_fact){"replay-of", summary->path});
	int rc;

	*saver = (struct rk_saver){source, .path = path};
	RK_EACH(fact, &summary->facts.list)
		ok = ok && rk_vec_push(&facts.list, *fact);
	rk_buf_printf(&partial, "%s" RK_PARTIAL_SUFFIX, path);
	rc = ok && !partial.failed
		     ? rk_writer_create(&saver->writer, rk_buf_text(&partial), &facts, err)
		     : rk_no_memory(err);
	if (rc == 0)
		rk_write_device(saver->writer, 0, device);
	rk_buf_free(&partial);
	rk_vec_free(&facts.list);
	return rc;
}

/* Copies a blob, with the chunks that `outputs` has for `buffer` in place of its own. */
static int copy_blob(struct rk_hash *root, struct rk_saver *saver, uint64_t size,
		     const struct rk_outputs *outputs, uint32_t buffer, struct rk_error *err)
{
	struct rk_hash *names;
	int rc = rk_trace_chunk_names(&names, saver->source, (struct rk_blob){*root, size}, err);

	for (uint64_t i = 0; rc == 0 && i < rk_chunk_count(size); i++) {
		const uint8_t *data = outputs ? rk_outputs_chunk(outputs, buffer, i) : NULL;

		if (!data && !rk_writer_has_chunk(saver->writer, names[i]))
			rc = rk_trace_chunk(&data, saver->source, names[i], rk_chunk_size(size, i),
					    err);
		if (data && rc == 0)
			names[i] = rk_write_chunk(saver->writer, data, rk_chunk_size(size, i));
	}
	if (rc == 0)
		*root = rk_write_tree(saver->writer, names, rk_chunk_count(size));
	free(names);
	return rc;
}

static int save_kernel(struct rk_saver *saver, uint64_t id, struct rk_kernel as_compiled,
		       struct rk_error *err)
{
	const struct rk_kernel *recorded;
	int rc = rk_trace_kernel(&recorded, saver->source, id, err);

	if (rc < 0)
		return rc;
	as_compiled.id = id;
	as_compiled.symbol = recorded->symbol;
	as_compiled.image = recorded->image;
	if ((rc = copy_blob(&as_compiled.image.root, saver, recorded->image.size, NULL, 0, err)) ==
	    0)
		rk_write_kernel(saver->writer, &as_compiled);
	return rc;
}

static int save_step(struct rk_saver *saver, struct rk_event *event, const struct rk_trial *trial,
		     struct rk_error *err)
{
	const struct rk_run *run = &trial->run;
	int rc = save_kernel(saver, event->launch.kernel, run->kernel, err);

	for (uint32_t i = 0; rc == 0 && i < event->buffers.count; i++) {
		struct rk_buffer *buffer = &event->buffers.items[i];

		rc = copy_blob(&buffer->before, saver, buffer->size, NULL, i, err);
		if (run->state != RK_RAN)
			buffer->after = buffer->before;
		else if (rc == 0)
			rc = copy_blob(&buffer->after, saver, buffer->size, &trial->outputs, i,
				       err);
	}
	if (rc < 0)
		return rc;
	event->ending = (struct rk_ending){
		.launch_error = run->state == RK_RUN_REFUSED ? run->error : 0,
		.run_error = run->state == RK_RUN_FAULTED ? run->error : 0,
		.nanoseconds = run->nanoseconds,
		.note = run->text.message,
	};
	if (run->state == RK_RUN_HUNG)
		event->ending.run_error = CUDA_ERROR_LAUNCH_TIMEOUT;
	rk_write_event(saver->writer, event);
	rk_write_ending(saver->writer, event);
	return 0;
}

int rk_save_event(struct rk_saver *saver, struct rk_event *event, const struct rk_trial *trial,
		  struct rk_error *err)
{
	int rc = 0;

	if (!saver->writer)
		return 0;
	event->device = 0;
	if (trial && trial->run.state != RK_RUN_IMPOSSIBLE) {
		rc = save_step(saver, event, trial, err);
		return rc < 0 ? rc : rk_writer_status(saver->writer, err);
	}
	if (trial)
		event->gap = trial->run.text.message;
	if (rk_event_is_step(event))
		event->buffers.count = event->views.count = event->launch.kernel = 0;
	if (event->data.size &&
	    (rc = copy_blob(&event->data.root, saver, event->data.size, NULL, 0, err)) < 0)
		return rc;
	rk_write_event(saver->writer, event);
	return rk_writer_status(saver->writer, err);
}

int rk_saver_finish(struct rk_saver *saver, struct rk_error *err)
{
	struct rk_journal journal = {0};
	int rc;

	if (!saver->writer)
		return 0;
	rc = rk_trace_journal(&journal, saver->source, 0, err);
	rk_write_journal(saver->writer, journal.entries.items, journal.entries.count);
	rk_journal_free(&journal);
	return rc < 0 ? rc
		      : rk_writer_seal(saver->writer, rk_trace_summary(saver->source)->stop,
				       saver->path, err);
}
