/*
 * The diagnosis. Each check looks at one period, or at what has got worse since an earlier one.
 * doc/machine-state.md gives the thresholds. An unknown figure is NaN, and passes no comparison.
 */
#include "speed/readings.h"

#include <math.h>

#define FEWEST_READINGS 3
#define FEWEST_SECONDS 0.3

/* Shares of the time. */
#define THROTTLED 0.1
#define CAPPED 0.3
#define WAITING 0.2
#define RISE 0.1
/* Shares of the highest clock. A card that boosts rarely holds all of it. */
#define BELOW_FULL 0.95
#define BELOW_BOOST 0.8
#define LOW_CLOCK 0.7
/* The share of an earlier clock. */
#define DROPPED 0.97

#define FULL_MEMORY 0.95
#define IDLE_PERCENT 50
#define FED_PERCENT 90
#define FAULTS_A_SECOND 20
#define QUEUED 0.25

/* `before` is NULL when one period is judged by itself. */
struct gpu_case {
	const struct rk_gpu_state *before;
	const struct rk_gpu_state *now;
	struct rk_buf *text;
};

struct host_case {
	const struct rk_host_state *before;
	const struct rk_host_state *now;
	bool are_gpus_fed;
	struct rk_buf *text;
};

/* Clocks */

static bool is_busy(const struct rk_gpu_state *gpu)
{
	return gpu->busy_readings >= FEWEST_READINGS;
}

static double clock_share(const struct rk_gpu_state *gpu, enum rk_gpu_value clock,
			  enum rk_gpu_value most)
{
	return gpu->busy_mean[most] > 0 ? gpu->busy_mean[clock] / gpu->busy_mean[most] : NAN;
}

static double sm_share(const struct rk_gpu_state *gpu)
{
	return clock_share(gpu, RK_GPU_SM_CLOCK, RK_GPU_MAX_SM_CLOCK);
}

static double memory_share(const struct rk_gpu_state *gpu)
{
	return clock_share(gpu, RK_GPU_MEMORY_CLOCK, RK_GPU_MAX_MEMORY_CLOCK);
}

/* Two runs may be on two kinds of card, so it must also have fallen against its maximum. */
static bool has_dropped(const struct gpu_case *c, enum rk_gpu_value clock, enum rk_gpu_value most)
{
	return c->now->busy_mean[clock] < DROPPED * c->before->busy_mean[clock] &&
	       !(clock_share(c->now, clock, most) >= DROPPED * clock_share(c->before, clock, most));
}

static bool has_sm_dropped(const struct gpu_case *c)
{
	return has_dropped(c, RK_GPU_SM_CLOCK, RK_GPU_MAX_SM_CLOCK);
}

static bool has_memory_dropped(const struct gpu_case *c)
{
	return has_dropped(c, RK_GPU_MEMORY_CLOCK, RK_GPU_MAX_MEMORY_CLOCK);
}

/* ", at 84 C (was 61)", or nothing if it is unknown. */
static void add_figure(const struct gpu_case *c, const char *lead, enum rk_gpu_value which,
		       double scale, const char *unit)
{
	double now = scale * c->now->busy_mean[which];
	double before = c->before ? scale * c->before->busy_mean[which] : NAN;

	if (isnan(now))
		return;
	rk_buf_printf(c->text, ", %s %.0f %s", lead, now, unit);
	if (fabs(now - before) >= 1)
		rk_buf_printf(c->text, " (was %.0f)", before);
}

static void add_clock(const struct gpu_case *c, const char *lead, enum rk_gpu_value clock,
		      enum rk_gpu_value most)
{
	add_figure(c, lead, clock, 1, "MHz");
	if (!c->before && !isnan(clock_share(c->now, clock, most)))
		rk_buf_printf(c->text, " of %.0f", c->now->busy_mean[most]);
}

