#include "api/marks.h"

#include "api/draws.h"
#include "api/memory.h"
#include "base/io.h"
#include "device/processor.h"
#include "trace/tensor.h"

#include <stdio.h>

#define NO_MEMORY "out of memory"

struct open_op {
	struct rk_event event; /* its texts are copies */
	struct rk_span span;   /* stands for that at --level timing; else its kind is 0 */
	bool awaits_ending;
	bool is_written;
	unsigned depth;
	unsigned epoch;
	double start;
	struct rk_recalled recalled;
	struct open_op *outer;
};

/* Ops that began when nothing was recorded add to the depth, and are not on the stack. */
static _Thread_local struct open_op *innermost;
static _Thread_local unsigned depth;

bool rk_is_in_operator(void)
{
	return innermost && (innermost->event.op.kind == RK_OP_OPERATOR ||
			     innermost->event.op.kind == RK_OP_COMPILED);
}

const struct rk_span *rk_timed_op(void)
{
	if (!innermost || !innermost->span.kind || innermost->epoch != rk_sink_epoch())
		return NULL;
	return &innermost->span;
}

void rk_place_event(struct rk_event *event)
{
	uint64_t iteration = event->op.place.iteration;

	if (!innermost || !innermost->is_written || innermost->epoch != rk_sink_epoch())
		return;
	event->parent = innermost->event.id + 1;
	event->op.place = innermost->event.op.place;
	event->op.place.iteration = iteration;
}

static struct rk_event new_event(struct rk_writer *writer, enum rk_event_kind kind,
				 const char *name, bool is_on_gpu)
{
	static struct rk_device_info processor;
	struct rk_event event = rk_sink_event(kind, name, is_on_gpu);

	rk_place_event(&event);
	if (is_on_gpu)
		return event;
	if (!processor.name[0])
		processor = rk_describe_processor();
	event.device = RK_HOST_DEVICE;
	rk_write_device(writer, RK_HOST_DEVICE, &processor);
	return event;
}

static void write_gap(const char *name, const char *reason)
{
	struct rk_writer *writer = rk_sink_writer();
	struct rk_event event;

	if (!writer)
		return;
	event = new_event(writer, RK_EVENT_GAP, name, false);
	event.gap = reason;
	rk_write_event(writer, &event);
	rk_sink_count_gap(reason);
}

/* NULL for none. Without memory it is a text that never goes, since a gap must stay one. */
static const char *keep(struct rk_event *event, const char *text)
{
	const char *copy =
		rk_has_text(text) ? rk_arena_copy(&event->arena, text, strlen(text)) : NULL;

	return copy || !rk_has_text(text) ? copy : NO_MEMORY;
}

/* Counts elements and hashes shapes. It reads no tensor. */
static void add_shapes(struct rk_span *span, struct rk_given given)
{
	for (size_t i = 0; i < given.count; i++) {
		const struct rekern_tensor *tensor = &given.tensors[i];
		uint64_t elements = 1;

		if (tensor->flags & REKERN_GENERATOR)
			continue;
		span->shape = rk_mix(span->shape, tensor->rank);
		for (uint32_t d = 0; d < RK_MIN(tensor->rank, REKERN_MAX_DIMS); d++) {
			elements *= tensor->shape[d];
			span->shape = rk_mix(span->shape, tensor->shape[d]);
		}
		span->work += elements;
	}
}

/* Beginning */

static void describe_op(struct rk_event *event, const struct rekern_op *op)
{
	struct rk_place *place = &event->op.place;

	event->name = keep(event, event->name);
	event->op.kind = op->kind;
	event->op.call = op->call;
	event->op.draw_key = op->draw_key;
	event->op.may_use_tf32 = op->flags & REKERN_MAY_USE_TF32;
	place->phase = op->phase;
	place->module = keep(event, op->module);
	place->source = keep(event, op->source);
}

static int take_inputs(struct rk_event *event, struct rk_writer *writer, struct rk_given given,
		       const struct rk_visit *visit, struct rk_error *err)
{
	int rc;

	if (event->arena.failed)
		return rk_no_memory(err);
	if (event->op.kind > RK_OP_COMPILED || event->op.place.phase > RK_PHASE_OPTIMIZER) {
		event->op.kind = event->op.place.phase = 0;
		return rk_fail(err, RK_EINVALID, "its kind or its phase is none that rekern knows");
	}
	if ((rc = rk_describe_tensors(&event->op.inputs, &event->arena, given, err)) < 0)
		return rc;
	return rk_store_tensors(&event->op.inputs, writer, event->is_summary, visit, err);
}

