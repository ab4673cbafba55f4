#include "engine/hearing.h"

#include "engine/origin.h"

#include <math.h>

#define BASE_SECONDS 60
/* For a kernel that may be waiting for a host which is not there. */
#define BASE_SECONDS_IF_TALKING 10
/* How many times its recorded duration a step may take besides. */
#define SLOWER_CARD 100
#define EMULATED_CARD 20000

#define PATIENCE 16
/* A kernel that has diverged before only adds to a count. */
#define PATIENCE_AFTER_DIVERGENCE 3

enum rk_code_choice rk_first_choice(const struct rk_hearing *h)
{
	return rk_is_vendor_code(h->kernel) ? RK_CODE_MACHINE : RK_CODE_FOR_DEVICE;
}

bool rk_shares_memory(const struct rk_hearing *h)
{
	RK_EACH(buffer, &h->event->buffers)
		if (rk_host_can_write(buffer))
			return true;
	return false;
}

bool rk_may_poll(const struct rk_hearing *h)
{
	return !h->kernel->ptx_entry || h->kernel->traits & RK_MAY_POLL;
}

/*
 * The user's limit is meant for the device that they chose, and not for an emulator beside a GPU.
 */
double rk_time_limit(const struct rk_hearing *h, bool emulated)
{
	double base =
		rk_may_poll(h) && rk_shares_memory(h) ? BASE_SECONDS_IF_TALKING : BASE_SECONDS;
	double factor = emulated && !h->reference->emulated ? EMULATED_CARD : SLOWER_CARD;

	if (h->court->options->timeout > 0 && emulated == h->court->worker.device.emulated)
		return h->court->options->timeout;
	return fmin(base + factor * (double)h->event->ending.nanoseconds * 1e-9, RK_MOST_SECONDS);
}

void rk_show_progress(const struct rk_hearing *h, unsigned rerun)
{
	const struct rk_trace_summary *trace = rk_trace_summary(h->court->worker.catalog->trace);

	if (h->court->options->progress)
		h->court->options->progress((double)h->event->id / (double)trace->events,
					    h->event->step, h->kernel->name, rerun);
}

/* Fresh memory is zero in every rerun, so that reading it shows no noise and is not excused. */
struct rk_device_spec rk_referee_device(const struct rk_device_info *reference, enum rk_rerun kind,
					uint64_t seed)
{
	struct rk_device_spec spec =
		rk_device_spec_cpu(rk_profile_like(reference->arch, reference->sms));
	struct rk_switches *s = &spec.switches;

	s->sms = RK_MIN(RK_MAX(reference->sms, 1), RK_MAX_SMS);
	s->fill = 0;
	s->fmad = kind != RK_RERUN_UNFUSED;
	s->random_rounding = kind == RK_RERUN_ROUNDING;
	s->atomics_in_rounds = kind == RK_RERUN_FORWARD || kind == RK_RERUN_BACKWARD;
	s->seed = kind == RK_RERUN_ROUNDING || kind == RK_RERUN_ORDER ? seed : 0;
	if (kind == RK_RERUN_ORDER)
		s->order = RK_ORDER_SHUFFLED;
	if (kind == RK_RERUN_BACKWARD)
		s->order = RK_ORDER_DESCENDING;
	return spec;
}

int rk_rerun_on_cpu(struct rk_outputs *outputs, void *data, enum rk_rerun kind, uint64_t seed,
		    struct rk_error *err)
{
	struct rk_hearing *h = data;
	struct rk_worker worker = {h->court->worker.catalog};
	struct rk_run run;
	int rc;

	rk_show_progress(h, seed);
	h->last_rerun = RK_RUN_IMPOSSIBLE;
	if (!h->kernel->ptx_entry || rk_is_vendor_code(h->kernel))
		return rk_fail(err, RK_EUNSUPPORTED, "the kernel has no PTX");
	if ((rc = rk_target_cpu(&worker.target, rk_referee_device(h->reference, kind, seed), err)) <
	    0)
		return rc;
	rc = rk_worker_run(&run, outputs, &worker, h->event, RK_CODE_AS_RECORDED,
			   rk_time_limit(h, true), err);
	rk_worker_stop(&worker);
	h->last_rerun = rc == 0 ? run.state : RK_RUN_IMPOSSIBLE;
	if (rc == 0 && run.state != RK_RAN)
		return rk_fail(err, RK_EUNSUPPORTED, "%s", run.text.message);
	return rc;
}

struct rk_referee rk_referee_for(struct rk_hearing *h)
{
	bool known_bad = rk_map_get(&h->court->diverged_kernels, rk_key(0, h->kernel->record->id));
	unsigned traits = h->kernel->ptx_entry && !rk_is_vendor_code(h->kernel) ? h->kernel->traits
										: RK_USES_FLOATS;

	return (struct rk_referee){rk_rerun_on_cpu,
				   h,
				   traits & (RK_USES_FLOATS | RK_USES_CLOCK),
				   traits & RK_USES_ATOMICS,
				   traits & RK_USES_CLOCK,
				   known_bad ? PATIENCE_AFTER_DIVERGENCE : PATIENCE};
}
