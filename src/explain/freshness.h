/* Follows which bytes of device memory nothing has written yet. In doubt, they count as written. */
#ifndef RK_EXPLAIN_FRESHNESS_H
#define RK_EXPLAIN_FRESHNESS_H

#include "base/map.h"
#include "compare/verdict.h"
#include "device/inspection.h"

/* Bytes that a kernel has made of unwritten ones. They count as unwritten themselves. */
struct rk_leak {
	uint64_t allocation;
	struct rk_spans bytes;
	struct rk_cause finding; /* for when the host gets them. Padding has no cause */
};

struct rk_leaks {
	RK_VEC(struct rk_leak) list;
};

void rk_leaks_free(struct rk_leaks *leaks);

/* An allocation may be forgotten once so many others have been used since. */
#define RK_RECENT_ALLOCATIONS 100000

/* A zeroed one is at the start of a trace. */
struct rk_freshness {
	struct rk_map recent;	   /* allocations, by their ids */
	struct rk_map older;	   /* those that have not been used since `recent` was last full */
	uint64_t first_new;	   /* a lower id that neither has may be a forgotten one */
	struct rk_ranges mappings; /* the large allocations, as they were last seen */
	bool has_unseen_work;	   /* the caller sets it at a gap. Then all counts as written */
	struct rk_leaks leaks;	   /* those with a cause */
	bool failed;		   /* for lack of memory */
};

/* Whether a trace has every write of its run. */
bool rk_shows_all_writes(const struct rk_trace *trace);
/* Before a kernel: a set for each of its buffers, to be read only. The caller frees the array. */
struct rk_spans *rk_unwritten_before(struct rk_freshness *f, const struct rk_event *kernel);
/* After every event. `touches` has one for each buffer of a kernel, or is NULL when unknown. */
void rk_note_written(struct rk_freshness *f, const struct rk_event *event,
		     const struct rk_touch *touches);
/* After that, for a kernel. It empties `leaks`. */
void rk_note_leaks(struct rk_freshness *f, struct rk_leaks *leaks);
/* The finding of a leak that this event downloads, or NULL. It is valid until the next leak. */
const struct rk_cause *rk_downloaded_leak(struct rk_freshness *f, const struct rk_event *event);
void rk_freshness_free(struct rk_freshness *f);

#endif
