#include "engine/judge.h"

#include "engine/hearing.h"
#include "engine/origin.h"

void rk_trial_free(struct rk_trial *trial)
{
	rk_outputs_free(&trial->outputs);
	rk_comparison_free(&trial->comparison);
}

static int try_code(struct rk_trial *trial, struct rk_hearing *h, enum rk_code_choice choice)
{
	struct rk_court *court = h->court;
	struct rk_referee referee = rk_referee_for(h);
	struct rk_compared_step step = {court->worker.catalog->trace, h->event, &h->regions,
					h->allowances, &referee};
	int rc;

	*trial = (struct rk_trial){.choice = choice};
	rc = rk_worker_run(&trial->run, &trial->outputs, &court->worker, h->event, choice,
			   rk_time_limit(h, court->worker.device.emulated), h->err);
	if (rc < 0 || trial->run.state != RK_RAN || h->event->ending.launch_error ||
	    h->event->ending.run_error)
		return rc;
	return rk_compare(&trial->comparison, &step, &trial->outputs, h->err);
}

static bool passed(const struct rk_trial *trial, const struct rk_hearing *h)
{
	return trial->run.state == rk_recorded_state(&h->event->ending) &&
	       !rk_first_mismatch(&trial->comparison);
}

void rk_describe_values(struct rk_divergence *d, const struct rk_comparison *comparison)
{
	d->kind = RK_DIVERGENCE_VALUES;
	d->difference = *rk_first_mismatch(comparison);
	d->has_elements = true;
	d->reruns = comparison->reruns;
	RK_EACH(difference, &comparison->differences)
		d->other_buffers += difference->mismatches > 0;
	d->other_buffers--;
	if (comparison->no_referee.message[0]) {
		d->reruns = 0;
		rk_error_set(&d->evidence,
			     "the referee could not measure this step's noise (%s), so this may be "
			     "rounding; --rtol and --atol set a tolerance",
			     comparison->no_referee.message);
	}
}

static struct rk_divergence describe(const struct rk_trial *trial, const struct rk_hearing *h)
{
	const struct rk_ending *ending = &h->event->ending;
	const struct rk_run *run = &trial->run;
	struct rk_divergence d = {h->event->step, h->kernel->name, .launch = h->event->launch,
				  .time = h->event->time};
	enum rk_run_state failure = run->state == RK_RAN ? rk_recorded_state(ending) : run->state;

	d.kind = failure == RK_RUN_REFUSED ? RK_DIVERGENCE_LAUNCH_FAILED : RK_DIVERGENCE_FAULT;
	if (failure == RK_RAN)
		rk_describe_values(&d, &trial->comparison);
	else if (run->state == RK_RAN)
		rk_error_set(&d.error, "it runs here, and failed in the recording with %s",
			     ending->note);
	else
		d.error = run->text;
	if (run->limit.message[0]) {
		d.cause = "launch-limit";
		d.evidence = run->limit;
	} else if (run->state == RK_RUN_FAULTED && h->last_rerun == RK_RUN_FAULTED) {
		rk_error_set(&d.evidence,
			     "the reference's code faults on the CPU device too. It may overrun on "
			     "every card, or use a pointer that the recorder did not recognize");
	} else if (run->relocated && run->state != RK_RUN_REFUSED && !d.evidence.message[0]) {
		rk_error_set(&d.evidence,
			     "its buffers were relocated, which goes wrong for a pointer that is "
			     "packed or tagged, and for data that looks like one");
	}
	return d;
}

static void note(const struct rk_hearing *h, const char *text)
{
	rk_remark(h->court->verdict, RK_REMARK_NOTE, h->event->step, h->kernel->name, "%s", text);
}

static void enter_notes(const struct rk_run *run, const struct rk_hearing *h)
{
	struct rk_verdict *verdict = h->court->verdict;

	verdict->relocated += run->relocated;
	verdict->same_addresses += !run->relocated;
	if (run->retargeted && h->court->worker.build)
		note(h,
		     "the build has no code that loads on this device, so its PTX was retargeted");
	else if (run->retargeted)
		rk_remark(verdict, RK_REMARK_NOTE, h->event->step, "",
			  "the recorded image has no code that loads on sm_%u, so its PTX for "
			  "compute_%u was cut down to each kernel and retargeted. The program as "
			  "recorded would not run here, unless it compiles its own kernels",
			  verdict->device.arch, run->kernel.ptx_arch);
	if (run->lowered_opt_in)
		note(h, "the program opted in to more shared memory than this device has, so the "
			"replay asked only for what the launch uses");
}

