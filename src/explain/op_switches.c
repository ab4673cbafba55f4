/* Flips one switch at a time, to see which turns one side's result into the other's. */
#include "explain/op_dispute.h"

#define MOST_VALUES 3
/* TF32's error and that of its imitation are alike when they are within this ratio. */
#define LIKE_ERRORS 4

struct values {
	unsigned items[MOST_VALUES];
	size_t count;
};

static bool is_recorded_apart(const struct rk_op_dispute *d, enum rk_switch which)
{
	unsigned ref = rk_recorded_value(d->ops[RK_REF], which);
	unsigned run = rk_recorded_value(d->ops[RK_RUN], which);

	/* Where both allow TF32, only one card may have it. */
	if (which == RK_SWITCH_TF32)
		return ref || run;
	return ref != run && !rk_ran_on_gpu(d->ops[RK_REF]) && !rk_ran_on_gpu(d->ops[RK_RUN]);
}

static void add_value(struct values *values, enum rk_switch which, unsigned value)
{
	RK_EACH(known, values)
		if (*known == value)
			return;
	if (which != RK_SWITCH_CAPABILITY || value <= rk_widest_capability())
		values->items[values->count++] = value;
}

/* The recorded ones come first, so that the evidence names those if it can. */
static struct values values_to_try(const struct rk_op_dispute *d, enum rk_switch which)
{
	struct values values = {0};

	RK_EACH_SIDE(side)
		add_value(&values, which, rk_recorded_value(d->ops[side], which));
	add_value(&values, which, 1);
	if (which != RK_SWITCH_THREADS)
		add_value(&values, which, 0);
	if (which == RK_SWITCH_CAPABILITY)
		add_value(&values, which, RK_AVX512);
	return values;
}

static void note_attempt(const struct rk_op_dispute *d, struct rk_setup setup, enum rk_switch which,
			 struct rk_likeness likeness)
{
	const char *outcome = "gives neither result";

	if (!likeness.has_run)
		outcome = "does not run";
	else if (likeness.matches[RK_REF] && likeness.matches[RK_RUN])
		outcome = "fits both results";
	else if (likeness.matches[RK_REF])
		outcome = "gives the reference's result";
	else if (likeness.matches[RK_RUN])
		outcome = "gives the other run's result";
	rk_note_attempt(d->lab->q, "with %s, which %s", rk_setup_words(d->lab, setup, which).text,
			outcome);
}

/* All else stays as in `start`. */
static int try_values(bool *explains, struct rk_op_dispute *d, struct rk_setup start,
		      enum rk_switch which)
{
	struct values values = values_to_try(d, which);
	struct rk_line words[RK_SIDES] = {0};

	RK_EACH(value, &values) {
		struct rk_setup setup = rk_setup_with(start, which, *value);
		struct rk_likeness likeness;
		int rc = rk_try_setup(&likeness, d, setup);

		if (rc < 0)
			return rc;
		RK_EACH_SIDE(side)
			if (rk_is_only_like(likeness, side) && !words[side].text[0])
				words[side] = rk_setup_words(d->lab, setup, which);
		if ((*explains = words[RK_REF].text[0] && words[RK_RUN].text[0])) {
			rk_settle(d, rk_cause_of(which), "with %s, %s; with %s, %s",
				  words[RK_RUN].text, rk_match_words(d, RK_RUN).message,
				  words[RK_REF].text, rk_match_words(d, RK_REF).message);
			break;
		}
		note_attempt(d, setup, which, likeness);
	}
	return 0;
}

static bool are_alike_but_for(struct rk_setup a, struct rk_setup b, enum rk_switch which)
{
	for (enum rk_switch other = 0; other < RK_SWITCHES; other++)
		if (other != which && a.values[other] != b.values[other])
			return false;
	return a.is_on_gpu == b.is_on_gpu;
}

static int try_switch(struct rk_op_dispute *d, enum rk_switch which)
{
	struct rk_setup starts[RK_SIDES];
	size_t count = 0;
	bool explains = false;
	int rc = 0;

	RK_EACH_SIDE(side)
		if (which == RK_SWITCH_TF32 || !rk_ran_on_gpu(d->ops[side]))
			starts[count++] = rk_setup_of(d->lab, d->ops[side]);
	if (count == RK_SIDES && are_alike_but_for(starts[0], starts[1], which))
		count = 1;
	for (size_t i = 0; rc == 0 && !explains && i < count; i++)
		rc = try_values(&explains, d, starts[i], which);
	return rc;
}

