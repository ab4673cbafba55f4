/* Summaries on the host: made from full data, and measured against each other. */
#ifndef RK_TRACE_SUMMARY_H
#define RK_TRACE_SUMMARY_H

#include "trace/event.h"

/* The type as which a region is summarized. Words of unknown type are most often floats. */
enum rk_dtype rk_summary_dtype(const struct rk_region *region);

/* Adds elements, of which the first has this index. */
void rk_summary_extend(struct rk_summary *summary, enum rk_dtype dtype, uint64_t index,
		       const uint8_t *bytes, size_t size);

/*
 * tensor_summary.c: adds a tensor's contents from `offset` on, where a chunk starts. It is several
 * times as fast as the above, and its projections compare only with others of its own kind. The
 * print is left alone, since a tensor has a hash.
 */
void rk_summarize_contents(struct rk_summary *summary, enum rk_dtype dtype, uint64_t offset,
			   const uint8_t *bytes, size_t size);

/* These two are NaN when no element is finite. */
double rk_summary_lowest(const struct rk_summary *summary);
double rk_summary_highest(const struct rk_summary *summary);

/* An estimate of the Euclidean distance. Infinite when NaN or infinities are in other places. */
double rk_summary_distance(const struct rk_summary *a, const struct rk_summary *b);

#endif
