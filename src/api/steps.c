#include "api/steps.h"

#include "image/signature.h"
#include "trace/tensor.h"

#include <inttypes.h>
#include <stdio.h>

size_t rk_public_size(const struct rekern_tensor *tensor)
{
	uint32_t dtype = tensor->dtype & UINT8_MAX;
	size_t size = dtype < RK_DTYPE_COUNT ? rk_dtype_size(dtype) : 0;

	for (uint32_t d = 0; d < RK_MIN(tensor->rank, REKERN_MAX_DIMS); d++)
		size *= tensor->shape[d];
	return tensor->dtype >> 8 == RK_FORM_COMPLEX ? 2 * size : size;
}

static const char *text_of(const char *text)
{
	return text ? text : "";
}

static struct rk_tensor tensor_of(const struct rk_buffer *buffer, const char *name,
				  struct rk_hash root)
{
	return (struct rk_tensor){name,
				  RK_U8,
				  .traits = RK_TENSOR_ON_DEVICE,
				  .shape = {1, {buffer->size}},
				  .strides = {1},
				  .contents = {root, buffer->size}};
}

static const char *name_of(struct rk_event *event, uint32_t buffer)
{
	struct rk_label name;

	if (rk_has_text(event->buffers.items[buffer].symbol))
		return event->buffers.items[buffer].symbol;
	snprintf(name.text, sizeof name.text, "alloc%" PRIu64,
		 event->buffers.items[buffer].allocation);
	for (size_t i = event->views.count; i-- > 0;)
		if (event->views.items[i].buffer == buffer)
			snprintf(name.text, sizeof name.text, "param%u",
				 event->views.items[i].param);
	return rk_arena_copy(&event->arena, name.text, strlen(name.text));
}

/* Makes a kernel look like an op. False when out of memory. */
static bool add_buffers(struct rk_event *event)
{
	char *demangled = rk_demangle(event->name);
	bool ok = demangled;

	if (demangled)
		event->name = rk_arena_copy(&event->arena, demangled, strlen(demangled));
	free(demangled);
	for (uint32_t i = 0; ok && i < event->buffers.count; i++) {
		const struct rk_buffer *buffer = &event->buffers.items[i];
		const char *name = name_of(event, i);

		ok = rk_vec_push(&event->op.inputs.list, tensor_of(buffer, name, buffer->before));
		if (ok && event->ending.finished && !rk_has_text(event->ending.gap))
			ok = rk_vec_push(&event->op.outputs.list,
					 tensor_of(buffer, name, buffer->after));
	}
	return ok;
}

static struct rekern_tensor public_tensor(const struct rk_tensor *tensor)
{
	uint32_t parts = tensor->form == RK_FORM_COMPLEX ? 2 : 1;
	struct rekern_tensor out = {tensor->name, NULL, tensor->form << 8 | tensor->dtype,
				    RK_MIN(tensor->shape.rank - (parts - 1), REKERN_MAX_DIMS),
				    .flags = tensor->traits | REKERN_STRIDED};

	for (uint32_t d = 0; d < out.rank; d++) {
		out.shape[d] = (int64_t)tensor->shape.sizes[d];
		out.strides[d] = (int64_t)(tensor->strides[d] / parts);
	}
	return out;
}

static struct rekern_tensor *public_tensors(struct rk_arena *arena,
					    const struct rk_tensors *tensors)
{
	struct rekern_tensor *out = rk_arena_alloc(arena, tensors->list.count + 1, sizeof *out);

	for (size_t i = 0; out && i < tensors->list.count; i++)
		out[i] = public_tensor(&tensors->list.items[i]);
	return out;
}

static const struct rk_tensor *find(const struct rk_public_step *step,
				    const struct rekern_tensor *tensor)
{
	for (size_t i = 0; i < step->public.input_count; i++)
		if (tensor == &step->public.inputs[i])
			return &step->event.op.inputs.list.items[i];
	for (size_t i = 0; i < step->public.output_count; i++)
		if (tensor == &step->public.outputs[i])
			return &step->event.op.outputs.list.items[i];
	return NULL;
}

const char *rk_read_public(void *to, const struct rekern_step *public,
			   const struct rekern_tensor *tensor)
{
	static _Thread_local struct rk_error err;
	const struct rk_public_step *step = (const struct rk_public_step *)public;
	const struct rk_tensor *stored = find(step, tensor);
	struct rk_buf elements = {0};
	int rc;

	if (!stored)
		return "that tensor is not one of this step's inputs or outputs";
	if (!rk_has_contents(stored))
		return "its contents mean nothing, so they were not recorded";
	if (!rk_is_stored(stored, step->event.is_summary))
		return "the trace has only summaries. Record again with --level full";
	rc = rk_tensor_load(&elements, step->trace, stored, &err);
	if (rc == 0 && elements.size)
		memcpy(to, elements.data, RK_MIN(elements.size, rk_public_size(tensor)));
	rk_buf_free(&elements);
	return rc < 0 ? err.message : NULL;
}

static const char *gap_of(const struct rk_event *event)
{
	if (rk_has_text(event->gap))
		return event->gap;
	return event->ending.finished ? text_of(event->ending.gap) : "the trace ends within it";
}

static struct rekern_step public_step(struct rk_event *event, const struct rk_device_info *device)
{
	const struct rk_op *op = &event->op;

	return (struct rekern_step){
		.number = event->step,
		.iteration = op->place.iteration,
		.op = {text_of(event->name), text_of(op->place.source), text_of(op->place.module),
		       text_of(op->call), gap_of(event), op->kind, op->place.phase,
		       (op->may_use_tf32 ? REKERN_MAY_USE_TF32 : 0) |
			       (event->device != RK_HOST_DEVICE ? REKERN_ON_GPU : 0),
		       op->draw_key},
		.error = text_of(event->ending.note),
		.device = device->name,
		.is_kernel = event->kind == RK_EVENT_KERNEL,
		.device_sms = device->sms,
		.input_count = op->inputs.list.count,
		.output_count = op->outputs.list.count,
		.inputs = public_tensors(&event->arena, &op->inputs),
		.outputs = public_tensors(&event->arena, &op->outputs),
	};
}

int rk_publish_step(struct rk_public_step **out, struct rk_trace *trace, struct rk_event *event,
		    struct rk_error *err)
{
	static const struct rk_device_info unknown;
	struct rk_public_step *step = calloc(1, sizeof *step);

	if (!step) {
		rk_event_free(event);
		return rk_no_memory(err);
	}
	*step = (struct rk_public_step){.read = rk_read_public, trace, *event, &unknown};
	event = &step->event;
	if (rk_trace_device(&step->device, trace, event->device, NULL) < 0)
		step->device = &unknown;
	if (event->kind == RK_EVENT_KERNEL && !add_buffers(event))
		event->arena.failed = true;
	step->public = public_step(event, step->device);
	if (event->arena.failed) {
		rk_public_step_free(step);
		return rk_no_memory(err);
	}
	*out = step;
	return 0;
}

void rk_public_step_free(struct rk_public_step *step)
{
	if (step)
		rk_event_free(&step->event);
	free(step);
}
