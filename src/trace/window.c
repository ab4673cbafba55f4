#include "trace/window.h"

#include "trace/region.h"

int rk_window_open(struct rk_window *window, struct rk_trace *trace, struct rk_blob blob,
		   uint64_t offset, struct rk_error *err)
{
	*window = (struct rk_window){trace, blob.size, offset};
	return rk_trace_chunk_names(&window->names, trace, blob, err);
}

int rk_window_on(struct rk_window *window, struct rk_trace *trace, const struct rk_event *event,
		 const struct rk_region *region, bool after, struct rk_error *err)
{
	const struct rk_buffer *buffer = &event->buffers.items[region->buffer];
	struct rk_blob blob = {after ? buffer->after : buffer->before, buffer->size};

	return rk_window_open(window, trace, blob, region->offset, err);
}

void rk_window_close(struct rk_window *window)
{
	free(window->names);
	rk_buf_free(&window->bytes);
	*window = (struct rk_window){0};
}

uint64_t rk_window_run(const struct rk_window *window, uint64_t at)
{
	at += window->offset;
	return RK_MIN(RK_CHUNK_SIZE - at % RK_CHUNK_SIZE, window->blob_size - at);
}

static struct rk_hash name_at(const struct rk_window *window, uint64_t at)
{
	return window->names[(window->offset + at) / RK_CHUNK_SIZE];
}

int rk_window_read(const uint8_t **bytes, struct rk_window *window, uint64_t at,
		   struct rk_error *err)
{
	size_t size = rk_chunk_size(window->blob_size, (window->offset + at) / RK_CHUNK_SIZE);
	struct rk_hash name = name_at(window, at);
	int rc;

	if (window->bytes.size != size || !rk_hash_equal(window->held, name)) {
		if ((rc = rk_trace_chunk(bytes, window->trace, name, size, err)) < 0)
			return rc;
		rk_buf_clear(&window->bytes);
		rk_buf_add(&window->bytes, *bytes, size);
		window->held = name;
	}
	if (window->bytes.failed)
		return rk_no_memory(err);
	*bytes = window->bytes.data + (window->offset + at) % RK_CHUNK_SIZE;
	return 0;
}

bool rk_windows_agree(const struct rk_window *a, const struct rk_window *b, uint64_t at)
{
	return a->offset % RK_CHUNK_SIZE == b->offset % RK_CHUNK_SIZE &&
	       rk_hash_equal(name_at(a, at), name_at(b, at));
}

int rk_read_region(struct rk_trace *trace, const struct rk_event *event,
		   const struct rk_region *region, bool after, rk_piece_fn *take, void *data,
		   struct rk_error *err)
{
	struct rk_window window;
	int rc = rk_window_on(&window, trace, event, region, after, err);

	for (uint64_t at = 0, size; rc == 0 && at < rk_region_size(region); at += size) {
		const uint8_t *bytes;

		size = RK_MIN(rk_window_run(&window, at), rk_region_size(region) - at);
		if ((rc = rk_window_read(&bytes, &window, at, err)) == 0)
			take(data, bytes, size);
	}
	rk_window_close(&window);
	return rc;
}
