/* Goes through one run, and looks at each step for what would break or vary elsewhere. */
#include "explain/audit.h"

#include "explain/findings.h"
#include "explain/footprints.h"
#include "explain/freshness.h"
#include "explain/ops.h"
#include "explain/streams.h"
#include "image/signature.h"

/* Of the steps before a range, so many run to show what they write. The rest write everything. */
#define MAX_EARLIER_STEPS 32

struct audit {
	struct rk_inquiry *q;
	struct rk_trace *trace;
	enum rk_audit_scope scope;
	uint64_t first_step;
	uint64_t end_step;
	unsigned earlier_steps; /* that may still run */
	bool is_of_one_step;	/* so its gap is only an attempt */
	struct rk_op_lab *ops;	/* NULL when they are left alone */
	struct rk_lab lab;
	struct rk_worker worker;
	struct rk_freshness freshness;
	struct rk_footprints footprints;
	struct rk_streams *streams;
	struct rk_map hung; /* kernels */
	struct rk_map images;
	uint64_t in_range;
	uint64_t steps;
};

/* What is learnt about one event. */
struct visit {
	const struct rk_event *event;
	bool is_wanted;
	struct rk_error gap;
	struct rk_spans *unwritten; /* of a kernel, while it is looked at */
	const struct rk_touch *touches;
	struct rk_leaks leaks;
};

/* One worker serves all steps, unless they ran on different cards. */
static int choose_device(struct audit *a, const struct rk_exhibit *s)
{
	struct rk_device_spec device = rk_calm_device(s);
	const struct rk_device_spec *current = &a->worker.target.spec;

	if (current->profile == device.profile && current->switches.sms == device.switches.sms)
		return 0;
	rk_worker_stop(&a->worker);
	return rk_target_cpu(&a->worker.target, device, a->q->err);
}

/* These take many runs, so only a kernel's first launches get them. */
static int experiment(struct audit *a, const struct visit *v, const struct rk_exhibit *s,
		      const struct rk_result *checked)
{
	uint64_t before = a->q->findings;
	int rc = rk_trace_non_finite(s, v->unwritten);

	if (rc < 0 || a->scope == RK_AUDIT_HAZARDS || a->q->findings > before ||
	    !rk_may_try(s, "variations", 0))
		return rc;
	if ((rc = rk_try_variations(s, checked)) < 0 || a->q->findings > before)
		return rc;
	if (a->scope == RK_AUDIT_TARGET)
		return rk_try_other_sm_count(s, checked, a->q->verdict->device.sms);
	rc = rk_try_other_cards(s);
	return rc < 0 ? rc : rk_try_other_sm_count(s, checked, s->card->sms * 5 / 8);
}

static int judge(struct audit *a, struct visit *v, const struct rk_exhibit *s,
		 const struct rk_result *checked)
{
	uint64_t before = a->q->findings;
	int rc = rk_judge_hazards(&v->gap, &v->leaks, s, checked);

	if (rc < 0 || a->q->findings > before || checked->run.state != RK_RAN)
		return rc;
	return experiment(a, v, s, checked);
}

static int check(struct audit *a, struct visit *v, const struct rk_exhibit *s)
{
	struct rk_result checked = {0};
	int rc;

	if ((rc = choose_device(a, s)) == 0 &&
	    (rc = rk_add_probe(&checked, s, RK_CHECK_HAZARDS, v->unwritten)) == 0 &&
	    (rc = rk_rerun_in(&checked, s, &a->worker)) == 0 && v->is_wanted)
		rc = judge(a, v, s, &checked);
	if (checked.run.state == RK_RUN_HUNG)
		a->q->verdict->failed |= !rk_map_put(&a->hung, rk_key(0, s->kernel->record->id), 1);
	if (rc == 0 && checked.run.state == RK_RAN &&
	    !(v->touches = rk_keep_touches(&a->footprints, v->event, &checked.probe.inspection)))
		rc = rk_no_memory(a->q->err);
	rk_result_free(&checked);
	return rc;
}

static bool has_unwritten(const struct visit *v)
{
	for (size_t i = 0; i < v->event->buffers.count; i++)
		if (v->unwritten[i].list.count)
			return true;
	return false;
}

static int take_earlier(struct audit *a, struct visit *v, const struct rk_exhibit *s)
{
	if (s->obstacle || !a->earlier_steps || !has_unwritten(v))
		return 0;
	a->earlier_steps--;
	rk_footprints_free(&a->footprints);
	return check(a, v, s);
}

/* An image is named once, with its first kernel. */
static void check_image(struct audit *a, const struct rk_exhibit *s)
{
	struct rk_hash key = rk_key(0, (uintptr_t)s->kernel->code);

	if (a->scope == RK_AUDIT_HAZARDS || rk_map_get(&a->images, key))
		return;
	a->q->verdict->failed |= !rk_map_put(&a->images, key, 1);
	rk_check_image(s, a->scope == RK_AUDIT_TARGET ? &a->q->verdict->device : NULL);
}

