/* What a timeline says about the host, the build, and the episodes of a run. */
#include "speed/study.h"

#include "compare/context.h"
#include "speed/shares.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>

#define FULL_CORE 0.85
/* A device that works for this share of the time is what limits the run. */
#define BUSY_DEVICE 0.8
#define MOSTLY 0.5
/* A thread's load is read ten times a second. */
#define FEWEST_SECONDS 0.5

RK_PRINTF(3, 4)
static bool observe(struct rk_observations *out, const char *kind, const char *format, ...)
{
	struct rk_observation seen = {kind, -1};
	va_list args;

	va_start(args, format);
	vsnprintf(seen.text.text, sizeof seen.text.text, format, args);
	va_end(args);
	return rk_vec_push(&out->list, seen);
}

/* The host */

static uint32_t launching_thread(const struct rk_timed_run *run, size_t iteration)
{
	return run->timeline.activities.items[run->iterations.boundaries.items[iteration].activity]
		.thread;
}

/* Over the `seconds` that follow the warm-up. Negative when it is unknown. */
static double load_of(const struct rk_studied_run *run, uint32_t thread, double seconds)
{
	struct rk_period period =
		rk_period_of(run, run->steady_from, rk_iteration_count(&run->timed.iterations));

	return run->readings && seconds >= FEWEST_SECONDS
		       ? rk_thread_load(run->readings, thread, period)
		       : -1;
}

/* CUDA waits by spinning, so a full core shows nothing by itself. */
static bool judge_core(struct rk_studied_run *run)
{
	size_t count = rk_iteration_count(&run->timed.iterations);
	uint32_t thread = launching_thread(&run->timed, run->steady_from);
	double seconds = rk_seconds_of(&run->timed, run->steady_from, count);
	double blocked = rk_blocked_seconds(&run->timed, run->steady_from, count, thread) / seconds;
	double busy = rk_busy_seconds(&run->budget) / run->budget.seconds.value;
	double load = load_of(run, thread, seconds);
	struct rk_label use = {""};

	if (load >= 0)
		snprintf(use.text, sizeof use.text, " uses %.0f%% of a core, and", 100 * load);
	if (blocked >= MOSTLY && load >= FULL_CORE)
		return observe(
			&run->host, "spinning",
			"the thread that launches%s is blocked on the device for %.0f%% of the "
			"time. That core only spins while it waits, and is no bottleneck",
			use.text, 100 * blocked);
	if (busy >= BUSY_DEVICE || blocked >= MOSTLY)
		return observe(
			&run->host, "device-bound",
			"the thread that launches%s is blocked for %.0f%% of the time. The device "
			"works for %.0f%%, so the host is no bottleneck",
			use.text, 100 * blocked, 100 * busy);
	if (load < FULL_CORE && run->budget.blocked >= MOSTLY * run->budget.seconds.value)
		return observe(&run->host, "device-bound",
			       "other threads than the first that launches are mostly "
			       "blocked on the device, which works for %.0f%% of the time",
			       100 * busy);
	if (load >= FULL_CORE)
		return observe(
			&run->host, "cpu-bound",
			"the thread that launches%s is blocked for only %.0f%% of the time. The "
			"device works for %.0f%%, so that core is the bottleneck",
			use.text, 100 * blocked, 100 * busy);
	return observe(
		&run->host, "host-bound",
		"the thread that launches%s is blocked for only %.0f%% of the time. The device "
		"works for %.0f%%, and else waits for the host%s",
		use.text, 100 * blocked, 100 * busy,
		load >= 0 && load < MOSTLY ? ", which mostly waits too, as for its input" : "");
}

/* Ops on the processor keep a core full, so a load below that is time spent waiting. */
static bool judge_gaps(struct rk_studied_run *run)
{
	size_t count = rk_iteration_count(&run->timed.iterations);
	uint32_t thread = launching_thread(&run->timed, run->steady_from);
	double between = 1 - rk_busy_seconds(&run->budget) / run->budget.seconds.value;
	double load = load_of(run, thread, rk_seconds_of(&run->timed, run->steady_from, count));

	if (between < MOSTLY || load < 0)
		return true;
	return observe(&run->host, load >= FULL_CORE ? "cpu-bound" : "host-bound",
		       "%.0f%% of the time passes between ops, and their thread uses %.0f%% of a "
		       "core: it %s",
		       100 * between, 100 * load,
		       load >= FULL_CORE ? "computes there, as in Python"
					 : "waits there, as for its input");
}

