#include "explain/op_repeats.h"

#define REPEATS 8

/* Stops at the first repeat that differs from the first run. */
static int repeat(struct rk_contrast *contrast, bool *has_run, struct rk_op_lab *lab,
		  struct rk_recorded_op op, struct rk_setup setup)
{
	struct rk_op_run first;
	int rc = rk_run_with(&first, lab, op, setup);

	*contrast = (struct rk_contrast){0};
	*has_run = first.state == RK_OP_RAN;
	for (unsigned i = 1; rc == 0 && *has_run && !contrast->output && i < REPEATS; i++) {
		struct rk_op_run next;

		if ((rc = rk_run_with(&next, lab, op, setup)) == 0)
			rc = rk_contrast_results(contrast, lab, op, &first, &next);
		*has_run = next.state == RK_OP_RAN;
		rk_op_run_free(&next);
	}
	rk_op_run_free(&first);
	return rc;
}

int rk_try_repeats(bool *varies, struct rk_op_lab *lab, struct rk_recorded_op op,
		   const struct rk_event *step)
{
	struct rk_setup setup = rk_setup_of(lab, op);
	struct rk_contrast unordered;
	struct rk_contrast ordered;
	bool has_run;
	int rc = repeat(&unordered, &has_run, lab, op, setup);

	*varies = unordered.output;
	if (rc < 0 || !*varies)
		return rc;
	setup.is_deterministic = true;
	if ((rc = repeat(&ordered, &has_run, lab, op, setup)) < 0)
		return rc;
	if (!has_run || ordered.output)
		rk_note_attempt(lab->q, "repeats on the GPU, which differ with and without "
					"deterministic algorithms");
	else
		rk_name_cause(lab->q, "atomic-order", step->step, step->name,
			      "on the same inputs, two runs on the GPU differ in %s values of %s; "
			      "with deterministic algorithms, %d runs agree",
			      rk_count_label(unordered.difference.mismatches).text,
			      unordered.output, REPEATS);
	return 0;
}
