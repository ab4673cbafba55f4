/*
 * Moves a step's data to and from the device, and leaves out the chunks that are already there or
 * have not changed. After relocation, any aligned 8 bytes that point into a buffer count as a
 * pointer.
 */
#include "engine/bench.h"

#define WORD sizeof(uint64_t)

/* One buffer of the step. */
struct transfer {
	struct rk_bench *bench;
	const struct rk_placement *placement;
	const struct rk_excerpt *excerpt;
	const struct rk_buffer *buffer;
	struct rk_contents *contents;
	uint32_t index;
	struct rk_hash *before;
	struct rk_hash *after;
	struct rk_error *err;
};

static uint8_t staging[RK_CHUNK_SIZE];

static uint64_t to_actual(const struct rk_placement *placement, uint64_t word)
{
	const struct rk_contents *target = rk_ranges_pointee(&placement->recorded, word);

	return target ? word - target->address + target->actual : word;
}

static uint64_t to_recorded(const struct rk_placement *placement, uint64_t word)
{
	const struct rk_contents *target = rk_ranges_pointee(&placement->actual, word);

	return target ? word - target->actual + target->address : word;
}

void rk_relocate(const struct rk_placement *placement, uint8_t *data, size_t size)
{
	for (size_t at = 0; placement->moved && at + WORD <= size; at += WORD)
		memcpy(data + at, &(uint64_t){to_actual(placement, rk_load(data + at, WORD))},
		       WORD);
}

static int copy_failed(const struct transfer *t, CUresult result)
{
	return rk_fail(t->err, RK_EDEVICE, "a copy of its data failed: %s",
		       rk_driver_error(&t->bench->driver, result).message);
}

static int read_input(const uint8_t **data, const struct transfer *t, uint64_t chunk)
{
	return rk_trace_chunk(data, t->bench->catalog->trace, t->before[chunk],
			      rk_chunk_size(t->buffer->size, chunk), t->err);
}

static int restore_chunk(const struct transfer *t, uint64_t chunk)
{
	bool relocates = t->placement->moved && t->buffer->holds_pointers;
	size_t size = rk_chunk_size(t->buffer->size, chunk);
	struct rk_hash name = t->before[chunk];
	const uint8_t *data;
	CUresult result;
	int rc;

	if (!relocates && rk_hash_equal(t->contents->names[chunk], name))
		return 0;
	if ((rc = read_input(&data, t, chunk)) < 0)
		return rc;
	if (relocates) {
		data = memcpy(staging, data, size);
		rk_relocate(t->placement, staging, size);
		name = rk_hash_bytes(data, size);
	}
	t->contents->has_prints = false;
	t->contents->names[chunk] = (struct rk_hash){0};
	result = t->bench->driver.cuMemcpyHtoD_v2(t->contents->actual + chunk * RK_CHUNK_SIZE, data,
						  size);
	if (result)
		return copy_failed(t, result);
	t->contents->names[chunk] = name;
	return 0;
}

static bool take_prints(struct rk_hash *prints, const struct transfer *t)
{
	return rk_fingerprint(prints, &t->bench->fingerprinter, &t->bench->driver,
			      t->contents->actual, t->buffer->size, RK_CHUNK_SIZE);
}

static int restore_buffer(struct transfer *t)
{
	int rc = 0;

	if (t->buffer->kind == RK_BUFFER_AS_LOADED)
		return 0;
	for (uint64_t chunk = 0; rc == 0 && chunk < rk_chunk_count(t->buffer->size); chunk++)
		rc = restore_chunk(t, chunk);
	if (rc == 0 && !t->contents->has_prints && !t->excerpt->focus.count)
		t->contents->has_prints = take_prints(t->contents->prints, t);
	return rc;
}

/* A word that the kernel left alone gets its recorded value back, whatever it looks like. */
static void undo_relocation(const struct transfer *t, const uint8_t *input, size_t size)
{
	for (size_t at = 0; at + WORD <= size; at += WORD) {
		uint64_t recorded = rk_load(input + at, WORD);
		uint64_t word = rk_load(staging + at, WORD);

		if (word !=
		    (t->buffer->holds_pointers ? to_actual(t->placement, recorded) : recorded))
			recorded = to_recorded(t->placement, word);
		memcpy(staging + at, &recorded, WORD);
	}
}

static int send_patch(const struct transfer *t, uint64_t chunk, const uint8_t *data)
{
	struct rk_message message = {RK_MESSAGE_PATCH, t->index, chunk};

	if (rk_tell(t->bench, message, data, rk_chunk_size(t->buffer->size, chunk)))
		return 0;
	return rk_fail(t->err, RK_EIO, "rekern has gone away");
}

static int send_unchanged(const struct transfer *t, uint64_t chunk)
{
	const uint8_t *input;
	int rc;

	if (rk_hash_equal(t->before[chunk], t->after[chunk]))
		return 0;
	return (rc = read_input(&input, t, chunk)) < 0 ? rc : send_patch(t, chunk, input);
}

