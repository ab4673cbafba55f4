#include "engine/replay.h"

#include "device/processor.h"
#include "engine/save.h"
#include "image/signature.h"

#include <inttypes.h>
#include <unistd.h>

struct replay {
	struct rk_court court;
	struct rk_catalog catalog;
	struct rk_saver saver;
	uint64_t steps;
	uint64_t in_range;
	uint64_t next_step; /* after the last finished one in the trace */
};

static enum rk_remark_kind recorded_gap(const struct replay *r)
{
	return r->court.options->allow_gaps ? RK_REMARK_ACCEPTED_GAP : RK_REMARK_GAP;
}

const char *rk_gap_in(const struct rk_event *event)
{
	if (rk_has_text(event->gap))
		return event->gap;
	if (rk_has_text(event->ending.gap))
		return event->ending.gap;
	if (rk_event_is_step(event) && !event->ending.finished)
		return "the recording ended while it ran, so it has no outputs to compare";
	if (!rk_event_is_step(event) && event->kind != RK_EVENT_COPY &&
	    event->kind != RK_EVENT_MEMSET && event->kind != RK_EVENT_MARKER)
		return "it is of a kind that this rekern does not know; use a newer rekern";
	return NULL;
}

static int enter_gap(struct replay *r, struct rk_event *event, const char *gap,
		     struct rk_error *err)
{
	char *name = rk_demangle(event->name);

	if (!name)
		return rk_no_memory(err);
	rk_remark(r->court.verdict, recorded_gap(r), event->step, name, "%s", gap);
	if (rk_event_is_step(event))
		rk_note_step(r->court.verdict, rk_counts_of(r->court.verdict), event->step, name,
			     0);
	if (rk_event_is_step(event))
		rk_enter_untimed(r->court.verdict, name);
	free(name);
	event->gap = gap;
	return rk_save_event(&r->saver, event, NULL, err);
}

static int replay_step(struct replay *r, struct rk_event *event, struct rk_error *err)
{
	struct rk_trial trial;
	int rc = rk_judge_step(&trial, &r->court, event, err);

	if (rc == 0)
		rc = rk_save_event(&r->saver, event, &trial, err);
	rk_trial_free(&trial);
	return rc;
}

static int replay_op(struct replay *r, struct rk_event *event, struct rk_error *err)
{
	struct rk_op_trial trial;
	int rc = rk_judge_op(&trial, &r->court, event, err);

	rk_enter_untimed(r->court.verdict, event->name);
	if (rc == 0)
		rc = rk_save_op(&r->saver, event, &trial.run, err);
	rk_op_trial_free(&trial);
	return rc;
}

/* The user who stops a recording does not want the step that was running. */
static bool was_cut_off_by_user(const struct rk_trace_summary *trace, const struct rk_event *event)
{
	return trace->complete && trace->stop.reason == RK_STOP_ASKED &&
	       event->id + 1 == trace->events && rk_event_is_step(event) &&
	       !event->ending.finished && !rk_has_text(event->gap);
}

static int replay_event(struct replay *r, struct rk_event *event, struct rk_error *err)
{
	const struct rk_replay_options *options = r->court.options;
	bool is_step = rk_event_is_step(event);
	const char *gap = rk_gap_in(event);

	r->steps += is_step;
	r->court.verdict->total += is_step;
	if (is_step && event->ending.finished)
		r->next_step = event->step + 1;
	if (event->step < options->first_step || event->step >= options->end_step)
		return 0;
	r->in_range += is_step;
	if ((options->stops_at_first && r->court.diverged_kernels.count) ||
	    rk_is_ignored(options->rules, r->catalog.trace, event))
		return 0;
	if (was_cut_off_by_user(rk_trace_summary(r->catalog.trace), event)) {
		rk_remark(r->court.verdict, RK_REMARK_NOTE, event->step, "",
			  "step %" PRIu64
			  " was still running when the recording was stopped, and is left out",
			  event->step);
		return 0;
	}
	if (is_step)
		rk_verdict_visit(r->court.verdict, r->catalog.trace, event);
	if (gap)
		return enter_gap(r, event, gap, err);
	if (event->kind == RK_EVENT_OP)
		return replay_op(r, event, err);
	return is_step ? replay_step(r, event, err) : rk_save_event(&r->saver, event, NULL, err);
}

static int enter_cut(struct replay *r, struct rk_error *err)
{
	struct rk_event gap = {.kind = RK_EVENT_GAP, .step = r->next_step, .name = ""};

	if (rk_trace_summary(r->catalog.trace)->complete ||
	    r->court.options->end_step <= r->next_step)
		return 0;
	return enter_gap(r, &gap,
			 "the trace is cut short here, by a killed recorder or an unfinished copy. "
			 "Copy it again, or choose the whole steps with --steps",
			 err);
}

