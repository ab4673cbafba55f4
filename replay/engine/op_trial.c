#include "engine/op_trial.h"

#include "trace/tensor.h"
#include "trace/writer.h"

/* Steps of other threads may come between an op and the first step within it. */
#define MAX_LOOKAHEAD 4096

struct attempt {
	struct rk_python *python;
	struct rk_recorded_op op;
	const struct rk_op_rules *rules;
	struct rk_error *err;
};

bool rk_is_runnable(const struct rk_event *op)
{
	return op->op.kind == RK_OP_OPERATOR || op->op.kind == RK_OP_EXTENSION;
}

/* An extension may do work of its own beside the operators that it calls, but not beside kernels.
 */
bool rk_is_made_of_steps(struct rk_recorded_op op)
{
	uint64_t end = RK_MIN(op.event->id + MAX_LOOKAHEAD, rk_trace_summary(op.trace)->events);
	bool is_within = true;
	bool found = false;

	for (uint64_t id = op.event->id + 1; is_within && !found && id < end; id++) {
		struct rk_event event;

		if (rk_trace_event(&event, op.trace, id, NULL) < 0)
			break;
		if (event.thread == op.event->thread) {
			is_within = event.parent > op.event->id;
			found = is_within && (event.kind == RK_EVENT_KERNEL ||
					      (event.kind == RK_EVENT_OP && !op.event->op.kind));
		}
		rk_event_free(&event);
	}
	return found;
}

bool rk_is_abroad(const struct rk_python *python, struct rk_recorded_op op)
{
	const char *recorded = rk_trace_fact(op.trace, "library PyTorch");
	const struct rk_device_info *device;

	return !recorded || !rk_streq(recorded, python->version.text) ||
	       rk_trace_device(&device, op.trace, op.event->device, NULL) < 0 ||
	       (!rk_is_at_home(python, op) &&
		rk_is_processor(device) != rk_is_processor(&python->device));
}

/* This spares reading the recorded contents. */
static bool has_same_hash(const struct rk_tensor *recorded, const struct rk_op_output *output)
{
	struct rk_blob blob;

	return rk_are_packed_alike(recorded, &output->tensor) &&
	       rk_name_blob(&blob, output->elements.data, output->elements.size) &&
	       rk_hash_equal(blob.root, recorded->contents.root);
}

static int compare_output(struct rk_pairs *pairs, const struct attempt *a,
			  const struct rk_tensor *recorded, const struct rk_op_output *output)
{
	struct rk_pair *pair;
	int rc;

	if (rk_is_output_ignored(a->rules, recorded) || has_same_hash(recorded, output))
		return 0;
	if (!(pair = rk_add_pair(pairs, a->rules, recorded)))
		return rk_no_memory(a->err);
	if (!rk_fit_pair(pair, recorded, &output->tensor))
		return 0;
	if ((rc = rk_tensor_load(&pair->expected, a->op.trace, recorded, a->err)) < 0)
		return rc;
	rk_buf_add(&pair->actual, output->elements.data, output->elements.size);
	if (pair->actual.failed)
		return rk_no_memory(a->err);
	rk_rule_quickly(pair);
	return 0;
}

static bool has_results(const struct rk_op *op)
{
	RK_EACH(output, &op->outputs.list)
		if (rk_has_contents(output))
			return true;
	return false;
}

static int try_variant(struct rk_op_trial *trial, const struct attempt *a, enum rk_variant variant)
{
	const struct rk_op *op = &a->op.event->op;
	int rc;

	*trial = (struct rk_op_trial){0};
	rc = rk_python_run(&trial->run, a->python, a->op, (struct rk_way){variant}, a->err);
	if (rc < 0 || trial->run.state != RK_OP_RAN)
		return rc;
	if (!trial->run.outputs.count && has_results(op)) {
		trial->run.state = RK_OP_IMPOSSIBLE;
		rk_error_set(&trial->run.text, "here it gives none of the recorded outputs");
	}
	RK_EACH(output, &trial->run.outputs) {
		const struct rk_tensor *recorded =
			rk_tensor_named(&op->outputs, output->tensor.name);

		if (rc == 0 && recorded && rk_has_contents(recorded))
			rc = compare_output(&trial->pairs, a, recorded, output);
	}
	RK_EACH(recorded, &op->outputs.list)
		if (!rk_output_named(&trial->run, recorded->name) &&
		    !rk_note_absence(&trial->pairs, a->rules, recorded))
			rc = rk_no_memory(a->err);
	if (rc < 0 || rk_worst_ruling(&trial->pairs) != RK_WRONG)
		return rc;
	return rk_hear_op_referee(&trial->pairs, a->python, a->op, op->may_use_tf32, a->err);
}

static bool has_passed(const struct rk_op_trial *trial)
{
	return trial->run.state == RK_OP_RAN && rk_worst_ruling(&trial->pairs) != RK_WRONG;
}

static bool has_strided_input(const struct rk_op *op)
{
	RK_EACH(input, &op->inputs.list)
		if (!rk_is_row_major(input))
			return true;
	return false;
}

/* A kernel may rely on strides that its own release always gives it, and another one does not. */
int rk_try_op(struct rk_op_trial *trial, struct rk_python *python, struct rk_recorded_op op,
	      const struct rk_op_rules *rules, struct rk_error *err)
{
	struct attempt a = {python, op, rules, err};
	struct rk_op_trial retry;
	int rc = try_variant(trial, &a, RK_AS_RECORDED);

	if (rc < 0 || has_passed(trial) || trial->run.state == RK_OP_IMPOSSIBLE ||
	    op.event->ending.run_error || !has_strided_input(&op.event->op))
		return rc;
	rc = try_variant(&retry, &a, RK_CONTIGUOUS);
	trial->needs_contiguous = rc == 0 && has_passed(&retry);
	if (trial->needs_contiguous && rk_is_abroad(python, op)) {
		rk_op_trial_free(trial);
		*trial = retry;
		trial->needs_contiguous = true;
	} else {
		rk_op_trial_free(&retry);
	}
	return rc;
}

void rk_op_trial_free(struct rk_op_trial *trial)
{
	rk_op_run_free(&trial->run);
	rk_pairs_free(&trial->pairs);
}
