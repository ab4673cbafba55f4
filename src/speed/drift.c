/* Sets the first readings apart, takes the slow spells out, and names what the rest does. */
#include "speed/drift.h"

#include "base/util.h"
#include "speed/pieces.h"
#include "speed/spells.h"

#include <math.h>

#define FEWEST_READINGS 8
#define MOST_STALLS 10
/* As logarithms. */
#define LEAST_CHANGE 0.02
#define LEAST_STALL 0.05

/* So many first readings are each held against the few that follow. */
#define ODD_READINGS 3
#define FOLLOWING_READINGS 5
#define ODD_DEVIATIONS 4
/* A gain within this share of the run ends its warm-up. */
#define WARM_UP_SHARE 0.15
#define TRANSITION_SHARE 0.08

struct study {
	struct rk_drift *drift;
	struct rk_series all;
	struct rk_series calm; /* without the first readings and the spells */
	size_t *origins; /* for each of those its index in `all`, and then the count of that */
	double *scratch;
	struct rk_pieces pieces; /* of `calm` */
};

static size_t count_odd_readings(const struct study *s)
{
	double limit = fmax(ODD_DEVIATIONS * s->drift->noise, 2 * LEAST_CHANGE);

	for (size_t count = RK_MIN(ODD_READINGS, s->all.count / 4); count > 0; count--) {
		double level = rk_series_median(
			rk_series_part(s->all, count, count + FOLLOWING_READINGS), s->scratch);

		if (fabs(s->all.values[0] - level) > limit &&
		    fabs(s->all.values[count - 1] - level) > limit)
			return count;
	}
	return 0;
}

/* Holds [first, end) against the calm readings next to it: those before, if there are enough. */
static bool add_spell(struct study *s, enum rk_episode_kind kind, size_t first, size_t end)
{
	size_t wanted = RK_MAX(2 * (end - first), 30);
	size_t place = 0, usual_first, usual_end;
	struct rk_episode episode = {.kind = kind, .first = first, .end = end};

	while (place < s->calm.count && s->origins[place] < end)
		place++;
	if (kind == RK_STALL && place >= RK_SHORTEST_PIECE) {
		usual_first = place - RK_MIN(place, wanted);
		usual_end = place;
	} else {
		usual_first = place;
		usual_end = RK_MIN(place + wanted, s->calm.count);
		RK_EACH(piece, &s->pieces)
			if (piece->end > place)
				usual_end = RK_MIN(usual_end, piece->end);
	}
	episode.usual_first = s->origins[usual_first];
	episode.usual_end = s->origins[usual_end - 1] + 1;
	episode.loss = rk_series_loss(rk_series_part(s->calm, usual_first, usual_end),
				      rk_series_part(s->all, first, end), s->scratch);
	return rk_vec_push(&s->drift->episodes, episode);
}

static int by_cost(const void *a, const void *b)
{
	const struct rk_spell *x = a, *y = b;

	return x->lost != y->lost ? RK_ORDER(y->lost, x->lost) : RK_ORDER(x->first, y->first);
}

static bool add_stalls(struct study *s, struct rk_spells *spells)
{
	size_t count = 0;

	rk_vec_sort(&spells->list, by_cost);
	RK_EACH(spell, &spells->list)
		if (spell->is_stall && spell->first >= s->drift->steady_from &&
		    count++ < MOST_STALLS && !add_spell(s, RK_STALL, spell->first, spell->end))
			return false;
	return true;
}

/* The length of either end of a slope, by which it is measured. */
static size_t tip_of(size_t length)
{
	return RK_MIN(RK_MAX(length / 10, RK_SHORTEST_PIECE), length / 2);
}

