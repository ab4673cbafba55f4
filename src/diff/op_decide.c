/*
 * Decides about an op whose outputs differ between two runs. On equal inputs the referee does that.
 * After drift, each run's outputs are held against what the op makes of that run's own inputs here.
 */
#include "diff/ops.h"

#include "trace/tensor.h"

static const struct rk_event *reference_of(const struct rk_op_match *m)
{
	return &m->halves[RK_REF].event;
}

static bool may_use_tf32(const struct rk_op_match *m)
{
	return m->halves[RK_REF].event.op.may_use_tf32 || m->halves[RK_RUN].event.op.may_use_tf32;
}

/* Entering a decision */

static void note_landmarks(const struct rk_op_match *m, const struct rk_pair *pair)
{
	struct rk_verdict *verdict = m->walk->verdict;
	const struct rk_event *ref = reference_of(m);
	struct rk_landmark here = {ref->step,
				   rk_verdict_text(verdict, ref->name),
				   verdict->role,
				   m->halves[RK_RUN].event.time,
				   pair->region,
				   pair->tally.first,
				   .site = rk_site_of(verdict, ref->step)};

	rk_note_landmark(verdict, here, &pair->tally, m->inputs_differ, m->drift);
}

/* `shown` are the pairs by which it has passed. */
static int pass(const struct rk_op_match *m, const struct rk_pairs *shown)
{
	struct rk_verdict *verdict = m->walk->verdict;

	rk_pass_pairs(verdict, reference_of(m), shown);
	verdict->inexact += rk_worst_ruling(shown) == RK_EQUAL;
	verdict->drift = fmax(verdict->drift, rk_pairs_share(&m->outputs));
	if (m->has_feedback)
		rk_remark(verdict, RK_REMARK_NOTE, reference_of(m)->step, reference_of(m)->name,
			  "the host gave it other values, which are taken to come from results "
			  "that had drifted apart");
	RK_EACH(pair, &m->outputs.list)
		if (pair->ruling != RK_EQUAL)
			note_landmarks(m, pair);
	return 0;
}

static int pass_as_drift(const struct rk_op_match *m)
{
	return pass(m, &(struct rk_pairs){0});
}

static int doubt(const struct rk_op_match *m, const char *reason, const char *detail)
{
	struct rk_error text;

	rk_error_set(&text, "%s%s%s", reason, detail[0] ? ": " : "", detail);
	rk_enter_doubt(m->walk, reference_of(m)->step, reference_of(m)->name, text.message);
	m->walk->verdict->compared--;
	return 0;
}

static int conclude(const struct rk_op_match *m, const struct rk_pairs *shown)
{
	struct rk_divergence d = rk_divergence_at(m->halves);

	if (rk_worst_ruling(shown) < RK_BY_TF32)
		return pass(m, shown);
	rk_describe_pairs(&d, shown);
	d.was_rerun = shown != &m->outputs;
	if (rk_is_drawn(&reference_of(m)->op, d.difference.region.name) && !d.cause)
		rk_blame_draws(&d);
	rk_enter_divergence(m->walk, &d);
	return 0;
}

/* Without running it */

/* A sum is rounded as its terms are. The least of the larger inputs stands for those. */
static int norm_of_terms(double *norm, const struct rk_op_match *m, const struct rk_pair *pair)
{
	int rc = 0;

	*norm = INFINITY;
	RK_EACH(input, &reference_of(m)->op.inputs.list) {
		struct rk_summary own = {.squares = INFINITY};

		if (rc == 0 && rk_has_contents(input) && rk_dtype_is_float(input->dtype) &&
		    rk_shape_count(&input->shape) > pair->region.count)
			rc = rk_tensor_summary(&own, rk_trace_of(m->walk, RK_REF), input,
					       m->walk->err);
		*norm = fmin(*norm, sqrt(own.squares));
	}
	*norm = isinf(*norm) ? 0 : *norm;
	return rc;
}

static void rule_on_summaries(const struct rk_op_match *m, struct rk_pair *pair)
{
	double share = rk_tally_share(&pair->tally) - RK_DETOUR_GAIN * m->drift;

	if (share <= rk_quick_share(pair->region.dtype) && isfinite(pair->tally.furthest))
		pair->ruling = RK_CLOSE;
	else if (may_use_tf32(m) && share <= rk_quick_share(RK_F16))
		pair->ruling = RK_BY_TF32;
}

