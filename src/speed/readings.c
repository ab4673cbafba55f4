#include "speed/readings.h"

#include <stdio.h>

/* Gauges */

static const struct chart {
	enum rk_sample_subject subject;
	unsigned value;
	const char *name;
	const char *unit;
	double scale;  /* of a level, or of an amount in a second */
	bool is_usual; /* else it is left out when it stays at 0 */
} charts[] = {
	{RK_OF_GPU, RK_GPU_SM_CLOCK, "SM clock", "MHz", 1, true},
	{RK_OF_GPU, RK_GPU_TEMPERATURE, "temperature", "C", 1, true},
	{RK_OF_GPU, RK_GPU_POWER, "power", "W", 1e-3, true},
	{RK_OF_GPU, RK_GPU_UTILIZATION, "utilization", "%", 1, true},
	{RK_OF_GPU, RK_GPU_USED_MEMORY, "memory", "MiB", 1, true},
	{RK_OF_HOST, RK_HOST_CPU_TIME, "CPU use", "cores", 1e-6, true},
	{RK_OF_HOST, RK_HOST_IO_TIME, "I/O wait", "%", 1e-4},
	{RK_OF_HOST, RK_HOST_MAJOR_FAULTS, "major faults", "/s", 1},
	{RK_OF_HOST, RK_HOST_THROTTLED_PERIODS, "throttled periods", "/s", 1},
};

static bool add_gauge(struct rk_readings *readings, const struct chart *chart, int gpu)
{
	struct rk_gauge gauge = {.unit = chart->unit, .gpu = gpu};
	bool is_shown = false;
	bool ok = true;

	snprintf(gauge.name.text, sizeof gauge.name.text, "%s", chart->name);
	RK_EACH(sample, &readings->samples.list) {
		double value = chart->scale * (double)sample->values[chart->value];

		if (sample->subject != chart->subject || !rk_sample_has(sample, chart->value) ||
		    (gpu < 0 ? !sample->span : sample->id != (uint32_t)gpu))
			continue;
		if (gpu < 0)
			value /= (double)sample->span / 1e9;
		is_shown |= chart->is_usual || value > 0;
		ok = ok && rk_vec_push(&gauge.points, (struct rk_gauge_point){sample->time, value});
	}
	if (ok && is_shown && (ok = rk_vec_push(&readings->gauges.list, gauge)))
		return true;
	rk_vec_free(&gauge.points);
	return ok;
}

static bool add_gauges(struct rk_readings *readings)
{
	bool is_there[RK_MAX_GPUS] = {false};
	bool ok = true;

	RK_EACH(sample, &readings->samples.list)
		if (sample->subject == RK_OF_GPU)
			is_there[sample->id] = true;
	for (const struct chart *chart = charts; chart < charts + RK_COUNT(charts); chart++) {
		if (chart->subject == RK_OF_HOST)
			ok = ok && add_gauge(readings, chart, -1);
		for (int gpu = 0; chart->subject == RK_OF_GPU && gpu < RK_MAX_GPUS; gpu++)
			if (is_there[gpu])
				ok = ok && add_gauge(readings, chart, gpu);
	}
	return ok;
}

const struct rk_gauges *rk_gauges_of(const struct rk_readings *readings)
{
	return &readings->gauges;
}

/* The set */

int rk_readings_of(struct rk_readings **out, struct rk_samples *samples, struct rk_error *err)
{
	struct rk_readings *readings = calloc(1, sizeof *readings);

	if (!readings) {
		rk_samples_free(samples);
		return rk_no_memory(err);
	}
	readings->samples = *samples;
	*samples = (struct rk_samples){0};
	if (!add_gauges(readings)) {
		rk_readings_free(readings);
		return rk_no_memory(err);
	}
	*out = readings;
	return 0;
}

static int add_entry(struct rk_samples *samples, const struct rk_entry *entry, const char *path,
		     struct rk_error *err)
{
	struct rk_sample sample;

	if (!rk_unpack_sample(&sample, entry) ||
	    (sample.subject == RK_OF_GPU && sample.id >= RK_MAX_GPUS))
		return rk_fail(err, RK_EDAMAGED, "%s has a damaged reading of the machine", path);
	return rk_vec_push(&samples->list, sample) ? 0 : rk_no_memory(err);
}

int rk_read_readings(struct rk_readings **out, struct rk_trace *trace, struct rk_error *err)
{
	const char *path = rk_trace_summary(trace)->path;
	struct rk_journal journal = {0};
	struct rk_samples samples = {0};
	int rc = rk_trace_journal(&journal, trace, RK_ENTRY_SAMPLE, err);

	if (rc == 0 && journal.entries.count > RK_MOST_SAMPLES)
		rc = rk_fail(err, RK_EDAMAGED, "%s has too many readings of the machine", path);
	RK_EACH(entry, &journal.entries)
		if (rc == 0)
			rc = add_entry(&samples, entry, path, err);
	if (rc == 0)
		rc = rk_readings_of(out, &samples, err);
	rk_samples_free(&samples);
	rk_journal_free(&journal);
	return rc;
}

void rk_readings_free(struct rk_readings *readings)
{
	if (!readings)
		return;
	RK_EACH(gauge, &readings->gauges.list)
		rk_vec_free(&gauge->points);
	rk_vec_free(&readings->gauges.list);
	rk_samples_free(&readings->samples);
	free(readings);
}

static bool has_nvml(const struct rk_readings *readings)
{
	RK_EACH(sample, &readings->samples.list)
		if (sample->subject == RK_OF_NVML)
			return true;
	return false;
}

struct rk_line rk_coverage_line(const struct rk_readings *readings, struct rk_period period)
{
	struct rk_machine_state state;
	struct rk_line line = {""};
	unsigned gpus = 0;

	rk_sum_up_period(&state, readings, period);
	for (unsigned i = 0; i < RK_MAX_GPUS; i++)
		gpus += state.gpus[i].readings > 0;
	if (gpus)
		snprintf(line.text, sizeof line.text, "%s%u GPU%s%s",
			 state.host.seconds > 0 ? "the CPU and " : "", gpus, rk_plural(gpus),
			 readings->has_all_gpus
				 ? " (all there are, since NVML does not say which the job uses)"
				 : "");
	else if (state.host.seconds > 0)
		snprintf(line.text, sizeof line.text, "the CPU, with %s",
			 has_nvml(readings) ? "nothing from NVML on the job's GPUs" : "no NVML");
	return line;
}

/* A thread has no sample while it sleeps, so the host's tell how long it was watched. */
double rk_thread_load(const struct rk_readings *readings, uint32_t thread, struct rk_period period)
{
	double used = 0;
	double watched = 0;
	bool is_known = false;

	RK_EACH(sample, &readings->samples.list) {
		if (sample->subject == RK_OF_HOST)
			watched += rk_share_within(sample, period) * (double)sample->span / 1000;
		if (sample->subject == RK_OF_THREAD && sample->id == thread) {
			used += rk_share_within(sample, period) *
				(double)sample->values[RK_HOST_CPU_TIME];
			is_known = true;
		}
	}
	return is_known && watched > 0 ? RK_MIN(used / watched, 1) : -1;
}
