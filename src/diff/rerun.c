/*
 * Puts a step together from both runs: the reference's code, at the run's addresses and on the
 * run's data. The worker and the referee then take it for a step of the reference's trace.
 */
#include "diff/walk.h"

#include "engine/origin.h"

struct hybrid {
	struct rk_event event;
	struct rk_hearing hearing;
};

static bool is_like(const struct rk_target *target, const struct rk_device_info *device)
{
	return !target->spec.is_cpu && !device->emulated && target->info.arch == device->arch;
}

/* With pages of one byte, the CPU device checks the bounds of each buffer exactly. */
static int stand_in_for(struct rk_target *target, const struct rk_walk *w, enum rk_side_name side)
{
	struct rk_device_info device = rk_first_device(rk_trace_of(w, side));
	const struct rk_diff_options *options = w->options;
	struct rk_device_spec spec;

	if (options->has_target && (is_like(&options->replay.target, &device) ||
				    (options->insists_on_target && side == RK_REF))) {
		*target = options->replay.target;
		return 0;
	}
	if (!device.emulated || rk_device_spec_parse(&spec, device.name, NULL) < 0 || !spec.is_cpu)
		spec = rk_referee_device(&device, RK_RERUN_PLAIN, 0);
	spec.switches.page = 1;
	return rk_target_cpu(target, spec, w->err);
}

int rk_choose_stand_in(struct rk_walk *w)
{
	w->court = (struct rk_court){&w->options->replay, w->verdict, {&w->sides[RK_REF].catalog}};
	return stand_in_for(&w->court.worker.target, w, RK_REF);
}

/* The reference's parameters, with pointers that lead to the run's buffers. */
static int translate_parameters(struct rk_event *event, const struct rk_match *m)
{
	const struct rk_event *ref = &m->halves[RK_REF].event;
	const struct rk_event *run = &m->halves[RK_RUN].event;

	RK_EACH(view, &ref->views) {
		const struct rk_view *own =
			m->is_renamed ? NULL : rk_pointer_at(run, view->param, view->param_offset);
		uint64_t address =
			own ? run->buffers.items[own->buffer].address + own->offset
			    : rk_address_in_run(m, ref->buffers.items[view->buffer].address +
							   view->offset);

		if (!address || view->param >= event->launch.params.count ||
		    !rk_fits(view->param_offset, sizeof address,
			     event->launch.params.items[view->param].size))
			return RK_EUNSUPPORTED;
		memcpy((uint8_t *)event->launch.params.items[view->param].data + view->param_offset,
		       &address, sizeof address);
	}
	return 0;
}

/* RK_EUNSUPPORTED when the run lacks one of the reference's buffers. Free it even then. */
static int build(struct hybrid *h, struct rk_match *m, enum rk_experiment experiment)
{
	const struct rk_event *ref = &m->halves[RK_REF].event;
	const struct rk_event *run = &m->halves[RK_RUN].event;
	const struct rk_launch *launch = experiment == RK_AS_RUN ? &run->launch : &ref->launch;
	const struct rk_excerpt *excerpt = experiment == RK_AS_RUN ? &run->excerpt : &ref->excerpt;
	struct rk_event *event = &h->event;
	bool ok = true;
	int rc;

	*event = (struct rk_event){ref->id,
				   ref->kind,
				   ref->step,
				   .name = ref->name,
				   .gap = "",
				   .launch = *launch,
				   .ending = ref->ending};
	event->launch.kernel = ref->launch.kernel;
	memset(&event->launch.params, 0, sizeof event->launch.params);
	RK_EACH(param, &launch->params)
		ok = ok && rk_vec_push(&event->launch.params,
				       (struct rk_bytes){rk_arena_copy(&event->arena, param->data,
								       param->size),
							 param->size});
	RK_EACH(buffer, &run->buffers)
		ok = ok && rk_vec_push(&event->buffers, *buffer);
	RK_EACH(view, &run->excerpt.focus)
		ok = ok && rk_vec_push(&event->excerpt.focus, *view);
	RK_EACH(range, &excerpt->blocks)
		ok = ok && rk_vec_push(&event->excerpt.blocks, *range);
	h->hearing =
		(struct rk_hearing){&m->walk->court,	   event,	  m->halves[RK_REF].kernel,
				    .regions = m->regions, m->allowances, .err = m->walk->err};
	if (!ok || event->arena.failed)
		return rk_no_memory(m->walk->err);
	if ((rc = rk_trace_device(&h->hearing.reference, rk_trace_of(m->walk, RK_REF), ref->device,
				  m->walk->err)) < 0)
		return rc;
	return experiment == RK_AS_RUN ? 0 : translate_parameters(event, m);
}

