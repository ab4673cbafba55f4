/*
 * Order counts only within a lane. Whether that is a stream, or a thread's use of a stream, or the
 * whole run, depends on the program. So each is tried, and the one that pairs the most is kept.
 */
#include "compare/sequence.h"

#include "base/map.h"
#include "base/util.h"

#define SIGNATURE_ITEMS 16

enum grouping {
	AS_ONE,
	BY_STREAM,
	BY_THREAD,
	/* Workers that share a queue: a step with unique data is paired wherever it is. */
	BY_DATA_THEN_THREAD,
};

/*
 * Lanes are paired by their first items. The signatures below OF_INPUTS cover the details of one
 * item, of two and so on, since drift spoils the later ones. Up to OF_THREAD only a unique one
 * counts.
 */
enum signature {
	OF_INPUTS = SIGNATURE_ITEMS,
	OF_THREAD, /* the names, and the thread that other lanes have paired this one's with */
	OF_DETAILS,
	OF_NAMES,
	OF_NOTHING,
	SIGNATURES
};

struct lane {
	size_t first;
	size_t count;
	uint64_t signatures[SIGNATURES];
	bool is_paired;
};

/* A run's unpaired items, lane after lane. The lanes are in the order of their first use. */
struct lanes {
	struct rk_items *run;
	uint32_t *order;
	RK_VEC(struct lane) list;
};

static struct rk_hash lane_key(const struct rk_item *item, enum grouping grouping)
{
	return rk_key(grouping >= BY_THREAD ? item->thread : 0,
		      grouping >= BY_STREAM ? item->stream : 0);
}

static void add_to_lane(struct lanes *lanes, struct lane *lane, const struct rk_item *item)
{
	if (lane->count < SIGNATURE_ITEMS) {
		lane->signatures[OF_DETAILS] = rk_mix(lane->signatures[OF_DETAILS], item->detail);
		lane->signatures[lane->count] = lane->signatures[OF_DETAILS];
		if (lane->count < 2)
			lane->signatures[OF_INPUTS] =
				rk_mix(lane->signatures[OF_INPUTS], item->inputs);
		lane->signatures[OF_NAMES] = rk_mix(lane->signatures[OF_NAMES], item->name);
	}
	lanes->order[lane->first + lane->count++] = item - lanes->run->list.items;
}

/* Adds one if need be. NULL when out of memory. */
static struct lane *lane_of(struct lanes *lanes, struct rk_map *numbers, struct rk_hash key)
{
	uint64_t number = rk_map_get(numbers, key);

	if (number && number <= lanes->list.count)
		return &lanes->list.items[number - 1];
	if (!rk_vec_push(&lanes->list, (struct lane){0}) ||
	    !rk_map_put(numbers, key, lanes->list.count))
		return NULL;
	return &lanes->list.items[lanes->list.count - 1];
}

static bool find_lanes(struct lanes *lanes, enum grouping grouping)
{
	struct rk_map numbers = {0};
	bool ok = (lanes->order = calloc(lanes->run->list.count + 1, sizeof *lanes->order));
	size_t placed = 0;
	struct lane *lane;

	RK_EACH(item, &lanes->run->list)
		if ((ok = ok && (lane = lane_of(lanes, &numbers, lane_key(item, grouping)))))
			lane->count += item->partner == RK_UNPAIRED;
	RK_EACH(each, &lanes->list) {
		size_t count = each->count;

		*each = (struct lane){placed};
		placed += count;
	}
	RK_EACH(item, &lanes->run->list)
		if (ok && item->partner == RK_UNPAIRED &&
		    (lane = lane_of(lanes, &numbers, lane_key(item, grouping))))
			add_to_lane(lanes, lane, item);
	rk_map_free(&numbers);
	return ok;
}

static void free_lanes(struct lanes *lanes)
{
	free(lanes->order);
	rk_vec_free(&lanes->list);
}

static struct rk_sequence sequence_of(const struct lanes *lanes, const struct lane *lane)
{
	return (struct rk_sequence){lanes->run->list.items, lanes->order + lane->first,
				    lane->count};
}

/* Counts the unpaired lanes of each signature, and lets `numbered` lead from each number to its
 * lane. */
static bool number_lanes(struct rk_map *counts, struct rk_map *numbered, struct lanes *lanes,
			 enum signature signature)
{
	RK_EACH(lane, &lanes->list) {
		struct rk_hash key = rk_key(0, lane->signatures[signature]);
		uint64_t number = rk_map_get(counts, key) + 1;

		if (!lane->is_paired &&
		    (!rk_map_put(counts, key, number) ||
		     !rk_map_put_pointer(numbered, rk_key(number, key.low), lane)))
			return false;
	}
	return true;
}

