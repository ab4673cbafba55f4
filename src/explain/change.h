/* Measures how two results of a step differ. */
#ifndef RK_EXPLAIN_CHANGE_H
#define RK_EXPLAIN_CHANGE_H

#include "compare/tally.h"
#include "explain/exhibit.h"

/* One region, as a step left it. */
struct rk_aftermath {
	const struct rk_exhibit *exhibit;
	size_t region;
	const struct rk_result *result; /* NULL for the recording */
};

/* Over the elements that either side has changed. */
struct rk_change {
	struct rk_region region;
	uint64_t elements;
	struct rk_tally tally; /* it leaves out what the user's tolerance allows */
	double share;
};

/* The two regions have one type. `ignored` has offsets in the first one's buffer, or is NULL. */
int rk_measure_change(struct rk_change *change, struct rk_aftermath a, struct rk_aftermath b,
		      const struct rk_spans *ignored);

/* Nor is it the same values in another order. */
bool rk_is_more_than_rounding(const struct rk_change *change);

enum rk_interest {
	RK_IN_ANY_BITS,
	RK_IN_FLOATS, /* but not in the same ones in another order */
};

/* The region in which two reruns differ most. `ignored` has spans for each buffer, or is NULL. */
int rk_largest_change(struct rk_change *change, const struct rk_exhibit *s,
		      const struct rk_result *a, const struct rk_result *b,
		      enum rk_interest interest, const struct rk_spans *ignored);
/* The same in words, where a failure counts too. Empty when nothing changed, or nothing ran. */
int rk_find_effect(struct rk_line *effect, const struct rk_exhibit *s,
		   const struct rk_result *usual, const struct rk_result *varied,
		   const struct rk_spans *ignored);

/* Offsets in a buffer. */
struct rk_changed_bytes {
	uint8_t from;
	uint8_t to;
	struct rk_spans copied; /* those that went from the one value to the other */
	struct rk_spans computed;
};

/* For two reruns of one step. It appends, so a buffer's regions come in order. */
int rk_list_changed_bytes(struct rk_changed_bytes *out, struct rk_aftermath a,
			  struct rk_aftermath b);

struct rk_oddities {
	uint64_t nans;
	uint64_t infinities;
	uint64_t negative_infinities;
};

/* Those that the recorded step has left where there was something else. */
int rk_count_new_oddities(struct rk_oddities *found, const struct rk_exhibit *s);

/* "3 of 4,096 values change, and param1[7] goes from 2 to 3" */
struct rk_line rk_change_line(const struct rk_change *change);

#endif
