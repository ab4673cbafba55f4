#include "speed/spells.h"

#include "base/util.h"

#include <math.h>

#define CHUNKS 5
#define MAD_TO_DEVIATION 1.4826
/* A spell lies this far above its baseline, both in deviations and as a logarithm. */
#define LEAST_DEVIATIONS 5
#define LEAST_EXCESS 0.1

#define SHORTEST_STALL 3
#define LEAST_COST 0.001 /* as a share of the run */
#define MOST_CHANCE 0.005
/* Fewer readings are a stall only when the run hangs: for so many readings, and such a share. */
#define HANG_READINGS 20
#define HANG_COST 0.1

#define PERIOD_TOLERANCE 0.05
#define NONE SIZE_MAX

struct baseline {
	size_t chunk_size;
	double levels[CHUNKS];
	double limit; /* of the excess over them */
};

/* Each chunk takes the slowest level around it, so that a lasting change makes no spell. */
static struct baseline find_baseline(struct rk_series series, double *scratch)
{
	struct baseline base = {.chunk_size = RK_MAX(rk_divide_up(series.count, CHUNKS), 7)};
	size_t chunks = rk_divide_up(series.count, base.chunk_size);
	double medians[CHUNKS] = {0};
	double spread;

	for (size_t i = 0; i < chunks; i++) {
		size_t end = RK_MIN((i + 1) * base.chunk_size, series.count);
		size_t first = end - RK_MIN(end, base.chunk_size);

		medians[i] = rk_series_median(rk_series_part(series, first, end), scratch);
	}
	for (size_t i = 0; i < chunks; i++) {
		double around = fmax(medians[i ? i - 1 : 0], medians[RK_MIN(i + 1, chunks - 1)]);

		base.levels[i] = fmax(medians[i], around);
	}
	for (size_t i = 0; i < series.count; i++)
		scratch[i] = fabs(series.values[i] - medians[i / base.chunk_size]);
	spread = rk_series_median((struct rk_series){scratch, series.count}, scratch);
	base.limit = fmax(LEAST_EXCESS, LEAST_DEVIATIONS * MAD_TO_DEVIATION * spread);
	return base;
}

/* A spell goes on down to half of the limit, so that noise does not cut it into parts. */
static bool collect(struct rk_spells *spells, struct rk_series series, const struct baseline *base)
{
	for (size_t i = 0; i < series.count; i++) {
		struct rk_spell spell = {.first = i};
		double level = base->levels[i / base->chunk_size];
		size_t over = 0;

		for (; i < series.count && series.values[i] - level > base->limit / 2; i++) {
			over += series.values[i] - level > base->limit;
			spell.lost += expm1(series.values[i] - level);
		}
		spell.end = i;
		if (over && 2 * over >= spell.end - spell.first &&
		    !rk_vec_push(&spells->list, spell))
			return false;
	}
	return true;
}

/* The next spell in a direction that costs about as much as `like`. */
static size_t next_peer(const struct rk_spells *spells, size_t from, int direction, size_t like)
{
	const struct rk_spell *items = spells->list.items;

	if (from == NONE)
		return NONE;
	for (size_t i = from + direction; i < spells->list.count; i += direction)
		if (items[i].lost < 2 * items[like].lost && items[like].lost < 2 * items[i].lost)
			return i;
	return NONE;
}

static bool are_evenly_spaced(double a, double b, double c)
{
	return fabs((c - b) - (b - a)) <= 1 + PERIOD_TOLERANCE * (b - a);
}

/* Whether it is one of three like spells at equal distances. The start may stand for the first. */
static bool is_routine(const struct rk_spells *spells, size_t index)
{
	size_t before = next_peer(spells, index, -1, index);
	size_t after = next_peer(spells, index, 1, index);
	size_t row[] = {next_peer(spells, before, -1, index), before, index, after,
			next_peer(spells, after, 1, index)};
	const struct rk_spell *items = spells->list.items;

	for (size_t i = 0; i < 3; i++) {
		size_t start = row[i] == NONE ? 0 : items[row[i]].end;

		if (row[i + 1] != NONE && row[i + 2] != NONE &&
		    are_evenly_spaced(start, items[row[i + 1]].end, items[row[i + 2]].end))
			return true;
	}
	return false;
}

static size_t outliers_in(const struct rk_spell *spell)
{
	return RK_MIN(spell->end - spell->first, SHORTEST_STALL);
}

static bool is_stall(const struct rk_spells *spells, size_t index, size_t outliers, double count)
{
	const struct rk_spell *spell = &spells->list.items[index];
	size_t length = spell->end - spell->first;
	double rate = (double)(outliers - outliers_in(spell) + 1) / count;
	bool is_long = length >= SHORTEST_STALL && count * pow(rate, length) < MOST_CHANCE;
	bool is_hang = spell->lost >= fmax(HANG_READINGS, HANG_COST * count);

	return (is_long || is_hang) && spell->lost >= LEAST_COST * count &&
	       !is_routine(spells, index);
}

bool rk_find_spells(struct rk_spells *spells, struct rk_series series, double *scratch)
{
	struct baseline base = find_baseline(series, scratch);
	struct rk_spell *last;
	size_t outliers = 0;

	if (!collect(spells, series, &base))
		return false;
	if (!spells->list.count)
		return true;
	RK_EACH(spell, &spells->list)
		outliers += outliers_in(spell);
	for (size_t i = 0; i < spells->list.count; i++)
		spells->list.items[i].is_stall = is_stall(spells, i, outliers, series.count);

	last = &spells->list.items[spells->list.count - 1];
	if (last->end == series.count) {
		if (last->is_stall && last->end - last->first >= SHORTEST_STALL)
			spells->list.count--;
		else
			last->is_stall = false;
	}
	return true;
}
