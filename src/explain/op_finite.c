#include "explain/op_finite.h"

#include "explain/op_results.h"
#include "trace/tensor.h"

#include <jansson.h>

/* Programs write this, or the lowest number of a type, where they mean minus infinity. */
#define MASK_VALUE (-1e9)
/* A result this near to the largest number may well pass it on the way. */
#define NEAR_RATIO 4
#define LOSS_SCALER_CHECK "aten::_amp_foreach_non_finite_check_and_unscale_"

/* What the op was given. */
struct operands {
	bool are_finite;
	bool have_mask;
	double reach; /* no sum of them, or of products of two, is larger */
};

struct search {
	struct rk_op_lab *lab;
	struct rk_recorded_op op;
	struct operands operands;
	struct rk_op_run recorded;
	struct rk_op_run exact;
	struct rk_op_run again;
};

/* Reading the trace */

/* A call has a number that is not finite as {"float": "inf"}. */
static void take_arguments(struct operands *operands, json_t *value)
{
	const char *key;
	json_t *item;
	size_t index;

	operands->are_finite &= !json_is_string(json_object_get(value, "float"));
	operands->have_mask |= json_number_value(value) <= MASK_VALUE;
	json_array_foreach(value, index, item)
		take_arguments(operands, item);
	json_object_foreach(value, key, item)
		take_arguments(operands, item);
}

static void take_elements(struct operands *operands, const struct rk_op_output *input)
{
	double mask = fmax(MASK_VALUE, -rk_dtype_largest(input->tensor.dtype));
	uint64_t count = rk_shape_count(&input->tensor.shape);

	for (uint64_t i = 0; i < count; i++) {
		double value = rk_output_value(input, i);

		operands->are_finite &= isfinite(value) != 0;
		operands->have_mask |= value <= mask;
		operands->reach += fmax(fabs(value), value * value);
	}
}

static int read_operands(struct operands *operands, struct rk_recorded_op op, struct rk_error *err)
{
	json_t *call = json_loads(op.event->op.call ? op.event->op.call : "", 0, NULL);
	struct rk_op_output input = {0};
	int rc = 0;

	*operands = (struct operands){.are_finite = true};
	take_arguments(operands, call);
	json_decref(call);
	RK_EACH(tensor, &op.event->op.inputs.list) {
		if (rc < 0 || !operands->are_finite || !rk_has_contents(tensor) ||
		    !rk_dtype_is_float(tensor->dtype))
			continue;
		input.tensor = *tensor;
		if ((rc = rk_tensor_load(&input.elements, op.trace, tensor, err)) == 0)
			take_elements(operands, &input);
	}
	rk_buf_free(&input.elements);
	return rc;
}

static uint64_t count_not_finite(const struct rk_op_output *output)
{
	uint64_t size = rk_shape_count(&output->tensor.shape);
	uint64_t count = 0;

	if (!rk_dtype_is_float(output->tensor.dtype))
		return 0;
	for (uint64_t i = 0; i < size; i++)
		count += !isfinite(rk_output_value(output, i));
	return count;
}

static bool is_all_finite(const struct rk_op_run *run)
{
	RK_EACH(output, &run->outputs)
		if (count_not_finite(output))
			return false;
	return true;
}

/* Looks as far as the end of the op's iteration. */
static int look_for_scaler(struct rk_scaler_search *look, struct rk_recorded_op op,
			   struct rk_error *err)
{
	*look = (struct rk_scaler_search){op.trace, op.event->id, op.event->id + 1};
	for (; look->end < rk_trace_summary(op.trace)->events; look->end++) {
		struct rk_event event;
		int rc = rk_trace_event(&event, op.trace, look->end, err);
		bool is_op;
		bool is_beyond;

		if (rc < 0)
			return rc;
		is_op = event.kind == RK_EVENT_OP;
		is_beyond = is_op && event.op.place.iteration != op.event->op.place.iteration;
		look->found = is_op && rk_streq(event.name, LOSS_SCALER_CHECK);
		rk_event_free(&event);
		if (look->found || is_beyond)
			break;
	}
	return 0;
}

/* A GradScaler lets gradients overflow on purpose, and then skips the step. */
static int excuse_scaled_gradient(struct rk_blowup *found, struct rk_op_lab *lab,
				  struct rk_recorded_op op)
{
	struct rk_scaler_search *look = &lab->scaler;
	int rc = 0;

	if (!found->cause || !rk_streq(found->cause, "overflow") ||
	    op.event->op.place.phase != RK_PHASE_BACKWARD)
		return 0;
	if (look->trace != op.trace || op.event->id < look->first || op.event->id >= look->end)
		rc = look_for_scaler(look, op, lab->q->err);
	if (look->found)
		found->cause = NULL;
	return rc;
}

