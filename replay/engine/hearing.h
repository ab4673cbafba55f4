/* The judging of one step, as the files of the judge share it. */
#ifndef RK_ENGINE_HEARING_H
#define RK_ENGINE_HEARING_H

#include "engine/judge.h"

struct rk_hearing {
	struct rk_court *court;
	const struct rk_event *event;
	const struct rk_known_kernel *kernel;
	const struct rk_device_info *reference;
	struct rk_regions regions;
	struct rk_allowance *allowances; /* one for each region */
	enum rk_run_state last_rerun;
	struct rk_error *err;
};

static inline enum rk_run_state rk_recorded_state(const struct rk_ending *ending)
{
	if (ending->launch_error)
		return RK_RUN_REFUSED;
	return ending->run_error ? RK_RUN_FAULTED : RK_RAN;
}

/* hearing.c */

void rk_show_progress(const struct rk_hearing *h, unsigned rerun);
enum rk_code_choice rk_first_choice(const struct rk_hearing *h);
/* Whether the host could change one of its buffers while it ran. */
bool rk_shares_memory(const struct rk_hearing *h);
bool rk_may_poll(const struct rk_hearing *h);
double rk_time_limit(const struct rk_hearing *h, bool emulated);
/* Asks the emulator, and is less patient with a kernel that has diverged before. */
struct rk_referee rk_referee_for(struct rk_hearing *h);
/* An emulated card like the reference's, with one thing varied. */
struct rk_device_spec rk_referee_device(const struct rk_device_info *reference, enum rk_rerun kind,
					uint64_t seed);
/* Runs the reference's code on an emulated card like the reference's. `data` is the hearing. */
int rk_rerun_on_cpu(struct rk_outputs *outputs, void *data, enum rk_rerun kind, uint64_t seed,
		    struct rk_error *err);

/* judge.c */

/* Fills in what a comparison with mismatches has found. */
void rk_describe_values(struct rk_divergence *d, const struct rk_comparison *comparison);

/* stopwatch.c */

/* Enters the times of a step that has been judged. That trial was its warm-up. */
int rk_time_step(struct rk_hearing *h, const struct rk_trial *trial);

/* excuse.c */

/* Why a failed trial says nothing about the device. NULL when it does. */
const char *rk_excuse_for(const struct rk_trial *trial, struct rk_hearing *h);

#endif
