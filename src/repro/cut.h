/* The inside of the making of a reproducer. */
#ifndef RK_REPRO_CUT_H
#define RK_REPRO_CUT_H

#include "engine/worker.h"
#include "repro/contrast.h"
#include "repro/repro.h"
#include "trace/writer.h"

/* The lines of a step's buffers that are kept, on both sides alike. A zeroed one keeps none. */
struct rk_mask {
	struct rk_map chunks; /* to a bit for each line, by buffer and chunk */
	struct rk_arena arena;
};

/* How to cut the two traces. */
struct rk_cut {
	const struct rk_shrinking *shrinking;
	bool has_steps;
	uint64_t steps_before;
	uint64_t steps_after;
	const struct rk_mask *mask;	      /* NULL keeps all data, and there are no excerpts */
	struct rk_excerpt excerpts[RK_SIDES]; /* of the failing step, which is then the only one */
	struct rk_line description;
};

/* mask.c */

/* A lack of memory shows in the arena. */
void rk_mask_keep(struct rk_mask *mask, struct rk_view part);
bool rk_mask_touches(const struct rk_mask *mask, struct rk_view part);
/* Zeroes what is not kept. The bytes are that part of a buffer. */
void rk_mask_apply(const struct rk_mask *mask, struct rk_view part, uint8_t *bytes);
void rk_mask_free(struct rk_mask *mask);

/* cut.c */

/* RK_EUNSUPPORTED when they do not fit. `*is_whole` says that no step was left out. */
int rk_cut_traces(struct rk_set sides[RK_SIDES], bool *is_whole, const struct rk_cut *cut,
		  struct rk_error *err);

/* cut_context.c: all that a trace has besides its events. */

/* `steps` is the range as --steps takes it, or NULL for the trace's own. */
int rk_start_cut(struct rk_writer **writer, const struct rk_cut *cut, enum rk_side_name side,
		 const char *steps, struct rk_error *err);
int rk_cut_journal(struct rk_writer *writer, const struct rk_cut *cut, enum rk_side_name side,
		   struct rk_error *err);
int rk_cut_kernel(struct rk_writer *writer, const struct rk_cut *cut, struct rk_catalog *catalog,
		  uint64_t id, struct rk_error *err);

/* excerpt.c */

/* The failing step, while it is being cut down. */
struct rk_specimen {
	const struct rk_case *subject;
	struct rk_open_step steps[RK_SIDES]; /* their events have the excerpts */
	struct rk_mask mask;
	struct rk_error *err;
};

/* These fail with RK_EUNSUPPORTED where the step cannot be cut in that way. */

/* Close it even after an error. */
int rk_specimen_open(struct rk_specimen *specimen, const struct rk_case *subject,
		     struct rk_error *err);
void rk_specimen_close(struct rk_specimen *specimen);
/* Starts a new mask, and a focus on at most so many of the elements that show the failure. */
int rk_choose_focus(struct rk_specimen *specimen, uint64_t elements);
/* Keeps the blocks that write to the focus on the CPU device, and the lines that they reach. */
int rk_follow_blocks(struct rk_specimen *specimen);

/* probe.c */

/* Keeps all blocks, and the chunks without which the failing device gives other results. */
int rk_probe_chunks(struct rk_specimen *specimen, uint64_t room);

#endif