static void add_vitals(const struct gpu_case *c)
{
	add_clock(c, "SM clock", RK_GPU_SM_CLOCK, RK_GPU_MAX_SM_CLOCK);
	if (c->before ? has_memory_dropped(c) : memory_share(c->now) < LOW_CLOCK)
		add_clock(c, "memory clock", RK_GPU_MEMORY_CLOCK, RK_GPU_MAX_MEMORY_CLOCK);
	add_figure(c, "at", RK_GPU_TEMPERATURE, 1, "C");
	add_figure(c, "drawing", RK_GPU_POWER, 1e-3, "W");
	add_figure(c, "limit", RK_GPU_POWER_LIMIT, 1e-3, "W");
}

/* A reason counts only if it costs clocks. With no clock to go by, it counts when it is new. */
static bool is_held_back(const struct gpu_case *c, double share, double earlier, double least,
			 double lowered)
{
	if (!is_busy(c->now) || !(share >= least))
		return false;
	if (!c->before)
		return !(sm_share(c->now) >= lowered) || memory_share(c->now) < LOW_CLOCK;
	if (!is_busy(c->before))
		return false;
	if (isnan(c->now->busy_mean[RK_GPU_SM_CLOCK]))
		return share >= earlier + RISE;
	return has_sm_dropped(c) || has_memory_dropped(c);
}

static bool check_reason(const struct gpu_case *c, const char *words, double share, double earlier,
			 double least, double lowered)
{
	if (!is_held_back(c, share, earlier, least, lowered))
		return false;
	rk_buf_printf(c->text, "%s %.0f%% of its busy time", words, 100 * share);
	if (fabs(share - earlier) >= 0.01)
		rk_buf_printf(c->text, " (was %.0f%%)", 100 * earlier);
	add_vitals(c);
	return true;
}

static bool check_heat(const struct gpu_case *c)
{
	return check_reason(c, "is throttled by heat for", c->now->hot,
			    c->before ? c->before->hot : NAN, THROTTLED, BELOW_FULL);
}

static bool check_brake(const struct gpu_case *c)
{
	return check_reason(c, "is slowed by its hardware, as by a weak power supply, for",
			    c->now->braked, c->before ? c->before->braked : NAN, THROTTLED,
			    BELOW_FULL);
}

static bool check_cap(const struct gpu_case *c)
{
	return check_reason(c, "is held at its power cap for", c->now->capped,
			    c->before ? c->before->capped : NAN, CAPPED, BELOW_BOOST);
}

static bool are_clocks_low(const struct gpu_case *c)
{
	double least = c->now->locked >= THROTTLED ? BELOW_BOOST : LOW_CLOCK;

	if (c->before)
		return is_busy(c->before) && (has_sm_dropped(c) || has_memory_dropped(c));
	return sm_share(c->now) < least || memory_share(c->now) < LOW_CLOCK;
}

static bool check_clocks(const struct gpu_case *c)
{
	const struct rk_gpu_state *gpu = c->now;

	if (!is_busy(gpu) || !are_clocks_low(c) || gpu->hot >= THROTTLED ||
	    gpu->braked >= THROTTLED || gpu->capped >= CAPPED)
		return false;
	rk_buf_printf(c->text, "has %s clocks under load", c->before ? "lower" : "low");
	if (gpu->locked >= THROTTLED)
		rk_buf_printf(c->text, ", locked by a setting");
	add_vitals(c);
	return true;
}

/* The rest of a GPU */

static void add_link(struct rk_buf *text, double generation, double width)
{
	if (!isnan(generation))
		rk_buf_printf(text, " gen %.0f", generation);
	if (!isnan(width))
		rk_buf_printf(text, " x%.0f", width);
}

