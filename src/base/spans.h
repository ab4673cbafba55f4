/* A set of byte offsets, as sorted runs that do not touch. A zeroed one is empty. */
#ifndef RK_BASE_SPANS_H
#define RK_BASE_SPANS_H

#include "base/vec.h"

#include <stdint.h>

struct rk_interval {
	uint64_t start;
	uint64_t end;
};

struct rk_spans {
	RK_VEC(struct rk_interval) list;
};

/* All that return a bool are false when out of memory. */

/* It must not start before the last run does. */
bool rk_spans_append(struct rk_spans *spans, struct rk_interval run);
bool rk_spans_add(struct rk_spans *spans, const struct rk_spans *other);
bool rk_spans_remove(struct rk_spans *spans, const struct rk_spans *other);
/* Removes what `other` lacks. */
bool rk_spans_keep(struct rk_spans *spans, const struct rk_spans *other);

/* The lowest run that both have; empty when there is none. */
struct rk_interval rk_spans_overlap(const struct rk_spans *a, const struct rk_spans *b);
uint64_t rk_spans_size(const struct rk_spans *spans);
void rk_spans_free(struct rk_spans *spans);

/* A set of one run, to be read only. It lives until the end of the block. */
#define RK_SPAN(start, end) \
	(&(const struct rk_spans){{&(struct rk_interval){start, end}, (start) < (end)}})

#endif