/* Adds the calm readings [first, end), unless their change is too small. */
static bool add_change(struct study *s, enum rk_episode_kind kind, struct rk_piece usual,
		       size_t first, size_t end, bool is_gradual)
{
	size_t measured = is_gradual ? end - RK_MAX(tip_of(end - first), 1) : first;
	struct rk_episode episode = {
		.kind = kind,
		.first = s->origins[first],
		.end = s->origins[end],
		.usual_first = s->origins[usual.first],
		.usual_end = s->origins[usual.end - 1] + 1,
		.loss = rk_series_loss(rk_series_part(s->calm, usual.first, usual.end),
				       rk_series_part(s->calm, measured, end), s->scratch),
	};
	double size = kind == RK_GAIN ? -episode.loss.value : episode.loss.value;

	if (kind == RK_GAIN && episode.loss.high >= 0)
		return true;
	return size < (kind == RK_STALL ? LEAST_STALL : LEAST_CHANGE) ||
	       rk_vec_push(&s->drift->episodes, episode);
}

/* Returns the first piece after the warm-up. */
static size_t skip_warm_up(struct study *s)
{
	const struct rk_piece *pieces = s->pieces.items;
	size_t next = 0;

	while (next + 1 < s->pieces.count &&
	       (double)pieces[next].end <= WARM_UP_SHARE * (double)s->calm.count &&
	       pieces[next].from - pieces[next + 1].to >= LEAST_CHANGE)
		next++;
	if (next > 0)
		s->drift->steady_from = s->origins[pieces[next].first];
	return next;
}

/* A curve is fitted by several slopes, but is one decay. */
static void join_slopes(struct study *s, size_t start)
{
	for (size_t i = s->pieces.count - 1; i > start; i--) {
		struct rk_piece *next = &s->pieces.items[i], *piece = next - 1;

		if ((piece->to - piece->from) * (next->to - next->from) > 0 &&
		    fabs(next->from - piece->to) < LEAST_CHANGE) {
			piece->end = next->end;
			piece->to = next->to;
			rk_vec_remove(&s->pieces, i);
		}
	}
}

/* A short piece on the way from one level to another is the start of the second. */
static void join_transitions(struct study *s, size_t start)
{
	for (size_t i = s->pieces.count - 1; i > start + 1; i--) {
		struct rk_piece *next = &s->pieces.items[i], *piece = next - 1, *before = next - 2;
		double level = (piece->from + piece->to) / 2;
		size_t length = piece->end - piece->first;

		if ((level - before->to) * (next->from - level) > 0 &&
		    (double)length <= TRANSITION_SHARE * (double)s->calm.count &&
		    3 * length <= next->end - next->first) {
			next->first = piece->first;
			rk_vec_remove(&s->pieces, i - 1);
		}
	}
}

/* The piece with which a change that starts at `index` has passed, or 0 when it lasts. */
static size_t find_return(const struct study *s, size_t index, struct rk_piece usual)
{
	const struct rk_piece *pieces = s->pieces.items;
	double sign = pieces[index].to > usual.to ? 1 : -1;
	size_t longest = sign > 0 ? s->calm.count / 2 : usual.end - usual.first;
	double peak = 0;

	for (size_t i = index; i < s->pieces.count; i++) {
		double distance = sign * (pieces[i].to - usual.to);

		if (pieces[i].first - pieces[index].first > longest)
			break;
		if (distance < peak / 3)
			return i;
		peak = fmax(peak, distance);
	}
	return 0;
}

/* Whether it changes more along its way than at its start. */
static bool is_gradual(struct rk_piece piece, struct rk_piece usual)
{
	return fabs(piece.to - piece.from) > fabs(piece.from - usual.to);
}

/* The end of a piece, for what follows to be held against. */
static struct rk_piece outcome_of(struct rk_piece piece)
{
	if (piece.from != piece.to)
		piece.first = piece.end - RK_MAX(tip_of(piece.end - piece.first), 1);
	return piece;
}

/* A piece, with those after it that stay at its level. */
static struct rk_piece extended(const struct study *s, size_t index)
{
	struct rk_piece piece = s->pieces.items[index];

	while (++index < s->pieces.count &&
	       fabs(s->pieces.items[index].to - piece.to) < LEAST_CHANGE)
		piece.end = s->pieces.items[index].end;
	return piece;
}

static bool add_lasting(struct study *s, struct rk_piece piece, struct rk_piece usual)
{
	bool gradual = is_gradual(piece, usual);
	enum rk_episode_kind kind = gradual ? RK_DECAY : RK_DROP;

	if (piece.to < usual.to)
		kind = RK_GAIN;
	return add_change(s, kind, usual, piece.first, piece.end, gradual);
}

