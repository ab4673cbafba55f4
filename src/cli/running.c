#include "cli/running.h"

#include "image/signature.h"

#include <inttypes.h>

static int name_step(struct rk_named_step *step, const struct rk_event *event, struct rk_error *err)
{
	char *name = rk_demangle(event->name);

	if (!name)
		return rk_no_memory(err);
	step->number = event->step;
	snprintf(step->name.text, sizeof step->name.text, "%s", rk_short_name(name).text);
	free(name);
	return 0;
}

static int take_step(struct rk_running *running, const struct rk_event *event, struct rk_error *err)
{
	if (rk_has_text(event->ending.gap))
		return 0;
	if (event->ending.finished)
		return running->finished++ ? 0 : name_step(&running->last_finished, event, err);
	if (running->count++ >= RK_MOST_RUNNING)
		return 0;
	return name_step(&running->steps[running->count - 1], event, err);
}

int rk_find_running(struct rk_running *running, struct rk_trace *trace, struct rk_error *err)
{
	int rc = 0;

	*running = (struct rk_running){0};
	for (uint64_t id = rk_trace_summary(trace)->events; rc == 0 && id-- > 0;) {
		struct rk_event event;
		const char *gap;

		if ((rc = rk_trace_event(&event, trace, id, err)) < 0)
			break;
		gap = rk_has_text(event.gap) ? event.gap : event.ending.gap;
		if (rk_has_text(gap) && running->gaps++ == 0)
			running->last_gap = rk_plain_text(gap);
		if (rk_event_is_step(&event) && !rk_has_text(event.gap))
			rc = take_step(running, &event, err);
		rk_event_free(&event);
	}
	return rc;
}

struct rk_error rk_running_text(const struct rk_running *running)
{
	const struct rk_named_step *step =
		running->count ? running->steps : &running->last_finished;
	struct rk_error text = {"before its first step"};

	if (running->count > 1)
		rk_error_set(&text,
			     "while step %" PRIu64 ", %s, and %" PRIu64 " earlier were running",
			     step->number, step->name.text, running->count - 1);
	else if (running->count)
		rk_error_set(&text, "while step %" PRIu64 ", %s, was running", step->number,
			     step->name.text);
	else if (running->finished)
		rk_error_set(&text, "after step %" PRIu64 ", %s", step->number, step->name.text);
	return text;
}
