/* Remembers what launches have touched, so that one with the same inputs need not run again. */
#ifndef RK_EXPLAIN_FOOTPRINTS_H
#define RK_EXPLAIN_FOOTPRINTS_H

#include "base/map.h"
#include "device/inspection.h"
#include "trace/event.h"

/* A zeroed one is empty. It forgets all once it has grown large. */
struct rk_footprints {
	struct rk_map by_launch;
	uint64_t bytes;
};

/* One for each buffer, or NULL. Both results are valid until another is kept. */
const struct rk_touch *rk_known_touches(const struct rk_footprints *f,
					const struct rk_event *kernel);
/* Takes the touches out of the inspection. NULL when out of memory. */
const struct rk_touch *rk_keep_touches(struct rk_footprints *f, const struct rk_event *kernel,
				       struct rk_inspection *inspection);
void rk_footprints_free(struct rk_footprints *f);

#endif
