#include "compare/step.h"

#include <inttypes.h>

int rk_step_open(struct rk_open_step *step, struct rk_trace *trace, uint64_t number,
		 struct rk_error *err)
{
	struct rk_event event;
	int rc;

	*step = (struct rk_open_step){{trace}};
	if ((rc = rk_trace_step(&event, trace, number, err)) < 0)
		return rc;
	step->event = event;
	if (rk_has_text(event.gap))
		return rk_fail(err, RK_EUNSUPPORTED,
			       "step %" PRIu64 " is a gap, and has no data: %s", number, event.gap);
	if ((rc = rk_catalog_kernel(&step->kernel, &step->catalog, event.launch.kernel, err)) < 0)
		return rc;
	if (event.is_summary)
		return 0;
	return rk_find_regions(&step->regions, &step->event, step->kernel->name,
			       &step->kernel->usage, err);
}

void rk_step_close(struct rk_open_step *step)
{
	rk_vec_free(&step->regions.list);
	rk_event_free(&step->event);
	rk_catalog_free(&step->catalog);
}