static void mention_other_code(struct rk_divergence *d, const struct rk_kernel *here,
			       const struct rk_kernel *recorded, bool is_branch)
{
	if (is_branch && !d->cause) {
		d->cause = "arch-branch";
		rk_error_set(&d->evidence,
			     "the code for compute_%u passes on this device, and that for "
			     "compute_%u does not",
			     recorded->ptx_arch, here->ptx_arch);
	} else if (!d->evidence.message[0]) {
		rk_error_set(&d->evidence,
			     "this device runs the image's code for compute_%u, and the recording "
			     "ran that for compute_%u",
			     here->ptx_arch, recorded->ptx_arch);
	}
}

static void enter_gap(const struct rk_run *run, const struct rk_hearing *h)
{
	struct rk_verdict *verdict = h->court->verdict;

	if (run->lacks_code && !rk_has_own_ptx(h->kernel) && !h->court->worker.build)
		rk_remark(verdict, RK_REMARK_GAP, h->event->step, rk_origin_name(h->kernel), "%s",
			  rk_immovable_text(h->kernel, h->reference, &verdict->device).message);
	else
		rk_remark(verdict, RK_REMARK_GAP, h->event->step, h->kernel->name, "%s",
			  run->text.message);
}

static void enter(const struct rk_trial *trial, const struct rk_hearing *h, bool is_branch)
{
	struct rk_verdict *verdict = h->court->verdict;
	struct rk_divergence divergence;

	if (trial->run.state == RK_RUN_IMPOSSIBLE) {
		enter_gap(&trial->run, h);
		return;
	}
	enter_notes(&trial->run, h);
	verdict->compared++;
	if (passed(trial, h)) {
		rk_verdict_pass(verdict, h->event->step, h->kernel->name, &trial->comparison);
		if (trial->run.state != RK_RAN)
			rk_remark(verdict, RK_REMARK_NOTE, h->event->step, h->kernel->name,
				  "it fails here as it did in the recording: %s",
				  trial->run.text.message);
		return;
	}
	divergence = describe(trial, h);
	if (trial->run.kernel.ptx_arch != h->kernel->record->ptx_arch)
		mention_other_code(&divergence, &trial->run.kernel, h->kernel->record, is_branch);
	if (h->court->worker.build && !divergence.evidence.message[0])
		rk_error_set(&divergence.evidence, "the build's kernel ran with the recorded "
						   "launch. If its host code has changed "
						   "to match, as for another tile size, this is no "
						   "fault; 'rekern check' tells");
	rk_verdict_diverge(verdict, &divergence);
	rk_map_put(&h->court->diverged_kernels, rk_key(0, h->kernel->record->id), 1);
}

/* A driver gives one thread limit, which is the launch bound or what the registers allow. */
static bool is_tuned_otherwise(const struct rk_kernel *here, const struct rk_kernel *recorded)
{
	const struct rk_kernel *tighter =
		here->max_threads < recorded->max_threads ? here : recorded;

	return here->static_shared != recorded->static_shared ||
	       (here->max_threads != recorded->max_threads &&
		tighter->max_threads < rk_warps_by_registers(tighter->registers) * RK_WARP_SIZE);
}

/*
 * The host chose this launch's shape to suit the code that it ran. Other code, with other bounds,
 * fails on that shape through no fault of its own, so the recorded code decides.
 */
static int retry_as_recorded(struct rk_trial *trial, struct rk_hearing *h)
{
	const struct rk_kernel *recorded = h->kernel->record;
	struct rk_trial retry;
	struct rk_error text;
	int rc = try_code(&retry, h, RK_CODE_AS_RECORDED);
	bool usable = retry.run.state != RK_RUN_IMPOSSIBLE &&
		      retry.run.kernel.ptx_arch == recorded->ptx_arch;
	bool tuned = is_tuned_otherwise(&trial->run.kernel, recorded);

	if (rc == 0 && tuned && usable) {
		rk_error_set(&text,
			     "it is tuned for each architecture, and the recorded launch suits "
			     "only compute_%u. That code was judged, not this device's compute_%u",
			     recorded->ptx_arch, trial->run.kernel.ptx_arch);
		note(h, text.message);
		retry.run.retargeted = trial->run.retargeted;
		rk_trial_free(trial);
		*trial = retry;
		enter(trial, h, false);
		return 0;
	}
	if (tuned) {
		trial->run.state = RK_RUN_IMPOSSIBLE;
		rk_error_set(
			&trial->run.text,
			"it is tuned for each architecture, and the code for compute_%u, which the "
			"recorded launch suits, does not run here; record on a card like this one",
			recorded->ptx_arch);
	}
	if (rc == 0)
		enter(trial, h, usable && passed(&retry, h));
	rk_trial_free(&retry);
	return rc;
}

