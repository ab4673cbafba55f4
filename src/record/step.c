/* Records one launch: its parameters, and its buffers before and after. */
#include "record/recorder.h"

#include "api/marks.h"
#include "base/io.h"
#include "image/signature.h"
#include "record/order.h"

#include <inttypes.h>

#define POINTER_SIZE sizeof(uint64_t)

static const uint8_t *packed_params(void **extra, size_t *size)
{
	const uint8_t *packed = NULL;

	for (; extra && extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
		if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER)
			packed = extra[1];
		else if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE)
			*size = *(size_t *)extra[1];
	}
	return packed;
}

/* Each is kept by itself, as offsets differ between architectures. Its bytes are the program's. */
static int read_params(struct rk_launch *launch, const struct rk_launch_call *call,
		       const struct rk_kernel_info *info, struct rk_error *err)
{
	size_t packed_size = 0;
	const uint8_t *packed = packed_params(call->extra, &packed_size);

	for (size_t i = 0; i < info->params.count; i++) {
		struct rk_param_layout layout = info->params.items[i];
		struct rk_bytes param = {call->params ? call->params[i] : NULL, layout.size};

		if (!call->params && packed && rk_fits(layout.offset, layout.size, packed_size))
			param.data = packed + layout.offset;
		if (!param.data)
			return rk_fail(err, RK_EINVALID, "the launch gives too few parameters");
		if (!rk_vec_push(&launch->params, param))
			return rk_no_memory(err);
	}
	return 0;
}

struct rk_buffer *rk_add_buffer(struct rk_event *event, const struct rk_allocation *allocation)
{
	struct rk_buffer buffer = {allocation->id, allocation->kind, allocation->address,
				   allocation->size};

	RK_EACH(known, &event->buffers)
		if (known->allocation == allocation->id)
			return known;
	buffer.symbol =
		rk_arena_copy(&event->arena, allocation->symbol, strlen(allocation->symbol));
	if (!buffer.symbol || !rk_vec_push(&event->buffers, buffer))
		return NULL;
	return &event->buffers.items[event->buffers.count - 1];
}

static bool add_view(struct rk_event *event, uint64_t pointer, uint32_t param,
		     uint32_t param_offset)
{
	const struct rk_allocation *allocation = rk_discover_allocation(pointer);
	const struct rk_buffer *buffer = allocation ? rk_add_buffer(event, allocation) : NULL;

	if (!buffer)
		return !allocation;
	return rk_vec_push(
		&event->views,
		(struct rk_view){
			.buffer = buffer - event->buffers.items,
			.offset = pointer - buffer->address,
			.length = buffer->address + buffer->size - pointer,
			.dtype = buffer->kind == RK_BUFFER_TEXTURE ? RK_U64 : RK_DTYPE_UNKNOWN,
			.param = param,
			.param_offset = param_offset,
		});
}

static int find_buffers(struct rk_event *event, struct rk_function *function, struct rk_error *err)
{
	RK_EACH(param, &event->launch.params) {
		for (size_t at = 0; at + POINTER_SIZE <= param->size; at += POINTER_SIZE) {
			uint64_t word = rk_load(param->data + at, POINTER_SIZE);

			if (!function->has_ptx && rk_may_be_texture(word))
				return rk_fail(
					err, RK_EUNSUPPORTED,
					"it seems to take a texture, and has no PTX to show "
					"where; build it with PTX, or --ignore it in the replay");
			if (!add_view(event, word, param - event->launch.params.items, at))
				return rk_no_memory(err);
		}
	}
	RK_EACH(symbol, &function->info.globals) {
		const struct rk_allocation *variable =
			rk_module_variable(function->module, *symbol);
		struct rk_buffer *buffer = variable ? rk_add_buffer(event, variable) : NULL;

		if (buffer)
			buffer->kind = RK_BUFFER_GLOBAL;
		else if (variable)
			return rk_no_memory(err);
	}
	return 0;
}

static int add_targets(struct rk_event *event, size_t holder, const uint64_t *pointers,
		       size_t count, struct rk_error *err)
{
	for (size_t i = 0; i < count; i++) {
		const struct rk_allocation *target = rk_allocation_at(pointers[i]);

		event->buffers.items[holder].holds_pointers |= target != NULL;
		if (target && !rk_add_buffer(event, target))
			return rk_no_memory(err);
	}
	return 0;
}

/* The list of buffers grows as the pointers in them are followed. */
static int snapshot_inputs(struct rk_event *event, struct rk_error *err)
{
	struct rk_pointers pointers = {0};
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < event->buffers.count; i++) {
		pointers.list.count = 0;
		rc = rk_snapshot(&event->buffers.items[i].before, &pointers,
				 &event->buffers.items[i], err);
		if (rc == 0)
			rc = add_targets(event, i, pointers.list.items, pointers.list.count, err);
	}
	rk_vec_free(&pointers.list);
	return rc;
}

