#include "explain/op_results.h"

#include "engine/op_trial.h"
#include "trace/tensor.h"

#include <stdio.h>

/* An unstable result matters when it moves by this share of the values that the op works on. */
#define FELT_SHARE 0.01
/* Of its norm. Some kernels add in half precision, which costs a few percent. */
#define FELT_HALF_SHARE 0.1

int rk_load_result(struct rk_op_run *run, struct rk_recorded_op op, struct rk_error *err)
{
	int rc = 0;

	*run = (struct rk_op_run){op.event->ending.run_error ? RK_OP_RAISED : RK_OP_RAN};
	RK_EACH(tensor, &op.event->op.outputs.list) {
		if (rc < 0 || !rk_has_contents(tensor))
			continue;
		if (!rk_vec_push(&run->outputs, (struct rk_op_output){*tensor}))
			return rk_no_memory(err);
		rc = rk_tensor_load(&run->outputs.items[run->outputs.count - 1].elements, op.trace,
				    tensor, err);
	}
	return rc;
}

double rk_output_value(const struct rk_op_output *output, uint64_t index)
{
	unsigned size = rk_dtype_size(output->tensor.dtype);

	return rk_dtype_value(output->tensor.dtype,
			      rk_load(output->elements.data + index * size, size));
}

/* Comparing */

static int add_pair(struct rk_pairs *pairs, const struct rk_op_rules *rules,
		    const struct rk_op_output *expected, const struct rk_op_output *actual,
		    struct rk_error *err)
{
	struct rk_pair *pair;

	if (rk_is_output_ignored(rules, &expected->tensor))
		return 0;
	if (!(pair = rk_add_pair(pairs, rules, &expected->tensor)))
		return rk_no_memory(err);
	if (!rk_fit_pair(pair, &expected->tensor, &actual->tensor))
		return 0;
	rk_buf_add(&pair->expected, expected->elements.data, expected->elements.size);
	rk_buf_add(&pair->actual, actual->elements.data, actual->elements.size);
	if (pair->expected.failed || pair->actual.failed)
		return rk_no_memory(err);
	rk_rule_quickly(pair);
	return 0;
}

int rk_match_output(bool *matches, struct rk_op_lab *lab, struct rk_recorded_op op,
		    const char *output, const struct rk_op_run *expected,
		    const struct rk_op_run *actual)
{
	const struct rk_op_output *a = rk_output_named(expected, output);
	const struct rk_op_output *b = rk_output_named(actual, output);
	struct rk_op_rules rules = {lab->q->options->rules, op.event};
	struct rk_pairs pairs = {0};
	int rc = a && b ? add_pair(&pairs, &rules, a, b, lab->q->err) : 0;

	*matches = a && b && rk_worst_ruling(&pairs) != RK_WRONG;
	rk_pairs_free(&pairs);
	return rc;
}

/* Raises `size` to the largest root mean square of these. */
static int widen_to_typical(double *size, struct rk_trace *trace, const struct rk_tensors *tensors,
			    struct rk_error *err)
{
	RK_EACH(tensor, &tensors->list) {
		uint64_t count = rk_shape_count(&tensor->shape);
		struct rk_summary summary;
		int rc;

		if (!rk_has_contents(tensor) || !rk_dtype_is_float(tensor->dtype) || !count)
			continue;
		if ((rc = rk_tensor_summary(&summary, trace, tensor, err)) < 0)
			return rc;
		*size = fmax(*size, sqrt(summary.squares / (double)count));
	}
	return 0;
}

/*
 * What is left when terms cancel is mostly noise that nothing depends on, as the gradient of a bias
 * before a batch norm is. In half precision, such noise can be as large as the terms.
 */
static int is_harmful(bool *answer, const struct rk_pair *pair, struct rk_recorded_op op,
		      struct rk_error *err)
{
	double typical = 0;
	int rc;

	*answer = pair->ruling >= RK_BY_TF32;
	if ((pair->ruling != RK_CANCELLED && pair->ruling != RK_IMPRECISE) ||
	    rk_dtype_size(pair->region.dtype) < sizeof(float))
		return 0;
	if ((rc = widen_to_typical(&typical, op.trace, &op.event->op.inputs, err)) == 0)
		rc = widen_to_typical(&typical, op.trace, &op.event->op.outputs, err);
	*answer = pair->tally.furthest >= FELT_SHARE * typical;
	return rc;
}

