#include "speed/study.h"

#include "speed/shares.h"

#include <math.h>

#define MAX_BEATS 1000
/* Two runs of one program differ by a few percent, which no interval within a run shows. */
#define LEAST_CHANGE 0.05
#define WIDEST_SAME 0.15
/* With no interval, only this factor is taken for a change. */
#define CLEAR_FACTOR 1.5
#define SAME_LENGTH 1.1

struct rk_period rk_period_of(const struct rk_studied_run *run, size_t first, size_t end)
{
	const struct rk_boundary *boundaries = run->timed.iterations.boundaries.items;
	uint64_t origin = run->timed.timeline.origin;

	return (struct rk_period){
		origin + (uint64_t)fmin(fmax(boundaries[first].time, 0) * 1e9, 1e18),
		origin + (uint64_t)fmin(fmax(boundaries[end].time, 0) * 1e9, 1e18)};
}

struct rk_period rk_steady_period(const struct rk_studied_run *run)
{
	if (run->timed.iterations.is_whole_run)
		return (struct rk_period){0, UINT64_MAX};
	return rk_period_of(run, run->steady_from, rk_iteration_count(&run->timed.iterations));
}

/* One run */

enum rk_speed_verdict rk_verdict_on_drift(const struct rk_drift *drift)
{
	if (drift->is_too_short)
		return RK_SPEED_INCONCLUSIVE;
	return rk_is_drifting(drift) ? RK_SPEED_DRIFTING : RK_SPEED_SAME;
}

static int find_pace(struct rk_studied_run *run, struct rk_error *err)
{
	size_t count = rk_iteration_count(&run->timed.iterations);
	size_t each = run->iterations_per_beat = rk_divide_up(count, MAX_BEATS);
	struct rk_pace *pace = &run->pace;
	int rc;

	pace->position_name = (struct rk_label){"iteration"};
	pace->unit = (struct rk_label){"iterations/s"};
	for (size_t first = 0; first + each <= count; first += each) {
		double seconds =
			fmax(rk_seconds_of(&run->timed, first, first + each) / (double)each, 1e-9);

		if (!rk_vec_push(&pace->beats,
				 (struct rk_beat){(double)first, seconds, 1 / seconds,
						  rk_period_of(run, first, first + each)}))
			return rk_no_memory(err);
	}
	if ((rc = rk_study_pace(pace, run->readings, err)) < 0)
		return rc;
	/* Too few iterations do not show where the warm-up ends, but the first always has some. */
	run->steady_from = pace->drift.is_too_short ? count > 2 : pace->drift.steady_from * each;
	run->steady_from = RK_MIN(run->steady_from, count - 1);
	return 0;
}

static int draw_budget(struct rk_studied_run *run, struct rk_error *err)
{
	rk_vec_free(&run->budget.parts);
	return rk_draw_budget(&run->budget, &run->timed, run->steady_from,
			      rk_iteration_count(&run->timed.iterations))
		       ? 0
		       : rk_no_memory(err);
}

static bool counts_instructions(const struct rk_device_info *device)
{
	return strstr(device->name, "timer=instructions");
}

static int study_run(struct rk_studied_run *run, struct rk_error *err)
{
	struct rk_timed_run *timed = &run->timed;
	int rc;

	timed->counts_instructions =
		counts_instructions(&timed->timeline.device) && !rk_works_on_host(&timed->timeline);
	if (!(timed->shares = rk_deal_time(&timed->timeline)))
		return rk_no_memory(err);
	if ((rc = find_pace(run, err)) < 0 || (rc = draw_budget(run, err)) < 0)
		return rc;
	if (!rk_remark_on_run(run) || !rk_remark_on_episodes(run) ||
	    (run->readings &&
	     !rk_observe_period(&run->machine, run->readings, rk_steady_period(run))))
		return rk_no_memory(err);
	return 0;
}

/* Two runs */

static enum rk_speed_verdict verdict_on(struct rk_estimate lost, double before)
{
	double ratio = 1 + lost.value / before;

	if (isinf(lost.low) && (ratio >= CLEAR_FACTOR || ratio <= 1 / CLEAR_FACTOR))
		return ratio > 1 ? RK_SPEED_SLOWER : RK_SPEED_FASTER;
	if (lost.low > 0 && ratio >= 1 + LEAST_CHANGE)
		return RK_SPEED_SLOWER;
	if (lost.high < 0 && ratio <= 1 / (1 + LEAST_CHANGE))
		return RK_SPEED_FASTER;
	return fmax(-lost.low, lost.high) <= WIDEST_SAME * before ? RK_SPEED_SAME
								  : RK_SPEED_INCONCLUSIVE;
}

