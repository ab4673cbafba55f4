#include "speed/budget.h"

#include "speed/shares.h"

#include <math.h>

struct drawing {
	struct rk_budget *budget;
	const struct rk_timed_run *run;
	bool works_on_host;
	struct rk_map places; /* of parts, plus one */
	struct rk_map shapes;
	double totals[RK_BATCHES];
	unsigned batches;
};

static struct rk_part *part_for(struct drawing *d, enum rk_part_kind kind, const char *name)
{
	struct rk_hash key = rk_key(kind, (uintptr_t)name);
	uint64_t place = rk_map_get(&d->places, key);

	if (!place && (!rk_vec_push(&d->budget->parts, (struct rk_part){kind, name}) ||
		       !rk_map_put(&d->places, key, place = d->budget->parts.count)))
		return NULL;
	return &d->budget->parts.items[place - 1];
}

static struct rk_part *part_of(struct drawing *d, const struct rk_activity *activity)
{
	static const enum rk_part_kind kinds[] = {RK_PART_KERNEL, RK_PART_GRAPH, RK_PART_COPY,
						  RK_PART_OP};

	if (activity->kind == RK_ACTIVITY_WAIT)
		return part_for(d, RK_PART_WAITING, "waiting");
	if (activity->kind == RK_ACTIVITY_LOAD)
		return part_for(d, RK_PART_LOADING, "loading code");
	return part_for(d, kinds[activity->kind], activity->name);
}

static bool is_counted(const struct drawing *d, const struct rk_activity *activity)
{
	if (activity->kind == RK_ACTIVITY_OP)
		return d->works_on_host && !activity->is_nested;
	return rk_is_device_work(activity) || !d->run->counts_instructions;
}

static bool add_activity(struct drawing *d, size_t index, unsigned batch, double *dealt)
{
	const struct rk_activity *activity = &d->run->timeline.activities.items[index];
	struct rk_hash shape = rk_key((uintptr_t)activity->name, activity->shape);
	struct rk_part *part = part_of(d, activity);
	double share = d->run->counts_instructions ? activity->seconds : d->run->shares[index];

	if (!part)
		return false;
	*dealt += share;
	part->batches[batch] += share;
	part->own_seconds +=
		rk_is_work(part) ? rk_working_seconds(activity, d->works_on_host) : share;
	part->launches++;
	part->work += (double)activity->work;
	if (activity->kind == RK_ACTIVITY_WAIT)
		d->budget->blocked += activity->host_seconds;
	if (rk_map_get(&d->shapes, shape))
		return true;
	part->shapes += rk_mix(0, activity->shape);
	return rk_map_put(&d->shapes, shape, 1);
}

double rk_seconds_of(const struct rk_timed_run *run, size_t first, size_t end)
{
	const struct rk_boundary *boundaries = run->iterations.boundaries.items;
	double seconds = 0;

	if (!run->counts_instructions)
		return boundaries[end].time - boundaries[first].time;
	for (size_t at = boundaries[first].activity; at < boundaries[end].activity; at++)
		seconds += rk_working_seconds(&run->timeline.activities.items[at], false);
	return seconds;
}

double rk_blocked_seconds(const struct rk_timed_run *run, size_t first, size_t end, uint32_t thread)
{
	const struct rk_boundary *boundaries = run->iterations.boundaries.items;
	double seconds = 0;

	RK_EACH(activity, &run->timeline.activities)
		if (activity->kind == RK_ACTIVITY_WAIT && activity->thread == thread)
			seconds += fmax(fmin(activity->called + activity->host_seconds,
					     boundaries[end].time) -
						fmax(activity->called, boundaries[first].time),
					0);
	return seconds;
}

