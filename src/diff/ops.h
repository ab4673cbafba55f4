/* The inside of a comparison of two runs' ops. doc/pytorch-judging.md has its rules. */
#ifndef RK_DIFF_OPS_H
#define RK_DIFF_OPS_H

#include "diff/walk.h"

/* Beyond this gain, drift is no excuse for what cannot be run again. */
#define RK_CLEAR_GAIN 1000

/* Why an input differs between the runs. Of several, the last is blamed. */
enum rk_source {
	RK_FROM_DRIFT, /* from a pair of steps that passed, or from other ranks */
	RK_FROM_NOWHERE,
	RK_FROM_GAP,
	RK_FROM_DETOUR,
	RK_FROM_HOST,
};

struct rk_other_input {
	enum rk_source source;
	struct rk_pair pair; /* without its elements */
	enum rk_lineage lineage;
	double entering;	    /* the drift that went into the detour */
	uint32_t detours[RK_SIDES]; /* as in a record */
};

struct rk_other_argument {
	struct rk_error text; /* "alpha is 0.2, and was 0.1"; empty when there is none */
	enum rk_lineage lineage;
};

/* An op of each run, or a note of each on what the host reads. */
struct rk_op_match {
	struct rk_walk *walk;
	struct rk_half halves[RK_SIDES];
	struct rk_op_rules rules;
	struct rk_pairs outputs;
	bool inputs_differ;
	double drift; /* the largest share by which one does */
	bool has_feedback;
	struct rk_other_input culprit; /* from drift when there is none */
	struct rk_other_argument argument;
	bool has_inexact_kernels; /* within it */
};

static inline struct rk_recorded_op rk_op_of(const struct rk_op_match *m, enum rk_side_name side)
{
	return (struct rk_recorded_op){rk_trace_of(m->walk, side), &m->halves[side].event};
}

static inline bool rk_is_summary_match(const struct rk_op_match *m)
{
	return m->halves[RK_REF].event.is_summary || m->halves[RK_RUN].event.is_summary;
}

/* op_data.c */

/* Gives a new pair its elements, or their estimate, and the quick ruling. */
int rk_fill_pair(struct rk_pair *pair, const struct rk_op_match *m,
		 const struct rk_tensor *const tensors[RK_SIDES]);
/* Sets `outputs`. */
int rk_pair_outputs(struct rk_op_match *m);

/* op_sources.c: who has written each tensor. */

/* Enters the notes that come before this half's event. */
int rk_read_notes(struct rk_walk *w, enum rk_side_name side, const struct rk_half *half);
void rk_mark_results(struct rk_walk *w, enum rk_side_name side, const struct rk_half *half,
		     enum rk_author author);
void rk_mark_span(struct rk_walk *w, enum rk_side_name side, const struct rk_half *half,
		  struct rk_range span, enum rk_author author);
/* Remembers how the outputs of a pair differ, which spares reading them again as inputs. */
void rk_remember_results(const struct rk_op_match *m);
/* Makes an op part of a detour, which carries on the drift of its inputs. */
void rk_extend_detour(struct rk_walk *w, enum rk_side_name side, const struct rk_half *half);
/* Sets all that the match says about its inputs, but `argument`. */
int rk_survey_op_inputs(struct rk_op_match *m);

/* op_arguments.c */

/* Sets `argument`, or adds to the drift. Call it for every pair, so that constants are known. */
void rk_compare_arguments(struct rk_op_match *m);

/* op_decide.c */

/* For a match whose outputs differ. `is_detour` is set when it turns out to be no real pair. */
int rk_decide_op(struct rk_op_match *m, bool *is_detour);

/* op_blame.c */

/* Enters a divergence or a doubt, for its culprit or else its argument. */
int rk_blame_op_inputs(struct rk_op_match *m);

#endif