static bool is_slight(const struct rk_pair *pair)
{
	double typical = sqrt(pair->tally.expected / (double)pair->region.count);

	if (!rk_may_appeal(pair) || !isfinite(pair->tally.furthest))
		return false;
	if (rk_dtype_size(pair->region.dtype) < sizeof(float))
		return rk_tally_share(&pair->tally) < FELT_HALF_SHARE;
	return pair->tally.furthest < FELT_SHARE * typical;
}

static int choose_worst(struct rk_contrast *contrast, const struct rk_pairs *pairs,
			struct rk_recorded_op op, struct rk_error *err)
{
	RK_EACH(pair, &pairs->list) {
		const struct rk_tensor *own =
			rk_tensor_named(&op.event->op.outputs, pair->region.name);
		bool matters;
		int rc = is_harmful(&matters, pair, op, err);

		if (rc < 0)
			return rc;
		if (!own || !matters || pair->ruling <= contrast->ruling)
			continue;
		*contrast = (struct rk_contrast){own->name, pair->ruling, pair->difference,
						 sqrt(pair->tally.errors)};
		/* The referee has excused every element of such a pair. */
		if (!pair->difference.mismatches) {
			contrast->difference.mismatches = pair->tally.count;
			contrast->difference.worst = pair->tally.worst;
		}
	}
	return 0;
}

static int contrast_outputs(struct rk_contrast *contrast, bool is_coarse, struct rk_op_lab *lab,
			    struct rk_recorded_op op, const struct rk_op_run *expected,
			    const struct rk_op_run *actual)
{
	struct rk_op_rules rules = {lab->q->options->rules, op.event};
	struct rk_error *err = lab->q->err;
	struct rk_pairs pairs = {0};
	int rc = 0;

	*contrast = (struct rk_contrast){0};
	RK_EACH(output, &expected->outputs) {
		const struct rk_op_output *namesake = rk_output_named(actual, output->tensor.name);

		if (rc == 0 && namesake)
			rc = add_pair(&pairs, &rules, output, namesake, err);
	}
	RK_EACH(pair, &pairs.list)
		if (is_coarse && is_slight(pair))
			pair->ruling = RK_CLOSE;
	if (rc == 0 && rk_worst_ruling(&pairs) == RK_WRONG)
		rc = rk_hear_op_referee(&pairs, rk_python_for(lab, rk_setup_of(lab, op)), op,
					op.event->op.may_use_tf32, err);
	if (rc == 0)
		rc = choose_worst(contrast, &pairs, op, err);
	rk_pairs_free(&pairs);
	return rc;
}

int rk_contrast_results(struct rk_contrast *contrast, struct rk_op_lab *lab,
			struct rk_recorded_op op, const struct rk_op_run *expected,
			const struct rk_op_run *actual)
{
	return contrast_outputs(contrast, false, lab, op, expected, actual);
}

int rk_contrast_coarsely(struct rk_contrast *contrast, struct rk_op_lab *lab,
			 struct rk_recorded_op op, const struct rk_op_run *expected,
			 const struct rk_op_run *actual)
{
	return contrast_outputs(contrast, true, lab, op, expected, actual);
}

int rk_exact_value(double *value, bool *is_known, struct rk_op_lab *lab, struct rk_recorded_op op,
		   const struct rk_difference *difference)
{
	struct rk_op_run run;
	int rc = rk_run_in_double(&run, lab, op);
	const struct rk_op_output *output = rk_output_named(&run, difference->region.name);

	*is_known = rc == 0 && output && difference->region.count &&
		    rk_shapes_equal(&output->tensor.shape, &difference->region.shape);
	*value = *is_known ? rk_output_value(output, difference->worst.index) : 0;
	rk_op_run_free(&run);
	return rc;
}

/* Words */

struct rk_error rk_obstacle_of(const struct rk_op_run *run)
{
	struct rk_error words = run->text;

	if (run->state == RK_OP_RAISED)
		rk_error_set(&words, "this PyTorch or device refuses it: %s", run->text.message);
	return words;
}

struct rk_line rk_element_words(const struct rk_region *region, uint64_t index)
{
	struct rk_line words;

	if (region->count == 1)
		snprintf(words.text, sizeof words.text, "%.200s", region->name);
	else
		snprintf(words.text, sizeof words.text, "%.200s at %.200s", region->name,
			 rk_index_line(region, index).text);
	return words;
}
