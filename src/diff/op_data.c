/* Reads the tensors of two ops side by side. */
#include "diff/ops.h"

#include "trace/tensor.h"

/* Of tensors that lie in memory in other orders, only the norms can be compared. */
static int estimate(struct rk_pair *pair, const struct rk_op_match *m,
		    const struct rk_tensor *const tensors[RK_SIDES])
{
	const struct rk_tolerance *tolerance = &pair->allowance.tolerance;
	struct rk_tally *tally = &pair->tally;
	struct rk_summary summaries[RK_SIDES];
	double allowed;
	int rc;

	RK_EACH_SIDE(side)
		if ((rc = rk_tensor_summary(&summaries[side], rk_trace_of(m->walk, side),
					    tensors[side], m->walk->err)) < 0)
			return rc;
	*tally = rk_tally_of_summaries(&summaries[RK_REF], &summaries[RK_RUN]);
	if (!rk_are_packed_alike(tensors[RK_REF], tensors[RK_RUN])) {
		bool are_odd_alike = summaries[RK_REF].nans == summaries[RK_RUN].nans;

		tally->furthest = are_odd_alike ? fabs(sqrt(tally->expected) - sqrt(tally->actual))
						: INFINITY;
		tally->errors = tally->furthest * tally->furthest;
	}
	allowed = rk_quick_share(pair->region.dtype) * sqrt(tally->expected);
	if (tolerance->is_explicit && rk_dtype_is_float(pair->region.dtype))
		allowed = tolerance->atol * sqrt((double)pair->region.count) +
			  (tolerance->rtol +
			   (double)tolerance->ulps * rk_dtype_epsilon(pair->region.dtype)) *
				  sqrt(tally->expected);
	allowed = fmax(allowed, pair->allowance.own_noise);
	pair->difference.region = pair->region;
	pair->ruling = !tolerance->exact && tally->furthest <= allowed ? RK_CLOSE : RK_WRONG;
	return 0;
}

int rk_fill_pair(struct rk_pair *pair, const struct rk_op_match *m,
		 const struct rk_tensor *const tensors[RK_SIDES])
{
	struct rk_walk *w = m->walk;
	int rc;

	if (!rk_fit_pair(pair, tensors[RK_REF], tensors[RK_RUN]))
		return 0;
	RK_EACH_SIDE(side)
		if (!rk_is_stored(tensors[side], m->halves[side].event.is_summary))
			return estimate(pair, m, tensors);
	if (rk_is_stored_in_order(tensors[RK_REF]) && rk_is_stored_in_order(tensors[RK_RUN])) {
		RK_EACH_SIDE(side)
			pair->stored[side] = (struct rk_stored_elements){rk_trace_of(w, side),
									 tensors[side]->contents};
		return rk_rule_on_stored(pair, w->err);
	}
	if ((rc = rk_tensor_load(&pair->expected, rk_trace_of(w, RK_REF), tensors[RK_REF],
				 w->err)) < 0 ||
	    (rc = rk_tensor_load(&pair->actual, rk_trace_of(w, RK_RUN), tensors[RK_RUN], w->err)) <
		    0)
		return rc;
	rk_rule_quickly(pair);
	return 0;
}

static bool is_left_alone(const struct rk_op_match *m,
			  const struct rk_tensor *const tensors[RK_SIDES])
{
	return rk_is_left_alone(&m->halves[RK_REF].event.op, tensors[RK_REF]) &&
	       rk_is_left_alone(&m->halves[RK_RUN].event.op, tensors[RK_RUN]);
}

static const struct rk_tensors *results_of(const struct rk_half *half)
{
	return half->event.kind == RK_EVENT_OP ? &half->event.op.outputs : &half->event.op.inputs;
}

int rk_pair_outputs(struct rk_op_match *m)
{
	int rc = 0;

	RK_EACH(expected, &results_of(&m->halves[RK_REF])->list) {
		const struct rk_tensor *const tensors[] = {
			expected, rk_tensor_named(results_of(&m->halves[RK_RUN]), expected->name)};
		struct rk_pair *pair;

		if (!tensors[RK_RUN] && !m->halves[RK_RUN].event.ending.run_error &&
		    !rk_note_absence(&m->outputs, &m->rules, expected))
			return rk_no_memory(m->walk->err);
		if (rc < 0 || !tensors[RK_RUN] || !rk_has_contents(expected) ||
		    !rk_has_contents(tensors[RK_RUN]) ||
		    rk_are_same_tensor(expected, tensors[RK_RUN]) || is_left_alone(m, tensors) ||
		    rk_is_output_ignored(&m->rules, expected))
			continue;
		if (!(pair = rk_add_pair(&m->outputs, &m->rules, expected)))
			return rk_no_memory(m->walk->err);
		rc = rk_fill_pair(pair, m, tensors);
	}
	return rc;
}
