/*
 * An anchor is a name that comes once in each iteration. It is known by what lies between its
 * occurrences: the same set of names, nearly every time.
 */
#include "speed/iterations.h"

#include "speed/shares.h"

#define FEWEST_REPEATS 4
/* With so many, the longer of two periods still shows drift. */
#define AMPLE_REPEATS 30
#define MAX_CANDIDATES 48
/* An anchor will do if it accounts for this share of what the best one does. */
#define GOOD_ENOUGH 0.9
/* A loop with less of the work's time is a phase or the set-up, and cannot stand for the run. */
#define LEAST_COVERED 0.8

struct name {
	const char *text;
	size_t count;
	size_t last_segment;  /* plus one */
	double covered;	      /* the seconds of work from its first occurrence to its last */
	double first_seconds; /* of work before the first */
	double regularity;
};

struct survey {
	const struct rk_timeline *timeline;
	RK_VEC(struct name) names; /* in the order in which they first came */
	struct rk_map places;	   /* by text, plus one */
	RK_VEC(uint32_t) sequence;
	double seconds; /* of all work */
	double best;	/* regularity */
	bool failed;	/* for lack of memory */
};

static bool is_in_sequence(const struct rk_activity *activity)
{
	return !activity->is_nested && activity->kind != RK_ACTIVITY_LOAD;
}

/* Adds it if it is new. NULL for lack of memory. */
static struct name *name_of(struct survey *s, const char *text, double seconds)
{
	struct rk_hash key = rk_hash_text(text);
	uint64_t place = s->names.count ? rk_map_get(&s->places, key) : 0;

	if (place)
		return &s->names.items[place - 1];
	if (!rk_vec_push(&s->names, (struct name){text, .first_seconds = seconds}) ||
	    !rk_map_put(&s->places, key, s->names.count))
		return NULL;
	return &s->names.items[s->names.count - 1];
}

static bool list_names(struct survey *s)
{
	bool works_on_host = rk_works_on_host(s->timeline);

	RK_EACH(activity, &s->timeline->activities) {
		double before = s->seconds;
		struct name *name;

		s->seconds += rk_working_seconds(activity, works_on_host);
		if (!is_in_sequence(activity))
			continue;
		if (!(name = name_of(s, activity->name, before)))
			return false;
		name->count++;
		name->covered = before - name->first_seconds;
		if (!rk_vec_push(&s->sequence, (uint32_t)(name - s->names.items)))
			return false;
	}
	return true;
}

/* The share of the sequence that lies in segments with the commonest set of names. */
static double regularity_of(struct survey *s, uint32_t anchor)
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

			s->failed |= !rk_map_put(&lengths, rk_key(0, signature), length);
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

/* The round after its last occurrence counts too. */
static bool spans_the_run(const struct survey *s, const struct name *name)
{
	return name->count >= FEWEST_REPEATS &&
	       name->covered * (double)name->count / (double)(name->count - 1) >=
		       LEAST_COVERED * s->seconds;
}

/* Of the names that come equally often, the first stands for all. */
static bool rate_candidates(struct survey *s)
{
	struct rk_map counts = {0};

	for (uint32_t i = 0; i < s->names.count && counts.count < MAX_CANDIDATES; i++) {
		struct name *name = &s->names.items[i];

		if (!spans_the_run(s, name) || rk_map_get(&counts, rk_key(0, name->count)))
			continue;
		s->failed |= !rk_map_put(&counts, rk_key(0, name->count), 1);
		name->regularity = regularity_of(s, i);
		s->best = RK_MAX(s->best, name->regularity);
	}
	rk_map_free(&counts);
	return !s->failed;
}

/* An inner loop fits as well as the outer one. That is the iteration, unless it has few rounds. */
static const char *choose_anchor(const struct survey *s)
{
	const struct name *chosen = NULL;

	RK_EACH(name, &s->names) {
		if (name->regularity == 0 || name->regularity < GOOD_ENOUGH * s->best)
			continue;
		if (!chosen || (RK_MIN(name->count, chosen->count) >= AMPLE_REPEATS
					? name->count < chosen->count
					: name->count > chosen->count))
			chosen = name;
	}
	return chosen ? chosen->text : NULL;
}

/* A comparison needs no drift, so it takes the outermost loop that both runs have. */
static void choose_shared_anchor(const char *anchors[2], const struct survey surveys[2])
{
	size_t fewest = SIZE_MAX;

	RK_EACH(name, &surveys[0].names) {
		uint64_t place = rk_map_get(&surveys[1].places, rk_hash_text(name->text));
		const struct name *twin = place ? &surveys[1].names.items[place - 1] : NULL;

		if (name->regularity == 0 || name->regularity < surveys[0].best / 2 ||
		    name->count >= fewest || !twin || !spans_the_run(&surveys[1], twin))
			continue;
		fewest = name->count;
		anchors[0] = name->text;
		anchors[1] = twin->text;
	}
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

static double work_between(const struct rk_timeline *timeline, size_t first, size_t end)
{
	bool works_on_host = rk_works_on_host(timeline);
	double seconds = 0;

	for (size_t at = first; at < end; at++)
		seconds += rk_working_seconds(&timeline->activities.items[at], works_on_host);
	return seconds;
}

/* A wait after the loop starts no iteration. */
static void measure_cover(struct rk_iterations *iterations, const struct rk_timeline *timeline)
{
	const struct rk_boundary *first = iterations->boundaries.items;
	const struct rk_boundary *last = first + rk_iteration_count(iterations);
	double all = work_between(timeline, 0, timeline->activities.count);

	if (last > first + 1 && all > 0 &&
	    work_between(timeline, last[-1].activity, last->activity) == 0) {
		iterations->boundaries.count--;
		last--;
	}
	iterations->covered =
		all > 0 ? work_between(timeline, first->activity, last->activity) / all : 1;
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
	if (iterations->boundaries.count) {
		date_boundaries(iterations, timeline);
		measure_cover(iterations, timeline);
	}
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
	iterations->covered = 1;
	return rk_vec_push(&iterations->boundaries, first) &&
	       rk_vec_push(&iterations->boundaries, end);
}

static bool cut_at(struct rk_iterations *iterations, const struct rk_timeline *timeline,
		   const char *anchor)
{
	iterations->anchor = anchor;
	return anchor ? cut(iterations, timeline) : rk_take_whole_run(iterations, timeline);
}

bool rk_find_iterations(struct rk_iterations *const *iterations,
			const struct rk_timeline *const *timelines, size_t count)
{
	struct survey surveys[2] = {0};
	const char *anchors[2] = {NULL};
	bool are_counted = true;
	bool ok = true;

	for (size_t i = 0; i < count; i++) {
		ok = ok && cut(iterations[i], timelines[i]);
		are_counted &= iterations[i]->boundaries.count >= FEWEST_REPEATS;
	}
	for (size_t i = 0; ok && !are_counted && i < count; i++) {
		surveys[i].timeline = timelines[i];
		ok = list_names(&surveys[i]) && rate_candidates(&surveys[i]);
		anchors[i] = choose_anchor(&surveys[i]);
	}
	if (ok && count == 2)
		choose_shared_anchor(anchors, surveys);
	for (size_t i = 0; i < count; i++) {
		ok = ok && (are_counted || cut_at(iterations[i], timelines[i], anchors[i]));
		rk_vec_free(&surveys[i].names);
		rk_vec_free(&surveys[i].sequence);
		rk_map_free(&surveys[i].places);
	}
	return ok;
}