/* Judging an element */

static const struct rk_op_output *counterpart(const struct rk_op_run *run,
					      const struct rk_op_output *output)
{
	const struct rk_op_output *namesake = rk_output_named(run, output->tensor.name);

	return namesake && rk_shapes_equal(&namesake->tensor.shape, &output->tensor.shape)
		       ? namesake
		       : NULL;
}

/* For a value that is finite in float64 only. A faulty device may give such a one too. */
static bool has_overflowed(const struct search *s, const struct rk_op_output *output,
			   uint64_t index, double exact)
{
	const struct rk_op_output *again = counterpart(&s->again, output);
	double largest = rk_dtype_largest(output->tensor.dtype);
	double value = rk_output_value(output, index);

	if (value == -INFINITY && s->operands.have_mask)
		return false;
	if (fabs(exact) > largest)
		return true;
	if (again && !isfinite(rk_output_value(again, index)) && s->again.overflowed)
		return true;
	return isinf(value) && fmax(NEAR_RATIO * fabs(exact), s->operands.reach) > largest;
}

static void describe(struct rk_blowup *found, const struct rk_op_output *output, uint64_t index,
		     double exact)
{
	struct rk_region region = rk_region_of(&output->tensor, 0);
	double value = rk_output_value(output, index);
	double largest = rk_dtype_largest(region.dtype);
	uint64_t count = count_not_finite(output);
	struct rk_error extent = {""};
	struct rk_error reason = {"In float64 it is NaN too"};

	if (count > 1)
		rk_error_set(&extent, ", and %s of %s values are not finite",
			     rk_count_label(count).text, rk_count_label(region.count).text);
	if (!isnan(exact))
		rk_error_set(&reason, "In float64 it is %.9g, %s %g, the largest %s", exact,
			     fabs(exact) > largest ? "which is beyond"
						   : "so a value on the way has passed",
			     largest, rk_dtype_name(region.dtype));
	found->cause = isnan(exact) ? "nan" : "overflow";
	rk_error_set(&found->evidence,
		     "its inputs are finite, so this op is the first to make %s: %s is %g%s. %s",
		     isnan(value) ? "this NaN" : "this infinity",
		     rk_element_words(&region, index).text, isnan(value) ? NAN : value,
		     extent.message, reason.message);
}

/* What is infinite in float64 too, as log(0) is, counts as the right answer. */
static void search_output(struct rk_blowup *found, const struct search *s,
			  const struct rk_op_output *output)
{
	const struct rk_op_output *in_double = counterpart(&s->exact, output);
	uint64_t count = in_double ? rk_shape_count(&output->tensor.shape) : 0;

	for (uint64_t i = 0; i < count && !found->cause; i++) {
		double value = rk_output_value(output, i);
		double exact = rk_output_value(in_double, i);

		if (isfinite(value) || isinf(exact))
			continue;
		if (isnan(exact) ? isnan(value) : has_overflowed(s, output, i, exact))
			describe(found, output, i, exact);
	}
}

static int search(struct rk_blowup *found, struct search *s)
{
	struct rk_setup alone = rk_setup_with(rk_setup_of(s->lab, s->op), RK_SWITCH_THREADS, 1);
	struct rk_op_rules rules = {s->lab->q->options->rules, s->op.event};
	struct rk_error *err = s->lab->q->err;
	int rc;

	if ((rc = rk_load_result(&s->recorded, s->op, err)) < 0 || is_all_finite(&s->recorded))
		return rc;
	if ((rc = read_operands(&s->operands, s->op, err)) < 0 || !s->operands.are_finite)
		return rc;
	if ((rc = rk_run_in_double(&s->exact, s->lab, s->op)) < 0 || s->exact.state != RK_OP_RAN) {
		found->obstacle = s->exact.text;
		return rc;
	}
	if ((rc = rk_run_with(&s->again, s->lab, s->op, alone)) < 0)
		return rc;
	RK_EACH(output, &s->recorded.outputs)
		if (!rk_is_output_ignored(&rules, &output->tensor))
			search_output(found, s, output);
	return excuse_scaled_gradient(found, s->lab, s->op);
}

int rk_find_blowup(struct rk_blowup *found, struct rk_op_lab *lab, struct rk_recorded_op op)
{
	struct search s = {lab, op};
	int rc;

	*found = (struct rk_blowup){0};
	rc = search(found, &s);
	rk_op_run_free(&s.recorded);
	rk_op_run_free(&s.exact);
	rk_op_run_free(&s.again);
	return rc;
}
