/* Reads a trace, whole or cut short. Nothing in the file is trusted. */
#ifndef RK_TRACE_READER_H
#define RK_TRACE_READER_H

#include "base/buf.h"
#include "trace/journal.h"
#include "trace/span.h"

#define RK_PARTIAL_SUFFIX ".partial"
/* After the name of a partial trace of --last, that of the segment before it. */
#define RK_EARLIER_SUFFIX ".earlier"

struct rk_trace;

struct rk_trace_summary {
	const char *path;
	uint32_t version;
	uint64_t bytes;
	uint64_t events;
	bool complete;	 /* else it is cut short */
	uint64_t unread; /* the bytes behind the last whole record of one that is */
	struct rk_stop stop;
	struct rk_facts facts;
};

int rk_trace_open(struct rk_trace **out, const char *path, struct rk_error *err);
/*
 * Reads past damage, and leaves out the records that fail their checks. `*has_lost` is false when
 * those were only of the index. Whatever needs one of them later fails with RK_EDAMAGED.
 */
int rk_trace_salvage(struct rk_trace **out, bool *has_lost, const char *path, struct rk_error *err);
/* Takes over an open file, even after an error. `name` stands for its path. */
int rk_trace_adopt(struct rk_trace **out, int fd, const char *name, struct rk_error *err);
/* The trace keeps it. */
int rk_trace_descriptor(const struct rk_trace *trace);
void rk_trace_free(struct rk_trace *trace);
const struct rk_trace_summary *rk_trace_summary(const struct rk_trace *trace);
/* The first value of this name, or NULL. */
const char *rk_trace_fact(const struct rk_trace *trace, const char *name);

/* Whether the program may have gone on beyond the last step. */
bool rk_trace_was_stopped(const struct rk_trace *trace);
bool rk_trace_is_summary(const struct rk_trace *trace);
/* Such a trace has spans in place of steps. Its only events are gaps. */
bool rk_trace_is_timing(const struct rk_trace *trace);
/* What its recording was to keep. The ranges leave out their ends. */
struct rk_selection {
	uint64_t first_step;
	uint64_t end_step;
	uint64_t first_iteration;
	uint64_t end_iteration;
	const char *only; /* a glob, or NULL */
};

struct rk_selection rk_selection_of(const struct rk_trace *trace);
/* Whether it holds only some of the steps that ran while it was recorded. */
bool rk_trace_is_selection(const struct rk_trace *trace);
/* Whether its steps are ops, and none is a kernel. It may read all events. */
bool rk_trace_has_only_ops(struct rk_trace *trace);
/* False too when the journal cannot be read. */
bool rk_trace_has_entries(struct rk_trace *trace, enum rk_entry_kind kind);

/* With its ending, if it has one. On success the caller frees it. */
int rk_trace_event(struct rk_event *event, struct rk_trace *trace, uint64_t id,
		   struct rk_error *err);
/* The id of the first event at or after this step; the number of events when there is none. */
int rk_trace_seek(uint64_t *id, struct rk_trace *trace, uint64_t step, struct rk_error *err);
/* RK_ENOTFOUND when the trace has no such step. */
int rk_trace_step(struct rk_event *event, struct rk_trace *trace, uint64_t step,
		  struct rk_error *err);

/* Appends the entries of one kind, or all for 0. */
int rk_trace_journal(struct rk_journal *journal, struct rk_trace *trace, enum rk_entry_kind kind,
		     struct rk_error *err);
/* Empty when none was measured. The caller frees the list. */
int rk_trace_noise(struct rk_noise *noise, struct rk_trace *trace, uint64_t event,
		   struct rk_error *err);

/* RK_ENOTFOUND, and no message, after the last page. Free the list even after an error. */
int rk_trace_spans(struct rk_span_page *page, struct rk_trace *trace, uint64_t number,
		   struct rk_error *err);

/* The trace owns what these three give. */
int rk_trace_name(const char **name, struct rk_trace *trace, uint64_t id, struct rk_error *err);
int rk_trace_kernel(const struct rk_kernel **kernel, struct rk_trace *trace, uint64_t id,
		    struct rk_error *err);
int rk_trace_device(const struct rk_device_info **device, struct rk_trace *trace, uint32_t number,
		    struct rk_error *err);

/* `*data` is valid until the next read from the trace. */
int rk_trace_chunk(const uint8_t **data, struct rk_trace *trace, struct rk_hash hash, size_t size,
		   struct rk_error *err);
/* The names of a blob's chunks, in a new array. */
int rk_trace_chunk_names(struct rk_hash **names, struct rk_trace *trace, struct rk_blob blob,
			 struct rk_error *err);
/* A few equal chunks can stand for more data than any machine holds. */
int rk_check_memory_for(uint64_t size, struct rk_error *err);
/* Appends the whole blob to `out`. */
int rk_trace_blob(struct rk_buf *out, struct rk_trace *trace, struct rk_blob blob,
		  struct rk_error *err);

/*
 * These let a step be put together from the data of two runs. Chunks that the trace lacks are then
 * looked for among its drafts, and in the lender, which may be NULL. Nothing is written.
 */
void rk_trace_borrow(struct rk_trace *trace, struct rk_trace *lender);
/* Returns the chunk's name. A failure shows in the next call. */
struct rk_hash rk_draft_chunk(struct rk_trace *trace, const void *data, size_t size);
/* The root of a blob with these chunks. Overwrites `names`. */
int rk_draft_tree(struct rk_hash *root, struct rk_trace *trace, struct rk_hash *names, size_t count,
		  struct rk_error *err);
void rk_trace_drop_drafts(struct rk_trace *trace);

/* Checks every record's checksum, each chunk's name, and that the index agrees with the records. */
int rk_trace_check_records(struct rk_trace *trace, struct rk_error *err);
/* Checks that every event can be read, and that all the data it names is there. */
int rk_trace_check_events(struct rk_trace *trace, struct rk_error *err);

#endif