static int check_selection(const struct replay *r, struct rk_error *err)
{
	const struct rk_trace_summary *trace = rk_trace_summary(r->catalog.trace);

	rk_mention_selection(r->court.verdict, r->catalog.trace);
	if (r->in_range || !trace->complete || !r->steps || r->court.verdict->processes > 1)
		return 0;
	return rk_fail(err, RK_EINVALID,
		       "%s has no step in that range; its last is %" PRIu64
		       ". 'rekern show' lists them",
		       trace->path, r->next_step - (r->next_step > 0));
}

/* Ops run on the processor itself, so the CPU device is named only where there are kernels. */
static int choose_device(struct replay *r, struct rk_error *err)
{
	const struct rk_device_spec *spec = &r->court.options->target.spec;
	struct rk_verdict *verdict = r->court.verdict;
	struct rk_trace *trace = r->catalog.trace;
	bool has_only_ops = rk_trace_has_only_ops(trace);
	int rc;

	if (has_only_ops && !verdict->reference.name[0])
		verdict->reference = rk_first_device(trace);
	if (has_only_ops && spec->is_cpu) {
		verdict->device = rk_describe_processor();
		return 0;
	}
	if ((rc = rk_worker_start(&r->court.worker, err)) < 0)
		return rc;
	verdict->device = r->court.worker.device;
	memcpy(verdict->device.name, rk_device_spec_name(spec).text, sizeof(struct rk_device_name));
	return 0;
}

static int replay_all(struct replay *r, struct rk_error *err)
{
	const struct rk_replay_options *options = r->court.options;
	struct rk_trace *trace = r->catalog.trace;
	bool is_whole = !options->stops_at_first && options->first_step == 0 &&
			options->end_step == UINT64_MAX;
	int rc;

	/* Outputs that match are never read, so damage to them would go unnoticed. */
	if ((is_whole && (rc = rk_trace_check_records(trace, err)) < 0) ||
	    (rc = choose_device(r, err)) < 0)
		return rc;
	rc = rk_saver_start(&r->saver, err);
	for (uint64_t id = 0; rc == 0 && id < rk_trace_summary(trace)->events; id++) {
		struct rk_event event;

		if ((rc = rk_trace_event(&event, trace, id, err)) < 0)
			return rc;
		rc = replay_event(r, &event, err);
		if (options->build && !rk_note_writes(&r->court.worker.writes, &event))
			rc = rk_no_memory(err);
		rk_event_free(&event);
	}
	if (rc < 0 || (rc = enter_cut(r, err)) < 0 || (rc = check_selection(r, err)) < 0 ||
	    (rc = rk_compare_local_files(r->court.verdict, trace, err)) < 0 ||
	    (rc = rk_quote_output(r->court.verdict, trace, err)) < 0)
		return rc;
	return r->court.verdict->failed ? rk_no_memory(err) : rk_saver_finish(&r->saver, err);
}

static int replay_trace(struct rk_verdict *verdict, struct rk_trace *trace,
			const struct rk_replay_options *options, struct rk_python *python,
			struct rk_error *err)
{
	struct replay r = {{options, verdict, {&r.catalog, options->target}}, {trace}, {&r.court}};
	struct rk_device_spec *spec = &r.court.worker.target.spec;
	int rc;

	if (rk_trace_is_summary(trace))
		return rk_fail(err, RK_EUNSUPPORTED,
			       "%s holds summaries, and no data to replay. Use 'rekern check', or "
			       "record with --level full",
			       rk_trace_summary(trace)->path);
	/* With pages of one byte, the CPU device checks the bounds of each buffer exactly. */
	if (spec->is_cpu && !spec->switches.page)
		spec->switches.page = 1;
	r.court.python = python;
	r.court.worker.build = options->build;
	r.court.worker.writes.may_miss_some = rk_trace_is_selection(trace);
	rc = replay_all(&r, err);
	rk_map_free(&r.court.worker.writes.allocations);
	rk_worker_stop(&r.court.worker);
	rk_writer_free(r.saver.writer);
	rk_map_free(&r.saver.ids);
	rk_map_free(&r.court.diverged_kernels);
	rk_stopwatch_free(&r.court.stopwatch);
	rk_catalog_free(&r.catalog);
	return rc;
}

int rk_replay(struct rk_verdict *verdict, const struct rk_set *set,
	      const struct rk_replay_options *options, struct rk_error *err)
{
	struct rk_python python = {&options->python, &options->target, options->timeout};
	int rc = 0;

	verdict->processes = set->members.count;
	verdict->repeats = options->repeats;
	rk_mention_missing(verdict, set);
	RK_EACH(member, &set->members) {
		struct rk_replay_options own = *options;
		struct rk_member_path path;

		if (options->save_path && set->members.count > 1) {
			path = rk_member_path(options->save_path, member->role);
			own.save_path = path.text;
		}
		verdict->role = member->role;
		if (rc == 0)
			rc = replay_trace(verdict, member->trace, &own, &python, err);
	}
	rk_python_finish(&python, verdict);
	/* An older trace of that name would hide the set. */
	if (rc == 0 && options->save_path && set->members.count > 1)
		unlink(options->save_path);
	return rc;
}