static int take_wanted(struct audit *a, struct visit *v, const struct rk_exhibit *s)
{
	uint64_t before = a->q->findings;
	int rc = 0;

	if (v->event->ending.launch_error) {
		rc = rk_explain_refusal(s);
		if (a->q->findings == before)
			rk_error_set(&v->gap, "its launch was refused, and no limit says why: %s",
				     v->event->ending.note);
	} else if (s->obstacle) {
		rk_error_set(&v->gap, "%s", s->obstacle);
		rc = a->scope == RK_AUDIT_ALL_CARDS ? rk_try_other_cards(s) : 0;
	} else if (rk_map_get(&a->hung, rk_key(0, s->kernel->record->id))) {
		rk_error_set(&v->gap, "it took too long before; --timeout sets the limit");
	} else if (!(v->touches = rk_known_touches(&a->footprints, v->event))) {
		rc = check(a, v, s);
	}
	check_image(a, s);
	return rc;
}

static int take_kernel(struct audit *a, struct visit *v)
{
	struct rk_exhibit s = {0};
	int rc = 0;

	if (!(v->unwritten = rk_unwritten_before(&a->freshness, v->event)))
		return rk_no_memory(a->q->err);
	if ((v->is_wanted || (a->earlier_steps && v->event->step < a->first_step)) &&
	    (rc = rk_exhibit_open(&s, &a->lab, v->event)) == 0)
		rc = (v->is_wanted ? take_wanted : take_earlier)(a, v, &s);
	rk_exhibit_close(&s);
	free(v->unwritten);
	return rc;
}

static int enter_outcome(struct audit *a, const struct visit *v)
{
	struct rk_verdict *verdict = a->q->verdict;
	bool is_recorded_gap = rk_gap_in(v->event);
	char *name;

	if (a->is_of_one_step && rk_event_is_step(v->event))
		rk_note_attempt(a->q, "the hazard checks%s%s",
				v->gap.message[0] ? ": " : " find nothing", v->gap.message);
	if (!v->gap.message[0] || a->is_of_one_step) {
		verdict->compared += verdict->is_audit && rk_event_is_step(v->event);
		return 0;
	}
	/* A comparison has named those already. */
	if (is_recorded_gap && !verdict->is_audit)
		return 0;
	if (!(name = rk_demangle(v->event->is_summary && !is_recorded_gap ? "" : v->event->name)))
		return rk_no_memory(a->q->err);
	rk_remark(verdict,
		  is_recorded_gap && a->q->options->allow_gaps ? RK_REMARK_ACCEPTED_GAP
							       : RK_REMARK_GAP,
		  v->event->step, name, "%s", v->gap.message);
	free(name);
	return 0;
}

static void show_progress(const struct audit *a, const struct rk_event *step)
{
	char *name = a->q->options->progress ? rk_demangle(step->name) : NULL;

	if (name)
		a->q->options->progress((double)step->id /
						(double)rk_trace_summary(a->trace)->events,
					step->step, name, 0);
	free(name);
}

/* The stream analysis must see every event, and so its findings outside of the range go nowhere. */
static int take_streams(struct audit *a, const struct visit *v)
{
	int rc;

	a->q->is_deaf = !v->is_wanted;
	rc = rk_streams_take(a->streams, v->event, v->touches);
	a->q->is_deaf = false;
	return rc;
}

static void follow_memory(struct audit *a, struct visit *v)
{
	const struct rk_cause *leak = rk_downloaded_leak(&a->freshness, v->event);

	if (leak)
		rk_enter_cause(a->q, leak);
	a->freshness.has_unseen_work |= rk_gap_in(v->event) != NULL;
	rk_note_written(&a->freshness, v->event, v->touches);
	rk_note_leaks(&a->freshness, &v->leaks);
}

static int take_event(struct audit *a, const struct rk_event *event)
{
	bool is_step = rk_event_is_step(event);
	bool is_in_range = event->step >= a->first_step && event->step < a->end_step;
	struct visit v = {event,
			  is_in_range && !rk_is_ignored(a->q->options->rules, a->trace, event)};
	int rc = 0;

	a->steps += is_step;
	/* A step before the range may be repeated within it, and must then be checked. */
	if (is_step && is_in_range && a->in_range++ == 0)
		rk_footprints_free(&a->footprints);
	if (is_step && v.is_wanted) {
		rk_verdict_visit(a->q->verdict, a->trace, event);
		show_progress(a, event);
	}
	if (rk_gap_in(event))
		rk_error_set(&v.gap, "%s", rk_gap_in(event));
	else if (event->kind == RK_EVENT_KERNEL)
		rc = take_kernel(a, &v);
	else if (event->kind == RK_EVENT_OP && v.is_wanted && a->ops)
		rc = rk_audit_op(&v.gap, a->ops, (struct rk_recorded_op){a->trace, event});
	follow_memory(a, &v);
	if (rc < 0 || (v.is_wanted && (rc = enter_outcome(a, &v)) < 0))
		return rc;
	return a->freshness.failed ? rk_no_memory(a->q->err) : take_streams(a, &v);
}