static void write_beginning(struct open_op *open, const struct rekern_op *op, const char *name,
			    struct rk_given given)
{
	struct rk_event *event = &open->event;
	struct rk_visit visit = {0};
	struct rk_writer *writer;
	struct rk_error err;
	int rc = rk_has_text(op->gap)
			 ? rk_fail(&err, RK_EUNSUPPORTED, "%s", op->gap)
			 : rk_visit_devices(&visit, given, op->flags & REKERN_ON_GPU, &err);

	if (rk_sink_wants(name) && (writer = rk_sink_writer())) {
		*event = new_event(writer, RK_EVENT_OP, name, rc == 0 && visit.driver);
		describe_op(event, op);
		if (rc < 0 || take_inputs(event, writer, given, &visit, &err) < 0) {
			event->gap = keep(event, err.message);
			event->op.inputs.list.count = 0;
			rk_sink_count_gap(err.message);
		}
		rk_write_event(writer, event);
		open->is_written = true;
		open->awaits_ending = !event->gap;
	}
	rk_end_visit(&visit);
}

static void start_timing(struct open_op *open, const struct rekern_op *op, const char *name,
			 struct rk_given given)
{
	bool is_on_gpu = op->flags & REKERN_ON_GPU;

	for (size_t i = 0; i < given.count; i++)
		is_on_gpu |= (given.tensors[i].flags & REKERN_ON_DEVICE) != 0;
	if ((open->awaits_ending = rk_sink_timer()->begin(&open->span, name, is_on_gpu)))
		add_shapes(&open->span, given);
}

static enum rekern_state begin(const struct rekern_op *op, const struct rekern_tensor *inputs,
			       size_t count)
{
	const char *name = op && rk_has_text(op->name) ? op->name : "unnamed";
	struct rk_given given = {inputs, inputs ? count : 0, "in"};
	struct open_op *open;

	depth++;
	if (rk_is_in_operator())
		return REKERN_PASSING;
	if (!op || !rk_sink_enter())
		return REKERN_OFF;
	if (!(open = calloc(1, sizeof *open))) {
		if (rk_sink_wants(name))
			write_gap(name, NO_MEMORY);
		rk_sink_op_begun(NULL);
		rk_sink_leave();
		return REKERN_OFF;
	}
	open->event.op.kind = op->kind;
	if (rk_sink_wants(name))
		(rk_sink_timer() ? start_timing : write_beginning)(open, op, name, given);
	rk_sink_op_begun(open->is_written ? &open->event : NULL);
	open->epoch = rk_sink_epoch();
	rk_sink_leave();
	open->depth = depth;
	open->outer = innermost;
	open->start = rk_now();
	innermost = open;
	return open->awaits_ending ? REKERN_RECORDING : REKERN_PASSING;
}

/* Ending */

static int take_outputs(struct rk_event *event, struct rk_given given, const struct rk_visit *visit,
			struct rk_error *err)
{
	struct rk_writer *writer = rk_sink_writer();
	int rc = rk_describe_tensors(&event->op.outputs, &event->arena, given, err);

	if (rc < 0 || !writer)
		return rc;
	return rk_store_tensors(&event->op.outputs, writer, event->is_summary, visit, err);
}

/* A fault of the device is the op's own, since all was well when it began. */
static void complete(struct open_op *open, struct rk_given given)
{
	struct rk_event *event = &open->event;
	struct rk_visit visit = {0};
	struct rk_error err;
	int rc = rk_visit_devices(&visit, given, event->device != RK_HOST_DEVICE, &err);

	event->ending.nanoseconds = (uint64_t)((rk_now() - open->start) * 1e9);
	if (visit.fault) {
		event->ending.run_error = visit.fault;
		event->ending.note =
			keep(event, rk_driver_error(visit.driver, visit.fault).message);
	} else if (rc < 0 || take_outputs(event, given, &visit, &err) < 0) {
		event->op.outputs.list.count = 0;
		event->ending.gap = keep(event, err.message);
	}
	rk_end_visit(&visit);
}

static void write_ending(struct open_op *open, struct rk_ending ending, struct rk_given given)
{
	struct rk_event *event = &open->event;
	struct rk_writer *writer;

	event->ending = ending;
	if (!ending.run_error && !ending.gap)
		complete(open, given);
	if ((writer = rk_sink_writer()))
		rk_write_ending(writer, event);
	if (event->ending.gap)
		rk_sink_count_gap(event->ending.gap);
	rk_sink_op_ended(event);
}