static int send_changed(const struct transfer *t, uint64_t chunk)
{
	size_t size = rk_chunk_size(t->buffer->size, chunk);
	struct rk_hash *name = &t->contents->names[chunk];
	const uint8_t *input;
	CUresult result;
	int rc;

	if ((result = rk_download(&t->bench->driver, staging,
				  t->contents->actual + chunk * RK_CHUNK_SIZE, size)))
		return copy_failed(t, result);
	*name = rk_hash_bytes(staging, size);
	if (rk_hash_equal(*name, t->after[chunk]))
		return 0;
	if (t->placement->moved) {
		if ((rc = read_input(&input, t, chunk)) < 0)
			return rc;
		undo_relocation(t, input, size);
		if (rk_hash_equal(rk_hash_bytes(staging, size), t->after[chunk]))
			return 0;
	}
	return send_patch(t, chunk, staging);
}

static int send_buffer(struct transfer *t)
{
	uint64_t count = rk_chunk_count(t->buffer->size);
	struct rk_hash *prints = calloc(count, sizeof *prints);
	struct rk_contents *contents = t->contents;
	int rc = rk_trace_chunk_names(&t->after, t->bench->catalog->trace,
				      (struct rk_blob){t->buffer->after, t->buffer->size}, t->err);

	contents->has_prints = contents->has_prints && prints && take_prints(prints, t);
	for (uint64_t chunk = 0; rc == 0 && chunk < count; chunk++) {
		bool same = contents->has_prints &&
			    rk_hash_equal(prints[chunk], contents->prints[chunk]);

		rc = same ? send_unchanged(t, chunk) : send_changed(t, chunk);
	}
	if (contents->has_prints)
		memcpy(contents->prints, prints, count * sizeof *prints);
	free(prints);
	free(t->after);
	return rc;
}

/* UINT64_MAX when the focus has none from `first` on. */
static uint64_t next_chunk_in_focus(const struct transfer *t, uint64_t first)
{
	uint64_t next = UINT64_MAX;

	RK_EACH(view, &t->excerpt->focus)
		if (view->buffer == t->index && view->offset + view->length > first * RK_CHUNK_SIZE)
			next = RK_MIN(next, RK_MAX(view->offset / RK_CHUNK_SIZE, first));
	return next;
}

/* All bytes outside of the focus are sent as the recording has them. */
static int send_chunk_in_focus(const struct transfer *t, uint64_t chunk)
{
	static uint8_t merged[RK_CHUNK_SIZE];
	size_t size = rk_chunk_size(t->buffer->size, chunk);
	uint64_t base = chunk * RK_CHUNK_SIZE;
	const uint8_t *recorded;
	CUresult result;
	int rc;

	if ((result = rk_download(&t->bench->driver, staging, t->contents->actual + base, size)))
		return copy_failed(t, result);
	if ((rc = read_input(&recorded, t, chunk)) < 0)
		return rc;
	if (t->placement->moved)
		undo_relocation(t, recorded, size);
	if ((rc = rk_trace_chunk(&recorded, t->bench->catalog->trace, t->after[chunk], size,
				 t->err)) < 0)
		return rc;
	memcpy(merged, recorded, size);
	RK_EACH(view, &t->excerpt->focus) {
		uint64_t start = RK_MAX(view->offset, base);
		uint64_t end = RK_MIN(view->offset + view->length, base + size);

		if (view->buffer == t->index && start < end)
			memcpy(merged + (start - base), staging + (start - base), end - start);
	}
	return memcmp(merged, recorded, size) == 0 ? 0 : send_patch(t, chunk, merged);
}

/* The rest of the buffer is not looked at, so its contents are unknown from here on. */
static int send_focus(struct transfer *t)
{
	int rc = rk_trace_chunk_names(&t->after, t->bench->catalog->trace,
				      (struct rk_blob){t->buffer->after, t->buffer->size}, t->err);

	t->contents->has_prints = false;
	memset(t->contents->names, 0, rk_chunk_count(t->buffer->size) * sizeof(struct rk_hash));
	for (uint64_t chunk = 0; rc == 0 && (chunk = next_chunk_in_focus(t, chunk)) != UINT64_MAX;
	     chunk++)
		rc = send_chunk_in_focus(t, chunk);
	free(t->after);
	return rc;
}

static int for_each_buffer(int (*action)(struct transfer *), struct rk_bench *bench,
			   const struct rk_event *event, const struct rk_placement *placement,
			   struct rk_error *err)
{
	int rc = 0;

	for (uint32_t i = 0; rc == 0 && i < event->buffers.count; i++) {
		const struct rk_buffer *buffer = &event->buffers.items[i];
		struct transfer t = {
			bench, placement, &event->excerpt, buffer, placement->buffers[i],
			i,     .err = err};

		rc = rk_trace_chunk_names(&t.before, bench->catalog->trace,
					  (struct rk_blob){buffer->before, buffer->size}, err);
		if (rc == 0 && !rk_is_only_read(buffer))
			rc = action(&t);
		free(t.before);
	}
	return rc;
}

int rk_restore_inputs(struct rk_bench *bench, const struct rk_event *event,
		      const struct rk_placement *placement, struct rk_error *err)
{
	return for_each_buffer(restore_buffer, bench, event, placement, err);
}

int rk_send_outputs(struct rk_bench *bench, const struct rk_event *event,
		    const struct rk_placement *placement, struct rk_error *err)
{
	return for_each_buffer(event->excerpt.focus.count ? send_focus : send_buffer, bench, event,
			       placement, err);
}