static int sketch_inputs(struct rk_step *step, const struct rk_function *function,
			 struct rk_error *err)
{
	struct rk_event *event = &step->event;
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < event->buffers.count; i++) {
		const struct rk_allocation *holder =
			rk_allocation_at(event->buffers.items[i].address);

		rc = add_targets(event, i, holder->uploaded_pointers.items,
				 holder->uploaded_pointers.count, err);
	}
	return rc < 0 ? rc : rk_sketch_inputs(step, function, err);
}

const struct rk_ptx_flow *rk_flow_of(struct rk_function *function)
{
	if (function->flow_kernel != function->kernel.id &&
	    (!function->has_ptx ||
	     rk_ptx_flow(&function->flow, function->module->ptx, function->symbol, NULL) < 0))
		function->flow = (struct rk_ptx_flow){.follows_stored_pointers = true,
						      .has_loose_handles = true};
	function->flow_kernel = function->kernel.id;
	return &function->flow;
}

static const char *obstacle_in(struct rk_function *function, const struct rk_launch *launch)
{
	const char *obstacle = rk_heap_obstacle(function, launch);

	if (!obstacle && function->info.traits & RK_USES_DEVICE_LAUNCH)
		return "it launches other kernels from the device, and those are not captured";
	return obstacle;
}

static bool is_in_context(CUstream stream, const struct rk_context *context)
{
	CUcontext owner = NULL;

	return context && (rk_recorder.driver.cuStreamGetCtx(rk_plain_stream(stream), &owner) ||
			   owner == context->handle);
}

/* One that rules the step out, so that there is no need to wait for the device. */
static const char *obstacle_before(const struct rk_step *step, const struct rk_function *function)
{
	if (!function)
		return "rekern did not see where its code came from, and this driver cannot name "
		       "it; one from 545 on can";
	if (rk_recorder.captures.count)
		return "another stream was capturing a graph, which forbids reading memory";
	if (!is_in_context(step->stream, step->context))
		return "its stream does not belong to the thread's current context";
	if (strstr(function->symbol, "ncclDevKernel") || strstr(function->symbol, "ncclKernel"))
		return "it is an NCCL kernel, which depends on other GPUs";
	return NULL;
}

static int settle_device(struct rk_step *step, const struct rk_function *function, bool is_quiet,
			 struct rk_error *err)
{
	const char *obstacle = obstacle_before(step, function);
	CUresult result;

	if (obstacle)
		return rk_fail(err, RK_EUNSUPPORTED, "%s", obstacle);
	if (step->event.is_summary)
		return 0;
	if (!is_quiet)
		return rk_fail(err, RK_ETIMEOUT,
			       "earlier work was still running, and may have been waiting for this "
			       "launch or for the host. If it is only slow, raise --patience");
	if (!(result = rk_recorder.driver.cuCtxSynchronize()))
		return 0;
	step->context->failed = true;
	return rk_fail(err, RK_EDEVICE, "the device had already failed with %s",
		       rk_driver_error(&rk_recorder.driver, result).message);
}

static int capture_inputs(struct rk_step *step, const struct rk_launch_call *call,
			  struct rk_function *function, struct rk_error *err)
{
	struct rk_event *event = &step->event;
	const char *obstacle;
	size_t stack;
	int rc;

	if ((rc = rk_prepare_function(function, (CUdevice)event->device, err)) < 0)
		return rk_fail(err, rc, "its code could not be read: %s", err->message);
	if ((rc = read_params(&event->launch, call, &function->info, err)) < 0)
		return rc;
	RK_EACH(param, &event->launch.params)
		rk_note_parameter(*param);
	if ((obstacle = obstacle_in(function, &event->launch)))
		return rk_fail(err, RK_EUNSUPPORTED, "%s", obstacle);
	if ((function->info.traits & RK_USES_TEXTURES &&
	     (rc = rk_capture_textures(step, rk_flow_of(function), err)) < 0) ||
	    (rc = find_buffers(event, function, err)) < 0)
		return rc;
	rc = event->is_summary ? sketch_inputs(step, function, err) : snapshot_inputs(event, err);
	if (rc == 0 && !event->is_summary && rk_awaits_nan())
		rc = rk_find_regions(&step->regions, event, function->signature, &function->usage,
				     err);
	if (rc < 0)
		return rc;
	if (rk_has_given_up())
		return rk_no_memory(err);
	event->launch.kernel = function->kernel.id;
	event->launch.shared_opt_in = RK_MAX(call->shape.shared_opt_in, function->shared_opt_in);
	if (!rk_recorder.driver.cuCtxGetLimit(&stack, CU_LIMIT_STACK_SIZE))
		event->launch.stack = stack;
	if (!event->launch.cluster[0])
		memcpy(event->launch.cluster, function->cluster, sizeof function->cluster);
	return 0;
}