/* The n-th lane with a signature goes with the other run's n-th. */
static bool align_lanes(struct lanes *a, struct lanes *b, enum signature signature)
{
	struct rk_map counts[2] = {0};
	struct rk_map numbered[2] = {0};
	bool ok = number_lanes(&counts[0], &numbered[0], a, signature) &&
		  number_lanes(&counts[1], &numbered[1], b, signature);

	for (size_t i = 0; ok && i < numbered[0].capacity; i++) {
		struct rk_hash key = numbered[0].slots[i].key;
		struct lane *lane = (struct lane *)(uintptr_t)numbered[0].slots[i].value;
		struct lane *other = lane ? rk_map_get_pointer(&numbered[1], key) : NULL;
		uint64_t alike = rk_map_get(&counts[0], rk_key(0, key.low)) +
				 rk_map_get(&counts[1], rk_key(0, key.low));

		if (!other || (signature <= OF_THREAD && (alike > 2 || !key.low)))
			continue;
		lane->is_paired = other->is_paired = true;
		ok = rk_align_sequences(sequence_of(a, lane), sequence_of(b, other));
	}
	for (int side = 0; side < 2; side++) {
		rk_map_free(&counts[side]);
		rk_map_free(&numbered[side]);
	}
	return ok;
}

static const struct rk_item *first_paired(const struct lanes *lanes, const struct lane *lane)
{
	for (size_t i = 0; lane->is_paired && i < lane->count; i++)
		if (lanes->run->list.items[lanes->order[lane->first + i]].partner != RK_UNPAIRED)
			return &lanes->run->list.items[lanes->order[lane->first + i]];
	return NULL;
}

/* Both runs' signatures take the second run's number for a thread. */
static bool sign_with_threads(struct lanes sides[2])
{
	struct rk_map threads = {0};
	bool ok = true;

	RK_EACH(lane, &sides[0].list) {
		const struct rk_item *item = first_paired(&sides[0], lane);

		if (item)
			ok = ok &&
			     rk_map_put(&threads, rk_key(0, item->thread),
					sides[1].run->list.items[item->partner].thread + 1ULL);
	}
	for (int side = 0; side < 2; side++) {
		RK_EACH(lane, &sides[side].list) {
			uint64_t own = lane->count ? sides[side]
							     .run->list
							     .items[sides[side].order[lane->first]]
							     .thread
						   : 0;
			uint64_t thread = side ? own + 1 : rk_map_get(&threads, rk_key(0, own));

			lane->signatures[OF_THREAD] = rk_mix(thread, lane->signatures[OF_NAMES]);
		}
	}
	rk_map_free(&threads);
	return ok;
}

static bool pair_by_data(struct rk_items *a, struct rk_items *b)
{
	size_t most = RK_MAX(a->list.count, b->list.count);
	uint32_t *order = calloc(2 * most + 1, sizeof *order);
	uint32_t *places = order + most;
	bool ok;

	for (size_t i = 0; order && i < most; i++)
		order[i] = i;
	ok = order &&
	     rk_match_unique(places, (struct rk_sequence){a->list.items, order, a->list.count},
			     (struct rk_sequence){b->list.items, order, b->list.count});
	for (size_t i = 0; ok && i < a->list.count; i++) {
		if (places[i] == RK_UNPAIRED)
			continue;
		a->list.items[i].partner = places[i];
		b->list.items[places[i]].partner = i;
	}
	free(order);
	return ok;
}

static bool align_by(struct rk_items *a, struct rk_items *b, enum grouping grouping)
{
	struct lanes sides[] = {{a}, {b}};
	bool ok = true;

	for (int side = 0; side < 2; side++)
		RK_EACH(item, &sides[side].run->list)
			item->partner = RK_UNPAIRED;
	if (grouping == BY_DATA_THEN_THREAD)
		ok = pair_by_data(a, b);
	ok = ok && find_lanes(&sides[0], grouping) && find_lanes(&sides[1], grouping);
	for (enum signature signature = 0; ok && signature < SIGNATURES; signature++)
		ok = (signature != OF_THREAD || sign_with_threads(sides)) &&
		     align_lanes(&sides[0], &sides[1], signature);
	free_lanes(&sides[0]);
	free_lanes(&sides[1]);
	return ok;
}

static uint64_t score(const struct rk_items *a, const struct rk_items *b)
{
	uint64_t points = 0;

	RK_EACH(item, &a->list)
		if (item->partner != RK_UNPAIRED)
			points += (item->name == b->list.items[item->partner].name) +
				  (item->detail == b->list.items[item->partner].detail);
	return points;
}

static enum grouping finest_grouping(const struct rk_items *run)
{
	enum grouping finest = AS_ONE;

	RK_EACH(item, &run->list) {
		if (item->thread != run->list.items[0].thread)
			return BY_DATA_THEN_THREAD;
		if (item->stream != run->list.items[0].stream)
			finest = BY_STREAM;
	}
	return finest;
}

/* Of two that pair as many, the one that follows the lanes is less likely to do so by chance. */
int rk_align(struct rk_items *a, struct rk_items *b, struct rk_error *err)
{
	enum grouping finest = RK_MAX(finest_grouping(a), finest_grouping(b));
	enum grouping best = AS_ONE;
	uint64_t most = 0;

	if (a->list.count + b->list.count >= RK_UNPAIRED)
		return rk_fail(err, RK_EUNSUPPORTED, "the traces have too many events to align");
	for (enum grouping grouping = AS_ONE; grouping <= finest; grouping++) {
		uint64_t points;

		if (!align_by(a, b, grouping))
			return rk_no_memory(err);
		points = score(a, b);
		if (points > most || (points == most && grouping != BY_DATA_THEN_THREAD))
			best = grouping;
		most = RK_MAX(most, points);
	}
	return best == finest || align_by(a, b, best) ? 0 : rk_no_memory(err);
}
