#include "tests/support/steps.h"

#include "tests/programs/stepper.h"
#include "trace/reader.h"

static struct rk_blob output_of(const struct rk_event *step)
{
	if (step->kind == RK_EVENT_OP)
		return step->op.outputs.list.items[0].contents;
	return (struct rk_blob){step->buffers.items[0].after, step->buffers.items[0].size};
}

static void check_values(struct rk_trace *trace, const struct rk_event *step)
{
	struct rk_buf bytes = {0};
	struct rk_error err;
	size_t wrong = 0;

	assert_ok(rk_trace_blob(&bytes, trace, output_of(step), &err), err);
	for (size_t i = 0; i < bytes.size / sizeof(float); i++)
		wrong += ((float *)bytes.data)[i] != stepper_value(step->step, i, STEPPER_SCALE);
	ck_assert_msg(bytes.size && !wrong, "step %d has %zu wrong values", (int)step->step, wrong);
	rk_buf_free(&bytes);
}

struct whole_steps check_steps(const char *path)
{
	struct whole_steps steps = {0};
	struct rk_trace *trace;
	struct rk_error err;

	assert_ok(rk_trace_open(&trace, path, &err), err);
	assert_ok(rk_trace_check_records(trace, &err), err);
	assert_ok(rk_trace_check_events(trace, &err), err);
	for (uint64_t id = 0; id < rk_trace_summary(trace)->events; id++) {
		struct rk_event event;

		if (rk_trace_event(&event, trace, id, &err) < 0)
			ck_abort_msg("%s", err.message);
		if (rk_has_text(event.gap) || rk_has_text(event.ending.gap)) {
			steps.gaps++;
		} else if (rk_event_is_step(&event) && event.ending.finished) {
			check_values(trace, &event);
			steps.first = steps.count++ ? steps.first : event.step;
			steps.end = event.step + 1;
		}
		rk_event_free(&event);
	}
	steps.is_complete = rk_trace_summary(trace)->complete;
	rk_trace_free(trace);
	return steps;
}
