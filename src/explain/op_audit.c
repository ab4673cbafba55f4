/* What in one recorded op would vary or break elsewhere. */
#include "engine/op_trial.h"
#include "explain/op_finite.h"
#include "explain/op_repeats.h"
#include "trace/tensor.h"

/* Of the ops with one name, source line and shapes. */
#define MOST_TRIES 2
#define MANY_THREADS 8

struct audit {
	struct rk_op_lab *lab;
	struct rk_recorded_op op;
	struct rk_setup setup;
	struct rk_op_run usual; /* with that setup */
	struct rk_error *gap;
};

/* Choosing the ops */

static bool only_moves_data(const char *name)
{
	static const char *const movers[] = {
		"_local_scalar_dense",
		"_pin_memory",
		"_to_copy",
		"cat",
		"clone",
		"constant_pad_nd",
		"copy_",
		"embedding",
		"fill_",
		"flip",
		"full",
		"full_like",
		"gather",
		"index",
		"index_select",
		"masked_fill",
		"masked_fill_",
		"masked_select",
		"new_full",
		"new_ones",
		"new_zeros",
		"ones",
		"ones_like",
		"repeat",
		"roll",
		"scalar_tensor",
		"select_backward",
		"slice_backward",
		"stack",
		"tril",
		"triu",
		"where",
		"zero_",
		"zeros",
		"zeros_like",
	};

	if (!rk_starts_with(name, "aten::"))
		return false;
	for (size_t i = 0; i < RK_COUNT(movers); i++)
		if (rk_streq(name + strlen("aten::"), movers[i]))
			return true;
	return false;
}

static bool has_floats(const struct rk_tensors *tensors)
{
	RK_EACH(tensor, &tensors->list)
		if (rk_has_contents(tensor) && rk_dtype_is_float(tensor->dtype))
			return true;
	return false;
}

/* Random numbers are free to differ between machines. */
static bool may_round(const struct rk_event *event)
{
	return (has_floats(&event->op.inputs) || has_floats(&event->op.outputs)) &&
	       !only_moves_data(event->name) &&
	       !rk_tensor_with(&event->op.outputs, RK_TENSOR_DRAWN);
}

/* The processor's switches bear on a GPU's op only if the user asks about the processor. */
static bool applies(const struct audit *a, enum rk_switch which)
{
	if (which == RK_SWITCH_TF32)
		return a->op.event->op.may_use_tf32;
	return !rk_ran_on_gpu(a->op) || a->lab->q->options->target.spec.is_cpu;
}

static struct rk_hash key_of(const struct rk_event *event)
{
	const char *source = event->op.place.source;
	struct rk_hash key = {rk_hash_text(event->name).low,
			      rk_hash_text(source ? source : "").low};

	key.low += event->op.may_use_tf32;
	RK_EACH(input, &event->op.inputs.list) {
		key.low = rk_mix(key.low, input->dtype);
		for (uint32_t d = 0; d < input->shape.rank; d++)
			key.high = rk_mix(key.high, input->shape.sizes[d]);
	}
	return key;
}

/* Trying the switches */

static int ask_float64(struct rk_error *words, const struct audit *a,
		       const struct rk_contrast *contrast)
{
	double exact;
	bool is_known;
	int rc = rk_exact_value(&exact, &is_known, a->lab, a->op, &contrast->difference);

	if (is_known)
		rk_error_set(words, ". In float64 it is %.9g", exact);
	return rc;
}

static int name_switch(const struct audit *a, struct rk_setup changed, enum rk_switch which,
		       const struct rk_contrast *contrast)
{
	const struct rk_difference *d = &contrast->difference;
	struct rk_error extent = {""};
	struct rk_error truth = {""};
	int rc = ask_float64(&truth, a, contrast);

	if (d->mismatches > 1)
		rk_error_set(&extent, "; %s of %s values differ",
			     rk_count_label(d->mismatches).text,
			     rk_count_label(d->region.count).text);
	rk_name_cause(a->lab->q, rk_cause_of(which), a->op.event->step, a->op.event->name,
		      "%s is %s with %s, and %s with %s%s%s",
		      rk_element_words(&d->region, d->worst.index).text,
		      rk_dtype_label(d->region.dtype, d->worst.expected).text,
		      rk_setup_words(a->lab, a->setup, which).text,
		      rk_dtype_label(d->region.dtype, d->worst.actual).text,
		      rk_setup_words(a->lab, changed, which).text, extent.message, truth.message);
	return rc;
}