/* A link takes a moment to wake, so the best one that was seen counts. */
static bool check_link(const struct gpu_case *c)
{
	const double *now = c->now->busy_peak;
	double generation = c->before ? c->before->busy_peak[RK_GPU_LINK_GENERATION]
				      : now[RK_GPU_MAX_LINK_GENERATION];
	double width =
		c->before ? c->before->busy_peak[RK_GPU_LINK_WIDTH] : now[RK_GPU_MAX_LINK_WIDTH];

	if (!is_busy(c->now) ||
	    !(now[RK_GPU_LINK_GENERATION] < generation || now[RK_GPU_LINK_WIDTH] < width))
		return false;
	rk_buf_printf(c->text, "has a PCIe link of");
	add_link(c->text, now[RK_GPU_LINK_GENERATION], now[RK_GPU_LINK_WIDTH]);
	rk_buf_printf(c->text, " under load, where it %s", c->before ? "had" : "could have");
	add_link(c->text, generation, width);
	return true;
}

static bool check_others(const struct gpu_case *c)
{
	double now = round(c->now->mean[RK_GPU_OTHER_PROCESSES]);
	double before = c->before ? round(c->before->mean[RK_GPU_OTHER_PROCESSES]) : 0;

	if (!(now > before))
		return false;
	rk_buf_printf(c->text, "is shared with %.0f other process%s", now, now > 1 ? "es" : "");
	if (c->before)
		rk_buf_printf(c->text, " (was %.0f)", before);
	return true;
}

static double memory_use(const struct rk_gpu_state *gpu)
{
	double total = gpu->mean[RK_GPU_TOTAL_MEMORY];

	return total > 0 ? gpu->mean[RK_GPU_USED_MEMORY] / total : NAN;
}

static bool check_memory(const struct gpu_case *c)
{
	if (!(memory_use(c->now) >= FULL_MEMORY) ||
	    (c->before && !(memory_use(c->before) < FULL_MEMORY &&
			    memory_use(c->before) < DROPPED * memory_use(c->now))))
		return false;
	rk_buf_printf(c->text, "has nearly full memory, %.0f of %.0f MiB",
		      c->now->mean[RK_GPU_USED_MEMORY], c->now->mean[RK_GPU_TOTAL_MEMORY]);
	if (c->before)
		rk_buf_printf(c->text, " (was %.0f)", c->before->mean[RK_GPU_USED_MEMORY]);
	return true;
}

static bool check_idle(const struct gpu_case *c)
{
	double now = c->now->mean[RK_GPU_UTILIZATION];
	double before = c->before ? c->before->mean[RK_GPU_UTILIZATION] : NAN;

	if (c->before && now <= before - 100 * RISE)
		rk_buf_printf(c->text, "is idle more often: busy %.0f%% of the time (was %.0f%%)",
			      now, before);
	else if (!c->before && now < IDLE_PERCENT)
		rk_buf_printf(c->text, "is mostly idle: busy %.0f%% of the time", now);
	else
		return false;
	return true;
}

/* A card that shows neither its clocks nor its reasons is not called anything. */
static bool check_health(const struct gpu_case *c)
{
	if (c->before || !is_busy(c->now) || (isnan(c->now->hot) && isnan(sm_share(c->now))))
		return false;
	rk_buf_printf(c->text, "is healthy");
	if (!isnan(c->now->mean[RK_GPU_UTILIZATION]))
		rk_buf_printf(c->text, ": busy %.0f%% of the time",
			      c->now->mean[RK_GPU_UTILIZATION]);
	add_vitals(c);
	return true;
}

/* The host */

/* Whether a share is at least `least`, or with an earlier period, whether it has risen. */
static bool is_high(const struct host_case *c, double (*share)(const struct rk_host_state *),
		    double least)
{
	return share(c->now) >= (c->before ? share(c->before) + RK_MAX(RISE, least / 2) : least);
}

static void add_share(const struct host_case *c, double (*share)(const struct rk_host_state *),
		      const char *of)
{
	rk_buf_printf(c->text, " %.0f%% of %s", 100 * share(c->now), of);
	if (c->before)
		rk_buf_printf(c->text, " (was %.0f%%)", 100 * share(c->before));
}

