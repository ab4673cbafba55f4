#include "compare/step.h"

#include "trace/tensor.h"

#include <inttypes.h>

/* The contents in row-major order. If that takes a copy, the trace keeps it among its drafts. */
static int draft(struct rk_blob *blob, struct rk_trace *trace, const struct rk_tensor *tensor,
		 struct rk_error *err)
{
	struct rk_buf elements = {0};
	struct rk_hash *names;
	size_t count;
	int rc;

	*blob = tensor->contents;
	if (rk_is_stored_in_order(tensor))
		return 0;
	rc = rk_tensor_load(&elements, trace, tensor, err);
	count = rk_chunk_count(elements.size);
	if (!(names = calloc(count + 1, sizeof *names)) && rc == 0)
		rc = rk_no_memory(err);
	for (size_t i = 0; rc == 0 && i < count; i++)
		names[i] = rk_draft_chunk(trace, elements.data + i * RK_CHUNK_SIZE,
					  rk_chunk_size(elements.size, i));
	if (rc == 0)
		rc = rk_draft_tree(&blob->root, trace, names, count, err);
	blob->size = elements.size;
	free(names);
	rk_buf_free(&elements);
	return rc;
}

static int add_tensors(struct rk_open_step *step, const struct rk_tensors *tensors,
		       struct rk_error *err)
{
	struct rk_event *event = &step->event;

	RK_EACH(tensor, &tensors->list) {
		struct rk_blob blob;
		int rc;

		if (!rk_has_contents(tensor))
			continue;
		if ((rc = draft(&blob, step->catalog.trace, tensor, err)) < 0)
			return rc;
		if (!rk_vec_push(&step->regions.list, rk_region_of(tensor, event->buffers.count)) ||
		    !rk_vec_push(
			    &event->buffers,
			    (struct rk_buffer){.size = blob.size, "", false, blob.root, blob.root}))
			return rk_no_memory(err);
	}
	return 0;
}

static int open_op(struct rk_open_step *step, struct rk_error *err)
{
	int rc = step->event.is_summary ? 0 : add_tensors(step, &step->event.op.inputs, err);

	return rc < 0 || step->event.is_summary ? rc
						: add_tensors(step, &step->event.op.outputs, err);
}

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
	if (event.kind == RK_EVENT_OP)
		return open_op(step, err);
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
