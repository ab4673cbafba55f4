/* Finds records by key: through the index of a complete trace, or through a scan of a cut one. */
#ifndef RK_TRACE_INDEX_H
#define RK_TRACE_INDEX_H

#include "trace/codec.h"
#include "trace/container.h"
#include "trace/reader.h"

struct rk_trace {
	struct rk_container file;
	struct rk_trace_summary summary;
	struct rk_footer footer;
	struct rk_buf *pages;  /* of the index, each read when first needed */
	struct rk_map scanned; /* offsets, when there is no index */
	struct rk_map decoded; /* kernels and devices */
	struct rk_buf payload; /* of the last record read */
	struct rk_arena arena;
	struct rk_trace *lender;
	struct rk_map drafts; /* chunks that are only in memory */
	struct rk_arena draft_memory;
};

int rk_index_open(struct rk_trace *trace, struct rk_error *err);
void rk_index_close(struct rk_trace *trace);
/* `*offset` is 0 when there is no such record. */
int rk_index_find(uint64_t *offset, struct rk_trace *trace, struct rk_hash key,
		  struct rk_error *err);
/* Reads the record into `trace->payload`. */
int rk_index_read(struct rk_trace *trace, struct rk_hash key, enum rk_record_type type,
		  struct rk_error *err);

#endif