static void stop_timing(struct open_op *open, struct rk_given given)
{
	add_shapes(&open->span, given);
	rk_sink_timer()->end(&open->span);
}

static void close_op(struct rk_ending ending, struct rk_given given)
{
	struct open_op *open = innermost && innermost->depth == depth ? innermost : NULL;

	depth -= depth > 0;
	if (!open)
		return;
	innermost = open->outer;
	if (open->awaits_ending && rk_sink_enter()) {
		if (open->epoch == rk_sink_epoch() && open->span.kind)
			stop_timing(open, given);
		else if (open->epoch == rk_sink_epoch())
			write_ending(open, ending, given);
		rk_sink_leave();
	}
	rk_recalled_free(&open->recalled);
	rk_event_free(&open->event);
	free(open);
}

static void end(const struct rekern_tensor *outputs, size_t count)
{
	close_op((struct rk_ending){0}, (struct rk_given){outputs, outputs ? count : 0, "out"});
}

static void fail(const char *message)
{
	close_op((struct rk_ending){.run_error = RK_OP_FAILED,
				    .note = rk_has_text(message) ? message : "it failed"},
		 (struct rk_given){0});
}

static void abandon(const char *reason)
{
	close_op((struct rk_ending){.gap = rk_has_text(reason) ? reason : "it was abandoned"},
		 (struct rk_given){0});
}

/* Other marks */

/* What the host reads is kept, to tell how far it differs between runs. */
static void write_note(enum rekern_note kind, struct rk_given given, const struct rk_visit *visit)
{
	static const char *const names[] = {"fresh memory", "from the host", "to the host",
					    "from other processes"};
	struct rk_writer *writer = rk_sink_writer();
	struct rk_event event;
	int rc;

	if (!writer)
		return;
	event = new_event(writer, RK_EVENT_MARKER, names[kind - REKERN_FRESH], false);
	event.op.kind = kind;
	rc = rk_describe_tensors(&event.op.inputs, &event.arena, given, NULL);
	RK_EACH(tensor, &event.op.inputs.list)
		tensor->traits |= kind == REKERN_TO_HOST ? 0 : RK_TENSOR_UNREAD;
	if (rc == 0 &&
	    rk_store_tensors(&event.op.inputs, writer, event.is_summary, visit, NULL) == 0)
		rk_write_event(writer, &event);
	rk_event_free(&event);
}

static void note(enum rekern_note kind, const struct rekern_tensor *tensors, size_t count)
{
	struct rk_given given = {tensors, count, "in"};
	struct rk_visit visit = {0};

	if (kind < REKERN_FRESH || kind > REKERN_FROM_PEERS || !tensors || !count ||
	    rk_is_in_operator() || !rk_sink_enter())
		return;
	if (!rk_sink_timer() && rk_sink_wants(NULL) &&
	    (kind != REKERN_TO_HOST || rk_visit_devices(&visit, given, false, NULL) == 0))
		write_note(kind, given, &visit);
	rk_end_visit(&visit);
	rk_sink_leave();
}

static void setting(const char *name, const char *value)
{
	struct rk_writer *writer;
	struct rk_line full;
	struct rk_fact fact = {full.text, value};

	if (!rk_has_text(name) || !value || !rk_sink_enter())
		return;
	snprintf(full.text, sizeof full.text, "library %s", name);
	if ((writer = rk_sink_writer()))
		rk_write_facts(writer, &(struct rk_facts){{&fact, 1}});
	rk_sink_leave();
}

static void gap(const char *name, const char *reason)
{
	if (!rk_sink_enter())
		return;
	write_gap(name ? name : "", rk_has_text(reason) ? reason : "the program gave no reason");
	rk_sink_leave();
}

static const struct rekern_step *recall(void)
{
	struct open_op *open = innermost;

	if (!open || open->depth != depth || !open->awaits_ending || !open->event.op.draw_key)
		return NULL;
	if (!open->recalled.was_sought && rk_sink_enter()) {
		rk_recall_draws(&open->recalled, &open->event);
		rk_sink_leave();
	}
	return open->recalled.step ? &open->recalled.step->public : NULL;
}

static int draws_alike(void)
{
	return recall() && innermost->recalled.is_alike;
}

const struct rk_marks rk_own_marks = {
	.state = rk_sink_state,
	.begin = begin,
	.end = end,
	.fail = fail,
	.abandon = abandon,
	.iteration = rk_sink_iteration,
	.note = note,
	.setting = setting,
	.output = rk_sink_output,
	.gap = gap,
	.interpreter = rk_sink_interpreter,
	.recall = recall,
	.draws_alike = draws_alike,
};
