/* Sums up the samples of a period. */
#include "speed/readings.h"

#include "device/nvml.h"

#include <math.h>

#define BUSY_PERCENT 50

struct gpu_sums {
	double all[RK_SAMPLE_VALUES];
	double busy[RK_SAMPLE_VALUES];
	unsigned counts[RK_SAMPLE_VALUES];
	unsigned busy_counts[RK_SAMPLE_VALUES];
};

static double ratio(double sum, double count)
{
	return count > 0 ? sum / count : NAN;
}

double rk_share_within(const struct rk_sample *sample, struct rk_period period)
{
	uint64_t start = RK_MAX(sample->time - sample->span, period.start);
	uint64_t end = RK_MIN(sample->time, period.end);

	return start < end ? (double)(end - start) / (double)sample->span : 0;
}

/* Utilization lags, so the card's own word that it is idle goes first. */
static bool is_busy(const struct rk_sample *sample)
{
	if (sample->values[RK_GPU_REASONS] & RK_NVML_IDLE)
		return false;
	if (rk_sample_has(sample, RK_GPU_UTILIZATION))
		return sample->values[RK_GPU_UTILIZATION] >= BUSY_PERCENT;
	return rk_sample_has(sample, RK_GPU_REASONS);
}

/* Heat in the hardware sets the bit for a slowdown too. */
static void count_reasons(struct rk_gpu_state *gpu, uint64_t reasons)
{
	gpu->hot += (reasons & (RK_NVML_SOFTWARE_THERMAL | RK_NVML_HARDWARE_THERMAL)) != 0;
	gpu->capped += (reasons & RK_NVML_POWER_CAP) != 0;
	gpu->braked += (reasons & RK_NVML_POWER_BRAKE) ||
		       ((reasons & RK_NVML_SLOWDOWN) && !(reasons & RK_NVML_HARDWARE_THERMAL));
	gpu->locked += (reasons & RK_NVML_SET_CLOCKS) != 0;
}

static void add_gpu(struct rk_gpu_state *gpu, struct gpu_sums *sums, const struct rk_sample *sample)
{
	bool busy = is_busy(sample);

	gpu->readings++;
	gpu->busy_readings += busy;
	if (busy)
		count_reasons(gpu, sample->values[RK_GPU_REASONS]);
	for (unsigned i = 0; i < RK_SAMPLE_VALUES; i++) {
		double value = (double)sample->values[i];

		if (!rk_sample_has(sample, i))
			continue;
		sums->all[i] += value;
		sums->counts[i]++;
		if (!busy)
			continue;
		sums->busy[i] += value;
		sums->busy_counts[i]++;
		gpu->busy_peak[i] = fmax(gpu->busy_peak[i], value);
	}
}

static void finish_gpu(struct rk_gpu_state *gpu, const struct gpu_sums *sums)
{
	unsigned with_reasons = sums->busy_counts[RK_GPU_REASONS];

	for (unsigned i = 0; i < RK_SAMPLE_VALUES; i++) {
		gpu->mean[i] = ratio(sums->all[i], sums->counts[i]);
		gpu->busy_mean[i] = ratio(sums->busy[i], sums->busy_counts[i]);
		if (!sums->busy_counts[i])
			gpu->busy_peak[i] = NAN;
	}
	gpu->hot = ratio(gpu->hot, with_reasons);
	gpu->capped = ratio(gpu->capped, with_reasons);
	gpu->braked = ratio(gpu->braked, with_reasons);
	gpu->locked = ratio(gpu->locked, with_reasons);
}

static void add_host(struct rk_host_state *host, double *seconds, const struct rk_sample *sample,
		     double share)
{
	double covered = share * (double)sample->span / 1e9;

	host->seconds += covered;
	for (unsigned i = 0; share > 0 && i < RK_SAMPLE_VALUES; i++)
		if (rk_sample_has(sample, i)) {
			host->rate[i] += share * (double)sample->values[i];
			host->level[i] = (double)sample->values[i];
			seconds[i] += covered;
		}
}

void rk_sum_up_period(struct rk_machine_state *state, const struct rk_readings *readings,
		      struct rk_period period)
{
	struct gpu_sums sums[RK_MAX_GPUS] = {0};
	double seconds[RK_SAMPLE_VALUES] = {0};

	memset(state, 0, sizeof *state);
	RK_EACH(sample, &readings->samples.list) {
		if (sample->subject == RK_OF_HOST)
			add_host(&state->host, seconds, sample, rk_share_within(sample, period));
		if (sample->subject == RK_OF_GPU && sample->time >= period.start &&
		    sample->time < period.end)
			add_gpu(&state->gpus[sample->id], &sums[sample->id], sample);
	}
	for (unsigned i = 0; i < RK_MAX_GPUS; i++)
		finish_gpu(&state->gpus[i], &sums[i]);
	for (unsigned i = 0; i < RK_SAMPLE_VALUES; i++) {
		state->host.rate[i] = ratio(state->host.rate[i], seconds[i]);
		if (seconds[i] == 0)
			state->host.level[i] = NAN;
	}
}
