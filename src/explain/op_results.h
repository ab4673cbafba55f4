/* Holds two results of an op against each other, whether they were recorded or made here. */
#ifndef RK_EXPLAIN_OP_RESULTS_H
#define RK_EXPLAIN_OP_RESULTS_H

#include "compare/pairs.h"
#include "explain/op_lab.h"

/* An output in which two results differ by more than harmless rounding. A zeroed one is none. */
struct rk_contrast {
	const char *output; /* belongs to the op */
	enum rk_ruling ruling;
	struct rk_difference difference;
	double distance; /* between the two, as a norm */
};

/* Gives the op's recorded outputs the form of a run. Free that even after an error. */
int rk_load_result(struct rk_op_run *run, struct rk_recorded_op op, struct rk_error *err);
double rk_output_value(const struct rk_op_output *output, uint64_t index);

/* Both results come from the inputs of `op`, which the referee may run again. */
int rk_contrast_results(struct rk_contrast *contrast, struct rk_op_lab *lab,
			struct rk_recorded_op op, const struct rk_op_run *expected,
			const struct rk_op_run *actual);
/* The same, but it overlooks what is beyond the automatic tolerance only in the last digits. */
int rk_contrast_coarsely(struct rk_contrast *contrast, struct rk_op_lab *lab,
			 struct rk_recorded_op op, const struct rk_op_run *expected,
			 const struct rk_op_run *actual);
/* Whether both have this output of `op`, and it passes the quick rule or the user's tolerance. */
int rk_match_output(bool *matches, struct rk_op_lab *lab, struct rk_recorded_op op,
		    const char *output, const struct rk_op_run *expected,
		    const struct rk_op_run *actual);
/* What the op gives in float64 for the worst element of a difference, if it can run so. */
int rk_exact_value(double *value, bool *is_known, struct rk_op_lab *lab, struct rk_recorded_op op,
		   const struct rk_difference *difference);

/* Why a run has no result. */
struct rk_error rk_obstacle_of(const struct rk_op_run *run);
/* "out[0] at [2,17]", or only the name where it has one element. */
struct rk_line rk_element_words(const struct rk_region *region, uint64_t index);

#endif
