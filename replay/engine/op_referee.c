/* Runs an op in float64, with and without jitter, to learn how precise its results can be. */
#include "engine/op_trial.h"

#include "trace/tensor.h"

/* Two runs are mostly enough. They may underrate an element's changes, so a failure gets more. */
#define FIRST_RUNS 2
#define MOST_RUNS 8

struct account {
	double *values;
	double *changes;
};

struct hearing {
	struct rk_pairs *pairs;
	struct rk_python *python;
	struct rk_recorded_op op;
	bool may_use_tf32;
	double jitter;
	struct account *accounts; /* one for each pair. Those of other pairs are empty */
	struct rk_error *err;
};

static bool has_issues(const struct hearing *h)
{
	RK_EACH(pair, &h->pairs->list)
		if (rk_may_appeal(pair))
			return true;
	return false;
}

static bool take_output(struct account *account, const struct rk_pair *pair,
			const struct rk_op_output *output)
{
	bool is_first = !account->values;

	if (is_first && (!(account->values = calloc(pair->region.count, sizeof(double))) ||
			 !(account->changes = calloc(pair->region.count, sizeof(double)))))
		return false;
	for (uint64_t i = 0; i < pair->region.count; i++) {
		double value = ((const double *)output->elements.data)[i];

		value = pair->lacks_signs ? fabs(value) : value;
		if (is_first)
			account->values[i] = value;
		else
			account->changes[i] +=
				(value - account->values[i]) * (value - account->values[i]);
	}
	return true;
}

static int take_run(struct hearing *h, const struct rk_op_run *run)
{
	for (size_t i = 0; i < h->pairs->list.count; i++) {
		const struct rk_pair *pair = &h->pairs->list.items[i];
		const struct rk_op_output *output = rk_output_named(run, pair->region.name);

		if (!rk_may_appeal(pair))
			continue;
		if (!output || output->tensor.dtype != RK_F64 ||
		    !rk_shapes_equal(&output->tensor.shape, &pair->region.shape))
			rk_error_set(&h->pairs->no_referee, "it gave no %s of that shape",
				     pair->region.name);
		else if (!take_output(&h->accounts[i], pair, output))
			return rk_no_memory(h->err);
	}
	return 0;
}

static int run_once(struct hearing *h, unsigned number)
{
	struct rk_op_run run;
	int rc = rk_python_run(&run, h->python, h->op,
			       (struct rk_way){RK_IN_DOUBLE, number, h->jitter}, h->err);

	if (rc == 0 && run.state != RK_OP_RAN)
		rk_error_set(&h->pairs->no_referee, "%s", run.text.message);
	else if (rc == 0)
		rc = take_run(h, &run);
	rk_op_run_free(&run);
	return rc;
}

/* A lesser ruling may still improve with more runs, so only the last round gives it. */
static void rule(struct hearing *h, unsigned runs, bool is_last)
{
	for (size_t i = 0; i < h->pairs->list.count; i++) {
		struct rk_pair *pair = &h->pairs->list.items[i];
		struct rk_truth truth = {h->accounts[i].values, h->accounts[i].changes, runs,
					 h->jitter};

		if (!rk_may_appeal(pair))
			continue;
		rk_rule_with_referee(pair, &truth, h->may_use_tf32);
		if (!is_last && pair->ruling == RK_IMPRECISE)
			pair->ruling = RK_WRONG;
	}
}

/*
 * The jitter is as large as the error that is allowed. A smaller one would have to be scaled up,
 * and so would the jump of an op such as floor.
 */
static int hear(struct hearing *h)
{
	int rc = 0;

	h->jitter = rk_quick_share(RK_F32);
	RK_EACH(pair, &h->pairs->list)
		if (rk_may_appeal(pair))
			h->jitter = fmax(h->jitter, rk_quick_share(pair->region.dtype));
	for (unsigned number = 0; number <= MOST_RUNS && has_issues(h); number++) {
		if ((rc = run_once(h, number)) < 0 || h->pairs->no_referee.message[0])
			break;
		if (number == FIRST_RUNS || number == MOST_RUNS)
			rule(h, number, number == MOST_RUNS);
	}
	return rc;
}

int rk_hear_op_referee(struct rk_pairs *pairs, struct rk_python *python, struct rk_recorded_op op,
		       bool may_use_tf32, struct rk_error *err)
{
	struct hearing h = {pairs, python, op, may_use_tf32, .err = err};
	int rc = 0;

	if (!(h.accounts = calloc(pairs->list.count + 1, sizeof *h.accounts)))
		return rk_no_memory(err);
	RK_EACH(pair, &pairs->list) {
		if (rc == 0 && pair->ruling == RK_WRONG && rk_is_runnable(op.event))
			rc = rk_load_pair(pair, err);
		if (rc == 0 && pair->ruling == RK_WRONG)
			rc = rk_rule_on_ties(pair, op.trace, op.event, err);
	}
	if (!rk_is_runnable(op.event))
		rk_error_set(&pairs->no_referee, "only the program itself can run it");
	else if (rc == 0)
		rc = hear(&h);
	for (size_t i = 0; i < pairs->list.count; i++) {
		if (pairs->no_referee.message[0] && rk_may_appeal(&pairs->list.items[i]))
			rk_rule_blindly(&pairs->list.items[i], 0, may_use_tf32);
		free(h.accounts[i].values);
		free(h.accounts[i].changes);
	}
	free(h.accounts);
	return rc;
}