/* A launch into a graph runs when the graph does. One after a fault or at exit is refused. */
static bool will_run(const struct rk_step *step)
{
	if (rk_recorder.driver.cuCtxGetCurrent(&(CUcontext){0}))
		return false;
	return !(step->context && step->context->failed) && !rk_is_capturing(step->stream);
}

static bool is_wanted(const struct rk_function *function)
{
	return rk_step_is_wanted() && (!function || function->only_matches);
}

/* Of a function that has been prepared. */
static uint32_t order_traits(const struct rk_function *function)
{
	unsigned traits = function->has_ptx ? function->info.traits : RK_USES_ATOMICS;

	return (traits & RK_MAY_POLL ? RK_KERNEL_POLLS : 0) |
	       (traits & RK_USES_ATOMICS ? RK_KERNEL_MAY_UPDATE : 0);
}

static void write_step(struct rk_step *step, const struct rk_launch_call *call,
		       struct rk_function *function, bool is_quiet)
{
	struct rk_error err;

	step->event = rk_new_event(RK_EVENT_KERNEL, function ? function->symbol : "", call->stream);
	step->event.launch = call->shape;
	rk_member()->next_step++;
	step->captured = settle_device(step, function, is_quiet, &err) == 0 && function &&
			 capture_inputs(step, call, function, &err) == 0;
	if (!step->captured) {
		step->event.gap = err.message;
		step->event.buffers.count = step->event.views.count = 0;
		rk_count_gap(err.message);
	} else {
		step->event.order.traits = order_traits(function);
	}
	/* Only a step that we wait for shows that its kernel ends by itself. */
	step->may_be_held = !step->captured ||
			    (step->event.is_summary && step->event.order.traits & RK_KERNEL_POLLS);
	step->event.time = rk_session_time(rk_recorder.session);
	rk_write_ordered(&step->event, rk_plain_stream(call->stream));
	step->event.gap = NULL;
	rk_member()->begun = true;
}

void rk_step_begin(struct rk_step *step, struct rk_launch_call call)
{
	struct rk_session *session = rk_recorder.session;
	struct rk_function *function;
	bool is_quiet = false;

	*step = (struct rk_step){.stream = call.stream,
				 .context = rk_current_context(),
				 .records_event = call.records_event};
	if (!(step->runs = will_run(step)))
		return;
	function = rk_function_of(call.function);
	if (!session->is_summary && is_wanted(function) && !obstacle_before(step, function)) {
		is_quiet = rk_await_quiet(step->context->device);
		function = rk_function_of(call.function);
	}
	if (!is_wanted(function))
		rk_member()->next_step += !rk_is_in_operator();
	else if (rk_claim_trace())
		write_step(step, &call, function, is_quiet);
	else
		session->missed += !rk_member()->pid;
	step->source = rk_hash_text(function ? function->symbol : "");
	step->may_poll = !function || !function->has_ptx || function->info.traits & RK_MAY_POLL;
	step->start = rk_now();
}

struct rk_error rk_step_label(const struct rk_event *event)
{
	char *demangled = event->kind == RK_EVENT_KERNEL ? rk_demangle(event->name) : NULL;
	size_t length = event->name ? strlen(event->name) : 0;
	const char *name = demangled ? rk_signature_name(demangled, &length) : event->name;
	struct rk_error label;

	rk_error_set(&label, "step %" PRIu64 ", %.*s", event->step, (int)length,
		     length ? name : "");
	free(demangled);
	return label;
}

void rk_note_failed_step(const struct rk_event *event, const char *how)
{
	if (rk_recorder.session->failed_steps++ == 0)
		rk_error_set(&rk_recorder.session->first_failed_step, "%s: %s",
			     rk_step_label(event).message, how);
}

static void explain_failure(struct rk_event *event, struct rk_error *note)
{
	struct rk_ending *ending = &event->ending;
	CUresult code = ending->launch_error ? ending->launch_error : ending->run_error;
	struct rk_cpu_finding finding = rk_driver_finding(&rk_recorder.driver);

	*note = rk_driver_error(&rk_recorder.driver, code);
	if (ending->run_error && finding.text[0])
		rk_error_set(note, "%s: %s", note->message, finding.text);
	ending->note = note->message;
	if (!finding.is_limit || code != CUDA_ERROR_NOT_SUPPORTED)
		rk_note_failed_step(event, note->message);
	else if (!(ending->gap = rk_arena_copy(&event->arena, finding.text, strlen(finding.text))))
		ending->gap = note->message;
}

