/* Chooses the step to explain, and the order in which causes are tried. */
#include "explain/audit.h"
#include "explain/findings.h"
#include "explain/ops.h"
#include "explain/pair.h"

#include <inttypes.h>

/* Without a divergence, results must differ by this share of their norm to need a cause. */
#define HARMLESS_SHARE 1e-4
#define HARMLESS_ULPS 8
#define MAX_UNSTABLE_STEPS 8

/* A step that may need explaining. */
struct suspect {
	uint64_t steps[RK_SIDES];
	struct rk_role roles[RK_SIDES];
	const struct rk_divergence *divergence; /* NULL unless it is the verdict's first */
};

struct investigation {
	struct rk_inquiry q;
	const struct rk_set *sets;
	struct suspect suspect;
	struct rk_trace *traces[RK_SIDES];
	struct rk_event events[RK_SIDES];
	bool differs; /* by more than rounding */
};

static const char *known_cause(const struct investigation *in)
{
	const struct rk_divergence *d = in->suspect.divergence;

	return d && d->cause ? d->cause : "";
}

static void enter_known_cause(struct investigation *in)
{
	const struct rk_divergence *d = in->suspect.divergence;

	if (d && d->cause)
		rk_name_cause(&in->q, d->cause, d->step, d->name, "%s", d->evidence.message);
}

/* The values */

static bool find_region(size_t *index, const struct rk_exhibit *s, const struct rk_region *like)
{
	for (*index = 0; *index < s->regions.list.count; ++*index)
		if (rk_streq(s->regions.list.items[*index].name, like->name))
			return s->regions.list.items[*index].dtype == like->dtype;
	return false;
}

static bool is_harmless(const struct rk_change *change)
{
	enum rk_dtype dtype = change->region.dtype;

	return !rk_dtype_is_float(dtype) || !change->tally.bag ||
	       change->share <= fmax(HARMLESS_SHARE, HARMLESS_ULPS * rk_dtype_epsilon(dtype));
}

/* The region of the divergence, or else the floats that differ the most. */
static int choose_values(struct rk_kernel_pair *p, const struct rk_divergence *d)
{
	const struct rk_exhibit *ref = &p->sides[RK_REF];
	const struct rk_exhibit *run = &p->sides[RK_RUN];
	const char *wanted =
		d && d->kind == RK_DIVERGENCE_VALUES ? d->difference.region.name : NULL;
	int rc = 0;

	if (ref->event->is_summary || run->event->is_summary)
		return 0;
	for (size_t i = 0, k; rc == 0 && i < ref->regions.list.count; i++) {
		const struct rk_region *region = &ref->regions.list.items[i];
		struct rk_change change;

		if ((wanted && !rk_streq(region->name, wanted)) || !find_region(&k, run, region) ||
		    (rc = rk_measure_change(&change, (struct rk_aftermath){ref, i},
					    (struct rk_aftermath){run, k}, NULL)) < 0 ||
		    (wanted ? !change.tally.count : is_harmless(&change)) ||
		    (p->has_values && change.share <= p->seen.share))
			continue;
		p->has_values = true;
		p->seen = change;
		p->regions[RK_REF] = i;
		p->regions[RK_RUN] = k;
	}
	return rc;
}

/* Kernels */

/* A hazard shows on either side. Its finding gets the reference's number, as all others have. */
static int find_hazards(struct investigation *in)
{
	struct rk_verdict *verdict = in->q.verdict;
	bool looks_back = rk_streq(known_cause(in), "uninitialized");
	size_t first = verdict->causes.count;
	int rc = rk_audit_step(&in->q, in->traces[RK_RUN], in->suspect.steps[RK_RUN], looks_back);

	for (size_t i = first; i < verdict->causes.count; i++)
		verdict->causes.items[i].step = in->suspect.steps[RK_REF];
	if (rc == 0 && verdict->causes.count == first)
		rc = rk_audit_step(&in->q, in->traces[RK_REF], in->suspect.steps[RK_REF],
				   looks_back);
	return rc;
}

static bool has_found(const struct investigation *in)
{
	return in->q.findings > 0;
}

static bool has_found_a_hazard(const struct investigation *in)
{
	RK_EACH(cause, &in->q.verdict->causes)
		if (!rk_streq(cause->cause, "overflow") && !rk_streq(cause->cause, "nan"))
			return true;
	return false;
}

