/* Finds records by key: through the index of a complete trace, or through a scan of a cut one. */
#ifndef RK_TRACE_INDEX_H
#define RK_TRACE_INDEX_H

#include "base/store.h"
#include "trace/codec.h"
#include "trace/container.h"
#include "trace/reader.h"

/* One file of a trace. Only a recording with --last that has not ended has two. */
struct rk_segment {
	struct rk_container file;
	struct rk_scan scan; /* with an index, it has only the count of events */
	struct rk_footer footer;
	bool has_footer;
	struct rk_buf *pages; /* of the index, each read when first needed */
	struct rk_segment *earlier;
};

struct rk_trace {
	struct rk_segment last;
	struct rk_trace_summary summary;
	uint64_t first_event; /* the id that the files have for event 0 */
	/* After a salvage, for each type: its keys end here, and some below may be missing. */
	uint64_t key_ends[RK_RECORD_TYPE_END];
	struct rk_map decoded; /* kernels and devices */
	struct rk_buf payload; /* of the last record read */
	struct rk_arena arena;
	struct rk_trace *lender;
	struct rk_map drafts; /* chunks that no file has, each behind its size */
	struct rk_store draft_memory;
	bool has_lost_drafts; /* for lack of memory */
};

/* For a segment whose file is open. Close it even after an error. */
int rk_segment_open(struct rk_segment *segment, struct rk_error *err);
/* Closes and frees the earlier one too. */
void rk_segment_close(struct rk_segment *segment);
int rk_read_footer(struct rk_segment *segment, uint64_t offset, struct rk_error *err);
/* `*offset` is 0 when there is no such record. */
int rk_segment_find(uint64_t *offset, struct rk_segment *segment, struct rk_hash key,
		    struct rk_error *err);

int rk_index_has(bool *has, struct rk_trace *trace, struct rk_hash key, struct rk_error *err);
/* Reads the record into `trace->payload`. */
int rk_index_read(struct rk_trace *trace, struct rk_hash key, enum rk_record_type type,
		  struct rk_error *err);

/* Fills in the rest of a trace whose segments are open. */
int rk_trace_start(struct rk_trace *trace, struct rk_error *err);
/* Whether the events of `later` go on where those of `earlier` end. */
bool rk_segments_join(const struct rk_segment *earlier, const struct rk_segment *later);

#endif
