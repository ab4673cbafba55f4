#include "explain/op_dispute.h"

#include "trace/tensor.h"

#include <stdarg.h>
#include <stdio.h>

/* One side is the wrong one when it is so many times as far from float64. */
#define CLEAR_RATIO 2

const char *rk_side_words(enum rk_side_name side)
{
	return side == RK_REF ? "the reference" : "the other run";
}

bool rk_have_same_inputs(const struct rk_recorded_op ops[RK_SIDES])
{
	const struct rk_op *ref = &ops[RK_REF].event->op;
	const struct rk_op *run = &ops[RK_RUN].event->op;

	if (!rk_streq(ref->call ? ref->call : "", run->call ? run->call : ""))
		return false;
	RK_EACH(input, &ref->inputs.list) {
		const struct rk_tensor *namesake = rk_tensor_named(&run->inputs, input->name);

		if (!namesake || (rk_has_contents(input) &&
				  (!rk_are_packed_alike(input, namesake) ||
				   !rk_hash_equal(input->contents.root, namesake->contents.root))))
			return false;
	}
	return true;
}

/* Opening */

/* Where the inputs have drifted, each result is held against the other side's settings instead. */
static int contrast_after_drift(struct rk_op_dispute *d, struct rk_error *obstacle)
{
	int rc = 0;

	RK_EACH_SIDE(side) {
		struct rk_setup setup = rk_setup_of(d->lab, d->ops[!side]);
		struct rk_op_run run;

		if (rc < 0 || d->contrast.output)
			break;
		if ((rc = rk_run_with(&run, d->lab, d->ops[side], setup)) == 0)
			rc = rk_contrast_results(&d->contrast, d->lab, d->ops[side],
						 &d->results[side], &run);
		if (run.state != RK_OP_RAN && !obstacle->message[0])
			*obstacle = rk_obstacle_of(&run);
		rk_op_run_free(&run);
	}
	return rc;
}

static int differs_quickly(bool *differs, struct rk_op_dispute *d)
{
	bool matches = true;
	int rc = 0;

	RK_EACH(output, &d->results[RK_REF].outputs)
		if (rc == 0 && matches)
			rc = rk_match_output(&matches, d->lab, d->ops[RK_REF], output->tensor.name,
					     &d->results[RK_REF], &d->results[RK_RUN]);
	*differs = !matches;
	return rc;
}

static int find_obstacle(struct rk_error *obstacle, struct rk_op_dispute *d)
{
	enum rk_side_name side = d->results[RK_REF].state == RK_OP_RAN ? RK_REF : RK_RUN;
	struct rk_op_run run;
	int rc = rk_run_with(&run, d->lab, d->ops[side], rk_setup_of(d->lab, d->ops[side]));

	if (run.state == RK_OP_IMPOSSIBLE || (run.state != RK_OP_RAN && !d->is_about_failure))
		*obstacle = rk_obstacle_of(&run);
	rk_op_run_free(&run);
	return rc;
}

/* A NaN in float64 may come from the very formula that is in doubt. */
static void word_opinion(struct rk_op_dispute *d, const double exact[RK_SIDES],
			 const double errors[RK_SIDES])
{
	const struct rk_difference *difference = &d->contrast.difference;
	enum rk_side_name worse = errors[RK_RUN] > errors[RK_REF] ? RK_RUN : RK_REF;
	struct rk_error ruling = {"both are about as wrong"};

	if (errors[worse] == 0 || isnan(exact[worse]))
		return;
	if (errors[worse] > CLEAR_RATIO * errors[!worse])
		rk_error_set(&ruling, "%s is wrong", rk_side_words(worse));
	rk_error_set(&d->opinion, "float64 gives %.9g for %s, so %s", exact[worse],
		     rk_element_words(&difference->region, difference->worst.index).text,
		     ruling.message);
}

