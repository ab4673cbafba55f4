/* The inside of the alignment: two sequences whose order counts. */
#ifndef RK_COMPARE_SEQUENCE_H
#define RK_COMPARE_SEQUENCE_H

#include "compare/align.h"

/* Some of a run's items, by their indexes. */
struct rk_sequence {
	struct rk_item *items;
	const uint32_t *order;
	size_t count;
};

/* These return false when out of memory. */

bool rk_align_sequences(struct rk_sequence a, struct rk_sequence b);
/* For each place in `a`, the place in `b` with the same detail if both have it only once. */
bool rk_match_unique(uint32_t *places, struct rk_sequence a, struct rk_sequence b);

#endif