/* Where it takes several switches to get from one result to the other, each of them is named. */
static int try_together(struct rk_op_dispute *d)
{
	struct rk_setup setups[RK_SIDES];
	struct rk_likeness likeness;
	int rc;

	RK_EACH_SIDE(side) {
		setups[side] = rk_setup_of(d->lab, d->ops[side]);
		if ((rc = rk_try_setup(&likeness, d, setups[side])) < 0 ||
		    !rk_is_only_like(likeness, side))
			return rc;
	}
	for (enum rk_switch which = 0; which < RK_SWITCHES; which++) {
		struct rk_setup back =
			rk_setup_with(setups[RK_RUN], which, setups[RK_REF].values[which]);

		if (!is_recorded_apart(d, which))
			continue;
		if ((rc = rk_try_setup(&likeness, d, back)) < 0)
			return rc;
		if (likeness.has_run && !likeness.matches[RK_RUN])
			rk_settle(d, rk_cause_of(which),
				  "with each run's settings it gives that run's result; with %s in "
				  "place of %s, it no longer gives the other run's",
				  rk_setup_words(d->lab, back, which).text,
				  rk_setup_words(d->lab, setups[RK_RUN], which).text);
	}
	return 0;
}

/* How far TF32 moves this side's result here, and how far the recorded one lies off. */
static int measure_tf32(struct rk_contrast *moved, struct rk_contrast *seen,
			struct rk_op_dispute *d, enum rk_side_name side, struct rk_setup with_tf32)
{
	struct rk_recorded_op op = d->ops[side];
	struct rk_op_run plain;
	struct rk_op_run rounded = {0};
	int rc = rk_run_with(&plain, d->lab, op, rk_setup_of(d->lab, op));

	if (rc == 0)
		rc = rk_run_with(&rounded, d->lab, op, with_tf32);
	if (rc == 0)
		rc = rk_contrast_results(moved, d->lab, op, &plain, &rounded);
	if (rc == 0)
		rc = rk_contrast_results(seen, d->lab, op, &plain, &d->results[side]);
	rk_op_run_free(&plain);
	rk_op_run_free(&rounded);
	return rc;
}

/* A card may cut the bits off in another way, or transform the factors first. */
static int try_tf32_by_size(struct rk_op_dispute *d, enum rk_side_name side)
{
	struct rk_setup with_tf32 =
		rk_setup_with(rk_setup_of(d->lab, d->ops[side]), RK_SWITCH_TF32, true);
	struct rk_contrast moved = {0};
	struct rk_contrast seen = {0};
	int rc = measure_tf32(&moved, &seen, d, side, with_tf32);

	if (rc < 0 || seen.ruling != RK_BY_TF32)
		return rc;
	/* A fault in a few elements may have the same norm, but TF32 touches about as many. */
	if (moved.output == seen.output && seen.distance <= LIKE_ERRORS * moved.distance &&
	    LIKE_ERRORS * seen.difference.mismatches >= moved.difference.mismatches)
		rk_settle(d, "tf32",
			  "%s allowed TF32, and its %s lies %.3g from the result without. With %s, "
			  "the result moves by %.3g, though not to the same values",
			  rk_side_words(side), seen.output, seen.distance,
			  rk_setup_words(d->lab, with_tf32, RK_SWITCH_TF32).text, moved.distance);
	return 0;
}

int rk_try_recorded_switches(struct rk_op_dispute *d)
{
	int rc = 0;

	for (enum rk_switch which = 0; which < RK_SWITCHES; which++)
		if (rc == 0 && is_recorded_apart(d, which))
			rc = try_switch(d, which);
	if (rc == 0 && !d->is_named)
		rc = try_together(d);
	RK_EACH_SIDE(side)
		if (rc == 0 && !d->is_named && d->contrast.output && rk_had_tf32(d->ops[side]))
			rc = try_tf32_by_size(d, side);
	return rc;
}

int rk_try_other_switches(struct rk_op_dispute *d)
{
	int rc = 0;

	for (enum rk_switch which = 0; which < RK_SWITCHES; which++)
		if (rc == 0 && which != RK_SWITCH_TF32 && !is_recorded_apart(d, which))
			rc = try_switch(d, which);
	RK_EACH_SIDE(side)
		if (!rk_ran_on_gpu(d->ops[side]) &&
		    rk_recorded_value(d->ops[side], RK_SWITCH_CAPABILITY) > rk_widest_capability())
			rk_note_attempt(
				d->lab->q,
				"(untried: the CPU capability of %s, which this processor lacks)",
				rk_side_words(side));
	return rc;
}