static int ask_float64(struct rk_op_dispute *d)
{
	const struct rk_difference *difference = &d->contrast.difference;
	double exact[RK_SIDES];
	double errors[RK_SIDES];

	RK_EACH_SIDE(side) {
		const struct rk_op_output *own =
			rk_output_named(&d->results[side], d->contrast.output);
		bool is_known;
		int rc = rk_exact_value(&exact[side], &is_known, d->lab, d->ops[side], difference);

		if (rc < 0 || !is_known || !own ||
		    !rk_shapes_equal(&own->tensor.shape, &difference->region.shape))
			return rc;
		errors[side] =
			rk_gap_between(rk_output_value(own, difference->worst.index), exact[side]);
	}
	word_opinion(d, exact, errors);
	return 0;
}

int rk_open_dispute(struct rk_op_dispute *d, struct rk_error *obstacle)
{
	bool differs;
	int rc;

	RK_EACH_SIDE(side)
		if ((rc = rk_load_result(&d->results[side], d->ops[side], d->lab->q->err)) < 0)
			return rc;
	d->is_about_failure = d->results[RK_REF].state != d->results[RK_RUN].state;
	if (d->is_about_failure)
		return find_obstacle(obstacle, d);
	if ((rc = differs_quickly(&differs, d)) < 0 || !differs)
		return rc;
	if ((rc = find_obstacle(obstacle, d)) < 0 || obstacle->message[0])
		return rc;
	if (rk_have_same_inputs(d->ops))
		rc = rk_contrast_results(&d->contrast, d->lab, d->ops[RK_REF], &d->results[RK_REF],
					 &d->results[RK_RUN]);
	else
		rc = contrast_after_drift(d, obstacle);
	return rc == 0 && d->contrast.output ? ask_float64(d) : rc;
}

void rk_close_dispute(struct rk_op_dispute *d)
{
	RK_EACH_SIDE(side)
		rk_op_run_free(&d->results[side]);
}

/* Experiments */

static int is_like(bool *matches, struct rk_op_dispute *d, enum rk_side_name side,
		   const struct rk_op_run *run)
{
	if (!d->is_about_failure)
		return rk_match_output(matches, d->lab, d->ops[RK_REF], d->contrast.output,
				       &d->results[side], run);
	*matches = (run->state == RK_OP_RAN) == (d->results[side].state == RK_OP_RAN);
	return 0;
}

int rk_try_setup(struct rk_likeness *likeness, struct rk_op_dispute *d, struct rk_setup setup)
{
	struct rk_op_run run = {0};
	int rc = 0;

	*likeness = (struct rk_likeness){.has_run = true};
	RK_EACH_SIDE(side) {
		if (rc == 0 && (side == RK_REF || !rk_have_same_inputs(d->ops))) {
			rk_op_run_free(&run);
			rc = rk_run_with(&run, d->lab, d->ops[side], setup);
		}
		if (rc == 0)
			rc = is_like(&likeness->matches[side], d, side, &run);
		likeness->has_run &= run.state == RK_OP_RAN ||
				     (d->is_about_failure && run.state != RK_OP_IMPOSSIBLE);
	}
	rk_op_run_free(&run);
	return rc;
}

/* Findings */

struct rk_error rk_match_words(const struct rk_op_dispute *d, enum rk_side_name side)
{
	uint64_t count = d->contrast.difference.region.count;
	struct rk_error words;

	if (d->is_about_failure)
		rk_error_set(&words, "it %s as in %s",
			     d->results[side].state == RK_OP_RAN ? "runs" : "fails",
			     rk_side_words(side));
	else if (count <= 1)
		rk_error_set(&words, "%s matches %s", d->contrast.output, rk_side_words(side));
	else
		rk_error_set(&words, "all %s values of %s match %s", rk_count_label(count).text,
			     d->contrast.output, rk_side_words(side));
	return words;
}

void rk_settle(struct rk_op_dispute *d, const char *cause, const char *format, ...)
{
	const struct rk_event *event = d->ops[RK_REF].event;
	struct rk_error evidence;
	va_list args;

	va_start(args, format);
	vsnprintf(evidence.message, sizeof evidence.message, format, args);
	va_end(args);
	rk_name_cause(d->lab->q, cause, event->step, event->name, "%s%s%s", evidence.message,
		      d->opinion.message[0] ? "; " : "", d->opinion.message);
	d->is_named = true;
}
