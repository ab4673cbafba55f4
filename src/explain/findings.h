/* The checks and experiments on one kernel step. Each enters what it finds. */
#ifndef RK_EXPLAIN_FINDINGS_H
#define RK_EXPLAIN_FINDINGS_H

#include "explain/change.h"
#include "explain/freshness.h"

/* hazard_text.c */

/* "param1[256]", "byte 128 of shared memory" */
struct rk_line rk_address_line(const struct rk_exhibit *s, const struct rk_hazard *hazard);
/* "thread 3 of block (0,1,0)" */
struct rk_line rk_thread_line(const struct rk_exhibit *s, const struct rk_actor *actor);
/* "st.shared.f32, PTX line 88, tile.cu:17" */
struct rk_line rk_code_line(const struct rk_exhibit *s, const struct rk_actor *actor);
/* All of those: who does what there. */
struct rk_error rk_access_text(const struct rk_exhibit *s, const struct rk_hazard *hazard);
/* A sentence on the like hazards at other places, any of which an experiment may have shown. */
struct rk_error rk_others_text(const struct rk_exhibit *s, const struct rk_result *checked,
			       const struct rk_hazard *named);
/* The buffer that is nearest to a global address, or NULL; and how far that is. */
const struct rk_buffer *rk_nearest_buffer(uint64_t *distance, const struct rk_exhibit *s,
					  uint64_t address);

/* hazards.c */

/*
 * Takes a run with RK_CHECK_HAZARDS, and confirms its hazards by experiment. `gap` says why when
 * the run shows nothing, neither a finding nor that there is none.
 */
int rk_judge_hazards(struct rk_error *gap, struct rk_leaks *leaks, const struct rk_exhibit *s,
		     const struct rk_result *checked);

/* races.c */

int rk_judge_races(bool *found, const struct rk_exhibit *s, const struct rk_result *checked);

/* unwritten.c */

/* `read` is the first such hazard. What the step only passes on goes into `leaks`. */
int rk_judge_unwritten(struct rk_leaks *leaks, const struct rk_exhibit *s,
		       const struct rk_result *checked, const struct rk_hazard *read);

/* floats.c */

/* If the recorded step has made a NaN or an infinity, names the instruction. */
int rk_trace_non_finite(const struct rk_exhibit *s, const struct rk_spans *unwritten);

/* variations.c */

/* What cards may do in their own ways, and that changes its floats by more than rounding. */
int rk_try_variations(const struct rk_exhibit *s, const struct rk_result *checked);
/* The same for one region, where they change it about as much as was seen. */
int rk_match_spread(const struct rk_exhibit *s, size_t region, const struct rk_change *seen);

/* cards.c */

/* A launch that was refused in the recording. It says nothing unless a limit is the reason. */
int rk_explain_refusal(const struct rk_exhibit *s);
/* With a card, only whether the code loads there. */
void rk_check_image(const struct rk_exhibit *s, const struct rk_device_info *card);
/* Their limits, and the other code that they would run. */
int rk_try_other_cards(const struct rk_exhibit *s);
/* `checked` is a run with RK_CHECK_HAZARDS on the calm device. */
int rk_try_other_sm_count(const struct rk_exhibit *s, const struct rk_result *checked,
			  unsigned sms);

#endif