/* Makes `root` name the patched buffer. `replaced`, if given, gets the chunks as they were. */
static int patch_buffer(struct rk_hash *root, struct rk_outputs *replaced, struct rk_match *m,
			uint32_t buffer, const struct rk_outputs *patches)
{
	struct rk_trace *trace = rk_trace_of(m->walk, RK_REF);
	uint64_t size = m->halves[RK_RUN].event.buffers.items[buffer].size;
	struct rk_hash *names = NULL;
	struct rk_error *err = m->walk->err;
	int rc = 0;

	RK_EACH(patch, &patches->patches) {
		size_t length = rk_chunk_size(size, patch->chunk);
		const uint8_t *old;
		uint8_t *copy;

		if (rc < 0 || patch->buffer != buffer ||
		    (!names && (rc = rk_trace_chunk_names(&names, trace,
							  (struct rk_blob){*root, size}, err)) < 0))
			continue;
		if (replaced &&
		    (rc = rk_trace_chunk(&old, trace, names[patch->chunk], length, err)) == 0) {
			if ((copy = rk_outputs_add(replaced, buffer, patch->chunk, length)))
				memcpy(copy, old, length);
			else
				rc = rk_no_memory(err);
		}
		names[patch->chunk] = rk_draft_chunk(
			trace, rk_outputs_chunk(patches, buffer, patch->chunk), length);
	}
	if (rc == 0 && names)
		rc = rk_draft_tree(root, trace, names, rk_chunk_count(size), err);
	free(names);
	return rc;
}

/* The hybrid then has the expected outputs, as a recording would. */
static int compare(struct rk_comparison *comparison, struct hybrid *h, struct rk_match *m,
		   const struct rk_outputs *expected, bool hears_referee)
{
	struct rk_referee referee = rk_referee_for(&h->hearing);
	struct rk_compared_step step = {rk_trace_of(m->walk, RK_REF), &h->event, &m->regions,
					m->allowances, hears_referee ? &referee : NULL};
	struct rk_outputs actual = {0};
	int rc = 0;

	for (uint32_t i = 0; rc == 0 && expected->patches.count && i < h->event.buffers.count; i++)
		rc = patch_buffer(&h->event.buffers.items[i].after, &actual, m, i, expected);
	if (rc == 0)
		rc = rk_compare(comparison, &step, &actual, m->walk->err);
	rk_outputs_free(&actual);
	return rc;
}

int rk_confront(struct rk_comparison *comparison, struct rk_match *m, bool hears_referee)
{
	struct hybrid h;
	int rc = build(&h, m, RK_AS_REFERENCE);

	*comparison = (struct rk_comparison){0};
	if (rc == 0 || rc == RK_EUNSUPPORTED)
		rc = compare(comparison, &h, m, &m->expected, hears_referee && rc == 0);
	rk_event_free(&h.event);
	return rc;
}

/* Restored bytes that the step has left alone are no output. */
static int forget_restored(struct rk_outputs *outputs, struct rk_match *m,
			   const struct rk_outputs *restored)
{
	struct rk_outputs states[2] = {0}; /* the run's own, before and after */
	int rc = 0;

	for (uint32_t i = 0; rc == 0 && i < m->halves[RK_RUN].event.buffers.count; i++) {
		struct rk_buffer buffer = m->halves[RK_RUN].event.buffers.items[i];

		if ((rc = patch_buffer(&buffer.before, &states[0], m, i, restored)) == 0)
			rc = patch_buffer(&buffer.after, &states[1], m, i, restored);
	}
	RK_EACH(patch, &restored->patches) {
		uint64_t size = m->halves[RK_RUN].event.buffers.items[patch->buffer].size;
		const uint8_t *input = rk_outputs_chunk(restored, patch->buffer, patch->chunk);
		const uint8_t *before = rk_outputs_chunk(&states[0], patch->buffer, patch->chunk);
		const uint8_t *after = rk_outputs_chunk(&states[1], patch->buffer, patch->chunk);
		uint8_t *output = (uint8_t *)rk_outputs_chunk(outputs, patch->buffer, patch->chunk);

		for (size_t at = 0; rc == 0 && output && at < rk_chunk_size(size, patch->chunk);
		     at++)
			if (output[at] == input[at] && output[at] != before[at])
				output[at] = after[at];
	}
	rk_outputs_free(&states[0]);
	rk_outputs_free(&states[1]);
	return rc;
}