/* Whatever time is left is the host's own. */
static bool add_batch(struct drawing *d, unsigned batch, size_t first, size_t end)
{
	const struct rk_boundary *boundaries = d->run->iterations.boundaries.items;
	double seconds = rk_seconds_of(d->run, first, end);
	double count = (double)(end - first);
	struct rk_part *host;
	double dealt = 0;

	for (size_t at = boundaries[first].activity; at < boundaries[end].activity; at++)
		if (is_counted(d, &d->run->timeline.activities.items[at]) &&
		    !add_activity(d, at, batch, &dealt))
			return false;
	if (!d->run->counts_instructions) {
		if (!(host = part_for(d, RK_PART_HOST, "host code")))
			return false;
		host->batches[batch] = fmax(seconds - dealt, 0);
		host->own_seconds += host->batches[batch];
	}
	RK_EACH(part, &d->budget->parts) {
		part->seconds.value += part->batches[batch];
		part->batches[batch] /= count;
	}
	d->budget->seconds.value += seconds;
	d->totals[batch] = seconds / count;
	return true;
}

/* `mean` comes with the sum as its value. */
static void finish_mean(struct rk_mean *mean, const double *batches, const struct drawing *d)
{
	mean->value /= (double)d->budget->iterations;
	mean->batches = d->batches;
	for (unsigned i = 0; i < d->batches && d->batches > 1; i++)
		mean->variance += (batches[i] - mean->value) * (batches[i] - mean->value) /
				  (d->batches * (d->batches - 1));
}

static int part_order(const void *a, const void *b)
{
	const struct rk_part *x = a;
	const struct rk_part *y = b;

	return x->seconds.value == y->seconds.value ? strcmp(x->name, y->name)
						    : RK_ORDER(y->seconds.value, x->seconds.value);
}

bool rk_draw_budget(struct rk_budget *budget, const struct rk_timed_run *run, size_t first,
		    size_t end)
{
	size_t count = end - first;
	struct drawing d = {budget, run, rk_works_on_host(&run->timeline),
			    .batches = RK_MIN(count, RK_BATCHES)};
	bool ok = true;

	*budget = (struct rk_budget){count};
	for (unsigned i = 0; ok && i < d.batches; i++)
		ok = add_batch(&d, i, first + count * i / d.batches,
			       first + count * (i + 1) / d.batches);
	finish_mean(&budget->seconds, d.totals, &d);
	budget->blocked /= (double)count;
	RK_EACH(part, &budget->parts) {
		finish_mean(&part->seconds, part->batches, &d);
		part->own_seconds /= (double)count;
		part->launches /= (double)count;
		part->work /= (double)count;
	}
	rk_vec_sort(&budget->parts, part_order);
	rk_map_free(&d.places);
	rk_map_free(&d.shapes);
	return ok;
}

struct rk_part rk_total_of(const struct rk_budget *budget, enum rk_part_kind kind)
{
	struct rk_part total = {kind};

	RK_EACH(part, &budget->parts) {
		if (part->kind != kind)
			continue;
		total.seconds.value += part->seconds.value;
		total.launches += part->launches;
		total.work += part->work;
	}
	return total;
}

double rk_busy_seconds(const struct rk_budget *budget)
{
	double seconds = 0;

	RK_EACH(part, &budget->parts)
		seconds += rk_is_work(part) ? part->seconds.value : 0;
	return seconds;
}

/* Student's t, for 95% and so many batches. */
static struct rk_estimate around(double value, double variance, unsigned batches)
{
	static const double factors[RK_BATCHES + 1] = {0,    0,	   12.71, 4.30, 3.18, 2.78, 2.57,
						       2.45, 2.36, 2.31,  2.26, 2.23, 2.20, 2.18,
						       2.16, 2.14, 2.13,  2.12, 2.11, 2.10, 2.09};
	double margin = batches > 1 ? factors[batches] * sqrt(variance) : INFINITY;

	return (struct rk_estimate){value, value - margin, value + margin};
}

struct rk_estimate rk_estimate_mean(struct rk_mean mean)
{
	return around(mean.value, mean.variance, mean.batches);
}

struct rk_estimate rk_estimate_growth(struct rk_mean from, struct rk_mean to)
{
	return around(to.value - from.value, from.variance + to.variance,
		      RK_MIN(from.batches, to.batches));
}
