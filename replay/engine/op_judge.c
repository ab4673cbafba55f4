/* Replays one op, and enters what that showed in the verdict. */
#include "engine/judge.h"

#include "trace/tensor.h"

struct docket {
	struct rk_court *court;
	struct rk_recorded_op op;
	struct rk_op_trial *trial;
	struct rk_error *err;
};

static void remark(const struct docket *d, enum rk_remark_kind kind, const char *text)
{
	rk_remark(d->court->verdict, kind, d->op.event->step, d->op.event->name, "%s", text);
}

static void enter_gap(const struct docket *d)
{
	struct rk_op_run *run = &d->trial->run;

	if (run->state == RK_OP_RAISED)
		rk_error_set(&run->text, "this PyTorch or device refuses it: %s",
			     run->text.message);
	run->state = RK_OP_IMPOSSIBLE;
	if (!rk_is_made_of_steps(d->op)) {
		remark(d, RK_REMARK_GAP, run->text.message);
		return;
	}
	d->court->verdict->compared++;
	d->trial->run.state = RK_OP_RAN;
	remark(d, RK_REMARK_NOTE, "the steps within it were replayed in its place");
}

static void enter_divergence(const struct docket *d)
{
	const struct rk_event *event = d->op.event;
	const struct rk_op_trial *trial = d->trial;
	struct rk_divergence found = {event->step, event->name, RK_DIVERGENCE_FAULT,
				      .time = event->time};

	if (trial->run.state != RK_OP_RAN)
		found.error = trial->run.text;
	else if (event->ending.run_error)
		rk_error_set(&found.error, "it runs here, and failed in the recording with %s",
			     event->ending.note);
	else
		rk_describe_pairs(&found, &trial->pairs);
	if (trial->needs_contiguous && !found.cause) {
		rk_error_set(&found.evidence, "it agrees when its inputs are made contiguous");
	} else if (rk_is_drawn(&event->op, found.difference.region.name) && !found.cause &&
		   found.kind == RK_DIVERGENCE_VALUES && rk_is_at_home(d->court->python, d->op)) {
		rk_blame_draws(&found);
	}
	rk_verdict_diverge(d->court->verdict, &found);
	if (!found.is_explained)
		rk_map_put(&d->court->diverged_kernels, rk_hash_text(event->name), 1);
}

static void enter_pass(const struct docket *d)
{
	const struct rk_event *event = d->op.event;
	struct rk_verdict *verdict = d->court->verdict;

	rk_pass_pairs(verdict, event, &d->trial->pairs);
	if (d->trial->run.used_stand_in)
		remark(d, RK_REMARK_NOTE, "portable ops stood in for it");
	if (d->trial->needs_contiguous)
		rk_enter_unstable(verdict, event->step, event->name, "it is layout-dependent:",
				  "here it agrees only when its inputs are made contiguous");
	if (event->ending.run_error)
		rk_remark(verdict, RK_REMARK_NOTE, event->step, event->name,
			  "it fails here as it did in the recording: %s",
			  d->trial->run.text.message);
}

/* An exception is held against this machine only where the recording ran the same software. */
static void enter(const struct docket *d)
{
	enum rk_op_state state = d->trial->run.state;
	bool had_failed = d->op.event->ending.run_error;

	if (state == RK_OP_IMPOSSIBLE || (state == RK_OP_RAISED && !had_failed &&
					  (rk_is_abroad(d->court->python, d->op) ||
					   strstr(d->trial->run.text.message, "out of memory")))) {
		enter_gap(d);
		return;
	}
	d->court->verdict->compared++;
	if ((state != RK_OP_RAN) == had_failed && rk_worst_ruling(&d->trial->pairs) < RK_BY_TF32)
		enter_pass(d);
	else
		enter_divergence(d);
}

/* Draws are taken from the recording, unless this device must repeat them. */
static bool has_something_to_show(const struct docket *d)
{
	RK_EACH(output, &d->op.event->op.outputs.list)
		if (rk_has_contents(output) && !(output->traits & RK_TENSOR_RECALLED) &&
		    (!(output->traits & RK_TENSOR_DRAWN) || rk_is_at_home(d->court->python, d->op)))
			return true;
	return d->op.event->ending.run_error && rk_has_text(d->op.event->op.call);
}

static int run(const struct docket *d)
{
	const struct rk_event *event = d->op.event;
	struct rk_op_rules rules = {d->court->options->rules, event};
	int rc;

	if (!rk_is_runnable(event)) {
		d->trial->run.state = RK_OP_IMPOSSIBLE;
		rk_error_set(&d->trial->run.text,
			     "only the program itself can run %s; use 'rekern check'",
			     event->op.kind == RK_OP_COMPILED ? "a compiled graph"
							      : "an op of its own");
		return 0;
	}
	if ((rc = rk_python_start(d->court->python, d->err)) < 0 ||
	    (d->court->python->child.pid && !has_something_to_show(d)))
		return rc;
	if ((rc = rk_trace_noise(&rules.noise, d->op.trace, event->id, d->err)) == 0)
		rc = rk_try_op(d->trial, d->court->python, d->op, &rules, d->err);
	rk_vec_free(&rules.noise.list);
	return rc;
}

int rk_judge_op(struct rk_op_trial *trial, struct rk_court *court, const struct rk_event *event,
		struct rk_error *err)
{
	struct docket d = {court, {court->worker.catalog->trace, event}, trial, err};
	struct rk_counts before = rk_counts_of(court->verdict);
	double done = (double)event->id / (double)rk_trace_summary(d.op.trace)->events;
	int rc;

	*trial = (struct rk_op_trial){0};
	if (court->options->progress)
		court->options->progress(done, event->step, event->name, 0);
	if ((rc = run(&d)) < 0)
		return rc;
	enter(&d);
	rk_note_step(court->verdict, before, event->step, event->name,
		     rk_pairs_share(&trial->pairs));
	return 0;
}