static const char *obstacle_to(const struct hybrid *h, const struct rk_match *m)
{
	const struct rk_known_kernel *kernel = h->hearing.kernel;
	bool is_emulated = m->walk->court.worker.target.spec.is_cpu;

	if (is_emulated && !rk_has_own_ptx(kernel))
		return "it has no PTX; 'rekern diff --device' on a card like the reference's runs "
		       "it";
	if (kernel->traits & RK_USES_FUNCTION_POINTERS &&
	    !(is_emulated && h->hearing.reference->emulated))
		return "it calls through function pointers";
	if (kernel->traits & RK_MAY_POLL && rk_shares_memory(&h->hearing))
		return "it may wait for the host";
	if (rk_map_get(&m->walk->slow_kernels, rk_key(0, kernel->record->id)))
		return "it took too long before; --timeout sets the limit";
	return NULL;
}

static int run_hybrid(struct rk_outcome *outcome, struct hybrid *h, struct rk_match *m,
		      const struct rk_outputs *restored)
{
	struct rk_worker *worker = &m->walk->court.worker;
	bool is_emulated = worker->target.spec.is_cpu;
	struct rk_outputs outputs = {0};
	struct rk_run run = {RK_RUN_IMPOSSIBLE};
	int rc = 0;

	for (uint32_t i = 0; rc == 0 && restored && i < h->event.buffers.count; i++)
		rc = patch_buffer(&h->event.buffers.items[i].before, NULL, m, i, restored);
	/* A worker knows only the drafts that there were when it started. */
	if (restored)
		rk_worker_stop(worker);
	if (rc == 0)
		rc = rk_worker_run(&run, &outputs, worker, &h->event,
				   is_emulated ? RK_CODE_AS_RECORDED : rk_first_choice(&h->hearing),
				   rk_time_limit(&h->hearing, is_emulated), m->walk->err);
	outcome->state = run.state;
	outcome->text = run.text;
	if (run.state == RK_RUN_HUNG)
		rk_map_put(&m->walk->slow_kernels, rk_key(0, h->event.launch.kernel), 1);
	if (rc == 0 && run.state == RK_RAN && restored)
		rc = forget_restored(&outputs, m, restored);
	if (rc == 0 && run.state == RK_RAN)
		rc = compare(&outcome->comparison, h, m, &outputs, true);
	rk_outputs_free(&outputs);
	return rc;
}

int rk_experiment(struct rk_outcome *outcome, struct rk_match *m, enum rk_experiment experiment,
		  const struct rk_outputs *restored)
{
	const char *obstacle = "this run lacks one of its buffers";
	struct hybrid h;
	int rc = build(&h, m, experiment);

	*outcome = (struct rk_outcome){RK_RUN_IMPOSSIBLE};
	if (rc == 0 && !(obstacle = obstacle_to(&h, m)))
		rc = run_hybrid(outcome, &h, m, restored);
	else if (rc == RK_EUNSUPPORTED)
		rc = 0;
	if (obstacle)
		rk_error_set(&outcome->text, "%s", obstacle);
	rk_event_free(&h.event);
	return rc;
}

void rk_ask_for_limit(struct rk_error *limit, struct rk_match *m)
{
	struct rk_worker worker = {&m->walk->sides[RK_RUN].catalog};
	struct rk_event event = m->halves[RK_RUN].event;
	struct rk_outputs outputs = {0};
	struct rk_run run;

	/* A launch that is refused needs no data, and a summary has none. */
	event.buffers.count = event.views.count = event.sketches.count = 0;
	event.excerpt = (struct rk_excerpt){0};
	if (stand_in_for(&worker.target, m->walk, RK_RUN) == 0 &&
	    rk_worker_run(&run, &outputs, &worker, &event, RK_CODE_FOR_DEVICE, 1, NULL) == 0)
		*limit = run.limit;
	rk_outputs_free(&outputs);
	rk_worker_stop(&worker);
}
