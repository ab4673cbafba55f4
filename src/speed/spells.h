/* Finds the short slow spells in a series, and tells stalls from outliers and from routine. */
#ifndef RK_SPEED_SPELLS_H
#define RK_SPEED_SPELLS_H

#include "speed/series.h"

struct rk_spell {
	size_t first;
	size_t end;
	double lost; /* time, in usual readings */
	bool is_stall;
};

/* In their order. A zeroed one is empty. */
struct rk_spells {
	RK_VEC(struct rk_spell) list;
};

/* A slow end of the series is no spell, unless it is routine. False when out of memory. */
bool rk_find_spells(struct rk_spells *spells, struct rk_series series, double *scratch);

#endif