static int rule_without_referee(const struct rk_op_match *m, struct rk_pair *pair)
{
	double terms;
	int rc;

	if (pair->ruling == RK_WRONG && !pair->allowance.tolerance.exact &&
	    pair->allowance.run_noise > 0 && pair->tally.furthest <= pair->allowance.run_noise)
		pair->ruling = RK_CLOSE;
	/* Drift moves a few indexes, as those of a pooling. */
	if (pair->ruling == RK_WRONG && pair->tally.is_estimate && m->drift > 0 &&
	    !pair->allowance.tolerance.exact && !rk_dtype_is_float(pair->region.dtype) &&
	    rk_tally_share(&pair->tally) < RK_CLEAR_SHARE)
		pair->ruling = RK_CLOSE;
	if (!rk_may_appeal(pair))
		return 0;
	if (pair->tally.is_estimate)
		rule_on_summaries(m, pair);
	else
		rk_rule_blindly(pair, RK_DETOUR_GAIN * m->drift, may_use_tf32(m));
	if (pair->ruling != RK_WRONG || reference_of(m)->op.kind != RK_OP_OPERATOR)
		return 0;
	if ((rc = norm_of_terms(&terms, m, pair)) == 0 &&
	    sqrt(pair->tally.errors) <= rk_quick_share(pair->region.dtype) * terms &&
	    sqrt(fmax(pair->tally.expected, pair->tally.actual)) <=
		    rk_quick_share(pair->region.dtype) * terms)
		pair->ruling = RK_CANCELLED;
	return rc;
}

/* An operator gets the benefit of the doubt, since a referee could settle it. */
static bool is_clearly_wrong(const struct rk_op_match *m, const struct rk_pair *pair)
{
	bool could_be_heard = reference_of(m)->op.kind == RK_OP_OPERATOR &&
			      (rk_may_appeal(pair) ||
			       (pair->region.dtype == RK_I64 && pair->tally.is_estimate)) &&
			      !rk_tensor_with(&reference_of(m)->op.outputs, RK_TENSOR_DRAWN) &&
			      (rk_is_summary_match(m) || m->walk->python->obstacle.message[0]);

	if (pair->ruling != RK_WRONG)
		return false;
	return (!m->inputs_differ && !could_be_heard) ||
	       rk_tally_share(&pair->tally) > fmax(RK_CLEAR_GAIN * m->drift, RK_CLEAR_SHARE);
}

static int decide_blindly(struct rk_op_match *m, const char *obstacle)
{
	bool is_clear = false;
	int rc = 0;

	RK_EACH(pair, &m->outputs.list) {
		if (rc == 0)
			rc = rule_without_referee(m, pair);
		is_clear |= is_clearly_wrong(m, pair);
	}
	rk_error_set(&m->outputs.no_referee, "%s", obstacle);
	if (rc < 0 || is_clear || rk_worst_ruling(&m->outputs) != RK_WRONG)
		return rc < 0 ? rc : conclude(m, &m->outputs);
	if (rk_is_summary_match(m))
		return doubt(
			m,
			"its outputs differ more than its inputs do, and summaries cannot show why",
			"");
	return doubt(m, "its outputs differ more than its inputs do, and it cannot be run again",
		     m->outputs.no_referee.message);
}

/* By running it */

static enum rk_ruling ruling_of(const struct rk_op_trial *trial)
{
	return rk_worst_ruling(&trial->pairs);
}

static int weigh_trials(struct rk_op_match *m, struct rk_op_trial trials[RK_SIDES])
{
	enum rk_side_name worse =
		ruling_of(&trials[RK_RUN]) > ruling_of(&trials[RK_REF]) ? RK_RUN : RK_REF;

	if (ruling_of(&trials[!worse]) == RK_WRONG &&
	    !m->walk->options->replay.rules->tolerance.exact)
		return doubt(
			m,
			"the PyTorch that tried it agrees with neither run; --python names another",
			"");
	if (worse == RK_RUN)
		RK_EACH(pair, &trials[worse].pairs.list)
			rk_swap_pair(pair);
	return conclude(m, &trials[worse].pairs);
}

static int try_both(struct rk_op_match *m)
{
	struct rk_op_trial trials[RK_SIDES] = {0};
	const char *obstacle =
		rk_is_runnable(reference_of(m)) ? NULL : "only the program itself can do that";
	int rc = 0;

	RK_EACH_SIDE(side) {
		if (rc < 0 || obstacle)
			break;
		rc = rk_try_op(&trials[side], m->walk->python, rk_op_of(m, side), &m->rules,
			       m->walk->err);
		if (trials[side].run.state != RK_OP_RAN)
			obstacle = trials[side].run.text.message;
	}
	if (rc == 0)
		rc = obstacle ? decide_blindly(m, obstacle) : weigh_trials(m, trials);
	RK_EACH_SIDE(side)
		rk_op_trial_free(&trials[side]);
	return rc;
}