static int snapshot_outputs(struct rk_event *event, struct rk_error *err)
{
	int rc = 0;

	RK_EACH(buffer, &event->buffers)
		if (rc == 0)
			rc = rk_snapshot(&buffer->after, NULL, buffer, err);
	return rc;
}

bool rk_write_step_ending(struct rk_event *event)
{
	struct rk_ending *ending = &event->ending;
	struct rk_error text;
	bool is_whole;

	if (ending->launch_error == CUDA_ERROR_DEINITIALIZED ||
	    ending->run_error == CUDA_ERROR_DEINITIALIZED)
		ending->gap = "another thread ended the program while it ran";
	else if (ending->launch_error || ending->run_error)
		explain_failure(event, &text);
	rk_write_ending(rk_recorder.writer, event);
	is_whole = !ending->gap;
	if (!is_whole)
		rk_count_gap(ending->gap);
	*ending = (struct rk_ending){0};
	return is_whole;
}

static CUresult await_outputs(const struct rk_step *step)
{
	CUresult result = rk_copy_surfaces(step);

	return result ? result : rk_recorder.driver.cuCtxSynchronize();
}

/* Whether the step is whole. */
static bool finish_in_full(struct rk_step *step, CUresult launch_result)
{
	struct rk_ending *ending = &step->event.ending;
	struct rk_error text;
	bool ended = launch_result || rk_await_step(step->context->device);

	ending->launch_error = launch_result;
	if (ended && !launch_result)
		ending->run_error = await_outputs(step);
	step->context->failed = ending->run_error;
	step->may_be_held = !ended;
	ending->nanoseconds = (uint64_t)((rk_now() - step->start) * 1e9);
	RK_EACH(buffer, &step->event.buffers)
		buffer->after = buffer->before;
	if (!ended)
		ending->gap = "it did not finish in time, and may have been waiting for the host "
			      "or for a later launch. If it is only slow, raise --patience";
	else if (!launch_result && !ending->run_error && snapshot_outputs(&step->event, &text) < 0)
		ending->gap = text.message;
	return rk_write_step_ending(&step->event);
}

/* An error that comes at once may be an earlier step's, so those are looked at first. */
static bool finish_in_summary(struct rk_step *step, CUresult launch_result)
{
	struct rk_ending *ending = &step->event.ending;

	ending->launch_error = launch_result;
	if (!launch_result && !(ending->run_error = rk_copy_surfaces(step)) &&
	    !(ending->run_error = rk_sketch_outputs(step)))
		return true;
	rk_collect_sketches();
	if (step->context->failed)
		*ending = (struct rk_ending){.gap = "the device had already failed"};
	else if (ending->run_error == CUDA_ERROR_OUT_OF_MEMORY) /* in our work, not the kernel's */
		*ending = (struct rk_ending){
			.gap = "its outputs could not be summarized: out of memory"};
	step->context->failed |= ending->run_error != CUDA_SUCCESS;
	step->event.sketches.count = 0;
	return rk_write_step_ending(&step->event);
}

static void finish(struct rk_step *step, CUresult launch_result)
{
	bool is_whole = step->event.is_summary ? finish_in_summary(step, launch_result)
					       : finish_in_full(step, launch_result);

	if (is_whole && rk_writer_status(rk_recorder.writer, NULL) == 0)
		rk_count_step(step->source);
	rk_watch_for_nan(&step->event, &step->regions);
}

/* Not every error that we have met is sticky. */
static void notice_recovery(struct rk_step *step)
{
	if (!step->context || !step->context->failed || rk_is_capturing(step->stream))
		return;
	step->context->failed = false;
	step->runs = step->may_poll = true;
	rk_write_gap(RK_EVENT_GAP, "cuLaunchKernel", step->stream,
		     "it was taken for a launch into a failed context, but it ran");
}

static void note_order(const struct rk_step *step)
{
	CUstream stream = rk_plain_stream(step->stream);

	if (step->may_be_held && step->may_poll)
		rk_order_holdup(stream);
	else if (step->records_event)
		rk_order_signal(stream);
	else if (!step->captured)
		rk_order_work(stream);
}

void rk_step_end(struct rk_step *step, CUresult launch_result)
{
	if (!step->runs && !launch_result)
		notice_recovery(step);
	if (step->runs && !launch_result)
		rk_fence(step->stream, step->source, step->may_poll);
	if (step->captured)
		finish(step, launch_result);
	if (step->runs && !launch_result)
		note_order(step);
	rk_event_free(&step->event);
	rk_vec_free(&step->surfaces);
	rk_vec_free(&step->regions.list);
}