/* The build */

static bool warn_of_debug_build(struct rk_studied_run *run)
{
	const char *name = NULL;
	double seconds = 0;

	RK_EACH(activity, &run->timed.timeline.activities) {
		if (activity->is_debug_build) {
			name = name ? name : activity->name;
			seconds += activity->seconds;
		}
	}
	return !name ||
	       observe(&run->warnings, "debug-build",
		       "kernels such as %.200s were built with -G, which turns optimization off. "
		       "They take %s in all; build with -lineinfo in its place",
		       rk_short_name(name).text, rk_seconds_label(seconds).text);
}

static bool warn_of_compiling(struct rk_studied_run *run)
{
	uint64_t count = 0;
	double seconds = 0;

	RK_EACH(activity, &run->timed.timeline.activities) {
		count += activity->was_compiled;
		seconds += activity->was_compiled ? activity->host_seconds : 0;
	}
	return !count || observe(&run->warnings, "compiled-at-load",
				 "%" PRIu64 " image%s had no machine code for sm_%u, "
				 "so the driver had to compile PTX, which took %s; "
				 "build with -gencode arch=compute_%u,code=sm_%u",
				 count, rk_plural(count), run->timed.timeline.device.arch,
				 rk_seconds_label(seconds).text, run->timed.timeline.device.arch,
				 run->timed.timeline.device.arch);
}

bool rk_remark_on_run(struct rk_studied_run *run)
{
	uint64_t untimed = run->timed.timeline.untimed;
	bool has_host = !run->timed.counts_instructions && run->budget.seconds.value > 0;
	bool (*judge)(struct rk_studied_run *) =
		rk_works_on_host(&run->timed.timeline) ? judge_gaps : judge_core;

	return (!has_host || judge(run)) && warn_of_debug_build(run) && warn_of_compiling(run) &&
	       (!untimed ||
		observe(&run->warnings, "untimed",
			"%" PRIu64 " piece%s of device work could not be timed, and count%s "
			"as waiting or as host code. Work that still runs at the exit is lost; "
			"synchronize before it",
			untimed, rk_plural(untimed), untimed == 1 ? "s" : ""));
}

/* The episodes */

static bool name_growth(struct rk_observations *out, const struct rk_shift *shift)
{
	static const char *const kinds[] = {
		[RK_SAME_WORK] = "slower-work",	       [RK_MORE_WORK] = "growing-work",
		[RK_MORE_AND_SLOWER] = "growing-work", [RK_LESS_WORK] = "slower-work",
		[RK_OTHER_SHAPES] = "other-shapes",    [RK_ONLY_AFTER] = "growing-work",
		[RK_ONLY_BEFORE] = "slower-work",      [RK_NO_WORK] = "idle-device",
	};
	struct rk_line reason = rk_reason_line(shift);

	return observe(
		out, kinds[shift->reason], "%.200s takes %s more in an iteration, on average%s%s",
		rk_short_name(shift->before.name).text, rk_seconds_label(shift->lost.value).text,
		reason.text[0] ? ": " : "", reason.text);
}

static bool remark_on_episode(struct rk_observations *out, const struct rk_studied_run *run,
			      const struct rk_episode *episode)
{
	size_t each = run->iterations_per_beat;
	struct rk_budget usual = {0};
	struct rk_budget during = {0};
	struct rk_split split = {0};
	bool ok =
		rk_draw_budget(&usual, &run->timed, episode->usual_first * each,
			       episode->usual_end * each) &&
		rk_draw_budget(&during, &run->timed, episode->first * each, episode->end * each) &&
		rk_split_difference(&split, &usual, &during);

	if (ok && split.shifts.count && split.shifts.items[0].lost.value > 0)
		ok = name_growth(out, &split.shifts.items[0]);
	rk_vec_free(&usual.parts);
	rk_vec_free(&during.parts);
	rk_vec_free(&split.shifts);
	return ok;
}

bool rk_remark_on_episodes(struct rk_studied_run *run)
{
	const struct rk_drift *drift = &run->pace.drift;

	for (size_t i = 0; i < drift->episodes.count; i++) {
		const struct rk_episode *episode = &drift->episodes.items[i];

		if (episode->loss.value > 0 && episode->usual_end > episode->usual_first &&
		    !remark_on_episode(&run->pace.circumstances[i].changes, run, episode))
			return false;
	}
	return true;
}
