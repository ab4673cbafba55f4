/*
 * An anchor is a name that comes once in each iteration. It is known by what lies between its
 * occurrences: the same set of names, nearly every time.
 */
#include "speed/iterations.h"

#define FEWEST_REPEATS 4
/* With so many, the longer of two periods still shows drift. */
#define AMPLE_REPEATS 30
#define MAX_CANDIDATES 48
/* An anchor will do if it accounts for this share of what the best one does. */
#define GOOD_ENOUGH 0.9

struct name {
	const char *text;
	size_t count;
	size_t last_segment; /* plus one */
	double coverage;
};

struct survey {
	const struct rk_timeline *timeline;
	RK_VEC(struct name) names; /* in the order in which they first came */
	struct rk_map places;	   /* by text, plus one */
	RK_VEC(uint32_t) sequence;
};

static bool is_in_sequence(const struct rk_activity *activity)
{
	return !activity->is_nested && activity->kind != RK_ACTIVITY_LOAD;
}

static bool list_names(struct survey *s)
{
	RK_EACH(activity, &s->timeline->activities) {
		struct rk_hash key = rk_key(0, (uintptr_t)activity->name);
		uint64_t place = rk_map_get(&s->places, key);

		if (!is_in_sequence(activity))
			continue;
		if (!place && (!rk_vec_push(&s->names, (struct name){activity->name}) ||
			       !rk_map_put(&s->places, key, place = s->names.count)))
			return false;
		s->names.items[place - 1].count++;
		if (!rk_vec_push(&s->sequence, place - 1))
			return false;
	}
	return true;
}

/* The share of the sequence that lies in segments with the commonest set of names. */
static double coverage_of(struct survey *s, uint32_t anchor)
{
	struct rk_map lengths = {0};
	uint64_t signature = 0;
	uint64_t most = 0;
	size_t start = SIZE_MAX;

	RK_EACH(name, &s->names)
		name->last_segment = 0;
	for (size_t at = 0; at < s->sequence.count; at++) {
		uint32_t index = s->sequence.items[at];

		if (index == anchor && start != SIZE_MAX) {
			uint64_t length = rk_map_get(&lengths, rk_key(0, signature)) + at - start;

			rk_map_put(&lengths, rk_key(0, signature), length);
			most = RK_MAX(most, length);
		}
		if (index == anchor) {
			start = at;
			signature = 0;
		}
		if (start != SIZE_MAX && s->names.items[index].last_segment != start + 1) {
			s->names.items[index].last_segment = start + 1;
			signature += rk_mix(0, index);
		}
	}
	rk_map_free(&lengths);
	return (double)most / (double)s->sequence.count;
}

/* Of the names that come equally often, the first stands for all. Returns the best coverage. */
static double rate_candidates(struct survey *s)
{
	struct rk_map counts = {0};
	double best = 0;

	for (uint32_t i = 0; i < s->names.count && counts.count < MAX_CANDIDATES; i++) {
		struct name *name = &s->names.items[i];

		if (name->count < FEWEST_REPEATS || rk_map_get(&counts, rk_key(0, name->count)))
			continue;
		rk_map_put(&counts, rk_key(0, name->count), 1);
		name->coverage = coverage_of(s, i);
		best = RK_MAX(best, name->coverage);
	}
	rk_map_free(&counts);
	return best;
}

static size_t count_in(const struct rk_timeline *timeline, const char *name)
{
	size_t count = 0;

	RK_EACH(activity, &timeline->activities)
		count += is_in_sequence(activity) && rk_streq(activity->name, name);
	return count;
}

/* An inner loop fits as well as the outer one. That is the iteration, unless it has few rounds. */
static bool is_better(const struct name *a, const struct name *b)
{
	if (a->count >= AMPLE_REPEATS && b->count >= AMPLE_REPEATS)
		return a->count < b->count;
	return a->count > b->count;
}

static const char *choose_anchor(struct survey *s, const struct rk_timeline *other)
{
	double best = rate_candidates(s);
	const struct name *chosen = NULL;
	bool is_shared = false;

	RK_EACH(name, &s->names) {
		bool is_fit = name->coverage > 0 && name->coverage >= GOOD_ENOUGH * best;
		bool is_in_both = other && name->coverage >= best / 2 && name->coverage > 0 &&
				  count_in(other, name->text) == name->count;

		if ((is_fit || is_in_both) &&
		    (!chosen || (is_in_both == is_shared ? is_better(name, chosen) : is_in_both))) {
			chosen = name;
			is_shared = is_in_both;
		}
	}
	return chosen ? chosen->text : NULL;
}

/* The host may run far ahead of the device, so an iteration starts when the device comes to it. */
static void date_boundaries(struct rk_iterations *iterations, const struct rk_timeline *timeline)
{
	const struct rk_activity *activities = timeline->activities.items;
	const struct rk_boundary *last =
		&iterations->boundaries.items[iterations->boundaries.count - 1];
	double latest = 0;

	RK_EACH(boundary, &iterations->boundaries) {
		size_t end = boundary < last ? boundary[1].activity : timeline->activities.count;
		size_t at = boundary->activity;

		while (at < end &&
		       !(rk_is_device_work(&activities[at]) && activities[at].seconds > 0))
			at++;
		boundary->time =
			at < end ? activities[at].start : activities[boundary->activity].called;
		latest = boundary->time = RK_MAX(boundary->time, latest);
	}
}

static bool cut(struct rk_iterations *iterations, const struct rk_timeline *timeline)
{
	uint64_t next = 0;

	iterations->boundaries.count = 0;
	for (size_t at = 0; at < timeline->activities.count; at++) {
		const struct rk_activity *activity = &timeline->activities.items[at];
		bool starts =
			iterations->anchor
				? activity->name == iterations->anchor && is_in_sequence(activity)
				: activity->kind == RK_ACTIVITY_OP && activity->iteration >= next;

		if (!starts)
			continue;
		next = activity->iteration + 1;
		if (!rk_vec_push(&iterations->boundaries, (struct rk_boundary){at}))
			return false;
	}
	if (iterations->boundaries.count)
		date_boundaries(iterations, timeline);
	return true;
}

bool rk_take_whole_run(struct rk_iterations *iterations, const struct rk_timeline *timeline)
{
	struct rk_boundary first = {0, timeline->activities.items[0].called};
	struct rk_boundary end = {timeline->activities.count, first.time};

	RK_EACH(activity, &timeline->activities)
		end.time = RK_MAX(end.time, RK_MAX(activity->called + activity->host_seconds,
						   activity->start + activity->seconds));
	iterations->boundaries.count = 0;
	iterations->anchor = NULL;
	iterations->is_whole_run = true;
	return rk_vec_push(&iterations->boundaries, first) &&
	       rk_vec_push(&iterations->boundaries, end);
}

bool rk_find_iterations(struct rk_iterations *iterations, const struct rk_timeline *timeline,
			const struct rk_timeline *other)
{
	struct survey s = {timeline};
	bool ok = cut(iterations, timeline);

	if (!ok || iterations->boundaries.count >= FEWEST_REPEATS)
		return ok;
	ok = list_names(&s);
	if (ok && (iterations->anchor = choose_anchor(&s, other)))
		ok = cut(iterations, timeline);
	else if (ok)
		ok = rk_take_whole_run(iterations, timeline);
	rk_vec_free(&s.names);
	rk_vec_free(&s.sequence);
	rk_map_free(&s.places);
	return ok;
}
