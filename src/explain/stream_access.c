#include "explain/stream_access.h"

#include "trace/region.h"

/* An access keeps no more than these. The rest of a scattered one is missed. */
#define MAX_RUNS 1024
#define WORD 4
#define POINTER_SIZE 8
/* Atomics often leave a few words as they were, and those then look as if they were only read. */
#define MIN_UPDATED_BLOCK 256

struct finder {
	struct rk_stream_accesses *found;
	struct rk_trace *trace;
	const struct rk_event *event;
	struct rk_error *err;
	bool failed; /* for lack of memory */
};

static const struct rk_buffer *buffer_of(const struct finder *f, uint32_t index)
{
	return &f->event->buffers.items[index];
}

static struct rk_stream_access new_access(const struct finder *f, uint32_t buffer,
					  enum rk_action action)
{
	return (struct rk_stream_access){
		.allocation = buffer_of(f, buffer)->allocation, .buffer = buffer, .action = action};
}

static void offer_block(struct rk_stream_access *access, struct rk_interval block)
{
	if (rk_interval_size(block) > rk_interval_size(access->block))
		access->block = block;
}

/* False when it has no room for more. */
static bool add_run(struct finder *f, struct rk_stream_access *access, uint64_t start, uint64_t end)
{
	if (access->bytes.list.count == MAX_RUNS)
		return false;
	f->failed |= !rk_spans_append(&access->bytes, (struct rk_interval){start, end});
	offer_block(access, (struct rk_interval){start, end});
	return !f->failed;
}

static void keep(struct finder *f, struct rk_stream_access access)
{
	if (!access.bytes.list.count && !rk_is_guess(&access))
		return;
	if (!rk_vec_push(&f->found->list, access)) {
		rk_spans_free(&access.bytes);
		f->failed = true;
	}
}

static void add_touched(struct finder *f, uint32_t buffer, enum rk_action action,
			const struct rk_spans *offsets)
{
	struct rk_stream_access access = new_access(f, buffer, action);
	uint64_t base = buffer_of(f, buffer)->address;

	RK_EACH(run, &offsets->list)
		if (!add_run(f, &access, base + run->start, base + run->end))
			break;
	keep(f, access);
}

static void add_rows(struct finder *f, struct rk_stream_access *access, struct rk_interval whole,
		     struct rk_rows rows)
{
	uint64_t end = whole.start;

	for (uint64_t row = 0; rows.height && row < MAX_RUNS; row++) {
		uint64_t start = whole.start + row / rows.height * rows.layer_pitch +
				 row % rows.height * rows.pitch;

		if (start < end || !rk_fits(start, rows.width, whole.end) ||
		    !add_run(f, access, start, end = start + rows.width))
			return;
	}
}

static void add_transfer(struct finder *f, const struct rk_view *view)
{
	struct rk_stream_access access =
		new_access(f, view->buffer, view->role == RK_VIEW_SOURCE ? RK_READS : RK_WRITES);
	uint64_t start = buffer_of(f, view->buffer)->address + view->offset;

	if (view->rows.width)
		add_rows(f, &access, (struct rk_interval){start, start + view->length}, view->rows);
	else
		add_run(f, &access, start, start + view->length);
	keep(f, access);
}

/* Only the code could tell whether a kernel with atomics has changed these bytes with them. */
static struct rk_stream_access new_change(const struct finder *f, uint32_t buffer)
{
	return new_access(f, buffer,
			  f->event->order.traits & RK_KERNEL_MAY_UPDATE ? RK_UPDATES : RK_WRITES);
}

static void keep_change(struct finder *f, struct rk_stream_access access)
{
	if (access.action == RK_UPDATES && rk_interval_size(access.block) < MIN_UPDATED_BLOCK)
		access.block = (struct rk_interval){0};
	keep(f, access);
}

/* Goes through a buffer's chunks before and after a step. */
struct comparison {
	struct rk_stream_access access;
	struct rk_interval words; /* the latest run in which each has changed */
	uint8_t before[RK_CHUNK_SIZE];
};

static void compare_chunk(struct finder *f, struct comparison *c, uint64_t address,
			  const uint8_t *after, size_t size)
{
	for (size_t at = 0; at < size; at += WORD) {
		size_t end = RK_MIN(at + WORD, size);

		if (memcmp(c->before + at, after + at, end - at) == 0)
			continue;
		if (c->words.end != address + at)
			c->words.start = address + at;
		c->words.end = address + end;
		offer_block(&c->access, c->words);
		for (size_t i = at; i < end; i++)
			if (c->before[i] != after[i])
				add_run(f, &c->access, address + i, address + i + 1);
	}
}

static int compare_chunks(struct finder *f, struct comparison *c, const struct rk_buffer *buffer,
			  const struct rk_hash *before, const struct rk_hash *after)
{
	for (uint64_t i = 0; i < rk_chunk_count(buffer->size); i++) {
		size_t size = rk_chunk_size(buffer->size, i);
		const uint8_t *data;
		int rc;

		if (rk_hash_equal(before[i], after[i]))
			continue;
		if ((rc = rk_trace_chunk(&data, f->trace, before[i], size, f->err)) < 0)
			return rc;
		memcpy(c->before, data, size);
		if ((rc = rk_trace_chunk(&data, f->trace, after[i], size, f->err)) < 0)
			return rc;
		compare_chunk(f, c, buffer->address + i * RK_CHUNK_SIZE, data, size);
	}
	return 0;
}