static int split(struct rk_study *study, struct rk_error *err)
{
	const struct rk_budget *before = &study->runs[0].budget;

	rk_vec_free(&study->split.shifts);
	if (!rk_split_difference(&study->split, before, &study->runs[1].budget))
		return rk_no_memory(err);
	study->verdict = before->seconds.value > 0
				 ? verdict_on(study->split.lost, before->seconds.value)
				 : RK_SPEED_INCONCLUSIVE;
	return 0;
}

static bool ran_to_end(const struct rk_studied_run *run)
{
	return !run->trace ||
	       (!rk_trace_was_stopped(run->trace) && !rk_trace_is_selection(run->trace));
}

/*
 * Where the calls alone show the iterations, more launches for each of the program's own look like
 * more iterations. So runs that have ended by themselves are then compared as wholes.
 */
static bool differ_in_length(const struct rk_study *study)
{
	const struct rk_studied_run *a = &study->runs[0];
	const struct rk_studied_run *b = &study->runs[1];
	double ratio = (double)b->timed.iterations.boundaries.count /
		       (double)a->timed.iterations.boundaries.count;

	return a->timed.iterations.anchor && b->timed.iterations.anchor && ran_to_end(a) &&
	       ran_to_end(b) && (ratio > SAME_LENGTH || ratio < 1 / SAME_LENGTH);
}

/* A mean per iteration becomes a sum over the run. */
static void scale_mean(struct rk_mean *mean, double factor)
{
	mean->value *= factor;
	mean->variance *= factor * factor;
}

static void scale_to_whole_run(struct rk_studied_run *run)
{
	double count = (double)run->timed.iterations.boundaries.count;

	scale_mean(&run->budget.seconds, count);
	run->budget.blocked *= count;
	RK_EACH(part, &run->budget.parts) {
		scale_mean(&part->seconds, count);
		part->own_seconds *= count;
		part->launches *= count;
		part->work *= count;
	}
}

/* An iteration of one run cannot be held against the whole of another. */
static int level_runs(struct rk_study *study, struct rk_error *err)
{
	int rc = 0;

	if (study->runs[0].timed.iterations.is_whole_run ==
	    study->runs[1].timed.iterations.is_whole_run)
		return 0;
	for (struct rk_studied_run *run = study->runs; rc == 0 && run < study->runs + 2; run++) {
		run->steady_from = 0;
		rc = rk_take_whole_run(&run->timed.iterations, &run->timed.timeline)
			     ? draw_budget(run, err)
			     : rk_no_memory(err);
	}
	return rc;
}

/* Other cards may run other kernels, but then as many iterations. */
static bool are_cut_otherwise(const struct rk_iterations *a, const struct rk_iterations *b)
{
	return a->anchor && b->anchor && !rk_streq(a->anchor, b->anchor) &&
	       a->boundaries.count != b->boundaries.count;
}

static int compare_runs(struct rk_study *study, struct rk_error *err)
{
	struct rk_studied_run *a = &study->runs[0];
	struct rk_studied_run *b = &study->runs[1];
	int rc;

	if ((rc = level_runs(study, err)) < 0 || (rc = split(study, err)) < 0)
		return rc;
	if (a->readings && b->readings &&
	    !rk_observe_change(&study->changes, a->readings, rk_steady_period(a), b->readings,
			       rk_steady_period(b)))
		return rk_no_memory(err);
	study->iteration_ratio = b->budget.seconds.value / a->budget.seconds.value;
	study->differs_in_length = differ_in_length(study);
	if (study->differs_in_length) {
		scale_to_whole_run(a);
		scale_to_whole_run(b);
		return split(study, err);
	}
	study->is_cut_otherwise = are_cut_otherwise(&a->timed.iterations, &b->timed.iterations);
	if (study->is_cut_otherwise)
		study->verdict = RK_SPEED_INCONCLUSIVE;
	return 0;
}

static int check_clocks(const struct rk_study *study, struct rk_error *err)
{
	const struct rk_device_info *a = &study->runs[0].timed.timeline.device;
	const struct rk_device_info *b = &study->runs[1].timed.timeline.device;

	if (a->emulated != b->emulated)
		return rk_fail(
			err, RK_EINVALID,
			"the %s trace is from the CPU device, whose times are the emulator's own "
			"and say nothing beside the other's; record both on real devices",
			a->emulated ? "first" : "second");
	if (counts_instructions(a) != counts_instructions(b))
		return rk_fail(
			err, RK_EINVALID,
			"one trace counts instructions, and the other seconds; record both with "
			"the same timer");
	return 0;
}