/* The code that was tried is not what the recorded launch was made for, and that one cannot run. */
static bool tried_a_substitute(const struct rk_trial *trial, const struct rk_hearing *h)
{
	if (h->court->worker.build)
		return false;
	if (rk_is_vendor_code(h->kernel))
		return trial->run.state == RK_RUN_REFUSED &&
		       h->court->worker.device.arch != h->reference->arch;
	return !rk_has_own_ptx(h->kernel) &&
	       (trial->run.retargeted || h->court->worker.device.emulated);
}

static int judge(struct rk_trial *trial, struct rk_hearing *h)
{
	const char *excuse;
	int rc;

	rk_show_progress(h, 0);
	if ((rc = try_code(trial, h, rk_first_choice(h))) < 0)
		return rc;
	if (passed(trial, h) || trial->run.state == RK_RUN_IMPOSSIBLE) {
		enter(trial, h, false);
		return 0;
	}
	if (tried_a_substitute(trial, h)) {
		trial->run.state = RK_RUN_IMPOSSIBLE;
		trial->run.lacks_code = true;
	} else if ((excuse = rk_excuse_for(trial, h))) {
		trial->run.state = RK_RUN_IMPOSSIBLE;
		rk_error_set(&trial->run.text, "%s", excuse);
	} else if (!h->court->worker.build &&
		   trial->run.kernel.ptx_arch != h->kernel->record->ptx_arch) {
		return retry_as_recorded(trial, h);
	}
	enter(trial, h, false);
	return 0;
}

static int find_allowances(struct rk_hearing *h)
{
	struct rk_noise noise;
	int rc = rk_trace_noise(&noise, h->court->worker.catalog->trace, h->event->id, h->err);

	if (!(h->allowances = calloc(h->regions.list.count + 1, sizeof *h->allowances)))
		rc = rk_no_memory(h->err);
	for (size_t i = 0; rc == 0 && i < h->regions.list.count; i++) {
		struct rk_region *region = &h->regions.list.items[i];

		h->allowances[i] = rk_allowance_for(h->court->options->rules, h->event->step,
						    h->event->name, region);
		rk_allow_noise(&h->allowances[i], &noise, region);
	}
	rk_vec_free(&noise.list);
	return rc;
}

static int note_step(const struct rk_trial *trial, struct rk_hearing *h, struct rk_counts before)
{
	struct rk_compared_step step = {h->court->worker.catalog->trace, h->event, &h->regions,
					h->allowances};
	double error = 0;
	int rc = 0;

	if (h->court->verdict->keeps_timeline && trial->comparison.differences.count)
		rc = rk_measure_error(&error, &step, &trial->outputs, h->err);
	rk_note_step(h->court->verdict, before, h->event->step, h->kernel->name, error);
	return rc;
}

int rk_judge_step(struct rk_trial *trial, struct rk_court *court, const struct rk_event *event,
		  struct rk_error *err)
{
	struct rk_catalog *catalog = court->worker.catalog;
	struct rk_hearing h = {court, event, .err = err};
	struct rk_counts before = rk_counts_of(court->verdict);
	int rc;

	*trial = (struct rk_trial){0};
	if ((rc = rk_catalog_kernel(&h.kernel, catalog, event->launch.kernel, err)) < 0 ||
	    (rc = rk_trace_device(&h.reference, catalog->trace, event->device, err)) < 0 ||
	    (rc = rk_find_regions(&h.regions, event, h.kernel->name, &h.kernel->usage, err)) < 0)
		return rc;
	if (!court->verdict->reference.name[0])
		court->verdict->reference = *h.reference;
	if ((rc = find_allowances(&h)) == 0 && (rc = judge(trial, &h)) == 0)
		rc = note_step(trial, &h, before);
	if (rc == 0 && court->options->repeats)
		rc = rk_time_step(&h, trial);
	free(h.allowances);
	rk_vec_free(&h.regions.list);
	return rc;
}