/* Mapped files cause major faults too, and other jobs swap too, so it takes both. */
static double swap_rate(const struct rk_host_state *host)
{
	double faults = host->rate[RK_HOST_MAJOR_FAULTS];
	double pages = host->rate[RK_HOST_SWAPPED_PAGES];

	return isnan(faults) || isnan(pages) ? NAN : fmin(faults, pages);
}

static bool check_swapping(const struct host_case *c)
{
	if (!(swap_rate(c->now) >= FAULTS_A_SECOND + (c->before ? 2 * swap_rate(c->before) : 0)))
		return false;
	rk_buf_printf(c->text, "the job is swapping: %.0f major faults a second",
		      c->now->rate[RK_HOST_MAJOR_FAULTS]);
	if (c->before)
		rk_buf_printf(c->text, " (was %.0f)", c->before->rate[RK_HOST_MAJOR_FAULTS]);
	rk_buf_printf(c->text, ", while the machine reads %.0f pages a second from swap",
		      c->now->rate[RK_HOST_SWAPPED_PAGES]);
	return true;
}

static double io_share(const struct rk_host_state *host)
{
	return host->rate[RK_HOST_IO_TIME] / 1e6;
}

/* A loader that waits for the disk does no harm while it keeps ahead of the GPUs. */
static bool check_input(const struct host_case *c)
{
	double bytes = c->now->rate[RK_HOST_READ_BYTES];

	if (c->are_gpus_fed || !is_high(c, io_share, WAITING) || !(io_share(c->now) >= WAITING))
		return false;
	rk_buf_printf(c->text, "the job waits for I/O");
	add_share(c, io_share, "the time");
	if (bytes >= 1)
		rk_buf_printf(c->text, ", and reads %s a second from storage",
			      rk_size_label((uint64_t)fmin(bytes, 1e18)).text);
	return true;
}

/* With no quota, nothing is throttled. */
static double throttled_share(const struct rk_host_state *host)
{
	double periods = host->rate[RK_HOST_PERIODS];

	return periods > 0 ? host->rate[RK_HOST_THROTTLED_PERIODS] / periods : 0;
}

static bool check_quota(const struct host_case *c)
{
	if (!is_high(c, throttled_share, WAITING))
		return false;
	rk_buf_printf(c->text, "the job's cgroup runs out of CPU time in");
	add_share(c, throttled_share, "its periods");
	if (!isnan(c->now->level[RK_HOST_QUOTA]))
		rk_buf_printf(c->text, ", with a quota of %g core%s",
			      c->now->level[RK_HOST_QUOTA] / 1000,
			      c->now->level[RK_HOST_QUOTA] == 1000 ? "" : "s");
	return true;
}

static double queued_share(const struct rk_host_state *host)
{
	double queued = host->rate[RK_HOST_QUEUE_TIME];

	return queued / fmax(queued + host->rate[RK_HOST_CPU_TIME], 1);
}

/* A throttled thread stands in the queue too, and one that hardly runs loses little there. */
static bool check_cores(const struct host_case *c)
{
	double cores = c->now->level[RK_HOST_CORES];

	if (throttled_share(c->now) >= WAITING || !is_high(c, queued_share, QUEUED) ||
	    !(c->now->rate[RK_HOST_QUEUE_TIME] >= WAITING * 1e6))
		return false;
	rk_buf_printf(c->text, "the job's threads wait for a core");
	add_share(c, queued_share, "the time that they could run");
	if (!isnan(cores))
		rk_buf_printf(c->text, "; it gets %.1f cores, and its busiest thread may use %.0f",
			      c->now->rate[RK_HOST_CPU_TIME] / 1e6, cores);
	return true;
}

