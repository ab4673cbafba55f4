/*
 * Failures that come from what a replay lacks, and not from the device. Each makes its step a gap.
 */
#include "engine/hearing.h"

/* To see whether code that the referee cannot run agrees with itself. */
#define REPEATS 4

/* How the launch ends on the CPU device, whatever it writes. */
static enum rk_run_state ending_on_cpu(struct rk_hearing *h)
{
	struct rk_outputs outputs = {0};

	rk_rerun_on_cpu(&outputs, h, RK_RERUN_PLAIN, 0, NULL);
	rk_outputs_free(&outputs);
	return h->last_rerun;
}

/* The CPU device checks every access. So what ran there and faults alone lacks some buffer. */
static bool lacks_a_buffer(const struct rk_trial *trial, struct rk_hearing *h)
{
	if (trial->run.state != RK_RUN_FAULTED || rk_recorded_state(&h->event->ending) != RK_RAN)
		return false;
	return ending_on_cpu(h) == RK_RUN_FAULTED && h->reference->emulated;
}

/* With no PTX to try, a hang is taken to be the host's absence. */
static bool hangs_without_the_host(const struct rk_trial *trial, struct rk_hearing *h)
{
	if (trial->run.state != RK_RUN_HUNG || !rk_may_poll(h) || !rk_shares_memory(h))
		return false;
	return ending_on_cpu(h) != RK_RAN;
}

static bool has_value(const struct rk_outputs *outputs, const struct rk_difference *difference,
		      const struct rk_element *element)
{
	return rk_value_in(outputs, &difference->region, element) == element->actual;
}

/* When a card like the reference's sides with this device, the recording had help from the host. */
static bool differs_without_the_host(const struct rk_trial *trial, struct rk_hearing *h)
{
	const struct rk_difference *difference = rk_first_mismatch(&trial->comparison);
	struct rk_outputs outputs = {0};
	bool agrees;

	if (!difference || !rk_shares_memory(h) ||
	    (h->court->options->rules->tolerance.exact && !h->reference->emulated) ||
	    (!rk_may_poll(h) &&
	     !rk_host_can_write(&h->event->buffers.items[difference->region.buffer])))
		return false;
	agrees = rk_rerun_on_cpu(&outputs, h, RK_RERUN_PLAIN, 0, NULL) == 0 &&
		 has_value(&outputs, difference, &difference->worst);
	rk_outputs_free(&outputs);
	return agrees;
}

/* Nobody can measure this step's noise. But the device can show that the worst element has some. */
static bool disagrees_with_itself(const struct rk_trial *trial, struct rk_hearing *h)
{
	const struct rk_difference *difference = rk_first_mismatch(&trial->comparison);
	struct rk_worker *worker = &h->court->worker;
	bool differs = false;

	if (!difference || !trial->comparison.no_referee.message[0])
		return false;
	for (int i = 0; i < REPEATS && !differs; i++) {
		struct rk_outputs again;
		struct rk_run run;

		differs = rk_worker_run(&run, &again, worker, h->event, rk_first_choice(h),
					rk_time_limit(h, worker->device.emulated), NULL) == 0 &&
			  run.state == RK_RAN && !has_value(&again, difference, &difference->worst);
		rk_outputs_free(&again);
	}
	return differs;
}

const char *rk_excuse_for(const struct rk_trial *trial, struct rk_hearing *h)
{
	bool both_emulated = h->reference->emulated && h->court->worker.device.emulated;

	if (h->kernel->traits & RK_USES_FUNCTION_POINTERS && !both_emulated &&
	    trial->run.state != RK_RUN_REFUSED)
		return "it calls through function pointers, whose recorded values mean nothing in "
		       "another process";
	if (lacks_a_buffer(trial, h))
		return "it reaches memory that was not captured, through a pointer that is packed, "
		       "tagged or outside its allocation; --ignore leaves it out";
	if (hangs_without_the_host(trial, h))
		return "it did not finish, and seems to wait for the host, which a replay lacks. "
		       "If it is only slow, raise --timeout";
	if (differs_without_the_host(trial, h))
		return "the host seems to have written to its pinned or managed memory while it "
		       "ran, which a replay cannot repeat; --ignore leaves it out";
	if (disagrees_with_itself(trial, h))
		return "its results change from run to run, and the referee cannot run it to tell "
		       "rounding from a race; --rtol and --atol set a tolerance";
	return NULL;
}
