#include "explain/stream_history.h"

#define MAX_PER_ALLOCATION 256
#define MIN_SWEEP RK_MIB
#define MAX_BYTES (32 * RK_MIB)

static struct rk_stream_accesses *accesses_in(const struct rk_map_entry *slot)
{
	return (struct rk_stream_accesses *)(uintptr_t)slot->value;
}

const struct rk_stream_accesses *rk_accesses_to(const struct rk_stream_history *history,
						uint64_t allocation)
{
	static const struct rk_stream_accesses none;
	const struct rk_stream_accesses *known =
		rk_map_get_pointer(&history->by_allocation, rk_key(0, allocation));

	return known ? known : &none;
}

static size_t weight_of(const struct rk_stream_access *access)
{
	return sizeof *access + access->bytes.list.capacity * sizeof(struct rk_interval);
}

static void release(struct rk_stream_history *history, struct rk_stream_access *access)
{
	history->bytes -= weight_of(access);
	rk_spans_free(&access->bytes);
}

/* Drops those that have finished, and those of the events before `first`. */
static void thin_out(struct rk_stream_history *history, struct rk_stream_accesses *known,
		     uint64_t first)
{
	size_t kept = 0;

	RK_EACH(access, &known->list) {
		if (access->work.id < first || rk_clock_covers(&history->finished, &access->work))
			release(history, access);
		else
			known->list.items[kept++] = *access;
	}
	known->list.count = kept;
}

static void free_accesses(struct rk_stream_accesses *known)
{
	rk_stream_accesses_free(known);
	free(known);
}

/* The same for all allocations. Gives the oldest event that is left, or UINT64_MAX. */
static uint64_t thin_out_all(struct rk_stream_history *history, uint64_t first)
{
	struct rk_map *map = &history->by_allocation;
	struct rk_map left = {0};
	uint64_t oldest = UINT64_MAX;

	for (size_t i = 0; i < map->capacity; i++) {
		struct rk_stream_accesses *known = accesses_in(&map->slots[i]);

		if (!known)
			continue;
		thin_out(history, known, first);
		if (known->list.count && rk_map_put_pointer(&left, map->slots[i].key, known)) {
			oldest = RK_MIN(oldest, known->list.items[0].work.id);
		} else {
			thin_out(history, known, UINT64_MAX);
			free_accesses(known);
		}
	}
	rk_map_free(map);
	*map = left;
	return oldest;
}

static void sweep(struct rk_stream_history *history, uint64_t newest)
{
	uint64_t oldest = thin_out_all(history, 0);

	while (history->bytes > MAX_BYTES / 2)
		oldest = thin_out_all(history, oldest + (newest - oldest) / 2 + 1);
	history->sweep_at = 2 * history->bytes + MIN_SWEEP;
}

static bool are_equal(struct rk_interval a, struct rk_interval b)
{
	return a.start == b.start && a.end == b.end;
}

/* Whatever races with the older one then races with the newer one too. */
static bool repeats(const struct rk_stream_access *newer, const struct rk_stream_access *older)
{
	if (newer->work.queue != older->work.queue || newer->work.traits != older->work.traits ||
	    newer->action != older->action || !are_equal(newer->block, older->block) ||
	    !are_equal(newer->range, older->range) ||
	    newer->bytes.list.count != older->bytes.list.count)
		return false;
	for (size_t i = 0; i < newer->bytes.list.count; i++)
		if (!are_equal(newer->bytes.list.items[i], older->bytes.list.items[i]))
			return false;
	return true;
}

static void make_room(struct rk_stream_history *history, struct rk_stream_accesses *known,
		      const struct rk_stream_access *access)
{
	for (size_t i = known->list.count; i-- > 0;) {
		if (repeats(access, &known->list.items[i])) {
			release(history, &known->list.items[i]);
			rk_vec_remove(&known->list, i);
			return;
		}
	}
	if (known->list.count < MAX_PER_ALLOCATION)
		return;
	thin_out(history, known, 0);
	if (known->list.count > MAX_PER_ALLOCATION / 2)
		thin_out(history, known, known->list.items[known->list.count / 4].work.id + 1);
}

bool rk_remember_access(struct rk_stream_history *history, struct rk_stream_access *access)
{
	struct rk_hash key = rk_key(0, access->allocation);
	struct rk_stream_accesses *known = rk_map_get_pointer(&history->by_allocation, key);

	if (!known && (!(known = calloc(1, sizeof *known)) ||
		       !rk_map_put_pointer(&history->by_allocation, key, known))) {
		free(known);
		return false;
	}
	make_room(history, known, access);
	if (!rk_vec_push(&known->list, *access))
		return false;
	history->bytes += weight_of(access);
	access->bytes = (struct rk_spans){0};
	if (history->bytes >= history->sweep_at)
		sweep(history, access->work.id);
	return true;
}

void rk_stream_history_free(struct rk_stream_history *history)
{
	thin_out_all(history, UINT64_MAX);
	rk_clock_free(&history->finished);
}
