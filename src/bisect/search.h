/*
 * Chooses the commits to test, on any graph. It weighs each commit by how well it explains the
 * results as the one that changed things. A sound commit never fails. A faulty one always does,
 * until results vary; from then on it fails at an unknown rate.
 */
#ifndef RK_BISECT_SEARCH_H
#define RK_BISECT_SEARCH_H

#include "base/vec.h"

#include <stdint.h>

#define RK_NO_TEST UINT32_MAX
/* It is nobody's parent. As a culprit, it says that the fault is at both ends. */
#define RK_OLD_END 0

struct rk_node {
	RK_VEC(uint32_t) parents; /* within the range */
	bool is_suspect;	  /* it passes the path filter */
	bool is_left_out;	  /* its results say nothing */
	bool is_skipped;
	bool is_pending;
	unsigned fails;
	unsigned passes;

	/* These are the search's own. */
	double weight;
	double mass; /* of it and its ancestors */
	unsigned fails_above;
	unsigned passes_above;
	uint64_t visit;
	uint64_t part; /* stands for the pending tests that it is an ancestor of */
};

struct rk_search {
	RK_VEC(struct rk_node) nodes; /* parents first, and the new end last */
	bool seeks_fix;
	double confidence;
	bool is_flaky;
	double rate; /* at which a faulty commit is estimated to fail */
	uint64_t visits;
	uint32_t *stack;
};

/* For when the nodes are there. It forgets all results. False when out of memory. */
bool rk_search_start(struct rk_search *s);
void rk_search_enter(struct rk_search *s, uint32_t index, bool has_failed);
/* RK_NO_TEST when no test could tell more, beside those that are pending. */
uint32_t rk_search_next(struct rk_search *s);
/* Whether any test could tell more, pending or not. */
bool rk_search_goes_on(struct rk_search *s);
/* As the last call of rk_search_goes_on found it. */
double rk_chance_of_fault(const struct rk_search *s, uint32_t node);
/* Puts the fewest that hold the confidence into `nodes`, which has room for all. Counts them. */
size_t rk_search_candidates(uint32_t *nodes, double *probability, struct rk_search *s);
void rk_search_free(struct rk_search *s);

#endif
