/* Whether the release of PyTorch is the cause. Only one is at hand, so this goes by exclusion. */
#include "explain/op_dispute.h"

#include "trace/tensor.h"

#define OTHER_DRAWS_SHARE 0.1

static const char *version_of(const struct rk_op_dispute *d, enum rk_side_name side)
{
	const char *version = rk_trace_fact(d->ops[side].trace, "library PyTorch");

	return version ? version : "";
}

static bool differ_in_version(const struct rk_op_dispute *d)
{
	return version_of(d, RK_REF)[0] && version_of(d, RK_RUN)[0] &&
	       !rk_streq(version_of(d, RK_REF), version_of(d, RK_RUN));
}

static bool is_on_kind_of(struct rk_recorded_op op, const struct rk_device_info *other)
{
	const struct rk_device_info *own;

	return rk_trace_device(&own, op.trace, op.event->device, NULL) == 0 &&
	       rk_draw_alike(own, other);
}

static bool are_on_one_kind(const struct rk_op_dispute *d)
{
	struct rk_recorded_op ref = d->ops[RK_REF];
	const struct rk_device_info *device;

	return rk_trace_device(&device, ref.trace, ref.event->device, NULL) == 0 &&
	       is_on_kind_of(d->ops[RK_RUN], device);
}

/* The Python at hand is given this side's settings, and should still side with the other. */
static int try_as(struct rk_op_dispute *d, enum rk_side_name side)
{
	struct rk_setup setup = rk_setup_of(d->lab, d->ops[side]);
	const struct rk_python *python = rk_python_for(d->lab, setup);
	bool lacks_capability = !rk_ran_on_gpu(d->ops[side]) &&
				setup.values[RK_SWITCH_CAPABILITY] !=
					rk_recorded_value(d->ops[side], RK_SWITCH_CAPABILITY);
	struct rk_likeness likeness;
	int rc = rk_try_setup(&likeness, d, setup);

	if (rc < 0 || !rk_is_only_like(likeness, !side) ||
	    rk_streq(python->version.text, version_of(d, side)))
		return rc;
	if (!are_on_one_kind(d) && !is_on_kind_of(d->ops[side], &python->device)) {
		rk_note_attempt(
			d->lab->q,
			"(untried: the device of %s, which may count as much as its version)",
			rk_side_words(side));
		return 0;
	}
	rk_settle(d, "library-version",
		  "the reference ran PyTorch %s and the other run %s. In %s, with the settings of "
		  "%s%s, %s",
		  version_of(d, RK_REF), version_of(d, RK_RUN), python->version.text,
		  rk_side_words(side),
		  lacks_capability ? " but for its CPU capability, which this processor lacks" : "",
		  rk_match_words(d, !side).message);
	return 0;
}

int rk_try_versions(struct rk_op_dispute *d)
{
	const char *here = rk_python_for(d->lab, rk_setup_of(d->lab, d->ops[RK_REF]))->version.text;
	int rc = 0;

	RK_EACH_SIDE(side)
		if (rc == 0 && !d->is_named && differ_in_version(d))
			rc = try_as(d, side);
	RK_EACH_SIDE(side)
		if (!d->is_named && here[0] && version_of(d, side)[0] &&
		    !rk_streq(here, version_of(d, side)))
			rk_note_attempt(d->lab->q,
					"in PyTorch %s, and not in %s; --python names another",
					here, version_of(d, side));
	return rc;
}

/* Summaries are enough to tell other draws from draws that are rounded in another way. */
static int have_other_draws(bool *answer, const struct rk_op_dispute *d)
{
	struct rk_summary summaries[RK_SIDES];
	struct rk_tally tally;

	*answer = false;
	RK_EACH_SIDE(side) {
		const struct rk_tensor *draws =
			rk_tensor_with(&d->ops[side].event->op.outputs, RK_TENSOR_DRAWN);
		int rc = draws ? rk_tensor_summary(&summaries[side], d->ops[side].trace, draws,
						   d->lab->q->err)
			       : 0;

		if (rc < 0 || !draws)
			return rc;
	}
	tally = rk_tally_of_summaries(&summaries[RK_REF], &summaries[RK_RUN]);
	*answer = rk_tally_share(&tally) > OTHER_DRAWS_SHARE;
	return 0;
}

int rk_read_versions(struct rk_op_dispute *d)
{
	bool has_other_draws = false;
	int rc = 0;

	if (!differ_in_version(d))
		return 0;
	if (rk_have_same_inputs(d->ops) && are_on_one_kind(d) &&
	    rk_have_same_generator(&d->ops[RK_REF].event->op, &d->ops[RK_RUN].event->op))
		rc = have_other_draws(&has_other_draws, d);
	if (has_other_draws)
		rk_settle(d, "library-version",
			  "by the traces alone: from the same state, on the same kind of device, "
			  "PyTorch %s draws other numbers than %s",
			  version_of(d, RK_RUN), version_of(d, RK_REF));
	else
		rk_note_attempt(d->lab->q,
				"(untried: the reference had PyTorch %s, and the other run %s)",
				version_of(d, RK_REF), version_of(d, RK_RUN));
	return rc;
}
