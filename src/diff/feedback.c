/*
 * A host that reads a loss or a norm, and gives back what it makes of that, passes drift on. No
 * trace shows its arithmetic. But a place that has ignored the drift so far is not fed by it.
 */
#include "diff/walk.h"

#include <math.h>

/* How many times the host's arithmetic is trusted to enlarge a difference. */
#define HOST_GAIN 16
#define STEADY_SIGHTINGS 4

/* A parameter of a kernel, or the upload at one point of the program. */
struct place {
	uint64_t values[RK_SIDES]; /* the last ones */
	enum rk_lineage lineage;   /* of those */
	unsigned sightings;	   /* with equal values, since the host has seen drift */
	bool has_moved;
	bool has_differed;
};

static struct place *place_for(struct rk_walk *w, struct rk_hash key)
{
	struct place *place = rk_map_get_pointer(&w->places, key);

	if (!place && (place = rk_arena_alloc(&w->arena, 1, sizeof *place)))
		w->arena.failed |= !rk_map_put_pointer(&w->places, key, place);
	return place;
}

/*
 * A constant that starts to move in both runs may be a limit that has set in, as in clipping. A
 * count that is taken from drifting data agrees for a long time, and then does not.
 */
static enum rk_lineage lineage_of(const struct rk_walk *w, const struct place *place,
				  const uint64_t values[RK_SIDES], bool is_float)
{
	bool stays = values[RK_REF] == place->values[RK_REF];

	if (values[RK_REF] == values[RK_RUN])
		return RK_UNCHANGED;
	if (w->host_drift == 0)
		return RK_INDEPENDENT;
	if (stays && values[RK_RUN] == place->values[RK_RUN])
		return place->lineage;
	if (place->has_differed || place->sightings < STEADY_SIGHTINGS)
		return RK_MAY_BE_FEEDBACK;
	return (place->has_moved ? is_float : stays) ? RK_INDEPENDENT : RK_MAY_BE_FEEDBACK;
}

enum rk_lineage rk_trace_lineage(struct rk_walk *w, struct rk_hash key,
				 const uint64_t values[RK_SIDES], bool is_float)
{
	struct place *place = place_for(w, key);

	if (!place)
		return RK_MAY_BE_FEEDBACK;
	place->lineage = lineage_of(w, place, values, is_float);
	place->has_moved |= place->sightings && values[RK_REF] != place->values[RK_REF];
	place->has_differed |= place->lineage != RK_UNCHANGED;
	place->sightings += w->host_drift > 0;
	memcpy(place->values, values, sizeof place->values);
	return place->lineage;
}

/* The host's own rounding differs between machines too. */
bool rk_is_host_drift(const struct rk_walk *w, enum rk_lineage lineage, enum rk_dtype dtype,
		      double share)
{
	if (!rk_dtype_is_float(dtype) || w->options->replay.rules->tolerance.exact)
		return false;
	return share <= rk_quick_share(dtype) ||
	       (lineage == RK_MAY_BE_FEEDBACK &&
		share <= fmin(HOST_GAIN * w->host_rounding, RK_CLEAR_SHARE));
}

void rk_show_host(struct rk_walk *w, enum rk_dtype dtype, double share)
{
	w->host_drift = fmax(w->host_drift, share);
	if (rk_dtype_is_float(dtype))
		w->host_rounding = fmax(w->host_rounding, share);
}