/* The most telling come first. An idle GPU is a symptom, so it follows what may cause it. */
static const struct check {
	const char *kind;
	bool (*of_gpu)(const struct gpu_case *);
	bool (*of_host)(const struct host_case *);
} checks[] = {
	{"thermal-throttle", check_heat},
	{"hardware-slowdown", check_brake},
	{"power-cap", check_cap},
	{"clocks", check_clocks},
	{"other-processes", check_others},
	{"swapping", NULL, check_swapping},
	{"cgroup-throttle", NULL, check_quota},
	{"input-wait", NULL, check_input},
	{"few-cores", NULL, check_cores},
	{"pcie-link", check_link},
	{"gpu-idle", check_idle},
	{"memory-full", check_memory},
	{"healthy", check_health},
};

struct survey {
	struct rk_observations *out;
	const struct rk_machine_state *before;
	const struct rk_machine_state *now;
	bool is_named[RK_MAX_GPUS];
	struct rk_buf text;
	bool failed;
};

static void add_observation(struct survey *s, const char *kind, int gpu)
{
	struct rk_observation observation = {kind, gpu};

	memcpy(observation.text.text, rk_buf_text(&s->text),
	       RK_MIN(s->text.size, sizeof observation.text.text - 1));
	s->failed |= s->text.failed || !rk_vec_push(&s->out->list, observation);
}

static void survey_gpu(struct survey *s, const struct check *check, int gpu)
{
	struct gpu_case c = {s->before ? &s->before->gpus[gpu] : NULL, &s->now->gpus[gpu],
			     &s->text};

	if (c.now->readings < FEWEST_READINGS ||
	    (c.before && c.before->readings < FEWEST_READINGS) ||
	    (check->of_gpu == check_health && s->is_named[gpu]))
		return;
	rk_buf_clear(&s->text);
	rk_buf_printf(&s->text, "GPU %d ", gpu);
	if (check->of_gpu(&c)) {
		add_observation(s, check->kind, gpu);
		s->is_named[gpu] = true;
	}
}

static bool are_gpus_fed(const struct rk_machine_state *state)
{
	bool any = false;

	for (const struct rk_gpu_state *gpu = state->gpus; gpu < state->gpus + RK_MAX_GPUS; gpu++) {
		if (gpu->readings && !(gpu->mean[RK_GPU_UTILIZATION] >= FED_PERCENT))
			return false;
		any |= gpu->readings > 0;
	}
	return any;
}

static void survey_host(struct survey *s, const struct check *check)
{
	struct host_case c = {s->before ? &s->before->host : NULL, &s->now->host,
			      are_gpus_fed(s->now), &s->text};

	if (c.now->seconds < FEWEST_SECONDS || (c.before && c.before->seconds < FEWEST_SECONDS))
		return;
	rk_buf_clear(&s->text);
	if (check->of_host(&c))
		add_observation(s, check->kind, -1);
}

static bool observe(struct rk_observations *out, const struct rk_machine_state *before,
		    const struct rk_machine_state *now)
{
	struct survey s = {out, before, now};

	for (const struct check *check = checks; check < checks + RK_COUNT(checks); check++) {
		if (check->of_host)
			survey_host(&s, check);
		for (int gpu = 0; check->of_gpu && gpu < RK_MAX_GPUS; gpu++)
			survey_gpu(&s, check, gpu);
	}
	rk_buf_free(&s.text);
	return !s.failed;
}

bool rk_observe_period(struct rk_observations *out, const struct rk_readings *readings,
		       struct rk_period period)
{
	struct rk_machine_state state;

	rk_sum_up_period(&state, readings, period);
	return observe(out, NULL, &state);
}

bool rk_observe_change(struct rk_observations *out, const struct rk_readings *before,
		       struct rk_period first, const struct rk_readings *after,
		       struct rk_period second)
{
	struct rk_machine_state earlier;
	struct rk_machine_state later;

	rk_sum_up_period(&earlier, before, first);
	rk_sum_up_period(&later, after, second);
	return observe(out, &earlier, &later);
}
