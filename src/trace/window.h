/* Reads a part of a blob, at any offsets. A zeroed window is closed. */
#ifndef RK_TRACE_WINDOW_H
#define RK_TRACE_WINDOW_H

#include "trace/reader.h"

struct rk_window {
	struct rk_trace *trace;
	uint64_t blob_size;
	uint64_t offset; /* of the window in the blob. All others count from there */
	struct rk_hash *names;
	struct rk_hash held; /* the chunk that `bytes` has */
	struct rk_buf bytes;
};

/* Close it even after an error. */
int rk_window_open(struct rk_window *window, struct rk_trace *trace, struct rk_blob blob,
		   uint64_t offset, struct rk_error *err);
/* On a region of a step, as it was before or after that. */
int rk_window_on(struct rk_window *window, struct rk_trace *trace, const struct rk_event *event,
		 const struct rk_region *region, bool after, struct rk_error *err);
void rk_window_close(struct rk_window *window);

/* How many bytes from `at` on lie in the same chunk. */
uint64_t rk_window_run(const struct rk_window *window, uint64_t at);
/* Gives those bytes. They are valid until the next read from this window. */
int rk_window_read(const uint8_t **bytes, struct rk_window *window, uint64_t at,
		   struct rk_error *err);
/* Whether the runs at `at` are known to be equal, without reading them. */
bool rk_windows_agree(const struct rk_window *a, const struct rk_window *b, uint64_t at);

typedef void rk_piece_fn(void *data, const uint8_t *bytes, size_t size);
/* Gives a region's bytes in order. */
int rk_read_region(struct rk_trace *trace, const struct rk_event *event,
		   const struct rk_region *region, bool after, rk_piece_fn *take, void *data,
		   struct rk_error *err);

#endif
