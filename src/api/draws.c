#include "api/draws.h"

#include "api/sink.h"
#include "base/map.h"
#include "trace/tensor.h"

/* The reference is read only as far as is needed. */
static struct {
	const struct rk_trace *trace;
	uint64_t next_event;
	struct rk_map seen;  /* by key, how many */
	struct rk_map taken; /* the same */
	struct rk_map ids;   /* by key and place, plus one */
} known;

static uint64_t count_up(struct rk_map *counts, uint64_t key)
{
	uint64_t count = rk_map_get(counts, rk_key(key, 0));

	rk_map_put(counts, rk_key(key, 0), count + 1);
	return count;
}

static bool read_on(struct rk_trace *trace)
{
	struct rk_event event;
	uint64_t key;

	if (known.next_event >= rk_trace_summary(trace)->events ||
	    rk_trace_event(&event, trace, known.next_event++, NULL) < 0)
		return false;
	if (event.kind == RK_EVENT_OP && (key = event.op.draw_key))
		rk_map_put(&known.ids, rk_key(key, count_up(&known.seen, key)), event.id + 1);
	rk_event_free(&event);
	return true;
}

static bool find_next(struct rk_event *event, struct rk_trace *trace, uint64_t key)
{
	struct rk_hash place;

	if (known.trace != trace) {
		rk_map_free(&known.seen);
		rk_map_free(&known.taken);
		rk_map_free(&known.ids);
		known.trace = trace;
		known.next_event = 0;
	}
	place = rk_key(key, count_up(&known.taken, key));
	while (!rk_map_get(&known.ids, place))
		if (!read_on(trace))
			return false;
	return rk_trace_event(event, trace, rk_map_get(&known.ids, place) - 1, NULL) == 0;
}

static struct rk_device_info device_of(const struct rk_event *op)
{
	struct rk_device_info info = {0};
	const struct rk_driver *driver;

	if (op->device != RK_HOST_DEVICE && rk_sink_driver(&driver, NULL) == 0)
		rk_driver_describe(&info, driver, (CUdevice)op->device);
	return info;
}

/* Threads share the reference. */
static const char *read_locked(void *to, const struct rekern_step *step,
			       const struct rekern_tensor *tensor)
{
	const char *message;

	if (!rk_sink_enter())
		return "the recording has ended";
	message = rk_read_public(to, step, tensor);
	rk_sink_leave();
	return message;
}

void rk_recall_draws(struct rk_recalled *recalled, const struct rk_event *op)
{
	struct rk_trace *reference = rk_sink_reference();
	struct rk_device_info device;
	struct rk_event event;

	recalled->was_sought = true;
	if (!reference || !find_next(&event, reference, op->op.draw_key) ||
	    rk_publish_step(&recalled->step, reference, &event, NULL) < 0)
		return;
	device = device_of(op);
	recalled->step->read = read_locked;
	recalled->is_alike = rk_have_same_generator(&op->op, &recalled->step->event.op) &&
			     rk_draw_alike(&device, recalled->step->device);
}

void rk_recalled_free(struct rk_recalled *recalled)
{
	rk_public_step_free(recalled->step);
}