static int add_changed_bytes(struct finder *f, uint32_t index)
{
	const struct rk_buffer *buffer = buffer_of(f, index);
	struct comparison c = {new_change(f, index)};
	struct rk_hash *before = NULL;
	struct rk_hash *after = NULL;
	int rc;

	if ((rc = rk_trace_chunk_names(&before, f->trace,
				       (struct rk_blob){buffer->before, buffer->size}, f->err)) ==
		    0 &&
	    (rc = rk_trace_chunk_names(&after, f->trace,
				       (struct rk_blob){buffer->after, buffer->size}, f->err)) == 0)
		rc = compare_chunks(f, &c, buffer, before, after);
	keep_change(f, c.access);
	free(before);
	free(after);
	return rc;
}

static double product(const uint32_t shape[3])
{
	return (double)shape[0] * shape[1] * shape[2];
}

static bool has_thread_for_each(const struct rk_launch *launch, uint64_t elements)
{
	double block = product(launch->block);
	double spare = product(launch->grid) * block - (double)elements;

	return spare == 0 || (spare > 0 && spare < block && (double)elements > block);
}

static bool is_change_in(const struct rk_sketch *sketch, uint32_t buffer)
{
	return sketch->region.buffer == buffer && sketch->before.print != sketch->after.print;
}

/* A summary does not say where a region has changed, but the launch's shape may. */
static void add_changed_regions(struct finder *f, uint32_t buffer)
{
	RK_EACH(sketch, &f->event->sketches) {
		struct rk_stream_access access = new_change(f, buffer);
		uint64_t start = buffer_of(f, buffer)->address + sketch->region.offset;

		if (!is_change_in(sketch, buffer))
			continue;
		access.range = (struct rk_interval){start, start + rk_region_size(&sketch->region)};
		if (has_thread_for_each(&f->event->launch, sketch->region.count))
			access.block = access.range;
		keep_change(f, access);
	}
}

bool rk_has_changed(const struct rk_event *event, uint32_t index)
{
	const struct rk_buffer *buffer = &event->buffers.items[index];

	RK_EACH(sketch, &event->sketches)
		if (is_change_in(sketch, index))
			return true;
	return !event->is_summary && !rk_hash_equal(buffer->before, buffer->after);
}

/* A higher pointer may only mark an end, and one in a struct may be a leftover in its padding. */
static void add_likely_read(struct finder *f, uint32_t index)
{
	const struct rk_launch *launch = &f->event->launch;
	const struct rk_buffer *buffer = buffer_of(f, index);
	struct rk_stream_access access = new_access(f, index, RK_READS);
	const struct rk_view *lowest = NULL;

	RK_EACH(view, &f->event->views)
		if (view->buffer == index && (!lowest || view->offset < lowest->offset))
			lowest = view;
	if (!lowest || lowest->param >= launch->params.count ||
	    launch->params.items[lowest->param].size != POINTER_SIZE)
		return;
	access.range = (struct rk_interval){buffer->address + lowest->offset,
					    buffer->address + buffer->size};
	keep(f, access);
}

/* What changes in pinned memory during a step may be the host's doing. */
static int guess(struct finder *f, uint32_t buffer)
{
	if (!rk_has_changed(f->event, buffer))
		add_likely_read(f, buffer);
	else if (buffer_of(f, buffer)->kind == RK_BUFFER_HOST)
		return 0;
	else if (f->event->is_summary)
		add_changed_regions(f, buffer);
	else
		return add_changed_bytes(f, buffer);
	return 0;
}

static bool has_outputs(const struct rk_event *event)
{
	const struct rk_ending *ending = &event->ending;

	return ending->finished && !ending->launch_error && !ending->run_error &&
	       !rk_has_text(ending->gap);
}

static int add_kernel(struct finder *f, const struct rk_touch *touches)
{
	int rc = 0;

	for (uint32_t i = 0; rc == 0 && i < f->event->buffers.count; i++) {
		if (touches) {
			add_touched(f, i, RK_WRITES, &touches[i].writes);
			add_touched(f, i, RK_UPDATES, &touches[i].updates);
			add_touched(f, i, RK_READS, &touches[i].reads);
		} else {
			rc = guess(f, i);
		}
	}
	return rc;
}

int rk_find_stream_accesses(struct rk_stream_accesses *found, struct rk_trace *trace,
			    const struct rk_event *event, const struct rk_touch *touches,
			    struct rk_error *err)
{
	struct finder f = {found, trace, event, err};
	int rc = 0;

	if (event->kind != RK_EVENT_KERNEL) {
		RK_EACH(view, &event->views)
			add_transfer(&f, view);
	} else if (has_outputs(event)) {
		rc = add_kernel(&f, touches);
	}
	return rc == 0 && f.failed ? rk_no_memory(err) : rc;
}

void rk_stream_accesses_free(struct rk_stream_accesses *accesses)
{
	RK_EACH(access, &accesses->list)
		rk_spans_free(&access->bytes);
	rk_vec_free(&accesses->list);
}