static int hear_referee(struct rk_op_match *m)
{
	int rc = rk_hear_op_referee(&m->outputs, m->walk->python, rk_op_of(m, RK_REF),
				    may_use_tf32(m), m->walk->err);

	if (rc < 0)
		return rc;
	if (m->outputs.no_referee.message[0])
		return decide_blindly(m, m->outputs.no_referee.message);
	return conclude(m, &m->outputs);
}

/* Choosing among those */

static bool has_drawn_otherwise(const struct rk_op_match *m)
{
	const struct rk_device_info *devices[RK_SIDES];

	if (!rk_tensor_with(&reference_of(m)->op.inputs, RK_TENSOR_GENERATOR) ||
	    rk_tensor_with(&m->halves[RK_RUN].event.op.outputs, RK_TENSOR_RECALLED))
		return false;
	RK_EACH_SIDE(side)
		if (rk_trace_device(&devices[side], rk_trace_of(m->walk, side),
				    m->halves[side].event.device, NULL) < 0)
			return true;
	return !rk_have_same_generator(&reference_of(m)->op, &m->halves[RK_RUN].event.op) ||
	       !rk_draw_alike(devices[RK_REF], devices[RK_RUN]);
}

/* These only move elements, so garbage in an input is none of their doing. */
static bool may_pass_garbage_on(const struct rk_event *op)
{
	static const char *const words[] = {"copy", "clone", "cat",   "stack",	"index", "scatter",
					    "put",  "fill",  "where", "gather", "pad"};

	for (size_t i = 0; i < RK_COUNT(words); i++)
		if (strstr(op->name, words[i]))
			return true;
	return op->op.kind != RK_OP_OPERATOR;
}

/* Among ops that only one run has, two of one name may have been paired by mistake. */
static bool is_false_pair(const struct rk_op_match *m)
{
	bool is_uneven = false;

	RK_EACH_SIDE(side)
		is_uneven |= rk_record_of(m->walk, side, m->halves[side].item)->is_uneven;
	if (!is_uneven || m->culprit.source != RK_FROM_DETOUR)
		return is_uneven && m->argument.text.message[0];
	RK_EACH_SIDE(side) {
		uint32_t start = m->culprit.detours[side];

		if (start && rk_record_of(m->walk, side, start - 1)->line !=
				     rk_record_of(m->walk, side, m->halves[side].item)->line)
			return false;
	}
	return true;
}

/* A release may spell out a default. The reference's op is tried with the run's arguments. */
static int try_arguments(struct rk_op_match *m)
{
	struct rk_event mixed = *reference_of(m);
	struct rk_op_trial trial;
	int rc;

	if (!m->argument.text.message[0] || m->culprit.source != RK_FROM_DRIFT ||
	    rk_is_summary_match(m) || !rk_is_runnable(&mixed))
		return 0;
	mixed.op.call = m->halves[RK_RUN].event.op.call;
	mixed.id = ~mixed.id;
	rc = rk_try_op(&trial, m->walk->python,
		       (struct rk_recorded_op){rk_trace_of(m->walk, RK_REF), &mixed}, &m->rules,
		       m->walk->err);
	if (rc == 0 && trial.run.state == RK_OP_RAN && ruling_of(&trial) <= RK_CLOSE)
		m->argument.text.message[0] = '\0';
	rk_op_trial_free(&trial);
	return rc;
}

int rk_decide_op(struct rk_op_match *m, bool *is_detour)
{
	bool is_note = reference_of(m)->kind != RK_EVENT_OP;
	int rc;

	if (m->culprit.source == RK_FROM_NOWHERE && may_pass_garbage_on(reference_of(m)))
		m->culprit.source = RK_FROM_DRIFT;
	if (rk_worst_ruling(&m->outputs) != RK_WRONG)
		return is_note ? 0 : pass(m, &m->outputs);
	if (is_note)
		return m->culprit.source == RK_FROM_DETOUR ? rk_blame_op_inputs(m) : 0;
	if ((rc = try_arguments(m)) < 0 || (*is_detour = is_false_pair(m)))
		return rc;
	if (m->culprit.source != RK_FROM_DRIFT || m->argument.text.message[0])
		return rk_blame_op_inputs(m);
	if (m->has_inexact_kernels)
		return pass_as_drift(m);
	if (has_drawn_otherwise(m))
		return doubt(m,
			     "it drew other random numbers, from another state or on another kind "
			     "of device",
			     rk_tensor_with(&reference_of(m)->op.outputs, RK_TENSOR_DRAWN)
				     ? "'rekern check' hands the recorded ones back"
				     : "no output holds them, so they cannot be handed back");
	if (rk_is_summary_match(m))
		return decide_blindly(m, "");
	return m->inputs_differ ? try_both(m) : hear_referee(m);
}