static int try_experiments(struct investigation *in, struct rk_kernel_pair *p)
{
	bool has_switch;
	int rc;

	if ((rc = rk_rerun_pair(p)) < 0 || (rc = rk_try_arithmetic(p)) < 0)
		return rc;
	has_switch = has_found(in);
	if ((rc = find_hazards(in)) < 0 || has_switch)
		return rc;
	if (!has_found_a_hazard(in) && ((rc = rk_try_same_order(p)) < 0 || has_found_a_hazard(in)))
		return rc;
	enter_known_cause(in);
	if (known_cause(in)[0] || (rc = rk_read_code(p)) < 0 || has_found(in) || !p->was_rerun)
		return rc;
	return rk_match_spread(&p->sides[RK_REF], p->regions[RK_REF], &p->seen);
}

/* A switch that makes the runs agree is the best evidence. A hazard may be there besides. */
static int explain_values(struct investigation *in, struct rk_kernel_pair *p)
{
	int rc;

	in->q.disputed = p->seen.region.name;
	in->q.disputes_finite_values = isfinite(p->seen.tally.furthest);
	rc = try_experiments(in, p);
	in->q.disputed = NULL;
	in->q.disputes_finite_values = false;
	return rc;
}

/* The comparison has shown these by its own experiment, or they leave no values to compare. */
static int explain_without_values(struct investigation *in, struct rk_kernel_pair *p)
{
	const char *cause = known_cause(in);
	bool needs_checks =
		!cause[0] || rk_streq(cause, "uninitialized") || rk_streq(cause, "arch-branch");
	int rc = 0;

	if (!in->suspect.divergence->file && (!cause[0] || rk_streq(cause, "input")))
		rk_read_parameters(p);
	if (has_found(in) || (needs_checks && (rc = find_hazards(in)) < 0))
		return rc;
	enter_known_cause(in);
	return has_found(in) ? 0 : rk_read_code(p);
}

static bool is_about_values(const struct rk_divergence *d)
{
	return !d || d->kind == RK_DIVERGENCE_VALUES ||
	       (d->kind == RK_DIVERGENCE_SEQUENCE && !d->cause);
}

static int explain_pair(struct investigation *in, struct rk_kernel_pair *p)
{
	const struct rk_divergence *d = in->suspect.divergence;
	int rc = is_about_values(d) ? choose_values(p, d) : 0;

	in->differs |= p->has_values;
	if (rc < 0)
		return rc;
	if (p->has_values)
		return explain_values(in, p);
	return d ? explain_without_values(in, p) : 0;
}

static int explain_kernels(struct investigation *in)
{
	struct rk_kernel_pair pair = {&in->q};
	struct rk_lab labs[RK_SIDES];
	int rc = 0;

	RK_EACH_SIDE(side) {
		labs[side] = (struct rk_lab){&in->q, {in->traces[side]}};
		if (rc == 0)
			rc = rk_exhibit_open(&pair.sides[side], &labs[side], &in->events[side]);
	}
	if (rc == 0)
		rc = explain_pair(in, &pair);
	RK_EACH_SIDE(side) {
		rk_result_free(&pair.usual[side]);
		rk_exhibit_close(&pair.sides[side]);
		rk_lab_free(&labs[side]);
	}
	return rc;
}

/* Ops */

static int explain_ops(struct investigation *in)
{
	struct rk_recorded_op ops[] = {{in->traces[RK_REF], &in->events[RK_REF]},
				       {in->traces[RK_RUN], &in->events[RK_RUN]}};
	bool is_settled =
		rk_streq(known_cause(in), "input") || rk_streq(known_cause(in), "uninitialized");
	struct rk_op_lab *lab = rk_op_lab_new(&in->q);
	int rc = 0;

	if (!lab)
		return rk_no_memory(in->q.err);
	if (!is_settled)
		rc = rk_explain_op(lab, ops);
	rk_op_lab_free(lab);
	if (!has_found(in))
		enter_known_cause(in);
	return rc;
}

/* The suspects */

static struct rk_trace *member_in(const struct rk_set *set, struct rk_role role)
{
	RK_EACH(member, &set->members)
		if (rk_is_same_role(member->role, role))
			return member->trace;
	return set->members.count == 1 ? set->members.items[0].trace : NULL;
}

