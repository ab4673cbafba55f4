#include "engine/save.h"

#include "device/processor.h"
#include "trace/copy.h"
#include "trace/tensor.h"

static bool is_about_the_machine(const struct rk_fact *fact)
{
	return rk_starts_with(fact->name, "system ") || rk_starts_with(fact->name, "library ") ||
	       rk_starts_with(fact->name, "variable ") || rk_streq(fact->name, "rekern");
}

static bool list_facts(struct rk_facts *facts, const struct rk_saver *saver)
{
	const struct rk_trace_summary *summary = rk_trace_summary(saver->source);
	const struct rk_facts *machine = saver->court->options->machine;
	bool ok = rk_vec_push(&facts->list, (struct rk_fact){"replay-of", summary->path});

	RK_EACH(fact, &summary->facts.list)
		if (!machine || !is_about_the_machine(fact))
			ok = ok && rk_vec_push(&facts->list, *fact);
	if (!machine)
		return ok;
	/* A library that the program never loaded is no difference. */
	RK_EACH(fact, &machine->list)
		if (!rk_starts_with(fact->name, "library ") ||
		    rk_trace_fact(saver->source, fact->name))
			ok = ok && rk_vec_push(&facts->list, *fact);
	return ok;
}

int rk_saver_start(struct rk_saver *saver, struct rk_error *err)
{
	const struct rk_replay_options *options = saver->court->options;
	struct rk_facts facts = {0};
	int rc = 0;

	saver->source = saver->court->worker.catalog->trace;
	if (!list_facts(&facts, saver))
		rc = rk_no_memory(err);
	else if (options->save_path)
		rc = rk_writer_create(&saver->writer,
				      rk_path_of("%s" RK_PARTIAL_SUFFIX, options->save_path).text,
				      &facts, err);
	else if (options->kept)
		rc = rk_writer_scratch(&saver->writer, "this replay", &facts, err);
	if (saver->writer)
		rk_write_device(saver->writer, 0, &saver->court->verdict->device);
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

		if (!data && !saver->court->options->kept &&
		    !rk_writer_has_chunk(saver->writer, names[i]))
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

static int save_kernel(struct rk_saver *saver, struct rk_event *event, struct rk_kernel as_compiled,
		       struct rk_error *err)
{
	struct rk_worker *worker = &saver->court->worker;
	const struct rk_substitute *substitute;
	const struct rk_known_kernel *kernel;
	int rc = rk_catalog_kernel(&kernel, worker->catalog, event->launch.kernel, err);

	if (rc < 0)
		return rc;
	as_compiled.id = event->launch.kernel;
	as_compiled.image = kernel->record->image;
	as_compiled.library = kernel->record->library;
	as_compiled.jit = kernel->record->jit;
	if (!worker->build) {
		rc = copy_blob(&as_compiled.image.root, saver, as_compiled.image.size, NULL, 0,
			       err);
	} else if ((rc = rk_find_substitute(&substitute, worker->build, kernel, err)) == 0) {
		kernel = substitute->kernel;
		as_compiled.image = rk_write_blob(saver->writer, kernel->code->bytes.data,
						  kernel->code->bytes.size);
	}
	event->name = as_compiled.symbol = kernel->record->symbol;
	if (rc == 0)
		rk_write_kernel(saver->writer, &as_compiled);
	return rc;
}

static int save_step(struct rk_saver *saver, struct rk_event *event, const struct rk_trial *trial,
		     struct rk_error *err)
{
	const struct rk_run *run = &trial->run;
	int rc = save_kernel(saver, event, run->kernel, err);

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

static int copy_inputs(struct rk_saver *saver, struct rk_event *event, struct rk_error *err)
{
	if (rk_has_text(event->gap))
		event->op.inputs.list.count = 0;
	if (saver->court->options->kept)
		return 0;
	return rk_copy_tensors(saver->writer, saver->source, &event->op.inputs, false, err);
}

static bool is_wanted(struct rk_saver *saver)
{
	bool had_divergence = saver->has_divergence;

	saver->has_divergence = saver->court->diverged_kernels.count;
	return !saver->court->options->keeps_only_first || saver->has_divergence > had_divergence;
}

int rk_save_event(struct rk_saver *saver, struct rk_event *event, const struct rk_trial *trial,
		  struct rk_error *err)
{
	int rc = 0;

	if (!saver->writer || !is_wanted(saver))
		return 0;
	event->device = 0;
	event->order.is_known = false; /* it names events by the ids of the source */
	event->parent = rk_map_get(&saver->ids, rk_key(0, event->parent));
	if (trial && trial->run.state != RK_RUN_IMPOSSIBLE) {
		rc = save_step(saver, event, trial, err);
		return rc < 0 ? rc : rk_writer_status(saver->writer, err);
	}
	if (trial)
		event->gap = trial->run.text.message;
	if (rk_event_is_step(event))
		event->buffers.count = event->views.count = event->excerpt.focus.count =
			event->launch.kernel = 0;
	if (event->data.size &&
	    (rc = copy_blob(&event->data.root, saver, event->data.size, NULL, 0, err)) < 0)
		return rc;
	if ((rc = copy_inputs(saver, event, err)) < 0)
		return rc;
	rk_write_event(saver->writer, event);
	return rk_writer_status(saver->writer, err);
}

/* A draw that was not repeated stays. Of what else was not run, only the shape does. */
static int save_output(struct rk_saver *saver, struct rk_tensor *output,
		       const struct rk_op_run *run, struct rk_error *err)
{
	const struct rk_op_output *own = rk_output_named(run, output->name);
	struct rk_tensor recorded = *output;

	if (!own && recorded.traits & RK_TENSOR_DRAWN) {
		output->traits |= RK_TENSOR_RECALLED;
		return rk_copy_blob(saver->writer, saver->source, output->contents, err);
	}
	output->contents = (struct rk_blob){0};
	if (!own) {
		output->traits |= RK_TENSOR_OPAQUE;
		return 0;
	}
	*output = own->tensor;
	output->traits = recorded.traits;
	output->address = recorded.address;
	output->contents = rk_write_blob(saver->writer, own->elements.data, own->elements.size);
	return 0;
}

/* An op that stayed on the host says so, because its draws depend on that. */
static uint32_t device_for_op(struct rk_saver *saver, const struct rk_event *event)
{
	const struct rk_python *python = saver->court->python;
	struct rk_device_info processor = rk_describe_processor();

	if (python->device.arch &&
	    (event->device != RK_HOST_DEVICE ||
	     !rk_is_at_home(python, (struct rk_recorded_op){saver->source, event})))
		return 0;
	rk_write_device(saver->writer, RK_HOST_DEVICE, &processor);
	return RK_HOST_DEVICE;
}

int rk_save_op(struct rk_saver *saver, struct rk_event *event, const struct rk_op_run *run,
	       struct rk_error *err)
{
	uint64_t old_id = event->id;
	int rc;

	if (run->state == RK_OP_IMPOSSIBLE) {
		event->gap = run->text.message;
		return rk_save_event(saver, event, NULL, err);
	}
	if (!saver->writer || !is_wanted(saver))
		return 0;
	event->device = device_for_op(saver, event);
	event->parent = rk_map_get(&saver->ids, rk_key(0, event->parent));
	event->ending = (struct rk_ending){.run_error = run->state == RK_OP_RAN ? 0 : RK_OP_FAILED,
					   run->nanoseconds,
					   run->text.message};
	rc = copy_inputs(saver, event, err);
	RK_EACH(output, &event->op.outputs.list)
		if (rc == 0)
			rc = save_output(saver, output, run, err);
	if (rc < 0)
		return rc;
	rk_write_event(saver->writer, event);
	rk_write_ending(saver->writer, event);
	if (!rk_map_put(&saver->ids, rk_key(0, old_id + 1), event->id + 1))
		return rk_no_memory(err);
	return rk_writer_status(saver->writer, err);
}

static int keep(struct rk_saver *saver, struct rk_stop stop, struct rk_error *err)
{
	struct rk_trace *trace;
	int rc = rk_writer_reopen(&trace, saver->writer, stop, err);

	if (rc < 0)
		return rc;
	rk_trace_borrow(trace, saver->source);
	return rk_set_take(saver->court->options->kept, trace, err);
}

int rk_saver_finish(struct rk_saver *saver, struct rk_error *err)
{
	const struct rk_replay_options *options = saver->court->options;
	struct rk_stop stop = rk_trace_summary(saver->source)->stop;
	struct rk_journal journal = {0};
	int rc;

	if (!saver->writer)
		return 0;
	/* Its inputs came from the source's files. A report must not take the output for its own.
	 */
	rc = rk_trace_journal(&journal, saver->source,
			      options->keeps_only_first ? RK_ENTRY_FILE : 0, err);
	if (options->machine && saver->court->python->facts.list.count)
		rk_write_facts(saver->writer, &saver->court->python->facts);
	rk_write_journal(saver->writer, journal.entries.items, journal.entries.count);
	rk_journal_free(&journal);
	if (rc < 0)
		return rc;
	return options->save_path ? rk_writer_seal(saver->writer, stop, options->save_path, err)
				  : keep(saver, stop, err);
}