/* TF32 is always slight, but it is a choice, and a replay diverges by it. */
static int compare(struct rk_contrast *contrast, const struct audit *a, enum rk_switch which,
		   const struct rk_op_run *run)
{
	if (which == RK_SWITCH_TF32)
		return rk_contrast_results(contrast, a->lab, a->op, &a->usual, run);
	return rk_contrast_coarsely(contrast, a->lab, a->op, &a->usual, run);
}

/* An exception is no finding: some ops exist only with oneDNN. */
static int try_value(bool *is_named, struct audit *a, enum rk_switch which, unsigned value)
{
	struct rk_setup changed = rk_setup_with(a->setup, which, value);
	struct rk_contrast contrast = {0};
	struct rk_op_run run;
	int rc;

	if (*is_named || changed.values[which] != value || value == a->setup.values[which])
		return 0;
	if ((rc = rk_run_with(&run, a->lab, a->op, changed)) == 0 && run.state == RK_OP_RAN)
		rc = compare(&contrast, a, which, &run);
	else if (rc == 0 && run.state != RK_OP_RAISED)
		rk_error_set(a->gap, "with %s, %s", rk_setup_words(a->lab, changed, which).text,
			     run.text.message);
	rk_op_run_free(&run);
	*is_named = contrast.output;
	return rc == 0 && *is_named ? name_switch(a, changed, which, &contrast) : rc;
}

static int try_switch(struct audit *a, enum rk_switch which)
{
	static const struct {
		size_t count;
		unsigned values[3];
	} choices[RK_SWITCHES] = {
		[RK_SWITCH_THREADS] = {3, {1, 2, MANY_THREADS}},
		[RK_SWITCH_CAPABILITY] = {3, {RK_NO_VECTORS, RK_AVX2, RK_AVX512}},
		[RK_SWITCH_ONEDNN] = {2, {false, true}},
		[RK_SWITCH_TF32] = {1, {true}},
	};
	bool is_named = false;
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < choices[which].count; i++)
		rc = try_value(&is_named, a, which, choices[which].values[i]);
	return rc;
}

static int try_switches(struct audit *a)
{
	bool varies = false;
	int rc = rk_run_with(&a->usual, a->lab, a->op, a->setup);

	if (rc == 0 && a->usual.state != RK_OP_RAN) {
		*a->gap = rk_obstacle_of(&a->usual);
		return 0;
	}
	if (rc == 0 && a->setup.is_on_gpu)
		rc = rk_try_repeats(&varies, a->lab, a->op, a->op.event);
	for (enum rk_switch which = 0; which < RK_SWITCHES; which++)
		if (rc == 0 && !varies && applies(a, which))
			rc = try_switch(a, which);
	return rc;
}

static int vary(struct audit *a)
{
	struct rk_hash key = key_of(a->op.event);
	uint64_t tries = rk_map_get(&a->lab->tries, key);
	bool has_experiment = a->setup.is_on_gpu;
	int rc;

	for (enum rk_switch which = 0; which < RK_SWITCHES; which++)
		has_experiment |= applies(a, which);
	if (!has_experiment || !may_round(a->op.event) || tries >= MOST_TRIES)
		return 0;
	rc = try_switches(a);
	rk_op_run_free(&a->usual);
	if (rc == 0 && !a->gap->message[0] && !rk_map_put(&a->lab->tries, key, tries + 1))
		return rk_no_memory(a->lab->q->err);
	return rc;
}

static int check_finite(const struct audit *a)
{
	const struct rk_event *event = a->op.event;
	struct rk_blowup found;
	int rc = rk_find_blowup(&found, a->lab, a->op);

	if (found.cause)
		rk_name_cause(a->lab->q, found.cause, event->step, event->name, "%s",
			      found.evidence.message);
	else if (found.obstacle.message[0] && !a->gap->message[0])
		rk_error_set(a->gap,
			     "it makes an infinity or a NaN, and float64 cannot say why: %s",
			     found.obstacle.message);
	return rc;
}

int rk_audit_op(struct rk_error *gap, struct rk_op_lab *lab, struct rk_recorded_op op)
{
	struct audit a = {lab, op, rk_setup_of(lab, op), .gap = gap};
	int rc = 0;

	gap->message[0] = '\0';
	if (op.event->ending.run_error || !op.event->ending.finished)
		return 0;
	if (rk_is_runnable(op.event)) {
		if ((rc = vary(&a)) == 0)
			rc = check_finite(&a);
	} else if (rk_trace_fact(op.trace, "library PyTorch") && may_round(op.event)) {
		rk_error_set(gap, "only the program itself can run it");
	}
	if (gap->message[0] && rk_is_made_of_steps(op))
		gap->message[0] = '\0';
	return rc;
}
