/* Compares two free runs of a program, and looks for where they part. doc/checking.md has the
 * rules. */
#ifndef RK_DIFF_DIFF_H
#define RK_DIFF_DIFF_H

#include "engine/replay.h"
#include "trace/writer.h"

struct rk_diff_options {
	/* Its target may rerun the reference's code. Its range and its path to save at are unused.
	 */
	struct rk_replay_options replay;
	bool has_target;
	bool insists_on_target; /* else it is used only if it is a card like the reference's */
	bool is_one_rank;	/* other launchers compare the other ranks */
};

/* Adds to a verdict that has been started. */
int rk_diff(struct rk_verdict *verdict, const struct rk_set *reference, const struct rk_set *run,
	    const struct rk_diff_options *options, struct rk_error *err);

/* How far the steps of one trace were from those of other runs. A zeroed one is empty. */
struct rk_variation {
	RK_VEC(struct rk_noise) events;
	uint64_t varied;     /* steps */
	uint64_t unpaired;   /* steps that some run lacked, or launched in another way */
	bool has_other_data; /* some run did not repeat the inputs, and was measured only up to
				there */
	uint64_t other_data; /* that step */
};

int rk_measure_variation(struct rk_variation *variation, struct rk_trace *reference,
			 struct rk_trace *run, struct rk_error *err);
void rk_write_variation(struct rk_writer *writer, const struct rk_variation *variation);
void rk_variation_free(struct rk_variation *variation);

#endif
