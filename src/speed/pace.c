#include "speed/pace.h"

#include "base/util.h"

#include <math.h>

/* From the first of the beats [first, end) that has a time to the last; zeros when none has. */
static struct rk_period period_of(const struct rk_pace *pace, size_t first, size_t end)
{
	struct rk_period period = {0};

	for (size_t i = first; i < end; i++) {
		struct rk_period own = pace->beats.items[i].period;

		if (!period.start)
			period.start = own.start;
		period.end = RK_MAX(period.end, own.end);
	}
	return period;
}

static bool observe(struct rk_circumstances *out, const struct rk_pace *pace,
		    const struct rk_episode *episode, const struct rk_readings *readings)
{
	/* A decay shows best towards its end. */
	size_t skipped = episode->kind == RK_DECAY ? (episode->end - episode->first) * 2 / 3 : 0;
	struct rk_period usual = period_of(pace, episode->usual_first, episode->usual_end);
	struct rk_period own = period_of(pace, episode->first + skipped, episode->end);

	if (!usual.end || !own.end || !rk_coverage_line(readings, usual).text[0])
		return true;
	out->coverage = rk_coverage_line(readings, own);
	/* With a gain, it is the earlier readings that were held back. */
	if (episode->kind == RK_GAIN)
		return rk_observe_change(&out->changes, readings, own, readings, usual);
	return rk_observe_change(&out->changes, readings, usual, readings, own);
}

int rk_study_pace(struct rk_pace *pace, const struct rk_readings *readings, struct rk_error *err)
{
	double *seconds = calloc(pace->beats.count + 1, sizeof *seconds);
	bool ok = seconds != NULL;

	for (size_t i = 0; ok && i < pace->beats.count; i++)
		seconds[i] = fmin(fmax(pace->beats.items[i].seconds, 1e-30), 1e30);
	ok = ok && rk_find_drift(&pace->drift, seconds, pace->beats.count);
	free(seconds);
	if (!ok)
		return rk_no_memory(err);
	pace->circumstances = calloc(pace->drift.episodes.count + 1, sizeof *pace->circumstances);
	if (!pace->circumstances)
		return rk_no_memory(err);
	for (size_t i = 0; readings && i < pace->drift.episodes.count; i++)
		if (!observe(&pace->circumstances[i], pace, &pace->drift.episodes.items[i],
			     readings))
			return rk_no_memory(err);
	return 0;
}

void rk_pace_free(struct rk_pace *pace)
{
	for (size_t i = 0; pace->circumstances && i < pace->drift.episodes.count; i++)
		rk_vec_free(&pace->circumstances[i].changes.list);
	free(pace->circumstances);
	rk_vec_free(&pace->drift.episodes);
	rk_vec_free(&pace->beats);
	*pace = (struct rk_pace){0};
}