/* Small changes leave the usual level as it is, so that they add up. */
static bool add_changes(struct study *s, size_t start)
{
	struct rk_piece *pieces = s->pieces.items;
	struct rk_piece usual;

	join_slopes(s, start);
	join_transitions(s, start);
	usual = pieces[start];
	if (usual.from != usual.to) {
		usual.end = usual.first + RK_MAX(tip_of(usual.end - usual.first), 1);
		usual.to = usual.from;
		pieces[start].first = usual.end;
	} else {
		start++;
	}
	for (size_t i = start; i < s->pieces.count; i++) {
		size_t back;

		if (fabs(pieces[i].to - usual.to) < LEAST_CHANGE)
			continue;
		if ((back = find_return(s, i, usual))) {
			if (pieces[i].to > usual.to &&
			    !add_change(s, RK_STALL, usual, pieces[i].first, pieces[back].first,
					false))
				return false;
			i = back - 1;
		} else {
			if (!add_lasting(s, extended(s, i), usual))
				return false;
			usual = outcome_of(extended(s, i));
		}
	}
	return true;
}

/* A spell at the very start is a part of the warm-up. */
static void keep_calm(struct study *s, double *calm, const struct rk_spells *spells)
{
	size_t next = 0, count = 0;

	for (size_t i = s->drift->steady_from; i < s->all.count; i++) {
		while (next < spells->list.count && spells->list.items[next].end <= i)
			next++;
		if (next < spells->list.count && spells->list.items[next].first <= i)
			continue;
		calm[count] = s->all.values[i];
		s->origins[count++] = i;
	}
	s->origins[count] = s->all.count;
	s->calm = (struct rk_series){calm, count};
	s->drift->steady_from = s->origins[0];
}

static int by_start(const void *a, const void *b)
{
	const struct rk_episode *x = a, *y = b;

	return x->first != y->first ? RK_ORDER(x->first, y->first) : RK_ORDER(x->kind, y->kind);
}

static bool find_episodes(struct study *s, double *calm, struct rk_spells *spells)
{
	struct rk_drift *drift = s->drift;

	drift->noise = rk_series_noise(s->all, s->scratch);
	drift->steady_from = count_odd_readings(s);
	if (!rk_find_spells(spells, s->all, s->scratch))
		return false;
	keep_calm(s, calm, spells);
	if (s->calm.count < 2 * RK_SHORTEST_PIECE) {
		*drift = (struct rk_drift){.is_too_short = true};
		return true;
	}
	rk_find_pieces(&s->pieces, s->calm, s->scratch);
	if (!add_changes(s, skip_warm_up(s)) || !add_stalls(s, spells))
		return false;
	if (drift->steady_from && !add_spell(s, RK_WARM_UP, 0, drift->steady_from))
		return false;
	rk_vec_sort(&drift->episodes, by_start);
	return true;
}

bool rk_find_drift(struct rk_drift *drift, const double *seconds, size_t count)
{
	struct study s = {.drift = drift};
	struct rk_spells spells = {0};
	double *logs, *calm;
	bool ok;

	*drift = (struct rk_drift){.is_too_short = count < FEWEST_READINGS};
	if (drift->is_too_short)
		return true;
	logs = calloc(count, sizeof *logs);
	calm = calloc(count, sizeof *calm);
	s.scratch = calloc(count, sizeof *s.scratch);
	s.origins = calloc(count + 1, sizeof *s.origins);
	ok = logs && calm && s.scratch && s.origins;
	if (ok) {
		for (size_t i = 0; i < count; i++)
			logs[i] = log(seconds[i]) - log(seconds[count / 2]);
		s.all = (struct rk_series){logs, count};
		ok = find_episodes(&s, calm, &spells);
	}
	rk_vec_free(&spells.list);
	free(logs);
	free(calm);
	free(s.scratch);
	free(s.origins);
	return ok;
}

bool rk_is_drifting(const struct rk_drift *drift)
{
	RK_EACH(episode, &drift->episodes)
		if (episode->kind != RK_WARM_UP && episode->kind != RK_GAIN)
			return true;
	return false;
}
