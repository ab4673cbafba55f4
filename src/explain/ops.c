/* Says why two runs of an op differ. doc/explaining-ops.md has the experiments and their order. */
#include "explain/ops.h"

#include "engine/op_trial.h"
#include "explain/op_dispute.h"
#include "explain/op_finite.h"
#include "explain/op_repeats.h"
#include "trace/tensor.h"

static bool have_same_outputs(const struct rk_recorded_op ops[RK_SIDES])
{
	RK_EACH(output, &ops[RK_REF].event->op.outputs.list) {
		const struct rk_tensor *namesake =
			rk_tensor_named(&ops[RK_RUN].event->op.outputs, output->name);

		if (rk_has_contents(output) &&
		    (!namesake || !rk_hash_equal(output->contents.root, namesake->contents.root)))
			return false;
	}
	return ops[RK_REF].event->ending.run_error == ops[RK_RUN].event->ending.run_error;
}

/* Without an experiment */

/* NULL if the traces hold all that it takes to run the op. */
static const char *lack_in(const struct rk_recorded_op ops[RK_SIDES])
{
	RK_EACH_SIDE(side) {
		if (rk_trace_is_summary(ops[side].trace))
			return "a summary does not hold its inputs; record with --level full";
		if (rk_gap_in(ops[side].event))
			return rk_gap_in(ops[side].event);
		if (!rk_is_runnable(ops[side].event))
			return "only the program itself can run it";
	}
	return NULL;
}

static int read_traces(struct rk_op_dispute *d, const char *obstacle)
{
	const struct rk_verdict *verdict = d->lab->q->verdict;
	const struct rk_divergence *first = &verdict->first;

	rk_note_attempt(d->lab->q, "to run the op again, but %s", obstacle);
	if (verdict->diverged && first->step == d->ops[RK_REF].event->step && first->cause &&
	    rk_streq(first->cause, "tf32") &&
	    (rk_had_tf32(d->ops[RK_REF]) || rk_had_tf32(d->ops[RK_RUN])))
		rk_settle(d, "tf32",
			  "by the traces alone: a card with TF32 was allowed to use it, and its "
			  "rounding is as large as the difference");
	for (enum rk_switch which = 0; which < RK_SWITCHES; which++) {
		unsigned ref = rk_recorded_value(d->ops[RK_REF], which);
		unsigned run = rk_recorded_value(d->ops[RK_RUN], which);

		if (ref != run)
			rk_note_attempt(
				d->lab->q, "(untried: the reference had %s, and the other run %s)",
				rk_value_words(which, ref).text, rk_value_words(which, run).text);
	}
	return rk_read_versions(d);
}

/* With experiments */

/* Only the worst element counts, since an infinity that both have is not why they differ. */
static bool has_blown_up(const struct rk_op_dispute *d, enum rk_side_name side)
{
	const struct rk_difference *difference = &d->contrast.difference;
	const struct rk_op_output *output = rk_output_named(&d->results[side], d->contrast.output);
	uint64_t index = difference->worst.index;

	return output && index < rk_shape_count(&output->tensor.shape) &&
	       !isfinite(rk_output_value(output, index));
}

static int try_float64(struct rk_op_dispute *d)
{
	const struct rk_event *event = d->ops[RK_REF].event;

	RK_EACH_SIDE(side) {
		struct rk_blowup found = {0};
		int rc = has_blown_up(d, side) ? rk_find_blowup(&found, d->lab, d->ops[side]) : 0;

		if (rc < 0)
			return rc;
		if (found.cause)
			rk_name_cause(d->lab->q, found.cause, event->step, event->name, "in %s, %s",
				      rk_side_words(side), found.evidence.message);
	}
	if (d->opinion.message[0])
		rk_note_attempt(d->lab->q, "%s", d->opinion.message);
	return 0;
}

static int experiment(struct rk_op_dispute *d)
{
	bool varies = false;
	int rc = 0;

	RK_EACH_SIDE(side)
		if (rc == 0 && !varies && rk_setup_of(d->lab, d->ops[side]).is_on_gpu)
			rc = rk_try_repeats(&varies, d->lab, d->ops[side], d->ops[RK_REF].event);
	if (rc < 0 || varies)
		return rc;
	rc = rk_try_recorded_switches(d);
	if (rc == 0 && !d->is_named)
		rc = rk_try_versions(d);
	if (rc == 0 && !d->is_named)
		rc = rk_try_other_switches(d);
	return rc == 0 && d->contrast.output ? try_float64(d) : rc;
}

int rk_explain_op(struct rk_op_lab *lab, const struct rk_recorded_op ops[RK_SIDES])
{
	struct rk_op_dispute d = {lab, ops};
	struct rk_error obstacle = {""};
	int rc = 0;

	if (!rk_streq(ops[RK_REF].event->name, ops[RK_RUN].event->name) || have_same_outputs(ops))
		return 0;
	if (lack_in(ops))
		rk_error_set(&obstacle, "%s", lack_in(ops));
	else
		rc = rk_open_dispute(&d, &obstacle);
	if (rc == 0 && obstacle.message[0])
		rc = read_traces(&d, obstacle.message);
	else if (rc == 0 && (d.contrast.output || d.is_about_failure))
		rc = experiment(&d);
	rk_close_dispute(&d);
	return rc;
}