/* A run that ended early, or launched something else, has no step to hold against the other's. */
static int open_steps(bool *are_alike, struct investigation *in)
{
	const struct rk_divergence *d = in->suspect.divergence;
	const struct rk_event *events = in->events;

	*are_alike = false;
	RK_EACH_SIDE(side) {
		int rc = RK_ENOTFOUND;

		if ((in->traces[side] = member_in(&in->sets[side], in->suspect.roles[side])))
			rc = rk_trace_step(&in->events[side], in->traces[side],
					   in->suspect.steps[side], in->q.err);
		if (rc < 0 || rk_gap_in(&events[side]))
			return rc == RK_ENOTFOUND ? 0 : rc;
	}
	*are_alike = events[RK_REF].kind == events[RK_RUN].kind &&
		     (rk_streq(events[RK_REF].name, events[RK_RUN].name) ||
		      (d && d->time != UINT64_MAX && !rk_starts_with(d->error.message, "only ")));
	return 0;
}

static int investigate(struct investigation *in, struct suspect suspect)
{
	struct rk_verdict *verdict = in->q.verdict;
	bool are_alike;
	int rc;

	in->suspect = suspect;
	verdict->role = suspect.roles[RK_REF];
	if (suspect.divergence)
		verdict->site = suspect.divergence->site;
	if ((rc = open_steps(&are_alike, in)) == 0 && are_alike) {
		rk_verdict_visit(verdict, in->traces[RK_REF], &in->events[RK_REF]);
		rc = in->events[RK_REF].kind == RK_EVENT_OP ? explain_ops(in) : explain_kernels(in);
	} else {
		enter_known_cause(in);
	}
	RK_EACH_SIDE(side) {
		rk_event_free(&in->events[side]);
		in->events[side] = (struct rk_event){0};
	}
	return rc;
}

static struct suspect suspect_at(uint64_t step, struct rk_role role)
{
	return (struct suspect){{step, step}, {role, role}};
}

/* Runs may be far apart with no step at fault. Then that is because of one which enlarges noise. */
static int investigate_drift(struct investigation *in)
{
	const struct rk_verdict *v = in->q.verdict;
	const struct rk_landmark *landmarks[] = {&v->first_bit, &v->amplifier};
	int rc = 0;

	for (size_t i = 0; i < RK_MIN(v->unstable.count, MAX_UNSTABLE_STEPS); i++)
		if (rc == 0 && !has_found(in))
			rc = investigate(in, suspect_at(v->unstable.items[i].step,
							v->unstable.items[i].role));
	for (size_t i = 0; i < RK_COUNT(landmarks); i++)
		if (rc == 0 && !has_found(in) && landmarks[i]->name)
			rc = investigate(in, suspect_at(landmarks[i]->step, landmarks[i]->role));
	return rc;
}

static int investigate_step(struct investigation *in, uint64_t step)
{
	bool exists = false;

	RK_EACH(member, &in->sets[RK_REF].members) {
		struct rk_event event;
		int rc = rk_trace_step(&event, member->trace, step, in->q.err);

		if (rc == RK_ENOTFOUND)
			continue;
		if (rc < 0)
			return rc;
		rk_event_free(&event);
		exists = true;
		if ((rc = investigate(in, suspect_at(step, member->role))) < 0)
			return rc;
	}
	if (exists)
		return 0;
	return rk_fail(in->q.err, RK_EINVALID,
		       "%s has no step %" PRIu64 ". 'rekern show' lists them",
		       in->q.verdict->trace_path, step);
}

int rk_explain(struct rk_verdict *verdict, const struct rk_set sets[RK_SIDES],
	       const struct rk_replay_options *options, uint64_t step, struct rk_error *err)
{
	struct investigation in = {{verdict, options, err}, sets};
	const struct rk_divergence *d = &verdict->first;
	bool is_first = verdict->diverged && (step == RK_ANY_STEP || step == d->step);
	int rc;

	verdict->has_causes = true;
	if (is_first)
		rc = investigate(
			&in, (struct suspect){{d->step, d->run_step}, {d->role, d->run_role}, d});
	else
		rc = step == RK_ANY_STEP ? investigate_drift(&in) : investigate_step(&in, step);
	verdict->is_unexplained =
		!verdict->causes.count && (is_first || (in.differs && step != RK_ANY_STEP));
	return rc == 0 && verdict->failed ? rk_no_memory(err) : rc;
}
