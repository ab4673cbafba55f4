/*
 * Appends to a trace. Each record goes to the file at once, so a killed process loses at most the
 * one that it was writing. After the first failure nothing more is written.
 */
#ifndef RK_TRACE_WRITER_H
#define RK_TRACE_WRITER_H

#include "trace/quota.h"
#include "trace/reader.h"

/* After the name of a partial trace, that of a file which is to take its place. */
#define RK_DRAFT_SUFFIX ".next"

struct rk_writer;

int rk_writer_create(struct rk_writer **out, const char *path, const struct rk_facts *facts,
		     struct rk_error *err);
/* The same in a temporary file, which only rk_writer_reopen can get at. */
int rk_writer_scratch(struct rk_writer **out, const char *name, const struct rk_facts *facts,
		      struct rk_error *err);
/*
 * Goes on with an unsealed trace, after its last whole record. RK_EBUSY when another process has
 * it open, unless `by_force` says that the other has stopped writing.
 */
int rk_writer_resume(struct rk_writer **out, const char *path, bool by_force, struct rk_error *err);
void rk_writer_free(struct rk_writer *writer);
/*
 * For a forked child: lets go of the file, and touches nothing that a thread may have half changed.
 */
void rk_writer_abandon(struct rk_writer *writer);

/* From here on it fails with RK_EFULL beyond the quota. NULL lifts that, and takes it back. */
void rk_writer_limit(struct rk_writer *writer, struct rk_quota *quota);
/*
 * Makes the file the earlier segment, in place of the last such, and goes on in a new one with the
 * same facts and devices. `opener` is its first event, so that its ids show where it belongs.
 */
void rk_writer_rotate(struct rk_writer *writer, struct rk_event *opener);
/* A trace for reading the chunks of this file. The writer owns it. */
struct rk_trace *rk_writer_peek(struct rk_writer *writer);

/* The first failure of any call below. */
int rk_writer_status(const struct rk_writer *writer, struct rk_error *err);
uint64_t rk_writer_size(const struct rk_writer *writer);
/* How many there are, which is the id of the next. */
uint64_t rk_writer_events(const struct rk_writer *writer);

/* Each stores what the trace does not hold yet, and returns its name. */
struct rk_hash rk_write_chunk(struct rk_writer *writer, const void *data, size_t size);
/* Overwrites `chunks`. */
struct rk_hash rk_write_tree(struct rk_writer *writer, struct rk_hash *chunks, size_t count);
struct rk_blob rk_write_blob(struct rk_writer *writer, const void *data, size_t size);
/* The name that it would have. False when out of memory. */
bool rk_name_blob(struct rk_blob *blob, const void *data, size_t size);
bool rk_writer_has_chunk(const struct rk_writer *writer, struct rk_hash hash);
bool rk_writer_has_kernel(const struct rk_writer *writer, uint64_t id);

/* These two do nothing for a number or id that was written before. */
void rk_write_device(struct rk_writer *writer, uint32_t number,
		     const struct rk_device_info *device);
void rk_write_kernel(struct rk_writer *writer, const struct rk_kernel *kernel);
/* Sets the event's id. */
void rk_write_event(struct rk_writer *writer, struct rk_event *event);
void rk_write_ending(struct rk_writer *writer, const struct rk_event *event);

/* These two add to what was written before. */
void rk_write_facts(struct rk_writer *writer, const struct rk_facts *facts);
void rk_write_journal(struct rk_writer *writer, const struct rk_entry *entries, size_t count);
/* Once for an event. */
void rk_write_noise(struct rk_writer *writer, uint64_t event, const struct rk_noise *noise);

/* For --level timing. Pages count from 0. What was written before is left alone. */
void rk_write_spans(struct rk_writer *writer, uint64_t page, const struct rk_span *spans,
		    size_t count);
void rk_write_name(struct rk_writer *writer, uint64_t id, const char *name);

/* After these two, it can only be freed. */

/* Adds the index and the footer, flushes the file to disk and gives it its final name. */
int rk_writer_seal(struct rk_writer *writer, struct rk_stop stop, const char *path,
		   struct rk_error *err);

/* Completes a temporary trace, and opens it for reading. */
int rk_writer_reopen(struct rk_trace **out, struct rk_writer *writer, struct rk_stop stop,
		     struct rk_error *err);

#endif