static int walk(struct audit *a)
{
	struct rk_inquiry *q = a->q;
	bool is_past = false;
	int rc = 0;

	a->lab = (struct rk_lab){q, {a->trace}};
	a->worker.catalog = &a->lab.catalog;
	a->freshness.has_unseen_work = !rk_shows_all_writes(a->trace);
	if (!(a->streams = rk_streams_new(q, a->trace)))
		return rk_no_memory(q->err);
	for (uint64_t id = 0; rc == 0 && id < rk_trace_summary(a->trace)->events; id++) {
		struct rk_event event;

		if ((is_past && a->is_of_one_step) ||
		    (rc = rk_trace_event(&event, a->trace, id, q->err)) < 0)
			break;
		if ((is_past = event.step >= a->end_step))
			a->steps += rk_event_is_step(&event);
		else
			rc = take_event(a, &event);
		rk_event_free(&event);
	}
	rk_streams_free(a->streams);
	rk_worker_stop(&a->worker);
	rk_freshness_free(&a->freshness);
	rk_footprints_free(&a->footprints);
	rk_map_free(&a->hung);
	rk_map_free(&a->images);
	rk_lab_free(&a->lab);
	return rc;
}

int rk_audit_step(struct rk_inquiry *q, struct rk_trace *trace, uint64_t step, bool looks_back)
{
	struct audit a = {
		.q = q,
		.trace = trace,
		.scope = RK_AUDIT_HAZARDS,
		.first_step = step,
		.end_step = step + 1,
		.earlier_steps = looks_back ? MAX_EARLIER_STEPS : 0,
		.is_of_one_step = true,
	};

	return walk(&a);
}

/* What a replay or a comparison would say of the trace as a whole. */
static void describe_trace(const struct audit *a)
{
	const struct rk_trace_summary *summary = rk_trace_summary(a->trace);
	struct rk_verdict *verdict = a->q->verdict;

	verdict->total += a->steps;
	if (!verdict->reference.name[0])
		verdict->reference = rk_first_device(a->trace);
	rk_mention_selection(verdict, a->trace);
	if (!summary->complete && a->steps < a->end_step)
		rk_remark(
			verdict, a->q->options->allow_gaps ? RK_REMARK_ACCEPTED_GAP : RK_REMARK_GAP,
			a->steps, "",
			"the trace is cut short here, by a killed recorder or an unfinished copy");
	if (rk_trace_fact(a->trace, "no-kernel-image"))
		rk_name_cause(a->q, "no-kernel-image", 0, "",
			      "the driver found no code for this device in one of the program's "
			      "images, so those kernels never ran");
}

/* A replay runs code that would not load, so what it shows matters once that is mended. */
static void put_images_last(struct rk_verdict *verdict)
{
	struct rk_cause *causes = verdict->causes.items;

	for (size_t i = verdict->causes.count, end = i; i-- > 0;) {
		struct rk_cause cause = causes[i];

		if (!rk_streq(cause.cause, "no-kernel-image") || !cause.name[0])
			continue;
		memmove(&causes[i], &causes[i + 1], (--end - i) * sizeof cause);
		causes[end] = cause;
	}
}

int rk_audit(struct rk_verdict *verdict, const struct rk_set *set,
	     const struct rk_replay_options *options, enum rk_audit_scope scope,
	     struct rk_error *err)
{
	struct rk_inquiry q = {verdict, options, err};
	struct rk_op_lab *ops = scope == RK_AUDIT_HAZARDS ? NULL : rk_op_lab_new(&q);
	uint64_t in_range = 0;
	int rc = ops || scope == RK_AUDIT_HAZARDS ? 0 : rk_no_memory(err);

	verdict->has_causes = true;
	if (verdict->is_audit) {
		verdict->processes = set->members.count;
		rk_mention_missing(verdict, set);
	}
	RK_EACH(member, &set->members) {
		struct audit a = {&q,
				  member->trace,
				  scope,
				  options->first_step,
				  options->end_step,
				  MAX_EARLIER_STEPS,
				  .ops = ops};

		verdict->role = member->role;
		/* "No finding" must not be said of a trace with damage that nothing has read. */
		if (rc == 0 && verdict->is_audit && a.first_step == 0 && a.end_step == UINT64_MAX)
			rc = rk_trace_check_records(member->trace, err);
		if (rc == 0 && (rc = walk(&a)) == 0 && verdict->is_audit)
			describe_trace(&a);
		in_range += a.in_range;
	}
	rk_op_lab_free(ops);
	put_images_last(verdict);
	if (rc == 0 && verdict->total && !in_range && scope != RK_AUDIT_HAZARDS)
		return rk_fail(err, RK_EINVALID,
			       "%s has no step in that range. 'rekern show' lists them",
			       verdict->trace_path);
	return rc == 0 && verdict->failed ? rk_no_memory(err) : rc;
}