int rk_study_timelines(struct rk_study *study, struct rk_error *err)
{
	struct rk_timed_run *a = &study->runs[0].timed;
	struct rk_timed_run *b = &study->runs[1].timed;
	bool has_two = study->run_count == 2;
	int rc = has_two ? check_clocks(study, err) : 0;

	if (rc == 0 &&
	    !rk_find_iterations((struct rk_iterations *[]){&a->iterations, &b->iterations},
				(const struct rk_timeline *[]){&a->timeline, &b->timeline},
				study->run_count))
		return rk_no_memory(err);
	for (size_t i = 0; rc == 0 && i < study->run_count; i++)
		rc = study_run(&study->runs[i], err);
	if (rc < 0)
		return rc;
	if (has_two)
		return compare_runs(study, err);
	study->verdict = rk_verdict_on_drift(&study->runs[0].pace.drift);
	return 0;
}

/* Traces */

static double working_seconds(const struct rk_timeline *timeline)
{
	bool works_on_host = rk_works_on_host(timeline);
	double seconds = 0;

	/* A collective takes as long as it has to wait for the slowest. */
	RK_EACH(activity, &timeline->activities)
		if (!strstr(activity->name, "nccl"))
			seconds += rk_working_seconds(activity, works_on_host);
	return seconds;
}

static bool has_role(const struct rk_set *set, struct rk_role role)
{
	RK_EACH(member, &set->members)
		if (rk_is_same_role(member->role, role))
			return true;
	return false;
}

static int fail_for_nothing(const struct rk_trace *trace, struct rk_error *err)
{
	const struct rk_trace_summary *summary = rk_trace_summary(trace);

	if (!summary->complete)
		return rk_fail(err, RK_EINVALID,
			       "%s is cut short before its first times; copy it again",
			       summary->path);
	return rk_fail(err, RK_EINVALID, "%s has nothing that was timed; record a longer run",
		       summary->path);
}

/*
 * The others of a job wait for the process whose work takes the longest. `like`, which may be NULL,
 * names the one to take in its place.
 */
static int read_slowest(struct rk_studied_run *run, const struct rk_set *set,
			const struct rk_role *like, struct rk_error *err)
{
	bool is_named = like && has_role(set, *like);
	double most = -1;
	int rc = 0;

	RK_EACH(member, &set->members) {
		struct rk_timeline timeline = {0};

		if (rc == 0 && (!is_named || rk_is_same_role(member->role, *like)) &&
		    (rc = rk_read_timeline(&timeline, member->trace, err)) == 0 &&
		    timeline.activities.count && working_seconds(&timeline) > most) {
			most = working_seconds(&timeline);
			rk_timeline_free(&run->timed.timeline);
			*run = (struct rk_studied_run){member->trace, member->role,
						       set->members.count,
						       .timed.timeline = timeline};
		} else {
			rk_timeline_free(&timeline);
		}
	}
	if (rc == 0 && !run->trace)
		return fail_for_nothing(set->members.items[0].trace, err);
	return rc < 0 ? rc : rk_read_readings(&run->readings, run->trace, err);
}

int rk_study_traces(struct rk_study *study, const struct rk_set *sets, size_t count,
		    struct rk_error *err)
{
	struct rk_studied_run *last = &study->runs[count - 1];
	int rc;

	*study = (struct rk_study){.run_count = count};
	if ((rc = read_slowest(last, &sets[count - 1], NULL, err)) == 0 && count == 2)
		rc = read_slowest(&study->runs[0], &sets[0], &last->role, err);
	return rc < 0 ? rc : rk_study_timelines(study, err);
}

void rk_study_free(struct rk_study *study)
{
	for (struct rk_studied_run *run = study->runs; run < study->runs + RK_COUNT(study->runs);
	     run++) {
		rk_readings_free(run->readings);
		rk_timeline_free(&run->timed.timeline);
		rk_vec_free(&run->timed.iterations.boundaries);
		free(run->timed.shares);
		rk_pace_free(&run->pace);
		rk_vec_free(&run->budget.parts);
		rk_vec_free(&run->host.list);
		rk_vec_free(&run->warnings.list);
		rk_vec_free(&run->machine.list);
	}
	rk_vec_free(&study->split.shifts);
	rk_vec_free(&study->changes.list);
}
